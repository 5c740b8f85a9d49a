"""The one step from pixels to features. Another kind of feature is another `View` of the image."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.blas import serial_blas
from skimgfund._core.geometry import warp
from skimgfund._core.saving import storable
from skimgfund._core.threads import run_tasks, useful_threads
from skimgfund._kernels.cell_responses import N_DERIVATIVES
from skimgfund.defects._alignment import PartAlignment
from skimgfund.defects._features import cell_grids, pyramid, ridge_grids
from skimgfund.defects._framing import Framing
from skimgfund.defects._models import (
    CellModel,
    PlaceModel,
    PrototypeModel,
    RidgeModel,
    SurfaceModel,
    SurfaceRidgeModel,
    WordModel,
)
from skimgfund.defects._working_copy import Shape, log_levels, relit_copy, working_copy
from skimgfund.pretrained import PretrainedNetwork

_BLUR_PER_LEVEL = 0.7  # The finest map is blurred over one cell. Coarser ones are blurred less, as they spread already.
_FINEST_STRIDE = 2  # Those patches still overlap. Judging all of them doubles the time, and found no more defects.
# Large weights let the strongest view decide alone, and small ones ask several to agree. A hairline has no second view.
_PATCH_WEIGHT = 0.75
_RIDGE_WEIGHT = 1.05
_NETWORK_WEIGHT = 2.0  # It is right more often than all the others together.
_NETWORK_BLUR = 0.5

Grids = list[np.ndarray]


class View(NamedTuple):
    """A grid of features that covers an image, and how it is judged."""

    grid: np.ndarray
    model: type[CellModel]
    is_aligned: bool
    blur: float = 0.0  # of its map of distances: sigma, in cells
    weight: float = _PATCH_WEIGHT
    stride: int = 1  # cells for each pixel of that map


class Description(NamedTuple):
    """All views of an image, the finest first."""

    views: list[View]
    shape: Shape  # of the working copy
    pose: np.ndarray | None  # from the pixels of the aligned views to those of the others


def _patch_views(cells: Grids, model: type[CellModel], is_aligned: bool) -> list[View]:
    finest, *others = (View(grid, model, is_aligned, _BLUR_PER_LEVEL**level) for level, grid in enumerate(cells))
    return [finest._replace(stride=_FINEST_STRIDE), *others]


@storable
@dataclass(frozen=True, eq=False)
class PartDescriber:
    """Turns canonical images into descriptions."""

    framing: Framing
    black: float
    alignment: PartAlignment | None
    network: PretrainedNetwork | None
    network_size: float

    def describe(self, image: np.ndarray, n_threads: int) -> Description:
        """Describe an image as it is."""
        pixels = working_copy(image, n_threads, self.framing.shape_for(image), self.black)
        return self._description(pixels, self._pretrained(image, n_threads), n_threads)

    def describe_in_two_lights(self, image: np.ndarray, n_threads: int, seed: int) -> list[Description]:
        """Describe an image as it is, and in other light. A network hardly heeds the light, and runs once."""
        shape = self.framing.shape_for(image)
        with serial_blas():
            shared = self._pretrained(image, n_threads)
            as_seen = working_copy(image, n_threads, shape, self.black)
            relit = relit_copy(image, n_threads, shape, self.black, seed)
            return [self._description(pixels, shared, n_threads) for pixels in (as_seen, relit)]

    def _description(self, pixels: np.ndarray, pretrained: list[View], n_threads: int) -> Description:
        levels = log_levels(pixels)
        planes = pyramid(levels, self.framing.n_levels)
        # Words see the image as it is, so that nothing escapes by being aligned out of sight.
        steps: list[Callable[[], Any]] = [partial(cell_grids, levels, planes), partial(self._in_place, levels, planes)]
        n_threads = useful_threads(n_threads, N_DERIVATIVES * planes[0].size)
        cells, (pose, aligned_cells, ridges) = run_tasks(lambda index: steps[index](), len(steps), n_threads)

        is_aligned = pose is not None
        place_model = PlaceModel if self.framing.has_places else SurfaceModel
        ridge_model = RidgeModel if self.framing.has_places else SurfaceRidgeModel
        views = _patch_views(cells, WordModel, False) + _patch_views(aligned_cells or cells, place_model, is_aligned)
        views += [View(grid, ridge_model, is_aligned, weight=_RIDGE_WEIGHT) for grid in ridges]
        return Description(views + pretrained, pixels.shape, pose)

    def _in_place(self, levels: np.ndarray, planes: Grids) -> tuple[np.ndarray | None, Grids, Grids]:
        """Return the part's pose and its cells if it has to be aligned, and its ridges."""
        if self.alignment is None:
            return None, [], ridge_grids(planes)
        pose = self.alignment.matrix(planes[0])
        levels = warp(levels, pose, levels.shape[:2], antialias=False)
        planes = pyramid(levels, len(planes))
        return pose, cell_grids(levels, planes), ridge_grids(planes)

    def _pretrained(self, image: np.ndarray, n_threads: int) -> list[View]:
        if self.network is None:
            return []
        shape = self.framing.shape_for(image)
        relative_side = math.sqrt(math.prod(shape) / math.prod(self.framing.shape))
        n_rows, n_cols = self.network.grid(shape, relative_side * self.network_size)
        side = self.network.patch_side
        pixels = working_copy(image, n_threads, (n_rows * side, n_cols * side, shape[2]), self.black)
        features = self.network.patch_features(pixels / (pixels.max() or np.float32(1)), (n_rows, n_cols), n_threads)
        directions = features / np.linalg.norm(features, axis=2, keepdims=True)
        return [View(directions, PrototypeModel, False, _NETWORK_BLUR, _NETWORK_WEIGHT)]
