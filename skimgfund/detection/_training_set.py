"""What `fit` was given, sorted into images of the object and scenes to learn the background from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from skimgfund._core.batch import Batch, batch_of
from skimgfund._core.color import has_color
from skimgfund._core.labels import encode_labels
from skimgfund.detection._boxes import aspects, check_boxes_touch, shorter_sides, whole_image_box
from skimgfund.detection._clutter import draw_clutter
from skimgfund.detection._targets import check_boxes_fit
from skimgfund.metrics import Marks, labels_of

_N_FOLDS = 3  # of the cross-validation that sets the threshold

# A random choice of this many is used, so that time and memory stay bounded.
_MOST_OBJECT_IMAGES = 20_000
_MOST_SCENES = 1000
_LEAST_SCENES = 10  # drawn clutter makes up this number

_MOST_ASPECT = 8.0
_RARE_SHAPES = 0.05  # this share of the boxes at either end does not widen the range of aspects
_SAME_SHAPE = 1.15  # a range of aspects within this ratio is one shape
_SHAPES_PER_FILTER = 1.5  # the ratio of aspects that one filter of the proposer covers
_MOST_FILTERS = 4
_AT_THE_FRAME = 1.5  # pixels; a box this near the edge may be cut by it

_SIZE_MARGIN = 1.3  # objects may be this many times smaller or larger than any marked one
_LEAST_SIZE = 8.0  # pixels
_CROP_MIN_SIZES = (12.0, 24.0)  # crops say little about sizes in scenes; the search starts at theirs, within these


@dataclass(frozen=True, eq=False)
class Annotation:
    """What is known of one training image."""

    boxes: np.ndarray = field(default_factory=partial(np.empty, (0, 4)))  # of its objects
    classes: np.ndarray = field(default_factory=partial(np.empty, 0, int))  # of each, as a position among the labels
    ignored: np.ndarray = field(default_factory=partial(np.empty, (0, 4)))  # crowds and difficult objects
    name: str | None = None  # for warnings; None for drawn clutter
    fold: int = 0
    seed: int = 0


@dataclass(frozen=True)
class AnnotatedImages:
    """Images with an annotation each. There are several batches where the images come from several sources."""

    parts: tuple[tuple[Batch, list[Annotation]], ...]

    @property
    def annotations(self) -> list[Annotation]:
        """Those of all the images, in order."""
        return [annotation for _, annotations in self.parts for annotation in annotations]

    @property
    def n_boxes(self) -> int:
        """The number of objects in all the images."""
        return sum(len(annotation.boxes) for annotation in self.annotations)

    @property
    def classes(self) -> np.ndarray:
        """The class of each of those objects."""
        return np.concatenate([annotation.classes for annotation in self.annotations])

    @property
    def n_jobs(self) -> int | None:
        """The user's number of threads."""
        return self.parts[0][0].n_jobs

    def with_boxes(self, is_wanted: np.ndarray) -> Self:
        """Return the objects for which a flag is set, in the images that hold any of them."""
        flags = np.split(is_wanted, np.cumsum([len(each.boxes) for each in self.annotations])[:-1])
        pairs = list(zip(self.annotations, flags, strict=True))
        return self.marked([each.boxes[flag] for each, flag in pairs], [each.classes[flag] for each, flag in pairs])

    def marked(self, boxes: list[np.ndarray], classes: list[np.ndarray]) -> Self:
        """Give each image these boxes and classes in place of its own, and return the images that then hold any."""
        new = (
            replace(annotation, boxes=its_boxes, classes=its_classes)
            for annotation, its_boxes, its_classes in zip(self.annotations, boxes, classes, strict=True)
        )
        parts = tuple((images, list(islice(new, len(images)))) for images, _ in self.parts)
        return type(self)(parts).where(np.array([len(each) > 0 for each in boxes]))

    def where(self, is_wanted: np.ndarray) -> Self:
        """Return the images for which a flag is set."""
        parts = []
        start = 0
        for images, annotations in self.parts:
            chosen = np.flatnonzero(is_wanted[start : start + len(images)])
            start += len(images)
            if len(chosen):
                parts.append((images.take(chosen), [annotations[i] for i in chosen]))
        return type(self)(tuple(parts))

    def map(self, function: Callable[..., Any], **settings: Any) -> list[Any]:
        """List `function(image, n_threads, annotation, **settings)` for each image."""
        function = partial(function, **settings)
        return [result for images, annotations in self.parts for result in images.map(function, extras=annotations)]


@dataclass(frozen=True)
class Shapes:
    """The aspects (height over width) of the objects."""

    usual: float
    range: tuple[float, float]
    proposed: tuple[float, ...]  # the proposer has a filter for each

    @classmethod
    def of(cls, boxes: np.ndarray) -> Self:
        """Describe the shapes of these boxes."""
        found = aspects(boxes).clip(1 / _MOST_ASPECT, _MOST_ASPECT)
        usual = float(np.exp(np.median(np.log(found))))
        low, high = np.quantile(found, [_RARE_SHAPES, 1 - _RARE_SHAPES]).tolist()
        if high / low < _SAME_SHAPE:
            return cls(usual, (usual, usual), (usual,))
        n_filters = min(math.ceil(math.log(high / low, _SHAPES_PER_FILTER)), _MOST_FILTERS)
        groups = np.digitize(found, np.geomspace(low, high, n_filters + 1)[1:-1])
        proposed = tuple(float(np.median(found[groups == group]).clip(low, high)) for group in np.unique(groups))
        return cls(usual, (low, high), proposed)


@dataclass(frozen=True)
class TrainingSet:
    """The images to learn from, and what can be told from a glance at them."""

    objects: AnnotatedImages
    scenes: AnnotatedImages  # everything in them outside the boxes is background
    are_crops: bool  # whether each image in `objects` is one object, and no scene
    color: bool
    shapes: Shapes
    median_sides: tuple[float, float]
    size_range: tuple[float, float]  # of the shorter sides that a search covers by default
    labels: np.ndarray | None  # the classes, sorted; None if the boxes have no labels


def gather_training_set(
    images: Batch, marks: list[Marks] | None, background: Batch | None, random: np.random.RandomState
) -> TrainingSet:
    """Sort crops, or scenes with their `marks`, and scenes without the object."""
    labels = None
    scene_parts = []
    if marks is None:
        object_images, annotations = _choose(images, [Annotation()] * len(images), "image", _MOST_OBJECT_IMAGES, random)
    else:
        labels, of_scenes = _annotations_of(marks)
        with_objects = np.flatnonzero([len(each.boxes) for each in of_scenes])
        object_images, annotations = _choose(images, of_scenes, "image", _MOST_OBJECT_IMAGES, random, with_objects)
        scene_parts.append(_choose(images, of_scenes, "image", _MOST_SCENES, random))
    if background is not None:
        scene_parts.append(_choose(background, [Annotation()] * len(background), "background", _MOST_SCENES, random))

    image_shapes, are_colored = zip(*object_images.map(_glance, extras=annotations), strict=True)
    # Were the objects in colour and the background grey, any colour would pass for an object.
    color = np.mean(are_colored) >= 0.5 and (background is None or marks is not None or _mostly_color(background))
    if marks is None:
        object_boxes = [whole_image_box(shape) for shape in image_shapes]
        whole = np.concatenate(object_boxes)
        size_range = float(np.median(whole[:, 2:], axis=0).min().clip(*_CROP_MIN_SIZES)), math.inf
        shapes = Shapes.of(whole)
    else:
        object_boxes = [annotation.boxes for annotation in annotations]
        check_boxes_fit(object_boxes, image_shapes)
        whole = _uncut_boxes(object_boxes, image_shapes)
        shapes = Shapes.of(whole)
        object_boxes = [_completed(*pair, shapes) for pair in zip(object_boxes, image_shapes, strict=True)]
        size_range = _size_range(shorter_sides(np.concatenate(object_boxes)))
    annotations = [replace(each, boxes=entry) for each, entry in zip(annotations, object_boxes, strict=True)]

    n_missing = _LEAST_SCENES - sum(len(part[0]) for part in scene_parts)
    if n_missing > 0:
        scene_parts.append(_clutter(n_missing, images.n_jobs, random))
    height, width = np.median(whole[:, 2:], axis=0).tolist()
    objects = AnnotatedImages(((object_images, annotations),))
    scenes = AnnotatedImages(tuple(scene_parts))
    return TrainingSet(objects, scenes, marks is None, bool(color), shapes, (height, width), size_range, labels)


def _annotations_of(marks: list[Marks]) -> tuple[np.ndarray | None, list[Annotation]]:
    """Return the distinct labels, if there are any, and an annotation for each scene."""
    counts = np.concatenate([each.counts for each in marks])
    if not counts.any():
        raise ValueError("y holds no boxes, or only crowds and difficult ones, so there is no object to learn.")
    labels = labels_of(marks)
    classes = np.zeros(counts.sum(), int)
    if labels is not None:
        labels, classes = encode_labels(labels[counts])
    by_scene = np.split(classes, np.cumsum([each.counts.sum() for each in marks])[:-1])
    return labels, [
        Annotation(each.boxes[each.counts], of_scene, each.boxes[~each.counts])
        for each, of_scene in zip(marks, by_scene, strict=True)
    ]


def folds_of(count: int) -> np.ndarray:
    """Divide items into folds. Each is one run, since files that follow each other often show the same thing."""
    return np.arange(count) * _N_FOLDS // count


def _choose(
    images: Batch,
    of_all: list[Annotation],
    noun: str,
    most: int,
    random: np.random.RandomState,
    among: np.ndarray | None = None,
) -> tuple[Batch, list[Annotation]]:
    """Choose at most so many images, `among` those positions, and give each annotation its name, fold and seed."""
    chosen = np.arange(len(images)) if among is None else among
    if len(chosen) > most:
        chosen = np.sort(random.choice(chosen, most, replace=False))
    seeds = random.randint(2**31, size=len(chosen))
    annotations = []
    for index, fold, seed in zip(chosen, folds_of(len(chosen)), seeds, strict=True):
        path = images.images.path(int(index))
        name = f"{noun} {index}" if path is None else f"{noun} {index} ({path})"
        annotations.append(replace(of_all[index], name=name, fold=int(fold), seed=int(seed)))
    return Batch(images.images.take(chosen), images.n_jobs), annotations


def _clutter(count: int, n_jobs: int | None, random: np.random.RandomState) -> tuple[Batch, list[Annotation]]:
    generator = np.random.default_rng(random.randint(2**31))
    images = batch_of([draw_clutter(generator) for _ in range(count)], "absolute", n_jobs)
    return images, [Annotation(fold=int(fold), seed=seed) for seed, fold in enumerate(folds_of(count))]


def _glance(image: np.ndarray, n_threads: int, annotation: Annotation) -> tuple[tuple[int, ...], bool]:
    check_boxes_touch(annotation.boxes, image.shape)
    return image.shape[:2], has_color(image)


def _mostly_color(images: Batch) -> bool:
    sample = np.unique(np.linspace(0, len(images) - 1, _LEAST_SCENES).astype(int))
    return bool(np.mean([has_color(images.images.image(index)) for index in sample]) >= 0.5)


def _frame_contacts(boxes: np.ndarray, image_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Tell, for each box and axis (n, 2), whether it starts at the frame, and whether it ends there."""
    starts_there = np.abs(boxes[:, :2]) <= _AT_THE_FRAME
    ends_there = np.abs(boxes[:, :2] + boxes[:, 2:] - image_shape) <= _AT_THE_FRAME
    return starts_there, ends_there


def _uncut_boxes(boxes: list[np.ndarray], image_shapes: tuple[tuple[int, ...], ...]) -> np.ndarray:
    """Return the boxes that do not touch the frame, or all of them if each does."""
    contacts = [np.logical_or(*_frame_contacts(*pair)) for pair in zip(boxes, image_shapes, strict=True)]
    is_cut = np.concatenate(contacts).any(axis=1)
    return np.concatenate(boxes) if is_cut.all() else np.concatenate(boxes)[~is_cut]


def _completed(boxes: np.ndarray, image_shape: tuple[int, ...], shapes: Shapes) -> np.ndarray:
    """Extend the boxes that the frame has cut beyond it, until they have a shape that whole objects have."""
    starts_there, ends_there = _frame_contacts(boxes, image_shape)
    low, high = shapes.range
    least_sides = np.column_stack([low * boxes[:, 3], boxes[:, 2] / high])
    missing = np.maximum(least_sides - boxes[:, 2:], 0) * (starts_there != ends_there)
    return np.column_stack([boxes[:, :2] - missing * starts_there, boxes[:, 2:] + missing])


def _size_range(sides: np.ndarray) -> tuple[float, float]:
    smallest = max(float(sides.min()) / _SIZE_MARGIN, _LEAST_SIZE)
    return smallest, max(float(sides.max()) * _SIZE_MARGIN, smallest)
