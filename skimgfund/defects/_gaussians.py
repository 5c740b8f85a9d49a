"""Eigenpatches, and a Gaussian among them for each group of patches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from skimgfund._core.saving import storable
from skimgfund._kernels.jit import read_only
from skimgfund._kernels.mahalanobis import N_COEFFICIENTS, fill_mahalanobis
from skimgfund.defects._clusters import members_of
from skimgfund.defects._features import PATCH_SIDE
from skimgfund.subspace import decompose

_PATCHES_FOR_AXES = 4000
_PRIOR_PATCHES = 12  # of the pooled covariance count towards each group's, so that small groups have one
_VARIANCE_FLOOR = 0.005  # as a share of the pooled variance
_LEAST_VARIANCE = 1e-7  # of drawn images, which have no noise: a tenth of a grey level


def windows(grid: np.ndarray) -> np.ndarray:
    """View a grid of cells as its patches, (rows - 2, cols - 2, 3, 3, features)."""
    n_rows, n_cols, n_features = grid.shape
    shape = (n_rows - PATCH_SIDE + 1, n_cols - PATCH_SIDE + 1, PATCH_SIDE, PATCH_SIDE, n_features)
    return as_strided(grid, shape, (*grid.strides[:2], *grid.strides), writeable=False)


@lru_cache(maxsize=64)
def _first_cells(n_cells: int, stride: int) -> np.ndarray:
    """Return the first cell of the patch that is nearest to the middle of each run of about `stride` cells."""
    n_runs = math.ceil(n_cells / stride)
    middles = (np.arange(n_runs) + 0.5) * n_cells / n_runs
    return read_only(np.floor(middles - (PATCH_SIDE - 1) / 2).astype(np.intp).clip(0, n_cells - PATCH_SIDE))


def patch_places(grid: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the index into `windows` of the patches of a map that covers the grid, with `stride` cells a pixel."""
    return _first_cells(grid.shape[0], stride)[:, np.newaxis], _first_cells(grid.shape[1], stride)


def sample_patches(grids: Sequence[np.ndarray], count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return about `count` patches of the grids in random order, and the flat position of each in `windows`."""
    random = np.random.default_rng(seed)
    patches = []
    places = []
    for of_grid in map(windows, grids):
        n_rows, n_cols = of_grid.shape[:2]
        places.append(random.choice(n_rows * n_cols, min(count // len(grids) + 1, n_rows * n_cols), replace=False))
        patches.append(of_grid[np.divmod(places[-1], n_cols)])
    order = random.permutation(sum(map(len, places)))
    return np.concatenate(patches).reshape(len(order), -1)[order], np.concatenate(places)[order]


@storable
@dataclass(frozen=True, eq=False)
class Eigenpatches:
    """The principal axes of patches."""

    mean: np.ndarray  # (n_features,)
    axes: np.ndarray  # (n_features, N_COEFFICIENTS), padded with zeros

    @classmethod
    def learn(cls, patches: np.ndarray) -> "Eigenpatches":
        """Learn from patches in random order."""
        space = decompose(patches[:_PATCHES_FOR_AXES], N_COEFFICIENTS - 1)
        axes = np.zeros((patches.shape[1], N_COEFFICIENTS), np.float32)
        axes[:, : len(space.axes)] = space.axes.T
        return cls(space.mean.astype(np.float32), axes)

    def project(self, patches: np.ndarray) -> np.ndarray:
        """Return the coefficients of patches, which are overwritten. The last is the distance from the subspace.

        Without that, a colour that no good part shows would be projected away.
        """
        patches = patches.reshape(-1, len(self.mean))
        patches -= self.mean
        coefficients = patches @ self.axes
        outside = np.vecdot(patches, patches) - np.vecdot(coefficients, coefficients)
        coefficients[:, -1] = np.sqrt(np.maximum(outside, 0))
        return coefficients


@storable
@dataclass(frozen=True, eq=False)
class GroupGaussians:
    """A Gaussian with a full covariance for each group."""

    means: np.ndarray  # (n_groups, N_COEFFICIENTS)
    whiteners: np.ndarray  # (n_groups, N_COEFFICIENTS, N_COEFFICIENTS)

    def __post_init__(self) -> None:
        if self.means.shape[1:] != (N_COEFFICIENTS,) or self.whiteners.shape != (*self.means.shape, N_COEFFICIENTS):
            raise ValueError("The arrays of this model do not fit together. Fit it again.")

    @classmethod
    def learn(cls, rows: np.ndarray, groups: np.ndarray, n_groups: int) -> "GroupGaussians":
        """Learn from coefficients, and the group of each."""
        means = np.empty((n_groups, N_COEFFICIENTS), np.float32)
        scatters = np.empty((n_groups, N_COEFFICIENTS, N_COEFFICIENTS))
        for group, members in enumerate(members_of(groups, n_groups)):
            own = rows[members]
            means[group] = own.sum(axis=0) / max(len(own), 1)
            own -= means[group]
            scatters[group] = own.T @ own
        pooled = scatters.sum(axis=0) / len(rows)
        counts = np.bincount(groups, minlength=n_groups).reshape(-1, 1, 1)
        covariances = (scatters + _PRIOR_PATCHES * pooled) / (counts + _PRIOR_PATCHES)
        covariances += (_VARIANCE_FLOOR * pooled.diagonal().mean() + _LEAST_VARIANCE) * np.eye(N_COEFFICIENTS)
        return cls(means, np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(covariances)).mT, np.float32))

    def distances(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the Mahalanobis distance of each row from its group."""
        if rows.shape != (len(groups), N_COEFFICIENTS) or not 0 <= groups.min() <= groups.max() < len(self.means):
            raise ValueError("The arrays of this model do not fit together. Fit it again.")
        out = np.empty(len(rows), np.float32)
        room = np.empty(N_COEFFICIENTS, np.float32)
        fill_mahalanobis(rows, read_only(groups), read_only(self.means), read_only(self.whiteners), room, out)
        return out
