"""The largest eigenvalues of symmetric positive semi-definite matrices, and their vectors.

Only NumPy's BLAS is called. SciPy ships another, and two thread pools that take turns slow each other down.
"""

from collections.abc import Callable

import numpy as np

_BLOCK = 24
_TOLERANCE = {4: 1e-3, 8: 1e-8}  # residual over eigenvalue, by the item size of the dtype


def worth_iterating(size: int, count: int | None) -> bool:
    """Tell whether `count` eigenpairs are few enough for iteration to beat the full decomposition."""
    return count is not None and size >= 5 * count + 6 * _BLOCK


def leading_eigenpairs(matrix: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues (all if None), falling, and their vectors as rows."""
    if count is not None and worth_iterating(len(matrix), count):
        return iterate_eigenpairs(lambda block: block @ matrix, len(matrix), count, matrix.dtype)
    values, vectors = np.linalg.eigh(matrix.astype(float, copy=False))
    return values[::-1][:count].clip(0), np.ascontiguousarray(vectors.T[::-1][:count], matrix.dtype)


def _orthonormal(block: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span `block`. Rows that add nothing come back short."""
    precise = block.astype(float)
    precise /= max(np.abs(precise).max(), 1e-300)
    gram = precise @ precise.T
    gram.flat[:: len(gram) + 1] += 1e-14 * gram.trace() + 1e-300
    return (np.linalg.inv(np.linalg.cholesky(gram)) @ precise).astype(block.dtype)


def _next_block(block: np.ndarray, basis: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Make rows that are already nearly orthogonal to `basis` orthonormal, to it and to each other."""
    while True:
        block = _orthonormal(block)
        block -= (block @ basis.T) @ basis
        gram = block @ block.T
        if np.abs(gram - np.eye(len(gram))).sum(axis=1).max() < 0.5:
            return _orthonormal(block)
        # The Krylov space is exhausted in these directions, so fresh ones take their place.
        spent = gram.diagonal() < 1e-6
        block[spent] = random.standard_normal((spent.sum(), block.shape[1])) / np.sqrt(block.shape[1])


def iterate_eigenpairs(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, count: int, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """Do as `leading_eigenpairs` by block Lanczos, given only the product of rows with the matrix."""
    random = np.random.default_rng(0)
    basis, projected = np.empty((0, size), dtype), np.empty((0, 0))
    remainder = multiply(random.standard_normal((_BLOCK, size), dtype))
    filled, goal = 0, int(2.6 * count) + 4 * _BLOCK
    while True:
        goal = min(-(-goal // _BLOCK) * _BLOCK, size)
        basis = np.concatenate([basis, np.empty((goal - filled, size), dtype)])
        projected = np.pad(projected, (0, goal - filled))
        while filled < goal:
            block = _next_block(remainder[: goal - filled], basis[:filled], random)
            start, filled = filled, filled + len(block)
            basis[start:filled] = block
            remainder = multiply(block)
            overlap = remainder @ basis[:filled].T
            projected[start:filled, :filled] = overlap
            remainder -= overlap @ basis[:filled]
        values, vectors = np.linalg.eigh(projected)
        values, vectors = values[::-1][:count].clip(0), vectors.T[::-1][:count]
        residuals = np.linalg.norm(vectors[:, start:] @ remainder, axis=1)
        allowed = _TOLERANCE[dtype.itemsize] * values + np.finfo(dtype).eps * values[0]
        if filled == size or (residuals <= allowed).all():
            return values, vectors.astype(dtype) @ basis
        goal = int(1.3 * goal)


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Flip rows in place so that the first of the largest entries of each is positive."""
    sizes = np.abs(vectors)
    # Entries that tie but for rounding must not let rounding choose the sign.
    leading = (sizes >= 0.999 * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    vectors *= np.where(vectors[np.arange(len(vectors)), leading] < 0, -1, 1).astype(vectors.dtype)[:, None]
    return vectors
