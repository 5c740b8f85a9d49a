"""An image as a few hundred keypoints, each in 32 bytes."""

import math
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._kernels.peaks import COL, ROW, SIGMA
from skimgfund.keypoints import BlobDetector, describe_block
from skimgfund.retrieval._vocabulary import Vocabulary

MAX_SIZE = 2000  # Coordinates are kept as float16, which holds whole numbers up to 2,048.
_LONGEST_SIDE = 2**15  # float16 overflows soon after this.
_SMALL_SIZE = 180  # An image smaller than a square of this side has too few keypoints, and is enlarged,
_MOST_ENLARGEMENT = 2.0  # though beyond this no more appear.
# Faint and overlapping blobs match as well as others, so their number is limited and nothing else.
_BLOBS: dict[str, Any] = {"keep": "extrema", "min_sigma": 1.2, "threshold": 0.01, "overlap": 1.0}


class Keypoints(NamedTuple):
    """The keypoints of one image."""

    frames: np.ndarray  # float16 (n, 4): row, col, sigma, and orientation in turns counter-clockwise
    signatures: np.ndarray
    choices: np.ndarray  # of centres, as `Vocabulary.encode` gives them


def scaled_shape(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    """Return the height and width of an image after scaling."""
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def working_gray(image: np.ndarray, size: int, n_threads: int) -> np.ndarray:
    """Return the luma (H, W, 1) of a canonical image, with at most the area of a square of side `size`."""
    side = math.sqrt(image.shape[0] * image.shape[1])
    enlargement = min(max(_SMALL_SIZE / side, 1), _MOST_ENLARGEMENT)
    scale = min(enlargement, size / side, _LONGEST_SIDE / max(image.shape[:2]))
    interpolation = "bicubic" if scale > 1 else "area"
    return resize(image[np.newaxis], scaled_shape(image.shape, scale), interpolation, n_threads, gray=True)[0]


def describe_gray(gray: np.ndarray, max_keypoints: int, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames and the descriptors of the strongest blobs."""
    detector = BlobDetector(max_keypoints=max_keypoints, **_BLOBS)
    peaks, degrees, descriptors = describe_block(detector, gray[np.newaxis], n_threads)
    return np.column_stack([peaks[:, [ROW, COL, SIGMA]], degrees / 360]), descriptors


def encode(frames: np.ndarray, descriptors: np.ndarray, vocabulary: Vocabulary) -> Keypoints:
    """Make keypoints compact."""
    choices, signatures = vocabulary.encode(descriptors)
    return Keypoints(frames.astype(np.float16), signatures, choices)
