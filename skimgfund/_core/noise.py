"""How noisy an image is."""

import math

import numpy as np

from skimgfund._kernels.jit import exact_kernel
from skimgfund._kernels.pixels import load_row, raw_pixels

_MOST_SAMPLES = 2**12


@exact_kernel
def _residuals(raw: np.ndarray, step: int) -> np.ndarray:
    """Return the size of the response to Immerkær's mask, at every `step`-th row and column."""
    height, width, n_channels, _ = raw.shape
    rows, bends = np.empty((3, width * n_channels), np.float32), np.empty(width * n_channels, np.float32)
    out, count = np.empty(len(range(0, height - 2, step)) * len(range(0, width - 2, step)) * n_channels), 0
    for row in range(0, height - 2, step):
        for k in range(3):
            load_row(raw, row + k, rows[k])
        for x in range(bends.size):
            bends[x] = rows[0, x] + rows[2, x] - np.float32(2) * rows[1, x]
        for col in range(0, width - 2, step):
            for x in range(col * n_channels, (col + 1) * n_channels):
                out[count], count = abs(bends[x] + bends[x + 2 * n_channels] - 2 * bends[x + n_channels]), count + 1
    return out


def noise_level(image: np.ndarray) -> float:
    """Estimate the standard deviation of white noise in a canonical image, on the scale 0..1.

    The mask cancels shading and straight edges; the median of what is left ignores corners and texture.
    """
    height, width = image.shape[:2]
    if min(height, width) < 3:
        return 0.0
    step = max(math.isqrt(height * width // _MOST_SAMPLES), 1) | 1  # odd, to miss JPEG's grid of blocks
    residuals = _residuals(raw_pixels(image), step)
    residuals.partition(residuals.size // 2)
    return float(residuals[residuals.size // 2]) / (6 * 0.6745)
