"""Joining overlapping photographs or tiles into one picture."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skimgfund._core.batch import batch_of
from skimgfund._core.geometry import INTERPOLATIONS, apply_matrix, corners_of
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import without_gray_axis
from skimgfund._core.parameters import BOOLEAN, check_parameters, one_of
from skimgfund._core.threads import thread_count
from skimgfund.registration._models import MODELS
from skimgfund.registration._registration import listed
from skimgfund.registration._stitching.adjustment import adjust, choose_reference
from skimgfund.registration._stitching.blending import paint
from skimgfund.registration._stitching.layout import chain
from skimgfund.registration._stitching.links import find_links
from skimgfund.registration._views import Views, default_detector, kept_copy
from skimgfund.registration._warp_image import FILL_VALUE

_RULES = {
    "model": one_of(*MODELS),
    "even_exposure": BOOLEAN,
    "interpolation": one_of(*INTERPOLATIONS),
    "fill_value": FILL_VALUE,
}


def _pixels_and_views(image: np.ndarray, n_threads: int) -> tuple[np.ndarray, Views]:
    views = Views(kept_copy(image, n_threads), image.shape[:2], default_detector(), 1)
    views.pyramid()
    return image, views


def _with_equal_channels(images: list[np.ndarray]) -> list[np.ndarray]:
    counts = {image.shape[2] for image in images}
    if counts == {1, 3}:
        return [image if image.shape[2] == 3 else image.repeat(3, axis=2) for image in images]
    if len(counts) > 1:
        raise ValueError(
            f"The images differ in their number of channels: {sorted(counts)}. Choose the same bands of each."
        )
    return images


def stitch_images(
    X: Any,
    model: str = "homography",
    *,
    even_exposure: bool = True,
    interpolation: str = "bilinear",
    fill_value: float = 0.0,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Bunch:
    """Join overlapping photographs or tiles, in any order, into one picture.

    Parameters
    ----------
    X : collection of images
        Of any sizes, with any number of channels. Neighbours should share a tenth of their width or more.
    model : {"homography", "affine", "similarity", "rigid", "translation"}, default="homography"
        The richest transformation between two images, as in `ImageRegistration`.
    even_exposure : bool, default=True
        Whether to give each channel of each image the gain that makes the overlaps agree. Turn it off to measure
        intensities: only the overlaps then differ from the images.
    interpolation : {"nearest", "bilinear", "bicubic"}, default="bilinear"
        How to read between pixels.
    fill_value : float, default=0
        The value where no image lies. It may be NaN.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar while the images are read.

    Returns
    -------
    Bunch
        `image` is the float32 mosaic (H, W) or (H, W, C), with uint8 and uint16 pixels scaled to 0..1. `matrices`
        (n_images, 3, 3) take its (row, col, 1) to each image's. `reference` is the position of the image whose plane
        and scale the mosaic has. If the images fall into separate groups, the mosaic shows the largest; the others'
        matrices are NaN, and a warning names them.

    Raises
    ------
    ValueError
        If the camera turned too far for the pictures to lie on one plane, which is about 150 degrees.

    See Also
    --------
    ImageRegistration : Aligns images with one reference.
    warp_image : Applies one of the matrices, to put an image or its labels in the mosaic's frame.

    References
    ----------
    .. [1] M. Brown and D. G. Lowe, "Automatic panoramic image stitching using invariant features", International
       Journal of Computer Vision 74(1), 2007.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_sample_image
    >>> photo = load_sample_image("china.jpg")
    >>> mosaic = sg.stitch_images([photo[:, 280:], photo[:, :340]])
    >>> mosaic.image.shape
    (427, 640, 3)
    >>> mosaic.matrices[:, 1, 2].round().astype(int).tolist()
    [-280, 0]
    """
    check_parameters(locals(), _RULES)
    loaded = batch_of(X, "linear", n_jobs, verbose, any_channels=True).map(_pixels_and_views)
    images = _with_equal_channels([image for image, _ in loaded])
    shapes = [image.shape[:2] for image in images]
    n_threads = thread_count(n_jobs)
    links = find_links([views for _, views in loaded], model, n_threads)
    del loaded  # The pyramids make room for the mosaic.

    matrices = chain(links, shapes)
    reference = choose_reference(matrices, shapes)
    matrices = adjust(matrices, links, shapes, reference)
    is_placed = np.isfinite(matrices[:, 0, 0])
    placed = np.flatnonzero(is_placed)
    outlines = apply_matrix(np.linalg.inv(matrices[placed]), np.array([corners_of(shapes[k]) for k in placed]))
    top, left = low = outlines.min(axis=(0, 1)).round()
    height, width = map(int, outlines.max(axis=(0, 1)).round() - low + 1)
    check_output_size((height, width, images[0].shape[2]), 4, "The mosaic", "Stitch fewer or smaller images.")
    matrices = matrices @ [[1, 0, top], [0, 1, left], [0, 0, 1]]
    matrices /= np.abs(matrices[:, 2:, 2:])

    # From the reference outwards, each image meets those that are already there.
    middles = outlines.mean(axis=1)
    order = placed[np.linalg.norm(middles - middles[placed == reference], axis=1).argsort(kind="stable")].tolist()
    turns = {image: turn for turn, image in enumerate(order)}
    pairs = [(turns[first], turns[second]) for first, second in links if even_exposure and is_placed[first]]
    options: dict[str, Any] = {"interpolation": interpolation, "fill": float(fill_value)}
    mosaic = paint([images[k] for k in order], matrices[order], pairs, (height, width), n_threads, **options)
    if left_out := np.flatnonzero(~is_placed).tolist():
        message = (
            f"{len(left_out)} of {len(images)} images fit nowhere in the mosaic, and are left out: {listed(left_out)}."
        )
        warnings.warn(message, stacklevel=2)
    return Bunch(image=without_gray_axis(mosaic), matrices=matrices, reference=reference)
