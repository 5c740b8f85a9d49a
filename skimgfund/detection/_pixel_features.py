"""The classical detector, on pixels without their lighting."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund._core.saving import storable
from skimgfund._kernels.pixels import to_gray
from skimgfund.detection._features import Features, opponent_colors, shape_in_cells
from skimgfund.detection._recipe import Examples, Recipe
from skimgfund.detection._scorer import Scorer, fit_broad_likelihood_ratio, fit_correlation
from skimgfund.preprocessing import equalize, standardize
from skimgfund.templates import Pattern, correlate, make_pattern

# All chosen on faces.
_WINDOW_SIDE = 24  # pixels, of the proposer's window
_PATCH_SIDE = 28  # and of the scorer's patch
_LIGHTING_SIGMA = 3.0  # pixels of a patch; slower changes of brightness are lighting
_LEAST_CORRELATION = 0.15  # of a window that is proposed


@storable
@dataclass(frozen=True, kw_only=True)
class PixelFeatures(Features):
    """Correlation with the mean object proposes windows. That again, or a likelihood ratio, scores them."""

    mining_rounds = 0

    equalize: bool
    lighting_sigma: float = _LIGHTING_SIGMA  # 0 leaves the lighting in

    @classmethod
    def for_objects(cls, aspect: float, *, color: bool, equalize: bool) -> Self:
        """Choose a patch for objects whose height over width is about `aspect`."""
        return cls(shape=shape_in_cells(aspect, _PATCH_SIDE, 1), color=color, equalize=equalize)

    def coarse_shape(self, aspect: float) -> tuple[int, int]:
        return shape_in_cells(aspect, _WINDOW_SIDE, 1)

    def coarse_channels(self, block: np.ndarray) -> np.ndarray:
        return self._without_lighting(to_gray(block))[..., np.newaxis]

    def fine_channels(self, patches: np.ndarray) -> np.ndarray:
        luma = to_gray(patches)
        if self.equalize:
            luma = equalize(luma[..., np.newaxis], 1)[..., 0]
        channels = self._without_lighting(luma)[..., np.newaxis]
        if self.color:
            colors = opponent_colors(patches)
            channels = np.concatenate([channels, colors - colors.mean(axis=(1, 2), keepdims=True)], axis=3)
        return standardize(channels, 1)

    def window_scores(self, channels: np.ndarray, weights: np.ndarray, overhang: int) -> np.ndarray:
        pattern = Pattern(np.moveaxis(weights, 2, 0).astype(float))
        padded = np.pad(channels, [(0, 0), (overhang, overhang), (overhang, overhang), (0, 0)], mode="edge")
        return np.array([correlate(image, pattern, 1) for image in padded])

    def fit_filter(self, aspect: float, objects: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, float]:
        mean_object = standardize(self.window_channels(aspect, objects), 1).mean(axis=0)
        pattern = make_pattern(mean_object, center=True)
        if pattern is None:
            raise ValueError("The mean of the objects is flat, so its correlation with anything is undefined.")
        return np.moveaxis(pattern.detail, 0, 2), _LEAST_CORRELATION

    def fit_scorer(self, examples: Examples, recipe: Recipe) -> Scorer:
        if recipe.scoring == "correlation":
            return fit_correlation(examples.objects)
        background = np.concatenate([examples.random.rows, examples.near_misses])
        return fit_broad_likelihood_ratio(examples.objects, background, recipe.n_components)

    def _without_lighting(self, planes: np.ndarray) -> np.ndarray:
        if self.lighting_sigma == 0:
            return planes
        detail = planes - planes[:, :1, :1]  # so that a flat plane gives exact zeros
        return detail - smooth(detail, self.lighting_sigma)
