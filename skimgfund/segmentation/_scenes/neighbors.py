"""Which leaves of a quadtree touch."""

import numpy as np

from skimgfund.segmentation._regions.statistics import region_moments
from skimgfund.segmentation._scenes.steps import Segmentation
from skimgfund.segmentation._split_merge.graph import build_graph
from skimgfund.segmentation._split_merge.quadtree import paint_blocks

NEIGHBOR_COLUMNS: dict[str, type] = dict.fromkeys(("block", "neighbor", "length"), int)


def neighbor_rows(image: np.ndarray, result: Segmentation) -> np.ndarray:
    """Return the `NEIGHBOR_COLUMNS` of each pair of touching leaves, both ways round. Leaves count depth first."""
    leaves = result.tree.leaves()[result.tree.depth_first_order()]
    labels, count = paint_blocks(leaves, image.shape[:2], image.shape[:2])
    graph = build_graph(labels, region_moments(image, labels, count))
    blocks = graph.halves["region"]
    neighbors = blocks.reshape(-1, 2)[:, ::-1].ravel()  # at the other half of each edge
    rows = np.column_stack([blocks, neighbors, graph.edges["length"].repeat(2)])
    return rows[np.lexsort([neighbors, blocks])]
