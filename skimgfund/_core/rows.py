"""Images as rows of numbers, for estimators that need no geometry."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skimgfund._core.base import Estimator
from skimgfund._core.batch import Batch
from skimgfund._core.collection import find_images, resolve_shape, table_to_batch, with_numpy_dtype
from skimgfund._core.color import has_color
from skimgfund._core.limits import check_output_size
from skimgfund._core.pixel_scale import Peaks, PixelScale
from skimgfund._core.scale import spans_dtype, white_of
from skimgfund._kernels.pixels import precise_luma, to_float, to_gray

Source = np.ndarray | list[Any]  # a table, a batch, or a list of images

_CHUNK_BYTES = 2**27


def _shape_of(image: np.ndarray) -> tuple[int, ...]:
    return image.shape[:2] if image.shape[2] == 1 else image.shape


def _mode_of(image: np.ndarray, n_threads: int) -> str:
    if image.shape[2] == 1:
        return "gray"
    return "color" if image.shape[2] == 3 and has_color(image) else "colorless"


def _is_gray_set(batch: Batch) -> bool:
    """Tell whether some of the images are stored as grey, and none of the others shows colour."""
    others = np.flatnonzero([not batch.images.is_plainly_gray(index) for index in range(len(batch))])
    if len(others) == 0:
        return True
    modes = set(Batch(batch.images.take(others), batch.n_jobs).map(_mode_of))
    return "color" not in modes and ("gray" in modes or len(others) < len(batch))


def _check_size(size: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Refuse an image of `size` (H, W, C) that cannot be laid out as a sample of `shape` for certain."""
    height, width = size[:2]
    is_flat = len(shape) == 1
    if size[:2] == shape[:2]:
        return
    if not is_flat or shape[0] not in (height * width, 3 * height * width, math.prod(size)):
        raise ValueError(
            f"It has {height} x {width} pixels where {' x '.join(map(str, shape[:2]))} are expected. "
            "Put an ImageResizer first to bring all images to one size."
        )
    if height != width and min(height, width) > 1:
        raise ValueError(
            f"The model was fitted on flat rows, which may have been {height} x {width} or {width} x {height}. "
            "Set image_shape before fitting, or pass flat rows here too."
        )


def _flatten(block: np.ndarray, n_threads: int, shape: tuple[int, ...]) -> tuple[np.ndarray, Peaks]:
    """Return rows in the colour mode of `shape`, and the images' peaks."""
    _check_size(block.shape[1:], shape)
    n_channels = math.prod(shape) // math.prod(block.shape[1:3])
    if block.shape[3] != n_channels and {block.shape[3], n_channels} != {1, 3}:
        raise ValueError(f"It has {block.shape[3]} channel(s) where {n_channels} are expected. Give all the same.")
    gray = n_channels == 1
    if block.dtype == np.float64:
        pixels = precise_luma(block) if gray else block
    else:
        pixels = to_gray(block) if gray else to_float(block)
    if not gray and block.shape[3] == 1:
        pixels = pixels.repeat(3, axis=3)
    return pixels.reshape(len(block), -1), Peaks.of(block)


class RowEstimator(Estimator):
    """An estimator that takes tables of any scale, or images of one size as their rows of pixels.

    It remembers the shape and the scale of its training samples, and refuses those of another.
    """

    _level = "exact"
    _any_channels = True

    sample_shape_: tuple[int, ...]
    pixel_scale_: dict[str, Any] | None

    def _source(self, X: Any, *, reset: bool = False) -> Source:
        """Check the parameters and the container `X`. With `reset`, begin a new fit."""
        self._check_parameters()
        if reset:
            self._forget()
        else:
            check_is_fitted(self)
        source = find_images(X, self.image_shape)
        if source is None:
            source = validate_data(self, with_numpy_dtype(X), reset=reset)
            if self.image_shape is not None and resolve_shape(source.shape[1], self.image_shape)[2:] == (4,):
                source = table_to_batch(source, self.image_shape)
        if reset:
            self.sample_shape_ = self._sample_shape(source)
            self.__dict__.setdefault("n_features_in_", int(np.prod(self.sample_shape_)))
        return source

    def _sample_shape(self, source: Source) -> tuple[int, ...]:
        if is_table(source):
            n_values = len(source[0])
            return (n_values,) if self.image_shape is None else resolve_shape(n_values, self.image_shape)
        batch = self._batch(source)
        first = batch.images.image(0)
        if isinstance(source, np.ndarray) or first.shape[2] not in (1, 3):
            return _shape_of(first)
        is_gray = not has_color(first) and _is_gray_set(batch)
        return first.shape[:2] if is_gray else (*first.shape[:2], 3)

    def _read(self, source: Source, start: int = 0, stop: int | None = None, *, learn: bool = False) -> np.ndarray:
        """Return samples as new float32 or float64 rows. With `learn`, they count as training samples."""
        stop = len(source) if stop is None else min(stop, len(source))
        if is_table(source):
            table = np.asarray(source[start:stop])
            rows = _table_rows(table)
            scale = PixelScale.of([Peaks.of(table)], rows.shape[1], images=False, counts=_holds_counts(table))
        else:
            rows, peaks = self._image_rows(source, start, stop)
            scale = PixelScale.of(peaks, rows.shape[1], images=True, counts=False)
        scale.check(scale)
        known = getattr(self, "pixel_scale_", None)
        if known is not None:
            PixelScale(**known).check(scale)
        elif learn:
            self.pixel_scale_ = dataclasses.asdict(scale)
        return rows

    def _image_rows(self, source: Source, start: int, stop: int) -> tuple[np.ndarray, list[Peaks]]:
        batch = self._batch(source).part(start, stop)
        shape = getattr(self, "sample_shape_", None) or self._sample_shape(source)
        size = (len(batch), int(np.prod(shape)))
        check_output_size(size, 4, "The rows of pixels", "Put an ImageResizer first, or pass fewer images.")
        rows = np.empty(size, np.float32)
        peaks: list[Peaks] = []

        def store(first: int, result: tuple[np.ndarray, Peaks]) -> None:
            nonlocal rows
            if result[0].itemsize > rows.itemsize:
                with np.errstate(invalid="ignore"):
                    rows = rows.astype(float)
            rows[first : first + len(result[0])] = result[0]
            peaks.append(result[1])

        batch.run(partial(_flatten, shape=shape), store)
        return rows, peaks

    def _chunks(self, source: Source, length: int | None = None, *, learn: bool = False) -> Iterator[np.ndarray]:
        """Yield the samples as rows, few enough at a time for memory to stay flat."""
        length = length or max(_CHUNK_BYTES // (4 * int(np.prod(self.sample_shape_))), 1)
        for start in range(0, len(source), length):
            yield self._read(source, start, start + length, learn=learn)

    def _map_rows(self, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Join `function(rows)` over chunks of `X`. It may write to the rows."""
        results = [function(rows) for rows in self._chunks(self._source(X))]
        return results[0] if len(results) == 1 else np.concatenate(results)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def is_table(source: Source) -> bool:
    """Tell flat rows from images."""
    return isinstance(source, np.ndarray) and source.ndim == 2


def _table_rows(table: np.ndarray) -> np.ndarray:
    if spans_dtype(table.dtype):
        return np.divide(table, white_of(table.dtype), dtype=np.float32, order="C")
    single = table.dtype.kind == "f" and table.itemsize <= 4
    return np.array(table, np.float32 if single else float, order="C")


def _holds_counts(table: np.ndarray) -> bool:
    """Tell a table of whole numbers. Bool is left out: its 1 means the same in every type."""
    if table.dtype.kind != "f":
        return table.dtype.kind != "b"
    return bool((table[0] % 1 == 0).all() and (table % 1 == 0).all())  # The first row settles most tables.
