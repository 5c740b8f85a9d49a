"""Moravec corners."""

from functools import partial

import numpy as np

from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import Rule, is_integer
from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.pixels import load_row, raw_pixels
from skimgfund._kernels.smoothing import EVEN, filter_along, filter_down, mirror, mirror_margins
from skimgfund.keypoints._bands import Respond, response_map, response_peaks
from skimgfund.keypoints._base import KEYPOINT_RULES, KeypointDetector

_MAX_WINDOW = 255


@exact_helper
def _squared_differences(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = (a[x] - b[x]) * (a[x] - b[x])


@exact_helper
def _keep_smaller(values: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = values[x] if values[x] < out[x] else out[x]


@exact_kernel
def _moravec_response(raw: np.ndarray, box: np.ndarray, start: int, out: np.ndarray) -> None:
    """Fill `out` for the rows from `start` on. A shift and its opposite share their sums, a pixel apart."""
    height, width = raw.shape[:2]
    radius = box.size - 1
    margin, n_rows = radius + 2, len(out) + 2 * radius + 1
    grays = np.empty((2, width + 2 * margin), np.float32)
    squares = np.empty((4, 2 * radius + 1, width + 2 * radius + 2), np.float32)
    line, sums = np.empty(squares.shape[2], np.float32), np.empty(width + 2, np.float32)
    starts = np.empty(2 * radius + 1, np.uint64)
    for i in range(-1, n_rows):
        here, below = grays[i % 2], grays[(i + 1) % 2]
        load_row(raw, mirror(start + i - radius, height), below[margin : margin + width])
        mirror_margins(below, margin)
        if i < 0:
            continue
        row = i - 2 * radius - 1  # the row of `out` whose window is now complete
        if 0 <= row + 1 < len(out):
            out[row + 1] = np.inf
        for shift, (down, right) in enumerate(((0, 1), (1, -1), (1, 0), (1, 1))):
            shifted = (below if down else here)[1 + right :]
            _squared_differences(here[1:], shifted, squares[shift, i % squares.shape[1]])
            if row >= -1:
                filter_down(squares[shift], i - radius, n_rows, box, EVEN, starts, line)
                filter_along(line, radius, box, EVEN, starts, sums)
                if row >= 0:
                    _keep_smaller(sums[1:], out[row])
                if 0 <= row + down < len(out):
                    _keep_smaller(sums[1 - right :], out[row + down])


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

    def _respond(self, image: np.ndarray) -> Respond:
        return partial(_moravec_response, raw_pixels(image), read_only(np.ones(self.window_size // 2 + 1, np.float32)))

    def _response(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        return response_map(self._respond(image), image.shape, n_threads)

    def _peaks(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        sigma, threshold = float(self.window_size / 3), float(self.threshold)
        return response_peaks(self._respond(image), image.shape, n_threads, sigma=sigma, threshold=threshold)
