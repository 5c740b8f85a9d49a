"""A fitted cascade. Each stage looks at the image around the current points, and moves them by a linear map.

A shape is an array (n_points, 2) of positions in a crop. Its frame is the rotation and scale that take the mean shape
to it. Windows are read in that frame and moves are predicted in it, so a tilted object looks like an upright one.
"""

import math
from dataclasses import dataclass

import numpy as np

from skimgfund._core.filters import gradient_channels
from skimgfund._core.geometry import apply_matrix, fit_matrix, warp_block
from skimgfund._core.saving import storable
from skimgfund._core.threads import run_tasks
from skimgfund._kernels.gradients import normalize_cells
from skimgfund.landmarks._crops import BOX_SIDE, N_LEVELS, crop_pyramid

# A window is described as in SIFT: 4 x 4 cells of 8 signed orientations.
_WINDOW_PIXELS = 16
_WINDOW_CELLS = 4
_N_ORIENTATIONS = 8
# Each point has a narrow window and one twice as wide. On faces, the second takes an eighth off the error.
_WINDOW_RATIOS = (1, 2)
_CONTRAST_FLOOR = 0.2  # as in GradientHistogramTransformer
# The shape itself is a feature too, in units that give it about the spread of a histogram's bin.
_SHAPE_UNIT = BOX_SIDE / 16
# Pulls a frame towards upright, as if two more points lay this far from the centre. One point then has a frame too.
_UPRIGHT_PRIOR = 2 * (BOX_SIDE / 20) ** 2
_CROPS_PER_TASK = 32  # Python's share of the time is then small, and the windows still fit in the cache.


def count_features(n_points: int, n_anchors: int) -> int:
    """Return the length of a row from `describe_shapes`."""
    return len(_WINDOW_RATIOS) * n_anchors * _WINDOW_CELLS**2 * _N_ORIENTATIONS + 2 * n_points


def shape_frames(mean_shape: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Return the frames (n, 2, 2) of shapes (n, n_points, 2), by least squares."""
    reference = mean_shape - mean_shape.mean(axis=0)
    products = shapes.transpose(0, 2, 1) @ reference
    frames = np.empty((len(shapes), 2, 2))
    frames[:, 0, 0] = frames[:, 1, 1] = products[:, 0, 0] + products[:, 1, 1] + _UPRIGHT_PRIOR
    frames[:, 1, 0] = products[:, 1, 0] - products[:, 0, 1]
    frames[:, 0, 1] = -frames[:, 1, 0]
    return frames / (np.vdot(reference, reference) + _UPRIGHT_PRIOR)


def into_frames(vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Express vectors (n, n_points, 2) of the crop in each shape's own frame."""
    squared_scales = frames[:, :1, :1] ** 2 + frames[:, 1:, :1] ** 2
    return vectors @ frames / squared_scales


def out_of_frames(vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Undo `into_frames`."""
    return vectors @ frames.transpose(0, 2, 1)


def _read_windows(
    pyramid: list[np.ndarray], sources: np.ndarray, centers: np.ndarray, frames: np.ndarray, width: float
) -> np.ndarray:
    """Return the windows (n * n_anchors, side, side, 1) around `centers`, from the level that has their detail."""
    step = width / _WINDOW_PIXELS
    level = min(max(round(math.log2(step)), 0), N_LEVELS - 1)
    reduction = 2**level
    axes = frames * (step / reduction)
    to_middle = axes.sum(axis=2) * ((_WINDOW_PIXELS - 1) / 2)
    matrices = np.zeros((*centers.shape[:2], 3, 3))
    matrices[..., :2, :2] = axes[:, np.newaxis]
    matrices[..., :2, 2] = (centers + 0.5) / reduction - 0.5 - to_middle[:, np.newaxis]
    matrices[..., 2, 2] = 1
    shape = (_WINDOW_PIXELS, _WINDOW_PIXELS)
    return warp_block(pyramid[level], matrices.reshape(-1, 3, 3), shape, sources=sources.repeat(centers.shape[1]))


def describe_shapes(
    pyramid: list[np.ndarray],
    sources: np.ndarray,
    shapes: np.ndarray,
    frames: np.ndarray,
    anchors: np.ndarray,
    width: float,
) -> np.ndarray:
    """Return a row of features for each shape. Shape k lies in crop `sources[k]`, and has windows at `anchors`."""
    parts = []
    centers = shapes[:, anchors]
    for ratio in _WINDOW_RATIOS:
        windows = _read_windows(pyramid, sources, centers, frames, ratio * width)
        histograms = gradient_channels(windows, (_WINDOW_CELLS, _WINDOW_CELLS), _N_ORIENTATIONS, signed=True)
        normalize_cells(histograms, 0.0, _CONTRAST_FLOOR)
        parts.append(histograms.reshape(len(shapes), -1))
    outlines = into_frames(shapes - shapes.mean(axis=1, keepdims=True), frames)
    parts.append(outlines.reshape(len(shapes), -1) / _SHAPE_UNIT)
    return np.concatenate(parts, axis=1, dtype=np.float32)


@storable
@dataclass(frozen=True, eq=False)
class LandmarkCascade:
    """All that a `LandmarkRegressor` learns, as plain arrays."""

    mean_shape: np.ndarray  # (n_points, 2), where the search starts in a crop
    anchors: np.ndarray  # (n_anchors,), the points that have windows
    widths: np.ndarray  # (n_stages,), of the narrow windows, in pixels of the crop
    weights: np.ndarray  # (n_stages, n_features, 2 * n_points)
    intercepts: np.ndarray  # (n_stages, 2 * n_points)

    def locate(self, crops: np.ndarray, matrices: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the landmarks (n, n_points, 2) in the images from which `cut_crops` took the crops by `matrices`."""
        shapes = np.empty((len(crops), *self.mean_shape.shape))

        def fill(number: int) -> None:
            run = slice(number * _CROPS_PER_TASK, (number + 1) * _CROPS_PER_TASK)
            shapes[run] = self._descend(crops[run])

        run_tasks(fill, math.ceil(len(crops) / _CROPS_PER_TASK), n_threads)
        return apply_matrix(matrices, shapes)

    def framings(self, crops: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the matrices (n, 3, 3) from crops whose landmarks lie as in the mean shape to these crops."""
        return fit_matrix(self.mean_shape, self.locate(crops, np.eye(3), n_threads))

    def _descend(self, crops: np.ndarray) -> np.ndarray:
        pyramid = crop_pyramid(crops)
        sources = np.arange(len(crops))
        shapes = np.tile(self.mean_shape, (len(crops), 1, 1))
        for width, weights, intercept in zip(self.widths, self.weights, self.intercepts, strict=True):
            frames = shape_frames(self.mean_shape, shapes)
            features = describe_shapes(pyramid, sources, shapes, frames, self.anchors, width)
            # One product for each row, since BLAS would round a row differently in batches of different sizes.
            moves = features[:, np.newaxis] @ weights + intercept
            shapes += out_of_frames(moves.reshape(shapes.shape), frames)
        return shapes
