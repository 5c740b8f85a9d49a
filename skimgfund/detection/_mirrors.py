"""Mirror images as further examples, where the objects show that they face both ways."""

import numpy as np

from skimgfund.detection._boxes import ACROSS, DOWN
from skimgfund.detection._features import Features

_ONE_WAY = 0.85  # if this share of the objects face the same way, their mirror images may be something else
_LEAST_OBJECTS = 5  # fewer cannot tell


def free_directions(features: Features, patches: np.ndarray) -> list[int]:
    """Return those of `DOWN` and `ACROSS` in which the objects' mirror images are objects just as well."""
    if len(patches) < _LEAST_OBJECTS:
        return []
    rows = features.rows(patches)

    def share_facing_alike(direction: int) -> float:
        differences = rows - features.rows(np.flip(patches, 1 + direction))
        of_the_others = differences.sum(axis=0) - differences
        return float(np.mean((differences * of_the_others).sum(axis=1) > 0))

    return [direction for direction in (ACROSS, DOWN) if share_facing_alike(direction) < _ONE_WAY]


def mirror_in_turn(patches: np.ndarray, directions: list[int]) -> np.ndarray:
    """Mirror patches (n, ..., H, W, C) in place, in each combination in turn. Return their moves' signs (n, 4)."""
    signs = np.ones((len(patches), 4))
    for bit, direction in enumerate(directions):
        is_mirrored = np.arange(len(patches)) // 2**bit % 2 == 1
        patches[is_mirrored] = np.flip(patches[is_mirrored], direction - 3)
        signs[is_mirrored, direction] = -1
    return signs
