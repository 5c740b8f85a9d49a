"""Choosing among the peaks of a block of images: the strongest, and none too near a stronger one."""

import math

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.peaks import COL, IMAGE, RESPONSE, ROW, SIGMA

RADIUS_PER_SIGMA = math.sqrt(2)  # of the disc to which the Laplacian responds most


@exact_helper
def _segment_area(distance: float, radius: float, other_radius: float) -> float:
    """Return the area of a disc that lies beyond the chord in which another disc's outline cuts its own."""
    cosine = (distance * distance + radius * radius - other_radius * other_radius) / (2 * distance * radius)
    if not abs(cosine) < 1:
        return 0.0 if cosine > 0 else math.pi * radius * radius
    return radius * radius * (math.acos(cosine) - cosine * math.sqrt(1 - cosine * cosine))


@exact_helper
def _clash(peaks: np.ndarray, stronger: int, weaker: int, min_distance: float, overlap: float) -> bool:
    """Tell whether a peak rules out a weaker one."""
    strong = peaks[stronger]
    weak = peaks[weaker]
    down = strong[ROW] - weak[ROW]
    across = strong[COL] - weak[COL]
    squared_distance = down * down + across * across
    radius = RADIUS_PER_SIGMA * strong[SIGMA]
    weak_radius = RADIUS_PER_SIGMA * weak[SIGMA]
    if squared_distance > max(min_distance, radius + weak_radius) ** 2:  # as most pairs are
        return False
    distance = math.sqrt(squared_distance)
    if distance < min_distance:
        return True
    if overlap >= 1 or strong[RESPONSE] * weak[RESPONSE] <= 0:
        return False
    if distance <= abs(radius - weak_radius):
        return True
    if distance >= radius + weak_radius:
        return False
    shared = _segment_area(distance, radius, weak_radius) + _segment_area(distance, weak_radius, radius)
    smaller = radius if radius < weak_radius else weak_radius
    return shared > overlap * math.pi * smaller * smaller


@exact_kernel
def _suppress(
    peaks: np.ndarray,
    reaches: np.ndarray,
    min_distance: float,
    overlap: float,
    limit: int,
    side: float,
    heads: np.ndarray,
    links: np.ndarray,
    losers: np.ndarray,
    alive: np.ndarray,
) -> None:
    """Clear `alive` for each peak that clashes with a stronger one that is kept, and for those past an image's limit.

    The peaks are sorted into square cells of `side`. Each cell is a linked list that starts in `heads` (n, rows, cols).
    A peak's reach covers every clash with a peak no larger than itself, so each clash is seen from one side at least.
    """
    _, n_rows, n_cols = heads.shape
    for i in range(len(peaks)):
        cell = (np.int64(peaks[i, IMAGE]), np.int64(peaks[i, ROW] / side), np.int64(peaks[i, COL] / side))
        links[i] = heads[cell]
        heads[cell] = i
    n_kept = 0
    for i in range(len(peaks)):
        if i > 0 and peaks[i, IMAGE] != peaks[i - 1, IMAGE]:
            n_kept = 0
        if n_kept == limit:
            alive[i] = False
        if not alive[i]:
            continue
        image = np.int64(peaks[i, IMAGE])
        top = np.int64((peaks[i, ROW] - reaches[i]) / side)
        left = np.int64((peaks[i, COL] - reaches[i]) / side)
        bottom = np.int64((peaks[i, ROW] + reaches[i]) / side)
        right = np.int64((peaks[i, COL] + reaches[i]) / side)
        n_losers = 0
        for row in range(top if top > 0 else 0, bottom + 1 if bottom < n_rows else n_rows):
            for col in range(left if left > 0 else 0, right + 1 if right < n_cols else n_cols):
                j = heads[image, row, col]
                while j >= 0 and alive[i]:
                    if (
                        j != i
                        and alive[j]
                        and _clash(peaks, i if i < j else j, j if i < j else i, min_distance, overlap)
                    ):
                        if j < i:
                            alive[i] = False
                        losers[n_losers] = j
                        n_losers += 1
                    j = links[j]
        # Only a peak that no stronger one rules out may rule out the weaker ones.
        if alive[i]:
            for k in range(n_losers):
                alive[losers[k]] = False
        n_kept += alive[i]


def _non_maximum_suppression(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    """Return which of the sorted peaks are kept when each, from the strongest on, rules out those it clashes with."""
    n_images = int(peaks[-1, IMAGE]) + 1
    height = peaks[:, ROW].max() + 1
    width = peaks[:, COL].max() + 1
    side = max(math.sqrt(n_images * height * width / len(peaks)), 1.0)  # about one peak a cell
    heads = np.full((n_images, int(height / side) + 1, int(width / side) + 1), -1, np.int32)
    reaches = np.full(len(peaks), min(min_distance, height + width))
    if overlap < 1:
        reaches = np.maximum(reaches, 2 * RADIUS_PER_SIGMA * peaks[:, SIGMA])
    alive = np.ones(len(peaks), bool)
    links, losers = np.empty((2, len(peaks)), np.int32)
    _suppress(peaks, reaches, min_distance, overlap, limit, side, heads, links, losers, alive)
    return alive


def first_of_image(peaks: np.ndarray) -> np.ndarray:
    """For each of the peaks, which are in order of image, return where those of its image begin."""
    return peaks[:, IMAGE].searchsorted(peaks[:, IMAGE])


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sort whole keys under 2**31 together with their positions, which is many times faster than a stable `argsort`."""
    keys_and_positions = keys.astype(np.int64) << 32 | np.arange(len(keys))
    return np.sort(keys_and_positions) & (2**32 - 1)


def strongest_peaks(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    """Return up to `limit` peaks of each image that do not clash, in order of image and then of strength.

    Two clash when they are nearer than `min_distance`. With an `overlap` under 1, blobs of one sign also clash when
    more than that share of the smaller lies inside the other.
    """
    # Positive floats sort as their bits do.
    strength_bits = np.abs(peaks[:, RESPONSE]).astype(np.float32).view(np.int32)
    order = _stable_order(2**31 - 1 - strength_bits)
    is_one_image = not peaks[:, IMAGE].any()
    if not is_one_image:
        order = order[_stable_order(peaks[order, IMAGE])]
    if len(peaks) > 1 and (min_distance > 0 or overlap < 1):
        peaks = peaks.take(order, axis=0)
        return peaks.compress(_non_maximum_suppression(peaks, min_distance, overlap, limit), axis=0)
    if is_one_image or limit >= len(peaks):
        return peaks.take(order[:limit], axis=0)
    peaks = peaks.take(order, axis=0)
    ranks = np.arange(len(peaks)) - first_of_image(peaks)
    return peaks.compress(ranks < limit, axis=0)
