"""Matrices, fits and warps against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import skimgfund as sg
from skimgfund._core import geometry
from tests.strategies import images, unit_scale

PERSPECTIVE = np.array([[0.9, -0.2, 4.3], [0.25, 1.0, -2.7], [2e-3, -1e-3, 1]])
EXAMPLES = {
    "homography": PERSPECTIVE,
    "affine": np.array([[1.4, 0.3, 5], [-0.1, 0.7, -8], [0, 0, 1]]),
    "similarity": geometry.similarity_transform(1.7, 130, (3, 4), (50, 60)),
    "translation": geometry.similarity_transform(target=(-3, 11)),
}


def positions(matrix, shape):
    return geometry.apply_matrix(matrix, np.argwhere(np.ones(shape))).T.reshape(2, *shape)


def test_a_similarity_turns_counter_clockwise_as_displayed_about_its_source():
    matrix = geometry.similarity_transform(2, 90, (10, 10), (0, 0))
    assert_allclose(geometry.apply_matrix(matrix, np.array([[10, 10], [10, 11]])), [[0, 0], [-2, 0]], atol=1e-12)


@pytest.mark.parametrize("model", geometry.MODELS)
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_fit_recovers_its_matrix_and_ignores_points_of_no_weight(model, offset):
    source = np.random.default_rng(0).random((12, 2)) * 100
    target = geometry.apply_matrix(EXAMPLES[model], source)
    spoilt = np.vstack([target[:-1], [900, 900]])
    matrix = geometry.fit_matrix(source + offset, spoilt + offset, model, weights=[1, 2, 3] * 3 + [1, 1, 0])
    assert_allclose(geometry.apply_matrix(matrix, source + offset), target + offset, atol=1e-7)


def test_fits_to_noisy_points_are_those_of_least_squares():
    source, target = np.random.default_rng(0).random((2, 5, 9, 2)) * 100
    affine = geometry.fit_matrix(source, target, "affine")
    similar = geometry.fit_matrix(source, target, "similarity")
    for k in range(5):
        assert_allclose(affine[k, :2].T, np.linalg.lstsq(np.c_[source[k], np.ones(9)], target[k])[0])
        factor, shift = np.linalg.lstsq(np.c_[source[k] @ [1, 1j], np.ones(9)], target[k] @ [1, 1j])[0]
        assert_allclose(similar[k, :2, [0, 2]], [[factor.real, factor.imag], [shift.real, shift.imag]])


@pytest.mark.parametrize(
    ("model", "points"),
    [
        ("translation", np.empty((0, 2))),
        ("similarity", [[0.1, 0.7]] * 3),
        ("similarity", [[0, 0], [1, np.nan]]),
        ("affine", [[k, 2 * k + 1] for k in range(6)]),
        ("homography", [[0, 0], [0, 1], [1, 0]]),
    ],
)
def test_points_that_determine_nothing_give_nan(model, points):
    assert np.isnan(geometry.fit_matrix(points, np.add(points, 1), model)).all()


@pytest.mark.parametrize(("name", "order"), [("nearest", 0), ("bilinear", 1)])
@given(image=images(), shape=st.sampled_from([(1, 1), (3, 300), (70, 13)]))
def test_a_perspective_warp_equals_the_naive_reference(name, order, image, shape):
    pixels = np.atleast_3d(unit_scale(image)).astype(np.float32)
    at = positions(PERSPECTIVE + 1.2345e-5, shape)
    expected = [ndimage.map_coordinates(plane, at, order=order, mode="nearest") for plane in pixels.transpose(2, 0, 1)]
    actual = geometry.warp(pixels, PERSPECTIVE + 1.2345e-5, shape, name, antialias=False)
    assert np.mean(np.abs(actual - np.stack(expected, axis=2)) > 1e-4) < 0.002  # "nearest" may round a tie either way


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(40, 50), (40, 50, 3), (2, 9, 3), (9, 2, 3), (1, 9), (9, 1)])
def test_integer_pixels_warp_as_floats_do(dtype, shape):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    assert_allclose(sg.warp_image(image, PERSPECTIVE), sg.warp_image(unit_scale(image), PERSPECTIVE), atol=1e-6)


def test_pixels_outside_get_the_fill_value_and_any_multiple_of_the_matrix_will_do():
    rows, cols = positions(PERSPECTIVE, (90, 300))
    inside = (np.abs(rows - 29.5) <= 30) & (np.abs(cols - 139.5) <= 140)
    assert_allclose(sg.warp_image(np.ones((60, 280)), -7 * PERSPECTIVE, (90, 300)), inside, atol=1e-6)
    assert_array_equal(np.isnan(sg.warp_image(np.ones((60, 280)), PERSPECTIVE, (90, 300), fill_value=np.nan)), ~inside)
    assert_allclose(sg.warp_image(np.ones((60, 280)), PERSPECTIVE, (90, 300), fill_value=None), 1, atol=1e-6)


@given(st.integers(0, 2**32 - 1))
def test_the_fill_follows_its_definition_on_both_sides_of_the_horizon(seed):
    matrix = np.random.default_rng(seed).normal(size=(3, 3)) * [[1, 1, 9], [1, 1, 9], [0.2, 0.2, 2]]
    rows, cols = positions(matrix, (20, 40))
    inside = (np.abs(rows - 5.5) <= 6) & (np.abs(cols - 7) <= 7.5)
    warped = geometry.warp(np.ones((12, 15, 3), np.float32), matrix, (20, 40), antialias=False, fill=0)
    assert_array_equal(warped, np.dstack([inside] * 3))


def test_a_pixel_on_the_very_edge_is_inside():
    half_on = [[1, 0, -1.5], [0, 1, -1.5], [0, 0, 1]]
    assert_array_equal(sg.warp_image(np.ones((3, 3)), half_on, (6, 6)), np.pad(np.ones((4, 4)), 1))


@pytest.mark.parametrize("shape", [(9, 300), (9, 300, 3), (9, 300, 2)])
def test_an_unmoved_image_keeps_its_values_exactly(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert_array_equal(sg.warp_image(image, np.eye(3)), image / np.float32(255))


def test_shrinking_by_a_whole_factor_is_a_triangle_filter():
    image = np.random.default_rng(0).random((60, 90))
    blurred = ndimage.correlate(image, np.outer([1, 2, 1], [1, 2, 3, 2, 1]) / 36, mode="nearest")
    assert_allclose(sg.warp_image(image, np.diag([2, 3, 1]), (30, 30)), blurred[::2, ::3], atol=1e-6)


@pytest.mark.parametrize("scale", [2, 3.3, 8, 19])
def test_fine_stripes_fade_to_grey_while_coarse_ones_stay_in_place(scale):
    matrix = geometry.similarity_transform(scale, 17, (14.5, 14.5), (450, 450))
    cols = np.indices((900, 900))[1]
    assert sg.warp_image(np.cos(0.9 * np.pi * cols), matrix, (30, 30)).std() < 0.05
    coarse = sg.warp_image(np.cos(0.3 * cols / scale), matrix, (30, 30))
    assert_allclose(coarse, np.cos(0.3 * positions(matrix, (30, 30))[1] / scale), atol=0.02)


def test_the_filter_follows_the_perspective():
    board = np.indices((1200, 600)).sum(axis=0) % 2 * 1.0
    floor = np.array([[0.25, 0, 0], [0, 0.25, 0], [-1 / 420, 0, 1]])
    view = sg.warp_image(board, floor, (380, 200), fill_value=None)
    assert view[:30].std() > 0.1 > 0.03 > view[345:375, 20:].std()


@pytest.mark.parametrize("name", geometry.INTERPOLATIONS)
@pytest.mark.parametrize("last_row", [[1, 0, -5], [1e-300, 0, 0], [1e30, -1e30, 1e-30]])
def test_the_horizon_reads_nothing_outside_the_image(name, last_row):
    image = np.random.default_rng(0).random((9, 11, 3))
    warped = sg.warp_image(image, [[1, 0, 0], [0, 1, 0], last_row], (12, 12), interpolation=name)
    assert (np.abs(warped - 0.5) < 0.8).all()


def test_patches_come_from_their_own_images_and_sources_are_checked():
    block = np.random.default_rng(0).random((3, 20, 20, 1), np.float32)
    matrices = geometry.similarity_transform(target=[(2, 3), (5, 1)])
    patches = geometry.warp_block(block, matrices, (4, 4), sources=np.array([2, 0]))
    assert_array_equal(patches, [block[2, 2:6, 3:7], block[0, 5:9, 1:5]])
    with pytest.raises(ValueError, match="not among"):
        geometry.warp_block(block, matrices, (4, 4), sources=np.array([3, 0]))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(np.eye(3)[None], "Take one"), (np.full((3, 3), np.nan), "could not match"), (np.zeros((3, 3)), "last row")],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        sg.warp_image(np.eye(5), matrix)
