"""Reading the collections that are searched for copies: every page of each image, and each file once."""

import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.collection import ImageCollection, _canonical_blocks, pages_of
from skimgfund._core.scale import without_alpha

_CHECKED_ROWS = 4  # A checksum reads one row in this many, which crosses any legible mark.


def opaque(page: np.ndarray) -> np.ndarray:
    """Put a canonical page on a background, if it has alpha."""
    return without_alpha(page[np.newaxis])[0] if page.shape[2] == 4 else page


class Document(NamedTuple):
    """The pages or frames of one image, as canonical grey, RGB or RGBA. Most have one."""

    pages: list[np.ndarray]
    stored: list[np.ndarray]  # the same before any conversion

    def checksum(self) -> int:
        """Return a number that identical documents share, and others seldom."""
        total = 0
        for page in self.pages:
            total = zlib.crc32(page[::_CHECKED_ROWS].tobytes(), total)
        return total

    def equals(self, other: "Document") -> bool:
        """Tell whether every value of every page is the same."""
        return len(self.stored) == len(other.stored) and all(
            ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
            for ours, theirs in zip(self.stored, other.stored, strict=True)
        )


@dataclass
class Documents(ImageCollection):
    """A collection that reads every page. Its blocks list what `reduce` makes of each image, or why that failed."""

    skip_unreadable: bool = False
    reduce: Callable[[Document], Any] = Document.checksum

    def read(self, index: int, *, whole: bool = False) -> Document:
        """Decode one image, at its full size if `whole`."""
        item = self.items[index]
        decoding = replace(self.decoding, shrink_to=None) if whole else self.decoding
        try:
            stored = pages_of(item, decoding)
            blocks = [next(_canonical_blocks([page], [item], self.level, None, decoding, 1)) for page in stored]
        except (OSError, ValueError) as error:
            raise self.blame(index, error) from error
        return Document([block[0] for block in blocks], stored)

    def blocks(self, n_threads: int = 1) -> Iterator[tuple[int, Any]]:
        """Yield all the images as one block, for the batch runner."""
        yield 0, [self._reduced(index) for index in range(len(self))]

    def _reduced(self, index: int) -> Any:
        try:
            document = self.read(index)
        except (OSError, ValueError) as error:
            if not self.skip_unreadable or self.path(index) is None:
                raise
            return str(error)
        return self.reduce(document)


def find_files(paths: list[str | None]) -> np.ndarray:
    """Return for each image the position of the one that stands for its file: the first that is no symbolic link."""
    firsts: dict[tuple[int, int] | str, int] = {}
    files = np.arange(len(paths))
    named = [(os.path.islink(path), position, path) for position, path in enumerate(paths) if path is not None]  # noqa: PTH114
    for _, position, path in sorted(named):
        try:
            status = Path(path).stat()
        except OSError:  # Reading it will say why.
            continue
        # Some file systems give every file the number 0.
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        files[position] = firsts.setdefault(identity, position)
    return files
