"""Every format but TIFF. Pillow decodes them, except for the samples of 16-bit PNG, which it would cut to 8 bits."""

import contextlib
import dataclasses
import importlib
import os
import struct
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from skimgfund._core.files.color_codes import profile_of_codes
from skimgfund._core.files.containers import Codes, avif_tags, png_codes
from skimgfund._core.files.page import ColorSpace, Decoding, Header, Page, check_file_pixels

HEIF_SUFFIXES = frozenset({".heic", ".heics", ".heif", ".heifs", ".hif"})
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# The frames of these are slices, or follow in time. In other formats they are previews or layers.
_STACK_FORMATS = frozenset({"DCX", "IM", "MIC", "SPIDER"})
_ANIMATED_FORMATS = frozenset({"AVIF", "FLI", "GIF", "PNG", "WEBP"})
# A JPEG is decoded at no less than this many times the wanted size. Once shrunk, it then differs from the full decode
# by under 1.5 grey levels RMS, as measured on phone photographs and, for the second, on mosaics of sharp pictures.
_MARGIN = 2
_MARGIN_FOR_FINE_DETAIL = 3
_FINE_DETAIL = 0.25  # bytes of the file for each pixel
_LARGE_JPEG = 2**19  # pixels; a smaller file gains too little to be worth a result that is not exact


def is_heif(file: IO[bytes]) -> bool:
    """Tell a HEIC file by its first bytes, and go back to them. AVIF may share its brand, and then lists its own."""
    start = file.read(64)
    file.seek(0)
    return start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start


def reads_heif() -> bool:
    """Tell whether the heic extra is installed."""
    return find_spec("pillow_heif") is not None


def _open(file: IO[bytes]) -> Image.Image:
    if is_heif(file) and reads_heif():
        # Registering the plugin would change Pillow for the whole program.
        image = importlib.import_module("pillow_heif").HeifImageFile(file)
        check_file_pixels(image.width * image.height)
        return image
    return Image.open(file)


class PillowFile:
    """An open file, and its pages."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._image = _open(file)
        if self._image.format == "FITS" and self._image.mode != "L":
            raise ValueError("FITS of more than 8 bits is not decoded. Read it with astropy, and pass the array.")
        self.is_animation = self._image.format in _ANIMATED_FORMATS and getattr(self._image, "is_animated", False)

    def count_pictures(self) -> int:
        """Return how many pictures there are, if none of them is the main one."""
        return getattr(self._image, "n_frames", 1) if self._image.format in _STACK_FORMATS else 1

    def header(self) -> Header:
        """Describe the main picture. Pillow decodes a PNG to do so, since its EXIF may follow its pixels."""
        image = self._image
        if image.format == "AVIF" or self._is_deep_png():
            page = next(self.pages(Decoding()))
            return Header(page.samples.shape[:2], page.orientation)
        return Header((image.height, image.width), _orientation(image))

    def pages(self, decoding: Decoding) -> Iterator[Page]:
        """Yield the main picture, and then any other pages or frames."""
        image = self._image
        codes, window = None, (slice(None), slice(None))
        if image.format == "PNG":
            codes = png_codes(self._file)
        elif image.format == "AVIF":
            codes, window = avif_tags(self._file, *image.size)
            codes = None if image.info.get("icc_profile") else codes  # In PNG it is the codes that prevail.
        for page in self._frames(decoding):
            yield _with_codes(dataclasses.replace(page, samples=page.samples[window]), codes, decoding)

    def _frames(self, decoding: Decoding) -> Iterator[Page]:
        image = self._image
        if self._is_deep_png():
            yield self._deep_png()
            if self.is_animation:
                raise ValueError("the later frames of a 16-bit animation are not decoded.")
            return
        full_size, main = image.size, image.tell()
        is_jpeg = image.format in ("JPEG", "MPO")
        if is_jpeg and decoding.shrink_to is not None:
            factor = self._reduction(decoding.shrink_to)
            image.draft(None, (image.width // factor, image.height // factor))
        yield page_of(image, decoding)
        for frame in ImageSequence.Iterator(image):
            is_preview = is_jpeg and frame.size != full_size  # or a map of depth or gain
            if frame.tell() != main and not is_preview:
                yield page_of(frame, decoding)
        if image.format == "GIF" and not self._ends_as_gif():
            raise ValueError("it is cut off, and later frames may be missing. Copy or export it again.")

    def _ends_as_gif(self) -> bool:
        """Look for the trailer after the last frame, since Pillow takes the end of the file for one."""
        self._file.seek(0)
        return self._file.read().rstrip(b"\0\r\n").endswith(b"\0;")

    def _reduction(self, shrink_to: tuple[int, int]) -> int:
        """Return the factor by which a JPEG's decoder may reduce it."""
        width, height = self._image.size
        if width * height < _LARGE_JPEG:
            return 1
        n_bytes = self._file.seek(0, os.SEEK_END)
        margin = _MARGIN_FOR_FINE_DETAIL if n_bytes > _FINE_DETAIL * width * height else _MARGIN
        for factor in (8, 4, 2):
            # The decoder would round an uneven side up, which stretches the picture.
            is_even = width % factor == 0 and height % factor == 0
            # The shorter side must serve the longer wanted one, since the orientation may swap them.
            if is_even and min(width, height) >= factor * margin * max(shrink_to):
                return factor
        return 1

    def _is_deep_png(self) -> bool:
        return self._image.format == "PNG" and ";16" in str(getattr(self._image, "tile", ""))

    def _deep_png(self) -> Page:
        import imagecodecs  # Most files need none of it.

        self._file.seek(0)
        samples = np.atleast_3d(imagecodecs.png_decode(self._file.read()))
        space: ColorSpace = "gray" if samples.shape[2] <= 2 else "rgb"
        orientation = _orientation(self._image) if "exif" in self._image.info else 1
        return Page(samples, space, self._image.info.get("icc_profile"), orientation)


def _orientation(image: Image.Image) -> int:
    """Read the one tag. `ImageOps.exif_transpose` rewrites them all, and fails where a camera wrote one badly."""
    with contextlib.suppress(SyntaxError, struct.error):  # EXIF that is not EXIF says nothing, as viewers take it.
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def page_of(image: Image.Image, decoding: Decoding) -> Page:
    """Return the current frame of a PIL image. Its samples may be read-only."""
    image.load()
    space: ColorSpace = "gray"
    # Pillow opens 16-bit PGM files as 32-bit integers.
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        samples = np.asarray(image).astype(np.uint16)
    elif image.mode in ("I", "F") or (decoding.labels and image.mode in ("P", "L")):
        samples = np.asarray(image)
    else:
        mode, space = _plain_mode(image)
        samples = np.asarray(image if image.mode == mode else image.convert(mode))
    profile = None if image.mode == "LAB" else image.info.get("icc_profile")
    if profile is None and space == "rgb" and image.format in ("JPEG", "MPO") and _is_adobe_rgb(image):
        profile = _adobe_rgb()
    page = Page(np.atleast_3d(samples), space, profile, _orientation(image))
    nclx = None if profile else image.info.get("nclx_profile")  # HEIC's codes
    return _with_codes(page, nclx and (nclx["color_primaries"], nclx["transfer_characteristics"]), decoding)


def _with_codes(page: Page, codes: Codes | None, decoding: Decoding) -> Page:
    if codes is None or decoding.labels:
        return page
    return dataclasses.replace(page, profile=profile_of_codes(*codes, page.space == "gray"))


def _is_adobe_rgb(image: Image.Image) -> bool:
    """Tell a camera's Adobe RGB, which it marks as the Design rule for Camera File system says, with no profile."""
    with contextlib.suppress(SyntaxError, struct.error, KeyError):
        return image.getexif().get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    return False


@cache
def _adobe_rgb() -> bytes:
    import imagecodecs  # Most files need none of it.

    return bytes(imagecodecs.cms_profile("adobergb"))


def _plain_mode(image: Image.Image) -> tuple[str, ColorSpace]:
    if image.mode == "CMYK":
        return "CMYK", "cmyk"
    alpha = "A" if image.has_transparency_data else ""
    if image.mode in ("1", "L", "LA", "La"):
        return "L" + alpha, "gray"
    return "RGB" + alpha, "rgb"
