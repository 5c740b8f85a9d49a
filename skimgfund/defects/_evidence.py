"""From the views' distances, each in units of its own, to one map of the evidence for a defect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import median_abs_deviation

from skimgfund._core.filters import resize, smooth
from skimgfund._core.geometry import resizing_matrix, warp
from skimgfund._core.saving import storable
from skimgfund.defects._description import Description, View
from skimgfund.defects._models import CellModel, moments_by_place, moments_overall

_VARIANCE_FLOOR = 0.3  # as a share of the mean over places, so that a place where little happens is not oversensitive
_LEAST_DEVIATION = 0.01  # as a share of the mean distance, for good images that are all the same
_TINY = 1e-3
_KNEE = 0.5  # Standard scores above this count by their logarithm, since their peaks have a long tail.
_LEAST_SPREAD = 0.2  # A few images can agree by chance. The views of real parts have about 0.2 to 1.
_LARGEST_EXPONENT = 80  # within the range of float32


def distance_map(model: CellModel, view: View) -> np.ndarray:
    """Return a view's distances from its model, blurred."""
    distances = model.distances(view.grid, view.stride)
    return smooth(distances, view.blur / view.stride) if view.blur else distances


@storable
@dataclass(frozen=True, eq=False)
class ViewCalibration:
    """What one view's maps are like on good images that its model has not seen."""

    means: np.ndarray
    deviations: np.ndarray
    usual_peak: float
    peak_spread: float

    @classmethod
    def learn(cls, maps: Sequence[np.ndarray], has_places: bool) -> Self:
        """Learn from held-out maps."""
        means, variances = moments_by_place(maps) if has_places else moments_overall(maps)
        floor = _VARIANCE_FLOOR * variances.mean() + (_LEAST_DEVIATION * means.mean()) ** 2 + _TINY**2
        deviations = np.sqrt(variances + floor)
        peaks = np.arcsinh([((each - means) / deviations).max() / _KNEE for each in maps])
        spread = max(median_abs_deviation(peaks, scale="normal"), _LEAST_SPREAD)
        return cls(means, deviations, float(np.median(peaks)), float(spread))

    def evidence(self, distances: np.ndarray) -> np.ndarray:
        """Return how far each cell is above the worst cell of a usual good image, in spreads of that worst cell.

        A noisy view has a wide spread, and so cannot drown the others.
        """
        scores = np.arcsinh((distances - self.means) / self.deviations / _KNEE)
        return (scores - self.usual_peak) / self.peak_spread


def combine(
    description: Description, maps: Sequence[np.ndarray], calibrations: Sequence[ViewCalibration]
) -> np.ndarray:
    """Return a soft maximum of the views' evidence, on the finest grid."""
    shape = description.shape
    grid = maps[0].shape
    as_seen = np.zeros((*grid, 1), np.float32)
    aligned = np.zeros((*grid, 1), np.float32)
    for view, distances, calibration in zip(description.views, maps, calibrations, strict=True):
        exponents = view.weight * calibration.evidence(distances)[..., np.newaxis]
        if distances.shape != grid:
            exponents = resize(exponents[np.newaxis], grid, "bilinear")[0]
        total = aligned if view.is_aligned else as_seen
        total += np.exp(exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
    if description.pose is not None:
        back = resizing_matrix(shape, grid) @ np.linalg.inv(description.pose) @ resizing_matrix(grid, shape)
        as_seen += warp(aligned, back, grid, antialias=False, fill=0).clip(0)
    return np.log(as_seen[..., 0])
