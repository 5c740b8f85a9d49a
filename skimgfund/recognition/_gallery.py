"""Naming a face after the nearest enrolled faces in a subspace."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from skimgfund._core.base import NamedFeaturesMixin
from skimgfund._core.labels import as_labels, encode_labels, join_labels
from skimgfund._core.limits import check_output_size
from skimgfund._core.neighbors import Index, all_distances, build_index, check_neighbor_count, extend_index, nearest
from skimgfund._core.parameters import BOOLEAN, NONE, integer, one_of
from skimgfund._core.rows import RowEstimator
from skimgfund._core.state import atomic, snapshot
from skimgfund._core.threads import thread_count
from skimgfund.recognition import _decisions
from skimgfund.subspace import Eigenfaces, FisherLDA, Projection

Subspace = Eigenfaces | FisherLDA | None  # With None, the rows themselves are compared.

GALLERY_RULES = {
    "metric": one_of("euclidean", "cosine", "mahalanobis"),
    "n_neighbors": integer(1),
    "drop_first": integer(0),
}

_ROUNDING_EPSILONS = 256  # how far BLAS may move a projection from one batch to the next
_DISTANCES_AT_ONCE = 2**22


class Gallery(ClassifierMixin, NamedFeaturesMixin, RowEstimator):
    """The enrolled faces, and the search among them. A subclass chooses the subspace."""

    # These parameters shape the stored gallery, so a change in them needs a new fit. The others apply at once.
    _space_parameters: ClassVar[tuple[str, ...]] = ("n_components", "metric", "drop_first")

    metric: str
    n_neighbors: int
    drop_first: int

    # For each image given to `fit` and then to `enroll`: a pipeline leaves out the photographs without a face.
    is_enrolled_: np.ndarray

    def _fit_subspace(self, rows: np.ndarray, labels: np.ndarray, *, is_fold: bool) -> Subspace:
        """Fit on the rows. A fold may have too few of them for the components asked for."""
        raise NotImplementedError

    def _residual_scale(self, subspace: Any) -> float:
        """Return the weight with which the whole row, less the mean, joins its coordinates in a distance."""
        return 0.0

    def _learn_distance_unit(self) -> float:
        """Return the distance at which the similarity is a half. Most distances have no unit of their own."""
        return 1.0

    def _learn_gallery(self, rows: np.ndarray, labels: np.ndarray) -> None:
        subspace = self._fit_subspace(rows, labels, is_fold=False)
        check_neighbor_count(self.n_neighbors, len(rows))
        self.subspace_ = subspace
        self.n_components_ = 0
        if subspace is not None:
            if self.drop_first >= subspace.n_components_:
                raise ValueError(f"drop_first={self.drop_first} leaves none of {subspace.n_components_} components.")
            # It was fitted on bare rows, but users give it the images that they give to the recogniser.
            subspace.sample_shape_ = self.sample_shape_
            subspace.pixel_scale_ = self.pixel_scale_
            self.n_components_ = subspace.n_components_ - self.drop_first
        self.gallery_, self.axis_weights_ = self._build_gallery(subspace, rows)
        if self.metric == "cosine" and len(self.axis_weights_) == 1:
            raise ValueError("With one component, a cosine distance is only ever 0 or 2. Use metric='euclidean'.")
        self.distance_unit_ = self._learn_distance_unit()
        self.is_enrolled_ = np.ones(len(rows), bool)
        self.fitted_with_ = {name: getattr(self, name) for name in self._space_parameters}

    def _set_labels(self, labels: np.ndarray) -> None:
        self.classes_, self.gallery_codes_ = encode_labels(labels)

    def _points(self, subspace: Subspace, rows: np.ndarray, *, overwrite: bool = False) -> np.ndarray:
        """Return the points between which distances are taken."""
        if subspace is None:
            return rows
        scale = self._residual_scale(subspace)
        residuals = [scale * (rows - subspace.mean_)] if scale else []
        axes = subspace.components_[min(self.drop_first, subspace.n_components_ - 1) :]
        # Fisher's axes can be very long, and need their own precision.
        precise = rows.astype(np.result_type(rows, axes), copy=False)
        coordinates = Projection(subspace.mean_, axes).coefficients(precise, overwrite=overwrite)
        return np.hstack([coordinates, *residuals], dtype=rows.dtype)

    def _query_points(self, rows: np.ndarray) -> np.ndarray:
        """Like `_points`, for a fitted model. The rows are overwritten."""
        for name, value in self.fitted_with_.items():
            if getattr(self, name) != value:
                raise ValueError(f"{name} was changed after fit. Fit again, or set it back to {value!r}.")
        return self._points(self.subspace_, rows, overwrite=True)

    def _build_gallery(self, subspace: Subspace, rows: np.ndarray) -> tuple[Index, np.ndarray]:
        """Index the training rows, and return the weight of each coordinate in a distance."""
        points = self._points(subspace, rows)
        weights = np.ones(points.shape[1])
        if self.metric == "mahalanobis":
            spread = points.std(axis=0, ddof=1, dtype=float)
            weights /= np.where(spread > 0, spread, np.inf)
        weights = weights.astype(points.dtype)
        return build_index(points * weights, "cosine" if self.metric == "cosine" else "euclidean"), weights

    @property
    @snapshot
    def labels_(self) -> np.ndarray:
        """The label of each image given to `fit` and then to `enroll`; that of a rejection for one left out."""
        codes = np.zeros(len(self.is_enrolled_), int)
        codes[self.is_enrolled_] = self.gallery_codes_
        labels = self.classes_[codes]
        return labels if self.is_enrolled_.all() else _decisions.with_unknown(labels, ~self.is_enrolled_, self.classes_)

    def enroll(self, X: Any, y: Any) -> Self:
        """Add people, or more pictures of them, without refitting the subspace.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.
        y : array-like of shape (n_samples,)
            Who each is.

        Returns
        -------
        self
            This estimator.
        """
        return self._enroll(X, y)

    @atomic
    def _enroll(self, X: Any, y: Any, is_enrolled: np.ndarray | None = None) -> Self:
        """Enrol samples. If they are only some of the user's images, `is_enrolled` tells which."""
        points = self._map_rows(X, self._query_points)
        self._set_labels(join_labels(self.classes_[self.gallery_codes_], as_labels(y, len(points))))
        self.gallery_ = extend_index(self.gallery_, points * self.axis_weights_)
        if is_enrolled is None:
            is_enrolled = np.ones(len(points), bool)
        self.is_enrolled_ = np.concatenate([self.is_enrolled_, is_enrolled])
        return self

    @snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Place faces in the space where they are compared: `metric` between these rows is the recogniser's distance.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_columns)
            The coordinates, without the dropped components. With a `residual_weight`, the weighted features follow.
        """
        return self._map_rows(X, self._query_points)

    def _search(self, points: np.ndarray, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
        weighted = points * self.axis_weights_
        distances, indices = nearest(self.gallery_, weighted, n_neighbors, thread_count(self.n_jobs))
        # An enrolled face is at distance 0, however its projection was rounded.
        rounding = _ROUNDING_EPSILONS * max(np.finfo(points.dtype).eps, np.finfo(self.axis_weights_.dtype).eps)
        if self.metric == "cosine":
            distances[distances < rounding**2] = 0
        else:
            scale = np.linalg.norm(points, axis=1, keepdims=True) * np.sqrt(np.mean(self.axis_weights_**2))
            distances[distances < rounding * scale] = 0
        return distances, indices

    @snapshot
    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find the best matches among the enrolled faces.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.
        n_neighbors : int, optional
            How many; by default the estimator's own `n_neighbors`.
        return_distance : bool, default=True
            With False, only the indices are returned.

        Returns
        -------
        distances, indices : ndarray of shape (n_samples, n_neighbors)
            Nearest first. Indices are positions in the `X` of `fit`, followed by those of `enroll`.
            `labels_[indices]` names them.
        """
        (NONE | integer(1)).check("n_neighbors", n_neighbors)
        BOOLEAN.check("return_distance", return_distance)
        distances, indices = self._search(self._map_rows(X, self._query_points), n_neighbors or self.n_neighbors)
        positions = np.flatnonzero(self.is_enrolled_)[indices]
        return (distances, positions) if return_distance else positions

    def _best_matches(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the class that each point's neighbours vote for, and the distance to it."""
        distances, indices = self._search(points, self.n_neighbors)
        codes = self.gallery_codes_[indices]
        winners = np.arange(len(points)), _decisions.vote(codes)
        return codes[winners], distances[winners]

    @snapshot
    def predict_proba(self, X: Any) -> np.ndarray:
        """Share a probability of 1 among the enrolled people, by how near each one's best picture is.

        The shares rank people for ROC scoring and soft voting. They are not calibrated, and they take it for
        granted that the face is somebody's who is enrolled: `identify` is what rejects strangers.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        points = self._map_rows(X, self._query_points)
        shape = (len(points), len(self.classes_))
        check_output_size(shape, 8, "The probabilities", "Pass fewer images at a time.")
        probabilities = np.empty(shape)
        by_class = np.argsort(self.gallery_codes_)
        class_starts = np.searchsorted(self.gallery_codes_[by_class], np.arange(len(self.classes_)))
        length = max(_DISTANCES_AT_ONCE // len(by_class), 1)
        for start in range(0, len(points), length):
            run = points[start : start + length]
            distances = all_distances(self.gallery_, run * self.axis_weights_, thread_count(self.n_jobs))
            to_classes = np.minimum.reduceat(distances[:, by_class], class_starts, axis=1)
            winners, _ = self._best_matches(run)
            probabilities[start : start + length] = _decisions.class_probabilities(to_classes, winners)
        return probabilities

    def _feature_names(self) -> list[str]:
        return [f"{type(self).__name__.lower()}{i}" for i in range(len(self.axis_weights_))]
