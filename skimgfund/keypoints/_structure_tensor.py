"""The structure tensor and the corner measures made from it.

All stages run row by row, each on a ring of the latest rows of the stage before, so that everything stays in cache.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_inline_helper, exact_kernel, read_only
from skimgfund._kernels.pixels import load_row
from skimgfund._kernels.smoothing import EVEN, ODD, filter_along, filter_down, gaussian_taps, mirror_margins

# What each operator does across the direction of its central difference.
GRADIENTS = {"central": (0, 1, 0), "prewitt": (1 / 3, 1 / 3, 1 / 3), "sobel": (1 / 4, 1 / 2, 1 / 4)}
# What can be computed: an entry of the tensor, by the derivatives that it multiplies, or a measure of all three.
COL_COL = 0
ROW_COL = 1
ROW_ROW = 2
MEASURES = {"harris": 3, "shi_tomasi": 4}
_HARRIS = MEASURES["harris"]
_SHI_TOMASI = MEASURES["shi_tomasi"]
# On a straight edge, float32 leaves a determinant of up to this share of its terms, which must not pass for a corner.
_ROUNDING = np.float32(1e-5)
_TINY = np.float32(1e-37)  # keeps a flat area from dividing 0 by 0


class TensorFilters(NamedTuple):
    """The centre and one side of each filter."""

    across: np.ndarray  # across the direction of a derivative, with the smoothing folded in
    along: np.ndarray  # along it, likewise
    window: np.ndarray


@lru_cache(maxsize=256)
def tensor_filters(gradient: str, gradient_sigma: float, sigma: float) -> TensorFilters:
    """Return the filters for a derivative operator, the smoothing before it, and the window after it."""
    half = gaussian_taps(gradient_sigma)
    whole = np.concatenate([half[:0:-1], half])
    across = np.convolve(whole, GRADIENTS[gradient])[half.size :].astype(np.float32)
    along = np.convolve(whole, (-0.5, 0, 0.5))[half.size :].astype(np.float32)
    return TensorFilters(read_only(across), read_only(along), gaussian_taps(sigma))


@exact_inline_helper
def _measure(tensor: np.ndarray, output: int, k: np.float32, out: np.ndarray) -> None:
    """Compute a row of the output from a row of each of the three entries, laid end to end."""
    width = out.size
    if output < _HARRIS:
        for x in range(width):
            out[x] = tensor[output * width + x]
        return
    col_col = tensor[COL_COL * width :]
    row_col = tensor[ROW_COL * width :]
    row_row = tensor[ROW_ROW * width :]
    for x in range(width):
        trace = col_col[x] + row_row[x]
        determinant = col_col[x] * row_row[x] - row_col[x] * row_col[x]
        if not determinant > _ROUNDING * col_col[x] * row_row[x]:
            determinant = np.float32(0)
        if output == _SHI_TOMASI:
            # The determinant over the larger eigenvalue: subtracting the gap from the trace would lose digits.
            difference = col_col[x] - row_row[x]
            gap = np.sqrt(difference * difference + np.float32(4) * row_col[x] * row_col[x])
            out[x] = np.float32(2) * determinant / (trace + gap + _TINY)
        else:
            out[x] = determinant - k * trace * trace


@exact_helper
def _respond(
    raw: np.ndarray,
    filters: TensorFilters,
    output: int,
    k: float,
    start: int,
    grays: np.ndarray,
    products: np.ndarray,
    room: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, given the rings `grays` and `products`, four rows of `room`, and the filters' scratch `starts`."""
    n_images, height, width = raw.shape[:3]
    gradient_reach = filters.across.size - 1
    window_reach = filters.window.size - 1
    margin = starts.size // 2
    line = room[0, : width + 2 * margin]
    middle = line[margin : margin + width]
    col_slopes = room[1, :width]
    row_slopes = room[2, :width]
    tensor = room[3, : 3 * width]
    for image in range(n_images):
        next_product = start - window_reach if start > window_reach else 0
        next_gray = next_product - gradient_reach if next_product > gradient_reach else 0
        for row in range(start, start + out.shape[1]):
            while next_product <= row + window_reach and next_product < height:
                while next_gray <= next_product + gradient_reach and next_gray < height:
                    load_row(raw[image], next_gray, grays[next_gray % len(grays)])
                    next_gray += 1
                filter_down(grays, next_product, height, filters.across, EVEN, starts, middle)
                mirror_margins(line, margin)
                filter_along(line, margin, filters.along, ODD, starts, col_slopes)
                filter_down(grays, next_product, height, filters.along, ODD, starts, middle)
                mirror_margins(line, margin)
                filter_along(line, margin, filters.across, EVEN, starts, row_slopes)
                target = products[next_product % len(products)]
                for entry in range(3):
                    first = row_slopes if entry == ROW_ROW else col_slopes
                    second = col_slopes if entry == COL_COL else row_slopes
                    for x in range(width):
                        middle[x] = first[x] * second[x]
                    mirror_margins(line, margin)
                    filter_along(
                        line, margin, filters.window, EVEN, starts, target[entry * width : (entry + 1) * width]
                    )
                next_product += 1
            filter_down(products, row, height, filters.window, EVEN, starts, tensor)
            _measure(tensor, output, np.float32(k), out[image, row - start])


@exact_kernel
def tensor_response(
    raw: np.ndarray, filters: TensorFilters, output: int, k: float, start: int, out: np.ndarray
) -> None:
    """Fill `out` (n, rows, W) with an entry of the tensor or one of the `MEASURES`, from row `start` on."""
    height, width = raw.shape[1:3]
    margin = max(filters.across.size, filters.window.size) - 1
    # Numba's arrays begin at a whole vector, unlike NumPy's, and were measured to be a tenth to a third quicker.
    grays = np.empty((min(2 * filters.across.size - 1, height), width), np.float32)
    products = np.empty((min(2 * filters.window.size - 1, height), 3 * width), np.float32)
    room = np.empty((4, (3 * width + 2 * margin + 7) // 8 * 8), np.float32)
    _respond(raw, filters, output, k, start, grays, products, room, np.empty(2 * margin + 1, np.uint64), out)
