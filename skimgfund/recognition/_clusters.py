"""Clustering the features of faces into people, by average linkage on their cosine similarity.

The numbers were chosen on albums of several make-ups, drawn from half of the people of LFW and from ORL.
"""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

USUAL_STRICTNESS = 0.5

# Two groups are joined if their faces have this mean similarity. Strangers have about 0.01, and one person 0.18.
_LEAST_LINK = 0.07
# Where one camera and one light make all faces alike, the link must also come this near to the album's usual group.
_MOST_SHORTFALL = 0.27
_COPY_SIMILARITY = 0.6  # No pair counts for more, or copies and bursts would pass for the usual group.
# A few pairs can be alike by chance. A group of one pair needs this much more, and a larger one less in proportion.
_CHANCE_MARGIN = 0.1
# Some faces resemble many people. Their links lose a share of their mean similarity to the nearest other groups.
_N_RIVALS = 6
_RIVAL_SHARE = 0.7
_USUAL_RIVALRY = 0.05
_ABSENT_RIVAL = 0.03  # stands in where an album has few groups
_FIRST_STRICTNESS = 0.7  # for the groups that only serve as rivals, which must not hold several people
_ROWS_AT_ONCE = 512


def _runs(count: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE))


def _link(rows: np.ndarray, discounts: np.ndarray) -> np.ndarray:
    """Return SciPy's tree of merges. Its own cosine distances would take many times longer than these products."""
    distances = np.empty(len(rows) * (len(rows) - 1) // 2)
    filled = 0
    for run in _runs(len(rows)):
        later = slice(run.start, None)
        block = 1 - rows[run] @ rows[later].T + (discounts[run, np.newaxis] + discounts[later]) / 2
        pairs = block[np.triu(np.ones(block.shape, bool), 1)]
        distances[filled : filled + len(pairs)] = pairs.clip(0)
        filled += len(pairs)
    return linkage(distances, "average")


def _cohesion(tree: np.ndarray) -> float:
    """Return the mean similarity within groups, at the cut whose groups explain the similarities best.

    That is a least-squares fit of one value for the pairs within a group, and of another for the rest.
    """
    sizes = np.concatenate([np.ones(len(tree) + 1), tree[:, 3]])
    new_pairs = sizes[tree[:, :2].astype(int)].prod(axis=1)
    totals = np.cumsum(new_pairs * np.minimum(1 - tree[:, 2], _COPY_SIMILARITY))
    counts = np.cumsum(new_pairs)
    shares = counts / counts[-1]
    explained = (totals - shares * totals[-1]) / np.sqrt(np.maximum(counts * (1 - shares), 1))
    best = explained.argmax()
    return float(totals[best] / counts[best])


def _cut(rows: np.ndarray, discounts: np.ndarray, strictness: float) -> tuple[np.ndarray, float]:
    """Return each face's group, counted from 0, and the least link that was allowed."""
    tree = _link(rows, discounts)
    least = max(_LEAST_LINK, _cohesion(tree) - _MOST_SHORTFALL) * 4 ** (strictness - USUAL_STRICTNESS)
    return fcluster(tree, 1 - least, "distance") - 1, least


def _group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    members = csr_array((np.ones(len(groups), values.dtype), (groups, np.arange(len(groups)))))
    return members @ values


def _discounts(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return how much more than usual each face resembles the people of other groups."""
    means = _group_sums(rows, groups) / np.bincount(groups).astype(rows.dtype)[:, np.newaxis]
    rivalry = np.empty(len(rows))
    for run in _runs(len(rows)):
        similarities = rows[run] @ means.T
        similarities[np.arange(len(similarities)), groups[run]] = -1
        similarities = np.pad(similarities, ((0, 0), (0, _N_RIVALS)), constant_values=_ABSENT_RIVAL)
        rivalry[run] = np.partition(similarities, -_N_RIVALS)[:, -_N_RIVALS:].mean(axis=1)
    return _RIVAL_SHARE * (rivalry - _USUAL_RIVALRY)


def _are_chance_groups(rows: np.ndarray, discounts: np.ndarray, groups: np.ndarray, least: float) -> np.ndarray:
    """Mark the groups that are too small and too loose to be believed."""
    sizes = np.bincount(groups)
    n_pairs = np.maximum(sizes * (sizes - 1) / 2, 1)
    sums = _group_sums(rows, groups)
    pair_totals = (np.vecdot(sums, sums) - np.bincount(groups, np.vecdot(rows, rows))) / 2
    cohesions = pair_totals / n_pairs - np.bincount(groups, discounts) / sizes
    return cohesions < least + _CHANCE_MARGIN / np.sqrt(n_pairs)


def _numbered_by_size(groups: np.ndarray) -> np.ndarray:
    _, firsts, codes, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((firsts, -sizes)))[codes]


def cluster_faces(rows: np.ndarray, strictness: float) -> np.ndarray:
    """Return a person's number for each row of `FaceFeatureTransformer`. The largest group is 0."""
    if len(rows) < 2:
        return np.arange(len(rows))
    first_groups, _ = _cut(rows, np.zeros(len(rows)), _FIRST_STRICTNESS)
    discounts = _discounts(rows, first_groups)
    groups, least = _cut(rows, discounts, strictness)
    is_alone = _are_chance_groups(rows, discounts, groups, least)[groups]
    return _numbered_by_size(np.where(is_alone, -1 - np.arange(len(rows)), groups))
