"""How noisy an image is."""

import numpy as np

_MOST_SAMPLES = 2**12


def noise_level(image: np.ndarray) -> float:
    """Estimate the standard deviation of white noise in an image (H, W, C), in its own units.

    Immerkær's mask cancels shading and straight edges; the median of what is left ignores corners and texture.
    """
    height, width = image.shape[:2]
    if min(height, width) < 3:
        return 0.0
    step = max(int(np.sqrt(height * width / _MOST_SAMPLES)), 1) | 1  # odd, to miss JPEG's grid of blocks
    weights = (1, -2, 1)
    residual = sum(
        np.float32(weights[i] * weights[j]) * image[i : height - 2 + i : step, j : width - 2 + j : step]
        for i, j in np.ndindex(3, 3)
    )
    return float(np.median(np.abs(residual))) / (6 * 0.6745)
