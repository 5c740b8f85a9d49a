"""Images in MATLAB files."""

import math
import os

import numpy as np

from skimgfund._core.collection import ImageShape, resolve_shape
from skimgfund._core.parameters import IMAGE_SHAPE


def load_mat_images(path: str | os.PathLike[str], name: str, image_shape: ImageShape = None) -> np.ndarray:
    """Read a variable of a MATLAB file as a batch of images.

    Parameters
    ----------
    path : str or path-like
        A MAT file up to version 7.2.
    name : str
        The variable: one image a column in MATLAB's column-major order, or H x W x n, or H x W x C x n.
    image_shape : tuple, optional
        (H, W) or (H, W, C) of an image that is stored as a column. By default it is taken to be square.

    Returns
    -------
    ndarray of shape (n_images, H, W) or (n_images, H, W, C)
        With the values and the dtype that the file stores.
    """
    from scipy.io import loadmat, whosmat  # slow to import, and seldom needed

    IMAGE_SHAPE.check("image_shape", image_shape)
    path = os.fspath(path)
    try:
        values = loadmat(path, variable_names=[name]).get(name)
    except FileNotFoundError:
        raise
    except Exception as error:  # SciPy raises many types for a damaged file.
        raise ValueError(f"Cannot read {path} as a MAT file of version 7.2 or earlier: {error}") from error
    if values is None:
        raise ValueError(f"{path} has no variable {name!r}; it has {[entry[0] for entry in whosmat(path)]}.")
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "buif" or values.ndim > 4:
        raise ValueError(f"{name!r} in {path} is not a numeric array of two to four dimensions.")
    if values.ndim == 2:
        side = math.isqrt(len(values))
        if image_shape is None and side * side != len(values):
            raise ValueError(f"The columns of {name!r} have {len(values)} values, not a square. Set image_shape.")
        shape = resolve_shape(len(values), (side, side) if image_shape is None else image_shape)
        values = values.reshape((*shape, -1), order="F")
    return np.ascontiguousarray(np.moveaxis(values, -1, 0))
