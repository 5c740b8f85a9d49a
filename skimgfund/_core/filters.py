"""Whole-block forms of the shared kernels, threaded over strips."""

from functools import partial

import numpy as np

from skimgfund._core.limits import check_output_size
from skimgfund._core.threads import run_strips
from skimgfund._kernels.gradients import pool_gradient_channels
from skimgfund._kernels.resampling import resize_rows


def resize(
    block: np.ndarray, size: tuple[int, int], interpolation: str, n_threads: int = 1, *, gray: bool = False
) -> np.ndarray:
    """Resize a canonical block (n, H, W, C) to float32 (n, *size, C), or to its luma (n, *size, 1)."""
    shape = (len(block), int(size[0]), int(size[1]), 1 if gray else block.shape[3])
    check_output_size(shape, 4, "Resized images", "Choose a smaller size.")
    out = np.empty(shape, np.float32)
    work = 0.2 * block.size + 2 * out.size
    run_strips(partial(resize_rows, block, interpolation, out), shape[1], n_threads, work)
    return out


def gradient_channels(
    block: np.ndarray, grid: tuple[int, int], n_orientations: int, n_threads: int = 1, *, signed: bool = False
) -> np.ndarray:
    """Return the oriented-gradient channels (n, *grid, n_orientations) of a canonical block."""
    shape = (len(block), int(grid[0]), int(grid[1]), int(n_orientations))
    check_output_size(shape, 4, "Gradient channels", "Choose fewer cells or orientations.")
    out = np.empty(shape, np.float32)
    work = 2 * block.size / block.shape[3]
    run_strips(partial(pool_gradient_channels, block, bool(signed), out), shape[1], n_threads, work)
    return out
