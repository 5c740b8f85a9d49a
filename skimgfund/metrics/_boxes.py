"""Boxes as users give them, and their overlap."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skimgfund._kernels.boxes import area, intersection, intersection_over_union

BOX_COLUMNS = ["row", "col", "height", "width"]
READING_ADVICE = "datasets.load_annotations reads the files of labelling tools."


class Marks(NamedTuple):
    """All that is marked in one image."""

    boxes: np.ndarray  # (n, 4)
    labels: np.ndarray | None  # None if the boxes came without a `label` column
    is_difficult: np.ndarray
    is_crowd: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """Which boxes are objects that must be found."""
        return ~(self.is_difficult | self.is_crowd)


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of each box of `first` (n, 4) with each of `second` (m, 4)."""
    return intersection_over_union(first.T[:, :, np.newaxis], second.T[:, np.newaxis, :])


def share_inside(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Return the largest share of each box that lies in any one of the regions, or 0 if there are none."""
    shared = intersection(boxes.T[:, :, np.newaxis], regions.T[:, np.newaxis, :])
    return shared.max(axis=1, initial=0) / np.maximum(area(boxes.T), np.finfo(float).tiny)


def holds_boxes(y: Any) -> bool:
    """Tell boxes from class labels and from None."""
    if isinstance(y, pd.DataFrame):
        return y.shape[1] > 1
    entries = y if isinstance(y, list | tuple) else np.atleast_1d(y)
    return any(isinstance(entry, list | tuple) or np.size(entry) != 1 for entry in entries)


def boxes_by_image(boxes: Any, n_images: int | None = None) -> list[np.ndarray]:
    """Return an array (n, 4) for each image, from a table with an `image` column or from one entry an image."""
    return [marks.boxes for marks in marks_by_image(boxes, n_images)]


def marks_by_image(boxes: Any, n_images: int | None = None) -> list[Marks]:
    """Do as `boxes_by_image`, and keep the columns `label`, `difficult` and `crowd` of tables."""
    if isinstance(boxes, pd.DataFrame):
        all_marks = _split_table(boxes, n_images)
    else:
        all_marks = [_marks_of(entry, position) for position, entry in enumerate(boxes)]
    if n_images is not None and len(all_marks) != n_images:
        raise ValueError(f"Expected boxes for each of the {n_images} images; got {len(all_marks)} entries.")
    for position, marks in enumerate(all_marks):
        if not np.isfinite(marks.boxes).all() or (marks.boxes[:, 2:] <= 0).any():
            raise ValueError(f"Image {position}: a box is (row, col, height, width), finite and of positive size.")
    return all_marks


def labels_of(all_marks: list[Marks]) -> np.ndarray | None:
    """Return the labels of all the boxes in turn, or None if they have none."""
    labels = [marks.labels for marks in all_marks if marks.labels is not None and len(marks.boxes)]
    if not labels:
        return None
    for position, marks in enumerate(all_marks):
        if len(marks.boxes) and (marks.labels is None or pd.isna(marks.labels).any()):
            raise ValueError(f"Image {position}: a box has no label, though others have. Label all of them or none.")
    return np.concatenate(labels, dtype=None if len({each.dtype for each in labels}) == 1 else object)


def _split_table(table: pd.DataFrame, n_images: int | None) -> list[Marks]:
    if missing := [name for name in ("image", *BOX_COLUMNS) if name not in table]:
        raise ValueError(f"A table of boxes needs the column(s) {missing}; `image` is the image's position in X.")
    images = table["image"].to_numpy()
    if len(images) and (images.dtype.kind not in "iu" or images.min() < 0 or images.max() >= (n_images or np.inf)):
        raise ValueError("The `image` column of the boxes must hold positions in X.")
    whole = _marks_of(table, 0)
    groups = table.groupby("image").indices
    rows = [groups.get(image, []) for image in range(n_images or max(groups, default=-1) + 1)]
    return [Marks._make(None if column is None else column[each] for column in whole) for each in rows]


def _marks_of(entry: Any, position: int) -> Marks:
    is_table = isinstance(entry, pd.DataFrame)
    if isinstance(entry, str | os.PathLike):
        raise ValueError(f"Image {position}: expected boxes, and got the text {entry!r}. {READING_ADVICE}")
    if is_table and len(entry) and (missing := [name for name in BOX_COLUMNS if name not in entry]):
        raise ValueError(f"Image {position}: its table of boxes lacks the column(s) {missing}. {READING_ADVICE}")
    boxes = np.asarray(entry.reindex(columns=BOX_COLUMNS) if is_table else entry, float)
    if boxes.size and boxes.shape[-1:] != (4,):
        raise ValueError(f"Image {position}: a box is (row, col, height, width). {READING_ADVICE}")
    boxes = boxes.reshape(-1, 4)

    def flag(name: str) -> np.ndarray:
        if not is_table or name not in entry:
            return np.zeros(len(boxes), bool)
        return entry[name].isin([True, 1]).to_numpy(bool)

    labels = entry["label"].to_numpy() if is_table and "label" in entry else None
    return Marks(boxes, labels, flag("difficult"), flag("crowd"))
