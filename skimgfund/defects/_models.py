"""Models of good cells. Each learns from one grid of each good image, and gives a map of distances for a new one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund._core.saving import storable
from skimgfund.defects._clusters import cluster_centers, nearest_centers
from skimgfund.defects._gaussians import Eigenpatches, GroupGaussians, patch_places, sample_patches, windows

_N_PATCHES = 30_000
_PATCHES_PER_GROUP = 150  # three for each coefficient
_PATCHES_FOR_WORDS = 8000
_MOST_REGIONS = 36
_PLACE_BLUR = 1.0  # sigma, in cells
_RIDGE_FLOOR = 0.1  # as a share of the mean variance
_LEAST_RIDGE_VARIANCE = 1e-4
_MOST_PROTOTYPES = 1024
_CELLS_PER_PROTOTYPE = 16


class CellModel(Protocol):
    """What all the models do."""

    @classmethod
    def learn(cls, grids: Sequence[np.ndarray], seed: int) -> Self:
        """Learn from good images."""

    def distances(self, grid: np.ndarray, stride: int) -> np.ndarray:
        """Return a float32 map that covers the image. Models of patches judge one in every `stride` each way."""


def moments_by_place(planes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of planes (..., rows, cols) around each place."""
    stack = np.array(planes)
    means = smooth(stack.mean(axis=0), _PLACE_BLUR)
    return means, smooth(np.square(stack - means).mean(axis=0), _PLACE_BLUR)


def moments_overall(planes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance (..., 1, 1) over all places of planes of any sizes."""
    values = np.concatenate([plane.reshape(*plane.shape[:-2], 1, -1) for plane in planes], axis=-1)
    return values.mean(axis=-1, keepdims=True), values.var(axis=-1, keepdims=True)


@storable
@dataclass(frozen=True, eq=False)
class WordModel:
    """Does any good patch look like this one? Patches are grouped into words by their looks, wherever they lie."""

    space: Eigenpatches
    centers: np.ndarray  # A patch must get the word that learnt from its like, so the words' own means will not do.
    words: GroupGaussians
    _most_words = 64

    @classmethod
    def learn(cls, grids: Sequence[np.ndarray], seed: int) -> Self:
        """Find the words by k-means."""
        patches, _ = sample_patches(grids, _N_PATCHES, seed)
        space = Eigenpatches.learn(patches)
        rows = space.project(patches)
        n_words = min(len(rows) // _PATCHES_PER_GROUP + 1, cls._most_words)
        centers = cluster_centers(rows[:_PATCHES_FOR_WORDS], n_words)
        return cls(space, centers, GroupGaussians.learn(rows, nearest_centers(rows, centers), len(centers)))

    def distances(self, grid: np.ndarray, stride: int) -> np.ndarray:
        """Return each patch's distance from the nearest word."""
        patches = windows(grid)[patch_places(grid, stride)]
        rows = self.space.project(patches)
        return self.words.distances(rows, nearest_centers(rows, self.centers)).reshape(patches.shape[:2])


@storable
@dataclass(frozen=True, eq=False)
class PlaceModel:
    """Does this patch belong here? Each cell has its own mean, and each region its own covariance about those."""

    mean_grid: np.ndarray
    space: Eigenpatches
    region_of_patch: np.ndarray
    regions: GroupGaussians

    @classmethod
    def learn(cls, grids: Sequence[np.ndarray], seed: int) -> Self:
        """Cut the image into as many regions as the patches can fill."""
        mean_grid = sum(grids[1:], grids[0]) / np.float32(len(grids))
        patches, places = sample_patches(grids, _N_PATCHES, seed)
        patches -= windows(mean_grid).reshape(-1, patches.shape[1])[places]
        space = Eigenpatches.learn(patches)
        n_rows, n_cols = windows(mean_grid).shape[:2]
        n_regions = min(len(patches) // _PATCHES_PER_GROUP + 1, _MOST_REGIONS)
        side = math.sqrt(n_rows * n_cols / n_regions)
        n_down, n_across = (min(max(round(length / side), 1), length, n_regions) for length in (n_rows, n_cols))
        down = np.arange(n_rows) * n_down // n_rows
        across = np.arange(n_cols) * n_across // n_cols
        region_of_patch = np.add.outer(down * n_across, across)
        regions = GroupGaussians.learn(space.project(patches), region_of_patch.take(places), n_down * n_across)
        return cls(mean_grid, space, region_of_patch, regions)

    def distances(self, grid: np.ndarray, stride: int) -> np.ndarray:
        """Return each patch's distance from what is usual at its place."""
        places = patch_places(grid, stride)
        rows = self.space.project(windows(grid - self.mean_grid)[places])
        regions = self.region_of_patch[places]
        return self.regions.distances(rows, regions.ravel()).reshape(regions.shape)


@storable
@dataclass(frozen=True, eq=False)
class SurfaceModel(WordModel):
    """Does this patch belong on the surface? It has one place, so one Gaussian, which gives no rare patch a word."""

    _most_words = 1


@storable
@dataclass(frozen=True, eq=False)
class RidgeModel:
    """Is any line here stronger than usual? One faint feature stands out here, where a distance would drown it."""

    means: np.ndarray  # (features, rows, cols)
    deviations: np.ndarray
    _moments = staticmethod(moments_by_place)

    @classmethod
    def learn(cls, grids: Sequence[np.ndarray], seed: int) -> Self:
        """Take each feature's mean and deviation around each place."""
        means, variances = cls._moments(grids)
        return cls(means, np.sqrt(variances + _RIDGE_FLOOR * variances.mean() + _LEAST_RIDGE_VARIANCE))

    def distances(self, grid: np.ndarray, stride: int) -> np.ndarray:
        """Return each cell's largest standard score."""
        return ((grid - self.means) / self.deviations).max(axis=0)


@storable
@dataclass(frozen=True, eq=False)
class SurfaceRidgeModel(RidgeModel):
    """The same for a surface, where all places are alike."""

    _moments = staticmethod(moments_overall)


@storable
@dataclass(frozen=True, eq=False)
class PrototypeModel:
    """Does any good cell look like this one? For a network's features, which have unit length and need no whitening.

    Prototypes are the means of clusters, and not single cells, so that one flaw in a good image excuses no others.
    """

    prototypes: np.ndarray

    @classmethod
    def learn(cls, grids: Sequence[np.ndarray], seed: int) -> Self:
        """Find the prototypes by k-means."""
        cells = np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids])
        chosen = np.random.default_rng(seed).permutation(len(cells))[: _MOST_PROTOTYPES * _CELLS_PER_PROTOTYPE]
        centers = cluster_centers(cells[chosen], _MOST_PROTOTYPES)
        return cls(centers / np.linalg.norm(centers, axis=1, keepdims=True))

    def distances(self, grid: np.ndarray, stride: int) -> np.ndarray:
        """Return each cell's cosine distance from the nearest prototype."""
        cosines = grid.reshape(-1, grid.shape[2]) @ self.prototypes.T
        return 1 - cosines.max(axis=1).reshape(grid.shape[:2])
