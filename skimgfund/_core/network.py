"""A small neural network: one hidden layer, as the detector and the pixel classifier use it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skimgfund._core.saving import storable

# Chosen on the benchmarks' masks, where halving the rate or doubling the decay moves Dice by less than 0.01.
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 0.75
_WARM_UP_STEPS = 20
_MEAN_MEMORY = 0.9  # Adam's two betas
_SQUARE_MEMORY = 0.99
_LEAST_SPREAD = 1e-8  # Adam's epsilon


@storable
@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectified linear units. Its products use BLAS, so callers hold `serial_blas`."""

    weights: np.ndarray  # (n_units, n_features)
    biases: np.ndarray
    output_weights: np.ndarray  # (n_units,) for one output, or (n_outputs, n_units)

    def activations(self, columns: np.ndarray) -> np.ndarray:
        """Return the hidden units (n_units, n) for features (n_features, n)."""
        if len(columns) != self.weights.shape[1]:
            raise ValueError(f"The model takes {self.weights.shape[1]} features, and was given {len(columns)}.")
        hidden = self.weights @ columns
        hidden += self.biases[:, np.newaxis]
        return np.maximum(hidden, 0, out=hidden)

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        """Return the outputs (n,) or (n_outputs, n) for features (n_features, n)."""
        return self.output_weights @ self.activations(columns)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn scores (n_classes, ...) into probabilities, in place."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def train_network(
    next_batch: Callable[[], tuple[np.ndarray, np.ndarray]],
    sizes: tuple[int, int, int],
    n_steps: int,
    random: np.random.Generator,
    learning_rate: float = _LEARNING_RATE,
    weight_decay: float = _WEIGHT_DECAY,
) -> Network:
    """Minimise the cross-entropy by AdamW, at a rate that falls to zero.

    `next_batch` gives float32 features (n_features, n) and their classes; `sizes` counts features, units and classes.
    The default rate and decay suit a few hundred steps.
    """
    n_features, n_units, n_classes = sizes
    network = Network(
        random.standard_normal((n_units, n_features), np.float32) / math.sqrt(n_features),
        np.zeros(n_units, np.float32),
        random.standard_normal((n_classes, n_units), np.float32) / math.sqrt(n_units),
    )
    parameters = (network.weights, network.biases, network.output_weights)
    decays = (weight_decay, 0, weight_decay)
    means = [np.zeros_like(values) for values in parameters]
    squares = [np.zeros_like(values) for values in parameters]
    for step in range(1, n_steps + 1):
        rate = learning_rate * min(step / _WARM_UP_STEPS, 1) * (1 - (step - 1) / n_steps)
        unbiasing = math.sqrt(1 - _SQUARE_MEMORY**step) / (1 - _MEAN_MEMORY**step)
        gradients = _gradients(network, *next_batch())
        for values, gradient, mean, square, decay in zip(parameters, gradients, means, squares, decays, strict=True):
            mean += (1 - _MEAN_MEMORY) * (gradient - mean)
            square += (1 - _SQUARE_MEMORY) * (gradient**2 - square)
            values *= 1 - rate * decay
            values -= rate * unbiasing * mean / (np.sqrt(square) + _LEAST_SPREAD)
    return network


def _gradients(network: Network, columns: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the gradient of the mean cross-entropy for each of the network's fields."""
    hidden = network.activations(columns)
    errors = softmax(network.output_weights @ hidden)
    errors[classes, np.arange(len(classes))] -= 1
    errors /= len(classes)
    hidden_errors = network.output_weights.T @ errors
    hidden_errors *= hidden > 0
    return hidden_errors @ columns.T, hidden_errors.sum(axis=1), errors @ hidden.T
