"""Search results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skimgfund.plot._canvas import AS_TYPED, Axes, axes, montage, of_one_image

_MOST_TICKS = 40


def matches(query: Any, table: pd.DataFrame, images: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Show a query and then its best matches, with their names and scores.

    Parameters
    ----------
    query : array, path or PIL image
        The query.
    table : DataFrame
        Its rows from `ImageRetriever.search`.
    images : sequence of images, optional
        The collection, if it was not fitted from paths.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    paths = of_one_image(table)["path"]
    if images is None and paths.isna().any():
        raise ValueError("The matches have no paths. Pass the fitted collection as `images`.")
    collection = images.to_numpy().ravel() if isinstance(images, pd.Series | pd.DataFrame) else images
    found = paths.tolist() if collection is None else [collection[match] for match in table["match"]]
    names = [
        f"image {match}" if pd.isna(path) else Path(path).name
        for match, path in zip(table["match"], paths, strict=True)
    ]
    captions = [f"{name}\n{score:.3f}" for name, score in zip(names, table["score"], strict=True)]
    return montage([query, *found], ["query", *captions], ax)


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
    """
    matrix, ax = np.asarray(matrix), axes(ax, (6, 5))
    ax.figure.colorbar(ax.imshow(matrix), ax=ax, shrink=0.8, label="Similarity")
    if labels is None:
        return ax
    names = np.array(list(map(str, labels)))
    if matrix.shape != (len(names), len(names)):
        raise ValueError(f"{len(names)} labels do not fit a matrix of shape {matrix.shape}.")
    edges = np.flatnonzero(np.r_[True, names[1:] != names[:-1], True])
    if len(edges) <= _MOST_TICKS + 1:
        ax.set_xticks((edges[:-1] + edges[1:] - 1) / 2, names[edges[:-1]], rotation=90, **AS_TYPED)
        ax.set_yticks((edges[:-1] + edges[1:] - 1) / 2, names[edges[:-1]], **AS_TYPED)
    return ax
