"""The faces that a search finds in one photograph, and cutting out what the later steps need of each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._core.geometry import apply_matrix, center_of, resizing_matrix
from skimgfund._kernels.pixels import to_float, to_gray
from skimgfund.detection import cut_to_frame
from skimgfund.landmarks import BOX_SIDE, CROP_SIDE, cut_crops
from skimgfund.recognition._alignment import eye_distance

EYE_DISTANCE_IN_BOX = 0.31
_MOST_OVERSAMPLING = 1.4  # Bilinear reading aliases little up to this step.
_CROP_CENTER = np.array([center_of((CROP_SIDE, CROP_SIDE))])


class Found(NamedTuple):
    """The faces in one photograph."""

    boxes: np.ndarray  # (n, 5): row, col, height, width and score, as the user will see them
    crop_matrices: np.ndarray  # (n, 3, 3), from a crop in which the face is upright to the photograph
    evidence: np.ndarray  # (n,), that each is a face, on a scale that the search chooses

    def take(self, which: np.ndarray) -> "Found":
        """Return a choice of the faces, by a mask or by positions."""
        return Found(*(part[which] for part in self))


Search = Callable[[np.ndarray], Found]


class Head(NamedTuple):
    """One detected face."""

    detection: np.ndarray  # (row, col, height, width, score), cut to the photograph
    crop: np.ndarray  # for the landmark cascade
    crop_matrix: np.ndarray  # from the crop to the photograph
    surroundings: np.ndarray  # float32 (H, W, C), with about the detail of the aligned face
    to_surroundings: np.ndarray  # the matrix from the photograph to those


def _cut_head(
    image: np.ndarray, detection: np.ndarray, crop_matrix: np.ndarray, size: tuple[int, int], gray: bool
) -> Head:
    center = apply_matrix(crop_matrix, _CROP_CENTER)[0] + 0.5
    side = BOX_SIDE * np.hypot(*crop_matrix[:2, :2]).max()
    step = EYE_DISTANCE_IN_BOX * side / eye_distance(size)  # about, in pixels of the image for one of the face
    reach = max(0.7 * side, 0.8 * step * max(size))  # enough for the crop, and for a face that is tilted or off centre
    start = np.clip(center - reach, 0, np.subtract(image.shape[:2], 1)).astype(int)
    stop = np.maximum(np.ceil(center + reach).astype(int), start + 1)
    region = np.ascontiguousarray(image[start[0] : stop[0], start[1] : stop[1]])
    to_region = np.eye(3)
    to_region[:2, 2] = -start

    luma = to_gray(region)[..., np.newaxis]
    crop = cut_crops(luma, to_region @ crop_matrix[np.newaxis])[0]
    surroundings = luma if gray else to_float(region)
    if step > _MOST_OVERSAMPLING:
        shape = (math.ceil(len(region) / step), math.ceil(region.shape[1] / step))
        surroundings = resize(surroundings[np.newaxis], shape, "area")[0]
        to_region = resizing_matrix(region.shape, shape) @ to_region
    return Head(detection, crop, crop_matrix, surroundings, to_region)


def cut_heads(image: np.ndarray, found: Found, size: tuple[int, int], gray: bool) -> list[Head]:
    """Cut faces out of a canonical image, for aligned faces of `size`."""
    detections = cut_to_frame(found.boxes, image.shape)
    return [_cut_head(image, *face, size, gray) for face in zip(detections, found.crop_matrices, strict=True)]


def find_heads(image: np.ndarray, n_threads: int, *, search: Search, size: tuple[int, int], gray: bool) -> list[Head]:
    """Cut out the heads that `search` finds in a canonical image."""
    return cut_heads(image, search(image), size, gray)
