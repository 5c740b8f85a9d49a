"""Keypoints that are just good enough for copies, at a small part of the cost of those that survive a change of view.

A spot is an extremum of the difference of Gaussians (Lowe, 2004), at two scales an octave. An edit keeps the pixels
around it in place, so a small turned patch of them describes it (Brown, Szeliski and Winder, 2005).
"""

import math

import numpy as np

from skimgfund._kernels.jit import exact_helper, exact_kernel, helper
from skimgfund._kernels.peaks import vertex
from skimgfund._kernels.smoothing import EVEN, filter_along, filter_down, gaussian_taps, mirror_margins

PATCH = 8  # samples a side
# A spot is a row of float32, in the pixels of its octave.
_SPOT_LENGTH = 7
_ROW, _COL, _SCALE, _TURN, _STRENGTH, _OCTAVE, _LEVEL = range(_SPOT_LENGTH)
_LEVEL_RATIO = math.sqrt(2)  # between the blurs of one level and the next
_SIGMA = 1.0  # the blur of an octave's first level, in its own pixels
_N_LEVELS = 5  # which give two scales, and the responses on either side of them
_N_OCTAVES = 3
_PIXELS_PER_SPOT = 8  # No octave is fuller than this, not even one of noise.
_EDGE_RATIO = 10  # Lowe's limit on the ratio of the principal curvatures
# These were chosen on cropped, turned and bordered copies of half of the BSDS photographs.
_FAINTEST = np.float32(0.002)  # of the image's range
_TRUNCATE = 2.25  # sigmas; longer filters find no more matches
_SPACING = 1.5  # sigmas between the samples of a patch
_RING = 3.0 * np.exp(2j * np.pi * np.arange(12) / 12)  # the places that give the orientation, in sigmas
_NEAR_TIE = 0.1  # of a patch's range; noise would decide the order of samples that are closer
# What leads to each level from the one before. Blurring by as much again doubles the variance.
_TAPS = tuple(gaussian_taps(_SIGMA * _LEVEL_RATIO**level, _TRUNCATE) for level in range(_N_LEVELS - 1))


def strongest_spots(gray: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames of the spots in a float32 plane that spans 0..1, and the ranks of their patches' samples.

    A frame is a row, a column, a sigma, and an orientation in turns counter-clockwise.
    """
    pyramid = []
    found = []
    for octave in range(_N_OCTAVES):
        levels = np.empty((_N_LEVELS, *gray.shape), np.float32)
        spots = np.empty((gray.size // _PIXELS_PER_SPOT, _SPOT_LENGTH), np.float32)
        spots[:, _OCTAVE] = octave
        taps = (gaussian_taps(0 if octave else _SIGMA, _TRUNCATE), *_TAPS)
        found.append(spots[: _search_octave(np.ascontiguousarray(gray), taps, levels, spots)])
        pyramid.append(levels)
        gray = levels[2, ::2, ::2]  # twice as blurred as the first, and so the first of the next octave
    spots = np.concatenate(found)
    spots = spots[np.argsort(-spots[:, _STRENGTH], kind="stable")[:count]]
    patches = np.empty((len(spots), PATCH**2), np.float32)
    _describe(tuple(pyramid), spots, np.empty(PATCH**2, np.float32), patches)
    spots[:, :_TURN] *= 2 ** spots[:, _OCTAVE, np.newaxis]
    return spots[:, :_STRENGTH].copy(), patches


@exact_helper
def _blur(plane: np.ndarray, taps: np.ndarray, room: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    height, width = plane.shape
    margin = taps.size - 1
    line = room[: width + 2 * margin]
    for row in range(height):
        filter_down(plane, row, height, taps, EVEN, starts, line[margin : margin + width])
        mirror_margins(line, margin)
        filter_along(line, margin, taps, EVEN, starts, out[row])


@exact_helper
def _flag_extrema(plane: np.ndarray, row: int, flags: np.ndarray) -> None:
    """Flag the inner columns of a row that lie above or below their eight neighbours."""
    above = plane[row - 1]
    here = plane[row]
    below = plane[row + 1]
    for x in range(len(flags)):
        high = max(above[x], above[x + 1], above[x + 2], here[x], here[x + 2], below[x], below[x + 1], below[x + 2])
        low = min(above[x], above[x + 1], above[x + 2], here[x], here[x + 2], below[x], below[x + 1], below[x + 2])
        flags[x] = (here[x + 1] > max(high, _FAINTEST)) | (here[x + 1] < min(low, -_FAINTEST))


@exact_helper
def _locate(responses: np.ndarray, level: int, row: int, col: int, spot: np.ndarray) -> bool:
    """Place an extremum of one level between the samples. False means that it is none in scale, or lies on an edge."""
    plane = responses[level]
    value = plane[row, col]
    finer = responses[level - 1, row, col]
    coarser = responses[level + 1, row, col]
    if value * (value - finer) <= 0 or value * (value - coarser) <= 0:
        return False
    bend_down = plane[row - 1, col] + plane[row + 1, col] - 2 * value
    bend_across = plane[row, col - 1] + plane[row, col + 1] - 2 * value
    twist = (plane[row + 1, col + 1] + plane[row - 1, col - 1] - plane[row + 1, col - 1] - plane[row - 1, col + 1]) / 4
    determinant = bend_down * bend_across - twist**2
    if _EDGE_RATIO * (bend_down + bend_across) ** 2 >= (_EDGE_RATIO + 1) ** 2 * determinant:
        return False
    down = (plane[row + 1, col] - plane[row - 1, col]) / 2
    across = (plane[row, col + 1] - plane[row, col - 1]) / 2
    spot[_ROW] = row - (bend_across * down - twist * across) / determinant
    spot[_COL] = col - (bend_down * across - twist * down) / determinant
    spot[_SCALE] = _SIGMA * _LEVEL_RATIO ** (level + vertex(finer, value, coarser))
    spot[_STRENGTH] = abs(value)
    spot[_LEVEL] = level
    return True


@exact_helper
def _sample(plane: np.ndarray, place: complex) -> float:
    """Interpolate at `col + row * 1j`. Beyond the frame, the edge goes on."""
    row = np.float32(min(max(place.imag, 0.0), plane.shape[0] - 1.01))
    col = np.float32(min(max(place.real, 0.0), plane.shape[1] - 1.01))
    top, left = np.uint32(row), np.uint32(col)  # Unsigned positions need no test for a negative one.
    bottom, right = np.uint32(top + 1), np.uint32(left + 1)
    across = col - np.float32(left)
    upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
    return upper + (row - np.float32(top)) * (lower - upper)


@exact_helper
def _read_patch(plane: np.ndarray, spot: np.ndarray, samples: np.ndarray) -> None:
    """Point a spot to the bright side of a ring around it, and read its patch with the rows running that way."""
    centre = complex(spot[_COL], spot[_ROW])
    pull = 0j
    for offset in _RING:
        pull += offset * _sample(plane, centre + spot[_SCALE] * offset)
    angle = math.atan2(pull.imag, pull.real)
    spot[_TURN] = -angle / (2 * math.pi)
    step = _SPACING * spot[_SCALE] * complex(math.cos(angle), math.sin(angle))
    middle = (PATCH - 1) / 2
    for i in range(PATCH):
        for j in range(PATCH):
            samples[i * PATCH + j] = _sample(plane, centre + step * complex(j - middle, i - middle))


@helper
def _rank(samples: np.ndarray, ranks: np.ndarray) -> None:
    """Write by how many the lower samples outnumber the higher, which no tone curve changes. Near ties count less."""
    low = high = samples[0]
    for value in samples:
        low = min(low, value)
        high = max(high, value)
    near = np.float32(_NEAR_TIE) * (high - low)
    for i in range(len(samples)):
        total = np.float32(0)
        for j in range(len(samples)):
            total += min(max(samples[i] - samples[j], -near), near)
        ranks[i] = total


@exact_kernel
def _search_octave(gray: np.ndarray, taps: tuple[np.ndarray, ...], levels: np.ndarray, spots: np.ndarray) -> int:
    """Fill `levels`, then `spots` as far as it has room, and return how many spots there are."""
    height, width = gray.shape
    line = np.empty(width + 2 * taps[-1].size, np.float32)
    starts = np.empty(2 * taps[-1].size, np.uint64)
    responses = np.empty((_N_LEVELS - 1, height, width), np.float32)
    _blur(gray, taps[0], line, starts, levels[0])
    for level in range(1, _N_LEVELS):
        _blur(levels[level - 1], taps[level], line, starts, levels[level])
        for row in range(height):
            for x in range(width):
                responses[level - 1, row, x] = levels[level, row, x] - levels[level - 1, row, x]

    flags = np.empty(max(width - 2, 0), np.bool_)
    count = 0
    for level in range(1, len(responses) - 1):
        for row in range(1, height - 1):
            _flag_extrema(responses[level], row, flags)
            for x in range(len(flags)):
                if flags[x] and count < len(spots) and _locate(responses, level, row, x + 1, spots[count]):
                    count += 1
    return count


@exact_kernel
def _describe(pyramid: tuple[np.ndarray, ...], spots: np.ndarray, samples: np.ndarray, patches: np.ndarray) -> None:
    for i in range(len(spots)):
        _read_patch(pyramid[int(spots[i, _OCTAVE])][int(spots[i, _LEVEL])], spots[i], samples)
        _rank(samples, patches[i])
