"""Boxes, their overlap, and the precision of a list of detections."""

from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.parameters import number

BOX_COLUMNS = ["row", "col", "height", "width"]


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the area that each box (row, col, height, width) of `first` shares with each of `second`."""
    a, b = first[:, np.newaxis], second[np.newaxis]
    sides = np.minimum(a[..., :2] + a[..., 2:4], b[..., :2] + b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=2)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of each box of `first` with each of `second`."""
    shared = intersections(first, second)
    return shared / (first[:, 2:4].prod(axis=1)[:, np.newaxis] + second[:, 2:4].prod(axis=1) - shared)


def holds_boxes(y: Any) -> bool:
    """Tell boxes from class labels and from None."""
    if isinstance(y, pd.DataFrame):
        return y.shape[1] > 1
    entries = y if isinstance(y, list | tuple) else np.atleast_1d(y)
    return any(isinstance(entry, list | tuple) or np.size(entry) != 1 for entry in entries)


def boxes_by_image(boxes: Any, n_images: int | None = None) -> list[np.ndarray]:
    """Return an array (n, 4) for each image, from a table with an `image` column or from one entry an image."""
    if isinstance(boxes, pd.DataFrame):
        if missing := [name for name in ("image", *BOX_COLUMNS) if name not in boxes]:
            raise ValueError(f"A table of boxes needs the column(s) {missing}; `image` is the image's position in X.")
        images = boxes["image"].to_numpy()
        if len(images) and (images.dtype.kind not in "iu" or images.min() < 0 or images.max() >= (n_images or np.inf)):
            raise ValueError("The `image` column of the boxes must hold positions in X.")
        values, groups = boxes[BOX_COLUMNS].to_numpy(float), boxes.groupby("image").indices
        boxes = [values[groups.get(i, [])] for i in range(n_images or max(groups, default=-1) + 1)]
    listed = [np.asarray(entry[BOX_COLUMNS] if isinstance(entry, pd.DataFrame) else entry, float) for entry in boxes]
    if n_images is not None and len(listed) != n_images:
        raise ValueError(f"Expected boxes for each of the {n_images} images; got {len(listed)} entries.")
    for position, entry in enumerate(listed):
        if entry.size and (entry.shape[-1:] != (4,) or not np.isfinite(entry).all() or (entry[..., 2:] <= 0).any()):
            raise ValueError(f"Image {position}: a box is (row, col, height, width), finite and of positive size.")
    return [entry.reshape(-1, 4) for entry in listed]


def match_detections(truth: list[np.ndarray], detections: pd.DataFrame, iou: float) -> np.ndarray:
    """Tell which detections, by falling score, are the first to find a true box."""
    ranked = detections.sort_values("score", ascending=False, kind="stable")
    boxes, hits = ranked[BOX_COLUMNS].to_numpy(float), np.zeros(len(ranked), bool)
    for image, positions in ranked.groupby("image").indices.items():
        if image < len(truth) and len(truth[image]):
            table = overlaps(boxes[positions], truth[image])
            for position, row in zip(positions, table, strict=True):
                if row.max() >= iou:
                    hits[position], table[:, row.argmax()] = True, -1
    return hits


def detection_average_precision(y_true: Any, detections: pd.DataFrame, *, iou: float = 0.3) -> float:
    """Measure the area under the precision-recall curve of scored boxes, interpolated as in PASCAL VOC.

    Parameters
    ----------
    y_true : DataFrame, or sequence of array-like of shape (n_boxes, 4)
        The true (row, col, height, width): as a table with those columns and `image`, or one entry an image.
    detections : DataFrame
        As from `EigenpatchDetector.detect`, best with `threshold=-np.inf`.
    iou : float, default=0.3
        The least intersection over union at which a detection finds a true box. Each is found only once.

    Returns
    -------
    float
        From 0 to 1.
    """
    number(0, 1, exclude=(0,)).check("iou", iou)
    truth = boxes_by_image(y_true)
    if not isinstance(detections, pd.DataFrame) or not {"image", *BOX_COLUMNS, "score"} <= set(detections):
        raise ValueError(f"detections must be a DataFrame with the columns image, {', '.join(BOX_COLUMNS)} and score.")
    if (n_true := sum(map(len, truth))) == 0:
        raise ValueError("There are no true boxes, so average precision is undefined.")
    hits = match_detections(truth, detections, iou)
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precisions[::-1])[::-1] @ hits / n_true)
