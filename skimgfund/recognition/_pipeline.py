"""A pipeline that ends in a recogniser, and knows what to do with a photograph that shows no face."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.pipeline import AtomicPipeline, undone_on_failure
from skimgfund._core.state import unmapped
from skimgfund.recognition._aligner import LANDMARK_COLUMNS, FaceAligner
from skimgfund.recognition._decisions import identity_table, with_unknown
from skimgfund.recognition._features import FaceFeatureTransformer
from skimgfund.recognition._inputs import are_faces, common_crop_shape, labelled_faces, refuse_transposed
from skimgfund.recognition._rejection import GalleryRecognizer


def _last_step_has(method: str) -> Callable[[Pipeline], bool]:
    return lambda pipeline: hasattr(pipeline.steps[-1][1], method)


def _reusable(X: Any) -> Any:
    return list(X) if isinstance(X, Iterator) else X


def _through(steps: list[tuple[str, Any]], X: Any) -> Any:
    """Apply transformers in turn. For one face, `Pipeline.transform` would spend a fifth of the time on its tags."""
    for _, step in steps:
        if step is not None and step != "passthrough":
            X = step.transform(X)
    return X


class FacePipeline(AtomicPipeline):
    """A `Pipeline` that also passes `identify`, `kneighbors` and `enroll` on to its recogniser.

    If its first step is a `FaceAligner`, it takes whole photographs. One without a face is then left out of `fit`
    and `enroll` with a warning, and is `not_face` in a query. A `fit` or an `enroll` that fails changes nothing.
    A recogniser that follows a `FaceFeatureTransformer` also gets a default threshold from the shipped model.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers, and then a recogniser.
    transform_input, memory, verbose
        As in `sklearn.pipeline.Pipeline`.

    Attributes
    ----------
    labels_ : ndarray
        The name for each index that `kneighbors` can give.
    threshold_ : float or None
        The largest distance at which `identify` calls a face known.
    suspects_ : ndarray of int
        Positions in `X` of the images that looked wrongly labelled, if `false_accept_rate` was given.

    See Also
    --------
    make_face_pipeline : Builds the recommended one.
    """

    steps: list[tuple[str, Any]]

    @property
    def labels_(self) -> np.ndarray:
        """The recogniser's `labels_`. For photographs, the label of a rejection follows, for a query without a face."""
        labels = self[-1].labels_
        if not self._takes_photographs():
            return labels
        positions = np.arange(len(labels) + 1)
        return with_unknown(labels.take(positions, mode="clip"), positions == len(labels), self.classes_)

    @property
    def threshold_(self) -> float | None:
        """The recogniser's `threshold_`."""
        return self[-1].threshold_

    def _takes_photographs(self) -> bool:
        return isinstance(self.steps[0][1], FaceAligner) and isinstance(self.steps[-1][1], GalleryRecognizer)

    def _refuse_transposed(self, X: Any) -> None:
        refuse_transposed(self.steps[0][1], X, getattr(self, "crop_shape_", None))

    def _use_shipped_threshold(self) -> None:
        """Tell a recogniser that has just been fitted if its rows are those that the shipped model describes."""
        *earlier, last = (step for _, step in self.steps)
        if earlier and isinstance(earlier[-1], FaceFeatureTransformer) and isinstance(last, GalleryRecognizer):
            last._use_made_up_strangers()

    def _features_of_faces(self, faces: Any) -> Any:
        return _through(self.steps[1:-1], faces if isinstance(faces, pd.Series) else list(faces))

    def _features(self, X: Any) -> tuple[Any, np.ndarray | None]:
        """Return the recogniser's input and, for photographs, which of them have no face."""
        if self._takes_photographs():
            faces = self[0].transform(X)
            return self._features_of_faces(faces), ~are_faces(faces)
        X = _reusable(X)
        features = _through(self.steps[:-1], X)
        self._refuse_transposed(X)
        return features, None

    @undone_on_failure
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Learn the people, and enrol their faces.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        y : array-like of shape (n_images,)
            Who each is.
        **params
            As in `Pipeline.fit`.

        Returns
        -------
        self
            This pipeline.
        """
        X = _reusable(X)
        if self._takes_photographs():
            later_steps = Pipeline(self.steps[1:], memory=self.memory, verbose=self.verbose)
            faces, labels, has_face = labelled_faces(self[0], X, y)
            later_steps.fit(faces, labels, **params)
            later_steps[-1]._count_left_out(has_face)
            self.steps = [self.steps[0], *later_steps.steps]
        else:
            super().fit(X, y, **params)
            self.crop_shape_ = common_crop_shape(self[0], X)
        self._use_shipped_threshold()
        return self

    @available_if(_last_step_has("transform"))
    @undone_on_failure
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and then place the same images in the recogniser's space.

        Parameters
        ----------
        X, y, **params
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_images, n_columns)
            As from `transform`.
        """
        X = _reusable(X)
        if self._takes_photographs():
            return self.fit(X, y, **params).transform(X)
        points = super().fit_transform(X, y, **params)
        self.crop_shape_ = common_crop_shape(self[0], X)
        self._use_shipped_threshold()
        return points

    @available_if(_last_step_has("transform"))
    def transform(self, X: Any, **params: Any) -> Any:
        """Place faces in the space where the recogniser compares them, by its `metric`.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        **params
            As in `Pipeline.transform`.

        Returns
        -------
        ndarray of shape (n_images, n_columns)
            A photograph without a face gives zeros.
        """
        if not self._takes_photographs():
            return self._on_crops(super().transform, X, **params)
        features, is_missing = self._features(X)
        points = self[-1].transform(features, **params)
        points[is_missing] = 0
        return points

    def _on_crops(self, method: Callable[..., Any], X: Any, *args: Any, **params: Any) -> Any:
        X = _reusable(X)
        result = method(X, *args, **params)
        self._refuse_transposed(X)
        return result

    @available_if(_last_step_has("predict"))
    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Name each face after its best match. None is rejected unless a rate or a threshold is set.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        **params
            As in `Pipeline.predict`.

        Returns
        -------
        ndarray of shape (n_images,)
            A rejected face, or a photograph without one, is -1 among numbers and "unknown" among strings.
        """
        if params and not self._takes_photographs():
            return self._on_crops(super().predict, X, **params)
        features, is_missing = self._features(X)
        labels = self[-1].predict(features, **params)
        return labels if is_missing is None else with_unknown(labels, is_missing, self.classes_)

    @available_if(_last_step_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Share a probability of 1 among the enrolled people, as the recogniser does.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        **params
            As in `Pipeline.predict_proba`.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            A photograph without a face gives equal shares.
        """
        if not self._takes_photographs():
            return self._on_crops(super().predict_proba, X, **params)
        features, is_missing = self._features(X)
        probabilities = self[-1].predict_proba(features, **params)
        probabilities[is_missing] = 1 / probabilities.shape[1]
        return probabilities

    @available_if(_last_step_has("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Measure the share of the images that get the right name.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        y : array-like of shape (n_images,)
            Who each is.
        sample_weight, **params
            As in `Pipeline.score`.

        Returns
        -------
        float
            The accuracy.
        """
        if not self._takes_photographs():
            return self._on_crops(super().score, X, y, sample_weight, **params)
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def identify(self, X: Any) -> pd.DataFrame:
        """Say of each image whether it shows a face, whether that person is enrolled, and who it is.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.

        Returns
        -------
        DataFrame
            `label`, `distance`, `similarity` and `status`, as from `FisherfaceRecognizer.identify`. A photograph
            without a face is `not_face`, at an infinite distance.
        """
        features, is_missing = self._features(X)
        table = self[-1].identify(features)
        if is_missing is not None:
            table["label"] = with_unknown(table["label"].to_numpy(), is_missing, self.classes_)
            table.loc[is_missing, ["distance", "similarity", "status"]] = np.inf, 0.0, "not_face"
        return table.set_axis(X.index) if isinstance(X, pd.Series | pd.DataFrame) else table

    def identify_all(self, X: Any) -> pd.DataFrame:
        """Name everyone in each photograph. This needs `make_face_pipeline(detect=True)`.

        Parameters
        ----------
        X : collection of images
            Photographs, each with any number of faces.

        Returns
        -------
        DataFrame
            One row a face: `image`, which is the photograph's position in `X`; the box, as `row`, `col`, `height`
            and `width`; the detector's `score` and `probability`; and the columns of `identify`.
        """
        if not self._takes_photographs():
            raise ValueError("identify_all needs a pipeline that finds faces. Use make_face_pipeline(detect=True).")
        check_is_fitted(self)
        boxes, faces = self[0].align_all(X)
        if len(faces):
            names = self[-1].identify(self._features_of_faces(faces))
        else:
            names = identity_table(self.classes_[:0], np.empty(0), np.empty(0, object))
        return boxes.drop(columns=LANDMARK_COLUMNS).join(names)

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find the best matches among the enrolled faces.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        n_neighbors : int, optional
            How many; by default the recogniser's own `n_neighbors`.
        return_distance : bool, default=True
            With False, only the indices are returned.

        Returns
        -------
        distances, indices : ndarray of shape (n_images, n_neighbors)
            Nearest first. Indices are positions in the `X` of `fit`, followed by those of `enroll`, and `labels_`
            names them. A photograph without a face has infinite distances, and the index one past the last position.
        """
        features, is_missing = self._features(X)
        distances, indices = self[-1].kneighbors(features, n_neighbors)
        if is_missing is not None:
            distances[is_missing] = np.inf
            indices[is_missing] = len(self[-1].is_enrolled_)  # -1 would pick the last person from any list.
        return (distances, indices) if return_distance else indices

    @undone_on_failure
    def enroll(self, X: Any, y: Any) -> Self:
        """Add people, or more pictures of them, without refitting.

        Parameters
        ----------
        X : collection of images
            Face crops of any size, or photographs.
        y : array-like of shape (n_images,)
            Who each is.

        Returns
        -------
        self
            This pipeline.
        """
        if self._takes_photographs():
            check_is_fitted(self)
            faces, labels, has_face = labelled_faces(self[0], _reusable(X), y)
            self[-1]._enroll(self._features_of_faces(faces), labels, has_face)
        else:
            self[-1].enroll(self._features(X)[0], y)
        # A changed model is often saved over the file that it was mapped from. The recogniser has seen to itself.
        self.steps = [*unmapped(self.steps[:-1]), self.steps[-1]]
        return self
