import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

import skimgfund as sg
from tests.kernels.test_filters import naive_channels
from tests.strategies import images, luma


@given(images(), st.tuples(st.integers(1, 6), st.integers(1, 6)))
def test_features_equal_the_naive_reference(image, grid):
    channels = naive_channels(luma(image), grid, 9, False)
    totals = channels.sum(axis=2)
    divisors = ndimage.correlate(totals, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest") + 0.2 * totals.mean()
    features = sg.GradientHistogramTransformer(grid=grid).transform([image])[0]
    assert_allclose(features**2, (channels / (divisors[..., np.newaxis] + 1e-30)).ravel(), atol=2e-3)


def test_brightness_and_contrast_change_nothing():
    image, histogram = np.random.default_rng(0).random((40, 48)), sg.GradientHistogramTransformer(sigma=1)
    assert_allclose(histogram.transform([1e-3 * image + 1e6]), histogram.transform([image]), atol=1e-3)


def test_cell_size_needs_images_of_about_one_size():
    histogram = sg.GradientHistogramTransformer(cell_size=8).fit([np.ones((32, 40))])
    assert histogram.transform([np.ones((33, 39))]).shape == (1, len(histogram.get_feature_names_out())) == (1, 180)
    with pytest.raises(ValueError, match=r"Image 1: .*grid"):
        histogram.transform([np.ones((32, 40)), np.ones((40, 32))])
    with pytest.raises(ValueError, match="not both"):
        sg.GradientHistogramTransformer(cell_size=8, grid=(2, 2)).transform([np.ones((8, 8))])


@given(images())
def test_each_part_of_the_search_features_has_its_weight(image):
    row = sg.ColorTextureTransformer(color=2, texture=3, layout=0).transform([image])[0]
    assert_allclose([np.linalg.norm(part) for part in np.split(row, [576, 624])], [2, 3, 0], atol=1e-5)
