"""The default merge cost. Two neighbours have two reasons to stay apart, and the cost is their sum.

- **Scene:** they are large, they look different, and an edge runs between them, as with sky and land.
- **Object:** the smaller stands out from a smooth surrounding, as a coin does on a table.

Each reason is a gain times a product of powers of its terms, computed as a weighted sum of logarithms. A term that is
added raises the cost, and one that is subtracted lowers it. `perceptual_weights.py` has the fitted numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_helper
from skimgfund.segmentation._split_merge.graph import Record
from skimgfund.segmentation._split_merge.perceptual_weights import ObjectPowers, ScenePowers, Weights

# The columns of a region's means: L, a and b; the gradient in each of four directions; and the roughness,
# which is the root of the gradient's size, so that its square is a typical gradient.
LIGHTNESS, GREEN_RED, BLUE_YELLOW, GRADIENTS = range(4)
ROUGHNESS = GRADIENTS + 4

_TINY = 1e-9  # keeps logarithms finite
_NO_GRADIENT = 0.004  # one grey level
_EVEN_VARIANCE = 1e-4  # Regions with less variance have no texture: their gradient is that of an edge nearby.


class ImageTraits(NamedTuple):
    """What the cost knows of the whole working copy."""

    area: float = 1.0
    colorfulness: float = 0.0  # the spread of its chroma


class Terms(NamedTuple):
    """The logarithm of each thing that is known of two neighbours. The larger is the ground of the smaller."""

    color_gap: float  # between their means
    difference: float  # that, plus the gap between their textures
    contrast: float  # the mean step across their boundary
    clutter: float  # the typical gradient in both, which makes a boundary less telling
    ground_clutter: float  # the same in the larger alone
    size: float  # about the smaller's share of the image
    larger_size: float  # the larger's share of the image
    contact: float  # the boundary's length over the root of the smaller's area; high for parts of one thing
    thickness: float  # of the thinner, levelling off; low for the blur along an edge
    colorfulness: float  # An image with little colour has less evidence to offer, so all its costs are raised.


@exact_helper
def _texture_gap(means: np.ndarray, a: int, b: int, variance: float) -> float:
    """Return the chi-squared distance between two regions' gradients in each direction."""
    total = 0.0
    for column in range(GRADIENTS, ROUGHNESS):
        difference = means[a, column] - means[b, column]
        total += difference * difference / (means[a, column] + means[b, column] + _NO_GRADIENT)
    return math.sqrt(total * min(variance / _EVEN_VARIANCE, 1.0))


@exact_helper
def _terms(
    regions: np.ndarray, means: np.ndarray, a: int, b: int, boundary: Record, image: ImageTraits, weights: Weights
) -> Terms:
    small = a if regions[a].area < regions[b].area else b
    large = b if small == a else a
    smaller = regions[small]
    larger = regions[large]
    floors = weights.floors

    green_red = means[a, GREEN_RED] - means[b, GREEN_RED]
    blue_yellow = means[a, BLUE_YELLOW] - means[b, BLUE_YELLOW]
    chroma_gap = math.sqrt(green_red * green_red + blue_yellow * blue_yellow)
    color_gap = abs(means[a, LIGHTNESS] - means[b, LIGHTNESS]) + weights.difference.chroma * chroma_gap
    variance = smaller.scatter / smaller.area + larger.scatter / larger.area
    inner_gradient = means[small, ROUGHNESS] * means[small, ROUGHNESS]
    outer_gradient = means[large, ROUGHNESS] * means[large, ROUGHNESS]
    half_width = min(smaller.area / smaller.perimeter, larger.area / larger.perimeter)

    return Terms(
        color_gap=math.log(color_gap + _TINY),
        difference=math.log(color_gap + weights.difference.texture * _texture_gap(means, a, b, variance) + _TINY),
        contrast=math.log(boundary.contrast / boundary.length + _TINY),
        clutter=math.log(floors.clutter + inner_gradient + outer_gradient),
        ground_clutter=math.log(floors.ground_clutter + outer_gradient),
        size=math.log(smaller.area * larger.area / (smaller.area + larger.area) / image.area),
        larger_size=math.log(larger.area / image.area),
        contact=math.log(floors.contact + boundary.length / math.sqrt(smaller.area)),
        thickness=math.log(half_width / (half_width + floors.thickness)),
        colorfulness=math.log(1 + image.colorfulness / floors.colorfulness),
    )


@exact_helper
def _scene_cost(terms: Terms, power: ScenePowers) -> float:
    return power.gain * math.exp(
        power.contrast * terms.contrast
        + power.difference * terms.difference
        + power.size * terms.size
        + power.larger_size * terms.larger_size
        + power.thickness * terms.thickness
        - power.clutter * terms.clutter
        - power.contact * terms.contact
        - power.colorfulness * terms.colorfulness
    )


@exact_helper
def _object_cost(terms: Terms, power: ObjectPowers) -> float:
    return power.gain * math.exp(
        power.contrast * terms.contrast
        + power.color_gap * terms.color_gap
        + power.thickness * terms.thickness
        + power.larger_size * terms.larger_size
        - power.ground_clutter * terms.ground_clutter
        - power.colorfulness * terms.colorfulness
    )


@exact_helper
def perceptual_cost(
    regions: np.ndarray, means: np.ndarray, a: int, b: int, boundary: Record, image: ImageTraits, weights: Weights
) -> float:
    """Return the cost of joining regions `a` and `b`. Merging stops at 1."""
    terms = _terms(regions, means, a, b, boundary, image, weights)
    return _scene_cost(terms, weights.scene) + _object_cost(terms, weights.object)
