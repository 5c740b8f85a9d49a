"""One row of a pretrained network's features for each image."""

from functools import partial
from typing import Any, Self

import numpy as np

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.collection import ImageShape
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import OUTPUT_REMEDY, Stack
from skimgfund._core.parameters import integer
from skimgfund._core.scale import ValueRange
from skimgfund._core.state import atomic, snapshot
from skimgfund.pretrained._network import DEFAULT_MODEL, LARGEST_SIZE, MODEL, Model, PretrainedNetwork, load_network

_VALUES_PER_PIXEL = 1000  # A pixel takes the network as long as this many values take a plain kernel.


class PretrainedFeatureTransformer(NamedFeaturesMixin, StatelessEstimator):
    """Describe an image by what a pretrained network, DINOv2, sees in it.

    The network [1]_ has learnt from millions of photographs, so its features tell things and places apart far better
    than hand-made ones. They suit linear classifiers and search by cosine. It runs on NumPy, and needs the extra
    `pretrained`. The first use downloads its weights.

    Parameters
    ----------
    model : str or path, default="facebook/dinov2-small"
        "facebook/dinov2-small" (88 MB) or "facebook/dinov2-base" (346 MB), each at a fixed revision; another DINOv2 on
        the Hugging Face Hub as "owner/name@commit"; or a folder that holds `config.json` and `model.safetensors`.
    size : int, default=224
        Images are resampled to about `size * size` pixels in whole patches of 14, keeping their aspect ratio. Nothing
        is cropped. Time grows with the square of the size, and somewhat faster above 300.
    value_range : (float, float), optional
        The values of black and white, where pixels do not span their dtype or 0..1.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    network_ : object
        The `name` of the weights, and their SHA-256 as `checksum`.

    See Also
    --------
    make_image_classifier : With `pretrained=True`, joins these features with Fisher vectors.
    ImageRetriever : Takes this as its `features`.
    BaseImageTransformer : For wrapping any other network.

    Notes
    -----
    Nothing is learnt, so `fit` is optional. It notes which weights were used, and the transformer then refuses any
    others. A saved model holds that note, and not the weights. If they move, say where with `set_params(model=...)`.

    References
    ----------
    .. [1] M. Oquab and others, "DINOv2: Learning Robust Visual Features without Supervision", Transactions on Machine
       Learning Research, 2024.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_sample_images
    >>> sg.PretrainedFeatureTransformer().transform(load_sample_images().filenames).shape
    (2, 768)
    """

    _rules = {"model": MODEL, "size": integer(14, LARGEST_SIZE)}

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        size: int = 224,
        value_range: ValueRange = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.size = size
        self.value_range = value_range
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the weights, and note which they are.

        Parameters
        ----------
        X : collection of images
            Only its form is checked.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        self._images(X, reset=True)
        self.network_ = load_network(self.model)
        return self

    @snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Run the network on the images.

        Parameters
        ----------
        X : collection of images
            Of any sizes, grey or colour.

        Returns
        -------
        ndarray of shape (n_images, n_features)
            float32 rows of unit length: the class token and then the mean of the patches' tokens, which are equally
            long. That is 768 features for the small network, and 1,536 for the base one.
        """
        images = self._images(X).reduced((self.size, self.size))
        network = self._network()
        check_output_size((len(images), 2 * network.width), 4, "The result", OUTPUT_REMEDY)
        rows = Stack(len(images))
        size = int(self.size)
        images.run(partial(network.describe, size=size), rows.put, output_size=_VALUES_PER_PIXEL * size**2)
        return rows.result()

    def _network(self) -> PretrainedNetwork:
        return self.network_.at(self.model) if hasattr(self, "network_") else load_network(self.model)

    def _feature_names(self) -> list[str]:
        return self._network().feature_names()
