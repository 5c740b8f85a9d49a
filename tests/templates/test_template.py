import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import skimgfund as sg
from skimgfund.templates._fourier import Fourier, fast_length
from tests.strategies import images, luma


def naive_match(image, template, center=True):
    windows = sliding_window_view(image.astype(float), template.shape)
    if center:
        windows, template = windows - windows[..., :1, :1], template - template.mean()
        windows = windows - windows.mean(axis=(2, 3), keepdims=True)
    lengths = np.sqrt((windows**2).sum(axis=(2, 3)) * (template**2).sum())
    return (windows * template).sum(axis=(2, 3)) / np.where(lengths > 0, lengths, np.inf)


@given(images(), st.integers(1, 24), st.integers(1, 24), st.booleans())
def test_scores_equal_the_naive_reference(image, height, width, center):
    template = np.random.default_rng(0).random((min(height, image.shape[0]), min(width, image.shape[1])))
    if template.size > 1 or not center:
        assert_allclose(
            sg.match_template(image, template, center=center), naive_match(luma(image), template, center), atol=1e-3
        )


SIDES = [7, 15]


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e12), (1e-30, 0), (1e100, 0)])
def test_offset_and_scale_cost_no_accuracy_across_tiles(scale, offset, side):
    image = np.random.default_rng(0).integers(0, 256, (400, 430)).astype(float)
    image[100:300, 120:400] = 17
    template = image[50 : 50 + side, 60 : 58 + side]
    scores = sg.match_template(image * scale + offset, template * scale + offset)
    assert_allclose(scores, naive_match(image, template), atol=1e-4)
    assert not scores[100 : 301 - side, 120 : 403 - side].any()
    assert np.abs(scores).max() <= 1


@pytest.mark.parametrize("side", SIDES)
def test_faint_detail_beside_strong_contrast_is_accurate(side):
    image = np.random.default_rng(0).integers(0, 2, (200, 300)).astype(np.uint16)
    image[:, 150:] += 65000
    template = image[20 : 20 + side, 30 : 30 + side]
    assert_allclose(sg.match_template(image, template), naive_match(image, template.astype(float)), atol=2e-3)


@pytest.mark.parametrize("side", SIDES)
def test_threads_change_nothing(side):
    image = np.random.default_rng(0).random((900, 800))
    assert_array_equal(
        sg.match_template(image, image[:side, :side], n_jobs=3), sg.match_template(image, image[:side, :side], n_jobs=1)
    )


def test_a_flat_or_oversized_template_is_refused():
    with pytest.raises(ValueError, match="flat"):
        sg.match_template(np.eye(9), np.full((3, 3), 0.1))
    with pytest.raises(ValueError, match="larger"):
        sg.match_template(np.eye(9), np.eye(10)[:3])


@given(images(), st.floats(1.05, 5))
def test_a_pyramid_shrinks_to_one_pixel_within_the_range_of_the_image(image, downscale):
    levels = sg.gaussian_pyramid(image, downscale)
    assert levels[0].shape == image.shape and levels[-1].shape[:2] == (1, 1)
    assert (np.diff([level.size for level in levels]) < 0).all()
    assert all(levels[0].min() - 1e-6 <= level.min() and level.max() <= levels[0].max() + 1e-6 for level in levels)


def test_a_pyramid_stays_centred_and_does_not_alias():
    cols = np.indices((64, 64))[1]
    assert_allclose(
        sg.gaussian_pyramid(cols / 64, n_levels=2)[-1][5, 2:-2], (2 * np.arange(2, 30) + 0.5) / 64, atol=1e-6
    )
    assert np.ptp(sg.gaussian_pyramid(np.cos(0.8 * np.pi * cols))[1][:, 2:-2]) < 0.2


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@given(st.tuples(st.integers(1, 70), st.integers(1, 70)), st.tuples(st.integers(1, 9), st.integers(1, 9)))
def test_correlation_by_fourier_equals_the_sums_of_products(dtype, tolerance, shape, pattern_shape):
    rng = np.random.default_rng(0)
    planes = rng.normal(size=(2, *shape))
    pattern = rng.normal(size=(2, *np.minimum(shape, pattern_shape)))
    expected = np.einsum("crxhw,chw->rx", sliding_window_view(planes, pattern.shape[1:], axis=(1, 2)), pattern)
    fourier = Fourier((fast_length(shape[0]), fast_length(shape[1])), dtype)
    products = fourier.correlate(fourier.spectra(planes), fourier.pattern_spectra(pattern), *expected.shape)
    assert_allclose(products[:, : expected.shape[1]], expected, atol=tolerance)


def test_a_fast_length_is_the_next_product_of_twos_and_threes():
    products = sorted(2**twos * 3**threes for twos in range(12) for threes in range(8))
    assert [fast_length(n) for n in range(1, 2000)] == [min(p for p in products if p >= n) for n in range(1, 2000)]
