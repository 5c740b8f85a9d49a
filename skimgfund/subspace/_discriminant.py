"""Fisher's discriminant axes from labelled rows."""

from typing import NamedTuple

import numpy as np

from skimgfund._core.limits import check_matrix_side
from skimgfund._kernels.eigen import fix_signs
from skimgfund.subspace._classes import ClassScatter
from skimgfund.subspace._eigen import leading_eigenpairs
from skimgfund.subspace._shrinkage import Choice, choose_shrinkage

# Without shrinkage this much stands in for it, so that a direction with no within-class variance is
# taken as the most telling one and not as a division by zero.
_LEAST_RIDGE = 1e-10
_LEAST_RATIO = 1e-14  # of the largest; an axis below it is rounding

# Standardising makes units irrelevant, but with few samples it blows up rare features, such as the nearly empty bins
# of a histogram. With this many rows for each feature, it cost under half a point of accuracy on digits and gradients.
_ROWS_TO_STANDARDIZE = 8
# With fewer rows it is tried if deviations are more than this many times apart, as those of pixels seldom are.
_RANGE_OF_ONE_UNIT = 10


class Discriminant(NamedTuple):
    """What `fisher_axes` finds."""

    mean: np.ndarray
    class_offsets: np.ndarray  # class means less the mean
    priors: np.ndarray
    axes: np.ndarray  # rows, each with unit (shrunk) within-class variance
    ratios: np.ndarray  # between-class over within-class variance along each axis
    shrinkage: float
    within_variance: float
    between_variance: float
    confidence: float  # the factor on the class scores
    allowances: np.ndarray  # what is first added to them


def fisher_axes(
    rows: np.ndarray, codes: np.ndarray, shrinkage: float | str | None, weights: np.ndarray | None = None
) -> Discriminant:
    """Find the axes that best separate the classes 0, 1, ... of `codes`. The rows may be overwritten."""
    check_matrix_side(rows.shape, "Put Eigenfaces or an ImageResizer first.")
    if not shrinkage:
        rows = rows.astype(float, copy=False)
    scatter = ClassScatter.of(rows, codes, np.ones(len(rows)) if weights is None else weights)
    within_variance = float(scatter.within_variances.sum())
    between_variance = float(scatter.between_variances.sum())

    scaled, choice = _scale_and_shrinkage(scatter, shrinkage)
    amount = choice.amount
    ridge = max(amount * scaled.mean_within_variance, _LEAST_RIDGE) if within_variance else 1.0
    if ridge < (1 - amount) * scaled.least_sound_ridge:
        scaled = scaled.in_float64()
    axes, ratios = _solve(scaled, amount, ridge)
    axes *= scaled.factors
    return Discriminant(
        scatter.mean,
        scatter.offsets,
        scatter.priors,
        fix_signs(axes),
        ratios,
        amount,
        within_variance,
        between_variance,
        choice.calibration.confidence,
        choice.calibration.allowances(scatter),
    )


def _scale_and_shrinkage(scatter: ClassScatter, shrinkage: float | str | None) -> tuple[ClassScatter, Choice]:
    """Return the scatter on the scale on which it is shrunk, and by how much. The scatter is overwritten."""
    if not scatter.within_variances.any():
        # There is no covariance to go by, so the nearest mean decides.
        return scatter.scaled(_even_factors(scatter), overwrite=True), Choice(1.0)
    if shrinkage == "auto":
        return _choose_both(scatter)
    if not shrinkage:
        return scatter.scaled(_standardizing_factors(scatter), overwrite=True), Choice(0.0)
    # A given amount shrinks towards the identity, as in scikit-learn.
    return scatter.scaled(_even_factors(scatter), overwrite=True), Choice(float(shrinkage))


def _choose_both(scatter: ClassScatter) -> tuple[ClassScatter, Choice]:
    """Return the scatter, standardised if that helps, and its shrinkage. The scatter is overwritten."""
    even_factors = _even_factors(scatter)
    standardizing_factors = _standardizing_factors(scatter)
    if len(scatter.distinct_rows[0]) >= _ROWS_TO_STANDARDIZE * len(scatter.mean):
        standardized = scatter.scaled(standardizing_factors, overwrite=True)
        return standardized, choose_shrinkage(standardized)

    least_factor = standardizing_factors.min(where=standardizing_factors > 0, initial=np.inf)
    may_mix_units = standardizing_factors.max() > _RANGE_OF_ONE_UNIT * least_factor
    plain = scatter.scaled(even_factors, overwrite=not may_mix_units)
    plain_choice = choose_shrinkage(plain)
    if may_mix_units:
        standardized = scatter.scaled(standardizing_factors, overwrite=True)
        choice = choose_shrinkage(standardized)
        if choice.clearly_beats(plain_choice):
            return standardized, choice
    return plain, plain_choice


def _even_factors(scatter: ClassScatter) -> np.ndarray:
    """Return one factor for all features, which makes their mean variance 1."""
    mean_variance = np.mean(scatter.within_variances + scatter.between_variances)
    return np.full(len(scatter.mean), 1 / np.sqrt(mean_variance or 1))


def _standardizing_factors(scatter: ClassScatter) -> np.ndarray:
    """Return the factors that give each feature variance 1, and 0 for a feature that varies only in its last digit."""
    deviations = np.sqrt(scatter.within_variances + scatter.between_variances)
    varies = deviations > np.finfo(scatter.residuals.dtype).eps * np.abs(scatter.mean)
    return np.divide(1, deviations, out=np.zeros(len(deviations)), where=varies)


def _solve(scatter: ClassScatter, amount: float, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvectors of `inv((1 - amount) * within + ridge * identity) @ between`, and their values."""
    between = scatter.between_rows
    n_classes, n_features = between.shape
    if n_classes > n_features:
        # Fewer rows with the same covariance, so that the time is not cubic in the classes.
        between = np.linalg.qr(between, mode="r")

    shrunk = (1 - amount) * scatter.within_matrix
    shrunk[np.diag_indices_from(shrunk)] += ridge
    if scatter.is_wide:
        # Woodbury's identity, so that no matrix of features by features is formed.
        residuals = scatter.residuals
        mixtures = (1 - amount) * np.linalg.solve(shrunk, scatter.offset_products * np.sqrt(scatter.priors))
        solved = between - mixtures.T.astype(residuals.dtype) @ residuals
        solved /= ridge
    else:
        solved = np.linalg.solve(shrunk, between.T).T

    ratios, combinations = leading_eigenpairs(solved @ between.T)
    count = min(np.count_nonzero(ratios > _LEAST_RATIO * ratios[0]), n_classes - 1)
    ratios = ratios[:count]
    return (combinations[:count] / np.sqrt(ratios)[:, np.newaxis]) @ solved, ratios
