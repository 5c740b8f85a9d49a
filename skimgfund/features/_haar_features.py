"""Listing and evaluating Haar-like features.

A feature is a row of (kind, tilted, row, col, height, width): a small grid of cells of that size, starting at
that pixel, whose value is the mean of its plus cells less the mean of its minus cells.
"""

import numpy as np
from sklearn.utils.random import sample_without_replacement

from skimgfund._kernels.integral import box_sum, fill_tilted, fill_upright
from skimgfund._kernels.jit import exact_helper, exact_kernel, read_only
from skimgfund._kernels.pixels import to_gray

# Rows and columns of cells. Signs alternate like a chessboard's, starting with minus.
KINDS = {"two_x": (1, 2), "two_y": (2, 1), "three_x": (1, 3), "three_y": (3, 1), "four": (2, 2)}
MAX_FEATURES = 2**24
_LAYOUTS = np.array(list(KINDS.values()))
_MOST_STEPS = 256  # In larger images, positions and sizes are multiples of a few pixels.


def _families(shape: tuple[int, int], kinds: list[int], tilts: list[bool]) -> tuple[np.ndarray, int]:
    """Return rows (kind, tilted, height, width, first col, rows, cols) of each size that fits, and the step."""
    step = -(-max(shape) // _MOST_STEPS)
    sizes = [np.arange(step, max(shape) + 1, step)] * 2
    kind, tilted, height, width = (a.ravel() for a in np.meshgrid(kinds, np.array(tilts, int), *sizes, indexing="ij"))
    down, across = _LAYOUTS[kind, 0] * height, _LAYOUTS[kind, 1] * width
    first_col = tilted * (down - 1)
    n_rows = (shape[0] - down - tilted * across) // step + 1
    n_cols = (shape[1] - across - first_col) // step + 1
    families = np.column_stack([kind, tilted, height, width, first_col, n_rows, n_cols])
    return families[(n_rows > 0) & (n_cols > 0)], step


def list_features(
    shape: tuple[int, int],
    kinds: list[int],
    tilts: list[bool],
    count: int | None,
    random: np.random.RandomState,
) -> np.ndarray:
    """Return all features that fit in an image, or a uniform sample of `count` of them."""
    families, step = _families(shape, kinds, tilts)
    sizes = families[:, 5] * families[:, 6]
    total = int(sizes.sum())
    count = min(count or total, total)
    if count > MAX_FEATURES:
        raise ValueError(
            f"{count:,} Haar features of a {shape[0]} x {shape[1]} image would not fit in memory; the limit is "
            f"{MAX_FEATURES:,}. Set a smaller n_features, or put an ImageResizer first."
        )
    numbers = (
        np.arange(total) if count == total else np.sort(sample_without_replacement(total, count, random_state=random))
    )
    starts = np.cumsum(sizes) - sizes
    family = np.searchsorted(starts, numbers, side="right") - 1
    kind, tilted, height, width, first_col, _, n_cols = families.astype(np.int32)[family].T
    rows, cols = np.divmod(numbers - starts[family], n_cols)
    return np.stack([kind, tilted, step * rows, first_col + step * cols, height, width], axis=1, dtype=np.int32)


@exact_helper
def _evaluate(table: np.ndarray, tilted: bool, features: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(features)):
        if features[i, 1] != tilted:
            continue
        n_down, n_across = _LAYOUTS[features[i, 0], 0], _LAYOUTS[features[i, 0], 1]
        row, col, height, width = features[i, 2], features[i, 3], features[i, 4], features[i, 5]
        plus = minus = 0.0
        for a in range(n_down):
            for b in range(n_across):
                down, across = a * height, b * width
                value = box_sum(
                    table, row + down + tilted * across, col + across - tilted * down, height, width, tilted
                )
                plus, minus = (plus + value, minus) if (a + b) % 2 else (plus, minus + value)
        n_cells = n_down * n_across
        out[i] = (plus / (n_cells // 2) - minus / ((n_cells + 1) // 2)) / ((1.0 + tilted) * height * width)


@exact_kernel
def _evaluate_planes(planes: np.ndarray, features: np.ndarray, tilts: tuple[bool, bool], out: np.ndarray) -> None:
    table = np.empty((planes.shape[1] + 1, planes.shape[2] + 1))
    for index in range(len(planes)):
        if tilts[0]:
            fill_upright(planes[index], table)
            _evaluate(table, False, features, out[index])
        if tilts[1]:
            fill_tilted(planes[index], table)
            _evaluate(table, True, features, out[index])


def evaluate_features(block: np.ndarray, n_threads: int, *, features: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the value of each feature in each image of a canonical block."""
    if block.shape[1:3] != shape:
        raise ValueError(
            f"It has {block.shape[1]} x {block.shape[2]} pixels, but the features are laid out for "
            f"{shape[0]} x {shape[1]}. Put an ImageResizer first to bring all images to one size."
        )
    out = np.empty((len(block), len(features)), np.float32)
    tilts = bool((features[:, 1] == 0).any()), bool(features[:, 1].any())
    _evaluate_planes(read_only(to_gray(block)), read_only(features), tilts, out)
    return out
