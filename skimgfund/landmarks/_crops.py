"""The square crops in which landmarks are sought. Every box is stretched to one size, with a margin around it."""

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._core.geometry import warp_patches
from skimgfund._kernels.pixels import to_gray

BOX_SIDE = 112  # in pixels of the crop. The eyes of a face are then 35 apart.
MARGIN = 16
CROP_SIDE = BOX_SIDE + 2 * MARGIN
N_LEVELS = 4
IMAGES_AT_ONCE = 256  # bounds the memory that their crops take

# Up to this shrinkage, bilinear reading aliases too little to change a histogram, and is several times faster.
_HARMLESS_SHRINKAGE = 1.6


def crop_matrices(boxes: np.ndarray) -> np.ndarray:
    """Return the matrices (n, 3, 3) that take the pixels of each crop to the image, for boxes (n, 4)."""
    steps = boxes[:, 2:4] / BOX_SIDE
    matrices = np.zeros((len(boxes), 3, 3))
    matrices[:, 0, 0] = steps[:, 0]
    matrices[:, 1, 1] = steps[:, 1]
    matrices[:, :2, 2] = boxes[:, :2] - 0.5 + (0.5 - MARGIN) * steps
    matrices[:, 2, 2] = 1
    return matrices


def cut_crops(image: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return the luma (n, CROP_SIDE, CROP_SIDE, 1) of a canonical image under `crop_matrices`."""
    gray = to_gray(image)[..., np.newaxis]
    crops = np.empty((len(matrices), CROP_SIDE, CROP_SIDE, 1), np.float32)
    for crop, matrix in zip(crops, matrices, strict=True):
        antialias = np.hypot(*matrix[:2, :2]).max() > _HARMLESS_SHRINKAGE
        crop[:] = warp_patches(gray, matrix[np.newaxis], crop.shape[:2], antialias=antialias)[0]
    return crops


def crop_pyramid(crops: np.ndarray) -> list[np.ndarray]:
    """Return the crops, and then the same at half the size again and again."""
    levels = [crops]
    while len(levels) < N_LEVELS:
        side = levels[-1].shape[1] // 2
        levels.append(resize(levels[-1], (side, side), "area"))
    return levels
