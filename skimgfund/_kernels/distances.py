"""Exact distances between rows, and scans that keep each query's k nearest.

A scan rules most rows out with a cheap lower bound and measures only the rest. Each query's best are kept in
a max-heap of (distance, position), so the result is exact and ties go to the earlier row.
"""

import numpy as np

from skimgfund._kernels.cosines import ROWS_AT_ONCE, UNIT, fill_cosines, largest_error, pack_directions, round_direction
from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, helper, kernel

SQUARED, SQUARED_ON_SPHERE, CHI2, MANHATTAN = range(4)
_KEEP = 1 - 1e-9  # room for the rounding of float64 sums
_UNDERFLOW = 1e-290  # Squares below this may have lost digits, and rule nothing out.


@helper
def distance(a: np.ndarray, b: np.ndarray, form: int, one_is_zero: bool) -> float:
    """Return the sum that `form` names, in float64."""
    total = 0.0
    if form == CHI2:
        for j in range(a.size):
            difference = a[j] - b[j]
            total += difference * difference / (a[j] + b[j] + np.float32(1e-30))
    elif form == MANHATTAN:
        for j in range(a.size):
            total += abs(a[j] - b[j])
    else:
        for j in range(a.size):
            gap = np.float64(a[j]) - b[j]
            total += gap * gap
    # A row of zeros cannot be normalised. It shares nothing with any other row, which is the distance 2.
    return 2.0 if one_is_zero and form != SQUARED else total


@exact_helper
def _offer(values: np.ndarray, positions: np.ndarray, value: float, position: int) -> None:
    """Put a row in the place of the heap's worst if it is nearer. Rows must come in rising position."""
    if value >= values[0]:
        return
    at = 0
    while 2 * at + 1 < values.size:
        child = 2 * at + 1
        other = min(child + 1, values.size - 1)
        if (values[other], positions[other]) > (values[child], positions[child]):
            child += 1
        if values[child] <= value:
            break
        values[at], positions[at] = values[child], positions[child]
        at = child
    values[at], positions[at] = value, position


@kernel
def quantize(rows: np.ndarray, codes: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
    """Approximate each row as `step * codes` in int8, and note the length of what is left over."""
    for i in range(len(rows)):
        row, code = rows[i], codes[i]
        step = np.float32(max(row.max(), -row.min()) / 127)
        inverse = 1.0 / step if 1e-30 < step < 1e30 else 0.0
        steps[i] = step if inverse else 0
        total = 0.0
        for j in range(row.size):
            level = np.rint(row[j] * inverse)
            code[j] = np.int8(level)
            total += (row[j] - level * steps[i]) ** 2
        errors[i] = np.sqrt(total)


@helper
def _code_product(query: np.ndarray, codes: np.ndarray, row: int) -> np.float32:
    total = np.float32(0)
    for j in range(query.size):
        total += query[j] * np.float32(codes[row, j])
    return total


@kernel
def scan_codes(
    query: np.ndarray,
    query_square: float,
    rows: np.ndarray,
    squares: np.ndarray,
    compact: tuple[np.ndarray, np.ndarray, np.ndarray],
    form: int,
    values: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Scan for one query through the int8 codes, a quarter of the memory traffic of the rows.

    By Cauchy-Schwarz, q . x <= q . (step * code) + |q| * error, which bounds the distance from below.
    """
    codes, steps, errors = compact
    length = np.sqrt(query_square)
    direction = (query / max(length, 1e-300)).astype(np.float32)
    keep = 1 - 4e-7 * (query.size + 4)  # room for the rounding of the float32 product
    for i in range(start, stop):
        product = length * (np.float64(steps[i]) * _code_product(direction, codes, i) + errors[i])
        if keep * (query_square + squares[i]) - 2 * product < values[0]:
            _offer(values, positions, distance(query, rows[i], form, (query_square == 0) != (squares[i] == 0)), i)


@helper
def _flag_contenders(
    cosines: np.ndarray, slack: float, scales: np.ndarray, square: float, needed: np.ndarray, flags: np.ndarray
) -> None:
    length, half = np.sqrt(square), 0.5 * _KEEP * square
    for q in range(scales.size):
        flags[q] = (cosines[q] + slack) * scales[q] * length - half >= needed[q]


@kernel
def scan_cosines(
    queries: np.ndarray,
    query_squares: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
    form: int,
    values: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Scan for many queries at once. A bound on the cosine from above is one on the distance from below."""
    packed, slack = pack_directions(queries, query_squares), largest_error(rows.shape[1]) * UNIT**2
    rounded = np.zeros((ROWS_AT_ONCE, 2 * packed.shape[1]), np.int16)
    cosines = np.zeros((ROWS_AT_ONCE, len(packed) * packed.shape[2]), np.int32)
    scales, needed, (flags, found) = np.empty(len(queries)), np.empty(len(queries)), flag_buffers(len(queries))
    for q in range(len(queries)):
        scales[q], needed[q] = np.sqrt(query_squares[q]) / UNIT**2, -np.inf
    for first in range(start, stop, ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, stop)
        for i in range(first, last):
            round_direction(rows[i], squares[i], rounded[i - first])
        fill_cosines(packed, rounded, cosines)
        for i in range(first, last):
            _flag_contenders(cosines[i - first], slack, scales, squares[i], needed, flags)
            for n in range(list_flags(flags, found)):
                q = found[n]
                value = distance(queries[q], rows[i], form, (query_squares[q] == 0) != (squares[i] == 0))
                _offer(values[q], positions[q], value, i)
                needed[q] = 0.5 * (_KEEP * query_squares[q] - values[q, 0]) - _UNDERFLOW


@kernel
def scan_all(
    queries: np.ndarray,
    query_squares: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
    form: int,
    values: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Measure every pair, for the forms that have no cheap bound."""
    for i in range(start, stop):
        for q in range(len(queries)):
            value = distance(queries[q], rows[i], form, (query_squares[q] == 0) != (squares[i] == 0))
            if value < values[q, 0]:
                _offer(values[q], positions[q], value, i)


@kernel
def fill_distances(
    queries: np.ndarray,
    query_squares: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
    positions: np.ndarray,
    form: int,
    out: np.ndarray,
) -> None:
    """Write the distance of every query to the rows at `positions`."""
    for j, i in enumerate(positions):
        for q in range(len(queries)):
            out[q, j] = distance(queries[q], rows[i], form, (query_squares[q] == 0) != (squares[i] == 0))
