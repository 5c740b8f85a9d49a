"""Disjoint sets, as a forest in which each node names its parent."""

import numpy as np

from skimgfund._kernels.jit import exact_helper


@exact_helper
def find_root(parents: np.ndarray, node: int) -> int:
    """Follow a union-find forest to the root, halving the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
