"""A trained detector as one value."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skimgfund._core.saving import storable
from skimgfund._core.suppression import non_maximum_suppression
from skimgfund.detection._boxes import SCORE
from skimgfund.detection._calibration import Calibration
from skimgfund.detection._classifier import BoxClassifier
from skimgfund.detection._features import Features
from skimgfund.detection._proposer import Proposer
from skimgfund.detection._regression import BoxRegressor
from skimgfund.detection._scorer import Scorer

_KEPT_OBJECTS = 0.95  # the share of the marked objects that suppression must leave


@storable
@dataclass(frozen=True)
class Suppression:
    """When two boxes are one object. The defaults are the usual ones for faces."""

    max_iou: float = 0.3
    drop_nested: bool = True

    def apply(self, boxes: np.ndarray) -> np.ndarray:
        """Return the scored boxes that no better one suppresses, best first."""
        return non_maximum_suppression(boxes, self.max_iou, drop_nested=self.drop_nested)


def fit_suppression(scenes: list[np.ndarray]) -> Suppression:
    """Return the strictest rule that leaves nearly all of each scene's marked boxes, which may touch or nest."""
    scored = [np.column_stack([boxes, np.zeros(len(boxes))]) for boxes in scenes]
    for rule in (Suppression(), Suppression(drop_nested=False)):
        if sum(len(rule.apply(boxes)) for boxes in scored) >= _KEPT_OBJECTS * sum(map(len, scenes)):
            return rule
    return Suppression(max_iou=0.45, drop_nested=False)


@storable
@dataclass(frozen=True, eq=False)
class Stages:
    """All that a search needs."""

    features: Features
    proposer: Proposer
    scorer: Scorer
    placer: Scorer | None  # after crops: the likeness to the mean object, by which a box gets its final place
    calibration: Calibration
    aspect_range: tuple[float, float]  # of a box's height over its width
    regressor: BoxRegressor | None = None  # after scenes with boxes, in place of the placer
    suppression: Suppression = Suppression()
    classifier: BoxClassifier | None = None  # where there are several classes
    class_offsets: np.ndarray | None = None  # added to the scores of each class; none is positive

    def one_for_each_object(self, boxes: np.ndarray, threshold: float) -> np.ndarray:
        """Return the best box of each object that reaches the threshold."""
        return self.suppression.apply(boxes[boxes[:, SCORE] >= threshold])

    def with_threshold_at(self, threshold: float) -> Self:
        """Add a constant to every score, so that the same boxes pass this other threshold."""
        offset = threshold - self.calibration.threshold
        return replace(self, scorer=self.scorer.shifted(offset), calibration=self.calibration.shifted(offset))
