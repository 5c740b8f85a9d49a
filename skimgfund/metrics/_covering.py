"""Agreement between a segmentation and reference label maps."""

from typing import Any

import numpy as np
import pandas as pd


def _covering(reference: np.ndarray, found: np.ndarray) -> float:
    truth = pd.factorize(reference.ravel(), use_na_sentinel=False)[0]
    found_areas, true_areas = np.bincount(found), np.bincount(truth)
    pair_of_pixel, pairs = pd.factorize(truth * len(found_areas) + found)
    shared, (true_region, found_region) = np.bincount(pair_of_pixel), np.divmod(pairs, len(found_areas))
    best = np.zeros(len(true_areas))
    np.maximum.at(best, true_region, shared / (true_areas[true_region] + found_areas[found_region] - shared))
    return float(best @ true_areas / truth.size)


def segmentation_covering(y_true: Any, y_pred: Any) -> float:
    """Measure how well the regions of a reference are covered by those of a segmentation.

    Each reference region is given its best intersection over union with any region found, and these are
    averaged by area (Arbeláez and others, 2011).

    Parameters
    ----------
    y_true : array-like of shape (H, W) or (n_references, H, W)
        One label map of an image, or several, whose scores are averaged.
    y_pred : array-like of shape (H, W)
        The segmentation.

    Returns
    -------
    float
        From 0 to 1, which is the same partition.

    Examples
    --------
    >>> import skimgfund as sg
    >>> sg.metrics.segmentation_covering([[1, 1, 2, 2]], [[7, 7, 7, 7]])
    0.5
    """
    found = np.asarray(y_pred)
    references = y_true if np.ndim(y_true) and len(y_true) and np.ndim(y_true[0]) == 2 else [y_true]
    for shape in map(np.shape, references):
        if shape != found.shape or found.ndim != 2 or found.size == 0:
            raise ValueError(f"Label maps must be 2-D and of one shape; got {shape} and {found.shape}.")
    codes = pd.factorize(found.ravel(), use_na_sentinel=False)[0]
    return float(np.mean([_covering(np.asarray(reference), codes) for reference in references]))
