import numpy as np
import pandas as pd
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial import KDTree
from skimage import color, measure
from sklearn.model_selection import GridSearchCV

import skimgfund as sg
from skimgfund._core.noise import noise_level
from skimgfund.segmentation._scenes.working_copy import working_copy
from tests.segmentation import naive
from tests.strategies import images, luma, unit_scale
from tools import drawn_scenes

CLEAN = np.full((64, 64), 150, np.uint8)
CLEAN[32:48, 16:48], CLEAN[8:24, 40:56] = 100, 50
ORDERS = ["best", "largest", "smallest", "scan"]


def noisy(image, deviation=5, seed=0):
    return np.rint(image + np.random.default_rng(seed).normal(0, deviation, image.shape)).clip(0, 255).astype(np.uint8)


def discs(shape, centres, radius):
    """A label map in which each pixel of a disc goes to the nearest centre."""
    distances, nearest = KDTree(centres).query(np.moveaxis(np.indices(shape), 0, 2))
    return (nearest + 1) * (distances < radius)


def in_reading_order(labels):
    return pd.factorize(labels.ravel())[0].reshape(labels.shape) + 1


@pytest.mark.parametrize("image", [CLEAN, noisy(CLEAN)])
@pytest.mark.parametrize("options", [{"merge_threshold": 7.5 / 255}, {"merge_criterion": "variance"}, {}])
def test_the_textbook_example(image, options):
    segmenter = sg.QuadtreeSegmenter(split_threshold=7.5 / 255, **options)
    assert len(segmenter.blocks([image])) == 25
    assert_allclose(255 * segmenter.regions([image])["mean"], [150, 50, 100], atol=1)


@pytest.mark.parametrize(
    "image", [CLEAN, *(noisy(CLEAN, seed=seed) for seed in range(3)), noisy(CLEAN) * np.uint16(16)]
)
def test_the_default_finds_the_three_regions(image):
    assert_array_equal(sg.QuadtreeSegmenter().predict([image])[0], in_reading_order(CLEAN))


def test_default_boundaries_follow_a_curved_edge_in_a_large_image():
    disc = np.hypot(*(np.indices((700, 900)) - 333.3)) < 200
    labels = sg.QuadtreeSegmenter().predict([noisy(100 + 60 * disc, 10)])[0]
    assert labels.max() == 2
    assert np.count_nonzero((labels == 2) != disc) < 0.2 * 2 * np.pi * 200  # a fifth of a pixel along the outline


@pytest.mark.parametrize("side", [100, 300, 512, 1000])
def test_clean_black_and_white_shapes_leave_no_slivers(side):
    rows, cols = np.indices((side, side)) / side
    shapes = [
        np.hypot(rows - 0.49, cols - 0.49) < 0.29,
        (rows < 0.8) & (rows > 0.1 + 1.7 * abs(cols - 0.5)),
        (abs(rows - 0.507) < 0.303) & (abs(cols - 0.45) < 0.249),
    ]
    assert_array_equal(sg.QuadtreeSegmenter().predict([~shape for shape in shapes]).max(axis=(1, 2)), 2)


@pytest.mark.parametrize("shape", [(64, 64), (100, 300), (600, 900)])
def test_a_noiseless_ramp_of_9_grey_levels_is_one_region(shape):
    rows, cols = np.indices(shape)
    ramps = [np.rint(100 + 8 * place / place.max()).astype(np.uint8) for place in (rows, cols, rows + cols)]
    assert sg.QuadtreeSegmenter().predict([*ramps, ramps[0] / 255]).max() == 1


def test_a_mask_of_0_and_1_keeps_its_edges():
    assert sg.QuadtreeSegmenter().predict([(CLEAN == 100).astype(np.uint8)]).max() == 2


@pytest.mark.parametrize("side", [48, 256, 700])
@pytest.mark.parametrize("deviation", [0, 2, 20])
@pytest.mark.parametrize("shading", [0, 80])
def test_an_empty_ground_is_one_region(side, deviation, shading):
    rows, cols = np.indices((side, side)) / side
    image = noisy(90 + shading * np.hypot(rows - 0.2, cols - 0.3), deviation)
    assert sg.QuadtreeSegmenter().predict([image]).max() == 1


def test_gain_offset_and_polarity_do_not_matter():
    image, truth = drawn_scenes.objects(np.random.default_rng(3), 256)
    levels = np.rint(255 * image.mean(axis=2)).astype(np.uint8)
    first, *others = sg.QuadtreeSegmenter().predict([levels, 255 - levels, levels * np.uint16(16), levels / 2550 + 0.8])
    assert sg.metrics.object_f1_score(truth, first) > 0.8
    for labels in others:
        assert np.mean(labels == first) > 0.999


def test_a_hot_pixel_does_not_change_a_scene():
    image = skimage.data.camera()[::2, ::2].astype(np.uint16)
    expected = sg.QuadtreeSegmenter().predict([image])[0]
    image[5, 7] = 65535
    assert sg.metrics.segmentation_covering(expected, sg.QuadtreeSegmenter().predict([image])[0]) > 0.8


@pytest.mark.parametrize("split_touching", [False, True])
def test_the_coins_are_24_on_one_ground(split_touching):
    regions = sg.QuadtreeSegmenter(split_touching=split_touching).regions([skimage.data.coins()])
    assert (~regions["touches_border"]).sum() == 24


@pytest.mark.parametrize("thresholds", [(), (0, 0.001)])
def test_split_touching_cuts_round_objects_and_leaves_a_ring_and_a_border(thresholds):
    truth = discs((120, 200), [(40, 30), (40, 58), (66, 66)], 16)
    is_ring = abs(np.hypot(*(np.indices(truth.shape) - [[[60]], [[140]]])) - 35) < 7
    image = np.pad(230 - 100 * ((truth > 0) | is_ring), 12).astype(np.uint8)
    segmenter = sg.QuadtreeSegmenter(*thresholds, split_touching=True)
    assert segmenter.predict([image]).max() == 7  # the border, the ground, three discs, the ring and its hole
    check_partition(segmenter, image)


def test_label_maps_can_be_image_files(tmp_path):
    Image.fromarray(np.dstack([CLEAN == 50, CLEAN == 100, CLEAN == 150]) * np.uint8(255)).save(
        path := tmp_path / "mask.png"
    )
    for truth in (str(path), [path, Image.fromarray(CLEAN)]):
        assert sg.QuadtreeSegmenter().score([CLEAN], [truth]) == 1


@pytest.mark.parametrize("size", [1, 3])
def test_the_default_tells_textures_of_one_mean_apart(size):
    cols = np.indices((128, 128))[1]
    grain = np.kron(np.random.default_rng(1).normal(0, 40, cols.shape), np.ones((size, size)))[:128, :128]
    labels = sg.QuadtreeSegmenter().predict([noisy(128 + grain * (cols >= 64), 2)])[0]
    assert np.mean((labels == 1) == (cols < 64)) > 0.95 and labels.max() < 6


@pytest.mark.parametrize("side", [128, 256])
@pytest.mark.parametrize(("down", "across"), [(1.5, 0), (0, 1), (0.8, 0.8)])
def test_stripes_are_one_surface(side, down, across):
    rows, cols = np.indices((side, side))
    is_plain = cols < side // 2
    image = noisy(np.where(is_plain, 128, 128 + 60 * np.sin(rows * down + cols * across)), 2)
    labels = sg.QuadtreeSegmenter().predict([image])[0]
    assert np.mean((labels == 1) == is_plain) > 0.95 and labels.max() <= 6


@pytest.mark.parametrize("criterion", naive.SPLIT_MEASURES)
@given(image=images(), threshold=st.sampled_from([0, 0.213, 0.287, 0.477]), min_size=st.integers(1, 4))
def test_leaves_equal_the_naive_reference_and_a_callable_gives_the_same(criterion, image, threshold, min_size):
    rule = naive.SPLIT_MEASURES[criterion]
    expected = naive.leaves(np.atleast_3d(unit_scale(image)), rule, threshold, min_size)
    for form in (
        criterion,
        lambda block: rule(np.atleast_3d(block)),
        lambda block: rule(np.atleast_3d(block)) > threshold,
    ):
        segmenter = sg.QuadtreeSegmenter(threshold, split_criterion=form, min_size=min_size, merge=False)
        assert_array_equal(segmenter.blocks([image])[["row", "col", "height", "width", "depth"]], expected)


@pytest.mark.parametrize("criterion", ["variance", "mean", "boundary"])
@pytest.mark.parametrize("order", ORDERS)
@settings(max_examples=8)
@given(image=images(7, dtypes=[np.float32]), threshold=st.sampled_from([0.1, 0.2, 0.3]))
def test_merging_equals_the_naive_reference(criterion, order, image, threshold):
    leaves = sg.QuadtreeSegmenter(0.15, merge=False).predict([image])[0]
    expected = naive.merged(np.atleast_3d(unit_scale(image)), leaves, criterion, order, threshold)
    segmenter = sg.QuadtreeSegmenter(0.15, threshold, merge_criterion=criterion, merge_order=order)
    assert_array_equal(segmenter.predict([image])[0], in_reading_order(expected))


@pytest.mark.parametrize("order", ORDERS)
def test_a_merge_callable_goes_through_the_same_algorithm(order):
    def gap(a, b):
        return np.sqrt(np.mean((a.mean - b.mean) ** 2))

    image = np.random.default_rng(0).random((20, 24, 3))
    built_in, called = (
        sg.QuadtreeSegmenter(0.1, 0.2, merge_criterion=form, merge_order=order) for form in ("mean", gap)
    )
    assert_array_equal(called.predict([image]), built_in.predict([image]))
    assert sg.QuadtreeSegmenter(0, merge_criterion=lambda a, b: gap(a, b) == 0).predict([CLEAN]).max() == 3


@pytest.mark.parametrize("order", ORDERS)
def test_no_pair_is_left_to_merge_when_regions_have_very_many_neighbours(order):
    image = np.random.default_rng(0).normal(0.5, 0.05, (400, 400)).astype(np.float32)
    segmenter = sg.QuadtreeSegmenter(0, 0.04, merge_order=order)
    labels, table = segmenter.predict([image])[0] - 1, segmenter.regions([image])
    area, mean, variance = table[["area", "mean", "variance"]].to_numpy().T
    assert variance.max() <= 0.04**2 * (1 + 1e-6)
    for a, b in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        a, b = a[a != b], b[a != b]
        share = area[a] / (area[a] + area[b])
        union = share * variance[a] + (1 - share) * variance[b] + share * (1 - share) * (mean[a] - mean[b]) ** 2
        assert union.min() > 0.04**2 * (1 - 1e-6)


def check_partition(segmenter, image):
    labels, blocks, regions = segmenter.predict([image])[0], segmenter.blocks([image]), segmenter.regions([image])
    cover, gray = np.zeros(labels.shape, int), luma(image)
    for row, col, height, width, mean in blocks[["row", "col", "height", "width", "mean"]].itertuples(index=False):
        cover[row : row + height, col : col + width] += 1
        assert abs(mean - gray[row : row + height, col : col + width].mean()) < 1e-6
    assert (cover == 1).all() and (blocks["height"] * blocks["width"]).sum() == labels.size
    assert_array_equal(measure.label(labels, connectivity=1), labels)
    painted = segmenter.transform([image])[0]
    for ours, theirs in zip(regions.itertuples(), measure.regionprops(labels), strict=True):
        pixels = np.atleast_3d(unit_scale(image))[labels == ours.region]
        assert (ours.region, ours.area) == (theirs.label, theirs.area)
        assert (ours.row, ours.col, ours.row + ours.height, ours.col + ours.width) == theirs.bbox
        expected = [*theirs.centroid, pixels.var(axis=0).mean(), *np.broadcast_to(pixels.mean(axis=0), 3)]
        assert_allclose(
            [ours.centroid_row, ours.centroid_col, ours.variance, ours.red, ours.green, ours.blue], expected, atol=1e-6
        )
        assert_allclose([ours.perimeter, ours.eccentricity], [theirs.perimeter, theirs.eccentricity], atol=1e-6)
        assert theirs.eccentricity < 1e-3 or abs(np.sin(ours.orientation - theirs.orientation)) < 1e-6
        assert ours.touches_border == (0 in theirs.bbox[:2] or any(np.equal(theirs.bbox[2:], labels.shape)))
        assert_allclose(painted[tuple(theirs.coords[0])], pixels.mean(axis=0).squeeze(), atol=1e-6)


SETTINGS = [
    {},
    {"split_touching": True},
    {"refine": False},
    {"n_regions": 5},
    {"split_threshold": 0.2},
    {"split_criterion": "edge", "merge_criterion": "boundary"},
]


@pytest.mark.parametrize("options", SETTINGS)
@settings(max_examples=15)
@given(image=images())
def test_tiny_images_are_partitioned_soundly(options, image):
    check_partition(sg.QuadtreeSegmenter(**options), image)


@pytest.mark.parametrize("options", [{}, {"split_threshold": 0.15, "merge_threshold": 0.1, "min_size": 3}])
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (321, 481), (2, 70_000)])
def test_odd_shapes_are_partitioned_soundly(options, shape):
    rows, cols = np.indices(shape)
    image = np.dstack([(rows // 47 * 3 + cols * 7 // shape[1]) % 4 * 60, rows % 200, cols * 200 // shape[1]])
    check_partition(sg.QuadtreeSegmenter(**options), noisy(image, 8))


@pytest.mark.parametrize("criterion", ["auto", "variance"])
@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_merging_stops_at_n_regions(criterion, count):
    image = noisy(np.kron(np.random.default_rng(0).integers(0, 256, (5, 5)), np.ones((13, 13))))
    assert (
        sg.QuadtreeSegmenter(n_regions=count, merge_criterion=criterion, merge_order="scan").predict([image]).max()
        == count
    )


@settings(max_examples=10)
@given(image=images(9), min_size=st.integers(1, 3))
def test_the_tree_links_each_block_to_its_parent_and_ends_in_the_leaves(image, min_size):
    segmenter = sg.QuadtreeSegmenter(0.2, min_size=min_size)
    tree = segmenter.tree([image])
    assert_array_equal(tree["node"], range(len(tree)))
    assert tuple(tree.loc[0, ["parent", "depth", "height", "width"]]) == (-1, 0, *image.shape[:2])
    for node in tree.itertuples():
        pixels = np.atleast_3d(unit_scale(image))[node.row : node.row + node.height, node.col : node.col + node.width]
        assert_allclose([node.red, node.variance], [pixels[..., 0].mean(), naive.deviation(pixels) ** 2], atol=1e-6)
        children = tree[tree["parent"] == node.node]
        assert node.is_leaf == children.empty
        if not node.is_leaf:
            assert (children["height"] * children["width"]).sum() == node.height * node.width
            assert tuple(children.iloc[0][["row", "col", "depth"]]) == (node.row, node.col, node.depth + 1)
    place = ["row", "col", "height", "width", "depth"]
    assert sorted(tree[tree["is_leaf"]][place].to_numpy().tolist()) == sorted(
        segmenter.blocks([image])[place].to_numpy().tolist()
    )


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"split_threshold": 7, "merge_threshold": 7}, "split_threshold"),
        ({"merge_threshold": 1.0}, "merge_threshold"),
        ({"split_threshold": 0.5}, "split_threshold"),
        ({"split_threshold": 20, "split_criterion": "range"}, "split_threshold"),
        ({"merge_threshold": 1, "merge_criterion": "mean"}, "merge_threshold"),
    ],
)
def test_a_threshold_that_nothing_can_reach_is_refused(options, name):
    for call in (sg.QuadtreeSegmenter(**options).fit, sg.QuadtreeSegmenter(**options).predict):
        with pytest.raises(ValueError, match=rf"^{name} must be under .* 7 / 255"):
            call([CLEAN])


def test_thresholds_that_can_be_reached_are_accepted():
    halves = np.repeat([[0.0, 1.0]], 2, axis=0)
    for segmenter in (
        sg.QuadtreeSegmenter(0.49, 0.49),
        sg.QuadtreeSegmenter(0.9, 0.9, split_criterion="range", merge_criterion="mean"),
        sg.QuadtreeSegmenter(7, 0.1, split_criterion=lambda pixels: 255 * pixels.std()),
    ):
        assert segmenter.predict([halves]).max() == 2
    assert sg.QuadtreeSegmenter(merge_threshold=2, merge_criterion="perceptual").predict([CLEAN]).max() == 3


def test_the_working_copy_is_the_area_average_with_the_chroma_of_cielab():
    small = np.random.default_rng(0).integers(0, 256, (128, 512, 3), np.uint8)
    copy = working_copy(small.repeat(2, axis=0).repeat(2, axis=1))
    assert_allclose(copy.pixels, small / 255, atol=1e-6)
    assert_allclose(copy.lab[..., 0], luma(small), atol=1e-6)
    assert_allclose(copy.lab[..., 1:], color.rgb2lab(small)[..., 1:] / 100, atol=5e-4)
    uneven = np.random.default_rng(0).random((300, 450, 1), np.float32)
    assert working_copy(uneven).pixels.mean() == pytest.approx(uneven.mean(), abs=1e-5)


@pytest.mark.parametrize("shape", [(60, 70, 3), (500, 400, 1)])
def test_the_noise_level_ignores_shading_and_edges(shape):
    rows = np.indices(shape)[0] / shape[0]
    assert 255 * noise_level(noisy(60 + 50 * rows + 80 * (rows > 0.4), 6)) == pytest.approx(6, rel=0.06)


def test_the_label_free_score_is_variance_explained_less_boundary():
    assert sg.QuadtreeSegmenter().score([CLEAN]) == pytest.approx(1 - 0.027 * (96 + 64) / 64)
    assert sg.QuadtreeSegmenter(n_regions=1).score([CLEAN]) == pytest.approx(0)
    assert sg.QuadtreeSegmenter().score([np.zeros((9, 9))]) == 0


def test_the_example_outlines_the_flower(run_example):
    found = run_example("segment_image")
    orange = found["regions"].query("red > 0.6 and blue < 0.45")
    assert 0.15 < orange["area"].sum() / found["regions"]["area"].sum() < 0.3
    assert found["search"].best_params_["n_regions"] in (3, 10)


def test_grid_search_recovers_three_regions_without_labels():
    X = [noisy(CLEAN, seed=seed) for seed in (0, 2)]
    thresholds = np.array([0, 2, 7.5, 100]) / 255
    search = GridSearchCV(sg.QuadtreeSegmenter(), {"split_threshold": thresholds, "merge_threshold": thresholds}, cv=2)
    assert_array_equal(search.fit(X).predict(X).max(axis=(1, 2)), [3, 3])
    search = GridSearchCV(sg.QuadtreeSegmenter(0.01), {"n_regions": [1, 2, 3, 4, 50]}, cv=2)
    assert search.fit(X).best_params_ == {"n_regions": 3}


def test_score_uses_label_maps_and_ignores_class_labels():
    segmenter, one_region = sg.QuadtreeSegmenter(), np.zeros_like(CLEAN)
    assert segmenter.score([CLEAN], [CLEAN]) == 1
    assert segmenter.score([CLEAN], [[CLEAN, one_region]]) == pytest.approx((1 + (CLEAN == 150).mean()) / 2)
    assert segmenter.score([CLEAN], ["cat"]) == segmenter.score([CLEAN]) > 0
    with pytest.raises(ValueError, match=r"Image 0: .*one shape"):
        segmenter.score([CLEAN], [CLEAN[1:]])
