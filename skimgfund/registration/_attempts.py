"""Registering one pair of images: quick starts first, and slower ones only while no fit is convincing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skimgfund._core.geometry import apply_matrix
from skimgfund.registration._consensus import find_consensus
from skimgfund.registration._correlation import shift_starts, turn_starts
from skimgfund.registration._fit import Fit, Pair, Start
from skimgfund.registration._matching import pair_rows
from skimgfund.registration._models import fit_model, linear_model
from skimgfund.registration._views import Features, Views, tilts

# Pixels in the copies that are correlated. The finer one finds narrow overlaps, and textures without large shapes.
_COARSE_PIXELS = 2**12
_FINE_PIXELS = 2**16
_FEWEST_KEYPOINTS = 7  # that any model needs. With fewer, an image is as good as blank.
# A strip that is this many times as long as it is wide is not turned or tilted: it would fill a huge canvas.
_LONGEST_STRIP = 16
# Two fits are distinct if they are this many pixels of the judged level apart. They are equally good, as on a
# chessboard, if the misfit of one is under so many times the other's, plus what interpolation leaves.
_DISTINCT = 2.0
_AS_GOOD = (1.5, 0.02)

Searches = Iterable[Iterable[Start]]


class Settings(NamedTuple):
    """The parameters of `ImageRegistration` that steer a fit."""

    model: str
    tolerance: float = 3.0
    ratio: float = 0.8
    tilted_views: bool = True
    seed: int = 0


class Matches(NamedTuple):
    """Matched keypoints of the reference and of the image, the surest first."""

    source: np.ndarray
    target: np.ndarray
    distances: np.ndarray


def match_features(ours: Features, theirs: Features, settings: Settings, n_threads: int) -> Matches:
    """Pair the keypoints of two views by their descriptors."""
    rows = pair_rows(ours.descriptors, theirs.descriptors, settings.ratio, n_threads)
    return Matches(ours.points[rows.a], theirs.points[rows.b], rows.distance)


def keypoint_starts(
    ours: Features, theirs: Features, reference: Views, image: Views, settings: Settings, polarity: int = 1
) -> Iterator[Start]:
    """Yield the matrix that most matches agree on, and then that of the others: the first may be a logo's."""
    source, target, _ = match_features(ours, theirs, settings, image.n_threads)
    tolerance = settings.tolerance / image.quick_zoom
    for _ in range(2):
        matrix, inliers = find_consensus(source, target, linear_model(settings.model), tolerance, seed=settings.seed)
        if not inliers.any():
            return
        if settings.model == "rigid":
            matrix = fit_model(source[inliers], target[inliers], "rigid")
        yield Start(matrix, settings.tolerance / reference.quick_zoom, polarity)
        source = source[~inliers]
        target = target[~inliers]


def _is_strip(views: Views) -> bool:
    return max(views.shape[:2]) > _LONGEST_STRIP * min(views.shape[:2])


def _quick_searches(reference: Views, image: Views, settings: Settings) -> Iterator[Iterator[Start]]:
    """Yield the searches that find nearly all pairs, the cheapest first. Each gives a few starts, or none."""
    yield shift_starts(reference.pyramid(), image.pyramid(), _COARSE_PIXELS)
    yield keypoint_starts(reference.quick(), image.quick(), reference, image, settings)
    yield shift_starts(reference.pyramid(), image.pyramid(), _FINE_PIXELS)


def _slow_searches(reference: Views, image: Views, settings: Settings) -> Iterator[Iterator[Start]]:
    yield keypoint_starts(reference.quick(), image.quick().negative(), reference, image, settings, -1)
    can_turn = settings.model != "translation" and not (_is_strip(reference) or _is_strip(image))
    if can_turn:
        yield turn_starts(reference.pyramid(), image.pyramid(), _COARSE_PIXELS)
    yield keypoint_starts(reference.close(), image.close(), reference, image, settings)
    can_tilt = can_turn and settings.tilted_views and settings.model in ("affine", "homography")
    if can_tilt and min(len(reference.quick().points), len(image.quick().points)) >= _FEWEST_KEYPOINTS:
        # Either image may be the one that was taken more nearly from the front.
        for tilt in tilts():
            yield keypoint_starts(reference.tilted(*tilt), image.quick(), reference, image, settings)
            yield keypoint_starts(reference.quick(), image.tilted(*tilt), reference, image, settings)


def _distance(fit: Fit, matrix: np.ndarray) -> float:
    """Return how many pixels of the reference lie between a fit and a matrix, on average over its overlap's corners."""
    outline = fit.overlap.outline
    gaps = apply_matrix(fit.matrix, outline) - apply_matrix(matrix, outline)
    return float(np.hypot(*gaps.T).mean()) / fit.overlap.zoom


def _is_ambiguous(best: Fit, other: Fit) -> bool:
    times, plus = _AS_GOOD
    is_rival = other.agreement.is_convincing if best.agreement.is_accepted else other.agreement.is_promising
    is_as_good = is_rival and other.agreement.misfit < times * best.agreement.misfit + plus
    return is_as_good and _distance(best, other.matrix) > _DISTINCT * best.spacing


def best_fit(pair: Pair, model: str, searches: Searches, last_resorts: Searches = ()) -> Fit | None:
    """Return the fit that agrees best, or None if none passes, or if two distinct ones are equally good.

    `searches` are run until a fit is convincing, and `last_resorts` only for as long as there is no fit at all.
    """
    fits: list[Fit] = []
    for starts in searches:
        fits += filter(None, (pair.check(start, model) for start in starts))
        if any(fit.agreement.is_convincing for fit in fits):
            break
    for starts in () if fits else last_resorts:
        fits += filter(None, (pair.check(start, model) for start in starts))
        if fits:
            break
    if not fits:
        return None
    best, *others = sorted(fits, key=lambda fit: -fit.agreement.support * (1 - fit.agreement.misfit))
    return None if any(_is_ambiguous(best, other) for other in others) else pair.finish(best)


def register(reference: Views, image: Views, settings: Settings) -> Fit | None:
    """Return the best fit that any search finds, or None."""
    pair = Pair(reference.pyramid(), image.pyramid(), image.n_threads)
    searches = _quick_searches(reference, image, settings)
    return best_fit(pair, settings.model, searches, _slow_searches(reference, image, settings))
