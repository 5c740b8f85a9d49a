"""From image files and PIL images to arrays."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from skimgfund._core.files.page import Decoding, Header, Page
from skimgfund._core.files.pillow import PillowFile, page_of
from skimgfund._core.files.tiff import SIGNATURES, TiffFile
from skimgfund._core.outputs import without_gray_axis
from skimgfund._core.scale import without_alpha
from skimgfund._core.state import lock_of

PathLike = str | os.PathLike[str]

CAMERA_RAW = tuple(".3fr .arw .cr2 .cr3 .crw .dng .nef .nrw .orf .pef .raf .rw2 .sr2 .srw .x3f".split())  # noqa: SIM905
AS_SEEN = Decoding()
_STORED = Decoding(labels=True)
_GRAY_MODES = ("1", "L", "LA", "I", "I;16", "F")
_SEVERAL = "it holds {} pages, slices or bands. Read them with datasets.load_image_stack."


class UnreadableImageError(OSError, ValueError):
    """A file exists but cannot be decoded as an image."""


def is_tiff(file: IO[bytes]) -> bool:
    """Tell a TIFF file by its first bytes, and go back to them."""
    signature = file.read(4)
    file.seek(0)
    return signature in SIGNATURES


def _open(file: IO[bytes], name: str) -> TiffFile | PillowFile:
    if not is_tiff(file):
        return PillowFile(file)
    if name.lower().endswith(CAMERA_RAW):
        raise ValueError("it is a camera raw file, of which only the preview could be decoded.")
    return TiffFile(file)


@contextlib.contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(
            f"Cannot read {name}: it is empty, damaged, or in a format with no decoder installed. "
            "HEIC needs skimgfund's heic extra."
        ) from error
    except Exception as error:  # Decoders raise many types, SyntaxError among them.
        raise UnreadableImageError(f"Cannot read {name}: {error}") from error


def _pixels(page: Page, decoding: Decoding) -> np.ndarray:
    """Return (H, W) or (H, W, 3); (H, W, 4) if there is alpha and it is wanted; or the bands, if those are."""
    if page.space == "bands":
        if not decoding.any_channels:
            raise ValueError(_SEVERAL.format(page.samples.shape[2]) + " Then choose among them, as in stack[0].")
        return without_gray_axis(page.upright())
    if decoding.labels:
        return without_gray_axis(page.upright()[..., : 1 if page.space == "gray" else 3])
    pixels = page.picture()
    if pixels.shape[2] == 2 and decoding.keep_alpha:
        return pixels[..., [0, 0, 0, 1]]
    if pixels.shape[2] in (2, 4) and not decoding.keep_alpha:
        pixels = without_alpha(pixels[np.newaxis])[0]
    return without_gray_axis(pixels)


def _decode(file: IO[bytes], name: str, decoding: Decoding) -> np.ndarray:
    with _naming_faults(name):
        opened = _open(file, name)
        count = opened.count_pictures()
        if count > 1:
            raise ValueError(_SEVERAL.format(count))
        pages = opened.pages(decoding)
        pixels = _pixels(next(pages), decoding)
        # Only the last frame shows whether an animation is whole.
        n_left_out = sum(1 for _ in pages) if opened.is_animation else 0
    if n_left_out:
        message = (
            f"Only the first of the {n_left_out + 1} frames of {name} is read. datasets.load_image_stack gives all."
        )
        warnings.warn(message, stacklevel=2)
    return pixels


def decode_file(path: PathLike, decoding: Decoding = AS_SEEN) -> np.ndarray:
    """Do the work of `read_image`, leaving the pixels read-only where that saves a copy."""
    with open(path, "rb") as file:  # noqa: PTH123
        return _decode(file, os.fspath(path), decoding)


def read_header(path: PathLike) -> Header:
    """Return the size and the orientation of a file's picture, in most formats without decoding it."""
    with Path(path).open("rb") as file, _naming_faults(os.fspath(path)):
        return _open(file, os.fspath(path)).header()


def has_gray_header(path: PathLike) -> bool:
    """Tell a file that is grey by its header alone. False leaves the question, and any fault, to its decoding."""
    with contextlib.suppress(Exception), Path(path).open("rb") as file:
        # The grey pages of a TIFF may be the channels of one picture.
        return not is_tiff(file) and Image.open(file).mode in _GRAY_MODES
    return False


def decode_planes(path: PathLike) -> list[np.ndarray]:
    """Return each plane (H, W, C) of a file, with all of its channels in their stored values."""
    with Path(path).open("rb") as file, _naming_faults(os.fspath(path)):
        return [page.upright() for page in _open(file, os.fspath(path)).pages(_STORED)]


def decode_pages(source: PathLike | Image.Image, decoding: Decoding = AS_SEEN) -> list[np.ndarray]:
    """Return every page or frame of a file or a PIL image. Bands count as pages."""
    if not isinstance(source, Image.Image):
        with Path(source).open("rb") as file:
            return _decode_pages(file, os.fspath(source), decoding)
    found = _pixels_or_file(source, decoding)
    return [found] if isinstance(found, np.ndarray) else _decode_pages(found, _name_of(source), decoding)


def _decode_pages(file: IO[bytes], name: str, decoding: Decoding) -> list[np.ndarray]:
    pictures: list[np.ndarray] = []
    with _naming_faults(name):
        for page in _open(file, name).pages(decoding):
            pictures.extend(np.moveaxis(page.upright(), 2, 0) if page.space == "bands" else [_pixels(page, decoding)])
    return pictures


def _name_of(image: Image.Image) -> str:
    return str(getattr(image, "filename", "") or "the PIL image")


def pil_to_array(image: Image.Image, decoding: Decoding = AS_SEEN) -> np.ndarray:
    """Return the pixels of a PIL image. One that is opened but not yet loaded gives what its file gives."""
    found = _pixels_or_file(image, decoding)
    return found if isinstance(found, np.ndarray) else _decode(found, _name_of(image), decoding)


def _pixels_or_file(image: Image.Image, decoding: Decoding) -> np.ndarray | io.BytesIO:
    """Return the pixels of a PIL image, or a copy of its file if it is as it was opened."""
    with lock_of(image):  # It has one file position and one decoder, and may stand in a list many times.
        if _is_as_opened(image):
            return io.BytesIO(_content(image))
        return _pixels(page_of(image, decoding), decoding)


def _is_as_opened(image: Image.Image) -> bool:
    """Tell whether Pillow has yet to decode the image, and has been told neither a frame nor a draft size."""
    is_pending = bool(getattr(image, "tile", None))
    if is_pending and (getattr(image, "fp", None) is None or getattr(image.fp, "closed", False)):  # type: ignore[attr-defined]
        raise ValueError("The PIL image was closed before it was loaded. Pass its path, or load it while it is open.")
    return is_pending and image.tell() == 0 and not getattr(image, "decoderconfig", ())


def _content(image: Image.Image) -> bytes:
    file = image.fp  # type: ignore[attr-defined]
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


def read_image(path: PathLike) -> np.ndarray:
    """Read an image file as it is meant to be seen.

    EXIF orientation is applied, and palettes, CMYK and colour profiles are converted to sRGB. A picture with
    transparency is put on white, or on black or grey where white would hide it. An animation gives its first frame,
    with a warning.

    Parameters
    ----------
    path : str or path-like
        A TIFF file, or one in any format that Pillow reads. HEIC needs the `heic` extra.

    Returns
    -------
    ndarray of shape (H, W) or (H, W, 3)
        uint8, or uint16 for files of 9 to 16 bits. Signed, wider and floating-point samples keep their stored type.

    Raises
    ------
    OSError
        If the file is missing, is cut off, cannot be decoded, or holds several pages or bands. The message names it.

    See Also
    --------
    datasets.load_image_stack : Every page or frame of a file.
    """
    return np.require(decode_file(path), requirements=["W", "C"])
