"""The correlation of two planes at a few given shifts."""

import math

import numpy as np

from skimgfund._kernels.jit import kernel

_ROW_STEP = 2  # The planes are blurred, so every other row will do.


@kernel
def fill_correlations(
    values: np.ndarray, layout: np.ndarray, guesses: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """Write the cosine between the overlapping parts of two planes, for each of `guesses[start:stop]`.

    The planes lie one after another in `values`, and `layout` (n, 3) has the offset, height and width of each. A guess
    holds the numbers of two planes, and the shift down and across from the first to the second.
    """
    for k in range(start, stop):
        first, second, down, across = guesses[k, 0], guesses[k, 1], guesses[k, 2], guesses[k, 3]
        left = max(-across, 0)
        length = min(layout[first, 2], layout[second, 2] - across) - left
        product = our_energy = their_energy = np.float32(0)
        for row in range(max(-down, 0), min(layout[first, 1], layout[second, 1] - down), _ROW_STEP):
            ours = values[layout[first, 0] + row * layout[first, 2] + left :]
            theirs = values[layout[second, 0] + (row + down) * layout[second, 2] + left + across :]
            for x in range(length):
                product += ours[x] * theirs[x]
                our_energy += ours[x] * ours[x]
                their_energy += theirs[x] * theirs[x]
        out[k] = product / (math.sqrt(our_energy) * math.sqrt(their_energy) + 1e-30)
