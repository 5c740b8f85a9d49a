"""Eigenfaces and discriminant axes."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.labels import as_labels, encode_labels
from skimgfund.plot._canvas import AS_TYPED, Axes, axes, displayable, montage
from skimgfund.subspace import Eigenfaces, FisherLDA

_MARKERS = "osD^v"
_MOST_IN_LEGEND = 20


def _subspace(model: Any, kind: type, *, of_images: bool = False) -> Any:
    """Return the fitted model itself, or the one inside a recogniser or at the end of a pipeline."""
    check_is_fitted(model)
    model = model[-1] if isinstance(model, Pipeline) else model
    model = getattr(model, "subspace_", model)
    if not isinstance(model, kind):
        raise ValueError(f"Expected {kind.__name__} or a recogniser that holds one; got {type(model).__name__}.")
    if of_images and len(model.sample_shape_) == 1:  # type: ignore[attr-defined]
        raise ValueError("The model was fitted on flat rows. Give it image_shape, so that they can be drawn.")
    return model


def _as_last_step_sees(model: Any, image: Any) -> Any:
    return model[:-1].transform([image]) if isinstance(model, Pipeline) and len(model) > 1 else [image]


def _on_one_scale(model: Eigenfaces, images: np.ndarray) -> np.ndarray:
    """Bring a model's images to 0..1 together, so that they can be compared."""
    reach = 2 * np.sqrt(model.total_variance_ / model.mean_.size)
    low, high = model.mean_.min(), model.mean_.max()
    if low < -0.05 or high > 1.05:
        images = (images - low + reach) / (high - low + 2 * reach)
    return images.clip(0, 1)


def eigenfaces(model: Any, n_components: int = 11, *, ax: Axes | None = None) -> Axes:
    """Show the mean face and the first eigenfaces, with their shares of the variance. Mid-grey is zero.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted on images.
    n_components : int, default=11
        The most to show.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    model = _subspace(model, Eigenfaces, of_images=True)
    faces = [0.5 + face / (2 * np.abs(face).max()) for face in model.eigenfaces_[:n_components]]
    captions = [f"{i}: {share:.1%}" for i, share in enumerate(model.explained_variance_ratio_[:n_components], 1)]
    return montage([_on_one_scale(model, model.mean_face_), *faces], ["mean", *captions], ax)


def cumulative_variance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variance that the first components explain.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    shares, ax = _subspace(model, Eigenfaces).cumulative_variance_, axes(ax, (5, 3.5))
    ax.plot(np.arange(1, len(shares) + 1), 100 * shares, marker="." if len(shares) < 40 else None)
    ax.set(xlabel="Components", ylabel="Variance explained (%)", ylim=(0, 101))
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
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
    """
    values, ax = (
        np.asarray(_subspace(model, Eigenfaces).transform(_as_last_step_sees(model, image)))[0],
        axes(ax, (6, 3)),
    )
    ax.stem(np.arange(1, len(values) + 1), values, markerfmt=".", basefmt="0.6")
    ax.set(xlabel="Component", ylabel="Coefficient")
    ax.locator_params(axis="x", integer=True)
    return ax


def reconstructions(model: Any, image: Any, counts: Sequence[int] | None = None, *, ax: Axes | None = None) -> Axes:
    """Show an image, and then the image rebuilt from more and more components, each with its error.

    Parameters
    ----------
    model : Eigenfaces, EigenfaceRecognizer, or a Pipeline that ends in one
        Fitted on images.
    image : array, path or PIL image
        One sample.
    counts : sequence of int, optional
        The numbers of components; by default five, from 1 to all.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    model, X = _subspace(model, Eigenfaces, of_images=True), _as_last_step_sees(model, image)
    numbers = np.unique(np.geomspace(1, model.n_components_, 5).round().astype(int)) if counts is None else counts
    rebuilt = [_on_one_scale(model, model.reconstruct(X, count)[0]) for count in numbers]
    captions = [f"M = {count}\nerror {model.reconstruction_error(X, count)[0]:.3g}" for count in numbers]
    original = model._map_rows(X, np.asarray).reshape(model.sample_shape_)
    return montage([_on_one_scale(model, original), *rebuilt], ["original", *captions], ax)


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
    """
    shares, points = _subspace(model, FisherLDA).explained_variance_ratio_, np.asarray(model.transform(X))
    (classes, codes), ax = encode_labels(as_labels(y, len(points))), axes(ax)
    heights = points[:, 1] if points.shape[1] > 1 else codes
    marks = [
        ax.scatter(
            points[codes == code, 0], heights[codes == code], s=14, c=f"C{code % 10}", marker=_MARKERS[code // 10 % 5]
        )
        for code in range(len(classes))
    ]
    first = len(shares) - points.shape[1]  # a recogniser may drop the first axes
    names = [f"Axis {first + i} ({share:.0%})" for i, share in enumerate(shares[first : first + 2], 1)]
    ax.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
    ax.yaxis.set_visible(len(names) > 1)
    if len(classes) <= _MOST_IN_LEGEND:
        # Labels are set afterwards, since Matplotlib leaves out those that begin with an underscore.
        legend = ax.legend(
            marks, ["label"] * len(marks), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
        )
        for text, label in zip(legend.get_texts(), classes, strict=True):
            text.set(text=str(label), **AS_TYPED)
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
    """
    frames = np.asarray(frames)
    if frames.ndim < 3 or len(frames) == 0:
        raise ValueError(f"Expected frames of shape (n_frames, H, W); got {frames.shape}.")
    if path is not None and not os.fspath(path).lower().endswith((".gif", ".png", ".webp")):
        raise ValueError(f"An animation is saved as .gif, .png or .webp; got {os.fspath(path)}.")
    shown = np.split(displayable(np.concatenate(frames)), len(frames))  # together, so that they share one scale
    chosen = np.unique(np.linspace(0, len(shown) - 1, 8).round().astype(int))
    ax = montage([shown[i] for i in chosen], [f"frame {i}" for i in chosen], ax, 8)
    if path is not None:
        first, *rest = (Image.fromarray(np.rint(255 * frame).astype(np.uint8)) for frame in shown + shown[-2:0:-1])
        first.save(path, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
    return ax
