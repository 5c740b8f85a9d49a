"""A `y` that could only give a useless model is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skimgfund as sg
from skimgfund.metrics import BOX_COLUMNS
from tests.detection.drawn import BACKGROUND, CROPS

X = BACKGROUND[:2]
BOXES = np.array([(80.0, 130, 60, 40), (70, 100, 54, 36)])
TABLE = pd.DataFrame(BOXES, columns=BOX_COLUMNS)
MISREAD = {
    "fractions": [BOXES / (150, 200, 150, 200)] * 2,
    "corners": [np.hstack([BOXES[:, :2], BOXES[:, :2] + BOXES[:, 2:]])] * 2,
    "x before y": [BOXES[:, [1, 0, 3, 2]]] * 2,
    "names of files": ["a.xml", "b.XML"],
    "paths": [Path("a.json"), Path("b.json")],
    "one file": "labels.json",
    "rows of YOLO": [[(0, 0.5, 0.5, 0.2, 0.2)]] * 2,
    "other columns": [TABLE.set_axis(["xmin", "ymin", "xmax", "ymax"], axis=1)] * 2,
}


@pytest.mark.parametrize("kind", MISREAD)
def test_boxes_in_another_form_name_the_reader(kind):
    with pytest.raises(ValueError, match="load_annotations"):
        sg.EigenpatchDetector().fit(X, MISREAD[kind])


@pytest.mark.parametrize("labels", [(0, 1), (True, False), ("sign", "other")])
def test_crops_with_two_labels_name_the_background(labels):
    with pytest.raises(ValueError, match="background"):
        sg.EigenpatchDetector().fit(CROPS, labels * 15)


@pytest.mark.parametrize("other", [TABLE, TABLE.assign(label=["a", None])])
def test_every_box_needs_a_label_if_one_has(other):
    with pytest.raises(ValueError, match="Image 1: a box has no label"):
        sg.EigenpatchDetector().fit(X, [TABLE.assign(label="a"), other])


def test_crowds_alone_teach_nothing():
    with pytest.raises(ValueError, match="only crowds"):
        sg.EigenpatchDetector().fit(X, [TABLE.assign(crowd=True)] * 2)
