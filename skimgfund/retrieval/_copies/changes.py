"""The blocks that no edit explains: was something put on top of the picture, or did something in the scene move?

This decides where the noise cannot, as between the frames of a compressed film, which repeat what stands still.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from skimgfund.retrieval._copies.fit import LEVEL, Blocks, Fit

_OVERLAID = 0.01
_MIDDLE = (0.25, 0.4)  # of the height and the width, from the centre
_MARGIN = 1 / 3  # of the height, from the centre. Captions and logos lie beyond.
# These lie beyond what captions, logos and watermarks gave on half of the BSDS photographs and on some of Wang's,
# and short of what the frames of three traffic cameras gave.
_MOST_CHANGED = 0.4
_MOST_HIDDEN = 0.25
_MOST_MOVED = 0.7
_MOST_MOVED_IF_SCATTERED = 0.5
_LARGEST_STAMP = 9  # blocks
_BOLD = 8 * LEVEL
_ONE_WAY = 0.75
_LEVEL_LINE = 2  # times as long as it is thick
_ANY_LINE = 4


class Changes(NamedTuple):
    """Where and how two aligned pictures show different things."""

    share: float  # of the blocks
    n_places: int  # connected patches of the bolder ones
    largest_thing: int  # blocks in the largest patch that looks like a part of the scene
    hidden: float  # the side of the largest square of changes in the middle, as a share of the picture's
    moved: float  # how far the changes in the middle go both ways, from 0 to 1

    def fit_an_overlay(self, tolerance: float) -> bool:
        """Tell whether words, a logo or a watermark could have made them."""
        if self.share > _MOST_CHANGED or self.hidden > _MOST_HIDDEN or self.largest_thing > tolerance * _LARGEST_STAMP:
            return False
        return self.moved <= tolerance * (_MOST_MOVED_IF_SCATTERED if self.n_places > 1 else _MOST_MOVED)

    def is_overlaid(self) -> bool:
        """Tell whether there are more than compression makes."""
        return self.share > _OVERLAID


def measure_changes(fit: Fit, blocks: Blocks, is_changed: np.ndarray) -> Changes:
    """Describe the blocks that have changed."""
    cells = blocks.cells - blocks.cells.min(axis=0)
    grid = cells.max(axis=0) + 1
    centres = (cells + 0.5) / grid - 0.5

    def as_map(is_set: np.ndarray) -> np.ndarray:
        flags = np.zeros(grid, bool)
        flags[*cells[is_set].T] = True
        return flags

    is_bold = is_changed & (np.mean(fit.residuals**2, axis=1) > _BOLD**2)
    across_spaces = ndimage.binary_dilation(as_map(is_bold), np.ones((1, 3)))  # so that words form one line
    numbers = ndimage.label(across_spaces, np.ones((3, 3)))[0][*cells.T]
    patches = [is_bold & (numbers == number) for number in np.unique(numbers[is_bold])]
    things = [each for each in patches if _is_thing(cells[each], centres[each], fit.residuals[each])]

    is_inner = is_changed & (np.abs(centres) < _MIDDLE).all(axis=1)
    widest = max(2 * ndimage.distance_transform_cdt(np.pad(as_map(is_inner), 1)).max() - 1, 0)
    return Changes(
        share=float(is_changed.mean()),
        n_places=len(patches),
        largest_thing=max((int(each.sum()) for each in things), default=0),
        hidden=widest / math.sqrt(grid.prod()),
        moved=_two_sidedness(fit.residuals[is_inner], fit.target[is_inner]),
    )


def _is_thing(cells: np.ndarray, centres: np.ndarray, residuals: np.ndarray) -> bool:
    """What is put on a picture lies in its margin, or forms a line, or has one ink. A thing has light and shade."""
    is_in_margin = abs(centres[:, 0].mean()) > _MARGIN
    spread = np.cov(cells.T, bias=True) + np.eye(2) / 12  # A block's own width adds that much variance.
    down, across = np.sqrt(spread.diagonal())
    thickness, length = np.sqrt(np.linalg.eigvalsh(spread))
    is_line = across >= _LEVEL_LINE * down or length >= _ANY_LINE * thickness
    return not (is_in_margin or is_line or _one_sidedness(residuals) >= _ONE_WAY)


def _one_sidedness(residuals: np.ndarray) -> float:
    """Return 1 for a change that only lightens or only darkens, and 0 for one that does both equally."""
    return abs(float(np.sum(residuals * np.abs(residuals)) / np.sum(residuals**2)))


def _two_sidedness(residuals: np.ndarray, target: np.ndarray) -> float:
    """Words or a watermark only lighten, only darken, or only add edges. A thing that moves does each both ways."""
    if not residuals.any():
        return 0.0
    added_edges = target.var(axis=1) - (target - residuals).var(axis=1)
    # A thing that moves within its block leaves a large residual, and adds no edges at all.
    most_edges = max(np.abs(added_edges).sum(), residuals.var(axis=1).sum())
    return 1 - max(_one_sidedness(residuals), abs(float(added_edges.sum() / (most_edges or 1))))
