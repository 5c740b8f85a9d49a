"""What the three detectors share: peak picking and every form of output."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.outputs import image_table, like_input
from skimgfund._core.parameters import NONE, integer, number, tuple_of
from skimgfund._kernels.peaks import COL, RESPONSE, ROW, thin_out
from skimgfund.keypoints._descriptors import describe_keypoints
from skimgfund.keypoints._stability import stability

KEYPOINT_RULES = {
    "threshold": number(0, 1),
    "max_keypoints": NONE | integer(1),
    "min_distance": number(0),
    "grid": tuple_of(2, integer(1, 4096)),
}
KEYPOINT_COLUMNS: dict[str, type] = dict.fromkeys(("row", "col", "sigma", "response"), float)


class KeypointDetector(NamedFeaturesMixin, StatelessEstimator):
    """A subclass gives the response and its peaks; this class does the rest."""

    _level = "relative"
    _cost = 2.0  # nanoseconds per pixel value
    _magnification = 1.0  # from a keypoint's sigma to the scale of its descriptor

    max_keypoints: int | None
    min_distance: float
    grid: tuple[int, int]

    def _response(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        raise NotImplementedError

    def _peaks(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the peaks that pass the threshold. The response of a dark blob is negative."""
        raise NotImplementedError

    def _keypoints(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        peaks = self._peaks(image, n_threads)
        weakness, overlap = -np.abs(peaks[:, RESPONSE]), getattr(self, "overlap", 1.0)
        limit = min(self.max_keypoints or len(peaks), len(peaks))
        if self.min_distance == 0 and overlap == 1:
            if limit < len(peaks):
                contenders = weakness <= np.partition(weakness, limit - 1)[limit - 1]
                peaks, weakness = peaks[contenders], weakness[contenders]
            return peaks[weakness.argsort(kind="stable")[:limit]]
        peaks = peaks[weakness.argsort(kind="stable")]
        return peaks[thin_out(peaks, float(self.min_distance), float(overlap), int(limit))]

    def _table(self, keypoints: list[np.ndarray]) -> pd.DataFrame:
        return image_table(keypoints, KEYPOINT_COLUMNS)

    def detect(self, X: Any) -> pd.DataFrame:
        """Find the keypoints.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.

        Returns
        -------
        DataFrame
            Columns `image` (its position in `X`), `row` and `col` (between pixels), `sigma` and `response`.
            Within an image, the strongest come first.
        """
        return self._table(self._images(X).map(self._keypoints, cost=self._cost))

    def response(self, X: Any) -> Any:
        """Compute the measure whose peaks are the keypoints.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.

        Returns
        -------
        ndarray of shape (n_images, H, W)
            float32; the largest over the scales, where there are several. An object array if the sizes
            differ, and a Series for pandas input.
        """
        return like_input(self._images(X).stack_images(self._response, cost=self._cost), X)

    def _mask(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        pixels = (self._keypoints(image, n_threads)[:, ROW : COL + 1] + 0.5).astype(int)
        mask = np.zeros(image.shape[:2], bool)
        mask[pixels[:, 0], pixels[:, 1]] = True
        return mask

    def predict(self, X: Any) -> Any:
        """Mark the pixel nearest to each keypoint.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.

        Returns
        -------
        ndarray of shape (n_images, H, W)
            bool. An object array if the sizes differ, and a Series for pandas input.
        """
        return like_input(self._images(X).stack_images(self._mask, cost=self._cost), X)

    def _cell_features(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        peaks, (n_rows, n_cols) = self._keypoints(image, n_threads), self.grid
        rows = ((peaks[:, ROW] + 0.5) * (n_rows / image.shape[0])).astype(int)
        cells = rows * n_cols + ((peaks[:, COL] + 0.5) * (n_cols / image.shape[1])).astype(int)
        strengths = np.abs(peaks[:, RESPONSE] / peaks[:1, RESPONSE])
        return np.concatenate([np.bincount(cells, w, n_rows * n_cols) for w in (None, strengths)], dtype=np.float32)

    def transform(self, X: Any) -> np.ndarray:
        """Summarise the keypoints on `grid`, as features for a classifier.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.

        Returns
        -------
        ndarray of shape (n_images, 2 * n_cells)
            The count in each cell, and then each cell's strength: the sum of its responses, as a multiple
            of the image's strongest.
        """
        images = self._images(X)
        return images.stack_images(self._cell_features, cost=self._cost, output_size=2 * math.prod(map(int, self.grid)))

    def _describe(self, image: np.ndarray, peaks: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
        return describe_keypoints(image, peaks, self._magnification, n_threads)

    def _described(self, image: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        peaks = self._keypoints(image, n_threads)
        return peaks, *self._describe(image, peaks, n_threads)

    def describe(self, X: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """Find the keypoints, and describe each so that it can be matched across views.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.

        Returns
        -------
        keypoints : DataFrame
            As from `detect`, with `orientation`: the direction of the main gradient, in degrees
            counter-clockwise from the right as displayed.
        descriptors : ndarray of shape (n_keypoints, 128)
            float32 rows of unit length, to be compared by Euclidean distance. They do not change with
            rotation or contrast, nor with scale where the detector selects one.
        """
        peaks, angles, descriptors = zip(*self._images(X).map(self._described, cost=4 * self._cost), strict=True)
        return self._table(list(peaks)).assign(orientation=np.concatenate(angles)), np.concatenate(descriptors)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure, without labels, how well the keypoints repeat.

        Each image is turned, rescaled, relit and given noise, in a fixed way. Pairs that chance would make
        are subtracted, and few keypoints count for less, so neither none nor every pixel scores well.

        Parameters
        ----------
        X : collection of images
            Like those that the detector is meant for.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        float
            From about 0, for no better than chance, towards 1.
        """
        return float(np.mean(self._images(X).map(partial(stability, find=self._keypoints), cost=30 * self._cost)))

    def _feature_names(self) -> list[str]:
        return [f"{kind}_{row}_{col}" for kind in ("count", "strength") for row, col in np.ndindex(*self.grid)]
