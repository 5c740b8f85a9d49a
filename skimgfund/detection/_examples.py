"""Gathering patches to learn from: views of the objects, and windows of everything else."""

from typing import NamedTuple

import numpy as np

from skimgfund.detection._search import candidates, find_objects, score_boxes
from skimgfund.detection._stages import Model
from skimgfund.detection._windows import SCORE, Scene, best_of, moved
from skimgfund.metrics._boxes import overlaps

_IS_BACKGROUND_BELOW = 0.2  # intersection over union with every object
# Standard deviations of the changes between views, as shares of the box, in radians, and of the full scale.
_SHIFT, _GROWTH, _TURN, _NOISE = 0.02, 0.04, 0.08, 0.004


class Source(NamedTuple):
    """What is known of a training image: its objects' boxes, or None if it is a crop of one; and a seed."""

    boxes: np.ndarray | None
    seed: int


def object_views(
    image: np.ndarray, n_threads: int, source: Source, *, model: Model, n_views: int, n_misses: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return patches (objects, n_views, ...) of slightly changed views, the first exact; and of badly placed ones."""
    random, shape = np.random.default_rng(source.seed), model["fine_shape"]
    boxes = np.array([[0.0, 0.0, *image.shape[:2]]]) if source.boxes is None else source.boxes
    if (overlaps(boxes, np.array([[0, 0, *image.shape[:2]]])) == 0).any():
        raise ValueError("A box lies outside the image. Boxes are (row, col, height, width), not (x, y, ...).")
    scene, changes = Scene(image, model["scale_step"]), random.standard_normal((6, len(boxes), n_views))
    changes[..., 0] = 0
    views = moved(boxes[:, np.newaxis], _SHIFT * changes[0], _SHIFT * changes[1], _GROWTH * changes[2])
    # Crops are sharp, while an object in a scene is read from a blurred level or is enlarged.
    patches = scene.patches(
        views.reshape(-1, 4), shape, _TURN * changes[3].ravel(), np.abs(changes[4]).round().astype(int).ravel()
    )
    patches += (_NOISE * np.abs(changes[5])).reshape(-1, 1, 1, 1) * random.standard_normal(patches.shape, np.float32)
    # Half are far off centre; the rest show only a part of the object, or the object as a part.
    angles, kinds = random.uniform(0, 2 * np.pi, (len(boxes), n_misses)), random.integers(0, 4, (len(boxes), n_misses))
    distances, growths = np.array([0.45, 0.45, 0.2, 0.15])[kinds], np.array([0, 0.2, -0.8, 0.8])[kinds]
    misses = moved(boxes[:, np.newaxis], distances * np.sin(angles), distances * np.cos(angles), growths).reshape(-1, 4)
    misses = misses[overlaps(misses, boxes).max(axis=1, initial=0) < 0.45]
    return patches.reshape(len(boxes), n_views, *shape, 1), scene.patches(misses, shape)


def _background_only(boxes: np.ndarray, source: Source) -> np.ndarray:
    assert source.boxes is not None
    return boxes[overlaps(boxes, source.boxes).max(axis=1, initial=0) < _IS_BACKGROUND_BELOW]


def random_windows(image: np.ndarray, n_threads: int, source: Source, *, model: Model, count: int) -> np.ndarray:
    """Return patches of background at random places and sizes."""
    random, window = np.random.default_rng(source.seed), np.array(model["coarse_shape"])
    most = np.divide(image.shape[:2], window).min()
    sizes = window * np.minimum(random.uniform(0.01, 1, (count, 1)) ** -0.5, most)
    boxes = np.hstack([random.random((count, 2)) * (image.shape[:2] - sizes), sizes])
    return Scene(image, model["scale_step"]).patches(_background_only(boxes, source), model["fine_shape"])


def hard_windows(image: np.ndarray, n_threads: int, source: Source, *, model: Model, count: int) -> np.ndarray:
    """Return the patches of background that the stages fitted so far like best."""
    scene = Scene(image, model["scale_step"], n_threads)
    boxes = _background_only(candidates(model, scene, model["sizes"], n_threads), source)
    if "form" in model:
        boxes = score_boxes(model, scene, boxes, n_threads)
    return scene.patches(best_of(boxes, 0.6, limit=count), model["fine_shape"])


def best_false_score(image: np.ndarray, n_threads: int, source: Source, *, model: Model) -> float:
    """Return the best score that the detector gives to anything in a scene that is not an object."""
    found = find_objects(model, Scene(image, model["scale_step"], n_threads), model["sizes"], -np.inf, n_threads)
    return float(_background_only(found, source)[:, SCORE].max(initial=-np.inf))
