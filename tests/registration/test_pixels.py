"""Registration where keypoints fail or mislead."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data as samples

import skimgfund as sg
from skimgfund._core.geometry import apply_matrix, center_of, lie_inside, similarity_transform
from skimgfund.registration import _moments, _overlap, _spikes
from skimgfund.registration._models import MODELS, Frame
from tests.registration.scenes import corner_error, shift, star_field, with_logo

PHOTO = samples.astronaut()
MICROGRAPH = samples.immunohistochemistry()[:256, :256, 2] / 255
STILL = np.eye(3)


def registered(reference, image, model="homography"):
    return sg.ImageRegistration(model=model, tilted_views=False).fit([reference]).predict([image])[0]


def moved(image, matrix):
    return sg.warp_image(image, np.linalg.inv(matrix), interpolation="bicubic", fill_value=None)


@pytest.mark.parametrize("model", ["translation", "homography"])
def test_a_drifting_cell_is_followed(data, model):
    frames = sg.datasets.load_image_stack(data / "series" / "pc12.tif")
    middle = np.array([center_of(frames[0].shape)])
    drifts = apply_matrix(sg.ImageRegistration(model=model).fit(frames).predict(frames)[1:], middle)[:, 0] - middle
    expected = [(-8.5, 0.1), (-13.7, -0.1), (-15.3, -0.9), (-12.5, 0.3)]
    assert_allclose(drifts, expected, atol=0.4)


@pytest.mark.parametrize(
    ("model", "truth"),
    [("homography", shift(12.3, -20.6)), ("rigid", similarity_transform(1, 37, (200, 200), (210, 190)))],
)
def test_stars_are_matched_and_hot_pixels_are_not(model, truth):
    first, second, other = star_field(STILL), star_field(truth, exposure=1), star_field(STILL, sky=1, exposure=2)
    for exposure in (first, second, other):
        exposure[*np.random.default_rng(5).integers(0, 400, (2, 300))] = 5000
    assert corner_error(registered(first, second, model), truth, first.shape) < 0.05
    assert np.isnan(registered(first, other, model)).all()


@pytest.mark.parametrize("truth", [shift(7.4, -3.2), similarity_transform(0.8, 50, (128, 128), (128, 128))])
def test_a_negative_is_matched(truth):
    assert corner_error(registered(MICROGRAPH, 1 - moved(MICROGRAPH, truth)), truth, MICROGRAPH.shape) < 0.1


@pytest.mark.parametrize(("photons", "largest_error"), [(1000, 0.03), (5, 0.4)])
def test_few_photons_are_enough(photons, largest_error):
    truth = shift(4.3, -5.6)
    random = np.random.default_rng(0)
    pair = [random.poisson(photons * frame.clip(0)[8:-8, 8:-8]) for frame in (MICROGRAPH, moved(MICROGRAPH, truth))]
    assert_allclose(registered(*pair, "translation"), truth, atol=largest_error)


def test_uneven_light_and_a_part_that_moved_do_not_pull_the_result():
    image = PHOTO[5:305, 9:309] / 255 * np.linspace(0.4, 1, 300)[:, np.newaxis]
    image[80:230, 80:230] = PHOTO[88:238, 93:243] / 255
    assert corner_error(registered(PHOTO[:300, :300], image), shift(-5, -9), (300, 300)) < 0.1


def test_a_logo_is_not_the_scene():
    first, second, view = map(with_logo, (PHOTO[:300, :400], samples.chelsea()[:, :400], PHOTO[13:313, 30:430]))
    assert np.isnan(registered(first, second)).all()
    assert corner_error(registered(first, view), shift(-13, -30), first.shape) < 0.1


def test_an_object_on_a_blank_ground_is_found_among_other_things():
    catalogued = np.pad(PHOTO[20:260, 150:300], [(0, 0), (50, 50), (0, 0)], constant_values=255)
    photographed = samples.coffee()[:300, :400].copy()
    photographed[30:270, 100:250] = PHOTO[20:260, 150:300]
    assert corner_error(registered(catalogued, photographed), shift(30, 50), catalogued.shape) < 0.2


def test_a_round_field_of_view_is_not_the_scene():
    field = np.hypot(*(np.indices((256, 256)) - 128)) < 120
    assert np.isnan(registered(field * MICROGRAPH, field * samples.cell()[200:456, 200:456] / 255)).all()


def test_a_small_patch_gets_the_simplest_model_that_it_fixes():
    scene = np.full((400, 400), 0.5)
    scene[30:90, 40:100] = PHOTO[80:140, 190:250, 1] / 255
    truth = similarity_transform(1, 3, (60, 60), (70, 75))
    noise = np.random.default_rng(0).normal(0, 0.02, (2, 400, 400))
    matrix = registered(scene + noise[0], moved(scene, truth) + noise[1])
    assert_allclose(matrix[:2, :2].T @ matrix[:2, :2], np.eye(2), atol=1e-9)
    assert_array_equal(matrix[2], [0, 0, 1])
    assert corner_error(matrix, truth, scene.shape) < 1.5


@pytest.mark.parametrize("pattern", ["chessboard", "stripes"])
def test_a_pattern_that_fits_in_many_places_is_nan(pattern):
    random = np.random.default_rng(0)
    squares = np.kron(np.indices((12, 12)).sum(axis=0) % 2, np.ones((20, 20)))
    scene = squares if pattern == "chessboard" else np.tile(random.random(240), (240, 1))
    pair = [part + random.normal(0, 0.05, part.shape) for part in (scene[:200, :200], scene[7:207, 5:205])]
    assert np.isnan(registered(*pair, "translation")).all()


def test_the_features_of_a_negative_follow_from_the_image_s():
    views = [sg.ImageRegistration().fit([image])._reference_views().quick() for image in (MICROGRAPH, 1 - MICROGRAPH)]
    pairs = sg.match_descriptors(views[0].negative().descriptors, views[1].descriptors)
    assert len(pairs) > 0.9 * len(views[1].points) and pairs["distance"].median() < 0.01


@given(st.integers(0, 1000), st.sampled_from([8, 16]))
def test_moments_equal_the_naive_reference(seed, side):
    random = np.random.default_rng(seed)
    first = random.random((30, 40), np.float32)
    second = random.random((24, 30), np.float32)
    second[: random.integers(4)] = np.nan
    out = np.zeros((1, 7, 7))
    _moments.fill_moments(first, second, (4, 6), np.array([[5, 9]]), side, out, 0, 1)
    planes = [each for plane in (first[4:28, 6:36], second) for each in (plane, *np.gradient(plane))]
    values = np.array(planes, float)[:, 1 : 1 + side, 3 : 3 + side].reshape(6, -1)
    values = values[:, np.isfinite(values).all(axis=0)]
    assert_allclose(out[0, 0], [values.shape[1], *values.mean(axis=1)], atol=1e-5)
    assert_allclose(out[0, 1:, 1:], np.cov(values, bias=True) * values.shape[1], atol=1e-4)


@given(st.floats(-30, 30), st.floats(-30, 30))
def test_a_shifted_window_equals_the_naive_reference(down, across):
    plane = np.random.default_rng(0).random((20, 25), np.float32)
    out = np.empty((12, 31), np.float32)
    _moments.fill_shifted(plane, down, across, out)
    rows, cols = np.floor(np.array([down, across]))[:, np.newaxis, np.newaxis] + np.indices(out.shape)
    is_inside = (rows >= 0) & (rows < 19) & (cols >= 0) & (cols < 24)
    expected = ndimage.affine_transform(plane, np.eye(2), (down, across), out.shape, order=1, mode="nearest")
    assert_allclose(out, np.where(is_inside, expected, np.nan), atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_small_change_moves_points_as_its_jacobians_say(model):
    random = np.random.default_rng(0)
    points = random.uniform(50, 300, (6, 2))
    frame = Frame.around(points)
    jacobians = frame.jacobians(points, model)
    step = random.normal(0, 0.01, jacobians.shape[2])
    assert_allclose(apply_matrix(frame.change(step, model), points) - points, jacobians @ step, atol=1e-5)


@given(st.integers(0, 1000))
def test_removing_spikes_equals_the_naive_reference(seed):
    plane = np.random.default_rng(seed).standard_cauchy((13, 21)).astype(np.float32)
    out = np.empty_like(plane)
    _spikes.remove_spikes(plane, out, 0, len(plane))
    ring = {"footprint": [[1, 1, 1], [1, 0, 1], [1, 1, 1]], "mode": "mirror"}
    low, high = ndimage.minimum_filter(plane, **ring), ndimage.maximum_filter(plane, **ring)
    clipped = plane.clip(low, high)
    assert_array_equal(out[:, 1:-1], np.where(np.abs(plane - clipped) > 4 * (high - low), clipped, plane)[:, 1:-1])


def test_the_variance_of_noise_is_measured():
    out = np.empty((16, 16), np.float32)
    _spikes.fill_noise_variances(
        np.random.default_rng(0).normal(5, 0.3, (128, 128)).astype("f4"), np.empty(128, "f4"), out
    )
    assert out.mean() == pytest.approx(0.09, rel=0.08)


@given(st.floats(0.5, 2), st.floats(0, 360), st.floats(-2e-3, 2e-3))
def test_an_overlap_has_the_area_of_its_pixels(scale, angle, tilt):
    matrix = similarity_transform(scale, angle, (60, 90), (50, 40)) @ [[1, 0, 0], [0, 1, 0], [tilt, 0, 1]]
    points = np.argwhere(np.ones((119, 149))) + 0.5
    expected = lie_inside(apply_matrix(matrix, points), (100, 110)).sum()
    assert _overlap.find_overlap(matrix, (120, 150), (100, 110)).area == pytest.approx(expected, rel=0.04)
