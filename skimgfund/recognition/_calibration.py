"""Learning when to reject, from people who are held out of the training set in turn."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import median_abs_deviation
from sklearn.metrics import pairwise_distances_chunked

from skimgfund.subspace import Decomposition, decompose

MIN_PEOPLE = 4
STRANGER_FOLDS = 10

_FACE_FOLDS = 5
_FACE_COMPONENTS = 20
# Taking a face for something else is the worse mistake, as a stranger is turned away in any case.
_FACE_QUANTILE = 0.99
_FACE_MARGIN = 1.1
_FAR_OUT = 3.0  # Tukey's outer fence, in interquartile ranges above the third quartile
_ROUNDING = 1e-5

# Two pictures are copies if they are this much closer than the usual nearest stranger. A person's own pictures
# are at about 0.7 on ORL.
_COPY_RATIO = 0.2
# These two catch most planted errors in ORL, Yale B and news photographs, and pass nearly all true labels.
_WRONG_MARGIN = 0.55
_LOW_QUANTILE = 0.25
_PICTURE_FOLDS = 4
_MEGABYTES = 32


def held_out_people(codes: np.ndarray, max_folds: int) -> Iterator[np.ndarray]:
    """Yield masks of the samples of some of the people, so that each person is held out once."""
    people, ranks = np.unique(codes, return_inverse=True)
    n_folds = min(len(people), max_folds)
    for fold in range(n_folds):
        yield ranks % n_folds == fold


def can_calibrate(n_people: int, n_images: int, false_accept_rate: float) -> bool:
    """Tell whether a training set can show what a stranger looks like at this rate."""
    return n_people >= MIN_PEOPLE and false_accept_rate * (n_images + 1) >= 1


def check_enough_to_calibrate(n_people: int, n_images: int, false_accept_rate: float) -> None:
    """Refuse a training set that cannot show what a stranger looks like at this rate."""
    if n_people < MIN_PEOPLE:
        raise ValueError(
            f"false_accept_rate is learnt by holding people out, which needs at least {MIN_PEOPLE} people; got "
            f"{n_people}. Enrol more, or set threshold instead."
        )
    if not can_calibrate(n_people, n_images, false_accept_rate):
        raise ValueError(
            f"false_accept_rate={false_accept_rate} cannot be measured on {n_images} images: it needs at least "
            f"{int(np.ceil(1 / false_accept_rate)) - 1}. Add images, raise the rate, or set threshold instead."
        )


def held_out_pictures(codes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield masks of some of each person's samples. A person with only one is never held out."""
    ranks = np.argsort(np.argsort(codes, kind="stable"))
    has_others = np.bincount(codes)[codes] > 1
    for fold in range(_PICTURE_FOLDS):
        held = has_others & (ranks % _PICTURE_FOLDS == fold)
        if held.any():
            yield held


def nearest_own_and_other(
    queries: np.ndarray, query_codes: np.ndarray, gallery: np.ndarray, gallery_codes: np.ndarray, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's distance to the nearest picture of its own person, and to that of another."""

    def reduce(distances: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        is_own = query_codes[start : start + len(distances), np.newaxis] == gallery_codes
        return np.where(is_own, distances, np.inf).min(axis=1), np.where(is_own, np.inf, distances).min(axis=1)

    chunks = pairwise_distances_chunked(queries, gallery, reduce_func=reduce, metric=metric, working_memory=_MEGABYTES)
    own, other = zip(*chunks, strict=True)
    return np.concatenate(own), np.concatenate(other)


def find_copies(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Mark the samples that also appear under another name."""
    _, other = nearest_own_and_other(rows, codes, rows, codes, "euclidean")
    # Two nearly black pictures are close as well, but not beside their own contrast.
    return other <= _COPY_RATIO * np.minimum(np.median(other), _contrasts(rows))


def find_wrong_labels(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Mark the samples that are clearly nearer to another person than to their own, where the opposite is the rule."""
    is_wrong = np.zeros(len(own), bool)
    is_judged = (own > 0) & (other > 0)
    if not is_judged.any():
        return is_wrong
    own = own[is_judged]
    other = other[is_judged]
    margins = np.log(other / own)
    usual = np.median(margins)
    if usual > median_abs_deviation(margins, scale="normal"):
        # A wrong label swaps the two distances, so its supposed person is as far off as a stranger.
        is_stranger = own > np.quantile(other, _LOW_QUANTILE)
        is_wrong[is_judged] = is_stranger & (margins < -_WRONG_MARGIN * usual)
    return is_wrong


def _contrasts(rows: np.ndarray) -> np.ndarray:
    return rows.std(axis=1) * np.sqrt(rows.shape[1])


def acceptance_threshold(stranger_distances: np.ndarray, false_accept_rate: float, n_people: int) -> float:
    """Return the distance within which that share of strangers fall, in a gallery of `n_people`.

    The second column tells how many people each distance was measured against. Each further person is another chance
    of a false match, so the rate asked of a smaller gallery is lower.
    """
    distances, n_measured = stranger_distances.T
    rate = 1 - (1 - false_accept_rate) ** (n_measured.mean() / n_people)
    return float(np.quantile(distances, rate, method="weibull"))


def fit_face_space(rows: np.ndarray) -> Decomposition:
    """Find the few components from which a face, anybody's, does not lie far."""
    count = min(_FACE_COMPONENTS, len(rows) // 2, rows.shape[1] // 2)
    return decompose(rows, max(count, 1))


def face_distances(face_space: Decomposition, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's distance from face space: as it is, and as a share of the row's own contrast.

    A pale, smooth picture of anything is near to face space in plain distance. Only the share gives it away.
    """
    distances = np.sqrt(face_space.residuals(rows))
    return distances, distances / np.maximum(_contrasts(rows), _ROUNDING * distances + np.finfo(float).tiny)


def _upper_limit(values: np.ndarray) -> float:
    """Return a value that few pass. The fence keeps a few odd pictures, as with sunglasses, from setting it."""
    first, third, high = np.quantile(values, [0.25, 0.75, _FACE_QUANTILE])
    return _FACE_MARGIN * float(min(high, third + _FAR_OUT * (third - first)))


def learn_face_limits(rows: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """Return limits on the two `face_distances` that the faces of unseen people hardly ever pass."""
    distances = np.empty(len(rows))
    shares = np.empty(len(rows))
    for held in held_out_people(codes, _FACE_FOLDS):
        distances[held], shares[held] = face_distances(fit_face_space(rows[~held]), rows[held])
    rounding = _ROUNDING * float(np.linalg.norm(rows[0]))
    return _upper_limit(distances) + rounding, _upper_limit(shares) + _ROUNDING
