"""The shipped model of faces. The tools `train_face_landmarks` and `train_person_whitening` make it."""

import dataclasses
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from skimgfund.landmarks import LandmarkCascade

FILE_NAME = "face_landmarks.npz"
PERSON_FILE_NAME = "person_whitening.npz"
LANDMARK_NAMES = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")

_LARGEST_CODE = 127


@dataclass(frozen=True, eq=False)
class Whitening:
    """Shrinks directions in which faces vary much, which are mostly those of pose, light and expression."""

    mean: np.ndarray  # (n_features,)
    axes: np.ndarray  # (n_axes, n_features), orthonormal
    cuts: np.ndarray  # (n_axes,), the share that is taken off along each axis

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows centred and whitened."""
        # One product for each row, since BLAS would round a row differently in batches of different sizes.
        centered = (rows - self.mean)[:, np.newaxis]
        centered -= (centered @ self.axes.T * self.cuts) @ self.axes
        return centered[:, 0]


def _packed(whitening: Whitening) -> dict[str, Any]:
    """Return plain arrays, in the least precision that leaves the accuracy as it is."""
    steps = np.abs(whitening.axes).max(axis=1, keepdims=True) / _LARGEST_CODE
    return {
        "feature_mean": whitening.mean.astype(np.float32),
        "axis_codes": np.rint(whitening.axes / steps).astype(np.int8),
        "axis_steps": steps.astype(np.float32),
        "cuts": whitening.cuts.astype(np.float32),
    }


def _unpacked(arrays: dict[str, np.ndarray]) -> Whitening:
    return Whitening(arrays["feature_mean"], arrays["axis_codes"] * arrays["axis_steps"], arrays["cuts"])


def save_face_model(cascade: LandmarkCascade, whitening: Whitening, path: Path) -> None:
    """Write what `face_cascade` and `face_whitening` read."""
    arrays: dict[str, Any] = dataclasses.asdict(cascade) | _packed(whitening)
    arrays["weights"] = cascade.weights.astype(np.float16)
    np.savez_compressed(path, **arrays)


def save_person_whitening(whitening: Whitening, path: Path) -> None:
    """Write what `person_whitening` reads."""
    np.savez_compressed(path, **_packed(whitening))


@cache
def _arrays(name: str) -> dict[str, np.ndarray]:
    with resources.files(__package__).joinpath(name).open("rb") as file, np.load(file) as stored:
        return dict(stored)


@cache
def face_cascade() -> LandmarkCascade:
    """Return the cascade that places the five landmarks in a box of the face detector."""
    arrays = {field.name: _arrays(FILE_NAME)[field.name] for field in dataclasses.fields(LandmarkCascade)}
    arrays["weights"] = arrays["weights"].astype(np.float32)
    return LandmarkCascade(**arrays)


@cache
def face_whitening() -> Whitening:
    """Return the whitening of `folded_histograms`."""
    return _unpacked(_arrays(FILE_NAME))


@cache
def person_whitening() -> Whitening:
    """Return the whitening of `FaceFeatureTransformer`'s rows along the axes in which one person's pictures differ."""
    return _unpacked(_arrays(PERSON_FILE_NAME))
