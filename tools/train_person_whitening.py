"""Learn how pictures of one person differ, for group_faces: python -m tools.train_person_whitening

It learns from every other person in the folder `lfw` of the data, from the first on. Run it after train_face_landmarks.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import skimgfund as sg
from benchmarks.harness import data_folder
from skimgfund.recognition import _face_model
from skimgfund.subspace import decompose

# Chosen by holding out a third of the training people in turn. 100 to 250 axes group as well.
N_AXES = 150
NOISE_VARIANCE = 0.0015  # Axes that vary much less than this stay as they are.


def changes():
    """Each training picture's features, less the mean of its person's."""
    paths, names = sg.datasets.load_image_folder(data_folder() / "lfw", return_X_y=True)
    is_training = np.unique(names, return_inverse=True)[1] % 2 == 0
    rows = sg.make_face_pipeline(detect=True)[:-1].transform(paths[is_training])
    has_face = rows.any(axis=1)
    table = pd.DataFrame(rows[has_face])
    return (table - table.groupby(names[is_training][has_face]).transform("mean")).to_numpy(np.float32)


if __name__ == "__main__":
    found = decompose(np.ascontiguousarray(changes()), N_AXES)
    cuts = 1 - np.sqrt(NOISE_VARIANCE / (NOISE_VARIANCE + found.variances))
    path = Path(_face_model.__file__).with_name(_face_model.PERSON_FILE_NAME)
    _face_model.save_person_whitening(_face_model.Whitening(np.zeros_like(found.mean), found.axes, cuts), path)
    print(f"Wrote {path.name}: {path.stat().st_size:,} bytes")
