"""The kinds of transformation, and small changes to them."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.geometry import fit_matrix
from skimgfund._kernels.fitting import BASES as _LINEAR_BASES
from skimgfund.registration._changes import change_jacobians, change_matrix

MODELS = ("translation", "rigid", "similarity", "affine", "homography")  # Each contains those before it.
# A small turn is linear in its angle: that is a similarity's basis without its first matrix, which scales.
BASES = _LINEAR_BASES | {"rigid": _LINEAR_BASES["similarity"][1:]}


def linear_model(model: str) -> str:
    """Return the model that least squares can fit in its place."""
    return "similarity" if model == "rigid" else model


def fit_model(source: np.ndarray, target: np.ndarray, model: str, weights: np.ndarray | None = None) -> np.ndarray:
    """Do as `fit_matrix` for one set of points (n, 2), and for any of the `MODELS`."""
    matrix = fit_matrix(source, target, linear_model(model), weights)
    if model == "rigid" and np.isfinite(matrix).all():
        # The best turn is that of the best similarity, about the centre of the points.
        turn = matrix[:2, :2] / (math.hypot(matrix[0, 0], matrix[1, 0]) or np.nan)
        matrix[:2, 2] += (matrix[:2, :2] - turn) @ np.average(source, axis=0, weights=weights)
        matrix[:2, :2] = turn
    return matrix


class Frame(NamedTuple):
    """The centre and the unit of length in which changes are written, which keep their equations well conditioned."""

    center: tuple[float, float]
    unit: float

    @classmethod
    def around(cls, points: np.ndarray) -> "Frame":
        """Return the frame in which points (n, 2) lie within -1..1."""
        return cls.between(points.min(axis=0), points.max(axis=0))

    @classmethod
    def between(cls, low: np.ndarray, high: np.ndarray) -> "Frame":
        """Return the frame in which the box with these corners lies within -1..1."""
        (top, left), (bottom, right) = low.tolist(), high.tolist()
        return cls(((top + bottom) / 2, (left + right) / 2), max(bottom - top, right - left, 1) / 2)

    def jacobians(self, points: np.ndarray, model: str) -> np.ndarray:
        """Return how many pixels each point (n, 2) moves for a step in each of a model's k parameters: (n, 2, k)."""
        return change_jacobians(np.ascontiguousarray(points), self.center, self.unit, BASES[model])

    def change(self, step: np.ndarray, model: str) -> np.ndarray:
        """Return the matrix I + D for a step in a model's parameters. It has exactly the form of that model."""
        return change_matrix(step, self.center, self.unit, BASES[model], model == "rigid")
