"""The merge: joining neighbours in order of cost, for the built-in criteria and for a user's callable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.union_find import find_root
from skimgfund.segmentation._criteria import GIVEN, join_cost
from skimgfund.segmentation._graph import (
    CHANGED,
    DEGREE,
    END,
    FIRST,
    PARENT,
    PENDING,
    PLACE,
    PRICED,
    Graph,
    join,
    list_edges,
)
from skimgfund.segmentation._queue import update
from skimgfund.segmentation._statistics import AREA, MEANS, SCATTER

ORDERS = ("best", "largest", "smallest", "scan")
_NO_WEIGHTS = np.empty(0)
_EXACT_UP_TO = 1024  # leaves, among which no region can have enough neighbours to be kept waiting
_JOINS_PER_CALL = 2**18  # so that Ctrl-C is heard


class Region(NamedTuple):
    """What a merge criterion is told of a region. `mean` has one value for each channel."""

    area: int
    mean: np.ndarray
    variance: float


class _Rules(NamedTuple):
    criterion: int
    n_channels: int
    order: int
    threshold: float
    n_regions: int
    effort: int


@exact_helper
def _rank(moments: np.ndarray, nodes: np.ndarray, a: int, b: int, order: int) -> float:
    if order == 1:
        return -max(moments[a, AREA], moments[b, AREA])
    if order == 2:
        return min(moments[a, AREA], moments[b, AREA])
    return float(min(nodes[a, FIRST], nodes[b, FIRST])) if order == 3 else 0.0


@exact_kernel
def _advance(
    graph: Graph,
    rules: _Rules,
    weights: np.ndarray,
    heap: np.ndarray,
    work: np.ndarray,
    given: np.ndarray,
    state: np.ndarray,
) -> bool:
    """Merge until done, which returns False, or until the costs of the edges in `work` must be given.

    Pricing all of a region's edges after each of its joins is quadratic once it has very many. So a region
    with over `effort` edges for each join since it was last priced waits, and an edge of it that comes first
    is priced alone. Nothing is joined on a stale price, and the merge ends only when all prices are fresh.
    """
    moments, nodes, links, borders, buckets = graph
    n_work, size, n_joins, rechecked = state[0], state[1], state[2], state[3]
    pause_at = n_joins + _JOINS_PER_CALL
    while True:
        for i in range(n_work):
            edge = int(work[i])
            a, b, rank, cost = links[edge, END], links[edge, END + 1], 0.0, 0.0
            if a >= 0:
                rank, links[edge, PRICED] = _rank(moments, nodes, a, b, rules.order), n_joins
                if rules.criterion == GIVEN:
                    cost = given[i]
                else:
                    cost = join_cost(moments, links, borders, edge, rules.criterion, rules.n_channels, weights)
            size = update(heap, size, links, edge, rank, cost, a >= 0 and cost <= rules.threshold)
        if len(nodes) - n_joins <= rules.n_regions:
            return False
        n_work, edge = (
            0,
            rechecked if rechecked >= 0 and links[rechecked, PLACE] >= 0 else int(heap[0, 2]) if size else -1,
        )
        rechecked = -1
        if edge < 0:
            for region in range(len(nodes)):
                if nodes[region, PENDING] and nodes[region, PARENT] == region:
                    n_work, nodes[region, PENDING] = list_edges(nodes, links, region, n_joins, work, n_work), 0
            if n_work == 0:
                return False
        elif links[edge, PRICED] < max(nodes[links[edge, END], CHANGED], nodes[links[edge, END + 1], CHANGED]):
            n_work, work[0], rechecked = 1, edge, edge
        else:
            a, b = int(links[edge, END]), int(links[edge, END + 1])
            keeper, loser = (a, b) if nodes[a, DEGREE] >= nodes[b, DEGREE] else (b, a)
            grows_much = 8 * moments[loser, AREA] > moments[keeper, AREA]
            n_work, n_joins = (
                join(moments, nodes, links, borders, buckets, keeper, loser, rules.n_channels, work),
                n_joins + 1,
            )
            nodes[keeper, CHANGED], nodes[keeper, PENDING] = n_joins, nodes[keeper, PENDING] + 1
            if grows_much or nodes[keeper, PENDING] * rules.effort >= nodes[keeper, DEGREE]:
                for i in range(n_work):
                    links[work[i], PRICED] = n_joins
                n_work, nodes[keeper, PENDING] = list_edges(nodes, links, keeper, n_joins, work, n_work), 0
        if rules.criterion == GIVEN or n_joins == pause_at:
            state[0], state[1], state[2], state[3] = n_work, size, n_joins, rechecked
            return True


@exact_kernel
def _owners(parents: np.ndarray) -> np.ndarray:
    for region in range(parents.size):
        parents[region] = find_root(parents, region)
    return parents


def _ask(criterion: Callable[[Region, Region], float], graph: Graph, edge: int) -> float:
    if graph.links[edge, END] < 0:
        return np.inf
    rows = graph.moments[graph.links[edge, END : END + 2]]
    cost = criterion(*(Region(int(row[AREA]), row[MEANS:], row[SCATTER] / row[AREA]) for row in rows))
    if isinstance(cost, bool | np.bool_):
        return -np.inf if cost else np.nan  # NaN is under no threshold
    return float(cost)


def merge(
    graph: Graph,
    criterion: int | Callable[[Region, Region], float],
    n_channels: int,
    *,
    threshold: float = np.inf,
    n_regions: int = 1,
    order: str = "best",
    weights: np.ndarray = _NO_WEIGHTS,
    effort: int | None = None,
) -> np.ndarray:
    """Join neighbours that cost at most `threshold` until `n_regions` are left, and return each one's owner.

    The graph is changed, and can be merged further by another call.
    """
    n_nodes, live = len(graph.nodes), np.flatnonzero(graph.links[:, END] >= 0)
    graph.links[:, PLACE] = -1
    work, heap = np.empty(len(graph.links) + 1, np.int32), np.empty((len(live), 3))
    work[: len(live)] = live
    state = np.array([len(live), 0, np.count_nonzero(graph.nodes[:, PARENT] != np.arange(n_nodes)), -1], np.int64)
    code = GIVEN if callable(criterion) else criterion
    rules = _Rules(
        code,
        n_channels,
        ORDERS.index(order),
        float(threshold),
        int(n_regions),
        effort or max(_EXACT_UP_TO**2 // n_nodes, 4),
    )
    given, unfinished = np.empty(0), True
    while unfinished:
        if callable(criterion):
            given = np.array([_ask(criterion, graph, edge) for edge in work[: state[0]]], float)
        unfinished = _advance(graph, rules, weights, heap, work, given, state)
    return _owners(graph.nodes[:, PARENT].copy())
