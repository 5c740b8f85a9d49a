"""Images made ready for a search: their exposure evened out, with a pyramid to read windows from."""

import math
from dataclasses import dataclass

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._core.geometry import warp_block
from skimgfund._kernels.pixels import to_float, to_gray
from skimgfund.detection._boxes import grown
from skimgfund.detection._features import Features
from skimgfund.detection._pyramid import smaller_levels

_BLACK = 1e-12  # a mean brightness that stands in for 0
_DEEPEST_CUT = 0.4  # the most of its object that a training view loses to the frame


def _finest_level(block: np.ndarray, color: bool, shrink: int, n_threads: int) -> np.ndarray:
    if shrink > 1:
        shape = (math.ceil(block.shape[1] / shrink), math.ceil(block.shape[2] / shrink))
        block = resize(block, shape, "area", n_threads, gray=not color)
    if not color:
        return to_gray(block)[..., np.newaxis]
    if block.shape[3] == 1:
        return to_float(block).repeat(3, axis=3)
    return to_float(block)


def _without_negatives(block: np.ndarray) -> np.ndarray:
    """Centred or standardised images have lost their black. Their darkest value stands in for it."""
    darkest = block.min(axis=(1, 2, 3), keepdims=True)
    return block - darkest.clip(max=0) if darkest.min() < 0 else block


def _exposed(block: np.ndarray, brightness: tuple[float, float]) -> np.ndarray:
    """Scale each image until its mean lies in a range."""
    means = np.maximum(block.mean(axis=(1, 2, 3), keepdims=True), _BLACK, dtype=float)
    return block * (means.clip(*brightness) / means).astype(np.float32)


class Scene:
    """The pyramid of a canonical block of images, built as far as it is asked for.

    Level n is `scale_step ** n` times smaller. Detail that no box of `min_size` or more would show is dropped at once,
    which spares the largest levels. A block mostly holds one image; small ones are far quicker to search together.
    """

    def __init__(
        self, block: np.ndarray, features: Features, scale_step: float, min_size: float = 0, n_threads: int = 1
    ) -> None:
        self.n_images = len(block)
        self.shape = block.shape[1:3]
        self.scale_step = scale_step
        self.features = features
        # The factor 1.5 leaves a few levels above the finest that is read, to blur it as a whole pyramid would.
        self._shrink = max(int(features.context * min_size / (1.5 * min(features.shape))), 1)
        finest = _finest_level(block, features.color, self._shrink, n_threads)
        if block.dtype.kind == "f":
            finest = _without_negatives(finest)
        self._levels = [_exposed(finest, features.brightness)]
        self._smaller = smaller_levels(self._levels[0], scale_step, n_threads)

    def level_number(self, reduction: np.ndarray | float) -> np.ndarray:
        """Return the level, as a fraction, at which the image is this many times smaller."""
        return np.log(reduction / self._shrink) / math.log(self.scale_step)

    def level_shape(self, number: int) -> tuple[int, int]:
        """Return the shape of an enlarged level, whose number is negative."""
        height, width = self._levels[0].shape[1:3]
        zoom = self.scale_step**-number
        return round(height * zoom), round(width * zoom)

    def level(self, number: int) -> np.ndarray:
        """Return a level as float32 (n, H, W, C). Threads may share a scene once its smallest level is built."""
        if number < 0:
            return resize(self._levels[0], self.level_shape(number), "bilinear")
        while len(self._levels) <= number:
            self._levels.append(next(self._smaller, self._levels[-1]))
        return self._levels[number]

    def build_for(self, boxes: np.ndarray) -> None:
        """Build all the levels that `patches` needs for these boxes, so that threads may share the scene."""
        self.level(self._levels_for(grown(boxes, self.features.context), self.features.shape).max())

    def _levels_for(self, boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Return, for each box, the smallest level that has as much detail as a patch of this shape can hold."""
        reductions = np.minimum(boxes[:, 2] / shape[0], boxes[:, 3] / shape[1])
        return np.maximum(self.level_number(reductions).astype(int), 0)

    def patches(
        self,
        boxes: np.ndarray,
        angles: np.ndarray | float = 0.0,
        blur: np.ndarray | int = 0,
        images: np.ndarray | int = 0,
    ) -> np.ndarray:
        """Read boxes with their context, as the features' patches. The other arguments are those of `read`."""
        return self.read(grown(boxes, self.features.context), self.features.shape, angles, blur, images)

    def read(
        self,
        boxes: np.ndarray,
        shape: tuple[int, int],
        angles: np.ndarray | float = 0.0,
        blur: np.ndarray | int = 0,
        images: np.ndarray | int = 0,
    ) -> np.ndarray:
        """Read boxes from their `images` as patches (n, *shape, C).

        They are turned by `angles` in radians, and read from `blur` levels further down the pyramid.
        """
        images = np.full(len(boxes), images)
        matrices = _patch_to_scene(boxes, shape, angles)
        numbers = self._levels_for(boxes, shape) + blur
        patches = np.empty((len(boxes), *shape, self._levels[0].shape[3]), np.float32)
        for number in set(numbers.tolist()):
            level = self.level(number)
            chosen = np.flatnonzero(numbers == number)
            to_level = self._scene_to_level(level) @ matrices[chosen]
            patches[chosen] = warp_block(level, to_level, shape, sources=images[chosen])
        return patches

    def _scene_to_level(self, level: np.ndarray) -> np.ndarray:
        """Return the matrix from the coordinates of boxes, where pixel k spans k to k + 1, to a level's pixels."""
        row_zoom = level.shape[1] / self.shape[0]
        col_zoom = level.shape[2] / self.shape[1]
        return np.array([[row_zoom, 0, -0.5], [0, col_zoom, -0.5], [0, 0, 1]])


@dataclass(frozen=True)
class Reader:
    """How a training image is made ready, and the sizes and shapes that are searched in it."""

    features: Features
    scale_step: float
    sizes: tuple[float, float]
    aspect_range: tuple[float, float]

    def scene(self, image: np.ndarray, n_threads: int) -> Scene:
        """Return the image as a search would see it."""
        return Scene(image[np.newaxis], self.features, self.scale_step, self.sizes[0], n_threads)


def cut_by_frame(patches: np.ndarray, is_cut: np.ndarray, context: float, random: np.random.Generator) -> None:
    """Make one side of each flagged patch look as it does beyond the frame, where the edge pixels repeat."""
    margin = (context - 1) / 2
    for index in np.flatnonzero(is_cut):
        turned = np.rot90(patches[index], int(random.integers(4)))
        n_lost = int((margin + random.uniform(0, _DEEPEST_CUT)) / context * len(turned))
        turned[:n_lost] = turned[n_lost]


def _patch_to_scene(boxes: np.ndarray, shape: tuple[int, int], angles: np.ndarray | float) -> np.ndarray:
    """Return the matrices (n, 3, 3) that lay a patch of this shape over each box, turned about its centre."""
    row_spacing = boxes[:, 2] / shape[0]
    col_spacing = boxes[:, 3] / shape[1]
    matrices = np.zeros((len(boxes), 3, 3))
    matrices[:, 0, 0] = row_spacing * np.cos(angles)
    matrices[:, 0, 1] = col_spacing * np.sin(angles)
    matrices[:, 1, 0] = -row_spacing * np.sin(angles)
    matrices[:, 1, 1] = col_spacing * np.cos(angles)
    patch_centre = (np.array(shape) - 1) / 2
    matrices[:, :2, 2] = boxes[:, :2] + boxes[:, 2:4] / 2 - matrices[:, :2, :2] @ patch_centre
    matrices[:, 2, 2] = 1
    return matrices
