"""The pixel scale: what values mean, and the few dtypes in which kernels receive them."""

from typing import Literal

import numpy as np

from skimgfund._core.extremes import PixelError, find_extremes
from skimgfund._kernels.jit import exact_kernel

# How a result depends on pixel values, which decides what happens to floats:
#   absolute  on the level itself: they are clipped to 0..1, and refused when far outside it
#   relative  not on a * I + b: any range will do, and an extreme one is brought near 0..1
#   linear    it is in the input's units: they pass unchanged, as float32
#   exact     as linear, but float64 stays float64
Level = Literal["absolute", "relative", "linear", "exact"]
ValueRange = tuple[float, float] | None

UNIT_LOW, UNIT_HIGH = -0.5, 1.5
_LARGEST_PIXEL = 1e307  # Differences of such values still fit in float64.
_LARGEST_FLOAT32_PIXEL = 1e15  # Sums of squares of such values still fit in float32.


def spans_dtype(dtype: np.dtype) -> bool:
    """Tell whether white is the dtype's largest value, as in uint8, uint16 and bool, and not 1."""
    return dtype.kind in "ub" and dtype.itemsize <= 2


def white_of(dtype: np.dtype) -> int:
    """Return the value that stands for white."""
    return 256**dtype.itemsize - 1 if dtype.kind == "u" and spans_dtype(dtype) else 1


def _stretch(block: np.ndarray, low: np.ndarray | float, span: np.ndarray | float) -> np.ndarray:
    """Return float32 (block - low) / span, subtracting before any precision is given up."""
    out = np.empty(block.shape, np.float32)
    low, span = np.reshape(low, (-1, 1, 1, 1)), np.reshape(span, (-1, 1, 1, 1))
    return np.divide(block - low if low.any() else block, span, out=out, dtype=float, casting="unsafe")


@exact_kernel
def _conditioning(extremes: np.ndarray, shifts: np.ndarray, divisors: np.ndarray) -> bool:
    """Choose a shift and a divisor for each image whose offset or contrast float32 cannot bear; tell if any has."""
    needed = False
    for i in range(len(extremes)):
        low, high = np.float64(extremes[i, 0]), np.float64(extremes[i, 1])
        peak = max(-low, high)
        span = high - low if high - low > 1e-15 * peak else 0.0  # Contrast at the level of rounding is no contrast.
        shifted, scaled = peak > 256 * span > 0 or peak > 2.0**20, span > 2.0**20 or 0 < span < 2.0**-16
        shifts[i] = low if shifted else 0.0
        divisors[i] = span if scaled else np.inf if shifted and span == 0 else 1.0
        needed |= bool(shifted or scaled)
    return needed


def _on_white(block: np.ndarray) -> np.ndarray:
    white = white_of(block.dtype)
    colour, alpha = block[..., :3], block[..., 3:]
    if white > 1:
        cover = (white - colour).astype(np.uint32) * alpha
        return (white - (cover + white // 2) // white).astype(block.dtype)
    find_extremes(block).refuse_beyond(
        UNIT_LOW,
        UNIT_HIGH,
        "An RGBA image must span 0..1 unless it is uint8 or uint16 or value_range is set, but its values "
        "run from {low:g} to {high:g}. Divide it by the value of white.",
    )
    alpha = alpha.clip(0, 1)
    return colour * alpha + (1 - alpha)


def to_canonical(block: np.ndarray, level: Level, value_range: ValueRange = None, n_jobs: int | None = 1) -> np.ndarray:
    """Check a block (n, H, W, 1/3/4) and give it the form that kernels take.

    That form is opaque, contiguous, aligned, in native byte order, and uint8, uint16 or float32. The input
    is never written to, and is returned itself if it already has that form.
    """
    dtype, flags = block.dtype, block.flags
    if dtype.kind not in "buif":
        raise PixelError(f"Pixels must be real numbers, not {dtype}.")
    if not (flags.c_contiguous and flags.aligned and dtype.isnative):
        block = block.astype(dtype.newbyteorder("="), order="C")
    if dtype.kind == "b":
        block = block * np.uint8(255)
    elif value_range is not None and tuple(value_range) != (0, white_of(dtype)):
        if dtype.kind == "f":
            find_extremes(block, n_jobs)
        low, high = map(float, value_range)
        block = _stretch(block, low, high - low)
        np.clip(block, 0, 1, out=block)
    if block.shape[3] == 4:
        block = np.ascontiguousarray(_on_white(block))
    return block if spans_dtype(block.dtype) else _canonical_floats(block, level, value_range is None, n_jobs)


def _canonical_floats(block: np.ndarray, level: Level, refuse: bool, n_jobs: int | None) -> np.ndarray:
    extremes = find_extremes(block, n_jobs)
    if level == "absolute":
        if extremes.low < 0 or extremes.high > 1:
            message = (
                f"Pixels of type {block.dtype} are taken to span 0..1, but these run from {{low:g}} to "
                "{high:g}. Give their scale with value_range=(low, high), such as value_range=(0, 255)."
            )
            if refuse:
                extremes.refuse_beyond(UNIT_LOW, UNIT_HIGH, message)
            block = block.clip(0, 1)
    elif level == "relative":
        extremes.refuse_beyond(-_LARGEST_PIXEL, _LARGEST_PIXEL, "Pixel values from {low:g} to {high:g} are too large.")
        shifts, divisors = np.empty(len(block)), np.empty(len(block))
        if _conditioning(extremes.each, shifts, divisors):
            block = _stretch(block, shifts, divisors)
    elif level == "exact" and block.dtype.char != "f":
        return block.astype(np.float64, copy=False)
    else:
        message = "Pixel values from {low:g} to {high:g} are too large for float32."
        extremes.refuse_beyond(-_LARGEST_FLOAT32_PIXEL, _LARGEST_FLOAT32_PIXEL, message)
    return block.astype(np.float32, copy=False)
