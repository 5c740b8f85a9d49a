"""From the frame in which boxes were drawn to the one that `read_image` gives."""

import math
from typing import Literal

from skimgfund._core.files.page import ORIENTATIONS, Header
from skimgfund.datasets._annotations.sheet import Extent, Sheet

Frame = Literal["upright", "stored"]  # whether the tool turned the image by its EXIF tag, or did not
Size = tuple[float, float]  # (width, height)

_SLACK = 2  # pixels by which rounding, or counting from 1, takes a box past an edge


def frames_of(sheets: list[Sheet], headers: list[Header]) -> list[Frame]:
    """Return the frame of each sheet. One that does not show its own follows the others, or else today's tools."""
    shown = list(map(_frame_shown, sheets, headers))
    # Some converters state the stored size for upright boxes. Those then tend to fit it only if it is swapped.
    as_stored = [
        (sheet, sheet.size) for sheet, own in zip(sheets, shown, strict=True) if sheet.size and own == "stored"
    ]
    if sum(_fits(sheet, size[::-1]) - _fits(sheet, size) for sheet, size in as_stored) > 0:
        return ["upright"] * len(sheets)
    usual: Frame = "stored" if set(shown) - {None} == {"stored"} else "upright"
    return [own or ("upright" if sheet.is_upright else usual) for sheet, own in zip(sheets, shown, strict=True)]


def upright_extents(sheet: Sheet, header: Header, frame: Frame, resized: bool | None) -> list[Extent]:
    """Return the sheet's boxes in the pixels of the upright image."""
    stored, upright = _sizes(header)
    width, height = size = stored if frame == "stored" else upright
    stated = sheet.size if sheet.size and (resized or resized is None) else size
    if stored != upright and not _same_shape(stated, size) and _same_shape(stated[::-1], size):
        stated = stated[::-1]  # The size is that of the other frame.
    is_rounding = math.dist(stated, size) <= _SLACK
    is_plain_copy = _same_shape(stated, size) and (_fits(sheet, stated) or not _fits(sheet, size) or is_rounding)
    if sheet.boxes and resized is None and not is_plain_copy:
        raise ValueError(
            f"it states {stated[0]:g} x {stated[1]:g} pixels, but the image has {width:g} x {height:g}. Pass "
            "resized=True if the image was stretched since, or resized=False if the stated size is wrong. If it was "
            "cropped or turned, use the original"
        )
    from_pixels = (width / stated[0], height / stated[1])
    extents = [box.extent.scaled(*(size if box.in_fractions else from_pixels)) for box in sheet.boxes]
    return [_turned(extent, header) for extent in extents] if frame == "stored" else extents


def flaw_of(extent: Extent, header: Header) -> str | None:
    """Say why a box marks nothing in its image, if that is so."""
    height, width = header.shape
    if extent.right <= extent.left or extent.bottom <= extent.top:
        return "has no area, in"
    if extent.right <= 0 or extent.bottom <= 0 or extent.left >= width or extent.top >= height:
        return f"lies outside the {width} x {height} pixels of"
    return None


def _frame_shown(sheet: Sheet, header: Header) -> Frame | None:
    """Tell the frame by the size that is stated, which is possible only for an oblong image with a quarter turn."""
    if sheet.size is None or sheet.is_upright:
        return None
    is_stored, is_upright = (_same_shape(sheet.size, size) for size in _sizes(header))
    if is_stored == is_upright:
        return None
    return "stored" if is_stored else "upright"


def _sizes(header: Header) -> tuple[Size, Size]:
    return header.stored_shape[::-1], header.shape[::-1]


def _same_shape(first: Size, second: Size) -> bool:
    """Tell whether one size is a multiple of the other, but for rounding each side of the smaller to whole pixels."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(sum(first), sum(second))


def _fits(sheet: Sheet, size: Size) -> bool:
    return all(box.extent.right <= size[0] + _SLACK and box.extent.bottom <= size[1] + _SLACK for box in sheet.boxes)


def _turned(extent: Extent, header: Header) -> Extent:
    swap, row_step, col_step = ORIENTATIONS.get(header.orientation, (False, 1, 1))
    height, width = header.shape
    left, top, right, bottom = Extent(extent.top, extent.left, extent.bottom, extent.right) if swap else extent
    if row_step < 0:
        top, bottom = height - bottom, height - top
    if col_step < 0:
        left, right = width - right, width - left
    return Extent(left, top, right, bottom)
