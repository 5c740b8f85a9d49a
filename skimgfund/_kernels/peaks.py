"""Finding the local maxima of a response, placing them between pixels, and thinning them out.

A peak is a row of float64: row, col, sigma, response.
"""

import numpy as np

from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, exact_kernel

ROW, COL, SIGMA, RESPONSE = range(4)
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
    """Return `table`, or a longer copy if it has fewer than `needed` rows."""
    if needed <= len(table):
        return table
    longer = np.empty((needed + needed // 2, table.shape[1]), table.dtype)
    source, target = table.reshape(-1), longer.reshape(-1)
    for i in range(source.size):
        target[i] = source[i]
    return longer


@exact_kernel
def band_maxima(band: np.ndarray, first_row: int, threshold: float) -> np.ndarray:
    """List the positive maxima inside a band's border, as float32 (row, col, row offset, col offset, value).

    Those under `threshold` times a stronger one that came earlier are left out.
    """
    found, count, least = np.empty((64, 5), np.float32), 0, np.float32(0)
    flags, columns = flag_buffers(band.shape[1])
    for row in range(1, len(band) - 1):
        flag_maxima(band, row, np.float32(1), least, flags)
        n_flagged = list_flags(flags, columns)
        found = with_room(found, count + n_flagged)
        for n in range(n_flagged):
            col = columns[n] + 1
            value = band[row, col]
            found[count, 0], found[count, 1], found[count, 4] = first_row + row, col, value
            found[count, 2] = vertex(band[row - 1, col], value, band[row + 1, col])
            found[count, 3] = vertex(band[row, col - 1], value, band[row, col + 1])
            least = max(least, np.float32(0.999 * threshold * value))
            count += 1
    return found[:count].copy()


@exact_helper
def find_root(parents: np.ndarray, node: int) -> int:
    """Follow a union-find forest to the root, halving the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@exact_kernel
def merge_plateaus(maxima: np.ndarray, sigma: float, threshold: float) -> np.ndarray:
    """Turn maxima in scan order into peaks: one at the centre of each group that touches, and so ties.

    Peaks under `threshold` times the strongest are left out.
    """
    least = 0.0
    for i in range(len(maxima)):
        least = max(least, threshold * maxima[i, 4])
    parents, sizes = np.empty(len(maxima), np.int32), np.zeros(len(maxima), np.int32)
    behind = 0
    for i in range(len(maxima)):
        parents[i] = i
        row, col = maxima[i, 0], maxima[i, 1]
        while (maxima[behind, 0], maxima[behind, 1]) < (row - 1, col - 1):
            behind += 1
        for j in (behind, behind + 1, behind + 2, i - 1):
            if 0 <= j < i and row - maxima[j, 0] <= 1 and abs(col - maxima[j, 1]) <= 1:
                a, b = find_root(parents, i), find_root(parents, j)
                parents[max(a, b)] = min(a, b)
    count = 0
    for i in range(len(maxima)):
        parents[i] = parents[parents[i]]
        sizes[parents[i]] += 1
        count += parents[i] == i and maxima[i, 4] >= least
    peaks, count = np.zeros((count, 4)), 0
    for i in range(len(maxima)):
        root = parents[i]
        if maxima[root, 4] < least:
            continue
        if root == i:
            parents[i], count = count, count + 1  # A root now holds its place among the peaks.
        peak = peaks[parents[root]]
        peak[ROW] += (np.float64(maxima[i, 0]) + maxima[i, 2]) / sizes[root]
        peak[COL] += (np.float64(maxima[i, 1]) + maxima[i, 3]) / sizes[root]
        peak[SIGMA], peak[RESPONSE] = sigma, max(peak[RESPONSE], maxima[i, 4])
    return peaks


@exact_helper
def _covered_share(distance: float, a: float, b: float) -> float:
    """Return how much of the smaller of two discs lies inside the other."""
    if distance >= a + b:
        return 0.0
    if distance <= abs(a - b):
        return 1.0
    area = 0.0
    for near, far in ((a, b), (b, a)):
        angle = np.arccos(min(max((distance**2 + near**2 - far**2) / (2 * distance * near), -1.0), 1.0))
        area += near**2 * (angle - np.sin(2 * angle) / 2)
    return area / (np.pi * min(a, b) ** 2)


@exact_helper
def _clash(a: np.ndarray, b: np.ndarray, min_distance: float, overlap: float) -> bool:
    distance = np.sqrt((a[ROW] - b[ROW]) ** 2 + (a[COL] - b[COL]) ** 2)
    if distance < min_distance:
        return True
    comparable = overlap < 1 and a[RESPONSE] * b[RESPONSE] > 0
    return comparable and _covered_share(distance, 2**0.5 * a[SIGMA], 2**0.5 * b[SIGMA]) > overlap


@exact_kernel
def thin_out(peaks: np.ndarray, min_distance: float, overlap: float, limit: int) -> np.ndarray:
    """Choose up to `limit` of the peaks, which come strongest first, so that no two clash.

    Two clash when nearer than `min_distance`, or when they have one sign and more than `overlap` of the
    smaller's disc, of radius sigma * sqrt(2), lies in the other's.
    """
    height = width = 1.0
    for peak in peaks:
        height, width = max(height, peak[ROW] + 1), max(width, peak[COL] + 1)
    side = max(np.sqrt(height * width / max(len(peaks), 1)), 1.0)
    n_rows, n_cols = int(height / side) + 1, int(width / side) + 1
    heads, links = np.full(n_rows * n_cols, -1, np.int32), np.empty(len(peaks), np.int32)
    for i, peak in enumerate(peaks):
        cell = int(peak[ROW] / side) * n_cols + int(peak[COL] / side)
        links[i], heads[cell] = heads[cell], i
    alive, count = np.ones(len(peaks), np.bool_), 0
    for i, peak in enumerate(peaks):
        alive[i] &= count < limit
        # A peak sees all smaller ones that it clashes with: first it yields to those kept, then it ousts the rest.
        reach = min(max(min_distance, 2**1.5 * peak[SIGMA] * (overlap < 1)), height + width)
        for ousting in (False, True):
            if not alive[i]:
                break
            for row in range(max(int((peak[ROW] - reach) / side), 0), min(int((peak[ROW] + reach) / side) + 1, n_rows)):
                for col in range(
                    max(int((peak[COL] - reach) / side), 0), min(int((peak[COL] + reach) / side) + 1, n_cols)
                ):
                    j = heads[row * n_cols + col]
                    while j >= 0:
                        if j != i and alive[j] and (j > i) == ousting and _clash(peak, peaks[j], min_distance, overlap):
                            alive[max(i, j)] = False
                        j = links[j]
        count += alive[i]
    return alive
