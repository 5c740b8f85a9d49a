"""Comparing two pages at the full resolution of the smaller, where a changed digit or a speck shows."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from skimgfund._core.color import has_color
from skimgfund._core.filters import float_copy, resize, smooth
from skimgfund._core.geometry import apply_matrix
from skimgfund._core.scale import white_of
from skimgfund.retrieval._copies.check import TILE, luma, white_level
from skimgfund.retrieval._copies.files import opaque
from skimgfund.retrieval._copies.fit import (
    BLUR,
    CORNERS,
    FLAT,
    LEVEL,
    RIM,
    blurred_planes,
    fit_edit,
    is_turned,
    lay,
    lie_within,
    shared_blocks,
)
from skimgfund.retrieval._local_features import scaled_shape

_REFINEMENTS = 4
_SETTLED = 0.05  # pixels
_CHROMA_SCALE = 1 / 4  # Compression keeps little colour that is finer.
_SAMPLES = 2**15  # for fitting three numbers
# A tile's error is its largest difference over its contrast, to which this is added.
_LEAST_CONTRAST = 0.15
# A mark is an error above the first limit plus a multiple of the usual one, or above the second in any case.
_FAINTEST_MARK = 0.04
_TIMES_USUAL = 4
_PLAIN_MARK = 0.3
_CLIPPED = 10 * LEVEL  # Compression moves black and white by up to this.
# Saving changes most of the pixels on edges or, if a JPEG is saved as it was, a few pixels by a few levels.
_FEW_PIXELS = 0.1  # of those on edges
_FEW_LEVELS = 12


class Layers(NamedTuple):
    """One page as float32 (H, W, C) on 0..1."""

    gray: np.ndarray
    chroma: np.ndarray | None  # red and blue less the luma, reduced; None if it has no colour
    alpha: np.ndarray | None  # None if it is opaque
    contrast: float  # 1, or less for a dim picture, or more for floats on another scale
    is_deep: bool  # whether it has more than 8 bits


class Difference(NamedTuple):
    """How two planes differ."""

    has_marks: bool  # whether something is in one only
    retoning: float  # how far a change of brightness and contrast moves the usual pixel
    sharpening: float  # the share by which the first has more fine detail than the second


def is_touched_up(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Tell whether two canonical pages are equal but for a few pixels, which any blur would hide."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    differs = ours != theirs
    if np.count_nonzero(differs) > _FEW_PIXELS * np.count_nonzero(ours[1:] != ours[:-1]):
        return False
    largest = np.abs(ours[differs].astype(float) - theirs[differs]).max(initial=0)
    return bool(largest > (_FEW_LEVELS if ours.dtype == np.uint8 else 0))


def split_layers(page: np.ndarray) -> Layers:
    """Split canonical grey, RGB or RGBA."""
    alpha = None
    if page.shape[2] == 4:
        if page[..., 3].min() < white_of(page.dtype):
            alpha = float_copy(np.ascontiguousarray(page[..., 3:]), 1)
        page = opaque(page)
    gray = luma(float_copy(page, 1))
    chroma = None
    if has_color(page):
        reduced = resize(page[np.newaxis], scaled_shape(page.shape, _CHROMA_SCALE), "bilinear")[0]
        chroma = np.ascontiguousarray(reduced[..., ::2] - luma(reduced))
    contrast = min(2 * float(np.ptp(gray)), white_level(page)) or 1
    return Layers(gray, chroma, alpha, contrast, page.dtype != np.uint8)


def refine(coarse: Layers, fine: Layers, matrix: np.ndarray) -> np.ndarray:
    """Correct a matrix from one page to another, which was fitted at a smaller size."""
    shape = coarse.gray.shape
    ours = blurred_planes(coarse.gray) / coarse.contrast
    for _ in range(_REFINEMENTS):
        blocks = shared_blocks(shape, matrix)
        if not len(blocks.cells):
            break
        theirs = blurred_planes(lay(fine.gray, matrix, shape)) / fine.contrast
        move = fit_edit(blocks, ours[0], theirs[0], theirs).move
        if np.abs((apply_matrix(move, CORNERS) - CORNERS) * shape[:2]).max() < _SETTLED:
            break
        matrix = matrix @ move
    return matrix


def difference(coarse: np.ndarray, fine: np.ndarray, matrix: np.ndarray, contrast: float) -> Difference:
    """Compare two layers in the frame of the first, and return the worst of their channels."""
    is_shared = _shared_pixels(coarse.shape, matrix)
    if not is_shared.any():
        return Difference(False, 0.0, 0.0)
    ours = blurred_planes(coarse) / contrast
    theirs = blurred_planes(lay(fine, matrix, coarse.shape)) / contrast
    each = [_difference(*planes, is_shared) for planes in zip(ours, theirs, strict=True)]
    return Difference(*map(max, zip(*each, strict=True)))


def differ_by_clipping(coarse: np.ndarray, fine: np.ndarray, matrix: np.ndarray, contrast: float) -> bool:
    """Tell whether the marks between two lumas are only tones that more brightness or contrast made black or white."""
    is_shared = _shared_pixels(coarse.shape, matrix)
    ours, theirs = coarse[..., 0], lay(fine, matrix, coarse.shape)[..., 0]
    is_unclipped = is_shared & (np.minimum(ours, theirs) > _CLIPPED) & (np.maximum(ours, theirs) < 1 - _CLIPPED)
    wanted, tones = ours[is_unclipped], theirs[is_unclipped]
    if not len(tones) or min(wanted.std(), tones.std()) < FLAT:
        return False
    gain = wanted.std() / tones.std()
    offset = wanted.mean() - gain * tones.mean()
    black, white = max(offset, 0), min(gain + offset, 1)
    if white - black > 1 - _CLIPPED and abs(gain - 1) < _CLIPPED:
        return False
    ours, theirs = smooth(np.clip([ours, gain * theirs + offset], black, white) / contrast, BLUR)
    return not _difference(ours, theirs, is_shared).has_marks


def _shared_pixels(shape: tuple[int, ...], matrix: np.ndarray) -> np.ndarray:
    """Tell which pixels of an image lie in the other, clear of any edge of that which cuts through this one."""
    size = np.array(shape[:2])
    if is_within(matrix, size) and is_within(np.linalg.inv(matrix), size):
        return np.ones(size, bool)
    rows, cols = ((np.arange(length, dtype=np.float32) + 0.5) / length - 0.5 for length in size)
    reach = 0.5 - np.abs(matrix[:2, :2]) @ (RIM / size)
    down, across = (
        np.abs(np.add.outer(line[0] * rows + line[2], line[1] * cols)) for line in matrix[:2].astype(np.float32)
    )
    is_shared = (down <= reach[0]) & (across <= reach[1])
    if is_turned(matrix):  # The turn has mixed this one's rim with whatever fills the corners.
        is_shared &= np.pad(np.ones((size - 2 * RIM).clip(0), bool), RIM)[: size[0], : size[1]]
    return is_shared


def is_within(matrix: np.ndarray, size: np.ndarray) -> bool:
    """Tell whether a matrix takes all of an image into the other, but for one pixel at this size."""
    return bool(lie_within(matrix, CORNERS, -1.1 / size).all())


def _tile_maxima(plane: np.ndarray) -> np.ndarray:
    for _ in range(2):
        maxima = plane[::TILE].copy()
        for start in range(1, TILE):
            lines = plane[start::TILE]
            np.maximum(maxima[: len(lines)], lines, out=maxima[: len(lines)])
        plane = maxima.T
    return plane


def _difference(ours: np.ndarray, theirs: np.ndarray, is_shared: np.ndarray) -> Difference:
    detail = theirs - smooth(theirs, BLUR)
    step = math.isqrt(ours.size // _SAMPLES) | 1  # odd, to miss JPEG's grid of blocks
    wanted, tones, details = (plane[::step, ::step][is_shared[::step, ::step]] for plane in (ours, theirs, detail))
    terms = np.array([tones, np.ones_like(tones), details], float)
    ridge = LEVEL**2 * len(tones) * np.eye(3) / 100  # A flat plane says nothing about a gain.
    gain, offset, sharpening = np.linalg.solve(terms @ terms.T + ridge, terms @ (wanted - tones)).tolist()
    peaks = _tile_maxima(np.abs(ours - (1 + gain) * theirs - offset - sharpening * detail) * is_shared)

    contrasts = np.minimum(_contrasts(ours), _contrasts(theirs))
    errors = peaks / (contrasts + _LEAST_CONTRAST)
    telling = errors[(contrasts > 4 * FLAT) & _tile_maxima(is_shared)]
    usual = float(np.median(telling if len(telling) else errors))
    has_marks = errors.max() > min(_FAINTEST_MARK + _TIMES_USUAL * usual, _PLAIN_MARK)
    retoning = math.sqrt(np.mean((gain * tones + offset) ** 2)) if len(tones) else 0.0
    return Difference(bool(has_marks), retoning, sharpening)


def _contrasts(plane: np.ndarray) -> np.ndarray:
    """Return the range of the values in each tile and those around it."""
    return ndimage.maximum_filter(_tile_maxima(plane), 3) + ndimage.maximum_filter(_tile_maxima(-plane), 3)
