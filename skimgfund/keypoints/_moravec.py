"""Moravec corners."""

from functools import partial

import numpy as np

from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import Rule, is_integer
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import load_row, raw_pixels
from skimgfund._kernels.smoothing import EVEN, filter_along, mirror, mirror_margins
from skimgfund._kernels.vectors import flat
from skimgfund.keypoints._bands import Respond, response_map, response_peaks
from skimgfund.keypoints._base import KEYPOINT_RULES, KeypointDetector

_MAX_WINDOW = 255
_VALUES_PER_BAND = 2**11


@exact_helper
def _squared_differences(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = (a[x] - b[x]) * (a[x] - b[x])


@exact_helper
def _keep_smallest(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        smaller = a[x] if a[x] < b[x] else b[x]
        out[x] = smaller if smaller < out[x] else out[x]


@exact_kernel
def _moravec_response(raw: np.ndarray, radius: int, start: int, out: np.ndarray) -> None:
    """Fill `out` (n, rows, W) from row `start` on, in bands that stay in cache.

    A band is one run of values, margins and all, so that even narrow images fill whole vectors.
    """
    n_images, height, width = raw.shape[:3]
    side, margin = 2 * radius + 1, radius + 1
    pitch = width + 2 * margin
    n_rows = min(max(_VALUES_PER_BAND // pitch, 4 * side), out.shape[1])
    grays = np.zeros((n_rows + 2 * margin + 1, pitch), np.float32)
    room = np.empty((3, grays.size), np.float32)
    squares, sums, columns, least = room[0], room[0], room[1], room[2]
    box, starts = np.ones(radius + 1, np.float32), np.empty(side, np.uint64)
    values = flat(grays, np.float32)
    for index in range(n_images):
        for top in range(0, out.shape[1], n_rows):
            count = min(n_rows, out.shape[1] - top)
            for row in range(count + 2 * margin):
                load_row(raw[index], mirror(start + top + row - margin, height), grays[row, margin : margin + width])
                mirror_margins(grays[row], margin)
            # Position 0 of `sums` is a row above and a column left of the band's first pixel, which is `least[0]`.
            n_sums, result = (count + 1) * pitch, least[: count * pitch - 2 * margin]
            result[:] = np.inf
            for shift in (np.int64(1), pitch - 1, pitch, pitch + 1):
                _squared_differences(values, values[shift:], squares[: n_sums + 2 * radius * pitch - 1])
                filter_along(squares, radius * pitch, box, EVEN, starts, columns[: n_sums - 1], pitch)
                filter_along(columns, radius, box, EVEN, starts, sums[: n_sums - 2 * margin + 1])
                # A shift and its opposite share their sums, a pixel apart.
                _keep_smallest(sums[pitch + 1 :], sums[pitch + 1 - shift :], result)
            for row in range(count):
                source, target = least[row * pitch :], out[index, top + row]
                for x in range(width):
                    target[x] = source[x]


class MoravecCornerDetector(KeypointDetector):
    """Find corners as places where a window changes whichever way it is shifted (Moravec, 1980).

    The response is the least sum of squared differences over the 8 shifts by one pixel.

    Parameters
    ----------
    window_size : int, default=3
        Side of the square window; odd. The keypoints' `sigma` is a third of it.
    threshold : float, default=0.05
        The weakest response kept, as a fraction of the image's strongest corner.
    max_keypoints : int, optional
        Keep only this many of the strongest in each image.
    min_distance : float, default=0
        Drop a keypoint that lies within this many pixels of a stronger one.
    grid : (int, int), default=(4, 4)
        Rows and columns of the cells in which `transform` counts.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> dot = np.zeros((9, 9))
    >>> dot[4, 4] = 1
    >>> sg.MoravecCornerDetector().detect([dot])
       image  row  col  sigma  response
    0      0  4.0  4.0    1.0       2.0
    """

    _magnification = 2.0
    _rules = KEYPOINT_RULES | {
        "window_size": Rule(
            lambda size: is_integer(size) and 1 <= size <= _MAX_WINDOW and size % 2 == 1,
            f"an odd integer from 1 to {_MAX_WINDOW}",
        )
    }

    def __init__(
        self,
        window_size: int = 3,
        *,
        threshold: float = 0.05,
        max_keypoints: int | None = None,
        min_distance: float = 0.0,
        grid: tuple[int, int] = (4, 4),
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.window_size = window_size
        self.threshold = threshold
        self.max_keypoints = max_keypoints
        self.min_distance = min_distance
        self.grid = grid
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _respond(self, block: np.ndarray) -> Respond:
        return partial(_moravec_response, raw_pixels(block), int(self.window_size) // 2)

    def _least_sigma(self) -> float:
        return float(self.window_size / 3)

    def _response(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        return response_map(self._respond(block), block.shape, n_threads)

    def _peaks(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        sigma, threshold = self._least_sigma(), float(self.threshold)
        return response_peaks(self._respond(block), block.shape, n_threads, sigma=sigma, threshold=threshold)
