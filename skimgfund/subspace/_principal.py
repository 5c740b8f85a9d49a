"""Principal axes of centred rows."""

import numpy as np

from skimgfund._core.limits import check_matrix_side
from skimgfund._kernels.eigen import fix_signs, iterate_eigenpairs, leading_eigenpairs, worth_iterating

# Squaring the data costs float32 its accuracy in eigenvalues below this share of the largest.
_FLOAT32_REACH = 5e-5
# Forming the Gram or covariance matrix pays only while it is this narrow for each component wanted.
_WIDTH_PER_COMPONENT = 12


def count_for_fraction(scatters: np.ndarray, total: float, fraction: float) -> int:
    """Return the fewest leading components that explain at least `fraction` of `total`."""
    return min(int(np.searchsorted(np.cumsum(scatters), fraction * total * (1 - 1e-7))) + 1, len(scatters))


def principal_axes(
    rows: np.ndarray, total: float, count: int | None, fraction: float | None, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvalues of `rows.T @ rows`, whose trace is `total`, and their vectors.

    At most `count` come back, and no more than explain `fraction` of the trace. Directions without any
    scatter, beyond what a rounding error of `noise` in each value makes, are left out.
    """
    n_rows, n_columns = rows.shape
    floor = (noise * (np.sqrt(n_rows) + np.sqrt(n_columns))) ** 2
    if total <= floor:
        return np.empty(0), np.empty((0, n_columns), rows.dtype)
    wants_all = fraction is None and (count is None or count >= n_rows)
    work = rows.astype(float, copy=False) if wants_all or not 1e-12 < total < 1e15 else rows
    scatters, vectors = _eigenpairs(work, total, count, fraction)
    if work.dtype == np.float32 and scatters[-1] < _FLOAT32_REACH * scatters[0]:
        work = rows.astype(float)
        scatters, vectors = _eigenpairs(work, total, count, fraction)
    rank = max(np.count_nonzero(scatters > max(floor, 1e-15 * min(rows.shape) * scatters[0])), 1)
    scatters, vectors = scatters[:rank], vectors[:rank]
    if n_rows < n_columns:
        vectors = vectors @ work
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, np.newaxis]
    return scatters, fix_signs(vectors.astype(rows.dtype, copy=False))


def _eigenpairs(
    rows: np.ndarray, total: float, count: int | None, fraction: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Solve on the smaller side: the Gram matrix for few long rows, else the covariance matrix."""
    tall = rows.T if rows.shape[0] < rows.shape[1] else rows
    size = tall.shape[1]
    if count is not None and worth_iterating(size, count) and size > _WIDTH_PER_COMPONENT * (count + 32):
        return iterate_eigenpairs(lambda block: (tall @ block.T).T @ tall, size, count, rows.dtype)
    check_matrix_side(rows.shape, "Ask for a small count of components, or put an ImageResizer first.")
    scatters, vectors = leading_eigenpairs(tall.T @ tall, count)
    kept = None if fraction is None else count_for_fraction(scatters, total, fraction)
    return scatters[:kept], vectors[:kept]
