"""Looking at an image in several ways: at a handy size, more closely, and from the side."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from skimgfund._core.filters import resize
from skimgfund._core.geometry import apply_matrix, corners_of, lie_inside, resizing_matrix, similarity_transform, warp
from skimgfund._kernels.peaks import COL, ROW
from skimgfund._kernels.pixels import to_gray
from skimgfund.keypoints._base import KeypointDetector, describe_block

# Pixels in the copies that keypoints are found in. A small image has too few keypoints until it is enlarged, and a
# large one has far more than a fit needs.
_QUICK_PIXELS = (2**16, 2**20)
_CLOSE_PIXELS = (2**18, 2**22)
_GREATEST_ZOOM = 4.0
_QUICK_KEYPOINTS = 1000
# Descriptors bear a tilt of about 2 by themselves. For each tilt, the number of directions: they lie about 72 / tilt
# degrees apart, as in Morel and Yu (2009).
_TILTS = {2.0: 5, 3.5: 8}


class Features(NamedTuple):
    """Keypoints as (row, col) in the original image, with their descriptors."""

    points: np.ndarray
    descriptors: np.ndarray


class Copy(NamedTuple):
    """A grey float32 copy (h, w, 1) of an image, and the matrix from its pixels to the original's."""

    pixels: np.ndarray
    to_original: np.ndarray

    @property
    def spacing(self) -> float:
        """The side of one of its pixels, in pixels of the original."""
        return math.sqrt(abs(np.linalg.det(self.to_original)))


def _zoom_within(shape: tuple[int, ...], wanted: float, least_pixels: float, most_pixels: float) -> float:
    n_pixels = shape[0] * shape[1]
    zoom = min(max(wanted, math.sqrt(least_pixels / n_pixels)), math.sqrt(most_pixels / n_pixels))
    return min(zoom, _GREATEST_ZOOM)


def _resized(image: np.ndarray, original_shape: tuple[int, ...], zoom: float, n_threads: int) -> Copy:
    """Return a copy that is `zoom` times the size of the original, from the original or from another copy."""
    size = (max(round(zoom * original_shape[0]), 1), max(round(zoom * original_shape[1]), 1))
    if size == image.shape[:2]:
        pixels = to_gray(image)[..., np.newaxis]
    else:
        interpolation = "bicubic" if size[0] > image.shape[0] else "bilinear"
        pixels = resize(image[np.newaxis], size, interpolation, n_threads, gray=True)[0]
    return Copy(pixels, resizing_matrix(size, original_shape))


def kept_copy(image: np.ndarray, n_threads: int) -> np.ndarray:
    """Return a new grey array with all the detail of a canonical image that any view of it needs."""
    zoom = _zoom_within(image.shape, 1.0, 0, _CLOSE_PIXELS[1])
    return _resized(image, image.shape, zoom, n_threads).pixels.copy()


def tilts() -> list[tuple[float, float]]:
    """List the factor and the direction, in degrees, of each tilted view: the mildest first."""
    return [(tilt, 180 * k / count) for tilt, count in _TILTS.items() for k in range(count)]


class Views:
    """The features of one image. Each set is computed when it is first asked for, so that easy pairs stay fast.

    `image` is the canonical original, or its `kept_copy`. A second image takes the `reference`'s zoom where it can,
    because a corner detector finds the same points only at the same scale.
    """

    def __init__(
        self,
        image: np.ndarray,
        shape: tuple[int, ...],
        detector: KeypointDetector,
        n_threads: int,
        reference: "Views | None" = None,
    ) -> None:
        self.image = image
        self.shape = shape
        self.detector = detector
        self.n_threads = n_threads
        self.quick_zoom = _zoom_within(shape, 1.0, *_QUICK_PIXELS)
        self.close_zoom = _zoom_within(shape, 1.0, *_CLOSE_PIXELS)
        if reference is not None:
            self.quick_zoom = _zoom_within(shape, reference.quick_zoom, _QUICK_PIXELS[0] / 2, 2 * _QUICK_PIXELS[1])
            self.close_zoom = _zoom_within(shape, reference.close_zoom, _CLOSE_PIXELS[0] / 4, 2 * _CLOSE_PIXELS[1])
        most = min(detector.max_keypoints or _QUICK_KEYPOINTS, _QUICK_KEYPOINTS)
        self._quick_detector = clone(detector).set_params(max_keypoints=most)
        # Threads that share a reference may compute one of these twice, which does no harm.
        self._copy: Copy | None = None
        self._found: dict[object, Features] = {}

    def _features(self, copy: Copy, detector: KeypointDetector) -> Features:
        found = describe_block(detector, copy.pixels[np.newaxis], self.n_threads)
        points = apply_matrix(copy.to_original, found.peaks[:, ROW : COL + 1])
        is_inside = lie_inside(points, self.shape, margin=-0.5)
        return Features(points[is_inside], found.descriptors[is_inside])

    def quick_copy(self) -> Copy:
        """Return the copy of a handy size."""
        if self._copy is None:
            self._copy = _resized(self.image, self.shape, self.quick_zoom, self.n_threads)
        return self._copy

    def warped(self, to_original: np.ndarray, shape: tuple[int, int], fill: float | None = None) -> Copy:
        """Return a copy of this shape whose pixels the matrix takes to the original's."""
        source = self.quick_copy()
        to_source = np.linalg.inv(source.to_original) @ to_original
        return Copy(warp(source.pixels, to_source, shape, n_threads=self.n_threads, fill=fill), to_original)

    def remember_quick(self, features: Features) -> None:
        """Take the result of `quick` from a fitted model."""
        self._found["quick"] = features

    def quick(self) -> Features:
        """Return the strongest keypoints at a handy size."""
        if "quick" not in self._found:
            self._found["quick"] = self._features(self.quick_copy(), self._quick_detector)
        return self._found["quick"]

    def close(self) -> Features:
        """Return all of the detector's keypoints, in more detail."""
        if "close" not in self._found:
            copy = _resized(self.image, self.shape, self.close_zoom, self.n_threads)
            self._found["close"] = self._features(copy, self.detector)
        return self._found["close"]

    def tilted(self, tilt: float, direction: float) -> Features:
        """Return the keypoints of the image as it looks from the side: squeezed `tilt` times in one direction."""
        if (tilt, direction) not in self._found:
            to_view = np.diag([1, 1 / tilt, 1]) @ similarity_transform(self.quick_zoom, direction)
            corners = apply_matrix(to_view, corners_of(self.shape))
            to_view[:2, 2] -= corners.min(axis=0)
            height, width = np.ceil(np.ptp(corners, axis=0)).astype(int) + 1
            copy = self.warped(np.linalg.inv(to_view), (height, width))
            self._found[tilt, direction] = self._features(copy, self._quick_detector)
        return self._found[tilt, direction]

    def seen_as(self, other: "Views", from_other: np.ndarray) -> Features:
        """Return the keypoints of this image when it is laid over another, whose pixels the matrix takes to its own."""
        frame = other.quick_copy()
        height, width = frame.pixels.shape[:2]
        return self._features(self.warped(from_other @ frame.to_original, (height, width)), self._quick_detector)
