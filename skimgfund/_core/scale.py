"""The pixel scale: what values mean, and the few dtypes in which kernels receive them."""

from typing import Literal

import numpy as np

# How a result depends on pixel values, which decides what happens to floats:
#   absolute  on the level itself: they are clipped to 0..1, and refused when far outside it
#   relative  not on a * I + b: any range will do, and an extreme one is brought near 0..1
#   linear    it is in the input's units: they pass unchanged, as float32
#   exact     as linear, but float64 stays float64
Level = Literal["absolute", "relative", "linear", "exact"]
ValueRange = tuple[float, float] | None

UNIT_LOW, UNIT_HIGH = -0.5, 1.5
_VALUES_AT_ONCE = 2**17
_LARGEST_FLOAT32_PIXEL = 1e15  # Sums of squares of such values still fit in float32.


class PixelError(ValueError):
    """Something is wrong with image number `index` of a block."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def spans_dtype(dtype: np.dtype) -> bool:
    """Tell whether white is the dtype's largest value, as in uint8, uint16 and bool, and not 1."""
    return dtype.kind in "ub" and dtype.itemsize <= 2


def white_of(dtype: np.dtype) -> int:
    """Return the value that stands for white."""
    return 256**dtype.itemsize - 1 if dtype.kind == "u" and spans_dtype(dtype) else 1


def _refuse(faulty: np.ndarray, message: str, low: np.ndarray, high: np.ndarray) -> None:
    if faulty.any():
        index = int(faulty.argmax())
        raise PixelError(message.format(low=low[index], high=high[index]), index)


def _extremes(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's least and greatest value. A large one is read in parts that stay in cache for both."""
    step = max(_VALUES_AT_ONCE // block[0, 0].size, 1)
    parts = (block[:, start : start + step] for start in range(0, block.shape[1], step))
    found = np.array([(part.min(axis=(1, 2, 3)), part.max(axis=(1, 2, 3))) for part in parts], float)
    low, high = found[0] if len(found) == 1 else (found[:, 0].min(axis=0), found[:, 1].max(axis=0))
    _refuse(~(np.isfinite(low) & np.isfinite(high)), "The image contains NaN or infinity.", low, high)
    return low, high


def _stretch(block: np.ndarray, low: np.ndarray | float, span: np.ndarray | float) -> np.ndarray:
    """Return float32 (block - low) / span, subtracting before any precision is given up."""
    out = np.empty(block.shape, np.float32)
    low, span = np.reshape(low, (-1, 1, 1, 1)), np.reshape(span, (-1, 1, 1, 1))
    return np.divide(block - low if low.any() else block, span, out=out, dtype=float, casting="unsafe")


def _condition(block: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Shift and scale just those images whose offset or contrast float32 arithmetic cannot bear."""
    span, peak = high - low, np.maximum(-low, high)
    # Contrast at the level of float64 rounding is no contrast.
    span[span <= 1e-15 * peak] = 0
    shifted = (peak > 256 * span) & (span > 0) | (peak > 2.0**20)
    scaled = (span > 2.0**20) | (span < 2.0**-16) & (span > 0)
    if not (shifted | scaled).any():
        return block
    divisor = np.where(scaled, span, np.where(shifted & (span == 0), np.inf, 1.0))
    return _stretch(block, np.where(shifted, low, 0.0), divisor)


def _on_white(block: np.ndarray) -> np.ndarray:
    white = white_of(block.dtype)
    colour, alpha = block[..., :3], block[..., 3:]
    if white > 1:
        cover = (white - colour).astype(np.uint32) * alpha
        return (white - (cover + white // 2) // white).astype(block.dtype)
    low, high = _extremes(block)
    _refuse(
        (low < UNIT_LOW) | (high > UNIT_HIGH),
        "An RGBA image must span 0..1 unless it is uint8 or uint16 or value_range is set, but its values "
        "run from {low:g} to {high:g}.",
        low,
        high,
    )
    alpha = alpha.clip(0, 1)
    return colour * alpha + (1 - alpha)


def to_canonical(block: np.ndarray, level: Level, value_range: ValueRange = None) -> np.ndarray:
    """Check a block (n, H, W, 1/3/4) and give it the form that kernels take.

    That form is opaque, contiguous, aligned, in native byte order, and uint8, uint16 or float32. The input
    is never written to, and is returned itself if it already has that form.
    """
    if block.dtype.kind not in "buif":
        raise PixelError(f"Pixels must be real numbers, not {block.dtype}.")
    if not block.dtype.isnative:
        block = block.astype(block.dtype.newbyteorder("="))
    if block.dtype.kind == "b":
        block = block * np.uint8(255)
    elif value_range is not None and tuple(value_range) != (0, white_of(block.dtype)):
        _extremes(block)
        low, high = map(float, value_range)
        block = _stretch(block, low, high - low)
        np.clip(block, 0, 1, out=block)
    if block.shape[3] == 4:
        block = _on_white(block)
    if not spans_dtype(block.dtype):
        block = _canonical_floats(block, level, refuse=value_range is None)
    return block if block.flags.c_contiguous and block.flags.aligned else block.copy()


def _canonical_floats(block: np.ndarray, level: Level, refuse: bool) -> np.ndarray:
    low, high = _extremes(block)
    if level == "absolute":
        _refuse(
            refuse & ((low < UNIT_LOW) | (high > UNIT_HIGH)),
            f"Pixels of type {block.dtype} are taken to span 0..1, but these run from {{low:g}} to "
            "{high:g}. Give their scale with value_range=(low, high), such as value_range=(0, 255).",
            low,
            high,
        )
        if low.min() < 0 or high.max() > 1:
            block = block.clip(0, 1)
    elif level == "relative":
        block = _condition(block, low, high)
    elif level == "exact" and block.dtype != np.float32:
        return block.astype(np.float64, copy=False)
    else:
        too_large = np.maximum(-low, high) > _LARGEST_FLOAT32_PIXEL
        _refuse(too_large, "Pixel values from {low:g} to {high:g} are too large for float32.", low, high)
    return block.astype(np.float32, copy=False)
