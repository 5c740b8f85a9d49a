"""`ObjectSegmenter` on objects on a ground, by rule and as learnt."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import skimage.data
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import skimgfund as sg
from skimgfund.segmentation import ObjectSegmenter, measure_regions
from tests.segmentation.test_segmenter import discs, noisy
from tests.strategies import images
from tools import drawn_scenes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DEFAULT = ObjectSegmenter()


def grid_of_discs(count, pitch, radius):
    centres = pitch * np.indices((count, count)).reshape(2, -1).T + pitch // 2
    return discs((count * pitch,) * 2, centres, radius)


def f1(truth, image, segmenter=DEFAULT, overlap=0.5):
    return sg.metrics.object_f1_score(truth, segmenter.predict([image])[0], iou_threshold=overlap)


@pytest.mark.parametrize(("ground", "contrast", "deviation"), [(0, 255, 0), (40, 150, 3), (220, -100, 8)])
def test_900_discs_are_900(ground, contrast, deviation):
    truth = grid_of_discs(30, 15, 5)
    assert f1(truth, noisy(ground + contrast * (truth > 0), deviation)) == 1


@pytest.mark.parametrize("n_bright", [9, 27])
def test_dim_cells_count_beside_bright_ones(n_bright):
    truth = grid_of_discs(6, 60, 9)
    light = 200 + np.where(truth <= n_bright, 4000, 400) * (truth > 0)
    assert f1(truth, np.random.default_rng(0).poisson(ndimage.gaussian_filter(light, 1.5))) == 1


@pytest.mark.parametrize(
    ("table", "rim", "agar", "colony", "width"),
    [(20, 200, 70, 190, 500), (10, 230, 110, 160, 700), (60, 220, 60, 180, 500), (30, 240, 170, 90, 660)],
)
def test_60_colonies_in_a_dish_with_a_bright_rim_are_60(table, rim, agar, colony, width):
    numbers = np.arange(60)
    spiral = 26 * np.sqrt(numbers + 0.5) * np.exp(2.4j * numbers) + 250 + 0.5j * width
    truth = discs((500, width), np.column_stack([spiral.real, spiral.imag]), 7)
    radii = np.hypot(*(np.indices(truth.shape) - [[[250]], [[width / 2]]]))
    assert f1(truth, noisy(np.select([truth > 0, radii < 222, radii < 232], [colony, agar, rim], table), 3)) == 1


@pytest.mark.parametrize("degrees", [0, 6, 20, 45])
@pytest.mark.parametrize("half_width", [3, 7])
def test_a_ring_a_rod_and_an_ellipse_stay_whole(degrees, half_width):
    rows, cols = np.indices((200, 200)) - 100.3
    turned = (rows + 1j * cols) * np.exp(1j * np.radians(degrees))
    ring = abs(abs(turned) - 30 - degrees) < half_width
    rod = np.hypot(np.maximum(abs(turned.real) - 60, 0), turned.imag) < half_width
    ellipse = np.hypot(turned.real / 45, turned.imag / (2 * half_width)) < 1
    table = DEFAULT.regions([noisy(30 + 150 * shape, 6) for shape in (ring, rod, ellipse)])
    assert table["image"].tolist() == [0, 1, 2]
    assert_allclose(table["area"], [ring.sum(), rod.sum(), ellipse.sum()], rtol=0.1)


@pytest.mark.parametrize("degrees", [0, 30, 45])
@pytest.mark.parametrize("radius", [7, 30])
def test_two_touching_discs_are_cut_at_their_neck(degrees, radius):
    offset = 0.8 * radius * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    truth = discs((200, 200), [100 - offset, 100 + offset], radius)
    image = noisy(30 + 150 * (truth > 0), 3)
    assert ObjectSegmenter(split_touching=False).count([image]) == 1
    assert f1(truth, image, overlap=0.85) == 1


def test_objects_with_no_neck_are_cut_where_they_are_faint():
    rows, cols = np.indices((200, 200)) - 99.5
    is_inside = np.hypot(rows, np.maximum(abs(cols) - 9, 0)) < 9
    image = noisy(20 + is_inside * (180 - 70 * np.exp(-((cols / 3) ** 2))), 2)
    assert f1(is_inside * np.where(cols < 0, 1, 2), image, overlap=0.85) == 1


def test_crowded_discs_keep_their_areas():
    centres = [(20.8 * row + 12, 24 * col + 12 * (row % 2) + 12) for row in range(19) for col in range(16)]
    regions = DEFAULT.regions([noisy(60 + 140 * (discs((400, 400), centres, 10) > 0), 3)])
    assert len(regions) == len(centres)
    assert regions["area"].median() == pytest.approx(np.pi * 10**2, rel=0.05)


def test_polarity_tells_packed_objects_from_their_gaps():
    packed = discs((360, 360), 40 * np.indices((8, 8)).reshape(2, -1).T + 40, 21)
    assert f1(packed, noisy(60 + 140 * (packed > 0), 3), ObjectSegmenter(polarity="bright")) == 1


def test_bright_and_dark_objects_are_found_together():
    truth = grid_of_discs(5, 40, 8)
    assert f1(truth, noisy(128 + np.where(truth <= 10, 90, -90) * (truth > 0), 3)) == 1


@pytest.mark.parametrize(
    "colours", [(30, 200), ((200, 60, 60), (60, 130, 60)), ((9,) * 7, (9,) * 6 + (90,))], ids=["grey", "hue", "band"]
)
@pytest.mark.parametrize("count", [2, 25])
def test_few_or_many_tiny_objects_are_found_on_a_shaded_ground(colours, count):
    truth = grid_of_discs(count, 700 // count, 4)
    image = np.atleast_3d(np.array(colours)[np.minimum(truth, 1)]) + np.linspace(0, 30, 700)[:, np.newaxis]
    assert f1(truth, noisy(image, 3), overlap=0.7) == 1


def test_min_area_sets_the_smallest_object():
    truth = np.hstack([grid_of_discs(3, 30, radius) for radius in (2, 5, 9)])
    image = noisy(40 + 150 * (truth > 0), 3)
    assert [ObjectSegmenter(min_area=area).count([image])[0] for area in (5, None, 150)] == [27, 18, 9]


def test_faint_objects_and_large_soft_ones_are_found():
    faint, large = grid_of_discs(5, 50, 7), grid_of_discs(3, 200, 55)
    assert f1(faint, noisy(80 + 30 * (faint > 0), 10)) == 1
    assert f1(large, noisy(ndimage.gaussian_filter(30.0 + 150 * (large > 0), 10), 3), overlap=0.75) == 1


@pytest.mark.parametrize("side", [48, 700])
@pytest.mark.parametrize("deviation", [0, 2, 20])
@pytest.mark.parametrize("shading", [0, 8, 80])
def test_an_empty_ground_has_no_objects(side, deviation, shading):
    rows, cols = np.indices((side, side)) / side
    assert DEFAULT.count([noisy(90 + shading * np.exp(-2 * np.hypot(rows - 0.2, cols - 0.3) ** 2), deviation)]) == 0


def test_noise_that_grows_with_the_light_makes_no_objects():
    light = np.tile(5 + 2000 * np.linspace(0, 1, 500) ** 2, (500, 1))
    assert DEFAULT.count([np.random.default_rng(0).poisson(light)]) == 0


def test_hot_pixels_and_a_black_border_change_no_count():
    truth = grid_of_discs(5, 50, 7)
    hot = noisy(50 + 100 * (truth > 0), 3) * np.uint16(4)
    hot[3::98, 3::98] = 65535
    assert_array_equal(DEFAULT.count([hot, np.pad(noisy(230 - 200 * (truth > 0), 3), 20)]), 25)


def test_the_coins_are_24_and_their_table_is_that_of_measure_regions():
    coins = [skimage.data.coins()]
    assert DEFAULT.count(coins) == 24
    pd.testing.assert_frame_equal(DEFAULT.regions(coins), measure_regions(DEFAULT.predict(coins), coins))


def test_units_and_polarity_do_not_matter():
    image, truth = drawn_scenes.objects(np.random.default_rng(3), 256)
    levels = np.rint(255 * image.mean(axis=2)).astype(np.uint8)
    first, *others = DEFAULT.predict([levels, 255 - levels, levels * np.uint16(16), 1e6 * levels - 5e7, 1e-20 * levels])
    assert sg.metrics.object_f1_score(truth, first) > 0.95
    for labels in others:
        assert np.mean(labels == first) > 0.999


def test_a_scene_gets_a_warning_that_names_it():
    with pytest.warns(UserWarning, match=r"1 of 2 images \(at 1\) .* fit\(X, label_maps\)") as caught:
        DEFAULT.count([skimage.data.coins(), skimage.data.chelsea()])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("separated_by", ["ground", "walls"])
@pytest.mark.parametrize("split_touching", [False, True])
@settings(max_examples=25)
@given(image=images())
def test_any_image_gets_objects_numbered_in_reading_order(separated_by, split_touching, image):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "The objects found")
        labels = ObjectSegmenter(separated_by, split_touching=split_touching).predict([image])[0]
    assert labels.shape == image.shape[:2]
    assert_array_equal(np.unique(labels[labels > 0]), np.arange(labels.max()) + 1)
    if separated_by == "walls":
        assert labels.min() == 1


def slide(seed):
    """Grainy discs on a ground of their own mean, among bright squares that are not wanted."""
    random = np.random.default_rng(seed)
    truth = discs((160, 160), 40 * np.indices((4, 4)).reshape(2, -1).T + random.uniform(18, 24, (16, 2)), 11)
    image = 100 + random.normal(0, 30, truth.shape) * (truth > 0)
    image[np.logical_and(*((np.indices(truth.shape) + 3) % 40 < 6))] = 220
    return noisy(image, 3, seed), truth


def test_fit_learns_what_no_rule_finds_even_from_one_mask_in_a_file(tmp_path):
    (image, truth), (other, other_truth) = slide(0), slide(1)
    Image.fromarray(truth > 0).save(tmp_path / "mask.png")
    fitted = pickle.loads(pickle.dumps(ObjectSegmenter().fit([image], [tmp_path / "mask.png"])))
    assert fitted.method_ == "learnt"
    assert fitted.validation_scores_["rule"] < 0.5
    assert fitted.score([other], [other_truth]) > 0.9
    assert fitted.fit([image]).method_ == "rule"


def test_labels_that_teach_nothing_new_leave_the_rule():
    truth = grid_of_discs(4, 30, 7)
    X = [noisy(40 + 150 * (truth > 0), 3, seed) for seed in range(2)]
    fitted = ObjectSegmenter().fit(X, [truth, truth])
    assert fitted.method_ == "rule"
    assert_array_equal(fitted.predict(X), DEFAULT.predict(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([np.zeros((160, 160), int)], "at least 2 objects"),
        ([np.ones((16, 160), int)], r"Image 0: .*\(16, 160\)"),
        ([slide(0)[0]], "JPEG"),
        ([slide(0)[1]] * 2, "1 images, but 2 label maps"),
        ("mask.png", r"pass \[labels\]"),
    ],
)
def test_bad_label_maps_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        ObjectSegmenter().fit([slide(0)[0]], y)


def test_the_example_counts_the_cells_and_the_coins(run_example):
    found = run_example("count_cells")
    assert_allclose(found["summary"]["found"], found["true_counts"], rtol=0.05)
    assert len(found["coins"]) == 24
    assert found["tissue_labels"].max() == pytest.approx(144, rel=0.05)


def test_faint_objects_count_among_many_strong_ones():
    rows, cols = np.indices((200, 200))
    discs = np.hypot(rows % 40 - 20, cols % 40 - 20) < 9
    image = 30 + discs * np.where(cols < 120, 180, 20) + np.random.default_rng(0).normal(0, 3, rows.shape)
    assert sg.ObjectSegmenter().count([image])[0] == 25
