"""Each cell of an overlap votes for a matrix, against it, or not at all."""

import math

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.warping import map_point
from skimgfund.registration._cell_terms import CORRELATION, ENERGIES, PIXELS, SHARED_TENSOR

AGREEING = 0.5  # the correlation of gradients from which a cell votes for the matrix
_EXPECTED = 0.75  # A cell votes against only if noise would have let it reach this.
_FAINTEST = 0.004  # Nor does one with under this share of the agreeing cells' energy, such as a JPEG's flat ground.
_FULL_CELL = 256  # pixels
_QUIETEST = 0.2  # This share of the mean noise is added to every cell's, since the estimate is itself noisy.
_TINY = 1e-30


@exact_helper
def _noise_at(noise: np.ndarray, to_noise: np.ndarray, row: float, col: float) -> float:
    down, across = map_point(to_noise, row, col)
    i = int(down) if 0 < down < noise.shape[0] else noise.shape[0] - 1 if down > 0 else 0
    j = int(across) if 0 < across < noise.shape[1] else noise.shape[1] - 1 if across > 0 else 0
    return noise[i, j]


@exact_kernel
def weigh_by_noise(centers: np.ndarray, noise: np.ndarray, to_noise: np.ndarray) -> np.ndarray:
    """Weigh each cell by the inverse of the noise there, which grows with brightness in a dim frame."""
    weights = np.empty(len(centers))
    mean = _TINY
    for cell in range(len(centers)):
        weights[cell] = _noise_at(noise, to_noise, centers[cell, 0], centers[cell, 1])
        mean += weights[cell] / len(centers)
    for cell in range(len(centers)):
        weights[cell] = 1 / (weights[cell] / mean + _QUIETEST)
    return weights


@exact_helper
def _worth(cell: np.ndarray) -> float:
    """Return up to 1 for a cell that agrees. A straight edge lies on any other, and is worth nothing."""
    rr, rc, cc = cell[SHARED_TENSOR], cell[SHARED_TENSOR + 1], cell[SHARED_TENSOR + 2]
    roundness = 4 * (rr * cc - rc * rc) / (rr + cc) ** 2
    return roundness * math.sqrt(cell[PIXELS] / _FULL_CELL) if roundness > 0 else 0.0


@exact_kernel
def count_votes(
    table: np.ndarray,
    centers: np.ndarray,
    our_noise: np.ndarray,
    to_our_noise: np.ndarray,
    their_noise: np.ndarray,
    to_their_noise: np.ndarray,
) -> tuple[int, int, int, float, float]:
    """Return the votes for, all votes, those of blank cells, the worth of those for, and the voters' total correlation.

    A cell votes against if it has so much detail, in either image, that the other would show it above its noise.
    """
    noise = np.empty((len(table), 2))
    details = np.empty((len(table), 2))
    our_contrast = their_contrast = _TINY
    for cell in range(len(table)):
        noise[cell, 0] = _noise_at(our_noise, to_our_noise, centers[cell, 0], centers[cell, 1])
        noise[cell, 1] = _noise_at(their_noise, to_their_noise, centers[cell, 0], centers[cell, 1])
        for k in range(2):
            detail = table[cell, ENERGIES + k] - noise[cell, k]
            details[cell, k] = detail if detail > 0 else 0.0
        our_contrast += math.sqrt(details[cell, 0])
        their_contrast += math.sqrt(details[cell, 1])

    n_for = 0
    worth = correlations = log_energies = 0.0
    for cell in range(len(table)):
        # The two images are brought to one contrast, and the stronger detail stands for both.
        ours = details[cell, 0] / our_contrast**2
        theirs = details[cell, 1] / their_contrast**2
        details[cell, 0] = ours if ours > theirs else theirs
        noise[cell, 0] /= our_contrast**2
        noise[cell, 1] /= their_contrast**2
        if table[cell, CORRELATION] > AGREEING:
            n_for += 1
            worth += _worth(table[cell])
            correlations += table[cell, CORRELATION]
            log_energies += math.log(details[cell, 0] + noise[cell, 0] + _TINY)

    faintest = _FAINTEST * math.exp(log_energies / n_for) if n_for else 0.0
    n_votes = n_for
    n_blank = 0
    for cell in range(len(table)):
        detail = details[cell, 0]
        expected = detail / math.sqrt((detail + noise[cell, 0]) * (detail + noise[cell, 1]))
        if table[cell, CORRELATION] <= AGREEING and expected > _EXPECTED and detail > faintest:
            n_votes += 1
            n_blank += table[cell, ENERGIES] == 0 or table[cell, ENERGIES + 1] == 0
            correlations += table[cell, CORRELATION]
    return n_for, n_votes, n_blank, worth, correlations
