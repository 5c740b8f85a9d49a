"""Sorting an album by person."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import skimgfund as sg
from skimgfund.recognition import _clusters, _grouping
from tests.recognition.test_photographs import COLLINS, HOPPER, SCENE
from tests.recognition.test_searches import PAIR

ALBUM = [HOPPER, SCENE, PAIR, np.rot90(COLLINS), COLLINS[::2, ::-2]]


def made_up_album(sizes, own=0.2, shared=0.0):
    """Rows whose similarity is `shared` between people, and `own` more within one; and the people."""
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(len(sizes)), sizes)
    traits, noise, camera = (normalize(random.standard_normal((n, 600))) for n in (len(sizes), len(people), 1))
    return normalize(own**0.5 * traits[people] + shared**0.5 * camera + (1 - own - shared) ** 0.5 * noise), people


@pytest.fixture(scope="module")
def table():
    return sg.group_faces(ALBUM)


def test_every_face_gets_a_person_and_the_most_frequent_is_first(table):
    faces = table.sort_values(["image", "col"])
    assert faces[["image", "person"]].to_numpy().tolist() == [[0, 1], [2, 0], [2, 1], [3, 0], [4, 0]]
    assert_allclose(faces["angle"], [0, 0, 0, 90, 0], atol=8)


def test_albums_of_no_face_and_of_one(table):
    assert sg.group_faces([SCENE]).dtypes.equals(table.dtypes)
    assert sg.group_faces([COLLINS])["person"].tolist() == [0]


def test_bad_settings_and_too_many_faces_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="strictness"):
        sg.group_faces(ALBUM, strictness=2)
    monkeypatch.setattr(_grouping, "_MAX_FACES", 1)
    with pytest.raises(ValueError, match="more than 1 faces"):
        sg.group_faces([PAIR])


def test_the_tree_is_scipys(monkeypatch):
    monkeypatch.setattr(_clusters, "_ROWS_AT_ONCE", 7)
    rows, _ = made_up_album([10, 10, 3])
    assert_allclose(_clusters._link(rows, np.zeros(23)), linkage(rows, "average", "cosine"))


@pytest.mark.parametrize("strictness", [0.4, 0.5, 0.6])
@pytest.mark.parametrize(
    "make_up",
    [
        {"sizes": [150]},
        {"sizes": [120, 30, 5, 1, 1]},
        {"sizes": [6] * 20},
        {"sizes": [6] * 9, "own": 0.45, "shared": 0.15},
    ],
    ids=["one person", "family", "crowd", "one camera"],
)
def test_one_strictness_suits_albums_of_any_make_up(make_up, strictness):
    rows, people = made_up_album(**make_up)
    assert adjusted_rand_score(people, _clusters.cluster_faces(rows, strictness)) > 0.9


def test_strangers_stay_alone_and_copies_change_nothing():
    assert _clusters.cluster_faces(made_up_album([1] * 40)[0], 0.5).max() >= 37
    rows, people = made_up_album([8] * 5)
    assert_array_equal(_clusters.cluster_faces(rows.repeat(2, axis=0), 0.5), people.repeat(2))


def test_a_stricter_setting_gives_more_groups():
    rows, _ = made_up_album([6] * 20, own=0.1)
    counts = [_clusters.cluster_faces(rows, strictness).max() for strictness in (0, 0.5, 1)]
    assert counts[0] < counts[1] < counts[2]


def test_the_picture_shows_each_person_upright_in_a_row(table):
    ax = sg.plot.face_groups(table.assign(person=table["person"].map({0: "$a$", 1: "b"})), ALBUM)
    assert [text.get_text() for text in ax.texts][::3] == ["$a$, 1 of 3\nimage 2", "b, 1 of 2\nimage 0"]
    first, turned = (image.get_array().ravel() for image in ax.images[:2])
    assert np.corrcoef(first, turned)[0, 1] > 0.8
    assert sg.plot.face_groups(table, ALBUM, max_groups=1).get_title() == "The largest 1 of 2 groups"
    assert sg.plot.face_groups(table[:0], ALBUM).texts[0].get_text() == "No faces"
    with pytest.raises(ValueError, match="whole album"):
        sg.plot.face_groups(table, ALBUM[:2])


def test_news_photographs_are_grouped(data):
    paths, names = (each[:200] for each in sg.datasets.load_image_folder(data / "lfw", return_X_y=True))
    is_held_out = np.arange(200) // 10 % 2 == 1
    faces = sg.group_faces(paths[is_held_out])
    middle = faces[["row", "col"]].to_numpy() + faces[["height", "width"]].to_numpy() / 2
    named = faces[np.abs(middle - 125).max(axis=1) < 30]
    assert len(named) > 90
    assert adjusted_rand_score(names[is_held_out][named["image"]], named["person"]) > 0.8
