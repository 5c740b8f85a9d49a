import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skimgfund._kernels.vectors import TILE, convert, flat, gather, load, shuffler, store, transpose_tile

BACKWARDS = shuffler([7, 6, 1, 0])


@numba.njit
def mixture(values, out):
    a, b = convert(load(values, 1, 4), out.dtype.type), convert(load(values, 5, 4), out.dtype.type)
    store(out, 2, BACKWARDS(min(a, b) * 3 - b, max(a, 100) + b))


@pytest.mark.parametrize(("source", "target"), [("u1", "u2"), ("i2", "i8"), ("u2", "f4"), ("f4", "f8"), ("f8", "i4")])
def test_vectors_compute_as_numpy_does(source, target):
    values, out = np.random.default_rng(0).integers(-200, 200, 9).astype(source), np.zeros(7, target)
    mixture(values, out)
    a, b = values[1:].astype(target).reshape(2, 4)
    expected = np.concatenate([np.minimum(a, b) * 3 - b, np.maximum(a, 100) + b])[[7, 6, 1, 0]]
    assert_array_equal(out, [0, 0, *expected, 0])


def test_words_are_gathered_from_any_byte():
    @numba.njit(boundscheck=True)
    def halves_of_high_bytes(values, starts, out):
        store(out, 0, convert(gather(values, load(starts, 0, 4), np.uint16) >> 8, np.float32) / 2)

    values, starts, out = np.arange(100, 120, dtype=np.uint8), np.array([7, 0, 18, 7], np.uint32), np.empty(4, "f4")
    halves_of_high_bytes(values, starts, out)
    assert_array_equal(out, values[starts + 1] / 2)
    with pytest.raises(IndexError):
        halves_of_high_bytes(values[:19], starts, out)


def test_a_tile_is_transposed_between_matrices_of_any_widths():
    source, target = np.arange(20.0 * 23).reshape(20, 23), np.zeros((17, 30))
    numba.njit(lambda a, b: transpose_tile(a, 2 * 23 + 3, b, 30 + 5))(source, target)
    assert_array_equal(target, np.pad(source[2 : 2 + TILE, 3 : 3 + TILE].T, ((1, 0), (5, 9))))


def test_a_flat_view_keeps_its_array_alive():
    view = numba.njit(lambda: flat(np.ones((300, 300), np.uint16), np.uint8))()
    assert_array_equal(view, np.ones(300 * 300, np.uint16).view(np.uint8))


def test_bounds_are_checked_when_asked():
    with pytest.raises(IndexError):
        numba.njit(lambda a: store(a, 0, load(a, 5, 4)), boundscheck=True)(np.zeros(8))
