"""Extrema of a response over position and scale, refined between the samples."""

import numpy as np

from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.peaks import COL, IMAGE, RESPONSE, ROW, SIGMA, TIE, flag_maxima, with_room
from skimgfund.keypoints._laplacian import LEVEL_RATIO

_SMOOTH, _SLOPE, _BEND = (0.25, 0.5, 0.25), (-0.5, 0.0, 0.5), (1.0, -2.0, 1.0)


@exact_helper
def _exceeds(value: float, plane: np.ndarray, row: int, col: int, sign: np.float32) -> bool:
    for r in range(row - 1, row + 2):
        for c in range(col - 1, col + 2):
            if sign * plane[r, c] > value:
                return False
    return True


@exact_helper
def _derivatives(plane: np.ndarray, row: int, col: int) -> tuple[float, float, float, float, float]:
    """Return slopes and curvatures with Sobel's weights, which give a ridge no determinant at any angle."""
    slope_r = slope_c = rr = cc = rc = 0.0
    for i in range(3):
        for j in range(3):
            sample = np.float64(plane[row + i - 1, col + j - 1])
            slope_r += _SLOPE[i] * _SMOOTH[j] * sample
            slope_c += _SMOOTH[i] * _SLOPE[j] * sample
            rr += _BEND[i] * _SMOOTH[j] * sample
            cc += _SMOOTH[i] * _BEND[j] * sample
            rc += _SLOPE[i] * _SLOPE[j] * sample
    return slope_r, slope_c, rr, cc, rc


@exact_helper
def _refine(
    below: np.ndarray,
    here: np.ndarray,
    above: np.ndarray,
    row: int,
    col: int,
    edge_ratio: float,
    out: np.ndarray,
) -> bool:
    """Write the extremum's row, col, relative scale and value to `out`, unless it lies on an edge."""
    slope_r, slope_c, rr, cc, rc = _derivatives(here, row, col)
    determinant = rr * cc - rc * rc
    if not determinant * (edge_ratio + 1) ** 2 > edge_ratio * (rr + cc) ** 2:
        return False
    d_row = min(max((rc * slope_c - cc * slope_r) / determinant, -0.75), 0.75)
    d_col = min(max((rc * slope_r - rr * slope_c) / determinant, -0.75), 0.75)
    # The three scales are compared at the refined position; at the pixel, the scale would be overstated.
    lower, middle, upper = (
        _value_at(below, row, col, d_row, d_col),
        _value_at(here, row, col, d_row, d_col),
        _value_at(above, row, col, d_row, d_col),
    )
    curvature = 2 * middle - lower - upper
    d_scale = min(max(0.5 * (upper - lower) / curvature, -1.0), 1.0) if curvature * middle > 0 else 0.0
    out[ROW], out[COL], out[SIGMA] = row + d_row, col + d_col, LEVEL_RATIO**d_scale
    out[RESPONSE] = np.float32(middle + 0.25 * (upper - lower) * d_scale)
    return True


@exact_helper
def _value_at(plane: np.ndarray, row: int, col: int, d_row: float, d_col: float) -> float:
    """Interpolate quadratically through the 3 x 3 pixels around (row, col)."""
    down = (d_row * (d_row - 1) / 2, 1 - d_row * d_row, d_row * (d_row + 1) / 2)
    across = (d_col * (d_col - 1) / 2, 1 - d_col * d_col, d_col * (d_col + 1) / 2)
    total = 0.0
    for i in range(3):
        for j in range(3):
            total += down[i] * across[j] * plane[row + i - 1, col + j - 1]
    return total


@exact_kernel
def scale_space_extrema(
    below: np.ndarray,
    here: np.ndarray,
    above: np.ndarray,
    signs: np.ndarray,
    least: np.ndarray,
    edge_ratio: float,
    start: int,
    stop: int,
) -> np.ndarray:
    """List the extrema among 26 neighbours in rows `start:stop` of planes (n, H, W) that pass their image's `least`.

    They are peaks on the planes' own grid, with sigma as a multiple of their own.
    """
    found, count = np.empty((64, 5)), 0
    flags, columns = flag_buffers(here.shape[2])
    for index in range(len(here)):
        lower, plane, upper = below[index], here[index], above[index]
        for row in range(max(start, 1), min(stop, len(plane) - 1)):
            for sign in signs:
                flag_maxima(plane, row, sign, np.float32(least[index]), flags)
                n_flagged = list_flags(flags, columns)
                if count + n_flagged > len(found):
                    found = with_room(found, count + n_flagged)
                for n in range(n_flagged):
                    col = columns[n] + 1
                    value = sign * plane[row, col] * TIE
                    if _exceeds(value, lower, row, col, sign) and _exceeds(value, upper, row, col, sign):
                        found[count, IMAGE] = index
                        count += _refine(lower, plane, upper, row, col, edge_ratio, found[count])
    return found[:count]
