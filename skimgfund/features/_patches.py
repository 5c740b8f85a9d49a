"""The dense patches of Fisher vectors: the working size, the pyramid, and the two kinds of descriptor.

The numbers here were chosen by the error of `make_image_classifier` on scenes, flowers and 32-pixel objects.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from skimgfund._core.filters import gradient_channels, resize
from skimgfund._kernels.jit import read_only
from skimgfund._kernels.patches import Patches, to_opponent_colors
from skimgfund._kernels.pixels import LUMA_WEIGHTS, to_float, to_gray

SMALLEST_SIZE = 32  # An image as narrow as is allowed then still holds one gradient patch across.
_LARGEST_ASPECT = 4  # Longer images are squeezed to this.
_SIZE_TOLERANCE = 0.03  # An image this near the wanted size is not resampled, which would only blur it.
_N_LEVELS = 4
_LEVEL_RATIO = math.sqrt(2)
_CELL_SIDE = 4  # pixels
_N_ORIENTATIONS = 8
_USUAL_SIZE = 160  # Below this, strides shrink with the image, so that a small one still has many patches.
_PLACE_SPAN = 8.0  # from edge to edge of the image, where the other coefficients have a deviation of about 1
# Luma, red against green, and yellow against blue. Colour varies less than luma does, so it is doubled.
OPPONENT_COLORS = read_only(np.array([LUMA_WEIGHTS, [1, -1, 0], [0.5, 0.5, -1]], np.float32))


@dataclass(frozen=True)
class Descriptor:
    """A kind of patch: a square window on some channels, and the weights of what is listed beside its values."""

    side: int  # in cells or pixels
    strides: tuple[float, ...]  # likewise, for each level; patches on the largest levels cost most and add least
    floor: float  # see `Patches`
    mean_weight: float  # 0 leaves the means in
    contrast_weight: float


DESCRIPTORS = {
    # Roots of gradient histograms, brought to unit length, are RootSIFT (Arandjelović and Zisserman 2012).
    "gradient": Descriptor(side=4, strides=(1, 1, 1, 1), floor=0.06, mean_weight=0.0, contrast_weight=0.2),
    "color": Descriptor(side=6, strides=(5.5, 5, 4, 3), floor=0.004, mean_weight=0.8, contrast_weight=0.2),
}


def size_of(shape: tuple[int, ...]) -> float:
    """Return the side of the square that has as many pixels as an image of this shape."""
    return math.sqrt(shape[0] * shape[1])


def to_size(block: np.ndarray, size: int, n_threads: int = 1) -> np.ndarray:
    """Resample a canonical block to about `size * size` float32 pixels, keeping its aspect ratio."""
    height, width = block.shape[1:3]
    aspect = min(max(height / width, 1 / _LARGEST_ASPECT), _LARGEST_ASPECT)
    shape = (round(size * math.sqrt(aspect)), round(size / math.sqrt(aspect)))
    if max(abs(height / shape[0] - 1), abs(width / shape[1] - 1)) <= _SIZE_TOLERANCE:
        return to_float(block)
    interpolation = "area" if size_of((height, width)) > size else "bicubic"
    return resize(block, shape, interpolation, n_threads)


def shrink_to_size(block: np.ndarray, n_threads: int, *, size: int) -> np.ndarray:
    """Like `to_size`, but leave smaller images as they are."""
    return to_size(block, size, n_threads) if size_of(block.shape[1:]) > size else block


def pyramid(block: np.ndarray, size: int) -> list[np.ndarray]:
    """Return a block at the working size and at smaller ones."""
    levels = [to_size(block, size)]
    for _ in range(_N_LEVELS - 1):
        height, width = levels[-1].shape[1:3]
        levels.append(resize(levels[-1], (round(height / _LEVEL_RATIO), round(width / _LEVEL_RATIO)), "area"))
    return levels


def dense_patches(
    levels: list[np.ndarray], descriptor: str, in_color: bool, size: int
) -> Iterator[tuple[np.ndarray, Patches]]:
    """Yield the flattened channels (n_images, n_values) and the patches of each level that holds any."""
    kind = DESCRIPTORS[descriptor]
    for level, stride in zip(levels, kind.strides, strict=True):
        if descriptor == "gradient":
            channels = _root_gradients(level)
        elif in_color:
            channels = _opponent_colors(level)
        else:
            channels = to_gray(level)[..., np.newaxis]
        if min(channels.shape[1:3]) >= kind.side:
            patches = _lay_out(descriptor, channels.shape[1:], stride * min(size / _USUAL_SIZE, 1))
            yield read_only(channels).reshape(len(level), -1), patches


def _root_gradients(level: np.ndarray) -> np.ndarray:
    grid = (round(level.shape[1] / _CELL_SIDE), round(level.shape[2] / _CELL_SIDE))
    channels = gradient_channels(level, grid, _N_ORIENTATIONS, signed=True)
    return np.sqrt(np.abs(channels, out=channels), out=channels)  # Rounding can leave a cell just below 0.


def _opponent_colors(level: np.ndarray) -> np.ndarray:
    rgb = level if level.shape[3] == 3 else level.repeat(3, axis=3)
    out = np.empty_like(rgb)
    to_opponent_colors(read_only(rgb).reshape(-1), OPPONENT_COLORS, out.reshape(-1))
    return out


def patch_shape(descriptor: str, in_color: bool) -> tuple[int, int, int]:
    """Return the rows, columns and channels of a patch."""
    side = DESCRIPTORS[descriptor].side
    if descriptor == "gradient":
        return side, side, _N_ORIENTATIONS
    return side, side, 3 if in_color else 1


def facing_pairs(descriptor: str, n_cols: int, n_channels: int) -> np.ndarray:
    """Return the offsets (2, n_pairs) of a patch's left half in flattened channels, and of their mirror images."""
    side = DESCRIPTORS[descriptor].side
    channel, row, col = np.indices((n_channels, side, side // 2)).reshape(3, -1)
    mirrored_channel = channel
    if descriptor == "gradient":
        mirrored_channel = (n_channels // 2 - channel) % n_channels  # A mirror turns angle a into 180 - a.
    left = (row * n_cols + col) * n_channels + channel
    right = (row * n_cols + side - 1 - col) * n_channels + mirrored_channel
    return np.array([left, right], np.uint32)


def _starts(length: int, side: int, stride: float) -> np.ndarray:
    """Spread windows about `stride` apart from edge to edge, alike from both ends."""
    last = length - side
    count = min(int(last / stride), last) + 1
    if count % 2 == 1 and last % 2 == 1:
        count += 1  # No window could lie exactly in the middle.
    starts = np.round((np.arange(count) - (count - 1) / 2) * last / max(count - 1, 1) + last / 2).astype(int)
    return np.where(np.arange(count) < count / 2, starts, last - starts[::-1])


@lru_cache(maxsize=512)
def _lay_out(descriptor: str, shape: tuple[int, int, int], stride: float) -> Patches:
    kind = DESCRIPTORS[descriptor]
    n_rows, n_cols, n_channels = shape
    rows, cols = np.meshgrid(_starts(n_rows, kind.side, stride), _starts(n_cols, kind.side, stride), indexing="ij")
    places = np.array([(rows + kind.side / 2) / n_rows, (cols + kind.side / 2) / n_cols]).reshape(2, -1)
    return Patches(
        corners=((rows * n_cols + cols) * n_channels).astype(np.uint32).ravel(),
        places=(_PLACE_SPAN * (places - 0.5)).astype(np.float32),
        pairs=facing_pairs(descriptor, n_cols, n_channels),
        n_means=n_channels if kind.mean_weight else 0,
        floor=kind.floor,
        mean_weight=kind.mean_weight,
        contrast_weight=kind.contrast_weight,
    )


def some_of(patches: Patches, chosen: np.ndarray) -> Patches:
    """Return the patches with these indices."""
    return patches._replace(corners=patches.corners[chosen], places=patches.places.take(chosen, axis=1))


def image_fractions(patches: Patches) -> np.ndarray:
    """Return the centres (2, n_patches) as fractions of the image's height and width."""
    return patches.places / _PLACE_SPAN + 0.5
