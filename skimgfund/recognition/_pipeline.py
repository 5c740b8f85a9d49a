"""The recommended way from face crops to names."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import FeatureUnion, Pipeline

from skimgfund._core.collection import ImageShape
from skimgfund.features import GradientHistogramTransformer
from skimgfund.preprocessing import ImageResizer, IntensityNormalizer
from skimgfund.recognition._recognizers import FisherfaceRecognizer


class FacePipeline(Pipeline):
    """A `Pipeline` that also passes `identify`, `kneighbors` and `enroll` on to its recogniser.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers, and then a recogniser.
    transform_input, memory, verbose
        As in `sklearn.pipeline.Pipeline`.
    """

    def _features(self, X: Any) -> Any:
        return self[:-1].transform(X) if len(self) > 1 else X

    def identify(self, X: Any) -> pd.DataFrame:
        """Say of each crop whether it is a face, whether that person is enrolled, and who it is.

        Parameters
        ----------
        X : collection of images
            Face crops of any size.

        Returns
        -------
        DataFrame
            `label`, `distance`, `similarity` and `status`, as from `FisherfaceRecognizer.identify`.
        """
        table = self[-1].identify(self._features(X))
        return table.set_axis(X.index) if isinstance(X, pd.Series | pd.DataFrame) else table

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Find the best matches among the enrolled faces.

        Parameters
        ----------
        X : collection of images
            Face crops of any size.
        n_neighbors : int, optional
            How many; by default the recogniser's own `n_neighbors`.

        Returns
        -------
        distances, indices : ndarray of shape (n_images, n_neighbors)
            Nearest first.
        """
        return self[-1].kneighbors(self._features(X), n_neighbors)

    def enroll(self, X: Any, y: Any) -> Self:
        """Add people, or more pictures of them, without refitting.

        Parameters
        ----------
        X : collection of images
            Face crops of any size.
        y : array-like of shape (n_images,)
            Who each is.

        Returns
        -------
        self
            This pipeline.
        """
        self[-1].enroll(self._features(X), y)
        return self


def make_face_pipeline(image_shape: ImageShape = None, **recognizer_params: Any) -> FacePipeline:
    """Build the recommended pipeline from aligned face crops to names.

    Two kinds of gradient histogram are joined. Fine cells after Tan-Triggs normalisation bear changes of
    lighting, and coarse cells on the plain image bear changes of pose. Shrunk Fisher axes and the nearest
    neighbour by cosine follow. This is a classical method, and is not fit for access control.

    Parameters
    ----------
    image_shape : tuple, optional
        Shape of the crops when they come as flat rows.
    **recognizer_params
        Passed to `FisherfaceRecognizer`, such as `false_accept_rate=0.05`.

    Returns
    -------
    FacePipeline
        With the steps "resize", "features" and "recognizer". It takes crops of any size, or their paths.
    """
    shared = {name: recognizer_params[name] for name in ("n_jobs",) if name in recognizer_params}
    fine = GradientHistogramTransformer(12, grid=(10, 10), signed=True, floor=1.0, **shared)
    lighting = Pipeline([("normalize", IntensityNormalizer("tan_triggs", **shared)), ("gradients", fine)])
    pose = GradientHistogramTransformer(12, grid=(5, 5), signed=True, **shared)
    resize = ImageResizer((96, 84), mode="gray", interpolation="bilinear", image_shape=image_shape, **shared)
    return FacePipeline(
        [
            ("resize", resize.set_params(verbose=recognizer_params.get("verbose", False))),
            (
                "features",
                FeatureUnion([("lighting", lighting), ("pose", pose)], n_jobs=1, transformer_weights={"pose": 0.7}),
            ),
            (
                "recognizer",
                FisherfaceRecognizer(
                    **{"shrinkage": 0.4, "residual_weight": 100.0, "metric": "cosine", **recognizer_params}
                ),
            ),
        ]
    )
