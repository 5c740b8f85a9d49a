"""The face detector that comes with the package, and its file of plain arrays."""

import json
import math
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from skimgfund._core.saving import from_plain, to_plain
from skimgfund.detection._detector import EigenpatchDetector
from skimgfund.detection._stages import Stages
from skimgfund.subspace import as_eigenfaces

FILE_NAME = "face_detector.npz"
_OUTLINE = "outline"  # the entry that holds, as JSON, everything but the arrays
_CROP_SIDE = 36.0
_MIN_SIZE = 24.0


def save_stages(stages: Stages, path: Path) -> None:
    """Write stages as arrays and one JSON text that refers to them."""
    arrays: dict[str, Any] = {}

    def reference(array: np.ndarray) -> dict[str, str]:
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return {"array": name}

    outline = json.dumps(to_plain(stages), default=reference)
    arrays[_OUTLINE] = np.frombuffer(outline.encode(), np.uint8)
    np.savez_compressed(path, **arrays)


def load_stages(file: Any) -> Stages:
    """Read what `save_stages` wrote. The arrays are read-only, so that detectors can share them."""
    with np.load(file, allow_pickle=False) as stored:

        def restore(entry: dict[str, Any]) -> Any:
            if entry.keys() != {"array"}:
                return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
            array = stored[entry["array"]]
            array.setflags(write=False)
            return array

        return from_plain(json.loads(stored[_OUTLINE].tobytes(), object_hook=restore))


@cache
def _face_stages() -> Stages:
    with resources.files(__package__).joinpath(FILE_NAME).open("rb") as file:
        return load_stages(file)


def load_face_detector() -> EigenpatchDetector:
    """Load the face detector that comes with the package. It needs no download and no training.

    Returns
    -------
    EigenpatchDetector
        Fitted. Its boxes are square and frame the head. `set_params` changes `min_size`, `max_size`,
        `threshold` and `n_jobs`.

    See Also
    --------
    EigenpatchDetector : Trains a detector of any other object.
    crop_boxes : Cuts the faces out.

    Notes
    -----
    It finds heads of 24 pixels or more that are not in profile, and are tilted by up to about 25 degrees. Colour is
    reduced to luma, and neither exposure nor black level matters. The manual's page "The face detector" gives its
    training data, its accuracy and its limits.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from skimage import data
    >>> sg.load_face_detector().count([data.astronaut(), data.coffee()]).tolist()
    [1, 0]
    """
    stages = _face_stages()
    scorer = stages.scorer
    assert scorer.objects is not None and scorer.background is not None and scorer.network is not None
    detector = EigenpatchDetector(n_components=len(scorer.objects.axes), n_hidden=len(scorer.network.weights))
    detector.stages_ = stages
    detector.gray_stages_ = None
    detector.threshold_ = stages.calibration.threshold
    detector.object_model_ = as_eigenfaces(scorer.objects)
    detector.background_model_ = as_eigenfaces(scorer.background)
    detector.object_shape_ = (_CROP_SIDE, _CROP_SIDE)
    detector.size_range_ = (_MIN_SIZE, math.inf)
    return detector
