"""Telling the classes of found objects apart, by a ridge regression on a closer look at each box."""

import math
from dataclasses import dataclass
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from skimgfund._core.blas import serial_blas
from skimgfund._core.saving import storable
from skimgfund.detection._boxes import centres, moved
from skimgfund.detection._scene import Reader, Scene
from skimgfund.detection._training_set import AnnotatedImages, Annotation
from skimgfund.features import FisherVectorTransformer

# Chosen by cross-validation on the training half of the cards.
_SIDE = 72  # pixels, of a close-up
_ZOOM = 0.8  # a close-up leaves out the rim of the box, which is largely background
_N_WORDS = 32
_JITTER = np.array([0.03, 0.03, 0.1, 0.05])  # standard deviations of a move between views, as in `moved`
_TURN = 0.08  # radians
_UPRIGHT_VIEWS = 4
_TURNED_VIEWS = 16
_RIDGE = 0.1  # the rows of each kind of feature have a mean square of 1

_SIZE_STEP = 0.2  # between the logarithms of the sides that stand for a box's size
_LOG_SIDES = np.arange(math.log(4), math.log(16_384), _SIZE_STEP)
_WHITE = 0.98  # the quantile of a close-up that is scaled to white
_MOST_STRETCH = math.sqrt(2)  # A close-up is square, unless a side would then differ from the box's by more.

_MOST_VIEWS = 2400  # Time grows with the cube of this.
_N_FOLDS = 4
_CLEARLY_WORSE = 2.0  # standard errors; always taking the best choice cost 14 points of accuracy with 50 cards
_CONSTANT = 1.0  # the square of a constant feature, which gives the regression an intercept
_SHARPNESS_RANGE = (3.0, 30.0)  # of the factor from the regression's outputs to log-probabilities
_SHARPNESS_PENALTY = 0.002  # on its square, so that a few objects without an error do not give certainty

# A box is described by the texture of its close-up, and perhaps by the scorer's cells and by its size.
_KINDS = [(True, *others) for others in product((False, True), repeat=2)]


@storable
@dataclass(frozen=True, eq=False)
class BoxClassifier:
    """The class of a box: `softmax(features @ weights + offsets)`. The last class is background."""

    texture: FisherVectorTransformer
    weights: np.ndarray  # (n_features, n_classes)
    offsets: np.ndarray

    def log_probabilities(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """Return (n_boxes, n_classes). The probability that these leave over is that of background."""
        if len(boxes) == 0:
            return np.empty((0, len(self.offsets) - 1))
        rows = np.hstack(_describe(self.texture, _look_at(scene, boxes)))
        with serial_blas():
            return log_softmax(rows @ self.weights + self.offsets, axis=1)[:, :-1]


class _Looks(NamedTuple):
    """What is read of some boxes."""

    close_ups: np.ndarray
    cells: np.ndarray
    boxes: np.ndarray


class _Views(NamedTuple):
    """What is known of each view of the training objects."""

    classes: np.ndarray
    is_upright: np.ndarray
    folds: np.ndarray
    n_objects: int


class _Trial(NamedTuple):
    """How one choice of features and views fared in cross-validation."""

    sharpness: float
    losses: np.ndarray  # one for each object


def _look_at(scene: Scene, boxes: np.ndarray, angles: np.ndarray | float = 0.0) -> _Looks:
    sides = boxes[:, 2:4]
    sides = _ZOOM * np.sqrt(sides.prod(axis=1, keepdims=True)).clip(sides / _MOST_STRETCH, sides * _MOST_STRETCH)
    close_ups = scene.read(np.column_stack([centres(boxes) - sides / 2, sides]), (_SIDE, _SIDE), angles)
    whites = np.quantile(close_ups[:, ::4, ::4], _WHITE, axis=(1, 2, 3), keepdims=True)
    close_ups /= np.maximum(whites, np.finfo(np.float32).eps)
    return _Looks(close_ups.clip(0, 1), scene.features.rows(scene.patches(boxes, angles)), boxes)


def _describe(texture: FisherVectorTransformer, looks: _Looks) -> list[np.ndarray]:
    """Return the rows of each kind of feature."""
    distances = (np.log(looks.boxes[:, 2:4, np.newaxis]) - _LOG_SIDES) / _SIZE_STEP
    size = np.maximum(1 - np.abs(distances), 0).reshape(len(distances), -1).astype(np.float32)
    return [texture.transform(list(looks.close_ups)), looks.cells, size]


def fit_classifier(objects: AnnotatedImages, reader: Reader, n_classes: int, seed: int) -> BoxClassifier:
    """Learn the classes. Cross-validation tells whether turning an object keeps its class, and which features help."""
    looks, views = _gather_views(objects, reader, np.random.default_rng(seed))
    texture = FisherVectorTransformer(n_words=_N_WORDS, size=_SIDE, random_state=seed, n_jobs=objects.n_jobs)
    blocks = _describe(texture.fit(list(looks.close_ups)), looks)
    means = [block.mean(axis=0) for block in blocks]
    for block, mean in zip(blocks, means, strict=True):
        block -= mean
    variances = [float(block.var() * block.shape[1]) or 1.0 for block in blocks]
    grams = [block @ block.T / variance for block, variance in zip(blocks, variances, strict=True)]
    targets = np.eye(n_classes, dtype=np.float32)[views.classes]

    def gram_of(kinds: tuple[bool, ...]) -> np.ndarray:
        return sum(compress(grams, kinds), np.full((), _CONSTANT, np.float32))

    # The choices that assume least come first: texture alone, and objects turned all round.
    choices = list(product(_KINDS, (np.ones(len(targets), bool), views.is_upright)))
    trials = [_judge(_held_out_outputs(gram_of(kinds), targets, rows, views), views) for kinds, rows in choices]
    chosen = _first_good_enough(trials)
    kinds, is_learnt = choices[chosen]

    dual = trials[chosen].sharpness * _solve(gram_of(kinds), targets, is_learnt)
    parts = zip(blocks, variances, kinds, strict=True)
    weights = np.vstack([is_used * block[is_learnt].T @ dual / variance for block, variance, is_used in parts])
    offsets = _CONSTANT * dual.sum(axis=0) - np.concatenate(means) @ weights
    return BoxClassifier(texture.set_params(n_jobs=1), weights, offsets)  # A search shares its threads by image.


def _gather_views(objects: AnnotatedImages, reader: Reader, random: np.random.Generator) -> tuple[_Looks, _Views]:
    # An even sample of the classes, with room for an upright and a turned view of every object.
    shuffled = pd.Series(objects.classes).sample(frac=1, random_state=random)
    chosen = shuffled.groupby(shuffled).cumcount().nsmallest(_MOST_VIEWS // 2).index
    objects = objects.with_boxes(np.isin(np.arange(objects.n_boxes), chosen))

    n_views = min(_MOST_VIEWS // objects.n_boxes, _UPRIGHT_VIEWS + _TURNED_VIEWS)
    n_upright = math.ceil(n_views * _UPRIGHT_VIEWS / (_UPRIGHT_VIEWS + _TURNED_VIEWS))
    found = objects.map(_object_views, reader=reader, n_upright=n_upright, n_turned=n_views - n_upright)
    looks = _Looks._make(map(np.concatenate, zip(*found, strict=True)))

    # Each class is cut into runs, since objects that follow each other are often in one image.
    classes = objects.classes
    folds = pd.Series(classes).groupby(classes).cumcount().to_numpy() * _N_FOLDS // np.bincount(classes)[classes]
    is_upright = np.tile(np.arange(n_views) < n_upright, len(classes))
    return looks, _Views(classes.repeat(n_views), is_upright, folds.repeat(n_views), len(classes))


def _object_views(
    image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, n_upright: int, n_turned: int
) -> _Looks:
    """Look at each object several times: first about upright, and then turned all round."""
    random = np.random.default_rng(annotation.seed)
    n_objects = len(annotation.boxes)
    boxes = annotation.boxes.repeat(n_upright + n_turned, axis=0)
    boxes = moved(boxes, random.normal(0, _JITTER, boxes.shape))
    turns = (np.arange(n_turned) + random.random((n_objects, 1))) / n_turned
    angles = np.hstack([random.normal(0, _TURN, (n_objects, n_upright)), 2 * np.pi * turns])
    return _look_at(reader.scene(image, n_threads), boxes, angles.ravel())


def _solve(gram: np.ndarray, targets: np.ndarray, is_learnt: np.ndarray) -> np.ndarray:
    """Return the dual weights of a ridge regression on some of the rows."""
    system = gram[np.ix_(is_learnt, is_learnt)]
    system[np.diag_indices_from(system)] += _RIDGE
    with serial_blas():  # NumPy would solve in float64 and ignore the symmetry, which takes four times as long.
        return cho_solve(cho_factor(system.T, overwrite_a=True), targets[is_learnt])


def _held_out_outputs(gram: np.ndarray, targets: np.ndarray, is_learnt: np.ndarray, views: _Views) -> np.ndarray:
    """Return the outputs for the upright views, each from a regression that has seen no view of that object."""
    outputs = np.zeros_like(targets)
    for fold in np.unique(views.folds):
        is_fitted = is_learnt & (views.folds != fold)
        is_asked = views.is_upright & (views.folds == fold)
        if is_fitted.any():  # With one object a class, all are in one fold.
            outputs[is_asked] = gram[np.ix_(is_asked, is_fitted)] @ _solve(gram, targets, is_fitted)
    return outputs[views.is_upright]


def _judge(outputs: np.ndarray, views: _Views) -> _Trial:
    """Find the factor on held-out outputs that gives the least cross-entropy."""
    classes = views.classes[views.is_upright]

    def losses(sharpness: float) -> np.ndarray:
        log_probabilities = log_softmax(sharpness * outputs.astype(float), axis=1)[np.arange(len(classes)), classes]
        return -log_probabilities.reshape(views.n_objects, -1).mean(axis=1)

    def penalized(sharpness: float) -> float:
        return losses(sharpness).sum() + _SHARPNESS_PENALTY * sharpness**2

    sharpness = float(minimize_scalar(penalized, bounds=_SHARPNESS_RANGE, method="bounded").x)
    return _Trial(sharpness, losses(sharpness))


def _first_good_enough(trials: list[_Trial]) -> int:
    """Return the position of the first trial that is not clearly worse than the best."""
    losses = np.array([trial.losses for trial in trials])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    standard_errors = excess.std(axis=1) / math.sqrt(excess.shape[1])
    return int(np.argmax(excess.mean(axis=1) <= _CLEARLY_WORSE * standard_errors))
