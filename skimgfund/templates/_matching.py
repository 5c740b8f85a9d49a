"""Finding a template: its score at every place, and the list of its occurrences."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skimgfund._core.batch import batch_of
from skimgfund._core.collection import single_image
from skimgfund._core.outputs import image_table
from skimgfund._core.parameters import BOOLEAN, NONE, Rule, check_parameters, integer, number
from skimgfund._core.suppression import non_maximum_suppression
from skimgfund._core.threads import thread_count
from skimgfund.metrics import BOX_COLUMNS
from skimgfund.templates._template import Template, read_template

_LEAST_SIDE = 3  # of a rescaled template; a smaller one would match nearly anywhere
_MAX_SCALES = 1000
_SCALE = number(0, exclude=(0,))
_RULES = {
    "center": BOOLEAN,
    "threshold": number(-1, 1),
    "scales": NONE
    | Rule(
        lambda scales: np.ndim(scales) == 1 and 0 < len(scales) <= _MAX_SCALES and all(map(_SCALE.accepts, scales)),
        f"a list of 1 to {_MAX_SCALES} positive numbers",
    ),
    "max_overlap": number(0, 1),
    "max_matches": NONE | integer(1),
}


def match_template(
    image: Any, template: Any, *, mask: Any = None, center: bool = True, n_jobs: int | None = -1
) -> np.ndarray:
    """Score every window of an image by its normalised correlation with a template.

    Parameters
    ----------
    image, template : array, path or PIL image
        Colour counts if the template is RGB and the image shows any; otherwise their luma is compared. Their dtypes
        and scales need not agree.
    mask : array-like of shape (h, w), optional
        How much each pixel of the template counts: False or 0 leaves it out. By default, the opaque pixels of a
        template with transparency, and else all.
    center : bool, default=True
        Whether to remove the mean of the template and of each window, so that brightness does not matter.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.

    Returns
    -------
    ndarray of shape (H - h + 1, W - w + 1)
        float32 from -1 to 1, indexed by the window's top left pixel. A flat grey window scores 0.

    See Also
    --------
    find_template : Lists each occurrence once, at several sizes if need be.
    ImageRegistration : Finds a textured object that is turned or seen in perspective.

    Notes
    -----
    In colour, each channel loses its own mean, and the mean colour's departure from grey is compared as well, with a
    small weight. A copy of the template in another hue therefore scores lower, while a brighter or a paler one still
    scores 1.

    A shape in one shade of grey on transparency has no detail, so its outline is matched: as light on dark ground if
    it is lighter than mid-grey, and else as dark on light. A shape in one colour must match by its hue and also by its
    outline, and gets the lower of the two scores.

    References
    ----------
    .. [1] J. P. Lewis, "Fast normalized cross-correlation", Vision Interface, 1995.
    .. [2] D. Padfield, "Masked object registration in the Fourier domain", IEEE Transactions on Image Processing
       21(5), 2012.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> image = np.random.default_rng(0).random((40, 50))
    >>> scores = sg.match_template(image, image[12:20, 30:38])
    >>> divmod(int(scores.argmax()), scores.shape[1])
    (12, 30)
    """
    check_parameters(locals(), _RULES)
    pixels = single_image(image, "exact", n_jobs)
    return read_template(template, mask, center).scores(pixels, thread_count(n_jobs, pixels.size))


def _local_maxima(scores: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the scores that reach the threshold and that no neighbour exceeds."""
    height, width = scores.shape
    rows, cols = np.divmod(np.flatnonzero(scores >= threshold), width)
    for down, across in ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)):
        neighbors = scores[(rows + down).clip(0, height - 1), (cols + across).clip(0, width - 1)]
        is_as_high = scores[rows, cols] >= neighbors
        rows = rows[is_as_high]
        cols = cols[is_as_high]
    return rows, cols


def _occurrences(
    image: np.ndarray,
    n_threads: int,
    *,
    template: Template,
    sizes: list[tuple[int, int]],
    threshold: float,
    max_overlap: float,
    max_matches: int | None,
) -> np.ndarray:
    boxes = [np.empty((0, 5))]
    for height, width in sizes:
        if height <= image.shape[0] and width <= image.shape[1]:
            scores = template.resized((height, width)).scores(image, n_threads)
            rows, cols = _local_maxima(scores, threshold)
            boxes.append(np.column_stack(np.broadcast_arrays(rows, cols, height, width, scores[rows, cols])))
    return non_maximum_suppression(
        np.concatenate(boxes), max_overlap, drop_nested=max_overlap < 1 and len(sizes) > 1, limit=max_matches
    )


def find_template(
    X: Any,
    template: Any,
    threshold: float = 0.8,
    *,
    scales: Any = None,
    mask: Any = None,
    max_overlap: float = 0.3,
    max_matches: int | None = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> pd.DataFrame:
    """List the places where a template occurs, each once.

    Parameters
    ----------
    X : collection of images
        Of any sizes. One that is smaller than the template has no occurrence.
    template : array, path or PIL image
        What to look for. Colour and transparency count as in `match_template`.
    threshold : float, default=0.8
        The least score, from -1 to 1.
    scales : list of float, optional
        Sizes to look for, as multiples of the template's, such as `numpy.geomspace(0.5, 2, 15)`. Steps of a tenth
        suit most templates. By default, only its own size.
    mask : array-like of shape (h, w), optional
        How much each pixel of the template counts, as in `match_template`.
    max_overlap : float, default=0.3
        Of two boxes whose intersection over union is above this, only the better is kept. With several scales, the
        same holds for a box that lies mostly inside another. 1 keeps every local maximum.
    max_matches : int, optional
        Keep only this many of the best in each image.
    n_jobs : int, default=-1
        Number of threads; -1 is every core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        One row an occurrence, the best of an image first: `image` (its position in `X`), `row` and `col` of the top
        left pixel, `height`, `width` and `score`. `plot.boxes` and `crop_boxes` take this table.

    See Also
    --------
    match_template : Gives the score of every window.
    EigenpatchDetector : Learns an object that varies, from examples.

    Notes
    -----
    A template is not turned. Each scale costs as much as one call of `match_template`.

    Examples
    --------
    >>> import numpy as np, skimgfund as sg
    >>> image = np.random.default_rng(0).random((40, 50))
    >>> image[25:33, 4:12] = image[12:20, 30:38]
    >>> sg.find_template([image], image[12:20, 30:38])[["row", "col"]].sort_values("row").to_numpy().tolist()
    [[12.0, 30.0], [25.0, 4.0]]
    """
    check_parameters(locals(), _RULES)
    images = batch_of(X, "exact", n_jobs, verbose)
    prepared = read_template(template, mask, center=True)
    prepared.pattern(in_color=prepared.pixels.shape[2] == 3)  # A flat template is not any one image's fault.
    shape = prepared.pixels.shape[:2]
    sizes = sorted(
        {(round(scale * shape[0]), round(scale * shape[1])) for scale in ([1] if scales is None else scales)}
    )
    if sizes[0] != shape and min(sizes[0]) < min(_LEAST_SIDE, *shape):
        raise ValueError(f"scales shrinks the template of shape {shape} to {sizes[0]}, which is too small to match.")
    options: dict[str, Any] = {
        "threshold": float(threshold),
        "max_overlap": float(max_overlap),
        "max_matches": max_matches,
    }
    found = images.map(partial(_occurrences, template=prepared, sizes=sizes, **options))
    return image_table(found, dict.fromkeys((*BOX_COLUMNS, "score"), float))
