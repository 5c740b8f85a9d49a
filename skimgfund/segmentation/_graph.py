"""The region adjacency graph, in arrays.

Each region has a linked list of half-edges (2 * edge + end), and a hash table finds the edge between two
regions, so joining two costs only as much as the one with fewer neighbours.
"""

from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund.segmentation._statistics import AREA, MEANS, SCATTER

# Columns of `links`: an edge's two ends (-1 once it is gone), the next half-edge in the list of each, the next
# edge in its hash bucket, its place in the queue, and how many joins had been made when it was last priced.
END, NEXT, CHAIN, PLACE, PRICED = 0, 2, 4, 5, 6
# Columns of `nodes`: the region that took it over, its first half-edge, its number of neighbours, how many joins
# had been made when it last changed, its joins since all its edges were priced, and its first pixel.
PARENT, HEAD, DEGREE, CHANGED, PENDING, FIRST = range(6)
# Columns of `borders`: a boundary's length in pixel sides, then its summed contrast in each group of planes.
LENGTH, CONTRASTS = 0, 1


class Graph(NamedTuple):
    """Regions and the boundaries between them."""

    moments: np.ndarray
    nodes: np.ndarray
    links: np.ndarray
    borders: np.ndarray
    buckets: np.ndarray


@exact_helper
def _bucket(a: int, b: int, n_buckets: int) -> int:
    # Neighbours have nearby numbers, so this keeps their buckets near each other in memory too.
    return (4 * min(a, b) + ((max(a, b) - min(a, b)) * 2654435761 >> 20) % 4093) & (n_buckets - 1)


@exact_helper
def _find_edge(links: np.ndarray, buckets: np.ndarray, a: int, b: int) -> int:
    edge = buckets[_bucket(a, b, buckets.size)]
    while edge >= 0 and not (
        links[edge, END] + links[edge, END + 1] == a + b and (links[edge, END] == a or links[edge, END] == b)
    ):
        edge = links[edge, CHAIN]
    return edge


@exact_helper
def _file_edge(links: np.ndarray, buckets: np.ndarray, edge: int) -> None:
    bucket = _bucket(links[edge, END], links[edge, END + 1], buckets.size)
    links[edge, CHAIN], buckets[bucket] = buckets[bucket], edge


@exact_helper
def _unfile_edge(links: np.ndarray, buckets: np.ndarray, edge: int) -> None:
    bucket = _bucket(links[edge, END], links[edge, END + 1], buckets.size)
    before = buckets[bucket]
    if before == edge:
        buckets[bucket] = links[edge, CHAIN]
    else:
        while links[before, CHAIN] != edge:
            before = links[before, CHAIN]
        links[before, CHAIN] = links[edge, CHAIN]


@exact_helper
def _attach(nodes: np.ndarray, links: np.ndarray, edge: int, end: int, region: int) -> None:
    links[edge, END + end], links[edge, NEXT + end] = region, nodes[region, HEAD]
    nodes[region, HEAD] = 2 * edge + end
    nodes[region, DEGREE] += 1


@exact_kernel
def _trace_borders(labels: np.ndarray, planes: np.ndarray, graph: Graph) -> int:
    _, nodes, links, borders, buckets = graph
    height, width = labels.shape
    count = 0
    for row in range(height):
        for col in range(width):
            a = labels[row, col]
            if col == 0 or labels[row, col - 1] != a:
                nodes[a, FIRST] = min(nodes[a, FIRST], row * width + col)
            for down in range(2):
                other_row, other_col = min(row + down, height - 1), min(col + 1 - down, width - 1)
                b = labels[other_row, other_col]
                if a == b:
                    continue
                edge = _find_edge(links, buckets, a, b)
                if edge < 0:
                    edge, count = count, count + 1
                    _attach(nodes, links, edge, np.int64(0), a)
                    _attach(nodes, links, edge, np.int64(1), b)
                    _file_edge(links, buckets, edge)
                    links[edge, PLACE] = links[edge, PRICED] = -1
                borders[edge, LENGTH] += 1
                for group in range(planes.shape[0]):
                    square = np.float32(0)
                    for channel in range(planes.shape[1]):
                        square += (planes[group, channel, row, col] - planes[group, channel, other_row, other_col]) ** 2
                    borders[edge, CONTRASTS + group] += np.sqrt(square / planes.shape[1])
    return count


def build_graph(labels: np.ndarray, moments: np.ndarray, planes: np.ndarray | None = None) -> Graph:
    """Link the connected regions of a label map. Contrast is measured in float32 `planes` (groups, C, H, W)."""
    planes = np.empty((0, 1, *labels.shape), np.float32) if planes is None else planes
    n_regions = len(moments)
    nodes = np.zeros((n_regions, 6), np.int32)
    nodes[:, PARENT], nodes[:, HEAD], nodes[:, FIRST] = np.arange(n_regions), -1, labels.size
    capacity = 3 * n_regions  # Euler's bound for a planar graph
    links, borders = np.empty((capacity, 7), np.int32), np.zeros((capacity, CONTRASTS + len(planes)))
    graph = Graph(moments, nodes, links, borders, np.full(1 << (4 * n_regions).bit_length(), -1, np.int32))
    count = _trace_borders(labels, planes, graph)
    return graph._replace(links=links[:count], borders=borders[:count])


@exact_helper
def mean_gap(moments: np.ndarray, a: int, b: int, n_channels: int) -> float:
    """Return the squared difference of two regions' means, averaged over the channels."""
    total = 0.0
    for column in range(MEANS, MEANS + n_channels):
        total += (moments[a, column] - moments[b, column]) ** 2
    return total / n_channels


@exact_helper
def added_scatter(moments: np.ndarray, a: int, b: int, n_channels: int) -> float:
    """Return how much more scatter the union of two regions has than they have apart."""
    return (
        mean_gap(moments, a, b, n_channels)
        * moments[a, AREA]
        * moments[b, AREA]
        / (moments[a, AREA] + moments[b, AREA])
    )


@exact_kernel
def join(
    moments: np.ndarray,
    nodes: np.ndarray,
    links: np.ndarray,
    borders: np.ndarray,
    buckets: np.ndarray,
    keeper: int,
    loser: int,
    n_channels: int,
    touched: np.ndarray,
) -> int:
    """Let `keeper` take `loser` over. List the edges that changed or went in `touched`, and count them."""
    moments[keeper, SCATTER] += moments[loser, SCATTER] + added_scatter(moments, keeper, loser, n_channels)
    moments[keeper, AREA] += moments[loser, AREA]
    share = moments[loser, AREA] / moments[keeper, AREA]
    for column in range(MEANS, moments.shape[1]):
        moments[keeper, column] += share * (moments[loser, column] - moments[keeper, column])
    nodes[loser, PARENT], nodes[keeper, FIRST] = keeper, min(nodes[keeper, FIRST], nodes[loser, FIRST])
    half, count = nodes[loser, HEAD], 0
    while half >= 0:
        edge, end = half >> 1, half & 1
        half, other = links[edge, NEXT + end], links[edge, END + 1 - end]
        if other < 0:
            continue
        _unfile_edge(links, buckets, edge)
        touched[count], count = edge, count + 1
        twin = _find_edge(links, buckets, keeper, other)
        if twin < 0 and other != keeper:
            _attach(nodes, links, edge, end, keeper)
            _file_edge(links, buckets, edge)
            continue
        links[edge, END] = links[edge, END + 1] = -1
        nodes[other, DEGREE] -= 1
        if twin >= 0:
            touched[count], count = twin, count + 1
            for column in range(borders.shape[1]):
                borders[twin, column] += borders[edge, column]
    return count


@exact_helper
def list_edges(nodes: np.ndarray, links: np.ndarray, region: int, since: int, out: np.ndarray, count: int) -> int:
    """Append a region's edges that were priced before `since` to `out[:count]`, and drop those that are gone."""
    half, before = nodes[region, HEAD], -1
    while half >= 0:
        edge, following = half >> 1, links[half >> 1, NEXT + (half & 1)]
        if links[edge, END] >= 0:
            before = half
            if links[edge, PRICED] < since:
                links[edge, PRICED], out[count], count = since, edge, count + 1
        elif before < 0:
            nodes[region, HEAD] = following
        else:
            links[before >> 1, NEXT + (before & 1)] = following
        half = following
    return count
