"""Which of two copies has suffered more from compression? That shows in the pixels, whatever file now holds them.

JPEG rounds the cosine coefficients of each tile to multiples of a step, and so sets the small ones to zero.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from skimgfund.retrieval._copies.check import TILE
from skimgfund.retrieval._copies.fit import LEVEL, lay, lie_within
from skimgfund.retrieval._copies.marks import Layers

_MOST_TILES = 2**12
_ZERO = 0.75 * LEVEL  # A coefficient that was zero stays below this when the pixels are rounded.
_STEPS = np.arange(2, 81)  # in grey levels; a finer one is lost when the pixels are rounded
_ON_LATTICE = 0.5  # the mean cosine of the phases of values that are multiples of a step
_COARSEST = ([0, 1, 1, 0, 2], [1, 0, 1, 2, 0])  # the frequencies at which steps are looked for
# These were chosen on copies of BSDS, Holidays and WIDER photographs, at JPEG qualities from 12 to 95.
_UNSEEN = LEVEL
_SLIGHT = 1.5 * LEVEL
_PLAINLY = 1.6  # times more
_FEW = 0.1  # of the coefficients, as where colours are clipped


class Damage(NamedTuple):
    """What one page lacks against another, in its own grid of tiles."""

    difference: float  # root mean square
    erased: float  # the part of that at the coefficients where this page has zero
    unrounded: float  # the share of its coarsest coefficients that are not the other's, rounded to its own steps


def measure_damage(page: Layers, other: Layers, matrix: np.ndarray) -> Damage:
    """Compare a page with another, to which the matrix leads."""
    size = np.array(page.gray.shape[:2])
    grid = size // TILE
    cells = np.indices(grid).reshape(2, -1).T
    cells = cells[lie_within(matrix, (cells + 0.5) * TILE / size - 0.5, (TILE / 2 - 1) / size)]
    cells = cells[:: len(cells) // _MOST_TILES + 1]
    if not len(cells):
        return Damage(math.nan, math.nan, math.nan)

    def coefficients(gray: np.ndarray) -> np.ndarray:
        tiles = gray[: grid[0] * TILE, : grid[1] * TILE].reshape(grid[0], TILE, grid[1], TILE)
        return fft.dctn(tiles[cells[:, 0], :, cells[:, 1]], axes=(1, 2), norm="ortho") / max(page.contrast, 1)

    ours = coefficients(page.gray)
    errors = np.abs(coefficients(lay(other.gray, matrix, page.gray.shape)) - ours)
    erased = errors * (np.abs(ours) < _ZERO)
    steps = np.array([_step(values) for values in ours[:, *_COARSEST].T])
    unrounded = np.mean(errors[:, *_COARSEST] > steps / 2 + _ZERO)
    return Damage(math.sqrt(np.mean(errors**2)), math.sqrt(np.mean(erased**2)), float(unrounded))


def _step(values: np.ndarray) -> float:
    """Return the largest step of which the values are multiples."""
    phases = np.outer(2 * np.pi / (_STEPS * LEVEL), values[np.abs(values) > 2 * _ZERO]).astype(np.float32)
    # Values far below a step would pass for zeros.
    fits = np.where(np.abs(phases) > np.pi, np.cos(phases), 0).sum(axis=1) / max(phases.shape[1], 1)
    return LEVEL * _STEPS[fits > max(_ON_LATTICE, 0.9 * fits.max())].max(initial=_STEPS[0])


def is_no_worse(ours: Damage, theirs: Damage) -> bool:
    """Tell whether a page can stand in for a part or a reduction of it, which cannot be the original."""
    return ours.erased <= _PLAINLY * theirs.erased + _SLIGHT


def is_as_good(ours: Damage, theirs: Damage) -> bool:
    """Tell whether a page differs from one of its own size by less than one sees, and is not plainly the worse."""
    return ours.difference <= _UNSEEN and not _is_the_later(ours, theirs)


def is_the_earlier(ours: Damage, theirs: Damage) -> bool:
    """Tell whether another page of the same size was made from this one, by compression."""
    # Noise that was added to this page would look like detail that the other has lost, but not like its rounding.
    is_one_way = theirs.erased > _PLAINLY * ours.erased + _UNSEEN / 10 or ours.unrounded > 3 * _FEW
    return theirs.unrounded < _FEW and is_one_way and not _is_the_later(ours, theirs)


def _is_the_later(ours: Damage, theirs: Damage) -> bool:
    return ours.erased > _PLAINLY * theirs.erased + _UNSEEN / 20
