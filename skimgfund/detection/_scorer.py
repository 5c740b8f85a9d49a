"""The second stage: how much more a window's features look like the object than like background."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skimgfund._core.blas import serial_blas
from skimgfund._core.network import Network
from skimgfund._core.saving import storable
from skimgfund._kernels.jit import kernel, read_only
from skimgfund.subspace import Decomposition, QuadraticForm, decompose, fisher_axes

# All chosen on faces, from 40 crops to several thousand, and on platelets.
_FISHER_SHRINKAGE = 0.1
_FISHER_SHARE = 0.45  # the spread of the objects along Fisher's axis, as a share of that of their log-ratios
_NETWORK_SHARE = 1.0  # the same for the network's output
_NOISE_RANGE = (0.8, 1.2)  # the objects' noise variance, as a share of the background's
_ROWS_PER_COMPONENT = 4
_MOST_EPOCHS = 8
_ENOUGH_SAMPLES = 500_000  # seen over all epochs; longer training fits the training faces better, and others worse
_BATCH_SIZE = 256
_WEIGHT_DECAY = 0.005

_LEAST_VARIANCE = 1e-8  # keeps the density of flat or identical objects finite


@storable
@dataclass(frozen=True, eq=False)
class Scorer:
    """The score `weights @ x + bias + log p(x | objects) - log p(x | background) + network(x)`.

    A term whose part is None is left out.
    """

    weights: np.ndarray
    bias: float = 0.0
    objects: Decomposition | None = None
    background: Decomposition | None = None
    network: Network | None = None
    flat_score: float | None = None  # for a row of zeros, which lies close to everything and so would seem likely

    def score(self, rows: np.ndarray) -> np.ndarray:
        """Return the score of each float32 row."""
        if rows.shape[1] != len(self.weights):
            raise ValueError(f"The model scores {len(self.weights)} features, and a window gave {rows.shape[1]}.")
        constant, linear, square = self._polynomial
        scores = np.empty(len(rows))
        _evaluate_polynomial(read_only(rows), linear, square, scores)
        scores += constant
        with serial_blas():
            for sign, form in self.signed_forms:
                coefficients = rows @ form.axes.astype(np.float32, copy=False).T - form.offsets
                scores += sign * (form.gains * coefficients**2).sum(axis=1)
            if self.network is not None:
                scores += self.network.outputs(rows.T)
        if self.flat_score is not None:
            scores[~rows.any(axis=1)] = self.flat_score
        return scores

    def shifted(self, offset: float) -> Self:
        """Return a scorer whose scores are all higher by `offset`."""
        flat_score = None if self.flat_score is None else self.flat_score + offset
        return replace(self, bias=self.bias + offset, flat_score=flat_score)

    @cached_property
    def signed_forms(self) -> list[tuple[int, QuadraticForm]]:
        """The densities as quadratic forms, which need no copy of the rows."""
        signed = ((1, self.objects), (-1, self.background))
        return [(sign, model.quadratic_form()) for sign, model in signed if model is not None]

    @cached_property
    def _polynomial(self) -> tuple[float, np.ndarray, float]:
        constant = self.bias
        linear = np.array(self.weights, float)
        square = 0.0
        for sign, form in self.signed_forms:
            constant += sign * form.constant
            linear += sign * form.linear
            square += sign * float(form.square)
        return constant, linear, square


def fit_eigenmodel(rows: np.ndarray, n_components: int) -> Decomposition:
    """Fit as many of the components as the rows can bear."""
    bearable = min(len(rows) // _ROWS_PER_COMPONENT, rows.shape[1] // 2)
    return decompose(rows, max(min(n_components, bearable), 1)).with_variance_floor(_LEAST_VARIANCE)


def held_out_noise(fitted: np.ndarray, held_out: np.ndarray, n_components: int) -> float:
    """Return the variance of new objects about the subspace. That of a few training objects is far smaller."""
    model = fit_eigenmodel(fitted, n_components)
    return float(model.residuals(held_out).mean()) / (held_out.shape[1] - len(model.axes))


def fisher_axis(objects: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return Fisher's discriminant axis between two sets of rows, pointing towards the objects."""
    is_object = np.arange(len(objects) + len(background)) < len(objects)
    found = fisher_axes(np.concatenate([objects, background]), is_object.astype(int), _FISHER_SHRINKAGE)
    if len(found.axes) == 0:
        return np.zeros(objects.shape[1], np.float32)
    return (np.sign(found.axes[0] @ found.class_offsets[1]) * found.axes[0]).astype(np.float32)


def fit_likelihood_ratio(objects: np.ndarray, hard_negatives: np.ndarray, n_components: int, noise: float) -> Scorer:
    """Fit an eigenmodel to each set of rows. `noise` is the objects' `held_out_noise`."""
    background = fit_eigenmodel(hard_negatives, n_components)
    # A handful of objects cannot tell how much new ones vary, so the background's variance bounds the guess.
    low, high = np.multiply(_NOISE_RANGE, background.noise_variance)
    model = fit_eigenmodel(objects, n_components).with_variance_floor(min(max(noise, low), high))
    return Scorer(np.zeros(objects.shape[1]), objects=model, background=background)


def add_fisher_axis(scorer: Scorer, objects: np.ndarray, negatives: np.ndarray) -> Scorer:
    """Add the evidence against all background. The background's eigenmodel knows only the hard negatives."""
    axis = fisher_axis(objects, negatives)
    object_places = objects @ axis
    midpoint = (object_places.mean() + (negatives @ axis).mean()) / 2
    weight = _weight_of_term(object_places, _FISHER_SHARE, scorer.score(objects))
    return replace(scorer, weights=scorer.weights + weight * axis, bias=scorer.bias - weight * float(midpoint))


def add_network(scorer: Scorer, objects: np.ndarray, negatives: np.ndarray, n_units: int, seed: int) -> Scorer:
    """Add a small neural network, trained to tell the two sets of rows apart."""
    from sklearn.neural_network import MLPClassifier  # Few users need it, and it is slow to import.

    rows = np.concatenate([objects, negatives])
    mean = rows.mean(axis=0)
    rows -= mean
    n_epochs = min(math.ceil(_ENOUGH_SAMPLES / len(rows)), _MOST_EPOCHS)
    classifier = MLPClassifier(
        (n_units,), alpha=_WEIGHT_DECAY, batch_size=min(_BATCH_SIZE, len(rows)), max_iter=n_epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopping early is meant.
        classifier.fit(rows, np.arange(len(rows)) < len(objects))
    weights = np.ascontiguousarray(classifier.coefs_[0].T)
    network = Network(weights, classifier.intercepts_[0] - weights @ mean, classifier.coefs_[1][:, 0])
    weight = _weight_of_term(network.outputs(objects.T), _NETWORK_SHARE, scorer.score(objects))
    return replace(scorer, network=replace(network, output_weights=weight * network.output_weights))


def fit_correlation(objects: np.ndarray) -> Scorer:
    """Score standardised pixels by their correlation with the mean object."""
    mean = objects.mean(axis=0, dtype=float)
    length = np.linalg.norm(mean) * np.sqrt(len(mean))
    return Scorer(mean / length if length > 0 else mean, flat_score=-1.0)


def fit_broad_likelihood_ratio(objects: np.ndarray, background: np.ndarray, n_components: int) -> Scorer:
    """Score standardised pixels by two eigenmodels, both widened by the background's largest variance.

    The objects' density alone prefers any smooth window. Narrow densities trust fine detail, which a shift of one
    pixel changes. On faces, widening by half or three times as much does about as well.
    """
    models = [fit_eigenmodel(rows, n_components) for rows in (objects, background)]
    extra = float(models[1].variances.max(initial=_LEAST_VARIANCE))
    first, second = (
        replace(model, variances=model.variances + extra, noise_variance=model.noise_variance + extra)
        for model in models
    )
    scorer = Scorer(np.zeros(objects.shape[1]), objects=first, background=second)
    return replace(scorer, flat_score=float(scorer.score(-objects[:1])[0]))


def _weight_of_term(term: np.ndarray, share: float, scores: np.ndarray) -> float:
    """Return the factor that gives a new term this share of the spread of the scores so far."""
    return float(share * scores.std() / term.std()) if term.std() > 0 else 0.0


@kernel
def _evaluate_polynomial(rows: np.ndarray, linear: np.ndarray, square: float, out: np.ndarray) -> None:
    for i in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += rows[i, j] * (linear[j] + square * rows[i, j])
        out[i] = total
