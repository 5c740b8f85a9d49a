"""From a file or a folder of annotations to images and tables of boxes."""

import codecs
import os
import warnings
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skimgfund._core.files.page import Header
from skimgfund._core.outputs import text_column
from skimgfund._core.parameters import BOOLEAN, NONE, one_of
from skimgfund._core.reading import PathLike, read_header
from skimgfund.datasets._annotations.formats import SUFFIXES, files_in, folder_of_labels, read_sheets
from skimgfund.datasets._annotations.frames import Frame, flaw_of, frames_of, upright_extents
from skimgfund.datasets._annotations.images import ImageFinder
from skimgfund.datasets._annotations.sheet import MALFORMED, Box, Sheet, cause_of
from skimgfund.datasets._annotations.yolo import YAML_SUFFIXES, YoloReader, folders_of_set
from skimgfund.datasets._folder import natural_key

_N_NAMED = 5  # files in a message
_DECIMALS = 6  # of a pixel; further ones are the noise of arithmetic


class Fault(NamedTuple):
    """Something that could not be placed."""

    source: Path
    cause: str


def load_annotations(
    path: PathLike,
    return_X_y: bool = False,
    *,
    images: PathLike | None = None,
    format: str | None = None,
    frame: Frame | None = None,
    resized: bool | None = None,
    encoding: str | None = None,
    errors: str = "raise",
) -> Any:
    """Read the boxes that a labelling tool wrote, as PASCAL VOC, COCO, YOLO or LabelMe, and find their images.

    Boxes are in the pixels of the image that `read_image` gives. A polygon, a circle or a mask gives the box around it.

    Parameters
    ----------
    path : str or path-like
        A folder, which is searched with its subfolders; one annotation file; or YOLO's ``data.yaml``.
    return_X_y : bool, default=False
        Whether to return `(data, target)` in place of a Bunch.
    images : str or path-like, optional
        The folder of the images. By default they are sought with the annotations, and in the folders beside them.
    format : {"voc", "coco", "yolo", "labelme"}, optional
        The only format to read, where a folder holds the same boxes in several.
    frame : {"upright", "stored"}, optional
        Whether the tool showed photographs turned by their EXIF tag, or as they are stored. By default the sizes that
        the files state decide. Where they cannot, it is "upright", as in today's tools.
    resized : bool, optional
        Why an image has another size than its annotation states. True says that it was resized since, and the boxes
        follow; False, that the stated size is wrong. By default they follow an image that has kept its shape.
    encoding : str, optional
        That of the files' text, such as "cp1252" or "gbk". Unicode needs none.
    errors : {"raise", "skip"}, default="raise"
        What to do about a file, an image or a shape that cannot be placed. "skip" leaves it out, with a warning.

    Returns
    -------
    Bunch
        `data` (also `paths`) holds the absolute paths of the images, in natural order. `target` holds a DataFrame for
        each, with the columns `row`, `col`, `height`, `width`, `label` (text), `difficult` and `crowd`. `target_names`
        holds the distinct labels. `skipped` is a table of the `path` and the `error` of all that was skipped.
        `unannotated` lists the images in the same folders that no file speaks of. In YOLO those show no object, and
        are in `data`; otherwise they are left out, with a warning.

    Raises
    ------
    ValueError
        If something cannot be placed, or two files describe one image. It names the files and the causes.

    See Also
    --------
    skimgfund.EigenpatchDetector : Learns from `data` and `target`.
    """
    (NONE | one_of(*SUFFIXES)).check("format", format)
    (NONE | one_of("upright", "stored")).check("frame", frame)
    (NONE | BOOLEAN).check("resized", resized)
    one_of("raise", "skip").check("errors", errors)
    codecs.lookup(encoding or "utf-8")
    path = _existing(path)
    faults: list[Fault] = []

    root, files, yolo = _sources(path, format, encoding)
    sheets = _read(files, [format] if format else list(SUFFIXES), encoding, yolo, faults)
    finder = ImageFinder(root, None if images is None else _existing(images))
    by_image, spoken_of = _pair(sheets, finder, faults)
    if not by_image and not faults:
        raise ValueError(_nothing_found(path, files))
    boxes = _place(by_image, frame, resized, faults)
    if faults and (errors == "raise" or not boxes):
        advice = " Correct the files, or pass errors='skip' to go on without these." if boxes else ""
        raise ValueError(f"{_listed(faults)}\nNothing was loaded.{advice}")
    if faults:
        warnings.warn(f"{_listed(faults)}\nThese are left out; the Bunch's `skipped` lists them all.", stacklevel=2)

    unannotated = set() if files == [path] else finder.beside(by_image) - spoken_of
    boxes |= {image: [] for image in _without_objects(unannotated, by_image)}

    data = _in_order(boxes)
    target = _tables([boxes[image] for image in data])
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        paths=data,
        target=target,
        target_names=np.unique([box.label for each in boxes.values() for box in each]).astype(str),
        unannotated=_in_order(unannotated),
        skipped=pd.DataFrame(
            {"path": text_column(str(f.source) for f in faults), "error": text_column(f.cause for f in faults)}
        ),
    )


def _existing(path: PathLike) -> Path:
    absolute = Path(os.path.normpath(Path(path).expanduser().absolute()))
    absolute.stat()
    return absolute


def _sources(path: Path, format: str | None, encoding: str | None) -> tuple[Path, list[Path], YoloReader]:
    """Return the folder of the annotations, the files to try, and a reader that knows where class names are."""
    if path.is_dir():
        root = folder_of_labels(path)
        return root, files_in(root, [format] if format else list(SUFFIXES)), YoloReader(root, encoding)
    if path.suffix.lower() in YAML_SUFFIXES:
        folders = list(map(_existing, folders_of_set(path, encoding)))
        files = dict.fromkeys(file for folder in folders for file in files_in(folder, ["yolo"]))
        root = Path(os.path.commonpath(folders))
        return root, list(files), YoloReader(root, encoding, description=path)
    return path.parent, [path], YoloReader(path.parent, encoding)


def _read(
    files: list[Path], formats: list[str], encoding: str | None, yolo: YoloReader, faults: list[Fault]
) -> list[Sheet]:
    sheets: list[Sheet] = []
    for file in files:
        try:
            sheets += read_sheets(file, formats, encoding, yolo)
        except (*MALFORMED, OSError) as error:
            faults.append(Fault(file, cause_of(error)))
            sheets.append(Sheet(file, [file.stem], is_tentative=True, is_unread=True))
    # A text file with no line of YOLO is a caption or a note, if the boxes are in another format.
    suffixes = {sheet.source.suffix.lower() for sheet in sheets if not sheet.is_tentative}
    if suffixes and SUFFIXES["yolo"] not in suffixes:
        return [sheet for sheet in sheets if not sheet.is_tentative or sheet.is_unread]
    return sheets


def _pair(sheets: list[Sheet], finder: ImageFinder, faults: list[Fault]) -> tuple[dict[str, Sheet], set[str]]:
    """Return the sheet of each image, and all the images that any file may mean."""
    by_image: dict[str, Sheet] = {}
    spoken_of: set[str] = set()
    for sheet, found in zip(sheets, finder.find(sheets), strict=True):
        spoken_of.update(found)
        if sheet.is_unread or (sheet.is_tentative and not found):
            continue
        faults += [Fault(sheet.source, cause) for cause in sheet.faults]
        if len(found) == 1:
            first = by_image.setdefault(found[0], sheet)
            if first is not sheet:
                raise ValueError(
                    f"{found[0]} is described twice, by {first.source} and by {sheet.source}. Pass the one file or "
                    f"subfolder that you mean, choose a `format` among {list(SUFFIXES)}, or remove the stale one."
                )
        elif found:
            cause = f"its image may be {' or '.join(found[:_N_NAMED])}. Move the others, or pass a folder as `images`."
            faults.append(Fault(sheet.source, cause))
        elif sheet.names:
            name = PureWindowsPath(next(filter(None, sheet.names))).name
            faults.append(Fault(sheet.source, f"found no image {name!r}. If it is elsewhere, pass that as `images`."))
    return by_image, spoken_of


def _place(
    by_image: dict[str, Sheet], frame: Frame | None, resized: bool | None, faults: list[Fault]
) -> dict[str, list[Box]]:
    """Return the boxes of each image in its upright pixels. An image that loses all its shapes is left out."""
    headers: dict[str, Header] = {}
    for image, sheet in by_image.items():
        try:
            headers[image] = read_header(image)
        except OSError as error:
            faults.append(Fault(sheet.source, cause_of(error)))
    sheets = [by_image[image] for image in headers]
    frames = [frame] * len(sheets) if frame else frames_of(sheets, list(headers.values()))

    placed = {}
    for (image, header), sheet, drawn_in in zip(headers.items(), sheets, frames, strict=True):
        try:
            extents = upright_extents(sheet, header, drawn_in, resized)
        except ValueError as error:
            faults.append(Fault(sheet.source, f"for {image}, {cause_of(error)}"))
            continue
        kept = []
        for box, extent in zip(sheet.boxes, extents, strict=True):
            if flaw := flaw_of(extent, header):
                where = f"x = {extent.left:g}, y = {extent.top:g}"
                faults.append(Fault(sheet.source, f"the {box.label!r} at {where} {flaw} {Path(image).name}."))
            else:
                kept.append(box._replace(extent=extent))
        if kept or not (sheet.boxes or sheet.faults):
            placed[image] = kept
    return placed


def _without_objects(unannotated: set[str], by_image: dict[str, Sheet]) -> set[str]:
    """Return the images that show nothing. YOLO needs no file for those; elsewhere they may await their labels."""
    if not unannotated:
        return set()
    lacking = f"{len(unannotated)} image(s) have no annotation, such as {min(unannotated)}; see `unannotated`."
    if any(sheet.source.suffix.lower() != SUFFIXES["yolo"] for sheet in by_image.values()):
        advice = "They are left out. If they show no object, they can serve as a detector's `background`."
        warnings.warn(f"{lacking} {advice}", stacklevel=3)
        return set()
    if len(unannotated) > len(by_image):
        advice = "That is most of them. In YOLO they show no object, so move any that still await their labels."
        warnings.warn(f"{lacking} {advice}", stacklevel=3)
    return unannotated


def _tables(boxes: list[list[Box]]) -> list[pd.DataFrame]:
    """Cut each image's table from one, which is faster than making each, and gives empty ones the same types."""
    flat = [box for each in boxes for box in each]
    left, top, right, bottom = np.array([box.extent for box in flat], float).reshape(-1, 4).T
    whole = pd.DataFrame({"row": top, "col": left, "height": bottom - top, "width": right - left}).round(_DECIMALS)
    whole["label"] = pd.Series([box.label for box in flat], dtype=str)
    whole["difficult"] = np.array([box.difficult for box in flat], bool)
    whole["crowd"] = np.array([box.crowd for box in flat], bool)
    ends = np.cumsum([len(each) for each in boxes])
    return [whole.iloc[end - len(each) : end].reset_index(drop=True) for each, end in zip(boxes, ends, strict=True)]


def _in_order(paths: Iterable[str]) -> np.ndarray:
    return np.array(sorted(paths, key=lambda path: list(map(natural_key, Path(path).parts))), dtype=object)


def _listed(faults: list[Fault]) -> str:
    lines = [f"{len(faults)} fault(s) in the annotations:", *(f"  {f.source}: {f.cause}" for f in faults[:_N_NAMED])]
    return "\n".join(lines + [f"  and {len(faults) - _N_NAMED} more."] * (len(faults) > _N_NAMED))


def _nothing_found(path: Path, files: list[Path]) -> str:
    tried = f" Tried {', '.join(file.name for file in files[:_N_NAMED])}." if files and files != [path] else ""
    return (
        f"Found no annotations as PASCAL VOC, COCO, YOLO or LabelMe in {path}.{tried} "
        "Pass the folder of the whole set, or export the set in one of these formats."
    )
