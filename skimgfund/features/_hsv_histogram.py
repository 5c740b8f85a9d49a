"""Colour histograms in HSV space."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.collection import ImageShape
from skimgfund._core.outputs import image_table, like_input
from skimgfund._core.parameters import BOOLEAN, NONE, integer, one_of, tuple_of
from skimgfund._core.scale import ValueRange
from skimgfund._kernels.rows import normalize_rows
from skimgfund.features._hsv import count_bins, map_bins, paint_bins
from skimgfund.features._hsv_bins import MAX_BINS, bin_centers
from skimgfund.features._hsv_dominant import dominant_colors

_MAX_FEATURES = 2**24


def _histograms(
    block: np.ndarray, n_threads: int, *, bins: tuple[int, ...], grid: tuple[int, ...], norm: str | None
) -> np.ndarray:
    counts = count_bins(block, bins, grid, n_threads)
    # float32 cannot count past 2**24 pixels.
    return counts.astype(float) if norm is None else normalize_rows(counts.astype(np.float32), norm)


class HSVHistogramTransformer(NamedFeaturesMixin, StatelessEstimator):
    """Describe an image by how many of its pixels have each hue, saturation and value.

    A quantity v on 0..1 falls in bin `min(floor(v * K), K - 1)` of K, exactly so for integer pixels.
    Greys have hue 0 and saturation 0. Pixels that are less than half opaque are not counted.

    Parameters
    ----------
    bins : (int, int, int), default=(12, 3, 8)
        Numbers of hue, saturation and value bins, each up to 256.
    norm : {"l2", "l1", "hellinger", None}, default="l2"
        How the whole feature vector is scaled. "hellinger" is the square root of "l1"; None gives counts.
    grid : (int, int), default=(1, 1)
        Rows and columns of cells, each with a histogram of its own.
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
    palette_ : ndarray of shape (n_bins, 3)
        The centre of each bin as RGB on 0..1. It needs no `fit`.
    bin_indices_ : ndarray of shape (n_bins, 3)
        The hue, saturation and value index of each bin. It needs no `fit`.

    See Also
    --------
    ColorTextureTransformer : Colour together with texture and layout, which finds like photographs better.
    ImageRetriever : Search by these or other features.

    Notes
    -----
    A histogram ignores where each colour lies, so it bears turning, cropping and changes of viewpoint, and cannot
    tell shapes apart. Large JPEG files are decoded in full, as the counts are exact.

    References
    ----------
    .. [1] M. J. Swain and D. H. Ballard, "Color indexing", International Journal of Computer Vision 7(1), 1991.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> red_and_blue = np.array([[[255, 0, 0], [255, 0, 0], [0, 0, 255]]], np.uint8)
    >>> sg.HSVHistogramTransformer(bins=(3, 1, 1), norm=None).transform([red_and_blue])
    array([[2., 0., 1.]])
    """

    _rules = {
        "bins": tuple_of(3, integer(1, MAX_BINS)),
        "norm": one_of("l2", "l1", "hellinger") | NONE,
        "grid": tuple_of(2, integer(1, 4096)),
    }

    def __init__(
        self,
        bins: tuple[int, int, int] = (12, 3, 8),
        *,
        norm: str | None = "l2",
        grid: tuple[int, int] = (1, 1),
        value_range: ValueRange = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.bins = bins
        self.norm = norm
        self.grid = grid
        self.value_range = value_range
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._n_features() > _MAX_FEATURES:
            raise ValueError(
                f"bins and grid make {self._n_features():,} features, past the limit of {_MAX_FEATURES:,}."
            )

    def _n_features(self) -> int:
        return math.prod(map(int, (*self.bins, *self.grid)))

    def _bins(self) -> tuple[int, ...]:
        return tuple(map(int, self.bins))

    @property
    def palette_(self) -> np.ndarray:
        """The centre of each bin as RGB on 0..1."""
        self._check_parameters()
        return bin_centers(self._bins())

    @property
    def bin_indices_(self) -> np.ndarray:
        """The hue, saturation and value index of each bin."""
        self._check_parameters()
        return np.indices(self._bins()).reshape(3, -1).T

    def transform(self, X: Any) -> np.ndarray:
        """Compute the histograms.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, n_cells * n_bins)
            In C order of (cell row, cell column, H, S, V). float32, except that counts are float64.
        """
        images = self._images(X).with_alpha()
        function = partial(_histograms, bins=self._bins(), grid=tuple(map(int, self.grid)), norm=self.norm)
        return images.stack(function, output_size=self._n_features())

    def bin_maps(self, X: Any) -> Any:
        """Give each pixel the number of its bin.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, H, W)
            int32 rows of `palette_` and `bin_indices_`, and -1 where a pixel is less than half opaque. An object
            array if the sizes differ; a Series for pandas input.
        """
        images = self._images(X).with_alpha()
        return like_input(images.stack(partial(map_bins, bins=self._bins())), X)

    def quantize(self, X: Any) -> Any:
        """Paint each pixel in the colour of its bin, to show what the histogram sees.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.

        Returns
        -------
        ndarray of shape (n_images, H, W, 3)
            Rows of `palette_`, as float32. An object array if the sizes differ; a Series for pandas input.
        """
        images = self._images(X)
        function = partial(paint_bins, bins=self._bins(), palette=self.palette_.astype(np.float32))
        return like_input(images.stack(function), X)

    def dominant_colors(self, X: Any, n_colors: int = 5, *, merge: bool = True) -> pd.DataFrame:
        """List each image's main colours, or its fullest bins.

        Parameters
        ----------
        X : collection of images
            Of any sizes and modes.
        n_colors : int, default=5
            The most colours to list for an image.
        merge : bool, default=True
            Whether bins whose pixels look alike, such as those of a noisy grey, count as one colour. If False, each
            row is a single bin.

        Returns
        -------
        DataFrame
            Columns `image`, `rank` (from 1), `color` (the mean of its pixels, as "#rrggbb"), `share` (of the
            visible pixels), and `bin` (the row in `palette_` of its fullest bin).
        """
        integer(1).check("n_colors", n_colors)
        BOOLEAN.check("merge", merge)
        images = self._images(X).with_alpha()
        found = images.map(partial(dominant_colors, bins=self._bins(), n_colors=n_colors, merge=merge))
        table = image_table(found, {"rank": int, "color": int, "share": float, "bin": int})
        table["color"] = [f"#{code:06x}" for code in table["color"].tolist()]
        return table

    def _feature_names(self) -> list[str]:
        names = [f"h{h}_s{s}_v{v}" for h, s, v in np.ndindex(self._bins())]
        if tuple(self.grid) == (1, 1):
            return names
        return [f"cell_{row}_{col}_{name}" for row, col in np.ndindex(*self.grid) for name in names]
