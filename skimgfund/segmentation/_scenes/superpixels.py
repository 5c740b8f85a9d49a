"""From the quadtree's thousands of leaves to a few hundred superpixels of even colour."""

import numpy as np

from skimgfund._kernels.jit import exact_kernel
from skimgfund._kernels.union_find import find_root
from skimgfund.segmentation._regions.statistics import added_scatter, region_moments, renumber, squared_gap
from skimgfund.segmentation._scenes.refinement import STIFFNESS, refine
from skimgfund.segmentation._scenes.working_copy import WorkingCopy
from skimgfund.segmentation._split_merge.quadtree import STD, Quadtree, Uniformity, built_in_test, paint_blocks, split

# These were chosen by hand on the images that the merge cost is fitted on: finer settings cost time and gained nothing.
_LEAF_SIDE = 2.7  # pixels of a full working copy; boundaries are refined later, so smaller leaves are not needed
_INVISIBLE_SCATTER = 0.008  # what any block of a full working copy may have beyond its noise
_NOISE_ALLOWANCE = 20  # pixels' worth of further noise, since a small block's scatter varies by chance
_PIXELS_EACH = 36  # in a superpixel, unless that gives too few or too many
_FEWEST = 56
_MOST = 500
_N_SWEEPS = 4  # of refinement
_GRADIENT_WEIGHT = 0.35  # beside a leaf's colour, so that a fine pattern differs from a plain area of its mean

_FIRST_LIMIT = 1e-3  # of the mean cost between leaves
_LIMIT_GROWTH = 1.7  # from one pass to the next; nearer 1 is nearer the exact order, and slower


def adaptive_split(working: WorkingCopy, shape: tuple[int, int], min_size: int | None) -> Quadtree:
    """Split the blocks of an image of `shape` that have visibly more scatter than its noise explains."""
    if min_size is None:
        min_size = max(round(_LEAF_SIDE * working.scale * working.reduction), 1)
    min_size = int(min_size)
    uniform = Uniformity(
        STD, working.noise, _INVISIBLE_SCATTER * working.scale**2 + _NOISE_ALLOWANCE * working.noise**2
    )
    return split(shape, min_size, built_in_test(working.lab, shape, min_size, uniform, 1))


@exact_kernel
def _list_neighbors(labels: np.ndarray, pairs: np.ndarray) -> int:
    """List each pair of blocks that touch, at the first pixel of their common side, and count them."""
    count = 0
    for row in range(labels.shape[0]):
        for col in range(labels.shape[1]):
            here = labels[row, col]
            left = labels[row, max(col - 1, 0)]
            above = labels[max(row - 1, 0), col]
            corner = labels[max(row - 1, 0), max(col - 1, 0)]
            if left != here and (row == 0 or above != here or corner != left):
                pairs[count, 0] = left
                pairs[count, 1] = here
                count += 1
            if above != here and (col == 0 or left != here or corner != above):
                pairs[count, 0] = above
                pairs[count, 1] = here
                count += 1
    return count


@exact_kernel
def _gather(
    pairs: np.ndarray, costs: np.ndarray, areas: np.ndarray, means: np.ndarray, parents: np.ndarray, n_wanted: int
) -> None:
    """Join neighbours by Ward's cost until `n_wanted` are left, in passes under a rising limit.

    This is several times quicker than `merge`, and superpixels have no need of its exact order.
    """
    n_left = len(parents)
    n_pairs = len(pairs)
    limit = 0.0
    while n_left > n_wanted:
        n_kept = 0
        total = 0.0
        for i in range(n_pairs):
            a = np.int64(pairs[i, 0])
            b = np.int64(pairs[i, 1])
            cost = costs[i]
            if cost <= limit and n_left > n_wanted:  # Costs mostly rise, so one that was too high is left alone.
                a = find_root(parents, a)
                b = find_root(parents, b)
                if a == b:
                    continue
                cost = added_scatter(squared_gap(means, a, b, means.shape[1]), areas[a], areas[b])
                if cost <= limit:
                    parents[b] = a
                    areas[a] += areas[b]
                    for channel in range(means.shape[1]):
                        means[a, channel] += (means[b, channel] - means[a, channel]) * areas[b] / areas[a]
                    n_left -= 1
                    continue
            pairs[n_kept, 0] = a
            pairs[n_kept, 1] = b
            costs[n_kept] = cost
            n_kept += 1
            total += cost
        n_pairs = n_kept
        limit = limit * _LIMIT_GROWTH if limit > 0 else _FIRST_LIMIT * total / n_pairs
    for region in range(len(parents)):
        parents[region] = find_root(parents, region)


def superpixels(
    working: WorkingCopy, tree: Quadtree, shape: tuple[int, int], at_least: int, refined: bool
) -> tuple[np.ndarray, int]:
    """Return a label map of the working copy of an image of `shape`, and the number of superpixels in it."""
    labels, n_leaves = paint_blocks(tree.leaves(), shape, working.shape)
    pairs = np.empty((3 * n_leaves, 2), np.int32)  # Euler's bound for a planar graph
    n_pairs = _list_neighbors(labels, pairs)
    areas, _, colors = region_moments(working.lab, labels, n_leaves)
    roughness = region_moments(working.roughness[..., np.newaxis], labels, n_leaves).means
    means = np.hstack([colors, _GRADIENT_WEIGHT * np.square(roughness)])
    owners = np.arange(n_leaves, dtype=np.int32)
    n_wanted = max(min(labels.size // _PIXELS_EACH, _MOST), _FEWEST, at_least)
    _gather(pairs[:n_pairs], np.zeros(n_pairs), areas, means, owners, n_wanted)
    if refined:
        refine(working.lab, labels, owners, means[owners, :3], STIFFNESS + working.noise, _N_SWEEPS)
    return labels, renumber(labels, owners)
