"""Undoing the shift and the turn of a part, so that its places can be compared with those of the good ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from skimgfund._core.filters import resize, smooth
from skimgfund._core.geometry import center_of, resizing_matrix, similarity_transform, warp_patches
from skimgfund._core.saving import storable

_SIZES = (48, 96)  # of the thumbnail on which all poses are tried, and of that on which the best are refined
_LEAST_SIDE = 8
_BAND = (0.8, 4.0)  # sigmas in pixels. Between them, a thumbnail has no aliasing and no shading.
_ANGLE_STEP = 6.0  # degrees; at the rim of the small thumbnail, the nearest angle is about a pixel off
_N_CANDIDATES = 4  # A nearly square part fits four ways, which only its details tell apart.
_N_STEPS = 3
MOST_EXAMPLES = 24  # good images are enough to learn the usual part from
_USUAL_TURNS = 0.9  # the quantile of the good parts' turns. Twice that is searched, so a part turned further shows.
_MOST_MISMATCH_LEFT = 0.5  # Alignment is used if it removes the rest of the difference between good parts.
_LEAST_LIKENESS = 0.03  # the mean correlation of good parts. Steel and road have 0.005, and commutators 0.08.
_TINY = 1e-6

Thumbnails = list[np.ndarray]


def _unit_rows(planes: np.ndarray) -> np.ndarray:
    rows = planes.reshape(len(planes), -1)
    return rows / np.sqrt(np.vecdot(rows, rows) + _TINY)[:, np.newaxis]


def _thumbnails(plane: np.ndarray) -> Thumbnails:
    """Return band-passed copies of a plane at each of `_SIZES`."""
    thumbnails = []
    for size in _SIZES:
        scale = size / math.sqrt(plane.size)
        n_rows, n_cols = (max(round(side * scale), _LEAST_SIDE) for side in plane.shape)
        small = resize(plane[np.newaxis, ..., np.newaxis], (n_rows, n_cols), "bilinear")[0, ..., 0]
        thumbnails.append(smooth(small, _BAND[0]) - smooth(small, _BAND[1]))
    return thumbnails


def _warped(thumbnail: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return warp_patches(thumbnail[..., np.newaxis], matrices, thumbnail.shape)[..., 0]


def _rescaled(matrices: np.ndarray, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> np.ndarray:
    return resizing_matrix(shape, new_shape) @ matrices @ resizing_matrix(new_shape, shape)


def _step_solver(template: np.ndarray) -> np.ndarray:
    """Return the map (n_pixels, 3) from a difference with the template to the turn and the shift that explain it."""
    down, across = np.gradient(_unit_rows(template[np.newaxis]).reshape(template.shape))
    rows, cols = np.indices(template.shape) - np.reshape(center_of(template.shape), (2, 1, 1))
    per_degree = math.radians(1) * (rows * across - cols * down)
    return np.linalg.pinv(np.reshape([per_degree, down, across], (3, -1)), rtol=_TINY).astype(np.float32)


@storable
@dataclass(frozen=True, eq=False)
class PartAlignment:
    """The usual good part, and how far parts turn."""

    templates: Thumbnails
    largest_turn: float  # degrees

    @cached_property
    def _angles(self) -> np.ndarray:
        angles = np.arange(-180, 180, _ANGLE_STEP)
        return angles[np.abs(angles) <= self.largest_turn]

    @cached_property
    def _spectra(self) -> np.ndarray:
        """The conjugate spectrum of the small template at each angle."""
        middle = center_of(self.templates[0].shape)
        turned = _warped(self.templates[0], similarity_transform(1, -self._angles, middle, middle))
        return fft.rfft2(_unit_rows(turned).reshape(turned.shape)).conj()

    @cached_property
    def _solvers(self) -> list[np.ndarray]:
        return [_step_solver(template) for template in self.templates]

    def _candidates(self, thumbnail: np.ndarray) -> np.ndarray:
        """Try every shift at every angle, and return the matrices of the few angles that beat their neighbours."""
        shape = np.array(thumbnail.shape)
        correlations = fft.irfft2(self._spectra * fft.rfft2(thumbnail), thumbnail.shape).reshape(len(self._angles), -1)
        peaks = correlations.max(axis=1)
        maxima = np.flatnonzero((peaks >= np.roll(peaks, 1)) & (peaks >= np.roll(peaks, -1)))
        best = maxima[np.argsort(-peaks[maxima], kind="stable")[:_N_CANDIDATES]]
        shifts = np.transpose(np.unravel_index(correlations[best].argmax(axis=1), thumbnail.shape))
        shifts = (shifts + shape // 2) % shape - shape // 2
        middle = center_of(thumbnail.shape)
        return similarity_transform(1, self._angles[best], middle, middle + shifts)

    def _pose(self, thumbnails: Thumbnails) -> np.ndarray:
        """Return the matrix from the large template to the large thumbnail, by inverse compositional Lucas-Kanade."""
        matrices = self._candidates(thumbnails[0])
        shape = thumbnails[0].shape
        for thumbnail, template, solver in zip(thumbnails, self.templates, self._solvers, strict=True):
            matrices = _rescaled(matrices, shape, thumbnail.shape)
            shape = thumbnail.shape
            middle = center_of(shape)
            target = _unit_rows(template[np.newaxis])
            for _ in range(_N_STEPS):
                differences = _unit_rows(_warped(thumbnail, matrices)) - target
                steps = (differences @ solver).astype(float)
                matrices = matrices @ similarity_transform(1, -steps[:, 0], middle + steps[:, 1:], middle)
        return matrices[np.vecdot(differences, differences).argmin()]

    def matrix(self, plane: np.ndarray) -> np.ndarray:
        """Return the matrix that takes each pixel of the usual part to the same point of the part in this plane."""
        return _rescaled(self._pose(_thumbnails(plane)), self.templates[-1].shape, plane.shape)


def _mismatch(thumbnails: np.ndarray) -> float:
    """Return how far the usual thumbnail is from the median of all, as one minus their correlation."""
    rows = _unit_rows(thumbnails)
    return 1 - float(np.median(rows @ _unit_rows(np.median(rows, axis=0, keepdims=True))[0]))


def share_a_layout(planes: Sequence[np.ndarray]) -> bool:
    """Tell whether good images show the same things at the same places, as pieces of a surface do not."""
    rows = _unit_rows(np.array([_thumbnails(plane)[0] for plane in planes]))
    return float((rows @ rows.T)[np.triu_indices(len(rows), 1)].mean()) > _LEAST_LIKENESS


def learn_alignment(planes: Sequence[np.ndarray]) -> PartAlignment | None:
    """Learn the usual part from good images' brightness. Return None for textures, and for parts that stay put."""
    examples = [_thumbnails(plane) for plane in planes]
    as_seen = np.array([example[-1] for example in examples])
    rows = _unit_rows(as_seen)
    templates = examples[(rows @ rows.sum(axis=0)).argmax()]
    for _ in range(2):  # first against the most typical image, and then against the median of the aligned ones
        alignment = PartAlignment(templates, 180.0)
        poses = np.array([alignment._pose(example) for example in examples])
        stacks = []
        for thumbnails in zip(*examples, strict=True):
            matrices = _rescaled(poses, as_seen.shape[1:], thumbnails[0].shape)[:, np.newaxis]
            stacks.append(np.concatenate(list(map(_warped, thumbnails, matrices))))
        templates = [np.median(stack, axis=0) for stack in stacks]
    if _mismatch(stacks[-1]) + _TINY >= _MOST_MISMATCH_LEFT * _mismatch(as_seen):
        return None
    turns = np.degrees(np.abs(np.arctan2(poses[:, 1, 0], poses[:, 0, 0])))
    return PartAlignment(templates, 2 * float(np.quantile(turns, _USUAL_TURNS)) + _ANGLE_STEP)
