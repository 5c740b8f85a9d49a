"""Warping one image by a matrix."""

import math
from typing import Any

import numpy as np

from skimgfund._core.collection import as_array, decoding_for, single_image
from skimgfund._core.geometry import INTERPOLATIONS, warp
from skimgfund._core.outputs import without_gray_axis
from skimgfund._core.parameters import NONE, Rule, check_parameters, integer, number, one_of, tuple_of
from skimgfund._core.threads import thread_count

_NAN = Rule(lambda value: isinstance(value, (float, np.floating)) and math.isnan(value), "NaN")
FILL_VALUE = number() | _NAN
WARP_RULES = {"interpolation": one_of(*INTERPOLATIONS), "fill_value": FILL_VALUE | NONE}
_RULES = WARP_RULES | {"shape": NONE | tuple_of(2, integer(1)) | tuple_of(3, integer(1))}


def _as_matrix(matrix: Any) -> np.ndarray:
    matrix = np.asarray(matrix, float)
    if matrix.shape != (3, 3):
        hint = " Take one of those that predict gives." if matrix.shape[1:] == (3, 3) else ""
        raise ValueError(f"matrix must have the shape (3, 3); got {matrix.shape}.{hint}")
    if not np.isfinite(matrix).all():
        raise ValueError("matrix must be finite. ImageRegistration gives NaN for an image that it could not match.")
    largest = max(matrix[2].tolist(), key=abs)
    if largest == 0:
        raise ValueError("The last row of matrix is all 0, so it takes no point into the image. Use (0, 0, 1).")
    # Any multiple is the same map, and this one keeps the numbers within float32 and an affine map quick.
    return matrix / largest


def _labels_in(image: Any) -> np.ndarray | None:
    """Return an image of integers or booleans as it is stored, contiguous and (H, W, C); None for any other."""
    stored = as_array(image, decoding_for(any_channels=True))
    if stored.dtype.kind not in "biu" or stored.ndim not in (2, 3) or not stored.size:
        return None
    return np.ascontiguousarray(np.atleast_3d(stored), stored.dtype.newbyteorder("="))


def _type_with(dtype: np.dtype, fill: float | None) -> np.dtype:
    """Return an integer type itself if it can hold the fill value too, and otherwise the smallest type that can."""
    if fill is None or (dtype.kind == "b" and fill in (0, 1)):
        return dtype
    if not float(fill).is_integer():
        return np.result_type(dtype, np.float32)
    fits = dtype.kind != "b" and np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max
    return dtype if fits else np.result_type(dtype, np.min_scalar_type(int(fill)))


def _warp_labels(
    label_bytes: np.ndarray,
    dtype: np.dtype,
    matrix: np.ndarray,
    shape: tuple[int, int],
    fill: float | None,
    n_threads: int,
) -> np.ndarray:
    """Copy the nearest of some integers, given as their bytes (H, W, C * itemsize)."""
    warped = warp(label_bytes, matrix, shape, "nearest", n_threads, fill=None if fill is None else np.nan)
    is_outside = np.isnan(warped[..., 0])
    warped[is_outside] = 0
    picked = np.rint(255 * warped).astype(np.uint8).view(dtype).astype(_type_with(dtype, fill), copy=False)
    if fill is not None:
        picked[is_outside] = fill
    return picked


def warp_image(
    image: Any,
    matrix: Any,
    shape: tuple[int, ...] | None = None,
    *,
    interpolation: str = "bilinear",
    fill_value: float | None = 0.0,
    n_jobs: int | None = -1,
) -> np.ndarray:
    """Warp an image by a projective transformation, without aliasing.

    Parameters
    ----------
    image : array, path or PIL image
        (H, W), or (H, W, C) with any number of channels.
    matrix : array-like of shape (3, 3)
        Takes (row, col, 1) in the output to the place in `image` that it shows, as `ImageRegistration.predict` does.
    shape : (int, int), optional
        Height and width of the output; by default the image's. A third number, for channels, is ignored.
    interpolation : {"nearest", "bilinear", "bicubic"}, default="bilinear"
        How to read between pixels. "nearest" never mixes values, which suits masks and label maps.
    fill_value : float or None, default=0
        The value of pixels that lie outside the image. It may be NaN. With None, the edge pixels repeat.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.

    Returns
    -------
    ndarray of shape `shape` or `(*shape, C)`
        float32, with uint8 and uint16 pixels scaled to 0..1. With "nearest", integers and booleans keep their values
        and their type, which is widened only if it cannot hold `fill_value`.

    See Also
    --------
    ImageRegistration : Finds the matrix between two photographs.
    sample_region : Cuts out a turned and scaled region by its centre.

    Notes
    -----
    Wherever the warp shrinks the image, each output pixel is a weighted mean of the pixels that it covers, so fine
    patterns fade to grey and form no moiré. The width of that filter follows the perspective from place to place.

    OpenCV and scikit-image write matrices for (x, y, 1). `matrix[[1, 0, 2]][:, [1, 0, 2]]` converts either way.

    References
    ----------
    .. [1] P. Heckbert, "Fundamentals of texture mapping and image warping", master's thesis, University of
       California, Berkeley, 1989.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> one_column_on = [[1, 0, 0], [0, 1, 1], [0, 0, 1]]
    >>> sg.warp_image(np.array([[1.0, 2, 3]]), one_column_on, (1, 3))
    array([[2., 3., 0.]], dtype=float32)
    """
    check_parameters(locals(), _RULES)
    matrix = _as_matrix(matrix)
    labels = _labels_in(image) if interpolation == "nearest" else None
    # Labels travel as their bytes, because float32 would round large ones.
    pixels = single_image(image, "linear", n_jobs, any_channels=True) if labels is None else labels.view(np.uint8)
    height, width = map(int, (pixels.shape if shape is None else shape)[:2])
    n_threads = thread_count(n_jobs, pixels.size + height * width * pixels.shape[2])
    if labels is not None:
        return without_gray_axis(_warp_labels(pixels, labels.dtype, matrix, (height, width), fill_value, n_threads))
    return without_gray_axis(warp(pixels, matrix, (height, width), interpolation, n_threads, fill=fill_value))
