"""Boxes as rows of an array: (row, col, height, width), where row and col are the top left; then perhaps a score."""

import numpy as np

from skimgfund.metrics import READING_ADVICE, pairwise_iou

SCORE = 4

# A move has four values: down and across as shares of the box's sides, then the logarithms of the factors by
# which its size and its aspect (height over width) change.
DOWN, ACROSS, GROWTH, STRETCH = range(4)


def whole_image_box(shape: tuple[int, ...]) -> np.ndarray:
    """Return the one box (1, 4) that covers an image of this shape."""
    return np.array([[0, 0, shape[0], shape[1]]], float)


def shorter_sides(boxes: np.ndarray) -> np.ndarray:
    """Return the size of each box, as `min_size` and `max_size` mean it."""
    return np.minimum(boxes[:, 2], boxes[:, 3])


def centres(boxes: np.ndarray) -> np.ndarray:
    """Return the (row, col) of the middle of each box."""
    return boxes[:, :2] + boxes[:, 2:4] / 2


def grown(boxes: np.ndarray, factor: float) -> np.ndarray:
    """Return boxes about the same centres whose sides are this many times as long. Scores are dropped."""
    return np.column_stack([boxes[:, :2] - (factor - 1) / 2 * boxes[:, 2:4], factor * boxes[:, 2:4]])


def aspects(boxes: np.ndarray) -> np.ndarray:
    """Return each box's height over its width."""
    return boxes[:, 2] / boxes[:, 3]


def unit_sides(aspect: float) -> np.ndarray:
    """Return the height and width of a box of this aspect and of area 1."""
    return np.sqrt([aspect, 1 / aspect])


def largest_iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each box's largest intersection over union with any of the others, or 0 if there are none."""
    return pairwise_iou(boxes, others).max(axis=1, initial=0)


def moved(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Apply moves (..., 4) to boxes (..., 4 or 5), with broadcasting. Scores are dropped."""
    sides = boxes[..., 2:4]
    centres = boxes[..., :2] + sides * (0.5 + moves[..., [DOWN, ACROSS]])
    new_sides = sides * np.exp(moves[..., [GROWTH]] + moves[..., [STRETCH]] * [0.5, -0.5])
    return np.concatenate([centres - new_sides / 2, new_sides], axis=-1)


def moves_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the moves (n, 4) with which `moved` makes each box its target."""
    shifts = (centres(targets) - centres(boxes)) / boxes[:, 2:4]
    log_ratios = np.log(targets[:, 2:4] / boxes[:, 2:4])
    return np.column_stack([shifts, log_ratios.mean(axis=1), log_ratios[:, 0] - log_ratios[:, 1]])


def cut_to_frame(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the parts of the boxes that lie inside an image of this shape."""
    starts = boxes[:, :2].clip(0, shape[:2])
    ends = (boxes[:, :2] + boxes[:, 2:4]).clip(0, shape[:2])
    return np.column_stack([starts, ends - starts, boxes[:, SCORE:]])


def check_boxes_touch(boxes: np.ndarray, shape: tuple[int, ...]) -> None:
    """Refuse boxes that have nothing in common with an image of this shape."""
    if (largest_iou(boxes, whole_image_box(shape)) == 0).any():
        raise ValueError(
            f"A box lies outside the image. Boxes are (row, col, height, width), not (x, y, ...). {READING_ADVICE}"
        )
