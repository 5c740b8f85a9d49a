"""The manual's conversion of a handout's window and threshold gives the handout's corners."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

import skimgfund as sg

PAGE = (Path(__file__).parents[2] / "docs" / "course.md").read_text("utf-8")
# The filters as handouts write them, by how their rows in the page's table begin.
FILTERS = {
    "Sobel's": np.outer([1, 2, 1], [-1, 0, 1]),
    "Prewitt's": np.outer([1, 1, 1], [-1, 0, 1]),
    "The difference": np.array([[-1, 0, 1]]),
    "`np.gradient`": np.array([[-0.5, 0, 0.5]]),
}


def handout_response(image, derivative, width, window_sum):
    offsets = np.linspace(-3, 3, width)
    window = np.exp(-(offsets[:, np.newaxis] ** 2 + offsets**2) / 2)
    window *= window_sum / window.sum()
    across, down = (ndimage.correlate(image.astype(float), each) for each in (derivative, derivative.T))
    a, b, c = (ndimage.correlate(each, window) for each in (across**2, across * down, down**2))
    return a * c - b**2 - 0.04 * (a + c) ** 2


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(("width", "window_sum"), [(5, 1), (9, 14), (15, 1)])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (float, 1)])
def test_the_conversion_gives_the_same_response_and_corners(name, width, window_sum, dtype, white):
    gradient, gain = re.search(rf'\| {name}.* \| `"(\w+)"` \| (\d) \|', PAGE).groups()
    image = data.camera()[90:250, 180:340].astype(dtype)
    expected = handout_response(image, FILTERS[name], width, window_sum)
    threshold = expected.max() / 20
    factor = (float(gain) * white) ** 4 * window_sum**2
    harris = sg.HarrisCornerDetector(
        (width - 1) / 6, gradient=gradient, gradient_sigma=0, threshold=0, min_response=threshold / factor
    )
    inner = np.s_[width // 2 + 1 : -width // 2 - 1, width // 2 + 1 : -width // 2 - 1]
    assert_allclose(factor * harris.response([image])[0][inner], expected[inner], atol=1e-4 * expected.max())
    corners = (expected > threshold) & (expected == ndimage.maximum_filter(expected, 3))
    assert corners[inner].sum() > 5
    assert_array_equal(harris.predict([image])[0][inner], corners[inner])
