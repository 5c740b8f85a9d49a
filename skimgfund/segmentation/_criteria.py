"""What it costs to join two regions."""

import numpy as np

from skimgfund._kernels.jit import exact_helper, helper
from skimgfund.segmentation._graph import CONTRASTS, END, LENGTH, added_scatter, mean_gap
from skimgfund.segmentation._statistics import AREA, MEANS, SCATTER

VARIANCE, MEAN, BOUNDARY, WARD, PERCEPTUAL, GIVEN = range(6)

# The perceptual criterion's further means: after L, a and b come the gradient channels, then a histogram of each.
N_TEXTURES, N_BINS = 4, 16
TEXTURES = MEANS + 3
HISTOGRAMS = TEXTURES + N_TEXTURES
N_COLUMNS = HISTOGRAMS + 3 * N_BINS
_EVEN = 1e-4  # Regions with less variance than this have no texture: their gradient is that of an edge nearby.


@helper
def _chi_squared(moments: np.ndarray, a: int, b: int, start: int, count: int, floor: float) -> float:
    total = 0.0
    for column in range(np.uint64(start), np.uint64(start + count)):
        total += (moments[a, column] - moments[b, column]) ** 2 / (moments[a, column] + moments[b, column] + floor)
    return total


@exact_helper
def _perceptual(moments: np.ndarray, borders: np.ndarray, edge: int, a: int, b: int, w: np.ndarray) -> float:
    """Multiply powers of the evidence that two regions differ. `_weights.py` says what each weight is."""
    small, large = min(moments[a, AREA], moments[b, AREA]), max(moments[a, AREA], moments[b, AREA])
    length, gain, pixel_share, noise = borders[edge, LENGTH], w[-3], w[-2], w[-1]
    lightness = abs(moments[a, MEANS] - moments[b, MEANS])
    chroma = np.sqrt(
        (moments[a, MEANS + 1] - moments[b, MEANS + 1]) ** 2 + (moments[a, MEANS + 2] - moments[b, MEANS + 2]) ** 2
    )
    spread = moments[a, SCATTER] / moments[a, AREA] + moments[b, SCATTER] / moments[b, AREA]
    region = (
        w[0] * lightness
        + w[1] * chroma
        + w[2] * np.sqrt(_chi_squared(moments, a, b, HISTOGRAMS, N_BINS, 0.01))
        + w[3] * np.sqrt(_chi_squared(moments, a, b, HISTOGRAMS + N_BINS, 2 * N_BINS, 0.01))
        + w[4] * np.sqrt(_chi_squared(moments, a, b, TEXTURES, N_TEXTURES, 0.002) * min(spread / _EVEN, 1.0))
    )
    boundary = 0.0
    for group in range(4):
        boundary += w[5 + group] * borders[edge, CONTRASTS + group] / length
    texture_a = texture_b = 0.0
    for column in range(TEXTURES, HISTOGRAMS):
        texture_a, texture_b = texture_a + moments[a, column], texture_b + moments[b, column]
    clutter = w[9] + min(texture_a, texture_b) + w[10] * max(texture_a, texture_b)
    # Two even regions that are far apart for their spread are distinct objects, however small one is.
    separation = mean_gap(moments, a, b, 3) / (w[17] ** 2 + max(spread - noise, noise / 2))
    # The blurred pixels along an edge are even too, but they form a sliver that has no inside.
    separation *= max(1 - 1.5 * length / small, 0.0) * small / (small + 20)
    return gain * np.exp(
        w[11] * np.log(region + 1e-9)
        + np.log(boundary + 1e-9)
        - w[12] * np.log(clutter)
        + w[13] * np.log(pixel_share * small * large / (small + large))
        + w[14] * np.log(pixel_share * large)
        - w[15] * np.log(w[16] + length / np.sqrt(small))
        + w[18] * np.log(1 + w[19] * separation)
    )


@exact_helper
def join_cost(
    moments: np.ndarray,
    links: np.ndarray,
    borders: np.ndarray,
    edge: int,
    criterion: int,
    n_channels: int,
    weights: np.ndarray,
) -> float:
    """Price an edge by one of the built-in criteria."""
    a, b = links[edge, END], links[edge, END + 1]
    if criterion == WARD:
        return added_scatter(moments, a, b, n_channels)
    if criterion == VARIANCE:
        scatter = moments[a, SCATTER] + moments[b, SCATTER] + added_scatter(moments, a, b, n_channels)
        return np.sqrt(scatter / (moments[a, AREA] + moments[b, AREA]))
    if criterion == MEAN:
        return np.sqrt(mean_gap(moments, a, b, n_channels))
    if criterion == BOUNDARY:
        return borders[edge, CONTRASTS] / borders[edge, LENGTH]
    return _perceptual(moments, borders, edge, a, b, weights)
