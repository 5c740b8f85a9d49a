"""Scoring a detector without labels, by how its keypoints bear changes to the image."""

import cmath
from collections.abc import Callable

import numpy as np

from skimgfund._core.filters import similarity_map, warp
from skimgfund._core.noise import noise_level
from skimgfund._kernels.peaks import COL, ROW
from skimgfund._kernels.pixels import to_gray
from skimgfund.metrics._repeatability import lie_inside, mutual_nearest, project

_VIEWS = ((14, 1.1, 0.8), (-37, 0.9, 1.25), (71, 1.0, 1.0))  # degrees, scale, gamma
_TOLERANCE = 2.0
_WRONG_BY = (5.3, 4.1)  # pixels by which a view is misplaced, to count the pairs that chance makes
_PRIOR_MISSES = 20  # so that a handful of keypoints cannot score well
_LEAST_NOISE = 0.01


def stability(image: np.ndarray, n_threads: int, *, find: Callable[[np.ndarray, int], np.ndarray]) -> float:
    """Return the repeatability of `find`'s peaks under seeded changes, less what chance would give."""
    gray = to_gray(image)[..., np.newaxis]
    if np.ptp(gray) == 0:
        return 0.0
    gray = (gray - gray.min()) / np.ptp(gray)
    # The image's own noise moves with it and so seems to repeat. Fresh noise, no weaker, exposes that.
    noise, random = np.float32(_LEAST_NOISE + 1.5 * noise_level(gray)), np.random.default_rng(0)

    def points_in(view: np.ndarray) -> np.ndarray:
        return find(view + noise * random.standard_normal((1, *view.shape), np.float32), n_threads)[:, ROW : COL + 1]

    shape, reference = gray.shape[:2], points_in(gray)
    centre = complex(shape[0] - 1, shape[1] - 1) / 2
    scores = []
    for degrees, scale, gamma in _VIEWS:
        map_ = similarity_map(cmath.rect(scale, np.deg2rad(degrees)), centre, centre)
        view = warp(gray, map_, shape, "bicubic", n_threads).clip(0, 1) ** np.float32(gamma)
        back = np.reshape([*map_, 0, 0, 1], (3, 3))
        found = project(points_in(view), back)
        found = found[lie_inside(found, shape, _TOLERANCE)]
        expected = reference[lie_inside(project(reference, np.linalg.inv(back)), shape, _TOLERANCE)]
        pairs, by_chance = (len(mutual_nearest(expected, found + shift, _TOLERANCE)[0]) for shift in (0, _WRONG_BY))
        scores.append((pairs - by_chance) / ((len(expected) + len(found)) / 2 + _PRIOR_MISSES))
    return float(np.mean(scores))
