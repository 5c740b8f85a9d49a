"""Marks on top of an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skimgfund.metrics._boxes import BOX_COLUMNS
from skimgfund.plot._canvas import AS_TYPED, MARK, Axes, axes, of_one_image, show

_DARK_MARK = "#00b3ff"


def _draw_paths(ax: Axes, rows: np.ndarray, cols: np.ndarray, **style: Any) -> None:
    """Draw each row of points as a path of its own, all in one artist."""
    ax.plot(
        *(np.pad(values.astype(float), ((0, 0), (0, 1)), constant_values=np.nan).ravel() for values in (cols, rows)),
        **style,
    )


def _draw_boxes(ax: Axes, table: pd.DataFrame, linewidth: float) -> None:
    row, col, height, width = of_one_image(table)[BOX_COLUMNS].to_numpy(float).T[..., np.newaxis]
    _draw_paths(
        ax, row - 0.5 + height * [0, 0, 1, 1, 0], col - 0.5 + width * [0, 1, 1, 0, 0], color=MARK, linewidth=linewidth
    )


def keypoints(image: Any, table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Mark keypoints: as crosses, or as circles of their size where they have several scales.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `detect` or `describe`. Dark blobs are drawn blue, and orientations as radii.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    table, ax = of_one_image(table), show(image, ax)
    for polarity, part in table.groupby(table.get("polarity", np.ones(len(table)))):
        color, (row, col, sigma) = (
            MARK if polarity > 0 else _DARK_MARK,
            part[["row", "col", "sigma"]].to_numpy().T[..., np.newaxis],
        )
        radius, angles = 2**0.5 * sigma, np.linspace(0, 2 * np.pi, 33)
        if "polarity" in table or table["sigma"].nunique() > 1:
            _draw_paths(ax, row + radius * np.sin(angles), col + radius * np.cos(angles), color=color, linewidth=0.9)
        else:
            ax.plot(col, row, "+", color=color, markersize=6)
        if "orientation" in table:
            angle, reach = np.deg2rad(part[["orientation"]].to_numpy()), radius * [0, 1]
            _draw_paths(ax, row - reach * np.sin(angle), col + reach * np.cos(angle), color=color, linewidth=0.9)
    return ax


def response(values: Any, *, ax: Axes | None = None) -> Axes:
    """Show a response map, red where it is positive and blue where it is negative.

    Parameters
    ----------
    values : array-like of shape (H, W)
        One map from a detector's `response`, or from `match_template`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    values, ax = np.asarray(values), axes(ax)
    if values.ndim != 2:
        raise ValueError(f"Expected one map of shape (H, W); got {values.shape}.")
    # A few peaks are far stronger than the rest, and would leave all else white.
    limit = float(np.quantile(np.abs(values), 0.995) or np.abs(values).max() or 1)
    ax.figure.colorbar(ax.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit), ax=ax, shrink=0.8, extend="both")
    ax.set(xticks=[], yticks=[])
    return ax


def blocks(image: Any, table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Outline the leaves of a quadtree.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `QuadtreeSegmenter.blocks`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    ax = show(image, ax)
    _draw_boxes(ax, table, 0.35)
    return ax


def boundaries(image: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the boundaries between regions.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    labels : array-like of shape (H, W)
        Its label map.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    labels, ax = np.asarray(labels), show(image, ax)
    if labels.shape != ax.images[-1].get_size():
        raise ValueError(f"Expected one label map of shape {ax.images[-1].get_size()}; got {labels.shape}.")
    for axis, (down, across) in enumerate((([0.5, 0.5], [-0.5, 0.5]), ([-0.5, 0.5], [0.5, 0.5]))):
        rows, cols = np.argwhere(np.diff(labels, axis=axis)).T[..., np.newaxis]
        _draw_paths(ax, rows + down, cols + across, color=MARK, linewidth=1.2, snap=False)
    return ax


def boxes(image: Any, table: pd.DataFrame, labels: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw detections, each with its score or a label.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `EigenpatchDetector.detect`.
    labels : sequence, optional
        Text for each box, such as a name.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    ax = show(image, ax)
    _draw_boxes(ax, table, 1.6)
    if labels is None and "score" in table:
        labels = [f"{score:.3g}" for score in table["score"]]
    if labels is not None:
        backing = {"facecolor": MARK, "linewidth": 0, "pad": 1.2}
        for row, col, label in zip(table["row"], table["col"], labels, strict=True):
            ax.text(col, row - 1, str(label), color="white", size=8, va="bottom", bbox=backing, **AS_TYPED)
    return ax
