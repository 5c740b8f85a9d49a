"""Training samples that are copies of each other, and so cannot test each other."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.utils import gen_batches

from skimgfund._core.neighbors import build_index, nearest

# A copy is at under half the distance of a sample's tenth nearest classmate. Among the Fisher vectors of scenes,
# a resaved file is at a third of it, and the nearest different picture at more than three quarters.
_NEIGHBOR = 10
_DISTANCE_RATIO = 0.5
_ROWS_AT_ONCE = 1000  # An index copies its rows, and a class may be half of all that fits in memory.


def first_copies(products: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the index of each sample's first copy in its class, or its own, from the samples' inner products."""
    firsts = np.arange(len(codes))
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        among = products[np.ix_(members, members)]
        squared_distances = np.maximum(among.diagonal() + among.diagonal()[:, np.newaxis] - 2 * among, 0)
        rank = min(_NEIGHBOR, len(members) - 1)
        reach = _DISTANCE_RATIO**2 * np.partition(squared_distances, rank)[:, rank]
        are_copies = squared_distances < np.minimum.outer(reach, reach)
        groups = connected_components(are_copies, directed=False)[1]
        firsts[members] = members[np.unique(groups, return_index=True)[1][groups]]
    return firsts


def copies_of(chosen: np.ndarray, rows: np.ndarray, codes: np.ndarray, n_threads: int) -> np.ndarray:
    """Return a mask of the chosen samples and their copies, in a set too large for all of its inner products."""
    is_copy = np.zeros(len(rows), bool)
    is_copy[chosen] = True
    for code in np.unique(codes[chosen]):
        members = np.flatnonzero(codes == code)
        queries = rows[chosen[codes[chosen] == code]]
        distances, neighbors = _nearest_members(queries, rows, members, n_threads)
        rank = min(_NEIGHBOR, len(members) - 1)
        reach = _DISTANCE_RATIO * np.partition(distances, rank)[:, [rank]]
        is_copy[neighbors[distances < reach]] = True
    return is_copy


def _nearest_members(
    queries: np.ndarray, rows: np.ndarray, members: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of each query's nearest rows in each batch of the members, side by side."""
    distances, neighbors = [], []
    for batch in gen_batches(len(members), _ROWS_AT_ONCE):
        part = members[batch]
        index = build_index(rows[part], "euclidean")
        found, positions = nearest(index, queries, min(_NEIGHBOR + 1, len(part)), n_threads)
        distances.append(found)
        neighbors.append(part[positions])
    return np.hstack(distances), np.hstack(neighbors)
