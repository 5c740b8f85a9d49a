"""Small changes to a transformation. They are made at every step of a refinement, where NumPy's calls would add up.

A change is `matrix @ (I + D)`. D is a weighted sum of the rows of a basis (k, 8), each of which holds all but the last
entry of a 3 x 3 matrix. It acts on points from which `center` is taken, and which are divided by `unit`.
"""

import math

import numpy as np

from skimgfund._kernels.jit import exact_kernel


@exact_kernel
def change_jacobians(points: np.ndarray, center: tuple[float, float], unit: float, basis: np.ndarray) -> np.ndarray:
    """Return how many pixels each point (n, 2) moves for a step in each of the k weights: (n, 2, k)."""
    out = np.empty((len(points), 2, len(basis)))
    for i in range(len(points)):
        row = (points[i, 0] - center[0]) / unit
        col = (points[i, 1] - center[1]) / unit
        for k in range(len(basis)):
            depth = basis[k, 6] * row + basis[k, 7] * col
            out[i, 0, k] = basis[k, 0] * row + basis[k, 1] * col + basis[k, 2] - depth * row
            out[i, 1, k] = basis[k, 3] * row + basis[k, 4] * col + basis[k, 5] - depth * col
    return out


@exact_kernel
def change_matrix(
    step: np.ndarray, center: tuple[float, float], unit: float, basis: np.ndarray, is_rigid: bool
) -> np.ndarray:
    """Return I + D for a step in the weights, as it acts on pixels."""
    out = np.zeros((3, 3))
    for k in range(len(basis)):
        for entry in range(8):
            out[entry // 3, entry % 3] += step[k] * basis[k, entry] / unit
    if is_rigid:
        angle = out[1, 0]
        out[0, 0] = out[1, 1] = math.cos(angle) - 1
        out[1, 0] = math.sin(angle)
        out[0, 1] = -math.sin(angle)
    for i in range(3):  # from pixels
        out[i, 2] -= (out[i, 0] * center[0] + out[i, 1] * center[1]) / unit
        out[i, 0] /= unit
        out[i, 1] /= unit
    for j in range(3):  # and back to them
        for axis in range(2):
            out[axis, j] = unit * out[axis, j] + center[axis] * out[2, j]
        out[j, j] += 1
    return out
