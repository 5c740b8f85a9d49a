"""Reading images at positions between their pixels, where a 3 x 3 matrix takes the pixels of the output.

The output is made in tiles, so that the pixels read stay in cache however the image is turned. A tile's positions are
found in one loop, and its pixels are read in another.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, helper, read_only
from skimgfund._kernels.pixels import full_scale
from skimgfund._kernels.vectors import Vector, convert, flat, gather, load, shuffler, store

# The working arrays of a tile of this size stay in the first-level cache.
_TILE_PIXELS = 1024
_TILE_WIDTH = 128
# A step is the distance in the image between neighbours in the output. Below the least, interpolation alone blurs
# about as much as a filter would. The greatest bounds the work near the horizon of a perspective view.
_LEAST_FILTERED_STEP = 1.2
_GREATEST_FILTERED_STEP = 24.0

MOST_VALUES = 2**32 - 1  # in one image, since they are indexed in uint32

Shape = tuple[int, ...]

_LANES = 8
_JOIN = shuffler(range(2 * _LANES))
_INTERLEAVE = shuffler(channel * _LANES + pixel for pixel in range(_LANES) for channel in range(3))
# Two neighbouring RGB pixels are six values, which are read as eight. The two spare ones come after the upper pair and
# before the lower one, so that all lie within the image.
_SPARE = 2
_SKIP_SPARE = shuffler([2, 3, 4, 5, 6, 7, 0, 0])
_LEFT_PIXEL = shuffler([0, 1, 2])
_RIGHT_PIXEL = shuffler([3, 4, 5])


class _Positions(NamedTuple):
    """Where in the image some pixels of the output lie."""

    starts: np.ndarray  # the index, among the image's values, of the pixel at or before each position
    down: np.ndarray  # how far the position lies past that pixel, from 0 to 1
    across: np.ndarray


@lru_cache(maxsize=256)
def tile_grid(height: int, width: int) -> np.ndarray:
    """Return the row and the column (2, h, w) of each pixel in a tile of an output of this size."""
    n_cols = math.ceil(width / math.ceil(width / _TILE_WIDTH))
    n_rows = min(_TILE_PIXELS // n_cols, height)
    return read_only(np.indices((n_rows, n_cols), np.float32))


def tile_room(n_channels: int) -> np.ndarray:
    """Return memory for one thread: three rows for `_Positions`, and two for each channel, for samples and totals."""
    # Rows that lay a power of two apart would compete for the same places in the cache.
    return np.empty((3 + 2 * n_channels, _TILE_PIXELS + 16), np.float32)


@exact_helper
def map_point(matrix: np.ndarray, row: float, col: float) -> tuple[float, float]:
    """Return where a matrix takes one point."""
    depth = matrix[2, 0] * row + matrix[2, 1] * col + matrix[2, 2]
    new_row = matrix[0, 0] * row + matrix[0, 1] * col + matrix[0, 2]
    new_col = matrix[1, 0] * row + matrix[1, 1] * col + matrix[1, 2]
    return new_row / depth, new_col / depth


@exact_helper
def _clamp(value: float, low: float, high: float) -> float:
    """Bring a value into low..high. NaN, which a point on the horizon gives, becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


@exact_helper
def _local_terms(matrix: np.ndarray, axis: int, anchor: float, top: float, left: float) -> tuple[np.float32, ...]:
    """Restate a row of the matrix for coordinates that count from (top, left), and a result that counts from `anchor`.

    All numbers are then small, so float32 places a pixel as precisely in a huge image as in a tiny one.
    """
    per_row = matrix[axis, 0] - anchor * matrix[2, 0]
    per_col = matrix[axis, 1] - anchor * matrix[2, 1]
    constant = matrix[axis, 2] - anchor * matrix[2, 2] + per_row * top + per_col * left
    return np.float32(per_row), np.float32(per_col), np.float32(constant)


@helper
def _locate(shape: Shape, matrix: np.ndarray, top: float, left: float, grid: np.ndarray, tile: _Positions) -> None:
    """Find where in the image the pixels of a tile lie, if its corner is at (top, left)."""
    height, width, n_channels = shape
    rows = flat(grid[0], np.float32)
    cols = flat(grid[1], np.float32)
    anchor_row, anchor_col = map_point(matrix, top, left)
    anchor_row = np.floor(_clamp(anchor_row, 0.0, height - 1.0))
    anchor_col = np.floor(_clamp(anchor_col, 0.0, width - 1.0))
    anchor = np.uint32(np.int64(anchor_row * width + anchor_col) * n_channels)
    row_stride = np.int32(width * n_channels)
    col_stride = np.int32(n_channels)
    row_terms = _local_terms(matrix, np.int64(0), anchor_row, top, left)
    col_terms = _local_terms(matrix, np.int64(1), anchor_col, top, left)
    depth_terms = _local_terms(matrix, np.int64(2), 0.0, top, left)
    is_affine = matrix[2, 0] == 0 and matrix[2, 1] == 0 and matrix[2, 2] == 1
    # The pixel before a position stays one short of the edge, so that it always has a neighbour after it.
    last_row = height - 2 if height > 1 else 0
    last_col = width - 2 if width > 1 else 0
    last_start = np.uint32((last_row * width + last_col) * n_channels)
    row_limit = np.float32(last_row - anchor_row)
    col_limit = np.float32(last_col - anchor_col)
    for x in range(tile.starts.size):
        row = row_terms[0] * rows[x] + row_terms[1] * cols[x] + row_terms[2]
        col = col_terms[0] * rows[x] + col_terms[1] * cols[x] + col_terms[2]
        if not is_affine:
            depth = depth_terms[0] * rows[x] + depth_terms[1] * cols[x] + depth_terms[2]
            row /= depth
            col /= depth
        row = _clamp(row, np.float32(-anchor_row), np.float32(height - 1 - anchor_row))
        col = _clamp(col, np.float32(-anchor_col), np.float32(width - 1 - anchor_col))
        whole_row = np.floor(row if row < row_limit else row_limit)
        whole_col = np.floor(col if col < col_limit else col_limit)
        # Numba widens all arithmetic to 64 bits, unless it is cast back.
        row_start = np.uint32(np.int32(whole_row) * row_stride)
        col_start = np.uint32(np.int32(whole_col) * col_stride)
        start = np.uint32(np.uint32(row_start + col_start) + anchor)
        # On a side of more than 2**24 pixels, float32 can round the limits outwards.
        tile.starts[x] = start if start < last_start else last_start
        tile.down[x] = row - whole_row
        tile.across[x] = col - whole_col


@helper
def _between(a: Vector, b: Vector, share: Vector) -> Vector:
    return a + share * (b - a)


@exact_helper
def _strides(shape: Shape) -> tuple[np.uint64, np.uint64]:
    """Return how far among an image's values the next column lies, and the next row; 0 where there is none."""
    height, width, n_channels = shape
    return np.uint64(n_channels if width > 1 else 0), np.uint64(width * n_channels if height > 1 else 0)


@exact_helper
def _scaled(value: Vector, white: np.float32) -> Vector:
    """Divide exactly, so that an unmoved pixel has the value that every other step gives it."""
    return value / white


@helper
def _bilinear_bands(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    right, below = _strides(shape)
    n_channels = shape[2]
    for channel in range(n_channels):
        plane = values[channel:]
        for x in range(at.starts.size):
            start = at.starts[x]
            upper = _between(np.float32(plane[start]), np.float32(plane[start + right]), at.across[x])
            lower = _between(np.float32(plane[start + below]), np.float32(plane[start + below + right]), at.across[x])
            out[np.uint64(n_channels * x + channel)] = _scaled(_between(upper, lower, at.down[x]), white)


@helper
def _pick(values: np.ndarray, starts: Vector) -> Vector:
    return convert(gather(values, starts, values.dtype.type), np.float32)


@helper
def _bilinear_gray(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    """Take a pixel in each lane, which was measured to be 1.5 times as fast as fetching them in a loop of their own."""
    below = values[shape[1] :]
    for first in range(0, at.starts.size, _LANES):
        x = min(first, at.starts.size - _LANES)  # The last vector overlaps the one before.
        starts = load(at.starts, x, _LANES)
        across = load(at.across, x, _LANES)
        upper = _between(_pick(values, starts), _pick(values[1:], starts), across)
        lower = _between(_pick(below, starts), _pick(below[1:], starts), across)
        store(out, x, _scaled(_between(upper, lower, load(at.down, x, _LANES)), white))


@helper
def _bilinear_color(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    """Take a pixel's three channels as one vector, which was measured to be twice as fast as one by one."""
    below = values[3 * shape[1] - _SPARE :]
    for x in range(at.starts.size):
        upper = convert(load(values, at.starts[x], 8), np.float32)
        lower = convert(load(below, at.starts[x], 8), np.float32)
        pair = _between(upper, _SKIP_SPARE(lower, lower), at.down[x])
        store(out, 3 * x, _scaled(_between(_LEFT_PIXEL(pair, pair), _RIGHT_PIXEL(pair, pair), at.across[x]), white))


@helper
def _byte_of(words: Vector, place: int) -> Vector:
    """Return one of the eight bytes of each word as float32, by way of the types that processors convert quickly."""
    half = convert(words >> place // 4 * 32, np.uint32)
    return convert(convert(half >> place % 4 * 8 & 255, np.int32), np.float32)


@helper
def _channel_of(upper: Vector, lower: Vector, channel: int, across: Vector, down: Vector) -> Vector:
    above = _between(_byte_of(upper, channel), _byte_of(upper, channel + 3), across)
    below = _between(_byte_of(lower, _SPARE + channel), _byte_of(lower, _SPARE + channel + 3), across)
    return _between(above, below, down)


@helper
def _bilinear_color_bytes(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    """Do the same for uint8. A pair of pixels then fits in one word, so that each lane can take a pixel."""
    below = values[3 * shape[1] - _SPARE :]
    for first in range(0, at.starts.size, _LANES):
        x = min(first, at.starts.size - _LANES)
        starts = load(at.starts, x, _LANES)
        across = load(at.across, x, _LANES)
        down = load(at.down, x, _LANES)
        upper = gather(values, starts, np.uint64)
        lower = gather(below, starts, np.uint64)
        red = _channel_of(upper, lower, 0, across, down)
        green = _channel_of(upper, lower, 1, across, down)
        blue = _channel_of(upper, lower, 2, across, down)
        store(out, 3 * x, _scaled(_INTERLEAVE(_JOIN(red, green), _JOIN(blue, blue)), white))


@exact_helper
def _nearest(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    right, below = _strides(shape)
    n_channels = shape[2]
    for channel in range(n_channels):
        plane = values[channel:]
        for x in range(at.starts.size):
            to_the_right = right * np.uint64(at.across[x] >= 0.5)
            downwards = below * np.uint64(at.down[x] >= 0.5)
            out[np.uint64(n_channels * x + channel)] = (
                np.float32(plane[at.starts[x] + to_the_right + downwards]) / white
            )


@exact_helper
def _cubic(a: np.float32, b: np.float32, c: np.float32, d: np.float32, share: np.float32) -> np.float32:
    """Interpolate between b and c by Keys' cubic convolution. Written in differences, it keeps flat areas flat."""
    cube = np.float32(3) * (b - c) + (d - a)
    square = (a - b) + (c - b) - cube
    return b + np.float32(0.5) * share * ((c - a) + share * (square + share * cube))


@exact_helper
def _cubic_along(values: np.ndarray, start: int, offsets: tuple[int, int, int], share: np.float32) -> np.float32:
    a = np.float32(values[np.uint64(start + offsets[0])])
    b = np.float32(values[np.uint64(start)])
    c = np.float32(values[np.uint64(start + offsets[1])])
    d = np.float32(values[np.uint64(start + offsets[2])])
    return _cubic(a, b, c, d, share)


@exact_helper
def _cubic_offsets(place: int, size: int, stride: int) -> tuple[int, int, int]:
    """Return the offsets of the pixel before `place` and of the two after it, where the edge pixels repeat."""
    before = -stride if place > 0 else 0
    after = stride if size > 1 else 0
    beyond = 2 * stride if place + 2 < size else after
    return before, after, beyond


@exact_helper
def _bicubic(values: np.ndarray, shape: Shape, at: _Positions, white: np.float32, out: np.ndarray) -> None:
    height, width, n_channels = shape
    for x in range(at.starts.size):
        row = np.int64(at.starts[x] // np.uint32(width * n_channels))
        col = np.int64(at.starts[x] // np.uint32(n_channels)) - row * width
        row_offsets = _cubic_offsets(row, height, width * n_channels)
        col_offsets = _cubic_offsets(col, width, n_channels)
        for channel in range(n_channels):
            start = np.int64(at.starts[x]) + channel
            a = _cubic_along(values, start + row_offsets[0], col_offsets, at.across[x])
            b = _cubic_along(values, start, col_offsets, at.across[x])
            c = _cubic_along(values, start + row_offsets[1], col_offsets, at.across[x])
            d = _cubic_along(values, start + row_offsets[2], col_offsets, at.across[x])
            out[n_channels * x + channel] = _cubic(a, b, c, d, at.down[x]) / white


@exact_helper
def _interpolate(
    values: np.ndarray,
    shape: Shape,
    at: _Positions,
    white: np.float32,
    out: np.ndarray,
    bicubic: bool | None,
    nearest: bool | None,
    in_bytes: bool | None,
) -> None:
    """Write the pixels at some positions among an image's flat `values` to `out`, divided by `white`."""
    height, width, n_channels = shape
    if bicubic is not None:
        _bicubic(values, shape, at, white, out)
    elif nearest is not None:
        _nearest(values, shape, at, white, out)
    elif n_channels not in (1, 3) or min(height, width) == 1 or at.starts.size < _LANES:
        _bilinear_bands(values, shape, at, white, out)
    elif n_channels == 1:
        _bilinear_gray(values, shape, at, white, out)
    elif in_bytes is not None:
        _bilinear_color_bytes(values, shape, at, white, out)
    else:
        _bilinear_color(values, shape, at, white, out)


@exact_helper
def _steps_at(matrix: np.ndarray, row: float, col: float) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the moves in the image from a point of the output to the one below it, and to the one beside it."""
    here = map_point(matrix, row, col)
    below = map_point(matrix, row + 1, col)
    beside = map_point(matrix, row, col + 1)
    return (below[0] - here[0], below[1] - here[1]), (beside[0] - here[0], beside[1] - here[1])


@exact_helper
def _filter_steps(matrix: np.ndarray, row: float, col: float) -> tuple[float, float]:
    """Return the steps down and across at a point of the output, each as 1 if it needs no filter."""
    to_below, to_beside = _steps_at(matrix, row, col)
    # The slack keeps a whole step, rounded up, from adding samples of no weight.
    down = _clamp(math.hypot(*to_below) - 1e-9, 1.0, _GREATEST_FILTERED_STEP)
    across = _clamp(math.hypot(*to_beside) - 1e-9, 1.0, _GREATEST_FILTERED_STEP)
    return down if down > _LEAST_FILTERED_STEP else 1.0, across if across > _LEAST_FILTERED_STEP else 1.0


@exact_kernel
def find_least_widths(matrices: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    """Write, for each matrix, the least width in the image of a corner pixel of the output; 0 if one has none."""
    for number in range(len(matrices)):
        least = np.inf
        for row in (0.0, height - 1.0):
            for col in (0.0, width - 1.0):
                down, across = _steps_at(matrices[number], row, col)
                # The area that the pixel covers, over its longer side.
                area = abs(down[0] * across[1] - down[1] * across[0])
                least = _clamp(area / max(math.hypot(*down), math.hypot(*across)), 0.0, least)
        out[number] = least


@exact_helper
def _write_tile(
    values: np.ndarray,
    shape: Shape,
    tile: _Positions,
    n_cols: int,
    band: np.ndarray,
    left: int,
    bicubic: bool | None,
    nearest: bool | None,
    in_bytes: bool | None,
) -> None:
    """Interpolate a tile of `n_cols` columns straight into a band of the output, from the column `left` on."""
    for row in range(len(band)):
        run = band[row, left : left + n_cols]
        first = row * n_cols
        at = _Positions(tile.starts[first : first + len(run)], tile.down[first:], tile.across[first:])
        white = full_scale(values.itemsize)
        _interpolate(values, shape, at, white, flat(run, np.float32), bicubic, nearest, in_bytes)


@exact_helper
def _write_sums(sums: np.ndarray, white: np.float32, n_cols: int, band: np.ndarray, left: int) -> None:
    """Do the same with a filtered tile."""
    for row in range(len(band)):
        run = flat(band[row, left : left + n_cols], np.float32)
        row_sums = sums[row * n_cols * band.shape[2] :]
        for x in range(run.size):
            run[x] = row_sums[x] / white


@exact_kernel
def warp_bands(
    block: np.ndarray,
    sources: np.ndarray,
    matrices: np.ndarray,
    antialias: bool,
    bicubic: bool | None,
    nearest: bool | None,
    in_bytes: bool | None,
    grid: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill `out[k]` (h, w, C) with the canonical image `block[sources[k]]` under `matrices[k]`, on the scale 0..1.

    A band is a row of tiles, and `start:stop` counts bands through all outputs. `grid` is from `tile_grid`, and `room`
    from `tile_room`. `bicubic`, `nearest` and `in_bytes` choose how to interpolate. They are True or None, because
    Numba does not compile a branch that None rules out.

    To filter, one output pixel sums samples that lie one pixel of the image apart, with weights that fall to 0 at its
    neighbours: a triangle filter as wide as the step. With steps of 1, that is the one sample at the pixel itself.
    """
    _, height, width, n_channels = out.shape
    _, n_rows, n_cols = grid.shape
    shape = block.shape[1:]
    samples = flat(room[3 : 3 + n_channels], np.float32)
    n_bands = (height + n_rows - 1) // n_rows
    for index in range(start, stop):
        number = index // n_bands
        values = flat(block[sources[number]], block.dtype.type)
        matrix = matrices[number]
        top = index % n_bands * n_rows
        band = out[number, top : top + n_rows]
        count = len(band) * n_cols
        tile = _Positions(flat(room[0], np.uint32)[:count], room[1], room[2])
        sums = flat(room[3 + n_channels :], np.float32)[: count * n_channels]
        for left in range(0, width, n_cols):
            row_step = col_step = 1.0
            if antialias:
                row_step, col_step = _filter_steps(matrix, top + (len(band) - 1) / 2, left + (n_cols - 1) / 2)
            if row_step == 1 and col_step == 1:
                _locate(shape, matrix, float(top), float(left), grid, tile)
                _write_tile(values, shape, tile, n_cols, band, left, bicubic, nearest, in_bytes)
                continue
            _fill(sums, 0.0)
            white = np.float32(0)
            for i in range(1 - math.ceil(row_step), math.ceil(row_step)):
                for j in range(1 - math.ceil(col_step), math.ceil(col_step)):
                    weight = np.float32((1 - abs(i) / row_step) * (1 - abs(j) / col_step))
                    white += weight * full_scale(block.itemsize)
                    _locate(shape, matrix, top + i / row_step, left + j / col_step, grid, tile)
                    _interpolate(values, shape, tile, np.float32(1), samples, bicubic, nearest, in_bytes)
                    for x in range(sums.size):
                        sums[x] += weight * samples[x]
            _write_sums(sums, white, n_cols, band, left)


@exact_helper
def _columns_inside(shape: tuple[int, int], matrix: np.ndarray, row: int, n_cols: int, sign: float) -> tuple[int, int]:
    """Return where in a row of the output the pixels begin and end that lie in the image, at a depth of this sign."""
    start = 0.0
    stop = float(n_cols)
    for axis in range(2):
        for edge, side in ((-0.5, sign), (shape[axis] - 0.5, -sign)):
            # A pixel is on the inner side of this edge where slope * col + offset is not negative.
            slope = side * (matrix[axis, 1] - edge * matrix[2, 1])
            offset = side * (matrix[axis, 0] * row + matrix[axis, 2] - edge * (matrix[2, 0] * row + matrix[2, 2]))
            if slope > 0:
                start = _clamp(np.ceil(-offset / slope), start, stop)
            elif slope < 0:
                stop = _clamp(np.floor(-offset / slope) + 1, start, stop)
            elif not offset >= 0:
                stop = start
    return int(start), int(stop)


@exact_helper
def _fill(values: np.ndarray, fill: float) -> None:
    for x in range(values.size):
        values[x] = fill


@exact_kernel
def fill_outside(
    height: int, width: int, matrix: np.ndarray, fill: float, out: np.ndarray, start: int, stop: int
) -> None:
    """Give `fill` to the pixels in rows `start:stop` of `out` (h, w, C) that lie outside an image of this size."""
    _, n_cols, n_channels = out.shape
    for row in range(start, stop):
        # A row that crosses the horizon can meet the image on both sides of it.
        first = _columns_inside((height, width), matrix, row, n_cols, 1.0)
        second = _columns_inside((height, width), matrix, row, n_cols, -1.0)
        if second[0] < first[0]:
            first, second = second, first
        values = flat(out[row], np.float32)
        done = 0
        for begin, end in (first, second):
            if begin < end:
                _fill(values[done * n_channels : begin * n_channels], fill)
                done = end
        _fill(values[done * n_channels :], fill)
