"""Summed-area tables, upright and tilted by 45 degrees. Both have a leading row and column of their own."""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import fill_precise_luma
from skimgfund._kernels.vectors import convert, flat, load, shuffler, store

_LANES = 8
_BY_ONE, _BY_TWO, _BY_FOUR = (shuffler([*range(2 * _LANES - by, 2 * _LANES), *range(_LANES - by)]) for by in (1, 2, 4))
_FIRST, _LAST = shuffler([0] * _LANES), shuffler([_LANES - 1] * _LANES)


@exact_helper
def add_running_sums(source: np.ndarray, base: np.ndarray, out: np.ndarray) -> None:
    """Set `out[x]` to `base[x] + sum(source[:x])`, where `base[0]` is 0. Both are one longer than `source`."""
    above, target, kind = base[1:], out[1:], out.dtype.type
    in_vectors = source.size - source.size % _LANES
    out[0] = 0
    if in_vectors:
        first = load(base, 0, 1)
        before = zeros = _FIRST(first, first)
        for x in range(0, in_vectors, _LANES):
            sums = convert(load(source, x, _LANES), kind)
            sums += _BY_ONE(sums, zeros)
            sums += _BY_TWO(sums, zeros)
            sums += _BY_FOUR(sums, zeros)
            store(target, x, load(above, x, _LANES) + (before + sums))
            before += _LAST(sums, zeros)
    total = out[in_vectors] - base[in_vectors]
    for x in range(in_vectors, source.size):
        total += kind(source[x])
        target[x] = above[x] + total


@exact_kernel
def fill_upright(plane: np.ndarray, table: np.ndarray) -> None:
    """Set `table[r, c]` to the sum of `plane[:r, :c]`."""
    table[0] = 0
    for row in range(len(plane)):
        add_running_sums(plane[row], table[row], table[row + 1])


@exact_kernel
def fill_upright_luma(image: np.ndarray, table: np.ndarray) -> None:
    """Like `fill_upright`, for the luma of an RGB image, which is then never held whole."""
    table[0], luma = 0, np.empty(image.shape[1])
    for row in range(len(image)):
        fill_precise_luma(flat(image[row], image.dtype.type), luma)
        add_running_sums(luma, table[row], table[row + 1])


@exact_kernel
def fill_tilted(plane: np.ndarray, table: np.ndarray) -> None:
    """Set `table[r, c]` to the sum of the triangle that widens upwards from the pixel (r - 1, c - 1)."""
    height, width = plane.shape
    # Running sums along each diagonal: a triangle is the one above it and its own two sides.
    falling, rising = np.zeros(height + width + 1, table.dtype), np.zeros(height + width + 1, table.dtype)
    table[0] = 0
    for row in range(height):
        source, above, target = plane[row], table[row, 1:], table[row + 1, 1:]
        left, right = falling[height - row :], rising[row + 1 :]
        table[row + 1, 0] = table[row, 0] + rising[row]
        for x in range(width):
            value = table.dtype.type(source[x])
            left[x] += value
            target[x] = above[x] + left[x] + right[x]
            right[x] += value


@exact_helper
def box_sum(table: np.ndarray, row: int, col: int, height: int, width: int, tilted: bool) -> float:
    """Sum a rectangle from its first pixel, in four look-ups that the caller has checked to be inside."""
    if tilted:
        # A triangle whose tip is just right of the image holds the same pixels as the one up and to the left.
        past = int(col + 1 + width == table.shape[1])
        near = table[row + width - past, col + 1 + width - past] - table[row, col + 1]
        return table[row + height + width, col + 1 + width - height] - table[row + height, col + 1 - height] - near
    return table[row + height, col + width] - table[row + height, col] - (table[row, col + width] - table[row, col])
