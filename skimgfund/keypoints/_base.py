"""What the three detectors share: peak picking and every form of output."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.batch import Batch
from skimgfund._core.extremes import PixelError
from skimgfund._core.geometry import lie_inside
from skimgfund._core.outputs import like_input, table_of
from skimgfund._core.parameters import NONE, Rule, integer, number, tuple_of
from skimgfund._kernels.peaks import COL, IMAGE, RESPONSE, ROW, SIGMA
from skimgfund.keypoints._descriptors import describe_keypoints
from skimgfund.keypoints._given import as_keypoint_table
from skimgfund.keypoints._selection import first_of_image, strongest_peaks
from skimgfund.keypoints._stability import stability

KEYPOINT_RULES = {
    "threshold": number(0, 1),
    "min_response": number(0),
    "max_keypoints": NONE | integer(1),
    "min_distance": number(0),
    "grid": tuple_of(2, integer(1, 4096)),
}
_PEAK_COLUMNS = {"row": ROW, "col": COL, "sigma": SIGMA, "response": RESPONSE}


class Described(NamedTuple):
    """The keypoints of a block of images, in order of image and then of strength."""

    peaks: np.ndarray  # one row each, with the columns of `_kernels.peaks`
    orientations: np.ndarray  # in degrees, counter-clockwise as displayed
    descriptors: np.ndarray  # float32 (n, 128)


class KeypointDetector(NamedFeaturesMixin, StatelessEstimator):
    """A subclass gives the response of a block of images (n, H, W, C), and its peaks; this class does the rest."""

    _level = "relative"
    _magnification = 1.0  # from a keypoint's sigma to the scale of its descriptor

    min_response: float
    max_keypoints: int | None
    min_distance: float
    grid: tuple[int, int]

    def _least_sigma(self) -> float:
        raise NotImplementedError

    def _response(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        raise NotImplementedError

    def _peaks(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the peaks that pass the threshold. The response of a dark blob is negative."""
        raise NotImplementedError

    def _allowed_overlap(self) -> float:
        return 1.0

    def _keypoints(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        peaks = self._peaks(block, n_threads)
        if self.min_response > 0:
            peaks = peaks[np.abs(peaks[:, RESPONSE]) >= self.min_response]
        limit = int(min(self.max_keypoints or len(peaks), len(peaks)))
        return strongest_peaks(peaks, float(self.min_distance), self._allowed_overlap(), limit)

    def _columns(self, peaks: np.ndarray) -> dict[str, np.ndarray]:
        columns = {name: peaks[:, column].copy() for name, column in _PEAK_COLUMNS.items()}
        return {"image": peaks[:, IMAGE].astype(int)} | columns

    def _table(self, blocks: list[tuple[int, np.ndarray]], **more: np.ndarray) -> pd.DataFrame:
        for first, peaks in blocks:
            peaks[:, IMAGE] += first
        all_peaks = np.concatenate([peaks for _, peaks in blocks])
        return table_of(self._columns(all_peaks) | more)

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
        return self._table(self._images(X).gather(self._keypoints))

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
        return like_input(self._images(X).stack(self._response), X)

    def _mask(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        pixels = (self._keypoints(block, n_threads)[:, [IMAGE, ROW, COL]] + 0.5).astype(int)
        mask = np.zeros(block.shape[:3], bool)
        mask[tuple(pixels.T)] = True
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
        return like_input(self._images(X).stack(self._mask), X)

    def _cell_features(self, block: np.ndarray, n_threads: int) -> np.ndarray:
        n_images, height, width = block.shape[:3]
        n_rows, n_cols = map(int, self.grid)
        peaks = self._keypoints(block, n_threads)
        rows = ((peaks[:, ROW] + 0.5) * (n_rows / height)).astype(int)
        cols = ((peaks[:, COL] + 0.5) * (n_cols / width)).astype(int)
        cells = (peaks[:, IMAGE].astype(int) * n_rows + rows) * n_cols + cols
        strengths = np.abs(peaks[:, RESPONSE] / peaks[first_of_image(peaks), RESPONSE])
        counts = np.bincount(cells, minlength=n_images * n_rows * n_cols).reshape(n_images, -1)
        totals = np.bincount(cells, strengths, minlength=counts.size).reshape(n_images, -1)
        return np.concatenate([counts, totals], axis=1, dtype=np.float32)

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
        return images.stack(self._cell_features, output_size=2 * math.prod(map(int, self.grid)))

    def _describe(
        self, block: np.ndarray, peaks: np.ndarray, n_threads: int, orientations: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return describe_keypoints(block, peaks, self._least_sigma(), self._magnification, n_threads, orientations)

    def _described(self, block: np.ndarray, n_threads: int) -> Described:
        peaks = self._keypoints(block, n_threads)
        return Described(peaks, *self._describe(block, peaks, n_threads))

    def _described_at(self, block: np.ndarray, n_threads: int, given: list[np.ndarray]) -> Described:
        """Describe each image of a block at its given rows of row, col, sigma and, if known, orientation."""
        for index, points in enumerate(given):
            is_inside = lie_inside(points[:, :2], block.shape[1:3], margin=-0.5)
            if not is_inside.all():
                row, col = points[is_inside.argmin(), :2]
                size = f"{block.shape[1]} rows and {block.shape[2]} columns"
                raise PixelError(f"The keypoint at row {row:g}, col {col:g} lies outside its {size}.", index)
        points = np.concatenate(given)
        images = np.repeat(np.arange(len(given)), [len(part) for part in given])
        peaks = np.column_stack([points[:, :3], np.zeros(len(points)), images])
        orientations = points[:, 3].copy() if points.shape[1] > 3 else None
        return Described(peaks, *self._describe(block, peaks, n_threads, orientations))

    def _describe_given(self, images: Batch, keypoints: Any) -> tuple[pd.DataFrame, np.ndarray]:
        table = as_keypoint_table(keypoints, len(images), self._least_sigma())
        columns = [name for name in ("row", "col", "sigma", "orientation") if name in table]
        owners = table["image"].to_numpy(int)
        order = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[order], np.arange(1, len(images)))
        given = np.split(table[columns].to_numpy(float)[order], starts)
        blocks = [found for _, found in images.gather(self._described_at, extras=given)]
        back = np.argsort(order)
        table["orientation"] = np.concatenate([found.orientations for found in blocks])[back]
        return table, np.concatenate([found.descriptors for found in blocks])[back]

    def describe(self, X: Any, keypoints: Any = None) -> tuple[pd.DataFrame, np.ndarray]:
        """Describe keypoints so that they can be matched across views: this detector's, or your own.

        Parameters
        ----------
        X : collection of images
            Of any sizes; colour is reduced to luma.
        keypoints : DataFrame or list of arrays, optional
            Points to describe in place of those that `detect` finds. A table needs the columns `row` and `col`, and
            `image` if there are several images. `sigma` is by default this detector's finest, and `orientation` is
            found from the image; set it to 0 for upright descriptors. A list holds one array (n, 2) of rows and
            columns for each image, and for a single image that array will do.

        Returns
        -------
        keypoints : DataFrame
            As from `detect`, with `orientation`: the direction of the main gradient, in degrees
            counter-clockwise from the right as displayed. Your own keypoints keep their order, index and columns.
        descriptors : ndarray of shape (n_keypoints, 128)
            float32 rows of unit length, to be compared by Euclidean distance. They do not change with
            rotation or contrast, nor with scale where the detector selects one.
        """
        images = self._images(X)
        if keypoints is not None:
            return self._describe_given(images, keypoints)
        blocks = images.gather(self._described)
        orientations = np.concatenate([found.orientations for _, found in blocks])
        table = self._table([(first, found.peaks) for first, found in blocks], orientation=orientations)
        return table, np.concatenate([found.descriptors for _, found in blocks])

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
        return float(np.mean(self._images(X).map(partial(stability, find=self._keypoints))))

    def _feature_names(self) -> list[str]:
        return [f"{kind}_{row}_{col}" for kind in ("count", "strength") for row, col in np.ndindex(*self.grid)]


DETECTOR = NONE | Rule(lambda value: isinstance(value, KeypointDetector), "a corner or blob detector")


def describe_block(detector: KeypointDetector, block: np.ndarray, n_threads: int) -> Described:
    """Find and describe the keypoints of canonical images (n, H, W, C), for other packages' batch functions."""
    return detector._described(block, n_threads)


def checked_detector(detector: KeypointDetector | None, default: KeypointDetector) -> KeypointDetector:
    """Return a copy of a user's detector, or the default, once its parameters are known to be valid."""
    chosen = default if detector is None else clone(detector)
    chosen._check_parameters()
    return chosen
