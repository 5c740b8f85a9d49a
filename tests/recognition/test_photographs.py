"""From whole photographs to names."""

import pickle
from importlib import resources

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib import cbook
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import data as samples
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

import skimgfund as sg
from skimgfund._core.geometry import apply_matrix, similarity_transform
from skimgfund._kernels.jit import read_only
from skimgfund.recognition import _main_face
from skimgfund.recognition._alignment import _read_positions, align_face, aligned_landmarks

COLLINS = samples.astronaut()[:280, 90:370]
HOPPER = np.array(
    Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)).crop((0, 0, 512, 512)).reduce(2)
)
SCENE = samples.coffee()[::2, ::2]
COLLINS_EYES = np.array([[101.0, 114.0], [104.0, 157.0]])


def landmarks_of(table):
    return table.iloc[:, -10:].to_numpy().reshape(-1, 5, 2)


def collage(shape, *placed):
    """A grey canvas with photographs on it, each as (pixels, row, col, side)."""
    canvas = Image.new("RGB", shape[::-1], "gray")
    for pixels, row, col, side in placed:
        canvas.paste(Image.fromarray(pixels).resize((side, side)), (col, row))
    return np.array(canvas)


@pytest.fixture(scope="module")
def model():
    return sg.make_face_pipeline(detect=True).fit([COLLINS, HOPPER], ["collins", "hopper"])


@pytest.mark.parametrize("name", ["face_landmarks.npz", "person_whitening.npz"])
def test_the_shipped_model_is_small_plain_arrays(name):
    file = resources.files("skimgfund.recognition") / name
    assert len(file.read_bytes()) < 10**6
    assert all(array.dtype.kind in "if" for array in np.load(file, allow_pickle=False).values())


def test_the_table_is_the_detectors_with_the_landmarks():
    photos = [SCENE, np.hstack([COLLINS[:256], HOPPER]), COLLINS[:, 100:]]
    boxes, table = sg.load_face_detector().detect(photos), sg.FaceAligner().detect(photos)
    pd.testing.assert_frame_equal(table[boxes.columns], boxes)
    names = ["left_eye", "right_eye", "nose", "left_mouth", "right_mouth"]
    assert list(table)[boxes.shape[1] :] == [f"{name}_{axis}" for name in names for axis in ("row", "col")]
    assert list(sg.FaceAligner().detect([SCENE])) == list(table)


@pytest.mark.parametrize("angle", [-20, 0, 20])
def test_the_eyes_are_found_on_a_tilted_face(angle):
    tilted = Image.fromarray(COLLINS).rotate(angle, Image.Resampling.BICUBIC)
    expected = apply_matrix(similarity_transform(1, angle, (139.5, 139.5), (139.5, 139.5)), COLLINS_EYES)
    assert_allclose(landmarks_of(sg.FaceAligner().detect([tilted]))[0, :2], expected, atol=3)


@pytest.mark.parametrize("elastic", [False, True])
def test_alignment_brings_the_landmarks_to_their_places(elastic):
    places = aligned_landmarks((96, 72))
    points = apply_matrix(similarity_transform(1.5, 20, (48, 36), (150, 140)), places)
    points[2] += 8 * elastic
    positions = np.indices((300, 300), np.float32).transpose(1, 2, 0)
    read = align_face(positions, points, (96, 72), elastic)
    assert_allclose(read[*np.rint(places).astype(int).T], points, atol=1.5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5, 3)])
def test_positions_are_read_as_scipy_reads_them(shape):
    random = np.random.default_rng(0)
    pixels, positions = random.random(shape, np.float32), random.uniform(-2, 9, (2, 200))
    read = np.empty((200, shape[2]), np.float32)
    _read_positions(read_only(pixels), positions[0], positions[1], read)
    expected = [
        ndimage.map_coordinates(plane, positions, order=1, mode="nearest") for plane in np.moveaxis(pixels, 2, 0)
    ]
    assert_allclose(read.T, expected, atol=1e-6)
    _read_positions(read_only(pixels), np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), read[:2])
    assert_array_equal(read[:2], [pixels[0, 0], pixels[-1, -1]])


def test_the_main_face_is_the_large_central_one(model):
    photos = [
        collage((400, 700), (COLLINS, 50, 200, 300), (HOPPER, 0, 0, 130)),
        collage((400, 700), (HOPPER, 50, 200, 300), (COLLINS, 0, 520, 180)),
        collage((600, 900), (HOPPER, 220, 370, 160), (COLLINS, 0, 0, 230)),
        collage((600, 900), (HOPPER, 260, 410, 80), (COLLINS, 200, 0, 400)),
    ]
    assert model.predict(photos).tolist() == ["collins", "hopper", "hopper", "collins"]


def test_a_head_with_its_helmet_is_not_taken_for_a_large_face(model):
    assert model.identify([samples.astronaut()])["distance"][0] < 0.2


def test_a_large_jpeg_is_aligned_like_its_pixels_whatever_the_size_of_the_face(tmp_path):
    for side in (1600, 300):
        Image.fromarray(collage((1800, 2400), (COLLINS, 100, 400, side))).save(tmp_path / "photo.jpg", quality=95)
        aligned = sg.FaceAligner().transform([tmp_path / "photo.jpg", COLLINS])
        assert np.abs(aligned[0] - aligned[1]).mean() < 0.04


def test_a_face_is_the_same_alone_in_company_and_on_any_scale():
    aligner = sg.FaceAligner()
    alone = aligner.transform([COLLINS])[0]
    assert_array_equal(aligner.transform([COLLINS[::-1], HOPPER, COLLINS[:, ::-1], COLLINS])[3], alone)
    points = landmarks_of(aligner.detect([COLLINS]))
    for photo in (COLLINS.astype(float), COLLINS.astype(np.uint16) * 16, COLLINS / 255 - 0.5, COLLINS // 8):
        assert np.corrcoef(aligner.transform([photo]).ravel(), alone.ravel())[0, 1] > 0.98
        assert_allclose(landmarks_of(aligner.detect([photo])), points, atol=1.5)


def test_the_quick_search_gives_the_detectors_box():
    detector = sg.load_face_detector()
    block = np.array([_main_face._thumbnail(image, 1) for image in (COLLINS[::-1].copy(), HOPPER)])
    _, found = _main_face._large_faces(detector, block)
    assert_allclose(found[:, :4] * 256 / 120, detector.detect_image(HOPPER)[:, :4], atol=20)


def test_the_quick_search_drops_faint_boxes_around_a_clear_one(monkeypatch):
    monkeypatch.setattr(_main_face, "_CLEAR_PROBABILITY", 0.0)
    block = _main_face._thumbnail(COLLINS.copy(), 1)[np.newaxis]
    (boxes,) = _main_face._large_faces(sg.load_face_detector(), block)
    nose = np.array([127, 135]) * 120 / 280
    assert ((boxes[:, :2] < nose) & (nose < boxes[:, :2] + boxes[:, 2:4])).all(axis=1).sum() == 1


def test_odd_images_have_no_face():
    odd = [np.zeros((1, 1)), np.ones((3, 900)), np.zeros((50, 50), np.uint8), np.random.default_rng(0).random((99, 9))]
    assert not sg.FaceAligner(mode="rgb", size=32).transform(odd).any()
    assert not sg.FaceFeatureTransformer().transform(odd[:3]).any()


def test_a_detector_of_ones_own_keeps_its_training_and_its_settings():
    aligner = clone(sg.FaceAligner(sg.load_face_detector().set_params(max_size=90)))
    photo = collage((400, 700), (COLLINS, 0, 200, 400), (HOPPER, 0, 0, 130))
    assert np.abs(aligner.transform([photo]) - sg.FaceAligner().transform([HOPPER])).mean() < 0.06


def test_a_photograph_without_a_face_is_left_out_with_one_warning(tmp_path):
    paths = [tmp_path / name for name in ("cup.png", "collins.png", "wall.png", "hopper.png")]
    for path, pixels in zip(paths, (SCENE, COLLINS, samples.brick(), HOPPER), strict=True):
        Image.fromarray(pixels).save(path)
    with pytest.warns(UserWarning, match=r"cup\.png.*wall\.png") as caught:
        model = sg.make_face_pipeline(detect=True).fit(pd.Series(paths), [7, 8, 9, 10])
    assert len(caught) == 1 and model[-1].labels_.tolist() == [-1, 8, -1, 10]
    with pytest.warns(UserWarning, match="image 1"):
        model.enroll([COLLINS[:, ::-1], SCENE], [8, 11])
    with pytest.raises(ValueError, match=r"No face was found in any.*cup\.png"):
        model.fit(paths[:1], [1])
    assert model.predict(paths).tolist() == [-1, 8, -1, 10]
    assert model.score(paths, [8, 8, 10, 10]) == 0.5


@pytest.mark.filterwarnings("ignore:No face was found")
def test_neighbours_are_positions_in_what_was_given_and_no_face_gets_no_name():
    photos = [SCENE, COLLINS, SCENE, SCENE, HOPPER[:, ::-1]]
    model = sg.make_face_pipeline(detect=True).fit(photos, ["cup", "collins", "cup", "cup", "mirrored"])
    model.enroll([SCENE, HOPPER], ["cup", "hopper"])
    for each in (model, pickle.loads(pickle.dumps(model))):
        indices = each.kneighbors([COLLINS, HOPPER[:, ::-1], HOPPER, SCENE], return_distance=False)[:, 0]
        assert indices.tolist() == [1, 4, 6, 7]
        assert each.labels_[indices].tolist() == ["collins", "mirrored", "hopper", "unknown"]
    assert model.fit([COLLINS, HOPPER], [5, 6]).labels_.tolist() == [5, 6, -1]


@pytest.mark.filterwarnings("ignore:No face was found")
def test_suspects_are_positions_in_what_was_given(data):
    paths, names = sg.datasets.load_image_folder(data / "lfw", return_X_y=True)
    chosen = [10 * person + picture for person in range(8) for picture in range(4)]
    photos = [SCENE] * 3 + [paths[i] for i in chosen] + [paths[0]]
    labels = [names[0]] * 3 + [names[i] for i in chosen] + [names[10]]
    model = sg.make_face_pipeline(detect=True, false_accept_rate=0.1).fit(photos, labels)
    assert {3, 35} <= set(model.suspects_) and model.suspects_.min() == 3
    assert_array_equal(model[-1].suspects_, model.suspects_)
    assert model.kneighbors(photos[4:35])[1][:, 0].tolist() == list(range(4, 35))


@pytest.mark.parametrize("detect", [False, True])
@pytest.mark.parametrize("method", ["fit", "fit_transform", "enroll"])
@pytest.mark.parametrize("step", [0, 1, 2, 3])
def test_a_failure_in_any_step_changes_nothing(detect, method, step, monkeypatch):
    model = sg.make_face_pipeline(detect=detect, metric="euclidean")
    model.steps.insert(2, ("scale", StandardScaler(with_std=False)))
    model.fit([COLLINS, HOPPER], [0, 1])
    before = joblib.hash(model)

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("transform", "fit_transform", "_set_labels"):
            patch.setattr(type(model[step]), name, interrupt, raising=False)
        getattr(model, method)([HOPPER[:, ::-1], COLLINS[:250], COLLINS[:, ::-1]], [2, 3, 4])
    assert joblib.hash(model) == before


def test_a_photograph_without_a_face_is_not_a_face_in_every_query(model):
    photos = pd.Series([SCENE, HOPPER], index=["a", "b"])
    table = model.identify(photos)
    assert table.loc["a"].tolist() == ["unknown", np.inf, 0, "not_face"]
    assert table.loc["b", ["label", "status"]].tolist() == ["hopper", "known"]
    assert model.kneighbors(photos)[1].tolist() == [[2], [1]]
    assert_allclose(model.predict_proba(photos), [[0.5, 0.5], [0, 1]], atol=1e-6)
    assert model.transform(photos).any(axis=1).tolist() == [False, True]
    with pytest.raises(ValueError, match="stands for a rejected face"):
        clone(model).fit([COLLINS, HOPPER], ["unknown", "hopper"])


def test_everyone_in_a_group_is_named(model):
    group = collage((400, 700), (COLLINS, 0, 0, 300), (HOPPER, 20, 320, 180), (COLLINS[:, ::-1], 220, 520, 170))
    table = pickle.loads(pickle.dumps(model)).identify_all([SCENE, group]).sort_values("col")
    assert table["label"].tolist() == ["collins", "hopper", "collins"] and set(table["image"]) == {1}
    assert list(model.identify_all([SCENE])) == list(table)
    with pytest.raises(ValueError, match="detect=True"):
        sg.make_face_pipeline().identify_all([group])


def test_features_do_not_change_in_a_mirror():
    face = sg.FaceAligner(elastic=True).transform([COLLINS])[0]
    plain, mirrored = sg.FaceFeatureTransformer().transform([face, face[:, ::-1]])
    assert_allclose(plain, mirrored, atol=1e-3)
    assert np.linalg.norm(plain) == pytest.approx(1)


def test_the_pictures_show_the_points_and_the_names(model):
    table = sg.FaceAligner().detect([COLLINS])
    assert_allclose(sg.plot.landmarks(COLLINS, table).lines[0].get_xydata(), landmarks_of(table)[0, :, ::-1])
    named = pd.concat([model.identify_all([COLLINS])] * 3).assign(
        label=["$a$", -1, "b"], status=["known", "unknown", "unchecked"]
    )
    assert [text.get_text() for text in sg.plot.named_faces(COLLINS, named).texts] == ["$a$", "unknown", "b?"]
    with pytest.raises(ValueError, match="no landmarks"):
        sg.plot.landmarks(COLLINS, named)


def test_the_example_names_its_people_and_no_stranger(run_example):
    found = run_example("name_faces")
    people = found["people"]
    tiles = people["row"] // 210 * 3 + people["col"] // 200
    assert people["label"][np.argsort(tiles)].tolist() == [
        "Collins",
        "unknown",
        "Hopper",
        "Hopper",
        "Collins",
        "unknown",
    ]
    assert found["others"]["status"].tolist() == ["known", "not_face"]
    assert found["faces"]["person"].value_counts().tolist() == [3, 3, 1, 1]


def test_landmarks_on_held_out_faces(data):
    table = pd.read_csv(data / "landmarks" / "points.csv")[:1000:10]
    found = sg.FaceAligner().detect([data / "landmarks" / name for name in table["file"]]).drop_duplicates("image")
    truth = landmarks_of(table)[found["image"]]
    errors = np.linalg.norm(landmarks_of(found) - truth, axis=2).mean(axis=1)
    assert len(found) > 90
    assert np.median(errors / np.linalg.norm(truth[:, 0] - truth[:, 1], axis=1)) < 0.033


def test_news_photographs_are_named(data):
    paths, names = (each[:300] for each in sg.datasets.load_image_folder(data / "lfw", return_X_y=True))
    model = sg.make_face_pipeline(detect=True)
    features = model[:-1].transform(paths)
    assert features.any(axis=1).mean() > 0.98
    assert model[-1].fit(features[::2], names[::2]).score(features[1::2], names[1::2]) > 0.92
    firsts = [np.arange(300) % 10 == k for k in range(10)]
    alone = [model[-1].fit(features[one], names[one]).score(features[~one], names[~one]) for one in firsts]
    assert np.mean(alone) > 0.64
