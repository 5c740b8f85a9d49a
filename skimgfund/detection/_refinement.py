"""A close look at boxes: scoring them, and moving them by regression or to where they score better."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skimgfund._core.blas import serial_blas
from skimgfund._core.threads import run_tasks
from skimgfund.detection._boxes import GROWTH, SCORE, STRETCH, aspects, moved, shorter_sides
from skimgfund.detection._regression import LinearMoves
from skimgfund.detection._scene import Scene
from skimgfund.detection._scorer import Scorer

_PATCHES_AT_ONCE = 128  # so that they stay in cache
# Refinement probes this far down, across, in size and in aspect: about half of the proposer's spacing in each.
_PROBES = np.array([0.05, 0.05, 0.08, 0.12])
_LONGEST_STEP = 1.5  # in probes


@dataclass(frozen=True)
class Refiner:
    """A scene, and the sizes and shapes that its boxes may take."""

    scene: Scene
    sizes: tuple[float, float]
    aspect_range: tuple[float, float]
    n_threads: int

    def score(
        self, scorer: Scorer, boxes: np.ndarray, turns: tuple[float, ...] = (0.0,), images: np.ndarray | int = 0
    ) -> np.ndarray:
        """Return boxes in the scene's `images` with their scores: the mean over views turned by `turns`, in radians."""
        scores = self._apply(scorer.score, boxes, turns, images, 1)
        return np.column_stack([boxes[:, :SCORE], scores])

    def regress(self, step: LinearMoves, boxes: np.ndarray, images: np.ndarray | int = 0) -> np.ndarray:
        """Move boxes as one step of the regression says. Scores are dropped."""
        moves = self._apply(step.predict, boxes, (0.0,), images, 4)
        self._keep_size_in_range(boxes, moves)
        return moved(boxes, moves)

    def _apply(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        boxes: np.ndarray,
        turns: tuple[float, ...],
        images: np.ndarray | int,
        n_outputs: int,
    ) -> np.ndarray:
        """Return (n_boxes, n_outputs): a function of each box's features, as the mean over its turned views."""
        scene = self.scene
        image_of_box = np.full(len(boxes), images)
        n_parts = math.ceil(len(boxes) / _PATCHES_AT_ONCE)
        if n_parts > 1:
            scene.build_for(boxes)
        by_size = np.argsort(boxes[:, 2])  # so that each part reads from few levels
        outputs = np.empty((len(boxes), n_outputs))

        def apply_to_part(number: int) -> None:
            part = by_size[number * _PATCHES_AT_ONCE : (number + 1) * _PATCHES_AT_ONCE]
            views = part.repeat(len(turns))
            patches = scene.patches(boxes[views], np.tile(turns, len(part)), images=image_of_box[views])
            outputs[part] = function(scene.features.rows(patches)).reshape(len(part), -1, n_outputs).mean(axis=1)

        with serial_blas():
            run_tasks(apply_to_part, n_parts, self.n_threads)
        return outputs

    def has_allowed_size(self, boxes: np.ndarray) -> np.ndarray:
        """Tell which boxes have a shorter side within `sizes`."""
        sides = shorter_sides(boxes)
        return (sides >= self.sizes[0]) & (sides <= self.sizes[1])

    def refine(self, scorer: Scorer, boxes: np.ndarray, reach: float = 1.0) -> np.ndarray:
        """Move each scored box towards a better score, and keep the move if it helps. `reach` scales the probes."""
        if len(boxes) == 0:
            return boxes
        moves = self._moves_uphill(scorer, boxes, reach * _PROBES)
        self._keep_in_range(boxes, moves)
        tried = self.score(scorer, moved(boxes, moves))
        is_kept = (tried[:, SCORE] > boxes[:, SCORE]) | ~self.has_allowed_size(boxes)
        return np.where(is_kept[:, np.newaxis], tried, boxes)

    def _moves_uphill(self, scorer: Scorer, boxes: np.ndarray, probes: np.ndarray) -> np.ndarray:
        """Probe both ways in each direction, and return the moves to the tops of parabolas through the scores."""
        low, high = self.aspect_range
        n_directions = 4 if low < high else 3
        forwards = np.diag(probes)[:n_directions]
        neighbours = moved(boxes[:, np.newaxis], np.concatenate([forwards, -forwards]))
        scores = self.score(scorer, neighbours.reshape(-1, 4))[:, SCORE].reshape(len(boxes), 2, n_directions)
        slopes = (scores[:, 0] - scores[:, 1]) / 2
        curvatures = 2 * boxes[:, [SCORE]] - scores.sum(axis=1)
        # Where the scores bend too little to have a top nearby, this gives the longest step.
        curvatures = np.maximum(curvatures, np.abs(slopes) / _LONGEST_STEP + np.finfo(float).tiny)
        moves = np.zeros((len(boxes), 4))
        moves[:, :n_directions] = probes[:n_directions] * slopes / curvatures
        return moves

    def _keep_in_range(self, boxes: np.ndarray, moves: np.ndarray) -> None:
        """Change the moves so that they end at an allowed aspect and size."""
        low, high = self.aspect_range
        moves[:, STRETCH] = moves[:, STRETCH].clip(np.log(low / aspects(boxes)), np.log(high / aspects(boxes)))
        self._keep_size_in_range(boxes, moves)

    def _keep_size_in_range(self, boxes: np.ndarray, moves: np.ndarray) -> None:
        sides = shorter_sides(moved(boxes, moves))
        moves[:, GROWTH] += np.log(sides.clip(*self.sizes) / sides)
