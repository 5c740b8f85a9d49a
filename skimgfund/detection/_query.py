"""The whole search of one image: at each angle, and then for the class of each box."""

from dataclasses import dataclass

import numpy as np

from skimgfund._core.blas import serial_blas
from skimgfund._core.color import has_color
from skimgfund._kernels.pixels import to_gray
from skimgfund.detection._boxes import SCORE, cut_to_frame, shorter_sides, whole_image_box
from skimgfund.detection._examples import near_misses
from skimgfund.detection._refinement import Refiner
from skimgfund.detection._scene import Scene
from skimgfund.detection._search import find_objects
from skimgfund.detection._stages import Stages
from skimgfund.detection._tilts import straightened, tilted_back

# The columns after a box and its score.
CLASS = 5
ANGLE = 6


@dataclass(frozen=True)
class Query:
    """A trained detector, and the settings of one call."""

    stages: Stages
    gray_stages: Stages | None
    scale_step: float
    sizes: tuple[float, float]
    angles: tuple[float, ...]
    threshold: float
    max_candidates: int | None = None

    def find(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        """Return rows of (row, col, height, width, score, class, angle), best first."""
        return self._find(self._stages_for(image), image, n_threads)

    def find_in_frame(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        """Do as `find`, cut the boxes to the image, and add their probabilities as a last column."""
        stages = self._stages_for(image)
        boxes = cut_to_frame(self._find(stages, image, n_threads), image.shape)
        boxes = boxes[shorter_sides(boxes) > 0]
        return np.column_stack([boxes, stages.calibration.probability(boxes[:, SCORE])])

    def crop_scores(self, image: np.ndarray, n_threads: int, *, n_misses: int) -> np.ndarray:
        """Return the score of an image as a crop, and then those of badly placed windows on it."""
        stages = self._stages_for(image)
        box = whole_image_box(image.shape)
        misses = near_misses(box, n_misses, np.random.default_rng(0))
        scene = Scene(image[np.newaxis], stages.features, self.scale_step)
        refiner = Refiner(scene, self.sizes, stages.aspect_range, n_threads)
        return refiner.score(stages.scorer, np.concatenate([box, misses]), stages.features.turns)[:, SCORE]

    def _stages_for(self, image: np.ndarray) -> Stages:
        return self.stages if self.gray_stages is None or has_color(image) else self.gray_stages

    @serial_blas()
    def _find(self, stages: Stages, image: np.ndarray, n_threads: int) -> np.ndarray:
        if any(self.angles) and not stages.features.color:
            image = to_gray(image)[..., np.newaxis]  # which leaves a third as much to turn
        found = [self._find_at(angle, stages, image, n_threads) for angle in self.angles]
        boxes = found[0] if len(found) == 1 else stages.one_for_each_object(np.concatenate(found), self.threshold)
        return boxes[np.argsort(-boxes[:, SCORE], kind="stable")]

    def _find_at(self, angle: float, stages: Stages, image: np.ndarray, n_threads: int) -> np.ndarray:
        straight = straightened(image, angle, n_threads)
        scene = Scene(straight[np.newaxis], stages.features, self.scale_step, self.sizes[0], n_threads)
        boxes = find_objects(stages, scene, self.sizes, self.threshold, n_threads, self.max_candidates)
        classes = np.zeros(len(boxes), np.intp)
        if stages.classifier is not None and stages.class_offsets is not None:
            log_probabilities = stages.classifier.log_probabilities(scene, boxes)
            classes = log_probabilities.argmax(axis=1)
            boxes[:, SCORE] += stages.class_offsets[classes]
            boxes[:, SCORE] = stages.calibration.discounted(boxes[:, SCORE], log_probabilities.max(axis=1))
        boxes = np.column_stack([boxes, classes, np.full(len(boxes), angle)])
        return tilted_back(boxes[boxes[:, SCORE] >= self.threshold], angle, straight.shape, image.shape)
