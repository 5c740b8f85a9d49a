import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from skimgfund._core.extremes import PixelError, find_extremes

finite = {"allow_nan": False, "allow_infinity": False}


@given(
    arrays(
        st.sampled_from(["f2", "f4", "f8", "i4"]), array_shapes(min_dims=2, max_dims=2, max_side=70), elements=finite
    )
)
def test_extremes_equal_numpys(block):
    found = find_extremes(block)
    assert_array_equal(found.each, np.column_stack([block.min(axis=1), block.max(axis=1)]))
    assert (found.low, found.high) == (block.min(), block.max())


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 1_000_000, -1])
def test_what_is_not_finite_is_found_in_any_strip(value, position):
    block = np.ones((2, 2_000_000), np.float32)
    block[1, position] = value
    with pytest.raises(PixelError, match="NaN or infinity") as caught:
        find_extremes(block, 3)
    assert caught.value.index == 1
