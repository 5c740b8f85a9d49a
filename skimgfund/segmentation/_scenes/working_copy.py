"""The copy of an image that the default segmentation judges: small, at full contrast, and as lightness and chroma."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._core.filters import resize
from skimgfund._core.noise import channel_noise_levels, noise_level
from skimgfund._core.scale import white_of
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund._kernels.pixels import to_gray
from skimgfund.segmentation._regions.levels import level_spacing

WORKING_PIXELS = 2**16  # enough to tell a scene's parts; only their boundaries need every pixel
_FLAT_SPAN = 1e-4  # Less than this is rounding, and is stretched no further.
_SAMPLE_STEP = 3  # pixels
_OUTLIER_SHARE = 0.01  # at either end; more than hot pixels or a scale bar cover
_OUTLIER_REACH = 2  # An outlier is this many times the others' range beyond it.
_EIGHT_BIT_LEVEL = 1.01 / 255  # with room for rounding
_FEWEST_LEVELS = 3.5  # An image that spans fewer is a mask, and its steps are edges.
_ONLY_NOISE = 8  # standard deviations; noise alone spans under 5 without its outliers

# The two curves of CIELAB, as tables over 0..1: sRGB to linear light, and light to lightness.
_STEPS = np.linspace(0, 1, 4097)
_TO_LINEAR = np.where(_STEPS > 0.04045, ((_STEPS + 0.055) / 1.055) ** 2.4, _STEPS / 12.92).astype(np.float32)
_TO_LIGHTNESS = np.where(_STEPS > 0.008856, np.cbrt(_STEPS), 7.787 * _STEPS + 16 / 116).astype(np.float32)


class WorkingCopy(NamedTuple):
    """One image as the default segmentation sees it."""

    pixels: np.ndarray  # float32 (h, w, 1 or 3), on the image's own scale
    lab: np.ndarray  # float32 (h, w, 3): luma on 0..1, and CIELAB's a and b over 100
    roughness: np.ndarray  # float32 (h, w): the root of the size of the gradient of lightness
    reduction: float  # the image's side over this copy's
    span: float  # of `pixels`, from the least value to the greatest, leaving out outliers
    noise: float  # the standard deviation of the noise in `lab`
    banding: float  # the step in `lab` that rounding to grey levels leaves in smooth shading

    @property
    def shape(self) -> tuple[int, int]:
        """Its height and width."""
        return self.lab.shape[:2]

    @property
    def scale(self) -> float:
        """Its side over that of a full working copy, which is under 1 for a small image."""
        return math.sqrt(self.lab.shape[0] * self.lab.shape[1] / WORKING_PIXELS)


@exact_helper
def _look_up(table: np.ndarray, value: float) -> float:
    position = min(max(value, 0.0), 0.999999) * (table.size - 1)
    below = np.uint32(position)
    return table[below] + (position - below) * (table[below + 1] - table[below])


@exact_kernel
def _fill_chroma(pixels: np.ndarray, to_linear: np.ndarray, to_lightness: np.ndarray, lab: np.ndarray) -> None:
    for i in range(len(pixels)):
        red = _look_up(to_linear, pixels[i, 0])
        green = _look_up(to_linear, pixels[i, 1])
        blue = _look_up(to_linear, pixels[i, 2])
        # XYZ relative to white, written around green so that greys have no chroma at all.
        x = _look_up(to_lightness, green + 0.43395 * (red - green) + 0.18983 * (blue - green))
        y = _look_up(to_lightness, green + 0.21267 * (red - green) + 0.07217 * (blue - green))
        z = _look_up(to_lightness, green + 0.01776 * (red - green) + 0.87277 * (blue - green))
        lab[i, 1] = 5 * (x - y)
        lab[i, 2] = 2 * (y - z)


def _lab(pixels: np.ndarray) -> np.ndarray:
    """Return luma, a and b. With CIELAB's own L in place of luma, a grey image and its negative would differ."""
    lab = np.zeros((*pixels.shape[:2], 3), np.float32)
    lab[..., 0] = to_gray(pixels)
    if pixels.shape[2] == 3:
        _fill_chroma(pixels.reshape(-1, 3), _TO_LINEAR, _TO_LIGHTNESS, lab.reshape(-1, 3))
    return lab


@exact_helper
def lightness_steps(lab: np.ndarray, row: int, col: int) -> tuple[np.float32, np.float32]:
    """Return the differences in lightness between a pixel's neighbours, down and across."""
    height, width, _ = lab.shape
    down = lab[min(row + 1, height - 1), col, 0] - lab[max(row - 1, 0), col, 0]
    across = lab[row, min(col + 1, width - 1), 0] - lab[row, max(col - 1, 0), 0]
    return down, across


@exact_kernel
def _fill_roughness(lab: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for col in range(out.shape[1]):
            down, across = lightness_steps(lab, row, col)
            # The root, so that a few strong edges do not make a smooth region rough.
            out[row, col] = math.sqrt(math.sqrt(down * down + across * across))


def _useful_range(pixels: np.ndarray) -> tuple[np.float32, np.float32]:
    """Return the least and the greatest value; or less, where hot pixels or a scale bar would make all else faint."""
    extremes = pixels.min(), pixels.max()
    sample = np.sort(pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP], axis=None)
    n_outliers = int(_OUTLIER_SHARE * len(sample))
    low = sample[n_outliers]
    high = sample[-1 - n_outliers]
    reach = _OUTLIER_REACH * (high - low)
    if low - reach <= extremes[0] and extremes[1] <= high + reach:
        return extremes
    # Where all else is noise, the outliers are what the image shows.
    if high - low <= _ONLY_NOISE * noise_level(pixels) + _FLAT_SPAN:
        return extremes
    usual = sample[(low - reach <= sample) & (sample <= high + reach)]
    return usual[0], usual[-1]


def _stretched(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return float32 pixels stretched to 0..1, and the span that they had."""
    darkest, brightest = _useful_range(pixels)
    span = max(float(brightest - darkest), _FLAT_SPAN)
    return (pixels.clip(darkest, brightest) - darkest) / np.float32(span), span


def _banding(image: np.ndarray, span: float) -> float:
    """Return one grey level as a share of the span; or 0 where the levels are so coarse or few that they are meant."""
    level = level_spacing(image[..., 0]) / white_of(image.dtype)
    return level / span if level <= min(_EIGHT_BIT_LEVEL, span / _FEWEST_LEVELS) else 0.0


def working_copy(image: np.ndarray) -> WorkingCopy:
    """Prepare a canonical image."""
    reduction = max(math.sqrt(image.shape[0] * image.shape[1] / WORKING_PIXELS), 1.0)
    height, width = (math.ceil(side / reduction) for side in image.shape[:2])
    pixels = resize(image[np.newaxis], (height, width), "area")[0]
    stretched, span = _stretched(pixels)
    lab = _lab(stretched)
    roughness = np.empty(lab.shape[:2], np.float32)
    _fill_roughness(lab, roughness)
    noise = math.hypot(*channel_noise_levels(lab).tolist()) / math.sqrt(3)
    return WorkingCopy(pixels, lab, roughness, reduction, span, noise, _banding(image, span))
