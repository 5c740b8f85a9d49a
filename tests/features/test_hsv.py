import colorsys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import skimgfund as sg
from tests.strategies import images, unit_scale

counts = st.sampled_from([1, 2, 3, 7, 8, 12, 30])


def naive_bin(pixel, white, bins):
    red, green, blue = (Fraction(int(value), white) for value in np.broadcast_to(pixel, 3))
    top = max(red, green, blue)
    chroma = top - min(red, green, blue)
    if chroma == 0:
        hue = 0
    elif top == red:
        hue = (green - blue) / chroma % 6
    else:
        hue = 2 + (blue - red) / chroma if top == green else 4 + (red - green) / chroma
    quantities = Fraction(hue) / 6, chroma / top if top else 0, top
    return tuple(min(int(value * count), count - 1) for value, count in zip(quantities, bins, strict=True))


def bin_of(pixel, bins):
    histogram = sg.HSVHistogramTransformer(bins).transform([np.array([[pixel]], np.uint8)])
    return np.unravel_index(histogram.argmax(), bins)


@given(
    images(12, dtypes=[np.uint8, np.uint16]),
    st.tuples(counts, counts, counts),
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
)
def test_counts_equal_exact_arithmetic(image, bins, grid):
    expected = np.zeros((*grid, *bins))
    for row, col in np.ndindex(image.shape[:2]):
        cell = row * grid[0] // image.shape[0], col * grid[1] // image.shape[1]
        expected[cell + naive_bin(image[row, col], np.iinfo(image.dtype).max, bins)] += 1
    assert_array_equal(sg.HSVHistogramTransformer(bins, norm=None, grid=grid).transform([image])[0], expected.ravel())


@pytest.mark.parametrize(
    "bins", [(12, 3, 8), (128, 128, 4), (17, 64, 128), (256, 1, 1), (1, 256, 1), (1, 1, 256), (255, 51, 5), (43, 7, 9)]
)
def test_every_uint8_colour_is_binned_exactly(bins):
    red, green, blue = np.indices((256, 256, 256), np.int32).reshape(3, 4096, 4096)
    top = np.maximum(np.maximum(red, green), blue)
    chroma = top - np.minimum(np.minimum(red, green), blue)
    around = np.where(
        top == red, green - blue, np.where(top == green, 2 * chroma + blue - red, 4 * chroma + red - green)
    )
    hue = around % np.maximum(6 * chroma, 1) * bins[0] // np.maximum(6 * chroma, 1)
    saturation = np.minimum(chroma * bins[1] // np.maximum(top, 1), bins[1] - 1)
    flat = (hue * bins[1] + saturation) * bins[2] + np.minimum(top * bins[2] // 255, bins[2] - 1)
    actual = sg.HSVHistogramTransformer(bins, norm=None).transform([np.dstack([red, green, blue]).astype(np.uint8)])
    assert_array_equal(actual[0], np.bincount(flat.ravel(), minlength=np.prod(bins)))


def test_floats_bin_as_their_uint8_source_and_at_their_own_edges():
    image = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    histogram = sg.HSVHistogramTransformer((12, 3, 5), norm=None)
    assert_array_equal(histogram.transform([image / 255]), histogram.transform([image]))
    edges = sg.HSVHistogramTransformer((1, 1, 8), norm=None).transform([np.arange(9)[np.newaxis] / 8])
    assert_array_equal(edges, [[1] * 7 + [2]])


def test_the_grays_fall_evenly():
    grays = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert_array_equal(sg.HSVHistogramTransformer((1, 1, 8), norm=None).transform([grays]), [[32] * 8])


@pytest.mark.parametrize(("pixel", "hue"), [((35, 30, 15), 1), ((0, 200, 50), 3), ((255, 0, 1), 7)])
def test_hues_on_the_edge_of_a_bin(pixel, hue):
    assert bin_of(pixel, (8, 1, 1))[0] == hue


def test_norms():
    image = np.array([[0, 0, 0, 255]], np.uint8)
    for norm, expected in {"l1": [0.75, 0.25], "l2": [3 / 10**0.5, 1 / 10**0.5], "hellinger": [0.75**0.5, 0.5]}.items():
        assert_allclose(sg.HSVHistogramTransformer((1, 1, 2), norm=norm).transform([image])[0], expected, rtol=1e-6)


def test_the_palette_holds_bin_centres_and_quantize_paints_with_it():
    histogram = sg.HSVHistogramTransformer((6, 2, 4), norm=None)
    assert_allclose(histogram.palette_[1 * 8 + 1 * 4 + 2], colorsys.hsv_to_rgb(1.5 / 6, 0.75, 2.5 / 4))
    image = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    painted = histogram.quantize([image])
    assert_array_equal(histogram.transform(painted), histogram.transform([image]))
    assert_allclose(painted[0, 3, 4], histogram.palette_.reshape(6, 2, 4, 3)[naive_bin(image[3, 4], 255, (6, 2, 4))])


@given(images(60))
def test_a_dominant_colour_is_the_mean_of_its_pixels(image):
    histogram = sg.HSVHistogramTransformer((3, 2, 2))
    painted, pixels = histogram.quantize([image])[0], np.atleast_3d(unit_scale(image))
    for row in histogram.dominant_colors([image]).itertuples():
        mean = pixels[np.isclose(painted, histogram.palette_[row.bin]).all(axis=2)].mean(axis=0)
        assert np.abs(list(bytes.fromhex(row.color[1:])) - 255 * mean).max() < 0.501


def test_dominant_colors_are_ranked_by_share():
    image = np.array([[[0, 0, 255]] * 3 + [[255, 0, 0]]], np.uint8)
    histogram = sg.HSVHistogramTransformer()
    table = histogram.dominant_colors([image[:, :1], image])
    assert table[["image", "rank", "share"]].to_numpy().tolist() == [[0, 1, 1], [1, 1, 0.75], [1, 2, 0.25]]
    assert table["color"].tolist() == ["#0000ff", "#0000ff", "#ff0000"]
    assert histogram.get_feature_names_out()[table["bin"][2]] == "h0_s2_v7"
