"""PPM and JPEG 2000 files with more than 8 bits a colour, which Pillow would cut to 8.

As Pillow does with their grey kinds, the file's own white becomes that of uint16.
"""

import re
import struct
from typing import IO

import numpy as np
from PIL import Image

from skimgfund._core.files.page import as_samples

_UINT16 = np.dtype(np.uint16)
_CODESTREAM_START = b"\xff\x4f\xff\x51"  # the markers SOC and SIZ of ISO/IEC 15444-1
_COMPONENTS_OFFSET = 40  # from there to the number of components, which their depths and sampling steps follow


def deep_rgb(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    """Return the uint16 samples (H, W, 3 or 4) of such a file, which Pillow has opened, and None for any other."""
    if image.mode not in ("RGB", "RGBA"):
        return None
    if image.format == "PPM":
        return _ppm(image, file)
    return _jpeg_2000(file) if image.format == "JPEG2000" else None


def _ppm(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    decoder, _, offset, arguments = image.tile[0]  # type: ignore[attr-defined]
    white = 255 if decoder == "raw" else arguments[-1]
    if white <= 255:
        return None
    shape = (image.height, image.width, len(image.mode))
    size = image.height * image.width * len(image.mode)
    file.seek(offset)
    if decoder == "ppm_plain":
        values = np.array(re.sub(rb"#[^\r\n]*", b"", file.read()).split()[:size], int)
    else:
        values = np.frombuffer(file.read(2 * size), ">u2")
    if values.size < size:
        raise ValueError("it is cut off. Copy or export it again.")
    return as_samples(values.reshape(shape) * np.float32(65535 / white), _UINT16)


def _jpeg_2000(file: IO[bytes]) -> np.ndarray | None:
    file.seek(0)
    content = file.read()
    start = content.index(_CODESTREAM_START) + _COMPONENTS_OFFSET
    (n_components,) = struct.unpack_from(">H", content, start)
    components = set(struct.iter_unpack("BBB", content[start + 2 : start + 2 + 3 * n_components]))
    top_bit = max(components)[0]
    # Signed samples, and the subsampled colour of video, stay with Pillow.
    if components != {(top_bit, 1, 1)} or not 8 <= top_bit < 16:
        return None
    import imagecodecs  # Most files need none of it.

    return imagecodecs.jpeg2k_decode(content) << (15 - top_bit)
