"""Checks on what a face pipeline is given: crops that look transposed, and photographs without a face."""

import os
import warnings
from typing import Any

import numpy as np

from skimgfund._core.collection import as_array, find_images
from skimgfund._core.labels import as_labels
from skimgfund.preprocessing import ImageResizer
from skimgfund.recognition._aligner import FaceAligner
from skimgfund.recognition._decisions import check_unknown_is_free

_MOST_NAMED_FILES = 50
_SAMPLED_CROPS = 3


def _sampled_crops(first_step: Any, X: Any) -> list[Any]:
    """Return a few of the images, if the first step is about to stretch them."""
    if not isinstance(first_step, ImageResizer) or first_step.image_shape is not None:
        return []
    items = find_images(X, None)
    return [] if items is None else list(items[:: len(items) // _SAMPLED_CROPS + 1])


def common_crop_shape(first_step: Any, X: Any) -> tuple[int, ...] | None:
    """Return the height and width that the crops seem to share, if any."""
    shapes = {as_array(crop).shape[:2] for crop in _sampled_crops(first_step, X)}
    return shapes.pop() if len(shapes) == 1 else None


def refuse_transposed(first_step: Any, X: Any, shape: tuple[int, ...] | None) -> None:
    """Refuse arrays whose axes are swapped. The resizer would hide that, and they would get wrong names."""
    if shape is None or shape[0] == shape[1]:
        return
    if any(isinstance(crop, np.ndarray) and crop.shape[:2] == shape[::-1] for crop in _sampled_crops(first_step, X)):
        raise ValueError(
            f"The training faces have {shape[0]} x {shape[1]} pixels and these have {shape[1]} x {shape[0]}, so "
            "they look transposed. Give images as (rows, columns), upright."
        )


def _name_images(items: Any, positions: np.ndarray) -> str:
    names = []
    for position in positions[:_MOST_NAMED_FILES]:
        is_file = items is not None and isinstance(items[position], str | os.PathLike)
        names.append(os.fspath(items[position]) if is_file else f"image {position}")
    if len(positions) > len(names):
        names.append(f"and {len(positions) - len(names)} more")
    return ", ".join(names)


def are_faces(faces: Any) -> np.ndarray:
    """Tell the aligner's faces from the zeros that it gives for a photograph without one."""
    return np.array([face.any() for face in faces])


def labelled_faces(aligner: FaceAligner, X: Any, y: Any) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Return the main faces of the photographs that have one, their labels, and which photographs those are."""
    faces = np.array(list(aligner.transform(X)))
    labels = as_labels(y, len(faces))
    check_unknown_is_free(labels)
    has_face = are_faces(faces)
    if not has_face.all():
        names = _name_images(find_images(X, aligner.image_shape), np.flatnonzero(~has_face))
        advice = " For close crops of faces, use detect=False." if has_face.mean() < 1 / 2 else ""
        if not has_face.any():
            raise ValueError(f"No face was found in any photograph: {names}.{advice}")
        warnings.warn(f"No face was found in these photographs, which are left out: {names}.{advice}", stacklevel=4)
    return list(faces[has_face]), labels[has_face], has_face
