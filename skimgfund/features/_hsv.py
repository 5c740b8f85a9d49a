"""From RGB to HSV bins in one pass.

Every quantity is a whole number held in a float, and a correctly rounded quotient of such numbers has the
right floor, so bins are exact for integer pixels. float32 has the digits for uint8; the rest use float64.
"""

import colorsys

import numpy as np

from skimgfund._core.scale import white_of
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import exact_kernel, read_only

MAX_BINS = 256
_RUN = 1024
# Floats are put on a scale where k / 255 and k / 4096 are whole, so that they bin as their uint8 source does.
_FLOAT_WHITE = 255 * 4096


@exact_kernel
def _bin_run(values: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    """Write the flat bin of each pixel; `values` holds one or three for each."""
    n_hues, n_saturations, n_values, white, gain, one, two = constants[:7]
    real = constants.dtype.type
    if values.size == out.size:
        for x in range(out.size):
            out[x] = np.int32(min(np.rint(real(values[x]) * gain) * n_values / white, n_values - one))
        return
    for x in range(out.size):
        red = np.rint(real(values[3 * x]) * gain)
        green = np.rint(real(values[3 * x + 1]) * gain)
        blue = np.rint(real(values[3 * x + 2]) * gain)
        top = red if red > green else green
        top = top if top > blue else blue
        low = red if red < green else green
        chroma = top - (low if low < blue else blue)
        third = two * chroma
        turn = third + third + third
        around = third + blue - red if top == green else third + third + red - green
        around = green - blue if top == red else around
        around = around + turn if around < 0 else around
        hue = np.floor(around * n_hues / (turn if turn > one else one))
        saturation = np.floor(chroma * n_saturations / (top if top > one else one))
        value = np.floor(top * n_values / white)
        saturation = saturation if saturation < n_saturations else n_saturations - one
        value = value if value < n_values else n_values - one
        out[x] = np.int32((hue * n_saturations + saturation) * n_values + value)


@exact_kernel
def _count(block: np.ndarray, constants: np.ndarray, counts: np.ndarray, start: int, stop: int) -> None:
    """Add the pixels of rows `start:stop` to `counts` (n, grid rows, grid columns, bins)."""
    n_images, height, width, n_channels = block.shape
    _, n_rows, n_cols, _ = counts.shape
    bins = np.empty(_RUN, np.uint32)
    for index in range(n_images):
        values = block[index].reshape(-1)
        row = start
        while row < stop:
            cell_row = row * n_rows // height
            # With one column of cells, the rows of a cell are one run of pixels.
            next_row = min(-(-(cell_row + 1) * height // n_rows), stop) if n_cols == 1 else row + 1
            for cell_col in range(n_cols):
                histogram = counts[index, cell_row, cell_col]
                end = (next_row - 1) * width - (-(cell_col + 1) * width // n_cols)
                for first in range(row * width - (-cell_col * width // n_cols), end, _RUN):
                    run = bins[: min(_RUN, end - first)]
                    _bin_run(values[first * n_channels : (first + run.size) * n_channels], constants, run)
                    for x in range(run.size):
                        histogram[run[x]] += np.int32(1)
            row = next_row


def _arguments(pixels: np.ndarray, bins: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    white, gain = (_FLOAT_WHITE, _FLOAT_WHITE) if pixels.dtype == np.float32 else (white_of(pixels.dtype), 1)
    constants = np.array([*bins, white, gain, 1, 2], np.float32 if pixels.dtype == np.uint8 else float)
    return read_only(pixels), constants


def count_bins(block: np.ndarray, bins: tuple[int, ...], grid: tuple[int, ...], n_threads: int) -> np.ndarray:
    """Count the pixels of a canonical block by cell and bin, as (n, cells * bins)."""
    arguments = _arguments(block, bins)
    shape = (len(block), *grid, bins[0] * bins[1] * bins[2])

    def count_strip(start: int, stop: int) -> np.ndarray:
        counts = np.zeros(shape, np.int32)
        _count(*arguments, counts, start, stop)
        return counts.reshape(len(block), -1)

    parts = run_strips(count_strip, block.shape[1], n_threads, 0.4 * block.size)
    return sum(parts[1:], parts[0])


@exact_kernel
def _paint(values: np.ndarray, constants: np.ndarray, palette: np.ndarray, out: np.ndarray) -> None:
    n_channels = values.size // len(out)
    bins = np.empty(_RUN, np.uint32)
    for first in range(0, len(out), _RUN):
        run, target = bins[: min(_RUN, len(out) - first)], out[first : first + _RUN]
        _bin_run(values[first * n_channels : (first + run.size) * n_channels], constants, run)
        for x in range(run.size):
            for channel in range(3):
                target[x, channel] = palette[run[x], channel]


def paint_bins(block: np.ndarray, n_threads: int, *, bins: tuple[int, ...], palette: np.ndarray) -> np.ndarray:
    """Replace each pixel of a canonical block by its bin's row of `palette`."""
    pixels, constants = _arguments(block.reshape(-1, block.shape[3]), bins)
    out = np.empty((len(pixels), 3), palette.dtype)

    def paint_strip(start: int, stop: int) -> None:
        _paint(pixels[start:stop].reshape(-1), constants, palette, out[start:stop])

    run_strips(paint_strip, len(out), n_threads, 2 * len(out))
    return out.reshape(*block.shape[:3], 3)


def bin_centres(bins: tuple[int, ...]) -> np.ndarray:
    """Return the centre of each bin as RGB on 0..1."""
    hue, saturation, value = np.ix_(*((np.arange(count) + 0.5) / count for count in bins))
    pure = np.array([colorsys.hsv_to_rgb(h, 1, 1) for h in hue.ravel()])[:, np.newaxis, np.newaxis]
    return (value[..., np.newaxis] * (1 - saturation[..., np.newaxis] * (1 - pure))).reshape(-1, 3)
