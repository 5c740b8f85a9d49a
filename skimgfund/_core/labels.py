"""Class labels of any type."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d


def as_labels(y: Any, n_samples: int) -> np.ndarray:
    """Check that `y` holds one label a sample, and return it as a vector."""
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        raise ValueError("Labels mix strings with other values, such as numbers, None or NaN.")
    labels = np.asarray(y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"Found inconsistent numbers of samples: {n_samples} images and {len(labels)} labels.")
    if pd.isna(labels).any() or (labels.dtype.kind == "f" and np.isinf(labels).any()):
        raise ValueError("Input y contains NaN, infinity or None: every image needs a label.")
    if labels.dtype.kind == "c" or (labels.dtype.kind == "f" and (labels != np.round(labels)).any()):
        raise ValueError("Unknown label type: continuous. y must hold class labels.")
    return labels


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's position among them."""
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"Labels must all be of one type that can be sorted: {error}") from error


def are_numbers(labels: np.ndarray) -> bool:
    """Tell numeric labels from strings and the rest."""
    return isinstance(labels[0], int | float | np.number | np.bool_)


def join_labels(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Concatenate labels, refusing a mixture that NumPy would silently turn into strings."""
    if are_numbers(known) != are_numbers(new):
        raise ValueError(
            f"Labels such as {new[:1].tolist()[0]!r} cannot join labels such as {known[:1].tolist()[0]!r}."
        )
    return np.concatenate([known, new])
