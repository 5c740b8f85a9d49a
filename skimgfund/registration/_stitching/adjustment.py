"""Placing linked images on one plane: choosing the reference, and adjusting all matrices together."""

import math
import statistics

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from skimgfund._core.geometry import apply_matrix, corners_of
from skimgfund.registration._models import BASES, MODELS, Frame, fit_model
from skimgfund.registration._stitching.layout import Link, Links, Shapes, link_errors, mean_error

# An image's far corner may be magnified this many times as much as its near one. A usual lens reaches that when the
# sweep is about 150 degrees wide.
_MOST_STRETCH = 5.0
_MOST_STEPS = 10
_SETTLED = 1e-3  # pixels
_FALSE_LINK = 0.1  # A link that the others contradict by this share of an image's side is left out.
_OUTLYING = 2.0  # pixels of error at which a link counts half
_WELL_PLACED = 0.15  # pixels of error that a simpler model may leave in nine links of ten
# A lens that distorts by 1% leaves this share of a tile's side in the links of a stage. A richer model takes up to
# about two thirds of that away, by bending the grid, and so must do better than this factor.
_DISTORTION = 0.003
_CLEARLY_BETTER = 4.0
_MOST_SUPPORT = 30.0  # Beyond this, a link's errors are those of the model, and more cells do not reduce them.


def choose_reference(matrices: np.ndarray, shapes: Shapes) -> int:
    """Return the image on whose plane the others are least stretched; among equals, the one nearest to the middle."""
    placed = np.flatnonzero(np.isfinite(matrices[:, 0, 0]))
    corners = np.array([np.column_stack([corners_of(shapes[image]), np.ones(4)]) for image in placed])
    rays = corners @ np.linalg.inv(matrices[placed]).transpose(0, 2, 1)
    stretches = np.full(len(placed), np.inf)
    distances = np.zeros(len(placed))
    for k, image in enumerate(placed):
        seen = rays @ matrices[image].T
        depths = seen[..., 2]
        if depths.min() > 0:
            stretches[k] = (depths.max(axis=1) / depths.min(axis=1)).max()
            middles = (seen[..., :2] / seen[..., 2:]).mean(axis=1)
            distances[k] = np.linalg.norm(middles.mean(axis=0) - middles[k])
    if stretches.min() > _MOST_STRETCH:
        raise ValueError(
            "The images sweep too wide an angle to lie on one plane. Stitch a narrower part of them at a time or, if "
            'they are tiles of something flat, pass model="affine" or a simpler one.'
        )
    return int(placed[np.where(stretches < 1.01 * stretches.min(), distances, np.inf).argmin()])


def _equations(
    link: Link, matrices: np.ndarray, frames: list[Frame], model: str, is_robust: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return a link's weighted Jacobian (2n, 2k) for changes to its two images, and its errors (2n,)."""
    between, errors = link_errors(link, *matrices)
    ends = apply_matrix(between, link.points)
    slopes = np.stack([apply_matrix(between, link.points + step) - ends for step in np.eye(2)], axis=2)
    sides = [-slopes @ frames[0].jacobians(link.points, model), frames[1].jacobians(ends, model)]
    weight = min(link.support, _MOST_SUPPORT) / (1 + is_robust * np.mean(errors**2) * 2 / _OUTLYING**2)
    jacobian = np.concatenate(sides, axis=2).reshape(errors.size, -1)
    return math.sqrt(weight) * jacobian, math.sqrt(weight) * errors.ravel()


def _adjust_as(model: str, matrices: np.ndarray, links: Links, shapes: Shapes, reference: int) -> np.ndarray:
    """Return the matrices of one model that suit all links best, by Gauss-Newton steps from the given ones."""
    frames = [Frame.around(corners_of(shape)) for shape in shapes]
    parameters = np.arange(len(matrices) * len(BASES[model])).reshape(len(matrices), -1)
    moving = sorted({image for pair in links for image in pair} - {reference})
    matrices = matrices.copy()
    for image in moving if model != "homography" else ():
        corners = corners_of(shapes[image])
        matrices[image] = fit_model(apply_matrix(np.linalg.inv(matrices[image]), corners), corners, model)
    columns = parameters[list(links)].ravel()
    # Each link has columns of its own, which this matrix adds up into those of the images that move.
    shape = (len(columns), parameters.size)
    gather = sparse.csc_array((np.ones(len(columns)), (np.arange(len(columns)), columns)), shape)
    gather = gather[:, parameters[moving].ravel()]
    for number in range(_MOST_STEPS):
        # The first step shares out the errors that piled up along the chain, and so trusts every link.
        blocks = [
            _equations(link, matrices[list(pair)], [frames[image] for image in pair], model, number > 0)
            for pair, link in links.items()
        ]
        squares = np.array([rows.T @ rows for rows, _ in blocks])
        hessian = gather.T @ sparse.bsr_array((squares, np.arange(len(links)), np.arange(len(links) + 1))) @ gather
        gradient = gather.T @ np.concatenate([errors @ rows for rows, errors in blocks])
        steps = spsolve(hessian.tocsc(), gradient).reshape(len(moving), -1)
        for image, step in zip(moving, steps, strict=True):
            matrices[image] = frames[image].change(step, model) @ matrices[image]
        if number > 0 and np.abs(steps).max() < _SETTLED:
            break
    return matrices


def adjust(matrices: np.ndarray, links: Links, shapes: Shapes, reference: int) -> np.ndarray:
    """Return the matrices from the reference to each image that suit all links best.

    Errors are measured in the images' own pixels. Measured in the mosaic, they would reward shrinking it. The simplest
    model that suits the links is taken, because narrow overlaps let a richer one bend the whole.
    """
    matrices = matrices @ np.linalg.inv(matrices[reference])
    matrices[reference] = np.eye(3)
    links = {
        pair: link
        for pair, link in links.items()
        if mean_error(pair, link, matrices) < _FALSE_LINK * max(shapes[pair[1]])
    }
    if not links:
        return matrices

    def adjusted_as(model: str) -> tuple[np.ndarray, float]:
        adjusted = _adjust_as(model, matrices, links, shapes, reference)
        return adjusted, float(np.percentile([mean_error(pair, link, adjusted) for pair, link in links.items()], 90))

    best, error = shifted, shifted_error = adjusted_as("translation")
    ranks = [MODELS.index(link.model) for link in links.values()]
    # No model can be enough that most links found too simple for themselves.
    for model in MODELS[max(statistics.median_low(ranks), 1) : max(ranks) + 1]:
        if error > _WELL_PLACED:
            best, error = adjusted_as(model)
    is_a_stage = shifted_error < min(_CLEARLY_BETTER * error, _DISTORTION * min(shapes[reference]))
    return shifted if is_a_stage else best
