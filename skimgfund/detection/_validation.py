"""Cross-validation by whole searches: the scores that unseen objects and unseen background really get."""

import math
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from skimgfund.detection._boxes import SCORE, cut_to_frame, shorter_sides
from skimgfund.detection._calibration import Calibration, LogisticFit, fit_logistic
from skimgfund.detection._examples import background_only
from skimgfund.detection._scene import Reader, Scene
from skimgfund.detection._scorer import Scorer
from skimgfund.detection._search import find_objects
from skimgfund.detection._stages import Stages
from skimgfund.detection._training_set import Annotation, TrainingSet, folds_of
from skimgfund.metrics import pairwise_iou

_FOUND_IOU = 0.3  # a box this close has the score of its object, however well it is placed
_SUSPECTS_LISTED = 5
_CROP_SEARCH_FROM = 0.7  # times a crop's size
# Once this many objects and scenes have been searched, further folds would add little but time.
_ENOUGH_OBJECTS = 400
_ENOUGH_SCENES = 60

# Crops do not tell how common the object is. Chosen on faces: about one photograph in ten gets a false box.
_OBJECTS_PER_SCENE = 2
_LEAST_PROBABILITY = 1 / 3  # of a box at the threshold, which counts a missed object as two false boxes
# Scenes that are given as background may hide an object or two. If a smaller share than this seems to have been
# marked, the fault is the scorer's.
_RARELY_UNMARKED = 0.9
# In marked scenes, this share is taken to be unmarked at least. One lone box cannot raise the estimate that judges it.
_LEAST_UNMARKED = 0.05

_WEAK_VIEWS = 0.05  # the quantile of the scores of an object's views that counts as weak
# In standard deviations of those scores:
_PROMISING_BELOW = 0.75  # a candidate this far below the threshold may reach it by refinement
_REFINED_BELOW = 3.0  # before there is a threshold, candidates down to this far below a weak object are refined
_PRIOR_NEGATIVE_BELOW = 6.0  # even if all background seen scores less, new scenes come this close to a weak object


class FalseBox(NamedTuple):
    """A box that was found where no object was marked."""

    scene: int  # its place among the training scenes
    box: np.ndarray
    score: float


class Validation(NamedTuple):
    """What `cross_validate` finds."""

    calibration: Calibration
    curve: LogisticFit
    object_scores: np.ndarray  # for each object; -inf if it was not searched, or not found
    suspects: list[FalseBox]  # those that seem to be unmarked objects, best first
    lookalikes: list[FalseBox]  # the other false boxes, best first


class _Found(NamedTuple):
    """What the search of one image found."""

    object_scores: np.ndarray  # the best for each marked object, or -inf
    false_boxes: np.ndarray  # all that lies beside those, scored


class _Outcome(NamedTuple):
    """What the searches of one fold, or of several, found."""

    view_scores: np.ndarray
    object_scores: np.ndarray  # as in `Validation`
    false_boxes: dict[int, np.ndarray]  # scored, for each scene that was searched


def cross_validate(
    data: TrainingSet,
    reader: Reader,
    assemble: Callable[[Scorer, Calibration], Stages],
    views: np.ndarray,
    fit_scorer: Callable[[np.ndarray, np.ndarray], Scorer],
) -> Validation:
    """Hold out each fold of the objects and the scenes in turn, search it, and calibrate the scores.

    `assemble` adds the other stages, and `views` holds the objects' features.
    `fit_scorer` takes flags for the objects and the scenes to learn from.
    """
    object_folds = folds_of(len(views))
    scenes = data.scenes.annotations
    scene_folds = np.array([annotation.fold for annotation in scenes])
    # A fold of nothing but drawn clutter is not worth a scorer.
    real_folds = {annotation.fold for annotation in scenes if annotation.name is not None}
    outcome = _Outcome(np.empty(0), np.full(len(views), -math.inf), {})
    for fold in sorted(real_folds.union(object_folds.tolist())):
        held_objects = object_folds == fold
        held_scenes = scene_folds == fold
        # A lone object has to be both learnt and judged.
        scorer = fit_scorer(~held_objects | held_objects.all(), ~held_scenes)
        held_views = views[held_objects].reshape(-1, views.shape[2])
        view_scores = np.append(outcome.view_scores, scorer.score(held_views))
        promising = _weak_score(view_scores) - _REFINED_BELOW * view_scores.std()
        stages = assemble(scorer, Calibration(midpoint=math.inf, slope=1.0, threshold=math.inf, promising=promising))

        found = data.scenes.where(held_scenes).map(_search, reader=reader, stages=stages)
        in_scenes = dict(zip(np.flatnonzero(held_scenes).tolist(), found, strict=True))
        by_scene = {scene: each.false_boxes for scene, each in in_scenes.items()}
        by_name = {scenes[scene].name: each for scene, each in in_scenes.items()}
        object_scores = np.maximum(outcome.object_scores, _search_objects(data, reader, stages, held_objects, by_name))
        outcome = _Outcome(view_scores, object_scores, outcome.false_boxes | by_scene)
        # Scenes with boxes are all searched, since any of them may hold an unmarked object.
        if data.are_crops and held_objects.sum() >= _ENOUGH_OBJECTS and len(outcome.false_boxes) >= _ENOUGH_SCENES:
            break
    return _calibrate(data, outcome)


def _weak_score(view_scores: np.ndarray) -> float:
    return float(np.quantile(view_scores, _WEAK_VIEWS))


def _calibrate(data: TrainingSet, outcome: _Outcome) -> Validation:
    annotations = data.scenes.annotations
    spread = float(outcome.view_scores.std())
    is_found = np.isfinite(outcome.object_scores)
    object_scores = outcome.object_scores[is_found] if is_found.any() else outcome.view_scores
    scenes = np.concatenate([np.full(len(boxes), scene) for scene, boxes in outcome.false_boxes.items()])
    boxes = np.concatenate(list(outcome.false_boxes.values()))
    # A prior of one negative for each scene keeps plain backgrounds from giving a threshold that anything would pass.
    prior_negatives = np.full(
        len(outcome.false_boxes), _weak_score(outcome.view_scores) - _PRIOR_NEGATIVE_BELOW * spread
    )

    n_marked = sum(len(annotations[scene].boxes) for scene in outcome.false_boxes)
    n_expected = _OBJECTS_PER_SCENE * len(outcome.false_boxes) if data.are_crops else max(n_marked, 1)
    fit = fit_logistic(object_scores, np.append(boxes[:, SCORE], prior_negatives), n_expected / len(object_scores))

    looks_unmarked = fit.looks_unmarked(boxes[:, SCORE], 0 if data.are_crops else _LEAST_UNMARKED)
    if data.are_crops and fit.marked_share < _RARELY_UNMARKED:
        looks_unmarked[:] = False
    looks_unmarked &= np.array([annotations[scene].name is not None for scene in scenes], bool)
    ranked = np.argsort(-boxes[:, SCORE], kind="stable")
    suspects, lookalikes = (
        [FalseBox(int(scenes[index]), boxes[index, :SCORE], boxes[index, SCORE]) for index in ranked[is_wanted[ranked]]]
        for is_wanted in (looks_unmarked, ~looks_unmarked & (shorter_sides(boxes) > 0))
    )
    threshold = fit.midpoint + float(logit(_LEAST_PROBABILITY)) / fit.slope
    calibration = Calibration(fit.midpoint, fit.slope, threshold, threshold - _PROMISING_BELOW * spread)
    return Validation(calibration, fit, outcome.object_scores, suspects, lookalikes)


def _search_objects(
    data: TrainingSet, reader: Reader, stages: Stages, is_held: np.ndarray, known: dict[str | None, _Found]
) -> np.ndarray:
    """Return the scores that a search gives to the objects with a flag, or to an even sample of many; else -inf.

    `known` holds, by name, the images that have been searched already.
    """
    annotations = data.objects.annotations
    image_of_object = np.repeat(np.arange(len(annotations)), [len(each.boxes) for each in annotations])
    images = np.unique(image_of_object[is_held])
    is_wanted = np.isin(np.arange(len(annotations)), images[:: len(images) // (2 * _ENOUGH_OBJECTS) + 1])
    new = data.objects.where(is_wanted & [each.name not in known for each in annotations])
    found = new.map(_search, reader=reader, stages=stages, is_crop=data.are_crops)
    known = known | dict(zip((each.name for each in new.annotations), found, strict=True))
    by_image = [known[each.name].object_scores for each in compress(annotations, is_wanted)]
    scores = np.full(len(is_held), -math.inf)
    scores[is_wanted[image_of_object]] = np.concatenate([np.empty(0), *by_image])
    return np.where(is_held, scores, -math.inf)


def _search(
    image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, stages: Stages, is_crop: bool = False
) -> _Found:
    sizes = (_CROP_SEARCH_FROM * shorter_sides(annotation.boxes)[0], math.inf) if is_crop else reader.sizes
    scene = Scene(image[np.newaxis], reader.features, reader.scale_step, sizes[0], n_threads)
    found = find_objects(stages, scene, sizes, -math.inf, n_threads)
    is_hit = pairwise_iou(annotation.boxes, found) >= _FOUND_IOU
    object_scores = np.where(is_hit, found[:, SCORE], -math.inf).max(axis=1, initial=-math.inf)
    return _Found(object_scores, background_only(cut_to_frame(found, image.shape), annotation))


def describe_suspects(suspects: list[FalseBox], data: TrainingSet) -> str:
    """Word the warning about objects that seem to be unmarked."""
    annotations = data.scenes.annotations
    places = [
        f"{annotations[suspect.scene].name} at {tuple(map(round, suspect.box.tolist()))}"
        for suspect in suspects[:_SUSPECTS_LISTED]
    ]
    if len(suspects) > _SUSPECTS_LISTED:
        places.append(f"and {len(suspects) - _SUSPECTS_LISTED} more")
    return (
        "Some scenes seem to hold an object that is not marked, which was not learnt as background. "
        f"Look at these boxes (row, col, height, width), and mark those that are objects: {'; '.join(places)}."
    )
