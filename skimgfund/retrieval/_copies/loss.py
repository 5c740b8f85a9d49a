"""The second question: would deleting one of two copies lose anything? Where that is not plain, the answer is yes."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import resize
from skimgfund.retrieval._copies.damage import is_as_good, is_no_worse, is_the_earlier, measure_damage
from skimgfund.retrieval._copies.fit import FLAT, LEVEL, lie_within
from skimgfund.retrieval._copies.marks import Layers, differ_by_clipping, difference, is_within, refine
from skimgfund.retrieval._local_features import scaled_shape

# Saving again moves the tones by less than these, and changes the fine detail by less than this share.
_SAME_TONE = 1.5 * LEVEL
_SAME_CHROMA = 2 * LEVEL
_SAME_SHARPNESS = 0.15
_SHARPER_BY_RESIZING = 0.5
_SAME_SCALE = 1.02
# Enlarged photographs of BSDS and Holidays had at most 0.7 on this measure, and the photographs themselves over 0.8.
_LEAST_TRUE_DETAIL = 0.8
_TINTED = 0.02  # the share of the chroma's power that the tones leave unexplained
_PADDING = 0.5  # the share of a surround that is of one tone
_SAMPLES = 2**14


class Loss(NamedTuple):
    """How two pages that come from one picture stand to each other."""

    has_marks: bool  # whether one shows something, in the part that they share, that the other does not
    retoning: float  # how far their tones differ, on the scale 0..1
    is_resaved: bool  # whether they differ in size and compression only
    first_replaces: bool
    second_replaces: bool

    def swapped(self) -> "Loss":
        """Return the same for the pages in the other order."""
        return self._replace(first_replaces=self.second_replaces, second_replaces=self.first_replaces)

    def joined(self, other: "Loss") -> "Loss":
        """Return what holds for two pages of each image."""
        return Loss(
            self.has_marks or other.has_marks,
            max(self.retoning, other.retoning),
            self.is_resaved and other.is_resaved,
            self.first_replaces and other.first_replaces,
            self.second_replaces and other.second_replaces,
        )


def weigh(first: Layers, second: Layers, matrix: np.ndarray) -> Loss:
    """Compare two pages, given roughly the matrix from the first to the second."""
    if _scale(first, second, matrix) >= 1:
        return _weigh(first, second, matrix)
    return _weigh(second, first, np.linalg.inv(matrix)).swapped()


def _scale(first: Layers, second: Layers, matrix: np.ndarray) -> float:
    """Return how many pixels of the second page lie along one of the first."""
    return math.sqrt(abs(np.linalg.det(matrix)) * second.gray.size / first.gray.size)


def _weigh(coarse: Layers, fine: Layers, matrix: np.ndarray) -> Loss:
    matrix = refine(coarse, fine, matrix)
    inverse = np.linalg.inv(matrix)
    gray = difference(coarse.gray, fine.gray, matrix, coarse.contrast)
    is_clipped = gray.has_marks and differ_by_clipping(coarse.gray, fine.gray, matrix, coarse.contrast)
    has_marks = gray.has_marks and not is_clipped
    is_retoned = is_clipped or gray.retoning > _SAME_TONE
    for ours, theirs in ((coarse.chroma, fine.chroma), (coarse.alpha, fine.alpha)):
        if ours is not None and theirs is not None and not has_marks:
            other = difference(ours, theirs, matrix, coarse.contrast)
            has_marks = other.has_marks
            is_retoned |= other.retoning > _SAME_CHROMA
    is_smaller = _scale(coarse, fine, matrix) > _SAME_SCALE
    is_refocused = gray.sharpening > _SHARPER_BY_RESIZING if is_smaller else abs(gray.sharpening) > _SAME_SHARPNESS
    if has_marks or is_retoned or is_refocused:
        return Loss(has_marks, gray.retoning, False, False, False)

    size = np.array(coarse.gray.shape[:2])
    is_inside = is_within(matrix, size)
    is_around = is_within(inverse, size / np.abs(matrix[:2, :2]).max())
    has_same_layers = (coarse.chroma is None, coarse.alpha is None) == (fine.chroma is None, fine.alpha is None)
    return Loss(
        has_marks=False,
        retoning=gray.retoning,
        is_resaved=bool(is_inside and is_around and _is_upright(matrix) and has_same_layers),
        first_replaces=is_around and not is_smaller and _replaces(coarse, fine, matrix, not is_inside),
        second_replaces=is_inside and _replaces(fine, coarse, inverse, not is_around),
    )


def _replaces(kept: Layers, other: Layers, matrix: np.ndarray, is_cropped: bool) -> bool:
    """Tell whether a page is at least as good as another that lies within it, is no finer, and shows the same."""
    if (other.is_deep and not kept.is_deep) or (other.alpha is None) != (kept.alpha is None):
        return False
    is_drained = other.chroma is None and kept.chroma is not None
    if (other.chroma is not None and kept.chroma is None) or (is_drained and _is_tinted(kept)):
        return False
    if _is_stretched(kept, other, matrix):
        return False
    if is_cropped and _is_padded(kept, matrix):
        return False
    shrinking = 1 / _scale(kept, other, matrix)
    is_smaller = shrinking > _SAME_SCALE
    if is_smaller and _is_enlarged(kept, other, shrinking):
        return False
    ours = measure_damage(kept, other, matrix)
    theirs = measure_damage(other, kept, np.linalg.inv(matrix))
    if is_smaller or is_cropped or is_drained:
        return is_no_worse(ours, theirs)
    if other.is_deep:  # Measurements may differ by less than one sees.
        return False
    # Of two equal pages that face different ways, either could be the right way round.
    return is_the_earlier(ours, theirs) or (is_as_good(ours, theirs) and _is_upright(matrix))


def _is_upright(matrix: np.ndarray) -> bool:
    return bool(min(matrix[0, 0], matrix[1, 1]) > 0.5)


def _is_stretched(kept: Layers, other: Layers, matrix: np.ndarray) -> bool:
    """Tell whether a page is finer than another in one direction only. Either may then have the true proportions."""
    in_pixels = matrix[:2, :2] * np.outer(other.gray.shape[:2], np.reciprocal(kept.gray.shape[:2], dtype=float))
    most, least = np.linalg.svd(in_pixels, compute_uv=False)
    return bool(most > 1 / _SAME_SCALE and most > _SAME_SCALE * least)


def _is_enlarged(large: Layers, small: Layers, shrinking: float) -> bool:
    """Tell whether a page lacks the detail that its size promises. A photograph has about as much at every scale."""
    step = min(shrinking, 2)
    return _detail(large.gray, shrinking) < _LEAST_TRUE_DETAIL / step * _detail(small.gray, step)


def _detail(gray: np.ndarray, shrinking: float) -> float:
    """Return how much of an image is lost when it is shrunk, and enlarged again."""
    small = resize(gray[np.newaxis], scaled_shape(gray.shape, 1 / shrinking), "bicubic")
    return float(np.std(gray - resize(small, (gray.shape[0], gray.shape[1]), "bicubic")[0]))


def _is_tinted(page: Layers) -> bool:
    """Tell whether the colours follow from the tones, as in sepia. A grey copy may then be the original."""
    assert page.chroma is not None
    tones = resize(page.gray[np.newaxis], (page.chroma.shape[0], page.chroma.shape[1]), "bilinear").ravel()
    step = len(tones) // _SAMPLES + 1
    terms = np.vander(tones[::step] / page.contrast, 5)
    chromas = page.chroma.reshape(-1, 2)[::step]
    unexplained = chromas - terms @ np.linalg.lstsq(terms, chromas)[0]
    return bool(np.sum(unexplained**2) < _TINTED * np.sum(chromas**2))


def _is_padded(page: Layers, matrix: np.ndarray) -> bool:
    """Tell whether what a page has beyond another is mostly of one tone. The other may then be the original."""
    size = np.array(page.gray.shape[:2])
    step = math.isqrt(page.gray.size // _SAMPLES) + 1
    tones = page.gray[::step, ::step, 0]
    places = (np.moveaxis(np.indices(tones.shape), 0, 2) * step + 0.5) / size - 0.5
    beyond = tones[~lie_within(matrix, places, np.zeros(2))]
    return not len(beyond) or bool(np.mean(np.abs(beyond - np.median(beyond)) < FLAT * page.contrast) > _PADDING)
