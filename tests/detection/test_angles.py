"""Searching several tilts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

import skimgfund as sg
from skimgfund.detection._boxes import centres
from skimgfund.detection._tilts import straightened, tilted_back
from tests.detection.drawn import BACKGROUND, CROPS, scene

ANGLES = (-90, -45, 0, 45, 90, 180)


@pytest.fixture(scope="module")
def detector():
    return sg.EigenpatchDetector("pixels", angles=ANGLES, threshold=0.6).fit(CROPS, background=BACKGROUND)


@pytest.mark.parametrize("angle", ANGLES)
def test_a_tilted_object_gives_one_box_and_its_angle(detector, angle):
    upright = Image.fromarray(scene(200, [(45, 80, 60, 40)]))
    table = detector.detect([upright.rotate(angle, Image.Resampling.BILINEAR, fillcolor=150)])
    assert table["angle"].tolist() == [angle]
    assert_allclose(centres(table.iloc[:, 1:5].to_numpy()), [(75, 100)], atol=3)


def test_one_angle_adds_no_column(detector):
    on_its_side = np.rot90(scene(200, [(20, 30, 60, 40)]))
    (box,) = detector.detect_image(on_its_side, angles=[90])
    assert len(box) == 5 and box[4] > detector.detect_image(on_its_side, angles=[0], threshold=0)[0, 4]
    assert_allclose(box[:4], (130, 20, 40, 60), atol=4)


@given(st.sampled_from([90, 180, -90]) | st.floats(-360, 360), st.integers(2, 27), st.integers(2, 47))
def test_a_place_in_the_straightened_image_is_brought_back(angle, row, col):
    image = np.zeros((30, 50, 1), np.float32)
    image[row, col] = 1
    straight = straightened(image, angle, 1)[..., 0]
    top_left = (np.indices(straight.shape) * straight).sum(axis=(1, 2)) / straight.sum()
    box = tilted_back(np.array([(*top_left, 1, 1)]), angle, straight.shape, image.shape)
    assert_allclose(box, [(row, col, 1, 1)], atol=0.3)


@pytest.mark.parametrize("angles", [30, [], [np.nan], [400], "0", [[0]]])
def test_bad_angles_are_refused(angles):
    with pytest.raises(ValueError, match="angles"):
        sg.EigenpatchDetector(angles=angles).fit(CROPS)
