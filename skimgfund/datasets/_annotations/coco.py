"""COCO: one JSON file for many images."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from skimgfund.datasets._annotations.sheet import (
    Box,
    Extent,
    Sheet,
    around_rotated,
    extent_of,
    is_set,
    label_of,
    paired,
    stated_size,
)


def is_coco(content: Any) -> bool:
    """Tell COCO from other JSON."""
    return isinstance(content, dict) and "images" in content and ("annotations" in content or "categories" in content)


def read_coco(path: Path, content: dict[str, Any]) -> list[Sheet]:
    """Return a sheet for each image, and one with no name for any annotations of images that are not listed."""
    info = content.get("info")
    is_label_studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    sheets = {str(image["id"]): _empty_sheet(path, image, is_label_studio) for image in content["images"]}
    if len(sheets) < len(content["images"]):
        raise ValueError("several of its images have one id, so their boxes cannot be told apart")
    classes = {str(category["id"]): category["name"] for category in content.get("categories") or []}

    strays = Sheet(path, [])
    for number, annotation in enumerate(content.get("annotations") or [], 1):
        sheet = sheets.get(str(annotation.get("image_id")), strays)
        for entry in annotation.get("segments_info", [annotation]):  # Panoptic files group them by image.
            with sheet.reading(f"annotation {entry.get('id', number)}"):
                if sheet is strays:
                    raise ValueError(f"its image_id {annotation['image_id']!r} is not among the images")
                box = _box(entry, classes)
                # Label Studio multiplies a polygon's fractions by the size that it states, even if that is swapped.
                if is_label_studio and entry.get("segmentation") and sheet.size:
                    width, height = sheet.size
                    box = box._replace(extent=box.extent.scaled(1 / width, 1 / height), in_fractions=True)
                sheet.boxes.append(box)
    return [*sheets.values(), *([strays] if strays.faults else [])]


def _empty_sheet(path: Path, image: dict[str, Any], is_upright: bool) -> Sheet:
    name = image["coco_url"] if "coco_url" in image and "file_name" not in image else image["file_name"]
    subset = path.stem.rpartition("_")[2]  # The images of instances_val2017.json are in val2017.
    names = [f"{subset}/{name}", f"{subset}/{unquote(name)}", name]
    return Sheet(path, names, stated_size(image.get("width"), image.get("height")), is_upright)


def _box(entry: dict[str, Any], classes: dict[str, Any]) -> Box:
    category = str(entry["category_id"])
    if classes and category not in classes:
        raise ValueError(f"its category_id {category} is not among the categories")
    label = label_of(classes.get(category, category))
    return Box(_extent(entry), label, difficult=is_set(entry.get("ignore")), crowd=is_set(entry.get("iscrowd")))


def _extent(entry: dict[str, Any]) -> Extent:
    bbox, outline = entry.get("bbox") or [], entry.get("segmentation")
    if any(bbox):
        if len(bbox) != 4:
            raise ValueError(f"its bbox {bbox} is not [x, y, width, height]")
        x, y, width, height = map(float, bbox)
        attributes = entry.get("attributes")
        degrees = attributes.get("rotation", 0) if isinstance(attributes, dict) else 0
        return around_rotated(extent_of([(x, y), (x + width, y + height)]), float(degrees))
    if not outline:
        raise ValueError("it has neither a bbox nor a segmentation")
    if isinstance(outline, dict):
        return _extent_of_runs(outline["counts"], height=outline["size"][0])
    polygons = outline if isinstance(outline[0], list) else [outline]
    return extent_of(point for polygon in polygons for point in paired(polygon))


def _extent_of_runs(counts: str | list[int], height: int) -> Extent:
    """Return the box of a run-length mask. Runs go down the columns, and are in turn outside and inside it."""
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    lengths, ends = runs[1::2], runs.cumsum()[1::2]
    lengths, ends = lengths[lengths > 0], ends[lengths > 0]
    if not len(lengths) or height < 1:
        raise ValueError("its mask is empty")
    first_cols, first_rows = np.divmod(ends - lengths, height)
    last_cols, last_rows = np.divmod(ends - 1, height)
    # A run that passes into the next column touches both the bottom and the top.
    top, bottom = (0, height) if (last_cols > first_cols).any() else (first_rows.min(), last_rows.max() + 1)
    return extent_of([(first_cols[0], top), (last_cols[-1] + 1, bottom)])


def _unpacked(text: str) -> list[int]:
    """Decode compressed runs: signed numbers of five bits a character, the lowest first, with a sixth for "more"."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - ord("0")
        value |= (code & 0b11111) << shift
        shift += 5
        if not code & 0b100000:
            if code & 0b10000:
                value -= 1 << shift
            # From the fourth on, a run is stored as its difference from the last of its kind.
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
