import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import skimgfund as sg
from tests.defects.drawn import board, shots, spoiled, surfaces
from tests.pretrained.models import write_tiny_model

KINDS = ("scratch", "colour", "missing", "extra")
GOOD = shots(board(), 30, 0)


@pytest.fixture(scope="module")
def detector():
    return sg.DefectDetector().fit(GOOD)


def holds(box, point):
    return box.row <= point[0] < box.row + box.height and box.col <= point[1] < box.col + box.width


@pytest.mark.parametrize("kind", KINDS)
def test_a_defect_is_rejected_and_boxed(detector, kind):
    image, middle = spoiled(kind)
    X = [shots(board(), 1, 1)[0], shots(image, 1, 1)[0]]
    assert detector.predict(X).tolist() == [1, -1]
    found = detector.detect(X)
    assert set(found["image"]) == {1}
    assert holds(found.iloc[0], middle)
    assert found["height"][0] * found["width"][0] < image[..., 0].size / 2


def test_scores_maps_and_boxes_agree(detector):
    X = np.concatenate([shots(board(), 3, 1), *(shots(spoiled(kind)[0], 1, 2) for kind in KINDS)])
    margins = detector.decision_function(X)
    assert_allclose(margins, detector.score_samples(X) - detector.offset_)
    assert_allclose(detector.defect_maps(X).max(axis=(1, 2)), -margins, atol=1e-5)
    strongest = detector.detect(X).groupby("image")["score"].first()
    assert_array_equal(strongest.index, np.flatnonzero(margins < 0))
    assert_allclose(strongest, -margins[margins < 0])


def test_two_defects_get_two_boxes():
    detector = sg.DefectDetector().fit(surfaces(20, 0, side=128))
    image = surfaces(1, 1, side=128)[0]
    image[20, 15:30] += 0.3
    image[95:103, 90:98] -= 0.3
    upper, lower = detector.detect([image]).sort_values("row").itertuples()
    assert holds(upper, (20, 22))
    assert holds(lower, (99, 94))


@pytest.mark.parametrize("turn", [8, 180])
def test_parts_that_move_are_aligned(turn):
    detector = sg.DefectDetector().fit(shots(board(), 30, 0, turn, shift=3))
    assert detector.aligns_
    assert np.mean(detector.predict(shots(board(), 20, 1, turn, shift=3)) == -1) <= 0.15
    for kind in ("colour", "missing", "extra"):
        assert detector.predict(shots(spoiled(kind)[0], 3, 2, turn, shift=3)).tolist() == [-1] * 3
    # The box is where the defect lies in the image, and not in the aligned part.
    image, middle = spoiled("extra")
    moved = np.roll(shots(image, 1, 3)[0], (-5, 5), axis=(0, 1))
    assert holds(detector.detect([moved]).iloc[0], np.add(middle, (-5, 5)))
    # A part that lies upside down is defective only if good ones never do.
    assert detector.predict(GOOD[:1, ::-1, ::-1]).tolist() == [1 if turn == 180 else -1]


def test_ordinary_light_is_no_defect(detector):
    X = shots(board(), 20, 1)
    assert_allclose(detector.score_samples(X * 900), detector.score_samples(X), atol=0.02)
    sloped = X * np.linspace(0.93, 1.07, X.shape[2])[:, np.newaxis]
    for lit in (sloped, X + 0.01, X**1.05):
        assert np.mean(detector.predict(lit) == -1) <= 0.15


@pytest.mark.parametrize(("rate", "least"), [(0.05, 0), (0.25, 0.08)])
def test_the_false_alarm_rate_holds_on_new_surfaces(rate, least):
    detectors = [sg.DefectDetector(rate).fit(surfaces(40, seed, side=32)) for seed in range(4)]
    rejected = np.mean([detector.predict(surfaces(100, 9, side=32)) == -1 for detector in detectors])
    assert least < rejected <= rate


def test_copies_of_good_images_do_not_lower_the_threshold():
    detector = sg.DefectDetector().fit(np.repeat(surfaces(20, 0, side=32), 3, axis=0))
    assert np.mean(detector.predict(surfaces(60, 1, side=32)) == -1) <= 0.15


def test_too_few_images_are_named():
    with pytest.warns(UserWarning, match="it takes 19. With 10, about 9.1%"):
        detector = sg.DefectDetector().fit(GOOD[:10])
    assert detector.predict([GOOD[20], spoiled("missing")[0]]).tolist() == [1, -1]
    with pytest.raises(ValueError, match="takes 5 good images"):
        detector.fit(GOOD[:4])


def test_defects_among_the_training_images_are_listed_and_not_learnt():
    X = GOOD.copy()
    planted = {3: "missing", 11: "missing", 24: "colour"}
    for position, kind in planted.items():
        X[position] = shots(spoiled(kind)[0], 1, position)[0]
    detector = sg.DefectDetector().fit(X)
    assert set(detector.suspects_) == set(planted)
    assert detector.predict(shots(spoiled("missing")[0], 2, 50)).tolist() == [-1, -1]


def test_many_images_make_no_larger_model_and_are_all_checked():
    X = surfaces(400, 0, side=24)
    X[::80, 8:16, 8:16] = 1
    fewer, more = (sg.DefectDetector().fit(some) for some in (X[:150], X))
    assert len(pickle.dumps(more)) < 1.05 * len(pickle.dumps(fewer))
    assert set(more.suspects_[:5]) == set(range(0, 400, 80))


@pytest.mark.parametrize("n_channels", [1, 2, 6, 40])
def test_any_number_of_channels(n_channels):
    detector = sg.DefectDetector().fit(list(shots(board(n_channels), 20, 0)))
    good, stained = shots(board(n_channels), 2, 1)
    stained[36:44, 34:42, -1] += 0.3
    assert detector.predict([good, stained]).tolist() == [1, -1]
    with pytest.raises(ValueError, match=f"Image 1: It has 5 channels, but the good images have {n_channels}"):
        detector.predict([good, board(5)])


def test_a_training_image_of_other_channels_is_named():
    with pytest.raises(ValueError, match="Image 17: It has 5 channels"):
        sg.DefectDetector().fit([*GOOD[:17], board(5), *GOOD[17:]])


def test_results_are_in_the_pixels_of_each_image():
    def zoomed(image, factor):
        return ndimage.zoom(image, (factor, factor, 1), order=1)

    detector = sg.DefectDetector(size=48).fit([zoomed(image, 1 + n % 3 / 2) for n, image in enumerate(GOOD)])
    image, middle = spoiled("missing")
    X = [zoomed(shots(image, 1, 1)[0], factor) for factor in (1, 2)]
    assert [values.shape for values in detector.defect_maps(X)] == [(64, 64), (128, 128)]
    small, large = detector.detect(X).groupby("image").first().itertuples()
    assert holds(small, middle)
    assert holds(large, np.multiply(middle, 2))


@pytest.mark.parametrize("image", [np.zeros((20, 20)), np.ones((3, 700)), board()], ids=["black", "strip", "board"])
def test_identical_good_images_accept_themselves_and_nothing_else(image):
    detector = sg.DefectDetector().fit([image] * 20)
    marked = image.copy()
    marked[1:9, 5:13] = 0.5
    assert detector.predict([image, marked]).tolist() == [1, -1]


def test_a_network_adds_its_evidence_and_is_saved_by_name(tmp_path):
    plain = sg.DefectDetector(size=64).fit(GOOD)
    detector = sg.DefectDetector(size=64, pretrained=write_tiny_model(tmp_path, seed=0)).fit(GOOD)
    X = [shots(board(), 1, 1)[0], shots(spoiled("missing")[0], 1, 1)[0]]
    assert detector.predict(X).tolist() == [1, -1]
    assert detector.score_samples(X)[1] < plain.score_samples(X)[1]
    assert_array_equal(pickle.loads(pickle.dumps(detector)).score_samples(X), detector.score_samples(X))
    with pytest.raises(ValueError, match="grey or RGB"):
        detector.fit(list(shots(board(6), 20, 0)))


def test_the_picture_shows_the_verdict_and_the_most_alike_good_part(detector):
    others = [GOOD[0, ::-1], GOOD[1], GOOD[2, :, ::-1]]
    part, _, alike = sg.plot.defects(detector, shots(spoiled("scratch")[0], 1, 1)[0], others).child_axes
    assert part.get_title() == "Defective"
    assert alike.get_title() == "Most alike: good image 1"
    part, values = sg.plot.defects(detector, GOOD[0]).child_axes
    assert part.get_title() == "Good"
    assert_array_equal(values.images[0].get_array(), detector.defect_maps(GOOD[:1])[0])
    plt.close("all")


def test_real_bottles(data):
    train, good, bad = (
        sorted((data / "defects/bottle" / folder).iterdir())[::4] for folder in ("train", "good", "bad")
    )
    scores = sg.DefectDetector(size=160).fit(train).score_samples(good + bad)
    assert roc_auc_score([1] * len(good) + [0] * len(bad), scores) > 0.95


def test_the_example_passes_the_good_label_alone(run_example):
    found = run_example("find_defects")
    assert found["verdicts"].tolist() == [1, -1, -1, -1]
    assert found["texture_detector"].predict([found["cracked"]]).tolist() == [-1]


def test_pieces_of_a_surface_keep_their_scale_at_any_size():
    random = np.random.default_rng(0)
    pieces = [piece[: random.integers(48, 129), : random.integers(48, 129)] for piece in surfaces(100, 0, 128)]
    detector = sg.DefectDetector().fit(pieces[:50])
    assert detector.is_surface_
    assert np.mean(detector.predict(pieces[50:]) == -1) <= 0.1

    strip = surfaces(1, 1, 400)[0, :60]
    scratched = strip.copy()
    scratched[30, 300:312] -= 0.25
    box = detector.detect([scratched]).iloc[0]
    assert box.row <= 30 < box.row + box.height and box.col <= 306 < box.col + box.width <= 330
    assert detector.score_samples([strip])[0] > detector.offset_ - 1
    with pytest.raises(ValueError, match="needs 24 pixels a side"):
        detector.predict([strip[:20]])


def test_a_part_is_no_surface(detector):
    assert not detector.is_surface_


@pytest.mark.parametrize("seed", [0, 3])
def test_a_few_good_images_are_enough_to_accept_their_like(seed):
    detector = sg.DefectDetector(false_alarm_rate=0.1).fit(shots(board(), 10, seed))
    assert np.mean(detector.predict(shots(board(), 20, 99)) == -1) <= 0.2
