"""Drawn scenes that stand in for background where the user has none."""

import numpy as np
from PIL import Image, ImageDraw

from skimgfund._core.filters import smooth

_SIDE = 160


def draw_clutter(random: np.random.Generator) -> np.ndarray:
    """Return a canonical image of shapes of all sizes that hide one another, with grain: much as in a photograph."""
    canvas = Image.new("F", (2 * _SIDE, 2 * _SIDE), 0.5)
    pen = ImageDraw.Draw(canvas)
    for radius in np.sort(5 / np.sqrt(random.uniform(0.001, 1, random.integers(20, 300))))[::-1]:
        corners = random.uniform(0, 2 * _SIDE, 2) + radius * random.uniform(-1.5, 1.5, (random.integers(3, 6), 2))
        pen.polygon(corners.ravel().tolist(), fill=random.random())
    plane = smooth(np.asarray(canvas.reduce(2)), random.uniform(0.3, 1.5))
    grain = smooth(random.standard_normal(plane.shape, np.float32), random.uniform(0.3, 2))
    return (plane + np.float32(random.uniform(0, 0.06) / grain.std()) * grain).clip(0, 1)[..., np.newaxis]
