"""The shapes in which results go back to the user."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.limits import check_output_size

OUTPUT_REMEDY = "Pass fewer images at a time, or ask for a smaller output."


class Stack:
    """Gathers blocks of results straight into one array, for as long as their shapes agree."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._array: np.ndarray | None = None
        self._others: dict[int, np.ndarray] = {}
        self._placed: list[slice] = []

    def put(self, start: int, block: np.ndarray) -> None:
        """Take the results from position `start` on."""
        if len(block) == self._length:
            self._array = block
            return
        if self._array is None:
            shape = (self._length, *block.shape[1:])
            check_output_size(shape, block.itemsize, "The result", OUTPUT_REMEDY)
            self._array = np.empty(shape, block.dtype)
        if block.shape[1:] == self._array.shape[1:] and block.dtype == self._array.dtype:
            self._placed.append(slice(start, start + len(block)))
            self._array[self._placed[-1]] = block
        else:
            self._others.update(enumerate(block, start))

    def result(self) -> np.ndarray:
        """Return one array if all results agree in shape and type, else a 1-D object array."""
        assert self._array is not None
        if not self._others:
            return self._array
        items = dict(self._others)
        for span in self._placed:
            items.update(enumerate(self._array[span].copy(), span.start))
        return object_array(items[position] for position in range(self._length))


def object_array(items: Iterable[Any]) -> np.ndarray:
    """Return a 1-D array with one item in each element, whatever their shapes."""
    return np.fromiter(items, dtype=object)


def text_column(values: Iterable[str | None]) -> pd.Series:
    """Return paths as a column of Python strings. Arrow's strings refuse a file name that is not valid UTF-8."""
    return pd.Series(object_array(values), dtype=object)


def without_gray_axis(images: np.ndarray) -> np.ndarray:
    """Drop the channel axis of grey images, as users expect."""
    return images[..., 0] if images.shape[-1] == 1 else images


def like_input(images: np.ndarray, X: Any) -> Any:
    """Return images as a Series with the index of `X` if that is a pandas object."""
    if isinstance(X, pd.Series | pd.DataFrame):
        return pd.Series(object_array(images), index=X.index, name="image")
    return images


@lru_cache(maxsize=64)
def _headings(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def table_of(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return new arrays as the columns of a table, without copying them."""
    # pandas takes as long to make an index of names as to build the rest.
    table = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
    table.columns = _headings(tuple(columns)).copy(deep=True)
    return table


def image_table(records: Sequence[np.ndarray], columns: Mapping[str, type]) -> pd.DataFrame:
    """Join one array (rows, columns) for each image into a table whose `image` column is its position."""
    table = {"image": np.repeat(np.arange(len(records)), [len(rows) for rows in records])}
    for (name, dtype), values in zip(columns.items(), np.concatenate(records).T, strict=True):
        table[name] = values.astype(dtype)
    return table_of(table)
