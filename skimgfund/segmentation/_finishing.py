"""From merged superpixels to the default segmentation's final regions: at full size, on the edges, without slivers."""

import math

import numpy as np

from skimgfund._core.noise import noise_level
from skimgfund._kernels.pixels import raw_pixels
from skimgfund.segmentation._criteria import TEXTURES, VARIANCE
from skimgfund.segmentation._graph import END, LENGTH, Graph, build_graph
from skimgfund.segmentation._merging import merge
from skimgfund.segmentation._perceptual import STIFFNESS, Appearance
from skimgfund.segmentation._refinement import refine
from skimgfund.segmentation._statistics import AREA, MEANS, region_moments, renumber

_SLIVER_WIDTH, _SLIVER_SHARE = 3.0, 0.01
_FLAT = 1e-4  # a standard deviation well under one grey level
_OWNER_PULL = 60  # pixels


def absorb_slivers(graph: Graph, owners: np.ndarray) -> np.ndarray:
    """Give each small, thin region of a merged graph to the wide neighbour that is most like it.

    Along a strong edge, the pixels that mix both sides differ enough from each to survive any fair threshold.
    """
    live = graph.links[:, END] >= 0
    ends, areas = graph.links[live, END : END + 2], graph.moments[:, AREA]
    perimeters = np.bincount(ends.ravel(), graph.borders[live, LENGTH].repeat(2), len(owners))
    is_sliver = (2 * areas < _SLIVER_WIDTH * perimeters) & (areas < _SLIVER_SHARE * areas[np.unique(owners)].sum())
    pairs = np.concatenate([ends, ends[:, ::-1]])
    slivers, hosts = pairs[is_sliver[pairs[:, 0]] & ~is_sliver[pairs[:, 1]]].T
    gaps = np.linalg.norm(graph.moments[slivers, MEANS:TEXTURES] - graph.moments[hosts, MEANS:TEXTURES], axis=1)
    order, targets = np.argsort(gaps, kind="stable"), np.arange(len(owners), dtype=np.int32)
    absorbed, first = np.unique(slivers[order], return_index=True)
    targets[absorbed] = hosts[order[first]]
    return targets[owners]


def _enlarged(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    for axis in (1, 0):
        if labels.shape[axis] < shape[axis]:
            labels = labels.take(((np.arange(shape[axis]) + 1) * labels.shape[axis] - 1) // shape[axis], axis=axis)
    return labels


def _pulled_means(moments: np.ndarray, owners: np.ndarray, pull: float) -> np.ndarray:
    """Draw each superpixel's colour towards its owner's, lest a small one on the wrong side hold on to its pixels."""
    areas, sums = moments[:, AREA], moments[:, AREA] * moments[:, MEANS:].T
    owner_means = np.array([np.bincount(owners, row)[owners] for row in sums]) / np.bincount(owners, areas)[owners]
    return ((sums + pull * owner_means) / (areas + pull)).T


def _any_halved(labels: np.ndarray, owners: np.ndarray, areas_before: np.ndarray) -> bool:
    shares = np.bincount(labels.ravel(), minlength=len(owners)) / labels.size
    return bool((2 * np.bincount(owners, shares) < np.bincount(owners, areas_before) / areas_before.sum()).any())


def to_full_size(
    seen: Appearance, labels: np.ndarray, owners: np.ndarray, refined: bool, keep_all: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return labels at the image's own size and their owners, with the boundaries between those on its edges."""
    image, step = seen.image, int(seen.factor)
    if not refined:
        return _enlarged(labels, image.shape), owners
    moments, labels = region_moments(raw_pixels(seen.rgb), labels, len(owners)), _enlarged(labels, image.shape)
    means = _pulled_means(moments, owners, _OWNER_PULL * seen.scale**2)
    stiffness = 2 * STIFFNESS / seen.gain + noise_level(image)
    refine(image, labels, owners, means, stiffness, 1 + math.ceil(seen.factor), keep_all)
    # Refinement can shrink a region to a sliver or, in a drawing, leave it the twin of its neighbour.
    if not keep_all and (seen.noise < _FLAT or _any_halved(labels[::step, ::step], owners, moments[:, AREA])):
        count = renumber(labels, owners, 0)
        graph = build_graph(labels, region_moments(raw_pixels(image), labels, count))
        owners = absorb_slivers(graph, merge(graph, VARIANCE, image.shape[2], threshold=_FLAT))
    return labels, owners
