"""The split-and-merge estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.base import ImageOutputMixin, StatelessEstimator
from skimgfund._core.collection import ImageShape
from skimgfund._core.outputs import image_table, like_input, without_gray_axis
from skimgfund._core.parameters import BOOLEAN, CALLABLE, NONE, integer, number, one_of
from skimgfund._core.scale import Level, ValueRange
from skimgfund._kernels.pixels import to_float
from skimgfund.metrics import is_label_map, segmentation_covering
from skimgfund.segmentation._regions.measuring import REGION_COLUMNS, region_rows
from skimgfund.segmentation._regions.statistics import region_moments
from skimgfund.segmentation._scenes.neighbors import NEIGHBOR_COLUMNS, neighbor_rows
from skimgfund.segmentation._scenes.score import label_free_score
from skimgfund.segmentation._scenes.steps import Segmentation, Settings, segment
from skimgfund.segmentation._scenes.tables import BLOCK_COLUMNS, NODE_COLUMNS, block_rows, node_rows
from skimgfund.segmentation._split_merge.criteria import MERGE_CRITERIA
from skimgfund.segmentation._split_merge.merging import ORDERS
from skimgfund.segmentation._split_merge.quadtree import SPLIT_CRITERIA

# The most that each measure can be on the scale 0..1. A deviation is largest where half is black and half is white.
_LARGEST_MEASURE = {"std": 0.5, "variance": 0.5, "range": 1.0, "edge": 1.0, "mean": 1.0, "boundary": 1.0}


def _check_reachable(name: str, threshold: float | None, criterion: Any) -> None:
    if threshold is None or callable(criterion) or criterion not in _LARGEST_MEASURE:
        return
    largest = _LARGEST_MEASURE[criterion]
    if threshold >= largest:
        raise ValueError(
            f"{name} must be under {largest:g}, as the {criterion!r} criterion can never exceed that; got "
            f"{threshold!r}. Thresholds are fractions of the full scale: for 7 grey levels of 255, pass 7 / 255."
        )


def _segment_and_report(
    report: Callable[..., Any], settings: Settings, image: np.ndarray, n_threads: int, *extra: Any
) -> Any:
    return report(image, segment(image, settings, n_threads), *extra)


def _labels(image: np.ndarray, result: Segmentation) -> np.ndarray:
    return np.add(result.labels, 1, out=result.labels)


def _mean_image(image: np.ndarray, result: Segmentation) -> np.ndarray:
    means = region_moments(image, result.labels, result.n_regions).means
    return without_gray_axis(means.astype(np.float32).take(result.labels, axis=0))


def _region_rows(image: np.ndarray, result: Segmentation) -> np.ndarray:
    return region_rows(_labels(image, result), to_float(image))[:, : len(REGION_COLUMNS)]


def _covering(image: np.ndarray, result: Segmentation, truth: Any) -> float:
    return segmentation_covering(truth, result.labels)


class QuadtreeSegmenter(ImageOutputMixin, StatelessEstimator):
    """Segment images by splitting them into uniform blocks and merging neighbours.

    By default it outlines the parts of a scene, as a person would. With `split_threshold` and `merge_threshold` it is
    the textbook algorithm [1]_ on the pixel values. Every region is 4-connected.

    Parameters
    ----------
    split_threshold : float, optional
        Split a block whose measure is above this fraction of the full scale. By default it is set from the noise.
        A threshold that no block can exceed is refused: 0.5 for "std", and 1 for "range" and "edge".
    merge_threshold : float, optional
        Join neighbours whose cost is at most this. Setting it makes the "auto" criterion "variance". By default it is 1
        for the perceptual criterion and, for the others, follows the split threshold. For those it must be under 0.5
        ("variance") or 1.
    n_regions : int, optional
        Stop merging at this many regions. Without `merge_threshold`, merging goes on until it gets there.
    min_size : int, optional
        The shortest side of a block. By default 1; when the split adapts, about 1/100 of the image's side.
    split_criterion : {"std", "range", "edge"} or callable, default="std"
        The standard deviation (root mean square over channels); the largest value less the smallest; the
        largest step between adjacent pixels; or `f(pixels)` of a block's float pixels (h, w) or (h, w, 3), which
        returns a measure, or True to split.
    merge_criterion : {"auto", "perceptual", "variance", "mean", "boundary"} or callable, default="auto"
        "variance" costs the standard deviation of the union, "mean" the difference of the means, and "boundary"
        the mean step across the shared boundary. "auto" is "variance" if `merge_threshold` is set, and
        "perceptual" otherwise. A callable `f(a, b)` gets two regions, each with `area`, `mean` (one for each
        channel) and `variance`, and returns a cost, or True to join them.
    merge_order : {"best", "largest", "smallest", "scan"}, default="best"
        Which pair goes first: the cheapest; or the cheapest of the largest region, the smallest region, or the
        region that comes first in reading order.
    merge : bool, default=True
        With False, each leaf of the quadtree is a region.
    refine : bool, default=True
        Whether the perceptual criterion's boundaries are moved pixel by pixel. The other criteria keep whole blocks.
    split_touching : bool, default=False
        Whether a region made of round objects that touch is cut apart at its necks. This comes last, so it can give
        more regions than `n_regions`.
    value_range : (float, float), optional
        The values of black and white, where pixels do not span their dtype or 0..1.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    See Also
    --------
    ObjectSegmenter : Finds and counts separate things, however small or many: nuclei, colonies, the cells of a tissue.
    skimgfund.metrics.segmentation_covering : Rates a segmentation by how well it covers a reference's regions.

    Notes
    -----
    The default gathers the quadtree's leaves into at most 500 superpixels, and merges those by a cost that is the sum
    of two reasons for neighbours to stay apart: they are large and look different, or the smaller stands out from a
    smooth surrounding. Its weights were fitted on photographs, nuclei and drawn scenes together. A crowd of small
    things is a texture to it, and so one region.

    References
    ----------
    .. [1] S. L. Horowitz and T. Pavlidis, "Picture Segmentation by a Tree Traversal Algorithm", Journal of the ACM
       23(2), 368-388, 1976.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> image = np.zeros((4, 4))
    >>> image[2:, 1:] = 1
    >>> sg.QuadtreeSegmenter(split_threshold=0.1, merge_threshold=0.1).predict([image])[0]
    array([[1, 1, 1, 1],
           [1, 1, 1, 1],
           [1, 2, 2, 2],
           [1, 2, 2, 2]], dtype=int32)
    """

    _rules = {
        "split_threshold": NONE | number(0),
        "merge_threshold": NONE | number(0),
        "n_regions": NONE | integer(1, 2**31),
        "min_size": NONE | integer(1, 2**29),
        "split_criterion": one_of(*SPLIT_CRITERIA) | CALLABLE,
        "merge_criterion": one_of("auto", *MERGE_CRITERIA) | CALLABLE,
        "merge_order": one_of(*ORDERS),
        "merge": BOOLEAN,
        "refine": BOOLEAN,
        "split_touching": BOOLEAN,
    }

    def __init__(
        self,
        split_threshold: float | None = None,
        merge_threshold: float | None = None,
        *,
        n_regions: int | None = None,
        min_size: int | None = None,
        split_criterion: str | Callable[..., Any] = "std",
        merge_criterion: str | Callable[..., Any] = "auto",
        merge_order: str = "best",
        merge: bool = True,
        refine: bool = True,
        split_touching: bool = False,
        value_range: ValueRange = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.split_threshold = split_threshold
        self.merge_threshold = merge_threshold
        self.n_regions = n_regions
        self.min_size = min_size
        self.split_criterion = split_criterion
        self.merge_criterion = merge_criterion
        self.merge_order = merge_order
        self.merge = merge
        self.refine = refine
        self.split_touching = split_touching
        self.value_range = value_range
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _settings(self) -> Settings:
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        if self.merge_criterion != "auto":
            return settings
        return settings._replace(merge_criterion="perceptual" if self.merge_threshold is None else "variance")

    @property
    def _level(self) -> Level:  # type: ignore[override]
        is_adaptive = self.split_threshold is None and self._settings().merge_criterion == "perceptual"
        return "adaptive" if is_adaptive else "absolute"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _check_reachable("split_threshold", self.split_threshold, self.split_criterion)
        _check_reachable("merge_threshold", self.merge_threshold, self._settings().merge_criterion)

    def _reporting(self, report: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function that segments one image and gives `report(image, segmentation)`."""
        return partial(_segment_and_report, report, self._settings())

    def predict(self, X: Any) -> Any:
        """Label each pixel with its region.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, H, W)
            int32 labels from 1, in reading order. An object array if the sizes differ; a Series for pandas input.
        """
        return like_input(self._images(X).stack_images(self._reporting(_labels)), X)

    def transform(self, X: Any) -> Any:
        """Paint each region in its mean colour.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, H, W) or (n_images, H, W, 3)
            float32 on 0..1. An object array if the shapes differ, and a Series for pandas input.
        """
        return like_input(self._images(X).stack_images(self._reporting(_mean_image)), X)

    def blocks(self, X: Any) -> pd.DataFrame:
        """List the leaves of the quadtree, depth first: top left, top right, bottom left, bottom right.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        DataFrame
            `image`; `row`, `col`, `height`, `width` and `depth`; `mean` (of the luma), `variance` (averaged over
            channels), `red`, `green` and `blue`, all on 0..1; and `region`, the label at the block's centre.
        """
        return image_table(self._images(X).map(self._reporting(block_rows)), BLOCK_COLUMNS)

    def neighbors(self, X: Any) -> pd.DataFrame:
        """List the leaves of the quadtree that share a stretch of border. A corner is not enough.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        DataFrame
            `image`; `block` and `neighbor`, which are positions among that image's rows of `blocks`; and the `length`
            of their border in pixels. It is sorted, and each pair is listed both ways round.

        Examples
        --------
        >>> import numpy as np, skimgfund as sg
        >>> pairs = sg.QuadtreeSegmenter(0.1).neighbors([np.eye(2)])
        >>> pairs.loc[pairs["block"] == 0, "neighbor"].tolist()
        [1, 2]
        """
        return image_table(self._images(X).map(self._reporting(neighbor_rows)), NEIGHBOR_COLUMNS)

    def tree(self, X: Any) -> pd.DataFrame:
        """List every block of the quadtree, level by level from the whole image down to the leaves.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        DataFrame
            `image`; `node`, which counts from 0 in each image; `parent`, the node that it was split from, or -1;
            `is_leaf`; and the columns of `blocks` from `row` to `blue`.

        Examples
        --------
        >>> import numpy as np, skimgfund as sg
        >>> image = np.zeros((4, 4))
        >>> image[:2, :2] = 1
        >>> sg.QuadtreeSegmenter(0.1).tree([image])[["node", "parent", "is_leaf", "row", "col", "height", "mean"]]
           node  parent  is_leaf  row  col  height  mean
        0     0      -1    False    0    0       4  0.25
        1     1       0     True    0    0       2  1.00
        2     2       0     True    0    2       2  0.00
        3     3       0     True    2    0       2  0.00
        4     4       0     True    2    2       2  0.00
        """
        return image_table(self._images(X).map(self._reporting(node_rows)), NODE_COLUMNS)

    def regions(self, X: Any) -> pd.DataFrame:
        """List the regions.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        DataFrame
            `image`, `region` (its label) and `area`; `mean`, `variance`, `red`, `green` and `blue` as in `blocks`;
            `centroid_row` and `centroid_col`; the bounding box as `row`, `col`, `height` and `width`; `perimeter`;
            `eccentricity`, from 0 for a disc to 1 for a line; `orientation`, the angle in radians from the vertical
            to the longest axis, counter-clockwise; and `touches_border`. The measures are those of scikit-image's
            `regionprops`.
        """
        return image_table(self._images(X).map(self._reporting(_region_rows)), REGION_COLUMNS)

    def score(self, X: Any, y: Any = None) -> float:
        """Rate the segmentation against label maps or, without them, by how much it explains with how little.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.
        y : sequence, optional
            For each image, one label map or several, as arrays or image files. Class labels are ignored.

        Returns
        -------
        float
            The mean covering; or the share of an image's variance that the regions' means explain, less a charge
            for the length of their boundaries. A single region scores 0.
        """
        images = self._images(X)
        truth = [] if y is None else list(y)
        if not any(map(is_label_map, truth)):
            return float(np.mean(images.map(self._reporting(label_free_score))))
        if len(truth) != len(images):
            raise ValueError(
                f"y must hold label maps for each of the {len(images)} images; it has {len(truth)} entries."
            )
        return float(np.mean(images.map(self._reporting(_covering), extras=truth)))
