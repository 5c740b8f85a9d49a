"""The sliding-window detector."""

import math
import warnings
from collections.abc import Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from skimgfund._core.base import ImageEstimator
from skimgfund._core.batch import Batch
from skimgfund._core.collection import ImageShape, find_images
from skimgfund._core.outputs import image_table
from skimgfund._core.parameters import NONE, Rule, check_parameters, integer, number, one_of
from skimgfund._core.scale import ValueRange
from skimgfund._core.state import atomic, snapshot
from skimgfund.detection._features import Features
from skimgfund.detection._gradient_features import GradientFeatures
from skimgfund.detection._migration import from_format_1, from_format_2
from skimgfund.detection._pixel_features import PixelFeatures
from skimgfund.detection._query import ANGLE, CLASS, Query
from skimgfund.detection._recipe import Recipe
from skimgfund.detection._targets import check_all_are_objects, marks_in
from skimgfund.detection._tilts import ANGLES
from skimgfund.detection._training import count_steps, train
from skimgfund.detection._training_set import TrainingSet, gather_training_set
from skimgfund.detection._validation import describe_suspects
from skimgfund.metrics import BOX_COLUMNS, detection_average_precision
from skimgfund.subspace import as_eigenfaces

_THRESHOLD = NONE | number() | Rule(lambda value: isinstance(value, float) and math.isinf(value), "infinite")
_NEAR_MISSES_SCORED = 16  # on each crop, by `score`


class EigenpatchDetector(ImageEstimator):
    """Find trained objects of one class or several, such as faces or cells, at any place and size in an image.

    Linear filters reject nearly every window of a pyramid. The rest are scored by eigenmodels of the object and of
    its background, refined in position, size and shape, and reduced to one box an object. Objects must be turned
    about as the training objects are, or by one of `angles`, and be at most 8 times as long as they are wide.

    Parameters
    ----------
    features : {"gradients", "pixels"}, default="gradients"
        "gradients" scores the log-likelihood ratio of two eigenmodels of oriented-gradient channels: the object,
        and the background that is most like it; Fisher's axis against all background is added.
        "pixels" is the classical method, and needs only a few crops. Both use colour if the training images have it.
    n_components : int, default=50
        Components in each eigenmodel, at most.
    n_hidden : int, default=32
        For "gradients": the hidden units of a small neural network whose output is added to the score. With 0 the
        eigenmodels stand alone. Raise it where there are thousands of objects and hundreds of scenes to learn from.
    min_size, max_size : float, optional
        The range of a box's shorter side, in pixels; by default `size_range_`. Time grows as 1 / min_size^2.
    angles : sequence of float, default=(0,)
        The tilts that are searched, in degrees counter-clockwise from the training objects. Each costs one search, and
        covers about 15 degrees either way. Training does not depend on them.
    scale_step : float, default=1.2
        The ratio between levels of the pyramid.
    threshold : float, optional
        The least score of a box. By default it is `threshold_`.
    normalization : {"standardize", "equalize"}, default="standardize"
        For "pixels": whether each window's histogram is equalised before its lighting is removed.
    scoring : {"correlation", "likelihood"}, default="correlation"
        For "pixels": correlation with the mean object, or the log-likelihood ratio of eigenmodels of the object
        and of random background.
    random_state : int, RandomState or None, default=0
        Seeds the changed views of the objects, and the choice of background.
    value_range : (float, float), optional
        The values of black and white, where pixels do not span their dtype or 0..1.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. Only after a fit on boxes that have labels.
    object_model_, background_model_ : Eigenfaces
        The eigenmodels. Correlation has no background model, so that is then None.
    threshold_ : float
        The learnt score at which a box is an object with probability 1/3.
    object_shape_ : (float, float)
        The median height and width of the training objects.
    size_range_ : (float, float)
        The shorter sides that are searched by default. After scenes with boxes, those of the boxes with a margin of
        30%. After crops, from 24 (or their size, down to 12) to the whole image.

    See Also
    --------
    load_face_detector : A detector that is already trained on faces.
    crop_boxes : Cuts the detections out.
    match_template : Finds one exact picture, with no training.

    Notes
    -----
    Training mines hard negatives twice, and then sets the threshold and the probabilities by cross-validation: it
    searches objects and scenes that a scorer has not seen. A detector that is trained on colour is trained on the
    luma as well, and uses that for grey images.

    References
    ----------
    .. [1] B. Moghaddam and A. Pentland, "Probabilistic visual learning for object representation", IEEE Transactions
       on Pattern Analysis and Machine Intelligence 19(7), 1997.
    .. [2] K.-K. Sung and T. Poggio, "Example-based learning for view-based human face detection", IEEE Transactions
       on Pattern Analysis and Machine Intelligence 20(1), 1998.
    .. [3] C. Elkan and K. Noto, "Learning classifiers from only positive and unlabeled data", KDD 2008.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> rows, cols = np.indices((32, 32)) - 15.5
    >>> ring = (np.abs(np.hypot(rows, cols) - 10) < 3).astype(float)
    >>> scene = np.zeros((90, 120))
    >>> scene[10:42, 20:52] = scene[50:82, 70:102] = ring
    >>> sg.EigenpatchDetector().fit([ring]).count([scene, np.zeros((90, 120))]).tolist()
    [2, 0]
    """

    _level = "relative"
    _rules = {
        "features": one_of("gradients", "pixels"),
        "n_components": integer(1),
        "n_hidden": integer(0, 4096),
        "min_size": NONE | number(4),
        "max_size": NONE | number(4),
        "angles": ANGLES,
        "scale_step": number(1.05, 2),
        "threshold": _THRESHOLD,
        "normalization": one_of("standardize", "equalize"),
        "scoring": one_of("correlation", "likelihood"),
    }

    def __init__(
        self,
        features: str = "gradients",
        *,
        n_components: int = 50,
        n_hidden: int = 32,
        min_size: float | None = None,
        max_size: float | None = None,
        angles: Sequence[float] = (0,),
        scale_step: float = 1.2,
        threshold: float | None = None,
        normalization: str = "standardize",
        scoring: str = "correlation",
        random_state: Any = 0,
        value_range: ValueRange = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.features = features
        self.n_components = n_components
        self.n_hidden = n_hidden
        self.min_size = min_size
        self.max_size = max_size
        self.angles = angles
        self.scale_step = scale_step
        self.threshold = threshold
        self.normalization = normalization
        self.scoring = scoring
        self.random_state = random_state
        self.value_range = value_range
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _check_sizes(self.min_size, self.max_size)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return from_format_1(state) if version < 2 else from_format_2(state)

    @atomic
    def fit(self, X: Any, y: Any = None, *, background: Any = None) -> Self:
        """Learn the object: `fit(crops, background=scenes)` or `fit(scenes, boxes)`.

        Parameters
        ----------
        X : collection of images
            Aligned crops of the object, of any sizes; or scenes, if `y` holds their boxes. At most 20,000 are used.
        y : DataFrame, or sequence of DataFrame or of array-like of shape (n_boxes, 4), optional
            Every object's (row, col, height, width) in pixels: as one entry a scene, which `datasets.load_annotations`
            gives and cross-validation can split, or as one table with the column `image` too. A `label` column gives
            the classes. Boxes that are flagged `difficult` or `crowd` are learnt as neither object nor background.
            Labels of crops are ignored, but two are refused, as they would stand for object and background.
        background : collection of images, optional
            Scenes without the object; at most 1,000 are used. With fewer than 10 scenes, drawn clutter is added,
            which teaches far less than real scenes do.

        Returns
        -------
        self
            This estimator.

        Warns
        -----
        UserWarning
            If the scenes seem to hold objects that are not marked. Those are not learnt as background.
        """
        images = self._images(X, reset=True)
        random = check_random_state(self.random_state)
        data = gather_training_set(images, marks_in(y, len(images)), self._background(background), random)
        if data.are_crops:
            check_all_are_objects(y, data.median_sides)
        if data.labels is not None:
            self.classes_ = data.labels
        self.object_shape_ = data.median_sides
        self.size_range_ = data.size_range
        recipe = Recipe(
            scoring=self.scoring,
            n_components=self.n_components,
            n_hidden=self.n_hidden,
            scale_step=float(self.scale_step),
            sizes=self._sizes(self.min_size, self.max_size),
            seed=int(random.randint(2**31)),
        )
        features = self._features(data)
        n_steps = count_steps(features) * (2 if data.color else 1)
        with tqdm(total=n_steps, desc="Training", unit="step", disable=not self.verbose) as bar:
            stages, object_model, suspects = train(data, features, recipe, bar.update)
            self.stages_ = stages
            self.gray_stages_ = None
            self.threshold_ = stages.calibration.threshold
            if data.color:
                gray_stages = train(data, replace(features, color=False), recipe, bar.update).stages
                self.gray_stages_ = gray_stages.with_threshold_at(self.threshold_)
        background_model = stages.scorer.background
        self.object_model_ = as_eigenfaces(object_model)
        self.background_model_ = None if background_model is None else as_eigenfaces(background_model)
        if suspects:
            warnings.warn(describe_suspects(suspects, data), stacklevel=3)
        return self

    def _features(self, data: TrainingSet) -> Features:
        aspect = data.shapes.usual
        features: Features
        if self.features == "pixels":
            features = PixelFeatures.for_objects(aspect, color=data.color, equalize=self.normalization == "equalize")
        else:
            features = GradientFeatures.for_objects(aspect, color=data.color)
        return features if data.are_crops else features.for_scenes(aspect)

    def _background(self, background: Any) -> Batch | None:
        if background is None or (isinstance(background, Sized) and len(background) == 0):
            return None
        scenes = find_images(background, None)
        if scenes is None:
            raise ValueError("background must be a collection of images. For one scene, pass [image].")
        return self._batch(scenes)

    def _sizes(self, min_size: float | None, max_size: float | None) -> tuple[float, float]:
        """Fill in the sizes that are not given. A given one beyond the learnt range opens that range's other end."""
        smallest, largest = self.size_range_
        if max_size is not None:
            largest = float(max_size)
            smallest = min(smallest, largest)
        if min_size is not None:
            smallest = float(min_size)
        return smallest, largest if largest >= smallest else math.inf

    def _query(self, **changes: Any) -> Query:
        """Return the settings of a search: the estimator's own, but for those of `changes` that are not None."""
        check_is_fitted(self)
        self._check_parameters()
        check_parameters(changes, {**self._rules, "angles": NONE | ANGLES, "max_candidates": NONE | integer(1)})
        settings = self.__dict__ | {name: value for name, value in changes.items() if value is not None}
        _check_sizes(settings["min_size"], settings["max_size"])
        return Query(
            self.stages_,
            self.gray_stages_,
            float(self.scale_step),
            self._sizes(settings["min_size"], settings["max_size"]),
            tuple(map(float, settings["angles"])),
            self.threshold_ if settings["threshold"] is None else settings["threshold"],
            settings.get("max_candidates"),
        )

    @snapshot
    def detect(self, X: Any, threshold: float | None = None) -> pd.DataFrame:
        """Find the objects.

        Parameters
        ----------
        X : collection of images
            Scenes of any sizes.
        threshold : float, optional
            The least score, for this call. `-np.inf` lists every box that passed the first stage.

        Returns
        -------
        DataFrame
            `image`, `row` and `col` (of the top left), `height`, `width`, `score`, and the `probability` that the
            box is an object; best first within an image. A box that overhangs the image is cut to it. After a fit
            with labels, `label` is the likeliest class, and the score and probability are those of an object of that
            class. Where several `angles` are searched, `angle` is the best of them; the box itself stays upright.
        """
        query = self._query(threshold=threshold)
        columns = dict.fromkeys((*BOX_COLUMNS, "score", "class", "angle", "probability"), float)
        table = image_table(self._images(X).map(query.find_in_frame), columns)
        classes, angles = table.pop("class"), table.pop("angle")
        if hasattr(self, "classes_"):
            table["label"] = self.classes_[classes.to_numpy(int)]
        if len(query.angles) > 1:
            table["angle"] = angles
        return table

    @snapshot
    def count(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """Count the objects in each image, also in those that have none.

        Parameters
        ----------
        X : collection of images
            Scenes of any sizes.
        threshold : float, optional
            The least score, for this call.

        Returns
        -------
        ndarray of shape (n_images,)
            The number of rows that `detect` gives for each.
        """
        query = self._query(threshold=threshold)
        return np.array([len(boxes) for boxes in self._images(X).map(query.find_in_frame)])

    @snapshot
    def detect_image(
        self,
        image: Any,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        threshold: float | None = None,
        angles: Sequence[float] | None = None,
        max_candidates: int | None = None,
    ) -> np.ndarray:
        """Search one image on the calling thread, and build no table. This suits a loop of your own, such as a video's.

        Parameters
        ----------
        image : array, path or PIL image
            One scene.
        min_size, max_size, threshold : float, optional
            In place of the estimator's own, for this call. A narrow range of sizes is quick to search.
        angles : sequence of float, optional
            Likewise.
        max_candidates : int, optional
            How many of the first stage's best windows are scored. By default, more for as long as they find objects.

        Returns
        -------
        ndarray of shape (n_boxes, 5 to 7)
            (row, col, height, width, score), best first. Boxes are not cut to the image. With several classes the
            position in `classes_` follows, and with several angles the angle comes last.
        """
        query = self._query(
            min_size=min_size, max_size=max_size, threshold=threshold, angles=angles, max_candidates=max_candidates
        )
        boxes = query.find(self._batch([image]).images.image(0), 1)
        is_wanted = np.ones(boxes.shape[1], bool)
        is_wanted[CLASS] = self.stages_.classifier is not None
        is_wanted[ANGLE] = len(query.angles) > 1
        return boxes.compress(is_wanted, axis=1)

    def probability(self, scores: Any) -> np.ndarray:
        """Turn scores into the probability that a box with that score is an object.

        Parameters
        ----------
        scores : array-like
            From `detect_image` or `score_samples`. If the detector was trained on colour, those of colour images.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        check_is_fitted(self)
        return self.stages_.calibration.probability(np.asarray(scores, float))

    @snapshot
    def score_samples(self, X: Any) -> np.ndarray:
        """Score whole images as crops of the object.

        Parameters
        ----------
        X : collection of images
            Crops of any sizes.

        Returns
        -------
        ndarray of shape (n_images,)
            On the scale of `detect`'s scores and of `threshold_`.
        """
        query = self._query()
        return np.concatenate(self._images(X).map(partial(query.crop_scores, n_misses=0)))

    @snapshot
    def score(self, X: Any, y: Any = None, *, iou: float = 0.5) -> float:
        """Measure average precision against boxes or, without them, how well crops are told from near misses.

        Parameters
        ----------
        X : collection of images
            Scenes if `y` holds boxes, and otherwise crops of the object.
        y : DataFrame, or sequence of DataFrame or of array-like of shape (n_boxes, 4), optional
            The true boxes, as in `fit`.
        iou : float, default=0.5
            The overlap: the least intersection over union at which a box finds a true one.

        Returns
        -------
        float
            Average precision at that overlap, as the mean over the classes if the detector and `y` have labels; or
            the gap between the mean scores of the crops and of badly placed windows on them, in standard deviations.
        """
        query = self._query()
        images = self._images(X)
        if marks_in(y, len(images)) is not None:
            return detection_average_precision(y, self.detect(images.images.items, -math.inf), iou=iou)
        scores = images.map(partial(query.crop_scores, n_misses=_NEAR_MISSES_SCORED))
        crops = np.array([row[0] for row in scores])
        misses = np.concatenate([row[1:] for row in scores])
        return float((crops.mean() - misses.mean()) / (np.sqrt((crops.var() + misses.var()) / 2) or 1))


def _check_sizes(min_size: float | None, max_size: float | None) -> None:
    if min_size is not None and max_size is not None and min_size > max_size:
        raise ValueError(f"min_size={min_size} is larger than max_size={max_size}.")
