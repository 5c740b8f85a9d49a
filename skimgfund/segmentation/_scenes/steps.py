"""All the steps of `QuadtreeSegmenter` on one image. Begin with `segment`, at the end.

The textbook criteria merge the leaves of the quadtree. The perceptual one merges superpixels of a small working copy.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.noise import noise_level
from skimgfund._core.outputs import without_gray_axis
from skimgfund._kernels.jit import read_only
from skimgfund._kernels.pixels import raw_pixels, to_float
from skimgfund.segmentation._objects.cores import cut_round_parts
from skimgfund.segmentation._regions.statistics import region_moments, renumber
from skimgfund.segmentation._scenes.evidence import gather_evidence, weigh_boundaries
from skimgfund.segmentation._scenes.refinement import STIFFNESS, refine
from skimgfund.segmentation._scenes.superpixels import adaptive_split, superpixels
from skimgfund.segmentation._scenes.working_copy import WorkingCopy, working_copy
from skimgfund.segmentation._split_merge.criteria import MERGE_CRITERIA, PERCEPTUAL, SLIVERS, add_pixel_steps
from skimgfund.segmentation._split_merge.graph import Graph, build_graph
from skimgfund.segmentation._split_merge.merging import merge
from skimgfund.segmentation._split_merge.perceptual_weights import WEIGHTS
from skimgfund.segmentation._split_merge.quadtree import (
    SPLIT_CRITERIA,
    Quadtree,
    Uniformity,
    built_in_test,
    custom_test,
    paint_blocks,
    split,
)

# How far each measure reaches on a block of pure noise, in standard deviations of it.
_SPLIT_REACH = {"std": 1.5, "range": 8.0, "edge": 6.0}
_MERGE_REACH = {"variance": 1.5, "mean": 3.0, "boundary": 3.0}
_LEAST_NOISE = 0.015  # about four grey levels, under which differences are hard to see
_FINAL_STIFFNESS = 2 * STIFFNESS  # by eye too: an image at full size has more grain than its working copy


class Settings(NamedTuple):
    """The parameters of `QuadtreeSegmenter` that shape the result. The merge criterion is never "auto"."""

    split_threshold: float | None
    merge_threshold: float | None
    n_regions: int | None
    min_size: int | None
    split_criterion: str | Callable[..., Any]
    merge_criterion: str | Callable[..., Any]
    merge_order: str
    merge: bool
    refine: bool
    split_touching: bool

    @property
    def splits_adaptively(self) -> bool:
        """Whether the perceptual criterion may choose how blocks are split."""
        return self.split_threshold is None and self.split_criterion == "std"


class Segmentation(NamedTuple):
    """An image's quadtree, and its regions numbered from 0 in reading order."""

    tree: Quadtree
    labels: np.ndarray
    n_regions: int


def _split_reach(settings: Settings) -> float:
    return _SPLIT_REACH["std" if callable(settings.split_criterion) else settings.split_criterion]


def _assumed_noise(image: np.ndarray, settings: Settings) -> float:
    """Return the noise that the split threshold allows for, or else that of the image."""
    if settings.split_threshold is not None:
        return settings.split_threshold / _split_reach(settings)
    return max(noise_level(image), _LEAST_NOISE)


def _textbook_split(image: np.ndarray, settings: Settings, n_threads: int) -> Quadtree:
    shape = image.shape[:2]
    min_size = int(settings.min_size or 1)
    threshold = settings.split_threshold
    if threshold is None:
        threshold = _split_reach(settings) * _assumed_noise(image, settings)
    pixels = read_only(to_float(image))
    if callable(settings.split_criterion):
        must_split = custom_test(without_gray_axis(pixels), min_size, settings.split_criterion, threshold)
    else:
        uniform = Uniformity(SPLIT_CRITERIA[settings.split_criterion], float(threshold))
        must_split = built_in_test(pixels, shape, min_size, uniform, n_threads)
    return split(shape, min_size, must_split)


def _merge(graph: Graph, criterion: Any, usual_threshold: float, settings: Settings, **options: Any) -> np.ndarray:
    """Merge until the threshold or the number of regions that the user set, or else until the usual threshold."""
    run = partial(merge, graph, criterion, n_regions=settings.n_regions or 1, **options)
    if settings.merge_threshold is not None:
        return run(threshold=settings.merge_threshold, order=settings.merge_order)
    owners = run(threshold=usual_threshold, order=settings.merge_order)
    if settings.n_regions is not None:
        owners = run(order="best")  # With no threshold, the other orders would join unlike regions before like ones.
    return owners


def _textbook_regions(image: np.ndarray, tree: Quadtree, settings: Settings) -> tuple[np.ndarray, int]:
    # In this order, blocks that are near each other in the image are so in memory too.
    leaves = tree.leaves()[tree.depth_first_order()]
    labels, count = paint_blocks(leaves, image.shape[:2], image.shape[:2])
    if not settings.merge:
        return labels, renumber(labels, np.arange(count, dtype=np.int32))
    graph = build_graph(labels, region_moments(image, labels, count))
    criterion = settings.merge_criterion
    if criterion == "boundary":
        add_pixel_steps(raw_pixels(image), labels, graph)
    threshold = _MERGE_REACH["variance" if callable(criterion) else criterion] * _assumed_noise(image, settings)
    owners = _merge(graph, criterion if callable(criterion) else MERGE_CRITERIA[criterion], threshold, settings)
    return labels, renumber(labels, owners)


def enlarged(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a label map of the working copy at the size of the image."""
    for axis in (1, 0):
        if labels.shape[axis] < shape[axis]:
            sources = ((np.arange(shape[axis]) + 1) * labels.shape[axis] - 1) // shape[axis]
            labels = labels.take(sources, axis=axis)
    return labels


def _perceptual_regions(
    image: np.ndarray, working: WorkingCopy, tree: Quadtree, settings: Settings
) -> tuple[np.ndarray, int]:
    """Gather the leaves into superpixels, merge those, and move the boundaries onto the image's edges."""
    labels, count = superpixels(working, tree, image.shape[:2], settings.n_regions or 1, settings.refine)
    evidence = gather_evidence(working, labels, count)
    weigh_boundaries(evidence, WEIGHTS)
    owners = _merge(evidence.graph, PERCEPTUAL, 1.0, settings, traits=evidence.traits)
    keep_all = settings.n_regions is not None  # No later step may take a region from the number that was asked for.
    if not keep_all:
        owners = merge(evidence.graph, SLIVERS, traits=evidence.traits)

    means = region_moments(working.pixels, labels, count).means
    labels = enlarged(labels, image.shape)
    if settings.refine:
        stiffness = _FINAL_STIFFNESS * working.span + noise_level(image)
        refine(image, labels, owners, means, stiffness, 1 + math.ceil(working.reduction), keep_all)
    return labels, renumber(labels, owners)


def segment(image: np.ndarray, settings: Settings, n_threads: int) -> Segmentation:
    """Split and merge a canonical image."""
    working = working_copy(image) if settings.merge_criterion == "perceptual" else None
    if working is not None and settings.splits_adaptively:
        tree = adaptive_split(working, image.shape[:2], settings.min_size)
    else:
        tree = _textbook_split(image, settings, n_threads)

    if working is not None and settings.merge:
        labels, count = _perceptual_regions(image, working, tree, settings)
    else:
        labels, count = _textbook_regions(image, tree, settings)
    if settings.split_touching:
        labels, count = cut_round_parts(labels)
    return Segmentation(tree, labels, count)
