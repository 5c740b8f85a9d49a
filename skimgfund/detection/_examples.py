"""Patches to learn from. Each function takes one training image, for `AnnotatedImages.map`."""

from typing import NamedTuple

import numpy as np

from skimgfund._core.suppression import non_maximum_suppression
from skimgfund.detection._boxes import SCORE, largest_iou, moved, shorter_sides, unit_sides
from skimgfund.detection._proposer import Proposer
from skimgfund.detection._refinement import Refiner
from skimgfund.detection._regression import BoxRegressor
from skimgfund.detection._scene import Reader, Scene, cut_by_frame
from skimgfund.detection._scorer import Scorer
from skimgfund.detection._training_set import Annotation
from skimgfund.metrics import share_inside

BACKGROUND_IOU = 0.2  # a window is background if its IoU with every object is below this
_NEAR_MISS_IOU = 0.45  # likewise for a near miss
_MISPLACED_IOU = 0.35  # likewise for a box that the regression has had the chance to move
_IN_IGNORED = 0.5  # a window with this share of its area in a crowd or a difficult object is no background
_SAME_NEGATIVE = 0.6  # hard negatives with a higher IoU teach the same thing

# Standard deviations of the changes between views: about what a search leaves after refinement.
_JITTER = np.array([0.02, 0.02, 0.04, 0.02])  # a move, as in `moved`
_TURN = 0.08  # radians
_NOISE = 0.004  # of the full scale
_EXPOSURE = 0.3  # in the logarithm of the brightness, since an object may be lit otherwise than its scene
_TINT = 0.03  # the same for each colour channel
_CUT_VIEWS = 0.12  # the share of the views that are cut as if by the frame

# The kinds of near miss, as (distance off centre, growth): far off, far off and larger, a part, and too large.
_NEAR_MISSES = np.array([(0.45, 0.0), (0.45, 0.2), (0.2, -0.8), (0.15, 0.8)])
_LARGEST_RANDOM_WINDOW = 10  # times the smallest


class Windows(NamedTuple):
    """Boxes of one scene, and their patches."""

    boxes: np.ndarray
    patches: np.ndarray


def object_views(
    image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, n_views: int, n_misses: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return patches (objects, n_views, ...) of slightly changed views, the first exact; and of near misses."""
    random = np.random.default_rng(annotation.seed)
    boxes = annotation.boxes
    scene = Scene(image[np.newaxis], reader.features, reader.scale_step, shorter_sides(boxes).min() / 2, n_threads)
    is_changed = np.tile(np.arange(n_views) > 0, len(boxes))

    def deviations(*shape: int) -> np.ndarray:
        return (random.standard_normal((*shape, len(is_changed)), np.float32) * is_changed).T

    views = moved(boxes.repeat(n_views, axis=0), _JITTER * deviations(4))
    # Crops are sharp, while an object in a scene is read from a blurred level or is enlarged.
    blur = np.abs(deviations()).round().astype(int)
    misses = near_misses(boxes, n_misses, random)
    angles = np.append(_TURN * deviations(), np.zeros(len(misses)))
    blur = np.append(blur, np.zeros(len(misses), int))
    patches, miss_patches = np.split(scene.patches(np.concatenate([views, misses]), angles, blur), [len(views)])

    gains = np.exp(_EXPOSURE * deviations(1) + _TINT * deviations(patches.shape[3]))
    patches *= gains[:, np.newaxis, np.newaxis]
    patches += _NOISE * deviations(1, 1, 1) * random.standard_normal(patches.shape, np.float32)
    cut_by_frame(patches, is_changed & (random.random(len(patches)) < _CUT_VIEWS), reader.features.context, random)
    return patches.reshape(len(boxes), n_views, *patches.shape[1:]), miss_patches


def near_misses(boxes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return up to `count` badly placed boxes on each object."""
    distances, growths = random.choice(_NEAR_MISSES, len(boxes) * count).T
    angles = random.uniform(0, 2 * np.pi, len(distances))
    moves = np.column_stack([distances * np.sin(angles), distances * np.cos(angles), growths, np.zeros(len(angles))])
    misses = moved(boxes.repeat(count, axis=0), moves)
    return misses[largest_iou(misses, boxes) < _NEAR_MISS_IOU]


def background_only(boxes: np.ndarray, annotation: Annotation, most_iou: float = BACKGROUND_IOU) -> np.ndarray:
    """Return the boxes that show nothing that is marked."""
    is_clear = largest_iou(boxes, np.concatenate([annotation.boxes, annotation.ignored])) < most_iou
    return boxes[is_clear & (share_inside(boxes, annotation.ignored) < _IN_IGNORED)]


def random_windows(image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, count: int) -> Windows:
    """Return windows of background at random places and sizes."""
    random = np.random.default_rng(annotation.seed)
    height, width = reader.features.shape
    window = unit_sides(height / width) / unit_sides(height / width).min()
    smallest, largest = reader.sizes
    largest = min(largest, _LARGEST_RANDOM_WINDOW * smallest)
    # A scene holds four times as many windows of half the size.
    sizes = random.uniform(largest**-2, smallest**-2, (count, 1)) ** -0.5
    sides = window * np.minimum(sizes, np.divide(image.shape[:2], window).min())
    boxes = np.column_stack([random.random((count, 2)) * (image.shape[:2] - sides), sides])
    boxes = background_only(boxes, annotation)
    return Windows(boxes, reader.scene(image, n_threads).patches(boxes))


def hard_negatives(
    image: np.ndarray,
    n_threads: int,
    annotation: Annotation,
    *,
    reader: Reader,
    count: int,
    proposer: Proposer,
    scorer: Scorer | None,
    regressor: BoxRegressor | None = None,
) -> Windows:
    """Return the windows of background that the proposer, or else the scorer so far, takes most for objects."""
    scene = reader.scene(image, n_threads)
    refiner = Refiner(scene, reader.sizes, reader.aspect_range, n_threads)
    boxes = proposer.candidates(scene, reader.sizes, n_threads).boxes
    if regressor is not None and scorer is not None:
        boxes = refiner.regress(regressor.rough, boxes)
    boxes = background_only(boxes, annotation, BACKGROUND_IOU if regressor is None else _MISPLACED_IOU)
    boxes = non_maximum_suppression(
        boxes if scorer is None else refiner.score(scorer, boxes), _SAME_NEGATIVE, limit=count
    )
    if regressor is None and scorer is not None:
        # A search moves the best boxes to where they look most like an object, so learn them there.
        n_best = len(boxes) // 2
        boxes[:n_best] = refiner.refine(scorer, boxes[:n_best])
    patches = scene.patches(boxes)
    if regressor is not None:  # Views of the objects are cut too, and a cut alone must not pass for an object.
        random = np.random.default_rng(annotation.seed)
        cut_by_frame(patches, random.random(len(patches)) < _CUT_VIEWS, reader.features.context, random)
    return Windows(boxes[:, :SCORE], patches)
