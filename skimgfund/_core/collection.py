"""The input contract: which objects count as a collection of images, and how each is read."""

import io
import itertools
import math
import operator
import os
import warnings
from collections.abc import Iterator, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from skimgfund._core.extremes import PixelError
from skimgfund._core.files.page import Decoding
from skimgfund._core.limits import check_pixel_count
from skimgfund._core.reading import AS_SEEN, decode_file, decode_pages, has_gray_header, pil_to_array
from skimgfund._core.scale import Level, ValueRange, looks_like_opacity, to_canonical, white_of

ImageShape = tuple[int, ...] | None

_PATH_TYPES = (str, os.PathLike)
_FILE_TYPES = (*_PATH_TYPES, Image.Image)
_MEANT_AS_IMAGES = (*_FILE_TYPES, bytes, io.IOBase)
_STACKED_BELOW = 2**15  # Arrays with fewer values are copied into blocks, to share the cost of a call.
_SMALLEST_PICTURE = 16  # pixels a side; smaller arrays are taken at their word
_NARROW = 4  # A 3-D array whose last axis is this many times shorter than the one before may hold bands.
_LAYOUT = operator.attrgetter("shape", "dtype")
_WITH_BANDS = Decoding(any_channels=True)
_WAYS_OUT = (
    "X must be a collection of images. For one image, pass [image]; for flat rows or a batch of very "
    "narrow images, set image_shape=(H, W) or (H, W, C)."
)


@dataclass
class ImageCollection:
    """Images that are checked and decoded only when they are asked for."""

    items: np.ndarray | list[Any]  # a batch (n, H, W, C), or arrays, paths and PIL images
    level: Level
    value_range: ValueRange = None
    positions: range | np.ndarray | None = None  # in the user's X, where these are only some of it
    decoding: Decoding = AS_SEEN

    def __len__(self) -> int:
        return len(self.items)

    def part(self, start: int, stop: int) -> "ImageCollection":
        """Return a run of the images, which keep their positions for error messages."""
        return replace(self, items=self.items[start:stop], positions=self._positions()[start:stop])

    def take(self, indices: np.ndarray) -> "ImageCollection":
        """Like `part`, for any choice of the images."""
        positions = np.asarray(self._positions())[indices]
        return replace(self, items=[self.items[i] for i in indices], positions=positions)

    def _positions(self) -> range | np.ndarray:
        return range(len(self)) if self.positions is None else self.positions

    def image(self, index: int) -> np.ndarray:
        """Return one image (H, W, C) in canonical form."""
        return next(self.part(index, index + 1).blocks())[1][0]

    def path(self, index: int) -> str | None:
        """Return the path of an image, or None if it is not a file."""
        item = self.items[index]
        return os.fspath(item) if isinstance(item, _PATH_TYPES) else None

    def is_plainly_gray(self, index: int) -> bool:
        """Tell an image whose shape or header says that it is grey, without decoding it."""
        item = self.items[index]
        return has_gray_header(item) if isinstance(item, _PATH_TYPES) else getattr(item, "ndim", None) == 2

    def blocks(self, n_threads: int = 1) -> Iterator[tuple[int, np.ndarray]]:
        """Yield runs of images as canonical blocks (n, H, W, C), each after its first index."""
        index = 0
        for run in self._runs():
            try:
                items = self.items[index : index + len(run)]
                for block in _canonical_blocks(run, items, self.level, self.value_range, self.decoding, n_threads):
                    yield index, block
                    index += len(block)
            except ValueError as error:
                raise self.blame(index, error) from error

    def blame(self, index: int, error: Exception) -> Exception:
        """Reword an error in the block that starts at `index`, so that it names the image."""
        if isinstance(error, PixelError):
            index += error.index
        path = self.path(index)
        where = f"Image {self._positions()[index]}"
        if path is not None and path not in str(error):
            where += f" ({path})"
        return (type(error) if isinstance(error, OSError) else ValueError)(f"{where}: {error}")

    def _runs(self) -> Iterator[np.ndarray | list[np.ndarray]]:
        """Decode the images as they are needed, and gather the small ones that follow each other in one shape."""
        if isinstance(self.items, np.ndarray):
            yield self.items
        elif len(self.items) == 1:
            yield [self._pixels(0)]
        else:
            # Plain arrays are grouped without a Python call for each.
            arrays = self.items if set(map(type, self.items)) == {np.ndarray} else map(self._pixels, range(len(self)))
            for (shape, _), run in itertools.groupby(arrays, _LAYOUT):
                if math.prod(shape) < _STACKED_BELOW:
                    yield from _gathered(run)
                else:
                    yield from ([array] for array in run)

    def _pixels(self, index: int) -> np.ndarray:
        try:
            return as_array(self.items[index], self.decoding)
        except (OSError, ValueError) as error:
            raise self.blame(index, error) from error


def _canonical_blocks(
    run: np.ndarray | list[np.ndarray],
    items: np.ndarray | list[Any],
    level: Level,
    value_range: ValueRange,
    decoding: Decoding,
    n_jobs: int | None,
) -> Iterator[np.ndarray]:
    """Yield a run of the pixels of `items` in canonical form: as one block, unless only some of them have alpha."""
    block = _as_block(run)
    check_pixel_count(*block.shape[1:3])
    if block.shape[3] != 4:
        _check_channels(block.shape[1:], decoding)
        yield to_canonical(block, level, value_range, n_jobs)
        return
    # A file has said what its fourth channel is, and was decoded with alpha only if that was asked for.
    has_alpha = np.full(len(block), decoding.keep_alpha)
    is_array = np.array([not isinstance(item, _FILE_TYPES) for item in items])
    if is_array.any():
        has_alpha[is_array] = looks_like_opacity(block[is_array, ..., 3], value_range)
    cuts = np.flatnonzero(np.diff(has_alpha)) + 1
    for part, is_rgba in zip(np.split(block, cuts), has_alpha[[0, *cuts]], strict=True):
        if not is_rgba:
            _check_channels(part.shape[1:], decoding)
        yield to_canonical(part, level, value_range, n_jobs, drop_alpha=is_rgba and not decoding.keep_alpha)


def _check_channels(shape: tuple[int, ...], decoding: Decoding) -> None:
    """Refuse an opaque image (H, W, C) whose channels its reader cannot take."""
    height, width, n_channels = shape
    if height < _SMALLEST_PICTURE <= min(width, n_channels):
        raise ValueError(f"Its shape {shape} looks like channels first. Pass np.moveaxis(image, 0, -1).")
    if n_channels not in (1, 3) and not decoding.any_channels:
        alpha = " The fourth does not look like opacity; if it is, pass PIL.Image.fromarray(image)."
        raise ValueError(
            f"It has {n_channels} channels, and this step needs grey or RGB. Choose bands, as in image[..., 0] or "
            f"image[..., [2, 1, 0]].{alpha if n_channels == 4 else ''}"
        )


def _gathered(run: Iterator[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Yield the run as one list. The images before an unreadable one are yielded too, so the first fault is named."""
    arrays: list[np.ndarray] = []
    try:
        arrays.extend(run)
    except (OSError, ValueError):
        yield arrays
        raise
    yield arrays


def as_array(item: Any, decoding: Decoding = AS_SEEN) -> np.ndarray:
    """Return the pixels of one array, path or PIL image, unchecked."""
    if type(item) is np.ndarray and item.ndim:
        return item
    if isinstance(item, _PATH_TYPES):
        return decode_file(item, decoding)
    if isinstance(item, Image.Image):
        return pil_to_array(item, decoding)
    if np.ma.is_masked(item):
        raise ValueError("The image has masked pixels; fill them first.")
    if isinstance(item, bytes | io.IOBase):
        raise ValueError("Got the bytes or the stream of a file. Pass its path, or open it with PIL.Image.open.")
    pixels = np.asarray(item)
    if pixels.ndim == 0:
        raise ValueError(f"Expected an array, a path or a PIL image; got {item!r:.60}.")
    return pixels


def pages_of(item: Any, decoding: Decoding) -> list[np.ndarray]:
    """Like `as_array`, for every page or frame."""
    return decode_pages(item, decoding) if isinstance(item, _FILE_TYPES) else [as_array(item, decoding)]


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    first = arrays[0]
    if first.dtype.kind not in "buif" or not first.flags.c_contiguous:
        return np.array(arrays)  # Raw bytes suit only numbers, and strided views would be copied twice.
    # np.array lets go of the GIL for each small copy, and threads then spend their time handing it over.
    joined = bytearray().join(map(np.ascontiguousarray, arrays))
    return np.ndarray((len(arrays), *first.shape), first.dtype, joined)


def _as_block(run: np.ndarray | list[Any]) -> np.ndarray:
    if isinstance(run, list):
        run = _stacked(run) if len(run) > 1 else run[0][np.newaxis]
    if run.ndim == 3:
        return run[..., np.newaxis]
    if run.ndim != 4 or run.shape[3] == 0:
        raise ValueError(f"An image has shape (H, W) or (H, W, C); got {run.shape[1:]}.")
    return run


def _is_image(item: Any) -> bool:
    if isinstance(item, (list, tuple)):
        return len(item) > 0 and np.ndim(item[0]) > 0
    return getattr(item, "ndim", 0) >= 2 or isinstance(item, _MEANT_AS_IMAGES)


def _fits(shape: tuple[int, ...], image_shape: ImageShape) -> bool:
    return (
        image_shape is not None
        and tuple(image_shape[2:]) in ((), (1,))
        and all(wanted in (side, -1) for side, wanted in zip(shape, image_shape, strict=False))
    )


def _are_rows_of_one_image(items: list[Any]) -> bool:
    """Tell `image.tolist()` and `list(image)` from a list of very narrow images."""
    first = items[0]
    if isinstance(first, list | tuple):
        return len(items) > 1 and _is_image(first) and np.ndim(first[0]) == 1 and len(first[0]) in (1, 3, 4)
    if not isinstance(first, np.ndarray) or first.shape[1:] not in ((3,), (4,)):
        return False
    return min(len(items), len(first)) >= _SMALLEST_PICTURE and all(np.shape(item) == first.shape for item in items)


def _looks_like_one_image(height: int, width: int, n_channels: int) -> bool:
    """Tell an array (H, W, C) from a batch of grey images, which are seldom so narrow."""
    has_few_bands = n_channels < _SMALLEST_PICTURE <= height and _NARROW * n_channels <= width
    return n_channels <= 4 or has_few_bands


def _listed_images(items: list[Any], image_shape: ImageShape) -> list[Any] | None:
    if not items:
        raise ValueError("X is empty: at least one image is required.")
    if not any(map(_is_image, items)):
        return None
    if image_shape is None and _are_rows_of_one_image(items):
        raise ValueError(f"These {len(items)} items look like the rows of one colour image. {_WAYS_OUT}")
    return items


def _refuse_non_collections(X: Any) -> None:
    if isinstance(X, _PATH_TYPES) and Path(X).is_dir():
        raise ValueError(f"{X} is a folder. List its images with datasets.load_image_folder.")
    if isinstance(X, (*_PATH_TYPES, bytes, Image.Image)):
        raise ValueError(f"Got a single {type(X).__name__}. {_WAYS_OUT}")
    if X is None or (isinstance(X, Mapping | AbstractSet) and not sparse.issparse(X)):
        raise ValueError(f"X must be an ordered collection of images, such as a list; got {type(X).__name__}.")
    is_wide = isinstance(X, pd.DataFrame) and X.shape[1] > 1 and len(X) > 0
    if is_wide and not all(map(pd.api.types.is_numeric_dtype, X.dtypes)) and any(map(_is_image, X.iloc[0])):
        raise ValueError("X has several columns, and not only numbers. Select the column that holds the images.")


def find_images(X: Any, image_shape: ImageShape) -> np.ndarray | list[Any] | None:
    """Return the images in `X` as a batch or a list, or None if `X` can only be a table."""
    if isinstance(X, (list, tuple, pd.Series)):
        return _listed_images(list(X), image_shape)
    if not isinstance(X, np.ndarray):
        _refuse_non_collections(X)
        if isinstance(X, Iterator):
            items = list(X)
            if not items:
                raise ValueError("X is empty, or was used up by an earlier step: an iterator runs once. Pass list(X).")
            return _listed_images(items, image_shape) or items
        if sparse.issparse(X) or (isinstance(X, pd.DataFrame) and X.shape[1] != 1):
            return None
    if np.ma.is_masked(X):
        raise ValueError("X has masked pixels; fill them first.")
    array = np.asarray(X)
    if array.dtype.kind in "OUT" and array.shape[1:] in ((), (1,)):
        return _listed_images(array.ravel().tolist(), image_shape)
    if array.ndim < 3:
        return None
    if array.ndim == 3 and _looks_like_one_image(*array.shape) and not _fits(array.shape[1:], image_shape):
        raise ValueError(f"An array of shape {array.shape} looks like one image and its channels. {_WAYS_OUT}")
    # In a pipeline, float32 is what the step before gave, and the user could not act on the warning.
    may_be_passed_on = isinstance(X, np.ndarray) and X.dtype == np.float32
    if array.ndim == 3 and len(array) == 3 and image_shape is None and not may_be_passed_on:
        # Three grey images are a fair batch, and nothing in the array tells the two apart.
        warnings.warn(
            f"An array of shape {array.shape} is read as three grey images. If it is one colour image with its "
            "channels first, pass [np.moveaxis(image, 0, -1)]; if not, pass list(X) to say so.",
            stacklevel=4,
        )
    if len(array) == 0:
        raise ValueError("X is empty: at least one image is required.")
    return _as_block(array)


def resolve_shape(n_values: int, image_shape: ImageShape) -> tuple[int, ...]:
    """Return `image_shape` with its open side filled in, for rows of `n_values` values."""
    if image_shape is None:
        raise ValueError(f"A 2-D table could be one grey image or flat rows. {_WAYS_OUT}")
    known = abs(int(np.prod(image_shape)))
    shape = tuple(n_values // known if side == -1 else int(side) for side in image_shape)
    if int(np.prod(shape)) != n_values:
        raise ValueError(f"Rows of {n_values} values do not fit image_shape={tuple(image_shape)}.")
    return shape


def with_numpy_dtype(X: Any) -> Any:
    """Give a DataFrame of nullable or Arrow integers their NumPy type, which sets their pixel scale."""
    if not isinstance(X, pd.DataFrame) or all(isinstance(dtype, np.dtype) for dtype in X.dtypes):
        return X
    dtypes = {getattr(dtype, "numpy_dtype", dtype) for dtype in X.dtypes}
    return X.astype(dtypes.pop()) if len(dtypes) == 1 and not X.isna().any(axis=None) else X


def table_to_batch(table: np.ndarray, image_shape: ImageShape) -> np.ndarray:
    """View flat rows as a batch (n, H, W, C)."""
    return _as_block(table.reshape(len(table), *resolve_shape(table.shape[1], image_shape)))


def single_image(image: Any, level: Level, n_jobs: int | None = 1, *, any_channels: bool = False) -> np.ndarray:
    """Return one array, path or PIL image in canonical form (H, W, C), for functions of one image."""
    decoding = decoding_for(any_channels)
    (block,) = _canonical_blocks([as_array(image, decoding)], [image], level, None, decoding, n_jobs)
    return block[0]


def decoding_for(any_channels: bool) -> Decoding:
    """Return how to read images for a step that takes any number of channels, or only grey and RGB."""
    return _WITH_BANDS if any_channels else AS_SEEN


def alpha_of(image: Any) -> np.ndarray | None:
    """Return the opacity (H, W) of one array, path or PIL image as float32 on 0..1, or None if it has none."""
    pixels = as_array(image, Decoding(keep_alpha=True))
    if pixels.ndim != 3 or pixels.shape[2] != 4:
        return None
    return np.clip(pixels[..., 3].astype(np.float32) / white_of(pixels.dtype), 0, 1)


def label_map(item: Any) -> np.ndarray:
    """Return the labels in an array, path or PIL image: a palette's indices, or one number for each colour."""
    labels = as_array(item, Decoding(labels=True))
    if isinstance(item, _FILE_TYPES) and labels.ndim == 3:
        n_levels = white_of(labels.dtype) + 1
        return labels @ np.array([n_levels**2, n_levels, 1])
    return labels
