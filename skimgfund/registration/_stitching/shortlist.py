"""Guessing which images overlap, without looking at every pair. The likeliest pairs come first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from skimgfund._core.filters import smooth
from skimgfund._core.neighbors import build_index, nearest
from skimgfund._core.threads import run_strips, run_tasks, streamed
from skimgfund.registration._fit import Start
from skimgfund.registration._pyramid import shift_between
from skimgfund.registration._stitching.similarity import fill_correlations
from skimgfund.registration._views import Views

Pairs = list[tuple[int, int]]
Planes = Sequence[np.ndarray]

# These were chosen on tiles of photographs, blood smears, nuclei and stars. Lengths are in pixels of the copies.
_SHADING_SIGMA = 2.0
_PEAK_WINDOW = 9
_ALONG = np.arange(-32, 33, 4)  # A strip is long enough to take in the things around its peak,
_ACROSS = np.arange(-3, 4, 3)  # and thin enough to fit in an overlap of a twentieth.
_RIM = 1 / 8  # of an image's side. Every overlap has a part there.
_N_RIVALS = 2  # So many other shifts are tried too,
_RIVAL = 0.8  # if they reach this share of the best one's correlation,
_DISTINCT = 3  # and lie further from it than this.
_BUCKET = 2048  # rows that are searched together
_N_NEIGHBORS = 2
_FEWEST_VOTES = 3
_PARTNERS = 4  # of each image, as a tile has in a grid


def _buckets(rows: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve a set of rows across random directions until the parts are small (Dasgupta and Freund, 2008)."""
    if len(members) <= _BUCKET:
        yield members
        return
    first, second = rows[random.choice(members, 2)]
    order = np.einsum("ij,j->i", rows[members], first - second).argsort(kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _buckets(rows, half, random)


def _similar_rows(rows: np.ndarray, is_query: np.ndarray, seed: int, n_threads: int) -> np.ndarray:
    """Pair some rows with their nearest, approximately and in time n log n. Return sorted positions (n, 2)."""
    if len(rows) <= _N_NEIGHBORS:
        return np.empty((0, 2), int)
    buckets = list(_buckets(rows, np.arange(len(rows)), np.random.default_rng(seed)))

    def search(number: int) -> np.ndarray:
        members = buckets[number]
        queries = members[is_query[members]]
        _, neighbors = nearest(build_index(rows[members], "euclidean"), rows[queries], _N_NEIGHBORS + 1, 1)
        return np.column_stack([queries.repeat(_N_NEIGHBORS + 1), members[neighbors].ravel()])

    return np.sort(np.concatenate(run_tasks(search, len(buckets), n_threads)), axis=1)


def _owners(tables: Planes) -> np.ndarray:
    """Return the number of the table that each row is from, once they are joined."""
    return np.concatenate([np.full(len(table), number) for number, table in enumerate(tables)])


def _keys(pairs: np.ndarray) -> np.ndarray:
    """Return one number for each pair (n, 2), which sorts as the pairs do."""
    return pairs @ np.array([2**32, 1], np.int64)


def _best_partners(pairs: np.ndarray, scores: np.ndarray) -> list[int]:
    """Return the position of each pair's best score, if that is among the best few of either of its images."""
    order = np.argsort(-scores, kind="stable")
    _, firsts = np.unique(_keys(pairs[order]), return_index=True)
    best = order[np.sort(firsts)]
    counts: Counter[int] = Counter()
    kept = []
    for position, (first, second) in zip(best.tolist(), pairs[best].tolist(), strict=True):
        if min(counts[first], counts[second]) < _PARTNERS:
            kept.append(position)
        counts[first] += 1
        counts[second] += 1
    return kept


def by_keypoints(images: list[Views], groups: np.ndarray, n_threads: int) -> Pairs:
    """List the pairs from different groups that share the most descriptors: views that are turned, scaled or tilted."""
    tables = run_tasks(lambda number: images[number].quick().descriptors, len(images), n_threads)
    owners = _owners(tables)
    pairs = owners[_similar_rows(np.concatenate(tables), np.ones(len(owners), bool), 0, n_threads)]
    pairs, votes = np.unique(pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]], axis=0, return_counts=True)
    return [(int(pairs[k, 0]), int(pairs[k, 1])) for k in _best_partners(pairs, votes) if votes[k] >= _FEWEST_VOTES]


def _detail_and_peaks(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the detail of a level's plane inside its border, and the places (n, 2) of its extremes."""
    inner = np.ascontiguousarray(plane[1:-1, 1:-1])
    detail = inner - smooth(inner, _SHADING_SIGMA)
    heights = np.abs(detail)
    is_peak = (heights == ndimage.maximum_filter(heights, _PEAK_WINDOW)) & (heights > heights.std())
    margin = _ACROSS[-1]
    return detail, np.argwhere(is_peak[margin:-margin, margin:-margin]) + margin


def _upright_strips(detail: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a tall strip of unit length around each peak, and whether it lies in the left or the right rim."""
    padded = np.pad(detail, [(_ALONG[-1], _ALONG[-1]), (0, 0)])
    rows, cols = peaks.T[..., np.newaxis, np.newaxis]
    strips = padded[rows + _ALONG[-1] + _ALONG[:, np.newaxis], cols + _ACROSS].reshape(-1, _ALONG.size * _ACROSS.size)
    is_in_rim = np.abs(peaks[:, 1] / detail.shape[1] - 0.5) > 0.5 - _RIM
    return strips / np.linalg.norm(strips, axis=1, keepdims=True), is_in_rim


def _guesses(details: Planes, peaks: Planes, groups: np.ndarray, seed: int, n_threads: int) -> np.ndarray:
    """Return a row for each two strips of different groups that look alike: their planes, and the shift; sorted."""
    owners = _owners(peaks)
    is_apart = groups[owners] != np.bincount(groups).argmax()  # The largest group need only be found.
    found = []
    for axes in ([0, 1], [1, 0]):
        tables = (
            _upright_strips(detail.transpose(axes), at[:, axes]) for detail, at in zip(details, peaks, strict=True)
        )
        strips, is_in_rim = map(np.concatenate, zip(*tables, strict=True))
        found.append(_similar_rows(strips, is_in_rim & is_apart, seed, n_threads))
    first, second = np.concatenate(found).T
    places = np.concatenate(peaks)
    guesses = np.column_stack([owners[first], owners[second], places[second] - places[first]])
    return np.unique(guesses[groups[owners[first]] != groups[owners[second]]], axis=0)


def _correlations(details: Planes, guesses: np.ndarray, n_threads: int) -> np.ndarray:
    values = np.concatenate([detail.ravel() for detail in details])
    offsets = np.cumsum([0] + [detail.size for detail in details[:-1]])
    layout = np.column_stack([offsets, [detail.shape for detail in details]])
    out = np.empty(len(guesses))
    task = partial(fill_correlations, values, layout, np.ascontiguousarray(guesses), out)
    run_strips(task, len(guesses), n_threads, streamed(len(guesses) * details[0].size))
    return out


def by_strips(
    images: list[Views], groups: np.ndarray, n_pixels: int, seed: int, n_threads: int
) -> dict[tuple[int, int], list[Start]]:
    """Return pairs from different groups that may be shifted against each other, and starts for each.

    One nucleus or star looks like any other, but a long strip through it does not. In copies of about `n_pixels`, two
    strips that look alike suggest a shift, and the correlation of the whole overlap ranks the suggestions.
    """
    numbers = [number for number, views in enumerate(images) if views.pyramid().levels]
    if not numbers:
        return {}
    pyramids = [images[number].pyramid() for number in numbers]
    spacing = math.sqrt(np.median([math.prod(pyramid.shape) for pyramid in pyramids]) / n_pixels)
    levels = [pyramid.levels[pyramid.nearest(spacing)] for pyramid in pyramids]
    details, peaks = zip(*run_tasks(lambda k: _detail_and_peaks(levels[k].plane), len(levels), n_threads), strict=True)
    guesses = _guesses(details, peaks, groups[numbers], seed, n_threads)
    correlations = _correlations(details, guesses, n_threads)
    keys = _keys(guesses[:, :2])
    starts = {}
    for best in _best_partners(guesses[:, :2], correlations):
        # A pattern that fits in several places must be seen to do so.
        others = np.arange(*keys.searchsorted([keys[best], keys[best] + 1]))
        is_distinct = np.abs(guesses[others] - guesses[best]).max(axis=1) > _DISTINCT
        rivals = others[is_distinct & (correlations[others] > _RIVAL * correlations[best])]
        widest = rivals[np.abs(guesses[rivals, 2:]).sum(axis=1).argsort()[:_N_RIVALS]]
        first, second = guesses[best, :2]
        ours, theirs = levels[first], levels[second]
        starts[numbers[first], numbers[second]] = [
            Start(shift_between(ours, theirs, *guesses[k, 2:]), ours.spacing) for k in (best, *widest)
        ]
    return starts
