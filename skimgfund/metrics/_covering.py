"""Agreement between a segmentation and reference label maps."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from skimgfund._core.collection import as_array


def is_label_map(item: Any) -> bool:
    """Tell arrays, images and the names of image files from class labels."""
    if isinstance(item, str):
        return Path(item).suffix.lower() in Image.registered_extensions()
    return isinstance(item, list | tuple | os.PathLike | Image.Image) or np.ndim(item) > 0


def _as_label_map(item: Any) -> np.ndarray:
    labels = as_array(item)
    is_picture = isinstance(item, str | os.PathLike | Image.Image)
    return labels @ [2**16, 2**8, 1] if is_picture and labels.ndim == 3 else labels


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
        One label map of an image, or several, whose scores are averaged. A map may be an image file or a PIL
        image, with one colour for each region.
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
    found = _as_label_map(y_pred)
    several = (
        isinstance(y_true, list | tuple | np.ndarray)
        and len(y_true)
        and (is_label_map(y_true[0]) and np.ndim(y_true[0]) != 1)
    )
    references = [_as_label_map(item) for item in (y_true if several else [y_true])]
    for shape in map(np.shape, references):
        if shape != found.shape or found.ndim != 2 or found.size == 0:
            raise ValueError(f"Label maps must be 2-D and of one shape; got {shape} and {found.shape}.")
    codes = pd.factorize(found.ravel(), use_na_sentinel=False)[0]
    return float(np.mean([_covering(reference, codes) for reference in references]))
