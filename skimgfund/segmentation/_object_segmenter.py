"""The estimator that finds, outlines and counts separate objects."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.utils import Tags

from skimgfund._core.base import ImageEstimator
from skimgfund._core.batch import Batch, Extras
from skimgfund._core.collection import ImageShape
from skimgfund._core.outputs import Stack, like_input
from skimgfund._core.parameters import BOOLEAN, NONE, integer, one_of
from skimgfund._core.scale import Level
from skimgfund._core.state import atomic, snapshot
from skimgfund.metrics import is_label_map, object_f1_score
from skimgfund.segmentation._objects.learnt import LearntObjects, learn_objects
from skimgfund.segmentation._objects.rules import MAPPERS, Rule
from skimgfund.segmentation._regions.measuring import checked_labels, listed_maps, region_rows, region_table
from skimgfund.segmentation._regions.pieces import connected_pieces

_MOST_PIECES = 20  # for each label, on average; compression scatters every grey level over hundreds
_N_LISTED = 5  # images that a warning names
_WHAT_IS_MISSING = {
    "ground": "objects that stand out from a plain ground. For tiny ones, lower min_area; for cells between walls, "
    'set separated_by="walls".',
    "walls": "a net of thin walls that are all bright or all dark.",
}


def _true_objects(image: np.ndarray, n_threads: int, item: Any) -> np.ndarray:
    """Read the label map of an image. In a plain mask, with a single value beside 0, each piece is an object."""
    labels = checked_labels(item, image.shape)
    pieces = connected_pieces(labels)
    names = pieces.values[pieces.values != 0]
    n_labels = len(np.unique(names))
    if n_labels == 1:
        return ndimage.label(labels)[0]
    if len(names) > _MOST_PIECES * n_labels:
        raise ValueError(
            f"Its label map has {n_labels} values in {len(names):,} pieces, as a JPEG file or a map of classes has. "
            "Give each object a number of its own, or pass a mask of 0 and one other value, as PNG or TIFF."
        )
    return labels


def _labels(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels[np.newaxis]


def _count(image: np.ndarray, labels: np.ndarray) -> int:
    return int(labels.max())


def _rows(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return region_rows(labels, image)


def _f1(image: np.ndarray, labels: np.ndarray, truth: Any) -> float:
    return object_f1_score(_true_objects(image, 1, truth), labels)


def _find_and_report(
    report: Callable[..., Any], rule: Rule, model: LearntObjects | None, image: np.ndarray, n_threads: int, *extra: Any
) -> tuple[Any, bool]:
    """Return `report(image, labels)` for one image, and whether the image suits the method."""
    labels, suits = (model.find(image, n_threads, rule), True) if model else rule.find(image, n_threads)
    return report(image, labels, *extra), suits


class ObjectSegmenter(ImageEstimator):
    """Find, outline and count separate things: objects on a ground, or cells between walls.

    It takes three steps. It maps which pixels are object. It finds a core wherever the distance to that map's edge has
    a peak. A watershed then gives each core its pixels, and so cuts objects that touch at their necks.

    The map comes from a rule, so no `fit` is needed. Where the rule does not suit an image, it warns; `fit` can then
    learn the map from a few images with their label maps. Pixels may be on any scale, in any number of channels.

    Parameters
    ----------
    separated_by : {"ground", "walls"}, default="ground"
        What lies between the objects. A ground is plain or smoothly shaded, and the objects stand out from its noise
        in brightness or colour. Walls are thin bright or dark lines, and each is shared between the cells beside it.
    split_touching : bool, default=True
        Whether objects that touch are cut apart at their necks, and gaps in walls are closed.
    polarity : {"auto", "bright", "dark"}, default="auto"
        Whether the objects are brighter or darker than what separates them. Set it where objects crowd so that the
        gaps between them could be taken for them. With "auto", there may be objects of both kinds.
    min_area : int, optional
        The fewest pixels in an object. By default 20 on a ground, any number between walls, or what `fit` learnt.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    method_ : {"learnt", "rule"}
        What makes the map after `fit`.
    validation_scores_ : dict
        After a fit with label maps, the cross-validated object F1 of "learnt" and of "rule". The first is that of the
        best of a few settings, and so a little hopeful.

    See Also
    --------
    QuadtreeSegmenter : Divides a scene into its parts.
    BlobDetector : Finds the centres and sizes of spots, without outlining them.
    measure_regions : Measures label maps in other images, such as a second stain.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> rows, cols = np.indices((60, 80))
    >>> two_discs = np.hypot(rows - 30, abs(cols - 40) - 10) < 12
    >>> sg.ObjectSegmenter().count([two_discs])
    array([2])
    >>> sg.ObjectSegmenter(split_touching=False).count([two_discs])
    array([1])
    """

    _rules = {
        "separated_by": one_of(*MAPPERS),
        "split_touching": BOOLEAN,
        "polarity": one_of("auto", "bright", "dark"),
        "min_area": NONE | integer(1),
    }
    _level: Level = "linear"
    _any_channels = True

    def __init__(
        self,
        separated_by: str = "ground",
        *,
        split_touching: bool = True,
        polarity: str = "auto",
        min_area: int | None = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.separated_by = separated_by
        self.split_touching = split_touching
        self.polarity = polarity
        self.min_area = min_area
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _rule(self) -> Rule:
        return Rule(self.separated_by, self.polarity, self.split_touching, self.min_area)

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what the objects look like, and how small they can be.

        The learnt map replaces the rule only if it finds the objects clearly better in cross-validation.

        Parameters
        ----------
        X : collection of images
            Of any sizes. About five are enough.
        y : sequence of label maps, optional
            One for each image, as arrays or image files, with all of its objects marked. 0 is the background, and
            each other number is an object; or, in a mask of a single value, each connected piece is. Without label
            maps nothing is learnt, and class labels are ignored.

        Returns
        -------
        self
            This estimator.
        """
        images = self._images(X, reset=True)
        self.model_ = None
        if _holds_maps(y):
            truths = images.map(_true_objects, extras=listed_maps(y, len(images)))
            self.model_, learnt_score, rule_score = learn_objects(images, truths, self._rule())
            self.validation_scores_ = {"learnt": learnt_score, "rule": rule_score}
        self.method_ = "learnt" if self.model_ else "rule"
        return self

    def _each(self, images: Batch, report: Callable[..., Any], extras: Extras = None) -> list[Any]:
        """List `report(image, labels)` for each image, and warn of those that the rule does not suit."""
        find = partial(_find_and_report, report, self._rule(), getattr(self, "model_", None))
        results, suit = zip(*images.map(find, extras=extras), strict=True)
        unsuited = np.flatnonzero(np.logical_not(suit))
        if len(unsuited):
            listed = ", ".join(map(str, unsuited[:_N_LISTED])) + ", ..." * (len(unsuited) > _N_LISTED)
            warnings.warn(
                f"The objects found in {len(unsuited)} of {len(suit)} images (at {listed}) are doubtful: they do not "
                f"show {_WHAT_IS_MISSING[self.separated_by]} To have yours learnt, call fit(X, label_maps).",
                stacklevel=4,
            )
        return list(results)

    @snapshot
    def predict(self, X: Any) -> Any:
        """Label each pixel with its object.

        Parameters
        ----------
        X : collection of images
            Of any sizes.

        Returns
        -------
        ndarray of shape (n_images, H, W)
            int32: 0 for the background, and the objects from 1 in reading order. An object array if the sizes differ;
            a Series for pandas input.
        """
        maps = self._each(self._images(X), _labels)
        stack = Stack(len(maps))
        while maps:  # Each map is let go of as it is copied.
            stack.put(len(maps) - 1, maps.pop())
        return like_input(stack.result(), X)

    @snapshot
    def count(self, X: Any) -> np.ndarray:
        """Count the objects, those that the frame cuts included.

        Parameters
        ----------
        X : collection of images
            Of any sizes.

        Returns
        -------
        ndarray of shape (n_images,)
            The number of objects in each image.
        """
        return np.array(self._each(self._images(X), _count))

    @snapshot
    def regions(self, X: Any) -> pd.DataFrame:
        """List the objects.

        Parameters
        ----------
        X : collection of images
            Of any sizes.

        Returns
        -------
        DataFrame
            The table of `measure_regions`: one row for each object, with its size, its shape, and its pixel values in
            the image's own units.
        """
        return region_table(self._each(self._images(X), _rows))

    @snapshot
    def score(self, X: Any, y: Any = None) -> float:
        """Rate the objects that are found against the true ones.

        Parameters
        ----------
        X : collection of images
            Of any sizes.
        y : sequence of label maps
            As in `fit`.

        Returns
        -------
        float
            The mean over the images of `metrics.object_f1_score`, at an overlap of 0.5. Without label maps it is NaN,
            as nothing tells how many objects there are.
        """
        images = self._images(X)
        if not _holds_maps(y):
            return np.nan
        return float(np.mean(self._each(images, _f1, listed_maps(y, len(images)))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _holds_maps(y: Any) -> bool:
    """Tell label maps from nothing, and from the class labels that a Pipeline hands to each of its steps."""
    return y is not None and (is_label_map(y) if isinstance(y, str) else any(map(is_label_map, y)))
