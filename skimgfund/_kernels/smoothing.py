"""Separable filtering, a row at a time. Borders are mirrored about the edge of the image.

The arithmetic is exactly as written, so a flat image stays flat and a result is the same in every strip.
"""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_inline_helper, exact_kernel, read_only
from skimgfund._kernels.vectors import flat

# A filter's parity: whether its taps before the centre equal those after it, or are their negatives.
EVEN = np.float32(1)
ODD = np.float32(-1)
_LEAST_SIGMA = 1e-6  # spares a division by zero; any sigma this small gives the single tap 1


@lru_cache(maxsize=256)
def gaussian_taps(sigma: float, truncate: float = 3.0) -> np.ndarray:
    """Return the centre and one side of a Gaussian filter that sums to 1."""
    offsets = np.arange(int(truncate * sigma + 0.5) + 1)
    taps = np.exp(-0.5 * (offsets / max(sigma, _LEAST_SIGMA)) ** 2)
    return read_only((taps / (2 * taps.sum() - taps[0])).astype(np.float32))


@exact_inline_helper
def mirror(index: int, size: int) -> int:
    """Fold any index into 0..size - 1, as in `d c b a | a b c d | d c b a`."""
    if 0 <= index < size:
        return index
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@exact_inline_helper
def mirror_margins(line: np.ndarray, margin: int) -> None:
    """Fill `margin` values at each end of `line` by mirroring what lies between them."""
    width = line.size - 2 * margin
    for k in range(1, margin + 1):
        line[margin - k] = line[margin + mirror(-k, width)]
        line[margin + width - 1 + k] = line[margin + mirror(width - 1 + k, width)]


@exact_inline_helper
def _tap_pair(starts: np.ndarray, taps: np.ndarray, k: int) -> tuple[np.float32, np.uint64, np.uint64]:
    """Return the weight `k` taps from the centre, and where its runs after and before begin. Past the end it is 0."""
    radius = taps.size - 1
    if k > radius:
        return np.float32(0), starts[radius], starts[radius]
    return taps[k], starts[radius + k], starts[radius - k]


@exact_helper
def _combine(source: np.ndarray, starts: np.ndarray, taps: np.ndarray, parity: np.float32, out: np.ndarray) -> None:
    """Weigh the runs of `source` that begin at `starts`, three pairs of taps in each pass over `out`."""
    radius = taps.size - 1
    centre_weight = taps[0]
    centre = starts[radius]
    last = radius if radius > 0 else 1  # The centre needs a pass even where it is alone.
    for k in range(1, last + 1, 3):
        weight1, after1, before1 = _tap_pair(starts, taps, k)
        weight2, after2, before2 = _tap_pair(starts, taps, k + 1)
        weight3, after3, before3 = _tap_pair(starts, taps, k + 2)
        for x in range(np.uint64(out.size)):
            pairs = (
                weight1 * (source[after1 + x] + parity * source[before1 + x])
                + weight2 * (source[after2 + x] + parity * source[before2 + x])
                + weight3 * (source[after3 + x] + parity * source[before3 + x])
            )
            so_far = centre_weight * source[centre + x] if k == 1 else out[x]
            out[x] = so_far + pairs


@exact_helper
def filter_along(
    line: np.ndarray,
    margin: int,
    taps: np.ndarray,
    parity: np.float32,
    starts: np.ndarray,
    out: np.ndarray,
    step: int = 1,
) -> None:
    """Filter a line that has `margin` spare values at each end, with taps `step` apart. `starts` is uint64 scratch."""
    for k in range(2 * taps.size - 1):
        starts[k] = margin + (k - (taps.size - 1)) * step
    _combine(line, starts, taps, parity, out)


@exact_helper
def filter_down(
    rows: np.ndarray,
    row: int,
    height: int,
    taps: np.ndarray,
    parity: np.float32,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter down the columns around `row`. Image row r is `rows[r % len(rows)]`, so that a ring will do."""
    for k in range(2 * taps.size - 1):
        image_row = mirror(row + k - (taps.size - 1), height)
        starts[k] = np.uint32(image_row) % np.uint32(len(rows)) * rows.shape[1]  # 32 bits divide faster
    _combine(flat(rows, np.float32), starts, taps, parity, out)


@exact_kernel
def _smooth_rows(
    planes: np.ndarray,
    taps: np.ndarray,
    line: np.ndarray,
    line_to_read: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    n_planes, height, width = planes.shape
    margin = taps.size - 1
    for index in range(n_planes):
        for row in range(start, stop):
            filter_down(planes[index], row, height, taps, EVEN, starts, line[margin : margin + width])
            mirror_margins(line, margin)
            filter_along(line_to_read, margin, taps, EVEN, starts, out[index, row])


def smooth_rows(planes: np.ndarray, taps: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of `out` with float32 planes (n, H, W) filtered both ways by `taps`."""
    line = np.empty(planes.shape[2] + 2 * (taps.size - 1), np.float32)
    starts = np.empty(2 * taps.size, np.uint64)
    # Both passes then read arrays of one type, and share one compilation of `_combine`.
    _smooth_rows(read_only(planes), taps, line, read_only(line), starts, out, start, stop)
