"""Box regression: from the look of a roughly placed box, the move that makes it tight (Girshick and others 2014)."""

import math
from dataclasses import dataclass

import numpy as np

from skimgfund._core.blas import serial_blas
from skimgfund._core.saving import storable
from skimgfund.detection._boxes import moved, moves_between
from skimgfund.detection._mirrors import mirror_in_turn
from skimgfund.detection._scene import Reader, cut_by_frame
from skimgfund.detection._training_set import AnnotatedImages, Annotation

# Chosen by cross-validation on the training halves of the cards and the pedestrians.
_ROUGH_ERROR = np.array([0.13, 0.13, 0.16, 0.22])  # standard deviations of a move, as in `moved`, for the first step
_ERROR_LEFT = 0.5  # the share of those that the second step is trained for
_TURN = 0.05  # radians
_CUT_SAMPLES = 0.25  # the share that are cut as if by the frame
_RIDGE = 1.0  # times the features' mean variance

_SAMPLES = 3000  # for each step
_MOST_SAMPLES_EACH = 200
_LONGEST_MOVE = 3 * _ROUGH_ERROR  # the regression has seen nothing longer


@storable
@dataclass(frozen=True, eq=False)
class LinearMoves:
    """One step of the regression."""

    weights: np.ndarray  # (n_features, 4)
    offsets: np.ndarray

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return a move for each row of features."""
        with serial_blas():
            return (rows @ self.weights + self.offsets).clip(-_LONGEST_MOVE, _LONGEST_MOVE)


@storable
@dataclass(frozen=True, eq=False)
class BoxRegressor:
    """A step for the proposer's windows, and one for boxes that are nearly right."""

    rough: LinearMoves
    fine: LinearMoves


def fit_regressor(objects: AnnotatedImages, reader: Reader, mirrors: list[int]) -> BoxRegressor:
    """Learn to undo random moves of the marked boxes. Samples are also mirrored in the directions `mirrors`."""
    count = min(math.ceil(_SAMPLES / objects.n_boxes), _MOST_SAMPLES_EACH)
    samples = objects.map(_misplaced_boxes, reader=reader, count=count, mirrors=mirrors)
    rows, moves = (np.concatenate(parts, axis=1) for parts in zip(*samples, strict=True))
    return BoxRegressor(*map(_fit_ridge, rows, moves))


def _misplaced_boxes(
    image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, count: int, mirrors: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of the two steps, the features of boxes near the objects and the moves that lead back."""
    random = np.random.default_rng(annotation.seed)
    targets = np.tile(annotation.boxes.repeat(count, axis=0), (2, 1))
    spreads = np.repeat([_ROUGH_ERROR, _ERROR_LEFT * _ROUGH_ERROR], len(targets) // 2, axis=0)
    boxes = moved(targets, random.normal(0, spreads))
    moves = moves_between(boxes, targets)
    patches = reader.scene(image, n_threads).patches(boxes, random.normal(0, _TURN, len(boxes)))
    cut_by_frame(patches, random.random(len(patches)) < _CUT_SAMPLES, reader.features.context, random)
    moves *= mirror_in_turn(patches, mirrors)
    return reader.features.rows(patches).reshape(2, len(boxes) // 2, -1), moves.reshape(2, -1, 4)


def _fit_ridge(rows: np.ndarray, moves: np.ndarray) -> LinearMoves:
    """Fit a ridge regression. The rows are overwritten."""
    mean = rows.mean(axis=0)
    rows -= mean
    scatter = rows.T @ rows
    scatter[np.diag_indices_from(scatter)] += _RIDGE * scatter.diagonal().mean() or 1
    weights = np.linalg.solve(scatter, rows.T @ moves.astype(np.float32))
    return LinearMoves(weights, moves.mean(axis=0) - mean @ weights)
