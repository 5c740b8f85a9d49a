import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.io import loadmat
from scipy.spatial.distance import cdist

import skimgfund as sg

both = pytest.mark.parametrize("make", [sg.EigenfaceRecognizer, sg.FisherfaceRecognizer])


def people(numbers, each, seed=0):
    """Smooth patterns that vary in a few shared ways: much between people, and a little within one."""
    modes = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((13, 24, 20)), (0, 2, 2))
    random, y = np.random.default_rng(seed + 1), np.repeat(list(numbers), each)
    traits = np.array([np.random.default_rng(100 + number).standard_normal(12) for number in y])
    traits += 0.15 * random.standard_normal(traits.shape)
    return 0.5 + 0.6 * modes[0] + 0.2 * np.tensordot(traits, modes[1:], 1) + random.normal(0, 0.01, (len(y), 24, 20)), y


X, Y = people(range(20), 4)
QUERIES, TRUTH = people(range(20), 2, seed=1)


@both
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis"])
def test_distances_are_those_between_the_coordinates(make, metric):
    model = make(10, metric=metric, drop_first=2).fit(X, Y)
    gallery, queries = (model.subspace_.transform(images)[:, 2:] for images in (X, QUERIES))
    assert_allclose(model.transform(QUERIES), queries)
    options = (
        {"metric": "seuclidean", "V": gallery.var(axis=0, ddof=1)} if metric == "mahalanobis" else {"metric": metric}
    )
    expected = cdist(queries, gallery, **options)
    distances, indices = model.kneighbors(QUERIES, 5)
    assert_array_equal(indices, expected.argsort()[:, :5])
    assert_allclose(distances, np.sort(expected)[:, :5])


@both
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_training_image_is_at_distance_zero(make, metric, dtype):
    model = make(metric=metric, threshold=0).fit(X.astype(dtype), Y)
    for i in range(0, 80, 9):
        assert model.identify(X[i : i + 1].astype(dtype)).iloc[0].tolist() == [Y[i], 0, 1, "known"]


def test_neighbours_vote_and_a_tie_goes_to_the_nearer():
    rows, labels = [[0.0, 0], [3, 0], [4, 0], [9, 1]], ["z", "a", "a", "m"]
    assert [sg.EigenfaceRecognizer(n_neighbors=k).fit(rows, labels).predict([[1, 0]])[0] for k in (1, 2, 3)] == list(
        "zza"
    )
    with pytest.raises(ValueError, match="n_neighbors=5"):
        sg.EigenfaceRecognizer().fit(rows, labels).kneighbors(rows, 5)


@both
def test_identify_answers_three_questions(make):
    strangers, noise = people(range(50, 250), 1)[0], np.random.default_rng(0).random((5, 24, 20))
    model = make(false_accept_rate=0.05).fit(X, [f"p{label}" for label in Y])
    known, unknown, other = map(model.identify, (QUERIES, strangers, noise))
    assert (known["label"] == [f"p{label}" for label in TRUTH]).mean() > 0.95
    assert (unknown["status"] == "unknown").mean() > 0.75
    assert set(other["status"]) == {"not_face"} and set(other["label"]) == {"unknown"}
    assert_allclose(other["similarity"], 1 / (1 + model.kneighbors(noise)[0][:, 0] / model.distance_unit_))


@both
def test_the_false_accept_rate_holds_on_average_over_galleries(make):
    strangers = people(range(1000, 1200), 1)[0]
    models = [make(false_accept_rate=0.05).fit(*people(range(first, first + 50), 2)) for first in range(0, 400, 50)]
    assert 0.02 < np.mean([model.predict(strangers) != -1 for model in models]) < 0.09


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64, np.int16, float, object])
def test_a_rejected_face_is_minus_one_among_numbers(dtype):
    model = sg.EigenfaceRecognizer(threshold=1e-3).fit(X, Y.astype(dtype))
    assert model.predict([X[7], QUERIES[0]]).tolist() == [1, -1]


def test_what_cannot_be_calibrated_or_told_apart_is_refused():
    with pytest.raises(ValueError, match="at least 4 people"):
        sg.FisherfaceRecognizer(false_accept_rate=0.1).fit(X[:12], Y[:12])
    with pytest.raises(ValueError, match="at least 999"):
        sg.FisherfaceRecognizer(false_accept_rate=0.001).fit(X, Y)
    with pytest.raises(ValueError, match="stands for a rejected face"):
        sg.EigenfaceRecognizer(threshold=1).fit(X, Y - 1)


@both
def test_enrolling_adds_people_without_refitting(make):
    model = make(false_accept_rate=0.1).fit(X, Y)
    before, threshold = model.transform(QUERIES), model.threshold_
    model.enroll(*people([77, -5], 1))
    assert_array_equal(model.predict(list(people([77, -5, 3], 1, seed=2)[0])), [77, -5, 3])
    assert_array_equal(model.transform(QUERIES), before)
    assert model.threshold_ < threshold
    with pytest.raises(ValueError, match="cannot join"):
        model.enroll(X[:1], ["text"])
    assert len(model.labels_) == 82


@pytest.mark.parametrize("make", [sg.EigenfaceRecognizer, sg.FisherfaceRecognizer, sg.make_face_pipeline])
def test_one_picture_a_person_is_enough(make):
    assert make(false_accept_rate=0.1).fit(X[::4], Y[::4]).score(QUERIES, TRUTH) > 0.8


def test_the_face_pipeline_takes_any_size_and_passes_its_methods_on():
    pipeline = sg.make_face_pipeline(false_accept_rate=0.05).fit(X, Y).enroll(*people([77], 2))
    larger = [
        ndimage.zoom(image, 2 + i % 2, order=1, grid_mode=True, mode="nearest")
        for i, image in enumerate(people([77, 4], 1, 3)[0])
    ]
    assert pipeline.identify([*larger, np.zeros((9, 9))])["status"].tolist() == ["known", "known", "not_face"]
    assert_array_equal(pipeline[-1].labels_[pipeline.kneighbors(larger)[1][:, 0]], [77, 4])


def test_a_pipeline_fitted_on_two_people_still_tells_others_apart():
    pipeline = sg.make_face_pipeline().fit(X[:8], Y[:8])
    distances = pipeline.identify(QUERIES)["distance"]
    assert distances[:4].max() < distances[4:].min()
    assert pipeline.enroll(X[8:], Y[8:]).score(QUERIES, TRUTH) > 0.9
    with pytest.raises(ValueError, match="one component"):
        sg.FisherfaceRecognizer(metric="cosine").fit(X[:8], Y[:8])


def test_a_setting_changed_after_fit_applies_or_asks_for_a_new_fit():
    model, noise = sg.EigenfaceRecognizer(false_accept_rate=0.1).fit(X, Y), np.random.default_rng(0).random((1, 24, 20))
    assert model.threshold_ > model.set_params(false_accept_rate=0.02).threshold_
    assert model.set_params(face_threshold=1e9).identify(noise)["status"][0] == "unknown"
    assert model.set_params(false_accept_rate=None, face_threshold=None).predict(noise)[0] in Y
    for change in ({"false_accept_rate": 0.1}, {"face_threshold": 1}, {"metric": "cosine"}, {"drop_first": 1}):
        with pytest.raises(ValueError, match="Fit again"):
            sg.EigenfaceRecognizer().fit(X, Y).set_params(**change).predict(QUERIES)


def test_the_textbook_exercise_on_orl(data):
    names = [f"{10 * i + 1}_{i + 1}" for i in range(20)]
    train, queries = ([data / "orl_jpg" / f"{name}.jpg" for name in group] for group in (names, ["7_1", "37_4"]))
    model = sg.EigenfaceRecognizer().fit(train, np.arange(1, 21))
    assert model.n_components_ == 19
    assert model.subspace_.reconstruction_error(train).max() < 1e-4
    assert model.labels_[model.kneighbors(queries, 3)[1]].tolist() == [[1, 12, 2], [4, 3, 17]]


def test_the_textbook_exercise_on_yale(data):
    path = data / "course" / "YaleFaces.mat"
    train, test, others = (sg.datasets.load_mat_images(path, name) for name in ("X_train", "X_test", "X_noface"))
    model = sg.EigenfaceRecognizer(0.95).fit(train, loadmat(path)["id_train"].ravel())
    assert model.n_components_ == 45
    assert (model.predict(test) == loadmat(path)["id_test"].ravel()).sum() == 27
    assert model.subspace_.reconstruction_error(others).min() > model.subspace_.reconstruction_error(test).max()
    with pytest.raises(ValueError, match="pixel scale"):
        model.predict(others / 255)


def test_boolean_labels_can_be_rejected_too():
    model = sg.EigenfaceRecognizer(threshold=1e-3).fit(X, Y == 1)
    assert model.predict([X[7], X[0], QUERIES[0]]).tolist() == [1, 0, -1]
