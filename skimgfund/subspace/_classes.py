"""Labelled rows, split into the means of their classes and what is left within each class."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from skimgfund._kernels.rows import center_rows
from skimgfund.subspace._principal import fits_float32

_VALUES_AT_ONCE = 2**16  # keeps a temporary in cache
# Spread within the classes is only rounding below this many epsilons of the total spread.
_ROUNDING_EPSILONS = 30
# A ridge of this many epsilons of the covariance's norm keeps its rounding errors to about a percent of the result.
_RIDGE_EPSILONS = 100


@dataclass(frozen=True, eq=False)
class ClassScatter:
    """The within-class covariance is `residuals.T @ residuals`, and the between-class one that of `between_rows`."""

    mean: np.ndarray
    offsets: np.ndarray  # class means less the mean
    priors: np.ndarray
    residuals: np.ndarray  # each row less its class mean, times the root of its share
    codes: np.ndarray  # each row's class, from 0
    shares: np.ndarray  # each row's weight; they sum to 1
    fingerprints: np.ndarray  # a number for each row, the same for equal rows
    factors: np.ndarray | float = 1.0  # by which the features have been multiplied

    @classmethod
    def of(cls, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> "ClassScatter":
        """Split float rows with positive weights. The rows may be overwritten."""
        origin, total = center_rows(rows)
        if not fits_float32(total):
            rows = rows.astype(float, copy=False)
        fingerprints = np.vecdot(rows, np.random.default_rng(0).standard_normal(rows.shape[1], rows.dtype))
        shares = weights / weights.sum()
        priors = np.bincount(codes, shares)
        averaging = sparse.csr_array((shares / priors[codes], (codes, np.arange(len(rows)))), dtype=rows.dtype)
        class_means = averaging @ rows

        roots = np.sqrt(shares).astype(rows.dtype)[:, np.newaxis]
        step = max(_VALUES_AT_ONCE // rows.shape[1], 1)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            rows[part] -= class_means[codes[part]]
            rows[part] *= roots[part]
        shift = priors @ class_means  # It is 0 unless the weights differ.
        return cls(origin + shift, class_means - shift, priors, rows, codes, shares, fingerprints)

    @property
    def between_rows(self) -> np.ndarray:
        """The offsets, each times the root of its prior."""
        return self.offsets * np.sqrt(self.priors)[:, np.newaxis]

    @cached_property
    def within_variances(self) -> np.ndarray:
        """The variance of each feature within the classes; all 0 if there is only rounding."""
        variances = np.einsum("ij,ij->j", self.residuals, self.residuals).astype(float)
        rounding = (_ROUNDING_EPSILONS * float(np.finfo(self.residuals.dtype).eps)) ** 2
        return variances if variances.sum() > rounding * self.between_variances.sum() else np.zeros_like(variances)

    @cached_property
    def between_variances(self) -> np.ndarray:
        """The variance of each feature's class means."""
        return np.einsum("k,kj,kj->j", self.priors, self.offsets, self.offsets)

    @property
    def is_wide(self) -> bool:
        """Whether there are fewer rows than features."""
        return self.residuals.shape[0] < self.residuals.shape[1]

    @cached_property
    def within_matrix(self) -> np.ndarray:
        """The within-class covariance or, if the rows are wide, the smaller Gram matrix with the same eigenvalues."""
        tall = self.residuals.T if self.is_wide else self.residuals
        return (tall.T @ tall).astype(float, copy=False)

    @cached_property
    def offset_products(self) -> np.ndarray:
        """The product of each residual with each offset."""
        return (self.residuals @ self.offsets.astype(self.residuals.dtype).T).astype(float, copy=False)

    @property
    def mean_within_variance(self) -> float:
        """The multiple of the identity that the covariance is shrunk towards."""
        return float(self.within_matrix.trace()) / len(self.mean)

    @cached_property
    def least_sound_ridge(self) -> float:
        """The least that must be added to the covariance's diagonal to cover the rounding in it."""
        return _RIDGE_EPSILONS * float(np.finfo(self.residuals.dtype).eps * np.linalg.norm(self.within_matrix))

    def scaled(self, factors: np.ndarray, *, overwrite: bool = False) -> "ClassScatter":
        """Multiply each feature by a factor."""
        residuals = self.residuals if overwrite else self.residuals.copy()
        residuals *= factors.astype(residuals.dtype)
        return replace(
            self,
            mean=self.mean * factors,
            offsets=self.offsets * factors,
            residuals=residuals,
            factors=self.factors * factors,
        )

    def in_float64(self) -> "ClassScatter":
        """Return the same, for arithmetic in double precision."""
        if self.residuals.dtype == np.float64:
            return self
        return replace(self, residuals=self.residuals.astype(float))

    def subset(self, indices: np.ndarray) -> "ClassScatter":
        """Split a choice of the rows anew."""
        rows = self.residuals[indices] / np.sqrt(self.shares[indices, np.newaxis]) + self.offsets[self.codes[indices]]
        codes = np.unique(self.codes[indices], return_inverse=True)[1]
        return replace(ClassScatter.of(rows, codes, self.shares[indices]), fingerprints=self.fingerprints[indices])

    @cached_property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of one row from each set of equal rows in a class, and the share of that whole set."""
        pairs = self.codes + 1j * self.fingerprints  # Complex numbers sort faster than rows of two.
        _, indices, sets = np.unique(pairs, return_index=True, return_inverse=True)
        return indices, np.bincount(sets, self.shares)

    @cached_property
    def noise_of_means(self) -> np.ndarray:
        """The variance of each class's mean over that of one sample: 1 / n for n distinct rows of equal weight."""
        indices, shares = self.distinct_rows
        return np.bincount(self.codes[indices], shares**2) / self.priors**2
