"""From the distances to enrolled faces to names, probabilities and rejections."""

from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.labels import are_numbers
from skimgfund._core.neighbors import similarity

# A person 10% farther away than the best match gets a fifth of its probability. This is near the least log loss
# both on ORL and on news photographs.
_SHARPNESS = 16
_JUST_OVER_ONE = 1 + 1e-9


def unknown_label(classes: np.ndarray) -> int | str:
    """Return the label of a rejected face."""
    return -1 if are_numbers(classes) else "unknown"


def check_unknown_is_free(classes: np.ndarray) -> None:
    """Refuse a person whose name could not be told from a rejection."""
    if unknown_label(classes) in classes.tolist():
        raise ValueError(f"The label {unknown_label(classes)!r} stands for a rejected face. Rename it.")


def with_unknown(labels: np.ndarray, is_rejected: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the labels with the rejected ones replaced, in a dtype that holds them all exactly."""
    check_unknown_is_free(classes)
    if labels.dtype.kind in "ub" and int(classes.max()) <= np.iinfo(np.int64).max:
        labels = labels.astype(np.int64)
    elif labels.dtype.kind not in "ifU":
        labels = labels.astype(object)
    return np.where(is_rejected, unknown_label(classes), labels)


def vote(codes: np.ndarray) -> np.ndarray:
    """Return the column of each row's winner, for the neighbours' classes (n, k). A tie goes to the earlier column."""
    # Each pair of a row and a class gets its own number, so that one count serves all rows.
    ballots = np.arange(len(codes))[:, np.newaxis] * (codes.max() + 1) + codes
    _, which, counts = np.unique(ballots.ravel(), return_inverse=True, return_counts=True)
    return counts[which].reshape(codes.shape).argmax(axis=1)


def class_probabilities(distances: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Weigh each class by an inverse power of its distance (n, n_classes). The class that won the vote comes first."""
    samples = np.arange(len(distances))
    best = distances[samples, winners, np.newaxis] + np.finfo(float).tiny
    weights = (best / np.maximum(distances, _JUST_OVER_ONE * best)) ** _SHARPNESS
    weights[samples, winners] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def identity_table(
    labels: np.ndarray, distances: np.ndarray, status: np.ndarray, unit: float = 1.0, X: Any = None
) -> pd.DataFrame:
    """Return the table of `identify`, with the index of `X` if that is a pandas object."""
    columns = {
        "label": labels,
        "distance": distances,
        "similarity": similarity(distances / unit, bounded=False),
        "status": status,
    }
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.Series | pd.DataFrame) else None)
