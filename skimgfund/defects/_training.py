"""Learning from good images, with each one judged by models that have not seen it."""

import zlib
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.stats import median_abs_deviation

from skimgfund._core.batch import Batch
from skimgfund._core.blas import serial_blas
from skimgfund._core.scale import white_of
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.defects._alignment import MOST_EXAMPLES, learn_alignment, share_a_layout
from skimgfund.defects._description import Description, PartDescriber
from skimgfund.defects._evidence import ViewCalibration, combine, distance_map
from skimgfund.defects._features import pyramid
from skimgfund.defects._framing import Framing
from skimgfund.defects._inspector import PartInspector
from skimgfund.defects._models import CellModel
from skimgfund.defects._working_copy import Shape, black_level, log_levels, working_copy
from skimgfund.pretrained import PretrainedNetwork

FEWEST_IMAGES = 5
_MOST_LEARNT = 120  # This bounds the memory of a fit. Further images make the threshold more exact.
_N_FOLDS = 5
_FENCE = 3.0  # robust deviations above the median, beyond which a training image is a suspect
_LEAST_SPREAD = 0.5  # of the images' scores, which is about 1 where there are enough to tell
_MOST_SUSPECTS = 0.2  # of the images


class Training(NamedTuple):
    """What a fit gives."""

    inspector: PartInspector
    good_scores: np.ndarray  # held out, and without the suspects
    relit_scores: np.ndarray  # the same in other light
    suspects: np.ndarray  # positions among the images, the worst first


class _Examples(NamedTuple):
    """The images that are learnt from: first all as they are, and then all in other light."""

    descriptions: list[Description]
    folds: np.ndarray
    has_places: bool
    seed: int
    n_threads: int

    def learn(self, view: int, chosen: np.ndarray) -> CellModel:
        """Learn the model of one view from the examples that a mask chooses."""
        grids = [self.descriptions[index].views[view].grid for index in np.flatnonzero(chosen)]
        return self.descriptions[0].views[view].model.learn(grids, self.seed)

    def _others(self, fold: int, is_trusted: np.ndarray) -> np.ndarray:
        """Choose the trusted examples outside a fold. Only copies of one image leave none, and then all will do."""
        others = is_trusted & (self.folds != fold)
        return others if others.any() else is_trusted

    def held_out_maps(self, is_trusted: np.ndarray) -> list[list[np.ndarray]]:
        """Return each view's map of distances for each example, under models of the other folds."""

        def of_view(view: int) -> list[np.ndarray]:
            models = {fold: self.learn(view, self._others(fold, is_trusted)) for fold in np.unique(self.folds)}
            pairs = zip(self.folds, self.descriptions, strict=True)
            return [distance_map(models[fold], description.views[view]) for fold, description in pairs]

        return run_tasks(of_view, len(self.descriptions[0].views), self.n_threads)

    def calibrations(self, maps: list[list[np.ndarray]], chosen: np.ndarray) -> list[ViewCalibration]:
        """Calibrate each view on the examples that a mask chooses."""
        return [ViewCalibration.learn(list(compress(of_view, chosen)), self.has_places) for of_view in maps]

    def held_out_scores(self, maps: list[list[np.ndarray]], is_trusted: np.ndarray) -> np.ndarray:
        """Return the peaks of the evidence (lights, images). The calibration too comes from the other folds."""
        scores = np.empty(len(self.folds))
        for fold in np.unique(self.folds):
            calibrations = self.calibrations(maps, self._others(fold, is_trusted))
            for index in np.flatnonzero(self.folds == fold):
                own = [of_view[index] for of_view in maps]
                scores[index] = combine(self.descriptions[index], own, calibrations).max()
        return scores.reshape(2, -1)


def _shape_and_minimum(image: np.ndarray, n_threads: int) -> tuple[tuple[int, ...], float]:
    return image.shape, float(image.min()) / white_of(image.dtype)


def _brightness_of(image: np.ndarray, n_threads: int, *, shape: Shape, black: float) -> np.ndarray:
    return pyramid(log_levels(working_copy(image, n_threads, shape, black)), 1)[0]


def _folds(descriptions: Sequence[Description]) -> np.ndarray:
    """Deal the images out in turn. Copies of an image share a fold, or each would vouch for the other."""
    numbers: dict[int, int] = {}
    checksums = (zlib.crc32(description.views[0].grid.data) for description in descriptions)
    return np.array([numbers.setdefault(checksum, len(numbers)) % _N_FOLDS for checksum in checksums])


def _suspects(scores: np.ndarray) -> np.ndarray:
    """Return the positions of the scores that lie far above the rest, the highest first."""
    fence = np.median(scores) + _FENCE * max(median_abs_deviation(scores, scale="normal"), _LEAST_SPREAD)
    worst = np.argsort(-scores, kind="stable")[: int(_MOST_SUSPECTS * len(scores))]
    return worst[scores[worst] > fence]


def _trusted(scores: np.ndarray) -> np.ndarray:
    """Mark the examples, in both lights, whose images are no suspects."""
    is_trusted = np.ones(scores.shape, bool)
    is_trusted[:, _suspects(scores[0])] = False
    return is_trusted.ravel()


def _learn(examples: _Examples, describer: PartDescriber) -> tuple[PartInspector, np.ndarray]:
    """Return the inspector, and the examples' held-out scores (lights, images)."""
    is_trusted = np.ones(len(examples.folds), bool)
    maps = examples.held_out_maps(is_trusted)
    scores = examples.held_out_scores(maps, is_trusted)
    is_trusted = _trusted(scores)
    if not is_trusted.all():  # Defects widen the models that saw them, and so hide each other. Look again.
        maps = examples.held_out_maps(is_trusted)
        scores = examples.held_out_scores(maps, is_trusted)
        is_trusted = _trusted(scores)
    models = run_tasks(partial(examples.learn, chosen=is_trusted), len(maps), examples.n_threads)
    return PartInspector(describer, models, examples.calibrations(maps, is_trusted)), scores


def _describer(images: Batch, some: np.ndarray, size: int, network: PretrainedNetwork | None) -> PartDescriber:
    """Find out from some of the images whether they show a part that moves, one that stays put, or a surface."""
    shapes, minima = zip(*images.map(_shape_and_minimum), strict=True)
    framing = Framing.of_part(shapes, size)
    black = black_level(minima)
    planes = images.take(some).map(partial(_brightness_of, shape=framing.shape, black=black))
    alignment = learn_alignment(planes)
    if alignment is None and not share_a_layout(planes):
        framing = Framing.of_surface(shapes, size)
    return PartDescriber(framing, black, alignment, network, size)


def train(images: Batch, size: int, network: PretrainedNetwork | None, seed: int) -> Training:
    """Learn what good images are like, and score each of them as if it were new."""
    order = np.random.default_rng(seed).permutation(len(images))
    learnt = np.sort(order[:_MOST_LEARNT])
    rest = np.sort(order[_MOST_LEARNT:])
    with serial_blas():
        describer = _describer(images, order[:MOST_EXAMPLES], size, network)
        pairs = images.take(learnt).map(describer.describe_in_two_lights, extras=list(seed + learnt))
        as_seen, relit = zip(*pairs, strict=True)
        folds = np.tile(_folds(as_seen), 2)
        examples = _Examples([*as_seen, *relit], folds, describer.framing.has_places, seed, thread_count(images.n_jobs))
        inspector, (as_seen_scores, relit_scores) = _learn(examples, describer)

    scores = np.empty(len(images))
    scores[learnt] = as_seen_scores
    if len(rest):
        scores[rest] = images.take(rest).map(inspector.peak)
    suspects = _suspects(scores)
    return Training(inspector, np.delete(scores, suspects), relit_scores[~np.isin(learnt, suspects)], suspects)
