"""From scores to probabilities and a threshold, learnt from labels that may leave some objects unmarked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit

from skimgfund._core.saving import storable

# Weak priors, which settle the fit where the scores alone do not, as when objects and background never overlap.
_SLOPE_PENALTY = 0.0005  # on the square of the log-odds gained over one standard deviation of the scores
_PRIOR_MARKED = 2.0  # counts as this many more objects that were marked
_OFFSET_SPREAD = 1.0  # the standard deviation of one class's log-odds about those of all
_MOST_OFFSET = 6.0
_MARKED_RANGE = (0.4, 0.999)  # the share of the objects that were marked

_SUSPECT_PROBABILITY = 0.8  # an unmarked box is reported if it is this likely to be an object


@storable
@dataclass(frozen=True)
class Calibration:
    """What scores mean. A box is an object with probability `1 / (1 + exp(-slope * (score - midpoint)))`."""

    midpoint: float
    slope: float
    threshold: float  # the least score of a detection, by default
    promising: float  # candidates that score less are not worth refining

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability that each box is an object."""
        return expit(self.slope * (scores - self.midpoint))

    def discounted(self, scores: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
        """Return the scores whose probabilities are a share of those of `scores`."""
        log_rests = np.log(np.maximum(-np.expm1(log_shares), np.finfo(float).tiny))
        # Odds o become o * share / (1 + o * (1 - share)).
        return scores + (log_shares - np.logaddexp(0, self.slope * (scores - self.midpoint) + log_rests)) / self.slope

    def shifted(self, offset: float) -> Self:
        """Return the calibration of scores that are all higher by `offset`."""
        return type(self)(self.midpoint + offset, self.slope, self.threshold + offset, self.promising + offset)


@dataclass(frozen=True)
class LogisticFit:
    """A logistic curve for being an object, and the chance that an object was marked (Elkan and Noto 2008)."""

    midpoint: float
    slope: float
    marked_share: float

    def looks_unmarked(self, other_scores: np.ndarray, least_unmarked: float = 0.0) -> np.ndarray:
        """Tell which of the boxes that nobody marked are very probably objects all the same."""
        log_odds = self.slope * (other_scores - self.midpoint) + np.log(max(1 - self.marked_share, least_unmarked))
        return expit(log_odds) > _SUSPECT_PROBABILITY

    def offset_of(self, marked_scores: np.ndarray, other_scores: np.ndarray, other_weights: np.ndarray) -> float:
        """Return the constant to add to the scores of one class, so that the curve fits them best."""
        marked = self.slope * (marked_scores - self.midpoint)
        others = self.slope * (other_scores - self.midpoint)

        def loss(log_odds: float) -> float:
            other_terms = other_weights * np.log1p(-self.marked_share * expit(others + log_odds))
            return (log_odds / _OFFSET_SPREAD) ** 2 / 2 - log_expit(marked + log_odds).sum() - other_terms.sum()

        return float(minimize_scalar(loss, bounds=(-_MOST_OFFSET, _MOST_OFFSET), method="bounded").x / self.slope)


def fit_logistic(marked_scores: np.ndarray, other_scores: np.ndarray, marked_weight: float = 1.0) -> LogisticFit:
    """Fit `P(marked | score) = marked_share * P(object | score)` by maximum likelihood.

    The curve levels off below 1, so a few unmarked objects with high scores do not drag its midpoint up.
    """
    best_others = np.sort(other_scores)[-len(marked_scores) :]
    centre = (marked_scores.mean() + best_others.mean()) / 2
    spread = float(np.concatenate([marked_scores, best_others]).std()) or 1.0
    marked = (marked_scores - centre) / spread
    others = (other_scores - centre) / spread

    def loss(parameters: np.ndarray) -> float:
        midpoint, slope, marked_share = parameters
        marked_terms = np.log(marked_share) + log_expit(slope * (marked - midpoint))
        other_terms = np.log1p(-marked_share * expit(slope * (others - midpoint)))
        log_prior = _PRIOR_MARKED * np.log(marked_share) - _SLOPE_PENALTY * slope**2
        return -(marked_weight * marked_terms.sum() + other_terms.sum() + log_prior)

    bounds = [(-10, 10), (0.1, None), _MARKED_RANGE]
    midpoint, slope, marked_share = minimize(loss, [0.0, 3.0, 0.9], bounds=bounds, method="SLSQP", tol=1e-9).x
    return LogisticFit(float(centre + spread * midpoint), float(slope / spread), float(marked_share))
