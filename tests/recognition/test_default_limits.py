"""`identify` calls nobody known without a test, while `predict` names every face."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data as samples

import skimgfund as sg
from skimgfund.recognition import _calibration
from tests.recognition.test_photographs import COLLINS, HOPPER, SCENE
from tests.recognition.test_recognizers import QUERIES, TRUTH, X, Y, people

every = pytest.mark.parametrize("make", [sg.EigenfaceRecognizer, sg.FisherfaceRecognizer, sg.make_face_pipeline])
STRANGERS = people(range(50, 150), 1)[0]
NOISE = np.random.default_rng(0).random((3, 24, 20))


@every
def test_identify_learns_a_threshold_and_predict_does_not_use_it(make):
    model = make().fit(X, Y)
    everyone = np.concatenate([QUERIES, STRANGERS, NOISE])
    table = model.identify(everyone)
    pd.testing.assert_frame_equal(table, make(false_accept_rate=0.05).fit(X, Y).identify(everyone))
    assert (table["label"][:40] == TRUTH).mean() > 0.9 and (table["status"][40:] == "known").mean() < 0.25
    assert table["distance"][table["status"] == "known"].max() <= model.threshold_
    assert set(model.predict(everyone)) <= set(Y)


@every
@pytest.mark.parametrize("training", [slice(12), slice(0, 72, 4)], ids=["three people", "eighteen pictures"])
def test_too_small_a_gallery_is_unchecked(make, training):
    model = make().fit(X[training], Y[training])
    table = model.identify(STRANGERS)
    assert set(table["status"]) == {"unchecked"} and model.threshold_ is None
    assert_array_equal(table["label"], model.predict(STRANGERS))


def test_a_gallery_that_only_one_person_sets_apart_is_unchecked():
    rows = np.repeat([[0.0, 1], [0, 1], [0, 1], [5, 2]], 5, axis=0)
    model = sg.FisherfaceRecognizer().fit(rows, np.arange(20) // 5)
    assert pickle.loads(pickle.dumps(model)).identify([[5, 2]])["status"].tolist() == ["unchecked"]


def test_a_face_limit_alone_calls_nobody_known():
    model = sg.EigenfaceRecognizer(face_threshold=2.0).fit(X[:12], Y[:12])
    assert model.identify([QUERIES[0], NOISE[0]])["status"].tolist() == ["unchecked", "not_face"]


def test_the_threshold_is_learnt_once_and_only_when_it_is_needed(monkeypatch):
    calls = []
    learn = _calibration.learn_face_limits
    monkeypatch.setattr(_calibration, "learn_face_limits", lambda *args: calls.append(1) or learn(*args))
    model = sg.FisherfaceRecognizer().fit(X, Y).enroll(*people([77], 1))
    model.predict(QUERIES)
    assert not calls
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(model.identify, [STRANGERS] * 3)
    assert len(calls) == 1 and all(first.equals(other) for other in others)


def test_a_saved_model_holds_the_threshold_and_not_the_pictures():
    images = X.copy()
    model = sg.EigenfaceRecognizer(5).fit(images, Y)
    images[:] = 0
    saved = pickle.dumps(model)
    assert len(saved) < X.nbytes / 2
    assert pickle.loads(saved).threshold_ == sg.EigenfaceRecognizer(5, false_accept_rate=0.05).fit(X, Y).threshold_


def test_a_model_saved_without_a_threshold_is_unchecked():
    folder = Path(__file__).parents[1] / "saved" / "format_2"
    table = joblib.load(folder / "FisherfaceRecognizer.joblib").identify(np.load(folder / "queries.npy"))
    assert table[["label", "status"]].to_numpy().tolist() == [[0, "unchecked"], [1, "unchecked"]]


@every
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis"])
def test_similarity_does_not_depend_on_the_pixel_scale(make, metric):
    def similarities(white):
        model = make(metric=metric).fit(X[:12].clip(0) * white, Y[:12])
        return model.identify(QUERIES.clip(0) * white)["similarity"]

    assert_allclose(similarities(255), similarities(1), atol=2e-3)


def test_one_person_is_enough_in_photographs():
    model = sg.make_face_pipeline(detect=True).fit([COLLINS], ["collins"])
    photos = [COLLINS[::2, ::-2], HOPPER, SCENE]
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.identify(photos)["status"].tolist() == ["known", "unknown", "not_face"]
    assert model.predict(photos).tolist() == ["collins", "collins", "unknown"]
    assert model.identify_all([np.hstack([COLLINS[:256], HOPPER])]).sort_values("col")["label"].tolist() == [
        "collins",
        "unknown",
    ]
    threshold = model.threshold_
    assert model.enroll([HOPPER[:, ::-1]], ["hopper"]).threshold_ < threshold
    assert model.identify(photos)["label"].tolist() == ["collins", "hopper", "unknown"]


def test_enrolling_in_steps_gives_the_shipped_threshold_of_enrolling_at_once():
    faces = list(samples.lfw_subset()[:6])

    def started():
        return sg.make_face_pipeline(detect=True)[1:].fit(faces[:1], [0])

    in_steps = started().enroll(faces[1:3], [0, 0]).enroll(faces[3:], [0, 0, 0])
    assert in_steps.threshold_ == pytest.approx(started().fit(faces, [0] * 6).threshold_, abs=1e-5)


def test_friends_and_strangers_in_news_photographs(data):
    paths, names = sg.datasets.load_image_folder(data / "lfw", return_X_y=True)
    person, picture = np.divmod(np.arange(len(paths)), 10)
    is_friend = (person % 2 == 1) & (person < 20)
    model = sg.make_face_pipeline(detect=True).fit(paths[is_friend & (picture < 5)], names[is_friend & (picture < 5)])
    friends = is_friend & (picture >= 5)
    assert (model.identify(paths[friends])["label"] == names[friends]).mean() >= 0.8
    assert (model.identify(paths[(person % 2 == 1) & ~is_friend & (picture < 3)])["status"] == "known").mean() <= 0.1
