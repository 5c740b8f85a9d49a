"""How well a detector, a search or a recogniser does, over all thresholds."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skimgfund._core.labels import as_labels
from skimgfund.detection import EigenpatchDetector
from skimgfund.metrics import detection_average_precision, marks_by_image, match_detections
from skimgfund.plot._canvas import Axes, axes, format_score, legend_as_typed

_RECALLS = np.linspace(0, 1, 101)  # at which the curves of queries are averaged
_SAME_IMAGE = 1e-6  # A result nearer than this share of the mean distance is the query itself.
_N_BINS = 30

Curve = tuple[np.ndarray, np.ndarray, float]  # recall, precision and average precision


def precision_recall(
    model: Any, X: Any, y: Any, *, iou: float = 0.5, label: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw precision against recall, for a detector or a retriever. Call it again on the same axes to compare.

    Precision is the share of the results so far that are right, and recall is the share of the right answers that
    have been found. The legend gives the average precision, which is what `model.score(X, y)` returns.

    Parameters
    ----------
    model : EigenpatchDetector, ImageRetriever or InstanceRetriever
        Fitted. A retriever must have been fitted with labels.
    X : collection of images
        Scenes for a detector, or queries for a retriever.
    y : DataFrame or sequence
        The true boxes of the scenes, or the classes of the queries, as in `model.score`.
    iou : float, default=0.5
        For a detector: the least intersection over union at which a box finds a true one.
    label : str, optional
        The curve's name in the legend.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    sklearn.metrics.PrecisionRecallDisplay : The same for a classifier.

    Notes
    -----
    A retriever's curve is the mean over its queries of the best precision at each recall or a higher one. A query
    that is in the collection is not counted as its own match. A detector's curve pools its classes, while its
    average precision is the mean over them.
    """
    if isinstance(model, EigenpatchDetector):
        recall, precision, average = _detection_curve(model, X, y, iou)
    elif hasattr(model, "search"):
        recall, precision, average = _search_curve(model, X, y)
    else:
        raise ValueError(f"Expected a detector or a retriever; got {type(model).__name__}.")
    ax = axes(ax, (5, 4))
    name = f"average precision {average:.2f}"
    ax.plot(recall, precision, label=name if label is None else f"{label}: {name}")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    ax.grid(True, alpha=0.3)
    legend_as_typed(ax, ax.lines, [line.get_label() for line in ax.lines], loc="lower left", fontsize=9)
    return ax


def _detection_curve(detector: EigenpatchDetector, X: Any, y: Any, iou: float) -> Curve:
    found = detector.detect(X, threshold=-np.inf)
    n_objects = sum(marks.counts.sum() for marks in marks_by_image(y, len(X)))
    average = detection_average_precision(y, found, iou=iou)
    n_hits = match_detections(y, found, iou).cumsum()
    recall = n_hits / n_objects
    precision = n_hits / np.arange(1, len(n_hits) + 1)
    # The curve starts on the axis, so that a few boxes give a line and not a dot.
    return np.append(0, recall), np.append(precision[0] if len(precision) else 0, precision), average


def _search_curve(retriever: Any, X: Any, y: Any) -> Curve:
    check_is_fitted(retriever)
    if retriever.labels_ is None:
        raise ValueError("Fit the retriever with labels, as in fit(images, classes), so that results can be judged.")
    all_distances, all_indices = retriever.kneighbors(X, retriever.n_images_)
    curves = []
    for lengths, indices, wanted in zip(all_distances, all_indices, as_labels(y, len(all_indices)), strict=True):
        is_right = retriever.labels_[indices] == wanted
        copies = np.flatnonzero(is_right & (lengths <= _SAME_IMAGE * lengths.mean()))
        ranks = np.flatnonzero(np.delete(is_right, copies[:1])) + 1
        if len(ranks) == 0:
            continue
        n_found = np.arange(1, len(ranks) + 1)
        best_from_here = np.maximum.accumulate((n_found / ranks)[::-1])[::-1]
        curves.append(best_from_here[np.searchsorted(n_found / len(ranks), _RECALLS)])
    average = retriever.score(X, y)  # It also refuses queries that all have nothing to find.
    return _RECALLS, np.mean(curves, axis=0), average


def distances(
    known: Any,
    strangers: Any,
    threshold: float | None = None,
    *,
    labels: tuple[Any, Any] = ("known", "strangers"),
    ax: Axes | None = None,
) -> Axes:
    """Draw histograms of the distances of known people and of strangers, with the threshold between them.

    Parameters
    ----------
    known, strangers : DataFrame, or array-like of shape (n,)
        Tables from a recogniser's `identify`, or plain distances. Use pictures that were not enrolled, since an
        enrolled picture is at distance 0. Rows without a distance are left out.
    threshold : float, optional
        The largest distance that is accepted, such as the recogniser's `threshold_`. The legend then gives the share
        of each group that is accepted.
    labels : (str, str), default=("known", "strangers")
        The names of the two groups.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The picture.

    See Also
    --------
    matches : The nearest enrolled faces of one query.

    Examples
    --------
    >>> import skimgfund as sg
    >>> ax = sg.plot.distances([0.1, 0.2, 0.25, 0.5], [0.45, 0.6, 0.7], threshold=0.4)
    """
    groups = [_finite_distances(known, "known"), _finite_distances(strangers, "strangers")]
    edges = np.histogram_bin_edges(np.concatenate(groups), _N_BINS)
    ax = axes(ax, (6, 3.5))
    handles = []
    names = []
    for values, name, color in zip(groups, labels, ("C0", "C1"), strict=True):
        counts, _ = np.histogram(values, edges)
        handles.append(ax.stairs(100 * counts / len(values), edges, fill=True, alpha=0.6, color=color))
        names.append(name if threshold is None else f"{name}: {np.mean(values <= threshold):.0%} accepted")
    if threshold is not None:
        handles.append(ax.axvline(threshold, color="black", linestyle="--"))
        names.append(f"threshold {format_score(threshold)}")
    ax.set(xlabel="Distance", ylabel="Share of the group (%)")
    ax.margins(y=0.35)  # room for the legend above the bars
    legend_as_typed(ax, handles, names, fontsize=9)
    return ax


def _finite_distances(group: Any, name: str) -> np.ndarray:
    if isinstance(group, pd.DataFrame):
        group = group["distance"]
    values = np.asarray(group, float).ravel()
    if not np.isfinite(values).any():
        raise ValueError(f"`{name}` holds no distances.")
    return values[np.isfinite(values)]
