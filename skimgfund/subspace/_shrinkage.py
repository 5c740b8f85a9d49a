"""Choosing the shrinkage of the within-class covariance, by leaving out one sample at a time.

Formulas that estimate the covariance best, such as Ledoit and Wolf's, shrink far less than classification needs.
So each candidate is judged by how well it would classify each sample that had no part in the fit.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, softmax

from skimgfund.subspace._calibration import Calibration, calibrate
from skimgfund.subspace._classes import ClassScatter
from skimgfund.subspace._left_out import LeftOut

# The candidates, as the odds shrinkage / (1 - shrinkage).
_ODDS = np.geomspace(1e-4, 1e2, 19)
# A few samples cannot tell the candidates apart, so the log-odds have a Gaussian prior. It covers the best amounts
# on pixels, histograms and gradient features of eight sets of images, at 5 to 50 samples a class.
_USUAL_ODDS = 4.0
_LOG_ODDS_DEVIATION = 1.5
_LOG_PRIOR = -0.5 * (np.log(_ODDS / _USUAL_ODDS) / _LOG_ODDS_DEVIATION) ** 2
# Margins grow without bound as the shrinkage falls. So they are divided by their mean size, and then multiplied by
# whichever of these slopes makes them the best log-odds of being right.
_SLOPES = np.geomspace(0.3, 20, 11)
# Standardising won by more than both of these on tables in mixed units, and by less on image features, where the
# lead did not hold on new samples.
_DECISIVE_EVIDENCE = 5.0
_DECISIVE_EVIDENCE_PER_ROW = 0.06
# Larger problems are judged on a part. These keep the choice to a fraction of a second.
_MOST_ROWS = 1024
_MOST_CLASSES = 128


class Choice(NamedTuple):
    """An amount of shrinkage, and how well it does."""

    amount: float
    calibration: Calibration = Calibration()
    evidence: float = 0.0  # the log-probability of the left-out samples' classes, with the prior
    n_rows: int = 0  # how many it was judged on

    def clearly_beats(self, other: "Choice") -> bool:
        """Tell whether it did better on the same rows by more than chance would."""
        return self.evidence - other.evidence > max(_DECISIVE_EVIDENCE, _DECISIVE_EVIDENCE_PER_ROW * self.n_rows)


def choose_shrinkage(scatter: ClassScatter) -> Choice:
    """Return the mean of the candidates, each weighted by its prior and by how it classifies left-out samples."""
    n_rows = len(scatter.codes)
    if n_rows > _MOST_ROWS or len(scatter.priors) > _MOST_CLASSES:
        scatter = scatter.subset(_rows_to_judge(scatter.codes))
    left_out = LeftOut.of(scatter)
    if left_out is None:
        return Choice(_amount(_USUAL_ODDS))

    ridges = _ODDS * scatter.mean_within_variance
    n_unsound = np.count_nonzero(ridges < scatter.least_sound_ridge)
    log_posterior = np.full(len(ridges), -np.inf)
    for i in range(n_unsound, len(ridges)):
        log_posterior[i] = _LOG_PRIOR[i] + _log_likelihood(left_out, ridges[i])
    if n_unsound > 0 and log_posterior.argmax() <= n_unsound and scatter.residuals.dtype == np.float32:
        return choose_shrinkage(scatter.in_float64())  # Still less may be better, which float32 cannot tell.

    odds = np.exp(softmax(log_posterior) @ np.log(_ODDS))
    calibration = calibrate(left_out, odds, scatter)
    # The error of a covariance falls as the root of the number of samples, and the need to shrink it with that.
    odds *= np.sqrt(len(scatter.codes) / n_rows)
    return Choice(_amount(odds), calibration, float(log_posterior.max()), len(left_out.codes))


def _amount(odds: float) -> float:
    return float(odds / (1 + odds))


def _log_likelihood(left_out: LeftOut, ridge: float) -> float:
    """Return the log-probability that every sample is given its own class and not the nearest other."""
    own, others = left_out.distances(ridge)
    margins = others.min(axis=1) - own
    margins /= left_out.weights @ np.abs(margins) or 1
    mean_logs = log_expit(np.outer(_SLOPES, margins)) @ left_out.weights
    return len(margins) * float(mean_logs.max())


def _rows_to_judge(codes: np.ndarray) -> np.ndarray:
    """Draw equally many rows from each of the largest classes."""
    largest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES]
    random = np.random.default_rng(0)
    members = [random.permutation(np.flatnonzero(codes == code)) for code in largest]
    turns = np.concatenate([np.arange(len(rows)) for rows in members])
    return np.concatenate(members)[np.argsort(turns, kind="stable")[:_MOST_ROWS]]
