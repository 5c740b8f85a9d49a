"""What the two kinds of detector must say for themselves: how a window looks, and how the stages learn from that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from skimgfund._core.filters import resize
from skimgfund.detection._boxes import unit_sides
from skimgfund.detection._recipe import Examples, Recipe
from skimgfund.detection._scorer import Scorer

_MEAN_BRIGHTNESS = 0.45  # that of a well-exposed photograph; every scene is scaled to it
# Refinement finds the one place where background looks most like an object. Turned a little, it no longer does,
# while an object still does. Chosen on faces.
_TURNS = (-0.15, 0.0, 0.15)


@dataclass(frozen=True, kw_only=True)
class Features(ABC):
    """One value of the parameter `features`. The proposer sees coarse channels, and the scorer rows."""

    mining_rounds: ClassVar[int]  # how often training searches the scenes for hard negatives

    shape: tuple[int, int]  # of a patch
    color: bool
    brightness: tuple[float, float] = (_MEAN_BRIGHTNESS, _MEAN_BRIGHTNESS)  # a scene's mean is scaled into this range
    turns: tuple[float, ...] = _TURNS  # a box's final score is the mean over views turned by these angles, in radians
    context: float = 1.0  # a window's sides are this many times those of its box

    def for_scenes(self, aspect: float) -> Self:
        """Adapt to objects that are marked in scenes. Regression seeks no lucky place, so views need no turning."""
        return replace(self, turns=(0.0,))

    @abstractmethod
    def coarse_shape(self, aspect: float) -> tuple[int, int]:
        """Return the size in pixels of the proposer's window, for boxes of this height over width."""

    @abstractmethod
    def coarse_channels(self, block: np.ndarray) -> np.ndarray:
        """Return what the proposer weighs in windows or whole levels (n, H, W, C): (n, rows, cols, channels)."""

    @abstractmethod
    def fine_channels(self, patches: np.ndarray) -> np.ndarray:
        """Return what the scorer sees of patches (n, *shape, C), as float32 (n, rows, cols, channels)."""

    @abstractmethod
    def window_scores(self, channels: np.ndarray, weights: np.ndarray, overhang: int) -> np.ndarray:
        """Slide the proposer's weights over coarse channels, whose border repeats `overhang` times: (n, rows, cols)."""

    @abstractmethod
    def fit_filter(self, aspect: float, objects: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, float]:
        """Learn the proposer's weights from patches, and the score below which it rejects a window."""

    @abstractmethod
    def fit_scorer(self, examples: Examples, recipe: Recipe) -> Scorer:
        """Learn the second stage."""

    def fit_mining_scorer(self, examples: Examples, recipe: Recipe) -> Scorer:
        """Learn a scorer that only has to pick hard negatives."""
        return self.fit_scorer(examples, recipe)

    def rows(self, patches: np.ndarray) -> np.ndarray:
        """Return the fine channels of each patch as one row."""
        if len(patches) == 0:
            return self.rows(np.zeros((1, *patches.shape[1:]), np.float32))[:0]
        return self.fine_channels(patches).reshape(len(patches), -1)

    def window_channels(self, aspect: float, patches: np.ndarray) -> np.ndarray:
        """Return the coarse channels of patches that are stretched to the proposer's window."""
        return self.coarse_channels(resize(patches, self.coarse_shape(aspect), "bilinear"))


def shape_in_cells(aspect: float, n_cells: int, cell: int) -> tuple[int, int]:
    """Return a shape of about this aspect that holds about `n_cells` x `n_cells` whole cells."""
    n_rows, n_cols = np.rint(n_cells * unit_sides(aspect))
    return int(n_rows) * cell, int(n_cols) * cell


def opponent_colors(rgb: np.ndarray) -> np.ndarray:
    """Return red against green, and blue against yellow, on the last axis."""
    red_green = rgb[..., 0] - rgb[..., 1]
    blue_yellow = rgb[..., 2] - (rgb[..., 0] + rgb[..., 1]) / 2
    return np.stack([red_green, blue_yellow], axis=-1)
