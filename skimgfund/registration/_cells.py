"""The overlap of two images as a grid of cells, each of which says how well it agrees and where it would move."""

from functools import partial
from typing import NamedTuple

import numpy as np

from skimgfund._core.geometry import warp
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import read_only
from skimgfund.registration._cell_terms import CORRELATION, cell_table
from skimgfund.registration._moments import LANES, N_QUANTITIES, fill_moments, fill_shifted
from skimgfund.registration._overlap import Overlap, place_cells
from skimgfund.registration._pyramid import Level, Pyramid
from skimgfund.registration._votes import AGREEING, weigh_by_noise

_SIDE = 2 * LANES  # pixels; enough for a correlation that chance seldom gives
_SMALL_SIDE = LANES  # for an overlap that would otherwise have fewer than
_FEWEST_CELLS = 36
_NARROWEST = 5  # pixels of an overlap


class Grid(NamedTuple):
    """Cells over an overlap, and the level of each image at which they are compared."""

    ours: Level
    theirs: Level
    corners: np.ndarray  # (n, 2), in pixels of our level
    side: int
    centers: np.ndarray  # (n, 2), in the reference

    def priors(self) -> np.ndarray:
        """Weigh each cell by the reference's noise there."""
        return weigh_by_noise(self.centers, self.ours.noise, self.ours.to_noise)


def lay_grid(reference: Pyramid, image: Pyramid, overlap: Overlap, number: int) -> Grid | None:
    """Cover an overlap with cells at one of the reference's levels, or return None if it is too narrow there."""
    ours = reference.levels[number]
    theirs = image.levels[image.nearest(ours.spacing * overlap.zoom)]
    is_roomy = overlap.area >= _FEWEST_CELLS * (_SIDE * ours.spacing) ** 2
    sizes = [(_SIDE, _SIDE), (_SMALL_SIDE, _NARROWEST)]
    for side, narrowest in sizes if is_roomy else sizes[1:]:
        corners, centers = place_cells(overlap.outline, ours.to_original, ours.plane.shape, side, narrowest)
        if len(corners):
            return Grid(ours, theirs, corners, side, centers)
    return None


class Cells(NamedTuple):
    """What the cells of a grid show under a matrix. The columns of `table` are listed in `_cell_terms`."""

    grid: Grid
    matrix: np.ndarray
    table: np.ndarray

    def agreeing(self) -> np.ndarray:
        """Return the positions of the cells that agree beyond doubt."""
        return np.flatnonzero(self.table[:, CORRELATION] > AGREEING)


def _window(plane: np.ndarray, matrix: np.ndarray, corner: list[int], end: list[int], n_threads: int) -> np.ndarray:
    """Return a level's plane at `matrix @ p`, for the pixels p from a corner to before an end."""
    (top, left), (bottom, right) = corner, end
    shape = (bottom - top, right - left)
    (rr, rc, down), (cr, cc, across), last_row = matrix.tolist()
    if (rr, rc, cr, cc, *last_row) != (1, 0, 0, 1, 0, 0, 1):
        from_window = matrix @ [[1, 0, top], [0, 1, left], [0, 0, 1]]
        return warp(plane[..., np.newaxis], from_window, shape, n_threads=n_threads, antialias=False)[..., 0]
    # In a shift, all pixels have the same weights, which is several times quicker.
    window = np.empty(shape, np.float32)
    fill_shifted(read_only(plane), top + down, left + across, window)
    return window


def compare(grid: Grid, matrix: np.ndarray, polarity: int, n_threads: int) -> Cells:
    """Lay the image over the reference by a matrix, and compare the two in each cell."""
    # One more pixel all round gives the gradients.
    top, left = corner = (grid.corners[0] - 1).tolist()
    end = (grid.corners[-1] + (grid.side + 1)).tolist()
    to_theirs = grid.theirs.from_original @ matrix @ grid.ours.to_original
    window = _window(grid.theirs.plane, to_theirs, corner, end, n_threads)
    moments = np.zeros((len(grid.corners), N_QUANTITIES, N_QUANTITIES))
    task = partial(fill_moments, read_only(grid.ours.plane), window, (top, left), grid.corners, grid.side, moments)
    run_strips(task, len(moments), n_threads, window.size)
    return Cells(grid, matrix, cell_table(moments, float(polarity)))
