"""Photographs on their side, and other face detectors."""

import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skimgfund as sg
from skimgfund.metrics import BOX_COLUMNS
from tests.recognition.test_photographs import COLLINS, HOPPER, SCENE, collage, landmarks_of

PAIR = collage((250, 431), (COLLINS, 0, 0, 240), (HOPPER, 60, 260, 150))


def shipped_boxes(image, height=1.0, width=1.0):
    """The shipped detector's clear boxes, framed in another way."""
    detector = sg.load_face_detector()
    boxes = detector.detect_image(image)
    boxes = boxes[detector.probability(boxes[:, 4]) > 0.9]
    sides = boxes[:, 2:4] * (height, width)
    return np.hstack([boxes[:, :2] + (boxes[:, 2:4] - sides) / 2, sides])


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("detector", [None, partial(shipped_boxes, width=0.7)], ids=["shipped", "function"])
def test_boxes_and_landmarks_refer_to_the_turned_photograph(quarters, detector):
    aligner = sg.FaceAligner(detector)
    (upright, faces), (turned, turned_faces) = (aligner.align_all([np.rot90(PAIR, k)]) for k in (0, quarters))
    assert len(upright) == 2
    assert_allclose(turned_faces, faces, atol=0.06)
    points = landmarks_of(upright)
    row, col, height, width = upright[BOX_COLUMNS].to_numpy().T
    for quarter in range(quarters):
        n_cols = np.rot90(PAIR, quarter).shape[1]
        points = np.stack([n_cols - 1 - points[..., 1], points[..., 0]], axis=-1)
        row, col, height, width = n_cols - col - width, row, width, height
    assert_allclose(landmarks_of(turned), points, atol=0.2)
    assert_allclose(turned[BOX_COLUMNS].T, [row, col, height, width], atol=1e-3)


def test_the_main_face_is_named_on_its_side():
    model = sg.make_face_pipeline(detect=True).fit([np.rot90(COLLINS), HOPPER], ["collins", "hopper"])
    table = model.identify([COLLINS, np.rot90(HOPPER, 2), np.rot90(HOPPER, 3), np.rot90(SCENE)])
    assert table["label"].tolist() == ["collins", "hopper", "hopper", "unknown"]
    assert table["distance"][:3].max() < 0.2


@pytest.mark.parametrize(("height", "width"), [(0.55, 0.55), (0.85, 0.6), (1.7, 1.5)])
def test_a_function_may_frame_faces_in_any_way(height, width):
    photo = np.pad(PAIR, ((60, 60), (60, 60), (0, 0)), "edge")
    table = sg.FaceAligner(partial(shipped_boxes, height=height, width=width)).detect([photo, SCENE])
    assert_allclose(table[BOX_COLUMNS], shipped_boxes(photo, height, width))
    assert_allclose(landmarks_of(table), landmarks_of(sg.FaceAligner().detect([photo])), atol=2)
    assert table[["score", "probability"]].isna().all(axis=None)


def test_a_function_gets_its_own_rgb_bytes_one_at_a_time():
    running = threading.Lock()
    seen = []

    def detector(image):
        assert running.acquire(blocking=False)
        seen.append((image.dtype.name, image.shape[2], image.max() > 200))
        image[:] = 0
        time.sleep(0.01)
        running.release()
        return [[60, 70, 130, 130]]

    photos = [COLLINS.copy(), COLLINS[..., 0] / 255, COLLINS.astype(np.uint16) * 16, COLLINS.copy()]
    assert sg.FaceAligner(detector, n_jobs=2).transform(photos).any(axis=(1, 2)).all()
    assert seen == [("uint8", 3, True)] * 4 and photos[0].any()


@pytest.mark.parametrize("nothing", [None, (), np.empty((0, 4)), pd.DataFrame(columns=BOX_COLUMNS)], ids=type)
def test_a_function_may_find_nothing(nothing):
    assert sg.FaceAligner(lambda image: nothing).detect([COLLINS]).empty


@pytest.mark.parametrize("boxes", [[[0.2, 0.2, 0.5, 0.5]], [[1, 2, 30]], [[np.nan, 0, 50, 50]], [[300, 0, 50, 50]]])
def test_what_cannot_be_boxes_is_refused(boxes):
    with pytest.raises(ValueError, match=r"\(row, col, height, width\)"):
        sg.FaceAligner(lambda image: boxes).transform([COLLINS])


def test_a_pipeline_takes_a_function_that_cannot_be_copied():
    def tables(lock, image):
        return sg.load_face_detector().detect([image])

    model = clone(sg.make_face_pipeline(detect=True, detector=partial(tables, threading.Lock())))
    people = model.fit([COLLINS, HOPPER], ["collins", "hopper"]).identify_all([PAIR]).sort_values("col")
    assert people["label"].tolist() == ["collins", "hopper"] and people["score"].notna().all()
    with pytest.raises(ValueError, match="detect=True"):
        sg.make_face_pipeline(detector=tables)
