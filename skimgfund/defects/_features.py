"""What is measured in an image: grids of cells, at each level of a pyramid.

The numbers here were chosen on half of the test images of the `defects` sets, on road cracks, and on drawn defects.
"""

import math

import numpy as np

from skimgfund._core.filters import resize, smooth
from skimgfund._kernels.cell_responses import (
    CELL_SIDE,
    DERIVATIVE_MARGIN,
    N_DERIVATIVES,
    pool_bends,
    pool_derivatives,
    sum_along,
)

PATCH_SIDE = 3  # cells
_FEWEST_CELLS = 36  # in a level. With fewer, the good images give too few patches to learn from.
_BLUR = 0.7  # pixels, before derivatives are taken
_GRAIN_WEIGHT = 1.5
_BRIGHTNESS_WEIGHT = 0.4
_COLOR_WEIGHT = 1.5

_RIDGE_LEVELS = 2
_RIDGE_CELL_SIDE = 8
_RIDGE_REACH = 7  # pixels each way along a line
_RIDGE_DIRECTIONS = 8
_LEAST_RIDGE = 1e-3  # keeps the rounding errors of a flat image from being magnified


def grid_shape(shape: tuple[int, ...], cell_side: int = CELL_SIDE) -> tuple[int, int]:
    """Return the rows and columns of cells that cover an image."""
    return shape[0] // cell_side, shape[1] // cell_side


def _cell_starts(length: int, n_cells: int) -> np.ndarray:
    """Return the first pixel of each cell, and then the length. Spare pixels are spread among the cells."""
    return np.arange(n_cells + 1) * length // n_cells


def _resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return resize(image[np.newaxis], (shape[0], shape[1]), "bilinear")[0]


def brightness(levels: np.ndarray) -> np.ndarray:
    """Return the mean (H, W) of an image's channels."""
    n_channels = levels.shape[2]
    return sum((levels[..., channel] for channel in range(1, n_channels)), levels[..., 0]) / np.float32(n_channels)


def count_levels(shape: tuple[int, ...]) -> int:
    """Count the levels of an image's pyramid that have enough cells to learn from."""
    n_levels = 1
    while True:
        cells = grid_shape(shape, CELL_SIDE * 2**n_levels)
        if min(cells) < PATCH_SIDE or math.prod(cells) < _FEWEST_CELLS:
            return n_levels
        n_levels += 1


def least_side(n_levels: int) -> int:
    """Return the side of the smallest image whose last level still holds a patch."""
    return PATCH_SIDE * CELL_SIDE * 2 ** (n_levels - 1)


def pyramid(levels: np.ndarray, n_levels: int) -> list[np.ndarray]:
    """Return an image's blurred brightness at full size, at a half, and so on."""
    planes = [brightness(levels)]
    while len(planes) < n_levels:
        height, width = planes[-1].shape
        planes.append(_resized(planes[-1][..., np.newaxis], (height // 2, width // 2))[..., 0])
    return [smooth(plane, _BLUR) for plane in planes]


def _mirrored(plane: np.ndarray, margin: int) -> np.ndarray:
    """Do as `np.pad(plane, margin, "symmetric")`, whose checks take longer than the copy of a small plane."""
    out = np.empty(np.add(plane.shape, 2 * margin), np.float32)
    out[margin:-margin, margin:-margin] = plane
    for view in (out, out.T):
        view[:margin] = view[2 * margin - 1 : margin - 1 : -1]
        view[-margin:] = view[-margin - 1 : -2 * margin - 1 : -1]
    return out


def _derivatives(plane: np.ndarray) -> np.ndarray:
    n_rows, n_cols = grid_shape(plane.shape)
    padded = _mirrored(plane, DERIVATIVE_MARGIN)
    sums = np.empty((N_DERIVATIVES, padded.shape[1] - 2), np.float32)
    out = np.empty((n_rows, n_cols, N_DERIVATIVES), np.float32)
    tops = _cell_starts(plane.shape[0], n_rows)[:-1]
    lefts = _cell_starts(plane.shape[1], n_cols)[:-1]
    pool_derivatives(padded, tops, lefts, sums, out)
    return out


def cell_grids(levels: np.ndarray, planes: list[np.ndarray]) -> list[np.ndarray]:
    """Describe the cells of each plane of an image's pyramid, as (rows, cols, features).

    A cell has its rectified derivatives, its colour, and its grain: the strength of the finest derivatives in each
    direction, which shows where a texture is missing. Square roots make the strengths roughly Gaussian.
    """
    n_channels = levels.shape[2]
    to_colors = _COLOR_WEIGHT * np.eye(n_channels) + (_BRIGHTNESS_WEIGHT - _COLOR_WEIGHT) / n_channels
    colors = _resized(levels, grid_shape(planes[0].shape)) @ to_colors.astype(np.float32)
    finest = _derivatives(planes[0])
    grids = [np.concatenate([np.sqrt(finest), colors], axis=2)]

    grain = finest @ np.repeat(np.eye(4, dtype=np.float32) / 4, 4, axis=0)
    for plane in planes[1:]:
        derivatives = _derivatives(plane)
        colors = _resized(colors, derivatives.shape)
        grain = _resized(grain, derivatives.shape)
        grids.append(np.concatenate([np.sqrt(derivatives), _GRAIN_WEIGHT * np.sqrt(np.abs(grain)), colors], axis=2))
    return grids


def _line_steps(angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (row, col) of the pixels along a line through the origin, and the step that crosses it."""
    direction = np.array([math.sin(angle), math.cos(angle)])
    along = np.outer(np.arange(-_RIDGE_REACH, _RIDGE_REACH + 1), direction / np.abs(direction).max())
    # On a diagonal either step crosses it. The small turn decides, as platforms round its sine and cosine differently.
    is_level = abs(math.tan(angle - 1e-6)) < 1
    across = np.array([1, 0]) if is_level else np.array([0, 1])
    return np.rint(along).astype(np.int64), across


_LINES = [_line_steps(math.pi * turn / _RIDGE_DIRECTIONS) for turn in range(_RIDGE_DIRECTIONS)]


def _ridges(plane: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    n_rows, n_cols = grid_shape(plane.shape, _RIDGE_CELL_SIDE)
    tops = _cell_starts(height, n_rows)
    lefts = _cell_starts(width, n_cols)
    padded = _mirrored(plane, _RIDGE_REACH + 1)
    stride = padded.shape[1]
    sums = np.empty((height + 2, width + 2), np.float32)
    extremes = np.empty((2, width), np.float32)
    out = np.empty((len(_LINES), 2, n_rows, n_cols), np.float32)
    for (along, across), peaks in zip(_LINES, out, strict=True):
        sum_along(padded, _RIDGE_REACH * (stride + 1), along @ (stride, 1), sums)
        usual = pool_bends(sums, int(across @ (width + 2, 1)), tops, lefts, extremes, peaks)
        peaks /= usual + _LEAST_RIDGE
    return out.reshape(-1, n_rows, n_cols)


def ridge_grids(planes: list[np.ndarray]) -> list[np.ndarray]:
    """Return the strongest dark and bright line of each direction in each cell, as (features, rows, cols).

    Summing along a line before rectifying lifts a hairline out of a grainy surface. Strengths are relative to the
    image's usual one in that direction, so a rougher part has no more lines than a smooth one.
    """
    return [_ridges(plane) for plane in planes[:_RIDGE_LEVELS]]
