"""Fitting each stage to examples."""

import numpy as np

from skimgfund._core.filters import resize
from skimgfund.detection._stages import Model, coarse_features, density_form, linear_form, score_rows
from skimgfund.detection._template import unit_pattern
from skimgfund.preprocessing._intensity import standardize
from skimgfund.subspace import Eigenfaces
from skimgfund.subspace._discriminant import fisher_axes

_GATE = 0.5  # standard deviations above the mean of the background
_AXIS_SHARE = 0.45  # the spread of the objects on Fisher's axis, for that of their log-ratios
_NOISE_RANGE = np.array([0.8, 1.2])


def _fisher_axis(rows: np.ndarray, n_objects: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the axis from the background to the objects, which are the first rows, and the scores of each on it."""
    found = fisher_axes(rows, (np.arange(len(rows)) < n_objects).astype(int), 0.1)
    axis = (found.axes[0] * np.sign(found.axes[0] @ found.class_offsets[1])).astype(np.float32)
    scores = rows @ axis
    return axis, scores[:n_objects], scores[n_objects:]


def _shrunk(model: Model, patches: np.ndarray) -> np.ndarray:
    return resize(patches, model["coarse_shape"], "bilinear")


def fit_pattern(model: Model, objects: np.ndarray) -> Model:
    """Fit the first stage on pixels: correlation with the first eigenface."""
    rows = standardize(_shrunk(model, objects), 1).reshape(len(objects), -1)
    return {"filter": unit_pattern(_first_eigenface(rows).reshape(model["coarse_shape"]), True), "gate": 0.15}


def fit_filter(model: Model, objects: np.ndarray, *background: np.ndarray) -> Model:
    """Fit the first stage on gradients: Fisher's axis between the two, gated so that nearly every object passes."""
    channels = np.concatenate([coarse_features(_shrunk(model, patches)) for patches in (objects, *background)])
    axis, true, false = _fisher_axis(channels.reshape(len(channels), -1), len(objects))
    # On the coarse grid an object scores less than its aligned views do.
    gate = min(np.quantile(true, 0.02), false.mean() + _GATE * false.std())
    return {"filter": axis.reshape(channels.shape[1:]), "gate": float(gate)}


def _with_fisher_axis(form: Model, objects: np.ndarray, scenery: np.ndarray) -> Model:
    """Add the evidence against windows at large. The background's eigenmodel knows only those that resemble objects."""
    axis, true, false = _fisher_axis(np.concatenate([objects, scenery]), len(objects))
    weight = _AXIS_SHARE * score_rows(form, objects).std() / (true.std() or np.inf)
    constant = form["constant"] - float(weight * (true.mean() + false.mean()) / 2)
    return form | {"linear": form["linear"] + weight * axis, "constant": constant}


def fit_eigenmodel(rows: np.ndarray, n_components: int) -> Eigenfaces:
    """Fit as many of the components as the rows can bear."""
    return Eigenfaces(min(n_components, len(rows) // 4, rows.shape[1] // 2) or 1)._fit_rows(rows.copy())


def fit_form(
    model: Model, objects: np.ndarray, background: Eigenfaces | None, scenery: np.ndarray | None = None
) -> tuple[Model, Eigenfaces]:
    """Fit the second stage to the objects' features, and return it with their eigenmodel."""
    eigenmodel = fit_eigenmodel(objects, model["n_components"])
    if background is not None:
        # A handful of objects cannot tell how much new ones vary, so the background's variance bounds the guess.
        eigenmodel._raise_noise(float(np.clip(model["noise"], *(_NOISE_RANGE * background.noise_variance_))))
        form = density_form((1, eigenmodel), (-1, background))
        return form if scenery is None else _with_fisher_axis(form, objects, scenery), eigenmodel
    if model["scoring"] == "likelihood":
        eigenmodel._raise_noise(model["noise"])
        return density_form((1, eigenmodel)), eigenmodel
    return linear_form(_first_eigenface(objects) / np.sqrt(objects.shape[1])), eigenmodel


def _first_eigenface(rows: np.ndarray) -> np.ndarray:
    """Return the leading axis of the rows about 0, not about their mean: the pattern that they share."""
    axis = Eigenfaces(1)._fit_rows(np.concatenate([rows, -rows])).components_[0].astype(float)
    return axis if rows.mean(axis=0) @ axis >= 0 else -axis


def held_out_noise(fitted: np.ndarray, held: np.ndarray, n_components: int) -> float:
    """Return the variance of new objects about the subspace. That of a few training objects is far smaller."""
    eigenmodel = fit_eigenmodel(fitted, n_components)
    return float(eigenmodel._split(held.copy())[1].mean() / (held.shape[1] - eigenmodel.n_components_))
