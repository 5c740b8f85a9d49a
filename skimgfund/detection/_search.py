"""Searching a scene: propose windows, score them, refine the promising ones, and keep one box an object."""

import numpy as np
from scipy.special import softmax

from skimgfund._core.suppression import non_maximum_suppression
from skimgfund.detection._boxes import SCORE
from skimgfund.detection._refinement import Refiner
from skimgfund.detection._scene import Scene
from skimgfund.detection._scorer import Scorer
from skimgfund.detection._stages import Stages
from skimgfund.metrics import pairwise_iou

_SAME_CANDIDATE = 0.5  # candidates with a higher IoU would be refined to the same place
_SAME_REGRESSED = 0.7  # the same for those that the regression has moved, whose next steps are short
# Regression reaches an object from any window near it. A quarter of the windows lost cards and pedestrians.
_SHARE_IF_REGRESSED = 0.5
_VOTING_IOU = 0.5  # boxes with a higher IoU are estimates of one box; chosen on cards and pedestrians
_VOTES_AT_ONCE = 256  # bounds the table of overlaps in a crowded scene
_PLACING_REACHES = (0.8, 0.4)  # the two finer rounds of refinement that detections get


def scored_candidates(
    stages: Stages, scene: Scene, sizes: tuple[float, float], n_threads: int, limit: int | None = None
) -> list[np.ndarray]:
    """Return, for each image of the scene, the proposer's best windows with the scorer's scores."""
    boxes, images = stages.proposer.candidates(scene, sizes, n_threads, limit)
    scored = _first_look(stages, Refiner(scene, sizes, stages.aspect_range, n_threads), boxes, images)
    return np.split(scored, np.searchsorted(images, np.arange(1, scene.n_images)))


def find_objects(
    stages: Stages,
    scene: Scene,
    sizes: tuple[float, float],
    threshold: float,
    n_threads: int,
    max_candidates: int | None = None,
) -> np.ndarray:
    """Search a scene of one image. Return a scored box for each object within `sizes` that reaches `threshold`."""
    calibration = stages.calibration
    refiner = Refiner(scene, sizes, stages.aspect_range, n_threads)
    if max_candidates is None:
        boxes = _score_until_none_is_new(stages, refiner)
    else:
        (boxes,) = scored_candidates(stages, scene, sizes, n_threads, max_candidates)

    # Which boxes are refined or placed does not depend on `threshold`, so a higher one only shortens the list.
    is_promising = boxes[:, SCORE] >= calibration.promising
    others = boxes[~is_promising & refiner.has_allowed_size(boxes)]
    boxes = np.concatenate([_second_look(stages, refiner, boxes[is_promising]), others])
    if stages.placer is not None:
        boxes = stages.one_for_each_object(boxes, min(threshold, calibration.threshold))
        is_detection = boxes[:, SCORE] >= calibration.threshold
        boxes[is_detection, :SCORE] = _place(refiner, stages.placer, boxes[is_detection])
    return stages.one_for_each_object(boxes, threshold)


def _score_until_none_is_new(stages: Stages, refiner: Refiner) -> np.ndarray:
    """Score the proposer's windows from the best down, and double their number while the weaker half adds an object."""
    windows = stages.proposer.peaks(refiner.scene, refiner.sizes, refiner.n_threads)
    share = 1 if stages.regressor is None else _SHARE_IF_REGRESSED
    n_first = stages.proposer.is_among_the_best(windows, refiner.scene, refiner.sizes, share).sum()
    boxes = _first_look(stages, refiner, windows.boxes[:n_first])

    def n_objects(scored: np.ndarray) -> int:
        return len(stages.one_for_each_object(scored, stages.calibration.threshold))

    while len(boxes) < len(windows.boxes) and n_objects(boxes) > n_objects(boxes[: len(boxes) // 2]):
        boxes = np.concatenate([boxes, _first_look(stages, refiner, windows.boxes[len(boxes) : 2 * len(boxes)])])
    return boxes


def _first_look(stages: Stages, refiner: Refiner, windows: np.ndarray, images: np.ndarray | int = 0) -> np.ndarray:
    """Score the proposer's windows, after one step of the regression if there is one."""
    if stages.regressor is not None:
        windows = refiner.regress(stages.regressor.rough, windows, images)
    return refiner.score(stages.scorer, windows, images=images)


def _second_look(stages: Stages, refiner: Refiner, boxes: np.ndarray) -> np.ndarray:
    """Improve promising boxes, by regression or else by climbing the score, and score them again."""
    if stages.regressor is None:
        boxes = refiner.refine(stages.scorer, non_maximum_suppression(boxes, _SAME_CANDIDATE))
        return refiner.score(stages.scorer, boxes, stages.features.turns)
    boxes = refiner.regress(stages.regressor.fine, non_maximum_suppression(boxes, _SAME_REGRESSED))
    return _voted(refiner.score(stages.scorer, boxes, stages.features.turns), stages.calibration.slope)


def _voted(boxes: np.ndarray, slope: float) -> np.ndarray:
    """Move each box to the mean of those that overlap it, weighted by their odds (Gidaris and Komodakis 2015)."""
    voted = boxes.copy()
    for start in range(0, len(boxes), _VOTES_AT_ONCE):
        part = slice(start, start + _VOTES_AT_ONCE)
        log_odds = np.where(pairwise_iou(boxes[part], boxes) > _VOTING_IOU, slope * boxes[:, SCORE], -np.inf)
        voted[part, :SCORE] = softmax(log_odds, axis=1) @ boxes[:, :SCORE]
    return voted


def _place(refiner: Refiner, placer: Scorer, boxes: np.ndarray) -> np.ndarray:
    """Move boxes to where they are most like the mean object.

    The likelihood alone would shrink them, to leave out the unforeseeable background at their edges.
    """
    boxes = refiner.score(placer, boxes)
    for reach in _PLACING_REACHES:
        boxes = refiner.refine(placer, boxes, reach)
    return boxes[:, :SCORE]
