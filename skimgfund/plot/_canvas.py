"""What all pictures share: axes, images on them, marks that show, and text that stays as it was typed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from skimgfund._core.collection import single_image
from skimgfund._core.parameters import integer
from skimgfund._core.scale import SHALLOW_PEAK, leaves_unit_range, white_of
from skimgfund._kernels.pixels import LUMA_WEIGHTS

Axes = Any  # Matplotlib is optional, so its types cannot be named here.

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
MARK = "#ffe119"  # Yellow shows on dark ground, and the black edge from `outlined` shows on light ground.

_FIGURE_INCHES = (6.4, 4.8)  # Matplotlib's default
_TITLE_INCHES = 0.6  # A wide image gets a lower figure, with this much room for a title and labels.

# The layout of a montage. Lengths are in widths of one tile, unless their name gives a unit.
_TILE_INCHES = 1.45
_TILE_PIXELS = 256  # Larger images are reduced, which bounds the memory of a figure.
_TALLEST_TILE = 1.5
_GAP = 0.06
_LARGEST_FONT_POINTS = 9
_LONGEST_CAPTION = 24  # characters in one line
_CHARACTER_WIDTH = 0.68  # of the wider letters of Matplotlib's default font, as a share of its size
_LINE_HEIGHT = 1.35  # likewise
_POINTS_PER_INCH = 72


def axes(ax: Axes | None, size: tuple[float, float] = _FIGURE_INCHES) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("skimgfund.plot needs Matplotlib, the `plot` extra: pip install matplotlib") from error
    _, ax = pyplot.subplots(figsize=size, layout="constrained")
    return ax


def displayable(image: Any) -> np.ndarray:
    """Return an array, path or PIL image as RGB on 0..1. Other scales, as of 12-bit data, are stretched to that.

    An image of bands is shown as their mean, after each has been stretched.
    """
    values = single_image(image, "linear", any_channels=True)
    pixels = values.astype(np.float32) / white_of(values.dtype)
    is_shallow = values.dtype == np.uint16 and values.max() < SHALLOW_PEAK
    if values.shape[2] not in (1, 3):
        pixels = _stretched(sum(map(_stretched, np.split(pixels, values.shape[2], axis=2))))
    elif is_shallow or leaves_unit_range(pixels):
        pixels = _stretched(pixels)
    return np.broadcast_to(pixels.clip(0, 1), (*pixels.shape[:2], 3))


def _stretched(pixels: Any) -> np.ndarray:
    return (pixels - pixels.min()) / (np.ptp(pixels) or 1)


def show(image: Any, ax: Axes | None) -> Axes:
    """Draw an image without ticks, and keep later marks from moving the view."""
    pixels = displayable(image)
    width, tallest = _FIGURE_INCHES
    ax = axes(ax, (width, min(width * pixels.shape[0] / pixels.shape[1] + _TITLE_INCHES, tallest)))
    ax.imshow(pixels)
    ax.set(xticks=[], yticks=[], autoscale_on=False)
    return ax


def contrasting(color: Any) -> str:
    """Return black or white, whichever shows better against a Matplotlib colour."""
    from matplotlib.colors import to_rgb

    luma = np.dot(to_rgb(color), LUMA_WEIGHTS)
    return "black" if luma > 0.5 else "white"


def outlined(color: Any, linewidth: float) -> dict[str, Any]:
    """Return the style of a line with a thin contrasting edge, so that it shows on any photograph."""
    from matplotlib.patheffects import withStroke

    both_edges = min(linewidth, 1.2)
    edge = withStroke(linewidth=linewidth + both_edges, foreground=contrasting(color), alpha=0.8)
    return {"color": color, "linewidth": linewidth, "path_effects": [edge]}


def format_score(value: float) -> str:
    """Write a number with three significant digits or all of its whole ones, and never with an exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{value:.{min(max(decimals, 0), 6)}f}"


def legend_as_typed(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **style: Any) -> None:
    """Add a legend that shows users' labels unchanged."""
    # The texts are set afterwards, since Matplotlib leaves out labels that begin with an underscore.
    legend = ax.legend(handles, ["label"] * len(handles), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **AS_TYPED)


def of_one_image(table: pd.DataFrame) -> pd.DataFrame:
    """Refuse a table whose rows belong to several images, which would all be drawn on one."""
    if "image" in table and table["image"].nunique() > 1:
        raise ValueError('The table has rows of several images. Select one, as in table[table["image"] == 0].')
    return table


def montage(images: Sequence[Any], captions: Sequence[str], ax: Axes | None, n_columns: int = 6) -> Axes:
    """Draw images in rows on one axes, each over its caption. The captions are sized so that nothing covers them."""
    integer(1).check("n_columns", n_columns)
    tiles = [_thumbnail(displayable(image)) for image in images]
    lines = [[_shortened(line) for line in caption.splitlines()] for caption in captions]
    n_lines = max(map(len, lines))
    n_columns = min(n_columns, len(tiles))
    n_rows = math.ceil(len(tiles) / n_columns)
    tile_height = min(max(tile.shape[0] / tile.shape[1] for tile in tiles), _TALLEST_TILE)
    width = n_columns * (1 + _GAP) - _GAP

    usual_line = _LINE_HEIGHT * _LARGEST_FONT_POINTS / (_TILE_INCHES * _POINTS_PER_INCH)
    usual_height = n_rows * (tile_height + _GAP + n_lines * usual_line)
    ax = axes(ax, (_TILE_INCHES * width, _TILE_INCHES * usual_height))

    longest = max((len(line) for caption in lines for line in caption), default=1)
    font_size = min(
        _LARGEST_FONT_POINTS / _points_per_unit(ax, width, n_rows * tile_height),
        1 / (_CHARACTER_WIDTH * max(longest, 6)),
    )
    pitch = tile_height + _GAP + n_lines * _LINE_HEIGHT * font_size
    font_points = font_size * _points_per_unit(ax, width, n_rows * pitch)

    for number, (tile, caption) in enumerate(zip(tiles, lines, strict=True)):
        row, column = divmod(number, n_columns)
        middle = column * (1 + _GAP) + 0.5
        bottom = row * pitch + tile_height
        scale = min(tile_height / tile.shape[0], 1 / tile.shape[1])
        half_width = scale * tile.shape[1] / 2
        ax.imshow(tile, extent=(middle - half_width, middle + half_width, bottom, bottom - scale * tile.shape[0]))
        text = "\n".join(caption)
        ax.text(middle, bottom + _GAP / 2, text, ha="center", va="top", size=font_points, in_layout=False, **AS_TYPED)
    ax.set(xlim=(0, width), ylim=(n_rows * pitch, 0))
    ax.set_axis_off()
    return ax


def _points_per_unit(ax: Axes, width: float, height: float) -> float:
    """Return the scale, in typographic points, at which a drawing of this size fills the axes."""
    inches = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi
    return _POINTS_PER_INCH * min(inches[0] / width, inches[1] / height)


def _shortened(line: str) -> str:
    """Cut the middle out of a long line, since file names differ most at their ends."""
    if len(line) <= _LONGEST_CAPTION:
        return line
    kept = (_LONGEST_CAPTION - 1) // 2
    return f"{line[:kept]}\N{HORIZONTAL ELLIPSIS}{line[-kept:]}"


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    thumbnail = Image.fromarray(np.rint(255 * pixels).astype(np.uint8))
    thumbnail.thumbnail((_TILE_PIXELS, _TILE_PIXELS))
    return np.asarray(thumbnail)
