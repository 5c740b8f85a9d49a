"""From a rough matrix to a precise one, or to none: refine it from coarse to fine, test it, and simplify it."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund.registration._agreement import Agreement, judge
from skimgfund.registration._cells import Cells, compare, lay_grid
from skimgfund.registration._models import BASES
from skimgfund.registration._overlap import Overlap, find_overlap
from skimgfund.registration._pyramid import Pyramid
from skimgfund.registration._refinement import choose_model, refine

# An overlap is judged at the finest level that leaves it at most this many pixels, and at the next coarser ones. Blur
# and a little parallax then weigh the same in a large photograph as in a small one.
_JUDGED_PIXELS = 2**16
_JUDGED_LEVELS = 3
_COARSEST_PIXELS = 2**12  # Refinement begins no coarser than where an overlap first has at most this many.
# Refinement at a level ends with a step under this many of its pixels.
_ROUGH_STEP = 0.25
_FINE_STEP = 0.04


class Start(NamedTuple):
    """A rough matrix from the reference to an image."""

    matrix: np.ndarray
    spacing: float  # It is right to within about this many pixels of the reference.
    polarity: int = 1  # -1 if the image is a negative


class Fit(NamedTuple):
    """A matrix, and how well the overlap agrees under it."""

    matrix: np.ndarray
    model: str
    polarity: int
    agreement: Agreement
    overlap: Overlap
    levels: list[Cells]  # its evidence, the finest first

    @property
    def spacing(self) -> float:
        """The side of a pixel at the finest of those levels."""
        return self.levels[0].grid.ours.spacing


class Pair(NamedTuple):
    """Two images whose pixels are compared."""

    reference: Pyramid
    image: Pyramid
    n_threads: int
    most_pixels: int = 2**22  # of an overlap that are used
    takes_promising: bool = False  # whether a fit is given although it lacks support

    def overlap(self, matrix: np.ndarray) -> Overlap | None:
        """Return the part of the reference that the image shows."""
        return find_overlap(matrix, self.reference.shape, self.image.shape)

    def _finest_level(self, overlap: Overlap) -> int:
        """Return the reference's level that has no more detail than the image."""
        return self.reference.nearest(self.image.levels[0].spacing / overlap.zoom)

    def _level_within(self, overlap: Overlap, n_pixels: int) -> int:
        """Return the finest level at which an overlap has at most so many pixels."""
        number = self.reference.nearest(math.sqrt(2 * overlap.area / n_pixels))
        return max(number, self._finest_level(overlap))

    def _descend(self, start: Start, model: str, numbers: range, last_step: float) -> tuple[np.ndarray, Cells] | None:
        """Refine a matrix at these levels in turn."""
        matrix = start.matrix
        cells = None
        for number in numbers:
            if (overlap := self.overlap(matrix)) is None:
                return None
            if grid := lay_grid(self.reference, self.image, overlap, number):
                step = last_step if number == numbers[-1] else _ROUGH_STEP
                matrix, cells = refine(grid, matrix, model, start.polarity, step, self.n_threads)
        return None if cells is None else (matrix, cells)

    def _judged(self, matrix: np.ndarray, model: str, polarity: int, cells: Cells) -> Fit | None:
        """Test a matrix. `cells` were measured under nearly the same one, and spare measuring their level again."""
        if (overlap := self.overlap(matrix)) is None:
            return None
        first = self._level_within(overlap, _JUDGED_PIXELS)
        levels = []
        for number in range(first, min(first + _JUDGED_LEVELS, len(self.reference.levels))):
            if self.reference.levels[number] is cells.grid.ours:
                levels.append(cells)
            elif grid := lay_grid(self.reference, self.image, overlap, number):
                levels.append(compare(grid, matrix, polarity, self.n_threads))
        ours, theirs = math.prod(self.reference.shape), math.prod(self.image.shape)
        agreement = judge(
            levels, overlap.area / min(ours, theirs / overlap.zoom**2), max(ours, theirs), len(BASES[model])
        )
        passes = agreement.is_accepted or (self.takes_promising and agreement.is_promising)
        return Fit(matrix, model, polarity, agreement, overlap, levels) if passes else None

    def _check_as(self, start: Start, model: str) -> Fit | None:
        if (overlap := self.overlap(start.matrix)) is None:
            return None
        judged = self._level_within(overlap, _JUDGED_PIXELS)
        coarsest = min(self.reference.nearest(start.spacing), self._level_within(overlap, _COARSEST_PIXELS))
        last_step = _FINE_STEP if judged == self._level_within(overlap, self.most_pixels) else _ROUGH_STEP
        refined = self._descend(start, model, range(max(coarsest, judged), judged - 1, -1), last_step)
        return refined and self._judged(refined[0], model, start.polarity, refined[1])

    def check(self, start: Start, model: str) -> Fit | None:
        """Refine a start as far as the test of agreement needs, and return it if it passes."""
        if not (self.reference.levels and self.image.levels):
            return None
        if model != "translation" and np.array_equal(start.matrix[:, :2], np.eye(3, 2)):
            # On coarse levels, a richer model would bend to take in a part that moved. So a shift is tried as it is.
            shifted = self._check_as(start, "translation")
            if shifted is not None and shifted.agreement.is_promising:
                richer = self._check_as(Start(shifted.matrix, shifted.spacing, start.polarity), model)
                return richer if richer is not None and richer.agreement.is_accepted else shifted
        return self._check_as(start, model)

    def finish(self, fit: Fit) -> Fit | None:
        """Refine a fit on finer detail, and give it the simplest model that the evidence allows."""
        finest = self._level_within(fit.overlap, self.most_pixels)
        finer = range(self.reference.nearest(fit.spacing) - 1, finest - 1, -1)
        matrix, levels = fit.matrix, fit.levels
        if refined := self._descend(Start(matrix, 0, fit.polarity), fit.model, finer, _FINE_STEP):
            matrix, levels = refined[0], [refined[1], *levels]
        # Under much noise or blur, a coarser level says more than the finest.
        counts = [len(cells.agreeing()) for cells in levels]
        levels = [cells for cells, count in zip(levels, counts, strict=True) if 2 * count >= max(counts)]
        model = fit.model
        if model != "translation":  # which any overlap that passed the test fixes
            if (chosen := choose_model(levels[0], matrix, model, fit.overlap.outline)) is None:
                return None
            model, matrix = chosen
        last = range(finest, finest + 1)
        if model != fit.model and (refined := self._descend(Start(matrix, 0, fit.polarity), model, last, _FINE_STEP)):
            matrix = refined[0]
        return fit._replace(matrix=matrix / (abs(matrix[2, 2]) or 1), model=model, levels=levels)
