"""Learning when to reject, from people who are held out of the training set in turn."""

from collections.abc import Iterator

import numpy as np

from skimgfund.subspace import Eigenfaces

MIN_PEOPLE = 4
_MAX_FOLDS = 10
_FACE_COMPONENTS = 20
# Taking a face for something else is the worse mistake, as a stranger is turned away in any case.
_FACE_QUANTILE, _FACE_MARGIN = 0.99, 1.1


def held_out_people(codes: np.ndarray, max_folds: int = _MAX_FOLDS) -> Iterator[np.ndarray]:
    """Yield masks of the samples of some of the people, so that each person is held out once."""
    n_folds = min(codes.max() + 1, max_folds)
    for fold in range(n_folds):
        yield codes % n_folds == fold


def check_enough_to_calibrate(codes: np.ndarray, false_accept_rate: float) -> None:
    """Refuse a training set that cannot show what a stranger looks like at this rate."""
    if codes.max() + 1 < MIN_PEOPLE:
        raise ValueError(
            f"false_accept_rate is learnt by holding people out, which needs at least {MIN_PEOPLE} people; got "
            f"{codes.max() + 1}. Enrol more, or set threshold instead."
        )
    if false_accept_rate * (len(codes) + 1) < 1:
        raise ValueError(
            f"false_accept_rate={false_accept_rate} cannot be measured on {len(codes)} images: it needs at least "
            f"{int(np.ceil(1 / false_accept_rate)) - 1}. Add images, raise the rate, or set threshold instead."
        )


def acceptance_threshold(stranger_distances: np.ndarray, false_accept_rate: float, growth: float) -> float:
    """Return the distance within which that share of strangers fall, once the gallery is `growth` times larger.

    Each further person is another chance of a false match, so the rate asked of the measured gallery is lower.
    """
    rate = 1 - (1 - false_accept_rate) ** (1 / growth)
    return float(np.quantile(stranger_distances, rate, method="weibull"))


def fit_face_space(rows: np.ndarray) -> Eigenfaces:
    """Fit the few components from which a face, anybody's, does not lie far. The rows are overwritten."""
    return Eigenfaces(max(min(_FACE_COMPONENTS, len(rows) // 2, rows.shape[1] // 2), 1))._fit_rows(rows)


def face_distances(face_space: Eigenfaces, rows: np.ndarray) -> np.ndarray:
    """Return each row's distance from face space. The rows are overwritten."""
    return np.sqrt(face_space._split(rows)[1])


def learn_face_threshold(rows: np.ndarray, codes: np.ndarray) -> float:
    """Return a distance from face space that the faces of unseen people hardly ever pass."""
    distances = [face_distances(fit_face_space(rows[~held]), rows[held]) for held in held_out_people(codes, 5)]
    rounding = 1e-5 * float(np.linalg.norm(rows[0]))
    return _FACE_MARGIN * float(np.quantile(np.concatenate(distances), _FACE_QUANTILE)) + rounding
