"""Separable resizing. A filter widens as the image shrinks, so that nothing aliases."""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import convert_row, full_scale, raw_pixels
from skimgfund._kernels.vectors import TILE, flat, load, store, transpose_tile

# How far each filter reaches, in output pixels when shrinking. The kernels tell the filters apart by it.
_SUPPORT = {"area": 0.5, "bilinear": 1.0, "gaussian": 1.25, "bicubic": 2.0}


@exact_helper
def cubic_weight(distance: float) -> float:
    """Keys' cubic convolution kernel with a = -0.5, at a distance of 0 or more."""
    real = type(distance)
    near = (real(1.5) * distance - real(2.5)) * distance * distance + real(1)
    far = ((real(2.5) - real(0.5) * distance) * distance - real(4)) * distance + real(2)
    return near if distance < 1 else far if distance < 2 else real(0)


@exact_kernel
def _fill_taps(n_in: int, support: float, first: np.ndarray, weights: np.ndarray) -> None:
    n_out, n_taps = weights.shape
    step = n_in / n_out
    stretch = step if support == 0.5 else max(step, 1.0)
    for i in range(n_out):
        centre = (i + 0.5) * step
        lowest = centre - support * stretch + (0.0 if support == 0.5 else 0.5)
        first[i] = min(max(int(lowest + 1e-9), 0), n_in - n_taps)
        total = 0.0
        for k in range(n_taps):
            offset = first[i] + k + 0.5 - centre
            if support == 0.5:
                weight = max(min(offset + 0.5, step / 2) - max(offset - 0.5, -step / 2), 0.0)
            elif support == 1.0:
                weight = max(1 - abs(offset) / stretch, 0.0)
            elif support == 1.25:
                # Lowered to end at 0, so that where the taps are cut off moves nothing.
                spread = max(step**2 - 0.5, 1.0) / 2
                weight = max(np.exp(-(offset**2) / spread) - np.exp(-((support * stretch) ** 2) / spread), 0.0)
            else:
                weight = cubic_weight(abs(offset) / stretch)
            weights[i, k] = weight
            total += weight
        for k in range(n_taps):
            weights[i, k] /= total


@lru_cache(maxsize=512)
def _taps(n_in: int, n_out: int, interpolation: str) -> tuple[np.ndarray, np.ndarray]:
    """For each output position: the first input that it reads, and the weights from there on."""
    if interpolation == "nearest" or n_in == n_out:
        nearest = (2 * np.arange(n_out) + 1) * n_in // (2 * n_out)
        return nearest.astype(np.uint32), np.ones((n_out, 1), np.float32)
    support, step = _SUPPORT[interpolation], n_in / n_out
    reach = step + (n_in % n_out > 0) if interpolation == "area" else 2 * support * max(step, 1.0)
    first = np.empty(n_out, np.uint32)
    weights = np.empty((n_out, min(int(np.ceil(reach)), n_in)), np.float32)
    _fill_taps(n_in, support, first, weights)
    return first, weights


@exact_helper
def _blend_rows(values: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray) -> None:
    # Both passes add differences from the first tap, which keeps flat areas exactly flat.
    base, last = values[first:], weights.size - 1
    for k in range(1, max(last, 1) + 1, 2):
        a, b = base[min(k, last) * out.size :], base[min(k + 1, last) * out.size :]
        wa, wb = weights[min(k, last)], weights[k + 1] if k < last else np.float32(0)
        for x in range(out.size):
            value = np.float32(base[x])
            out[x] = (value if k == 1 else out[x]) + (wa * (np.float32(a[x]) - value) + wb * (np.float32(b[x]) - value))


@exact_helper
def _blend_columns(
    columns: np.ndarray, first: np.ndarray, weights: np.ndarray, n_channels: int, out: np.ndarray
) -> None:
    """Blend along `TILE` lines at once. They are transposed, so that each column is one vector."""
    step = n_channels * TILE
    for x in range(first.size):
        for channel in range(n_channels):
            at = first[x] * step + channel * TILE
            base = load(columns, at, TILE)
            more = base - base
            for k in range(1, weights.shape[1]):
                more += (load(columns, at + k * step, TILE) - base) * weights[np.uint64(x), np.uint64(k)]
            store(out, x * step + channel * TILE, base + more)


@exact_kernel
def _resample(
    raw: np.ndarray,
    row_taps: tuple[np.ndarray, np.ndarray],
    column_taps: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    n_images, height, width, n_channels, itemsize = raw.shape
    n_in, n_out, n_rows = width * out.shape[3], out.shape[2] * out.shape[3], stop - start
    # Rows are a whole, odd number of tiles long, so that those of a tile do not compete for one place in the cache.
    room = (-(-max(n_in, n_out) // TILE) | 1) * TILE
    lines, colours = np.zeros((TILE, room), np.float32), np.empty(width * n_channels, np.float32)
    columns, blended = np.empty((n_in + TILE, TILE), np.float32), np.zeros((n_out + TILE, TILE), np.float32)
    white = full_scale(itemsize)
    for begun in range(0, n_images * n_rows, TILE):
        count = min(TILE, n_images * n_rows - begun)
        index, row = divmod(begun, n_rows)
        for lane in range(count):
            first, weights = (index * height + row_taps[0][start + row]) * colours.size, row_taps[1][start + row]
            line = lines[lane, :n_in] if n_in == colours.size else colours
            if itemsize == 1:
                _blend_rows(flat(raw, np.uint8), first, weights, line)
            elif itemsize == 2:
                _blend_rows(flat(raw, np.uint16), first, weights, line)
            else:
                _blend_rows(flat(raw, np.float32), first, weights, line)
            if n_in < colours.size:
                convert_row(colours, np.float32(1), lines[lane, :n_in])
            index, row = (index, row + 1) if row + 1 < n_rows else (index + 1, 0)
        for x in range(0, n_in, TILE):
            transpose_tile(lines, x, columns, x * TILE)
        _blend_columns(columns, column_taps[0], column_taps[1], out.shape[3], blended)
        for x in range(0, n_out, TILE):
            transpose_tile(blended, x * TILE, lines, x)
        index, row = divmod(begun, n_rows)
        for lane in range(count):
            convert_row(lines[lane, :n_out], white, flat(out[index, start + row], np.float32))
            index, row = (index, row + 1) if row + 1 < n_rows else (index + 1, 0)


def resize_rows(block: np.ndarray, interpolation: str, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of float32 `out` (n, h, w, 1 or C) from `block` (n, H, W, C)."""
    row_taps = _taps(block.shape[1], out.shape[1], interpolation)
    column_taps = _taps(block.shape[2], out.shape[2], interpolation)
    _resample(raw_pixels(block), row_taps, column_taps, out, start, stop)
