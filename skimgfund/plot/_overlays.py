"""Marks on top of an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skimgfund.metrics import BOX_COLUMNS
from skimgfund.plot._canvas import AS_TYPED, MARK, Axes, contrasting, format_score, of_one_image, outlined, show

_DARK_BLOB = "#00e5ff"
_CIRCLE = np.linspace(0, 2 * np.pi, 33)
_CROSS_POINTS = 6
_NEAR_TOP = 0.06  # A label goes inside a box that starts within this share of the image's height from its top.


def _draw_paths(ax: Axes, rows: np.ndarray, cols: np.ndarray, **style: Any) -> None:
    """Draw each row of points as a path of its own, all in one artist."""
    breaks = np.full((len(rows), 1), np.nan)
    ax.plot(np.hstack([cols, breaks]).ravel(), np.hstack([rows, breaks]).ravel(), **style)


def _column(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column as floats of shape (n, 1), to broadcast against the points of a path."""
    return table[[name]].to_numpy(float)


def _draw_boxes(ax: Axes, table: pd.DataFrame, style: dict[str, Any]) -> None:
    row, col, height, width = (_column(table, name) for name in BOX_COLUMNS)
    # A pixel's edge lies half a pixel before its centre.
    _draw_paths(ax, row - 0.5 + height * [0, 0, 1, 1, 0], col - 0.5 + width * [0, 1, 1, 0, 0], **style)


def _draw_keypoints(ax: Axes, table: pd.DataFrame, as_circles: bool, style: dict[str, Any]) -> None:
    if table.empty:
        return
    row = _column(table, "row")
    col = _column(table, "col")
    if not as_circles:
        ax.plot(col, row, "+", markersize=_CROSS_POINTS, markeredgewidth=style["linewidth"], **style)
    if "sigma" not in table:
        return
    radius = np.sqrt(2) * _column(table, "sigma")  # of the disc that responds most at that scale
    if as_circles:
        _draw_paths(ax, row + radius * np.sin(_CIRCLE), col + radius * np.cos(_CIRCLE), **style)
    if "orientation" in table:
        angle = np.deg2rad(_column(table, "orientation"))
        reach = radius * [0, 1]
        _draw_paths(ax, row - reach * np.sin(angle), col + reach * np.cos(angle), **style)


def keypoints(
    image: Any, table: pd.DataFrame, *, color: Any = None, linewidth: float = 1.1, ax: Axes | None = None
) -> Axes:
    """Mark keypoints: as crosses, or as circles of their size where they have several scales.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `detect` or `describe`. Orientations are drawn as radii.
    color : Matplotlib colour, optional
        By default yellow, and blue for dark blobs. Marks get a thin black or white edge, so that they show on any
        photograph.
    linewidth : float, default=1.1
        The width of their lines, in points.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    response : The map whose peaks the keypoints are.
    """
    table = of_one_image(table)
    ax = show(image, ax)
    as_circles = "polarity" in table or ("sigma" in table and table["sigma"].nunique() > 1)
    is_dark = np.asarray(table.get("polarity", np.ones(len(table)))) < 0
    for part, usual_color in ((table[~is_dark], MARK), (table[is_dark], _DARK_BLOB)):
        _draw_keypoints(ax, part, as_circles, outlined(usual_color if color is None else color, linewidth))
    return ax


def blocks(
    image: Any, table: pd.DataFrame, *, color: Any = MARK, linewidth: float = 0.4, ax: Axes | None = None
) -> Axes:
    """Outline the leaves of a quadtree.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `QuadtreeSegmenter.blocks`, or some rows from `QuadtreeSegmenter.tree`.
    color : Matplotlib colour, optional
        Yellow by default. Marks get a thin black or white edge, so that they show on any photograph.
    linewidth : float, default=0.4
        The width of their lines, in points.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    boundaries : The regions that the blocks are merged into.
    """
    table = of_one_image(table)
    ax = show(image, ax)
    _draw_boxes(ax, table, outlined(color, linewidth))
    return ax


def boundaries(image: Any, labels: Any, *, color: Any = MARK, linewidth: float = 1.0, ax: Axes | None = None) -> Axes:
    """Draw the boundaries between regions.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    labels : array-like of shape (H, W)
        Its label map.
    color : Matplotlib colour, optional
        Yellow by default. Marks get a thin black or white edge, so that they show on any photograph.
    linewidth : float, default=1.0
        The width of their lines, in points.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    blocks : The quadtree that the regions are merged from.
    """
    labels = np.asarray(labels)
    ax = show(image, ax)
    if labels.shape != ax.images[-1].get_size():
        raise ValueError(f"Expected one label map of shape {ax.images[-1].get_size()}; got {labels.shape}.")
    # Each piece of boundary is the bottom edge or the right edge of one pixel.
    above = np.argwhere(labels[:-1] != labels[1:])
    left = np.argwhere(labels[:, :-1] != labels[:, 1:])
    rows = np.vstack([above[:, :1] + [0.5, 0.5], left[:, :1] + [-0.5, 0.5]])
    cols = np.vstack([above[:, 1:] + [-0.5, 0.5], left[:, 1:] + [0.5, 0.5]])
    _draw_paths(ax, rows, cols, snap=False, solid_capstyle="round", **outlined(color, linewidth))
    return ax


def _box_label(box: dict[Any, Any]) -> str:
    """Return a box's class and how sure the detector is of it, as far as its row tells them."""
    words = [] if pd.isna(box.get("label")) else [str(box["label"])]
    if not pd.isna(box.get("probability")):
        words.append(f"{box['probability']:.0%}")
    elif "score" in box:
        words.append(format_score(box["score"]))
    return " ".join(words)


def boxes(
    image: Any,
    table: pd.DataFrame,
    labels: Sequence[Any] | None = None,
    *,
    color: Any = MARK,
    linewidth: float = 1.6,
    ax: Axes | None = None,
) -> Axes:
    """Draw detections, each with its class and its probability, or with a text of yours.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    table : DataFrame
        Its rows from `EigenpatchDetector.detect`, or any table with `row`, `col`, `height` and `width`.
    labels : sequence, optional
        Text for each box, such as a name. An empty text draws no label. By default it is the table's `label`, if it
        has that column, and then its `probability`, or else its `score`.
    color : Matplotlib colour, optional
        Yellow by default. Marks get a thin black or white edge, so that they show on any photograph.
    linewidth : float, default=1.6
        The width of their lines, in points.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    precision_recall : How good a detector's boxes are, over all thresholds.
    """
    table = of_one_image(table)
    if labels is not None and len(labels) != len(table):
        raise ValueError(f"Expected a label for each of the {len(table)} boxes; got {len(labels)}.")
    ax = show(image, ax)
    _draw_boxes(ax, table, outlined(color, linewidth))
    if labels is None:
        labels = [_box_label(box) for box in table.to_dict("records")]
    image_height = ax.images[-1].get_size()[0]
    for row, col, label in zip(table["row"], table["col"], labels, strict=True):
        is_inside = row < _NEAR_TOP * image_height
        ax.annotate(
            str(label),
            (max(col, 0) - 0.5, max(row, 0) - 0.5),
            xytext=(1, -2 if is_inside else 2),
            textcoords="offset points",
            va="top" if is_inside else "bottom",
            size=8,
            color=contrasting(color),
            bbox={"facecolor": color, "linewidth": 0, "pad": 1.2},
            annotation_clip=False,
            in_layout=False,
            **AS_TYPED,
        )
    return ax
