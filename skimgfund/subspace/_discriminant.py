"""Fisher's discriminant axes from labelled rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skimgfund._core.limits import check_matrix_side
from skimgfund._kernels.eigen import fix_signs, leading_eigenpairs
from skimgfund._kernels.rows import center_rows

# Without shrinkage this much stands in for it, so that a direction with no within-class variance is
# taken as the most telling one and not as a division by zero.
_LEAST_RIDGE = 1e-10


class Discriminant(NamedTuple):
    """What `fisher_axes` finds."""

    mean: np.ndarray
    class_offsets: np.ndarray  # class means less the mean
    priors: np.ndarray
    axes: np.ndarray  # rows, each with unit (shrunk) within-class variance
    ratios: np.ndarray  # between-class over within-class variance along each axis
    shrinkage: float
    within_variance: float
    between_variance: float


def _oracle_shrinkage(scatter: np.ndarray, n_features: int, degrees_of_freedom: int) -> float:
    """The oracle approximating shrinkage of Chen and others (2010), from a Gram or covariance matrix."""
    trace_squared, squares = scatter.trace() ** 2, float(np.vdot(scatter, scatter))
    spread = (degrees_of_freedom + 1) * (squares - trace_squared / n_features)
    return min((squares + trace_squared) / spread, 1.0) if spread > 0 else 1.0


def fisher_axes(rows: np.ndarray, codes: np.ndarray, shrinkage: float | str | None) -> Discriminant:
    """Find the axes that best separate the classes 0, 1, ... of `codes`. The rows may be overwritten."""
    check_matrix_side(rows.shape, "Put Eigenfaces or an ImageResizer first.")
    rows = rows.astype(float, copy=False)
    n_rows, n_features = rows.shape
    (mean, total), counts = center_rows(rows), np.bincount(codes)
    priors, total = counts / n_rows, total / n_rows
    offsets = sparse.csr_array((1 / counts[codes], (codes, np.arange(n_rows)))) @ rows
    for row, code in zip(rows, codes, strict=True):
        row -= offsets[code]
    within, between = np.einsum("ij,ij->j", rows, rows) / n_rows, priors @ offsets**2

    # A given amount shrinks towards the identity, as in scikit-learn. Otherwise units must not matter.
    scales = np.full(n_features, np.sqrt(total / n_features) or 1.0)
    has_spread = within.sum() > 1e-24 * total
    if has_spread and (shrinkage == "auto" or not shrinkage):
        scales = np.sqrt(np.where(within + between > 0, within + between, 1.0))
    rows *= 1 / (scales * np.sqrt(n_rows))
    targets = offsets * (np.sqrt(priors)[:, np.newaxis] / scales)

    is_wide = n_rows < n_features
    scatter = rows @ rows.T if is_wide else rows.T @ rows
    amount = (
        float(shrinkage or 0) if shrinkage != "auto" else _oracle_shrinkage(scatter, n_features, n_rows - len(counts))
    )
    ridge = max(amount * scatter.trace() / n_features, _LEAST_RIDGE) if has_spread else 1.0
    scatter *= 1 - amount
    scatter.flat[:: len(scatter) + 1] += ridge
    if is_wide:  # Woodbury's identity, so that no matrix of features by features is formed
        solved = (targets - (1 - amount) * np.linalg.solve(scatter, rows @ targets.T).T @ rows) / ridge
    else:
        solved = np.linalg.solve(scatter, targets.T).T

    ratios, mixtures = leading_eigenpairs(solved @ targets.T)
    count = min(np.count_nonzero(ratios > 1e-14 * ratios[0]), len(counts) - 1, n_features)
    axes = fix_signs(mixtures[:count] / np.sqrt(ratios[:count, np.newaxis]) @ solved / scales)
    return Discriminant(mean, offsets, priors, axes, ratios[:count], amount, within.sum(), between.sum())
