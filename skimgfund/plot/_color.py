"""An image as its colour histogram sees it."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skimgfund.features import HSVHistogramTransformer
from skimgfund.plot._canvas import Axes, axes, show


def _whole_image_shares(transformer: HSVHistogramTransformer | None) -> HSVHistogramTransformer:
    return clone(transformer or HSVHistogramTransformer()).set_params(norm="l1", grid=(1, 1))


def quantized(image: Any, transformer: HSVHistogramTransformer | None = None, *, ax: Axes | None = None) -> Axes:
    """Show an image in the colours of its bins.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    transformer : HSVHistogramTransformer, optional
        Gives the bins.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    return show(_whole_image_shares(transformer).quantize([image])[0], ax)


def histogram(image: Any, transformer: HSVHistogramTransformer | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw an image's HSV histogram, each bar in the colour of its bin.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    transformer : HSVHistogramTransformer, optional
        Gives the bins. Its grid and norm are not used.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    transformer = _whole_image_shares(transformer)
    shares, ax = np.asarray(transformer.transform([image]))[0], axes(ax, (8, 3))
    used = np.flatnonzero(shares)
    ax.bar(used, 100 * shares[used], width=1, color=transformer.palette_[used])
    ax.set(xlim=(-1, len(shares)), xlabel="Bin, by hue, then saturation, then value", ylabel="Pixels (%)")
    return ax


def dominant_colors(
    image: Any, transformer: HSVHistogramTransformer | None = None, n_colors: int = 5, *, ax: Axes | None = None
) -> Axes:
    """Draw an image's commonest colours as bars.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    transformer : HSVHistogramTransformer, optional
        Gives the bins.
    n_colors : int, default=5
        How many.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    table, ax = _whole_image_shares(transformer).dominant_colors([image], n_colors), axes(ax, (5, 3))
    colors = table["color"].tolist()
    ax.barh(table["rank"], 100 * table["share"], color=colors, edgecolor="0.3", tick_label=colors)
    ax.set(ylim=(len(table) + 0.6, 0.4), xlabel="Pixels (%)")
    return ax
