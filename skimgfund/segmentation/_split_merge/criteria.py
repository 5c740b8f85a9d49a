"""What it costs to join two regions, by each of the built-in criteria."""

import math

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.values import pixel_value
from skimgfund.segmentation._regions.statistics import added_scatter, squared_gap
from skimgfund.segmentation._split_merge.graph import Graph, Record, find_edge
from skimgfund.segmentation._split_merge.perceptual_cost import ImageTraits, perceptual_cost
from skimgfund.segmentation._split_merge.perceptual_weights import Weights

# SLIVERS is not for users to choose: it is a second merge that follows the perceptual one.
PERCEPTUAL, VARIANCE, MEAN, BOUNDARY, SLIVERS, CUSTOM = range(6)
MERGE_CRITERIA = {"perceptual": PERCEPTUAL, "variance": VARIANCE, "mean": MEAN, "boundary": BOUNDARY}

_SLIVER_WIDTH = 3.0  # pixels; about the blur of an edge in a photograph
_SLIVER_SHARE = 0.01  # of the image; a thin region that is larger than this is a line in its own right


@exact_helper
def _is_sliver(region: Record, image: ImageTraits) -> bool:
    """Tell a small, thin region. Along a strong edge, the pixels that mix both sides differ from each, and form one."""
    mean_width = 2 * region.area / region.perimeter
    return mean_width < _SLIVER_WIDTH and region.area < _SLIVER_SHARE * image.area


@exact_helper
def merge_cost(
    criterion: int,
    regions: np.ndarray,
    means: np.ndarray,
    n_channels: int,
    a: int,
    b: int,
    boundary: Record,
    traits: ImageTraits,
    weights: Weights,
) -> float:
    """Return the cost of joining regions `a` and `b`. NaN, which is under no threshold, means never."""
    if criterion == PERCEPTUAL:
        return perceptual_cost(regions, means, a, b, boundary, traits, weights)
    if criterion == BOUNDARY:
        return boundary.contrast / boundary.length
    gap = squared_gap(means, a, b, n_channels)
    if criterion == MEAN:
        return math.sqrt(gap)
    if criterion == SLIVERS:  # A sliver goes to the wide neighbour that is most like it.
        return gap if _is_sliver(regions[a], traits) != _is_sliver(regions[b], traits) else np.nan
    added = added_scatter(gap, regions[a].area, regions[b].area)
    return math.sqrt((regions[a].scatter + regions[b].scatter + added) / (regions[a].area + regions[b].area))


@exact_kernel
def add_pixel_steps(raw: np.ndarray, labels: np.ndarray, graph: Graph) -> None:
    """Give each edge the contrast that BOUNDARY reads: the differences of the pixels that face each other across it."""
    height, width, n_channels, _ = raw.shape
    for row in range(height):
        for col in range(width):
            for other_row, other_col in ((row, min(col + 1, width - 1)), (min(row + 1, height - 1), col)):
                a = np.int64(labels[row, col])
                b = np.int64(labels[other_row, other_col])
                if a == b:
                    continue
                squares = np.float32(0)
                for channel in range(n_channels):
                    step = pixel_value(raw, row, col, channel) - pixel_value(raw, other_row, other_col, channel)
                    squares += step * step
                edge = find_edge(graph.edges, graph.halves, graph.buckets, a, b)
                graph.edges[edge].contrast += math.sqrt(squares / n_channels)
