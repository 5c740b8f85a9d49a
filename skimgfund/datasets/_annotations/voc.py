"""PASCAL VOC: an XML file for each image. The XML of MIT's LabelMe differs only in a few tags, and is read too."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from skimgfund.datasets._annotations.sheet import (
    Box,
    Extent,
    Sheet,
    around_rotated,
    extent_of,
    is_set,
    label_of,
    read_text,
    stated_size,
)


def read_voc(path: Path, encoding: str | None) -> list[Sheet]:
    """Return the file's one sheet, or none if it is XML of another kind."""
    try:
        # Given bytes, the parser follows the encoding that the file declares.
        root = ElementTree.fromstring(read_text(path, encoding) if encoding else path.read_bytes())
    except UnicodeError:
        raise
    except (ElementTree.ParseError, ValueError) as error:
        raise ValueError(f"it is not valid XML ({error}). If it is not in UTF-8, pass its `encoding`") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # without any namespace
    if root.tag == "annotations":
        raise ValueError("it is in CVAT's own format. Export the task as COCO, PASCAL VOC or YOLO")
    if root.tag != "annotation":
        return []

    width = _text(root, "size/width") or _text(root, "imagesize/ncols")
    height = _text(root, "size/height") or _text(root, "imagesize/nrows")
    sheet = Sheet(path, _image_names(root, path), stated_size(width, height))
    # The <part>s of an object, such as a person's hands, have boxes too, but are not objects.
    for number, element in enumerate(root.findall("object") + root.findall("objects/object"), 1):
        if not is_set(_text(element, "deleted")):
            with sheet.reading(f"object {number}"):
                label = label_of(_text(element, "name"))
                sheet.boxes.append(Box(_extent(element), label, difficult=is_set(_text(element, "difficult"))))
    return [sheet]


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _image_names(root: Element, path: Path) -> list[str]:
    """Put the file's own name first. VOC's tools pair files by name, so the tags go stale unnoticed."""
    filename = _text(root, "filename")
    stated = [filename, f"{_text(root, 'folder')}/{filename}", _text(root, "path")]
    agreeing = [name for name in stated if PureWindowsPath(name).stem == path.stem]
    return [*agreeing, path.stem, *(name for name in stated if name not in agreeing)]


def _extent(element: Element) -> Extent:
    box = element.find("bndbox")
    if box is None:
        points = [(_text(point, "x"), _text(point, "y")) for point in element.findall("polygon/pt")]
        if not points:
            raise ValueError("it has neither a <bndbox> nor a <polygon>")
        return extent_of(points)

    corners = {child.tag: child.text for child in box if child.text}
    left, top, right, bottom = extent_of([(corners["xmin"], corners["ymin"]), (corners["xmax"], corners["ymax"])])
    # VOC counts pixels from 1, and includes the last. Some tools write 0 for the image's edge.
    extent = Extent(left - min(max(left, 0), 1), top - min(max(top, 0), 1), right, bottom)
    return around_rotated(extent, float(_text(element, "attributes/attribute[name='rotation']/value") or 0))
