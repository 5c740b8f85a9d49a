"""The first stage: linear filters that slide over a pyramid, and propose the few windows worth a close look."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skimgfund._core.limits import MAX_PIXELS
from skimgfund._core.saving import storable
from skimgfund._core.threads import run_tasks, useful_threads
from skimgfund.detection._boxes import SCORE, shorter_sides, unit_sides
from skimgfund.detection._features import Features
from skimgfund.detection._filtering import positive_peaks
from skimgfund.detection._scene import Scene

# The scorer begins with this many windows. More found no more faces in group photographs.
_LEAST_CANDIDATES = 64
_WINDOWS_PER_CANDIDATE = 4.0  # one more candidate for each area of this many of the smallest windows
_STRONG_OBJECTS = 0.05  # It also gets every window that beats this share of the training objects.
_OBJECTS_SCORED = 200  # are enough to tell that score

_LARGEST_WINDOW = 1.25  # times the image, so that an object that fills the frame is found
_OVERHANG = 3 / 8  # of a window may lie beyond the frame; refinement takes it from there to a half


class Candidates(NamedTuple):
    """Scored boxes in a block of images."""

    boxes: np.ndarray
    images: np.ndarray  # the image that each is in


def _no_candidates() -> Candidates:
    return Candidates(np.empty((0, 5)), np.empty(0, np.int64))


@storable
@dataclass(frozen=True, eq=False)
class WindowFilter:
    """The linear filter for boxes of one shape."""

    weights: np.ndarray  # (rows, cols, channels)
    gate: float  # windows that score less are rejected
    aspect: float  # of the boxes that it proposes
    overhang: int  # how many rows or columns of it may lie beyond the frame


@storable
@dataclass(frozen=True, eq=False)
class Proposer:
    """One filter for each shape of box."""

    filters: tuple[WindowFilter, ...]
    least_candidates: int = _LEAST_CANDIDATES
    strong_score: float | None = None  # a window with this score is a candidate, however many others beat it
    # Small windows are so many that they would crowd out the large. A window gains this for each factor e in size.
    size_bonus: float = 0.0

    def candidates(
        self, scene: Scene, sizes: tuple[float, float], n_threads: int, limit: int | None = None
    ) -> Candidates:
        """Return each image's best windows whose shorter side is about within `sizes`: by image, then best first."""
        peaks = self.peaks(scene, sizes, n_threads)
        is_kept = self.is_among_the_best(peaks, scene, sizes) if limit is None else _ranks(peaks) < limit
        return Candidates(peaks.boxes[is_kept], peaks.images[is_kept])

    def is_among_the_best(
        self, peaks: Candidates, scene: Scene, sizes: tuple[float, float], share: float = 1
    ) -> np.ndarray:
        """Tell which of the `peaks` are worth scoring in any case: the strong ones, and a share of the usual number."""
        n_best = self.least_candidates + int(math.prod(scene.shape) / sizes[0] ** 2 / _WINDOWS_PER_CANDIDATE)
        return (_ranks(peaks) < share * n_best) | (peaks.boxes[:, SCORE] >= (self.strong_score or math.inf))

    def peaks(self, scene: Scene, sizes: tuple[float, float], n_threads: int) -> Candidates:
        """Do as `candidates`, for every window that passes the gate and beats its neighbours."""
        features = scene.features
        spans = [_level_span(scene, features.coarse_shape(each.aspect), sizes) for each in self.filters]
        numbers = sorted(set().union(*spans))
        scene.level(max([0, *numbers]))

        def search_level(index: int) -> list[Candidates]:
            channels = features.coarse_channels(scene.level(numbers[index]))
            wanted = [each for each, span in zip(self.filters, spans, strict=True) if numbers[index] in span]
            return [_peak_boxes(each, features, channels, scene.shape) for each in wanted]

        n_windows = math.prod(scene.shape) / sizes[0] ** 2
        n_values = int(scene.n_images * n_windows * math.prod(features.shape))
        levels = run_tasks(search_level, len(numbers), useful_threads(n_threads, n_values))
        parts = [part for level in levels for part in level]
        boxes, images = map(np.concatenate, zip(_no_candidates(), *parts, strict=True))
        boxes[:, SCORE] += self.size_bonus * np.log(shorter_sides(boxes) / sizes[0])
        order = np.lexsort((-boxes[:, SCORE], images))
        return Candidates(boxes[order], images[order])


def _ranks(peaks: Candidates) -> np.ndarray:
    """Return the place of each of the sorted windows among those of its image."""
    return np.arange(len(peaks.images)) - np.searchsorted(peaks.images, peaks.images)


def fit_proposer(
    features: Features, box_aspects: tuple[float, ...], objects: np.ndarray, background: np.ndarray
) -> Proposer:
    """Fit a filter for each aspect to patches of objects and of background, all stretched to its window."""
    filters = []
    strong_scores = []
    for aspect in box_aspects:
        weights, gate = features.fit_filter(aspect, objects, background)
        filters.append(WindowFilter(weights, gate, aspect, overhang=round(_OVERHANG * min(weights.shape[:2]))))
        sample = features.window_channels(aspect, objects[:: len(objects) // _OBJECTS_SCORED + 1])
        strong_scores.append(np.quantile(features.window_scores(sample, weights, 0), _STRONG_OBJECTS) - gate)
    return Proposer(tuple(filters), strong_score=float(max(strong_scores)))


def _level_span(scene: Scene, window: tuple[int, int], sizes: tuple[float, float]) -> range:
    """Return the levels at which a window of this shape covers boxes of these sizes."""
    height, width = np.divide(window, scene.features.context)  # of its box
    most_reduction = _LARGEST_WINDOW * min(scene.shape[0] / height, scene.shape[1] / width)
    first = round(float(scene.level_number(sizes[0] / min(height, width))))
    last = round(float(scene.level_number(min(sizes[1] / min(height, width), most_reduction))))
    if first < 0 and math.prod(scene.level_shape(first)) > MAX_PIXELS:
        raise ValueError(
            f"To find objects of {sizes[0]:g} pixels it would be enlarged past {MAX_PIXELS:,}. Raise min_size."
        )
    return range(first, last + 1)


def _peak_boxes(
    window_filter: WindowFilter, features: Features, channels: np.ndarray, scene_shape: tuple[int, ...]
) -> Candidates:
    """Return the windows of one level that pass the gate and beat their neighbours, as boxes in the scene."""
    weights = window_filter.weights
    overhang = window_filter.overhang
    _, n_rows, n_cols, n_channels = channels.shape
    if weights.shape[2] != n_channels:
        raise ValueError(f"The model's filter has {weights.shape[2]} channels, and its features {n_channels}.")
    if n_rows + 2 * overhang < weights.shape[0] or n_cols + 2 * overhang < weights.shape[1]:
        return _no_candidates()
    scores = features.window_scores(channels, weights, overhang)
    images, peaks = positive_peaks(scores - np.float32(window_filter.gate))

    cell_sides = np.divide(scene_shape, (n_rows, n_cols))
    window = cell_sides * weights.shape[:2]
    # The window is a whole number of cells, so it has only about the shape of the box.
    sides = math.sqrt(window[0] * window[1]) / features.context * unit_sides(window_filter.aspect)
    boxes = np.empty((len(peaks), 5))
    boxes[:, :2] = (peaks[:, :2] - overhang) * cell_sides + (window - sides) / 2
    boxes[:, 2:4] = sides
    boxes[:, SCORE] = peaks[:, 2]
    return Candidates(boxes, images)
