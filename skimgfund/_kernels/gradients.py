"""Oriented-gradient channels: gradient magnitude, split by direction and pooled over cells."""

import numpy as np

from skimgfund._kernels.jit import exact_helper, helper, kernel
from skimgfund._kernels.pixels import load_row, raw_pixels

_HALF = np.float32(0.5)
_ONE = np.float32(1)
# arctan(t) / (2 pi) on 0..1 as t * P(t^2), from Abramowitz and Stegun 4.4.47 (error 1e-5 radians).
_ARCTAN = tuple(np.float32(c / (2 * np.pi)) for c in (0.999866, -0.3302995, 0.180141, -0.085133, 0.0208351))


@helper
def polar(d_row: np.float32, d_col: np.float32) -> tuple[np.float32, np.float32]:
    """Return a gradient's magnitude, and its direction in turns (0..1) from the column to the row axis."""
    across, down = abs(d_col), abs(d_row)
    ratio = min(across, down) / max(across, down, np.float32(1e-30))
    square = ratio * ratio
    a, b, c, d, e = _ARCTAN
    turns = ratio * (a + square * (b + square * (c + square * (d + square * e))))
    turns = np.float32(0.25) - turns if down > across else turns
    turns = _HALF - turns if d_col < 0 else turns
    turns = _ONE - turns if d_row < 0 else turns
    return np.sqrt(d_row * d_row + d_col * d_col), turns


@helper
def split_by_orientation(
    above: np.ndarray,
    padded: np.ndarray,
    below: np.ndarray,
    n_orientations: int,
    signed: bool,
    bins: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Share each pixel's gradient magnitude between two neighbouring orientation bins.

    `padded` is the row with one more pixel at each end. Bin `bins[x]` gets `shares[0, x]`, and the bin
    after it, which may be `n_orientations` and then stands for bin 0, gets `shares[1, x]`.
    """
    periods = np.float32(1 if signed else 2)
    count = np.float32(n_orientations)
    lower, upper = shares[0], shares[1]
    for x in range(bins.size):
        magnitude, turns = polar(_HALF * (below[x] - above[x]), _HALF * (padded[x + 2] - padded[x]))
        turns *= periods
        position = (turns - np.floor(turns)) * count
        index = min(np.floor(position), count - _ONE)
        bins[x] = np.int32(index)
        upper[x] = magnitude * (position - index)
        lower[x] = magnitude - upper[x]


@exact_helper
def _cell_of(pixel: int, cell_size: float, n_cells: int) -> tuple[int, np.float32]:
    """Return the last cell whose centre is at or before a pixel, and the next cell's share of the pixel."""
    position = min(max((pixel + 0.5) / cell_size - 0.5, 0.0), n_cells - 1.0)
    return int(position), np.float32(position - int(position))


@helper
def _load_padded(raw: np.ndarray, row: int, padded: np.ndarray) -> None:
    load_row(raw, min(max(row, 0), raw.shape[0] - 1), padded[1:-1])
    padded[0] = padded[1]
    padded[-1] = padded[-2]


@helper
def _add_line(line: np.ndarray, weight: np.float32, out: np.ndarray) -> None:
    for i in range(out.size):
        out[i] += weight * line[i]


@kernel
def _pool(raw: np.ndarray, signed: bool, out: np.ndarray, start: int, stop: int) -> None:
    n_images, height, width = raw.shape[:3]
    _, n_rows, n_cols, n_orientations = out.shape
    cell_height, cell_width = height / n_rows, width / n_cols
    # A spare bin in each cell and a spare cell in each line save the inner loop from wrapping around.
    stride = n_orientations + 1
    offsets, next_shares = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        cell, next_shares[x] = _cell_of(x, cell_width, n_cols)
        offsets[x] = cell * stride
    ring = np.empty((3, width + 2), np.float32)
    bins, shares = np.empty(width, np.uint32), np.empty((2, width), np.float32)
    line = np.empty((n_cols + 1) * stride, np.float32)
    sums = np.empty((stop - start, line.size), np.float32)
    top = max(int((start - 0.5) * cell_height) - 1, 0)
    bottom = min(int((stop + 0.5) * cell_height) + 1, height)
    per_pixel = np.float32(1 / (cell_height * cell_width))
    one, step = np.uint64(1), np.uint64(stride)
    for index in range(n_images):
        sums[:] = 0
        _load_padded(raw[index], top - 1, ring[(top - 1) % 3])
        _load_padded(raw[index], top, ring[top % 3])
        for row in range(top, bottom):
            _load_padded(raw[index], row + 1, ring[(row + 1) % 3])
            above, below = ring[(row - 1) % 3, 1:], ring[(row + 1) % 3, 1:]
            split_by_orientation(above, ring[row % 3], below, n_orientations, signed, bins, shares)
            line[:] = 0
            for x in range(width):
                at = np.uint64(offsets[x] + bins[x])
                lower, upper, share = shares[0, x], shares[1, x], next_shares[x]
                line[at] += lower - share * lower
                line[at + one] += upper - share * upper
                line[at + step] += share * lower
                line[at + step + one] += share * upper
            cell, share = _cell_of(row, cell_height, n_rows)
            if start <= cell < stop:
                _add_line(line, _ONE - share, sums[cell - start])
            if start <= cell + 1 < stop:
                _add_line(line, share, sums[cell + 1 - start])
        for cell in range(start, stop):
            total = sums[cell - start]
            for col in range(n_cols):
                total[col * stride] += total[col * stride + n_orientations]
                for orientation in range(n_orientations):
                    out[index, cell, col, orientation] = per_pixel * total[col * stride + orientation]


def pool_gradient_channels(block: np.ndarray, signed: bool, out: np.ndarray, start: int, stop: int) -> None:
    """Fill cell rows `start:stop` of `out` (n, rows, cols, orientations) from `block` (n, H, W, C).

    The cells divide the image evenly. Each pixel's central-difference gradient is shared linearly between
    the two nearest orientations and the four nearest cell centres; a cell holds the mean per pixel.
    Orientations span a full turn if `signed`, else half a turn, and the first points along the columns.
    """
    _pool(raw_pixels(block), signed, out, start, stop)


@kernel
def normalize_cells(channels: np.ndarray, floor: float, relative_floor: float) -> None:
    """Divide each cell of (n, rows, cols, orientations) by the mean magnitude around it, and take roots.

    The mean is over the 3 x 3 cells around it, weighted 1, 2, 1. It is raised by `floor`, and by
    `relative_floor` times the whole image's mean, so that noise in flat areas is not magnified.
    """
    n_images, n_rows, n_cols, n_orientations = channels.shape
    totals = np.empty((n_rows, n_cols), np.float32)
    line, scales = np.empty(n_cols + 2, np.float32), np.empty(n_cols * n_orientations, np.float32)
    for index in range(n_images):
        cells = channels[index]
        for row in range(n_rows):
            for col in range(n_cols):
                total = np.float32(0)
                for orientation in range(n_orientations):
                    total += cells[row, col, orientation]
                totals[row, col] = total
        least = np.float32(floor + relative_floor * totals.mean() + 1e-30)
        for row in range(n_rows):
            above, below = totals[max(row - 1, 0)], totals[min(row + 1, n_rows - 1)]
            for col in range(n_cols):
                line[col + 1] = above[col] + np.float32(2) * totals[row, col] + below[col]
            line[0], line[-1] = line[1], line[-2]
            for col in range(n_cols):
                mean = (line[col] + np.float32(2) * line[col + 1] + line[col + 2]) * np.float32(1 / 16)
                scale = _ONE / (mean + least)
                for orientation in range(n_orientations):
                    scales[col * n_orientations + orientation] = scale
            values = cells[row].reshape(-1)
            for i in range(values.size):
                values[i] = np.sqrt(max(values[i] * scales[i], np.float32(0)))
