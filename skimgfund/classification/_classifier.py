"""A ridge classifier that tunes and calibrates itself."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from skimgfund._core.blas import serial_blas
from skimgfund._core.collection import ImageShape
from skimgfund._core.labels import as_labels, encode_labels
from skimgfund._core.limits import check_output_size
from skimgfund._core.parameters import NONE, Rule, number, one_of
from skimgfund._core.rows import RowEstimator
from skimgfund._core.state import atomic, snapshot
from skimgfund._core.threads import thread_count
from skimgfund.classification._calibration import calibrate
from skimgfund.classification._ridge import solve_iteratively
from skimgfund.classification._selection import ALPHAS, MOST_SAMPLES, choose_setting
from skimgfund.classification._suspects import find_suspects

_FEW_SAMPLES = 1000  # Their products take about as long as BLAS's threads then spin, which slows the next features.


def blas_for(n_samples: int, n_jobs: int | None) -> AbstractContextManager[None]:
    """Let BLAS use its threads only where they pay, and where the user allows more than one."""
    return serial_blas() if n_samples <= _FEW_SAMPLES or thread_count(n_jobs) == 1 else nullcontext()


def encode_classes(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Check the labels. Return the sorted classes, and each label's position among them."""
    classes, codes = encode_labels(as_labels(y, n_samples))
    if len(classes) < 2:
        raise ValueError("Classifying needs at least two classes; got 1 class.")
    check_output_size((n_samples, len(classes)), 8, "The scores", "Does y hold classes, and not names?")
    return classes, codes


def _are_weightings(value: Any) -> bool:
    try:
        weights = np.array(value, float, ndmin=2)
    except (TypeError, ValueError):
        return False
    in_range = (weights >= 0) & (weights <= 1e6)
    return weights.ndim == 2 and weights.size > 0 and bool(in_range.all() and weights.any(axis=1).all())


class CalibratedRidgeClassifier(ClassifierMixin, RowEstimator):
    """A linear classifier for many features and few samples, which needs no tuning and gives probabilities.

    Ridge regression predicts each class's indicator. Cross-validation in closed form [1]_ chooses the regularisation
    and the weights of groups of features. The held-out scores then calibrate the probabilities, by a temperature [2]_
    and a correction for the size of each class.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The regularisation, as a multiple of the features' total variance. "auto" tries 0.2, 0.02 and 2.
    group_weights : array-like of shape (n_groups,) or (n_choices, n_groups), optional
        The columns are cut into `n_groups` equal runs, and each run is multiplied by its weight. Of several choices
        the first is kept, unless another does clearly better in cross-validation.
    priors : {"training", "uniform"}, default="training"
        Whether classes are expected as often as in the training set, or equally often. "uniform" finds more members
        of rare classes, and so suits balanced accuracy.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows of pixels.
    n_jobs : int, default=-1
        Number of threads that read images; -1 is every core. With 1, the matrix products keep to one thread too.
    verbose : bool, default=False
        Whether to show a progress bar while reading images.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features)
        With `intercept_`, gives the scores whose softmax is the probabilities.
    intercept_ : ndarray of shape (n_classes,)
        See `coef_`.
    alpha_ : float
        The regularisation that was chosen.
    group_weights_ : ndarray of shape (n_groups,)
        The weights that were chosen.
    suspects_ : ndarray of int
        The positions in `X` of the samples whose labels look wrong, the most doubtful first: left out of training,
        each was judged at least ten times likelier to be of another class. They are still used.
    suggested_labels_ : ndarray
        That other class, for each of `suspects_`.

    See Also
    --------
    make_image_classifier : Fisher vectors followed by this classifier.
    sklearn.linear_model.RidgeClassifierCV : Chooses the regularisation too, but gives no probabilities.

    Notes
    -----
    Up to 2,000 samples, the fit is exact and every sample is held out once, together with its copies. With more, the
    setting is chosen on 2,000 of them, conjugate gradients solve for all of them, and one fold, held out with its
    copies, calibrates. Time and memory then grow linearly. For `suspects_`, the left-out scores of the other folds are
    estimated from that one.

    References
    ----------
    .. [1] R. Rifkin and R. Lippert, "Notes on Regularized Least Squares", MIT CSAIL technical report, 2007.
    .. [2] C. Guo, G. Pleiss, Y. Sun and K. Weinberger, "On Calibration of Modern Neural Networks", ICML, 2017.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> sg.CalibratedRidgeClassifier().fit(X[:300], y[:300]).predict(X[300:303]) == y[300:303]
    array([ True,  True,  True])
    """

    _rules = {
        "alpha": one_of("auto") | number(1e-4, 1e4),
        "group_weights": NONE | Rule(_are_weightings, "one or more equally long rows of weights from 0 up, not all 0"),
        "priors": one_of("training", "uniform"),
    }

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        group_weights: Any = None,
        priors: str = "training",
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.group_weights = group_weights
        self.priors = priors
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the setting, fit the scores and calibrate them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or images of one size
            The training samples.
        y : array-like of shape (n_samples,)
            Their classes.

        Returns
        -------
        self
            This estimator.
        """
        source = self._source(X, reset=True)
        self.classes_, codes = encode_classes(y, len(source))
        with blas_for(len(codes), self.n_jobs):
            self._learn(self._read(source, learn=True), codes)
        return self

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        # Earlier formats hold nothing about single samples, so they can name no suspects.
        if "classes_" not in state:
            return state
        return {"suspects_": np.empty(0, np.intp), "suggested_labels_": state["classes_"][:0]} | state

    def _learn(self, rows: np.ndarray, codes: np.ndarray) -> None:
        class_sizes = np.bincount(codes)
        mean = rows.mean(axis=0, dtype=float)
        rows -= mean

        weightings = np.array(1 if self.group_weights is None else self.group_weights, float, ndmin=2)
        groups = np.array_split(rows, weightings.shape[1], axis=1)
        best = choose_setting(groups, codes, weightings, ALPHAS if self.alpha == "auto" else [float(self.alpha)])
        self.group_weights_ = best.group_weights
        self.alpha_ = best.alpha
        scales = _scale_columns(rows, best.group_weights)
        solution = best.solution
        if len(rows) > MOST_SAMPLES:
            n_threads = thread_count(self.n_jobs, rows.size)
            solution = solve_iteratively(rows, codes, len(class_sizes), best.alpha, n_threads)
        uniform = self.priors == "uniform"
        calibration = calibrate(solution.scores, codes[solution.held_out], class_sizes, best.alpha, uniform=uniform)

        dual = solution.dual * calibration.gains
        self.coef_ = dual.T.astype(rows.dtype) @ rows * scales
        self.intercept_ = dual.sum(axis=0) - self.coef_ @ mean + calibration.offsets
        self.suspects_, suggested = find_suspects(solution, calibration, codes)
        self.suggested_labels_ = self.classes_[suggested]

    def _logits(self, X: Any) -> np.ndarray:
        return self._map_rows(X, self._logits_of_rows)

    def _logits_of_rows(self, rows: np.ndarray) -> np.ndarray:
        with blas_for(len(rows), self.n_jobs):
            return rows @ self.coef_.T + self.intercept_

    @snapshot
    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by its log-probability, up to a constant for each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or images of one size
            Like the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes, the log-odds of the second.
        """
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    @snapshot
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or images of one size
            Like the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._logits(X), axis=1)

    @snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Choose the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or images of one size
            Like the training samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]


def _scale_columns(rows: np.ndarray, group_weights: np.ndarray) -> np.ndarray:
    """Weigh the groups of centred rows in place, bring their mean squared length to 1, and return the factors."""
    scales = np.empty(rows.shape[1])
    for weight, group in zip(group_weights, np.array_split(scales, len(group_weights)), strict=True):
        group[:] = weight
    variances = np.einsum("ij,ij->j", rows, rows) / len(rows)
    scales /= np.sqrt(variances @ scales**2) or 1
    scales = scales.astype(rows.dtype)
    rows *= scales
    return scales
