"""Fitting the edit that would turn one picture into another: a small move, a tone curve, and sharpening or blur.

A matrix here takes each image for a single pixel: its coordinates run from -0.5 to 0.5, whatever its size.
"""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund._core.geometry import apply_matrix, resizing_matrix, warp

LEVEL = 1 / 255
BLUR = 1.0  # pixels; hides most of what resampling and compression do
FLAT = 3 * LEVEL  # the deviation of a block without texture
RIM = 3  # pixels along an edge, which a blur or a warp mixes with what lies beyond
CORNERS = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])
_TURNED = 0.02  # the sine of the least angle that counts as a turn, and not as a tilt of the camera
_BLOCKS_ACROSS = 24
_SAMPLES_ACROSS = 5  # a block, which is never narrower than that
_KNOTS = 9  # of a tone curve
_DETAIL_SCALES = (0.8, 2.0)  # pixels; sharpening and blur change what is finer
_ROUNDS = 3  # of reweighting, after which the blocks under a caption count for nothing
_PLAIN_SHARE = 0.8  # At most this share of the blocks is set aside as plain, since the rest may be an overlay.
_N_MOVES = 5  # two shifts, two scales and a turn
_N_BENDS = 7  # shear, and six quadratic terms


class Blocks(NamedTuple):
    """The blocks of a grid on one image that lie in another too, and the pixels that are sampled in each."""

    shape: tuple[int, ...]  # of the image
    cells: np.ndarray  # (n, 2): row and column in the grid
    pixels: np.ndarray  # (n, n_samples): flat positions

    def sample(self, planes: np.ndarray) -> np.ndarray:
        """Return the values (..., n, n_samples) of planes (..., H, W)."""
        return planes.reshape(*planes.shape[:-2], -1).take(self.pixels, axis=-1)

    def neighbors(self, plane: np.ndarray) -> list[np.ndarray]:
        """Return the values above, below, left and right of the samples."""
        return [plane.take(self.pixels + step) for step in (-self.shape[1], self.shape[1], -1, 1)]


class Fit(NamedTuple):
    """What is left of a picture once an edit of another is taken from it."""

    residuals: np.ndarray  # (n_blocks, n_samples)
    target: np.ndarray  # likewise
    slopes: np.ndarray  # (2, n_blocks, n_samples): of the target, down and across
    retouching: np.ndarray  # (n_blocks, n_samples): what the curves and filters did to the source
    move: np.ndarray  # the matrix from the target's places to the source's
    bend: float  # pixels by which the source is curved against the target, as no edit would do it


def lay(image: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a float32 image (H, W, C) in the frame of another, from which the matrix leads to it."""
    if image.shape[:2] == shape[:2] and np.array_equal(matrix, np.eye(3)):
        return image
    in_pixels = resizing_matrix((1, 1), image.shape) @ matrix @ resizing_matrix(shape, (1, 1))
    return warp(image, in_pixels, (shape[0], shape[1]), "bicubic")


def blurred_planes(image: np.ndarray) -> np.ndarray:
    """Return the channels (C, H, W) of a float32 image, blurred for comparison."""
    return smooth(np.moveaxis(image, 2, 0), BLUR)


def lie_within(matrix: np.ndarray, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Tell which boxes of one image, given by their centres and half sides, a matrix takes into the other."""
    return (np.abs(apply_matrix(matrix, centres)) + np.abs(matrix[:2, :2]) @ reach <= 0.5).all(axis=-1)


def is_turned(matrix: np.ndarray) -> bool:
    """Tell whether a matrix turns by something other than quarters."""
    return bool(np.abs(matrix[0, :2]).min() > _TURNED * np.abs(matrix[0, :2]).max())


def shared_blocks(shape: tuple[int, ...], matrix: np.ndarray) -> Blocks:
    """Lay a grid on an image, and keep the blocks that the matrix takes into the other."""
    size = np.array(shape[:2])
    side = max(round(math.sqrt(size.prod()) / _BLOCKS_ACROSS), _SAMPLES_ACROSS)
    grid = np.maximum(size - 2 * RIM, 0) // side
    cells = np.indices(grid).reshape(2, -1).T
    corners = (size - grid * side) // 2 + cells * side
    is_shared = lie_within(matrix, (corners + side / 2) / size - 0.5, (side / 2 + RIM - 1) / size)
    steps = ((np.arange(_SAMPLES_ACROSS) + 0.5) * side / _SAMPLES_ACROSS).astype(int)
    offsets = (steps[:, np.newaxis] * size[1] + steps).ravel()
    return Blocks(shape[:2], cells[is_shared], (corners[is_shared] @ (size[1], 1))[:, np.newaxis] + offsets)


def correlate(blocks: Blocks, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlation (n,) of two planes in each block, and their contrasts (2, n) there."""
    samples = np.array([blocks.sample(ours), blocks.sample(theirs)])
    samples -= samples.mean(axis=2, keepdims=True)
    contrasts = np.sqrt(np.mean(samples**2, axis=2))
    return np.mean(samples[0] * samples[1], axis=1) / (contrasts.prod(axis=0) + 1e-12), contrasts


def fit_edit(blocks: Blocks, target: np.ndarray, source: np.ndarray, channels: np.ndarray) -> Fit:
    """Explain the blurred luma `target` by the blurred luma `source` and its `channels` (C, H, W), in one frame.

    The target is taken for the sum of a curve of each channel, multiples of the source's fine detail, and the product
    of its own gradient with a small displacement, as in Lucas and Kanade's method. All of that is linear.
    """
    wanted = blocks.sample(target)
    above, below, left, right = blocks.neighbors(target)
    down = (below - above) / 2
    across = (right - left) / 2
    details = [blocks.sample(source - smooth(source, sigma)) for sigma in _DETAIL_SCALES]
    # The halos of sharpening are clipped near black and white, so their strength depends on the tone.
    brightness = blocks.sample(source) - np.median(blocks.sample(source))
    details = [detail * factor for factor in (1, brightness, brightness**2) for detail in details]
    side = math.sqrt(target.size)
    rows, cols = np.divmod(blocks.pixels, target.shape[1])
    rows = ((rows - (target.shape[0] - 1) / 2) / side).astype(np.float32)
    cols = ((cols - (target.shape[1] - 1) / 2) / side).astype(np.float32)
    moves = [down, across, down * rows, across * cols, down * cols - across * rows]
    curves = [slope * term for slope in (down, across) for term in (rows * rows, rows * cols, cols * cols)]
    tones = [hat for values in blocks.sample(channels) for hat in _hats(values)]
    terms = np.array([*moves, *details, *tones, down * cols + across * rows, *curves, wanted])

    flat_terms = terms.reshape(len(terms), -1)
    errors = _errors_of_gain(wanted, blocks.sample(source))
    # A plain ground fits any edit. Where it fills most of the frame, it would make all texture seem unusual.
    contrasts = wanted.std(axis=1)
    is_telling = contrasts >= min(FLAT, np.quantile(contrasts, _PLAIN_SHARE))
    for _ in range(_ROUNDS):
        # Each block counts by the inverse of the noise in it, and for far less if that is unusual.
        usual = np.median(errors[is_telling]) + (LEVEL / 8) ** 2
        weights = (1 / (1 + errors / (2 * usual))).astype(np.float32)[:, np.newaxis]
        weighted = (terms * weights).reshape(flat_terms.shape)
        products = (weighted @ weighted.T).astype(float)
        coefficients = _solve(products, len(terms) - 1 - _N_BENDS)
        residuals = wanted - (coefficients.astype(np.float32) @ flat_terms[:-1]).reshape(wanted.shape)
        errors = np.mean(residuals**2, axis=1)

    bending = _solve(products, len(terms) - 1) - coefficients
    steepness = (products[0, 0] + products[1, 1]) / 2
    bend = math.sqrt(abs(bending @ products[:-1, :-1] @ bending) / steepness) if steepness else math.inf
    moved = np.tensordot(coefficients[:_N_MOVES].astype(np.float32), terms[:_N_MOVES], 1)
    retouching = wanted - residuals - moved - blocks.sample(source)
    return Fit(
        residuals, wanted, np.array([down, across]), retouching, _move(coefficients[:_N_MOVES], target.shape), bend
    )


def _errors_of_gain(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Return each block's error under the usual ratio of contrasts, which is a start that overlays do not sway."""
    gain = np.median((target.std(axis=1) + LEVEL) / (source.std(axis=1) + LEVEL))
    return np.var(target - gain * source, axis=1)


def _hats(values: np.ndarray) -> np.ndarray:
    """Return the terms whose sums are the piecewise linear functions of some values."""
    places = (values - values.min()) * ((_KNOTS - 1) / max(float(np.ptp(values)), LEVEL))
    return np.maximum(1 - np.abs(places - np.arange(_KNOTS, dtype=np.float32)[:, np.newaxis, np.newaxis]), 0)


def _solve(products: np.ndarray, n_used: int) -> np.ndarray:
    """Regress the last term on the first `n_used`, given the products of all. The others get 0."""
    normal = products[:n_used, :n_used]
    ridge = np.diag(1e-5 * normal.diagonal() + 1e-9)  # The curves of three channels share a constant.
    coefficients = np.zeros(len(products) - 1)
    coefficients[:n_used] = np.linalg.solve(normal + ridge, products[:n_used, -1])
    return coefficients


def _move(coefficients: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape
    side = math.sqrt(height * width)
    down, across, taller, wider, turn = coefficients
    return np.array(
        [
            [1 + taller / side, turn * width / (side * height), down / height],
            [-turn * height / (side * width), 1 + wider / side, across / width],
            [0, 0, 1],
        ]
    )
