"""Measures of quality for keypoints, segmentations, rankings and boxes."""

from skimgfund.metrics._boxes import (
    BOX_COLUMNS,
    READING_ADVICE,
    Marks,
    boxes_by_image,
    holds_boxes,
    labels_of,
    marks_by_image,
    pairwise_iou,
    share_inside,
)
from skimgfund.metrics._covering import segmentation_covering
from skimgfund.metrics._detections import detection_average_precision, match_detections
from skimgfund.metrics._label_maps import is_label_map
from skimgfund.metrics._objects import object_f1_score
from skimgfund.metrics._ranking import average_precisions, mean_average_precision, mean_over_answerable, without_results
from skimgfund.metrics._repeatability import mutual_nearest, repeatability

# The other names above are for this package's estimators.
__all__ = [
    "detection_average_precision",
    "mean_average_precision",
    "object_f1_score",
    "repeatability",
    "segmentation_covering",
]
