"""Geometry: making, fitting and applying transformations, and warping images by them.

There is one convention. A point is (row, col), with pixel centres on integers. A transformation is a 3 x 3 matrix that
acts on the column (row, col, 1), so `a @ b` applies b first. A matrix for warping takes the pixels of the output to
the image that is read.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._core.limits import check_output_size, check_pixel_count
from skimgfund._core.threads import VALUES_PER_THREAD, run_strips, streamed
from skimgfund._kernels.fitting import BASES, WORK_SHAPE, fit_each
from skimgfund._kernels.jit import read_only
from skimgfund._kernels.warping import MOST_VALUES, fill_outside, find_least_widths, tile_grid, tile_room, warp_bands

MODELS = tuple(BASES)
INTERPOLATIONS = ("nearest", "bilinear", "bicubic")

# Averaging blocks of pixels aliases a little. It is harmless while the warp's own filter still shrinks this much more.
_LEFT_TO_FILTER = 2
# The filter reads each pixel under the output four times, and one reading takes about 8 times as long as in resizing.
_FILTER_COST = 32


def similarity_transform(scale: Any = 1.0, angle: Any = 0.0, source: Any = (0, 0), target: Any = (0, 0)) -> np.ndarray:
    """Return the matrix that scales and turns about the point `source`, and then moves that to `target`.

    `angle` is in degrees, counter-clockwise as displayed. Arrays of arguments give an array (..., 3, 3).
    """
    source_row, source_col = _coordinates(source)
    target_row, target_col = _coordinates(target)
    radians = np.multiply(angle, math.pi / 180)
    cos = scale * np.cos(radians)
    sin = scale * np.sin(radians)
    row_shift = target_row - cos * source_row + sin * source_col
    matrix = np.zeros((*row_shift.shape, 3, 3))
    matrix[..., 0, 0] = cos
    matrix[..., 0, 1] = -sin
    matrix[..., 0, 2] = row_shift
    matrix[..., 1, 0] = sin
    matrix[..., 1, 1] = cos
    matrix[..., 1, 2] = target_col - sin * source_row - cos * source_col
    matrix[..., 2, 2] = 1
    return matrix


def _coordinates(points: Any) -> np.ndarray:
    """Return points (..., 2) as (2, ...). For a single point, that unpacks into plain numbers, which are quick."""
    points = np.asarray(points, float)
    return points.transpose(-1, *range(points.ndim - 1))


def resizing_matrix(shape: Any, new_shape: Any) -> np.ndarray:
    """Return the matrix that takes the pixels of an image of `shape` to those of the same image resized."""
    down = new_shape[0] / shape[0]
    across = new_shape[1] / shape[1]
    return np.array([[down, 0, (down - 1) / 2], [0, across, (across - 1) / 2], [0, 0, 1]])


def center_of(shape: Any) -> tuple[float, float]:
    """Return the point in the middle of an image."""
    return (shape[0] - 1) / 2, (shape[1] - 1) / 2


def corners_of(shape: Any) -> np.ndarray:
    """Return the four corner pixels of an image, clockwise from the top left."""
    return np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * (shape[0] - 1.0, shape[1] - 1.0)


def swap_axes(matrix: np.ndarray) -> np.ndarray:
    """Convert a matrix on (x, y, 1), as other libraries have it, to one on (row, col, 1); or back."""
    return matrix[..., [1, 0, 2], :][..., [1, 0, 2]]


def apply_matrix(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points (..., n, 2) by a matrix, or by matrices (..., 3, 3). A point on the horizon is not finite."""
    mapped = points @ np.swapaxes(matrix[..., :2], -1, -2) + matrix[..., np.newaxis, :, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return mapped[..., :2] / mapped[..., 2:]


def lie_inside(points: np.ndarray, shape: Any, margin: float = 0.0) -> np.ndarray:
    """Tell which points (n, 2) are within an image, at least `margin` from its outermost pixels."""
    return ((points >= margin) & (points <= np.subtract(shape[:2], 1 + margin))).all(axis=1)


def fit_matrix(source: Any, target: Any, model: str = "similarity", weights: Any = None) -> np.ndarray:
    """Return the matrix of one of the `MODELS` that takes the points `source` to `target`, by least squares.

    Both have the shape (..., n, 2) or broadcast to it, and give matrices (..., 3, 3). `weights` has one value for each
    of the n points. A matrix is all NaN where its points are too few, coincide, are not finite or, for an affine map
    or a homography, lie on a line.
    """
    pairs = np.concatenate(np.broadcast_arrays(source, target), axis=-1, dtype=float)
    if pairs.ndim < 2 or pairs.shape[-1] != 4:
        raise ValueError(f"Points must have the shape (..., n, 2); got {np.shape(source)} and {np.shape(target)}.")
    *stack_shape, n_points, _ = pairs.shape
    weights = np.full(n_points, 1.0 if weights is None else weights, float)
    matrices = np.empty((math.prod(stack_shape), 3, 3))
    pairs = np.ascontiguousarray(pairs).reshape(len(matrices), n_points, 4)
    fit_each(pairs, weights, BASES[model], np.empty(WORK_SHAPE), matrices)
    return matrices.reshape(*stack_shape, 3, 3)


def warp_block(
    block: np.ndarray,
    matrices: np.ndarray,
    shape: tuple[int, int],
    interpolation: str = "bilinear",
    n_threads: int = 1,
    *,
    sources: np.ndarray | None = None,
    antialias: bool = False,
    fill: float | None = None,
) -> np.ndarray:
    """Return float32 (n, *shape, C) on the scale 0..1: canonical images (m, H, W, C) under matrices (n, 3, 3).

    Output k is read from image k, or from image `sources[k]`. The options are those of `warp`.
    """
    matrices = np.asarray(matrices, float)
    if matrices.ndim != 3 or matrices.shape[1:] != (3, 3):
        raise ValueError(f"The matrices must have the shape (n, 3, 3); got {matrices.shape}.")
    if sources is None:
        sources = np.arange(len(block))
    elif len(sources) and not 0 <= sources.min() <= sources.max() < len(block):
        raise ValueError(f"A source is not among the {len(block)} images.")
    if len(sources) != len(matrices):
        raise ValueError(f"There are {len(matrices)} matrices for {len(sources)} images.")
    if block[:1].size > MOST_VALUES:
        raise ValueError(f"An image of more than {MOST_VALUES:,} values cannot be warped. Pass fewer bands at a time.")
    height, width = map(int, shape)
    check_pixel_count(height, width)
    out_shape = (len(matrices), height, width, block.shape[3])
    check_output_size(out_shape, 4, "Warped images", "Choose a smaller shape.")
    out = np.empty(out_shape, np.float32)
    antialias = bool(antialias) and interpolation != "nearest"
    run = partial(_run_warp, interpolation=interpolation, antialias=antialias, n_threads=n_threads)
    image_shape = block.shape[1:3]
    is_large = antialias and math.prod(image_shape) > VALUES_PER_THREAD
    if is_large and (reductions := _cheap_reductions(image_shape, matrices, (height, width))).max(initial=1) > 1:
        for k, reduction in enumerate(reductions):
            size = (math.ceil(image_shape[0] / reduction), math.ceil(image_shape[1] / reduction))
            image = block[sources[k], np.newaxis]
            if reduction > 1:
                image = resize(image, size, "area", n_threads)
            matrix = resizing_matrix(image_shape, size) @ matrices[k, np.newaxis]
            run(image, np.zeros(1, np.int64), matrix, out[k, np.newaxis])
    else:
        run(block, sources.astype(np.int64, copy=False), matrices, out)
    if fill is not None:
        for matrix, warped in zip(read_only(matrices), out, strict=True):
            task = partial(fill_outside, image_shape[0], image_shape[1], matrix, float(fill), warped)
            run_strips(task, height, n_threads, streamed(warped.size))
    return out


def _run_warp(
    block: np.ndarray,
    sources: np.ndarray,
    matrices: np.ndarray,
    out: np.ndarray,
    *,
    interpolation: str,
    antialias: bool,
    n_threads: int,
) -> None:
    inputs = (read_only(block), read_only(sources), read_only(matrices))
    bicubic = True if interpolation == "bicubic" else None
    nearest = True if interpolation == "nearest" else None
    in_bytes = True if block.dtype == np.uint8 else None
    grid = tile_grid(out.shape[1], out.shape[2])

    def warp_strip(start: int, stop: int) -> None:
        warp_bands(*inputs, antialias, bicubic, nearest, in_bytes, grid, tile_room(out.shape[3]), out, start, stop)

    n_bands = len(out) * math.ceil(out.shape[1] / grid.shape[1])
    run_strips(warp_strip, n_bands, n_threads, 2 * out.size)  # about as many are read as written


def _cheap_reductions(image_shape: tuple[int, ...], matrices: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return by how much to shrink a large image before each warp: that is far cheaper than the warp's own filter."""
    widths = np.empty(len(matrices))
    find_least_widths(read_only(matrices), shape[0], shape[1], widths)
    steps = np.minimum(widths, max(image_shape))
    is_worth_it = _FILTER_COST * math.prod(shape) * steps**2 > math.prod(image_shape)
    return np.maximum(is_worth_it * (steps // _LEFT_TO_FILTER), 1)


def warp_patches(
    image: np.ndarray, matrices: np.ndarray, shape: tuple[int, int], n_threads: int = 1, *, antialias: bool = False
) -> np.ndarray:
    """Return many bilinear patches (n, *shape, C) of one canonical image (H, W, C), whose edge pixels repeat."""
    sources = np.zeros(len(matrices), np.int64)
    return warp_block(image[np.newaxis], matrices, shape, "bilinear", n_threads, sources=sources, antialias=antialias)


def warp(
    image: np.ndarray,
    matrix: np.ndarray,
    shape: tuple[int, int],
    interpolation: str = "bilinear",
    n_threads: int = 1,
    *,
    antialias: bool = True,
    fill: float | None = None,
) -> np.ndarray:
    """Return float32 (*shape, C) on 0..1, whose pixel p is a canonical image (H, W, C) at `matrix @ p`.

    With `antialias`, the image is averaged wherever the warp shrinks it, except with "nearest". Pixels outside the
    image get the value `fill`; without one, the edge pixels repeat.
    """
    if not np.isfinite(matrix).all():
        raise ValueError("The matrix of a warp must be finite.")
    block = image[np.newaxis]
    return warp_block(block, matrix[np.newaxis], shape, interpolation, n_threads, antialias=antialias, fill=fill)[0]
