"""The estimator that brings images into the frame of a reference."""

import math
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.base import ImageEstimator, ImageOutputMixin
from skimgfund._core.batch import Batch
from skimgfund._core.collection import ImageShape
from skimgfund._core.filters import smooth
from skimgfund._core.geometry import apply_matrix, warp
from skimgfund._core.outputs import image_table, like_input, without_gray_axis
from skimgfund._core.parameters import BOOLEAN, is_integer, number, one_of
from skimgfund._core.state import atomic, snapshot
from skimgfund._core.threads import thread_count
from skimgfund.keypoints import DETECTOR, KeypointDetector, checked_detector
from skimgfund.registration._attempts import Settings, match_features, register
from skimgfund.registration._matching import RATIO
from skimgfund.registration._models import MODELS
from skimgfund.registration._views import Features, Views, default_detector, kept_copy
from skimgfund.registration._warp_image import WARP_RULES

_MATCH_COLUMNS = {
    "reference_row": float,
    "reference_col": float,
    "row": float,
    "col": float,
    "distance": float,
    "inlier": bool,
}
# `score` compares the detail between these two blurs: the first removes noise, and the second uneven light.
_DETAIL_SIGMAS = (1.0, 4.0)
_NAMED_IN_WARNING = 10
_ENOUGH_INLIERS = 50  # to show where two images agree


def listed(positions: list[int]) -> str:
    """Name the first few of some images for a warning."""
    return ", ".join(map(str, positions[:_NAMED_IN_WARNING])) + ", ..." * (len(positions) > _NAMED_IN_WARNING)


def _register(image: np.ndarray, n_threads: int, reference: Views, settings: Settings) -> tuple[np.ndarray, Views]:
    """Return the matrix of a canonical image, which may be NaN, and its views."""
    views = Views(kept_copy(image, n_threads), image.shape[:2], reference.detector, n_threads, reference)
    fit = register(reference, views, settings)
    return np.full((3, 3), np.nan) if fit is None else fit.matrix, views


def _matrix(image: np.ndarray, n_threads: int, *, reference: Views, settings: Settings) -> np.ndarray:
    return _register(image, n_threads, reference, settings)[0]


def _aligned(image: np.ndarray, n_threads: int, *, reference: Views, settings: Settings, **options: Any) -> np.ndarray:
    matrix, _ = _register(image, n_threads, reference, settings)
    height, width = reference.shape
    if np.isnan(matrix).any():
        return without_gray_axis(np.full((height, width, image.shape[2]), np.nan, np.float32))
    return without_gray_axis(warp(image, matrix, (height, width), n_threads=n_threads, **options))


def _match_records(image: np.ndarray, n_threads: int, *, reference: Views, settings: Settings) -> np.ndarray:
    """Return the rows of `matches` for one image: from the quick keypoints, or from all if more of those agree."""
    matrix, views = _register(image, n_threads, reference, settings)

    def records(ours: Features, theirs: Features) -> np.ndarray:
        source, target, distances = match_features(ours, theirs, settings, n_threads)
        errors = np.linalg.norm(apply_matrix(matrix, source) - target, axis=1)
        return np.column_stack([source, target, distances, errors < settings.tolerance / views.quick_zoom])

    quick = records(reference.quick(), views.quick())
    if quick[:, -1].sum() >= _ENOUGH_INLIERS:
        return quick
    return max(quick, records(reference.close(), views.close()), key=lambda rows: rows[:, -1].sum())


def _detail(pixels: np.ndarray) -> np.ndarray:
    fine, coarse = (smooth(pixels[..., 0], sigma) for sigma in _DETAIL_SIGMAS)
    return fine - coarse


def _agreement(image: np.ndarray, n_threads: int, *, reference: Views, settings: Settings) -> float:
    """Return the correlation of the two images' detail where they overlap once aligned, or 0 if they do not match."""
    matrix, views = _register(image, n_threads, reference, settings)
    if np.isnan(matrix).any():
        return 0.0
    frame = reference.quick_copy()
    height, width = frame.pixels.shape[:2]
    theirs = _detail(views.warped(matrix @ frame.to_original, (height, width), np.nan).pixels)
    overlap = np.isfinite(theirs)
    theirs = theirs[overlap].astype(float)
    ours = _detail(frame.pixels)[overlap].astype(float)
    lengths = np.linalg.norm(ours) * np.linalg.norm(theirs)
    return max(float(ours @ theirs / lengths), 0.0) if lengths > 0 else 0.0


class ImageRegistration(ImageOutputMixin, ImageEstimator):
    """Find how images of one scene lie against a reference, and warp them into its frame.

    A rough transformation comes from correlation or from matched keypoints, and is then refined on the pixels. That
    suits photographs, noisy microscope frames, star fields and negatives alike. An image that does not show the
    reference's scene gets NaN, and never a guess.

    Parameters
    ----------
    detector : keypoint detector, optional
        Any of this package's three; its parameters are tuned as `detector__sigma` and so on. The default is
        `BlobDetector(threshold=0.02, keep="extrema", overlap=1, max_keypoints=4000)`.
    model : {"homography", "affine", "similarity", "rigid", "translation"}, default="homography"
        The richest transformation that may be given. A homography suits a flat scene, or a camera that only turns. An
        affine map keeps parallel lines parallel, a similarity only moves, turns and scales, a rigid one only moves and
        turns, and a translation only moves. A simpler one is given where it explains the pixels as well.
    tolerance : float, default=3
        How far a matched keypoint may lie from where the transformation puts it, in pixels of the working copy.
    ratio : float, default=0.8
        The ratio test of `match_descriptors`.
    tilted_views : bool, default=True
        Whether to simulate views from the side when a pair does not match as it is. That finds changes of viewpoint
        of 60 degrees and more, and makes unrelated images several times slower to rule out.
    interpolation : {"nearest", "bilinear", "bicubic"}, default="bilinear"
        How `transform` reads between pixels. It always gives float32; `warp_image` moves label maps as they are.
    fill_value : float or None, default=0
        What `transform` gives where an image does not cover the reference. With None, its edge pixels repeat.
    random_state : int, RandomState or None, default=0
        Seeds the sampling of matches. The seed is drawn in `fit`, so a fitted model always gives the same answer.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    detector_ : keypoint detector
        The copy that is used.
    reference_ : ndarray of shape (h, w)
        The reference in grey, reduced if it had more than 4 megapixels.
    reference_shape_ : (int, int)
        The reference's own height and width.
    keypoints_ : ndarray of shape (n_keypoints, 2)
        The rows and columns of the reference's strongest keypoints, which are found when they are first needed.
    descriptors_ : ndarray of shape (n_keypoints, 128)
        Their descriptors.
    seed_ : int
        The seed of every fit.

    See Also
    --------
    warp_image : Applies one of the matrices.
    stitch_images : Joins images that need not all overlap one reference.
    align_images : Aligns by landmarks that you give, which also suits images of different objects.
    InstanceRetriever : Finds which of many images shows the same scene.

    Notes
    -----
    Pixels are compared at up to 4 megapixels. Keypoints are found in a working copy of between 256 x 256 and
    512 x 512 pixels, and in a more detailed one if all else fails. All results are in the pixels of the originals.

    References
    ----------
    .. [1] M. Fischler and R. Bolles, "Random sample consensus", Communications of the ACM 24(6), 1981.
    .. [2] J.-M. Morel and G. Yu, "ASIFT: a new framework for fully affine invariant image comparison", SIAM Journal on
       Imaging Sciences 2(2), 2009.
    .. [3] B. Lucas and T. Kanade, "An iterative image registration technique with an application to stereo vision",
       IJCAI, 1981.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_sample_image
    >>> photo = load_sample_image("china.jpg")
    >>> registration = sg.ImageRegistration(model="translation").fit([photo[20:320, 50:450]])
    >>> registration.predict([photo])[0].round().tolist()
    [[1.0, 0.0, 20.0], [0.0, 1.0, 50.0], [0.0, 0.0, 1.0]]
    """

    _level = "linear"
    _any_channels = True
    _rules = WARP_RULES | {
        "detector": DETECTOR,
        "model": one_of(*MODELS),
        "tolerance": number(0, 1000, exclude=(0,)),
        "ratio": RATIO,
        "tilted_views": BOOLEAN,
    }

    def __init__(
        self,
        detector: KeypointDetector | None = None,
        model: str = "homography",
        *,
        tolerance: float = 3.0,
        ratio: float = 0.8,
        tilted_views: bool = True,
        interpolation: str = "bilinear",
        fill_value: float | None = 0.0,
        random_state: Any = 0,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.detector = detector
        self.model = model
        self.tolerance = tolerance
        self.ratio = ratio
        self.tilted_views = tilted_views
        self.interpolation = interpolation
        self.fill_value = fill_value
        self.random_state = random_state
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Take the first image as the reference.

        Parameters
        ----------
        X : collection of images
            Usually `[reference]`. Further images are ignored, so `fit_transform` aligns a whole stack with its first.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        first = self._images(X, reset=True).part(0, 1)
        self.detector_ = checked_detector(self.detector, default_detector())
        # Seeding a RandomState only to draw another seed would take a third of this call.
        is_seed = is_integer(self.random_state)
        self.seed_ = int(self.random_state if is_seed else check_random_state(self.random_state).randint(2**31))
        [(self.reference_shape_, self.reference_)] = first.map(_shape_and_kept_copy)
        self._found: dict[object, Any] = {}  # The reference's pyramid and keypoints, once they have been needed.
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_found"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "reference_"):
            self._found = {}

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        # Format 2 stored the keypoints, which follow from the reference and the detector.
        return {name: value for name, value in state.items() if name not in ("keypoints_", "descriptors_")}

    @property
    def keypoints_(self) -> np.ndarray:
        """The rows and columns of the reference's strongest keypoints."""
        return self._reference_views().quick().points

    @property
    def descriptors_(self) -> np.ndarray:
        """Their descriptors."""
        return self._reference_views().quick().descriptors

    def _reference_views(self) -> Views:
        check_is_fitted(self)
        n_threads = thread_count(self.n_jobs)
        return Views(self.reference_, self.reference_shape_, self.detector_, n_threads, found=self._found)

    def _task(self, X: Any) -> tuple[Batch, dict[str, Any]]:
        """Return the images, and the arguments that each is registered with."""
        reference = self._reference_views()
        images = self._images(X)
        settings = Settings(self.model, float(self.tolerance), float(self.ratio), bool(self.tilted_views), self.seed_)
        return images, {"reference": reference, "settings": settings}

    @snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Find the transformation from the reference to each image.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma, and other bands to their mean.

        Returns
        -------
        ndarray of shape (n_images, 3, 3)
            Each takes (row, col, 1) in the reference to the same point in its image, once the result is divided by its
            last entry. It is all NaN where the two do not match.
        """
        images, arguments = self._task(X)
        return np.array(images.map(partial(_matrix, **arguments)))

    @snapshot
    def transform(self, X: Any) -> Any:
        """Warp each image into the frame of the reference.

        Parameters
        ----------
        X : collection of images
            Of any sizes. Colour and other bands are kept.

        Returns
        -------
        ndarray of shape (n_images, H, W) or (n_images, H, W, C)
            float32, of the reference's height and width. An image that does not match is all NaN, and a warning names
            it. An object array if their channels differ, and a Series for pandas input.
        """
        images, arguments = self._task(X)
        function = partial(_aligned, **arguments, interpolation=self.interpolation, fill=self.fill_value)
        aligned = images.stack_images(function, output_size=math.prod(self.reference_shape_))
        unmatched = [i for i, image in enumerate(aligned) if np.isnan(image.flat[0]) and np.isnan(image).all()]
        if unmatched:
            count = f"{len(unmatched)} of {len(aligned)} images"
            message = f"{count} do not match the reference, and are NaN: {listed(unmatched)}."
            warnings.warn(message, stacklevel=3)
        return like_input(aligned, X)

    @snapshot
    def matches(self, X: Any) -> pd.DataFrame:
        """List the matched keypoints, and which of them agree with each transformation.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma, and other bands to their mean.

        Returns
        -------
        DataFrame
            One row a match, the surest of an image first: `image` (its position in `X`), `reference_row`,
            `reference_col`, `row`, `col`, the `distance` of the descriptors, and `inlier`, which tells whether the
            match agrees with the transformation. An image that does not match has no inlier, and one that was
            registered by its pixels alone may have none either.
        """
        images, arguments = self._task(X)
        return image_table(images.map(partial(_match_records, **arguments)), _MATCH_COLUMNS)

    @snapshot
    def score(self, X: Any, y: Any = None) -> float:
        """Measure, without labels, how well the images line up with the reference.

        It compares pixels and does not count matches, so loose settings cannot raise it.

        Parameters
        ----------
        X : collection of images
            Views of the reference's scene.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        float
            From 0 to 1: the mean over the images of the correlation between their fine detail and the reference's,
            where the two overlap once aligned. An image that does not match counts as 0.
        """
        images, arguments = self._task(X)
        return float(np.mean(images.map(partial(_agreement, **arguments))))


def _shape_and_kept_copy(image: np.ndarray, n_threads: int) -> tuple[tuple[int, int], np.ndarray]:
    return (image.shape[0], image.shape[1]), kept_copy(image, n_threads).copy()
