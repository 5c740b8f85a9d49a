"""From RGB to HSV bins in one pass.

All arithmetic is in whole numbers, so bins are exact. It is done in the type of `bins`: uint16 where that has the
digits, which doubles the pixels that one instruction takes, and uint32 otherwise.
"""

import colorsys
from functools import partial

import numpy as np

from skimgfund._core.scale import white_of
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only

MAX_BINS = 256
_RUN, _LANES, _MOST_BINS_IN_LANES = 1024, 4, 4096
# Floats are put on a scale where k / 255 and k / 4096 are whole, so that they bin as their uint8 source does.
_FLOAT_WHITE = 255 * 4096


@exact_helper
def _quotient(dividend: int, divisor: int, like: np.ndarray) -> int:
    """Divide by shifts and subtractions, which vectorise. The result stops at 15 in uint16 and 255 in uint32."""
    whole = like.dtype.type
    n_bits, rest, result = np.iinfo(like.dtype).bits // 4, whole(dividend), whole(0)
    for step in range(n_bits):
        bit = whole(1 << (n_bits - 1 - step))
        part = whole(whole(divisor) * bit)
        rest, result = (whole(rest - part), whole(result + bit)) if rest >= part else (rest, result)
    return result


@exact_helper
def _bin_run(values: np.ndarray, bins: np.ndarray, white: int, out: np.ndarray) -> None:
    """Write the flat bin of each pixel; `values` holds one or three for each."""
    whole, pixel = bins.dtype.type, values.dtype.type
    n_hues, n_saturations, n_values, one = bins[0], bins[1], bins[2], whole(1)
    if values.size == out.size:
        for x in range(out.size):
            out[x] = min(_quotient(whole(values[x]) * n_values, white, bins), whole(n_values - one))
        return
    for x in range(out.size):
        red, green, blue = values[3 * x], values[3 * x + 1], values[3 * x + 2]
        top = max(red, green, blue)
        chroma = whole(pixel(top - min(red, green, blue)))
        ahead = green if top == red else blue if top == green else red
        behind = blue if top == red else red if top == green else green
        sixths = whole(6 * (green < blue)) if top == red else whole(2) if top == green else whole(4)
        around = whole(whole(sixths * chroma) + whole(ahead) - whole(behind))
        hue = _quotient(around * n_hues, max(whole(chroma * whole(6)), one), bins)
        saturation = min(_quotient(chroma * n_saturations, max(whole(top), one), bins), whole(n_saturations - one))
        value = min(_quotient(whole(top) * n_values, white, bins), whole(n_values - one))
        out[x] = whole(whole(whole(hue * n_saturations) + saturation) * n_values) + value


@exact_helper
def _tally(run: np.ndarray, tallies: np.ndarray, n_lanes: int) -> None:
    """Count bins. Neighbours mostly share one, and would wait for each other if they shared its counter too."""
    in_lanes = run.size // _LANES * (n_lanes == _LANES)
    for x in range(in_lanes):
        for lane in range(_LANES):
            tallies[np.uint32(_LANES * run[_LANES * x + lane] + lane)] += 1
    for x in range(_LANES * in_lanes, run.size):
        tallies[np.uint32(n_lanes * run[x])] += 1


@exact_kernel
def _count(
    block: np.ndarray, bins: np.ndarray, white: int, grid: tuple[int, int], counts: np.ndarray, start: int, stop: int
) -> None:
    """Set `counts` (n, cells, bins) to those of the pixels in rows `start:stop`."""
    n_images, height, width, n_channels = block.shape
    (n_rows, n_cols), n_lanes = grid, _LANES if counts[0].size <= _MOST_BINS_IN_LANES else 1
    run, tallies = np.empty(_RUN, bins.dtype), np.empty((counts.shape[1], counts.shape[2] * n_lanes), np.int32)
    for index in range(n_images):
        values, row = block[index].reshape(-1), start
        tallies[:] = 0
        while row < stop:
            cell_row = row * n_rows // height
            # With one column of cells, the rows of a cell are one run of pixels.
            next_row = min(-(-(cell_row + 1) * height // n_rows), stop) if n_cols == 1 else row + 1
            for cell_col in range(n_cols):
                end = (next_row - 1) * width - (-(cell_col + 1) * width // n_cols)
                for first in range(row * width - (-cell_col * width // n_cols), end, _RUN):
                    part = run[: min(_RUN, end - first)]
                    _bin_run(values[first * n_channels : (first + part.size) * n_channels], bins, white, part)
                    _tally(part, tallies[cell_row * n_cols + cell_col], n_lanes)
            row = next_row
        total, lanes = counts[index].reshape(-1), tallies.reshape(-1)
        for i in range(total.size):
            total[i] = (
                lanes[i] if n_lanes == 1 else lanes[4 * i] + lanes[4 * i + 1] + lanes[4 * i + 2] + lanes[4 * i + 3]
            )


@exact_kernel
def _to_levels(values: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    source, target = values[start:stop], out[start:stop]
    for i in range(source.size):
        target[i] = np.int32(np.float64(source[i]) * _FLOAT_WHITE + 0.5)


def _arguments(pixels: np.ndarray, bins: tuple[int, ...], n_threads: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return whole-number pixels, the bins in the type to work in, and the value of white."""
    white = white_of(pixels.dtype)
    if pixels.dtype == np.float32:
        levels, white = np.empty(pixels.shape, np.uint32), _FLOAT_WHITE
        task = partial(_to_levels, read_only(pixels).reshape(-1), levels.reshape(-1))
        run_strips(task, pixels.size, n_threads, 0.3 * pixels.size)
        pixels = levels
    is_narrow = pixels.dtype == np.uint8 and max(bins) <= 16
    return read_only(pixels), np.array(bins, np.uint16 if is_narrow else np.uint32), white


def count_bins(block: np.ndarray, bins: tuple[int, ...], grid: tuple[int, ...], n_threads: int) -> np.ndarray:
    """Count the pixels of a canonical block by cell and bin, as (n, cells * bins)."""
    arguments = _arguments(block, bins, n_threads)
    shape = (len(block), grid[0] * grid[1], bins[0] * bins[1] * bins[2])

    def count_strip(start: int, stop: int) -> np.ndarray:
        counts = np.empty(shape, np.int32)
        _count(*arguments, (grid[0], grid[1]), counts, start, stop)
        return counts.reshape(len(block), -1)

    parts = run_strips(count_strip, block.shape[1], n_threads, 0.3 * block.size)
    return sum(parts[1:], parts[0])


@exact_kernel
def _paint(values: np.ndarray, bins: np.ndarray, white: int, palette: np.ndarray, out: np.ndarray) -> None:
    n_channels = values.size // len(out)
    run = np.empty(_RUN, bins.dtype)
    for first in range(0, len(out), _RUN):
        part, target = run[: min(_RUN, len(out) - first)], out[first : first + _RUN]
        _bin_run(values[first * n_channels : (first + part.size) * n_channels], bins, white, part)
        for x in range(part.size):
            for channel in range(3):
                target[x, channel] = palette[part[x], channel]


def paint_bins(block: np.ndarray, n_threads: int, *, bins: tuple[int, ...], palette: np.ndarray) -> np.ndarray:
    """Replace each pixel of a canonical block by its bin's row of `palette`."""
    pixels, counts, white = _arguments(block.reshape(-1, block.shape[3]), bins, n_threads)
    out = np.empty((len(pixels), 3), palette.dtype)

    def paint_strip(start: int, stop: int) -> None:
        _paint(pixels[start:stop].reshape(-1), counts, white, palette, out[start:stop])

    run_strips(paint_strip, len(out), n_threads, 2 * len(out))
    return out.reshape(*block.shape[:3], 3)


def bin_centres(bins: tuple[int, ...]) -> np.ndarray:
    """Return the centre of each bin as RGB on 0..1."""
    hue, saturation, value = np.ix_(*((np.arange(count) + 0.5) / count for count in bins))
    pure = np.array([colorsys.hsv_to_rgb(h, 1, 1) for h in hue.ravel()])[:, np.newaxis, np.newaxis]
    return (value[..., np.newaxis] * (1 - saturation[..., np.newaxis] * (1 - pure))).reshape(-1, 3)
