"""Running a corner response over a block of images in bands, so that no whole-image temporary is made."""

import math
from collections.abc import Callable

import numpy as np

from skimgfund._core.threads import run_strips, run_tasks, useful_threads
from skimgfund.keypoints._maxima import band_maxima, peaks_from_maxima

# Fills its array (n, rows, W) with the response of the rows from the given one on.
Respond = Callable[[int, np.ndarray], None]

# Each band repeats the rows that its filters reach, and costs a few calls in Python. These keep both small beside it.
_USUAL_ROWS = 128  # A band of a large photograph then stays in cache.
_ROWS_PER_SIGMA = 32
_USUAL_PIXELS = 2**16


def response_map(respond: Respond, shape: tuple[int, ...], n_threads: int) -> np.ndarray:
    """Return the response of every pixel."""
    out = np.empty(shape[:3], np.float32)
    if len(out) > 1:
        # Strips of several images would not be contiguous. Several come together only where all threads are busy.
        n_threads = 1
    run_strips(lambda start, stop: respond(start, out[:, start:stop]), shape[1], n_threads, out.size)
    return out


def response_peaks(
    respond: Respond, shape: tuple[int, ...], n_threads: int, *, sigma: float, threshold: float
) -> np.ndarray:
    """Return the peaks of the response that reach `threshold` times their image's strongest."""
    n_images, height, width = shape[:3]
    n_threads = useful_threads(n_threads, height * width)
    n_inner_rows = max(height - 2, 1)
    most_rows = max(_USUAL_ROWS, _ROWS_PER_SIGMA * sigma, _USUAL_PIXELS / width)
    bands_per_thread = math.ceil(n_inner_rows / most_rows / n_threads)
    n_rows = math.ceil(n_inner_rows / (bands_per_thread * n_threads))

    def maxima_in(number: int) -> np.ndarray:
        start = number * n_rows
        # One more row on each side gives the band's own rows their neighbours.
        band = np.empty((n_images, min(n_rows + 2, height - start), width), np.float32)
        respond(start, band)
        return band_maxima(band, start, threshold)

    n_bands = math.ceil(n_inner_rows / n_rows)
    maxima = np.concatenate(run_tasks(maxima_in, n_bands, n_threads))
    return peaks_from_maxima(maxima, shape, sigma, threshold)
