"""Circular correlation of real planes by the fast Fourier transform, eight lines at a time.

A vector holds the real parts of eight complex numbers and then their imaginary parts, and a line is a run of such
vectors. No step of a transform then moves values between lanes, which makes it over twice as fast as SciPy's.

Sixteen real columns are transformed as eight complex ones. A spectrum keeps the half of the rows that a real plane
needs, as one line for each eight of them.
"""

from functools import lru_cache

import numpy as np

from skimgfund._kernels.jit import exact_kernel, helper, read_only
from skimgfund._kernels.vectors import Vector, convert, load, shuffler, store

_LANES = 8
_WIDTH = 2 * _LANES  # values in a complex vector
_SINE_OF_A_THIRD = 0.75**0.5  # of a turn

_REAL = range(_LANES)
_IMAGINARY = range(_LANES, _WIDTH)
_FIRST_REAL_SECOND_IMAGINARY = shuffler([*_REAL, *(_WIDTH + lane for lane in _IMAGINARY)])
_FIRST_IMAGINARY_SECOND_REAL = shuffler([*_IMAGINARY, *(_WIDTH + lane for lane in _REAL)])
_REAL_TWICE = shuffler([*_REAL, *_REAL])
_IMAGINARY_TWICE = shuffler([*_IMAGINARY, *_IMAGINARY])
# The steps of a transposition. The first two stay within groups of four lanes, where processors are quickest.
_ZIP_LOW = shuffler([0, 8, 1, 9, 4, 12, 5, 13])
_ZIP_HIGH = shuffler([2, 10, 3, 11, 6, 14, 7, 15])
_LOW_HALVES = shuffler([0, 1, 2, 3, 8, 9, 10, 11])
_HIGH_HALVES = shuffler([4, 5, 6, 7, 12, 13, 14, 15])


@lru_cache(maxsize=256)
def fast_length(least: int) -> int:
    """Return the shortest length from `least` on that can be transformed: a product of twos and threes."""
    powers_of_three = (3**exponent for exponent in range(least.bit_length() + 1))
    return min(power << ((least - 1) // power).bit_length() for power in powers_of_three)


@lru_cache(maxsize=64)
def _roots(length: int, dtype: np.dtype) -> np.ndarray:
    """Return the cosine and the sine (length, 2) of each multiple of a turn over `length`."""
    angles = 2 * np.pi / length * np.arange(length)
    return read_only(np.column_stack([np.cos(angles), np.sin(angles)]).astype(dtype))


@helper
def _get(line: np.ndarray, index: int) -> Vector:
    return load(line, index * _WIDTH, _WIDTH)


@helper
def _put(line: np.ndarray, index: int, z: Vector) -> None:
    store(line, index * _WIDTH, z)


@helper
def _conjugate(z: Vector) -> Vector:
    return _FIRST_REAL_SECOND_IMAGINARY(z, z * -1)


@helper
def _over_i(z: Vector) -> Vector:
    return _FIRST_IMAGINARY_SECOND_REAL(z, z * -1)


@helper
def _root(roots: np.ndarray, index: int) -> tuple[float, float]:
    return roots[np.uint64(index), 0], roots[np.uint64(index), 1]


@helper
def _turned(z: Vector, root: tuple[float, float]) -> Vector:
    """Multiply by the conjugate of a root of unity."""
    return z * root[0] + _over_i(z) * root[1]


@helper
def _radix_two(source: np.ndarray, roots: np.ndarray, stride: int, target: np.ndarray) -> None:
    half = len(roots) // 2
    for first in range(0, half, stride):
        root = _root(roots, first)
        for k in range(first, first + stride):
            a = _get(source, k)
            b = _get(source, k + half)
            _put(target, k + first, a + b)
            _put(target, k + first + stride, _turned(a - b, root))


@helper
def _radix_three(source: np.ndarray, roots: np.ndarray, stride: int, target: np.ndarray) -> None:
    third = len(roots) // 3
    for first in range(0, third, stride):
        once = _root(roots, first)
        twice = _root(roots, 2 * first)
        for k in range(first, first + stride):
            a = _get(source, k)
            b = _get(source, k + third)
            c = _get(source, k + 2 * third)
            along = a - (b + c) * 0.5
            across = _over_i(b - c) * _SINE_OF_A_THIRD
            at = k + 2 * first
            _put(target, at, a + (b + c))
            _put(target, at + stride, _turned(along + across, once))
            _put(target, at + 2 * stride, _turned(along - across, twice))


@helper
def _four_points(source: np.ndarray, k: int, quarter: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the transform of the four values that lie a quarter of a line apart."""
    a = _get(source, k)
    b = _get(source, k + quarter)
    c = _get(source, k + 2 * quarter)
    d = _get(source, k + 3 * quarter)
    return (a + c) + (b + d), (a - c) + _over_i(b - d), (a + c) - (b + d), (a - c) - _over_i(b - d)


@helper
def _radix_four(source: np.ndarray, roots: np.ndarray, stride: int, target: np.ndarray) -> None:
    quarter = len(roots) // 4
    for k in range(stride):  # Their root is 1.
        a, b, c, d = _four_points(source, k, quarter)
        _put(target, k, a)
        _put(target, k + stride, b)
        _put(target, k + 2 * stride, c)
        _put(target, k + 3 * stride, d)
    for first in range(stride, quarter, stride):
        once = _root(roots, first)
        twice = _root(roots, 2 * first)
        thrice = _root(roots, 3 * first)
        for k in range(first, first + stride):
            a, b, c, d = _four_points(source, k, quarter)
            at = k + 3 * first
            _put(target, at, a)
            _put(target, at + stride, _turned(b, once))
            _put(target, at + 2 * stride, _turned(c, twice))
            _put(target, at + 3 * stride, _turned(d, thrice))


@helper
def _transform(line: np.ndarray, roots: np.ndarray, spare: np.ndarray) -> None:
    """Replace a line by its discrete Fourier transform. Stockham's passes go to and fro, and need no reordering."""
    source = line
    target = spare
    stride = np.int64(1)
    left = len(roots)
    while left > 1:
        radix = 3 if left % 3 == 0 else 4 if left % 4 == 0 else 2
        left //= radix
        if left == 1:
            target = line  # The last pass writes only where it has just read.
        if radix == 4:
            _radix_four(source, roots, stride, target)
        elif radix == 3:
            _radix_three(source, roots, stride, target)
        else:
            _radix_two(source, roots, stride, target)
        stride *= radix
        source, target = target, source


@helper
def _transposed_fours(source: np.ndarray, at: int, step: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Read four rows of eight values, and transpose each of their two squares."""
    a = load(source, at, _LANES)
    b = load(source, at + step, _LANES)
    c = load(source, at + 2 * step, _LANES)
    d = load(source, at + 3 * step, _LANES)
    a, b, c, d = _ZIP_LOW(a, c), _ZIP_HIGH(a, c), _ZIP_LOW(b, d), _ZIP_HIGH(b, d)
    return _ZIP_LOW(a, c), _ZIP_HIGH(a, c), _ZIP_LOW(b, d), _ZIP_HIGH(b, d)


@helper
def _transpose(source: np.ndarray, at: int, step: int, target: np.ndarray, to: int, target_step: int) -> None:
    """Transpose a square of eight values a side, given where it begins and how far apart its rows lie in each array."""
    upper = _transposed_fours(source, at, step)
    lower = _transposed_fours(source, at + 4 * step, step)
    for row in range(4):
        store(target, to + row * target_step, _LOW_HALVES(upper[row], lower[row]))
        store(target, to + (row + 4) * target_step, _HIGH_HALVES(upper[row], lower[row]))


@helper
def _in_whole_vectors(n_cols: int) -> int:
    return (n_cols + _WIDTH - 1) // _WIDTH * _WIDTH


@helper
def _room_for(down: np.ndarray, across: np.ndarray) -> int:
    """Return how many values a working line needs: the longer side, and the last square that is transposed."""
    return (max(len(down), len(across)) + _WIDTH) * _WIDTH


@helper
def _clear(values: np.ndarray) -> None:
    for x in range(values.size):
        values[x] = 0


@helper
def _read_columns(plane: np.ndarray, left: int, line: np.ndarray) -> None:
    """Copy sixteen columns to a line. Beyond the plane, they are 0."""
    height, width = plane.shape
    if left + _WIDTH <= width:
        for row in range(height):
            _put(line, row, convert(load(plane, row * width + left, _WIDTH), line.dtype.type))
        _clear(line[height * _WIDTH :])
    else:
        _clear(line)
        for row in range(height):
            for col in range(width - left):
                line[row * _WIDTH + col] = plane[row, left + col]


@helper
def _fill_spectrum(
    plane: np.ndarray, down: np.ndarray, across: np.ndarray, line: np.ndarray, spare: np.ndarray, spectrum: np.ndarray
) -> None:
    n_rows = len(down)
    for left in range(0, plane.shape[1], _WIDTH):
        _read_columns(plane, left, line[: n_rows * _WIDTH])
        _transform(line, down, spare)
        # The symmetry of a real column's spectrum tells the two that were transformed as one apart, and doubles them.
        for k in range(n_rows // 2 + 1):
            z = _get(line, k)
            opposite = _conjugate(_get(line, n_rows - k if k else 0))
            _put(spare, 2 * k, z + opposite)
            _put(spare, 2 * k + 1, _over_i(z - opposite))
        _clear(spare[(n_rows // 2 + 1) * 2 * _WIDTH : len(spectrum) * _LANES * 2 * _WIDTH])
        for block in range(len(spectrum)):
            for part in range(4):  # real and imaginary, of the first eight columns and of the second
                at = block * _LANES * 2 * _WIDTH + part * _LANES
                to = (left + part // 2 * _LANES) * _WIDTH + part % 2 * _LANES
                _transpose(spare, at, 2 * _WIDTH, spectrum[block], to, _WIDTH)
    n_filled = _in_whole_vectors(plane.shape[1])
    for block in range(len(spectrum)):
        _clear(spectrum[block, n_filled * _WIDTH :])
        _transform(spectrum[block], across, spare)


@exact_kernel
def _spectra(planes: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    # Numba's arrays begin at a whole vector, unlike NumPy's, and are then quicker to read.
    room = np.empty((2, _room_for(down, across)), down.dtype)
    out = np.empty((len(planes), len(down) // 2 // _LANES + 1, _in_whole_vectors(len(across)) * _WIDTH), down.dtype)
    for channel in range(len(planes)):
        _fill_spectrum(planes[channel], down, across, room[0], room[1], out[channel])
    return out


@helper
def _multiply(spectra: np.ndarray, patterns: np.ndarray, block: int, length: int) -> None:
    """Replace a line of the first spectrum by the sum, over the channels, of its conjugate times the pattern's."""
    total = spectra[0, block]
    for channel in range(len(spectra)):
        for k in range(length):
            z = _get(spectra[channel, block], k)
            pattern = _get(patterns[channel, block], k)
            product = pattern * _REAL_TWICE(z, z) + _over_i(pattern) * _IMAGINARY_TWICE(z, z)
            _put(total, k, _get(total, k) + product if channel else product)


@helper
def _write_columns(spectrum: np.ndarray, down: np.ndarray, left: int, room: np.ndarray, out: np.ndarray) -> None:
    """Undo the steps of `_fill_spectrum` for sixteen columns, whose rows have been transformed already."""
    n_rows = len(down)
    line = room[0]
    spare = room[1]
    for block in range(len(spectrum)):
        for part in range(4):
            at = (left + part // 2 * _LANES) * _WIDTH + part % 2 * _LANES
            to = block * _LANES * 2 * _WIDTH + part * _LANES
            _transpose(spectrum[block], at, _WIDTH, spare, to, 2 * _WIDTH)
    for k in range(n_rows // 2 + 1):
        first = _get(spare, 2 * k)
        second = _over_i(_get(spare, 2 * k + 1))
        _put(line, n_rows - k, _conjugate(first + second))
        _put(line, k, first - second)
    _transform(line, down, spare)
    for row in range(len(out)):
        store(out[row], left, _get(line, row))


@exact_kernel
def _correlate(
    spectra: np.ndarray, patterns: np.ndarray, down: np.ndarray, across: np.ndarray, n_rows: int, n_cols: int
) -> np.ndarray:
    room = np.empty((2, _room_for(down, across)), down.dtype)
    out = np.empty((n_rows, _in_whole_vectors(n_cols)), down.dtype)
    # The conjugate of a real plane's spectrum, transformed forwards, gives the plane back.
    for block in range(spectra.shape[1]):
        _multiply(spectra, patterns, block, len(across))
        _transform(spectra[0, block], across, room[1])
    for left in range(0, n_cols, _WIDTH):
        _write_columns(spectra[0], down, left, room, out)
    return out


class Fourier:
    """Transforms for planes of up to `shape`, whose sides are fast lengths, in float32 or float64."""

    def __init__(self, shape: tuple[int, int], dtype: type) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._roots = (_roots(shape[0], self.dtype), _roots(shape[1], self.dtype))

    def spectra(self, planes: np.ndarray) -> np.ndarray:
        """Return the spectra of float64 planes (C, h, w), which are padded with zeros."""
        return _spectra(read_only(planes), *self._roots)

    def pattern_spectra(self, planes: np.ndarray) -> np.ndarray:
        """Do the same for what `correlate` is to look for. It takes the scale of both transforms on itself."""
        return self.spectra(planes / (4 * self.shape[0] * self.shape[1]))

    def correlate(self, spectra: np.ndarray, patterns: np.ndarray, n_rows: int, n_cols: int) -> np.ndarray:
        """Return each window's product with a pattern, summed over the channels. `spectra` is overwritten.

        The result has the first `n_rows` rows of windows, and at least `n_cols` columns.
        """
        return _correlate(spectra, patterns, *self._roots, n_rows, n_cols)
