"""Choosing the main face of a photograph. Most are large, and a quick look at a thumbnail finds them."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import resize
from skimgfund.detection import SCORE, EigenpatchDetector, Scene, scored_candidates
from skimgfund.recognition._alignment import eye_distance
from skimgfund.recognition._heads import EYE_DISTANCE_IN_BOX, Found, Head, cut_heads
from skimgfund.recognition._searches import from_detections, search_with_detector

# A face halfway from the centre to a corner must be 1.65 times as large to be the main one.
_CENTRAL_SIGMA = 0.5
# There are few large windows, so a large face needs less evidence than the detector asks by default. That finds
# most turned heads, and a face in about one scene of fifty that has none.
_DOUBTFUL_PROBABILITY = 0.03
_DOUBTFUL_CANDIDATES = 12
# The quick look cannot see a smaller, surer face, so a doubtful box must not end the search. Its unrefined boxes score
# less than the detector's; 96% of news portraits reach this.
_CLEAR_PROBABILITY = 0.3
_SURE_PROBABILITY = 0.95
_SMALLEST_MAIN_FACE = 1 / 25  # of the shorter side; this bounds the time that a large photograph takes

# Most main faces are large, and show in a thumbnail. A quick look at many of those spares most photographs a search.
_LARGE_FACE = 0.3  # as a share of the photograph's shorter side
_THUMBNAIL_SIDE = 120  # the shorter one. A large face then has the 36 pixels that the scorer reads.
_LONGEST_SIDE = 4 * _THUMBNAIL_SIDE  # A panorama is squeezed, shows no face here, and gets the full search.
_SIDE_STEP = 4  # Sides are rounded to this, so that more thumbnails share a shape.
_THUMBNAIL_CANDIDATES = 6  # More found no more faces in news photographs.


class Portrait(NamedTuple):
    """A photograph, with no more detail than a large face needs."""

    pixels: np.ndarray
    thumbnail: np.ndarray


def prominence(detections: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return each face's side, discounted by a Gaussian of its distance from the centre of the photograph."""
    half = np.divide(shape[:2], 2)
    centers = detections[:, :2] + detections[:, 2:4] / 2
    squared_distances = np.mean(((centers - half) / half) ** 2, axis=1)  # 1 in a corner
    return detections[:, 2:4].min(axis=1) * np.exp(-squared_distances / (2 * _CENTRAL_SIGMA**2))


def _surround_a_better_box(boxes: np.ndarray) -> np.ndarray:
    """Mark each box that holds the centre of a better one. A head with its shoulders is faintly like a face."""
    centers = boxes[:, :2] + boxes[:, 2:4] / 2
    holds = (np.abs(centers - centers[:, np.newaxis]) < boxes[:, np.newaxis, 2:4] / 2).all(axis=2)
    is_better = boxes[:, SCORE] > boxes[:, np.newaxis, SCORE]
    return (holds & is_better).any(axis=1)


def most_prominent(found: Found, shape: tuple[int, ...]) -> Found:
    """Keep the main face, if there is any."""
    return found.take(np.argsort(-prominence(found.boxes, shape))[:1])


def _main_detection(found: Found, shape: tuple[int, ...]) -> Found:
    # A sure face may well have a small one from the background inside its box.
    is_sure = found.evidence >= _SURE_PROBABILITY
    return most_prominent(found.take(is_sure | ~_surround_a_better_box(found.boxes)), shape)


def find_main_face(detector: EigenpatchDetector, image: np.ndarray) -> Found:
    """Return the most prominent detection, if there is any."""
    return _main_detection(search_with_detector(detector, image), image.shape)


def find_main_face_eagerly(detector: EigenpatchDetector, image: np.ndarray) -> Found:
    """Like `find_main_face`, but pass over tiny faces and admit a doubtful large one if there is no other."""
    least = detector.size_range_[0]
    side = min(image.shape[:2])
    found = search_with_detector(detector, image, max(_SMALLEST_MAIN_FACE * side, least))
    if len(found.boxes) == 0:
        large = max(_LARGE_FACE * side, least)
        boxes = detector.detect_image(image, min_size=large, threshold=-math.inf, max_candidates=_DOUBTFUL_CANDIDATES)
        found = from_detections(detector, boxes)
        found = found.take(found.evidence >= _DOUBTFUL_PROBABILITY)
    return _main_detection(found, image.shape)


def portrait_side(size: tuple[int, int]) -> int:
    """Return the shorter side of a photograph in which every large face has the detail of an aligned one."""
    return math.ceil(eye_distance(size) / EYE_DISTANCE_IN_BOX / _LARGE_FACE)


def read_portrait(image: np.ndarray, n_threads: int, *, size: tuple[int, int]) -> Portrait:
    """Keep what is needed to find a large face in a canonical image, and to cut it out."""
    zoom = portrait_side(size) / min(image.shape[:2])
    if zoom < 1 / 2:
        shape = (round(zoom * image.shape[0]), round(zoom * image.shape[1]))
        image = resize(image[np.newaxis], shape, "area", n_threads)[0]
    return Portrait(image, _thumbnail(image, n_threads))


def _thumbnail(image: np.ndarray, n_threads: int) -> np.ndarray:
    zoom = _THUMBNAIL_SIDE / min(image.shape[:2])
    height, width = (min(_SIDE_STEP * round(zoom * side / _SIDE_STEP), _LONGEST_SIDE) for side in image.shape[:2])
    return resize(image[np.newaxis], (height, width), "area", n_threads, gray=True)[0]


def _large_faces(detector: EigenpatchDetector, thumbnails: np.ndarray) -> list[np.ndarray]:
    """Return the scored boxes of each thumbnail in a block. They are not refined, as the landmarks will place them."""
    stages = detector.stages_
    scene = Scene(thumbnails, stages.features, detector.scale_step)
    sizes = (_LARGE_FACE * _THUMBNAIL_SIDE, math.inf)
    faces = []
    for boxes in scored_candidates(stages, scene, sizes, 1, _THUMBNAIL_CANDIDATES):
        clear = boxes[stages.calibration.probability(boxes[:, SCORE]) >= _CLEAR_PROBABILITY]
        faces.append(clear[~_surround_a_better_box(clear)])
    return faces


def portrait_heads(
    detector: EigenpatchDetector, portraits: list[Portrait], size: tuple[int, int], gray: bool
) -> list[Head | None]:
    """Cut out the main head of each photograph, or give None where only a full search can tell which that is."""
    heads: list[Head | None] = [None] * len(portraits)
    shapes = [portrait.thumbnail.shape for portrait in portraits]
    for shape in set(shapes):
        members = [index for index, other in enumerate(shapes) if other == shape]
        thumbnails = np.array([portraits[index].thumbnail for index in members])
        for index, boxes in zip(members, _large_faces(detector, thumbnails), strict=True):
            image = portraits[index].pixels
            boxes[:, :4] *= np.tile(np.divide(image.shape[:2], shape[:2]), 2)
            weights = prominence(boxes, image.shape)
            # A smaller face cannot be more prominent than its own side.
            if weights.max(initial=0) >= _LARGE_FACE * min(image.shape[:2]):
                (heads[index],) = cut_heads(image, from_detections(detector, boxes[[weights.argmax()]]), size, gray)
    return heads
