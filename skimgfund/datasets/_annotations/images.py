"""Finding the image that an annotation speaks of, though the set has moved since."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from skimgfund.datasets._annotations.sheet import Sheet
from skimgfund.datasets._folder import composed, has_image_suffix, walk

IMAGE_FOLDERS = ("images", "JPEGImages", "Images", "img", "imgs")
_LEVELS_UP = 4  # of a path, in which a folder of labels may have a folder of images beside it

Index = dict[str, list[str]]  # the paths of images, under their names and under their stems


def twins(folder: Path, names: Iterable[str]) -> list[Path]:
    """Return the folders whose path differs in one of these names, as images/train does from labels/train."""
    levels = [folder, *folder.parents][:-1][:_LEVELS_UP]
    others = [level.with_name(name) / folder.relative_to(level) for level in levels for name in names]
    return [other for other in others if os.path.isdir(other)]  # noqa: PTH112 (False where it may not look)


class ImageFinder:
    """Looks for images where tools put them, listing each folder once."""

    def __init__(self, root: Path, images: Path | None) -> None:
        self._root = root
        self._images = images
        self._listings: dict[str, Index] = {}
        self._homes: dict[Path, list[Path]] = {}

    def find(self, sheets: list[Sheet]) -> list[list[str]]:
        """Return for each sheet the images that fit it best: one, unless it is missing or in doubt."""
        found = [self._under(self._homes_of(sheet.source.parent), sheet) for sheet in sheets]
        # Where its neighbours' images are in place, a namesake further off belongs to another part of the set.
        settled = {sheet.source.parent for sheet, paths in zip(sheets, found, strict=True) if paths}
        for position, sheet in enumerate(sheets):
            if not found[position] and self._images:
                found[position] = self._anywhere(sheet)
            elif not found[position] and sheet.source.parent not in settled:
                found[position] = self._further_off(sheet)
        return found

    def beside(self, paths: Iterable[str]) -> set[str]:
        """Return all the images in the folders of these."""
        folders = {os.path.dirname(path) for path in paths}  # noqa: PTH120
        return {path for folder in folders for named in self._listing(folder).values() for path in named}

    def _under(self, homes: list[Path], sheet: Sheet) -> list[str]:
        for *folders, name in map(_parts, sheet.names):
            # Of a path from another machine, only the end still holds.
            tails = [folders[start:] for start in range(len(folders) + 1)]
            places = [os.path.normpath(os.path.join(home, *tail)) for home in homes for tail in tails]  # noqa: PTH118
            if paths := _named(name, [self._listing(place) for place in places]):
                return paths
        return []

    def _further_off(self, sheet: Sheet) -> list[str]:
        paths = self._under([sheet.source.parent.parent], sheet) or self._anywhere(sheet)
        paths = paths or [name for name in sheet.names if Path(name).is_absolute() and os.path.isfile(name)][:1]  # noqa: PTH113
        # An image with such a file of its own beside it is of another set.
        return [path for path in paths if not Path(path).with_name(sheet.source.name).exists()]

    def _anywhere(self, sheet: Sheet) -> list[str]:
        for *folders, name in map(_parts, sheet.names):
            if paths := _named(name, [self._all_nearby]):
                likely = set(map(_key, [*folders, sheet.source.parent.name]))
                return [path for path in paths if _key(Path(path).parent.name) in likely] or paths
        return []

    def _homes_of(self, folder: Path) -> list[Path]:
        if folder not in self._homes:
            if self._images:
                homes = [self._images / folder.relative_to(self._root), self._images]
            else:
                inner = [folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()]
                homes = [folder, *inner, *twins(folder, IMAGE_FOLDERS)]
            self._homes[folder] = homes
        return self._homes[folder]

    def _listing(self, folder: str) -> Index:
        if folder not in self._listings:
            self._listings[folder] = _index(entries_of(folder))
        return self._listings[folder]

    @cached_property
    def _all_nearby(self) -> Index:
        """Index all that is below the root, and what is directly in the folders beside it."""
        if self._images:
            return _index(walk(str(self._images)))
        below = [path for folder in [self._root, *twins(self._root, IMAGE_FOLDERS)] for path in walk(str(folder))]
        beside = [path for folder in entries_of(str(self._root.parent)) for path in entries_of(folder)]
        return _index(dict.fromkeys(below + beside))


def entries_of(folder: str) -> list[str]:
    """List what is in a folder and not hidden, or nothing if it cannot be listed."""
    with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
        return sorted(entry.path for entry in entries if not entry.name.startswith("."))
    return []


def _parts(name: str) -> list[str]:
    return name.replace("\\", "/").split("/")


def _key(name: str) -> str:
    return composed(name).casefold()


def _index(paths: Iterable[str]) -> Index:
    index = defaultdict(list)
    for path in map(Path, filter(has_image_suffix, paths)):
        index[_key(path.name)].append(str(path))
        index[_key(path.stem)].append(str(path))
    return index


def _spellings(name: str) -> Iterator[str]:
    yield name
    if has_image_suffix(name):  # The image may have been converted.
        yield Path(name).stem


def _named(name: str, indexes: list[Index]) -> list[str]:
    """Return the images of that name in the first index with any. Case decides only between several."""
    for spelling in _spellings(name):
        for index in indexes:
            if paths := index.get(_key(spelling)):
                return [path for path in paths if spelling in (Path(path).name, Path(path).stem)] or paths
    return []
