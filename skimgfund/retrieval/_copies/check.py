"""The first question: do two images come from one picture?

An edit moves every pixel by one turn, scale and shift, changes every tone by one curve, and may put something on top.
A second photograph, even one taken a moment later, bends the scene a little, has its own noise and light, and shows
things in other places.
"""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.color import has_color
from skimgfund._core.filters import resize
from skimgfund._core.scale import UNIT_HIGH, white_of
from skimgfund._kernels.pixels import LUMA_WEIGHTS
from skimgfund.retrieval._copies.changes import measure_changes
from skimgfund.retrieval._copies.drawings import is_drawing
from skimgfund.retrieval._copies.fit import (
    FLAT,
    LEVEL,
    Blocks,
    Fit,
    blurred_planes,
    correlate,
    fit_edit,
    lay,
    lie_within,
    shared_blocks,
)
from skimgfund.retrieval._copies.measures import Measures, Residue
from skimgfund.retrieval._local_features import scaled_shape

SIZE = 320  # Images are compared at no more than the area of a square of this side.
TILE = 8  # pixels a side, as in JPEG
_DIM = 1 / 16  # 12 of 16 bits
_LEAST_TEXTURED_BLOCKS = 4
# No edit is fitted below these correlations: in the median block that has texture in both, and in either.
_ALIKE = 0.85
_ALIKE_IN_EITHER = 0.7
_ALIKE_IN_DETAIL = 0.7  # nor is an edit accepted below this one, over all the blocks that agree
# A block has changed if its error passes this share of its contrast, and this multiple of what is usual.
_CHANGED = 0.35
_TIMES_USUAL = 4
_THUMBNAIL = (64, 64)
_GLIMPSE = (20, 20)
_SAME_AT_A_GLIMPSE = 8 * LEVEL
_LEAST_CHROMA = 0.01


class Picture(NamedTuple):
    """An image at the size at which it is compared, with a contrast of about 1."""

    gray: np.ndarray  # (H, W, 1)
    channels: np.ndarray  # (H, W, 3), or the same if it has no colour
    shape: tuple[int, ...]  # as it was decoded
    thumbnail: np.ndarray  # of the luma, in its own contrast
    is_drawing: bool
    blockiness: float  # how much of JPEG's grid shows at this size

    @property
    def has_color(self) -> bool:
        """Whether the channels are three."""
        return self.channels.shape[2] == 3


class Comparison(NamedTuple):
    """The measures of a pair, and the refined matrix from its first picture to its second."""

    measures: Measures
    matrix: np.ndarray


def white_level(image: np.ndarray) -> float:
    """Guess the value of white on the scale 0..1. Floats may have any range, and 16 bits often hold 12-bit data."""
    if image.dtype == np.uint8:
        return 1.0
    peak = max(float(image.max()), -float(image.min())) / white_of(image.dtype)
    return peak if peak > UNIT_HIGH or 0 < peak < _DIM else 1.0


def luma(channels: np.ndarray) -> np.ndarray:
    """Return the luma (H, W, 1) of float32 grey or RGB."""
    return channels if channels.shape[2] == 1 else (channels @ np.asarray(LUMA_WEIGHTS, np.float32))[..., np.newaxis]


def make_picture(image: np.ndarray) -> Picture:
    """Bring a canonical image to the size for comparison."""
    shrinking = math.sqrt(image.shape[0] * image.shape[1]) / SIZE
    shape = scaled_shape(image.shape, 1 / max(shrinking, 1))
    channels = resize(image[np.newaxis], shape, "bilinear", gray=not has_color(image))[0]
    # In a dim picture, smaller differences count.
    contrast = min(2 * float(np.ptp(channels)), white_level(image)) or 1
    channels /= contrast
    step = math.ceil(2 * shrinking)  # Averaging would turn ink and paper into greys.
    samples = luma(image[::step, ::step].astype(np.float32))[..., 0]
    blockiness = _blockiness(image[::step]) / max(shrinking, 1) ** 2
    gray = luma(channels)
    thumbnail = resize(gray[np.newaxis], _THUMBNAIL, "bilinear")[0] * contrast
    return Picture(gray, channels, image.shape[:2], thumbnail, is_drawing(samples), blockiness)


def _blockiness(rows: np.ndarray) -> float:
    """Return the logarithm of how much more the tone steps between JPEG's tiles than within them."""
    steps = np.abs(np.diff(luma(rows.astype(np.float32)), axis=1)).mean(axis=(0, 2))
    between = steps[TILE - 1 :: TILE]
    return max(math.log(between.mean() / steps.mean()), 0) if between.any() else 0.0


def compare(first: Picture, second: Picture, matrix: np.ndarray) -> Comparison | None:
    """Fit an edit where a matrix from the first picture to the second makes them overlap. None means unlike."""
    if abs(np.linalg.det(matrix)) * second.gray.size >= first.gray.size:
        return _compare(first, second, matrix)
    found = _compare(second, first, np.linalg.inv(matrix))
    return found and Comparison(found.measures, np.linalg.inv(found.matrix))


def plainly_differ(first: Picture, second: Picture, matrix: np.ndarray) -> bool:
    """Tell quickly, from thumbnails, whether the tones differ anywhere in the part that two pictures share."""
    places = (np.moveaxis(np.indices(_GLIMPSE), 0, 2) + 0.5) / _GLIMPSE - 0.5
    reach = 2 / np.array(_GLIMPSE)
    is_shared = lie_within(matrix, places, reach) & lie_within(np.eye(3), places, reach)
    ours = lay(first.thumbnail, np.eye(3), _GLIMPSE)
    theirs = lay(second.thumbnail, matrix, _GLIMPSE)
    return bool(np.abs(ours - theirs)[is_shared].max(initial=0) > _SAME_AT_A_GLIMPSE * max(np.ptp(ours), 1))


def _compare(coarse: Picture, fine: Picture, matrix: np.ndarray) -> Comparison | None:
    shape = coarse.gray.shape
    blocks = shared_blocks(shape, matrix)
    if len(blocks.cells) < _LEAST_TEXTURED_BLOCKS:
        return None
    laid_channels = lay(fine.channels, matrix, shape)
    laid = luma(laid_channels)
    ours = blurred_planes(coarse.gray)[0]
    theirs = blurred_planes(laid)[0]
    correlations, contrasts = correlate(blocks, ours, theirs)
    is_textured = contrasts.min(axis=0) > FLAT
    if is_textured.sum() < _LEAST_TEXTURED_BLOCKS:
        return None
    # Two pictures with one watermark are alike wherever both have texture, if one is otherwise plain.
    in_either = is_textured | (contrasts.max(axis=0) > 2 * FLAT)
    if np.median(correlations[is_textured]) < _ALIKE or np.median(correlations[in_either]) < _ALIKE_IN_EITHER:
        return None

    our_channels = blurred_planes(coarse.channels)
    their_channels = blurred_planes(laid_channels)
    # What an edit clips or makes grey cannot be brought back, so either may have to be the source.
    fit = forward = fit_edit(blocks, ours, theirs, their_channels)
    if np.median(np.abs(forward.retouching)) > LEVEL / 4 or np.median(np.abs(forward.residuals)) > LEVEL / 4:
        backward = fit_edit(blocks, theirs, ours, our_channels)
        fit = min(forward, backward, key=lambda each: np.abs(each.residuals).mean() / each.target.std())
    move = fit.move if fit is forward else np.linalg.inv(fit.move)

    errors = np.sqrt(np.mean(fit.residuals**2, axis=1)) / (fit.target.std(axis=1) + 2 * FLAT)
    is_same = errors <= max(_CHANGED, _TIMES_USUAL * np.median(errors))
    is_judged = is_textured & is_same
    if is_judged.sum() < _LEAST_TEXTURED_BLOCKS:
        return None
    if _shared_detail(blocks, is_judged, ours, theirs) < _ALIKE_IN_DETAIL:
        return None
    grains = np.array([blocks.sample(coarse.gray[..., 0] - ours), blocks.sample(laid[..., 0] - theirs)])
    flow, flow_score = _flow(fit, blocks, is_same)
    residue = Residue(
        mismatch=float(np.median(errors[is_judged])),
        high_mismatch=float(np.quantile(errors[is_judged], 0.9)),
        shading=float(np.median(np.abs(fit.residuals[is_same].mean(axis=1)))),
        bend=fit.bend,
        flow=flow,
        flow_score=flow_score,
        own_grain=_own_grain(grains[:, is_same]),
        retouching=float(np.median(fit.retouching[is_judged].std(axis=1) / fit.target[is_judged].std(axis=1))),
        blockiness=max(coarse.blockiness, fine.blockiness),
        n_blocks=int(is_judged.sum()),
    )
    hue = _hue_difference(blocks.sample(our_channels)[:, is_same], blocks.sample(their_channels)[:, is_same])
    measures = Measures(residue, measure_changes(fit, blocks, ~is_same), hue)
    return Comparison(measures, matrix @ move)


def _shared_detail(blocks: Blocks, is_used: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    """Correlate what blocks of two planes show beyond smooth shading, which one lamp or lens gives to any picture."""
    rows, cols = np.divmod(blocks.pixels[0] - blocks.pixels[0, 0], blocks.shape[1])
    shadings = np.array([np.ones(len(rows)), rows, cols, rows * rows, rows * cols, cols * cols])
    samples = np.array([blocks.sample(ours)[is_used], blocks.sample(theirs)[is_used]])
    first, second = samples - samples @ np.linalg.pinv(shadings) @ shadings
    return float(np.sum(first * second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _flow(fit: Fit, blocks: Blocks, is_used: np.ndarray) -> tuple[float, float]:
    """Return how many pixels nearby blocks have moved together, and that as a z-score. Noise moves each by itself."""
    slopes = fit.slopes - fit.slopes.mean(axis=2, keepdims=True)
    powers = np.mean(fit.residuals**2, axis=1)
    weights = is_used / (powers + np.median(powers) + 1e-9)
    # For each block: its pull down and across, as in Lucas and Kanade's method, and its steepness.
    grid = np.zeros((*(blocks.cells.max(axis=0) + 1), 3))
    sums = [*np.sum(slopes * fit.residuals, axis=2), np.sum(slopes**2, axis=(0, 2)) / 2]
    grid[tuple(blocks.cells.T)] = np.transpose(sums * weights)
    products = [(each[gap:] * each[:-gap]).reshape(-1, 3) for each in (grid, grid.swapaxes(0, 1)) for gap in (1, 2)]
    down, across, steepness = np.concatenate(products).T
    together = down + across
    flow = math.sqrt(max(together.sum(), 0) / (steepness.sum() or 1))
    return flow, float(together.sum() / (np.linalg.norm(together) or 1))


def _own_grain(grains: np.ndarray) -> float:
    """Return how much of the finest detail (2, n_blocks, n_samples) each has that the other lacks, in the plainer half.

    Two exposures each have their own noise. A copy has the original's, or less, or noise on top of that.
    """
    powers = np.mean(grains**2, axis=2)
    own = powers.min(axis=0) - np.mean(grains[0] * grains[1], axis=1)
    is_plain = powers.sum(axis=0) <= np.median(powers.sum(axis=0))
    return math.sqrt(max(np.median(own[is_plain]), 0))


def _hue_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Compare the colours (C, n_blocks, n_samples) of two pictures, apart from their saturation."""
    if min(len(ours), len(theirs)) == 1:
        return 0.0
    means = np.array([ours, theirs]).mean(axis=3)
    chromas = means - means.mean(axis=1, keepdims=True)
    # A change of white balance adds a linear function of the tone, so what is left beyond that is compared too.
    tones = np.vander(means[0].mean(axis=0), 2)
    beyond_cast = chromas - (chromas @ np.linalg.pinv(tones).T) @ tones.T
    if np.abs(chromas).max(axis=(1, 2)).min() < _LEAST_CHROMA:
        return 0.0
    rounding = chromas[0].size * LEVEL**2  # Colours that are no stronger than this have no hue to differ in.
    powers = np.linalg.norm(chromas[0]) * np.linalg.norm(chromas[1])
    as_they_are = (np.vdot(*chromas) + rounding) / (powers + rounding)
    but_for_cast = np.vdot(*beyond_cast) / (np.linalg.norm(beyond_cast[0]) * np.linalg.norm(beyond_cast[1]) + LEVEL)
    return 1 - float(max(as_they_are, but_for_cast))
