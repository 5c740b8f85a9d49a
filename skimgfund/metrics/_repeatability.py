"""Whether two views of a scene yield the same keypoints."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from skimgfund._core.parameters import number


def mutual_nearest(first: np.ndarray, second: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the pairs of points that are each other's nearest, and within `tolerance`."""
    if len(first) == 0 or len(second) == 0:
        return np.empty(0, int), np.empty(0, int)
    distances, forward = KDTree(second).query(first)
    backward = KDTree(first).query(second)[1]
    paired = np.flatnonzero((backward[forward] == np.arange(len(first))) & (distances <= tolerance))
    return paired, forward[paired]


def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Map points (n, 2) by a 3 x 3 matrix that acts on their own order of coordinates."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return mapped[:, :2] / mapped[:, 2:]


def lie_inside(points: np.ndarray, shape: Any, margin: float = 0.0) -> np.ndarray:
    """Tell which points are within an image, at least `margin` from its outermost pixels."""
    return ((points >= margin) & (points <= np.subtract(shape[:2], 1 + margin))).all(axis=1)


def _as_points(keypoints: Any) -> np.ndarray:
    if isinstance(keypoints, pd.DataFrame):
        if "image" in keypoints and keypoints["image"].nunique() > 1:
            raise ValueError("The keypoints come from several images. Select the rows of one.")
        keypoints = keypoints[["row", "col"]]
    points = np.asarray(keypoints, float)
    if points.size and (points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all()):
        raise ValueError(f"Keypoints must be finite (row, col) pairs; got an array of shape {points.shape}.")
    return points.reshape(-1, 2)


def repeatability(
    keypoints_a: Any,
    keypoints_b: Any,
    homography: Any,
    shape_a: tuple[int, ...] | None = None,
    shape_b: tuple[int, ...] | None = None,
    *,
    tolerance: float = 2.0,
) -> float:
    """Measure the share of keypoints that are found again in a second view.

    Parameters
    ----------
    keypoints_a, keypoints_b : DataFrame from `detect`, or array-like of shape (n, 2)
        Rows and columns of the keypoints in each view.
    homography : array-like of shape (3, 3)
        Maps (x, y, 1) in the first view to the second, where x is the column. This is the order in which
        OpenCV, scikit-image and public data sets give it.
    shape_a, shape_b : tuple, optional
        Shapes of the two images. With them, keypoints that the other view cannot see do not count.
    tolerance : float, default=2
        The largest distance between a pair, in pixels of the second view.

    Returns
    -------
    float
        Pairs of mutually nearest keypoints, over the smaller number of keypoints; 0 if a view has none.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> sg.metrics.repeatability([(5, 5), (9, 20)], [(5, 6), (30, 30)], np.eye(3))
    0.5
    """
    number(0).check("tolerance", tolerance)
    matrix = np.asarray(homography, float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
        raise ValueError("homography must be an invertible 3 x 3 matrix.")
    matrix = matrix[np.ix_([1, 0, 2], [1, 0, 2])]
    first, second = project(_as_points(keypoints_a), matrix), _as_points(keypoints_b)
    first = first[np.isfinite(first).all(axis=1) if shape_b is None else lie_inside(first, shape_b)]
    if shape_a is not None:
        second = second[lie_inside(project(second, np.linalg.inv(matrix)), shape_a)]
    return len(mutual_nearest(first, second, tolerance)[0]) / max(min(len(first), len(second)), 1)
