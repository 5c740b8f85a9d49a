"""The bin of each pixel, and the fullest bins."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import skimgfund as sg
from tests.features.test_hsv import counts, naive_bin
from tests.strategies import images


def naive_map(image, bins):
    white = np.iinfo(image.dtype).max
    return np.array([[np.ravel_multi_index(naive_bin(pixel, white, bins), bins) for pixel in row] for row in image])


@given(images(12, dtypes=[np.uint8, np.uint16]), st.tuples(counts, counts, counts))
def test_each_pixel_gets_the_bin_of_exact_arithmetic(image, bins):
    histogram = sg.HSVHistogramTransformer(bins, value_range=(0, np.iinfo(image.dtype).max))
    assert_array_equal(histogram.bin_maps([image])[0], naive_map(image, bins))


def test_maps_agree_with_the_histogram_and_the_palette():
    X = np.random.default_rng(0).integers(0, 256, (3, 20, 30, 3), np.uint8)
    histogram = sg.HSVHistogramTransformer(norm=None)
    maps = histogram.bin_maps(X)
    assert (maps.shape, maps.dtype) == ((3, 20, 30), np.int32)
    assert_array_equal([np.bincount(each.ravel(), minlength=288) for each in maps], histogram.transform(X))
    assert_allclose(histogram.palette_[maps], histogram.quantize(X), rtol=1e-6)
    assert_array_equal(histogram.bin_maps(pd.Series({"a": X[0], "b": X[1, :5]}))["b"], maps[1, :5])


def test_a_transparent_pixel_is_in_no_bin():
    icon = Image.fromarray(np.array([[[0, 0, 255, 255], [0, 0, 255, 127], [255, 0, 0, 128]]], np.uint8))
    assert sg.HSVHistogramTransformer((3, 1, 1)).bin_maps([icon]).tolist() == [[[2, -1, 0]]]


@given(images(12, dtypes=[np.uint8]), st.integers(1, 9))
def test_without_merging_the_colours_are_the_fullest_bins(image, n_colors):
    bins = naive_map(image, (12, 3, 8))
    fullest = sorted(Counter(bins.ravel()).items(), key=lambda item: (-item[1], item[0]))[:n_colors]
    table = sg.HSVHistogramTransformer().dominant_colors([image], n_colors, merge=False)
    assert table["bin"].tolist() == [number for number, _ in fullest]
    assert_allclose(table["share"], [count / bins.size for _, count in fullest])
    for number, color in zip(table["bin"], table["color"], strict=True):
        assert np.abs(list(bytes.fromhex(color[1:])) - image[bins == number].mean(axis=0)).max() < 0.501


def test_two_reds_across_the_end_of_the_hue_axis_are_one_colour_and_two_bins():
    image = np.array([[[200, 2, 0], [200, 0, 2], [200, 0, 2], [200, 0, 2]]], np.uint8)
    histogram = sg.HSVHistogramTransformer()
    assert histogram.dominant_colors([image])["share"].tolist() == [1]
    assert histogram.dominant_colors([image], merge=False)["share"].tolist() == [0.75, 0.25]
    assert [bar.get_width() for bar in sg.plot.dominant_colors(image, merge=False).patches] == [75, 25]
    with pytest.raises(ValueError, match="merge"):
        histogram.dominant_colors([image], merge="no")
