"""Telling enrolled people from strangers and from things that are not faces."""

from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.labels import as_labels
from skimgfund._core.neighbors import Index, nearest
from skimgfund._core.parameters import NONE, number
from skimgfund._core.saving import to_plain
from skimgfund._core.state import atomic, snapshot
from skimgfund._core.threads import thread_count
from skimgfund.recognition import _calibration, _decisions
from skimgfund.recognition._features import MADE_UP_ACCEPT_RATE, made_up_strangers
from skimgfund.recognition._gallery import GALLERY_RULES, Gallery
from skimgfund.recognition._limits import DEFAULT_ACCEPT_RATE, DefaultLimits, Limits, Postponed

RECOGNIZER_RULES = GALLERY_RULES | {
    "threshold": NONE | number(0),
    "false_accept_rate": NONE | number(0, 1, exclude=(0, 1)),
    "face_threshold": NONE | number(0),
}


class GalleryRecognizer(Gallery):
    """A gallery that can reject a face. `predict` uses the limits that were asked for; `identify` adds defaults."""

    threshold: float | None
    false_accept_rate: float | None
    face_threshold: float | None

    default_limits_: DefaultLimits | Postponed | None
    made_up_distances_: np.ndarray | None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.threshold is not None and self.false_accept_rate is not None:
            raise ValueError("Give either threshold or false_accept_rate, not both.")

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the subspace, enrol the faces, and learn when to reject.

        Parameters
        ----------
        X : collection of images of one size, or a table
            Aligned face crops, or features of them.
        y : array-like of shape (n_samples,)
            Who each is.

        Returns
        -------
        self
            This estimator.
        """
        source = self._source(X, reset=True)
        labels = as_labels(y, len(source))
        self._set_labels(labels)
        rows = self._read(source, learn=True)
        if self.false_accept_rate is not None:
            _calibration.check_enough_to_calibrate(len(self.classes_), len(rows), self.false_accept_rate)
        self._learn_gallery(rows, labels)
        self._learn_limits(rows)
        return self

    def _learn_limits(self, rows: np.ndarray) -> None:
        self._learn_asked_limits(rows, self.gallery_codes_)
        self.made_up_distances_ = None
        if not _calibration.can_calibrate(len(self.classes_), len(rows), DEFAULT_ACCEPT_RATE):
            self.default_limits_ = None
        elif self.false_accept_rate is not None:
            self.default_limits_ = self._as_default_limits()
        else:
            # This takes many fits, which a grid search or a user of `predict` should not wait for.
            self.default_limits_ = Postponed(partial(clone(self)._learn_default_limits, rows, self.gallery_codes_))

    def _learn_asked_limits(self, rows: np.ndarray, codes: np.ndarray) -> None:
        self.suspects_ = np.empty(0, int)
        self.stranger_distances_ = None
        self.learnt_face_limits_ = None
        self.face_space_ = None
        if self.false_accept_rate is not None:
            is_suspect = self._find_suspects(rows, codes)
            self.suspects_ = np.flatnonzero(is_suspect)
            self.stranger_distances_ = self._stranger_distances(rows[~is_suspect], codes[~is_suspect])
        if self._rejects_strangers() and codes.max() + 1 >= _calibration.MIN_PEOPLE:
            self.learnt_face_limits_ = _calibration.learn_face_limits(rows, codes)
        if self.learnt_face_limits_ is not None or self.face_threshold is not None:
            self.face_space_ = _calibration.fit_face_space(rows)

    def _learn_default_limits(self, rows: np.ndarray, codes: np.ndarray) -> DefaultLimits | None:
        """Learn as if the default rate had been asked for. This changes the estimator, so call it on a clone."""
        self.false_accept_rate = DEFAULT_ACCEPT_RATE
        with suppress(ValueError):  # Without some of the people, nothing may be left that tells the others apart.
            self._learn_asked_limits(rows, codes)
            return self._as_default_limits()
        return None

    def _as_default_limits(self) -> DefaultLimits:
        assert self.stranger_distances_ is not None
        return DefaultLimits(self.stranger_distances_, self.face_space_, self.learnt_face_limits_)

    def _default_limits(self) -> DefaultLimits | None:
        limits = self.default_limits_
        return limits.result() if isinstance(limits, Postponed) else limits

    @atomic
    def _use_made_up_strangers(self) -> None:
        """Give `identify` the threshold of the shipped model. The rows must be those of `FaceFeatureTransformer`."""
        self.made_up_distances_ = self._made_up_distances(0, np.inf)

    def _made_up_distances(self, first: int, so_far: Any) -> np.ndarray:
        """Like `_stranger_distances`. `so_far` holds the distances to the enrolled faces before the `first`."""
        points = self._query_points(np.array(made_up_strangers())) * self.axis_weights_
        among = np.arange(first, len(self.gallery_codes_))
        distances, _ = nearest(self.gallery_, points, 1, thread_count(self.n_jobs), among=among)
        return np.column_stack([np.minimum(distances[:, 0], so_far), np.full(len(points), len(self.classes_))])

    @atomic
    def _enroll(self, X: Any, y: Any, is_enrolled: np.ndarray | None = None) -> Self:
        check_is_fitted(self)
        first = len(self.gallery_codes_)
        super()._enroll(X, y, is_enrolled)
        if self.made_up_distances_ is not None:
            self.made_up_distances_ = self._made_up_distances(first, self.made_up_distances_[:, 0])
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Postponed limits hold the training pictures, which have no place in a saved model.
        state = super().__getstate__()
        if isinstance(state.get("default_limits_"), Postponed):
            state["default_limits_"] = to_plain(state["default_limits_"].result())
        return state

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "gallery_" not in state:
            return state
        state["is_enrolled_"] = np.ones(len(state["gallery_codes_"]), bool)
        state["distance_unit_"] = 1.0
        state["default_limits_"] = None  # They cannot be learnt without the training pictures.
        state["made_up_distances_"] = None
        if version >= 2:
            return state
        limit = state.pop("learnt_face_threshold_")
        state["learnt_face_limits_"] = None if limit is None else (limit, np.inf)
        if state["face_space_"] is not None:
            state["face_space_"] = state["face_space_"].decomposition_
        state["suspects_"] = np.empty(0, int)
        state["fitted_with_"] = {name: state[name] for name in self._space_parameters}
        state["fitted_with_"]["metric"] = state.pop("metric_")
        state["fitted_with_"]["drop_first"] = state["subspace_"].n_components_ - state["n_components_"]
        return state

    @atomic
    def _count_left_out(self, is_enrolled: np.ndarray) -> None:
        """Make positions refer to the user's images, of which `fit` has just got those with a flag."""
        self.is_enrolled_ = is_enrolled
        self.suspects_ = np.flatnonzero(is_enrolled)[self.suspects_]

    def _rejects_strangers(self) -> bool:
        return self.threshold is not None or self.false_accept_rate is not None

    def _set_labels(self, labels: np.ndarray) -> None:
        super()._set_labels(labels)
        if self._rejects_strangers() or self.face_threshold is not None:
            _decisions.check_unknown_is_free(self.classes_)

    def _find_suspects(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Mark the samples that look wrongly labelled. Each would pass for a stranger who matches somebody well."""
        own = np.zeros(len(rows))
        other = np.zeros(len(rows))
        for held in _calibration.held_out_pictures(codes):
            gallery, queries = self._fold(rows, codes, held)
            own[held], other[held] = _calibration.nearest_own_and_other(
                queries, codes[held], gallery["rows"], codes[~held], gallery["metric"]
            )
        is_suspect = _calibration.find_copies(rows, codes) | _calibration.find_wrong_labels(own, other)
        leaves_enough = len(np.unique(codes[~is_suspect])) >= _calibration.MIN_PEOPLE
        return is_suspect & leaves_enough

    def _fold(self, rows: np.ndarray, codes: np.ndarray, held: np.ndarray) -> tuple[Index, np.ndarray]:
        """Fit anew without the held samples. Return that gallery, and the held samples as queries of it."""
        enrolled = rows[~held]
        subspace = self._fit_subspace(enrolled, codes[~held], is_fold=True)
        gallery, weights = self._build_gallery(subspace, enrolled)
        return gallery, self._points(subspace, rows[held]) * weights

    def _stranger_distances(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return each face's distance to a gallery without that person, and the people in that gallery."""
        measured = np.empty((len(rows), 2))
        for held in _calibration.held_out_people(codes, _calibration.STRANGER_FOLDS):
            gallery, strangers = self._fold(rows, codes, held)
            distances, _ = nearest(gallery, strangers, 1, thread_count(self.n_jobs))
            measured[held, 0] = distances[:, 0]
            measured[held, 1] = len(np.unique(codes[~held]))
        return measured

    def _asked_threshold(self) -> float | None:
        calibrated = self.stranger_distances_
        if self.false_accept_rate is None:
            return self.threshold
        if calibrated is None:
            raise NotFittedError("false_accept_rate was set after fit. Fit again, so that the threshold is learnt.")
        if self.false_accept_rate * (len(calibrated) + len(self.suspects_) + 1) < 1:
            raise NotFittedError(
                f"false_accept_rate={self.false_accept_rate} is too low to measure on the images that were fitted. "
                "Fit again on more, or raise it."
            )
        return _calibration.acceptance_threshold(calibrated, self.false_accept_rate, len(self.classes_))

    def _asked_face_limits(self) -> tuple[float, float] | None:
        learnt = self.learnt_face_limits_
        if self.face_threshold is None:
            return learnt if self._rejects_strangers() else None
        if self.face_space_ is None:
            raise NotFittedError("face_threshold was set after fit. Fit again, so that face space is learnt.")
        return self.face_threshold, np.inf

    def _asked_limits(self) -> Limits:
        return Limits(self._asked_threshold(), self.face_space_, self._asked_face_limits())

    def _limits(self) -> Limits:
        """Return the limits that were asked for, with the default ones in place of those that were not."""
        asked = self._asked_limits()
        if asked.threshold is not None:
            return asked
        default = self._default_limits()
        n_people = len(self.classes_)
        thresholds = []
        if default is not None:
            thresholds.append(
                _calibration.acceptance_threshold(default.stranger_distances, DEFAULT_ACCEPT_RATE, n_people)
            )
        if self.made_up_distances_ is not None:
            # The learnt one is lower where the people are unusually alike, as under one camera and one light.
            thresholds.append(_calibration.acceptance_threshold(self.made_up_distances_, MADE_UP_ACCEPT_RATE, n_people))
        threshold = min(thresholds, default=None)
        were_detected = self.made_up_distances_ is not None  # and so are faces
        if default is None or asked.face_limits is not None or were_detected:
            return asked._replace(threshold=threshold)
        return Limits(threshold, default.face_space, default.face_limits)

    # These properties raise NotFittedError, which is also an AttributeError, so that `hasattr` and reprs work.

    @property
    @snapshot
    def threshold_(self) -> float | None:
        """The largest distance at which `identify` calls a face known, or None if it has no test."""
        return self._limits().threshold

    @property
    @snapshot
    def face_threshold_(self) -> float | None:
        """The largest distance from face space of a face, or None if there is no limit."""
        limits = self._limits().face_limits
        return None if limits is None else limits[0]

    def _judge(self, limits: Limits, rows: np.ndarray) -> np.ndarray:
        """Return, for each row: the class voted for, the distance to it, and whether it lies outside face space."""
        is_outside = limits.are_outside_face_space(rows)
        codes, distances = self._best_matches(self._query_points(rows))
        return np.column_stack([codes, distances, is_outside])

    def _decide(self, X: Any, limits: Limits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the labels, the distances and the statuses."""
        codes, distances, is_outside = self._map_rows(X, partial(self._judge, limits)).T
        labels = self.classes_[codes.astype(int)]
        status = np.full(len(codes), "unchecked", dtype=object)
        if limits.threshold is None and limits.face_limits is None:
            return labels, distances, status
        if limits.threshold is not None:
            status[:] = np.where(distances <= limits.threshold, "known", "unknown").tolist()
        status[(is_outside > 0) & (distances > 0)] = "not_face"  # An enrolled picture is a face, however odd.
        is_rejected = (status == "unknown") | (status == "not_face")
        return _decisions.with_unknown(labels, is_rejected, self.classes_), distances, status

    @snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Name each face after its best match. None is rejected unless a rate or a threshold is set.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`. A rejected face is -1 among numbers and "unknown" among strings.
        """
        check_is_fitted(self)
        self._check_parameters()
        return self._decide(X, self._asked_limits())[0]

    @snapshot
    def identify(self, X: Any) -> pd.DataFrame:
        """Say of each image whether it is a face, whether that person is enrolled, and who it is.

        Parameters
        ----------
        X : collection of images, or a table
            Of the training samples' size and scale.

        Returns
        -------
        DataFrame
            One row an image: `label`, which is -1 or "unknown" for a rejected face; `distance` to the best match, also
            when it is rejected; `similarity`, from 1 for the same picture down towards 0; and `status`. That is known,
            unknown or not_face; or unchecked, if no threshold was given and there are too few people to learn one.
        """
        check_is_fitted(self)
        self._check_parameters()
        return _decisions.identity_table(*self._decide(X, self._limits()), self.distance_unit_, X)
