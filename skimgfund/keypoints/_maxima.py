"""Turning the local maxima of a corner response into peaks.

A maximum has the columns of a peak. In place of sigma, it holds its pixel's number in the image if a neighbour ties
with it, and -1 otherwise.
"""

import numpy as np

from skimgfund._kernels.flags import list_flags, new_flag_buffers
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.peaks import COL, IMAGE, PEAK_LENGTH, RESPONSE, ROW, SIGMA, TIE, vertex
from skimgfund._kernels.union_find import find_root

_TIED_PIXEL = SIGMA
_PIXELS_PER_MAXIMUM = 32  # a first guess; the response to pure noise has one in about 30 at a sigma of 1
_ROUNDING_ROOM = 0.999  # keeps the early test, in float32, from dropping what the exact one would keep


@exact_helper
def _flag_maxima(above: np.ndarray, here: np.ndarray, below: np.ndarray, least: np.float32, flags: np.ndarray) -> None:
    """Flag the pixels above `least` that are no lower than their neighbours. Flag x is for column x + 1."""
    for x in range(here.size - 2):
        highest = here[x] if here[x] > here[x + 2] else here[x + 2]
        for k in range(3):
            highest = above[x + k] if above[x + k] > highest else highest
            highest = below[x + k] if below[x + k] > highest else highest
        flags[x] = (here[x + 1] > least) & (here[x + 1] * TIE >= highest)


@exact_kernel
def _list_maxima(
    bands: np.ndarray, first_row: int, threshold: float, flags: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> int:
    """Write as many maxima as fit into `out`, and count them all."""
    n_images, height, width = bands.shape
    count = 0
    for image in range(n_images):
        least = np.float32(0)
        for row in range(1, height - 1):
            above = bands[image, row - 1]
            here = bands[image, row]
            below = bands[image, row + 1]
            _flag_maxima(above, here, below, least, flags)
            for n in range(list_flags(flags, columns)):
                col = columns[n] + 1
                value = here[col]
                if _ROUNDING_ROOM * threshold * value > least:
                    least = np.float32(_ROUNDING_ROOM * threshold * value)
                if count < len(out):
                    n_as_high = 0
                    for k in range(col - 1, col + 2):
                        n_as_high += (above[k] * TIE >= value) + (here[k] * TIE >= value) + (below[k] * TIE >= value)
                    out[count, ROW] = first_row + row + vertex(above[col], value, below[col])
                    out[count, COL] = col + vertex(here[col - 1], value, here[col + 1])
                    out[count, _TIED_PIXEL] = (first_row + row) * width + col if n_as_high > 1 else -1
                    out[count, RESPONSE] = value
                    out[count, IMAGE] = image
                count += 1
    return count


def band_maxima(bands: np.ndarray, first_row: int, threshold: float) -> np.ndarray:
    """List the positive maxima inside the borders of bands (n, rows, W), one from each image of a block.

    Those under `threshold` times a stronger one in an earlier row are left out.
    """
    buffers = new_flag_buffers(bands.shape[2])
    maxima = np.empty((bands.size // _PIXELS_PER_MAXIMUM, PEAK_LENGTH))
    count = _list_maxima(bands, first_row, threshold, *buffers, maxima)
    if count > len(maxima):
        maxima = np.empty((count, PEAK_LENGTH))
        _list_maxima(bands, first_row, threshold, *buffers, maxima)
    return maxima[:count].copy()


@exact_kernel
def _join_touching(pixels: np.ndarray, width: int, firsts: np.ndarray) -> None:
    """Name the first of each group of touching pixels, which are numbered, sorted, and lie off the border."""
    above = 0  # the first pixel that is not before the one above and to the left
    for i in range(len(pixels)):
        firsts[i] = i
        while pixels[above] < pixels[i] - width - 1:
            above += 1
        for j in (above, above + 1, above + 2, i - 1):
            if 0 <= j < i and (pixels[j] == pixels[i] - 1 or abs(pixels[j] + width - pixels[i]) <= 1):
                ours = find_root(firsts, i)
                theirs = find_root(firsts, j)
                firsts[max(ours, theirs)] = min(ours, theirs)
    for i in range(len(pixels)):
        firsts[i] = firsts[firsts[i]]


def _merge_plateaus(maxima: np.ndarray, tied: np.ndarray, shape: tuple[int, ...]) -> None:
    """Move the first of each group of touching maxima, among `tied`, to its centre. The others lose their response."""
    _, height, width = shape[:3]
    pixels = maxima[tied, IMAGE] * (height * width) + maxima[tied, _TIED_PIXEL]
    order = np.argsort(pixels, kind="stable")
    tied = tied[order]
    firsts = np.empty(len(tied), np.int64)
    _join_touching(pixels[order], width, firsts)
    members = maxima[tied]
    sizes = np.bincount(firsts)[firsts]
    for column in (ROW, COL):
        maxima[tied, column] = np.bincount(firsts, members[:, column])[firsts] / sizes
    maxima[tied, RESPONSE] = 0
    np.maximum.at(maxima[:, RESPONSE], tied[firsts], members[:, RESPONSE])


def above_threshold(peaks: np.ndarray, threshold: float, n_images: int) -> np.ndarray:
    """Return the peaks whose response reaches `threshold` times the strongest of their image, whatever its sign."""
    strengths = np.abs(peaks[:, RESPONSE])
    if n_images == 1:
        strongest = strengths.max(initial=0)
    else:
        images = peaks[:, IMAGE].astype(int)
        of_each_image = np.zeros(n_images)
        np.maximum.at(of_each_image, images, strengths)
        strongest = of_each_image[images]
    return peaks.compress((strengths >= threshold * strongest) & (strengths > 0), axis=0)


def peaks_from_maxima(maxima: np.ndarray, shape: tuple[int, ...], sigma: float, threshold: float) -> np.ndarray:
    """Return the peaks of a block of this shape that pass the threshold: one for each group of maxima that touch."""
    tied = np.flatnonzero(maxima[:, _TIED_PIXEL] >= 0)
    if len(tied) > 1:
        _merge_plateaus(maxima, tied, shape)
    maxima[:, SIGMA] = sigma
    return above_threshold(maxima, threshold, shape[0])
