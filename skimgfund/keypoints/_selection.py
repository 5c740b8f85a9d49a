"""Choosing among the peaks of a block of images: the strongest, and none too near a stronger one."""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.peaks import COL, IMAGE, RESPONSE, ROW, SIGMA


@exact_helper
def _covered_share(distance: float, a: float, b: float) -> float:
    """Return how much of the smaller of two discs lies inside the other."""
    if distance >= a + b:
        return 0.0
    if distance <= abs(a - b):
        return 1.0
    area = 0.0
    for near, far in ((a, b), (b, a)):
        angle = np.arccos(min(max((distance**2 + near**2 - far**2) / (2 * distance * near), -1.0), 1.0))
        area += near**2 * (angle - np.sin(2 * angle) / 2)
    return area / (np.pi * min(a, b) ** 2)


@exact_helper
def _clash(a: np.ndarray, b: np.ndarray, min_distance: float, overlap: float) -> bool:
    distance = np.sqrt((a[ROW] - b[ROW]) ** 2 + (a[COL] - b[COL]) ** 2)
    if distance < min_distance:
        return True
    comparable = overlap < 1 and a[RESPONSE] * b[RESPONSE] > 0
    return comparable and _covered_share(distance, 2**0.5 * a[SIGMA], 2**0.5 * b[SIGMA]) > overlap


@exact_kernel
def _thin_out(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    """Choose up to `limit` of one image's peaks, which come strongest first, so that no two clash.

    Two clash when nearer than `min_distance`, or when they have one sign and more than `overlap` of the
    smaller's disc, of radius sigma * sqrt(2), lies in the other's.
    """
    height = width = 1.0
    for peak in peaks:
        height, width = max(height, peak[ROW] + 1), max(width, peak[COL] + 1)
    side = max(np.sqrt(height * width / max(len(peaks), 1)), 1.0)
    n_rows, n_cols = int(height / side) + 1, int(width / side) + 1
    heads, links = np.full(n_rows * n_cols, -1, np.int32), np.empty(len(peaks), np.int32)
    for i, peak in enumerate(peaks):
        cell = int(peak[ROW] / side) * n_cols + int(peak[COL] / side)
        links[i], heads[cell] = heads[cell], i
    alive, count = np.ones(len(peaks), np.bool_), 0
    for i, peak in enumerate(peaks):
        alive[i] &= count < limit
        # A peak sees all smaller ones that it clashes with: first it yields to those kept, then it ousts the rest.
        reach = min(max(min_distance, 2**1.5 * peak[SIGMA] * (overlap < 1)), height + width)
        for ousting in (False, True):
            if not alive[i]:
                break
            for row in range(max(int((peak[ROW] - reach) / side), 0), min(int((peak[ROW] + reach) / side) + 1, n_rows)):
                for col in range(
                    max(int((peak[COL] - reach) / side), 0), min(int((peak[COL] + reach) / side) + 1, n_cols)
                ):
                    j = heads[row * n_cols + col]
                    while j >= 0:
                        if j != i and alive[j] and (j > i) == ousting and _clash(peak, peaks[j], min_distance, overlap):
                            alive[max(i, j)] = False
                        j = links[j]
        count += alive[i]
    return alive


@exact_kernel
def _thin_out_each(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    alive, first = np.empty(len(peaks), np.bool_), 0
    for stop in range(1, len(peaks) + 1):
        if stop == len(peaks) or peaks[stop, IMAGE] != peaks[first, IMAGE]:
            for i, is_kept in enumerate(_thin_out(peaks[first:stop], min_distance, overlap, limit)):
                alive[first + i] = is_kept
            first = stop
    return alive


def first_of_image(peaks: np.ndarray) -> np.ndarray:
    """For each of the peaks, which are in order of image, return where those of its image begin."""
    return peaks[:, IMAGE].searchsorted(peaks[:, IMAGE])


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sort whole keys under 2**31 together with their positions, which is many times faster than a stable `argsort`."""
    return np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & (2**32 - 1)


def strongest_peaks(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    """Return up to `limit` peaks of each image that do not clash, in order of image and then of strength."""
    # Positive floats sort as their bits do.
    order = _stable_order(np.iinfo(np.int32).max - np.abs(peaks[:, RESPONSE]).astype(np.float32).view(np.int32))
    if peaks[:, IMAGE].any():
        order = order[_stable_order(peaks[order, IMAGE])]
    peaks = peaks.take(order, axis=0)
    if min_distance > 0 or overlap < 1:
        return peaks[_thin_out_each(peaks, min_distance, overlap, limit)]
    return peaks if limit >= len(peaks) else peaks[np.arange(len(peaks)) - first_of_image(peaks) < limit]
