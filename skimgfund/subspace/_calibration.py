"""Correcting the class scores of the Gaussian model, so that left-out samples get the best probabilities.

The plain scores err in two ways. A shrunk covariance takes hundreds of features for independent evidence, so they are
far too sure. And the mean of a few samples is itself noisy in every feature, so it seems far from all new samples,
its own class's included. How much of that to allow for depends on the data: on images, the whole of it is too much.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize_scalar

from skimgfund.subspace._classes import ClassScatter
from skimgfund.subspace._left_out import LeftOut

_LEAST_CONFIDENCE = 1e-6
_TOLERANCE = {"xatol": 0.02}  # in the logarithm of the confidence, and in the share of the noise that is allowed for


class Calibration(NamedTuple):
    """What to add to the class scores, and what to multiply them by."""

    confidence: float = 1.0
    allowance: float = 0.0  # for a mean that is as noisy as one sample
    most_noise: float = 0.0  # of a class that had samples to leave out; nothing is known about smaller classes

    def allowances(self, scatter: ClassScatter) -> np.ndarray:
        """Return what to add to the score of each class."""
        if self.allowance == 0:
            return np.zeros(len(scatter.priors))
        return self.allowance * np.minimum(scatter.noise_of_means, self.most_noise)


def calibrate(left_out: LeftOut, odds: float, scatter: ClassScatter) -> Calibration:
    """Return the correction with the least log-loss, at a shrinkage of these odds."""
    # The covariance is 1 + odds times too large in `distances`, and a score is half of a squared distance.
    own, others = (each * (1 + odds) / 2 for each in left_out.distances(odds * scatter.mean_within_variance))
    log_priors = np.log(scatter.priors)
    # The log-odds of each other class against the sample's own.
    against = own[:, np.newaxis] - others + log_priors - log_priors[left_out.codes, np.newaxis]

    own_noise = scatter.noise_of_means[left_out.codes]
    noise = np.minimum(scatter.noise_of_means, own_noise.max())
    if np.allclose(noise, noise[0]):  # An allowance would change all scores alike.
        return Calibration(float(np.exp(_best_confidence(against, left_out.weights).x)))

    # A sample's distance from its class's mean is its own noise and that of the mean.
    whole_allowance = float(left_out.weights @ (own / (1 + own_noise)))
    gains = whole_allowance * (noise - own_noise[:, np.newaxis])

    def with_share(share: float) -> OptimizeResult:
        return _best_confidence(against + share * gains, left_out.weights)

    share = minimize_scalar(lambda share: with_share(share).fun, bounds=(0, 1), options=_TOLERANCE).x
    return Calibration(float(np.exp(with_share(share).x)), float(share * whole_allowance), float(noise.max()))


def _best_confidence(against: np.ndarray, weights: np.ndarray) -> OptimizeResult:
    """Find the logarithm of the factor on these log-odds, at most 1, that has the least log-loss."""
    strongest = against.max(axis=1)
    highest = np.maximum(strongest, 0)
    # By Laplace's rule of succession, a run without errors still leaves this chance of one.
    doubt = 1 / (len(against) + 2)

    def log_loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        totals = np.exp(-factor * highest) + np.exp(factor * (against - highest[:, np.newaxis])).sum(axis=1)
        return weights @ (np.log(totals) + factor * (highest - doubt * strongest))

    return minimize_scalar(log_loss, bounds=(np.log(_LEAST_CONFIDENCE), 0), options=_TOLERANCE)
