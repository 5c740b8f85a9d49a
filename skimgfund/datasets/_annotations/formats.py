"""Which files of a folder are annotations, and in which format."""

import json
from pathlib import Path

from skimgfund.datasets._annotations.coco import is_coco, read_coco
from skimgfund.datasets._annotations.images import IMAGE_FOLDERS, twins
from skimgfund.datasets._annotations.labelme import is_labelme, read_labelme
from skimgfund.datasets._annotations.sheet import Sheet, read_text
from skimgfund.datasets._annotations.voc import read_voc
from skimgfund.datasets._annotations.yolo import YoloReader
from skimgfund.datasets._folder import walk

SUFFIXES = {"voc": ".xml", "coco": ".json", "yolo": ".txt", "labelme": ".json"}
_LABEL_FOLDERS = ("labels", "Annotations", "annotations")


def folder_of_labels(folder: Path) -> Path:
    """Return the folder itself, or its twin if it is the images' half of a set, as images/train is."""
    if set(IMAGE_FOLDERS) & set(folder.parts[-2:]) and not files_in(folder, list(SUFFIXES)):
        return next(iter(twins(folder, _LABEL_FOLDERS)), folder)
    return folder


def files_in(folder: Path, formats: list[str]) -> list[Path]:
    """List the files, at any depth, that may be in one of the formats."""
    suffixes = tuple(SUFFIXES[name] for name in formats)
    return [Path(path) for path in walk(str(folder)) if path.lower().endswith(suffixes)]


def read_sheets(path: Path, formats: list[str], encoding: str | None, yolo: YoloReader) -> list[Sheet]:
    """Return the sheets of a file, or none if it is in none of the formats."""
    suffix = path.suffix.lower()
    if suffix == ".xml" and "voc" in formats:
        return read_voc(path, encoding)
    if suffix == ".txt" and "yolo" in formats:
        return yolo.read(path)
    if suffix == ".json":
        try:
            content = json.loads(read_text(path, encoding))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON ({error})") from error
        if is_coco(content) and "coco" in formats:
            return read_coco(path, content)
        if is_labelme(content) and "labelme" in formats:
            return read_labelme(path, content)
    return []
