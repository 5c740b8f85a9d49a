from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data as pictures

import skimgfund as sg
from benchmarks.detection import group_photos, hits_and_false_boxes
from skimgfund.metrics._boxes import pairwise_iou
from tests.detection.drawn import found

HEAD = np.array([(55.0, 157, 132, 132)])  # the astronaut's


def test_the_model_is_a_small_file_of_plain_arrays():
    path = Path(sg.detection.__file__).with_name("face_detector.npz")
    assert path.stat().st_size < 10**6
    assert all(array.dtype.kind in "fu" for array in np.load(path, allow_pickle=False).values())


def test_each_call_gives_a_detector_of_its_own():
    sg.load_face_detector().set_params(min_size=300)
    assert sg.load_face_detector().count([pictures.astronaut()]).tolist() == [1]


@pytest.mark.parametrize("degrees", [-20, 0, 20])
@pytest.mark.parametrize("side", [128, 512])
def test_the_astronaut_is_found_small_and_tilted(degrees, side):
    turned = Image.fromarray(pictures.astronaut()).rotate(degrees, Image.Resampling.BICUBIC, center=(223, 121))
    boxes = found(sg.load_face_detector(), turned.resize((side, side)))
    assert pairwise_iou(boxes, HEAD * side / 512).item() > 0.6


def test_pictures_without_faces_give_no_box():
    X = [pictures.coffee(), pictures.rocket(), pictures.coins(), pictures.text(), pictures.brick(), pictures.moon()]
    assert sg.load_face_detector().count(X).sum() == 0


def test_group_photographs(data):
    images, truth, _ = group_photos()
    n_hits, n_false = hits_and_false_boxes(truth, sg.load_face_detector().detect(images))
    assert n_hits >= 0.91 * 309 and n_false <= 7


def test_a_dark_copy_gives_the_boxes_of_the_original(data):
    image = sg.read_image(data / "group_photos" / "voyager.gif")
    tenth = np.rint(image / 10).astype(np.uint8)
    tenth[0, 0] = 255
    detector = sg.load_face_detector()
    expected = found(detector, image)
    for dark in (image // 3, tenth):
        boxes = found(detector, dark)
        assert len(boxes) == len(expected) > 5
        assert_allclose(pairwise_iou(expected, boxes).max(axis=1), 1, atol=0.25)


@pytest.mark.parametrize("black", [3000, 30_000])
def test_a_raised_black_level_gives_the_same_faces(black):
    photo = np.asarray(Image.fromarray(pictures.astronaut()).convert("L"))
    detector = sg.load_face_detector()
    raised = photo.astype(np.uint16) + black
    raised[-1, -1] = 0  # A dead pixel hides the black level.
    expected, actual = detector.detect([photo]), detector.detect([raised])
    assert len(expected) == 1
    assert_allclose(actual, expected, rtol=0.03)


def test_group_photographs_with_a_raised_black_level(data):
    images = group_photos()[0][::8]
    detector = sg.load_face_detector()
    expected = detector.count(images)
    assert expected.sum() > 10
    assert np.abs(detector.count([image.astype(np.uint16) + 3000 for image in images]) - expected).sum() <= 1


def test_a_face_scores_the_same_whatever_lies_beside_it():
    faint = np.asarray(Image.fromarray(pictures.astronaut()[:256, 96:352]).convert("L")) / 255 / 50
    beside = (np.zeros((256, 256)), np.ones((256, 256)), pictures.brick()[:256, :256] / 255)
    table = sg.load_face_detector().detect([np.hstack([faint, other]) for other in beside])
    assert table["image"].tolist() == [0, 1, 2]
    assert_allclose(table["score"], table["score"][0], rtol=0.01)


def test_dark_faces_framed_tightly_on_mid_grey_are_found_as_often_as_light_ones(data):
    light, dark = [], []
    for face in pd.read_csv(data / "landmarks" / "points.csv")[::20].itertuples():  # none was trained on
        points = np.reshape(face[2:], (5, 2))
        row, col = points.mean(axis=0)
        half = 1.2 * np.linalg.norm(points[:2].mean(axis=0) - points[3:].mean(axis=0))
        with Image.open(data / "landmarks" / face.file) as picture:
            tight = np.asarray(picture.crop((col - half, row - half, col + half, row + half)).resize((48, 48))) / 255
        for faces, tone in ((light, 0.7), (dark, 0.15)):
            faces.append(np.pad(tight * tone / np.median(tight), 24, constant_values=0.5).clip(0, 1))
    n_light, n_dark = (np.count_nonzero(sg.load_face_detector().count(faces)) for faces in (light, dark))
    assert n_light >= 0.9 * len(light) and n_dark >= n_light - 0.03 * len(light)


def test_the_example_finds_the_faces_and_the_coins(run_example):
    variables = run_example("detect_object")
    assert len(variables["faces"]) == 3
    assert variables["counts"].tolist() == [12, 0]
