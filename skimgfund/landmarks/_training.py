"""Training a cascade: from many wrong starts on each crop, every stage learns the move to the true shape."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.geometry import apply_matrix, similarity_transform
from skimgfund._core.limits import check_output_size
from skimgfund._core.threads import run_tasks
from skimgfund.landmarks._cascade import (
    LandmarkCascade,
    count_features,
    describe_shapes,
    into_frames,
    out_of_frames,
    shape_frames,
)
from skimgfund.landmarks._crops import BOX_SIDE, crop_pyramid

# Neighbouring points see the same pixels, and training takes the cube of the number of features.
_MAX_ANCHORS = 12
# A small set gets many starts on each crop, up to a total that is ample for a linear map.
_WANTED_STARTS = 12_000
_LEAST_STARTS_PER_CROP = 3
_MOST_STARTS_PER_CROP = 40
# Standard deviations of a start about the mean shape: about what a detector's boxes are off by.
_START_ANGLE = 10.0  # degrees
_START_LOG_SCALE = 0.08
_START_SHIFT = 0.03 * BOX_SIDE
# A narrow window is this many times the geometric mean of the remaining error and the box. Chosen on faces.
_WIDTH_FACTOR = 1.5
_LEAST_WIDTH = 12.0
_N_FOLDS = 3
_PENALTIES = (0.002, 0.015, 0.1)  # for each start. Fewer images need more.
_STARTS_PER_TASK = 256


def _spread_out(mean_shape: np.ndarray) -> np.ndarray:
    """Choose the points that get windows, each as far as can be from those before it."""
    gaps = np.full(len(mean_shape), np.inf)
    chosen = []
    for _ in range(min(len(mean_shape), _MAX_ANCHORS)):
        point = int(gaps.argmax())
        chosen.append(point)
        gaps = np.minimum(gaps, np.linalg.norm(mean_shape - mean_shape[point], axis=1))
        gaps[point] = -1
    return np.sort(chosen)


def _draw_starts(mean_shape: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    center = mean_shape.mean(axis=0)
    scales = np.exp(random.normal(0, _START_LOG_SCALE, count))
    angles = random.normal(0, _START_ANGLE, count)
    targets = random.normal(center, _START_SHIFT, (count, 2))
    return apply_matrix(similarity_transform(scales, angles, center, targets), mean_shape)


def _solve_ridge(gram: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
    penalized = gram.astype(float)
    penalized.flat[:: len(gram) + 1] += penalty
    return np.linalg.solve(penalized, products).astype(np.float32)


class Stage(NamedTuple):
    """A ridge regression, and two forms of its predictions for the rows that it learnt from."""

    weights: np.ndarray
    intercept: np.ndarray
    fitted: np.ndarray
    cross_validated: np.ndarray


def fit_stage(features: np.ndarray, moves: np.ndarray, folds: list[slice]) -> Stage:
    """Regress the moves on the features, which are overwritten, with the penalty that predicts the folds best."""
    mean_feature = features.mean(axis=0, dtype=float).astype(np.float32)
    mean_move = moves.mean(axis=0)
    features -= mean_feature
    targets = (moves - mean_move).astype(np.float32)
    grams = [features[fold].T @ features[fold] for fold in folds]
    products = [features[fold].T @ targets[fold] for fold in folds]
    gram = np.sum(grams, axis=0)
    product = np.sum(products, axis=0)

    predictions = np.empty((len(_PENALTIES), *moves.shape))
    for predicted, penalty in zip(predictions, _PENALTIES, strict=True):
        for fold, fold_gram, fold_product in zip(folds, grams, products, strict=True):
            weights = _solve_ridge(gram - fold_gram, product - fold_product, penalty * len(features))
            predicted[fold] = features[fold] @ weights
    best = np.abs(predictions - targets).mean(axis=(1, 2)).argmin()
    weights = _solve_ridge(gram, product, _PENALTIES[best] * len(features))
    intercept = mean_move - mean_feature @ weights
    return Stage(weights, intercept, mean_move + features @ weights, mean_move + predictions[best])


def _describe_starts(
    pyramid: list[np.ndarray],
    sources: np.ndarray,
    shapes: np.ndarray,
    frames: np.ndarray,
    anchors: np.ndarray,
    width: float,
    n_threads: int,
) -> np.ndarray:
    size = (len(shapes), count_features(shapes.shape[1], len(anchors)))
    check_output_size(size, 4, "The training features", "Train on fewer images.")
    features = np.empty(size, np.float32)

    def fill(number: int) -> None:
        run = slice(number * _STARTS_PER_TASK, (number + 1) * _STARTS_PER_TASK)
        features[run] = describe_shapes(pyramid, sources[run], shapes[run], frames[run], anchors, width)

    run_tasks(fill, math.ceil(len(shapes) / _STARTS_PER_TASK), n_threads)
    return features


def train_cascade(
    crops: np.ndarray, true_shapes: np.ndarray, n_stages: int, random: np.random.RandomState, n_threads: int
) -> LandmarkCascade:
    """Learn from crops (n, side, side, 1) and the shapes (n, n_points, 2) in them."""
    pyramid = crop_pyramid(crops)
    mean_shape = true_shapes.mean(axis=0)
    anchors = _spread_out(mean_shape)
    starts_per_crop = np.clip(_WANTED_STARTS // len(crops), _LEAST_STARTS_PER_CROP, _MOST_STARTS_PER_CROP)
    # The starts of one crop follow each other, and so share a fold.
    sources = random.permutation(len(crops)).repeat(starts_per_crop)
    ends = np.linspace(0, len(sources), _N_FOLDS + 1, dtype=int)
    folds = [slice(ends[number], ends[number + 1]) for number in range(_N_FOLDS)]
    goals = true_shapes[sources]
    shapes = _draw_starts(mean_shape, len(sources), random)

    widths = []
    weights = []
    intercepts = []
    for _ in range(n_stages):
        error = np.linalg.norm(goals - shapes, axis=2).mean()
        width = max(_WIDTH_FACTOR * math.sqrt(error * BOX_SIDE), _LEAST_WIDTH)
        frames = shape_frames(mean_shape, shapes)
        features = _describe_starts(pyramid, sources, shapes, frames, anchors, width, n_threads)
        moves = into_frames(goals - shapes, frames).reshape(len(shapes), -1)
        stage = fit_stage(features, moves, folds)
        # Fitted moves are too good, and the next stage would never learn to mend the errors that new images bring.
        # So each start also gets the optimism of another. Its own would let later stages learn the folds by heart.
        moves = stage.fitted + random.permutation(stage.cross_validated - stage.fitted)
        shapes += out_of_frames(moves.reshape(shapes.shape), frames)
        widths.append(width)
        weights.append(stage.weights)
        intercepts.append(stage.intercept)
    return LandmarkCascade(mean_shape, anchors, np.array(widths), np.array(weights), np.array(intercepts))
