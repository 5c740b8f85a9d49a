"""Reading boxes of a scene as patches of one size.

A box is (row, col, height, width), where row and col are its top left pixel; a fifth value is its score.
"""

from typing import Any

import numpy as np

from skimgfund._kernels.jit import exact_kernel, kernel, read_only
from skimgfund._kernels.pixels import to_gray
from skimgfund._kernels.warping import read_patch, warp_scratch
from skimgfund.detection._pyramid import smaller_levels

SCORE = 4
_INSIDE, _MUCH_LARGER = 0.6, 4.0  # in area
_DARK, _DARKEST = np.float32(0.25), np.float32(1 / 64)


@kernel
def _read_boxes(
    level: np.ndarray, boxes: np.ndarray, angles: np.ndarray, chosen: np.ndarray, zoom: np.ndarray, out: np.ndarray
) -> None:
    n_rows, n_cols = out.shape[1:3]
    scratch = warp_scratch()
    for i in chosen:
        down, across, cos, sin = boxes[i, 2] / n_rows, boxes[i, 3] / n_cols, np.cos(angles[i]), np.sin(angles[i])
        a, b, c, d = zoom[0] * down * cos, zoom[0] * across * sin, -zoom[1] * down * sin, zoom[1] * across * cos
        top = zoom[0] * (boxes[i, 0] + boxes[i, 2] / 2) - (1 + a * (n_rows - 1) + b * (n_cols - 1)) / 2
        left = zoom[1] * (boxes[i, 1] + boxes[i, 3] / 2) - (1 + c * (n_rows - 1) + d * (n_cols - 1)) / 2
        read_patch(level, (a, b, top, c, d, left), scratch, out[i])


class Scene:
    """The luma of an image, with a pyramid that is built as far as it is asked for."""

    def __init__(self, image: np.ndarray, scale_step: float, n_threads: int = 1) -> None:
        self.shape, self.scale_step = image.shape[:2], scale_step
        gray = to_gray(image)[..., np.newaxis]
        # Faint gradients count as noise, so a dark image, such as 12 bits in uint16, would show nothing.
        self._levels = [gray if (peak := gray.max()) >= _DARK else gray / max(peak, _DARKEST)]
        self._smaller = smaller_levels(self._levels[0], scale_step, n_threads)

    def level(self, number: int) -> np.ndarray:
        """Return the image (H, W, 1) about `scale_step ** number` times smaller."""
        while len(self._levels) <= number:
            self._levels.append(next(self._smaller, self._levels[-1]))
        return self._levels[number]

    def patches(
        self, boxes: np.ndarray, shape: tuple[int, int], angles: np.ndarray | None = None, blur: Any = 0
    ) -> np.ndarray:
        """Return boxes as a block (n, *shape, 1), read `blur` levels below the smallest that has their detail."""
        out = np.empty((len(boxes), *shape, 1), np.float32)
        numbers = (
            (np.log(np.minimum(boxes[:, 2] / shape[0], boxes[:, 3] / shape[1])) / np.log(self.scale_step))
            .astype(int)
            .clip(0)
        )
        numbers += blur
        boxes, angles = np.ascontiguousarray(boxes), np.zeros(len(boxes)) if angles is None else angles
        for number in set(numbers.tolist()):
            level = self.level(number)
            zoom = np.divide(level.shape[:2], self.shape)
            _read_boxes(read_only(level), boxes, angles, np.flatnonzero(numbers == number), zoom, out)
        return out


def moved(
    boxes: np.ndarray, down: np.ndarray | float, across: np.ndarray | float, growth: np.ndarray | float
) -> np.ndarray:
    """Return boxes that are shifted by shares of their own sides, and scaled about their centres by exp(growth)."""
    row, col, height, width = np.moveaxis(boxes[..., :4], -1, 0)
    scale = np.exp(growth)
    parts = (
        row + height * (down + (1 - scale) / 2),
        col + width * (across + (1 - scale) / 2),
        height * scale,
        width * scale,
    )
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


@exact_kernel
def _survivors(boxes: np.ndarray, overlap: float, drop_parts: bool, limit: int) -> np.ndarray:
    kept, count = np.empty(min(limit, len(boxes)), np.int64), 0
    for i in range(len(boxes)):
        if count == kept.size:
            break
        area = boxes[i, 2] * boxes[i, 3]
        for j in kept[:count]:
            shared = 1.0
            for axis in range(2):
                end = min(boxes[i, axis] + boxes[i, 2 + axis], boxes[j, axis] + boxes[j, 2 + axis])
                shared *= max(end - max(boxes[i, axis], boxes[j, axis]), 0.0)
            other = boxes[j, 2] * boxes[j, 3]
            # A much larger box around a better one is another object, such as a near face with a far one beside it.
            is_part = shared > _INSIDE * min(area, other) and area < _MUCH_LARGER * other
            if shared > overlap * (area + other - shared) or (drop_parts and is_part):
                break
        else:
            kept[count], count = i, count + 1
    return kept[:count]


def best_of(boxes: np.ndarray, overlap: float, *, drop_parts: bool = False, limit: int = 2**31) -> np.ndarray:
    """Return scored boxes, best first, without those whose intersection over union with a better one passes `overlap`.

    With `drop_parts`, those that lie mostly inside a better one, or closely around it, go too.
    """
    boxes = boxes[np.argsort(-boxes[:, SCORE], kind="stable")]
    return boxes[_survivors(boxes, overlap, drop_parts, limit)]
