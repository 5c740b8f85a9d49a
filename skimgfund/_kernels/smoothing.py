"""Separable filtering, a row at a time. Borders are mirrored about the edge of the image.

The arithmetic is exactly as written, so a flat image stays flat and a result is the same in every strip.
"""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.vectors import flat

EVEN, ODD = np.float32(1), np.float32(-1)


@lru_cache(maxsize=256)
def gaussian_taps(sigma: float, truncate: float = 3.0) -> np.ndarray:
    """Return the centre and one side of a Gaussian filter that sums to 1."""
    offsets = np.arange(int(truncate * sigma + 0.5) + 1)
    taps = np.exp(-0.5 * (offsets / max(sigma, 1e-6)) ** 2)
    return read_only((taps / (2 * taps.sum() - taps[0])).astype(np.float32))


@exact_helper
def mirror(index: int, size: int) -> int:
    """Fold any index into 0..size - 1, as in `d c b a | a b c d | d c b a`."""
    if 0 <= index < size:
        return index
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@exact_helper
def mirror_margins(line: np.ndarray, margin: int) -> None:
    """Fill `margin` values at each end of `line` by mirroring what lies between them."""
    width = line.size - 2 * margin
    for k in range(1, margin + 1):
        line[margin - k] = line[margin + mirror(-k, width)]
        line[margin + width - 1 + k] = line[margin + mirror(width - 1 + k, width)]


@exact_helper
def _combine(source: np.ndarray, starts: np.ndarray, taps: np.ndarray, parity: np.float32, out: np.ndarray) -> None:
    """Weigh the runs of `source` that begin at `starts`, three pairs of taps in each pass over `out`."""
    radius, centre = taps.size - 1, taps[0]
    middle = starts[radius]
    for k in range(1, max(radius, 1) + 1, 3):
        k1, k2, k3 = min(k, radius), min(k + 1, radius), min(k + 2, radius)
        w1 = taps[k1] if k1 == k else np.float32(0)
        w2 = taps[k2] if k2 == k + 1 else np.float32(0)
        w3 = taps[k3] if k3 == k + 2 else np.float32(0)
        a1, a2, a3 = starts[radius + k1], starts[radius + k2], starts[radius + k3]
        b1, b2, b3 = starts[radius - k1], starts[radius - k2], starts[radius - k3]
        for x in range(np.uint64(out.size)):
            pairs = (
                w1 * (source[a1 + x] + parity * source[b1 + x])
                + w2 * (source[a2 + x] + parity * source[b2 + x])
                + w3 * (source[a3 + x] + parity * source[b3 + x])
            )
            out[x] = (centre * source[middle + x] if k == 1 else out[x]) + pairs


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
        starts[k] = np.uint32(mirror(row + k - (taps.size - 1), height)) % np.uint32(len(rows)) * rows.shape[1]
    _combine(flat(rows, np.float32), starts, taps, parity, out)


@exact_kernel
def smooth_rows(planes: np.ndarray, taps: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of `out` with float32 planes (n, H, W) filtered both ways by `taps`."""
    n_planes, height, width = planes.shape
    margin = taps.size - 1
    line, starts = np.empty(width + 2 * margin, np.float32), np.empty(2 * taps.size, np.uint64)
    for index in range(n_planes):
        for row in range(start, stop):
            filter_down(planes[index], row, height, taps, EVEN, starts, line[margin : margin + width])
            mirror_margins(line, margin)
            filter_along(line, margin, taps, EVEN, starts, out[index, row])
