"""Searching with any other face detector, whose boxes may be much tighter or looser than the landmarks expect."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.geometry import fit_matrix
from skimgfund._core.state import lock_of
from skimgfund.detection import SCORE, cut_to_frame
from skimgfund.landmarks import crop_matrices, cut_crops
from skimgfund.metrics import BOX_COLUMNS
from skimgfund.recognition._alignment import align_face
from skimgfund.recognition._face_model import face_cascade
from skimgfund.recognition._features import FACE_SIZE, face_likeness
from skimgfund.recognition._heads import Found
from skimgfund.recognition._searches import search_quarter_turns

FindBoxes = Callable[[np.ndarray], Any]

# Our side over that of the given box, for boxes from a head with its shoulders down to one from brows to lips.
_ZOOMS = (0.65, 1.05, 1.6)
_PASSES = 2  # Each frames the face by the landmarks of the one before.
# Of news portraits, 95% reach this when they are upright, and 2% when they are not.
_CONVINCING_LIKENESS = 0.42


def _as_rgb_bytes(image: np.ndarray) -> np.ndarray:
    """Return a new uint8 RGB array, which is the one form that every detector takes."""
    if image.dtype != np.uint8:
        image = np.rint((image - image.min()) * (255 / (float(np.ptp(image)) or 1)))
    return np.array(np.broadcast_to(image, (*image.shape[:2], 3)), np.uint8, order="C")


def _as_boxes(result: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Check what a detector returned, and give it as an array (n, 5) with NaN for a missing score."""
    if isinstance(result, pd.DataFrame):
        result = result.reindex(columns=[*BOX_COLUMNS, "score"])
    boxes = np.array([] if result is None else result, float, ndmin=2)
    if boxes.size == 0:
        return np.empty((0, 5))
    if boxes.shape[1:] == (4,):
        boxes = np.column_stack([boxes, np.full(len(boxes), np.nan)])
    if boxes.shape[1:] != (5,) or not np.isfinite(boxes[:, :SCORE]).all() or (boxes[:, 2:4] <= 1).any():
        raise ValueError(
            "The detector must return one (row, col, height, width) for each face, in pixels, with or without a "
            f"score after it; got {np.array2string(boxes[:2], threshold=10, precision=2)}."
        )
    if (cut_to_frame(boxes, shape)[:, 2:4] <= 0).any():
        raise ValueError("A detected box is outside the image. Boxes are (row, col, height, width), not (x, y, ...).")
    return boxes


def _frame_by_landmarks(image: np.ndarray, boxes: np.ndarray) -> Found:
    """Place landmarks from several framings of each box, and keep the framing whose result is most like a face."""
    cascade = face_cascade()
    centers = (boxes[:, :2] + boxes[:, 2:4] / 2).repeat(len(_ZOOMS), axis=0)
    sides = np.outer(np.sqrt(boxes[:, 2] * boxes[:, 3]), _ZOOMS).reshape(-1, 1)
    matrices = crop_matrices(np.hstack([centers - sides / 2, sides, sides]))
    for _ in range(_PASSES):
        crops = cut_crops(image, matrices)
        shapes = cascade.locate(crops, np.eye(3), 1)
        matrices = matrices @ fit_matrix(cascade.mean_shape, shapes)
    faces = [align_face(crop, shape, FACE_SIZE, elastic=False) for crop, shape in zip(crops, shapes, strict=True)]
    likeness = face_likeness(np.array(faces))
    best = likeness.reshape(len(boxes), -1).argmax(axis=1) + len(_ZOOMS) * np.arange(len(boxes))
    return Found(boxes, matrices[best], likeness[best])


def _search_as_given(find_boxes: FindBoxes, image: np.ndarray) -> Found:
    pixels = _as_rgb_bytes(image)
    with lock_of(find_boxes):  # OpenCV's detectors, among others, go wrong when threads share them.
        boxes = _as_boxes(find_boxes(pixels), image.shape)
    if len(boxes) == 0:
        return Found(boxes, np.empty((0, 3, 3)), np.empty(0))
    return _frame_by_landmarks(image, boxes)


def search_with_function(find_boxes: FindBoxes, image: np.ndarray) -> Found:
    """Find every face of a canonical image, whichever of its sides is at the top."""
    search = partial(_search_as_given, find_boxes)
    upright = search(image)
    if len(upright.boxes):
        return upright
    turned = search_quarter_turns(search, image)
    return turned if (turned.evidence >= _CONVINCING_LIKENESS).any() else upright
