"""Moving boundaries a pixel at a time until they follow the image's edges."""

import numpy as np
from scipy import ndimage

from skimgfund._core.scale import white_of
from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only

_RING = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])  # the sides come first
_SIDES = 0b1111


def _can_leave(mask: int) -> bool:
    """Tell whether a region stays in one piece without a pixel, given which of its 8 neighbours are in it."""
    around = np.zeros((3, 3), bool)
    around[tuple((_RING + 1).T)] = [mask >> bit & 1 for bit in range(8)]
    pieces = ndimage.label(around)[0][tuple((_RING[:4] + 1).T)]
    return len(set(pieces) - {0}) == 1


_CAN_LEAVE = np.array([_can_leave(mask) for mask in range(256)])


@exact_helper
def _misfit(colour: tuple[np.float32, np.float32, np.float32], means: np.ndarray, label: int) -> np.float32:
    step = means.shape[1] // 3  # A grey pixel is read as three equal channels.
    return np.sqrt(
        (colour[0] - means[label, 0]) ** 2
        + (colour[1] - means[label, step]) ** 2
        + (colour[2] - means[label, 2 * step]) ** 2
    )


@exact_kernel
def _mark_boundaries(labels: np.ndarray, owners: np.ndarray, due: np.ndarray) -> None:
    height, width = labels.shape
    flags, columns = flag_buffers(width)
    flags[width - 1] = 1
    for row in range(height):
        here, below = labels[row], labels[min(row + 1, height - 1)]
        for col in range(width - 1):
            flags[col] = (here[col] != here[col + 1]) | (here[col] != below[col])
        for n in range(list_flags(flags, columns)):
            col = columns[n]
            if owners[here[col]] != owners[here[min(col + 1, width - 1)]]:
                due[row, col] = due[row, col + 1] = 1
            if owners[here[col]] != owners[below[col]]:
                due[row, col] = due[row + 1, col] = 1


@exact_kernel
def _sweep(
    pixels: np.ndarray,
    white: np.float32,
    labels: np.ndarray,
    owners: np.ndarray,
    means: np.ndarray,
    stiffness: np.float32,
    due: np.ndarray,
    keep_all: bool,
    forward: bool,
) -> int:
    """Offer each pixel that is due to the regions beside it, and return how many moved."""
    height, width = labels.shape
    ring, moved, words = np.empty(8, np.int32), 0, due.view(np.uint64)
    for i in range(height):
        row = i if forward else height - 1 - i
        for j in range(words.shape[1]):
            word = j if forward else words.shape[1] - 1 - j
            for k in range(8 if words[row, word] else 0):
                col = 8 * word + (k if forward else 7 - k)
                if not due[row, col]:
                    continue
                due[row, col], owner, mask, n_own = 0, owners[labels[row, col]], 0, 0
                for n in range(8):
                    r, c = row + _RING[n, 0], col + _RING[n, 1]
                    ring[n] = owners[labels[r, c]] if 0 <= r < height and 0 <= c < width else -1
                    mask, n_own = mask | (ring[n] == owner) << n, n_own + (ring[n] == owner)
                if not _CAN_LEAVE[mask] and (keep_all or mask & _SIDES):
                    continue
                best, step = labels[row, col], pixels.shape[2] // 3
                colour = (
                    np.float32(pixels[row, col, 0]) / white,
                    np.float32(pixels[row, col, step]) / white,
                    np.float32(pixels[row, col, 2 * step]) / white,
                )
                least = _misfit(colour, means, best) - stiffness * np.float32(n_own)
                for n in range(4):
                    if ring[n] >= 0 and ring[n] != owner:
                        label, n_same = labels[row + _RING[n, 0], col + _RING[n, 1]], 0
                        for m in range(8):
                            n_same += ring[m] == ring[n]
                        energy = _misfit(colour, means, label) - stiffness * np.float32(n_same)
                        if energy < least:
                            best, least = label, energy
                if best != labels[row, col]:
                    labels[row, col], moved = best, moved + 1
                    for n in range(8):
                        if ring[n] >= 0 and ring[n] != owners[best]:
                            due[row + _RING[n, 0], col + _RING[n, 1]] = 1
    return moved


def refine(
    pixels: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    means: np.ndarray,
    stiffness: float,
    n_sweeps: int,
    keep_all: bool = True,
) -> None:
    """Move the pixels on the boundaries between owners to the neighbouring label whose mean suits them.

    `stiffness` is the colour distance that one more like neighbour is worth. No owner splits, and unless
    `keep_all` is False none gives up its last pixel.
    """
    due = np.zeros((labels.shape[0], -(-labels.shape[1] // 8) * 8), np.uint8)
    _mark_boundaries(labels, owners, due)
    arguments = (
        read_only(pixels),
        np.float32(white_of(pixels.dtype)),
        labels,
        owners,
        means.astype(np.float32, order="C"),
    )
    for sweep in range(n_sweeps):
        if not _sweep(*arguments, np.float32(stiffness), due, keep_all, sweep % 2 == 0):
            break
