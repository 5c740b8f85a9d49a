"""Finding the pairs of images that overlap, and the matrix of each."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from skimgfund._core.geometry import apply_matrix, corners_of
from skimgfund._core.threads import run_tasks
from skimgfund.registration._attempts import Settings, best_fit, keypoint_starts, register
from skimgfund.registration._fit import Fit, Pair, Start
from skimgfund.registration._refinement import weigh
from skimgfund.registration._stitching import shortlist
from skimgfund.registration._stitching.layout import Link, Links, Shapes, assemble, confirmed, groups_of
from skimgfund.registration._views import Views

_MOST_PIXELS = 2**17  # of an overlap that are compared; more would gain a few hundredths of a pixel
# Shares of an image's area. A smaller overlap is a corner, which agrees by chance too often, and a larger one has no
# excuse for lacking support.
_LEAST_OVERLAP = 0.03
_NARROW = 0.4
_POINTS = 32  # that stand for a link's cells
_MOST_PREDICTED = 6  # partners of one image, which in a slowly drifting series overlaps all others
_PREDICTION_ERROR = 0.02  # of an image's side
# Pixels in the copies of each search for strips. The coarse one sees through noise, and the last finds what the first,
# which is approximate, missed.
_STRIP_SEARCHES = (2**16, 2**14, 2**16)


def _link(fit: Fit, shape: tuple[int, ...]) -> Link | None:
    """Make a link of a fit to an image of this shape."""
    is_sure = fit.agreement.is_accepted
    if not is_sure and not _LEAST_OVERLAP < fit.overlap.area / math.prod(shape) < _NARROW:
        return None
    evidence = weigh(fit.levels[0], fit.model)
    totals = np.sqrt(evidence.tensors.trace(axis1=1, axis2=2).clip(0)).cumsum()
    chosen = totals.searchsorted((np.arange(_POINTS) + 0.5) / _POINTS * totals[-1])
    # The cells of a narrow overlap may lie in one line, which would leave a hinge. So the points go to their corners.
    reach = fit.levels[0].grid.side * fit.spacing / 2
    points = evidence.points[chosen] + reach * np.resize([[-1, -1], [1, 1], [-1, 1], [1, -1]], (_POINTS, 2))
    return Link(fit.matrix / np.cbrt(np.linalg.det(fit.matrix)), fit.model, fit.agreement.support, points, is_sure)


def _predicted_pairs(links: Links, shapes: Shapes) -> Iterator[tuple[tuple[int, int], Start]]:
    """Yield some of the pairs that overlap if the links are true: for each image, large overlaps and small ones."""
    matrices, groups = assemble(links, shapes)
    inverses = np.linalg.inv(matrices)
    corners = apply_matrix(inverses, np.array([corners_of(shape) for shape in shapes]))
    lows = corners.min(axis=1)
    highs = corners.max(axis=1)
    for image, shape in enumerate(shapes):
        shared = (np.minimum(highs, highs[image]) - np.maximum(lows, lows[image])).clip(0).prod(axis=1)
        shared[groups != groups[image]] = shared[image] = 0
        others = np.flatnonzero(shared > _LEAST_OVERLAP * np.prod(highs[image] - lows[image]))
        others = others[shared[others].argsort()]
        spread = np.linspace(0, len(others) - 1, min(len(others), _MOST_PREDICTED)).round().astype(int)
        error = _PREDICTION_ERROR * math.sqrt(math.prod(shape))
        for other in others[spread].tolist():
            first, second = sorted((image, other))
            yield (first, second), Start(matrices[second] @ inverses[first], error)


def _from_starts(first: Views, second: Views, settings: Settings, starts: list[Start]) -> Fit | None:
    pair = Pair(first.pyramid(), second.pyramid(), 1, _MOST_PIXELS, takes_promising=True)
    return best_fit(pair, settings.model, [starts])


def _from_keypoints(first: Views, second: Views, settings: Settings) -> Fit | None:
    starts = keypoint_starts(first.quick(), second.quick(), first, second, settings)
    return _from_starts(first, second, settings, list(starts))


class _Search:
    """The links that have been found so far."""

    def __init__(self, images: list[Views], model: str, n_threads: int) -> None:
        self.images = images
        self.shapes = [views.shape for views in images]
        self.settings = Settings(model, tilted_views=False)
        self.n_threads = n_threads
        self.found: Links = {}
        self.groups = np.arange(len(images))  # by the confirmed links; all 0 once there is only one
        self.confirmed: Links = {}

    def add(self, methods: Mapping[tuple[int, int], Callable[..., Fit | None]]) -> None:
        """Register each of some pairs by its method, and then the other pairs that the links lay over each other."""
        if self._try(methods):
            predicted = dict(_predicted_pairs(self.found, self.shapes))
            self._try({pair: partial(_from_starts, starts=[predicted[pair]]) for pair in predicted.keys() - self.found})
            self.confirmed = confirmed(self.found, self.shapes)
            self.groups = groups_of(self.confirmed, len(self.images))

    def _try(self, methods: Mapping[tuple[int, int], Callable[..., Fit | None]]) -> bool:
        """Keep the better link of each pair, and tell whether any is new."""
        pairs = sorted(methods)

        def link(number: int) -> Link | None:
            first, second = pair = pairs[number]
            fit = methods[pair](self.images[first], self.images[second], self.settings)
            return fit and _link(fit, self.shapes[first])

        better = {
            pair: new
            for pair, new in zip(pairs, run_tasks(link, len(pairs), self.n_threads), strict=True)
            if new and (pair not in self.found or new.support > self.found[pair].support)
        }
        self.found |= better
        return bool(better)


def find_links(images: list[Views], model: str, n_threads: int) -> Links:
    """Link the images, in slower ways only while some are apart. No step tries more than a few pairs an image."""
    search = _Search(images, model, n_threads)
    shifted: shortlist.Pairs = []
    for seed, n_pixels in enumerate(_STRIP_SEARCHES):
        if search.groups.any():
            starts = shortlist.by_strips(images, search.groups, n_pixels, seed, n_threads)
            search.add({pair: partial(_from_starts, starts=starts[pair]) for pair in starts})
            shifted += starts
    if search.groups.any():
        turned = shortlist.by_keypoints(images, search.groups, n_threads)
        search.add(dict.fromkeys(turned, _from_keypoints))
        # The slowest searches are spent once on each group, with its likeliest partner.
        groups = search.groups
        apart = [pair for pair in turned + shifted if groups[pair[0]] != groups[pair[1]]]
        likeliest = {groups[image]: pair for pair in reversed(apart) for image in pair}
        search.add(dict.fromkeys(likeliest.values(), register))
    return search.confirmed
