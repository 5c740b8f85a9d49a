"""The merge: take the first edge from a queue, join its two regions, and update the costs around them.

Updating all of a region's edges after each of its joins takes quadratic time once it has very many. So such a region
waits for several joins, and an edge of it that comes first meanwhile is updated alone. Nothing is joined on an outdated
cost, and the merge ends only when all costs are up to date.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.union_find import find_root
from skimgfund.segmentation._split_merge.criteria import CUSTOM, merge_cost
from skimgfund.segmentation._split_merge.graph import NONE, Graph, Index, Record, ends, join, list_outdated_edges
from skimgfund.segmentation._split_merge.perceptual_cost import ImageTraits
from skimgfund.segmentation._split_merge.perceptual_weights import WEIGHTS, Weights
from skimgfund.segmentation._split_merge.queue import ENTRY, discard, push

BEST, LARGEST, SMALLEST, SCAN = range(4)
ORDERS = {"best": BEST, "largest": LARGEST, "smallest": SMALLEST, "scan": SCAN}
_EXACT_UP_TO = 1024  # leaves, among which no region is kept waiting
_LEAST_UPDATES_PER_JOIN = 4
_NOTABLE_GROWTH = 1 / 8  # A region that grows by this share has changed too much to wait.
_JOINS_PER_CALL = 2**18  # so that Ctrl-C is heard
_PROGRESS = np.dtype(
    [
        ("n_joins", np.int64),
        ("n_queued", np.int64),
        ("n_outdated", np.int64),  # edges listed for an update
        ("retry", np.int64),  # the edge that came first but was outdated, and keeps its turn if still cheap; or NONE
    ]
)


class Region(NamedTuple):
    """What a merge criterion is told of a region. `mean` has one value for each channel."""

    area: int
    mean: np.ndarray
    variance: float


class _Options(NamedTuple):
    criterion: int
    order: int
    threshold: float
    n_regions: int
    updates_per_join: int  # the most that a region may ask for, on average


@exact_helper
def _rank(a: Record, b: Record, order: int) -> float:
    """Return what the merge order compares before it compares costs."""
    if order == LARGEST:
        return -max(a.area, b.area)
    if order == SMALLEST:
        return min(a.area, b.area)
    if order == SCAN:
        return min(np.float64(a.first_pixel), np.float64(b.first_pixel))
    return 0.0


@exact_kernel
def _advance(
    graph: Graph,
    options: _Options,
    traits: ImageTraits,
    weights: Weights,
    heap: np.ndarray,
    outdated: np.ndarray,
    custom_costs: np.ndarray,
    progress: np.ndarray,
) -> bool:
    """Merge for a while, and tell whether it is finished. A custom criterion gets a turn after every step."""
    regions, means, n_channels, parents, edges, halves, _ = graph
    state = progress[0]
    pause_at = state.n_joins + _JOINS_PER_CALL
    while len(regions) - state.n_joins > options.n_regions:
        # Update the costs that changed. The queue holds the edges that cost no more than the threshold.
        for i in range(state.n_outdated):
            edge = outdated[i]
            edges[edge].updated_at = state.n_joins
            a, b = ends(halves, edge)
            if a == NONE:
                cost = np.nan
            elif options.criterion == CUSTOM:
                cost = custom_costs[i]
            else:
                cost = merge_cost(options.criterion, regions, means, n_channels, a, b, edges[edge], traits, weights)
            if cost <= options.threshold:
                entry = (_rank(regions[a], regions[b], options.order), cost, edge)
                state.n_queued = push(heap, state.n_queued, edges, entry)
            else:
                state.n_queued = discard(heap, state.n_queued, edges, edge)
        state.n_outdated = 0

        if state.n_queued == 0:
            state.n_outdated = _list_waiting_edges(graph, state.n_joins, outdated)
            if state.n_outdated == 0:
                break
        else:
            edge = heap[0].edge
            if state.retry != NONE and edges[state.retry].place_in_queue != NONE:
                edge = state.retry
            state.retry = NONE
            a, b = ends(halves, edge)
            if edges[edge].updated_at < regions[a].changed_at or edges[edge].updated_at < regions[b].changed_at:
                outdated[0] = edge
                state.n_outdated = 1
                state.retry = edge
            else:
                state.n_joins += 1
                state.n_outdated = _join_pair(graph, a, b, state.n_joins, options.updates_per_join, outdated)

        if options.criterion == CUSTOM or state.n_joins == pause_at:
            return False

    for region in range(len(regions)):
        parents[region] = find_root(parents, region)
    return True


@exact_helper
def _list_waiting_edges(graph: Graph, now: int, outdated: np.ndarray) -> int:
    """List and count the edges of the regions that were kept waiting, since one of them may yet be cheap."""
    count: Index = np.int64(0)
    for region in range(len(graph.regions)):
        if graph.parents[region] == region and graph.regions[region].n_waiting_joins > 0:
            count = list_outdated_edges(graph, region, now, outdated, count)
    return count


@exact_helper
def _join_pair(graph: Graph, a: int, b: int, now: int, updates_per_join: int, outdated: np.ndarray) -> int:
    """Join two regions, list the edges whose costs are to be updated now, and count them."""
    regions = graph.regions
    keeper = a if regions[a].n_neighbors >= regions[b].n_neighbors else b
    loser = b if keeper == a else a
    kept = regions[keeper]
    grows_notably = regions[loser].area > _NOTABLE_GROWTH * kept.area
    count = join(graph, keeper, loser, outdated)
    kept.changed_at = now
    kept.n_waiting_joins += 1
    if grows_notably or kept.n_waiting_joins * updates_per_join >= kept.n_neighbors:
        for i in range(count):
            graph.edges[outdated[i]].updated_at = now  # These are listed already.
        count = list_outdated_edges(graph, keeper, now, outdated, count)
    return count


def _custom_cost(criterion: Callable[[Region, Region], float], graph: Graph, edge: int) -> float:
    """Ask a user's function for the cost of an edge. NaN, which is under no threshold, means never."""
    pair = graph.halves["region"][2 * edge : 2 * edge + 2]
    if pair[0] == NONE:
        return np.nan
    areas = graph.regions["area"][pair]
    variances = graph.regions["scatter"][pair] / areas
    cost = criterion(*map(Region, map(int, areas), graph.means[pair], variances))
    if isinstance(cost, bool | np.bool_):
        return -np.inf if cost else np.nan
    return float(cost)


def merge(
    graph: Graph,
    criterion: int | Callable[[Region, Region], float],
    *,
    threshold: float = np.inf,
    n_regions: int = 1,
    order: str = "best",
    traits: ImageTraits = ImageTraits(),  # noqa: B008  (a tuple, so it cannot be changed)
    weights: Weights = WEIGHTS,
) -> np.ndarray:
    """Join neighbours that cost at most `threshold` until `n_regions` are left, and return each one's owner.

    Regions that were joined have the same owner, which is the number of one of them. The graph is changed,
    and can be merged further by another call.
    """
    n_leaves = len(graph.regions)
    options = _Options(
        criterion=CUSTOM if callable(criterion) else criterion,
        order=ORDERS[order],
        threshold=float(threshold),
        n_regions=int(n_regions),
        updates_per_join=max(_EXACT_UP_TO**2 // n_leaves, _LEAST_UPDATES_PER_JOIN),
    )
    graph.edges["place_in_queue"] = NONE
    heap = np.empty(len(graph.edges), ENTRY)
    outdated = np.arange(len(graph.edges))
    n_joins = np.count_nonzero(graph.parents != np.arange(n_leaves))
    progress = np.array([(n_joins, 0, len(outdated), NONE)], _PROGRESS)
    custom_costs = np.empty(0)
    is_finished = False
    while not is_finished:
        if callable(criterion):
            listed = outdated[: progress["n_outdated"][0]]
            custom_costs = np.array([_custom_cost(criterion, graph, edge) for edge in listed], float)
        is_finished = _advance(graph, options, traits, weights, heap, outdated, custom_costs, progress)
    return graph.parents.copy()
