"""How `Eigenfaces` learns its components: from all samples at once, or part by part."""

import warnings
from typing import Any, Self

import numpy as np

from skimgfund._core.parameters import is_integer
from skimgfund._core.rows import RowEstimator, Source
from skimgfund._core.state import atomic
from skimgfund.subspace._decomposition import Decomposition
from skimgfund.subspace._principal import Scatter, Wanted, count_wanted, degrees_of_freedom

_BYTES_AT_ONCE = 2**31
_PARTS_IN_MEMORY = 4  # Merging copies a part, and may copy it again as float64.
# What a fit in parts carries on beyond the components asked for. With these, the eigenvalues of the ORL faces
# stay within 2% of the exact ones; see the benchmarks.
_SPARES_BEYOND_DOUBLE = 16
_SHARE_OF_THE_REST_DROPPED = 1 / 8


class PrincipalFit(RowEstimator):
    """The fitted state of `Eigenfaces`, and the methods that change it."""

    n_components: Wanted
    center: bool
    batch_size: int | None

    mean_: np.ndarray
    components_: np.ndarray
    singular_values_: np.ndarray
    spare_rows_: np.ndarray  # further components, each times its singular value, that `partial_fit` carries on
    total_variance_: float
    n_samples_: int
    centered_: bool

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean and the components.

        Parameters
        ----------
        X : collection of images of one size, or a table
            The training samples.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        source = self._source(X, reset=True)
        self._check_sample_count(len(source))
        length = self._samples_at_once(source)
        for rows in self._chunks(source, length, learn=True):
            self._learn(rows, in_parts=length < len(source))
        return self._checked_for_variance()

    def _samples_at_once(self, source: Source) -> int:
        if self.batch_size is not None:
            return self.batch_size
        n_that_fit = max(_BYTES_AT_ONCE // (4 * self.n_features_in_), 2)
        # With all components wanted, the model is as large as the samples, and parts would save nothing.
        if n_that_fit >= len(source) or self.n_components is None or self._batch(source).images.path(0) is None:
            return len(source)
        warnings.warn(
            f"The pixels of {len(source):,} files would take more than {_BYTES_AT_ONCE / 2**30:g} GiB, so the "
            "components are learnt in parts and are approximate. Set batch_size to accept that, or "
            f"batch_size={len(source)} for an exact fit.",
            stacklevel=4,
        )
        return max(n_that_fit // _PARTS_IN_MEMORY, 2)

    def _check_sample_count(self, n_samples: int) -> None:
        if self.center and n_samples < 2:
            raise ValueError("Principal components need at least two images; got 1 sample.")
        most = min(n_samples, self.n_features_in_)
        if is_integer(self.n_components) and self.n_components > most:  # type: ignore[operator]
            raise ValueError(
                f"n_components={self.n_components} is more than min(n_samples={n_samples}, "
                f"n_features={self.n_features_in_})."
            )

    def _checked_for_variance(self) -> Self:
        if self.n_components_ == 0:
            raise ValueError("The samples are all the same, so they have no variance and no components.")
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Update the model with more samples.

        The mean and the total variance stay exact. Spare components are carried from call to call, which
        keeps the rest close to what `fit` gives on all of the samples.

        Parameters
        ----------
        X : collection of images of one size, or a table
            One or more further samples.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        source = self._source(X, reset=not hasattr(self, "components_"))
        for rows in self._chunks(source, self.batch_size, learn=True):
            self._learn(rows, in_parts=True)
        return self

    def _learn(self, rows: np.ndarray, in_parts: bool) -> None:
        scatter = Scatter.of(rows, center=bool(self.center))
        if hasattr(self, "components_"):
            scatter = self._earlier_scatter().merged(scatter)
        found = scatter.decomposed(_with_spares(self.n_components) if in_parts else self.n_components)
        n_kept = count_wanted(found.variances, found.total_variance, self.n_components)
        self._adopt(found.truncated(n_kept), scatter.centered)
        self.n_samples_ = scatter.n_samples
        spare_lengths = np.sqrt(found.variances[n_kept:] * found.degrees_of_freedom).astype(found.axes.dtype)
        self.spare_rows_ = spare_lengths[:, np.newaxis] * found.axes[n_kept:]

    def _earlier_scatter(self) -> Scatter:
        """Stand in for the samples seen so far by a few rows with nearly the same scatter."""
        if bool(self.center) != self.centered_:
            raise ValueError("center was changed after the first samples were learnt. Begin again with fit.")
        kept_rows = self.singular_values_[:, np.newaxis] * self.components_
        rows = np.concatenate([kept_rows, self.spare_rows_], dtype=self.components_.dtype)
        total = self.total_variance_ * degrees_of_freedom(self.n_samples_, self.centered_)
        return Scatter(rows, self.mean_, total, self.n_samples_, self.centered_)

    def _adopt(self, decomposition: Decomposition, centered: bool) -> None:
        self.mean_ = decomposition.mean
        self.components_ = decomposition.axes
        self.n_components_ = len(decomposition.axes)
        self.explained_variance_ = decomposition.variances
        self.explained_variance_ratio_ = decomposition.variances / (decomposition.total_variance or 1)
        self.singular_values_ = np.sqrt(decomposition.variances * decomposition.degrees_of_freedom)
        self.noise_variance_ = decomposition.noise_variance
        self.total_variance_ = decomposition.total_variance
        self.centered_ = centered

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"centered_": True} if version < 2 and "components_" in state else state


def _with_spares(wanted: Wanted) -> Wanted:
    """Return what to keep between parts, as an axis that is weak so far may become a leading one."""
    if wanted is None:
        return None
    if is_integer(wanted):
        return 2 * wanted + _SPARES_BEYOND_DOUBLE
    return 1 - (1 - wanted) * _SHARE_OF_THE_REST_DROPPED
