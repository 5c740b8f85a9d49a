"""The cells between walls. Gaps in the walls are closed by a watershed of the distance to them."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund.segmentation._criteria import BOUNDARY
from skimgfund.segmentation._distances import distances_to
from skimgfund.segmentation._graph import Graph, build_graph, edge_sums
from skimgfund.segmentation._merging import merge
from skimgfund.segmentation._pieces import facing_pixels
from skimgfund.segmentation._shapes import ellipse_fill
from skimgfund.segmentation._statistics import region_moments, renumber
from skimgfund.segmentation._walls import Walls, find_walls
from skimgfund.segmentation._watershed import basins

# `_tissue.py` says what these were chosen on. First the relief, in pixels of distance from a wall:
_SMOOTHING = 2.5
_RIDGE_DEPTH = 0.2  # for each unit of strength, so that boundaries keep to ridges, even faint ones
_LEAST_DIP = 0.7
_LEAST_RADIUS = 0.6

# What each sign of a boundary counts for. Two basins are one cell unless the mean sum along it is above 1.
_WALL_WEIGHT = 0.29  # for each unit of strength,
_FULL_STRENGTH = 12.0  # up to this
_NECK_WEIGHT = 1.1  # for running much nearer to walls than the middles of both basins are
_STEP_WEIGHT = 0.95  # for a difference in lightness of the full scale
_GROUND_RADIUS = 3.0  # A basin whose radius is this many times the median is no cell.

_CONVEX_FILLS = (0.86, 0.96)  # A region that fills these shares of its ellipse is not at all, and fully, convex.


class Cells(NamedTuple):
    """The basins of an image with the graph that joins them, and the cells that this gives at a threshold of 1."""

    basins: np.ndarray
    graph: Graph
    labels: np.ndarray
    n_cells: int
    regularity: float  # about 0.5 for a tissue, and 0.1 for a scene


def _weighed_graph(lightness: np.ndarray, walls: Walls, distances: np.ndarray, labels: np.ndarray, count: int) -> Graph:
    """Link the basins, and give each edge the signs that its boundary is real as its contrast."""
    graph = build_graph(labels, region_moments(lightness[..., np.newaxis], labels, count))
    radii = np.full(count, _LEAST_RADIUS, np.float32)
    np.maximum.at(radii, labels.ravel(), distances.ravel())
    radii[radii > _GROUND_RADIUS * np.median(radii)] = np.nan

    pixels = facing_pixels(labels)
    sides = labels.take(pixels)
    wall = np.minimum(walls.strength.take(pixels).max(axis=0), _FULL_STRENGTH)
    # The ground has no radius, so it has no neck where it narrows between a tissue and the frame.
    neck = np.square(np.fmax(1 - distances.take(pixels).mean(axis=0) / radii[sides].min(axis=0), 0))
    step = np.abs(np.subtract(*graph.means[sides, 0]))
    graph.edges["contrast"] = edge_sums(graph, sides, _WALL_WEIGHT * wall + _NECK_WEIGHT * neck + _STEP_WEIGHT * step)
    graph.edges["unseen"] = edge_sums(graph, sides, ~np.logical_or(*walls.mask.take(pixels)))
    return graph


def _regularity(labels: np.ndarray, count: int, walls: Walls) -> float:
    """Return the share of all boundaries that is a wall between two convex regions of like size."""
    pixels = facing_pixels(labels)
    sides = labels.take(pixels)
    areas, fills = ellipse_fill(labels, count)
    is_wall = np.logical_or(*walls.mask.take(pixels))
    convexity = np.interp(fills, _CONVEX_FILLS, (0, 1))[sides].prod(axis=0)
    likeness = np.sqrt(areas[sides].min(axis=0) / areas[sides].max(axis=0))
    return float(np.sum(is_wall * convexity * likeness)) / max(len(is_wall), 1)


def find_cells(lightness: np.ndarray) -> Cells | None:
    """Part a float32 image along its walls, or return None if it plainly has none."""
    walls = find_walls(lightness)
    if walls is None:
        return None
    distances = smooth(distances_to(walls.mask), _SMOOTHING)
    dips = np.where(distances < _LEAST_RADIUS, np.float32(np.inf), np.float32(_LEAST_DIP))
    parts, n_parts = basins(distances - _RIDGE_DEPTH * walls.strength, dips, np.zeros(dips.shape, np.int32))
    graph = _weighed_graph(lightness, walls, distances, parts, n_parts)
    labels = parts.copy()
    count = renumber(labels, merge(deepcopy(graph), BOUNDARY, threshold=1.0))
    return Cells(parts, graph, labels, count, _regularity(labels, count, walls))
