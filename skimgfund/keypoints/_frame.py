"""Telling an object that the frame cuts from ground that only the filters' mirror encloses.

Filters see an image mirrored at its frame. A cut object then looks whole, but so does the gap between any object and
its mirror images. The frame's own pixels show which it is: an object stands out from them, and a gap does not.
"""

import math

import numpy as np

from skimgfund._kernels.jit import exact_helper
from skimgfund._kernels.peaks import RESPONSE
from skimgfund.keypoints._extrema import PIXEL_COL, PIXEL_ROW
from skimgfund.keypoints._scale_space import Level

# These were chosen on half of the fluorescent and of the stained nuclei, and on drawn shapes.
_REACH = 4.0  # sigmas along the frame, each way; a disc ends at 1.4
_LEAST_CONTRAST = 0.5  # over the response; the centre of a disc has 0.7
_LEAST_GROUND = 1 / 8  # the share of that stretch that must be ground; the object and its neighbours may cover the rest
_N_SAMPLES = 32


@exact_helper
def _in_image(place: int, size: int, origin: float, spacing: float, last: int) -> float:
    """Return where a layer's row or column lies in the image. The outermost ones stand for the frame."""
    if place == 0:
        return 0.0
    return float(last) if place == size - 1 else origin + spacing * place


@exact_helper
def _on_frame(image: np.ndarray, distance: float) -> float:
    """Return the pixel that lies this far clockwise along the frame from the top left corner."""
    bottom = image.shape[0] - 1
    right = image.shape[1] - 1
    steps = math.floor(distance + 0.5) % (2 * (bottom + right))
    if steps <= right + bottom:
        return image[max(steps - right, 0), min(steps, right)]
    steps_back = 2 * (bottom + right) - steps
    return image[min(steps_back, bottom), max(steps_back - bottom, 0)]


@exact_helper
def stands_out(candidate: np.ndarray, level: Level, blurred: np.ndarray, gray: np.ndarray) -> bool:
    """Tell whether enough of an image's frame is darker than a bright candidate beside it, or brighter than a dark."""
    n_rows, n_cols = blurred.shape
    row = np.int64(candidate[PIXEL_ROW])
    col = np.int64(candidate[PIXEL_COL])
    distance = _in_image(row, n_rows, level.origin[0], level.spacing, gray.shape[0] - 1)
    distance += _in_image(col, n_cols, level.origin[1], level.spacing, gray.shape[1] - 1)
    if row > 0 and col < n_cols - 1:
        distance = -distance  # The left and the bottom side are reached anticlockwise.
    n_ground = 0
    for sample in range(_N_SAMPLES):
        offset = _REACH * level.sigma * (2 * sample / (_N_SAMPLES - 1) - 1)
        contrast = blurred[row, col] - _on_frame(gray, distance + offset)
        n_ground += contrast / candidate[RESPONSE] > _LEAST_CONTRAST
    return n_ground / _N_SAMPLES >= _LEAST_GROUND
