"""The corner responses against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import skimgfund as sg
from tests.strategies import images, luma

ACROSS = {"central": [0, 1, 0], "prewitt": [1 / 3] * 3, "sobel": [0.25, 0.5, 0.25]}


def naive_tensor(gray, sigma, gradient, gradient_sigma):
    gray = ndimage.gaussian_filter(gray, gradient_sigma, truncate=3)
    operator = np.outer(ACROSS[gradient], [-0.5, 0, 0.5])
    d_col, d_row = ndimage.correlate(gray, operator), ndimage.correlate(gray, operator.T)
    entries = [ndimage.gaussian_filter(a * b, sigma, truncate=3) for a in (d_col, d_row) for b in (d_col, d_row)]
    return np.stack(entries, axis=2).reshape(*gray.shape, 2, 2)


@given(images(), st.floats(0.1, 9), st.sampled_from(list(ACROSS)), st.sampled_from([0, 0.6, 2.0]))
def test_both_measures_equal_the_naive_reference(image, sigma, gradient, gradient_sigma):
    tensor = naive_tensor(luma(image), sigma, gradient, gradient_sigma)
    trace = np.trace(tensor, axis1=2, axis2=3)
    detector = sg.HarrisCornerDetector(sigma, k=0.06, gradient=gradient, gradient_sigma=gradient_sigma)
    assert_allclose(
        detector.response([image])[0], np.linalg.det(tensor) - 0.06 * trace**2, atol=1e-4 * trace.max() ** 2 + 1e-14
    )
    smallest = detector.set_params(measure="shi_tomasi").response([image])[0]
    assert_allclose(smallest, np.linalg.eigvalsh(tensor)[..., 0], atol=1e-4 * trace.max() + 1e-9)


def naive_moravec(image, size):
    margin = size // 2 + 1
    padded = np.pad(luma(image), margin, mode="symmetric")
    shifts = [shift for shift in np.argwhere(np.ones((3, 3))) - 1 if shift.any()]
    sums = [ndimage.uniform_filter((np.roll(padded, shift, (0, 1)) - padded) ** 2, size) * size**2 for shift in shifts]
    return np.min(sums, axis=0)[margin:-margin, margin:-margin]


@given(images(), st.sampled_from([1, 3, 5, 31]))
def test_moravec_equals_the_naive_reference(image, size):
    assert_allclose(
        sg.MoravecCornerDetector(size).response([image])[0], naive_moravec(image, size), rtol=1e-4, atol=1e-6
    )


def test_moravec_is_right_across_bands_and_strips():
    image = np.random.default_rng(0).random((403, 350))
    actual = sg.MoravecCornerDetector(5, n_jobs=3).response([image])[0]
    assert_allclose(actual, naive_moravec(image, 5), rtol=1e-4, atol=1e-6)


def test_moravec_on_a_dot_a_corner_and_an_edge():
    dot, square = np.zeros((2, 20, 20), int)
    dot[8, 8] = square[5:15, 5:15] = 1
    responses = sg.MoravecCornerDetector().response([dot, square])
    assert (responses[0, 8, 8], responses[1, 5, 5], responses[1, 5, 10]) == (2, 2, 0)


@pytest.mark.parametrize(
    "detector", [sg.HarrisCornerDetector(1, threshold=0.05), sg.MoravecCornerDetector(threshold=0.3)]
)
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_peaks_across_bands_are_the_maxima_of_the_whole_response(detector, n_jobs):
    image = np.random.default_rng(0).random((701, 640))
    response = detector.set_params(n_jobs=n_jobs).response([image])[0]
    is_peak = np.pad((response == ndimage.maximum_filter(response, 3))[1:-1, 1:-1], 1)
    expected = np.unique(response[is_peak & (response >= detector.threshold * response[is_peak].max())])
    found = detector.detect([image])["response"].to_numpy()
    assert_array_equal(found, np.sort(found)[::-1])
    assert set(expected) <= set(found)
    assert len(set(found) - set(expected)) < 0.002 * len(found)  # near ties count as maxima too


@pytest.mark.parametrize("method", ["dog", "log"])
def test_the_blob_response_is_the_normalised_laplacian(method):
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 70)), 1.5)
    expected = np.abs(4 * ndimage.gaussian_laplace(image, 2, truncate=6))
    actual = sg.BlobDetector(method, min_sigma=2, max_sigma=2).response([image])[0]
    assert_allclose(actual, expected, atol=0.02 * expected.max())
