"""From pairs that may be copies to groups, and to the members of each that must be kept."""

import heapq
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from tqdm import tqdm

from skimgfund._core.geometry import apply_matrix
from skimgfund._core.threads import run_tasks
from skimgfund.retrieval._copies.candidates import Candidate
from skimgfund.retrieval._copies.fit import is_turned
from skimgfund.retrieval._copies.judge import RELATIONS, Judge, Link

# One of two copies lies within the other but for this share, or for the corners that a turn cuts off.
_LEAST_INSIDE = 0.9
_LEAST_INSIDE_IF_TURNED = 0.6
_LEAST_OF_THE_LARGER = 0.2
_LEAST_IN_COMMON = 0.03  # of a group's first image; crops to 40% of the area always share 7%
_REDUCED = 2  # times fewer pixels
_MOST_RIVALS = 12  # A member is compared with this many others at most, so a large group takes linear time.

# Points spread evenly over an image that is taken for a single pixel.
_POINTS = (np.indices((24, 24)).reshape(2, -1).T + 0.5) / 24 - 0.5

Links = dict[int, dict[int, Link]]  # for each image, its copies
Group = dict[int, np.ndarray]  # for each member, the matrix that leads to it from the first


class Member(NamedTuple):
    """An image in a group."""

    image: int
    relation: str
    keep: bool
    height: int
    width: int


def _held_points(matrix: np.ndarray) -> np.ndarray:
    """Tell which points of one image a matrix takes into the other."""
    return (np.abs(apply_matrix(matrix, _POINTS)) <= 0.5).all(axis=1)


def _shares(matrix: np.ndarray) -> tuple[float, float]:
    """Return the share of each of two images that the other holds, the smaller share first."""
    first = float(_held_points(matrix).mean())
    second = first * abs(np.linalg.det(matrix))
    return min(first, second), max(first, second)


def _overlap_as_copies_do(matrix: np.ndarray) -> bool:
    of_larger, of_smaller = _shares(matrix)
    least_inside = _LEAST_INSIDE_IF_TURNED if is_turned(matrix) else _LEAST_INSIDE
    return of_larger >= _LEAST_OF_THE_LARGER and of_smaller >= least_inside


def confirm(candidates: list[Candidate], judge: Judge, n_threads: int, verbose: bool) -> Links:
    """Link the candidates that come from one picture."""
    matrices = defaultdict(list)
    for first, second, matrix in candidates:
        if _overlap_as_copies_do(matrix):
            matrices[first, second].append(matrix)
    links: Links = defaultdict(dict)
    if not matrices:
        return links
    # In this order the pairs of an image come close together, so that it is seldom decoded twice.
    ends = np.array(list(matrices)).T
    places = reverse_cuthill_mckee(sparse.csr_array((np.ones(len(matrices)), ends), (ends.max() + 1,) * 2)).argsort()
    pairs = sorted(matrices, key=lambda pair: places[pair[0]] + places[pair[1]])
    with tqdm(desc="Comparing", total=len(pairs), unit="pair", disable=not verbose) as bar:

        def try_pair(number: int) -> Link | None:
            bar.update()
            return judge.link(*pairs[number], matrices[pairs[number]])

        found = run_tasks(try_pair, len(pairs), n_threads)
    for (first, second), link in zip(pairs, found, strict=True):
        if link is not None:
            links[first][second] = link
            links[second][first] = link.reversed()
    return links


def form_groups(links: Links, judge: Judge) -> list[Group]:
    """Gather linked images into groups, each around the one that is nearest to the original."""

    def plainness(image: int) -> tuple[bool, int, int, int]:
        plain = [link for link in links[image].values() if not link.is_overlaid]
        # A thumbnail may match two pictures that differ, and would join them if it led.
        is_finest = all(link.enlargement < _REDUCED for link in plain)
        return is_finest, len(plain), len(links[image]), -image

    taken: set[int] = set()
    roots = sorted(links, key=plainness, reverse=True)
    groups = [_grow_group(root, links, judge, taken) for root in roots if root not in taken]
    return [group for group in groups if len(group) > 1]


def _grow_group(root: int, links: Links, judge: Judge, taken: set[int]) -> Group:
    """Follow links from one image, fullest overlap first, as long as they do not lead away from its picture.

    A collage is linked to each of its photographs, so all members must have some part in common. The frames of a slow
    film are each linked to the next, so each member must match the root itself. A grey or tiny copy may match two
    pictures that differ, so it goes with the closer one, and no member may contradict another.
    """
    group: Group = {}
    in_common = np.ones(len(_POINTS), bool)
    is_vague = judge.is_vague(root)
    tried = {root}
    arrivals = itertools.count()  # breaks ties, as matrices cannot be compared
    waiting = [(-1.0, next(arrivals), root, np.eye(3))]
    verdicts = dict.fromkeys([root, *links[root]], True)

    def matches_root(image: int, from_root: np.ndarray) -> bool:
        if image not in verdicts:
            verdicts[image] = judge.link(root, image, [from_root]) is not None
        return verdicts[image]

    def belongs(image: int, from_root: np.ndarray) -> bool:
        """Tell whether an image matches the root, and so does its closest copy, and the closest to that, and so on."""
        passed = set()
        while image not in passed and image not in taken:
            if not matches_root(image, from_root):
                return False
            passed.add(image)
            image, link = min(links[image].items(), key=lambda item: item[1].mismatch)
            from_root = link.matrix @ from_root
        return True

    while waiting:
        _, _, image, from_root = heapq.heappop(waiting)
        held = in_common & _held_points(from_root)
        if held.mean() < _LEAST_IN_COMMON or not belongs(image, from_root):
            continue
        rivals = [other for other in group if other not in links[image]][:_MOST_RIVALS] if is_vague else []
        if any(judge.contradict(other, image, from_root @ np.linalg.inv(group[other])) for other in rivals):
            continue
        in_common = held
        group[image] = from_root
        taken.add(image)
        for other, link in links[image].items():
            if other not in taken and other not in tried:
                tried.add(other)
                to_other = link.matrix @ from_root
                heapq.heappush(waiting, (-_shares(to_other)[0], next(arrivals), other, to_other))
    return group


def choose_kept(group: Group, judge: Judge) -> list[Member]:
    """List the members in rising order. One is let go only for a kept one with which it has itself been compared."""
    shapes = {image: judge.shape(image) for image in group}
    relations: dict[int, dict[int, str]] = defaultdict(dict)

    def replaces(first: int, second: int) -> bool:
        relation, does = judge.replaces(first, second, group[second] @ np.linalg.inv(group[first]))
        relations[first][second] = relations[second][first] = relation
        return does

    kept: list[int] = []
    for image in sorted(group, key=lambda image: (-np.prod(shapes[image]), image)):
        rivals = kept[:_MOST_RIVALS]
        if not any(replaces(other, image) for other in rivals):
            kept = [other for other in kept if other not in rivals or not replaces(image, other)] + [image]
    members = []
    for image in sorted(group):
        rivals = [] if image in kept else sorted(kept, key=lambda other: other not in relations[image])[:_MOST_RIVALS]
        heir = next((other for other in rivals if replaces(other, image)), None)
        closest = min(relations[image].values(), key=RELATIONS.index, default=RELATIONS[0])
        members.append(Member(image, closest if heir is None else relations[image][heir], heir is None, *shapes[image]))
    return members
