"""YOLO: a text file for each image, with a line for each object. The names of the classes are in another file."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from skimgfund.datasets._annotations.images import entries_of, twins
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
# The first is labelImg's and Label Studio's, the second darknet's and CVAT's, and the third Roboflow's.
_NAME_LISTS = re.compile(r"classes\.txt|.*\.names|.*\.labels", re.IGNORECASE)
_LEVELS_UP = 3  # from labels/train/day1 to the top of a set
_LARGEST_FRACTION = 1.5  # An object may overhang its image. Larger numbers are pixels.
_N_QUOTED = 80  # characters of a line, in a message
_LABEL_LINE = re.compile(r"^[ \t]*\d[\d.]*(?:[ \t]+[-+.\d][-+.,\deE]*){4,}\s*$")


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
        if _NAME_LISTS.fullmatch(path.name):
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
                    raise ValueError(f"{sources} name the classes differently. Pass the YAML file, or remove one")
                return found[0]
        return Classes()

    def _classes_in(self, folder: Path) -> list[Classes]:
        paths = [self._description] if self._description else _name_files(folder)
        found = [_read_classes(path, self._encoding) for path in paths]
        return [classes for classes in found if classes.names]


def folders_of_set(path: Path, encoding: str | None) -> list[Path]:
    """Return the folders of labels that a YAML file points to, or its whole set's if it lists images one by one."""
    try:
        content = _read_yaml(path, encoding)
        stated = path.parent / Path(content.get("path") or ".").expanduser()
        splits = [content[name] for name in ("train", "val", "test") if content.get(name)]
        entries = [entry for split in splits for entry in ([split] if isinstance(split, str) else split)]
        # A set that was copied with its description is nearer than the original.
        is_near = (path.parent / "labels").is_dir() or not stated.is_dir()
        top = path.parent if is_near else stated
        found = [folder for entry in entries if (folder := _folder_meant(entry, top))]
    except MALFORMED as error:
        raise ValueError(f"Cannot read {path}: {cause_of(error)}") from error
    if not found or len(found) < len(entries):
        return [top]
    return [next(iter(twins(folder, ["labels"])), folder) if "images" in folder.parts else folder for folder in found]


def _folder_meant(entry: str, top: Path) -> Path | None:
    """Follow as much of a path's end as holds. Roboflow writes ../train/images for train/images."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", "..")]
    candidates = [*(top.joinpath(*parts[start:]) for start in range(len(parts))), top / entry]
    return next(filter(Path.is_dir, candidates), None)


def _name_files(folder: Path) -> list[Path]:
    """List the files that may name the classes, with YAML first since it may also describe keypoints."""
    paths = list(map(Path, entries_of(str(folder))))
    descriptions = [path for path in paths if path.suffix.lower() in YAML_SUFFIXES]
    return descriptions + [path for path in paths if _NAME_LISTS.fullmatch(path.name)]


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
            f"expected numbers with decimal points, between spaces; got {' '.join(fields)[:_N_QUOTED]!r}"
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
