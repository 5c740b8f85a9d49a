"""Painting placed images into one mosaic, with their exposures evened out."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from skimgfund._core.filters import resize
from skimgfund._core.geometry import apply_matrix, corners_of, resizing_matrix, warp
from skimgfund._core.threads import run_strips, run_tasks
from skimgfund.registration._stitching.mixing import finish_rows, mix_rows
from skimgfund.registration._stitching.seams import plan_blend

_SMALL_SIDE = 80  # of the copies on which exposures and seams are worked out
_SATURATED = 0.98
# White stays white, so highlights leave the line of the gain for one of these slopes. They were chosen by eye.
_BRIGHTENED_SLOPE = 2 / 3
_DARKENED_SLOPE = 3.0
# How much each gain is drawn towards 1, against one overlap. Without it, light that falls off one way in every tile
# would add up from one end of the mosaic to the other.
_GAIN_PRIOR = 0.01


class _Tile(NamedTuple):
    """An image's place among the small pixels, each of which is a square of the mosaic's."""

    corner: np.ndarray
    small: np.ndarray  # the image, warped to there; NaN around it

    def part(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return the small pixels between two corners."""
        (top, left), (bottom, right) = low - self.corner, high - self.corner
        return self.small[top:bottom, left:right]


def _from_window(corner: np.ndarray, step: int) -> np.ndarray:
    """Return the matrix to the mosaic from pixels of `step` a side that begin at its pixel `corner`."""
    top, left = corner + (step - 1) / 2
    return np.array([[step, 0, top], [0, step, left], [0, 0, 1]])


def _tile(image: np.ndarray, matrix: np.ndarray, step: int, small_shape: np.ndarray) -> _Tile:
    outline = apply_matrix(np.linalg.inv(matrix), corners_of(image.shape)) / step
    # A rim of one small pixel shows what the mosaic holds around the image.
    low = np.maximum(np.floor(outline.min(axis=0)).astype(int) - 1, 0)
    height, width = np.minimum(np.floor(outline.max(axis=0)).astype(int) + 2, small_shape) - low
    size = (math.ceil(image.shape[0] / step), math.ceil(image.shape[1] / step))
    to_reduced = resizing_matrix(image.shape, size) @ matrix @ _from_window(step * low, step)
    return _Tile(low, warp(resize(image[np.newaxis], size, "area")[0], to_reduced, (height, width), fill=np.nan))


def _log_ratios(first: _Tile, second: _Tile, white: float) -> np.ndarray | None:
    """Return how much brighter each channel of the second tile is where they overlap, or None if that is unknown."""
    low = np.maximum(first.corner, second.corner)
    high = np.minimum(first.corner + first.small.shape[:2], second.corner + second.small.shape[:2])
    if (high <= low).any():
        return None
    ours, theirs = first.part(low, high), second.part(low, high)
    is_usable = (np.maximum(ours, theirs).max(axis=2) < _SATURATED * white) & (
        ours.sum(axis=2) * theirs.sum(axis=2) > 0
    )
    if not is_usable.any():
        return None
    ours, theirs = ours[is_usable], theirs[is_usable]
    # The middle half of the ratios leaves out whatever moved.
    order = (theirs.sum(axis=1) / ours.sum(axis=1)).argsort()
    middle = order[len(order) // 4 : len(order) - len(order) // 4]
    our_sums, their_sums = ours[middle].sum(axis=0, dtype=float), theirs[middle].sum(axis=0, dtype=float)
    is_lit = (our_sums > 0) & (their_sums > 0)
    return np.log(np.divide(their_sums, our_sums, out=np.ones(len(is_lit)), where=is_lit))


def _gains(tiles: list[_Tile], pairs: list[tuple[int, int]], white: float) -> np.ndarray:
    """Return the gain (n, C) of each channel that makes the overlaps agree best. Their geometric mean is 1."""
    n_tiles = len(tiles)
    laplacian = sparse.lil_array(_GAIN_PRIOR * sparse.eye_array(n_tiles))
    excess = np.zeros((n_tiles, tiles[0].small.shape[2]))
    for first, second in pairs:
        if (ratios := _log_ratios(tiles[first], tiles[second], white)) is not None:
            for one, other, sign in ((first, second, 1), (second, first, -1)):
                laplacian[one, one] += 1
                laplacian[one, other] -= 1
                excess[one] += sign * ratios
    return np.exp(spsolve(laplacian.tocsc(), excess)).reshape(excess.shape).astype(np.float32)


def _tones(tile: _Tile, gains: np.ndarray, white: float) -> np.ndarray:
    """Return curves for `mix_rows` that bend where a gain would burn highlights out, or turn burnt ones grey."""
    peaks = np.fmax.reduce(tile.small, axis=(0, 1), initial=0)
    slopes = np.where(gains > 1, _BRIGHTENED_SLOPE, _DARKENED_SLOPE)
    knees = (1 - slopes) / (gains - slopes)  # where the two lines meet
    lifted = np.maximum(gains, 1) * peaks
    must_bend = (lifted > _SATURATED * white) & (peaks > knees)
    bends = np.divide(np.minimum(lifted, 1) - gains * peaks, peaks - knees, out=0 * gains, where=must_bend)
    return np.array([gains, knees, bends], np.float32)


def paint(
    images: list[np.ndarray],
    matrices: np.ndarray,
    pairs: list[tuple[int, int]],
    shape: tuple[int, int],
    n_threads: int,
    *,
    interpolation: str,
    fill: float,
) -> np.ndarray:
    """Return the float32 mosaic (*shape, C) of canonical images, added in their order.

    The matrices take the mosaic's pixels to theirs. Exposures are evened out over the overlaps of the listed `pairs`.
    """
    step = max(round(math.sqrt(np.median([math.prod(image.shape[:2]) for image in images])) / _SMALL_SIDE), 1)
    small_shape = -(-np.array(shape) // step)
    tiles = run_tasks(lambda k: _tile(images[k], matrices[k], step, small_shape), len(images), n_threads)
    # Integers end at black and white, and floats are in the user's own units.
    low, high = (0.0, 1.0) if all(image.dtype.kind == "u" for image in images) else (-math.inf, math.inf)
    all_gains = _gains(tiles, pairs, high)
    n_channels = images[0].shape[2]
    small_mosaic = _Tile(np.zeros(2, int), np.full((*small_shape, n_channels), np.nan, np.float32))
    mosaic = np.full((*shape, n_channels), np.nan, np.float32)
    for image, matrix, tile, gains in zip(images, matrices, tiles, all_gains, strict=True):
        height, width = tile.small.shape[:2]
        tones = _tones(tile, gains, high)
        toned = gains * tile.small + tones[2] * np.maximum(tile.small - tones[1], 0)
        plan = plan_blend(small_mosaic.part(tile.corner, tile.corner + tile.small.shape[:2]), toned)
        top, left = tile.corner.tolist()
        mix_rows(tile.small, tones, plan, small_mosaic.small, top, left, 0, height)
        size = (step * height, step * width)
        corner = step * tile.corner
        warped = warp(image, matrix @ _from_window(corner, 1), size, interpolation, n_threads, fill=np.nan)
        plan = resize(plan[np.newaxis], size, "bilinear", n_threads)[0]
        run_strips(partial(mix_rows, warped, tones, plan, mosaic, *corner.tolist()), size[0], n_threads, warped.size)
    run_strips(partial(finish_rows, mosaic.reshape(shape[0], -1), low, high, fill), shape[0], n_threads, mosaic.size)
    return mosaic
