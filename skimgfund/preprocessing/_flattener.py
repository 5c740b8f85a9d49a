"""From images to a table of their pixels."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skimgfund._core.base import NamedFeaturesMixin
from skimgfund._core.collection import ImageShape
from skimgfund._core.rows import RowEstimator
from skimgfund._core.state import atomic

_SAMPLES_FOR_SCALE = 8


class ImageFlattener(NamedFeaturesMixin, RowEstimator):
    """Turn images of one size into rows of pixels, for any scikit-learn estimator.

    It works without `fit`. Once fitted, it gives every image the colour mode of the training images, and
    refuses another size or pixel scale, which a later step could not notice.

    Parameters
    ----------
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    sample_shape_ : tuple
        Shape of one training image.

    See Also
    --------
    ImageResizer : Brings images to the one size that this step needs.

    Notes
    -----
    `Eigenfaces`, `FisherLDA` and the recognisers take images as they are, and do not need this step.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> sg.ImageFlattener().transform([np.array([[0, 255], [255, 0]], np.uint8)])
    array([[0., 1., 1., 0.]], dtype=float32)
    """

    def __init__(self, *, image_shape: ImageShape = None, n_jobs: int | None = -1, verbose: bool = False) -> None:
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the size, colour mode and pixel scale of the images.

        Parameters
        ----------
        X : collection of images, or a table
            All of one size. The rows are in colour if any image shows some.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        self._read(self._source(X, reset=True), 0, _SAMPLES_FOR_SCALE, learn=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Flatten the images in C order.

        Parameters
        ----------
        X : collection of images, or a table
            All of one size.

        Returns
        -------
        ndarray of shape (n_images, H * W * C)
            Floats, with integer pixels scaled to 0..1.
        """
        return self._read(self._source(X))

    def _feature_names(self) -> list[str]:
        if not hasattr(self, "sample_shape_"):
            raise NotFittedError("Call fit first: the names depend on the size of the images.")
        return ["_".join(["pixel", *map(str, position)]) for position in np.ndindex(self.sample_shape_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
