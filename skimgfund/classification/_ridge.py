"""Ridge regression on class indicators, in its dual form, with the scores that held-out samples would get.

Rows are centred. With `K` their inner products, scaled to a mean diagonal of 1, the dual coefficients solve
`(K + 1 + alpha * I) dual = indicators`, where the added 1 stands for the intercept.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from skimgfund.classification._copies import copies_of

_MOST_FOLDS = 10
_LARGEST_FOLD = 5000  # Ample to calibrate on. It keeps the search for the fold's copies linear in the samples.
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples spread evenly modulo 1.
_DEFLATED_AXES = 100
_TOLERANCE = 1e-2  # of the iterative solver, relative; far below the noise in the scores
_MOST_ITERATIONS = 1000


class Solution(NamedTuple):
    """The dual coefficients from all samples, and the scores of some samples by models that did not see them."""

    dual: np.ndarray  # (n_samples, n_classes)
    held_out: np.ndarray  # indices
    scores: np.ndarray  # (len(held_out), n_classes)


def ranks_in_class(codes: np.ndarray) -> np.ndarray:
    """Return how many earlier samples have each sample's class."""
    order = np.argsort(codes, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def make_folds(codes: np.ndarray, firsts: np.ndarray) -> list[np.ndarray]:
    """Deal each class out evenly, in runs, so that shots of one burst mostly stay together.

    Leaving out single samples would put each one's own class at a disadvantage, the more so the smaller the class.
    Each sample goes with its first copy, whose index is in `firsts`. A class's only sample is never held out.
    """
    originals, original_of = np.unique(firsts, return_inverse=True)
    codes = codes[originals]
    sizes = np.bincount(codes)[codes]
    n_folds = min(sizes.max(), _MOST_FOLDS)
    stagger = (codes + 1) * _GOLDEN_RATIO % 1  # so that the small classes do not all fall in the same folds
    numbers = ((ranks_in_class(codes) + stagger) / sizes * n_folds).astype(int)
    return [np.flatnonzero(((numbers == number) & (sizes > 1))[original_of]) for number in range(n_folds)]


def _fold_of_every_class(codes: np.ndarray) -> np.ndarray:
    """Return the first run of each class that has more than one sample. Any one fold may lack the rare ones."""
    sizes = np.bincount(codes)[codes]
    n_folds = max(_MOST_FOLDS, len(codes) // _LARGEST_FOLD)
    return np.flatnonzero((ranks_in_class(codes) * n_folds < sizes) & (sizes > 1))


def _indicators(codes: np.ndarray, n_classes: int, dtype: np.dtype) -> np.ndarray:
    return (codes[:, np.newaxis] == np.arange(n_classes)).astype(dtype)


def solve_exactly(
    products: np.ndarray, codes: np.ndarray, n_classes: int, alpha: float, folds: list[np.ndarray]
) -> Solution:
    """Solve from `K`. One inverse gives every fold's held-out scores in closed form, as it does leave-one-out's."""
    indicators = _indicators(codes, n_classes, products.dtype)
    system = products + 1
    system[np.diag_indices_from(system)] += alpha
    inverse = np.linalg.inv(system)
    dual = inverse @ indicators
    scores = [indicators[fold] - np.linalg.solve(inverse[np.ix_(fold, fold)], dual[fold]) for fold in folds]
    return Solution(dual, np.concatenate(folds), np.concatenate(scores))


def _deflation(rows: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the system's strongest axes, and the share to take off each to bring it down to the weakest of them.

    Conjugate gradients need far fewer steps without the few large eigenvalues that image features have.
    """
    axes, singular_values, _ = randomized_svd(rows, min(_DEFLATED_AXES, *rows.shape), n_iter=1, random_state=0)
    eigenvalues = singular_values**2 + alpha
    shares = 1 - eigenvalues[-1] / eigenvalues
    # The intercept adds the constant axis, which is orthogonal to the others since the rows are centred.
    constant = np.full(len(rows), len(rows) ** -0.5)
    constant_share = max(1 - eigenvalues[-1] / (len(rows) + alpha), 0)
    return np.column_stack([axes, constant]), np.append(shares, constant_share)[:, np.newaxis]


def solve_iteratively(rows: np.ndarray, codes: np.ndarray, n_classes: int, alpha: float, n_threads: int) -> Solution:
    """Solve by conjugate gradients, never forming `K = rows @ rows.T`. One fold is held out, with its copies."""
    indicators = _indicators(codes, n_classes, rows.dtype)
    axes, shares = _deflation(rows, alpha)

    def scores_of(dual: np.ndarray) -> np.ndarray:
        return rows @ (dual.T @ rows).T + dual.sum(axis=0)

    def solve(in_training: np.ndarray, start: np.ndarray) -> np.ndarray:
        def apply_system(values: np.ndarray) -> np.ndarray:
            dual = values.reshape(indicators.shape)
            return (in_training * scores_of(dual) + alpha * dual).ravel()

        def deflate(values: np.ndarray) -> np.ndarray:
            residuals = values.reshape(indicators.shape)
            return (in_training * (residuals - axes @ (shares * (axes.T @ residuals)))).astype(rows.dtype).ravel()

        shape = (indicators.size, indicators.size)
        system = LinearOperator(shape, apply_system, dtype=rows.dtype)
        preconditioner = LinearOperator(shape, deflate, dtype=rows.dtype)
        targets = (in_training * indicators).ravel()
        dual, unfinished = cg(
            system, targets, start.ravel(), rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS, M=preconditioner
        )
        if unfinished:
            message = f"Ridge regression did not converge at alpha={alpha:g}. Raise alpha, or standardise the features."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return dual.reshape(indicators.shape)

    held_out = _fold_of_every_class(codes)
    in_training = np.ones((len(rows), 1), rows.dtype)
    in_training[copies_of(held_out, rows, codes, n_threads)] = 0
    partial_dual = solve(in_training, np.zeros_like(indicators))
    dual = solve(np.ones_like(in_training), partial_dual)
    return Solution(dual, held_out, scores_of(partial_dual)[held_out])
