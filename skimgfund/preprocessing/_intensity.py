"""Ways to take brightness and contrast out of a block of images (n, H, W, C)."""

from functools import partial

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund._core.scale import white_of
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import exact_kernel, kernel, read_only
from skimgfund._kernels.pixels import to_gray

_RUN = 2**14
# The settings that Tan and Triggs (2010) recommend.
_GAMMA, _INNER_SIGMA, _OUTER_SIGMA, _ALPHA, _TAU = 0.2, 1.0, 2.0, 0.1, 10.0


@kernel
def _run_moments(rows: np.ndarray, center: bool, out: np.ndarray, start: int, stop: int) -> None:
    """Sum each run of each row, and its squares, less the row's first value if `center`.

    The runs are fixed, so the totals are the same however threads share them out.
    """
    for i in range(len(rows)):
        first = np.float32(rows[i, 0]) if center else np.float32(0)
        for number in range(start, stop):
            run, total, squares = rows[i, number * _RUN : (number + 1) * _RUN], 0.0, 0.0
            for j in range(run.size):
                value = np.float64(np.float32(run[j]) - first)
                total, squares = total + value, squares + value * value
            out[i, number, 0], out[i, number, 1] = total, squares


@exact_kernel
def _shift_and_scale(
    rows: np.ndarray,
    moments: np.ndarray,
    white: float,
    center: bool,
    norm: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Subtract each row's mean if `center`; then give it the length `norm` or, if that is 0, divide by white."""
    for i in range(len(rows)):
        total = squares = 0.0
        for number in range(moments.shape[1]):
            total, squares = total + moments[i, number, 0], squares + moments[i, number, 1]
        first, mean = (np.float32(rows[i, 0]), total / rows.shape[1]) if center else (np.float32(0), 0.0)
        squares, offset = squares - mean * total, np.float32(mean)
        scale = np.float32(1 / white if norm == 0 else norm / np.sqrt(squares) if squares > 0 else 0)
        source, target = rows[i, start:stop], out[i, start:stop]
        for j in range(source.size):
            target[j] = (np.float32(source[j]) - first - offset) * scale


def _rows_of(block: np.ndarray) -> np.ndarray:
    return read_only(block).reshape(len(block), -1)


def _linear(block: np.ndarray, center: bool, norm: float, n_threads: int) -> np.ndarray:
    rows, work = _rows_of(block), 0.15 * block.size
    moments, out = np.empty((len(rows), -(-rows.shape[1] // _RUN), 2)), np.empty(rows.shape, np.float32)
    run_strips(partial(_run_moments, rows, center, moments), moments.shape[1], n_threads, work)
    task = partial(_shift_and_scale, rows, moments, float(white_of(block.dtype)), center, norm, out)
    run_strips(task, rows.shape[1], n_threads, work)
    return out.reshape(block.shape)


def center(block: np.ndarray, n_threads: int) -> np.ndarray:
    """Subtract each image's mean."""
    return _linear(block, True, 0.0, n_threads)


def standardize(block: np.ndarray, n_threads: int) -> np.ndarray:
    """Give each image mean 0 and variance 1."""
    return _linear(block, True, block[0].size ** 0.5, n_threads)


def unit(block: np.ndarray, n_threads: int) -> np.ndarray:
    """Give each image Euclidean length 1."""
    return _linear(block, False, 1.0, n_threads)


@exact_kernel
def _count_levels(levels: np.ndarray, n_levels: int) -> np.ndarray:
    counts = np.zeros((len(levels), n_levels), np.uint32)
    for i in range(len(levels)):
        row, count = levels[i], counts[i]
        for j in range(row.size):
            count[row[j]] += np.uint32(1)
    return counts


@exact_kernel
def _look_up_shares(levels: np.ndarray, counts: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    shares = np.empty(counts.shape[1], np.float32)
    for i in range(len(levels)):
        below, per_pixel = 0, 1 / levels.shape[1]
        for level in range(shares.size):
            below += counts[i, level]
            shares[level] = below * per_pixel
        row, target = levels[i, start:stop], out[i, start:stop]
        for j in range(row.size):
            target[j] = shares[row[j]]


def equalize(block: np.ndarray, n_threads: int) -> np.ndarray:
    """Replace each value by the share of its image's values that are no larger."""
    if block.dtype == np.float32:
        low, span = block.min(axis=(1, 2, 3), keepdims=True), np.ptp(block, axis=(1, 2, 3), keepdims=True)
        block = ((block - low) * (65535 / np.where(span > 0, span, 1))).astype(np.uint16)
    levels, n_levels = _rows_of(block), 256**block.itemsize
    out = np.empty(levels.shape, np.float32)
    step = 2**18 // n_levels  # images at a time, to keep their counts in cache
    for first in range(0, len(levels), step):
        _equalize_rows(levels[first : first + step], n_levels, out[first : first + step], n_threads)
    return out.reshape(block.shape)


def _equalize_rows(levels: np.ndarray, n_levels: int, out: np.ndarray, n_threads: int) -> None:
    n_values, work = levels.shape[1], 0.5 * levels.size * (len(levels) == 1)
    parts = run_strips(lambda start, stop: _count_levels(levels[:, start:stop], n_levels), n_values, n_threads, work)
    counts = sum(parts[1:], parts[0])
    run_strips(lambda start, stop: _look_up_shares(levels, counts, out, start, stop), n_values, n_threads, work)


def tan_triggs(block: np.ndarray, n_threads: int) -> np.ndarray:
    """Gamma correction, a difference of Gaussians, and robust contrast equalisation, on the luma."""
    compressed = np.maximum(to_gray(block), 0) ** np.float32(_GAMMA)
    # Flat images then give exact zeros, which the later divisions cannot blow up into noise.
    compressed -= compressed[:, :1, :1].copy()
    detail = smooth(compressed, _INNER_SIGMA, n_threads)
    detail -= smooth(compressed, _OUTER_SIGMA, n_threads)
    # Where the image is flat, the power would magnify rounding; the floor is far below any real detail.
    floor = 1e-5 * np.abs(compressed).max(axis=(1, 2), keepdims=True) + np.float32(1e-20)
    powers = np.maximum(np.abs(detail), floor) ** np.float32(_ALPHA)
    level = powers.mean(axis=(1, 2), keepdims=True)
    level = np.minimum(powers, level * np.float32(_TAU**_ALPHA), out=powers).mean(axis=(1, 2), keepdims=True)
    detail /= _TAU * level ** np.float32(1 / _ALPHA)
    return (_TAU * np.tanh(detail, out=detail))[..., np.newaxis]
