"""Segmenting one image: choosing the thresholds, splitting, and merging."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.noise import noise_level
from skimgfund._core.outputs import without_gray_axis
from skimgfund._kernels.jit import read_only
from skimgfund._kernels.pixels import raw_pixels, to_float
from skimgfund.segmentation import _criteria
from skimgfund.segmentation._finishing import absorb_slivers, to_full_size
from skimgfund.segmentation._graph import Graph, build_graph
from skimgfund.segmentation._merging import merge
from skimgfund.segmentation._perceptual import Appearance
from skimgfund.segmentation._quadtree import SplitTest, exceeds, paint_blocks, split
from skimgfund.segmentation._statistics import region_moments, renumber

MERGE_CRITERIA = {
    "perceptual": _criteria.PERCEPTUAL,
    "variance": _criteria.VARIANCE,
    "mean": _criteria.MEAN,
    "boundary": _criteria.BOUNDARY,
}
# How far each split measure reaches on uniform noise, in standard deviations of it.
_REACH = {"std": 1.5, "range": 8.0, "edge": 6.0}
_LEAST_NOISE = 0.015


class Settings(NamedTuple):
    """The parameters of `QuadtreeSegmenter` that shape the result."""

    split_threshold: float | None
    merge_threshold: float | None
    n_regions: int | None
    min_size: int | None
    split_criterion: str | Callable[..., Any]
    merge_criterion: str | Callable[..., Any]
    merge_order: str
    merge: bool
    refine: bool


def _reach(criterion: str | Callable[..., Any]) -> float:
    return _REACH["std" if callable(criterion) else criterion]


def _deviation(image: np.ndarray, settings: Settings) -> float:
    """Return the standard deviation within which a block counts as uniform, from the threshold or the noise."""
    if settings.split_threshold is not None:
        return settings.split_threshold * _REACH["std"] / _reach(settings.split_criterion)
    return _REACH["std"] * max(noise_level(image), _LEAST_NOISE)


def _ask_each(criterion: Callable[..., Any], pixels: np.ndarray, threshold: float, blocks: np.ndarray) -> np.ndarray:
    answers = (
        criterion(pixels[row : row + height, col : col + width]) for row, col, height, width, _ in blocks.tolist()
    )
    return np.array(
        [answer if isinstance(answer, bool | np.bool_) else float(answer) > threshold for answer in answers]
    )


def _split_test(image: np.ndarray, settings: Settings, n_threads: int) -> SplitTest:
    criterion, threshold = settings.split_criterion, settings.split_threshold
    if threshold is None:
        threshold = _deviation(image, settings) * _reach(criterion) / _REACH["std"]
    if callable(criterion):
        return partial(_ask_each, criterion, without_gray_axis(read_only(to_float(image))), threshold)
    return partial(exceeds, to_float(image), criterion=criterion, threshold=threshold, n_threads=n_threads)


def _merge(
    graph: Graph, criterion: Any, n_channels: int, usual: float, settings: Settings, **options: Any
) -> np.ndarray:
    run = partial(merge, graph, criterion, n_channels, n_regions=settings.n_regions or 1, **options)
    if settings.merge_threshold is not None:
        return run(threshold=settings.merge_threshold, order=settings.merge_order)
    owners = run(threshold=usual, order=settings.merge_order)
    # With no threshold to hold them back, the other orders would join unlike regions before like ones.
    return owners if settings.n_regions is None else run()


def segment(image: np.ndarray, settings: Settings, n_threads: int, *, first: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the leaves of a canonical image, its label map numbered from `first`, and the number of regions."""
    criterion = settings.merge_criterion
    if criterion == "auto":
        criterion = "perceptual" if settings.merge_threshold is None else "variance"
    seen = Appearance(image, n_threads) if criterion == "perceptual" else None
    if seen and settings.split_threshold is None and settings.split_criterion == "std":
        blocks = split(image.shape, int(settings.min_size or seen.min_size), seen.must_split)
    else:
        blocks = split(image.shape, int(settings.min_size or 1), _split_test(image, settings, n_threads))

    if seen and settings.merge:
        labels, graph = seen.superpixel_graph(blocks, settings.n_regions or 1, settings.refine)
        is_free = settings.n_regions is None
        owners = _merge(graph, _criteria.PERCEPTUAL, 3, 1.0, settings, weights=seen.weights())
        owners = absorb_slivers(graph, owners) if is_free else owners
        labels, owners = to_full_size(seen, labels, owners, settings.refine, keep_all=not is_free)
    else:
        labels, count = paint_blocks(blocks, *image.shape[:2])
        owners = np.arange(count, dtype=np.int32)
        if settings.merge:
            planes = np.moveaxis(to_float(image), 2, 0)[np.newaxis].copy() if criterion == "boundary" else None
            graph = build_graph(labels, region_moments(raw_pixels(image), labels, count), planes)
            usual = _deviation(image, settings) * (2 if criterion in ("mean", "boundary") else 1)
            code = criterion if callable(criterion) else MERGE_CRITERIA[criterion]
            owners = _merge(graph, code, image.shape[2], usual, settings)
    return blocks, labels, renumber(labels, owners, first)
