"""Which pixels of a label map touch: the frame, each other across boundaries, and within connected pieces."""

from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_kernel, kernel
from skimgfund._kernels.union_find import find_root


def on_frame(labels: np.ndarray) -> np.ndarray:
    """Return the labels along the image's four sides."""
    return np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])


def facing_pixels(labels: np.ndarray) -> np.ndarray:
    """Return the flat indices (2, n) of the pairs of pixels that face each other across a boundary."""
    width = labels.shape[1]
    flat = labels.ravel()
    (above,) = (flat[:-width] != flat[width:]).nonzero()
    differs = flat[:-1] != flat[1:]
    differs[width - 1 :: width] = False  # The end of a row does not face the start of the next.
    (left,) = differs.nonzero()
    return np.concatenate([above, left, above + width, left + 1]).reshape(2, -1)


def runs_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat index at which each run of one label within a row starts, and its length."""
    flat = labels.ravel()
    is_start = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:-1])
    is_start[:: labels.shape[1]] = True
    (starts,) = is_start.nonzero()
    return starts[:-1], starts[1:] - starts[:-1]


# NumPy's `repeat` and `reduceat` do these two jobs, but hold the GIL, so that images would take turns.
@exact_kernel
def _fill_runs(starts: np.ndarray, lengths: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(starts)):
        start = np.uint64(starts[run])
        value = values[run]
        for x in range(np.uint64(lengths[run])):
            out[start + x] = value


@kernel
def _add_runs(starts: np.ndarray, lengths: np.ndarray, numbers: np.ndarray, flat: np.ndarray, sums: np.ndarray) -> None:
    for run in range(len(starts)):
        start = np.uint64(starts[run])
        total = 0.0
        for x in range(np.uint64(lengths[run])):
            total += flat[start + x]
        sums[numbers[run]] += total


class Pieces(NamedTuple):
    """The 4-connected pieces of a label map or a mask, numbered in reading order. They are kept as runs of pixels."""

    starts: np.ndarray  # of each run, as a flat index
    lengths: np.ndarray
    numbers: np.ndarray  # of the piece that each run is in
    areas: np.ndarray  # of each piece
    values: np.ndarray  # what the map holds in each piece
    shape: tuple[int, ...]

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Return an image in which each piece has its entry of `values`."""
        return self._filled(values[self.numbers])

    def labels(self) -> np.ndarray:
        """Return an image of the pieces' numbers."""
        return self._filled(self.numbers)

    def _filled(self, run_values: np.ndarray) -> np.ndarray:
        out = np.empty(self.shape, run_values.dtype)
        _fill_runs(self.starts, self.lengths, run_values, out.ravel())
        return out

    def means(self, image: np.ndarray) -> np.ndarray:
        """Average an image (H, W) over each piece."""
        sums = np.zeros(len(self.areas))
        _add_runs(self.starts, self.lengths, self.numbers, image.ravel(), sums)
        return sums / self.areas

    def touch_frame(self) -> np.ndarray:
        """Mark the pieces that reach the image's frame."""
        height, width = self.shape
        rows, cols = np.divmod(self.starts, width)
        touches = (rows == 0) | (rows == height - 1) | (cols == 0) | (cols + self.lengths == width)
        return np.bincount(self.numbers, touches) > 0


@exact_kernel
def _number_runs(starts: np.ndarray, lengths: np.ndarray, values: np.ndarray, width: int, numbers: np.ndarray) -> int:
    """Join the runs of one value that touch from row to row. Then number the pieces, and count them."""
    parents = numbers  # a union-find forest at first, in which each piece's root is its first run
    above = 0
    for run in range(len(starts)):
        parents[run] = run
        while starts[above] + lengths[above] <= starts[run] - width:
            above += 1
        other = above
        while starts[other] < starts[run] + lengths[run] - width:
            if values[other] == values[run]:
                first = find_root(parents, other)
                second = find_root(parents, run)
                parents[max(first, second)] = min(first, second)
            other += 1
    count = 0
    for run in range(len(starts)):
        is_root = parents[run] == run
        numbers[run] = count if is_root else numbers[parents[run]]  # A parent comes earlier, so it has its number.
        count += is_root
    return count


def connected_pieces(labels: np.ndarray) -> Pieces:
    """Find the 4-connected pieces of each value in a label map or a mask."""
    starts, lengths = runs_of(labels)
    run_values = labels.take(starts)
    numbers = np.empty(len(starts), np.int32)
    count = _number_runs(starts, lengths, run_values.astype(np.int32), labels.shape[1], numbers)
    values = np.empty(count, labels.dtype)
    values[numbers] = run_values
    return Pieces(starts, lengths, numbers, np.bincount(numbers, lengths), values, labels.shape)
