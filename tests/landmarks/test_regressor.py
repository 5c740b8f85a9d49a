import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from sklearn.linear_model import Ridge

import skimgfund as sg
from skimgfund._core.geometry import apply_matrix, similarity_transform
from skimgfund.landmarks import _cascade, _crops, _training

CARD = np.array([[-14.0, -22], [-14, 22], [14, 22], [14, -22]])


def cards(count, seed):
    """Skewed, turned quadrilaterals on noise, and their corners."""
    random = np.random.default_rng(seed)
    images, corners = [], []
    for _ in range(count):
        matrix = similarity_transform(
            random.uniform(0.85, 1.15), random.normal(0, 8), target=random.normal((40, 50), 3)
        )
        corners.append(apply_matrix(matrix, CARD + random.normal(0, 1.5, CARD.shape)))
        large = Image.new("L", (400, 320), 60)
        ImageDraw.Draw(large).polygon((4 * corners[-1][:, ::-1] + 2).ravel().tolist(), 190)
        images.append((np.asarray(large.reduce(4)) + random.normal(0, 6, (80, 100))).astype(np.uint8))
    return np.array(images), np.array(corners)


QUERIES, TRUTH = cards(12, 1)


@pytest.fixture(scope="module")
def model():
    return sg.LandmarkRegressor(4).fit(*cards(24, 0))


def test_corners_are_placed_within_a_pixel_from_two_dozen_examples(model):
    errors = np.linalg.norm(model.predict(QUERIES) - TRUTH, axis=2)
    assert errors.mean() < 0.6
    assert model.score(QUERIES, TRUTH.reshape(12, 8)) == pytest.approx(-errors.mean())


def test_boxes_may_be_a_table_in_any_order_with_any_number_to_an_image(model):
    scenes = [np.hstack(QUERIES[:2]), QUERIES[5], np.kron(QUERIES[2], np.ones((3, 3), np.uint8))]
    rows = [[2, 0, 0, 240, 300], [0, 0, 100, 80, 100], [0, 0, 0, 80, 100]]
    table = pd.DataFrame(rows, columns=["image", "row", "col", "height", "width"])
    alone = model.predict(list(QUERIES[:3]))
    found = model.predict(scenes, table)
    assert_allclose(found[0], 3 * alone[2] + 1, atol=1.5)
    assert_allclose(found[1:], [alone[1] + (0, 100), alone[0]], atol=0.5)
    assert model.predict(scenes, table[:0]).shape == (0, 4, 2)


def test_training_pairs_each_shape_with_its_row_of_the_table():
    images, corners = cards(8, 2)
    order = np.random.default_rng(0).permutation(8)
    table = pd.DataFrame({"image": order, "row": 0, "col": 0, "height": 80, "width": 100})
    shuffled = sg.LandmarkRegressor(1).fit(images, corners[order], table)
    assert_allclose(shuffled.predict(QUERIES), sg.LandmarkRegressor(1).fit(images, corners).predict(QUERIES))


def test_the_pixel_scale_does_not_matter(model):
    for images in (QUERIES.astype(float), QUERIES.astype(np.uint16) * 16, QUERIES / 255 - 0.5):
        assert_allclose(model.predict(images), model.predict(QUERIES), atol=0.01)


def test_windows_go_to_a_few_points_of_many_that_are_spread_out():
    line = np.column_stack([np.zeros(68), np.arange(68.0)])
    anchors = _training._spread_out(line)
    assert len(anchors) == 12 and np.diff(anchors).max() <= 9


@pytest.mark.parametrize(
    ("y", "boxes", "message"),
    [
        (np.arange(12), None, r"shape \(n, n_points, 2\)"),
        (TRUTH[..., :1], None, r"shape \(n, n_points, 2\)"),
        (TRUTH[1:], None, "inconsistent numbers"),
        (TRUTH * np.nan, None, "NaN"),
        (TRUTH, np.ones((3, 4)), "for each of the 12 images"),
        (TRUTH, np.zeros((12, 4)), "positive size"),
    ],
)
def test_bad_landmarks_and_boxes_are_refused(y, boxes, message):
    with pytest.raises(ValueError, match=message):
        sg.LandmarkRegressor().fit(QUERIES, y, boxes)


@given(st.floats(0.5, 2), st.floats(-60, 60))
def test_a_frame_undoes_a_similarity(scale, angle):
    mean_shape = 100 * CARD
    shapes = apply_matrix(similarity_transform(scale, angle), mean_shape)[np.newaxis]
    frames = _cascade.shape_frames(mean_shape, shapes + 7)
    assert_allclose(_cascade.into_frames(shapes, frames)[0], mean_shape, atol=0.1)
    assert_allclose(_cascade.out_of_frames(_cascade.into_frames(shapes, frames), frames), shapes, atol=1e-6)


@pytest.mark.parametrize("width", [12, 30, 64])
def test_a_window_is_centred_on_its_point_at_every_level(width):
    ramp = np.indices((_crops.CROP_SIDE,) * 2)[0].astype(np.float32)[np.newaxis, ..., np.newaxis]
    center, frame = np.array([[[70.3, 66.0]]]), np.eye(2)[np.newaxis]
    window = _cascade._read_windows(_crops.crop_pyramid(ramp), np.zeros(1, int), center, frame, width)
    assert_allclose(window[0, :, 0, 0], 70.3 + (np.arange(16) - 7.5) * width / 16, atol=1e-3)


def test_a_stage_is_a_ridge_regression(monkeypatch):
    monkeypatch.setattr(_training, "_PENALTIES", (0.1, 1e6))
    random = np.random.default_rng(0)
    features = random.random((60, 5), np.float32)
    moves = features @ random.random((5, 2)) + 3
    stage = _training.fit_stage(features.copy(), moves, [slice(0, 30), slice(30, 60)])
    expected = Ridge(0.1 * 60).fit(features, moves).predict(features)
    assert_allclose(features @ stage.weights + stage.intercept, expected, rtol=1e-5)
    assert_allclose(stage.fitted, expected, rtol=1e-5)


def test_thirty_faces_teach_enough(data):
    table = pd.read_csv(data / "landmarks" / "points.csv")[:130]
    paths = [data / "landmarks" / name for name in table["file"]]
    points = table.iloc[:, 1:].to_numpy().reshape(-1, 5, 2)
    assert sg.LandmarkRegressor().fit(paths[:30], points[:30]).score(paths[30:], points[30:]) > -2.3


def test_the_example_finds_the_corners(run_example):
    assert run_example("place_landmarks")["error"] < 1.5
