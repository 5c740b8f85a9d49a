"""Moving boundaries a pixel at a time until they follow the image's edges."""

import math

import numpy as np
from scipy import ndimage

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import raw_pixels
from skimgfund._kernels.values import pixel_value

STIFFNESS = 0.015  # the colour distance that one more like neighbour is worth; chosen by eye, for smooth outlines

# A pixel's eight neighbours, those at its sides first. A set of them is a mask with one bit for each.
_RING = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
_N_SIDES = 4
_OWN = len(_RING)  # the place of the pixel itself in a list of its neighbours
_OUTSIDE = -1
_WORD = 8  # flags


def _count_pieces(mask: int) -> int:
    """Count the pieces into which a region falls around a pixel that leaves it, given its neighbours in the region."""
    around = np.zeros((3, 3), bool)
    rows, cols = (_RING + 1).T
    around[rows, cols] = [mask >> bit & 1 for bit in range(len(_RING))]
    pieces, _ = ndimage.label(around)
    return len(set(pieces[rows, cols][:_N_SIDES]) - {0})


_N_PIECES = np.array([_count_pieces(mask) for mask in range(2 ** len(_RING))], np.uint8)


@exact_kernel
def _mark_boundaries(labels: np.ndarray, owners: np.ndarray, due: np.ndarray) -> None:
    height, width = labels.shape
    for row in range(height):
        next_row = min(row + 1, height - 1)
        for col in range(width):
            next_col = min(col + 1, width - 1)
            here = labels[row, col]
            if here != labels[row, next_col] and owners[here] != owners[labels[row, next_col]]:
                due[row, col] = True
                due[row, next_col] = True
            if here != labels[next_row, col] and owners[here] != owners[labels[next_row, col]]:
                due[row, col] = True
                due[next_row, col] = True


@exact_helper
def _best_label(
    raw: np.ndarray, labels: np.ndarray, means: np.ndarray, stiffness: float, ring: np.ndarray, row: int, col: int
) -> int:
    """Choose a pixel's own label or that of a side. `ring` holds its neighbours' owners, and last its own."""
    step = raw.shape[2] // 3  # A grey pixel is read as three equal channels.
    red = pixel_value(raw, row, col, np.int64(0))
    green = pixel_value(raw, row, col, step)
    blue = pixel_value(raw, row, col, 2 * step)
    best = labels[row, col]
    least = np.inf
    rated = np.int64(_OUTSIDE)
    for candidate in range(_N_SIDES + 1):
        side = _OWN if candidate == 0 else candidate - 1
        if side == _OWN:
            label = np.uint32(labels[row, col])
        elif ring[side] != _OUTSIDE and ring[side] != ring[_OWN]:
            label = np.uint32(labels[row + _RING[side, 0], col + _RING[side, 1]])
        else:
            continue
        if label == rated:  # Two sides in a row often have one label.
            continue
        rated = np.int64(label)
        n_alike = 0
        for neighbor in range(len(_RING)):
            n_alike += ring[neighbor] == ring[side]
        d_red = red - means[label, 0]
        d_green = green - means[label, step]
        d_blue = blue - means[label, 2 * step]
        energy = math.sqrt(d_red * d_red + d_green * d_green + d_blue * d_blue) - stiffness * n_alike
        if energy < least:
            best = label
            least = energy
    return best


@exact_helper
def _look_around(labels: np.ndarray, owners: np.ndarray, row: int, col: int, ring: np.ndarray) -> int:
    """Write the owners of a pixel and of its neighbours to `ring`, and return the mask of those that share its own."""
    ring[_OWN] = owners[labels[row, col]]
    mask = 0
    for neighbor in range(len(_RING)):
        # As unsigned numbers, places before the first row or column are past the last.
        r = np.uint32(row + _RING[neighbor, 0])
        c = np.uint32(col + _RING[neighbor, 1])
        ring[neighbor] = owners[np.uint32(labels[r, c])] if r < labels.shape[0] and c < labels.shape[1] else _OUTSIDE
        mask |= (ring[neighbor] == ring[_OWN]) << neighbor
    return mask


@exact_kernel
def _sweep(
    raw: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    means: np.ndarray,
    stiffness: float,
    keep_all: bool,
    due: np.ndarray,
    due_words: np.ndarray,
    ring: np.ndarray,
    forward: bool,
) -> int:
    """Offer each pixel that is due to the regions beside it, and return how many moved."""
    height, width = due.shape
    n_moved = 0
    for i in range(height):
        row = np.uint32(i if forward else height - 1 - i)
        j = 0
        while j < width:
            col = np.uint32(j if forward else width - 1 - j)
            if j % _WORD == 0 and due_words[row, col // _WORD] == 0:  # Few pixels are due, so skip a word of flags.
                j += _WORD
                continue
            j += 1
            if not due[row, col]:
                continue
            due[row, col] = False
            n_pieces = _N_PIECES[_look_around(labels, owners, row, col, ring)]
            if n_pieces > 1 or (n_pieces == 0 and keep_all):
                continue
            best = _best_label(raw, labels, means, stiffness, ring, row, col)
            if best == labels[row, col]:
                continue
            labels[row, col] = best
            n_moved += 1
            for neighbor in range(len(_RING)):
                if ring[neighbor] != _OUTSIDE and ring[neighbor] != owners[best]:
                    due[row + _RING[neighbor, 0], col + _RING[neighbor, 1]] = True
    return n_moved


def refine(
    image: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    means: np.ndarray,
    stiffness: float,
    n_sweeps: int,
    keep_all: bool = True,
) -> None:
    """Move the pixels on the boundaries between owners to the neighbouring label whose mean suits them.

    `labels` are small patches, each with its row of `means`, and `owners` gives the region that each is part of. So a
    pixel is compared with the colour of a region close by, and not with that of all of it.

    This is iterated conditional modes on a Potts model. No owner is cut in two, and unless `keep_all` is False none
    gives up its last pixel. Sweeps run forwards and backwards in turn, so that boundaries can travel either way.
    """
    raw = raw_pixels(image)
    means = means.astype(np.float32, order="C")
    due = np.zeros((labels.shape[0], math.ceil(labels.shape[1] / _WORD) * _WORD), bool)
    due_words = due.view(np.uint64)
    ring = np.empty(len(_RING) + 1, np.int32)
    _mark_boundaries(labels, owners, due)
    for sweep in range(n_sweeps):
        if _sweep(raw, labels, owners, means, float(stiffness), keep_all, due, due_words, ring, sweep % 2 == 0) == 0:
            break
