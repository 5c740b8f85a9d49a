"""The outlier detector that users see."""

import math
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.base import ImageEstimator
from skimgfund._core.batch import Batch
from skimgfund._core.collection import ImageShape
from skimgfund._core.outputs import image_table, like_input
from skimgfund._core.parameters import BOOLEAN, integer, number
from skimgfund._core.state import atomic, snapshot
from skimgfund.defects._inspector import PartInspector
from skimgfund.defects._training import FEWEST_IMAGES, train
from skimgfund.metrics import BOX_COLUMNS
from skimgfund.pretrained import LARGEST_SIZE, MODEL, Model, load_network

# Good images in other light must pass too. The rest of those copies have changes so harsh that highlights clip.
_RELIT_PASSING = 0.75
_CAUTION = 1.28  # standard errors of the rate, for a one-sided confidence of 90%


def _threshold(good_scores: np.ndarray, n_images: int, rate: float) -> float:
    """Return the score that at most this share of new good images pass. Warn if the images are too few to tell."""
    n_needed = math.ceil(1 / rate) - 1
    if n_images < n_needed:
        warnings.warn(
            f"Too few good images for false_alarm_rate={rate:g}: it takes {n_needed}. With {n_images}, "
            f"about {1 / (n_images + 1):.1%} of good parts may be rejected. Add images, or raise the rate.",
            stacklevel=4,
        )
    # Aim lower, since the rate is a bound, and a suspect that was left out may have been good.
    cautious_rate = max(rate - _CAUTION * math.sqrt(rate * (1 - rate) / n_images), 0)
    # A new score passes the kth highest of n with a probability of k / (n + 1), which is Weibull's rule.
    return float(np.quantile(good_scores, 1 - cautious_rate, method="weibull"))


class DefectDetector(OutlierMixin, ImageEstimator):
    """Find defects in parts or surfaces, after seeing only good ones.

    Patches at several scales are compared with those of the good images: with any that look alike, and with those at
    the same place. Parts that shift or turn are aligned first, and ordinary changes of lighting are ignored.

    Parameters
    ----------
    false_alarm_rate : float, default=0.05
        The largest share of new good images to reject. It takes `1 / false_alarm_rate - 1` images to measure, and
        `fit` warns if there are fewer.
    size : int, default=320
        Larger images are reduced to about `size * size` pixels. Raise it for defects that vanish at that size; time
        and memory grow with its square. At most 896.
    pretrained : bool, str or path, default=False
        Also use the features of a pretrained network: True for DINOv2-small, or a name or folder as in
        `PretrainedFeatureTransformer`. It is far slower, takes only grey or RGB, and needs the extra `pretrained`.
    random_state : int, RandomState or None, default=0
        Chooses the patches that are learnt from.
    image_shape : tuple, optional
        The shape of one image, where `X` is a table of flat rows.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    offset_ : float
        Images whose `score_samples` is below this are defective.
    suspects_ : ndarray of int
        The positions in `X` of training images that look defective, the worst first. They were not learnt from.
    aligns_ : bool
        Whether the good parts shift or turn, so that each image is aligned first.
    is_surface_ : bool
        Whether the good images have no layout in common, so that all places count alike.
    inspector_ : object
        The models of good patches. Its form is private.

    See Also
    --------
    skimgfund.plot.defects : Shows a part, its map, and the good part most like it.

    Examples
    --------
    >>> import numpy as np
    >>> import skimgfund as sg
    >>> sheets = np.random.default_rng(0).normal(0.5, 0.03, (32, 64, 64))
    >>> sheets[31, 40, 10:25] -= 0.2
    >>> sg.DefectDetector().fit(sheets[:30]).predict(sheets[30:])
    array([ 1, -1])
    """

    _rules = {
        "false_alarm_rate": number(0, 0.5, exclude=(0,)),
        "size": integer(16, LARGEST_SIZE),
        "pretrained": BOOLEAN | MODEL,
    }
    _level = "linear"
    _any_channels = True

    def __init__(
        self,
        false_alarm_rate: float = 0.05,
        *,
        size: int = 320,
        pretrained: bool | Model = False,
        random_state: int | np.random.RandomState | None = 0,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.size = size
        self.pretrained = pretrained
        self.random_state = random_state
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what good images look like, and where to put the threshold.

        Parameters
        ----------
        X : collection of images
            Good parts, all seen from the same side. A few defective ones among them do no harm. Images of a part
            are stretched to the usual size. Pieces of a surface may have any sizes, at one scale.
        y : ignored
            Accepted for use in a Pipeline.

        Returns
        -------
        self
            This estimator.
        """
        images = self._images(X, reset=True)
        if len(images) < FEWEST_IMAGES:
            raise ValueError(
                f"It takes {FEWEST_IMAGES} good images to learn how they vary; got n_samples={len(images)}."
            )
        network = load_network(self.pretrained) if self.pretrained else None
        seed = int(check_random_state(self.random_state).randint(2**30))
        self.inspector_, good_scores, relit_scores, self.suspects_ = train(images, int(self.size), network, seed)
        self.aligns_ = self.inspector_.describer.alignment is not None
        self.is_surface_ = not self.inspector_.describer.framing.has_places
        threshold = _threshold(good_scores, len(images), self.false_alarm_rate)
        self.offset_ = -max(threshold, float(np.quantile(relit_scores, _RELIT_PASSING)))
        return self

    def _queries(self, X: Any) -> Batch:
        check_is_fitted(self)
        return self._images(X)

    def _inspector(self) -> PartInspector:
        """Return the fitted model, with its network from where `pretrained` now says, since a folder may move."""
        describer = self.inspector_.describer
        if describer.network is None or not self.pretrained:
            return self.inspector_
        return replace(self.inspector_, describer=replace(describer, network=describer.network.at(self.pretrained)))

    @snapshot
    def score_samples(self, X: Any) -> np.ndarray:
        """Score how normal each image is, by its most unusual spot.

        Parameters
        ----------
        X : collection of images
            Parts to inspect.

        Returns
        -------
        ndarray of shape (n_images,)
            Higher is more normal.
        """
        return -np.array(self._queries(X).map(self._inspector().peak))

    @snapshot
    def decision_function(self, X: Any) -> np.ndarray:
        """Measure how far each image is on the good side of the threshold.

        Parameters
        ----------
        X : collection of images
            Parts to inspect.

        Returns
        -------
        ndarray of shape (n_images,)
            `score_samples` less `offset_`: negative for a defective part.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Tell good parts from defective ones.

        Parameters
        ----------
        X : collection of images
            Parts to inspect.

        Returns
        -------
        ndarray of shape (n_images,)
            1 for a good part, and -1 for a defective one.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @snapshot
    def defect_maps(self, X: Any) -> Any:
        """Map the evidence for a defect.

        Parameters
        ----------
        X : collection of images
            Parts to inspect.

        Returns
        -------
        ndarray or Series
            One float32 map (H, W) for each image, at that image's size. It is above 0 at a defect, and its largest
            value is minus `decision_function`.
        """
        images = self._queries(X)
        return like_input(images.stack_images(partial(self._inspector().pixel_map, threshold=-self.offset_)), X)

    @snapshot
    def detect(self, X: Any) -> pd.DataFrame:
        """Put a box round each defect.

        Parameters
        ----------
        X : collection of images
            Parts to inspect.

        Returns
        -------
        DataFrame
            `image`, `row` and `col` (of the top left), `height`, `width`, and `score`, which is the peak of the map;
            the strongest first within an image. An image has rows exactly if `predict` rejects it.
        """
        boxes = self._queries(X).map(partial(self._inspector().boxes, threshold=-self.offset_))
        return image_table(boxes, dict.fromkeys((*BOX_COLUMNS, "score"), float))
