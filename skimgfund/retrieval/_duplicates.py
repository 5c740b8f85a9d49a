"""Grouping the copies in a collection."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.batch import Batch, batch_of
from skimgfund._core.blas import serial_blas
from skimgfund._core.files.page import Decoding
from skimgfund._core.outputs import text_column
from skimgfund._core.parameters import BOOLEAN, number
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.retrieval._copies.candidates import find_candidates
from skimgfund.retrieval._copies.check import SIZE
from skimgfund.retrieval._copies.files import Document, Documents, find_files
from skimgfund.retrieval._copies.groups import Group, Member, choose_kept, confirm, form_groups
from skimgfund.retrieval._copies.judge import Judge
from skimgfund.retrieval._copies.sketch import Sketch, make_sketch

_DECODING = Decoding(shrink_to=(SIZE // 2, SIZE // 2), keep_alpha=True)
_COLLECTIONS = ("X", "others")
_NAMED_FILES = 5  # in a warning


def _as_read(block: list[Any], n_threads: int) -> list[Any]:
    return block


class _Search:
    """The groups of copies in one or two collections. Images are numbered through both."""

    def __init__(
        self, collections: list[Any], tolerance: float, skip_unreadable: bool, n_jobs: int | None, verbose: bool
    ) -> None:
        number(0, 10, exclude=(0,)).check("tolerance", tolerance)
        BOOLEAN.check("skip_unreadable", skip_unreadable)
        items = [batch_of(each, "relative", n_jobs, verbose).images.items for each in collections]
        options: dict[str, Any] = {"decoding": _DECODING, "skip_unreadable": skip_unreadable, "reduce": make_sketch}
        parts = [Documents(each, "relative", **options) for each in items]
        self.places = [(side, position) for side, part in enumerate(parts) for position in range(len(part))]
        self.paths = [parts[side].path(position) for side, position in self.places]
        self.files = find_files(self.paths)
        self.n_threads = thread_count(n_jobs)

        with serial_blas():
            blocks = [block for part in parts for _, block in Batch(part, n_jobs, verbose).gather(_as_read)]
        results = [result for block in blocks for result in block]
        self.errors = {image: result for image, result in enumerate(results) if isinstance(result, str)}
        self.sketches = {
            image: result
            for image, result in enumerate(results)
            if isinstance(result, Sketch) and self.files[image] == image
        }

        def read(image: int, whole: bool) -> Document:
            side, position = self.places[image]
            return parts[side].read(position, whole=whole)

        covers = {image: sketch.cover for image, sketch in self.sketches.items()}
        self.judge = Judge(read, self.paths, covers, tolerance, self.n_threads)
        candidates = find_candidates(self.sketches, tolerance, self.n_threads)
        with serial_blas():
            self.groups = form_groups(confirm(candidates, self.judge, self.n_threads, bool(verbose)), self.judge)

    def warn_of_errors(self) -> None:
        """Name the files that were passed over."""
        if self.errors:
            named = " ".join(list(self.errors.values())[:_NAMED_FILES])
            warnings.warn(f"Unreadable files were passed over, {len(self.errors)} in all. {named}", stacklevel=3)

    def members(self, groups: list[Group]) -> list[list[Member]]:
        """Decide what to keep in each group."""
        with serial_blas():
            return run_tasks(lambda place: choose_kept(groups[place], self.judge), len(groups), self.n_threads)


def find_duplicates(
    X: Any,
    others: Any = None,
    *,
    tolerance: float = 1.0,
    skip_unreadable: bool = False,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> pd.DataFrame:
    """Find the images that are copies of one picture, and which of them to keep. No file is changed or deleted.

    A copy may have been recompressed, resized, retouched, made grey, mirrored, turned, cropped, bordered, captioned or
    watermarked. Two photographs of one scene are not copies, nor are pages or drawings whose marks differ. Blank images
    are never grouped. A file that is listed twice, or through a link, counts once.

    Parameters
    ----------
    X : collection of images
        Of any sizes and modes. Paths are best: they are read a few at a time, and the result reports them.
    others : collection of images, optional
        A second collection, such as the training set for a test set `X`. Only the groups with images of both are then
        listed. A file that is in both is listed for each, with the same `keep`.
    tolerance : float, default=1
        How much two copies may differ, as a multiple of the default limits. Above 1, more heavily edited copies are
        found, and so are some photographs taken moments apart. Below 1, only cleaner copies are. It does not loosen
        the rules for `keep`.
    skip_unreadable : bool, default=False
        Whether to pass over files that are missing or cannot be decoded. A warning counts them, and the result's
        `attrs["unreadable"]` maps each one's path to the reason.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    DataFrame
        One row for each image that has a copy, in the order of `X` within a group.

        - `group`: numbered from 0.
        - `image`, `path`: its position in its collection, and its file.
        - `relation`: "identical" in every pixel; "resaved" at another size or compression; or "edited". That is to the
          image that replaces it or, if it is kept, to the most alike of the others.
        - `keep`: False only if a kept image of the group shows all that this one does, at least as well.
        - `height`, `width`: in pixels.
        - `collection`: "X" or "others", if `others` was given.

    See Also
    --------
    duplicate_groups : The groups as one number an image, for cross-validation.
    InstanceRetriever : Finds other photographs of the same object or place.
    skimgfund.plot.duplicates : Shows the groups.

    Notes
    -----
    Thumbnails and keypoints propose a few candidates for each image, so not all pairs are compared. `keep` is decided
    at the full resolution of the smaller image, on every page and frame. A file is also kept for a date, place,
    camera, caption, keyword, rating or credit that the other lacks. Under joblib's Dask backend the workers describe
    the images, and the caller reads the candidates again.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_sample_images
    >>> temple, flower = load_sample_images().images
    >>> sg.find_duplicates([temple, flower, temple[50:350]]).drop(columns="path")
       group  image relation   keep  height  width
    0      0      0   edited   True     427    640
    1      0      2   edited  False     300    640
    """
    search = _Search([X] if others is None else [X, others], tolerance, skip_unreadable, n_jobs, verbose)
    search.warn_of_errors()
    # A file has one row for each collection that it is in.
    names: dict[int, dict[int, int]] = {file: {search.places[file][0]: file} for file in search.sketches}
    for image, file in enumerate(search.files.tolist()):
        if file in names:
            names[file].setdefault(search.places[image][0], image)
    groups = search.groups
    if others is not None:
        grouped = {file for group in groups for file in group}
        groups = groups + [{file: np.eye(3)} for file in names if file not in grouped]
        groups = [group for group in groups if len({side for file in group for side in names[file]}) > 1]
    listed = sorted(
        sorted(member._replace(image=image) for member in members for image in names[member.image].values())
        for members in search.members(groups)
    )

    table = pd.DataFrame([member for members in listed for member in members], columns=Member._fields)
    images = table["image"].tolist()
    table = table.astype({"keep": bool, "height": np.int64, "width": np.int64})
    table["image"] = np.array([search.places[image][1] for image in images], np.int64)
    table["relation"] = text_column(table["relation"])
    table.insert(0, "group", np.repeat(np.arange(len(listed), dtype=np.int64), list(map(len, listed))))
    table.insert(2, "path", text_column(search.paths[image] for image in images))
    if others is not None:
        table["collection"] = text_column(_COLLECTIONS[search.places[image][0]] for image in images)
    if skip_unreadable:
        table.attrs["unreadable"] = {search.paths[image]: error for image, error in search.errors.items()}
    return table


def duplicate_groups(
    X: Any, *, tolerance: float = 1.0, skip_unreadable: bool = False, n_jobs: int | None = -1, verbose: bool = False
) -> np.ndarray:
    """Number the images so that copies share a number, to keep them on one side of each split.

    With a copy in training and another in testing, a model is scored on what it has seen, and looks better than it is.

    Parameters
    ----------
    X : collection of images
        Of any sizes and modes.
    tolerance : float, default=1
        As in `find_duplicates`.
    skip_unreadable : bool, default=False
        Whether a file that cannot be read gets a number of its own, with a warning, instead of raising an error.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    ndarray of shape (n_images,)
        Numbered from 0 in the order of `X`. An image without a copy has a number of its own. A file that is listed
        twice, or through a link, has the same number both times.

    See Also
    --------
    find_duplicates : Lists the copies, and says which to keep.
    sklearn.model_selection.StratifiedGroupKFold : Takes these as `groups`.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_sample_images
    >>> temple, flower = load_sample_images().images
    >>> sg.duplicate_groups([temple, flower, temple[50:350, ::-1]])
    array([0, 1, 0])
    """
    search = _Search([X], tolerance, skip_unreadable, n_jobs, verbose)
    search.warn_of_errors()
    numbers = np.arange(len(search.files))
    for group in search.groups:
        numbers[list(group)] = min(group)
    return pd.factorize(numbers[search.files])[0]
