"""An image as its colour histogram sees it."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skimgfund.features import HSVHistogramTransformer
from skimgfund.plot._canvas import Axes, axes, show

_NEAR_WHITE = 0.75  # A bar this pale gets a grey edge, so that it shows on the page.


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

    See Also
    --------
    histogram : How many pixels fall in each of those bins.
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

    See Also
    --------
    dominant_colors : The few main colours, with bins that look alike joined.
    """
    transformer = _whole_image_shares(transformer)
    shares = np.asarray(transformer.transform([image]))[0]
    used = np.flatnonzero(shares)
    colors = transformer.palette_[used]
    edges = ["0.4" if color.min() > _NEAR_WHITE else color for color in colors]
    ax = axes(ax, (8, 3))
    ax.bar(used, 100 * shares[used], width=1, color=colors, edgecolor=edges, linewidth=0.4)
    ax.set(xlim=(-1, len(shares)), xlabel="Bin, by hue, then saturation, then value", ylabel="Pixels (%)")
    return ax


def dominant_colors(
    image: Any,
    transformer: HSVHistogramTransformer | None = None,
    n_colors: int = 5,
    *,
    merge: bool = True,
    ax: Axes | None = None,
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
    merge : bool, default=True
        Whether bins that look alike count as one colour. If False, each bar is a single bin.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    skimgfund.HSVHistogramTransformer.dominant_colors : The same, as a table.
    """
    table = _whole_image_shares(transformer).dominant_colors([image], n_colors, merge=merge)
    colors = table["color"].tolist()
    ax = axes(ax, (5, 3))
    ax.barh(table["rank"], 100 * table["share"], color=colors, edgecolor="0.3", tick_label=colors)
    ax.set(ylim=(len(table) + 0.6, 0.4), xlabel="Pixels (%)")
    return ax
