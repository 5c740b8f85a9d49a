"""Eigenfaces and discriminant axes."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.labels import as_labels, encode_labels
from skimgfund._core.parameters import number
from skimgfund.plot._canvas import Axes, axes, displayable, format_score, legend_as_typed, montage
from skimgfund.subspace import Eigenfaces, FisherLDA

_MARKERS = "osD^v"
_N_COLORS = 10  # in Matplotlib's default cycle
_MOST_IN_LEGEND = 20
_MOST_DOTS = 40  # A curve of more points is drawn as a plain line.
_FRAMES_SHOWN = 8
_OVERSHOOT = 0.05  # A mean face that leaves 0..1 by more than this is on a scale of its own.


def _subspace(model: Any, kind: type, *, of_images: bool = False) -> Any:
    """Return the fitted model itself, or the one inside a recogniser or at the end of a pipeline."""
    check_is_fitted(model)
    if isinstance(model, Pipeline):
        model = model[-1]
    model = getattr(model, "subspace_", model)
    if not isinstance(model, kind):
        raise ValueError(f"Expected {kind.__name__} or a recogniser that holds one; got {type(model).__name__}.")
    if of_images:
        _check_drawable(model.sample_shape_)  # type: ignore[attr-defined]
    return model


def _check_drawable(shape: tuple[int, ...]) -> None:
    if len(shape) == 1:
        raise ValueError("The model was fitted on flat rows. Give it image_shape, so that they can be drawn.")
    if shape[2:] not in ((), (1,), (3,)):
        raise ValueError(
            f"The model's images have {shape[2]} bands, and a picture shows one or three. "
            "Choose bands, as in plot.image_grid(model.eigenfaces_[..., 0])."
        )


def _as_last_step_sees(model: Any, image: Any) -> Any:
    if isinstance(model, Pipeline) and len(model) > 1:
        return model[:-1].transform([image])
    return [image]


def _on_one_scale(model: Eigenfaces, images: np.ndarray) -> np.ndarray:
    """Bring a model's images to 0..1 together, so that they can be compared."""
    low = model.mean_.min()
    high = model.mean_.max()
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        two_deviations = 2 * np.sqrt(model.total_variance_ / model.mean_.size)
        images = (images - low + two_deviations) / (high - low + 2 * two_deviations)
    return images.clip(0, 1)


def _axis_tiles(patterns: np.ndarray, shares: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """Return axes as images in which zero is mid-grey, and captions with their shares."""
    tiles = [0.5 + pattern / (2 * np.abs(pattern).max()) for pattern in patterns]
    captions = [f"{rank}: {share:.1%}" for rank, share in enumerate(shares[: len(tiles)], 1)]
    return tiles, captions


def _plot_by_component(ax: Axes, values: np.ndarray) -> None:
    ax.plot(np.arange(1, len(values) + 1), values, marker="." if len(values) <= _MOST_DOTS else None)
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)


def _mark_share(ax: Axes, model: Eigenfaces, share: float, corner: str) -> None:
    """Mark the fewest components that explain `share` of the variance, or say how far all of them get."""
    cumulative = model.cumulative_variance_
    # Rounding must not keep the sum of all shares from reaching 1.
    count = int(np.searchsorted(cumulative, share - 1e-6)) + 1
    if count <= len(cumulative):
        noun = "component" if count == 1 else "components"
        ax.axvline(count, color="C3", linestyle="--", label=f"{100 * share:g}% of the variance: {count} {noun}")
    else:
        ax.plot([], [], " ", label=f"All {len(cumulative)} components explain only {cumulative[-1]:.1%}")
    ax.legend(loc=corner, fontsize=9)


def eigenfaces(model: Any, n_components: int = 11, *, n_columns: int = 6, ax: Axes | None = None) -> Axes:
    """Show the mean face and the first eigenfaces, with their shares of the variance. Mid-grey is zero.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted on images.
    n_components : int, default=11
        The most to show.
    n_columns : int, default=6
        The most images in one row.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    reconstructions : An image rebuilt from them.
    """
    model = _subspace(model, Eigenfaces, of_images=True)
    tiles, captions = _axis_tiles(model.eigenfaces_[:n_components], model.explained_variance_ratio_)
    return montage([_on_one_scale(model, model.mean_face_), *tiles], ["mean", *captions], ax, n_columns)


def fisherfaces(model: Any, n_components: int = 12, *, n_columns: int = 6, ax: Axes | None = None) -> Axes:
    """Show the first discriminant axes as images, with their shares of the separation. Mid-grey is zero.

    Parameters
    ----------
    model : FisherLDA, FisherfaceRecognizer, or a Pipeline that ends in one
        Fitted on images.
    n_components : int, default=12
        The most to show.
    n_columns : int, default=6
        The most images in one row.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    lda_projection : Where samples fall along those axes.
    """
    model = _subspace(model, FisherLDA, of_images=True)
    tiles, captions = _axis_tiles(model.fisherfaces_[:n_components], model.explained_variance_ratio_)
    return montage(tiles, captions, ax, n_columns)


def eigenvalue_spectrum(model: Any, share: float = 0.95, *, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues on a logarithmic axis, and mark how many explain a share of the variance.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted, best with all its components.
    share : float, default=0.95
        The share to mark, from 0 to 1.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    cumulative_variance : The running sum of the same eigenvalues.
    """
    number(0, 1).check("share", share)
    model = _subspace(model, Eigenfaces)
    ax = axes(ax, (5, 3.5))
    _plot_by_component(ax, model.explained_variance_)
    ax.set(xlabel="Component", ylabel="Eigenvalue (variance)", yscale="log")
    _mark_share(ax, model, share, "upper right")
    return ax


def cumulative_variance(model: Any, share: float = 0.95, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variance that the first components explain.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted.
    share : float, default=0.95
        The share to mark, from 0 to 1.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    eigenvalue_spectrum : The variance of each component.
    """
    number(0, 1).check("share", share)
    model = _subspace(model, Eigenfaces)
    ax = axes(ax, (5, 3.5))
    _plot_by_component(ax, 100 * model.cumulative_variance_)
    ax.set(xlabel="Components", ylabel="Variance explained (%)", ylim=(0, 101))
    _mark_share(ax, model, share, "lower right")
    return ax


def coefficients(model: Any, image: Any, *, ax: Axes | None = None) -> Axes:
    """Draw an image's coefficients as stems.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted.
    image : array, path, PIL image or flat row
        One sample.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    eigenfaces : The images that the coefficients weigh.
    """
    subspace = _subspace(model, Eigenfaces)
    values = np.asarray(subspace.transform(_as_last_step_sees(model, image)))[0]
    ax = axes(ax, (6, 3))
    ax.stem(np.arange(1, len(values) + 1), values, markerfmt=".", basefmt="0.6")
    ax.set(xlabel="Component", ylabel="Coefficient")
    ax.locator_params(axis="x", integer=True)
    return ax


def reconstructions(model: Any, image: Any, counts: Sequence[int] | None = None, *, ax: Axes | None = None) -> Axes:
    """Show an image, and then the image rebuilt from more and more components, each with its error.

    The error is the root mean square over the pixels, on the scale of `mean_face_`: 1 is white for integer pixels.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted on images.
    image : array, path or PIL image
        One sample.
    counts : sequence of int, optional
        The numbers of components; by default five, from 1 to all. A number past all stands for all.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    skimgfund.Eigenfaces.reconstruction_error : The error, also as a distance or a mean square.
    """
    subspace = _subspace(model, Eigenfaces, of_images=True)
    X = _as_last_step_sees(model, image)
    if counts is None:
        counts = np.unique(np.geomspace(1, subspace.n_components_, 5).round().astype(int)).tolist()
    tiles = [subspace.mean_face_ + subspace.centered_faces(X)[0]]
    captions = ["original"]
    for asked in counts:
        count = min(asked, subspace.n_components_)
        error = subspace.reconstruction_error(X, count, metric="rmse")[0]
        noun = "component" if count == 1 else "components"
        tiles.append(subspace.reconstruct(X, count)[0])
        captions.append(f"{count} {noun}\nRMS error {format_score(error)}")
    return montage([_on_one_scale(subspace, tile) for tile in tiles], captions, ax)


def lda_projection(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Scatter samples on the first two discriminant axes, or by class on the only one.

    Parameters
    ----------
    model : FisherLDA, FisherfaceRecognizer, or a Pipeline that ends in one
        Fitted.
    X : collection of images, or a table
        The samples.
    y : array-like of shape (n_samples,)
        Their classes. Up to 20 get a legend.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    fisherfaces : The axes as images.
    """
    shares = _subspace(model, FisherLDA).explained_variance_ratio_
    points = np.asarray(model.transform(X))
    classes, codes = encode_labels(as_labels(y, len(points)))
    last_step = model[-1] if isinstance(model, Pipeline) else model
    n_dropped = getattr(last_step, "drop_first", 0)
    names = [f"Axis {axis} ({share:.0%})" for axis, share in enumerate(shares, 1)][n_dropped:]
    ax = axes(ax)
    ax.set_xlabel(names[0])
    if len(names) > 1:
        heights = points[:, 1]
        ax.set_ylabel(names[1])
    else:
        heights = codes
        ax.yaxis.set_visible(False)
    marks = []
    for code in range(len(classes)):
        cycle, color = divmod(code, _N_COLORS)
        marker = _MARKERS[cycle % len(_MARKERS)]
        marks.append(ax.scatter(points[codes == code, 0], heights[codes == code], s=14, c=f"C{color}", marker=marker))
    if len(classes) <= _MOST_IN_LEGEND:
        legend_as_typed(ax, marks, classes.tolist(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    return ax


def morph(frames: Any, path: str | os.PathLike[str] | None = None, *, fps: float = 12, ax: Axes | None = None) -> Axes:
    """Show up to eight frames of a morph side by side, and save them all as an animation that runs to and fro.

    Parameters
    ----------
    frames : array-like of shape (n_frames, H, W) or (n_frames, H, W, 3)
        From `Eigenfaces.morph`.
    path : str or path-like, optional
        A .gif, .png or .webp file to write.
    fps : float, default=12
        Frames a second.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    image_grid : Any images side by side.
    """
    frames = np.asarray(frames)
    if frames.ndim < 3 or len(frames) == 0:
        raise ValueError(f"Expected frames of shape (n_frames, H, W); got {frames.shape}.")
    if path is not None and not os.fspath(path).lower().endswith((".gif", ".png", ".webp")):
        raise ValueError(f"An animation is saved as .gif, .png or .webp; got {os.fspath(path)}.")
    number(0, exclude=(0,)).check("fps", fps)
    scaled = np.split(displayable(np.concatenate(frames)), len(frames))  # together, so that they share one scale
    chosen = np.unique(np.linspace(0, len(scaled) - 1, _FRAMES_SHOWN).round().astype(int))
    ax = montage([scaled[i] for i in chosen], [f"frame {i}" for i in chosen], ax, _FRAMES_SHOWN)
    if path is not None:
        way_back = scaled[-2:0:-1]
        first, *rest = (Image.fromarray(np.rint(255 * frame).astype(np.uint8)) for frame in scaled + way_back)
        first.save(path, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
    return ax
