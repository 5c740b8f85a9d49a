"""Arithmetic on the rows of a matrix, with sums kept in float64."""

import numpy as np

from skimgfund._kernels.jit import kernel


@kernel
def _column_means(rows: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1])
    first = rows[0]
    for row in rows:
        for j in range(total.size):
            total[j] += np.float64(row[j]) - first[j]
    for j in range(total.size):
        total[j] = first[j] + total[j] / len(rows)
    return total


@kernel
def subtract_row(rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Subtract a float64 row from every row in place, and return their squared lengths afterwards."""
    squares = np.empty(len(rows))
    for i in range(len(rows)):
        row, total = rows[i], 0.0
        for j in range(row.size):
            difference = row[j] - mean[j]
            row[j] = difference
            total += difference * difference
        squares[i] = total
    return squares


def center_rows(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Subtract the mean row in place, and return it with the sum of squares that is left."""
    mean = _column_means(rows)
    total = float(subtract_row(rows, mean).sum())
    if not np.isfinite(total):
        raise ValueError("The values are too large for their variance to be computed. Scale them down.")
    return mean, total


@kernel
def _normalize(rows: np.ndarray, squared: bool, root: bool) -> None:
    for row in rows:
        total = 0.0
        if squared:
            for j in range(row.size):
                total += np.float64(row[j]) * row[j]
            total = np.sqrt(total)
        else:
            for j in range(row.size):
                total += abs(np.float64(row[j]))
        scale = 1 / total if total > 0 else 0.0
        for j in range(row.size):
            row[j] *= scale
        if root:
            for j in range(row.size):
                row[j] = np.sqrt(row[j])


def normalize_rows(rows: np.ndarray, norm: str | None) -> np.ndarray:
    """Scale rows in place to unit "l2" or "l1" norm, or take "hellinger" roots of the latter."""
    if norm is not None:
        _normalize(rows, norm == "l2", norm == "hellinger")
    return rows
