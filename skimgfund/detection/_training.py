"""The course of training. `train` lists its steps."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skimgfund.detection._boxes import largest_iou
from skimgfund.detection._calibration import Calibration
from skimgfund.detection._classes import with_classes
from skimgfund.detection._examples import (
    BACKGROUND_IOU,
    Windows,
    hard_negatives,
    object_views,
    random_windows,
)
from skimgfund.detection._features import Features
from skimgfund.detection._mirrors import free_directions, mirror_in_turn
from skimgfund.detection._proposer import fit_proposer
from skimgfund.detection._recipe import Examples, Negatives, Recipe
from skimgfund.detection._regression import fit_regressor
from skimgfund.detection._scene import Reader
from skimgfund.detection._scorer import Scorer, fit_eigenmodel
from skimgfund.detection._stages import Stages, fit_suppression
from skimgfund.detection._training_set import TrainingSet
from skimgfund.detection._validation import FalseBox, cross_validate
from skimgfund.subspace import Decomposition

_STEPS_BESIDE_MINING = 3

# Each set of patches has a bound of its own, so memory does not grow with the number of images.
_VIEWS = 20_000
_MOST_VIEWS_EACH = 40
_VIEWS_PER_NEAR_MISS = 4
_MOST_NEAR_MISSES = 3500
_WINDOWS_PER_ROUND = 16_000
_MOST_WINDOWS_PER_SCENE = 200
# Marked scenes show the very background that will be searched, so fewer examples do as well. Chosen on cards.
_MOST_VIEWS_EACH_MARKED = 28
_WINDOWS_PER_MARKED_OBJECT = 40
_LEAST_WINDOWS = 4000  # in a round
# A wider network needs more examples, so the views, near misses and hard negatives above are for each so many units.
_HIDDEN_UNITS_PER_MULTIPLE = 32
_LARGEST_MULTIPLE = 3


class Trained(NamedTuple):
    """What `train` gives."""

    stages: Stages
    object_model: Decomposition
    suspects: list[FalseBox]  # boxes that look like objects that were not marked


def count_steps(features: Features) -> int:
    """Return how many steps `train` reports."""
    return _STEPS_BESIDE_MINING + features.mining_rounds


def train(data: TrainingSet, features: Features, recipe: Recipe, step_done: Callable[[], object]) -> Trained:
    """Train a detector."""
    reader = Reader(features, recipe.scale_step, recipe.sizes, data.shapes.range)

    # 1. Show each object in several views, and fit a proposer that tells those from random windows.
    #    From scenes, also learn to make a box tight.
    views, near_misses = _gather_views(data, recipe, reader)
    regressor = None
    if not data.are_crops:  # Crops have no surroundings, which a misplaced box would show.
        mirrors = free_directions(features, views[:, 0])
        mirror_in_turn(views.swapaxes(0, 1), mirrors)
        regressor = fit_regressor(data.objects, reader, mirrors)
    objects = views.reshape(-1, *views.shape[2:])
    random = data.scenes.map(random_windows, reader=reader, count=_windows_per_scene(data, 1))
    background = np.concatenate([near_misses, *(windows.patches for windows in random)])
    proposer = fit_proposer(features, data.shapes.proposed, objects, background)
    view_rows = features.rows(objects).reshape(*views.shape[:2], -1)
    none_yet = [Windows(np.empty((0, 4)), objects[:0])]
    examples = Examples(
        view_rows, features.rows(near_misses), _negatives(features, random), _negatives(features, none_yet)
    )
    step_done()

    # 2. Mine hard negatives: search the scenes, and add the background that is most easily taken for an object.
    mined: list[list[Windows]] = []
    count = _windows_per_scene(data, _sample_multiple(recipe))
    for _ in range(features.mining_rounds):
        scorer = features.fit_mining_scorer(examples, recipe) if mined else None
        models = {"proposer": proposer, "scorer": scorer, "regressor": regressor}
        mined.append(data.scenes.map(hard_negatives, reader=reader, count=count, **models))
        examples = replace(examples, hard=_negatives(features, *mined))
        background = np.concatenate([background, *(windows.patches for windows in mined[-1])])
        proposer = fit_proposer(features, data.shapes.proposed, objects, background)
        step_done()
    del views, objects, background, random, mined

    mean_object = examples.views[:, 0].mean(axis=0, dtype=float)
    placer = Scorer(mean_object - mean_object.mean()) if regressor is None else None
    suppression = fit_suppression([annotation.boxes for annotation in data.objects.annotations])

    def assemble(scorer: Scorer, calibration: Calibration) -> Stages:
        return Stages(features, proposer, scorer, placer, calibration, data.shapes.range, regressor, suppression)

    # 3. Learn what scores mean, by searching images that a scorer has not seen. This also shows up unmarked objects.
    #    They were mined as hard negatives, so take them out and look again.
    validation = cross_validate(data, reader, assemble, examples.views, _scorer_fitter(features, examples, recipe))
    suspects = validation.suspects
    if suspects:
        examples = replace(examples, hard=_without_suspects(examples.hard, suspects))
        validation = cross_validate(data, reader, assemble, examples.views, _scorer_fitter(features, examples, recipe))
    step_done()

    # 4. Fit the final scorer to everything, and learn to tell the classes apart.
    scorer = features.fit_scorer(examples, recipe)
    stages = assemble(scorer, validation.calibration)
    if data.labels is not None and len(data.labels) > 1:
        stages = with_classes(stages, data, reader, validation, recipe.seed)
    object_model = scorer.objects or fit_eigenmodel(examples.objects, recipe.n_components)
    step_done()
    return Trained(stages, object_model, suspects)


def _negatives(features: Features, *rounds: list[Windows]) -> Negatives:
    """Join lists that each hold the windows of every scene in turn."""
    found = [(scene, windows) for each in rounds for scene, windows in enumerate(each)]
    return Negatives(
        np.concatenate([features.rows(windows.patches) for _, windows in found]),
        np.concatenate([np.full(len(windows.boxes), scene) for scene, windows in found]),
        np.concatenate([windows.boxes for _, windows in found]),
    )


def _without_suspects(negatives: Negatives, suspects: list[FalseBox]) -> Negatives:
    is_wanted = np.ones(len(negatives.rows), bool)
    for suspect in suspects:
        in_scene = np.flatnonzero(negatives.scenes == suspect.scene)
        is_wanted[in_scene] &= largest_iou(negatives.boxes[in_scene], suspect.box[np.newaxis]) < BACKGROUND_IOU
    return negatives.where(is_wanted)


def _scorer_fitter(
    features: Features, examples: Examples, recipe: Recipe
) -> Callable[[np.ndarray, np.ndarray], Scorer]:
    return lambda objects, scenes: features.fit_scorer(examples.subset(objects, scenes), recipe)


def _sample_multiple(recipe: Recipe) -> int:
    """Return how many times the usual numbers of examples are gathered."""
    return min(max(recipe.n_hidden // _HIDDEN_UNITS_PER_MULTIPLE, 1), _LARGEST_MULTIPLE)


def _windows_per_scene(data: TrainingSet, multiple: int) -> int:
    per_round = _WINDOWS_PER_ROUND
    if not data.are_crops:
        per_round = min(max(_WINDOWS_PER_MARKED_OBJECT * data.objects.n_boxes, _LEAST_WINDOWS), per_round)
    return min(multiple * per_round // len(data.scenes.annotations), _MOST_WINDOWS_PER_SCENE)


def _gather_views(data: TrainingSet, recipe: Recipe, reader: Reader) -> tuple[np.ndarray, np.ndarray]:
    """Return patches (objects, views, h, w, C) of the objects, and patches of near misses."""
    most_views = _MOST_VIEWS_EACH if data.are_crops else _MOST_VIEWS_EACH_MARKED
    n_views = min(math.ceil(_sample_multiple(recipe) * _VIEWS / data.objects.n_boxes), most_views)
    n_misses = math.ceil(n_views / _VIEWS_PER_NEAR_MISS)
    found = data.objects.map(object_views, reader=reader, n_views=n_views, n_misses=n_misses)
    views = np.concatenate([views for views, _ in found])
    near_misses = np.concatenate([misses for _, misses in found])
    if not np.ptp(views[:, 0], axis=(1, 2)).any():
        warnings.warn("The objects are flat, so the detector learns to find flat areas.", stacklevel=5)
    stride = len(near_misses) // (_sample_multiple(recipe) * _MOST_NEAR_MISSES) + 1
    return views, near_misses[::stride].copy()
