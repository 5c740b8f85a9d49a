"""Counting and painting the HSV bins of whole images."""

import math

import numpy as np

from skimgfund._core.scale import white_of
from skimgfund._core.threads import run_strips
from skimgfund._kernels.counting import copies_for, sum_copies, tally
from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund.features._hsv_bins import RUN, Binner, bin_run, make_binner


@exact_helper
def _cell_start(cell: int, n_cells: int, length: int) -> int:
    """Return the first row, or column, of a cell."""
    return (cell * length + n_cells - 1) // n_cells


@exact_kernel
def _count(
    images: np.ndarray,
    shape: tuple[int, int, int],
    binner: Binner,
    grid: tuple[int, int],
    tallies: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set `counts` (n, cells * bins) to those in rows `start:stop` of flat images. `tallies` begins as zeros."""
    height, width, n_channels = shape
    n_rows, n_cols = grid
    cell_size = tallies.size // (n_rows * n_cols)
    n_copies = tallies.size // counts.shape[1]
    for index in range(len(images)):
        row = start
        while row < stop:
            cell_row = row * n_rows // height
            # With one column of cells, the rows of a cell are one run of pixels.
            next_row = min(_cell_start(cell_row + 1, n_rows, height), stop) if n_cols == 1 else row + 1
            for cell_col in range(n_cols):
                cell = cell_row * n_cols + cell_col
                begin = row * width + _cell_start(cell_col, n_cols, width)
                end = (next_row - 1) * width + _cell_start(cell_col + 1, n_cols, width)
                for first in range(begin, end, RUN):
                    count = min(RUN, end - first)
                    bin_run(images[index, first * n_channels : (first + count) * n_channels], count, binner)
                    tally(binner.bins[:count], tallies[cell * cell_size :], n_copies)
            row = next_row
        sum_copies(tallies, n_copies, counts[index])
        for i in range(tallies.size):
            tallies[i] = 0


def is_visible(pixels: np.ndarray) -> np.ndarray:
    """Tell the RGBA pixels that are at least half opaque, and so count as a colour."""
    return pixels[..., 3] >= white_of(pixels.dtype) / 2


def count_bins(block: np.ndarray, bins: tuple[int, ...], grid: tuple[int, ...], n_threads: int) -> np.ndarray:
    """Count the pixels of a canonical block by cell and bin, as (n, cells * bins). Transparent ones are left out."""
    if block.shape[3] == 4:
        # They are painted black, which is each cell's first bin, and then taken off its count.
        visible = is_visible(block)[..., np.newaxis]
        counts = count_bins(block[..., :3] * visible, bins, grid, n_threads)
        counts[:, :: math.prod(bins)] -= count_bins(visible * np.uint8(255), (1, 1, 2), grid, n_threads)[:, ::2]
        return counts
    n_counters = math.prod(grid) * math.prod(bins)
    images = read_only(block).reshape(len(block), -1)

    def count_strip(start: int, stop: int) -> np.ndarray:
        n_copies = copies_for(n_counters, (stop - start) * block.shape[2])
        tallies = np.zeros(n_counters * n_copies, np.int32)
        counts = np.empty((len(block), n_counters), np.int32)
        binner = make_binner(bins, block.dtype)
        _count(images, block.shape[1:], binner, (grid[0], grid[1]), tallies, counts, start, stop)
        return counts

    first, *others = run_strips(count_strip, block.shape[1], n_threads, block.size)
    return sum(others, first)


@exact_kernel
def _find_bins(values: np.ndarray, binner: Binner, out: np.ndarray) -> None:
    n_channels = values.size // out.size
    for first in range(0, out.size, RUN):
        count = min(RUN, out.size - first)
        bin_run(values[first * n_channels : (first + count) * n_channels], count, binner)
        for x in range(count):
            out[first + x] = binner.bins[x]


def find_bins(pixels: np.ndarray, bins: tuple[int, ...], n_threads: int) -> np.ndarray:
    """Return the flat bin of each of some canonical pixels (..., 1 or 3)."""
    rows = read_only(pixels).reshape(-1, pixels.shape[-1])
    out = np.empty(len(rows), np.uint32)

    def bin_strip(start: int, stop: int) -> None:
        _find_bins(rows[start:stop].reshape(-1), make_binner(bins, pixels.dtype), out[start:stop])

    run_strips(bin_strip, len(rows), n_threads, rows.size)
    return out.reshape(pixels.shape[:-1])


def map_bins(block: np.ndarray, n_threads: int, *, bins: tuple[int, ...]) -> np.ndarray:
    """Return the flat bin of each pixel of a canonical block as int32, and -1 where it is transparent."""
    maps = find_bins(np.ascontiguousarray(block[..., :3]), bins, n_threads).view(np.int32)
    if block.shape[3] == 4:
        maps[~is_visible(block)] = -1
    return maps


def paint_bins(block: np.ndarray, n_threads: int, *, bins: tuple[int, ...], palette: np.ndarray) -> np.ndarray:
    """Replace each pixel of a canonical block by its bin's row of `palette`."""
    return palette.take(find_bins(block, bins, n_threads), axis=0)
