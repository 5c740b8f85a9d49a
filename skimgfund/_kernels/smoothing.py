"""Gaussian smoothing, a row at a time. Borders are mirrored about the edge of the image."""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import kernel
from skimgfund._kernels.pixels import raw_pixels


@lru_cache(maxsize=256)
def gaussian_taps(sigma: float, truncate: float = 3.0) -> np.ndarray:
    """Return the centre and one side of a Gaussian filter that sums to 1."""
    offsets = np.arange(int(truncate * sigma + 0.5) + 1)
    taps = np.exp(-0.5 * (offsets / max(sigma, 1e-6)) ** 2)
    taps = (taps / (2 * taps.sum() - taps[0])).astype(np.float32)
    taps.flags.writeable = False
    return taps


@kernel
def mirror(index: int, size: int) -> int:
    """Fold any index into 0..size - 1, as in `d c b a | a b c d | d c b a`."""
    if 0 <= index < size:
        return index
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@kernel
def _add_pair(first: np.ndarray, second: np.ndarray, weight: np.float32, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] += weight * (first[x] + second[x])


@kernel
def _smooth_planes(raw: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    n_planes, height, width = out.shape
    planes = raw.reshape(-1).view(np.float32).reshape(out.shape)
    radius = taps.size - 1
    padded = np.empty(width + 2 * radius, np.float32)
    middle = padded[radius : radius + width]
    for index in range(n_planes):
        plane = planes[index]
        for row in range(height):
            source, target = plane[row], out[index, row]
            for x in range(width):
                middle[x] = taps[0] * source[x]
            for k in range(1, radius + 1):
                _add_pair(plane[mirror(row - k, height)], plane[mirror(row + k, height)], taps[k], middle)
            for k in range(1, radius + 1):
                padded[radius - k] = middle[mirror(-k, width)]
                padded[radius + width - 1 + k] = middle[mirror(width - 1 + k, width)]
            for x in range(width):
                target[x] = taps[0] * middle[x]
            for k in range(1, radius + 1):
                _add_pair(padded[radius - k :], padded[radius + k :], taps[k], target)


def smooth(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Blur contiguous float32 planes of shape (..., H, W) with a Gaussian."""
    out = np.empty(planes.shape, np.float32)
    _smooth_planes(raw_pixels(planes).reshape(-1), gaussian_taps(sigma), out.reshape(-1, *planes.shape[-2:]))
    return out
