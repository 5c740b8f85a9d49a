"""Histograms of uniform local binary patterns."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skimgfund._core.base import NamedFeaturesMixin, StatelessEstimator
from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import BOOLEAN, Rule, integer, number, tuple_of
from skimgfund._core.threads import run_strips
from skimgfund._kernels.jit import exact_inline_helper, exact_kernel, read_only
from skimgfund._kernels.pixels import to_gray

# A neighbour that is darker by less than this share of the brightest pixel is equal but for float32's rounding.
_TIE = 3e-7
_RADIUS = number(0.5, 64)
_MOST_RADII = 16
_N_BYTE_VALUES = 256


class _Circle(NamedTuple):
    """Points around a pixel, each between four pixels of the padded image."""

    corners: np.ndarray  # (n_points, 2): the row and column of the top left of the four, less those of the pixel
    weights: np.ndarray  # (n_points, 4): top left, top right, bottom left, bottom right
    margin: int  # the padding


def _circle(radius: float, n_points: int, margin: int) -> _Circle:
    """Lay points out anticlockwise, starting on the right."""
    angles = 2 * np.pi * np.arange(n_points) / n_points
    points = np.round(radius * np.column_stack([-np.sin(angles), np.cos(angles)]), 9)
    corners = np.floor(points)
    down, across = (points - corners).T
    weights = np.column_stack([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
    return _Circle(corners.astype(np.int64), weights.astype(np.float32), margin)


@exact_inline_helper
def _compare(image: np.ndarray, row: int, circle: _Circle, point: int, tie: np.float32, bits: np.ndarray) -> None:
    """Set the bit of each pixel in a row whose neighbour at `point` is at least as bright as itself."""
    top = circle.margin + row + circle.corners[point, 0]
    left = circle.margin + circle.corners[point, 1]
    centres = image[circle.margin + row, circle.margin :]
    upper = image[top, left:]
    lower = image[top + 1, left:]
    top_left, top_right, bottom_left, bottom_right = circle.weights[point]
    for x in range(bits.size):
        centre = centres[x]
        above = top_left * (upper[x] - centre) + top_right * (upper[x + 1] - centre)
        below = bottom_left * (lower[x] - centre) + bottom_right * (lower[x + 1] - centre)
        bits[x] = above + below >= -tie


@exact_inline_helper
def _follow_arcs(bits: np.ndarray, n_ones: np.ndarray, n_arcs: np.ndarray, arc_starts: np.ndarray) -> None:
    """From `bits` (n_points, width), count each pixel's ones and its arcs of ones, and add up where they begin."""
    for x in range(n_ones.size):
        n_ones[x] = 0
        n_arcs[x] = 0
        arc_starts[x] = 0
    for point in range(len(bits)):
        current = bits[point]
        previous = bits[point - 1]
        for x in range(n_ones.size):
            begins = current[x] > previous[x]
            n_ones[x] += current[x]
            n_arcs[x] += begins
            arc_starts[x] += np.uint8(begins) * np.uint8(point)  # An `if` would not vectorise.


@exact_kernel
def _count_patterns(
    padded: np.ndarray,
    ties: np.ndarray,
    circle: _Circle,
    bins: np.ndarray,
    row_cells: np.ndarray,
    col_cells: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the patterns in rows `start:stop` to `counts` (n_images, rows, cols, n_bins)."""
    width = col_cells.size
    bits = np.empty((len(circle.weights), width), np.uint8)
    arcs = np.empty((3, width), np.uint8)
    n_ones = arcs[0]
    n_arcs = arcs[1]
    arc_starts = arcs[2]
    for image in range(len(padded)):
        for row in range(start, stop):
            for point in range(len(bits)):
                _compare(padded[image], row, circle, point, ties[image], bits[point])
            _follow_arcs(bits, n_ones, n_arcs, arc_starts)
            cells = counts[image, row_cells[row]]
            for x in range(width):
                # The table sends all patterns of several arcs to one bin, which saves a branch that is hard to predict.
                cells[col_cells[x], bins[np.uint8(n_arcs[x] > 1), n_ones[x], arc_starts[x]]] += 1


def _uniform_patterns(n_points: int, rotation_invariant: bool) -> tuple[np.ndarray, list[str]]:
    """Return the bins by (has several arcs, number of ones, sum of the arcs' starts), and the bins' names."""
    bins = np.zeros((2, n_points + 1, _N_BYTE_VALUES), np.uint32)
    names: list[str] = []
    for n_ones in range(n_points + 1):
        if rotation_invariant or n_ones in (0, n_points):
            bins[0, n_ones] = len(names)
            names.append(f"ones{n_ones}")
        else:
            bins[0, n_ones, :n_points] = len(names) + np.arange(n_points)
            names.extend(f"ones{n_ones}_from{start}" for start in range(n_points))
    bins[1] = len(names)
    return bins, [*names, "other"]


def _cells(length: int, n_cells: int) -> np.ndarray:
    """Return the cell that holds the centre of each pixel along one side."""
    return ((2 * np.arange(length) + 1) * n_cells // (2 * length)).astype(np.uint32)


def _describe(
    block: np.ndarray, n_threads: int, *, circles: list[_Circle], bins: np.ndarray, n_bins: int, grid: tuple[int, int]
) -> np.ndarray:
    gray = to_gray(block)
    ties = np.float32(_TIE) * np.maximum(gray.max(axis=(1, 2)), -gray.min(axis=(1, 2)))
    margin = circles[0].margin
    padded = read_only(np.pad(gray, [(0, 0), (margin, margin), (margin, margin)], mode="edge"))
    row_cells = _cells(gray.shape[1], grid[0])
    col_cells = _cells(gray.shape[2], grid[1])

    def count(start: int, stop: int) -> np.ndarray:
        counts = np.zeros((len(circles), len(block), *grid, n_bins), np.uint32)
        for circle, of_circle in zip(circles, counts, strict=True):
            _count_patterns(padded, ties, circle, bins, row_cells, col_cells, of_circle, start, stop)
        return counts

    counts = np.sum(run_strips(count, gray.shape[1], n_threads, len(circles) * gray.size), axis=0, dtype=np.float32)
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return shares.swapaxes(0, 1).reshape(len(block), -1)


def _are_radii(value: Any) -> bool:
    return any(tuple_of(length, _RADIUS).accepts(value) for length in range(1, _MOST_RADII + 1))


class LocalBinaryPatternTransformer(NamedFeaturesMixin, StatelessEstimator):
    """Describe texture by histograms of uniform local binary patterns at several radii.

    Each pixel is compared with points on a circle around it, which gives a 1 where the point is at least as bright.
    The pattern is uniform if its ones form a single arc, as at an edge, a corner or a spot. Each uniform pattern has
    a bin, and all others share the last one [1]_. The features do not change with brightness or contrast.

    Parameters
    ----------
    radii : sequence of float, default=(1, 2, 3)
        The radius of each circle, in pixels.
    n_points : int, default=8
        The points on each circle.
    grid : (int, int), default=(1, 1)
        Rows and columns of cells, each with histograms of its own.
    rotation_invariant : bool, default=False
        Whether arcs of one length share a bin wherever they start. A histogram then has `n_points + 2` bins, and not
        `n_points * (n_points - 1) + 3`.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    See Also
    --------
    FisherVectorTransformer : Learns its patterns from the training images.
    GradientHistogramTransformer : Describes shapes by the directions of their edges.

    Notes
    -----
    Points are interpolated bilinearly, and pixels beyond the border repeat the nearest one. Radii are in pixels, so
    bring photographs of different resolutions to one size first.

    References
    ----------
    .. [1] T. Ojala, M. Pietikäinen and T. Mäenpää, "Multiresolution Gray-Scale and Rotation Invariant Texture
       Classification with Local Binary Patterns", IEEE Transactions on Pattern Analysis and Machine Intelligence, 2002.

    Examples
    --------
    Among vertical stripes, dark pixels have four neighbours that are at least as bright. Most light ones have two, on
    opposite sides, which is not uniform.

    >>> import numpy as np, skimgfund as sg
    >>> stripes = np.tile([0.0, 1.0], (8, 4))
    >>> sg.LocalBinaryPatternTransformer([1], n_points=4, rotation_invariant=True).transform([stripes])
    array([[0.   , 0.   , 0.   , 0.125, 0.5  , 0.375]], dtype=float32)
    """

    _level = "relative"
    _rules = {
        "radii": Rule(_are_radii, f"a sequence of 1 to {_MOST_RADII} values, each {_RADIUS.description}"),
        "n_points": integer(4, 32),
        "grid": tuple_of(2, integer(1, 256)),
        "rotation_invariant": BOOLEAN,
    }

    def __init__(
        self,
        radii: tuple[float, ...] = (1, 2, 3),
        *,
        n_points: int = 8,
        grid: tuple[int, int] = (1, 1),
        rotation_invariant: bool = False,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.radii = radii
        self.n_points = n_points
        self.grid = grid
        self.rotation_invariant = rotation_invariant
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def transform(self, X: Any) -> np.ndarray:
        """Compute the histograms.

        Parameters
        ----------
        X : collection of images
            Of any sizes. Colour is reduced to luma.

        Returns
        -------
        ndarray of shape (n_images, n_radii * rows * cols * n_bins)
            float32, in C order of (radius, row, col, bin). Each histogram sums to 1, unless its cell holds no pixel.
        """
        images = self._images(X)
        margin = math.ceil(max(self.radii)) + 1  # Interpolation reads one pixel further.
        circles = [_circle(float(radius), int(self.n_points), margin) for radius in self.radii]
        bins, names = _uniform_patterns(int(self.n_points), self.rotation_invariant)
        grid = (int(self.grid[0]), int(self.grid[1]))
        function = partial(_describe, circles=circles, bins=bins, n_bins=len(names), grid=grid)
        return images.stack(function, output_size=len(circles) * math.prod(grid) * len(names))

    def _feature_names(self) -> Iterator[str]:
        _, names = _uniform_patterns(int(self.n_points), self.rotation_invariant)
        for radius in self.radii:
            for row, col in np.ndindex(*self.grid):
                yield from (f"radius{radius:g}_cell_{row}_{col}_{name}" for name in names)
