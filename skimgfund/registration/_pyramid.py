"""An image at several sizes, prepared for comparing its pixels with another's."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import halve, smooth
from skimgfund._core.geometry import resizing_matrix
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import read_only
from skimgfund.registration._spikes import NOISE_BLOCK, fill_noise_variances, remove_spikes

# The blur of each level, in its own pixels. Less leaves noise and the errors of interpolation; more loses precision.
_SIGMA = 1.1
_ADDED_SIGMA = math.sqrt(0.75) * _SIGMA  # Halving leaves a quarter of the variance.
SMALLEST_SIDE = 12  # A narrower level has no room for a cell inside its border.
_FEWEST_LEVELS = 3
_COARSEST_PIXELS = 2**13
_FROM_HALF = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
_TO_BLOCKS = np.diag([1 / NOISE_BLOCK, 1 / NOISE_BLOCK, 1])
_TO_HALF = np.linalg.inv(_FROM_HALF)


class Level(NamedTuple):
    """A blurred grey plane. Its outermost pixels are NaN, and so is all that a warp reads from beyond them."""

    plane: np.ndarray
    to_original: np.ndarray
    from_original: np.ndarray
    spacing: float  # the side of a pixel, in pixels of the original
    noise: np.ndarray  # the mean squared gradient that noise alone would give, on a coarse grid over the plane
    to_noise: np.ndarray  # from the original to that grid


class Pyramid(NamedTuple):
    """The levels of an image, each half the size of the one before. A tiny image has none."""

    levels: list[Level]
    shape: tuple[int, ...]  # of the original

    def nearest(self, spacing: float) -> int:
        """Return the number of the level whose pixels are closest to this size."""
        number = round(math.log2(spacing / self.levels[0].spacing))
        return min(max(number, 0), len(self.levels) - 1)


def shift_between(ours: Level, theirs: Level, down: float, across: float) -> np.ndarray:
    """Return the translation between two originals for a shift between levels of theirs.

    Levels of reduced copies may differ a little in scale, so the shift is taken in the middle of their overlap.
    """
    middle = [
        (max(-shift, 0) + min(our_side, their_side - shift)) / 2
        for shift, our_side, their_side in zip((down, across), ours.plane.shape, theirs.plane.shape, strict=True)
    ]
    matrix = np.eye(3)
    matrix[:, 2] += theirs.to_original @ (middle[0] + down, middle[1] + across, 1) - ours.to_original @ (*middle, 1)
    return matrix


def _halved(plane: np.ndarray, n_threads: int = 1) -> np.ndarray:
    height, width = plane.shape
    even = plane[: height // 2 * 2, : width // 2 * 2]
    return halve(even[np.newaxis, ..., np.newaxis], "area", n_threads)[0, ..., 0]


def _gradient_noise(number: int) -> float:
    """Return the mean squared gradient, by central differences, that white noise of variance 1 leaves in a level."""
    return 0.25**number * (1 - math.exp(-1 / _SIGMA**2)) / (4 * math.pi * _SIGMA**2)


def build_pyramid(gray: np.ndarray, shape: tuple[int, ...], n_threads: int) -> Pyramid:
    """Make the pyramid of a float32 plane, which may be a reduced copy of an original of this shape."""
    if min(gray.shape) < SMALLEST_SIDE:
        return Pyramid([], shape)
    plane = np.empty_like(gray, order="C")
    run_strips(partial(remove_spikes, read_only(gray), plane), len(plane), n_threads, plane.size)
    variances = np.empty((plane.shape[0] // NOISE_BLOCK, plane.shape[1] // NOISE_BLOCK), np.float32)
    fill_noise_variances(plane, np.empty(plane.shape[1], np.float32), variances)
    variances = smooth(variances, 1.0)
    to_original = resizing_matrix(gray.shape, shape)
    from_original = resizing_matrix(shape, gray.shape)
    spacing = math.sqrt(to_original[0, 0] * to_original[1, 1])
    levels: list[Level] = []
    while True:
        blurred = smooth(plane, _ADDED_SIGMA if levels else _SIGMA, n_threads)
        noise = variances * np.float32(_gradient_noise(len(levels)))
        levels.append(Level(blurred, to_original, from_original, spacing, noise, _TO_BLOCKS @ from_original))
        is_enough = len(levels) >= _FEWEST_LEVELS and blurred.size <= _COARSEST_PIXELS
        if is_enough or min(blurred.shape) < 2 * SMALLEST_SIDE:
            break
        plane = _halved(blurred, n_threads)
        variances = _halved(variances)
        to_original = to_original @ _FROM_HALF
        from_original = _TO_HALF @ from_original
        spacing *= 2
    for level in levels:
        level.plane[0] = level.plane[-1] = level.plane[:, 0] = level.plane[:, -1] = np.nan
    return Pyramid(levels, shape)
