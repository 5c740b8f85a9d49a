"""The parts of the detector, each against a plain statement of what it computes."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.special import expit

import skimgfund as sg
from skimgfund._core.network import Network
from skimgfund._core.suppression import non_maximum_suppression
from skimgfund.detection import Scene, scored_candidates
from skimgfund.detection._boxes import ACROSS, DOWN, moved, moves_between
from skimgfund.detection._calibration import LogisticFit, fit_logistic
from skimgfund.detection._face_model import load_stages, save_stages
from skimgfund.detection._filtering import filter_cells, positive_peaks
from skimgfund.detection._gradient_features import GradientFeatures
from skimgfund.detection._mirrors import free_directions, mirror_in_turn
from skimgfund.detection._scorer import Scorer
from skimgfund.detection._search import _voted
from skimgfund.detection._training_set import Shapes, _completed
from skimgfund.metrics import pairwise_iou
from skimgfund.subspace import decompose
from tests.conftest import ROOT

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(1, 11), st.integers(1, 11), st.integers(0, 3))
def test_the_filter_is_a_correlation_with_the_border_repeated(seed, height, width, overhang):
    random = np.random.default_rng(seed)
    channels = random.random((12, 19, 5), np.float32)
    weights = random.standard_normal((height, width, 5))
    padded = np.pad(channels, [(overhang, overhang), (overhang, overhang), (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape)[:, :, 0]
    expected = np.tensordot(windows, weights, 3)
    scores = filter_cells(np.array([channels, 2 * channels]), weights, overhang)
    assert_allclose(scores, [expected, 2 * expected], atol=2e-4)


@given(SEEDS, st.integers(1, 9), st.integers(1, 9))
def test_peaks_are_the_positive_local_maxima(seed, height, width):
    scores = (np.random.default_rng(seed).permutation(height * width) - 3).reshape(height, width).astype(np.float32)
    is_peak = (scores > 0) & (scores == ndimage.maximum_filter(scores, 3, mode="constant"))
    images, peaks = positive_peaks(np.array([0 * scores, scores]))
    assert (images == 1).all()
    assert_array_equal(peaks[:, 2], scores[is_peak])
    assert_allclose(peaks[:, :2], np.argwhere(is_peak), atol=0.5)


def test_a_peak_is_placed_between_the_samples():
    rows, cols = np.indices((7, 7))
    _, peaks = positive_peaks(np.float32([9 - (rows - 3.2) ** 2 - (cols - 2.7) ** 2]))
    assert_allclose(peaks[0, :2], (3.2, 2.7), atol=1e-5)


@given(SEEDS, st.floats(0.1, 0.7))
def test_suppression_is_greedy(seed, max_iou):
    boxes = np.random.default_rng(seed).uniform(5, 30, (25, 5))
    kept = []
    for box in sorted(boxes, key=lambda box: -box[4]):
        if not kept or pairwise_iou(box[np.newaxis], np.array(kept)).max() <= max_iou:
            kept.append(box)
    assert_array_equal(non_maximum_suppression(boxes, max_iou), kept)
    assert_array_equal(non_maximum_suppression(boxes, max_iou, limit=2), kept[:2])


def test_nested_boxes_are_suppressed_but_not_a_much_larger_object_beside():
    best = (40, 40, 20, 20, 4)
    part = (42, 42, 8, 8, 3)
    around = (20, 20, 60, 60, 2)
    beside = (20, 40, 60, 60, 1)
    boxes = np.array([beside, around, part, best])
    assert_array_equal(non_maximum_suppression(boxes, 0.3, drop_nested=True), [best, beside])


@given(SEEDS, st.integers(0, 9))
def test_the_score_is_the_sum_of_its_terms(seed, n_rows):
    random = np.random.default_rng(seed)
    objects, background = (decompose(random.random((60, 20)) * scale, 4) for scale in (1, 1.5))
    network = Network(*(random.standard_normal(shape, np.float32) for shape in [(3, 20), 3, 3]))
    scorer = Scorer(random.standard_normal(20), 0.7, objects, background, network)
    rows = random.random((n_rows, 20), np.float32)
    expected = rows @ scorer.weights + 0.7 + objects.log_density(rows) - background.log_density(rows)
    expected += np.maximum(rows @ network.weights.T + network.biases, 0) @ network.output_weights
    assert_allclose(scorer.score(rows), expected, atol=1e-3)
    assert_allclose(scorer.shifted(2).score(rows), expected + 2, atol=1e-3)


def test_a_model_of_the_wrong_shape_never_reaches_a_kernel():
    with pytest.raises(ValueError, match="features"):
        Network(np.ones((3, 6)), np.ones(3), np.ones(3)).outputs(np.ones((5, 2)))
    detector = sg.load_face_detector()
    stages = detector.stages_
    for change in ({"shape": (40, 40)}, {"color": True}):
        detector.stages_ = replace(stages, features=replace(stages.features, **change))
        with pytest.raises(ValueError, match="The model"):
            detector.detect([np.random.default_rng(0).random((90, 90))])


def test_a_patch_is_the_box_that_it_was_read_from():
    image = np.random.default_rng(0).random((60, 70, 1), np.float32)
    scene = Scene(image[np.newaxis], GradientFeatures.for_objects(1, color=False), 1.2)
    expected = image[10:46, 20:56] * 0.45 / image.mean()
    box = np.array([(10.0, 20, 36, 36)])
    assert_allclose(scene.patches(box)[0], expected, atol=1e-4)
    assert_allclose(scene.patches(box, np.pi)[0], expected[::-1, ::-1], atol=1e-4)


@pytest.mark.parametrize("kind", ["gradients", "pixels"])
def test_a_block_is_searched_as_each_of_its_images_alone(kind):
    random = np.random.default_rng(0)
    detector = sg.load_face_detector()
    if kind == "pixels":
        detector = joblib.load(ROOT / "tests" / "detection" / "format_2" / "pixels.joblib")
    block = ndimage.gaussian_filter(random.random((4, 70, 90, 1), np.float32), 2, axes=(1, 2))
    block[1] = 0
    block[2] = 50 * (block[2] - 0.5)

    def search(images):
        scene = Scene(images, detector.stages_.features, 1.2)
        return scored_candidates(detector.stages_, scene, (24, np.inf), 1, limit=5)

    together = search(block)
    assert [len(together[i]) for i in (0, 2, 3)] == [5, 5, 5]
    for image, boxes in zip(block, together, strict=True):
        assert_allclose(boxes, search(image[np.newaxis])[0], rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("marked_share", [1.0, 0.7])
def test_the_logistic_curve_is_recovered_though_objects_are_unmarked(marked_share):
    random = np.random.default_rng(0)
    scores = random.uniform(0, 200, 6000)
    is_object = random.random(6000) < expit(0.1 * (scores - 120))
    is_marked = is_object & (random.random(6000) < marked_share)
    fit = fit_logistic(scores[is_marked], scores[~is_marked])
    assert (fit.midpoint, fit.slope, fit.marked_share) == pytest.approx((120, 0.1, marked_share), rel=0.12)
    suspects = fit.looks_unmarked(scores[~is_marked])
    assert (suspects.sum() > 400 and is_object[~is_marked][suspects].mean() > 0.9) == (marked_share < 1)


def test_the_offset_of_an_underrated_class_is_recovered():
    random = np.random.default_rng(0)
    scores = random.uniform(0, 200, 6000)
    is_object = random.random(6000) < expit(0.1 * (scores + 25 - 120))
    curve = LogisticFit(midpoint=120, slope=0.1, marked_share=0.999)
    others = np.append(scores[~is_object], np.full(500, 200))  # and false boxes of another class
    weights = np.arange(len(others)) < (~is_object).sum()
    assert curve.offset_of(scores[is_object], others, weights) == pytest.approx(25, abs=2)


def test_boxes_that_the_frame_cuts_are_completed_beyond_it():
    boxes = np.array([(0.0, 30, 12, 20), (50, 90, 20, 10), (40, 40, 12, 20)])
    expected = [(-8, 30, 20, 20), (50, 90, 20, 20), (40, 40, 12, 20)]
    assert_allclose(_completed(boxes, (100, 100), Shapes(1, (1, 1), (1,))), expected)


def test_stages_come_back_from_plain_arrays(tmp_path):
    detector = sg.load_face_detector()
    image = np.random.default_rng(0).random((90, 90))
    expected = detector.detect([image], -np.inf)
    save_stages(detector.stages_, tmp_path / "stages.npz")
    detector.stages_ = load_stages(tmp_path / "stages.npz")
    assert len(expected) and detector.detect([image], -np.inf).equals(expected)


@pytest.mark.parametrize(("version", "name"), [(1, "correlation"), (1, "likelihood"), (2, "pixels")])
def test_saved_detectors_on_pixels_answer_alike(version, name):
    folder = ROOT / "tests" / "detection" / f"format_{version}"
    expected = np.load(folder / f"{name}.npz")
    detector = joblib.load(folder / f"{name}.joblib")
    assert_allclose(detector.detect([expected["scene"]]).iloc[:, :6], expected["boxes"], rtol=2e-3)
    assert_allclose(detector.score_samples([expected["scene"], np.ones((9, 9))]), expected["scores"], rtol=2e-3)


@given(SEEDS)
def test_a_move_between_boxes_leads_from_one_to_the_other(seed):
    boxes, targets = np.random.default_rng(seed).uniform(1, 50, (2, 5, 4))
    assert_allclose(moved(boxes, moves_between(boxes, targets)), targets)


@given(SEEDS, st.sampled_from([0, 1, 20, 300]))
def test_each_box_moves_to_the_weighted_mean_of_its_neighbours(seed, count):
    boxes = np.random.default_rng(seed).uniform(10, 30, (count, 5))
    voted = _voted(boxes, 0.2)
    for box, result in zip(boxes[::7], voted[::7], strict=True):
        near = boxes[pairwise_iou(box[np.newaxis], boxes)[0] > 0.5]
        assert_allclose(result, [*np.average(near[:, :4], axis=0, weights=np.exp(0.2 * near[:, 4])), box[4]])


def test_objects_are_mirrored_only_in_directions_that_they_face_both_ways():
    random = np.random.default_rng(0)
    features = GradientFeatures.for_objects(1, color=False)
    patches = 0.05 * random.random((20, 36, 36, 1), np.float32)
    patches[:, 4:14, 4:14] += 1
    assert free_directions(features, patches) == []
    for directions in ([ACROSS], [DOWN], [ACROSS, DOWN]):
        mirrored = patches.copy()
        signs = mirror_in_turn(mirrored, directions)
        assert free_directions(features, mirrored) == directions
        for patch, original, (down, across, _, _) in zip(mirrored, patches, signs.astype(int), strict=True):
            assert_array_equal(patch, original[::down, ::across])
