"""Reading an image at positions between its pixels."""

import numpy as np

from skimgfund._kernels.jit import exact_kernel, kernel
from skimgfund._kernels.pixels import full_scale
from skimgfund._kernels.resampling import cubic_weight

ORDERS = {"nearest": 0, "bilinear": 1, "bicubic": 3}


@exact_kernel
def _locate(start: float, step: float, size: int, order: int, cells: np.ndarray, fractions: np.ndarray) -> None:
    """Find the pixel at or before each position on a line, and how far past it the position lies."""
    shift, last = (0.5 if order == 0 else 0.0), size - 1.0
    for x in range(cells.size):
        position = min(max(start + step * np.float64(np.int32(x)) + shift, 0.0), last)
        cell = np.int32(position)
        cells[x] = cell
        fractions[x] = position - cell


@kernel
def _interpolate(
    pixels: np.ndarray,
    order: int,
    cells: np.ndarray,
    fractions: np.ndarray,
    white: np.float32,
    out: np.ndarray,
) -> None:
    height, width, n_channels = pixels.shape
    last_row, last_col, one = np.uint64(height - 1), np.uint64(width - 1), np.uint64(1)
    scale = np.float32(1) / white
    if order == 0:
        for channel in range(n_channels):
            for x in range(len(out)):
                out[x, channel] = np.float32(pixels[cells[0, x], cells[1, x], channel]) * scale
    elif order == 1:
        for channel in range(n_channels):
            for x in range(len(out)):
                row, col = np.uint64(cells[0, x]), np.uint64(cells[1, x])
                below, right = min(row + one, last_row), min(col + one, last_col)
                top, bottom = np.float32(pixels[row, col, channel]), np.float32(pixels[below, col, channel])
                top += fractions[1, x] * (np.float32(pixels[row, right, channel]) - top)
                bottom += fractions[1, x] * (np.float32(pixels[below, right, channel]) - bottom)
                out[x, channel] = (top + fractions[0, x] * (bottom - top)) * scale
    else:
        weights, taps = np.empty((2, 4), np.float32), np.empty((2, 4), np.uint32)
        for x in range(len(out)):
            for axis in range(2):
                for k in range(4):
                    weights[axis, k] = cubic_weight(abs(k - 1.0 - fractions[axis, x]))
                    taps[axis, k] = min(max(np.int64(cells[axis, x]) + k - 1, 0), pixels.shape[axis] - 1)
            for channel in range(n_channels):
                value = np.float32(0)
                for i in range(4):
                    for j in range(4):
                        value += weights[0, i] * weights[1, j] * np.float32(pixels[taps[0, i], taps[1, j], channel])
                out[x, channel] = value * scale


@kernel
def warp_rows(raw: np.ndarray, matrix: np.ndarray, order: int, out: np.ndarray, start: int, stop: int) -> None:
    """Set `out[r, c]`, for rows `start:stop`, to the image at `matrix @ (r, c, 1)`. Edge pixels repeat."""
    height, width, n_channels, itemsize = raw.shape
    data, shape, white = raw.reshape(-1), (height, width, n_channels), full_scale(itemsize)
    cells, fractions = np.empty((2, out.shape[1]), np.uint32), np.empty((2, out.shape[1]), np.float32)
    for row in range(start, stop):
        for axis in range(2):
            origin = matrix[axis, 0] * row + matrix[axis, 2]
            _locate(origin, matrix[axis, 1], shape[axis], order, cells[axis], fractions[axis])
        if itemsize == 1:
            _interpolate(data.reshape(shape), order, cells, fractions, white, out[row])
        elif itemsize == 2:
            _interpolate(data.view(np.uint16).reshape(shape), order, cells, fractions, white, out[row])
        else:
            _interpolate(data.view(np.float32).reshape(shape), order, cells, fractions, white, out[row])
