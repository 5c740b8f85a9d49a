"""The precision of a list of detections."""

from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.labels import are_numbers
from skimgfund._core.parameters import number
from skimgfund.metrics._boxes import BOX_COLUMNS, Marks, labels_of, marks_by_image, pairwise_iou, share_inside


def match_detections(y_true: Any, detections: pd.DataFrame, iou: float) -> np.ndarray:
    """Tell which detections, by falling score, are hits. Those on difficult objects or in crowds are left out."""
    return _judged(marks_by_image(y_true), detections, iou)["is_hit"].to_numpy()


def _judged(truth: list[Marks], detections: pd.DataFrame, iou: float) -> pd.DataFrame:
    """Return the detections that count, best first, with the column `is_hit`."""
    ranked = detections.sort_values("score", ascending=False, kind="stable")
    boxes = ranked[BOX_COLUMNS].to_numpy(float)
    labels = ranked["label"].to_numpy() if "label" in ranked else None
    is_hit = np.zeros(len(ranked), bool)
    is_excused = np.zeros(len(ranked), bool)
    for image, ranks in ranked.groupby("image").indices.items():
        if image < len(truth) and len(truth[image].boxes):
            of_image = None if labels is None else labels[ranks]
            is_hit[ranks], is_excused[ranks] = _judge_image(truth[image], boxes[ranks], of_image, iou)
    return ranked.assign(is_hit=is_hit)[~is_excused]


def _judge_image(
    marks: Marks, boxes: np.ndarray, labels: np.ndarray | None, iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Tell which of the ranked boxes are the first on a true one, and which are neither right nor wrong."""
    overlaps = pairwise_iou(boxes, marks.boxes)
    for crowd in np.flatnonzero(marks.is_crowd):
        overlaps[:, crowd] = share_inside(boxes, marks.boxes[[crowd]])
    if labels is not None and marks.labels is not None:
        overlaps *= labels[:, np.newaxis] == marks.labels

    of_objects = overlaps * marks.counts
    close = np.flatnonzero(of_objects.max(axis=1) >= iou)
    # A second detection of a box is false, even if it overlaps another box that is still free.
    _, firsts = np.unique(of_objects[close].argmax(axis=1), return_index=True)
    is_hit = np.isin(np.arange(len(boxes)), close[firsts])
    return is_hit, ~is_hit & ((overlaps * ~marks.counts).max(axis=1) >= iou)


def _area_under_curve(is_hit: np.ndarray, n_true: int) -> float:
    precisions = is_hit.cumsum() / np.arange(1, len(is_hit) + 1)
    interpolated = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(interpolated[is_hit].sum() / n_true)


def detection_average_precision(y_true: Any, detections: pd.DataFrame, *, iou: float = 0.5) -> float:
    """Measure the area under the precision-recall curve of scored boxes, interpolated as in PASCAL VOC.

    If both the true boxes and the detections have a `label` column, this is the mean over the true classes.

    Parameters
    ----------
    y_true : DataFrame, or sequence of DataFrame or of array-like of shape (n_boxes, 4)
        The true (row, col, height, width): as a table with those columns and `image`, or one entry an image, as from
        `datasets.load_annotations`. A box that is flagged `difficult` or `crowd` need not be found.
    detections : DataFrame
        As from `EigenpatchDetector.detect`, best with `threshold=-np.inf`.
    iou : float, default=0.5
        The overlap: the least intersection over union at which a detection finds a true box.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    skimgfund.EigenpatchDetector.score : Detects and measures in one call.

    Notes
    -----
    Each detection is assigned to the true box of its class that it overlaps most. The best detection of a box is a
    hit, and any other is false, unless it lies on a difficult object or in a crowd. The precision at each recall is
    replaced by the best precision at that recall or a higher one, and is averaged over all recalls, not over eleven.

    References
    ----------
    .. [1] M. Everingham, L. Van Gool, C. K. I. Williams, J. Winn and A. Zisserman, "The PASCAL Visual Object
       Classes (VOC) Challenge", International Journal of Computer Vision 88(2), 2010.

    Examples
    --------
    >>> import pandas as pd, skimgfund as sg
    >>> found = pd.DataFrame({"image": [0], "row": 1, "col": 0, "height": 10, "width": 10, "score": 2.5})
    >>> sg.metrics.detection_average_precision([[(0, 0, 10, 10), (40, 40, 10, 10)]], found)
    0.5
    """
    number(0, 1, exclude=(0,)).check("iou", iou)
    truth = marks_by_image(y_true)
    if not isinstance(detections, pd.DataFrame) or not {"image", *BOX_COLUMNS, "score"} <= set(detections):
        raise ValueError(f"detections must be a DataFrame with the columns image, {', '.join(BOX_COLUMNS)} and score.")
    counts = np.concatenate([np.zeros(0, bool), *(marks.counts for marks in truth)])
    if not counts.any():
        raise ValueError("There are no true boxes, so average precision is undefined.")
    labels = labels_of(truth)
    judged = _judged(truth, detections, iou)
    is_hit = judged["is_hit"].to_numpy()
    if labels is None or "label" not in detections:
        return _area_under_curve(is_hit, counts.sum())

    found_labels = judged["label"].to_numpy()
    if len(judged) and are_numbers(labels) != are_numbers(found_labels):
        raise ValueError(f"True labels such as {labels[0]!r} can never equal found ones such as {found_labels[0]!r}.")
    class_sizes = pd.Series(labels[counts]).value_counts()
    return float(np.mean([_area_under_curve(is_hit[found_labels == label], n) for label, n in class_sizes.items()]))
