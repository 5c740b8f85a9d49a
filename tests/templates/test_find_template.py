"""Templates in colour and under masks, and the list of their occurrences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import skimgfund as sg

DISC = np.hypot(*(np.indices((21, 21)) - 10)) <= 10


def texture(shape, seed=0, sigma=1.5):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), sigma, axes=(0, 1))
    return (noise - noise.min()) / np.ptp(noise)


def naive_scores(image, template, weights):
    """The cosine of weighted detail, followed in colour by the weighted tint."""

    def parts(values):
        means = (values * weights).sum(axis=(-2, -1), keepdims=True) / weights.sum()
        tint = np.broadcast_to(means - means.mean(axis=-3, keepdims=True), values.shape)
        return (values - means) * weights**0.5, tint * weights**0.5

    detail, tint = parts(np.atleast_3d(template).transpose(2, 0, 1))
    windows, tints = parts(sliding_window_view(np.atleast_3d(image), weights.shape, axis=(0, 1)))
    factor = min(0.1, 0.25 * np.sum(detail**2) / (np.sum(tint**2) or 1))
    products = (windows * detail + factor * tints * tint).sum(axis=(2, 3, 4))
    energies = (windows**2 + factor * tints**2).sum(axis=(2, 3, 4))
    return products / np.sqrt(energies * np.sum(detail**2 + factor * tint**2))


@given(st.sampled_from([(), (3,)]), st.sampled_from([(30, 41), (420, 33)]), st.integers(3, 15), st.integers(0, 2))
def test_scores_in_colour_and_under_weights_equal_the_naive_reference(channels, shape, side, kind):
    random = np.random.default_rng(side)
    image = random.random(shape + channels) + 2 * random.random(channels)
    template = random.random((side, side + 2, *channels)) + side % 3 * random.random(channels)
    weights = [np.ones((side, side + 2)), random.random((side, side + 2)) > 0.3, random.random((side, side + 2))][kind]
    assert_allclose(sg.match_template(image, template, mask=weights), naive_scores(image, template, weights), atol=1e-4)


@pytest.mark.parametrize(
    ("paint", "tolerance"), [(texture((21, 21, 3)), 1e-5), (np.broadcast_to([0.9, 0.1, 0.1], (21, 21, 3)), 0.01)]
)
def test_a_round_icon_with_transparent_corners_scores_1_on_a_dark_scene(paint, tolerance, tmp_path):
    icon = np.rint(255 * np.dstack([paint, DISC])).astype(np.uint8)
    scene = (40 * texture((70, 90, 3), 1)).astype(np.uint8)
    scene[30:51, 12:33][DISC] = icon[DISC, :3]
    Image.fromarray(icon).save(tmp_path / "icon.png")
    for template in (icon, tmp_path / "icon.png"):
        scores = sg.match_template(scene, template)
        assert scores[30, 12] == scores.max() == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize("shade", [0, 1])
@pytest.mark.parametrize("scales", [None, [0.7, 1, 1.3]])
@pytest.mark.parametrize("ground", [0.5, (0.3, 0.5, 0.8)])
def test_a_plain_shape_on_transparency_is_matched_by_its_outline(shade, scales, ground):
    scene = np.full((60, 60, 3), ground)
    scene[20:41, 9:30][DISC] = shade
    table = sg.find_template([scene], np.dstack([np.full((21, 21, 3), shade), DISC]) * 1.0, scales=scales)
    assert_allclose(table, [[0, 20, 9, 21, 21, 1]], atol=1e-5)


@pytest.mark.parametrize("scales", [None, [0.7, 1, 1.3]])
@pytest.mark.parametrize("ground", [0, 0.5, 1, (0.3, 0.5, 0.8), (1, 0.7, 0.7)])
@pytest.mark.parametrize("paint", [(0.9, 0.1, 0.1), (0.7, 0.6, 0.6)])
def test_a_plain_coloured_shape_is_not_found_in_a_wider_area_of_its_hue_or_in_another_hue(paint, ground, scales):
    scene = np.full((60, 160, 3), ground, float)
    scene[20:41, 9:30][DISC] = paint
    scene[20:41, 49:70][DISC] = np.roll(paint, 1)
    scene[5:55, 95:150] = paint
    table = sg.find_template([scene], np.dstack([np.full((21, 21, 3), paint), DISC]), scales=scales)
    assert_allclose(table, [[0, 20, 9, 21, 21, 1]], atol=1e-5)


@pytest.mark.parametrize("is_tinted", [False, True])
def test_a_red_template_prefers_the_red_copy(is_tinted):
    pattern = texture((20, 20))[..., np.newaxis]
    red, green = (0.3 * pattern + 0.6 * hue if is_tinted else pattern * hue for hue in np.eye(3)[:2])
    scene = np.full((40, 120, 3), 0.3)
    scene[10:30, 10:30], scene[10:30, 50:70], scene[10:30, 90:110] = red, green, 0.5 * red + 0.2
    scores = sg.match_template(scene, red)[10]
    assert_allclose(scores[[10, 90]], 1, atol=1e-5)
    assert scores[50] < 0.75


def test_luma_is_compared_in_a_grey_image_and_for_a_template_of_one_channel():
    scene = texture((40, 50, 3))
    gray = scene @ [0.299, 0.587, 0.114]
    expected = sg.match_template(gray, gray[5:20, 5:20])
    for image, template in ((gray, scene), (scene, gray), (np.dstack([gray] * 3), scene)):
        assert_allclose(sg.match_template(image, template[5:20, 5:20]), expected, atol=1e-5)


@pytest.mark.parametrize("ink", [0, 255])
def test_an_rgb_template_of_a_grey_button_prefers_it_to_a_blue_one(ink):
    scene = np.full((40, 160, 3), 240, np.uint8)
    for col, paint in ((10, (150, 150, 150)), (90, (30, 110, 230))):
        scene[8:32, col : col + 60] = paint
        scene[16:24, col + 12 : col + 48 : 3] = ink
    template = scene[8:32, 10:70]
    gray, blue = sg.match_template(scene, template)[8, [10, 90]]
    assert gray == pytest.approx(1, abs=1e-5) and blue < 0.8
    assert sg.find_template([scene], template, 0.9)["col"].tolist() == [10]


def test_flat_windows_score_0_under_a_mask():
    scene = texture((80, 80))
    scene[20:60, 20:60] = 0.123
    assert not sg.match_template(scene, scene[:21, :21], mask=DISC)[20:40, 20:40].any()


def test_each_occurrence_is_listed_once_even_where_they_touch():
    template = texture((20, 24), sigma=3)
    scene = 0.1 * texture((100, 120), 1)
    places = [(0, 0), (0, 24), (50, 30), (80, 96)]
    for row, col in places:
        scene[row : row + 20, col : col + 24] += template
    table = sg.find_template([np.zeros((5, 5)), scene, np.zeros((50, 50))], template)
    assert list(table) == ["image", "row", "col", "height", "width", "score"]
    assert sorted(table.iloc[:, :5].to_numpy().tolist()) == [[1, *place, 20, 24] for place in places]
    assert table["score"].is_monotonic_decreasing
    assert_array_equal(sg.find_template([scene], template, max_matches=2)["score"], table["score"][:2])


def test_scales_find_each_size_once():
    template = texture((21, 21, 3), sigma=2)
    scene = np.full((90, 140, 3), 0.5)
    for col, side in ((5, 21), (60, 42)):
        scene[20 : 20 + side, col : col + side] = sg.ImageResizer((side, side)).transform([template])[0]
    table = sg.find_template([scene], template, scales=np.geomspace(0.5, 2, 15), mask=DISC).sort_values("col")
    assert table.iloc[:, 1:5].to_numpy().tolist() == [[20, 5, 21, 21], [20, 60, 42, 42]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.ones((3, 3))}, "template's shape"),
        ({"mask": np.zeros((21, 21))}, "keep some"),
        ({"mask": ~DISC}, "^The template is flat under the mask"),
        ({"scales": [0.05]}, "too small"),
        ({"scales": 2}, "^scales must be"),
        ({"threshold": 80}, "^threshold must be"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sg.find_template([np.eye(40)], DISC * texture((21, 21)), **options)


def test_the_example_finds_every_copy(run_example):
    found = run_example("find_template")
    assert len(found["coins_found"]) == 24
    assert sorted(found["icons_found"][["row", "col"]].to_numpy().tolist()) == sorted(map(list, found["red_places"]))


def test_the_soft_edge_of_an_icon_does_not_count():
    paint = texture((21, 21, 3))
    alpha = ndimage.gaussian_filter(DISC * 1.0, 1.2)[..., np.newaxis]
    scene = 1 - texture((50, 50, 3), 1)
    scene[9:30, 14:35] += alpha * (paint - scene[9:30, 14:35])
    assert sg.match_template(scene, np.dstack([paint, alpha]))[9, 14] > 0.999
