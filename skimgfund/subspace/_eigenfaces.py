"""Principal component analysis of images, as a subspace and as a Gaussian density."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from skimgfund._core.base import NamedFeaturesMixin
from skimgfund._core.collection import ImageShape
from skimgfund._core.limits import check_output_size
from skimgfund._core.parameters import BOOLEAN, NONE, check_parameters, integer, number, one_of
from skimgfund._core.state import snapshot
from skimgfund._kernels.rows import subtract_row
from skimgfund.subspace._decomposition import Decomposition
from skimgfund.subspace._principal import degrees_of_freedom
from skimgfund.subspace._principal_fit import PrincipalFit


class Eigenfaces(NamedFeaturesMixin, PrincipalFit):
    """Principal components of images, with the Gaussian density that they define.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A count; or a fraction, for the fewest components that explain at least that much variance; or None
        for all. Directions without variance are never kept, so `n_components_` can be less than the count.
    whiten : bool, default=False
        Whether `transform` scales each coefficient to unit variance.
    center : bool, default=True
        Whether to subtract the mean. If False, the axes pass through the origin, `mean_` is zero, and the first
        component is the pattern that the samples share.
    batch_size : int, optional
        Learn from this many images at a time, as by `partial_fit`, which saves memory and is approximate. By
        default the fit is exact, unless `X` holds paths whose pixels would take more than 2 GiB; a warning then
        says so.
    image_shape : tuple, optional
        Shape to give reconstructions and samples when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads that read images. BLAS has threads of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean sample, with integer pixels scaled to 0..1. `mean_face_` is the same as an image.
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal axes, each with its largest entry positive; but without `center`, the first has the sign of the
        samples' mean. `eigenfaces_` is the same as images, with as many channels as the samples have.
    explained_variance_ : ndarray of shape (n_components,)
        The eigenvalues of the covariance matrix. `singular_values_` and `eigenvalues_` are also given.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Their shares of `total_variance_`. `cumulative_variance_` is their running sum.
    noise_variance_ : float
        The variance that new samples are expected to have in each direction outside the subspace.
    n_components_, n_samples_ : int
        The numbers of components kept and of samples seen.
    sample_shape_ : tuple
        Shape of one training sample.

    See Also
    --------
    FisherLDA : The directions that separate labelled classes.
    EigenfaceRecognizer : Names faces after their neighbours among these components.

    Notes
    -----
    uint8, uint16 and bool pixels are divided by their largest value, and all other input is taken as it is. The
    mean, reconstructions and errors are all on that scale, so subtract the mean with `centered_faces`, and
    multiply by 255 to get the grey levels of uint8 images.

    The components [1]_ come from the smaller of the Gram and covariance matrices. The density is that of
    probabilistic PCA [2]_. With fewer samples than features, `noise_variance_` estimates the residual of samples
    left out of the fit, since that of the training samples is far too small.

    References
    ----------
    .. [1] M. Turk and A. Pentland, "Eigenfaces for recognition", Journal of Cognitive Neuroscience 3(1), 1991.
    .. [2] M. E. Tipping and C. M. Bishop, "Probabilistic principal component analysis", Journal of the Royal
       Statistical Society, Series B, 61(3), 1999.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import skimgfund as sg
    >>> model = sg.Eigenfaces(0.9).fit(load_digits().images)
    >>> model.eigenfaces_.shape
    (21, 8, 8)
    """

    _rules = {
        "n_components": NONE | integer(1) | number(0, 1, exclude=(0,)),
        "whiten": BOOLEAN,
        "center": BOOLEAN,
        "batch_size": NONE | integer(1),
    }

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        whiten: bool = False,
        center: bool = True,
        batch_size: int | None = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.center = center
        self.batch_size = batch_size
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    @snapshot
    def decomposition_(self) -> Decomposition:
        """The fitted subspace and density as one immutable value, whose methods take bare rows."""
        freedom = degrees_of_freedom(self.n_samples_, self.centered_)
        return Decomposition(
            self.mean_, self.components_, self.explained_variance_, self.noise_variance_, self.total_variance_, freedom
        )

    @property
    def mean_face_(self) -> np.ndarray:
        """The mean, in the shape of a sample."""
        return self.mean_.reshape(self.sample_shape_)

    @property
    def eigenfaces_(self) -> np.ndarray:
        """The components, each in the shape of a sample."""
        return self.components_.reshape(-1, *self.sample_shape_)

    @property
    def eigenvalues_(self) -> np.ndarray:
        """The variance along each component."""
        return self.explained_variance_

    @property
    def cumulative_variance_(self) -> np.ndarray:
        """The share of the variance that the first 1, 2, ... components explain."""
        return np.cumsum(self.explained_variance_ratio_)

    def _leading(self, n_components: int | None = None) -> Decomposition:
        """Return the decomposition with at most its first `n_components`, or with all."""
        check_is_fitted(self)
        (NONE | integer(0)).check("n_components", n_components)
        return self.decomposition_ if n_components is None else self.decomposition_.truncated(n_components)

    def _coefficients(self, X: Any, n_components: int | None = None) -> np.ndarray:
        return self._map_rows(X, partial(self._leading(n_components).coefficients, overwrite=True))

    def _as_samples(self, coefficients: np.ndarray) -> np.ndarray:
        check_output_size((len(coefficients), len(self.mean_)), 4, "The images", "Ask for fewer at a time.")
        rows = coefficients @ self.components_[: coefficients.shape[1]]
        rows += self.mean_
        return rows.reshape(-1, *self.sample_shape_)

    @snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Project samples onto the components.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coefficients.
        """
        coefficients = self._coefficients(X)
        if self.whiten:
            coefficients /= np.sqrt(self.explained_variance_)
        return coefficients

    @snapshot
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Build samples from coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, M)
            Coefficients of the first M components, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            Images if `fit` had images, and rows if it had rows. Integer pixels are scaled to 0..1.
        """
        coefficients = check_array(X, dtype=[np.float64, np.float32], ensure_min_features=0)
        variances = self._leading(coefficients.shape[1]).variances
        if len(variances) < coefficients.shape[1]:
            raise ValueError(f"X has {coefficients.shape[1]} coefficients a sample, for {len(variances)} components.")
        if self.whiten:
            coefficients = coefficients * np.sqrt(variances).astype(coefficients.dtype)
        samples = self._as_samples(coefficients)
        had_rows = self.pixel_scale_ is not None and not self.pixel_scale_["images"]
        return samples.reshape(len(samples), -1) if had_rows else samples

    @snapshot
    def centered_faces(self, X: Any) -> np.ndarray:
        """Subtract the mean face from each sample, with both on one pixel scale.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            For integer pixels the differences lie in -1..1.
        """
        rows = self._read(self._source(X))
        subtract_row(rows, self.mean_)
        return rows.reshape(-1, *self.sample_shape_)

    @snapshot
    def reconstruct(self, X: Any, n_components: int | None = None) -> np.ndarray:
        """Rebuild samples from their first coefficients.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.
        n_components : int, optional
            The most components to use. All are used by default, and if the model has fewer than this.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            The nearest points of the subspace.
        """
        return self._as_samples(self._coefficients(X, n_components))

    @snapshot
    def reconstruction_error(self, X: Any, n_components: int | None = None, *, metric: str = "euclidean") -> np.ndarray:
        """Measure how far each sample is from its reconstruction.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.
        n_components : int, optional
            The most components to use. All are used by default, and if the model has fewer than this.
        metric : {"euclidean", "mse", "rmse"}, default="euclidean"
            "euclidean" is the distance from the subspace: the root of the sum of squared pixel errors. "mse" is
            the mean of those squares, and "rmse" its root, which is the typical error of one pixel.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of `mean_face_`, squared for "mse": 1 is white for integer pixels, and floats keep their
            own units. For the grey levels of uint8 images, multiply by 255, or "mse" by ``255 ** 2``.
        """
        one_of("euclidean", "mse", "rmse").check("metric", metric)
        squares = self._map_rows(X, partial(self._leading(n_components).residuals, overwrite=True))
        if metric == "euclidean":
            return np.sqrt(squares)
        mean_squares = squares / len(self.mean_)
        return mean_squares if metric == "mse" else np.sqrt(mean_squares)

    @snapshot
    def get_covariance(self) -> np.ndarray:
        """Rebuild the covariance matrix of the training samples from the components.

        With all components it is ``np.cov(rows, rowvar=False)``. With fewer, the variance that they leave is spread
        evenly over the other directions, so the trace is still `total_variance_`.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            In the squared units of `mean_`, and the dtype of `components_`. Without `center`, it holds the mean
            products about zero. A matrix of more than 8 GiB is refused; that of 64 x 64 pixels takes 134 MB at most.

        Notes
        -----
        With more samples than features, this is also the covariance of the density. With fewer, the density allows
        new samples more variance outside the subspace than the training samples have: see `noise_variance_`.
        """
        check_is_fitted(self)
        axes = self.components_
        n_features = axes.shape[1]
        check_output_size((n_features, n_features), axes.itemsize, "The covariance", "Put an ImageResizer first.")
        n_outside = n_features - len(axes)
        left_over = max(self.total_variance_ - self.explained_variance_.sum(), 0)
        variance_outside = left_over / n_outside if n_outside else 0
        excess = (self.explained_variance_ - variance_outside).astype(axes.dtype)
        covariance = (axes.T * excess) @ axes
        covariance[np.diag_indices(n_features)] += variance_outside
        return covariance

    @snapshot
    def score_samples(self, X: Any) -> np.ndarray:
        """Evaluate the log-density, which joins the distances within the subspace and from it.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples,)
            Log-likelihoods under probabilistic PCA.
        """
        return self._map_rows(X, partial(self._leading().log_density, overwrite=True))

    def score(self, X: Any, y: Any = None) -> float:
        """Average the log-density. On held-out samples it lets `GridSearchCV` choose `n_components`.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        float
            The mean of `score_samples`.
        """
        return float(self.score_samples(X).mean())

    @snapshot
    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw plausible samples from the subspace, without the pixel noise that surrounds it.

        Parameters
        ----------
        n_samples : int, default=1
            How many.
        random_state : int or RandomState, optional
            For repeatable draws.

        Returns
        -------
        ndarray of shape (n_samples, ...)
            Not clipped to 0..1.
        """
        check_is_fitted(self)
        check_parameters(locals(), {"n_samples": integer(1)})
        check_output_size((n_samples, len(self.mean_)), 8, "The samples", "Ask for fewer at a time.")
        draws = check_random_state(random_state).standard_normal((n_samples, self.n_components_))
        return self._as_samples((draws * np.sqrt(self.explained_variance_)).astype(self.components_.dtype))

    @snapshot
    def morph(self, start: Any, end: Any, steps: Any = 10) -> np.ndarray:
        """Move through the subspace from one sample to another.

        Parameters
        ----------
        start, end : image, path or flat row
            One sample each.
        steps : int or array-like, default=10
            A number of evenly spaced frames, both ends included; or their positions, where 0 is `start` and
            1 is `end`. Positions past 1 exaggerate `end`: from `mean_face_`, that is a caricature.

        Returns
        -------
        ndarray of shape (n_frames, ...)
            The frames.
        """
        first = self._coefficients([start])
        last = self._coefficients([end])
        if np.ndim(steps) == 0:
            integer(2, 2**20).check("steps", steps)
            steps = np.linspace(0, 1, steps)
        positions = check_array(np.reshape(steps, (-1, 1)), dtype=first.dtype, input_name="steps")
        return self._as_samples(first + positions * (last - first))

    def _feature_names(self) -> list[str]:
        return [f"eigenfaces{i}" for i in range(self.n_components_)]


def as_eigenfaces(decomposition: Decomposition, sample_shape: tuple[int, ...] | None = None) -> Eigenfaces:
    """Return the fitted estimator of a decomposition, for another estimator to show to its users."""
    centered = bool(decomposition.mean.any())
    model = Eigenfaces(max(len(decomposition.axes), 1), center=centered)
    model._adopt(decomposition, centered)
    model.n_samples_ = decomposition.degrees_of_freedom + int(centered)
    model.spare_rows_ = decomposition.axes[:0]
    model.n_features_in_ = len(decomposition.mean)
    model.sample_shape_ = decomposition.mean.shape if sample_shape is None else sample_shape
    model.pixel_scale_ = None
    return model
