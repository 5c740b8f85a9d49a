"""Harris corners, at one scale or several."""

from functools import partial, reduce

import numpy as np

from skimgfund._core.collection import ImageShape
from skimgfund._core.limits import MAX_SIGMA
from skimgfund._core.parameters import NONE, integer, number, one_of
from skimgfund._kernels.peaks import IMAGE, RESPONSE
from skimgfund._kernels.pixels import raw_pixels
from skimgfund.keypoints._bands import Respond, response_map, response_peaks
from skimgfund.keypoints._base import KEYPOINT_RULES, KeypointDetector
from skimgfund.keypoints._scale_selection import select_scales
from skimgfund.keypoints._structure_tensor import GRADIENTS, tensor_filters, tensor_response

_SCALE_STEP = 2**0.5
_SMOOTHING_PER_SIGMA = 0.7


class HarrisCornerDetector(KeypointDetector):
    """Find corners, where the gradient is strong in two directions (Harris and Stephens, 1988).

    M holds the products of the gradients, averaged in a Gaussian window. A corner is a positive peak of
    R = det M - k (trace M)^2 among its 8 neighbours, placed between pixels by a parabola.

    Parameters
    ----------
    sigma : float, default=1.5
        Standard deviation of the window, in pixels.
    k : float, default=0.04
        How heavily edges are penalised.
    threshold : float, default=0.001
        The weakest response kept, as a fraction of the image's strongest corner.
    gradient : {"central", "prewitt", "sobel"}, default="sobel"
        The derivative operator. Each is scaled to give a ramp's true slope.
    gradient_sigma : float, optional
        Gaussian smoothing before the gradient: 0.7 sigma by default, and 0 for none.
    measure : {"harris", "shi_tomasi"}, default="harris"
        "shi_tomasi" takes the smallest eigenvalue of M in place of R.
    n_scales : int, default=1
        How many scales to search, from `sigma` up in steps of sqrt(2). A corner that is found at several is
        reported once, at the finest scale where the normalised Laplacian comes near its peak.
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
    >>> square = np.zeros((32, 32))
    >>> square[10:22, 10:22] = 1
    >>> len(sg.HarrisCornerDetector().detect([square]))
    4
    """

    _magnification = 2.0
    _rules = KEYPOINT_RULES | {
        "sigma": number(0, MAX_SIGMA, exclude=(0,)),
        "k": number(0, 0.25, exclude=(0.25,)),
        "gradient": one_of(*GRADIENTS),
        "gradient_sigma": NONE | number(0, MAX_SIGMA),
        "measure": one_of("harris", "shi_tomasi"),
        "n_scales": integer(1, 32),
    }

    def __init__(
        self,
        sigma: float = 1.5,
        *,
        k: float = 0.04,
        threshold: float = 0.001,
        gradient: str = "sobel",
        gradient_sigma: float | None = None,
        measure: str = "harris",
        n_scales: int = 1,
        max_keypoints: int | None = None,
        min_distance: float = 0.0,
        grid: tuple[int, int] = (4, 4),
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.k = k
        self.gradient = gradient
        self.gradient_sigma = gradient_sigma
        self.measure = measure
        self.n_scales = n_scales
        self.threshold = threshold
        self.max_keypoints = max_keypoints
        self.min_distance = min_distance
        self.grid = grid
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        largest = max(self.sigma, self.gradient_sigma or 0) * _SCALE_STEP ** (self.n_scales - 1)
        if largest > MAX_SIGMA:
            raise ValueError(
                f"n_scales={self.n_scales} reaches sigma {largest:.0f}, past the limit of {MAX_SIGMA:.0f}."
            )

    def _scales(self, block: np.ndarray) -> list[tuple[Respond, float, float]]:
        """For each scale: its response, its sigma, and the gain that makes it comparable with the first."""
        smoothing = _SMOOTHING_PER_SIGMA * self.sigma if self.gradient_sigma is None else self.gradient_sigma
        smallest, raw = self.measure == "shi_tomasi", raw_pixels(block)
        scales: list[tuple[Respond, float, float]] = []
        for step in range(self.n_scales):
            factor = _SCALE_STEP**step
            # The pixels and the operator bring a blur of their own, which must grow with the scale too.
            blur = (smoothing**2 * factor**2 + 0.5 * (factor**2 - 1)) ** 0.5
            filters = tensor_filters(self.gradient, float(blur), float(self.sigma * factor))
            respond = partial(tensor_response, raw, filters, float(self.k), smallest)
            scales.append((respond, float(self.sigma * factor), factor ** (2 if smallest else 4)))
        return scales

    def _least_sigma(self) -> float:
        return float(self.sigma)

    def _response(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        (first, _, _), *others = self._scales(block)
        maps = (gain * response_map(respond, block.shape, n_threads) for respond, _, gain in others)
        return reduce(np.maximum, maps, response_map(first, block.shape, n_threads))

    def _peaks(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        threshold, layers = float(self.threshold), []
        for respond, sigma, gain in self._scales(block):
            layers.append(response_peaks(respond, block.shape, n_threads, sigma=sigma, threshold=threshold))
            layers[-1][:, RESPONSE] = (gain * layers[-1][:, RESPONSE]).astype(np.float32)
        if len(layers) == 1:
            return layers[0]
        found = []
        for index, image in enumerate(block):
            peaks = select_scales(image, [layer[layer[:, IMAGE] == index] for layer in layers], n_threads)
            found.append(peaks[peaks[:, RESPONSE] >= threshold * peaks[:, RESPONSE].max(initial=0)])
        return np.concatenate(found)
