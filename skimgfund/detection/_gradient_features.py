"""The detector on cells of oriented gradients and colour, which learns the object against its background."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skimgfund._core.filters import gradient_channels, resize
from skimgfund._core.saving import storable
from skimgfund._kernels.gradients import normalize_cells
from skimgfund.detection._features import Features, opponent_colors, shape_in_cells
from skimgfund.detection._filtering import filter_cells
from skimgfund.detection._recipe import Examples, Recipe
from skimgfund.detection._scorer import Scorer, add_fisher_axis, add_network, fisher_axis, fit_likelihood_ratio

# The proposer sees about 8 x 8 coarse cells, and the scorer 9 x 9 fine ones. Chosen on faces, for time and precision.
_COARSE_CELL = 3  # pixels
_COARSE_CELLS = 8
_COARSE_ORIENTATIONS = 8
_FINE_CELL = 4  # pixels
_FINE_CELLS = 9
_FINE_ORIENTATIONS = 12

_GRADIENT_FLOOR = 0.007  # two grey levels a pixel; fainter gradients are noise, and their contrast is not restored
_BRIGHTNESS_FLOOR = 0.1  # likewise for the colour of dark cells
_COLOR_WEIGHT = 3.0  # of a cell's colour against its gradients; chosen on blood smears

# A tight box hides half of the outline. With a margin, average precision on pedestrians rose from 0.57 to 0.69.
_CONTEXT = 1.25
_FINE_CELLS_WITH_CONTEXT = 10

_WEAKEST_OBJECTS = 0.005  # A window is proposed if it beats this share of the objects, or the mean of the background.
_RANDOM_AMONG_HARD = 10  # one random window in this many joins the hard negatives, which may be few


@storable
@dataclass(frozen=True, kw_only=True)
class GradientFeatures(Features):
    """Fisher's axis proposes windows. A likelihood ratio, that axis and a small network score them."""

    mining_rounds = 2  # a third found little more on faces

    # A cell is divided by the mean gradient of its neighbours, plus a floor that keeps noise faint. That has two parts:
    floor: float = _GRADIENT_FLOOR  # a fixed one, and
    window_floor: float = 0.0  # for the scorer, this share of the window's own mean gradient

    @classmethod
    def for_objects(cls, aspect: float, *, color: bool) -> Self:
        """Choose a patch for objects whose height over width is about `aspect`."""
        return cls(shape=shape_in_cells(aspect, _FINE_CELLS, _FINE_CELL), color=color)

    def for_scenes(self, aspect: float) -> Self:
        shape = shape_in_cells(aspect, _FINE_CELLS_WITH_CONTEXT, _FINE_CELL)
        return replace(super().for_scenes(aspect), shape=shape, context=_CONTEXT)

    def coarse_shape(self, aspect: float) -> tuple[int, int]:
        return shape_in_cells(aspect, _COARSE_CELLS, _COARSE_CELL)

    def coarse_channels(self, block: np.ndarray) -> np.ndarray:
        return _cell_channels(block, _COARSE_CELL, _COARSE_ORIENTATIONS, self.floor, 0.0)

    def fine_channels(self, patches: np.ndarray) -> np.ndarray:
        return _cell_channels(patches, _FINE_CELL, _FINE_ORIENTATIONS, self.floor, self.window_floor)

    def window_scores(self, channels: np.ndarray, weights: np.ndarray, overhang: int) -> np.ndarray:
        return filter_cells(channels, weights, overhang)

    def fit_filter(self, aspect: float, objects: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, float]:
        object_channels = self.window_channels(aspect, objects)
        object_rows = object_channels.reshape(len(objects), -1)
        background_rows = self.window_channels(aspect, background).reshape(len(background), -1)
        axis = fisher_axis(object_rows, background_rows)
        # On the coarse grid an object scores less than its aligned views do, so the gate is generous.
        gate = min(np.quantile(object_rows @ axis, _WEAKEST_OBJECTS), background_rows.mean(axis=0) @ axis)
        return axis.reshape(object_channels.shape[1:]), float(gate)

    def fit_mining_scorer(self, examples: Examples, recipe: Recipe) -> Scorer:
        noise = examples.object_noise(recipe.n_components)
        return fit_likelihood_ratio(examples.objects, _hard_rows(examples), recipe.n_components, noise)

    def fit_scorer(self, examples: Examples, recipe: Recipe) -> Scorer:
        likelihood_ratio = self.fit_mining_scorer(examples, recipe)
        all_background = np.concatenate([examples.random.rows, examples.near_misses, examples.hard.rows])
        scorer = add_fisher_axis(likelihood_ratio, examples.objects, all_background)
        if recipe.n_hidden > 0:
            scorer = add_network(scorer, examples.objects, _hard_rows(examples), recipe.n_hidden, recipe.seed)
        return scorer


def _hard_rows(examples: Examples) -> np.ndarray:
    return np.concatenate([examples.hard.rows, examples.near_misses, examples.random.rows[::_RANDOM_AMONG_HARD]])


def _cell_channels(
    block: np.ndarray, cell: int, n_orientations: int, floor: float, relative_floor: float
) -> np.ndarray:
    """Return each cell's normalised histogram of signed gradients and, for colour, its two opponent colours."""
    grid = max(round(block.shape[1] / cell), 1), max(round(block.shape[2] / cell), 1)
    gradients = gradient_channels(block, grid, n_orientations, signed=True)
    normalize_cells(gradients, floor, relative_floor)
    if block.shape[3] == 1:
        return gradients
    means = resize(block, grid, "area")
    brightness = np.abs(means[..., :1] + means[..., 1:2] + means[..., 2:]) / 3
    colors = _COLOR_WEIGHT * opponent_colors(means) / (brightness + _BRIGHTNESS_FLOOR)
    return np.concatenate([gradients, colors], axis=3)
