"""Oriented-gradient channels: gradient magnitude, split by direction and pooled over cells."""

import numpy as np

from skimgfund._kernels.jit import exact_helper, helper, inline_helper, kernel
from skimgfund._kernels.pixels import load_row, raw_pixels

# A plain Python number would make the arithmetic around it float64.
_ZERO = np.float32(0)
_QUARTER = np.float32(0.25)
_HALF = np.float32(0.5)
_ONE = np.float32(1)
_TWO = np.float32(2)
_TINY = np.float32(1e-30)  # keeps a divisor above 0
_NEIGHBOURHOOD_SHARE = np.float32(1 / 16)  # The weights 1, 2, 1 by 1, 2, 1 add up to 16.
# arctan(t) / (2 pi) on 0..1 as t * P(t^2), from Abramowitz and Stegun 4.4.47 (error 1e-5 radians).
_ARCTAN = tuple(np.float32(c / (2 * np.pi)) for c in (0.999866, -0.3302995, 0.180141, -0.085133, 0.0208351))


@helper
def polar(d_row: np.float32, d_col: np.float32) -> tuple[np.float32, np.float32]:
    """Return a gradient's magnitude, and its direction in turns (0..1) from the column to the row axis."""
    across = abs(d_col)
    down = abs(d_row)
    ratio = min(across, down) / max(across, down, _TINY)
    square = ratio * ratio
    a, b, c, d, e = _ARCTAN
    turns = ratio * (a + square * (b + square * (c + square * (d + square * e))))
    # That is an angle in the first octant. Three reflections bring it to its own.
    turns = _QUARTER - turns if down > across else turns
    turns = _HALF - turns if d_col < 0 else turns
    turns = _ONE - turns if d_row < 0 else turns
    return np.sqrt(d_row * d_row + d_col * d_col), turns


@inline_helper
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
    periods = _ONE if signed else _TWO
    count = np.float32(n_orientations)
    lower = shares[0]
    upper = shares[1]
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


@inline_helper
def _load_padded(raw: np.ndarray, row: int, padded: np.ndarray) -> None:
    """Load the luma of a row, repeating the image's edge on every side."""
    load_row(raw, min(max(row, 0), raw.shape[0] - 1), padded[1:-1])
    padded[0] = padded[1]
    padded[-1] = padded[-2]


@helper
def _clear(line: np.ndarray) -> None:
    for i in range(line.size):
        line[i] = _ZERO


@inline_helper
def _pool_across(
    bins: np.ndarray, shares: np.ndarray, offsets: np.ndarray, next_shares: np.ndarray, stride: int, line: np.ndarray
) -> None:
    """Make `line` one row's histograms: each pixel votes in two bins of the two cells nearest to it."""
    # Unsigned indices need no check for wrapping round.
    next_bin = np.uint64(1)
    next_cell = np.uint64(stride)
    _clear(line)
    for x in range(bins.size):
        at = np.uint64(offsets[x] + bins[x])
        lower = shares[0, x]
        upper = shares[1, x]
        share = next_shares[x]
        line[at] += lower - share * lower
        line[at + next_bin] += upper - share * upper
        line[at + next_cell] += share * lower
        line[at + next_cell + next_bin] += share * upper


@inline_helper
def _add_line(line: np.ndarray, weight: np.float32, out: np.ndarray) -> None:
    for i in range(out.size):
        out[i] += weight * line[i]


@helper
def _write_cells(line: np.ndarray, factor: np.float32, out: np.ndarray) -> None:
    """Copy a line of histograms to `out` (cols, orientations), adding each spare bin to bin 0."""
    n_cols, n_orientations = out.shape
    for col in range(n_cols):
        first = col * (n_orientations + 1)
        line[first] += line[first + n_orientations]
        for orientation in range(n_orientations):
            out[col, orientation] = factor * line[first + orientation]


@kernel
def _pool(raw: np.ndarray, signed: bool, out: np.ndarray, start: int, stop: int) -> None:
    n_images, height, width, _, _ = raw.shape
    _, n_rows, n_cols, n_orientations = out.shape
    cell_height = height / n_rows
    cell_width = width / n_cols
    per_pixel = np.float32(1 / (cell_height * cell_width))
    # These rows of pixels are all that reach the cells from `start` to `stop`.
    top = max(int((start - 0.5) * cell_height) - 1, 0)
    bottom = min(int((stop + 0.5) * cell_height) + 1, height)

    # A spare bin in each cell and a spare cell in each line save the inner loop from wrapping around.
    stride = n_orientations + 1
    line = np.empty((n_cols + 1) * stride, np.float32)
    sums = np.empty((stop - start, line.size), np.float32)
    offsets = np.empty(width, np.uint32)
    next_shares = np.empty(width, np.float32)
    for x in range(width):
        cell, next_shares[x] = _cell_of(x, cell_width, n_cols)
        offsets[x] = cell * stride
    recent_rows = np.empty((3, width + 2), np.float32)  # Row r is kept at r % 3.
    bins = np.empty(width, np.uint32)
    shares = np.empty((2, width), np.float32)

    for index in range(n_images):
        for cell in range(stop - start):
            _clear(sums[cell])
        for row in range(top - 1, top + 1):
            _load_padded(raw[index], row, recent_rows[row % 3])
        for row in range(top, bottom):
            _load_padded(raw[index], row + 1, recent_rows[(row + 1) % 3])
            above = recent_rows[(row - 1) % 3, 1:]
            below = recent_rows[(row + 1) % 3, 1:]
            split_by_orientation(above, recent_rows[row % 3], below, n_orientations, signed, bins, shares)
            _pool_across(bins, shares, offsets, next_shares, stride, line)
            cell, next_share = _cell_of(row, cell_height, n_rows)
            if start <= cell < stop:
                _add_line(line, _ONE - next_share, sums[cell - start])
            if start <= cell + 1 < stop:
                _add_line(line, next_share, sums[cell + 1 - start])
        for cell in range(start, stop):
            _write_cells(sums[cell - start], per_pixel, out[index, cell])


def pool_gradient_channels(block: np.ndarray, signed: bool, out: np.ndarray, start: int, stop: int) -> None:
    """Fill cell rows `start:stop` of `out` (n, rows, cols, orientations) from `block` (n, H, W, C).

    The cells divide the image evenly. Each pixel's central-difference gradient is shared linearly between
    the two nearest orientations and the four nearest cell centres; a cell holds the mean per pixel.
    Orientations span a full turn if `signed`, else half a turn, and the first points along the columns.
    """
    _pool(raw_pixels(block), signed, out, start, stop)


@helper
def _sum_orientations(cells: np.ndarray, totals: np.ndarray) -> float:
    """Fill `totals` with each cell's gradient magnitude, and return their mean."""
    n_rows, n_cols, n_orientations = cells.shape
    overall = 0.0
    for row in range(n_rows):
        for col in range(n_cols):
            total = _ZERO
            for orientation in range(n_orientations):
                total += cells[row, col, orientation]
            totals[row, col] = total
            overall += np.float64(total)
    return overall / totals.size


@helper
def _smooth_down(totals: np.ndarray, row: int, padded: np.ndarray) -> None:
    """Add up three rows of totals with the weights 1, 2, 1, repeating the edge on every side."""
    above = totals[max(row - 1, 0)]
    below = totals[min(row + 1, len(totals) - 1)]
    for col in range(totals.shape[1]):
        padded[col + 1] = above[col] + _TWO * totals[row, col] + below[col]
    padded[0] = padded[1]
    padded[-1] = padded[-2]


@kernel
def normalize_cells(channels: np.ndarray, floor: float, relative_floor: float) -> None:
    """Divide each cell of (n, rows, cols, orientations) by the mean magnitude around it, and take roots.

    The mean is over the 3 x 3 cells around it, weighted 1, 2, 1. It is raised by `floor`, and by
    `relative_floor` times the whole image's mean, so that noise in flat areas is not magnified.
    """
    n_images, n_rows, n_cols, n_orientations = channels.shape
    totals = np.empty((n_rows, n_cols), np.float32)
    line = np.empty(n_cols + 2, np.float32)
    scales = np.empty(n_cols * n_orientations, np.float32)  # one for each value, so that the roots vectorise
    for index in range(n_images):
        image_mean = _sum_orientations(channels[index], totals)
        least = np.float32(floor + relative_floor * image_mean + _TINY)
        for row in range(n_rows):
            _smooth_down(totals, row, line)
            for col in range(n_cols):
                mean = (line[col] + _TWO * line[col + 1] + line[col + 2]) * _NEIGHBOURHOOD_SHARE
                scale = _ONE / (mean + least)
                for orientation in range(n_orientations):
                    scales[col * n_orientations + orientation] = scale
            values = channels[index, row].reshape(-1)
            for i in range(values.size):
                values[i] = np.sqrt(max(values[i] * scales[i], _ZERO))
