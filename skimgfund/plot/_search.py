"""Collections of images, and the results of searching them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.collection import find_images
from skimgfund.plot._canvas import AS_TYPED, Axes, axes, format_score, montage, of_one_image

_MOST_TICKS = 40
_MOST_IN_GRID = 400  # Each tile is a Matplotlib artist, and more would be slow to draw and too small to see.
_PICTURES_OF_A_PERSON = 5


def _as_collection(images: Any) -> Any:
    """Return any collection of images as a list or a batch, which can be indexed by position."""
    collection = find_images(images, None)
    if collection is None:
        raise ValueError("Expected a collection of images. Reshape flat rows to (n, H, W); pass one image as [image].")
    return collection


def _one_label_each(labels: Sequence[Any], n_images: int) -> list[Any]:
    if len(labels) != n_images:
        raise ValueError(f"Expected a label for each of the {n_images} images; got {len(labels)}.")
    return list(labels)


def image_grid(images: Any, labels: Sequence[Any] | None = None, *, n_columns: int = 8, ax: Axes | None = None) -> Axes:
    """Show images in rows, each over its label.

    Parameters
    ----------
    images : collection of images
        At most 400, of any sizes. One whose values do not lie on 0..1 or span its dtype is stretched to be seen.
    labels : sequence, optional
        Text for each image, such as its class.
    n_columns : int, default=8
        The most images in one row.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    matches : A query and its search results.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> ax = sg.plot.image_grid(digits.images[:16] / 16, digits.target[:16])
    """
    collection = _as_collection(images)
    if len(collection) > _MOST_IN_GRID:
        raise ValueError(f"A grid holds at most {_MOST_IN_GRID} images; got {len(collection)}. Pass some of them.")
    if labels is None:
        labels = [""] * len(collection)
    captions = [str(label) for label in _one_label_each(labels, len(collection))]
    return montage(collection, captions, ax, n_columns)


def matches(
    query: Any,
    table: Any,
    images: Any = None,
    labels: Sequence[Any] | None = None,
    *,
    n_columns: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Show a query and then its best matches, with their names and their scores or distances.

    Parameters
    ----------
    query : array, path or PIL image
        The query.
    table : DataFrame, or (distances, indices)
        The query's results: its rows from a retriever's `search`; the pair from `kneighbors` of a retriever or a
        recogniser; or its row from a recogniser's `identify`, which shows the verdict and that person's pictures.
    images : collection of images, optional
        The images that were fitted and then enrolled, in that order. Results of `search` that have paths need none.
    labels : sequence, optional
        The name of each of those images, such as a recogniser's `labels_`.
    n_columns : int, default=6
        The most images in one row.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    precision_recall : How good the results of many queries are.
    """
    if images is not None:
        images = _as_collection(images)
    if labels is not None:
        labels = list(labels) if images is None else _one_label_each(labels, len(images))
    if not isinstance(table, pd.DataFrame):
        table = _neighbor_table(table)
    if "status" in table:
        found, captions = _identity_tiles(table, images, labels)
    else:
        found, captions = _result_tiles(of_one_image(table), images, labels)
    return montage([query, *found], captions, ax, n_columns)


def _neighbor_table(neighbors: Any) -> pd.DataFrame:
    """Turn the pair from `kneighbors` into the columns that `search` gives."""
    if not isinstance(neighbors, tuple | list) or len(neighbors) != 2:
        raise ValueError("Expected a table from search or identify, or the (distances, indices) from kneighbors.")
    distances, indices = map(np.atleast_2d, neighbors)
    if len(indices) != 1:
        raise ValueError("These are the neighbours of several queries. Select one, as in (distances[0], indices[0]).")
    return pd.DataFrame({"match": indices[0], "distance": distances[0], "path": None})


def _result_tiles(table: pd.DataFrame, images: Any, labels: Sequence[Any] | None) -> tuple[list[Any], list[str]]:
    """Return the images of ranked results, and captions for the query and for them."""
    if images is None and table["path"].isna().any():
        raise ValueError("The matches have no paths. Pass the fitted collection as `images`.")
    if images is not None and table["match"].max() >= len(images):
        raise ValueError(f"Match {table['match'].max()} is not among the {len(images)} images. Pass all of them.")
    found = []
    captions = ["query"]
    for result in table.to_dict("records"):
        image = result["path"] if images is None else images[result["match"]]
        if labels is not None:
            name = labels[result["match"]]
        elif not pd.isna(result["path"]):
            name = Path(result["path"]).name
        else:
            name = result.get("label", f"image {result['match']}")
        measure = "score" if "score" in result else "distance"
        found.append(image)
        captions.append(f"{name}\n{measure} {format_score(result[measure])}")
    return found, captions


def _identity_tiles(table: pd.DataFrame, images: Any, labels: Sequence[Any] | None) -> tuple[list[Any], list[str]]:
    """Return pictures of the person whom `identify` named, and captions for the query and for them."""
    if len(table) != 1:
        raise ValueError(f"Expected the one row of the query; got {len(table)}. Select it, as in table[:1].")
    (result,) = table.to_dict("records")
    verdicts = {"unknown": "unknown", "not_face": "not a face", "unchecked": f"{result['label']}?"}
    verdict = verdicts.get(result["status"], result["label"])
    caption = f"query: {verdict}\ndistance {format_score(result['distance'])}"
    if images is None or result["status"] not in ("known", "unchecked"):
        return [], [caption]
    if labels is None:
        raise ValueError("Pass `labels` too, such as the recogniser's labels_, so that the person's images are found.")
    positions = [position for position, label in enumerate(labels) if label == result["label"]]
    found = [images[position] for position in positions[:_PICTURES_OF_A_PERSON]]
    return found, [caption] + [f"{result['label']}\nenrolled"] * len(found)


def similarity_matrix(matrix: Any, labels: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Show how alike each pair of images is.

    Parameters
    ----------
    matrix : array-like of shape (n, n)
        From `ImageRetriever.similarity_matrix`.
    labels : sequence of length n, optional
        A name or class for each image. Each run of one label gets a tick, if there are at most 40 runs.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    matches : The best matches of one query.
    """
    matrix = np.asarray(matrix)
    ax = axes(ax, (6, 5))
    ax.figure.colorbar(ax.imshow(matrix), ax=ax, shrink=0.8, label="Similarity")
    if labels is None:
        return ax
    names = np.array([str(label) for label in labels])
    if matrix.shape != (len(names), len(names)):
        raise ValueError(f"{len(names)} labels do not fit a matrix of shape {matrix.shape}.")
    starts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
    if len(starts) <= _MOST_TICKS:
        ends = np.append(starts[1:], len(names)) - 1
        middles = (starts + ends) / 2
        ax.set_xticks(middles, names[starts], rotation=90, **AS_TYPED)
        ax.set_yticks(middles, names[starts], **AS_TYPED)
    return ax
