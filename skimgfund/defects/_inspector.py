"""The fitted model: from an image to its map of evidence, and from that to boxes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from skimgfund._core.blas import serial_blas
from skimgfund._core.filters import resize
from skimgfund._core.saving import storable
from skimgfund._core.threads import run_tasks, useful_threads
from skimgfund.defects._description import PartDescriber
from skimgfund.defects._evidence import ViewCalibration, combine, distance_map
from skimgfund.defects._models import CellModel

_TOUCHING = np.ones((3, 3), bool)
_CORE_HEIGHT = 0.5  # of a spot's peak. Coarse views put a wide, low halo round a strong defect.
_JOINING_CELLS = 1  # Cores that meet when grown by this much are one defect, as are the pieces of a crack.


def _cores(excess: np.ndarray) -> np.ndarray:
    """Number the defects in a map of the evidence above the threshold. The rest is 0."""
    spots, n_spots = ndimage.label(excess > 0, _TOUCHING)
    peaks = np.array([np.inf, *ndimage.maximum(excess, spots, np.arange(1, n_spots + 1))])
    is_core = excess > _CORE_HEIGHT * peaks[spots]
    groups, _ = ndimage.label(ndimage.binary_dilation(is_core, _TOUCHING, _JOINING_CELLS), _TOUCHING)
    return groups * is_core


@storable
@dataclass(frozen=True, eq=False)
class PartInspector:
    """A describer, and a model and its calibration for each view."""

    describer: PartDescriber
    models: list[CellModel]
    calibrations: list[ViewCalibration]

    def evidence(self, image: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the evidence for a defect in each cell of a canonical image."""
        with serial_blas():
            description = self.describer.describe(image, n_threads)
            views = description.views
            n_threads = useful_threads(n_threads, 2 * sum(view.grid.size for view in views))
            maps = run_tasks(lambda index: distance_map(self.models[index], views[index]), len(views), n_threads)
            return combine(description, maps, self.calibrations)

    def peak(self, image: np.ndarray, n_threads: int) -> float:
        """Return the strongest evidence in an image."""
        return float(self.evidence(image, n_threads).max())

    def pixel_map(self, image: np.ndarray, n_threads: int, *, threshold: float) -> np.ndarray:
        """Return by how much the evidence passes the threshold at each pixel."""
        cells = self.evidence(image, n_threads)
        pixels = resize(cells[np.newaxis, ..., np.newaxis], image.shape[:2], "bilinear", n_threads)[0, ..., 0]
        # Interpolation lowers the peak, which is the verdict.
        pixels -= pixels.max()
        pixels += float(cells.max()) - threshold
        return pixels

    def boxes(self, image: np.ndarray, n_threads: int, *, threshold: float) -> np.ndarray:
        """Return (row, col, height, width, score) for each defect, the strongest first."""
        excess = self.evidence(image, n_threads).astype(float) - threshold
        cores = _cores(excess)
        cell_size = np.divide(image.shape[:2], excess.shape)
        boxes = []
        for label, (rows, cols) in enumerate(ndimage.find_objects(cores), 1):
            corner = np.floor(cell_size * (rows.start, cols.start))
            end = np.minimum(np.ceil(cell_size * (rows.stop, cols.stop)), image.shape[:2])
            boxes.append([*corner, *(end - corner), excess[rows, cols][cores[rows, cols] == label].max()])
        return np.reshape(sorted(boxes, key=lambda box: -box[-1]), (-1, 5))
