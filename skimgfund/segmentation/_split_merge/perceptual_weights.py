"""The weights of the perceptual merge cost. `perceptual_cost.py` says what each term is.

`tools/fit_merge_weights.py` fitted them all together, and writes them here. It saw half of 50 BSDS500 photographs
(Arbeláez, Maire, Fowlkes and Malik, 2011), half of 112 images of nuclei from BBBC038 (Caicedo and others, 2019), and
drawn objects and textures.
"""

from typing import NamedTuple


class DifferenceWeights(NamedTuple):
    """What each gap between two regions counts for, beside that in mean lightness."""

    chroma: float = 6.27
    texture: float = 3.78


class ContrastWeights(NamedTuple):
    """What counts towards a boundary's contrast: steps of colour at two scales."""

    fine_step: float = 0.65
    coarse_step: float = 0.53


class Floors(NamedTuple):
    """The value of a term below which it stops mattering, or at which it levels off."""

    clutter: float = 0.249
    ground_clutter: float = 0.0143
    contact: float = 0.629
    thickness: float = 3.76
    colorfulness: float = 0.00823


class ScenePowers(NamedTuple):
    """The gain of the cost between the parts of a scene, and the power of each of its terms."""

    gain: float = 2050.0
    contrast: float = 1.94
    difference: float = 1.92
    size: float = 0.578
    larger_size: float = 0.0701
    thickness: float = 0.957
    clutter: float = 0.698
    contact: float = 1.81
    colorfulness: float = 0.498


class ObjectPowers(NamedTuple):
    """The same for an object on its ground."""

    gain: float = 19.5
    contrast: float = 2.29
    color_gap: float = 0.468
    thickness: float = 2.89
    larger_size: float = 1.54
    ground_clutter: float = 1.53
    colorfulness: float = 0.226


class Weights(NamedTuple):
    """All that is fitted."""

    difference: DifferenceWeights
    contrast: ContrastWeights
    floors: Floors
    scene: ScenePowers
    object: ObjectPowers


WEIGHTS = Weights(DifferenceWeights(), ContrastWeights(), Floors(), ScenePowers(), ObjectPowers())
