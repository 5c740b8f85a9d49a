"""From photographs to aligned faces."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.base import ImageOutputMixin, StatelessEstimator
from skimgfund._core.batch import Batch
from skimgfund._core.blas import serial_blas
from skimgfund._core.collection import ImageShape
from skimgfund._core.geometry import apply_matrix, warp_block
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import OUTPUT_REMEDY, image_table, like_input
from skimgfund._core.parameters import BOOLEAN, CALLABLE, NONE, Rule, integer, one_of, tuple_of
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.detection import EigenpatchDetector, load_face_detector
from skimgfund.landmarks import IMAGES_AT_ONCE
from skimgfund.metrics import BOX_COLUMNS
from skimgfund.recognition._alignment import align_face
from skimgfund.recognition._face_model import LANDMARK_NAMES, face_cascade
from skimgfund.recognition._heads import Found, Head, Search, find_heads
from skimgfund.recognition._main_face import (
    find_main_face,
    find_main_face_eagerly,
    most_prominent,
    portrait_heads,
    portrait_side,
    read_portrait,
)
from skimgfund.recognition._other_detectors import FindBoxes, search_with_function
from skimgfund.recognition._searches import search_with_detector

LANDMARK_COLUMNS = [f"{name}_{axis}" for name in LANDMARK_NAMES for axis in ("row", "col")]

_DETECTOR = Rule(lambda value: isinstance(value, EigenpatchDetector), "a fitted EigenpatchDetector")
_SIDE = integer(8, 2048)
_PORTRAITS_PER_TASK = 32
_PORTRAITS_AT_ONCE = 128  # Each may hold a few megabytes.


def _main_face_by_function(find_boxes: FindBoxes, image: np.ndarray) -> Found:
    return most_prominent(search_with_function(find_boxes, image), image.shape)


class FaceAligner(ImageOutputMixin, StatelessEstimator):
    """Find faces and their landmarks in photographs, and turn each face upright at one size.

    It uses models that come with the package, and needs no `fit`. A photograph with no clear upright face is also
    searched on either side and upside down. Boxes and landmarks always refer to the photograph as it was given.

    Parameters
    ----------
    detector : EigenpatchDetector or callable, optional
        By default `load_face_detector()`. A fitted detector must frame the whole head, as that one does. A function
        may frame faces in any way. It gets one uint8 RGB array at a time, and returns (row, col, height, width) for
        each face, with or without a score after it; or a table with those columns.
    size : int or (int, int), default=(96, 72)
        Height and width of an aligned face.
    mode : {"gray", "rgb"}, default="gray"
        Whether the aligned faces are grey or colour.
    elastic : bool, default=False
        Whether to bend each face until all five landmarks are in their places. That looks odd, but undoes some of
        a turn of the head, so more faces are named. Otherwise faces are only turned and scaled.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    See Also
    --------
    make_face_pipeline : Goes on from here to names.
    LandmarkRegressor : Learns the landmarks of any other object.

    Notes
    -----
    The main face of a photograph is the one with the largest `side * exp(-2 * d**2)`, where `d` is the distance of
    its box from the centre: 0 in the middle and 1 in a corner. Left and right are as displayed once the face is
    upright.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from skimage import data
    >>> sg.FaceAligner().transform([data.astronaut()]).shape
    (1, 96, 72)
    """

    _level = "linear"
    _rules = {
        "detector": NONE | _DETECTOR | CALLABLE,
        "size": _SIDE | tuple_of(2, _SIDE),
        "mode": one_of("gray", "rgb"),
        "elastic": BOOLEAN,
    }

    def __init__(
        self,
        detector: EigenpatchDetector | FindBoxes | None = None,
        *,
        size: int | tuple[int, int] = (96, 72),
        mode: str = "gray",
        elastic: bool = False,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.detector = detector
        self.size = size
        self.mode = mode
        self.elastic = elastic
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_clone__(self) -> "FaceAligner":
        # This step only uses its detector. A plain clone would forget a training, or fail on a function's C objects.
        detector = self.detector if callable(self.detector) else copy.copy(self.detector)
        return type(self)(**self.get_params(deep=False) | {"detector": detector})

    def _size(self) -> tuple[int, int]:
        height, width = np.broadcast_to(self.size, 2).tolist()
        return height, width

    def _detector(self) -> EigenpatchDetector | FindBoxes:
        if self.detector is None:
            return load_face_detector()
        if isinstance(self.detector, EigenpatchDetector):
            check_is_fitted(self.detector)
        return self.detector

    def _find_heads(self, images: Batch, search: Search) -> list[list[Head]]:
        return images.map(partial(find_heads, search=search, size=self._size(), gray=self.mode == "gray"))

    @serial_blas()
    def _find_all_heads(self, images: Batch) -> list[list[Head]]:
        detector = self._detector()
        if isinstance(detector, EigenpatchDetector):
            return self._find_heads(images, partial(search_with_detector, detector))
        return self._find_heads(images, partial(search_with_function, detector))

    def _find_one_head(self, images: Batch, search: Search) -> list[Head | None]:
        return [heads[0] if heads else None for heads in self._find_heads(images, search)]

    @serial_blas()
    def _find_main_heads(self, images: Batch) -> list[Head | None]:
        detector = self._detector()
        if not isinstance(detector, EigenpatchDetector):
            return self._find_one_head(images, partial(_main_face_by_function, detector))
        if self.detector is not None:
            return self._find_one_head(images, partial(find_main_face, detector))
        heads = self._portrait_heads(images, detector)
        undecided = np.flatnonzero([head is None for head in heads])
        if len(undecided):
            found = self._find_one_head(images.take(undecided), partial(find_main_face_eagerly, detector))
            for index, head in zip(undecided, found, strict=True):
                heads[index] = head
        return heads

    def _portrait_heads(self, images: Batch, detector: EigenpatchDetector) -> list[Head | None]:
        size = self._size()
        half_side = portrait_side(size) // 2  # A reduced JPEG keeps at least twice the size that is asked for.
        portraits = images.reduced((half_side, half_side)).map(partial(read_portrait, size=size))

        def search(number: int) -> list[Head | None]:
            run = portraits[number * _PORTRAITS_PER_TASK : (number + 1) * _PORTRAITS_PER_TASK]
            return portrait_heads(detector, run, size, self.mode == "gray")

        runs = run_tasks(search, math.ceil(len(portraits) / _PORTRAITS_PER_TASK), thread_count(self.n_jobs))
        return [head for run in runs for head in run]

    @serial_blas()
    def _landmarks(self, heads: list[Head], *, twice: bool = False) -> np.ndarray:
        """Place the landmarks; with `twice`, once more in crops that the first ones frame."""
        if not heads:
            return np.empty((0, len(LANDMARK_NAMES), 2))
        crops = np.array([head.crop for head in heads])
        matrices = np.array([head.crop_matrix for head in heads])
        n_threads = thread_count(self.n_jobs)
        if twice:
            framings = face_cascade().framings(crops, n_threads)
            crops = warp_block(crops, framings, crops.shape[1:3], n_threads=n_threads)
            matrices = matrices @ framings
        return face_cascade().locate(crops, matrices, n_threads)

    def _blank_faces(self, count: int) -> np.ndarray:
        shape = (count, *self._size(), 3) if self.mode == "rgb" else (count, *self._size())
        check_output_size(shape, 4, "The aligned faces", OUTPUT_REMEDY)
        return np.zeros(shape, np.float32)

    def _align(self, heads: list[Head], landmarks: np.ndarray) -> np.ndarray:
        faces = self._blank_faces(len(heads))
        size = self._size()

        def fill(number: int) -> None:
            head = heads[number]
            points = apply_matrix(head.to_surroundings, landmarks[number])
            face = align_face(head.surroundings, points, size, bool(self.elastic))
            faces[number] = face if self.mode == "rgb" else face[..., 0]

        run_tasks(fill, len(heads), thread_count(self.n_jobs, faces.size))
        return faces

    def transform(self, X: Any) -> Any:
        """Align the main face of each photograph.

        Parameters
        ----------
        X : collection of images
            Photographs of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, H, W) or (n_images, H, W, 3)
            float32, with integer pixels scaled to 0..1; a Series for pandas input. A photograph without a face
            gives all zeros.
        """
        images = self._images(X)
        faces = self._blank_faces(len(images))
        for start, part in images.parts(_PORTRAITS_AT_ONCE):
            found = self._find_main_heads(part)
            positions = [start + index for index, head in enumerate(found) if head is not None]
            heads = [head for head in found if head is not None]
            faces[positions] = self._align(heads, self._landmarks(heads))
        return like_input(faces, X)

    def _faces_in_parts(self, X: Any, *, align: bool) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """Yield the table and the aligned faces of one run of the photographs after another."""
        for start, part in self._images(X).parts(IMAGES_AT_ONCE):
            found = self._find_all_heads(part)
            heads = [head for each in found for head in each]
            landmarks = self._landmarks(heads, twice=True)  # That costs little beside a search for every face.
            table = self._box_table(found)
            table["image"] += start
            table[LANDMARK_COLUMNS] = landmarks.reshape(len(heads), len(LANDMARK_COLUMNS))
            yield table, self._align(heads if align else [], landmarks)

    def _all_faces(self, X: Any, *, align: bool) -> tuple[pd.DataFrame, np.ndarray]:
        tables, faces = zip(*self._faces_in_parts(X, align=align), strict=True)
        return pd.concat(tables, ignore_index=True), np.concatenate(faces)

    def _box_table(self, found: list[list[Head]]) -> pd.DataFrame:
        """Return the table that the detector gives."""
        records = [np.reshape([head.detection for head in heads], (-1, 5)) for heads in found]
        table = image_table(records, dict.fromkeys([*BOX_COLUMNS, "score"], float))
        detector = self._detector()
        table["probability"] = (
            detector.probability(table["score"]) if isinstance(detector, EigenpatchDetector) else np.nan
        )
        return table

    def detect(self, X: Any) -> pd.DataFrame:
        """Find every face and its landmarks.

        Parameters
        ----------
        X : collection of images
            Photographs of any sizes and modes.

        Returns
        -------
        DataFrame
            One row a face: the columns of `EigenpatchDetector.detect`, then `left_eye_row`, `left_eye_col`, and the
            same for `right_eye`, `nose`, `left_mouth` and `right_mouth`. With a function for a detector,
            `probability` is NaN, and so is `score` unless the function gives it.
        """
        return self._all_faces(X, align=False)[0]

    def align_all(self, X: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """Align every face, and not only the main one.

        Parameters
        ----------
        X : collection of images
            Photographs of any sizes and modes.

        Returns
        -------
        table : DataFrame
            As from `detect`.
        faces : ndarray of shape (n_faces, H, W) or (n_faces, H, W, 3)
            One for each of its rows.
        """
        return self._all_faces(X, align=True)
