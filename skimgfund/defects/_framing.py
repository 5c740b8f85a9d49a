"""At what size an image is inspected. A part is stretched to the usual view; a surface keeps the scale of its grain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skimgfund._core.saving import storable
from skimgfund.defects._features import count_levels, least_side
from skimgfund.defects._working_copy import Shape

_LEAST_SIDE = 16  # four cells, of which a patch takes three
_MOST_PIXELS = 2**24  # in the working copy of a surface, whose patches then take about 700 MB


@storable
@dataclass(frozen=True, eq=False)
class Framing:
    """The usual shape of a working copy, the levels of its pyramid, and for a surface the zoom of every image."""

    shape: Shape
    n_levels: int
    zoom: float | None = None

    @classmethod
    def of_part(cls, shapes: Sequence[tuple[int, ...]], size: int) -> Self:
        """Take the median of the shapes (H, W, C), reduced to at most about `size * size` pixels."""
        zoom = _zoom(shapes, size)
        longest = size * size // _LEAST_SIDE
        sides = _zoomed(np.median([shape[:2] for shape in shapes], axis=0).tolist(), zoom)
        n_rows, n_cols = (min(side, longest) for side in sides)
        return cls((n_rows, n_cols, _n_channels(shapes)), count_levels((n_rows, n_cols)))

    @classmethod
    def of_surface(cls, shapes: Sequence[tuple[int, ...]], size: int) -> Self:
        """Reduce all images alike, and take as many levels as the smallest has."""
        zoom = _zoom(shapes, size)
        n_levels = min(count_levels(_zoomed(shape[:2], zoom)) for shape in shapes)
        return cls(cls.of_part(shapes, size).shape, n_levels, zoom)

    @property
    def has_places(self) -> bool:
        """Whether a position means the same in every image."""
        return self.zoom is None

    def shape_for(self, image: np.ndarray) -> Shape:
        """Return the shape of an image's working copy."""
        if self.zoom is None:
            return self.shape
        n_rows, n_cols = _zoomed(image.shape[:2], self.zoom)
        if min(n_rows, n_cols) < least_side(self.n_levels):
            raise ValueError(
                f"A piece of this surface needs {math.ceil(least_side(self.n_levels) / self.zoom)} pixels a side, at "
                f"the scale of the good images; it has {image.shape[0]} x {image.shape[1]}. Fit on pieces as small."
            )
        if n_rows * n_cols > _MOST_PIXELS:
            most = _MOST_PIXELS / self.zoom**2
            raise ValueError(f"A piece of this surface can have at most {most:,.0f} pixels. Cut it into tiles.")
        return n_rows, n_cols, self.shape[2]


def _zoom(shapes: Sequence[tuple[int, ...]], size: int) -> float:
    return min(size / math.sqrt(np.median([shape[:2] for shape in shapes], axis=0).prod()), 1.0)


def _zoomed(sides: Sequence[float], zoom: float) -> tuple[int, int]:
    return max(round(sides[0] * zoom), _LEAST_SIDE), max(round(sides[1] * zoom), _LEAST_SIDE)


def _n_channels(shapes: Sequence[tuple[int, ...]]) -> int:
    """Return the usual number of channels. Any colour image among grey ones makes that 3."""
    counts = [shape[2] for shape in shapes]
    usual = max(set(counts), key=counts.count)
    return 3 if usual == 1 and 3 in counts else usual
