"""The form in which images are inspected: a given shape, one number of channels, and no dependence on exposure."""

import math
from collections.abc import Sequence

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._kernels.pixels import to_float

MOST_CHANNELS = 16  # More bands are averaged with their neighbours, which bounds the width of a patch.
_DARKEST_IMAGES = 0.05  # This share may go below black, so that one stray value does not set it.
_KNEE = 0.25  # of the mean level. Below it the logarithm turns linear, and does not magnify the noise of shadows.

# Ordinary changes of lighting, as the logarithm of the largest factor in each.
_EXPOSURE = 0.25
_GAMMA = 0.1
_TILT = 0.12  # from the middle of the image to its side
_WHITE_BALANCE = 0.01
_GLARE = 0.1  # what stray light adds or a black level takes, as a share of the mean level

Shape = tuple[int, int, int]


def black_level(minima: Sequence[float]) -> float:
    """Return the value of no light: 0, unless the images' least values are negative, as in standardised data."""
    return min(float(np.quantile(minima, _DARKEST_IMAGES)), 0)


def working_copy(image: np.ndarray, n_threads: int, shape: Shape, black: float) -> np.ndarray:
    """Return a canonical image as float32 of the working shape, counted up from the black level."""
    n_channels = image.shape[2]
    if n_channels != shape[2] and {n_channels, shape[2]} != {1, 3}:
        raise ValueError(f"It has {n_channels} channels, but the good images have {shape[2]}.")
    if image.shape[:2] == shape[:2] and n_channels <= shape[2]:
        pixels = to_float(image)
    else:
        pixels = resize(image[np.newaxis], shape[:2], "bilinear", n_threads, gray=n_channels > shape[2])[0]
    if n_channels > MOST_CHANNELS:
        spectra = pixels.reshape(1, -1, n_channels, 1)
        pixels = resize(spectra, (spectra.shape[1], MOST_CHANNELS), "area", n_threads).reshape(*shape[:2], -1)
    elif n_channels < shape[2]:
        pixels = np.repeat(pixels, shape[2], axis=2)
    pixels = pixels - np.float32(black)
    return pixels.clip(0, out=pixels)


def log_levels(pixels: np.ndarray) -> np.ndarray:
    """Return the logarithm of a working copy over its mean. Exposure then cancels, and shading only adds."""
    levels = pixels / (pixels.mean() or np.float32(1))
    levels += _KNEE
    return np.log(levels, out=levels)


def _relit(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    height, width, n_channels = pixels.shape
    white = max(float(pixels.max()), 1)
    down, across = random.uniform(-_TILT, _TILT, 2)
    tilt = np.add.outer(np.linspace(-down, down, height), np.linspace(-across, across, width))
    exposures = random.uniform(-_EXPOSURE, _EXPOSURE) + random.uniform(-_WHITE_BALANCE, _WHITE_BALANCE, n_channels)
    gains = np.exp(tilt[..., np.newaxis] + exposures, dtype=np.float32)
    gamma = math.exp(random.uniform(-_GAMMA, _GAMMA))
    lit = (pixels / white) ** gamma * gains
    return np.clip(lit + random.uniform(-_GLARE, _GLARE) * float(lit.mean()), 0, 1)


def relit_copy(image: np.ndarray, n_threads: int, shape: Shape, black: float, seed: int) -> np.ndarray:
    """Return the working copy of an image as it might look in other light, with highlights that clip."""
    # Light comes before any enlargement, or the copy would have detail that no real image can.
    reduced = (min(image.shape[0], shape[0]), min(image.shape[1], shape[1]), shape[2])
    pixels = _relit(working_copy(image, n_threads, reduced, black), np.random.default_rng(seed))
    return working_copy(pixels, n_threads, (*shape[:2], pixels.shape[2]), 0)
