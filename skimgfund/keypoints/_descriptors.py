"""An orientation and a histogram of gradients for each keypoint, in the manner of Lowe (2004).

Saved vocabularies and indexes depend on every number here.
"""

import math
from functools import partial

import numpy as np

from skimgfund._core.geometry import center_of, similarity_transform, warp_block
from skimgfund._core.threads import run_strips
from skimgfund._kernels.gradients import pool_gradient_channels, split_by_orientation
from skimgfund._kernels.jit import kernel
from skimgfund._kernels.peaks import COL, IMAGE, ROW, SIGMA, vertex
from skimgfund._kernels.pixels import to_gray
from skimgfund._kernels.rows import normalize_rows
from skimgfund.keypoints._scale_space import Level, descend_to

# These five are Lowe's.
_CELLS = 4  # along each side of the descriptor
_CELL_SIGMAS = 3.0  # a cell's side
_ORIENTATIONS = 8
_COMPASS_BINS = 36
_CLIP = 0.2
DESCRIPTOR_LENGTH = _CELLS * _CELLS * _ORIENTATIONS

# These were chosen on the Oxford sequences.
_PATCH = 20  # samples across the descriptor's patch
_COMPASS = 17  # samples, one sigma apart, across the patch that gives the orientation
_COMPASS_SPREAD = 3.0  # the deviation of that patch's weights, in samples
_COMPASS_SMOOTHINGS = 4
_BLUR = 0.75  # of the image that patches are read from, in sigmas
_LEVELS_PER_OCTAVE = 3

_AT_ONCE = 256  # keypoints whose patches stay in cache together


def _bell(count: int, sigma: float) -> np.ndarray:
    profile = np.exp(-0.5 * ((np.arange(count) - (count - 1) / 2) / sigma) ** 2)
    return np.outer(profile, profile).astype(np.float32)


_COMPASS_WEIGHTS = _bell(_COMPASS - 2, _COMPASS_SPREAD)
_CELL_WEIGHTS = _bell(_CELLS, _CELLS / 2)[..., np.newaxis]


@kernel
def _find_orientations(
    patches: np.ndarray, bins: np.ndarray, shares: np.ndarray, votes: np.ndarray, out: np.ndarray
) -> None:
    """Write the angle at which the smoothed histogram of each patch's gradients peaks. `votes` has one spare bin."""
    for i in range(len(patches)):
        patch = patches[i]
        for k in range(_COMPASS_BINS + 1):
            votes[k] = 0
        for row in range(_COMPASS - 2):
            split_by_orientation(patch[row, 1:], patch[row + 1], patch[row + 2, 1:], _COMPASS_BINS, True, bins, shares)
            for x in range(_COMPASS - 2):
                votes[bins[x]] += _COMPASS_WEIGHTS[row, x] * shares[0, x]
                votes[bins[x] + 1] += _COMPASS_WEIGHTS[row, x] * shares[1, x]
        votes[0] += votes[_COMPASS_BINS]
        for _ in range(_COMPASS_SMOOTHINGS):
            # Each bin becomes the sum of three, round the circle.
            before = votes[_COMPASS_BINS - 1]
            votes[_COMPASS_BINS] = votes[0]
            for k in range(_COMPASS_BINS):
                here = votes[k]
                votes[k] = before + here + votes[k + 1]
                before = here
        best = 0
        for k in range(_COMPASS_BINS):
            if votes[k] > votes[best]:
                best = k
        offset = vertex(votes[(best - 1) % _COMPASS_BINS], votes[best], votes[(best + 1) % _COMPASS_BINS])
        # The bins run clockwise as displayed.
        out[i] = -(best + offset) * 360 / _COMPASS_BINS


def _read_patches(level: Level, peaks: np.ndarray, side: int, spacing: float, angles: np.ndarray | float) -> np.ndarray:
    """Return square patches (n, side, side, 1) around the peaks, with samples `spacing` of their sigmas apart."""
    centers = (peaks[:, ROW : COL + 1] - level.origin) / level.spacing
    matrices = similarity_transform(spacing / level.spacing * peaks[:, SIGMA], angles, center_of((side, side)), centers)
    return warp_block(level.planes[..., np.newaxis], matrices, (side, side), sources=peaks[:, IMAGE].astype(np.int64))


def _describe_strip(
    level: Level, peaks: np.ndarray, find_angles: bool, angles: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    room = (np.empty(_COMPASS - 2, np.uint32), np.empty((2, _COMPASS - 2), np.float32), np.empty(_COMPASS_BINS + 1))
    for first in range(start, stop, _AT_ONCE):
        part = slice(first, min(first + _AT_ONCE, stop))
        if find_angles:
            upright = _read_patches(level, peaks[part], _COMPASS, 1.0, 0.0)
            _find_orientations(upright.reshape(-1, _COMPASS, _COMPASS), *room, angles[part])
        patches = _read_patches(level, peaks[part], _PATCH, _CELL_SIGMAS * _CELLS / _PATCH, angles[part])
        pool_gradient_channels(patches, True, out[part], 0, _CELLS)


def _level_numbers(sigmas: np.ndarray | float) -> np.ndarray:
    return np.rint(_LEVELS_PER_OCTAVE * np.log2(sigmas)).astype(int)


def describe_keypoints(
    block: np.ndarray,
    peaks: np.ndarray,
    least_sigma: float,
    magnification: float,
    n_threads: int,
    orientations: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each peak's orientation, in degrees counter-clockwise as displayed, and its descriptor.

    A descriptor covers `magnification` times its peak's sigma. Given `orientations` are used in place of those found.
    """
    lowest = int(_level_numbers(magnification * least_sigma))
    heights = np.maximum(_level_numbers(magnification * peaks[:, SIGMA]) - lowest, 0)
    order = np.argsort(heights, kind="stable")
    peaks = peaks[order]
    peaks[:, SIGMA] *= magnification
    angles = np.empty(len(peaks)) if orientations is None else orientations[order]
    histograms = np.empty((len(peaks), _CELLS, _CELLS, _ORIENTATIONS), np.float32)
    level = Level(to_gray(block))
    start = 0
    # No level is skipped, so that a descriptor does not depend on which other peaks there are.
    for number, count in enumerate(np.bincount(heights).tolist(), lowest):
        level = descend_to(level, _BLUR * math.pow(2, number / _LEVELS_PER_OCTAVE), n_threads)
        part = slice(start, start + count)
        task = partial(_describe_strip, level, peaks[part], orientations is None, angles[part], histograms[part])
        run_strips(task, count, n_threads, count * (_COMPASS**2 + _PATCH**2))
        start += count
    histograms *= _CELL_WEIGHTS
    back = np.argsort(order)
    rows = normalize_rows(histograms.reshape(-1, DESCRIPTOR_LENGTH)[back], "l2")
    # Clipping keeps one strong edge from ruling; roots make Euclidean distance the Hellinger distance.
    return angles[back] % 360, normalize_rows(rows.clip(0, _CLIP, out=rows), "hellinger")
