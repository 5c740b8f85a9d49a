import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skimgfund._core.neighbors import METRICS, all_distances, build_index, extend_index, nearest


@pytest.fixture(autouse=True)
def bounds_in_use(monkeypatch):
    """Let searches as small as these rule rows out as large ones do. chi2 and intersection still measure them all."""
    monkeypatch.setattr("skimgfund._core.neighbors._SMALL_SEARCH", 0)


def naive_distances(queries, rows, metric):
    if metric in ("cosine", "euclidean"):
        return cdist(queries, rows, metric)
    a, b = queries[:, np.newaxis] / queries.sum(axis=1)[:, None, None], rows / rows.sum(axis=1)[:, None]
    if metric == "chi2":
        return ((a - b) ** 2 / (a + b)).sum(axis=2) / 2
    return (
        1 - np.minimum(a, b).sum(axis=2)
        if metric == "intersection"
        else np.sqrt(1 - np.sqrt(a * b).sum(axis=2).clip(0, 1))
    )


@pytest.mark.parametrize("metric", METRICS)
@given(
    n_rows=st.integers(1, 300),
    n_queries=st.integers(1, 9),
    width=st.integers(2, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    k=st.integers(1, 300),
)
def test_search_equals_the_naive_reference(metric, n_rows, n_queries, width, dtype, k):
    rows, queries = np.split(
        np.random.default_rng(k).random((n_rows + n_queries, width)).astype(dtype) ** 3 + 1e-6, [n_rows]
    )
    index, k = build_index(rows, metric), min(k, n_rows)
    everything = all_distances(index, queries, 2)
    assert_allclose(everything, naive_distances(queries.astype(float), rows.astype(float), metric), atol=2e-6)
    distances, positions = nearest(index, queries, k, 2)
    assert_array_equal(positions, everything.argsort(kind="stable")[:, :k])
    # Two kernels hold the sum, and the compiler may order each in its own way.
    assert_allclose(distances, np.take_along_axis(everything, positions, 1), rtol=1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_queries", [1, 30])
def test_ties_go_to_the_earlier_row_across_strips_and_tiles(metric, n_queries):
    patterns = np.random.default_rng(0).random((30, 800), np.float32)
    distances, positions = nearest(build_index(np.tile(patterns, (400, 1)), metric), patterns[:n_queries], 350, 3)
    assert not distances.any()
    assert_array_equal(positions, np.arange(n_queries)[:, np.newaxis] + 30 * np.arange(350))


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 1e3), (1e-25, 0), (1e25, 0)])
@pytest.mark.parametrize("n_queries", [1, 20])
def test_the_bounds_hold_where_float32_products_fail(scale, offset, n_queries):
    rows = (np.random.default_rng(0).standard_normal((2000, 24)) * scale + offset).astype(np.float32)
    positions = nearest(build_index(rows, "euclidean"), rows[-n_queries:], 5, 1)[1]
    assert_array_equal(positions, cdist(rows[-n_queries:], rows).argsort(kind="stable")[:, :5])


@pytest.mark.parametrize("width", [1, 7, 64, 1001])
def test_rows_closer_together_than_the_rounding_of_their_cosines_are_ranked_exactly(width):
    random = np.random.default_rng(width)
    rows = random.standard_normal(width) + 1e-4 * random.standard_normal((500, width))
    positions = nearest(build_index(rows, "euclidean"), rows[:37], 9, 2)[1]
    assert_array_equal(positions, cdist(rows[:37], rows).argsort(kind="stable")[:, :9])


@pytest.mark.parametrize("metric", ["cosine", "chi2", "intersection", "hellinger"])
def test_a_row_of_zeros_is_like_nothing_else(metric):
    rows = np.array([[1.0, 2], [0, 0]])
    assert_array_equal(all_distances(build_index(rows, metric), rows, 1), [[0, 1], [1, 0]])


@pytest.mark.parametrize("metric", ["cosine", "chi2"])
@pytest.mark.parametrize("n_queries", [1, 20])
def test_a_search_among_some_rows_finds_only_those(metric, n_queries):
    rows = np.random.default_rng(0).random((200, 9))
    among = np.arange(3, 200, 7)
    expected = naive_distances(rows[:n_queries], rows[among], metric)
    index = build_index(rows, metric)
    assert_allclose(all_distances(index, rows[:n_queries], 1, among=among), expected, atol=1e-12)
    assert_array_equal(nearest(index, rows[:n_queries], 5, 1, among=among)[1], among[expected.argsort()[:, :5]])


def test_copies_of_a_row_near_the_queries_fill_their_lists_in_order():
    random = np.random.default_rng(0)
    rows = random.random((600, 5)) + 3
    rows[::3] = 0
    queries = random.random((20, 5))
    positions = nearest(build_index(rows, "euclidean"), queries, 7, 1)[1]
    assert_array_equal(positions, np.tile(np.arange(0, 21, 3), (20, 1)))


def test_what_does_not_fit_the_index_never_reaches_a_kernel():
    rows = np.ones((10, 6))
    index = build_index(rows, "euclidean")
    for other in (np.ones((8, 2)), np.ones((1, 18)), np.ones((8, 6, 1))):
        with pytest.raises(ValueError, match="each fitted one has 6"):
            nearest(index, other, 1, 1)
        with pytest.raises(ValueError, match="each fitted one has 6"):
            all_distances(index, other, 1)
        with pytest.raises(ValueError, match="each fitted one has 6"):
            extend_index(index, other)
    with pytest.raises(ValueError, match="among the 10 rows"):
        all_distances(index, rows, 1, among=np.array([10]))
    with pytest.raises(ValueError, match="do not fit each other"):
        nearest(index | {"squares": np.ones(3)}, rows, 1, 1)


def test_two_indexes_grown_from_one_do_not_write_over_each_other():
    base = extend_index(build_index(np.zeros((40, 2)), "euclidean"), np.ones((1, 2)))
    first = extend_index(base, np.full((1, 2), 2.0))
    second = extend_index(base, np.full((1, 2), 3.0))
    assert [index["rows"][-1, 0] for index in (base, first, second)] == [1, 2, 3]
    assert np.shares_memory(base["rows"], first["rows"])
