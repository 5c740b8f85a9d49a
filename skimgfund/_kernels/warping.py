"""Reading an image at positions between its pixels. Beyond the border, the edge pixels repeat.

A map is the six numbers of the 2 x 3 matrix that takes (r, c, 1) in the output to (row, col) in the image.
"""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import full_scale
from skimgfund._kernels.resampling import cubic_weight
from skimgfund._kernels.vectors import convert, flat, load, store

ORDERS = {"nearest": 0, "bilinear": 1, "bicubic": 3}

Map = tuple[float, float, float, float, float, float]
Scratch = tuple[np.ndarray, np.ndarray]

_RUN, _LANES = 512, 8
_ROOM = _RUN + 2 * _LANES
_LANE_NUMBERS = np.arange(float(_LANES))


@exact_kernel
def warp_scratch() -> Scratch:
    """Return room for a run of positions: the pixel at or before each; how far past it that lies, and five values."""
    return np.empty((2, _ROOM), np.uint32), np.empty((7, _ROOM), np.float32)


@exact_helper
def _locate(
    shape: tuple[int, ...], map_: Map, width: int, first: int, count: int, nearest: bool, scratch: Scratch
) -> None:
    """Place `count` pixels of an output that is `width` wide, from number `first` in reading order."""
    cells, fractions = scratch
    for axis in range(2):
        per_row, per_col, start = map_[3 * axis], map_[3 * axis + 1], map_[3 * axis + 2] + 0.5 * nearest
        # Between pixels, the cell stays one short of the edge so that it always has a neighbour after it.
        last, last_cell = shape[axis] - 1.0, max(shape[axis] - 2 + nearest, 0)
        (row, col), done = divmod(first, width), 0
        while done < count:
            length, cols = min(width - col, count - done), load(_LANE_NUMBERS, 0, _LANES) + col
            for at in range(axis * _ROOM + done, axis * _ROOM + done + length, _LANES):
                positions = min(max(cols * per_col + (per_row * row + start), 0), last)
                whole = min(convert(positions, np.int32), last_cell)
                store(cells, at, convert(whole, np.uint32))
                store(fractions, at, convert(positions - convert(whole, np.float64), np.float32))
                cols += _LANES
            row, col, done = row + 1, 0, done + length


@exact_helper
def _room_for_four(scratch: Scratch, like: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return four rows to fetch pixels into. Fetching cannot be vectorised, so it is kept apart from the arithmetic."""
    room = flat(scratch[1][2:], like.dtype.type)
    return room, room[_ROOM:], room[2 * _ROOM :], room[3 * _ROOM :]


@exact_helper
def _bilinear(pixels: np.ndarray, channel: int, scratch: Scratch, out: np.ndarray) -> None:
    (height, width, n_channels), (cells, fractions) = pixels.shape, scratch
    values, (upper, _, lower, _) = flat(pixels, pixels.dtype.type)[channel:], _room_for_four(scratch, pixels)
    right, down = np.uint64(n_channels * (width > 1)), np.uint64(width * n_channels * (height > 1))
    starts, scale = flat(out, np.uint32), np.float32(1) / full_scale(pixels.itemsize)
    for x in range(out.size):
        starts[x] = (cells[0, x] * np.uint32(width) + cells[1, x]) * np.uint32(n_channels)
    for x in range(out.size * (right == 1)):
        store(upper, 2 * x, load(values, starts[x], 2))
        store(lower, 2 * x, load(values, starts[x] + down, 2))
    for x in range(out.size * (right != 1)):
        at = starts[x]
        upper[2 * x], upper[2 * x + 1] = values[at], values[at + right]
        lower[2 * x], lower[2 * x + 1] = values[at + down], values[at + down + right]
    for x in range(out.size):
        top, bottom = np.float32(upper[2 * x]), np.float32(lower[2 * x])
        top += fractions[1, x] * (np.float32(upper[2 * x + 1]) - top)
        bottom += fractions[1, x] * (np.float32(lower[2 * x + 1]) - bottom)
        out[x] = (top + fractions[0, x] * (bottom - top)) * scale


@exact_helper
def _bicubic(pixels: np.ndarray, channel: int, scratch: Scratch, out: np.ndarray) -> None:
    (height, width, step), (cells, fractions) = pixels.shape, scratch
    values, (a, b, c, d) = flat(pixels, pixels.dtype.type)[channel:], _room_for_four(scratch, pixels)
    # Summing differences from one tap keeps flat areas exactly flat.
    bases, one = fractions[6], np.float32(1)
    for tap in range(4):
        for x in range(out.size):
            row, col = min(max(np.int64(cells[0, x]) + tap - 1, 0), height - 1), np.int64(cells[1, x])
            at = (row * width + col) * step
            a[x], b[x] = values[np.uint64(at - step * (col > 0))], values[np.uint64(at)]
            c[x], d[x] = (
                values[np.uint64(at + step * (width > 1))],
                values[np.uint64(at + step * min(width - 1 - col, 2))],
            )
        for x in range(out.size * (tap == 0)):
            bases[x], out[x] = b[x], 0
        for x in range(out.size):
            t, base = fractions[1, x], np.float32(b[x])
            more = cubic_weight(one + t) * (np.float32(a[x]) - base) + cubic_weight(one - t) * (np.float32(c[x]) - base)
            more += cubic_weight(one + one - t) * (np.float32(d[x]) - base)
            out[x] += cubic_weight(abs(fractions[0, x] - np.float32(tap - 1))) * (base - bases[x] + more)
    for x in range(out.size):
        out[x] = (bases[x] + out[x]) / full_scale(pixels.itemsize)


@exact_helper
def _nearest(pixels: np.ndarray, channel: int, scratch: Scratch, out: np.ndarray) -> None:
    cells, plane = scratch[0], pixels[:, :, channel]
    for x in range(out.size):
        out[x] = plane[cells[0, x], cells[1, x]]
    for x in range(out.size):
        out[x] /= full_scale(pixels.itemsize)


@exact_helper
def read_patch(pixels: np.ndarray, map_: Map, scratch: Scratch, out: np.ndarray) -> None:
    """Fill `out` (h, w, 1) bilinearly from a grey image."""
    for first in range(0, out.size, _RUN):
        run = flat(out, np.float32)[first : first + _RUN]
        _locate(pixels.shape, map_, out.shape[1], first, run.size, False, scratch)
        _bilinear(pixels, np.int64(0), scratch, run)


@exact_kernel
def warp_rows(pixels: np.ndarray, map_: Map, order: int, out: np.ndarray, start: int, stop: int) -> None:
    """Fill rows `start:stop` of `out` from a canonical image, on the scale 0..1."""
    scratch, (_, width, n_channels) = warp_scratch(), out.shape
    planes = np.empty((n_channels, _RUN), np.float32)
    for first in range(start * width, stop * width, _RUN):
        count = min(_RUN, stop * width - first)
        run = flat(out, np.float32)[first * n_channels : (first + count) * n_channels]
        _locate(pixels.shape, map_, width, first, count, order == 0, scratch)
        for channel in range(n_channels):
            target = run if n_channels == 1 else planes[channel, :count]
            if order == 0:
                _nearest(pixels, channel, scratch, target)
            elif order == 1:
                _bilinear(pixels, channel, scratch, target)
            else:
                _bicubic(pixels, channel, scratch, target)
        for x in range(count * (n_channels > 1)):
            run[3 * x], run[3 * x + 1], run[3 * x + 2] = planes[0, x], planes[1, x], planes[2, x]
