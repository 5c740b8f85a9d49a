"""A template, made ready for normalised correlation."""

import math
from dataclasses import dataclass

import numpy as np

from skimgfund._kernels.jit import exact_kernel, helper, read_only

# Removing each channel's mean would also remove the difference between a red and a green copy of one texture. So the
# tint, which is the mean colour less its grey, is compared too. It counts for at most this share of the detail's
# energy, so that a flat patch of the right colour scores under 0.5, and with at most this weight, so that a slight
# cast of the light costs little.
_TINT_SHARE = 0.25
_TINT_WEIGHT = 0.1


@dataclass(frozen=True)
class Pattern:
    """A template, made ready for comparison. Its detail and its tint together have unit length."""

    detail: np.ndarray  # float64 (1 or 3, h, w), already multiplied by the weights
    center: bool = True  # whether each channel of a window loses its mean
    weights: np.ndarray | None = None  # float64 (h, w); None weighs all pixels alike
    tint: np.ndarray | None = None  # (3,): multiplies a window's mean colour to give that part of the product
    tint_energy: float = 0.0  # multiplies the squared length of a window's tint to give that part of the energy

    @property
    def total_weight(self) -> float:
        """The sum of the weights, which is the count of pixels where there are none."""
        return float(self.detail[0].size if self.weights is None else self.weights.sum())

    @property
    def factors(self) -> np.ndarray:
        """What to multiply each pixel of a window by, so that the sum is its product with both detail and tint."""
        if self.tint is None:
            return self.detail
        shares = (1 if self.weights is None else self.weights) / self.total_weight
        return self.detail + self.tint[:, np.newaxis, np.newaxis] * shares


@helper
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for x in range(a.size):
        total += a[x] * b[x]
    return total


@exact_kernel
def _remove_means(rows: np.ndarray, weights: np.ndarray, heaviest: int, total: float, means: np.ndarray) -> None:
    """Take each row's weighted mean off it, and write the means, less a value that they share."""
    shared = rows[0, heaviest]
    for channel in range(len(rows)):
        row = rows[channel]
        # Taking off a pixel first is exact, so that a flat template stays flat and a high offset costs no digits.
        first = row[heaviest]
        for x in range(row.size):
            row[x] -= first
        rest = _dot(row, weights) / total
        for x in range(row.size):
            row[x] -= rest
        means[channel] = (first - shared) + rest


def make_pattern(template: np.ndarray, center: bool, weights: np.ndarray | None = None) -> Pattern | None:
    """Prepare a template (h, w, 1 or 3), or return None if it is flat where the weights are above 0."""
    values = template.transpose(2, 0, 1).astype(float, order="C")
    counts = np.ones(values[0].size) if weights is None else weights.ravel()
    total = float(counts.sum())
    tint = np.zeros(len(values))
    if center:
        _remove_means(values.reshape(len(values), -1), read_only(counts), int(counts.argmax()), total, tint)
        tint -= sum(tint.tolist()) / len(tint)
    if weights is not None:
        values *= weights > 0
    peak = max(np.abs(values).max(), *map(abs, tint.tolist()))
    if peak == 0:
        return None
    values /= peak
    detail = values if weights is None else values * weights
    detail_energy = np.einsum("chw,chw->", detail, values)
    if not center or len(values) == 1:
        return Pattern(detail / math.sqrt(detail_energy), center, weights)
    tint /= peak
    tint_energy = total * (tint @ tint)
    weight = _TINT_WEIGHT
    if 0 < _TINT_SHARE * detail_energy < weight * tint_energy:
        weight = _TINT_SHARE * detail_energy / tint_energy
    length = math.sqrt(detail_energy + weight * tint_energy)
    return Pattern(detail / length, center, weights, weight * total * tint / length, float(weight * total))
