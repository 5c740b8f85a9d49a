"""The rows that describe one segmented image: its quadtree and its leaves."""

import numpy as np

from skimgfund.segmentation._regions.measuring import APPEARANCE_COLUMNS, appearance
from skimgfund.segmentation._regions.statistics import Moments, pooled, region_moments
from skimgfund.segmentation._scenes.steps import Segmentation
from skimgfund.segmentation._split_merge.quadtree import COL, HEIGHT, PARENT, ROW, WIDTH, Quadtree, paint_blocks

_PLACE: dict[str, type] = dict.fromkeys(("row", "col", "height", "width", "depth"), int)
BLOCK_COLUMNS: dict[str, type] = {**_PLACE, **APPEARANCE_COLUMNS, "region": int}
NODE_COLUMNS: dict[str, type] = {"node": int, "parent": int, "is_leaf": bool, **_PLACE, **APPEARANCE_COLUMNS}


def _appearance(moments: Moments) -> np.ndarray:
    return appearance(moments.means, moments.scatters / moments.areas)


def _leaf_moments(image: np.ndarray, leaves: np.ndarray) -> Moments:
    return region_moments(image, *paint_blocks(leaves, image.shape[:2], image.shape[:2]))


def _depths(tree: Quadtree) -> np.ndarray:
    return np.repeat(np.arange(len(tree.levels)), [len(level) for level in tree.levels])


def block_rows(image: np.ndarray, result: Segmentation) -> np.ndarray:
    """Return the `BLOCK_COLUMNS` of the leaves, depth first."""
    order = result.tree.depth_first_order()
    leaves = result.tree.leaves()[order]
    depths = _depths(result.tree)[~np.concatenate(result.tree.were_split)][order]
    regions = result.labels[leaves[:, ROW] + leaves[:, HEIGHT] // 2, leaves[:, COL] + leaves[:, WIDTH] // 2]
    return np.column_stack([leaves[:, :PARENT], depths, _appearance(_leaf_moments(image, leaves)), regions + 1])


def node_rows(image: np.ndarray, result: Segmentation) -> np.ndarray:
    """Return the `NODE_COLUMNS` of all blocks, level by level."""
    tree = result.tree
    blocks = np.concatenate(tree.levels)
    is_leaf = ~np.concatenate(tree.were_split)
    depths = _depths(tree)
    level_starts = np.searchsorted(depths, np.arange(len(tree.levels) + 1))
    parents = blocks[:, PARENT] + level_starts[np.maximum(depths - 1, 0)]

    # Only the leaves are measured. Each level above is pooled from the one below.
    moments = Moments(np.zeros(len(blocks)), np.zeros(len(blocks)), np.zeros((len(blocks), image.shape[2])))
    for column, values in zip(moments, _leaf_moments(image, blocks[is_leaf]), strict=True):
        column[is_leaf] = values
    for depth in range(len(tree.levels) - 1, 0, -1):
        above, start, stop = level_starts[depth - 1 : depth + 2]
        children = Moments(*(column[start:stop] for column in moments))
        for column, values in zip(moments, pooled(children, blocks[start:stop, PARENT], start - above), strict=True):
            column[above:start] += values
    return np.column_stack([np.arange(len(blocks)), parents, is_leaf, blocks[:, :PARENT], depths, _appearance(moments)])
