import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skimgfund import metrics


def test_repeatability_counts_mutual_pairs_in_the_shared_view():
    ten_right = [[1, 0, 10], [0, 1, 0], [0, 0, 1]]
    first, second = [(5, 5), (5, 6), (20, 20), (9, 45)], [(5, 15.2), (30, 30), (40, 40), (9, 2)]
    assert metrics.repeatability(first, second, ten_right, (50, 50), (50, 50)) == 1 / 3
    assert metrics.repeatability(first, second, ten_right) == 1 / 4
    assert metrics.repeatability([], second, ten_right) == 0
    with pytest.raises(ValueError, match="invertible"):
        metrics.repeatability(first, second, np.ones((3, 3)))


@given(st.integers(0, 99))
def test_covering_equals_its_definition(seed):
    truth, found = np.random.default_rng(seed).integers(-2, 3, (2, 6, 7))
    best = [
        max(((truth == t) & (found == f)).sum() / ((truth == t) | (found == f)).sum() for f in np.unique(found))
        for t in truth.ravel()
    ]
    assert metrics.segmentation_covering(truth, found) == pytest.approx(np.mean(best))


def test_mean_average_precision_counts_missing_results_as_missed():
    assert metrics.mean_average_precision(["a", "z"], ["a", "b", "a", "a"], [[0, 1, 2], [0, 1, 2]]) == pytest.approx(
        (1 + 2 / 3) / 3
    )
    with pytest.raises(ValueError, match="nothing to score"):
        metrics.mean_average_precision([0, 1], [0, 1], [[0, 1], [1, 0]], exclude_self=True)


def test_each_true_box_is_found_only_once():
    truth = [[(0, 0, 10, 10), (50, 50, 10, 10)], [], [(0, 0, 10, 10)]]
    rows = [(0, 0, 0, 10, 10, 9), (0, 1, 1, 10, 10, 8), (1, 0, 0, 10, 10, 7), (2, 2, 2, 10, 10, 6)]
    detections = pd.DataFrame(rows, columns=["image", "row", "col", "height", "width", "score"])
    assert metrics.detection_average_precision(truth, detections, iou=0.3) == pytest.approx((1 + 2 / 4) / 3)
    assert metrics.detection_average_precision(truth, detections, iou=0.9) == pytest.approx(1 / 3)
    assert metrics.detection_average_precision(truth, detections[:0]) == 0
