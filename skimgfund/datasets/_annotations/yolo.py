"""YOLO: a text file for each image, with a line for each object. The names of the classes are in another file."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from skimgfund.datasets._annotations.sheet import (
    MALFORMED,
    Box,
    Extent,
    Sheet,
    cause_of,
    centered,
    extent_of,
    label_of,
    paired,
    read_text,
)

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "*.names", "*.labels")  # of labelImg and Label Studio; darknet and CVAT; Roboflow
_LEVELS_UP = 3  # from labels/train/day1 to the top of a set
_LARGEST_FRACTION = 1.5  # An object may overhang its image. Larger numbers are pixels.
_LABEL_LINE = re.compile(r"^[ \t]*\d[\d.]*(?:[ \t]+[-+.\d][-+.,\deE]*){4,}\s*$", re.MULTILINE)


class Classes(NamedTuple):
    """What a set says about its label files."""

    source: Path | None = None
    names: dict[int, str] | None = None
    n_keypoint_values: int = 0  # after the box, in a set of poses


class YoloReader:
    """Reads label files, each with the class names that lie nearest to it."""

    def __init__(self, root: Path, encoding: str | None, description: Path | None = None) -> None:
        self._root = root
        self._encoding = encoding
        self._description = description
        self._by_folder: dict[Path, list[Classes]] = {}

    def read(self, path: Path) -> list[Sheet]:
        """Return the file's one sheet. It is tentative if the text might as well be a note or a list."""
        if path.name.lower() in _NAME_LISTS:
            return []
        sheet = Sheet(path, [path.stem], is_tentative=True)
        with sheet.reading("the file"):
            lines = read_text(path, self._encoding).splitlines()
            sheet.is_tentative = not any(map(_LABEL_LINE.match, lines))
        if sheet.faults:
            return [sheet]
        classes = Classes() if sheet.is_tentative else self._classes_for(path)
        for number, line in enumerate(lines, 1):
            if fields := line.partition("#")[0].split():
                with sheet.reading(f"line {number}"):
                    sheet.boxes.append(_box(fields, classes))
        return [sheet]

    def _classes_for(self, path: Path) -> Classes:
        n_inside = len(path.parts) - len(self._root.parts)
        for folder in path.parents[: max(n_inside, _LEVELS_UP + 1)]:
            if folder not in self._by_folder:
                self._by_folder[folder] = self._classes_in(folder)
            if found := self._by_folder[folder]:
                if any(other.names != found[0].names for other in found):
                    sources = " and ".join(str(each.source) for each in found)
                    raise ValueError(f"{sources} name the classes differently. Pass the YAML file, or remove the stale")
                return found[0]
        return Classes()

    def _classes_in(self, folder: Path) -> list[Classes]:
        patterns = [f"*{suffix}" for suffix in YAML_SUFFIXES] + list(_NAME_LISTS)
        paths = [path for pattern in patterns for path in sorted(folder.glob(pattern)) if not path.name.startswith(".")]
        found = [_read_classes(path, self._encoding) for path in ([self._description] if self._description else paths)]
        return [classes for classes in found if classes.names]


def folder_of_set(path: Path, encoding: str | None) -> Path:
    """Return the folder that a YAML file describes: its `path` if that is on this machine, or else its own."""
    try:
        stated = _read_yaml(path, encoding).get("path") or "."
    except MALFORMED as error:
        raise ValueError(f"Cannot read {path}: {cause_of(error)}") from error
    folder = path.parent / Path(stated).expanduser()
    # A set that was copied with its description is nearer than the original.
    return folder if folder.is_dir() and not (path.parent / "labels").is_dir() else path.parent


def _read_yaml(path: Path, encoding: str | None) -> dict[str, Any]:
    import yaml  # Most programs need none of it.

    try:
        # This loader makes nothing but text, so that classes such as "no" and "010" keep their names.
        content = yaml.load(read_text(path, encoding), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML ({' '.join(str(error).split())})") from error
    return content if isinstance(content, dict) else {}


def _read_classes(path: Path, encoding: str | None) -> Classes:
    try:
        if path.suffix.lower() not in YAML_SUFFIXES:
            return Classes(path, dict(enumerate(map(str.strip, read_text(path, encoding).rstrip().splitlines()))))
        content = _read_yaml(path, encoding)
        names = content.get("names") or []
        if isinstance(names, str):
            raise ValueError("its `names` must be a list, or map numbers to names")
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        n_keypoints, n_values = map(int, content.get("kpt_shape") or (0, 0))
        return Classes(path, {int(number): name for number, name in numbered}, n_keypoints * n_values)
    except MALFORMED as error:
        raise ValueError(f"its class names are sought in {path}, but {cause_of(error)}") from error


def _box(fields: list[str], classes: Classes) -> Box:
    try:
        number, *values = map(float, fields)
    except ValueError:
        raise ValueError(
            f"expected numbers with decimal points, between spaces; got {' '.join(fields[:5])!r}"
        ) from None
    if number < 0 or not number.is_integer():
        raise ValueError(f"its class {fields[0]} is not a whole number from 0 up")
    if classes.names and number not in classes.names:
        raise ValueError(f"{classes.source} has no name for class {number:.0f}; it counts from 0")
    extent = _extent(values, classes.n_keypoint_values)
    if max(map(abs, extent)) > _LARGEST_FRACTION:
        raise ValueError("its coordinates are not fractions of the image's width and height")
    return Box(extent, label_of(classes.names[int(number)] if classes.names else int(number)), in_fractions=True)


def _extent(values: list[float], n_keypoint_values: int) -> Extent:
    # A box may be followed by a confidence or a track's number.
    is_box = len(values) in (4, 5, 4 + n_keypoint_values, 5 + n_keypoint_values)
    visibilities = set(values[6::3])  # of a pose's keypoints, where 2 is "seen" and cannot be a fraction
    if is_box or (len(values) % 3 == 1 and 2 in visibilities and visibilities <= {0, 1, 2}):
        return centered(*values[:4])
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"its {len(values)} coordinates are no box or polygon. Poses need `kpt_shape` in data.yaml")
    return extent_of(paired(values))
