"""Fisher's linear discriminant analysis."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array

from skimgfund._core.base import NamedFeaturesMixin
from skimgfund._core.collection import ImageShape
from skimgfund._core.labels import as_labels, encode_labels
from skimgfund._core.limits import check_output_size
from skimgfund._core.parameters import NONE, integer, number, one_of
from skimgfund._core.rows import RowEstimator
from skimgfund._core.state import atomic, snapshot
from skimgfund.subspace._classes import ClassScatter
from skimgfund.subspace._decomposition import Projection
from skimgfund.subspace._discriminant import fisher_axes

_SCORES_AT_ONCE = 2**20


class FisherLDA(ClassifierMixin, NamedFeaturesMixin, RowEstimator):
    """The directions in which classes lie far apart for their spread, as a transformer and a classifier.

    It stays sound with more pixels than samples, and with classes of one sample.

    Parameters
    ----------
    n_components : int, optional
        How many axes `transform` gives: at most one fewer than there are classes, which is the default.
        Classification always uses them all.
    shrinkage : "auto", float or None, default="auto"
        How far the within-class covariance is pulled towards a multiple of the identity, from 0 (or None)
        to 1. "auto" chooses the amount by how well it classifies samples that are left out of the fit.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads that read images. BLAS has threads of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        The labels, and their shares of the training samples.
    mean_, means_ : ndarray of shape (n_features,) and (n_classes, n_features)
        The mean of all samples, and of each class.
    components_ : ndarray of shape (n_components, n_features)
        The axes, scaled to unit within-class variance after shrinkage. `fisherfaces_` is the same as images.
    eigenvalues_ : ndarray of shape (n_components,)
        Eigenvalues of inv(total) @ between: the share of the variance along each axis that lies between
        classes, from 0 to 1.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each axis's share of the sum of between-class over within-class variance.
    total_variance_, within_variance_, between_variance_ : float
        Traces of the three covariance matrices. The first is the sum of the others.
    shrinkage_ : float
        The amount that was used.
    confidence_ : float
        The factor on the class scores, from 0 to 1. With "auto" it is learnt from the left-out samples, so that
        `predict_proba` is not surer than it should be; otherwise it is 1. It changes no prediction.
    allowances_ : ndarray of shape (n_classes,)
        What is added to each class's score before that factor. The mean of a small class is noisy, and so seems far
        from every new sample. With "auto" the left-out samples say how much to allow for that; otherwise it is 0.

    See Also
    --------
    scatter_matrices : The within-class and between-class matrices themselves.
    Eigenfaces : The directions of most variance, which need no labels.
    FisherfaceRecognizer : Names faces after their neighbours along these axes.

    Notes
    -----
    The axes are the leading eigenvectors of ``inv(within) @ between`` [1]_. With more features than samples `within`
    is singular. Shrinkage mends that, in place of the preliminary PCA of the original Fisherfaces [2]_.

    "auto" standardises the features if there are eight samples or more for each, so that their units do not matter.
    With fewer it does so only if that classifies the left-out samples clearly better, as it does for a table in mixed
    units. `shrinkage_` then applies to the standardised features.

    References
    ----------
    .. [1] R. A. Fisher, "The use of multiple measurements in taxonomic problems", Annals of Eugenics 7(2), 1936.
    .. [2] P. N. Belhumeur, J. P. Hespanha and D. J. Kriegman, "Eigenfaces vs. Fisherfaces: recognition using class
       specific linear projection", IEEE Transactions on Pattern Analysis and Machine Intelligence 19(7), 1997.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import skimgfund as sg
    >>> sg.FisherLDA(shrinkage=None).fit(*load_iris(return_X_y=True)).eigenvalues_.round(3)
    array([0.97 , 0.222])
    """

    _rules = {"n_components": NONE | integer(1), "shrinkage": one_of("auto") | NONE | number(0, 1)}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = "auto",
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the discriminant axes.

        Parameters
        ----------
        X : collection of images of one size, or a table
            The training samples.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), optional
            How much each counts in the means, the covariances and the priors. Only the ratios matter: a weight of 2
            is as a second copy of the sample, and 0 leaves it out.

        Returns
        -------
        self
            This estimator.
        """
        source = self._source(X, reset=True)
        labels = as_labels(y, len(source))
        weights = _as_weights(sample_weight, len(source))
        rows = self._read(source, learn=True)
        if not weights.all():
            is_counted = weights > 0
            rows = rows[is_counted]
            labels = labels[is_counted]
            weights = weights[is_counted]
        self.classes_, codes = encode_labels(labels)
        if len(self.classes_) < 2:
            raise ValueError("Discriminant axes need at least two classes; got 1 class.")
        most = min(len(self.classes_) - 1, rows.shape[1])
        if (self.n_components or 0) > most:
            raise ValueError(f"n_components={self.n_components} is more than min(n_classes - 1, n_features) = {most}.")
        found = fisher_axes(rows, codes, self.shrinkage, weights)
        if len(found.ratios) == 0:
            raise ValueError("All classes have the same mean, so no direction separates them.")
        ratios = found.ratios[: self.n_components]
        self.mean_ = found.mean
        self.means_ = found.mean + found.class_offsets
        self.priors_ = found.priors
        self.axes_ = found.axes
        self.centroids_ = found.class_offsets @ found.axes.T
        self.n_components_ = len(ratios)
        self.shrinkage_ = found.shrinkage
        self.confidence_ = found.confidence
        self.allowances_ = found.allowances
        self.eigenvalues_ = ratios / (1 + ratios)
        self.explained_variance_ratio_ = ratios / found.ratios.sum()
        self.within_variance_ = found.within_variance
        self.between_variance_ = found.between_variance
        self.total_variance_ = self.within_variance_ + self.between_variance_
        return self

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "axes_" not in state:
            return state
        return {"confidence_": 1.0, "allowances_": np.zeros(len(state["priors_"]))} | state

    @property
    def components_(self) -> np.ndarray:
        """The axes that `transform` projects onto."""
        return self.axes_[: self.n_components_]

    @property
    def fisherfaces_(self) -> np.ndarray:
        """The axes, each in the shape of a sample."""
        return self.components_.reshape(-1, *self.sample_shape_)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        """Return the coordinates of rows, which may be overwritten."""
        return self._coordinates(rows, self.components_).astype(rows.dtype, copy=False)

    def _coordinates(self, rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
        # With little shrinkage the axes are long and their terms nearly cancel, which float32 cannot bear.
        return Projection(self.mean_, axes).coefficients(rows.astype(float, copy=False), overwrite=True)

    def _class_scores(self, rows: np.ndarray) -> np.ndarray:
        scores = self._coordinates(rows, self.axes_) @ self.centroids_.T
        scores += np.log(self.priors_) + self.allowances_ - np.vecdot(self.centroids_, self.centroids_) / 2
        scores *= self.confidence_
        return scores

    def _best_classes(self, rows: np.ndarray) -> np.ndarray:
        """Return the number of each row's class, without holding the scores of all rows for all classes."""
        step = max(_SCORES_AT_ONCE // len(self.classes_), 1)
        parts = (rows[start : start + step] for start in range(0, len(rows), step))
        return np.concatenate([self._class_scores(part).argmax(axis=1) for part in parts])

    @snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Project samples onto the discriminant axes.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coordinates.
        """
        return self._map_rows(X, self._project)

    @snapshot
    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by its log-posterior, up to a constant for each sample.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes, the log-odds of the second.
        """
        scores = self._map_rows(X, self._class_scores)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @snapshot
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability, taking the classes as Gaussians with one covariance.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._map_rows(X, self._class_scores), axis=1)

    @snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Choose the most probable class.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        best = self._map_rows(X, self._best_classes)
        return self.classes_[best]

    def _feature_names(self) -> list[str]:
        return [f"fisherlda{i}" for i in range(self.n_components_)]


def _as_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight must have shape ({n_samples},), one weight a sample; got {weights.shape}.")
    weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("Negative values in sample_weight are not allowed, and the weights must not all be zero.")
    return weights / weights.max()


def scatter_matrices(X: Any, y: Any, *, n_jobs: int | None = -1) -> tuple[np.ndarray, np.ndarray]:
    """Compute the within-class and the between-class covariance matrix.

    Parameters
    ----------
    X : collection of images of one size, or a table
        The samples. Integer pixels are scaled to 0..1, as in `FisherLDA`.
    y : array-like of shape (n_samples,)
        Their classes.
    n_jobs : int, default=-1
        Number of threads that read images.

    Returns
    -------
    within, between : ndarray of shape (n_features, n_features)
        Each is divided by the number of samples, so that they add up to ``np.cov(rows.T, bias=True)``.

    See Also
    --------
    FisherLDA : Finds the axes without forming these matrices.

    Notes
    -----
    For images of 64 x 64 pixels each matrix takes 134 MB. Matrices that would take more than 8 GiB are refused.

    Examples
    --------
    >>> import skimgfund as sg
    >>> sg.scatter_matrices([[0.0], [2.0], [6.0], [8.0]], ["a", "a", "b", "b"])
    (array([[1.]]), array([[9.]]))
    """
    reader = FisherLDA(n_jobs=n_jobs)
    source = reader._source(X, reset=True)
    codes = encode_labels(as_labels(y, len(source)))[1]
    shape = (2, reader.n_features_in_, reader.n_features_in_)
    check_output_size(shape, 8, "The two matrices, as an array", "Put Eigenfaces or an ImageResizer first.")
    scatter = ClassScatter.of(reader._read(source).astype(float, copy=False), codes, np.ones(len(codes)))
    between_rows = scatter.between_rows
    return scatter.residuals.T @ scatter.residuals, between_rows.T @ between_rows
