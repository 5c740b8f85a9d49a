"""Fitting the two stages, mining hard negatives, and learning the threshold."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit
from tqdm import tqdm

from skimgfund._core.batch import Batch
from skimgfund._core.filters import resize
from skimgfund.detection._examples import Source, best_false_score, hard_windows, object_views, random_windows
from skimgfund.detection._stages import Model, coarse_features, density_form, fine_features, linear_form, score_rows
from skimgfund.detection._template import unit_pattern
from skimgfund.preprocessing._intensity import standardize
from skimgfund.subspace import Eigenfaces
from skimgfund.subspace._discriminant import fisher_axes

# Every set of patches has a bound of its own, so memory does not grow with the number of scenes.
MAX_OBJECTS, MAX_SCENES = 20_000, 1000
_VIEWS, _MOST_VIEWS_EACH = 20_000, 40
_PATCHES_PER_ROUND, _MOST_PER_SCENE, _ROUNDS = 16_000, 200, 2
_MOST_MISSES = 3500
_FOLDS, _HELD_OUT_SCENES = 3, 4  # one object in three, and one scene in four, judge the threshold
_QUIET_SCENES, _ENOUGH_SCENES = 0.9, 20
_NOISE_RANGE = np.array([0.8, 1.2])


class Scenes(NamedTuple):
    """Images with what is known of each."""

    images: Batch
    sources: list[Source]

    def take(self, chosen: np.ndarray) -> "Scenes":
        """Return a choice of them."""
        return Scenes(self.images.take(chosen), [self.sources[i] for i in chosen])

    def map(self, function: Callable[..., Any], **settings: Any) -> list[Any]:
        """Run a function of `_examples` over them."""
        return self.images.map(partial(function, **settings), cost=50, extras=self.sources) if self.sources else []


def _gather(groups: list[Scenes], function: Callable[..., np.ndarray], model: Model) -> np.ndarray:
    count = min(_PATCHES_PER_ROUND // sum(len(group.sources) for group in groups), _MOST_PER_SCENE)
    return np.concatenate([patches for group in groups for patches in group.map(function, model=model, count=count)])


def _fit_filter(model: Model, objects: np.ndarray, background: np.ndarray) -> Model:
    """Fit the first stage: Fisher's axis between the two, gated so that nearly every object passes."""
    channels = coarse_features(resize(np.concatenate([objects, background]), model["coarse_shape"], "bilinear"))
    rows, is_object = channels.reshape(len(channels), -1), np.arange(len(channels)) < len(objects)
    found = fisher_axes(rows, is_object.astype(int), 0.1)
    axis = (found.axes[0] * np.sign(found.axes[0] @ found.class_offsets[1])).astype(np.float32)
    scores = rows @ axis
    # On the coarse grid an object scores less than its aligned views do.
    gate = min(np.quantile(scores[is_object], 0.02), scores[~is_object].mean() + scores[~is_object].std())
    return {"filter": axis.reshape(channels.shape[1:]), "gate": float(gate)}


def _eigenmodel(rows: np.ndarray, n_components: int) -> Eigenfaces:
    return Eigenfaces(min(n_components, len(rows) // 4, rows.shape[1] // 2) or 1)._fit_rows(rows.copy())


def _fit_form(model: Model, objects: np.ndarray, background: Eigenfaces | None) -> tuple[Model, Eigenfaces]:
    """Fit the second stage to the objects' features, and return it with their eigenmodel."""
    eigenmodel = _eigenmodel(objects, model["n_components"])
    if background is not None:
        # A handful of objects cannot tell how much new ones vary, so the background's variance bounds the guess.
        eigenmodel._raise_noise(float(np.clip(model["noise"], *(_NOISE_RANGE * background.noise_variance_))))
        return density_form((1, eigenmodel), (-1, background)), eigenmodel
    if model["scoring"] == "likelihood":
        eigenmodel._raise_noise(model["noise"])
        return density_form((1, eigenmodel)), eigenmodel
    return linear_form(_first_eigenface(objects) / np.sqrt(objects.shape[1])), eigenmodel


def _first_eigenface(rows: np.ndarray) -> np.ndarray:
    """Return the leading axis of the rows about 0, not about their mean: the pattern that they share."""
    axis = Eigenfaces(1)._fit_rows(np.concatenate([rows, -rows])).components_[0].astype(float)
    return axis if rows.mean(axis=0) @ axis >= 0 else -axis


def _split_objects(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide features (objects, views, ...) into rows to fit and rows to hold out, unless there is only one object."""
    # Files that follow each other often show the same individual, so those held out are one run.
    first_held = (_FOLDS - 1) * len(rows) // _FOLDS
    return rows[: first_held or 1].reshape(-1, rows.shape[2]), rows[first_held:].reshape(-1, rows.shape[2])


def _held_out_noise(fitted: np.ndarray, held: np.ndarray, n_components: int) -> float:
    """Return the variance of new objects about the subspace. That of a few training objects is far smaller."""
    eigenmodel = _eigenmodel(fitted, n_components)
    return float(eigenmodel._split(held.copy())[1].mean() / (held.shape[1] - eigenmodel.n_components_))


def _threshold(true: np.ndarray, false: np.ndarray) -> float:
    """Return a score that few scenes without the object reach, or one half way from there to the objects."""
    weak = np.quantile(true, 0.05)
    false = false.clip(weak - 6 * true.std())
    quiet, middle = np.quantile(false, _QUIET_SCENES, method="higher"), np.median(false)
    if 1 < len(false) < _ENOUGH_SCENES:
        # A few scenes seldom hold the worst case, so what a Gaussian with their upper half predicts counts too.
        spread = np.sqrt(2 * np.mean((false - middle).clip(0) ** 2) * (len(false) + 1) / (len(false) - 1))
        quiet = max(quiet, min(middle + stdtrit(len(false) - 1, _QUIET_SCENES) * spread, np.quantile(true, 0.25)))
    return float(max(quiet, (quiet + weak) / 2))


def train(
    model: Model, positives: Scenes, negatives: list[Scenes], verbose: bool
) -> tuple[Model, Eigenfaces, Eigenfaces | None, float]:
    """Complete a model that holds only settings. Return it, its two eigenmodels, and the threshold."""
    with tqdm(total=_ROUNDS + 3, desc="Training", unit="step", disable=not verbose) as bar:
        n_objects = sum(1 if source.boxes is None else len(source.boxes) for source in positives.sources)
        n_views = int(np.clip(np.ceil(_VIEWS / n_objects), 1, _MOST_VIEWS_EACH))
        parts = positives.map(object_views, model=model, n_views=n_views, n_misses=-(-n_views // 4))
        views, misses = map(np.concatenate, zip(*parts, strict=True))
        objects = views.reshape(-1, *views.shape[2:])
        if not np.ptp(views[:, 0], axis=(1, 2, 3)).any():
            warnings.warn("The objects are flat, so the detector learns to find flat areas.", stacklevel=4)
        rows = fine_features(model, objects)
        fitted_rows, held_rows = _split_objects(rows.reshape(len(views), n_views, -1))
        model["noise"] = _held_out_noise(fitted_rows, held_rows, model["n_components"])
        held = [np.arange(len(group.sources)) % _HELD_OUT_SCENES == _HELD_OUT_SCENES - 1 for group in negatives]
        mined, judges = (
            [g.take(np.flatnonzero(h == keep)) for g, h in zip(negatives, held, strict=True)] for keep in (False, True)
        )
        bar.update()

        if model["features"] == "pixels":
            small = standardize(resize(objects, model["coarse_shape"], "bilinear"), 1).reshape(len(objects), -1)
            pattern = unit_pattern(_first_eigenface(small).reshape(model["coarse_shape"]), True)
            model |= {"filter": pattern, "gate": 0.15, "least_likely": -rows[0]}
            background_model = None
            bar.update(_ROUNDS + 1)
        else:
            misses = misses[:: len(misses) // _MOST_MISSES + 1]
            background = np.concatenate([_gather(mined, random_windows, model), misses])
            model |= _fit_filter(model, objects, background)
            bar.update()
            hard = [misses, background[::10]]
            for _ in range(_ROUNDS):
                hard.append(_gather(mined, hard_windows, model))
                background_model = _eigenmodel(fine_features(model, np.concatenate(hard)), model["n_components"])
                model["form"], _ = _fit_form(model, rows, background_model)
                model |= _fit_filter(model, objects, np.concatenate([background, *hard[2:]]))
                bar.update()
        model["form"], eigenmodel = _fit_form(model, rows, background_model)

        exact = rows[::n_views].mean(axis=0, dtype=float)
        model["placing"] = linear_form(exact - exact.mean())
        true = score_rows(_fit_form(model, fitted_rows, background_model)[0], held_rows)
        judge = partial(
            Scenes.map, function=best_false_score, model=model | {"promising": -np.inf, "threshold": np.inf}
        )
        false = [score for group in ([g for g in judges if g.sources] or mined) for score in judge(group)]
        model["threshold"] = threshold = _threshold(true, np.array(false))
        model["promising"] = float(min(np.quantile(true, 0.01), threshold - true.std()))
        bar.update()
    return model, eigenmodel, background_model, threshold
