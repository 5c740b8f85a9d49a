"""Following corners through the scales, and choosing one scale for each by the Laplacian."""

import numpy as np
from scipy.ndimage import map_coordinates

from skimgfund._kernels.peaks import COL, ROW, SIGMA
from skimgfund._kernels.pixels import to_gray
from skimgfund.keypoints._laplacian import laplacian_of
from skimgfund.keypoints._scale_space import Level, descend_to
from skimgfund.metrics._repeatability import mutual_nearest

# A sharp corner looks alike at every scale. Where the Laplacian levels off, the finest scale places it best.
_NEAR_PEAK = 0.8


def select_scales(image: np.ndarray, layers: list[np.ndarray], n_threads: int) -> np.ndarray:
    """Return one peak for each chain of peaks through `layers`, which rise in scale."""
    level = Level(to_gray(image[np.newaxis]))
    chains, strengths, n_chains = [], [], 0
    below, chains_below = np.empty((0, 2)), np.empty(0, int)
    for peaks in layers:
        points, chain = peaks[:, ROW : COL + 1], n_chains + np.arange(len(peaks))
        if len(peaks):
            sigma = peaks[0, SIGMA]
            upper, lower = mutual_nearest(points, below, 1 + sigma)
            chain[upper] = chains_below[lower]
            level = descend_to(level, sigma, n_threads)
            laplacian = laplacian_of(level, n_threads, np.empty_like(level.planes))[0]
            at = (points - level.origin).T / level.spacing
            strengths.append(np.abs(map_coordinates(laplacian, at, order=1, mode="nearest")))
        chains.append(chain)
        below, chains_below, n_chains = points, chain, n_chains + len(peaks)
    chain, strength = np.concatenate(chains), np.concatenate([np.empty(0), *strengths])
    strongest = np.zeros(n_chains)
    np.maximum.at(strongest, chain, strength)
    contenders = np.flatnonzero(strength >= _NEAR_PEAK * strongest[chain])
    return np.concatenate(layers)[contenders[np.unique(chain[contenders], return_index=True)[1]]]
