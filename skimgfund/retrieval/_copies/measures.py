"""Judging what an edit leaves unexplained: a small network for the part that agrees, and a few limits for the rest."""

import math
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from skimgfund._core.network import Network
from skimgfund.retrieval._copies.changes import Changes

# The network has seen too few copies beyond this mismatch, one in a hundred, to be trusted there.
_MOST_MISMATCH = 0.14
_MORE_IF_BLOCKY = 0.1
# An edit bends nothing, so only noise gives a bend: this many pixels, and this multiple of the standard error.
_MOST_BEND = 0.03
_BEND_OF_NOISE = 8
_MOST_HUE = 0.4


class Residue(NamedTuple):
    """What is left in the blocks that show the same thing. Errors are shares of a block's contrast."""

    mismatch: float  # the median error
    high_mismatch: float  # the error that a tenth of the blocks pass
    shading: float  # the median error in a block's mean, on the scale 0..1
    bend: float  # pixels by which one picture is curved against the other
    flow: float  # pixels by which its parts have moved
    own_grain: float  # noise that the two do not share, on the scale 0..1
    flow_score: float  # the flow over what chance gives
    # The rest say how much error is to be expected of a copy.
    retouching: float
    blockiness: float
    n_blocks: int

    def features(self, tolerance: float = 1.0) -> np.ndarray:
        """Return the network's input. The offsets under the logarithms are too small a difference to matter."""
        errors = np.array(self[:6]) / tolerance
        logarithms = np.log(errors / (0.01, 0.02, 0.0002, 0.005, 0.005, 0.0005) + 1)
        expected = [math.log(self.retouching / 0.03 + 1), 4 * min(self.blockiness, 0.7), math.log(self.n_blocks / 200)]
        return np.array([*logarithms, math.asinh(self.flow_score / 3), *expected], np.float32)


class Measures(NamedTuple):
    """How two aligned pictures differ, once an edit has been fitted."""

    residue: Residue
    changes: Changes
    hue: float  # 1 less the cosine between the colours

    def fit_an_edit(self, tolerance: float) -> bool:
        """Tell whether the two come from one picture."""
        most_mismatch = _MOST_MISMATCH + _MORE_IF_BLOCKY * self.residue.blockiness
        if self.residue.mismatch > tolerance * most_mismatch or not self.have_one_hue():
            return False
        noise = self.residue.mismatch / math.sqrt(self.residue.n_blocks)
        if self.residue.bend > tolerance * (_MOST_BEND + _BEND_OF_NOISE * noise):
            return False
        if not self.changes.fit_an_overlay(tolerance):
            return False
        return bool(shipped_network().outputs(self.residue.features(tolerance)[:, np.newaxis])[0] > 0)

    def have_one_hue(self) -> bool:
        """Tell whether their colours agree, apart from saturation and white balance."""
        return self.hue <= _MOST_HUE


@cache
def shipped_network() -> Network:
    """Load the network that `tools/fit_copy_check.py` fitted. Its output is positive for a copy."""
    with resources.files("skimgfund.retrieval").joinpath("copy_check.npz").open("rb") as file, np.load(file) as arrays:
        return Network(**arrays)
