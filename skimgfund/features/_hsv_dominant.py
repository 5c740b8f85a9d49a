"""The colours that a person would name in an image: HSV bins, joined where their pixels look alike.

Bins alone will not do. Noise scatters a grey over every hue, and a red lies at both ends of the hue axis.
"""

import math

import numpy as np

from skimgfund._core.scale import white_of
from skimgfund._kernels.jit import exact_kernel, read_only
from skimgfund.features._hsv import find_bins, is_visible

# A distance in RGB on 0..1. Noise of 8 levels in 255 parts the means of a colour's bins by less, and the
# default bins of a smooth ramp, which a person sees as several shades, lie twice as far apart.
_SAME_COLOR = 0.1
_COUNT = 3  # A row of sums holds red, green and blue, and then the number of pixels.


@exact_kernel
def _sum_by_bin(pixels: np.ndarray, bins: np.ndarray, sums: np.ndarray) -> None:
    is_color = pixels.shape[1] == 3
    for x in range(len(pixels)):
        for channel in range(3):
            sums[bins[x], channel] += pixels[x, channel if is_color else 0]
        sums[bins[x], _COUNT] += 1


@exact_kernel
def _join(sums: np.ndarray, founders: np.ndarray) -> int:
    """Add each row to the earlier group of the nearest mean colour, if that is near, and return the number of groups.

    The groups take the place of the first rows of both arrays.
    """
    n_groups = 0
    for row in range(len(sums)):
        nearest = n_groups
        least = _SAME_COLOR**2
        for group in range(n_groups):
            squared_distance = 0.0
            for channel in range(3):
                gap = sums[row, channel] / sums[row, _COUNT] - sums[group, channel] / sums[group, _COUNT]
                squared_distance += gap * gap
            if squared_distance < least:
                nearest = group
                least = squared_distance
        is_new = nearest == n_groups
        for column in range(sums.shape[1]):
            sums[nearest, column] = sums[row, column] + (0.0 if is_new else sums[nearest, column])
        if is_new:
            founders[n_groups] = founders[row]
            n_groups += 1
    return n_groups


def _fullest_first(sums: np.ndarray, founders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-sums[:, _COUNT], kind="stable")
    return sums[order], founders[order]


def dominant_colors(
    image: np.ndarray, n_threads: int, *, bins: tuple[int, ...], n_colors: int, merge: bool = True
) -> np.ndarray:
    """Return the rank, the colour as 0xrrggbb, the share and the fullest bin of a canonical image's main colours."""
    pixels = image.reshape(-1, image.shape[2])
    if pixels.shape[1] == 4:
        pixels = pixels[is_visible(pixels), :3]
    if len(pixels) == 0:
        return np.empty((0, 4))
    sums = np.zeros((math.prod(bins), 4))
    _sum_by_bin(read_only(pixels), find_bins(pixels, bins, n_threads), sums)
    founders = np.flatnonzero(sums[:, _COUNT])
    sums = sums[founders]
    sums[:, :_COUNT] /= white_of(image.dtype)
    sums, founders = _fullest_first(sums, founders)
    # Groups move as they grow, and may then be near enough to join.
    while merge and (n_groups := _join(sums, founders)) < len(sums):
        sums, founders = _fullest_first(sums[:n_groups], founders[:n_groups])
    sums = sums[:n_colors]
    codes = np.rint(255 * sums[:, :_COUNT] / sums[:, _COUNT:]) @ (2**16, 2**8, 1)
    return np.column_stack([np.arange(1, len(sums) + 1), codes, sums[:, _COUNT] / len(pixels), founders[:n_colors]])
