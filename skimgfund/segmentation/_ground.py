"""A plain background, as a smoothly shaded surface and the noise about it."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.noise import MEDIAN_DEVIATION
from skimgfund._core.scale import white_of
from skimgfund._kernels.jit import exact_kernel
from skimgfund._kernels.pixels import raw_pixels
from skimgfund._kernels.values import pixel_value

# The pixels within these many deviations of one fit make the next. The first fit is strict, so that it holds to the
# ground even where objects cover nearly half of it.
_TRIMS = (0.7, 2.5, 2.5)
_RIDGE = 1e-6  # keeps the fit defined for a region that is a single row


class Ground(NamedTuple):
    """A quadratic function of the position for each channel, and the deviation of the pixels that follow it."""

    coefficients: np.ndarray  # (6, channels), of 1, y, x, y², xy and x², where y and x span 0..1
    noise: float


def _deviation(sizes: np.ndarray) -> float:
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) / MEDIAN_DEVIATION


def fit_ground(image: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> Ground:
    """Fit a surface to most of the given pixels of a canonical image, by trimmed least squares."""
    values = (image[rows, cols] / np.float32(white_of(image.dtype))).astype(float)
    y = rows / image.shape[0]
    x = cols / image.shape[1]
    terms = np.array([np.ones(len(y)), y, x, y * y, x * y, x * x])
    middle = np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    values -= middle
    channel_shares = np.full(image.shape[2], 1 / image.shape[2])
    sizes = np.sqrt(np.square(values) @ channel_shares)
    for trim in _TRIMS:
        inliers = terms * (sizes <= trim * _deviation(sizes))
        coefficients = np.linalg.solve(inliers @ terms.T + _RIDGE * np.eye(len(terms)), inliers @ values)
        sizes = np.sqrt(np.square(values - terms.T @ coefficients) @ channel_shares)
    coefficients[0] += middle
    return Ground(coefficients, _deviation(sizes))


@exact_kernel
def _fill_departures(raw: np.ndarray, surface: np.ndarray, top: int, left: int, step: int, out: np.ndarray) -> None:
    height, width, n_channels, _ = raw.shape
    for i in range(out.shape[0]):
        row = top + i * step
        y = row / height
        for channel in range(n_channels):
            constant = surface[0, channel] + y * (surface[1, channel] + y * surface[3, channel])
            slope = (surface[2, channel] + y * surface[4, channel]) / width
            bend = surface[5, channel] / (width * width)
            for j in range(out.shape[1]):
                col = left + j * step
                difference = pixel_value(raw, row, col, channel) - (constant + col * (slope + col * bend))
                out[i, j] += difference * difference
        for j in range(out.shape[1]):
            out[i, j] = math.sqrt(out[i, j] / n_channels)


def departures(image: np.ndarray, ground: Ground, window: tuple[slice, slice], step: int = 1) -> np.ndarray:
    """Return how far every `step`-th row and column of a window is from the ground, as the RMS of its channels."""
    out = np.zeros(image[window][::step, ::step].shape[:2], np.float32)
    _fill_departures(raw_pixels(image), ground.coefficients, window[0].start or 0, window[1].start or 0, step, out)
    return out
