"""Separable resizing. A filter widens as the image shrinks, so that nothing aliases."""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import convert_row, full_scale, raw_pixels
from skimgfund._kernels.vectors import TILE, flat, load, store, transpose_tile

# How far each filter reaches, in output pixels when shrinking. The kernels tell the filters apart by it.
_SUPPORT = {"area": 0.5, "bilinear": 1.0, "gaussian": 1.25, "bicubic": 2.0}
_SPAN = 2048  # pixels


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
def _blend_rows(values: np.ndarray, first: int, pitch: int, weights: np.ndarray, out: np.ndarray) -> None:
    # Both passes add differences from the first tap, which keeps flat areas exactly flat.
    base, last = values[first:], weights.size - 1
    for k in range(1, max(last, 1) + 1, 2):
        a, b = base[min(k, last) * pitch :], base[min(k + 1, last) * pitch :]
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
            at = (first[x] - first[0]) * step + channel * TILE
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
    """Work on `TILE` rows and one span of their columns at a time, which stay in cache."""
    (n_images, height, width, n_channels, itemsize), (_, _, n_cols, n_kept) = raw.shape, out.shape
    (firsts, column_weights), n_rows, pitch = column_taps, stop - start, width * n_channels
    span = min(max(_SPAN * n_cols // max(width, n_cols), 1), n_cols)
    widest = min(span * width // n_cols + column_weights.shape[1] + 2, width)
    # Rows are a whole, odd number of tiles long, so that those of a tile do not compete for one place in the cache.
    room = (-(-max(widest, span) * n_kept // TILE) | 1) * TILE
    lines, colours = np.zeros((TILE, room), np.float32), np.empty(widest * n_channels, np.float32)
    columns, blended = np.empty((room, TILE), np.float32), np.zeros((room, TILE), np.float32)
    for begun in range(0, n_images * n_rows, TILE):
        count = min(TILE, n_images * n_rows - begun)
        for left in range(0, n_cols, span):
            part = firsts[left : left + span]
            n_read = int(part[-1] - part[0]) + column_weights.shape[1]
            n_in, n_out = n_read * n_kept, part.size * n_kept
            index, row = divmod(begun, n_rows)
            for lane in range(count):
                at = (index * height + row_taps[0][start + row]) * pitch + part[0] * n_channels
                line = lines[lane, :n_in] if n_kept == n_channels else colours[: n_read * n_channels]
                weights = row_taps[1][start + row]
                if itemsize == 1:
                    _blend_rows(flat(raw, np.uint8), at, pitch, weights, line)
                elif itemsize == 2:
                    _blend_rows(flat(raw, np.uint16), at, pitch, weights, line)
                else:
                    _blend_rows(flat(raw, np.float32), at, pitch, weights, line)
                if n_kept < n_channels:
                    convert_row(line, np.float32(1), lines[lane, :n_in])
                index, row = (index, row + 1) if row + 1 < n_rows else (index + 1, 0)
            for x in range(0, n_in, TILE):
                transpose_tile(lines, x, columns, x * TILE)
            _blend_columns(columns, part, column_weights[left:], n_kept, blended)
            for x in range(0, n_out, TILE):
                transpose_tile(blended, x * TILE, lines, x)
            index, row = divmod(begun, n_rows)
            for lane in range(count):
                target = flat(out[index, start + row, left : left + span], np.float32)
                convert_row(lines[lane, :n_out], full_scale(itemsize), target)
                index, row = (index, row + 1) if row + 1 < n_rows else (index + 1, 0)


@exact_helper
def _pick_row(values: np.ndarray, cols: np.ndarray, n_channels: int, room: np.ndarray, out: np.ndarray) -> None:
    picked = flat(room, values.dtype.type)[: cols.size * n_channels]
    for channel in range(np.uint64(n_channels)):
        for x in range(cols.size):
            picked[np.uint64(x * n_channels) + channel] = values[np.uint64(cols[x] * n_channels) + channel]
    convert_row(picked, full_scale(values.itemsize), out)


@exact_kernel
def _pick(raw: np.ndarray, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """Take the nearest pixels, without reading the others."""
    n_images, _, _, n_channels, itemsize = raw.shape
    room = np.empty(cols.size * n_channels, np.float32)
    for index in range(n_images):
        for row in range(start, stop):
            source, target = raw[index, rows[row]], flat(out[index, row], np.float32)
            if itemsize == 1:
                _pick_row(flat(source, np.uint8), cols, n_channels, room, target)
            elif itemsize == 2:
                _pick_row(flat(source, np.uint16), cols, n_channels, room, target)
            else:
                _pick_row(flat(source, np.float32), cols, n_channels, room, target)


def resize_rows(block: np.ndarray, interpolation: str, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of float32 `out` (n, h, w, 1 or C) from `block` (n, H, W, C)."""
    row_taps = _taps(block.shape[1], out.shape[1], interpolation)
    column_taps = _taps(block.shape[2], out.shape[2], interpolation)
    if interpolation == "nearest":
        _pick(raw_pixels(block), row_taps[0], column_taps[0], out, start, stop)
    else:
        _resample(raw_pixels(block), row_taps, column_taps, out, start, stop)
