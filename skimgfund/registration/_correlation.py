"""Finding a rough matrix without keypoints: the shifts at which two images' detail correlates best."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from skimgfund._core.filters import smooth
from skimgfund._core.geometry import apply_matrix, center_of, corners_of, similarity_transform, warp_patches
from skimgfund.registration._fit import Start
from skimgfund.registration._models import fit_model
from skimgfund.registration._pyramid import Level, Pyramid, shift_between

_DETAIL_SIGMA = 1.5  # What survives this blur is shading.
_CONTRAST_SIGMA = 3.0  # Contrast is evened out over this distance, so that no bright part decides alone.
_FAINT = 0.5  # Detail under this share of the mean energy is not raised further.
_NARROWEST = 3  # pixels of an overlap
_FEWEST_PIXELS = 2**9  # that the smaller image keeps, if the larger one then has at most
_MOST_PIXELS = 2**20
_PEAK_RADIUS = 2  # pixels
_N_PEAKS = 3
_LEAST_STRENGTH = 10.0  # about what the best shift of two unrelated coarse copies reaches
_RUNNER_UP = 0.5  # A peak under this share of the highest is not tried.
_TURN = 5  # degrees between the angles that are tried; half of it moves the rim of a coarse level by a pixel or two


def _detail_of(plane: np.ndarray) -> np.ndarray:
    """Return the fine detail of a level's plane inside its border, with evened contrast and a mean square of 1."""
    inner = np.ascontiguousarray(plane[1:-1, 1:-1])
    detail = inner - smooth(inner, _DETAIL_SIGMA)
    energy = smooth(detail * detail, _CONTRAST_SIGMA)
    detail /= np.sqrt(energy + (_FAINT * energy.sum() / energy.size + np.float32(1e-30)))
    return detail / (math.sqrt(np.vdot(detail, detail) / detail.size) or 1)


class _Axis(NamedTuple):
    """For each entry of a circular correlation along one axis: its shift, and 1 / sqrt(the overlap's length)."""

    shifts: np.ndarray
    weights: np.ndarray


@lru_cache(maxsize=64)
def _axis(ours: int, theirs: int) -> _Axis:
    size = fft.next_fast_len(ours + theirs - _NARROWEST, real=True)
    shifts = np.arange(size)
    shifts[theirs:] -= size
    lengths = np.minimum(ours, theirs - shifts) - np.maximum(-shifts, 0)
    return _Axis(shifts, np.where(lengths >= _NARROWEST, np.maximum(lengths, 1) ** -0.5, 0).astype(np.float32))


def _strengths(ours: np.ndarray, theirs: np.ndarray, down: _Axis, across: _Axis) -> np.ndarray:
    """Return the correlation of planes (n, h, w) with one at each shift, times the root of the overlap's pixels."""
    shape = (len(down.shifts), len(across.shifts))
    padded = np.zeros((len(ours) + 1, *shape), np.float32)
    padded[:-1, : ours.shape[1], : ours.shape[2]] = ours
    padded[-1, : theirs.shape[0], : theirs.shape[1]] = theirs
    spectra = fft.rfft2(padded)
    surfaces = fft.irfft2(spectra[:-1].conj() * spectra[-1], shape, overwrite_x=True)
    surfaces *= down.weights[:, np.newaxis] * across.weights
    return surfaces


def _levels(reference: Pyramid, image: Pyramid, n_pixels: int) -> tuple[Level, Level]:
    """Return a level of each image, of one spacing if they have it, such that the larger has about `n_pixels`."""
    smaller, larger = sorted(math.prod(each.shape) for each in (reference, image))
    area = max(min(larger / n_pixels, smaller / _FEWEST_PIXELS), larger / _MOST_PIXELS)
    spacing = min(math.sqrt(area), reference.levels[-1].spacing, image.levels[-1].spacing)
    ours = reference.levels[reference.nearest(max(spacing, image.levels[0].spacing))]
    return ours, image.levels[image.nearest(ours.spacing)]


def _vertex(line: np.ndarray, at: int) -> float:
    """Return how far from a peak of a circular line the parabola through it and its neighbours has its vertex."""
    before, middle, after = line.item(at - 1), line.item(at), line.item((at + 1) % len(line))
    return min(max((before - after) / (2 * (before + after - 2 * middle) or 1), -0.5), 0.5)


def _peaks(surfaces: np.ndarray, down: _Axis, across: _Axis) -> Iterator[tuple[int, float, float, int]]:
    """Yield the highest peaks of surfaces (n, h, w): the number of the surface, the shift, and the sign."""
    heights = np.abs(surfaces)
    n_turns, height, width = heights.shape
    around = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    least = _LEAST_STRENGTH
    for _ in range(_N_PEAKS):
        turn, row, col = map(int, np.unravel_index(heights.argmax(), heights.shape))
        strength = surfaces.item(turn, row, col)
        if abs(strength) < least:
            return
        least = max(least, _RUNNER_UP * abs(strength))
        row_shift = down.shifts.item(row) + _vertex(surfaces[turn, :, col], row)
        col_shift = across.shifts.item(col) + _vertex(surfaces[turn, row], col)
        yield turn, row_shift, col_shift, 1 if strength > 0 else -1
        heights[np.ix_((turn + around) % n_turns, (row + around) % height, (col + around) % width)] = 0


def _correlated(details: np.ndarray, theirs: Level) -> Iterator[tuple[int, float, float, int]]:
    their_detail = _detail_of(theirs.plane)
    axes = [_axis(*sides) for sides in zip(details.shape[1:], their_detail.shape, strict=True)]
    return _peaks(_strengths(details, their_detail, *axes), *axes)


def shift_starts(reference: Pyramid, image: Pyramid, n_pixels: int) -> Iterator[Start]:
    """Yield the likeliest shifts, the best first, from copies of about `n_pixels`."""
    if reference.levels and image.levels:
        ours, theirs = _levels(reference, image, n_pixels)
        for _, down, across, polarity in _correlated(_detail_of(ours.plane)[np.newaxis], theirs):
            yield Start(shift_between(ours, theirs, down, across), ours.spacing / 2, polarity)


def turn_starts(reference: Pyramid, image: Pyramid, n_pixels: int) -> Iterator[Start]:
    """Do as `shift_starts`, at all angles."""
    if not (reference.levels and image.levels):
        return
    ours, theirs = _levels(reference, image, n_pixels)
    detail = _detail_of(ours.plane)
    side = math.isqrt(detail.size)
    middle = np.add(center_of(detail.shape), 1)
    turns = similarity_transform(1.0, np.arange(0, 360, _TURN), middle, ((side + 1) / 2,) * 2)
    # A border of zeros puts the detail back where it lies in the level, and repeats beyond it.
    padded = np.pad(detail, 1)[..., np.newaxis]
    details = warp_patches(padded, np.linalg.inv(turns), (side + 2, side + 2))[:, 1:-1, 1:-1, 0]
    corners = corners_of(reference.shape)
    for turn, down, across, polarity in _correlated(details, theirs):
        matrix = theirs.to_original @ [[1, 0, down], [0, 1, across], [0, 0, 1]] @ turns[turn] @ ours.from_original
        # Levels of reduced copies may differ a little in scale.
        yield Start(fit_model(corners, apply_matrix(matrix, corners), "rigid"), ours.spacing, polarity)
