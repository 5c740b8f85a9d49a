"""Training samples that are copies of each other, and so cannot test each other."""

import numpy as np
from scipy.sparse.csgraph import connected_components

# A copy is at under half the distance of a sample's tenth nearest classmate. Among the Fisher vectors of scenes,
# a resaved file is at a third of it, and the nearest different picture at more than three quarters.
_NEIGHBOR = 10
_DISTANCE_RATIO = 0.5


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
