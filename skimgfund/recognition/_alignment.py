"""Warping a face so that its landmarks come to fixed places."""

import math
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from skimgfund._core.geometry import apply_matrix, fit_matrix
from skimgfund._kernels.jit import exact_kernel, read_only

# The mean landmarks of the training faces: about their centre, and in units of the distance between the eyes.
TEMPLATE = np.array([[-0.555, -0.5], [-0.555, 0.5], [0.066, 0.0], [0.522, -0.433], [0.522, 0.433]])

# An aligned face of 96 x 72 reaches from the forehead to the chin. A wider frame named fewer faces.
_EYE_DISTANCES_PER_SIDE = 2.18  # where the side is the geometric mean of height and width
_CENTER = np.array([0.54, 0.5])  # as shares of the height and the width
# A landmark drags the pixels around it, within a Gaussian of this many eye distances. Chosen on news photographs.
_DRAG_SIGMA = 0.4
_DRAG_SMOOTHING = 0.05


def eye_distance(size: tuple[int, int]) -> float:
    """Return how many pixels apart the eyes are in an aligned face."""
    return math.sqrt(size[0] * size[1]) / _EYE_DISTANCES_PER_SIDE


def tilts(landmarks: np.ndarray) -> np.ndarray:
    """Return how many degrees anticlockwise from upright each face is, for landmarks (n, 5, 2)."""
    matrices = fit_matrix(TEMPLATE, landmarks)
    return np.degrees(np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0]))


@lru_cache(maxsize=4)
def aligned_landmarks(size: tuple[int, int]) -> np.ndarray:
    """Return the places (5, 2) of the landmarks in an aligned face."""
    return read_only(TEMPLATE * eye_distance(size) + _CENTER * size - 0.5)


@lru_cache(maxsize=4)
def _position_basis(size: tuple[int, int], elastic: bool) -> np.ndarray:
    """Return, for each pixel, its row, its column, 1 and, if `elastic`, how much each landmark drags it."""
    pixels = np.indices(size).reshape(2, -1).T
    basis = [*pixels.T, np.ones(len(pixels))]
    if elastic:
        places = aligned_landmarks(size)
        spread = 2 * (_DRAG_SIGMA * eye_distance(size)) ** 2
        between = np.exp(-cdist(places, places, "sqeuclidean") / spread) + _DRAG_SMOOTHING * np.eye(len(places))
        basis.extend(np.linalg.solve(between, np.exp(-cdist(places, pixels, "sqeuclidean") / spread)))
    return np.array(basis)


@exact_kernel
def _read_positions(pixels: np.ndarray, rows: np.ndarray, cols: np.ndarray, out: np.ndarray) -> None:
    """Read pixels (H, W, C) bilinearly into `out` (n, C), with the edges repeated. SciPy takes several times longer."""
    last_row = pixels.shape[0] - 1
    last_col = pixels.shape[1] - 1
    for i in range(len(out)):
        # Written so that NaN becomes 0.
        row = min(rows[i], last_row) if rows[i] > 0 else 0.0
        col = min(cols[i], last_col) if cols[i] > 0 else 0.0
        top = int(row)
        left = int(col)
        bottom = min(top + 1, last_row)
        right = min(left + 1, last_col)
        across = col - left
        for channel in range(pixels.shape[2]):
            upper = (1 - across) * pixels[top, left, channel] + across * pixels[top, right, channel]
            lower = (1 - across) * pixels[bottom, left, channel] + across * pixels[bottom, right, channel]
            out[i, channel] = upper + (row - top) * (lower - upper)


def align_face(pixels: np.ndarray, landmarks: np.ndarray, size: tuple[int, int], elastic: bool) -> np.ndarray:
    """Return the face (*size, C) whose landmarks (5, 2) are given in float32 pixels (H, W, C).

    A similarity turns and scales the face. With `elastic`, Gaussian radial basis functions then move each landmark
    the rest of the way, which undoes some of a turn of the head or a smile.
    """
    places = aligned_landmarks(size)
    matrix = np.nan_to_num(fit_matrix(places, landmarks))
    coefficients = matrix[:2]
    if elastic:
        coefficients = np.hstack([coefficients, (landmarks - apply_matrix(matrix, places)).T])
    positions = coefficients @ _position_basis(size, elastic)
    face = np.empty((positions.shape[1], pixels.shape[2]), np.float32)
    _read_positions(read_only(pixels), positions[0], positions[1], face)
    return face.reshape(*size, -1)
