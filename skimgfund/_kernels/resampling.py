"""Separable resizing. A filter widens as the image shrinks, so that nothing aliases."""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import convert_row, full_scale, raw_pixels

# How far each filter reaches, in output pixels when shrinking. The kernels tell the filters apart by it.
_SUPPORT = {"area": 0.5, "bilinear": 1.0, "gaussian": 1.25, "bicubic": 2.0}


@exact_helper
def cubic_weight(distance: float) -> float:
    """Keys' cubic convolution kernel with a = -0.5, at a distance of 0 or more."""
    if distance < 1:
        return (1.5 * distance - 2.5) * distance * distance + 1
    return ((2.5 - 0.5 * distance) * distance - 4) * distance + 2 if distance < 2 else 0.0


@exact_kernel
def _fill_taps(n_in: int, support: float, first: np.ndarray, weights: np.ndarray) -> None:
    n_out, n_taps = weights.shape
    step = n_in / n_out
    stretch = step if support == 0.5 else max(step, 1.0)
    for i in range(n_out):
        centre = (i + 0.5) * step
        lowest = centre - support * stretch + (0.0 if support == 0.5 else 0.5)
        first[i] = min(max(int(lowest + 1e-9), 0), n_in - n_taps)
        total = 0.0
        for k in range(n_taps):
            offset = first[i] + k + 0.5 - centre
            if support == 0.5:
                weight = max(min(offset + 0.5, step / 2) - max(offset - 0.5, -step / 2), 0.0)
            elif support == 1.0:
                weight = max(1 - abs(offset) / stretch, 0.0)
            elif support == 1.25:
                # Lowered to end at 0, so that where the taps are cut off moves nothing.
                spread = max(step**2 - 0.5, 1.0) / 2
                weight = max(np.exp(-(offset**2) / spread) - np.exp(-((support * stretch) ** 2) / spread), 0.0)
            else:
                weight = cubic_weight(abs(offset) / stretch)
            weights[i, k] = weight
            total += weight
        for k in range(n_taps):
            weights[i, k] /= total


@lru_cache(maxsize=512)
def _taps(n_in: int, n_out: int, interpolation: str) -> tuple[np.ndarray, np.ndarray]:
    """For each output position: the first input that it reads, and the weights from there on."""
    if interpolation == "nearest" or n_in == n_out:
        nearest = (2 * np.arange(n_out) + 1) * n_in // (2 * n_out)
        return nearest.astype(np.uint32), np.ones((n_out, 1), np.float32)
    support, step = _SUPPORT[interpolation], n_in / n_out
    reach = step + (n_in % n_out > 0) if interpolation == "area" else 2 * support * max(step, 1.0)
    first = np.empty(n_out, np.uint32)
    weights = np.empty((n_out, min(int(np.ceil(reach)), n_in)), np.float32)
    _fill_taps(n_in, support, first, weights)
    return first, weights


@exact_helper
def _blend_rows(rows: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray) -> None:
    # Both passes add differences from the first tap, which keeps flat areas exactly flat.
    base, last = rows[first], weights.size - 1
    for k in range(1, max(last, 1) + 1, 2):
        a, b = rows[first + min(k, last)], rows[first + min(k + 1, last)]
        wa, wb = weights[min(k, last)], weights[k + 1] if k < last else np.float32(0)
        for x in range(out.size):
            value = np.float32(base[x])
            out[x] = (value if k == 1 else out[x]) + (wa * (np.float32(a[x]) - value) + wb * (np.float32(b[x]) - value))


@exact_helper
def _blend_columns(line: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Blend along a line. The usual cases are spelled out, so that they unroll."""
    n_taps, one = weights.shape[1], np.uint64(1)
    if out.size > first.size:
        for x in range(first.size):
            at = np.uint64(3 * first[x])
            red, green, blue = line[at], line[at + one], line[at + one + one]
            more_red = more_green = more_blue = np.float32(0)
            for k in range(1, n_taps):
                at, weight = np.uint64(3 * (first[x] + k)), weights[x, k]
                more_red += weight * (line[at] - red)
                more_green += weight * (line[at + one] - green)
                more_blue += weight * (line[at + one + one] - blue)
            out[3 * x], out[3 * x + 1], out[3 * x + 2] = red + more_red, green + more_green, blue + more_blue
        return
    for x in range(first.size):
        at = np.uint64(first[x])
        base, more = line[at], np.float32(0)
        if n_taps > 1:
            more = weights[x, 1] * (line[at + one] - base)
        if n_taps > 2:
            more += weights[x, 2] * (line[at + np.uint64(2)] - base)
        if n_taps > 3:
            more += weights[x, 3] * (line[at + np.uint64(3)] - base)
        if n_taps > 4:
            more += weights[x, 4] * (line[at + np.uint64(4)] - base)
        for k in range(5, n_taps):
            more += weights[x, k] * (line[at + np.uint64(k)] - base)
        out[x] = base + more


@exact_kernel
def _resample(
    raw: np.ndarray,
    row_taps: tuple[np.ndarray, np.ndarray],
    column_taps: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    n_images, height, width, n_channels, itemsize = raw.shape
    blended = np.empty(width * n_channels, np.float32)
    line = np.empty(width * out.shape[3], np.float32)
    white = full_scale(itemsize)
    for index in range(n_images):
        rows = raw[index].reshape(height, -1)
        for row in range(start, stop):
            first, weights = int(row_taps[0][row]), row_taps[1][row]
            if itemsize == 1:
                _blend_rows(rows, first, weights, blended)
            elif itemsize == 2:
                _blend_rows(rows.view(np.uint16), first, weights, blended)
            else:
                _blend_rows(rows.view(np.float32), first, weights, blended)
            if line.size < blended.size:
                convert_row(blended, np.float32(1), line)
            target = out[index, row].reshape(-1)
            _blend_columns(line if line.size < blended.size else blended, column_taps[0], column_taps[1], target)
            for x in range(target.size * (itemsize < 4)):
                target[x] /= white


def resize_rows(block: np.ndarray, interpolation: str, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of float32 `out` (n, h, w, 1 or C) from `block` (n, H, W, C)."""
    row_taps = _taps(block.shape[1], out.shape[1], interpolation)
    column_taps = _taps(block.shape[2], out.shape[2], interpolation)
    _resample(raw_pixels(block), row_taps, column_taps, out, start, stop)
