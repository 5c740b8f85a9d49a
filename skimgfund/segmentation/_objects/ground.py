"""The map of the objects on a ground: the pixels that depart from it, in pieces that stand out from what is around."""

from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import smooth
from skimgfund._core.noise import noise_level
from skimgfund.segmentation._objects.cores import ObjectMap
from skimgfund.segmentation._objects.surface import GROUND_SHARE, Surface, are_brighter, departures, fit_ground
from skimgfund.segmentation._regions.levels import rounding_noise
from skimgfund.segmentation._regions.pieces import Pieces, connected_pieces, facing_pixels

# The numbers in this file were chosen on half of the nuclei of BBBC038 (Caicedo and others, 2019), and on drawn scenes.
_DENOISING = 0.8  # pixels; the Gaussian that the image is blurred with
_NOISE_GAIN = 0.35  # the share of white noise that this leaves
_NOISE_LEFT = 0.55  # the deviation of what it leaves, over the mean size of what it takes away
_LEAST_AREA = 20  # pixels, unless the user says otherwise

# Which pixels are object:
_ABOVE_NOISE = 3.0  # deviations of the ground
_NEARBY = 4  # pixels; the greatest departure this near sets the two levels below
_NEARBY_SHARE = 0.35  # of the typical radius; the same for large objects, whose edges are wide
_BODY_LEVEL = 0.4
_RIM_LEVEL = 0.2  # for one more layer of pixels
_HOLE_LEVEL = 0.25  # A hole that is no darker than this on average is part of its object.

# Which pieces are objects, by their mean departure:
_CLEAR = 5.0  # deviations of the noise around them
_ISOLATION = 2.5  # times the departure around them
_REACH = 0.75  # of a piece's radius; "around" is this far out, so as to clear a soft edge
_FAINT = 0.3  # A piece with less than this share of the median's is haze or debris,
_CERTAIN = 15.0  # unless it has this many deviations.

_LIFT = 3.0  # pixels of depth that an object's mean departure is worth, since objects are fainter where they meet

# An image does not suit if what is left beside the objects departs from the ground
_TEXTURED = 2.0  # this many times as far as its noise would,
_MOST_UNEXPLAINED = 0.15  # and makes up this share of all squared departures.
_HOT = 30.0  # deviations; no pixel counts for more than this, or than the strongest object


class _OnGround(NamedTuple):
    """An image beside its ground."""

    planes: np.ndarray
    blurred: np.ndarray
    surface: Surface
    departure: np.ndarray  # of the blurred planes from the surface
    noise: float  # the deviation of that on the ground


class _Found(NamedTuple):
    """The pieces of the mask of what departs from the ground, and the verdict on each."""

    pieces: Pieces
    nearby: np.ndarray  # the greatest departure near each pixel
    contrasts: np.ndarray  # each piece's mean departure
    radii: np.ndarray
    is_distinct: np.ndarray
    is_object: np.ndarray  # distinct, of the wanted polarity, and no mere surround


class _Outlines(NamedTuple):
    """The pairs of pixels that face each other across the edge of a mask, and the pieces that they are in."""

    inner: np.ndarray  # flat indices
    outer: np.ndarray
    inner_piece: np.ndarray
    outer_piece: np.ndarray
    lengths: np.ndarray  # of each piece's outline

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average one value for each pair over the outline of each piece of the mask."""
        return np.bincount(self.inner_piece, values, len(self.lengths)) / np.maximum(self.lengths, 1)


def _outlines_of(mask: np.ndarray, pieces: Pieces) -> _Outlines:
    pairs = facing_pixels(mask)
    pairs = np.where(mask.take(pairs[0]), pairs, pairs[::-1])
    inner_piece, outer_piece = pieces.labels().take(pairs)
    lengths = np.bincount(inner_piece, minlength=len(pieces.areas))
    return _Outlines(pairs[0], pairs[1], inner_piece, outer_piece, lengths)


def _nearby_maximum(values: np.ndarray, radius: int) -> np.ndarray:
    """Dilate by a square. Doubling the window is several times quicker than `ndimage.maximum_filter`."""
    height, width = values.shape
    out = np.zeros((height + 2 * radius, width + 2 * radius), values.dtype)
    out[radius:-radius, radius:-radius] = values
    window = 1
    while window < 2 * radius + 1:
        shift = min(window, 2 * radius + 1 - window)
        out = np.maximum(out[shift:], out[:-shift])
        out = np.maximum(out[:, shift:], out[:, :-shift])
        window += shift
    return out


def _grown(mask: np.ndarray) -> np.ndarray:
    """Add the pixels at the four sides of a mask's."""
    out = mask.copy()
    out[1:] |= mask[:-1]
    out[:-1] |= mask[1:]
    out[:, 1:] |= mask[:, :-1]
    out[:, :-1] |= mask[:, 1:]
    return out


def _with_holes_filled(mask: np.ndarray, departure: np.ndarray, nearby: np.ndarray, speck_area: int) -> np.ndarray:
    """Fill specks, and holes that are dim parts of an object. One that shows the ground, as in a ring, stays."""
    pieces = connected_pieces(mask)
    is_dim = (pieces.means(departure) > _HOLE_LEVEL * pieces.means(nearby)) & (pieces.areas < GROUND_SHARE * mask.size)
    return pieces.paint(pieces.values | ((is_dim | (pieces.areas < speck_area)) & ~pieces.touch_frame()))


def _pixels_around(mask: np.ndarray, radii: np.ndarray, outlines: _Outlines) -> np.ndarray:
    """Return a pixel of the ground for each pair of the outlines, a little way out from it."""
    reach = np.maximum(_REACH * radii, 2).astype(np.intp)[outlines.inner_piece]
    pixels = (outlines.inner + reach * (outlines.outer - outlines.inner)).clip(0, mask.size - 1)
    return np.where(mask.take(pixels), outlines.outer, pixels)


def _white_noises(planes: np.ndarray, blurred: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Estimate, at each of these flat indices, the deviation of the white noise that is left in the blurred planes."""
    sharp, soft = (values.reshape(len(planes), -1).take(pixels, axis=1) for values in (planes, blurred))
    return _NOISE_LEFT * np.sqrt(np.square(sharp - soft).mean(axis=0))


def _stand_out(
    is_candidate: np.ndarray, contrasts: np.ndarray, surroundings: np.ndarray, noises: np.ndarray
) -> np.ndarray:
    """Mark the candidates whose contrast is clearly above the departure and the noise around each."""
    is_object = is_candidate & (contrasts > _CLEAR * noises) & (contrasts > _ISOLATION * surroundings)
    if is_object.any():
        is_object &= contrasts > np.minimum(_FAINT * np.median(contrasts[is_object]), _CERTAIN * noises)
    return is_object


def _without_surround(pieces: Pieces, outlines: _Outlines, is_object: np.ndarray, is_bright: np.ndarray) -> np.ndarray:
    """Unmark what only frames the objects: a dish's rim and all outside it, a black border, or dark corners."""
    # A piece at the frame is no object if it is dark while those further in are bright, or the reverse.
    touches_frame = pieces.touch_frame()
    votes = is_bright[is_object & ~touches_frame]
    if len(votes):
        is_object = is_object & (~touches_frame | (is_bright == (votes.mean() > 0.5)))

    # The ground is the piece along which most outlines run. If that is enclosed, only what lies within it counts.
    ground = np.bincount(outlines.outer_piece, is_object[outlines.inner_piece], 1).argmax()
    if touches_frame[ground] or pieces.areas[ground] < GROUND_SHARE * pieces.areas.sum():
        return is_object
    is_within = np.bincount(outlines.inner_piece[outlines.outer_piece == ground], minlength=len(is_object)) > 0
    is_within[:ground] = False  # Pieces are in reading order, so what encloses the ground comes before it.
    return is_object & is_within if (is_object & is_within).any() else is_object


def _find(image: _OnGround, polarity: str, least_area: int, nearby_radius: int) -> _Found:
    planes, blurred, surface, departure, noise = image

    # An object ends where it has faded to a share of its own contrast, whether that is great or small.
    nearby = _nearby_maximum(departure, nearby_radius)
    mask = (departure > _BODY_LEVEL * nearby) & (departure > _ABOVE_NOISE * noise)
    mask = _with_holes_filled(mask, departure, nearby, nearby_radius**2)

    # Each piece of that mask is judged against what is around it.
    pieces = connected_pieces(mask)
    outlines = _outlines_of(mask, pieces)
    radii = 2 * pieces.areas / np.maximum(outlines.lengths, 1)
    around = _pixels_around(mask, radii, outlines)
    contrasts = pieces.means(departure)
    noises = np.maximum(outlines.means(_white_noises(planes, blurred, around)), noise)
    is_candidate = pieces.values & (pieces.areas >= least_area)
    is_distinct = _stand_out(is_candidate, contrasts, outlines.means(departure.take(around)), noises)

    is_bright = outlines.means(are_brighter(blurred, surface, outlines.inner)) > 0.5
    is_wanted = is_distinct if polarity == "auto" else is_distinct & (is_bright == (polarity == "bright"))
    is_object = _without_surround(pieces, outlines, is_wanted, is_bright)
    return _Found(pieces, nearby, contrasts, radii, is_distinct, is_object)


def _suits(image: _OnGround, found: _Found, rounding: float, ignored_area: int) -> bool:
    """Tell whether the image is what the method takes it for: some objects, and otherwise a plain ground.

    Pieces under `ignored_area` are those that the user wants left out.
    """
    areas = found.pieces.areas
    if np.count_nonzero(image.departure <= _ABOVE_NOISE * image.noise) < GROUND_SHARE * areas.sum():
        return False
    ceiling = found.contrasts[found.is_distinct].max(initial=_HOT * image.noise)
    energies = areas * found.pieces.means(np.square(np.minimum(image.departure, float(ceiling))))
    unexplained = energies[~found.is_distinct & (areas >= ignored_area)].sum()
    white_noise = _NOISE_GAIN * noise_level(image.planes[0, ..., np.newaxis])
    plain = areas.sum() * (_TEXTURED * max(white_noise, rounding, image.surface.misfit)) ** 2
    return bool(unexplained <= max(plain, _MOST_UNEXPLAINED * energies.sum()))


def map_on_ground(planes: np.ndarray, polarity: str, min_area: int | None, n_threads: int) -> tuple[ObjectMap, bool]:
    """Map the objects in float32 planes (C, H, W) that span 0..1, and tell whether the image suits the method."""
    blurred = smooth(planes, _DENOISING, n_threads)
    rounding = rounding_noise(planes[0])
    surface = fit_ground(blurred, polarity, rounding)
    image = _OnGround(planes, blurred, surface, departures(blurred, surface), max(surface.noise, surface.misfit))

    least_area = min_area or _LEAST_AREA
    found = _find(image, polarity, least_area, _NEARBY)
    weights = found.pieces.areas * found.is_object
    wider = int(_NEARBY_SHARE * (weights * found.radii).sum() / max(weights.sum(), 1))
    if wider >= 2 * _NEARBY:
        found = _find(image, polarity, least_area, min(wider, *planes.shape[1:]))
    interior = found.pieces.paint(found.is_object)

    # Rims are judged on the sharp image, so that the blur does not widen a crisp object.
    sharp = departures(planes, surface)
    rims = _grown(interior) & (sharp > _RIM_LEVEL * found.nearby) & (sharp > _ABOVE_NOISE * image.noise)
    gains = np.divide(_LIFT, found.contrasts, out=np.zeros_like(found.contrasts), where=found.is_object)
    lift = smooth(image.departure * found.pieces.paint(gains.astype(np.float32)), _DENOISING, n_threads)
    objects = ObjectMap(interior | rims, interior, lift, least_area=least_area)
    return objects, _suits(image, found, rounding, min_area or 0)
