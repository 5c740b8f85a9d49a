"""Pictures of landmarks, of named faces and of groups of faces."""

from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.geometry import center_of, similarity_transform, warp_patches
from skimgfund._core.parameters import integer
from skimgfund.plot._canvas import MARK, Axes, axes, contrasting, displayable, montage, of_one_image, show
from skimgfund.plot._duplicates import _GAP
from skimgfund.plot._overlays import boxes
from skimgfund.plot._search import _as_collection

_FACE_PIXELS = 128


def _points_of(table: pd.DataFrame) -> np.ndarray:
    names = [name.removesuffix("_row") for name in map(str, table) if name.endswith("_row")]
    if not names:
        raise ValueError("The table has no landmarks, which are pairs of columns such as nose_row and nose_col.")
    return of_one_image(table)[[f"{name}_{axis}" for name in names for axis in ("row", "col")]].to_numpy(float)


def landmarks(image: Any, points: Any, *, color: Any = MARK, size: float = 4.0, ax: Axes | None = None) -> Axes:
    """Draw landmarks as dots.

    Parameters
    ----------
    image : array, path or PIL image
        The image.
    points : DataFrame, or array-like of shape (..., 2)
        Its rows from `FaceAligner.detect`, or (row, col) positions as from `LandmarkRegressor.predict`.
    color : Matplotlib colour, optional
        Of the dots. They have a contrasting edge, so that they show on any ground.
    size : float, default=4
        Their diameter, in points.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.
    """
    if isinstance(points, pd.DataFrame):
        points = _points_of(points)
    elif np.shape(points)[-1:] != (2,):
        raise ValueError(f"Points must have the shape (..., 2), each as (row, col); got {np.shape(points)}.")
    rows, cols = np.reshape(points, (-1, 2)).T
    ax = show(image, ax)
    ax.plot(cols, rows, "o", color=color, markersize=size, markeredgecolor=contrasting(color), markeredgewidth=size / 7)
    return ax


def named_faces(image: Any, table: pd.DataFrame, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw a box around each face, with the person's name. A rejected face is marked "unknown".

    A name that was not checked against a threshold gets a question mark.

    Parameters
    ----------
    image : array, path or PIL image
        The photograph.
    table : DataFrame
        Its rows from `FacePipeline.identify_all`.
    ax : Axes, optional
        Where to draw.
    **style
        Passed to `boxes`, such as `color`.

    Returns
    -------
    Axes
        The picture.
    """
    forms = {"known": "{}", "unchecked": "{}?"}
    verdicts = zip(table["status"], table["label"], strict=True)
    return boxes(
        image, table, [forms.get(status, "unknown").format(label) for status, label in verdicts], ax=ax, **style
    )


def _upright_face(pixels: np.ndarray, face: dict[Any, Any]) -> np.ndarray:
    center = face["row"] + (face["height"] - 1) / 2, face["col"] + (face["width"] - 1) / 2
    step = max(face["height"], face["width"]) / _FACE_PIXELS
    shape = (_FACE_PIXELS, _FACE_PIXELS)
    matrix = similarity_transform(step, face.get("angle", 0.0), center_of(shape), center)
    return warp_patches(pixels, matrix[np.newaxis], shape, antialias=True)[0]


def _upright_faces(table: pd.DataFrame, images: Any) -> dict[Any, np.ndarray]:
    """Return the face of each row of the table, by its index. Each photograph is read once."""
    faces: dict[Any, np.ndarray] = {}
    for position, rows in table.groupby("image"):
        pixels = np.ascontiguousarray(displayable(images[position]))
        faces |= {index: _upright_face(pixels, face) for index, face in rows.to_dict("index").items()}
    return faces


def face_groups(
    table: pd.DataFrame, images: Any, *, max_groups: int = 8, max_faces: int = 6, ax: Axes | None = None
) -> Axes:
    """Show each person's faces in a row of their own, upright, with the photograph that each comes from.

    Parameters
    ----------
    table : DataFrame
        From `group_faces`, or some of its rows. Names may take the place of the numbers in `person`.
    images : collection of images
        The album that was given to `group_faces`.
    max_groups, max_faces : int, default=8 and 6
        The most rows, and the most faces in a row. The largest groups come first. The picture says what it leaves out.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    skimgfund.group_faces : Finds the groups.
    """
    integer(1).check("max_groups", max_groups)
    integer(1).check("max_faces", max_faces)
    if table.empty:
        ax = axes(ax, (4, 1))
        ax.text(0.5, 0.5, "No faces", ha="center", va="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    images = _as_collection(images)
    if table["image"].max() >= len(images):
        raise ValueError(f"Image {table['image'].max()} is not among the {len(images)} images. Pass the whole album.")
    by_person = table.reset_index(drop=True).groupby("person", sort=False, dropna=False, observed=True)
    groups = sorted(by_person, key=lambda group: -len(group[1]))
    n_columns = min(len(groups[0][1]), max_faces)
    faces = _upright_faces(pd.concat([rows[:n_columns] for _, rows in groups[:max_groups]]), images)
    tiles = []
    captions = []
    for person, rows in groups[:max_groups]:
        name = person if isinstance(person, str) else f"person {person}"
        shown = rows["image"][:n_columns]
        n_gaps = n_columns - len(shown)
        tiles += [faces[index] for index in shown.index] + [_GAP] * n_gaps
        captions += [f"{name}, {place} of {len(rows)}\nimage {image}" for place, image in enumerate(shown, 1)]
        captions += [""] * n_gaps
    ax = montage(tiles, captions, ax, n_columns)
    if len(groups) > max_groups:
        ax.set_title(f"The largest {max_groups} of {len(groups)} groups")
    return ax
