"""A binary heap of edges whose keys can change.

A row of the heap is (rank, cost, edge), compared in that order; `links[edge, PLACE]` is its row, or -1.
"""

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund.segmentation._graph import PLACE


@exact_helper
def _precedes(heap: np.ndarray, at: int, rank: float, cost: float, edge: float) -> bool:
    if heap[at, 0] != rank:
        return heap[at, 0] < rank
    return (heap[at, 1] < cost) | ((heap[at, 1] == cost) & (heap[at, 2] < edge))


@exact_helper
def _put(heap: np.ndarray, links: np.ndarray, at: int, rank: float, cost: float, edge: float) -> None:
    heap[at, 0], heap[at, 1], heap[at, 2] = rank, cost, edge
    links[int(edge), PLACE] = at


@exact_kernel
def update(heap: np.ndarray, size: int, links: np.ndarray, edge: int, rank: float, cost: float, wanted: bool) -> int:
    """Enter an edge or change its key if it is `wanted`, else take it out. Return the heap's new size."""
    at, name = int(links[edge, PLACE]), np.float64(edge)
    if wanted and at < 0:
        at, size = size, size + 1
    elif not wanted and at >= 0:
        links[edge, PLACE], size = -1, size - 1
        rank, cost, name = heap[size, 0], heap[size, 1], heap[size, 2]
    if 0 <= at < size:
        while at > 0 and not _precedes(heap, (at - 1) >> 1, rank, cost, name):
            parent = (at - 1) >> 1
            _put(heap, links, at, heap[parent, 0], heap[parent, 1], heap[parent, 2])
            at = parent
        while 2 * at + 1 < size:
            child = 2 * at + 1
            child += child + 1 < size and _precedes(heap, child + 1, heap[child, 0], heap[child, 1], heap[child, 2])
            if not _precedes(heap, child, rank, cost, name):
                break
            _put(heap, links, at, heap[child, 0], heap[child, 1], heap[child, 2])
            at = child
        _put(heap, links, at, rank, cost, name)
    return size
