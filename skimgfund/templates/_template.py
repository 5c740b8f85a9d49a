"""A user's template: its pixels, its mask or transparency, and its copies at other sizes."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from skimgfund._core.collection import alpha_of, as_array, single_image
from skimgfund._core.color import has_color
from skimgfund._core.filters import resize
from skimgfund._core.limits import check_pixel_count
from skimgfund._core.reading import Decoding
from skimgfund._core.scale import white_of, without_alpha
from skimgfund._kernels.pixels import precise_luma
from skimgfund.templates._correlation import correlate
from skimgfund.templates._pattern import Pattern, make_pattern

# A pixel under this share of the greatest opacity shows the scene behind it, so it says little about the template.
_OPAQUE = 0.95


def _luma(pixels: np.ndarray) -> np.ndarray:
    return precise_luma(pixels)[..., np.newaxis]


def _outline_scores(image: np.ndarray, alpha: np.ndarray, tint: np.ndarray, n_threads: int) -> np.ndarray:
    """Return how clearly each window shows a shape, as a step either way in luma or in the strength of a tint."""
    outline = make_pattern(alpha[..., np.newaxis], center=True)
    assert outline is not None  # A template keeps its alpha only if that varies.
    planes = _luma(image), image @ tint[:, np.newaxis]
    return np.max([np.abs(correlate(plane, outline, n_threads)) for plane in planes], axis=0)


@dataclass
class Template:
    """A user's template, with the patterns that have been made of it."""

    pixels: np.ndarray  # (h, w, 1 or 3), in their own units
    weights: np.ndarray | None  # (h, w)
    alpha: np.ndarray | None  # the template's own, if that is where the weights come from
    is_light: bool
    center: bool
    patterns: dict[bool, Pattern] = field(default_factory=dict)

    def pattern(self, in_color: bool) -> Pattern:
        """Return the template made ready for comparison, in colour or as luma."""
        if in_color not in self.patterns:
            pattern = make_pattern(self.pixels if in_color else _luma(self.pixels), self.center, self.weights)
            if pattern is None and self.alpha is not None:
                # A shape in one shade has only its outline to go by: light on dark ground, or dark on light.
                outline = self.alpha if self.is_light else 1 - self.alpha
                pattern = make_pattern(outline[..., np.newaxis], self.center)
            if pattern is None:
                where = "" if self.weights is None else " under the mask"
                raise ValueError(f"The template is flat{where}, so its correlation with anything is undefined.")
            self.patterns[in_color] = pattern
        return self.patterns[in_color]

    def scores(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the score of every window of a canonical image."""
        # A whole image without colour is a monochrome picture, while a template without any shows a grey thing.
        pattern = self.pattern(in_color=self.pixels.shape[2] == 3 and has_color(image))
        scores = correlate(image if len(pattern.detail) == 3 else _luma(image), pattern, n_threads)
        if self.alpha is None or pattern.tint is None or pattern.detail.any():
            return scores
        # The hue of a plain coloured shape fits inside any larger area of that hue, so its outline must show too.
        return np.minimum(scores, _outline_scores(image, self.alpha, pattern.tint, n_threads))

    def resized(self, size: tuple[int, int]) -> "Template":
        """Return the template with another height and width."""
        if size == self.pixels.shape[:2]:
            return self
        check_pixel_count(*size)

        def resample(values: np.ndarray) -> np.ndarray:
            return resize(values[np.newaxis].astype(np.float32), size, "bilinear")[0].astype(float)

        # Only differences count, and float32 must hold them whatever the template's own scale.
        values = self.pixels - float(self.pixels.min()) if self.center else self.pixels.astype(float)
        values /= np.abs(values).max() or 1
        if self.weights is None:
            return Template(resample(values), None, None, self.is_light, self.center)
        # What lies under a weight of 0 must not bleed into the rest.
        weights = resample(self.weights[..., np.newaxis])
        pixels = resample(values * self.weights[..., np.newaxis]) / np.where(weights > 0, weights, 1)
        if self.pixels[self.weights > 0].std(axis=0).max() == 0:
            pixels[:] = values[self.weights > 0][0]  # The rounding of that division would pass for detail.
        inside = resample(self.weights[..., np.newaxis] > 0)[..., 0]
        alpha = None if self.alpha is None else resample(self.alpha[..., np.newaxis])[..., 0]
        return Template(pixels, weights[..., 0] * _is_opaque(inside), alpha, self.is_light, self.center)


def _is_opaque(alpha: np.ndarray) -> np.ndarray:
    return (alpha > 0) & (alpha >= _OPAQUE * alpha.max())


def _as_weights(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(mask, str | os.PathLike | Image.Image):
        mask = precise_luma(single_image(mask, "exact"))
    weights = np.asarray(mask)
    if weights.dtype.kind not in "buif" or weights.shape != shape:
        raise ValueError(f"mask must be an array of numbers with the template's shape {shape}; got {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("mask must be finite and not negative, and must keep some of the template.")
    return weights / float(weights.max())


def read_template(template: Any, mask: Any, center: bool) -> Template:
    """Check a template and its mask. Without a mask, transparency serves as one."""
    pixels = as_array(template, Decoding(keep_alpha=True))
    alpha = alpha_of(pixels)
    if alpha is not None:
        without_alpha(pixels[np.newaxis])  # checks that it is on the scale that alpha needs
        pixels = pixels[..., :3]
    pixels = single_image(pixels, "exact")
    if mask is not None:
        weights = _as_weights(mask, pixels.shape[:2])
        alpha = None
    elif alpha is not None:
        weights = _is_opaque(alpha).astype(float)
        if not weights.any():
            raise ValueError("The template is wholly transparent.")
    else:
        weights = None
    if weights is not None and weights.min() == 1:
        weights = alpha = None
    shown = pixels if weights is None else pixels[np.newaxis, weights > 0]
    is_light = alpha is not None and shown.mean() >= white_of(pixels.dtype) / 2
    return Template(pixels, weights, alpha, bool(is_light), bool(center))
