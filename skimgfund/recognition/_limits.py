"""The limits by which a recogniser rejects a face."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skimgfund._core.saving import storable
from skimgfund._core.state import lock_of
from skimgfund.recognition._calibration import face_distances
from skimgfund.subspace import Decomposition

DEFAULT_ACCEPT_RATE = 0.05


class Limits(NamedTuple):
    """The limits of one query. None stands for no limit."""

    threshold: float | None  # on the distance to the best match
    face_space: Decomposition | None
    face_limits: tuple[float, float] | None  # on the two `face_distances`

    def are_outside_face_space(self, rows: np.ndarray) -> np.ndarray:
        """Mark the rows that are not faces."""
        if self.face_limits is None or self.face_space is None:
            return np.zeros(len(rows), bool)
        plain, shares = face_distances(self.face_space, rows)
        return (plain > self.face_limits[0]) | (shares > self.face_limits[1])


@storable
@dataclass(frozen=True, eq=False)
class DefaultLimits:
    """What held-out people show, for `identify` to go by where neither a rate nor a threshold is set."""

    stranger_distances: np.ndarray  # (n, 2): to the best match, and the number of people that it was the best of
    face_space: Decomposition | None
    face_limits: tuple[float, float] | None


class Postponed:
    """Limits that are learnt when they are first needed, once for all threads."""

    def __init__(self, learn: Callable[[], DefaultLimits | None]) -> None:
        self._learn: Callable[[], DefaultLimits | None] | None = learn
        self._limits: DefaultLimits | None = None

    def result(self) -> DefaultLimits | None:
        """Return the limits, and let go of the pictures that they are learnt from."""
        with lock_of(self):
            if self._learn is not None:
                self._limits = self._learn()
                self._learn = None
        return self._limits
