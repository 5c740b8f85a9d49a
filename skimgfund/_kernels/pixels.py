"""Rows of pixels as float32 on the scale 0..1, whatever their type in memory.

Kernels take images as `raw_pixels`, so each is compiled once and not once for each dtype.
"""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.vectors import flat

# The weights of red, green and blue in the luma of Rec. 601.
_RED = 0.299
_BLUE = 0.114
LUMA_WEIGHTS = (_RED, 1 - _RED - _BLUE, _BLUE)


def raw_pixels(pixels: np.ndarray) -> np.ndarray:
    """View contiguous pixels as read-only bytes, with a new last axis that tells their type.

    That axis has length 1 for uint8, 2 for uint16 and 4 for float32.
    """
    return read_only(pixels)[..., np.newaxis].view(np.uint8)


@exact_helper
def full_scale(itemsize: int) -> np.float32:
    """Return the value of white in pixels of this many bytes."""
    return np.float32(255 if itemsize == 1 else 65535 if itemsize == 2 else 1)


@exact_helper
def convert_row(values: np.ndarray, white: np.float32, out: np.ndarray) -> None:
    """Divide `values` by `white`, and take their luma if there are three for each one in `out`."""
    if values.size == out.size:
        for x in range(out.size):
            out[x] = np.float32(values[x]) / white
    else:
        for x in range(out.size):
            red = np.float32(values[3 * x])
            green = np.float32(values[3 * x + 1])
            blue = np.float32(values[3 * x + 2])
            # Written around green so that R = G = B gives exactly that grey.
            out[x] = (green + np.float32(_RED) * (red - green) + np.float32(_BLUE) * (blue - green)) / white


@exact_helper
def load_row(raw: np.ndarray, row: int, out: np.ndarray) -> None:
    """Write a row of a raw image to `out`: its luma if `out` has W values, else all W * C of them."""
    itemsize = raw.shape[3]
    if itemsize == 1:
        convert_row(flat(raw[row], np.uint8), full_scale(itemsize), out)
    elif itemsize == 2:
        convert_row(flat(raw[row], np.uint16), full_scale(itemsize), out)
    else:
        convert_row(flat(raw[row], np.float32), full_scale(itemsize), out)


@exact_kernel
def load_rows(raw: np.ndarray, out: np.ndarray) -> None:
    """Like `load_row`, for every row."""
    for row in range(out.shape[0]):
        load_row(raw, row, out[row])


@exact_kernel
def _convert(values: np.ndarray, white: np.float32, out: np.ndarray) -> None:
    convert_row(values, white, out)


def _converted(pixels: np.ndarray, n_channels: int) -> np.ndarray:
    if pixels.dtype == np.float32 and pixels.shape[-1] == n_channels:
        return pixels
    out = np.empty((*pixels.shape[:-1], n_channels), np.float32)
    # Typed values, and not `raw_pixels`, so that a first call compiles for its own dtype alone.
    _convert(read_only(pixels).reshape(-1), full_scale(pixels.itemsize), out.reshape(-1))
    return out


def to_float(pixels: np.ndarray) -> np.ndarray:
    """Return pixels (..., H, W, C) as float32 on the scale 0..1. The result may be `pixels` itself."""
    return _converted(pixels, pixels.shape[-1])


def to_gray(pixels: np.ndarray) -> np.ndarray:
    """Return the luma (..., H, W) of pixels (..., H, W, C) as float32. It may be a view of `pixels`."""
    return _converted(pixels, 1).reshape(pixels.shape[:-1])


@exact_kernel
def fill_precise_luma(values: np.ndarray, out: np.ndarray) -> None:
    """Write the luma of a run of RGB values to float64 `out`, in their own units."""
    for x in range(out.size):
        red = np.float64(values[3 * x])
        green = np.float64(values[3 * x + 1])
        blue = np.float64(values[3 * x + 2])
        out[x] = green + _RED * (red - green) + _BLUE * (blue - green)


def precise_luma(pixels: np.ndarray) -> np.ndarray:
    """Return the luma (..., H, W) in the pixels' own units: grey as it is, and colour as float64."""
    if pixels.shape[-1] == 1:
        return pixels[..., 0]
    out = np.empty(pixels.shape[:-1])
    fill_precise_luma(read_only(pixels).reshape(-1), out.reshape(-1))
    return out
