"""Sorting the faces of an album by person, without names."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from skimgfund._core.blas import serial_blas
from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import number
from skimgfund.recognition._aligner import LANDMARK_COLUMNS, FaceAligner
from skimgfund.recognition._alignment import tilts
from skimgfund.recognition._clusters import USUAL_STRICTNESS, cluster_faces
from skimgfund.recognition._face_model import person_whitening
from skimgfund.recognition._features import FACE_SIZE, FaceFeatureTransformer

_MAX_FACES = 20_000  # Their distances then take 3.2 GB.


@serial_blas()
def _describe(faces: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return features in which the usual changes of a face count less. A recogniser learns that from labels."""
    rows = np.asarray(FaceFeatureTransformer(n_jobs=n_jobs).transform(list(faces)))
    return normalize(person_whitening().apply(rows))


def group_faces(
    X: Any,
    *,
    strictness: float = USUAL_STRICTNESS,
    detector: Any = None,
    image_shape: ImageShape = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> pd.DataFrame:
    """Find every face in an album, and tell which of them show the same person.

    It needs no names and no number of people. It is not fit for any decision about a person.

    Parameters
    ----------
    X : collection of images
        Photographs, each with any number of faces; up to 20,000 faces in all.
    strictness : float, default=0.5
        From 0 to 1. A higher one mixes fewer people in one group, and splits more people over several.
    detector : EigenpatchDetector or callable, optional
        Another face detector than the shipped one, as in `FaceAligner`.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        One row a face: `image`, which is the photograph's position in `X`; the box, as `row`, `col`, `height` and
        `width`; the detector's `score` and `probability`; the face's `angle` from upright, in degrees anticlockwise;
        and `person`. People are numbered from 0, those with the most faces first. A face like no other has a number
        of its own.

    See Also
    --------
    skimgfund.plot.face_groups : Shows the groups.
    make_face_pipeline : Names the people, once you have examples of them.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from skimage import data
    >>> photo = data.astronaut()[:250, 100:350]
    >>> sg.group_faces([photo, data.coffee(), photo[:, ::-1]])[["image", "person"]].to_numpy().tolist()
    [[0, 0], [2, 0]]
    """
    number(0, 1).check("strictness", strictness)
    aligner = FaceAligner(
        detector, size=FACE_SIZE, elastic=True, image_shape=image_shape, n_jobs=n_jobs, verbose=verbose
    )
    tables = []
    features = []
    for table, faces in aligner._faces_in_parts(X, align=True):
        tables.append(table)
        if sum(map(len, tables)) > _MAX_FACES:
            raise ValueError(f"The album has more than {_MAX_FACES:,} faces. Group a part of it at a time.")
        if len(faces):
            features.append(_describe(faces, n_jobs))
    table = pd.concat(tables, ignore_index=True)
    table["angle"] = tilts(table[LANDMARK_COLUMNS].to_numpy().reshape(len(table), len(LANDMARK_COLUMNS) // 2, 2))
    with serial_blas():
        table["person"] = cluster_faces(np.concatenate(features or [np.empty((0, 0))]), strictness)
    return table.drop(columns=LANDMARK_COLUMNS)
