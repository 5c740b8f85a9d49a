"""Several classes in one detector, and boxes that are flagged as neither object nor background."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skimgfund as sg
from skimgfund.detection._calibration import Calibration
from skimgfund.detection._examples import background_only
from skimgfund.detection._training_set import _annotations_of
from skimgfund.metrics import BOX_COLUMNS, marks_by_image
from tests.detection.drawn import GREEN, RED, discs, scene

COLORS = {"red": RED, "green": GREEN, "blue": (60, 60, 220)}


def labelled_discs(seeds):
    images, boxes = zip(*(discs(seed, COLORS.values()) for seed in seeds), strict=True)
    return list(images), [pd.DataFrame(entry, columns=BOX_COLUMNS).assign(label=list(COLORS)) for entry in boxes]


@pytest.fixture(scope="module")
def detector():
    return sg.EigenpatchDetector(n_hidden=0).fit(*labelled_discs(range(10)))


def test_each_object_gets_one_tight_box_of_its_class(detector):
    X, y = labelled_discs(range(20, 26))
    assert detector.classes_.tolist() == ["blue", "green", "red"]
    assert detector.detect(X).groupby("image")["label"].agg(sorted).tolist() == [["blue", "green", "red"]] * 6
    assert detector.score(X, y, iou=0.85) == 1
    assert detector.score(X, [table.assign(label=["green", "blue", "red"]) for table in y]) < 0.1


def test_one_image_gives_the_positions_of_the_classes(detector):
    X, _ = labelled_discs([30])
    classes = detector.detect_image(X[0])[:, 5].astype(int)
    assert detector.classes_[classes].tolist() == detector.detect(X)["label"].tolist()


def test_a_grey_image_leaves_the_class_in_doubt(detector):
    X, _ = labelled_discs([31])
    is_red_or_green = "label != 'blue'"
    in_color = detector.detect(X).query(is_red_or_green)
    in_gray = detector.detect([X[0] @ [0.299, 0.587, 0.114] / 255], -np.inf).query(is_red_or_green)
    assert in_color["probability"].min() > 0.8 > in_gray["probability"].max()


def test_a_scene_without_objects_keeps_the_columns(detector):
    table = detector.detect([np.zeros((60, 60, 3))])
    assert table.empty and list(table) == ["image", *BOX_COLUMNS, "score", "probability", "label"]


def test_the_classes_are_saved(detector, tmp_path):
    X, _ = labelled_discs([32])
    joblib.dump(detector, tmp_path / "detector.joblib")
    pd.testing.assert_frame_equal(joblib.load(tmp_path / "detector.joblib").detect(X), detector.detect(X))


def test_one_label_is_reported_and_forgotten_by_a_fit_without_labels():
    boxes = [(40, 70, 60, 40)]
    X = [scene(1, boxes)]
    detector = sg.EigenpatchDetector("pixels").fit(X, [pd.DataFrame(boxes, columns=BOX_COLUMNS).assign(label=7)])
    assert detector.detect(X)["label"].tolist() == [7]
    assert "label" not in detector.fit(X, [boxes]).detect(X)


def test_a_class_takes_its_share_of_the_probability():
    calibration = Calibration(midpoint=3, slope=0.5, threshold=0, promising=0)
    scores, shares = np.meshgrid([-20.0, 0, 3, 40], [0.01, 0.6, 1])
    discounted = calibration.discounted(scores, np.log(shares))
    assert_allclose(calibration.probability(discounted), shares * calibration.probability(scores))


def test_flagged_boxes_are_neither_objects_nor_background():
    table = pd.DataFrame([(0, 0, 20, 20), (0, 50, 20, 20), (50, 0, 90, 90)], columns=BOX_COLUMNS)
    table = table.assign(label=["a", "b", "c"], difficult=[False, True, False], crowd=[False, False, True])
    labels, (annotation,) = _annotations_of(marks_by_image([table]))
    assert labels.tolist() == ["a"] and annotation.boxes.tolist() == [[0, 0, 20, 20]]
    windows = np.array([(1.0, 1, 20, 20), (1, 51, 20, 20), (70, 30, 20, 20), (0, 100, 20, 20)])
    assert background_only(windows, annotation).tolist() == [[0, 100, 20, 20]]


@pytest.mark.parametrize("features", ["gradients", "pixels"])
def test_one_box_of_each_class_will_do(features):
    table = pd.DataFrame([(40, 20, 60, 40), (40, 120, 60, 60)], columns=BOX_COLUMNS).assign(label=[3, 8])
    X = [scene(1, table[BOX_COLUMNS]), scene(2)]
    detector = sg.EigenpatchDetector(features, n_hidden=0).fit(X, [table, table[:0]])
    assert detector.detect(X[:1], -np.inf)[:2].sort_values("col")["label"].tolist() == [3, 8]
