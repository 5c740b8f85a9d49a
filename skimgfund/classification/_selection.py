"""Choosing the weights of groups of features, and the regularisation, from the training set alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skimgfund.classification._calibration import Calibration, calibrate
from skimgfund.classification._copies import first_copies
from skimgfund.classification._ridge import Solution, make_folds, ranks_in_class, solve_exactly

# The first suited scenes, flowers and 32-pixel objects. The others are for cleaner sets, and for noisier labels.
ALPHAS = (0.2, 0.02, 2.0)
# Each trial inverts a matrix of this side, which takes about half a second. Larger sets are tried on a part.
MOST_SAMPLES = 2000
# In log loss summed over samples. The standard error of a handful of samples is too unsure to be the only hurdle.
_LEAST_GAIN = 0.5


class Trial(NamedTuple):
    """One setting, and how it did in cross-validation."""

    group_weights: np.ndarray
    alpha: float
    solution: Solution
    calibration: Calibration


def _balanced_part(codes: np.ndarray) -> np.ndarray:
    """Return the indices of at most `MOST_SAMPLES` samples, taken in turns of two from each class."""
    turns = ranks_in_class(codes) // 2
    return np.sort(np.lexsort((codes, turns))[:MOST_SAMPLES])


def _best(trials: list[Trial]) -> Trial:
    """Keep the first trial unless another has a clearly lower log loss: by a standard error and `_LEAST_GAIN` more."""
    best = trials[0]
    best_gain = _LEAST_GAIN
    for trial in trials[1:]:
        gains = trials[0].calibration.losses - trial.calibration.losses
        assured_gain = gains.sum() - np.linalg.norm(gains - gains.sum() / max(gains.size, 1))
        if assured_gain > best_gain:
            best = trial
            best_gain = assured_gain
    return best


def choose_setting(
    groups: Sequence[np.ndarray], codes: np.ndarray, weightings: np.ndarray, alphas: Sequence[float]
) -> Trial:
    """Try each weighting of the centred groups at the first alpha, and then each alpha with the best weighting."""
    if len(codes) > MOST_SAMPLES:
        part = _balanced_part(codes)
        groups = [group[part] for group in groups]
        codes = np.unique(codes[part], return_inverse=True)[1]
    class_sizes = np.bincount(codes)
    group_products = [group @ group.T for group in groups]

    def weighted_products(group_weights: np.ndarray) -> np.ndarray:
        products = np.zeros((len(codes), len(codes)))
        for weight, group in zip(group_weights, group_products, strict=True):
            products += weight**2 * group
        products /= products.diagonal().mean() or 1
        return products

    folds = make_folds(codes, first_copies(weighted_products(weightings[0]), codes))

    def attempt(group_weights: np.ndarray, alpha: float) -> Trial:
        solution = solve_exactly(weighted_products(group_weights), codes, len(class_sizes), alpha, folds)
        calibration = calibrate(solution.scores, codes[solution.held_out], class_sizes, alpha)
        return Trial(group_weights, alpha, solution, calibration)

    best = _best([attempt(group_weights, alphas[0]) for group_weights in weightings])
    return _best([best, *(attempt(best.group_weights, alpha) for alpha in alphas[1:])])
