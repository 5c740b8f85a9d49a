"""The weights of the perceptual merge cost. `_perceptual_cost.py` says what each term is.

`tools/fit_merge_weights.py` fitted them all together, and writes them here. It saw half of 50 BSDS500 photographs
(Arbeláez, Maire, Fowlkes and Malik, 2011), half of 112 images of nuclei from BBBC038 (Caicedo and others, 2019), and
drawn objects and tissues.
"""

from typing import NamedTuple


class DifferenceWeights(NamedTuple):
    """What each gap between two regions counts for, beside that in mean lightness."""

    chroma: float = 6.45
    lightness_histogram: float = 0.117
    chroma_histogram: float = 0.137
    texture: float = 4.21


class ContrastWeights(NamedTuple):
    """What each step across a boundary counts for in its contrast: of colour at three scales, and of roughness."""

    fine_step: float = 0.545
    middle_step: float = 0.44
    coarse_step: float = 0.111
    roughness_step: float = 0.0787


class Floors(NamedTuple):
    """The value of a term below which it stops mattering, or at which it levels off."""

    clutter: float = 0.21
    ground_clutter: float = 0.0138
    spread: float = 0.0168
    contact: float = 1.02
    thickness: float = 4.77
    colorfulness: float = 0.00986
    cell_clutter: float = 0.0292
    cell_size: float = 392.0
    step_as_wall: float = 0.142


class ScenePowers(NamedTuple):
    """The gain of the cost between the parts of a scene, and the power of each of its terms."""

    gain: float = 1560.0
    contrast: float = 1.92
    difference: float = 1.97
    size: float = 0.616
    thickness: float = 0.716
    clutter: float = 0.732
    contact: float = 1.81
    colorfulness: float = 0.404


class ObjectPowers(NamedTuple):
    """The same for an object on its ground."""

    gain: float = 17.0
    contrast: float = 2.31
    color_gap: float = 0.393
    prominence: float = 1.39
    enclosure: float = 0.409
    thickness: float = 2.41
    larger_size: float = 1.63
    ground_clutter: float = 1.39
    ground_spread: float = 0.193
    colorfulness: float = 0.248


class WallPowers(NamedTuple):
    """The same for cells with a wall between them."""

    gain: float = 1.17
    wall_height: float = 2.85
    cell_size: float = 0.215
    thickness: float = 1.07
    cell_clutter: float = 3.65
    enclosure: float = 0.513
    colorfulness: float = 1.94


class Weights(NamedTuple):
    """All that is fitted."""

    difference: DifferenceWeights
    contrast: ContrastWeights
    floors: Floors
    scene: ScenePowers
    object: ObjectPowers
    wall: WallPowers


WEIGHTS = Weights(DifferenceWeights(), ContrastWeights(), Floors(), ScenePowers(), ObjectPowers(), WallPowers())
