"""The means and the covariances of two planes' values and gradients, in small square cells."""

import math

import numpy as np

from skimgfund._kernels.jit import helper, kernel
from skimgfund._kernels.vectors import load, store

LANES = 8  # The side of a cell is a multiple of this.
# A pixel has seven quantities: whether it is known, and then each plane's value and its slopes down and across.
FIRST = 1
SECOND = 4
N_QUANTITIES = 7

_LOWEST = np.float32(-3e38)
_LEAST_COVERAGE = 0.4


@kernel
def fill_shifted(plane: np.ndarray, down: float, across: float, out: np.ndarray) -> None:
    """Write the bilinear value of a plane at (row + down, col + across) to each pixel, or NaN if that is outside."""
    top, left = math.floor(down), math.floor(across)
    lower, further = np.float32(down - top), np.float32(across - left)
    first = min(max(-left, 0), out.shape[1])
    end = max(min(plane.shape[1] - 1 - left, out.shape[1]), first)
    for row in range(len(out)):
        line = out[row]
        for x in range(len(line)):
            line[x] = np.nan
        if 0 <= top + row < len(plane) - 1:
            above = plane[top + row][left + first :]
            below = plane[top + row + 1][left + first :]
            known = line[first:end]
            for x in range(len(known)):
                near = above[x] + lower * (below[x] - above[x])
                far = above[x + 1] + lower * (below[x + 1] - above[x + 1])
                known[x] = near + further * (far - near)


@helper
def _gather(first: np.ndarray, second: np.ndarray, first_at: int, second_at: int, side: int, work: np.ndarray) -> None:
    """Write a cell's quantities to the rows of `work`, all as 0 where a pixel is unknown.

    The compiler does not vectorise such short rows. The `max` of vectors turns NaN into its second argument.
    """
    first_width = first.shape[1]
    second_width = second.shape[1]
    size = side * side
    for row in range(side):
        for col in range(0, side, LANES):
            i = first_at + row * first_width + col
            j = second_at + row * second_width + col
            first_down = load(first, i + first_width, LANES) - load(first, i - first_width, LANES)
            first_across = load(first, i + 1, LANES) - load(first, i - 1, LANES)
            second_down = load(second, j + second_width, LANES) - load(second, j - second_width, LANES)
            second_across = load(second, j + 1, LANES) - load(second, j - 1, LANES)
            known = max((first_down + first_across + second_down + second_across) * 0 + 1, 0)
            half = known * 0.5
            at = row * side + col
            store(work, at, known)
            store(work, at + size, max(load(first, i, LANES), _LOWEST) * known)
            store(work, at + 2 * size, max(first_down, _LOWEST) * half)
            store(work, at + 3 * size, max(first_across, _LOWEST) * half)
            store(work, at + 4 * size, max(load(second, j, LANES), _LOWEST) * known)
            store(work, at + 5 * size, max(second_down, _LOWEST) * half)
            store(work, at + 6 * size, max(second_across, _LOWEST) * half)


@helper
def _center(work: np.ndarray, i: np.int64, out: np.ndarray) -> np.float32:
    """Move the means of three rows of `work`, from i on, to `out`. Return the number of known pixels."""
    count = value = down = across = np.float32(0)
    for x in range(work.shape[1]):
        count += work[0, x]
        value += work[i, x]
        down += work[i + 1, x]
        across += work[i + 2, x]
    for k, total in enumerate((value, down, across)):
        mean = total / count
        out[0, i + k] = mean
        for x in range(work.shape[1]):
            work[i + k, x] -= mean * work[0, x]
    return count


@helper
def _fill_products(work: np.ndarray, i: np.int64, j: np.int64, out: np.ndarray) -> None:
    """Write the sums of products of three rows of `work` from i on with three from j on. One pass makes all nine."""
    vv = vd = va = dv = dd = da = av = ad = aa = np.float32(0)
    for x in range(work.shape[1]):
        value, down, across = work[j, x], work[j + 1, x], work[j + 2, x]
        vv += work[i, x] * value
        vd += work[i, x] * down
        va += work[i, x] * across
        dv += work[i + 1, x] * value
        dd += work[i + 1, x] * down
        da += work[i + 1, x] * across
        av += work[i + 2, x] * value
        ad += work[i + 2, x] * down
        aa += work[i + 2, x] * across
    for k, total in enumerate((vv, vd, va, dv, dd, da, av, ad, aa)):
        out[i + k // 3, j + k % 3] = out[j + k % 3, i + k // 3] = total


@kernel
def fill_moments(
    first: np.ndarray,
    second: np.ndarray,
    origin: tuple[int, int],
    corners: np.ndarray,
    side: int,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill `out[start:stop]` (n, 7, 7) for the cells at `corners` (n, 2) of the first plane.

    Row 0 gets the number of known pixels and the means; the other rows get the sums of products about those means.
    `out` comes in as zeros, and stays so for a cell that is mostly unknown, which NaN marks. The second plane begins
    at `origin` in the first. A cell must keep one pixel from the edges of both.
    """
    work = np.empty((N_QUANTITIES, side * side), np.float32)
    ours, theirs = np.int64(FIRST), np.int64(SECOND)
    for cell in range(start, stop):
        row = corners[cell, 0]
        col = corners[cell, 1]
        first_at = row * first.shape[1] + col
        second_at = (row - origin[0]) * second.shape[1] + col - origin[1]
        _gather(first, second, first_at, second_at, side, work)
        _center(work, ours, out[cell])
        count = _center(work, theirs, out[cell])
        if count < _LEAST_COVERAGE * side * side:
            for k in range(N_QUANTITIES):
                out[cell, 0, k] = 0
            continue
        out[cell, 0, 0] = count
        for i, j in ((ours, ours), (ours, theirs), (theirs, theirs)):
            _fill_products(work, i, j, out[cell])
