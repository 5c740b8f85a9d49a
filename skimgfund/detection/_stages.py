"""The detector's two stages: what each sees of a window, and how it scores it.

The first is a linear filter, run over a whole level at once. The second is a quadratic form, such as the
log-ratio of two eigenmodels' densities, on patches that are read one by one.
"""

from typing import Any

import numpy as np

from skimgfund._core.filters import gradient_channels
from skimgfund._kernels.gradients import normalize_cells
from skimgfund._kernels.jit import kernel, read_only
from skimgfund.detection._template import correlate
from skimgfund.preprocessing._equalization import equalize
from skimgfund.preprocessing._intensity import standardize
from skimgfund.subspace import Eigenfaces

Model = dict[str, Any]

COARSE_CELL, FINE_CELL = 3, 4
_COARSE_ORIENTATIONS, _FINE_ORIENTATIONS = 8, 12
_FLOOR = 0.007  # a gradient of two grey levels a pixel, below which contrast is not restored


MAX_ASPECT = 8


def window_shapes(aspect: float, features: str) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the coarse and the fine window, in pixels, for boxes of this height over width."""
    sides = np.sqrt([aspect, 1 / aspect])
    if features == "pixels":
        cells = np.rint(24 * sides), np.rint(28 * sides)
    else:
        cells = COARSE_CELL * np.rint(8 * sides), FINE_CELL * np.rint(9 * sides)
    coarse, fine = ((int(height), int(width)) for height, width in cells)
    return coarse, fine


def _channels(block: np.ndarray, cell: int, n_orientations: int, n_threads: int = 1) -> np.ndarray:
    grid = max(round(block.shape[1] / cell), 1), max(round(block.shape[2] / cell), 1)
    channels = gradient_channels(block, grid, n_orientations, n_threads, signed=True)
    normalize_cells(channels, _FLOOR, 0.0)
    return channels


def coarse_features(patches: np.ndarray) -> np.ndarray:
    """Return the gradient channels (n, rows, cols, orientations) that the first stage's filter weighs."""
    return _channels(patches, COARSE_CELL, _COARSE_ORIENTATIONS)


def fine_features(model: Model, patches: np.ndarray) -> np.ndarray:
    """Return the rows that the second stage scores."""
    if model["features"] == "gradients":
        features = _channels(patches, FINE_CELL, _FINE_ORIENTATIONS)
    else:
        features = equalize(patches, 1) if model["normalization"] == "equalize" else patches
        features = standardize(features, 1)
    return features.reshape(len(patches), -1)


@kernel
def _filter_cells(channels: np.ndarray, weights: np.ndarray, margin: int, out: np.ndarray) -> None:
    """Correlate channels, whose border cells repeat `margin` times, with weights (rows, orientations, 4 n)."""
    n_rows, n_cols, n_orientations = channels.shape
    height, _, width = weights.shape
    planes = np.empty((n_orientations, out.shape[1] + width), np.float32)
    out[:] = 0
    for row in range(len(out) + height - 1):
        cells = channels[min(max(row - margin, 0), n_rows - 1)]
        for x in range(planes.shape[1]):
            col = min(max(x - margin, 0), n_cols - 1)
            for orientation in range(n_orientations):
                planes[orientation, x] = cells[col, orientation]
        for i in range(max(row - len(out) + 1, 0), min(row + 1, height)):
            target = out[row - i]
            for o in range(0, n_orientations, 2):
                for j in range(0, width, 4):
                    a, b, c, d = weights[i, o, j], weights[i, o, j + 1], weights[i, o, j + 2], weights[i, o, j + 3]
                    e, f, g, h = (
                        weights[i, o + 1, j],
                        weights[i, o + 1, j + 1],
                        weights[i, o + 1, j + 2],
                        weights[i, o + 1, j + 3],
                    )
                    first, second = planes[o, j:], planes[o + 1, j:]
                    for x in range(target.size):
                        target[x] += (a * first[x] + b * first[x + 1] + c * first[x + 2] + d * first[x + 3]) + (
                            e * second[x] + f * second[x + 1] + g * second[x + 2] + h * second[x + 3]
                        )


def coarse_scores(model: Model, level: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the first stage's score of each window of a level, their spacing, and how many overhang each side."""
    weights = model["filter"]
    if model["features"] == "pixels":
        margin = min(weights.shape) // 4
        padded = np.pad(level[..., 0], margin, mode="edge")
        fits = np.greater_equal(padded.shape, weights.shape).all()
        return correlate(padded, weights, True, n_threads) if fits else np.empty((0, 0), np.float32), np.ones(2), margin
    channels, margin = _channels(level[np.newaxis], COARSE_CELL, _COARSE_ORIENTATIONS, n_threads)[0], 2
    scores = np.empty(np.maximum(np.subtract(channels.shape[:2], weights.shape[:2]) + 2 * margin + 1, 0), np.float32)
    taps = np.zeros((len(weights), weights.shape[2], -(-weights.shape[1] // 4) * 4), np.float32)
    taps[..., : weights.shape[1]] = weights.transpose(0, 2, 1)
    _filter_cells(channels, taps, margin, scores)
    return scores, np.divide(level.shape[:2], channels.shape[:2]), margin


def linear_form(weights: np.ndarray) -> Model:
    """Write a product with `weights` in the terms of `density_form`."""
    no_axes = {"axes": np.empty((0, len(weights)), np.float32), "offsets": np.empty(0), "gains": np.empty(0)}
    return {"constant": 0.0, "linear": weights, "square": 0.0, **no_axes}


def density_form(*signed_models: tuple[int, Eigenfaces]) -> Model:
    """Write a signed sum of log-densities as constant + linear . x + square |x|^2 + sum(gains (axes x - offsets)^2)."""
    form: Model = {"constant": 0.0, "linear": 0.0, "square": 0.0}
    gains = []
    for sign, model in signed_models:
        noise, n_outside = model.noise_variance_, len(model.mean_) - model.n_components_
        log_volume = np.log(2 * np.pi * model.explained_variance_).sum() + n_outside * np.log(2 * np.pi * noise)
        form["constant"] -= sign * float(log_volume + model.mean_ @ model.mean_ / noise) / 2
        form["linear"] += sign * model.mean_ / noise
        form["square"] -= sign / (2 * noise)
        gains.append(sign * (1 / noise - 1 / model.explained_variance_) / 2)
    form["axes"] = np.concatenate([model.components_ for _, model in signed_models], dtype=np.float32)
    form["offsets"] = np.concatenate([model.components_ @ model.mean_ for _, model in signed_models])
    return form | {"gains": np.concatenate(gains)}


@kernel
def _evaluate(
    rows: np.ndarray, linear: np.ndarray, square: float, axes: np.ndarray, offsets: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    scores = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += rows[i, j] * (linear[j] + square * rows[i, j])
        for k in range(len(axes)):
            coefficient = np.float32(0)
            for j in range(rows.shape[1]):
                coefficient += axes[k, j] * rows[i, j]
            total += gains[k] * (coefficient - offsets[k]) ** 2
        scores[i] = total
    return scores


def score_rows(form: Model, rows: np.ndarray) -> np.ndarray:
    """Evaluate a quadratic form on the second stage's features."""
    arrays = (read_only(form[name]) for name in ("axes", "offsets", "gains"))
    return form["constant"] + _evaluate(rows, read_only(form["linear"]), float(form["square"]), *arrays)


def fine_scores(model: Model, patches: np.ndarray) -> np.ndarray:
    """Return the second stage's score of each patch."""
    rows = fine_features(model, patches)
    if model["features"] == "pixels":
        # A flat window has no pattern to judge, and would pass for likely by lying close to everything.
        rows[~rows.any(axis=1)] = model["least_likely"]
    return score_rows(model["form"], rows)
