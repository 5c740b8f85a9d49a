"""What `y` says, and the refusal of what it cannot mean."""

import os
from typing import Any

import numpy as np
import pandas as pd

from skimgfund.detection._boxes import whole_image_box
from skimgfund.metrics import READING_ADVICE, Marks, holds_boxes, marks_by_image, share_inside

_ANNOTATION_SUFFIXES = (".csv", ".json", ".txt", ".xml", ".yaml", ".yml")
_LARGEST_FRACTION = 1.5  # sides up to this are shares of the image, perhaps of an object that overhangs it
# Labelling tools end a box at the frame, and a detector finds objects that have lost a third to it. With corners in
# place of sides, 46 to 73% of the boxes of the cards and the pedestrians lose more.
_LEAST_INSIDE = 2 / 3
_MOST_LEAVING = 1 / 4
_ORDER = "Boxes are (row, col, height, width) in pixels, not (x, y, ...), corners or fractions."


def marks_in(y: Any, n_images: int) -> list[Marks] | None:
    """Return what is marked in each image, or None if `y` holds no boxes."""
    if not holds_boxes(y):
        for entry in np.ravel(y):
            if isinstance(entry, os.PathLike) or str(entry).lower().endswith(_ANNOTATION_SUFFIXES):
                raise ValueError(f"y must hold boxes, not paths such as {str(entry)!r}. {READING_ADVICE}")
        return None
    marks = marks_by_image(y, n_images)
    sides = np.concatenate([each.boxes[:, 2:] for each in marks])
    if len(sides) and np.median(sides) <= _LARGEST_FRACTION:
        raise ValueError(f"These boxes are about a pixel wide, or less. {_ORDER} {READING_ADVICE}")
    return marks


def check_all_are_objects(y: Any, crop_shape: tuple[float, float]) -> None:
    """Refuse two labels on pictures, which would mean that some show the object and the others do not."""
    labels = pd.unique(np.ravel(y)).tolist()
    # scikit-learn gives labels with any table, and a single row of numbers is no picture.
    if len(labels) == 2 and min(crop_shape) > 1:
        raise ValueError(
            f"y holds the labels {labels[0]!r} and {labels[1]!r}, but without boxes every image is learnt as a crop of "
            "the object. Pass those crops alone, with no y, and images without the object as `background`. "
            f"To learn several classes, mark them in scenes: {READING_ADVICE}"
        )


def check_boxes_fit(boxes: list[np.ndarray], image_shapes: tuple[tuple[int, ...], ...]) -> None:
    """Refuse the boxes of a training set if many of them leave their images."""
    shares = [share_inside(each, whole_image_box(shape)) for each, shape in zip(boxes, image_shapes, strict=True)]
    is_leaving = np.concatenate(shares) < _LEAST_INSIDE
    if is_leaving.mean() > _MOST_LEAVING:
        raise ValueError(
            f"{is_leaving.sum()} of the {len(is_leaving)} boxes lie largely outside their images. "
            f"{_ORDER} {READING_ADVICE}"
        )
