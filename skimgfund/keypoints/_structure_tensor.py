"""The Harris and Shi-Tomasi responses, with every stage fused over rings of rows."""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.pixels import load_row
from skimgfund._kernels.smoothing import EVEN, ODD, filter_along, filter_down, gaussian_taps, mirror_margins

# What each operator does across the direction of its central difference.
GRADIENTS = {"central": (0, 1, 0), "prewitt": (1 / 3, 1 / 3, 1 / 3), "sobel": (1 / 4, 1 / 2, 1 / 4)}
_ROUNDING = np.float32(1e-5)


@lru_cache(maxsize=256)
def tensor_filters(gradient: str, gradient_sigma: float, sigma: float) -> tuple[np.ndarray, ...]:
    """Return the taps across a derivative and along it, both with the smoothing folded in, and the window's."""
    half = gaussian_taps(gradient_sigma)
    whole = np.concatenate([half[:0:-1], half])
    across, along = (np.convolve(whole, operator)[half.size :] for operator in (GRADIENTS[gradient], (-0.5, 0, 0.5)))
    return read_only(across.astype(np.float32)), read_only(along.astype(np.float32)), gaussian_taps(sigma)


@exact_helper
def _measure(tensor: np.ndarray, k: np.float32, smallest: bool, out: np.ndarray) -> None:
    width = out.size
    xx, xy, yy = tensor[:width], tensor[width : 2 * width], tensor[2 * width :]
    for x in range(width):
        trace, determinant = xx[x] + yy[x], xx[x] * yy[x] - xy[x] * xy[x]
        # On a straight edge the determinant is rounding noise, which must not pass for a corner.
        determinant = determinant if determinant > _ROUNDING * xx[x] * yy[x] else np.float32(0)
        if smallest:
            gap = np.sqrt((xx[x] - yy[x]) * (xx[x] - yy[x]) + np.float32(4) * xy[x] * xy[x])
            out[x] = np.float32(2) * determinant / (trace + gap + np.float32(1e-37))
        else:
            out[x] = determinant - k * trace * trace


@exact_helper
def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for x in range(a.size):
        out[x] = a[x] * b[x]


@exact_kernel
def tensor_response(
    raw: np.ndarray, filters: tuple[np.ndarray, ...], k: float, smallest: bool, start: int, out: np.ndarray
) -> None:
    """Fill `out` (n, rows, W) with det M - k (trace M)^2, or M's smallest eigenvalue, from row `start` on."""
    across, along, window = filters
    height, width = raw.shape[1:3]
    inner, outer = across.size - 1, window.size - 1
    margin = max(inner, outer)
    grays = np.empty((min(2 * inner + 1, height), width), np.float32)
    products = np.empty((min(2 * outer + 1, height), 3 * width), np.float32)
    line, starts = np.empty(width + 2 * margin, np.float32), np.empty(2 * margin + 1, np.uint64)
    middle, tensor = line[margin : margin + width], np.empty(3 * width, np.float32)
    d_col, d_row = np.empty(width, np.float32), np.empty(width, np.float32)
    for index in range(len(raw)):
        next_product = max(start - outer, 0)
        next_gray = max(next_product - inner, 0)
        for row in range(start, start + out.shape[1]):
            while next_product < min(row + outer + 1, height):
                while next_gray < min(next_product + inner + 1, height):
                    load_row(raw[index], next_gray, grays[next_gray % len(grays)])
                    next_gray += 1
                filter_down(grays, next_product, height, across, EVEN, starts, middle)
                mirror_margins(line, margin)
                filter_along(line, margin, along, ODD, starts, d_col)
                filter_down(grays, next_product, height, along, ODD, starts, middle)
                mirror_margins(line, margin)
                filter_along(line, margin, across, EVEN, starts, d_row)
                target = products[next_product % len(products)]
                for entry in range(3):
                    _multiply(d_col if entry < 2 else d_row, d_col if entry < 1 else d_row, middle)
                    mirror_margins(line, margin)
                    filter_along(line, margin, window, EVEN, starts, target[entry * width : (entry + 1) * width])
                next_product += 1
            filter_down(products, row, height, window, EVEN, starts, tensor)
            _measure(tensor, np.float32(k), smallest, out[index, row - start])
