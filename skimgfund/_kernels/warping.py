"""Reading an image at positions between its pixels. Beyond the border, the edge pixels repeat.

A map is the six numbers of the 2 x 3 matrix that takes (r, c, 1) in the output to (row, col) in the image.
"""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, helper
from skimgfund._kernels.pixels import full_scale
from skimgfund._kernels.resampling import cubic_weight

ORDERS = {"nearest": 0, "bilinear": 1, "bicubic": 3}

Map = tuple[float, float, float, float, float, float]


@exact_helper
def _locate(
    shape: tuple[int, ...], map_: Map, row: int, nearest: bool, cells: np.ndarray, fractions: np.ndarray
) -> None:
    """For one row of the output, find the pixel at or before each position, and how far past it that lies."""
    for axis in range(2):
        start, step = map_[3 * axis] * row + map_[3 * axis + 2] + 0.5 * nearest, map_[3 * axis + 1]
        # Between pixels, the cell stays one short of the edge so that it always has a neighbour after it.
        last, last_cell = shape[axis] - 1.0, np.int32(max(shape[axis] - 2 + nearest, 0))
        for x in range(cells.shape[1]):
            position = start + step * float(np.int32(x))
            position = position if position > 0 else 0.0
            position = position if position < last else last
            cell = np.int32(position)
            cell = cell if cell < last_cell else last_cell
            cells[axis, x], fractions[axis, x] = cell, position - cell


@helper
def _bilinear(pixels: np.ndarray, cells: np.ndarray, fractions: np.ndarray, out: np.ndarray) -> None:
    height, width, n_channels = pixels.shape
    values, scale = pixels.reshape(-1), np.float32(1) / full_scale(pixels.itemsize)
    per_col, per_row = np.uint64(n_channels), np.uint64(width * n_channels)
    right, down = np.uint64(n_channels * (width > 1)), np.uint64(width * n_channels * (height > 1))
    for channel in range(np.uint64(n_channels)):
        for x in range(len(out)):
            at = cells[0, x] * per_row + cells[1, x] * per_col + channel
            top, bottom = np.float32(values[at]), np.float32(values[at + down])
            top += fractions[1, x] * (np.float32(values[at + right]) - top)
            bottom += fractions[1, x] * (np.float32(values[at + down + right]) - bottom)
            out[x, channel] = (top + fractions[0, x] * (bottom - top)) * scale


@exact_helper
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    return cubic_weight(1 + t), cubic_weight(t), cubic_weight(1 - t), cubic_weight(2 - t)


@helper
def _bicubic(pixels: np.ndarray, cells: np.ndarray, fractions: np.ndarray, out: np.ndarray) -> None:
    height, width, n_channels = pixels.shape
    scale = 1 / full_scale(pixels.itemsize)
    for x in range(len(out)):
        down, across = _cubic_weights(np.float64(fractions[0, x])), _cubic_weights(np.float64(fractions[1, x]))
        row, col = int(np.int64(cells[0, x])), int(np.int64(cells[1, x]))
        a, b, c, d = (
            np.uint64(max(col - 1, 0)),
            np.uint64(col),
            np.uint64(min(col + 1, width - 1)),
            np.uint64(min(col + 2, width - 1)),
        )
        for channel in range(n_channels):
            value = 0.0
            for i in range(4):
                r = np.uint64(min(max(row + i - 1, 0), height - 1))
                value += down[i] * (
                    across[0] * pixels[r, a, channel]
                    + across[1] * pixels[r, b, channel]
                    + across[2] * pixels[r, c, channel]
                    + across[3] * pixels[r, d, channel]
                )
            out[x, channel] = value * scale


@helper
def read_patch(pixels: np.ndarray, map_: Map, cells: np.ndarray, fractions: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (h, w, C) bilinearly. `cells` (uint32) and `fractions` (float32) are scratch: (2, w or more)."""
    for row in range(len(out)):
        _locate(pixels.shape, map_, row, False, cells, fractions)
        _bilinear(pixels, cells, fractions, out[row])


@exact_kernel
def warp_rows(pixels: np.ndarray, map_: Map, order: int, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of `out` from a canonical image, on the scale 0..1."""
    cells, fractions = np.empty((2, out.shape[1]), np.uint32), np.empty((2, out.shape[1]), np.float32)
    white = full_scale(pixels.itemsize)
    for row in range(start, stop):
        _locate(pixels.shape, map_, row, order == 0, cells, fractions)
        if order == 1:
            _bilinear(pixels, cells, fractions, out[row])
        elif order == 3:
            _bicubic(pixels, cells, fractions, out[row])
        else:
            for channel in range(pixels.shape[2]):
                for x in range(out.shape[1]):
                    out[row, x, channel] = np.float32(pixels[cells[0, x], cells[1, x], channel]) / white
