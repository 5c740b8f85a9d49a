import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data as samples

import skimgfund as sg
from skimgfund._core.geometry import corners_of, similarity_transform
from skimgfund.registration._stitching import adjustment, layout, links, similarity
from tests.registration.scenes import corner_error, shift, sparse_nuclei, star_field

TISSUE = samples.immunohistochemistry()
PHOTO = samples.coffee()


def shuffled_tiles(scene, count, side, overlap):
    corners = np.random.default_rng(0).permutation(np.argwhere(np.ones((count, count)))) * (side - overlap)
    return [scene[top : top + side, left : left + side] for top, left in corners], corners


def test_tiles_in_any_order_give_the_scene_and_only_neighbours_are_tried(monkeypatch):
    tried = []
    best_fit = links.best_fit
    monkeypatch.setattr(links, "best_fit", lambda *arguments: tried.append(1) or best_fit(*arguments))
    tiles, corners = shuffled_tiles(TISSUE, 4, 140, 20)
    mosaic = sg.stitch_images(tiles)
    assert_allclose(mosaic.matrices, [shift(*-corner) for corner in corners], atol=0.05)
    assert np.abs(mosaic.image - TISSUE[:500, :500] / 255).mean() < 0.003
    assert len(tried) < 4 * len(tiles)
    assert set(corners[mosaic.reference]) <= {120, 240}


def test_a_lens_that_distorts_does_not_bend_a_grid():
    offsets = np.indices((140, 140)) - 69.5
    seen = offsets * (1 + 0.01 * (offsets**2).sum(axis=0) / (2 * 69.5**2)) + 72
    _, corners = shuffled_tiles(TISSUE, 4, 140, 20)
    tiles = [ndimage.map_coordinates(TISSUE[..., 2], seen + corner[:, np.newaxis, np.newaxis]) for corner in corners]
    matrices = sg.stitch_images(tiles).matrices
    assert_allclose(matrices[:, :, :2], [np.eye(3, 2)] * 16, atol=1e-9)
    assert_allclose(matrices[:, :2, 2], -corners, atol=3)


def test_tiles_of_stars_are_joined():
    tiles, corners = shuffled_tiles(star_field(np.eye(3), count=500), 2, 220, 40)
    assert_allclose(sg.stitch_images(tiles, "translation").matrices[:, :2, 2], -corners, atol=0.05)


def test_turned_views_are_joined():
    truth = similarity_transform(1.2, 70, (150, 150), (200, 380))
    mosaic = sg.stitch_images([PHOTO[:, :400], sg.warp_image(PHOTO, truth, (260, 260))])
    assert corner_error(mosaic.matrices[0] @ np.linalg.inv(mosaic.matrices[1]), truth, (260, 260)) < 0.3


def test_exposure_is_evened_out_in_every_band_unless_that_is_turned_off():
    bands = np.dstack([TISSUE, TISSUE[..., :2]])[:200, :400] + np.float32(10)
    gains = np.array([1.5, 1.2, 1, 0.7, 2], np.float32)
    X = [bands[:, :240], gains * bands[:, 160:]]
    assert_allclose(sg.stitch_images(X).image, np.sqrt(gains) * bands, rtol=0.03)
    as_measured = sg.stitch_images(X, even_exposure=False).image
    assert_allclose(as_measured[:, :155], X[0][:, :155], atol=0.5)
    assert_allclose(as_measured[:, 245:], X[1][:, 85:], atol=1)
    assert np.abs(np.diff(np.mean(as_measured / bands, axis=0), axis=0)).max() < 0.1


def test_brightening_a_dark_shot_burns_out_no_highlight():
    scene = PHOTO[..., 1] / 255
    scene[:, 200:] *= 0.5
    mosaic = sg.stitch_images([np.uint8(255 * part) for part in (scene[:, :400], 2 * scene[:, 250:])])
    assert_allclose(mosaic.image[scene < 0.4], np.sqrt(2) * scene[scene < 0.4], atol=0.03)
    assert np.mean(mosaic.image == 1) < 0.1 * np.mean(np.sqrt(2) * scene > 1)


def test_a_thing_that_moved_is_whole_or_absent():
    left, right = TISSUE[:300, :330].copy(), TISSUE[:300, 170:].copy()
    left[120:170, 225:275] = 0
    mosaic = sg.stitch_images([left, right]).image
    errors = np.abs(mosaic - TISSUE[:300] / 255)
    assert mosaic[120:170, 225:275].max() < 0.05 or errors.max() < 0.05
    errors[120:170, 225:275] = 0
    assert errors.max() < 0.05


def test_an_image_that_fits_nowhere_is_named_and_grey_joins_colour():
    X = [samples.coins(), PHOTO[:200, :300], PHOTO[100:300, 200:500, 1], np.zeros((3, 3))]
    with pytest.warns(UserWarning, match=r"2 of 4 images fit nowhere.*: 0, 3\."):
        mosaic = sg.stitch_images(X, "translation", fill_value=np.nan)
    assert_array_equal(np.isnan(mosaic.matrices).all(axis=(1, 2)), [True, False, False, True])
    assert mosaic.image.shape == (300, 500, 3)
    assert np.isnan(mosaic.image[201:, :199]).all() and np.isfinite(mosaic.image[:199, :299]).all()


def test_one_image_is_its_own_mosaic_and_bad_input_is_refused():
    assert_allclose(sg.stitch_images([PHOTO]).image, PHOTO / 255, atol=1e-6)
    with pytest.raises(ValueError, match="number of channels"):
        sg.stitch_images([PHOTO, PHOTO[..., :2]])
    with pytest.raises(ValueError, match=r"^model must be"):
        sg.stitch_images([PHOTO], "cylinder")


def test_a_series_that_leaves_its_first_frame_is_followed():
    drift = np.arange(14)[:, np.newaxis] * (11.3, 25.7)
    noise = np.random.default_rng(0).normal(0, 0.03, (14, 128, 128, 3))
    frames = [sg.warp_image(TISSUE, shift(*place), (128, 128), interpolation="bicubic") for place in drift] + noise
    matrices = sg.stitch_images(frames, "translation").matrices
    assert_allclose((matrices @ np.linalg.inv(matrices[0]))[:, :2, 2], -drift, atol=0.15)


def sweep(angles):
    """Views of 60 degrees from a camera that turns inside a cylinder."""
    wall = np.hstack([TISSUE[:300, :, 0], samples.gravel()[:300], samples.grass()[:300]])
    rows, cols = np.indices((160, 200)) - np.array([79.5, 99.5])[:, np.newaxis, np.newaxis]
    focal = 173
    places = [[150 + focal * rows / np.hypot(cols, focal), 150 + focal * (np.arctan(cols / focal) + a)] for a in angles]
    return [ndimage.map_coordinates(wall, place, order=1) for place in places]


def test_a_sweep_gets_its_middle_as_the_reference_and_one_too_wide_is_refused():
    views = sweep(np.radians([25, 0, 50, 75, 100, 125, 150]))
    assert sg.stitch_images(views[:3]).reference == 0
    with pytest.raises(ValueError, match="too wide"):
        sg.stitch_images(views)


@pytest.mark.parametrize(
    ("pair", "step", "counts"),
    [((1, 4), (0, -80.5), True), ((1, 4), (20, -80), False), ((3, 4), (0, -80), False), ((0, 2), (-70, -80), False)],
    ids=["the stage's step", "another step", "on top of another", "an open loop"],
)
def test_an_unsure_link_counts_if_it_closes_a_loop_or_repeats_a_step(pair, step, counts):
    loop = {(0, 1): (0, -80), (1, 2): (-80, 0), (2, 3): (0, 80), (0, 3): (-80, 0)}

    def unsure(move, support):
        in_overlap = corners_of((10, 10)) + 45 - np.divide(move, 2)
        return layout.Link(shift(*move), "translation", support, in_overlap, is_sure=False)

    found = {ends: unsure(move, 2.0) for ends, move in loop.items()} | {pair: unsure(step, 1.0)}
    assert list(layout.confirmed(found, [(100, 100)] * 5)) == list(loop) + [pair] * counts


def test_links_that_rest_on_one_spot_are_no_loop():
    spot = corners_of((6, 6)) + 85
    found = {
        (0, 1): layout.Link(shift(0, -80), "translation", 10.0, spot),
        (0, 2): layout.Link(shift(-75, -40), "translation", 1.0, spot, is_sure=False),
        (1, 2): layout.Link(shift(-75, 40), "translation", 1.0, spot - (0, 80), is_sure=False),
    }
    assert list(layout.confirmed(found, [(100, 100)] * 3)) == [(0, 1)]


def test_tiles_of_sparse_nuclei_are_joined_and_strangers_are_not():
    tiles, corners = shuffled_tiles(sparse_nuclei(950, 300), 4, 256, 26)
    strangers, _ = shuffled_tiles(sparse_nuclei(900, 270, seed=1), 2, 256, -100)
    with pytest.warns(UserWarning, match=r"left out: 16, 17, 18, 19\."):
        mosaic = sg.stitch_images(tiles + strangers, "translation")
    assert_allclose(mosaic.matrices[:16, :2, 2], -corners, atol=0.3)


def test_tiles_of_a_pattern_that_fits_in_many_places_are_left_out():
    board = np.kron(np.indices((20, 20)).sum(axis=0) % 2, np.ones((20, 20)))
    tiles = shuffled_tiles(board, 2, 200, 33)[0] + np.random.default_rng(0).normal(0, 0.05, (4, 200, 200))
    with pytest.warns(UserWarning, match="3 of 4 images fit nowhere"):
        sg.stitch_images(tiles, "translation")


@given(st.integers(-15, 15), st.integers(-25, 15))
def test_the_correlation_at_a_shift_equals_the_naive_reference(down, across):
    random = np.random.default_rng(0)
    first, second = (random.standard_normal(shape, np.float32) for shape in ((20, 30), (24, 18)))
    out = np.empty(1)
    planes = np.append(first, second), np.array([[0, 20, 30], [600, 24, 18]])
    similarity.fill_correlations(*planes, np.array([[0, 1, down, across]]), out, 0, 1)
    seen = np.pad(second, 50, constant_values=np.nan)[50 + down :, 50 + across :][:20, :30]
    rows = np.flatnonzero(np.isfinite(seen).any(axis=1))[::2]
    ours, theirs = (plane[rows][np.isfinite(seen[rows])] for plane in (first, seen))
    assert out[0] == pytest.approx(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs), abs=1e-5)


def test_small_tiles_with_a_tenth_of_overlap_are_joined():
    tiles, corners = shuffled_tiles(TISSUE, 3, 120, 12)
    assert_allclose(sg.stitch_images(tiles, "translation").matrices[:, :2, 2], -corners, atol=0.2)


def test_the_error_of_a_loop_is_shared_out():
    points = corners_of((100, 100))
    steps = {(0, 1): (0, -80), (1, 2): (-80, 0), (2, 3): (0, 80), (0, 3): (-81, 0)}
    found = {pair: layout.Link(shift(*step), "translation", 10.0, points) for pair, step in steps.items()}
    matrices = adjustment.adjust(layout.chain(found, [(100, 100)] * 4), found, [(100, 100)] * 4, 0)
    assert_allclose(matrices[:, 0, 2], [0, -0.25, -80.5, -80.75], atol=1e-3)


@pytest.mark.parametrize(("name", "shape"), [("weir", (730, 2160)), ("map", (1050, 2030))])
def test_real_series_are_joined_whole(data, name, shape):
    paths = sorted((data / "series" / name).iterdir())[::-1]
    mosaic = sg.stitch_images(paths)
    assert_allclose(mosaic.image.shape[:2], shape, rtol=0.05)
    for path, matrix in zip(paths, mosaic.matrices, strict=True):
        image = sg.read_image(path)
        seen = sg.warp_image(mosaic.image, np.linalg.inv(matrix), image.shape)
        inner = [ndimage.gaussian_filter(each[50:-50, 50:-50], 2, axes=(0, 1)).ravel() for each in (image, seen)]
        assert np.corrcoef(*inner)[0, 1] > 0.8
