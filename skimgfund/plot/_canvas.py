"""What all pictures share: axes, images on them, and text that stays as it was typed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.collection import single_image
from skimgfund._core.filters import resize
from skimgfund._core.scale import UNIT_HIGH, UNIT_LOW
from skimgfund._kernels.pixels import to_float

Axes = Any  # Matplotlib is optional, so its types cannot be named here.

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
MARK = "#ff2d55"  # stands out on grey and on most photographs
_TILE_SIDE = 256


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8)) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("skimgfund.plot needs Matplotlib, the `plot` extra: pip install matplotlib") from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def displayable(image: Any) -> np.ndarray:
    """Return an array, path or PIL image as RGB on 0..1. Other scales, as of 12-bit data, are stretched to that."""
    values = single_image(image, "linear")
    pixels = to_float(values)
    if pixels.min() < UNIT_LOW or pixels.max() > UNIT_HIGH or (values.dtype == np.uint16 and values.max() < 2**14):
        pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    return np.broadcast_to(pixels.clip(0, 1), (*pixels.shape[:2], 3))


def show(image: Any, ax: Axes | None) -> Axes:
    """Draw an image without ticks, and keep later marks from moving the view."""
    pixels, ax = displayable(image), axes(ax)
    ax.imshow(pixels)
    ax.set(xticks=[], yticks=[], autoscale_on=False)
    return ax


def montage(images: Sequence[Any], captions: Sequence[str], ax: Axes | None, n_columns: int = 6) -> Axes:
    """Draw images in rows on one axes, each over its caption."""
    tiles, n_columns = [_thumbnail(displayable(image)) for image in images], min(n_columns, len(images))
    height = min(max(tile.shape[0] / tile.shape[1] for tile in tiles), 1.5)
    pitch, n_rows = (
        height + 0.12 + 0.12 * max(text.count("\n") + 1 for text in captions),
        math.ceil(len(tiles) / n_columns),
    )
    ax = axes(ax, (1.5 * n_columns, 1.45 * pitch * n_rows))
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        middle, bottom = 1.06 * (number % n_columns) + 0.5, pitch * (number // n_columns) + height
        scale = min(height / tile.shape[0], 1 / tile.shape[1])
        half = scale * tile.shape[1] / 2
        ax.imshow(tile, extent=(middle - half, middle + half, bottom, bottom - scale * tile.shape[0]))
        ax.text(middle, bottom + 0.04, caption, ha="center", va="top", size=8, **AS_TYPED)
    ax.set(xlim=(0, 1.06 * n_columns - 0.06), ylim=(pitch * n_rows, 0))
    ax.set_axis_off()
    return ax


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    factor = max(max(pixels.shape[:2]) / _TILE_SIDE, 1)
    return resize(
        pixels[np.newaxis], (math.ceil(pixels.shape[0] / factor), math.ceil(pixels.shape[1] / factor)), "area"
    )[0].clip(0, 1)


def of_one_image(table: pd.DataFrame) -> pd.DataFrame:
    """Refuse a table whose rows belong to several images, which would all be drawn on one."""
    if "image" in table and table["image"].nunique() > 1:
        raise ValueError('The table has rows of several images. Select one, as in table[table["image"] == 0].')
    return table
