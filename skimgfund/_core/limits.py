"""Sizes past which a call is refused at once, before it can exhaust the machine."""

import math

MAX_PIXELS = 2**28
MAX_SIGMA = 512.0
MAX_MATRIX_SIDE = 2**14
MAX_OUTPUT_BYTES = 8 * 2**30


def check_pixel_count(height: int, width: int) -> None:
    """Refuse an image with no pixels or with too many."""
    if height < 1 or width < 1:
        raise ValueError(f"The image is empty: it has {height} x {width} pixels.")
    if height * width > MAX_PIXELS:
        raise ValueError(f"An image of {height} x {width} pixels is past the limit of {MAX_PIXELS:,} pixels.")


def check_matrix_side(shape: tuple[int, ...], remedy: str) -> None:
    """Refuse rows whose Gram and covariance matrices would both be too large to decompose."""
    if min(shape) > MAX_MATRIX_SIDE:
        raise ValueError(
            f"With {shape[0]:,} samples of {shape[1]:,} features, both are past the limit of "
            f"{MAX_MATRIX_SIDE:,}. {remedy}"
        )


def check_output_size(shape: tuple[int, ...], itemsize: int, what: str, remedy: str) -> None:
    """Refuse to build an array that is too large, saying what it is and what to do instead."""
    sides = tuple(map(int, shape))
    size = math.prod(sides) * itemsize
    if size > MAX_OUTPUT_BYTES:
        raise ValueError(
            f"{what} of shape {sides} would take {size / 2**30:,.1f} GiB of memory, "
            f"past the limit of {MAX_OUTPUT_BYTES // 2**30} GiB. {remedy}"
        )
