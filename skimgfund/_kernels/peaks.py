"""Finding the local maxima of a response, and placing them between pixels.

A peak is a row of float64: row, col, sigma, response (to float32's digits), and its image's place in the block.
A maximum is one of float32 that has a whole row and col, and offsets from them, in place of sigma and at the end.
"""

import numpy as np

from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.union_find import find_root

ROW, COL, SIGMA, RESPONSE, IMAGE = range(5)
ROW_OFFSET, COL_OFFSET = SIGMA, IMAGE + 1
# Values this close count as equal, so that rounding never chooses among pixels that tie.
TIE = np.float32(1 + 2e-5)


@exact_helper
def _larger(a: np.float32, b: np.float32) -> np.float32:
    return a if a > b else b


@exact_helper
def flag_maxima(plane: np.ndarray, row: int, sign: np.float32, least: np.float32, flags: np.ndarray) -> None:
    """Flag the pixels of a row where `sign * plane` is above `least` and no lower than its 8 neighbours.

    Flag x is for column x + 1.
    """
    above, here, below = plane[row - 1], plane[row], plane[row + 1]
    for x in range(plane.shape[1] - 2):
        around = _larger(sign * here[x], sign * here[x + 2])
        for k in range(3):
            around = _larger(around, _larger(sign * above[x + k], sign * below[x + k]))
        value = sign * here[x + 1]
        flags[x] = (value * TIE >= around) & (value > least)


@exact_helper
def vertex(before: float, value: float, after: float) -> float:
    """Return the offset of the top of the parabola through three samples, or 0 on a plateau."""
    curvature = 2.0 * value - before - after
    if abs(curvature) <= 4 * (TIE - 1) * abs(value):
        return 0.0
    return min(max(0.5 * (after - before) / curvature, -0.5), 0.5)


@exact_kernel
def with_room(table: np.ndarray, needed: int) -> np.ndarray:
    """Return a copy of `table` with at least `needed` rows, and some to spare."""
    longer = np.empty((needed + needed // 2, table.shape[1]), table.dtype)
    source, target = table.reshape(-1), longer.reshape(-1)
    for i in range(source.size):
        target[i] = source[i]
    return longer


@exact_kernel
def band_maxima(bands: np.ndarray, first_row: int, threshold: float) -> np.ndarray:
    """List the positive maxima inside the borders of bands (n, rows, W), one from each image of a block.

    Those under `threshold` times a stronger one that came earlier are left out.
    """
    found, count = np.empty((64, 6), np.float32), 0
    flags, columns = flag_buffers(bands.shape[2])
    for image in range(len(bands)):
        band, least = bands[image], np.float32(0)
        for row in range(1, len(band) - 1):
            flag_maxima(band, row, np.float32(1), least, flags)
            n_flagged = list_flags(flags, columns)
            if count + n_flagged > len(found):
                found = with_room(found, count + n_flagged)
            for n in range(n_flagged):
                col = columns[n] + 1
                value = band[row, col]
                found[count, ROW], found[count, COL] = first_row + row, col
                found[count, RESPONSE], found[count, IMAGE] = value, image
                found[count, ROW_OFFSET] = vertex(band[row - 1, col], value, band[row + 1, col])
                found[count, COL_OFFSET] = vertex(band[row, col - 1], value, band[row, col + 1])
                least = max(least, np.float32(0.999 * threshold * value))
                count += 1
    return found[:count].copy()


@exact_kernel
def merge_plateaus(maxima: np.ndarray, sigma: float, threshold: float, n_images: int) -> np.ndarray:
    """Turn maxima, by image and in scan order, into peaks: one at the centre of each group that touches, and so ties.

    Peaks under `threshold` times their image's strongest are left out.
    """
    least = np.zeros(n_images)
    for i in range(len(maxima)):
        least[int(maxima[i, IMAGE])] = max(least[int(maxima[i, IMAGE])], threshold * maxima[i, RESPONSE])
    parents, sizes = np.empty(len(maxima), np.int32), np.zeros(len(maxima), np.int32)
    behind = 0
    for i in range(len(maxima)):
        parents[i] = i
        row, col, image = maxima[i, ROW], maxima[i, COL], maxima[i, IMAGE]
        while maxima[behind, IMAGE] < image or (maxima[behind, ROW], maxima[behind, COL]) < (row - 1, col - 1):
            behind += 1
        for j in (behind, behind + 1, behind + 2, i - 1):
            if behind <= j < i and row - maxima[j, ROW] <= 1 and abs(col - maxima[j, COL]) <= 1:
                a, b = find_root(parents, i), find_root(parents, j)
                parents[max(a, b)] = min(a, b)
    count = 0
    for i in range(len(maxima)):
        parents[i] = parents[parents[i]]
        sizes[parents[i]] += 1
        count += parents[i] == i and maxima[i, RESPONSE] >= least[int(maxima[i, IMAGE])]
    peaks, count = np.zeros((count, 5)), 0
    for i in range(len(maxima)):
        root = parents[i]
        if maxima[root, RESPONSE] < least[int(maxima[i, IMAGE])]:
            continue
        if root == i:
            parents[i], count = count, count + 1  # A root now holds its place among the peaks.
        peak = peaks[parents[root]]
        peak[ROW] += (np.float64(maxima[i, ROW]) + maxima[i, ROW_OFFSET]) / sizes[root]
        peak[COL] += (np.float64(maxima[i, COL]) + maxima[i, COL_OFFSET]) / sizes[root]
        peak[SIGMA], peak[RESPONSE], peak[IMAGE] = sigma, max(peak[RESPONSE], maxima[i, RESPONSE]), maxima[i, IMAGE]
    return peaks
