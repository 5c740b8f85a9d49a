"""An image at ever smaller sizes."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from skimgfund._core.collection import single_image
from skimgfund._core.filters import float_copy, resize
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import without_gray_axis
from skimgfund._core.parameters import NONE, check_parameters, integer, number
from skimgfund._core.threads import thread_count


def smaller_levels(image: np.ndarray, downscale: float, n_threads: int) -> Iterator[np.ndarray]:
    """Yield float32 copies of a canonical image, each `downscale` times smaller, down to one pixel."""
    level, factor = image, 1.0
    while level.shape[:2] != (1, 1):
        factor *= downscale
        shape = (math.ceil(image.shape[0] / factor - 1e-9), math.ceil(image.shape[1] / factor - 1e-9))
        if shape != level.shape[:2]:
            level = resize(level[np.newaxis], shape, "gaussian", n_threads)[0]
            yield level


def gaussian_pyramid(
    image: Any, downscale: float = 2.0, *, n_levels: int | None = None, min_size: int = 1, n_jobs: int | None = -1
) -> list[np.ndarray]:
    """Blur and shrink an image again and again.

    Parameters
    ----------
    image : array, path or PIL image
        Grey or colour.
    downscale : float, default=2
        The ratio between the sides of one level and the next, which are rounded up. At least 1.01.
    n_levels : int, optional
        The most levels to return, the image itself included.
    min_size : int, default=1
        Stop before a level whose shorter side would be less than this.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.

    Returns
    -------
    list of ndarray
        float32, with integer pixels scaled to 0..1. The first is the image; all span the same field of view.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> [level.shape for level in sg.gaussian_pyramid(np.ones((9, 16)), min_size=3)]
    [(9, 16), (5, 8), (3, 4)]
    """
    check_parameters(locals(), {"downscale": number(1.01), "n_levels": NONE | integer(1), "min_size": integer(1)})
    pixels = single_image(image, "linear", n_jobs)
    growth = min(1 / (1 - downscale**-2.0), n_levels or math.inf)
    check_output_size((math.ceil(growth), *pixels.shape), 4, "The levels, as much as an array", "Raise downscale.")
    n_threads = thread_count(n_jobs, pixels.size)
    levels = [float_copy(pixels, n_threads)]
    for level in islice(smaller_levels(pixels, float(downscale), n_threads), n_levels and n_levels - 1):
        if min(level.shape[:2]) < min_size:
            break
        levels.append(level)
    return list(map(without_gray_axis, levels))
