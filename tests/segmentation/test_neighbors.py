"""Which leaves of a quadtree touch."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import skimgfund as sg
from tests.strategies import images


def naive_neighbors(blocks):
    """Compare the sides of every two blocks."""
    starts = blocks[["row", "col"]].to_numpy()
    stops = starts + blocks[["height", "width"]].to_numpy()
    rows = []
    for a, b in itertools.permutations(range(len(blocks)), 2):
        gap, length = sorted(np.minimum(stops[a], stops[b]) - np.maximum(starts[a], starts[b]))
        if gap == 0 and length > 0:
            rows.append([a, b, length])
    return rows


def as_rows(table):
    return table[["block", "neighbor", "length"]].to_numpy().tolist()


@given(images(11, dtypes=[np.uint8]), st.sampled_from([0.0, 0.1, 0.3]), st.integers(1, 3))
def test_neighbours_share_a_stretch_of_border(image, threshold, min_size):
    segmenter = sg.QuadtreeSegmenter(threshold, 0.1, min_size=min_size)
    assert as_rows(segmenter.neighbors([image])) == naive_neighbors(segmenter.blocks([image]))


@pytest.mark.parametrize("segmenter", [sg.QuadtreeSegmenter(min_size=32), sg.QuadtreeSegmenter(0.1, min_size=32)])
def test_blocks_are_counted_afresh_in_each_image(segmenter):
    X = [data.coffee(), np.zeros((9, 9)), data.coins()]
    blocks, table = segmenter.blocks(X), segmenter.neighbors(X)
    assert set(table["image"]) == {0, 2}
    for number in (0, 2):
        assert as_rows(table[table["image"] == number]) == naive_neighbors(blocks[blocks["image"] == number])


def test_a_corner_is_not_enough():
    table = sg.QuadtreeSegmenter(0.1).neighbors([np.eye(2)])
    assert table.groupby("block")["neighbor"].agg(list).tolist() == [[1, 2], [0, 3], [0, 3], [1, 2]]
