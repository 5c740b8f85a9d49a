"""One picture of a file: its samples as they are stored, and how to show them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from PIL import Image

from skimgfund._core.scale import spans_dtype, white_of

ColorSpace = Literal["gray", "rgb", "cmyk", "bands"]  # Bands are measurements, which make no picture.

_N_CHANNELS = {"gray": 1, "rgb": 3, "cmyk": 4}
_PROBE_LEVELS = np.array([0, 8, 32, 64, 128, 192, 255], np.uint8)
# By EXIF orientation: whether rows and columns swap, and then the step along each.
ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass(frozen=True)
class Decoding:
    """What a reader wants of a file."""

    shrink_to: tuple[int, int] | None = None  # the size that the picture is about to be brought down to
    keep_alpha: bool = False  # RGBA where there is transparency, and not a picture on a background
    any_channels: bool = False  # the bands of a scientific image, where the file holds those and no picture
    labels: bool = False  # a palette's indices and the stored values, since they are not colours


@dataclass(frozen=True)
class Header:
    """The size of a picture as it is stored, and its EXIF orientation."""

    stored_shape: tuple[int, int]
    orientation: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of the upright picture."""
        swaps = self.orientation in ORIENTATIONS and ORIENTATIONS[self.orientation][0]
        return self.stored_shape[::-1] if swaps else self.stored_shape


@dataclass(frozen=True)
class Page:
    """Samples (H, W, C): the channels of the colour space, and then alpha if there is any."""

    samples: np.ndarray
    space: ColorSpace
    profile: bytes | None = None
    orientation: int = 1

    def upright(self) -> np.ndarray:
        """Return the samples turned as the orientation tag says."""
        if self.orientation not in ORIENTATIONS:
            return self.samples
        swap, row_step, col_step = ORIENTATIONS[self.orientation]
        samples = self.samples.swapaxes(0, 1) if swap else self.samples
        # NumPy copies whole pixels several times faster than their channels one by one.
        pixels = np.ascontiguousarray(samples) if samples.strides[2] != samples.itemsize else samples
        pixels = pixels.view(f"V{samples.shape[2] * samples.itemsize}")
        return np.ascontiguousarray(pixels[::row_step, ::col_step]).view(samples.dtype)

    def picture(self) -> np.ndarray:
        """Return upright grey or sRGB (H, W, C), followed by alpha if there is any."""
        samples = self.upright()
        n_channels = _N_CHANNELS[self.space]
        color = samples[..., :n_channels]
        if self.profile and spans_dtype(color.dtype) and _changes_colors(self.profile, self.space):
            color = _to_srgb(color, self.profile, self.space)
        elif self.space == "cmyk":
            color = _rgb_of_inks(color)
        else:
            return samples
        return np.concatenate([color, samples[..., n_channels:]], axis=2)


def _to_srgb(color: np.ndarray, profile: bytes, space: ColorSpace) -> np.ndarray:
    import imagecodecs  # Most files need none of it.

    source = np.ascontiguousarray(color[..., 0] if space == "gray" else color)
    srgb = imagecodecs.cms_profile("srgb")
    rgb = imagecodecs.cms_transform(source, profile, srgb, colorspace=space, outcolorspace="rgb")
    return rgb[..., 1:2] if space == "gray" else rgb


@lru_cache(maxsize=16)
def _changes_colors(profile: bytes, space: ColorSpace) -> bool:
    """Tell whether a profile needs converting. Most are sRGB under some name, and converting is slow."""
    n_channels = _N_CHANNELS[space]
    probe = np.stack(np.meshgrid(*[_PROBE_LEVELS] * n_channels), axis=-1).reshape(1, -1, n_channels)
    try:
        converted = _to_srgb(probe, profile, space)
    except RuntimeError:  # A damaged profile, or one for another colour space, says nothing, as viewers take it.
        return False
    return space == "cmyk" or np.abs(converted.astype(int) - probe).max() > 1


def _rgb_of_inks(inks: np.ndarray) -> np.ndarray:
    """Convert CMYK that has no profile, taking each ink for an ideal filter."""
    white = white_of(inks.dtype)
    passed = white - inks.astype(np.float32)
    return as_samples(passed[..., :3] * passed[..., 3:] / white, inks.dtype)


def as_samples(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return computed values in a file's own sample type, rounded and clipped if that is an integer."""
    if dtype.kind == "f":
        return values.astype(dtype)
    return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def check_file_pixels(n_pixels: int) -> None:
    """Apply Pillow's guard against files that unpack to a huge size, where Pillow does not open the file."""
    limit = 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
    if n_pixels > limit:
        raise ValueError(f"its size of {n_pixels} pixels exceeds limit of {limit}; raise PIL.Image.MAX_IMAGE_PIXELS.")
