import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skimgfund.metrics import detection_average_precision
from skimgfund.metrics._boxes import pairwise_iou

BOXES = st.tuples(*[st.integers(0, 9)] * 2, *[st.integers(1, 9)] * 2)


def ranked(*boxes):
    table = pd.DataFrame(boxes, columns=["row", "col", "height", "width"])
    return table.assign(image=0, score=-np.arange(len(boxes)))


@given(BOXES, BOXES)
def test_intersection_over_union_counts_pixels(first, second):
    masks = np.zeros((2, 20, 20), bool)
    for mask, (row, col, height, width) in zip(masks, (first, second), strict=True):
        mask[row : row + height, col : col + width] = True
    expected = masks.all(axis=0).sum() / masks.any(axis=0).sum()
    assert pairwise_iou(np.array([first]), np.array([second])).item() == pytest.approx(expected)


def test_a_second_detection_does_not_claim_the_neighbouring_box():
    truth = [[(0, 0, 10, 10), (0, 3, 10, 10)]]
    assert detection_average_precision(truth, ranked((0, 0, 10, 10), (0, 1, 10, 10))) == 0.5
    assert detection_average_precision(truth, ranked((0, 0, 10, 10), (0, 2, 10, 10))) == 1


def test_precision_is_interpolated():
    first, second, false = (0, 0, 10, 10), (20, 20, 10, 10), (50, 50, 10, 10)
    # The precisions at the hits are 1/2 and 2/3; the first is raised to the second.
    assert detection_average_precision([[first, second]], ranked(false, first, second)) == pytest.approx(2 / 3)


def marked(*boxes, **columns):
    return [pd.DataFrame(boxes, columns=["row", "col", "height", "width"]).assign(**columns)]


def test_the_overlap_is_a_half_by_default():
    assert detection_average_precision([[(0, 0, 10, 10)]], ranked((0, 0, 10, 5))) == 1
    assert detection_average_precision([[(0, 0, 10, 10)]], ranked((0, 0, 10, 4))) == 0


def test_classes_count_alike_and_a_wrong_class_is_false():
    boxes = [(0, 0, 10, 10), (20, 20, 10, 10), (50, 50, 10, 10)]
    truth = marked(*boxes, label=["a", "a", "b"])
    assert detection_average_precision(truth, ranked(*boxes).assign(label=["a", "b", "b"])) == (1 / 2 + 1 / 2) / 2
    assert detection_average_precision(truth, ranked(*boxes).assign(label="a")) == (1 + 0) / 2
    assert detection_average_precision(truth, ranked(*boxes)) == 1
    with pytest.raises(ValueError, match="never equal"):
        detection_average_precision(truth, ranked(*boxes).assign(label=0))


def test_difficult_objects_and_crowds_are_neither_missed_nor_false():
    plain, difficult, crowd = (0, 0, 10, 10), (20, 20, 10, 10), (50, 50, 40, 40)
    truth = marked(plain, difficult, crowd, difficult=[False, True, False], crowd=[False, False, True])
    assert detection_average_precision(truth, ranked(plain)) == 1
    assert detection_average_precision(truth, ranked(difficult, (50, 50, 9, 9), (70, 70, 9, 9), plain)) == 1
    assert detection_average_precision(truth, ranked((20, 20, 3, 3), plain)) == 0.5
