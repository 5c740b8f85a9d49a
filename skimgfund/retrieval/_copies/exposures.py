"""Telling two shots from a fixed camera, in which nothing has moved, from two copies of one shot."""

import math

import numpy as np
from scipy import fft

from skimgfund._core.geometry import apply_matrix
from skimgfund._core.scale import white_of
from skimgfund.retrieval._copies.check import TILE, Picture, luma
from skimgfund.retrieval._copies.fit import CORNERS, LEVEL

_WHOLE = 0.12  # pixels; several times the error of a fitted shift
_NUDGE = 3  # pixels by which the corners may also turn or spread
_IN_PLACE = 0.5  # pixels
_MOST_TILES = 2**10
_LEAST_TILES = 16
_IS_GRAIN = np.add.outer(range(TILE), range(TILE)) > 2  # a tile's cosine coefficients, but for its shading
_ROUNDING = 0.6 * LEVEL  # twice what rounding to 8 bits gives
_LEAST_SHARED = 0.4  # of the weaker grain's power; copies at JPEG qualities from 30 up shared more


def flips_of(picture: Picture, matrix: np.ndarray) -> tuple[slice, slice] | None:
    """Return the slices that do what a matrix does to a picture, if it keeps the frame but for mirroring."""
    down, across = np.where(matrix.diagonal()[:2] < 0, -1, 1)
    shifts = (apply_matrix(matrix, CORNERS) - CORNERS * (down, across)) * picture.shape
    return np.s_[::down, ::across] if np.abs(shifts).max() < _IN_PLACE else None


def is_nudged(picture: Picture, matrix: np.ndarray) -> bool:
    """Tell whether two frames of one size lie a fraction of a pixel apart, as a camera moves and a crop does not."""
    shifts = (apply_matrix(matrix, CORNERS) - CORNERS) * picture.shape
    shift = shifts.mean(axis=0)
    pixel = picture.shape[0] / len(picture.gray)  # at the size for comparison
    is_shifted = np.abs(shifts - shift).max() < _NUDGE * pixel
    return bool(is_shifted and np.abs(shift - np.rint(shift)).max() > _WHOLE * pixel)


def have_own_noise(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two canonical images in one frame each have a grain that the other lacks.

    A copy has the grain of its original, or less, or more on top of it. Shrinking would average the noise away, so this
    needs the full resolution.
    """
    if first.shape[:2] != second.shape[:2] or min(first.shape[:2]) < TILE:
        return False
    grains = np.array([_grain(first), _grain(second)])
    weaker = np.mean(grains**2, axis=2).min(axis=0)
    shared = np.mean(grains[0] * grains[1], axis=1)
    is_grainy = weaker > _ROUNDING**2
    if is_grainy.sum() < _LEAST_TILES:
        return False
    is_plain = is_grainy & (weaker <= np.median(weaker[is_grainy]))
    return bool(shared[is_plain].sum() < _LEAST_SHARED * weaker[is_plain].sum())


def _grain(image: np.ndarray) -> np.ndarray:
    """Return the finer coefficients (n, m) of some of JPEG's tiles, inside which compression adds nothing new."""
    n_rows, n_cols = image.shape[0] // TILE, image.shape[1] // TILE
    step = math.isqrt(n_rows * n_cols // _MOST_TILES) + 1
    tiles = image[: n_rows * TILE, : n_cols * TILE].reshape(n_rows, TILE, n_cols, TILE, -1)[::step, :, ::step]
    gray = luma(tiles.swapaxes(1, 2).reshape(-1, TILE**2, image.shape[2]).astype(np.float32))
    # Only 8 bits have a known scale.
    gray /= white_of(image.dtype) if image.dtype == np.uint8 else np.ptp(gray) or 1
    return fft.dctn(gray.reshape(-1, TILE, TILE), axes=(1, 2), norm="ortho")[:, _IS_GRAIN]
