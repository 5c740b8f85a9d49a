"""Finding the images in a folder, and their labels."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.utils import Bunch
from tqdm import tqdm

from skimgfund._core.collection import decoding_for
from skimgfund._core.files.pillow import HEIF_SUFFIXES, is_heif, reads_heif
from skimgfund._core.outputs import text_column
from skimgfund._core.parameters import check_parameters
from skimgfund._core.reading import CAMERA_RAW, PathLike, UnreadableImageError, decode_file, is_tiff
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.datasets._classes import top_folders

Label = str | re.Pattern[str] | Callable[[Path], Any] | None

# Pictures that Pillow reads only with a plugin, if at all. They are named, never passed over.
_NEED_A_PLUGIN = frozenset({".avif", ".dcm", ".exr", ".hdr", ".jxl", ".jxr", *HEIF_SUFFIXES, *CAMERA_RAW})
# Pillow knows these formats by name or by their first bytes, but they are documents, data or video.
_NOT_PICTURES = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "PDF", "WMF"})
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"})


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sort names so that 2 comes before 10."""
    pieces = re.split(r"(\d+)", unicodedata.normalize("NFD", name).casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the files at any depth in natural order, without hidden ones and the system's."""
    real = os.path.realpath(folder)
    if real in above:
        return  # a link back to a parent
    with os.scandir(folder) as entries:
        listed = sorted(entries, key=lambda entry: natural_key(entry.name))
    for entry in listed:
        if entry.name.startswith(".") or entry.name in _SYSTEM_NAMES:
            continue
        if entry.is_dir():
            yield from walk(entry.path, (*above, real))
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is to be named when read
            yield entry.path


def _opens_as_picture(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            return is_tiff(file) or Image.open(file).format not in _NOT_PICTURES
    except (Image.DecompressionBombError, PermissionError):
        return True
    except (OSError, ValueError):
        return False


def _is_heif(path: str) -> bool:
    """Recognise a phone's photo that has lost its extension, for which Pillow has no test of its own."""
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        return is_heif(file)
    return False


def _absolute(folder: PathLike) -> Path:
    return Path(folder).expanduser().absolute()


def has_image_suffix(path: str) -> bool:
    """Tell a picture by its name alone."""
    suffix = Path(path).suffix.lower()
    formats = Image.registered_extensions()
    return formats[suffix] not in _NOT_PICTURES if suffix in formats else suffix in _NEED_A_PLUGIN


def _list_images(folder: PathLike) -> list[str]:
    formats = Image.registered_extensions()

    def is_image(path: str) -> bool:
        if has_image_suffix(path):
            return True
        return Path(path).suffix.lower() not in formats and (_opens_as_picture(path) or _is_heif(path))

    return list(filter(is_image, walk(str(_absolute(folder)))))


def composed(name: str) -> str:
    """Spell accents as one character, as they are typed. macOS stores them as two."""
    return unicodedata.normalize("NFC", name)


def _labels(paths: list[Path], root: Path, label: Label) -> list[Any]:
    if label == "top":
        folders = [path.parts[len(root.parts) : -1] for path in paths]
        return list(map(composed, top_folders(folders, root.resolve().name if root.name == ".." else root.name)))
    return list(map(_labeller(label), paths))


def _labeller(label: Label) -> Callable[[Path], Any]:
    if label == "folder":
        return lambda path: composed(path.parent.name)
    if callable(label):
        return label
    try:
        pattern: re.Pattern[str] = re.compile(label)  # type: ignore[arg-type]
    except (re.error, TypeError) as error:
        raise ValueError(f"label must be 'top', 'folder', an expression, a callable or None: {error}") from error
    if pattern.groups != 1:
        raise ValueError(f"label must be 'top', 'folder' or an expression with exactly one group; got {label!r}.")

    def from_name(path: Path) -> str:
        match = pattern.search(composed(path.name))
        if match is None or match[1] is None:
            raise ValueError(f"The name of {path} does not match label={pattern.pattern!r}.")
        return match[1]

    return from_name


def load_image_folder(path: PathLike, label: Label = "top", return_X_y: bool = False) -> Any:
    """List the images in a folder and its subfolders, with a label for each.

    No pixels are decoded: estimators read the paths a chunk at a time, and name a damaged file when they
    meet it. Hidden files, system files and files that are not pictures are left out.

    Parameters
    ----------
    path : str or path-like
        The folder.
    label : "top", "folder", regular expression, callable or None, default="top"
        Where a label comes from. "top" is the first folder on the way to the file, below any levels that only wrap
        the set or split it into train, validation and test. "folder" is the folder that holds the file. An
        expression is searched for in the file's name, and gives its one group. A callable gets the file's
        `pathlib.Path`. None gives no labels.
    return_X_y : bool, default=False
        Whether to return `(data, target)` in place of a Bunch.

    Returns
    -------
    Bunch
        `data` (also `paths`) holds the absolute paths in natural order, so that 2.png comes before 10.png.
        `target` holds the labels and `target_names` their distinct values.

    Raises
    ------
    OSError
        If the folder holds pictures in a format that is not installed, such as HEIC. It names them.
    """
    paths = _list_images(path)
    if not paths:
        raise ValueError(f"Found no images in {os.fspath(path)}.")
    missing = _NEED_A_PLUGIN - Image.registered_extensions().keys() - (HEIF_SUFFIXES if reads_heif() else set())
    suspects = [name for name in paths if name.lower().endswith(tuple(missing))]
    if unsupported := [name for name in suspects if name.lower().endswith(CAMERA_RAW) or not _opens_as_picture(name)]:
        raise UnreadableImageError(
            f"No decoder is installed for {len(unsupported)} file(s): {', '.join(unsupported[:10])}. "
            "Convert or move them, or register a Pillow plugin; skimgfund's heic extra reads HEIC. "
            "datasets.find_unreadable lists them all."
        )
    data = np.array(paths, dtype=object)
    target = None if label is None else np.array(_labels(list(map(Path, paths)), _absolute(path), label))
    if return_X_y:
        return data, target
    return Bunch(data=data, paths=data, target=target, target_names=None if target is None else np.unique(target))


def find_unreadable(
    paths: PathLike | Iterable[PathLike], *, n_jobs: int | None = -1, verbose: bool = False
) -> pd.DataFrame:
    """Decode every file of a collection, and list those that fail.

    Parameters
    ----------
    paths : folder, or iterable of paths
        A folder is searched as by `load_image_folder`.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        One row for each unreadable file: `image` (its position), `path` and `error`.
    """
    check_parameters({"n_jobs": n_jobs, "verbose": verbose}, {})
    names = _list_images(paths) if isinstance(paths, str | os.PathLike) else [os.fspath(name) for name in paths]
    errors: dict[int, str] = {}
    with tqdm(total=len(names), unit="image", disable=not verbose) as bar:

        def try_to_read(position: int) -> None:
            try:
                decode_file(names[position], decoding_for(any_channels=True))
            except OSError as error:
                errors[position] = str(error)
            bar.update()

        run_tasks(try_to_read, len(names), thread_count(n_jobs))
    positions = sorted(errors)
    return pd.DataFrame(
        {
            "image": np.array(positions, int),
            "path": text_column(names[position] for position in positions),
            "error": text_column(errors[position] for position in positions),
        }
    )
