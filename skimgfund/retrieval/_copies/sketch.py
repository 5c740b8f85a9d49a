"""What is kept of each image while candidates are looked for: a miniature, and its spots with their signatures."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from skimgfund._core.filters import resize
from skimgfund.retrieval._copies.files import Document, opaque
from skimgfund.retrieval._copies.spots import PATCH, strongest_spots
from skimgfund.retrieval._local_features import working_gray
from skimgfund.retrieval._vocabulary import N_BITS

# An image of one tone may vary by this much: two levels of a JPEG file, or a share of a float.
_BYTE_ROUNDING = 2.5 / 255
_FLOAT_ROUNDING = 1e-5
_MINIATURE = 64  # the side of a square of its area
_THUMBNAIL = (16, 16)
# These were chosen on cropped, turned and bordered copies of half of the BSDS photographs.
_SIZE = 128
_MOST_SPOTS = 200
_HIGHEST_FREQUENCY = 6  # of a patch's cosine coefficients
_WHITENING = 1.5  # A coefficient is multiplied by this power of its frequency, so that all count about equally.


class Spots(NamedTuple):
    """The strongest spots of one image. A spot and its mirror image have one signature."""

    frames: np.ndarray  # (n, 4): row, col, sigma, and orientation in turns counter-clockwise
    signatures: np.ndarray  # uint64 (n, 2)
    is_flipped: np.ndarray  # whether the signature is that of the mirror image


class Sketch(NamedTuple):
    """One image, in a few kilobytes."""

    checksum: int
    cover: int  # its first page that is not blank
    area: int  # of that page, in pixels
    stretch: float  # of the columns of the spots' frame against its rows, which undoes the rounding of its sides
    shape: tuple[int, ...]  # of that frame
    miniature: np.ndarray  # float16 (H, W, 1), on the range of the image
    thumbnail: np.ndarray  # a square with a mean of 0 and a length of 1
    spots: Spots


def make_sketch(document: Document) -> Sketch | None:
    """Describe an image, or return None if it is blank."""
    for cover, page in enumerate(document.pages):
        gray = working_gray(opaque(page), _SIZE, 1)
        low, high = gray.min(), gray.max()
        if high - low > (_BYTE_ROUNDING if page.dtype == np.uint8 else _FLOAT_ROUNDING * max(high, -low)):
            return _sketch(document.checksum(), cover, page.shape, (gray - low) / (high - low))
    return None


def _sketch(checksum: int, cover: int, shape: tuple[int, ...], gray: np.ndarray) -> Sketch:
    miniature = working_gray(gray, _MINIATURE, 1)
    thumbnail = resize(miniature[np.newaxis], _THUMBNAIL, "area")[0, ..., 0]
    thumbnail -= thumbnail.mean()
    return Sketch(
        checksum,
        cover,
        area=shape[0] * shape[1],
        stretch=shape[1] / gray.shape[1] * gray.shape[0] / shape[0],
        shape=gray.shape[:2],
        miniature=miniature.astype(np.float16),
        thumbnail=thumbnail / (np.linalg.norm(thumbnail) or 1),
        spots=find_spots(gray[..., 0]),
    )


def find_spots(gray: np.ndarray) -> Spots:
    """Find and describe the spots of a float32 plane that spans 0..1."""
    frames, patches = strongest_spots(gray, _MOST_SPOTS)
    axes, handedness = _projections()
    is_flipped = patches @ handedness < 0
    squares = patches.reshape(-1, PATCH, PATCH)
    squares[is_flipped] = squares[is_flipped, ::-1]
    return Spots(frames, np.packbits(patches @ axes > 0, axis=1).view("<u8"), is_flipped)


@cache
def _projections() -> tuple[np.ndarray, np.ndarray]:
    """Return the axes whose signs are a patch's signature (Charikar, 2002), and one whose sign a mirror changes."""
    cosines = fft.idctn(np.eye(PATCH**2).reshape(-1, PATCH, PATCH), axes=(1, 2), norm="ortho").reshape(PATCH**2, -1)
    frequencies = np.hypot(*np.indices((PATCH, PATCH))).ravel()
    # Every patch is turned to slope the same way, so the lowest frequencies tell none apart.
    weights = frequencies**_WHITENING * ((frequencies > 1) & (frequencies <= _HIGHEST_FREQUENCY))
    # Unlike the newer generators, RandomState gives the same numbers in every release of NumPy.
    rotation = np.linalg.qr(np.random.RandomState(0).standard_normal((N_BITS, PATCH**2)))[0].T
    saddle = cosines[PATCH + 1]
    return ((cosines.T * weights) @ rotation).astype(np.float32), saddle.astype(np.float32)
