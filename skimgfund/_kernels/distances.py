"""Exact distances between rows, and scans that keep each query's k nearest.

A scan rules most rows out with a cheap lower bound and measures only the rest. Each query's best are kept in
a max-heap of (distance, position), so the result is exact and ties go to the earlier row.
"""

import numpy as np

from skimgfund._kernels.flags import flag_buffers, list_flags
from skimgfund._kernels.jit import exact_helper, helper, kernel

SQUARED, SQUARED_ON_SPHERE, CHI2, MANHATTAN = range(4)
_UNDERFLOW = 1e-35  # more than a float32 product loses by being too small to hold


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
        if child + 1 < values.size and (values[child + 1], positions[child + 1]) > (
            values[child],
            positions[child],
        ):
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
def _flag_contenders(products: np.ndarray, half_square: float, needed: np.ndarray, flags: np.ndarray) -> None:
    for q in range(products.size):
        flags[q] = products[q] - half_square >= needed[q]


@kernel
def scan_products(
    queries: np.ndarray,
    query_squares: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
    form: int,
    values: np.ndarray,
    positions: np.ndarray,
    start: int,
) -> None:
    """Scan the rows from `start` on, given their products (rows, queries) as BLAS rounded them."""
    keep = 1 - 2 * np.finfo(products.dtype).eps * (rows.shape[1] + 4)
    needed, (flags, found) = np.empty(len(queries), products.dtype), flag_buffers(len(queries))
    for q in range(len(queries)):
        needed[q] = 0.5 * (keep * query_squares[q] - values[q, 0]) - _UNDERFLOW
    for i in range(start, start + len(products)):
        _flag_contenders(products[i - start], products.dtype.type(0.5 * keep * squares[i]), needed, flags)
        for n in range(list_flags(flags, found)):
            q = found[n]
            value = distance(queries[q], rows[i], form, (query_squares[q] == 0) != (squares[i] == 0))
            _offer(values[q], positions[q], value, i)
            needed[q] = 0.5 * (keep * query_squares[q] - values[q, 0]) - _UNDERFLOW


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
