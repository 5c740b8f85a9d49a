"""Putting linked images together, and telling which links to believe.

A narrow overlap may hold one nucleus and nothing else. That is too little to pass the test of agreement, so the
other images must bear such a link out.
"""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree, distance

from skimgfund._core.geometry import apply_matrix, center_of

# These were chosen on tiles of nuclei.
_CLOSED = 1.5  # pixels by which a loop may miss
_SAME_SPOT = 0.1  # of an image's side
_SAME_STEP = 0.02  # of its length, by which a stage may miss a step


class Link(NamedTuple):
    """Two images that overlap."""

    matrix: np.ndarray  # from the first to the second, scaled to a determinant of 1, so that depths keep their sign
    model: str
    support: float
    points: np.ndarray  # in the first, spread as the evidence is
    is_sure: bool = True  # whether it passed the test of agreement by itself


Links = dict[tuple[int, int], Link]
Shapes = list[tuple[int, ...]]


def link_errors(link: Link, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix between two placed images, and how far from it the link puts its points (n, 2)."""
    between = second @ np.linalg.inv(first)
    return between, apply_matrix(link.matrix, link.points) - apply_matrix(between, link.points)


def mean_error(pair: tuple[int, int], link: Link, matrices: np.ndarray) -> float:
    """Return by how many pixels a link differs from the matrices that place its images."""
    return float(np.hypot(*link_errors(link, *matrices[list(pair)])[1].T).mean())


def _graph(ends: np.ndarray, n_nodes: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(ends)), ends.T.astype(np.int32)), (n_nodes, n_nodes))


def _ends(links: Links) -> np.ndarray:
    return np.array(list(links), int).reshape(-1, 2)


def groups_of(links: Links, n_images: int) -> np.ndarray:
    """Give each image the number of the connected group that it is in. All are 0 if there is only one."""
    return csgraph.connected_components(_graph(_ends(links), n_images), directed=False)[1]


def assemble(links: Links, shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """Join the images by the best links first, as in Kruskal (1956), but by no unsure one that would pile them up.

    Return the matrices (n, 3, 3) from the plane of each image's group to it, and the groups.
    """
    to_plane = np.tile(np.eye(3), (len(shapes), 1, 1))
    places = np.array([center_of(shape) for shape in shapes])
    groups = np.arange(len(shapes))
    for (first, second), link in sorted(links.items(), key=lambda item: -item[1].support):
        if groups[first] == groups[second]:
            continue
        theirs = np.flatnonzero(groups == groups[second])
        move = to_plane[first] @ np.linalg.inv(to_plane[second] @ link.matrix)
        moved = apply_matrix(move, places[theirs])
        if not link.is_sure:
            step = np.linalg.norm(moved[theirs == second] - places[first])
            if distance.cdist(moved, places[groups == groups[first]]).min() < step / 2:
                continue
        to_plane[theirs] = move @ to_plane[theirs]
        places[theirs] = moved
        groups[theirs] = groups[first]
    return np.linalg.inv(to_plane), groups


def _independent(links: Links, shapes: Shapes) -> Links:
    """Leave out the unsure links that rest on the same spot as another: one nucleus may lie in three images."""
    spots: defaultdict[int, list[np.ndarray]] = defaultdict(list)
    kept = {}
    for (first, second), link in links.items():
        if not link.is_sure:
            here = np.median(link.points, axis=0)
            places = {first: here, second: apply_matrix(link.matrix, here[np.newaxis])[0]}
            gaps = [math.dist(place, spot) for image, place in places.items() for spot in spots[image]]
            if min(gaps, default=math.inf) < _SAME_SPOT * min(shapes[first]):
                continue
            for image, place in places.items():
                spots[image].append(place)
        kept[first, second] = link
    return kept


def _in_loops(links: Links, n_images: int) -> set[tuple[int, int]]:
    """Return the pairs whose links are part of a loop.

    With each link made one-way by a depth-first search, only their ends still reach each other (Robbins, 1939).
    """
    ends = _ends(links)
    # One more node leads to an image of each group, so that one search visits all.
    entries = [(n_images, image) for image in np.unique(groups_of(links, n_images), return_index=True)[1]]
    order, parents = csgraph.depth_first_order(
        _graph(np.vstack([ends, entries]), n_images + 1), n_images, directed=False
    )
    early, late = order[np.sort(order.argsort()[ends], axis=1)].T
    one_way = np.where(parents[late] == early, [early, late], [late, early]).T
    parts = csgraph.connected_components(_graph(one_way, n_images), connection="strong")[1]
    return set(itertools.compress(links, parts[early] == parts[late]))


def _repeat_a_step(links: Links, is_known: np.ndarray, shapes: Shapes) -> np.ndarray:
    """Tell which links move the middle of their image as one of the known ones does, or the opposite way."""
    middles = np.array([[center_of(shapes[first])] for first, _ in links])
    steps = (apply_matrix(np.array([link.matrix for link in links.values()]), middles) - middles)[:, 0]
    misses, _ = KDTree(np.vstack([steps[is_known], -steps[is_known]])).query(steps)
    return misses <= _SAME_STEP * np.linalg.norm(steps, axis=1)


def confirmed(links: Links, shapes: Shapes) -> Links:
    """Return the links that are sure, or part of a loop that closes, or the same step of a stage as one of those."""
    while links:
        matrices, groups = assemble(links, shapes)
        kept = {
            pair: link
            for pair, link in links.items()
            if link.is_sure or (groups[pair[0]] == groups[pair[1]] and mean_error(pair, link, matrices) < _CLOSED)
        }
        looped = _in_loops(_independent(kept, shapes), len(shapes))
        is_known = np.array([link.is_sure or pair in looped for pair, link in kept.items()])
        doubtful = set(itertools.compress(kept, ~_repeat_a_step(kept, is_known, shapes)))
        if not doubtful:
            return kept
        # A false link may have kept true ones out.
        links = {pair: link for pair, link in links.items() if pair not in doubtful}
    return {}


def chain(links: Links, shapes: Shapes) -> np.ndarray:
    """Return matrices (n, 3, 3) from one image of the largest group to its others, and NaN for the rest."""
    matrices, groups = assemble(links, shapes)
    sizes = np.bincount(groups)[groups]
    matrices[groups != groups[sizes.argmax()]] = np.nan
    return matrices
