"""Features of aligned faces in ordinary photographs."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.collection import ImageShape
from skimgfund._core.filters import gradient_channels, resize
from skimgfund._kernels.gradients import normalize_cells
from skimgfund._kernels.jit import read_only
from skimgfund.recognition._face_model import face_whitening

# The shipped whitening is made for these. On news photographs, finer cells or more orientations named no more faces.
FACE_SIZE = (96, 72)
_GRID = (24, 18)
_N_ORIENTATIONS = 8
_CONTRAST_FLOOR = 0.2  # as in GradientHistogramTransformer
_HALF_WIDTH = _GRID[1] // 2
_N_FEATURES = _GRID[0] * _HALF_WIDTH * _N_ORIENTATIONS
# Orientation 0 points along a row, so a mirror takes the angle a to half a turn less a.
_MIRRORED_ORIENTATIONS = (_N_ORIENTATIONS // 2 - np.arange(_N_ORIENTATIONS)) % _N_ORIENTATIONS

# Real strangers come nearer than made-up ones. A threshold that lets this share of the made-up ones in lets in about
# 5% of the real ones, on average over galleries of 1 to 30 people from half of LFW.
MADE_UP_ACCEPT_RATE = 0.015
_N_MADE_UP = 500


def _cell_weights() -> np.ndarray:
    """Weigh the left cells by a wide Gaussian about the bridge of the nose. The corners hold hair and background."""
    rows = np.linspace(-1, 1, _GRID[0])[:, np.newaxis] + 0.15
    cols = np.linspace(-1, 1, _GRID[1])[:_HALF_WIDTH]
    return np.exp(-(rows**2 + cols**2) / 2).astype(np.float32)[..., np.newaxis]


_CELL_WEIGHTS = _cell_weights()


def folded_histograms(faces: np.ndarray) -> np.ndarray:
    """Return gradient histograms of a canonical block, with the right half mirrored and added to the left."""
    if faces.shape[1:3] != FACE_SIZE:
        faces = resize(faces, FACE_SIZE, "bilinear", gray=True)
    cells = gradient_channels(faces, _GRID, _N_ORIENTATIONS, signed=True)
    normalize_cells(cells, 0.0, _CONTRAST_FLOOR)
    mirrored = np.flip(cells[:, :, _HALF_WIDTH:], axis=2)[..., _MIRRORED_ORIENTATIONS]
    return ((cells[:, :, :_HALF_WIDTH] + mirrored) * _CELL_WEIGHTS).reshape(len(faces), -1)


def face_likeness(faces: np.ndarray) -> np.ndarray:
    """Return how well the gradients of each aligned face correlate with those of the mean face."""
    mean = face_whitening().mean
    rows = np.vstack([mean, folded_histograms(faces)]).reshape(-1, _GRID[0] * _HALF_WIDTH, _N_ORIENTATIONS)
    rows = normalize((rows - rows.mean(axis=2, keepdims=True)).reshape(len(rows), -1))
    return np.vecdot(rows[1:], rows[0])


@cache
def made_up_strangers() -> np.ndarray:
    """Return features of people who do not exist: random mixtures of the axes along which real faces vary."""
    axes = face_whitening().axes
    # Unlike a Generator, a RandomState gives the same numbers in every version of NumPy.
    weights = np.random.RandomState(0).standard_normal((_N_MADE_UP, len(axes))).astype(np.float32)
    return read_only(normalize(weights @ axes))


def _describe(faces: np.ndarray, n_threads: int) -> np.ndarray:
    histograms = folded_histograms(faces)
    rows = face_whitening().apply(histograms)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows[~histograms.any(axis=1)] = 0
    return rows


class FaceFeatureTransformer(NamedFeaturesMixin, StatelessEstimator):
    """Describe aligned faces so that the cosine between two rows tells how alike the people are.

    It uses a model that comes with the package, and needs no `fit` and no labels.

    Parameters
    ----------
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    See Also
    --------
    FaceAligner : Gives the faces; use `elastic=True`.
    make_face_pipeline : Joins the two to a recogniser.

    Notes
    -----
    The features are gradient histograms in 24 x 18 cells. The right half of the face is mirrored and added to the
    left, which cancels much of side light and of a turn of the head. The directions in which thousands of other
    faces vary most are then shrunk, and the row is given length 1.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from skimage import data
    >>> faces = sg.FaceAligner(elastic=True).transform([data.astronaut(), data.astronaut()[:, ::-1]])
    >>> first, second = sg.FaceFeatureTransformer().transform(faces)
    >>> bool(first @ second > 0.7)
    True
    """

    _level = "relative"

    def __init__(self, *, image_shape: ImageShape = None, n_jobs: int | None = -1, verbose: bool = False) -> None:
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features.

        Parameters
        ----------
        X : collection of images
            Faces from `FaceAligner`. They are stretched to 96 x 72, and colour is reduced to luma.

        Returns
        -------
        ndarray of shape (n_images, 1728)
            float32 rows of length 1. A flat image, which stands for no face, gives zeros.
        """
        return self._images(X).stack(_describe, output_size=_N_FEATURES)

    def _feature_names(self) -> list[str]:
        return [f"face{i}" for i in range(_N_FEATURES)]
