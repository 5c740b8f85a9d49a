"""The energy of each window of a tile: the squared length of its detail and of its tint."""

from typing import NamedTuple

import numpy as np

from skimgfund._kernels.integral import add_running_sums
from skimgfund._kernels.jit import exact_helper, exact_kernel, helper


class EnergyTerms(NamedTuple):
    """What turns a window's sums into its energy."""

    per_pixel: float  # turns a sum into the mean that is removed; 0 where none is
    tint_weight: float
    offsets: np.ndarray  # what each channel of the tile has lost, over what the first has
    flat: float  # Detail with less energy has none.
    faint: float  # Windows with less, but for flat ones, are counted.


@helper
def _write_gray(sums: np.ndarray, squares: np.ndarray, terms: EnergyTerms, out: np.ndarray) -> int:
    n_faint = 0
    for x in range(out.size):
        energy = squares[x] - terms.per_pixel * sums[0, x] * sums[0, x]
        out[x] = energy if energy > terms.flat else 0.0
        n_faint += (energy > terms.flat) & (energy < terms.faint)
    return n_faint


@helper
def _write_color(sums: np.ndarray, squares: np.ndarray, terms: EnergyTerms, out: np.ndarray) -> int:
    green_offset = terms.offsets[1]
    blue_offset = terms.offsets[2]
    n_faint = 0
    for x in range(out.size):
        red, green, blue = sums[0, x], sums[1, x], sums[2, x]
        detail = squares[x] - terms.per_pixel * (red * red + green * green + blue * blue)
        # The mean colour's squared distance from grey, by the gaps between its channels.
        green_gap = terms.per_pixel * (green - red) + green_offset
        blue_gap = terms.per_pixel * (blue - red) + blue_offset
        tint = 2 / 3 * (green_gap * green_gap - green_gap * blue_gap + blue_gap * blue_gap)
        energy = (detail if detail > terms.flat else 0.0) + terms.tint_weight * tint
        out[x] = energy if energy > terms.flat else 0.0
        n_faint += (energy > terms.flat) & (energy < terms.faint)
    return n_faint


@exact_helper
def _write_row(sums: np.ndarray, squares: np.ndarray, terms: EnergyTerms, out: np.ndarray) -> int:
    """Write the energies of a row of windows, given each channel's sums and the sums of all of their squares."""
    return _write_gray(sums, squares, terms, out) if len(sums) == 1 else _write_color(sums, squares, terms, out)


@exact_kernel
def energies_from_sums(sums: np.ndarray, squares: np.ndarray, terms: EnergyTerms, out: np.ndarray) -> None:
    """Fill `out` (h, w) from the windows' `sums` (h, C, w) and `squares` (h, w), which may have further columns."""
    for row in range(len(out)):
        _write_row(sums[row], squares[row], terms, out[row])


@exact_helper
def _slide_down(entering: np.ndarray, leaving: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for x in range(entering.size):
        change = entering[x] - leaving[x]
        sums[x] += change
        squares[x] += change * (entering[x] + leaving[x])


@exact_helper
def _sum_across(columns: np.ndarray, width: int, zeros: np.ndarray, before: np.ndarray, out: np.ndarray) -> None:
    add_running_sums(columns, zeros, before)
    after = before[width:]
    for x in range(after.size):
        out[x] = after[x] - before[x]


@exact_helper
def _slide_windows(tile: np.ndarray, terms: EnergyTerms, room: np.ndarray, out: np.ndarray) -> int:
    n_channels, n_rows, n_cols = tile.shape
    height = n_rows - out.shape[0] + 1
    width = n_cols - out.shape[1] + 1
    zeros = room[0, 0]
    before = room[0, 1]
    # Each has a row for each channel, and then one for the squares.
    column_sums = room[1]
    window_sums = room[2]
    n_faint = 0
    for row in range(n_rows):
        for channel in range(n_channels):
            leaving = tile[channel, row - height] if row >= height else zeros
            _slide_down(tile[channel, row], leaving, column_sums[channel], column_sums[n_channels])
        if row >= height - 1:
            for k in range(n_channels + 1):
                _sum_across(column_sums[k, :n_cols], width, zeros, before, window_sums[k])
            n_faint += _write_row(window_sums[:n_channels], window_sums[n_channels], terms, out[row - height + 1])
    return n_faint


@exact_kernel
def box_energies(tile: np.ndarray, terms: EnergyTerms, out: np.ndarray) -> int:
    """Fill `out` for the unmasked windows of a tile (C, H, W), and count the faint ones."""
    return _slide_windows(tile, terms, np.zeros((3, len(tile) + 1, tile.shape[2] + 1)), out)
