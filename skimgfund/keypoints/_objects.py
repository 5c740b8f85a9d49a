"""Deciding which extrema of the Laplacian are blobs.

Matching wants well-placed ones, which Lowe's tests give. Counting wants objects. Those tests lose long ones, those at
the border and those at the ends of the range of scales, and they keep each bump of an outline. What marks an object is
the blurred image: it is level at the centre of one, and steep beside an edge.
"""

import math
from typing import Any

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.peaks import COL, IMAGE, PEAK_LENGTH, RESPONSE, ROW, SIGMA
from skimgfund.keypoints._extrema import (
    COL_SLOPE,
    GROWTH,
    IMAGE_ROUNDNESS,
    IS_SCALE_PEAK,
    PIXEL_COL,
    PIXEL_ROW,
    ROUNDNESS,
    ROW_SLOPE,
    ScaleTest,
)
from skimgfund.keypoints._frame import stands_out
from skimgfund.keypoints._laplacian import Layer
from skimgfund.keypoints._scale_space import Level

# Steepness is sigma times the slope of the blurred image, over the response. It is 0 at the centre of a symmetric
# object, 0.2 at the ends of a long one, and 1 beside a straight edge. The limits were chosen on half of the nuclei.
_LEVEL = 0.3
_NOT_AN_EDGE = 0.5
# The gap between two objects is level too, but is a saddle. An object is round, or at worst a ridge with some noise.
_NOT_A_SADDLE = -0.03
# The core of a blob is the connected area where the response passes this share of its peak. Two discs that touch
# have separate cores, and the two ends of an ellipse share one.
_CORE_SHARE = 0.72
# An object at the border merges with its mirror image, and peaks on the border itself. Its place is the centre of a
# wider core, which reaches nearly to its outline.
_BORDER_CORE_SHARE = 0.3
_CORE_REACH = 10.0  # sigmas; a core that runs further is a line
_ROUND_CORE_SPREAD = 0.34  # the deviation of a disc's core, in sigmas
_LONG = 3.0  # times a round one; a core at the border that is longer has run into a neighbour
# A long object has a peak near each end. Those of an ellipse of 3 to 1 have curvatures that differ by more than this.
_OVAL = 3.0
# A spot whose response is this much higher one scale down has under 0.6 times the sigma: a speck, below the range.
_TOO_SMALL = 1.2
# Two octaves sample a blob on different grids. If it lies midway between their scales, each could leave it to the
# other, so the coarser one is given the benefit of this much doubt.
_OCTAVE_SLACK = 1.02
# Mirrored at the border, uneven lighting forms a ridge, whose response grows by 1.26 a scale until sigma nears a
# third of the image. An object's response levels off at its own size.
_RAMP_GROWTH = 1.2
_RAMP_SIGMAS_PER_SIDE = 5.0


@exact_helper
def _least_roundness(edge_ratio: float) -> float:
    """Return the roundness of a peak whose principal curvatures differ by this factor."""
    return edge_ratio / (edge_ratio + 1) ** 2


@exact_helper
def _on_border(row: Any, col: Any, level: Level) -> Any:
    """Tell whether a pixel, or each of an array of them, lies on the border of a level."""
    _, height, width = level.planes.shape
    return (row == 0) | (row == height - 1) | (col == 0) | (col == width - 1)


@exact_helper
def _may_be_lighting(bordering: np.ndarray, level: Level) -> bool:
    _, height, width = level.planes.shape
    is_wide = _RAMP_SIGMAS_PER_SIDE * level.sigma > level.spacing * min(height, width)
    return is_wide or bordering[GROWTH] > _RAMP_GROWTH


def _as_blobs(candidates: np.ndarray, level: Level) -> np.ndarray:
    """Return candidates as peaks in the coordinates of the image."""
    blobs = candidates[:, :PEAK_LENGTH].copy()
    blobs[:, ROW] = level.origin[0] + level.spacing * blobs[:, ROW]
    blobs[:, COL] = level.origin[1] + level.spacing * blobs[:, COL]
    blobs[:, SIGMA] *= level.sigma
    return blobs


def choose_extrema(candidates: np.ndarray, level: Level, edge_ratio: float) -> np.ndarray:
    """Return the candidates that peak in scale, off the border, and not along an edge (Lowe, 2004)."""
    is_round = candidates[:, ROUNDNESS] > _least_roundness(edge_ratio)
    on_border = _on_border(candidates[:, PIXEL_ROW], candidates[:, PIXEL_COL], level)
    chosen = (candidates[:, IS_SCALE_PEAK] > 0) & ~on_border & is_round
    return _as_blobs(candidates[chosen], level)


@exact_helper
def _measure_core(
    candidate: np.ndarray, level: Level, share: float, seen: np.ndarray, queue: np.ndarray
) -> tuple[float, float, float]:
    """Flood a candidate's core. Return its centre, and how many times as long as a round blob's core it is.

    That is infinite if the core is a line: if it goes beyond its reach, or crosses the whole image. `seen` is a clear
    square of that reach around the candidate, and `queue` has room for the row and col of each of its pixels.
    """
    plane = level.planes[np.int64(candidate[IMAGE])]
    height, width = plane.shape
    reach = len(seen) // 2
    first_row = np.int64(candidate[PIXEL_ROW])
    first_col = np.int64(candidate[PIXEL_COL])
    peak = plane[first_row, first_col]
    queue[0, 0] = 0
    queue[0, 1] = 0
    seen[reach, reach] = True
    n_queued = 1
    n_done = 0
    top = bottom = left = right = 0
    total = row_sum = col_sum = row_squares = col_squares = products = 0.0
    while n_done < n_queued and bottom - top < reach and right - left < reach:
        row = queue[n_done, 0]
        col = queue[n_done, 1]
        n_done += 1
        weight = plane[first_row + row, first_col + col] / peak - share
        total += weight
        row_sum += weight * row
        col_sum += weight * col
        row_squares += weight * row * row
        col_squares += weight * col * col
        products += weight * row * col
        for next_row, next_col in ((row - 1, col), (row, col - 1), (row, col + 1), (row + 1, col)):
            if not (0 <= first_row + next_row < height and 0 <= first_col + next_col < width):
                continue
            if seen[reach + next_row, reach + next_col]:
                continue
            if plane[first_row + next_row, first_col + next_col] / peak > share:
                seen[reach + next_row, reach + next_col] = True
                queue[n_queued, 0] = next_row
                queue[n_queued, 1] = next_col
                n_queued += 1
                top = next_row if next_row < top else top
                bottom = next_row if next_row > bottom else bottom
                left = next_col if next_col < left else left
                right = next_col if next_col > right else right
    for k in range(n_queued):
        seen[reach + queue[k, 0], reach + queue[k, 1]] = False
    mean_row = row_sum / total
    mean_col = col_sum / total
    row_variance = row_squares / total - mean_row * mean_row
    col_variance = col_squares / total - mean_col * mean_col
    gap = math.hypot(row_variance - col_variance, 2 * (products / total - mean_row * mean_col))
    is_line = n_done < n_queued or bottom - top == height - 1 or right - left == width - 1
    deviation = math.inf if is_line else math.sqrt(abs(row_variance + col_variance + gap) / 2)
    return first_row + mean_row, first_col + mean_col, deviation / (_ROUND_CORE_SPREAD * (level.sigma / level.spacing))


def object_test(level: Level, is_first: bool, is_last: bool, starts_octave: bool) -> ScaleTest:
    """Return the test for a layer's candidates. At the ends of the range, objects need not peak in scale."""
    slack = _OCTAVE_SLACK if starts_octave else 1.0
    finer_limit = slack
    if is_first:
        finer_limit = math.inf if is_last else _TOO_SMALL
    return ScaleTest(slack, finer_limit, math.inf if is_last else 1.0, _LEVEL * level.spacing / level.sigma)


@exact_kernel
def _find_objects(
    candidates: np.ndarray,
    level: Level,
    blurred: np.ndarray,
    gray: np.ndarray,
    edge_ratio: float,
    seen: np.ndarray,
    queue: np.ndarray,
    is_object: np.ndarray,
) -> None:
    """Set `is_object` for the candidates that are, and move long ones and cut ones to their centres."""
    least_roundness = _least_roundness(min(_OVAL, edge_ratio))
    for i in range(len(candidates)):
        candidate = candidates[i]
        slope = math.hypot(candidate[ROW_SLOPE], candidate[COL_SLOPE]) / level.spacing
        steepness = level.sigma * slope / abs(candidate[RESPONSE])
        if not (steepness < _NOT_AN_EDGE and candidate[IMAGE_ROUNDNESS] > _NOT_A_SADDLE):
            continue
        image = np.int64(candidate[IMAGE])
        on_border = _on_border(candidate[PIXEL_ROW], candidate[PIXEL_COL], level)
        if on_border and (
            _may_be_lighting(candidate, level) or not stands_out(candidate, level, blurred[image], gray[image])
        ):
            continue
        is_object[i] = True
        if on_border or not candidate[ROUNDNESS] > least_roundness:
            candidate[ROW], candidate[COL], elongation = _measure_core(candidate, level, _CORE_SHARE, seen, queue)
            is_object[i] = elongation < edge_ratio
        if on_border and is_object[i]:
            row, col, elongation = _measure_core(candidate, level, _BORDER_CORE_SHARE, seen, queue)
            if elongation < _LONG:
                candidate[ROW], candidate[COL] = row, col


def choose_objects(candidates: np.ndarray, layer: Layer, gray: np.ndarray, edge_ratio: float) -> np.ndarray:
    """Return the candidates that are objects in the images `gray`. Long ones and cut ones move to their centres."""
    level = layer.level
    reach = math.ceil(_CORE_REACH * (level.sigma / level.spacing))
    seen = np.zeros((2 * reach + 1, 2 * reach + 1), bool)
    queue = np.empty((seen.size, 2), np.int64)
    is_object = np.zeros(len(candidates), bool)
    _find_objects(candidates, level, read_only(layer.blurred), read_only(gray), edge_ratio, seen, queue, is_object)
    return _as_blobs(candidates[is_object], level)
