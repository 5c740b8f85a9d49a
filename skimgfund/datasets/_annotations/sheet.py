"""What a file says about one image, whatever its format. Points are (x, y) here, as in the files."""

import contextlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from skimgfund.datasets._folder import composed

# What a file of the wrong structure raises as it is taken apart.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


class Extent(NamedTuple):
    """The edges of a box. The first pixel runs from 0 to 1."""

    left: float
    top: float
    right: float
    bottom: float

    def scaled(self, across: float, down: float) -> "Extent":
        """Return the extent with x and y multiplied."""
        return Extent(self.left * across, self.top * down, self.right * across, self.bottom * down)


class Box(NamedTuple):
    """One marked object."""

    extent: Extent
    label: str
    difficult: bool = False
    crowd: bool = False
    in_fractions: bool = False  # of the image's sides, and not in pixels


@dataclass
class Sheet:
    """The boxes of one image, and what is known of the image."""

    source: Path
    names: list[str]  # what the image may be called, the most trusted first
    size: tuple[float, float] | None = None  # (width, height), as the file states it
    is_upright: bool = False  # The tool is known to turn images by their EXIF tag, whatever size it states.
    is_tentative: bool = False  # The file may be no annotation at all.
    is_unread: bool = False  # The file is damaged. Its image must not pass for one that has no file.
    boxes: list[Box] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # one for each shape that gave no box

    @contextlib.contextmanager
    def reading(self, shape: str) -> Iterator[None]:
        """Note a fault in one shape, and go on to the next."""
        try:
            yield
        except MALFORMED as error:
            self.faults.append(f"{shape}: {cause_of(error)}")


def cause_of(error: Exception) -> str:
    """Say what is wrong with a file."""
    if isinstance(error, UnicodeError):
        return "its text is in another encoding. Save it as UTF-8, or name the encoding, as in encoding='cp1252'."
    if isinstance(error, KeyError):
        return f"it lacks {error}."
    return f"{str(error).rstrip('.')}."


def read_text(path: Path, encoding: str | None) -> str:
    """Read a file in the given encoding, or else as UTF-8, 16 or 32, with or without a byte-order mark."""
    content = path.read_bytes()
    return content.decode(encoding or json.detect_encoding(content))


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return a size, or None where a tool wrote 0 or nothing."""
    size = float(width or 0), float(height or 0)
    return size if all(0 < side < math.inf for side in size) else None


def is_set(flag: Any) -> bool:
    """Read a flag that is a number, a Boolean or the text of either."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def label_of(name: Any) -> str:
    """Return the name of a class as text."""
    label = "" if name is None else composed(str(name).strip())
    if not label:
        raise ValueError("it has no class name")
    return label


def extent_of(points: Iterable[Sequence[Any]]) -> Extent:
    """Return the least box around some points."""
    pairs = [(float(x), float(y)) for x, y in points]
    if not pairs or not all(math.isfinite(x + y) for x, y in pairs):
        raise ValueError("its coordinates are missing or not finite")
    xs, ys = zip(*pairs, strict=True)
    return Extent(min(xs), min(ys), max(xs), max(ys))


def paired(coordinates: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Return the points of x, y, x, y, ..."""
    if len(coordinates) % 2:
        raise ValueError("its polygon has an odd number of coordinates")
    return zip(coordinates[::2], coordinates[1::2], strict=True)


def around_rotated(extent: Extent, degrees: float) -> Extent:
    """Return the least box around a rectangle that is turned about its centre, as CVAT stores one."""
    if not degrees:
        return extent
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    width, height = extent.right - extent.left, extent.bottom - extent.top
    x, y = extent.left + width / 2, extent.top + height / 2
    return centered(x, y, width * cos + height * sin, width * sin + height * cos)


def centered(x: float, y: float, width: float, height: float) -> Extent:
    """Return the extent of a box with a given centre."""
    return extent_of([(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)])
