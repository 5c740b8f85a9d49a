"""Searching for tilted objects, by turning the image until they are upright."""

import math

import numpy as np

from skimgfund._core.geometry import warp_block
from skimgfund._core.parameters import Rule, number
from skimgfund.detection._boxes import centres

_MOST_ANGLES = 360


def _are_angles(value: object) -> bool:
    is_vector = isinstance(value, tuple | list | range) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_vector and 0 < len(value) <= _MOST_ANGLES and all(map(number(-360, 360).accepts, value))  # type: ignore[arg-type,call-overload]


ANGLES = Rule(_are_angles, f"a list of 1 to {_MOST_ANGLES} angles in degrees, from -360 to 360")


def _rotation(degrees: float) -> np.ndarray:
    """Return the matrix that turns a (row, col) offset counter-clockwise, as the picture is seen."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


def straightened(image: np.ndarray, degrees: float, n_threads: int) -> np.ndarray:
    """Turn a canonical image so that objects with this tilt are upright. The frame grows to hold all of it."""
    if degrees % 90 == 0:
        return np.ascontiguousarray(np.rot90(image, -int(degrees // 90)))
    rotation = _rotation(degrees)
    height, width = np.ceil(np.abs(rotation) @ image.shape[:2]).astype(int)
    matrix = np.eye(3)
    matrix[:2, :2] = rotation
    matrix[:2, 2] = np.subtract(image.shape[:2], 1) / 2 - rotation @ [(height - 1) / 2, (width - 1) / 2]
    return warp_block(image[np.newaxis], matrix[np.newaxis], (height, width), n_threads=n_threads)[0]


def tilted_back(
    boxes: np.ndarray, degrees: float, straight_shape: tuple[int, ...], shape: tuple[int, ...]
) -> np.ndarray:
    """Bring boxes from a `straightened` image to the image itself, and drop those that lie in the added corners."""
    if degrees == 0:
        return boxes
    rotation = _rotation(degrees)
    middles = (centres(boxes) - np.divide(straight_shape[:2], 2)) @ rotation.T + np.divide(shape[:2], 2)
    # The upright box around the ellipse that the turned box holds. That around its corners would be loose.
    sides = np.sqrt(boxes[:, 2:4] ** 2 @ rotation.T**2)
    is_inside = ((middles >= 0) & (middles <= shape[:2])).all(axis=1)
    return np.column_stack([middles - sides / 2, sides, boxes[:, 4:]])[is_inside]
