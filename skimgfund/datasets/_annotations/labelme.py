"""LabelMe: a JSON file of shapes for each image."""

import math
from pathlib import Path
from typing import Any

from skimgfund.datasets._annotations.sheet import Box, Extent, Sheet, centered, extent_of, is_set, label_of, stated_size

_KEYPOINTS = ("point", "points")


def is_labelme(content: Any) -> bool:
    """Tell LabelMe from other JSON."""
    return isinstance(content, dict) and "shapes" in content


def read_labelme(path: Path, content: dict[str, Any]) -> list[Sheet]:
    """Return the file's one sheet. Shapes with one label and one `group_id` are the pieces of one object."""
    size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
    sheet = Sheet(path, [content.get("imagePath") or "", path.stem], size)
    shapes = content["shapes"] or []
    outlined = {shape.get("group_id") for shape in shapes if shape.get("shape_type") not in _KEYPOINTS} - {None}
    objects: dict[Any, Box] = {}
    for number, shape in enumerate(shapes, 1):
        group = shape.get("group_id")
        if shape.get("shape_type") in _KEYPOINTS and group in outlined:
            continue  # a keypoint of an object that has its box
        with sheet.reading(f"shape {number}"):
            box = _box(shape)
            key = number if group is None else (box.label, group)
            if key in objects:
                box = box._replace(extent=_union(objects[key].extent, box.extent))
            objects[key] = box
    sheet.boxes = list(objects.values())
    return [sheet]


def _box(shape: dict[str, Any]) -> Box:
    label = label_of(shape["label"])
    flags = shape | (shape.get("flags") or {})  # X-AnyLabeling puts `difficult` beside the flags.
    difficult = is_set(flags.get("difficult")) or label == "__ignore__"
    return Box(_extent(shape), label, difficult, crowd=is_set(flags.get("iscrowd")) or is_set(flags.get("crowd")))


def _extent(shape: dict[str, Any]) -> Extent:
    kind, points = shape.get("shape_type"), shape["points"]
    if kind in _KEYPOINTS:
        raise ValueError("it is a point, which has no box")
    if kind == "circle":
        center, on_rim = points
        diameter = 2 * math.dist(center, on_rim)
        return centered(center[0], center[1], diameter, diameter)
    extent = extent_of(points)
    if kind == "mask":  # Its points are its first and last pixels.
        return extent._replace(right=extent.right + 1, bottom=extent.bottom + 1)
    return extent


def _union(first: Extent, second: Extent) -> Extent:
    return extent_of([first[:2], first[2:], second[:2], second[2:]])
