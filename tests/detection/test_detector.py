from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.model_selection import cross_val_score

import skimgfund as sg
from skimgfund.detection._stages import fine_features, score_rows
from skimgfund.metrics._boxes import overlaps


def scene(seed, boxes=(), shape=(150, 200)):
    """Clouds and bars, with a sign (a ring over a post) in each box."""
    random = np.random.default_rng(seed)
    clouds = ndimage.gaussian_filter(random.standard_normal(shape), 4)
    canvas = Image.fromarray((150 + 20 * clouds / clouds.std()).clip(0, 255).astype(np.uint8)).resize(
        (3 * shape[1], 3 * shape[0])
    )
    pen = ImageDraw.Draw(canvas)
    for _ in range(shape[0] * shape[1] // 2500):
        pen.line((random.random(4) * np.tile(canvas.size, 2)).tolist(), int(random.integers(256)), 6)
    for row, col, height, width in 3 * np.reshape(boxes, (-1, 4)):
        ink = int(random.integers(60))
        ring = [col + 0.1 * width, row + 0.07 * height, col + 0.9 * width, row + 0.6 * height]
        pen.ellipse(ring, int(random.integers(210, 256)), ink, int(0.13 * width))
        pen.rectangle([col + 0.42 * width, row + 0.6 * height, col + 0.58 * width, row + 0.95 * height], ink)
    return (np.asarray(canvas.reduce(3)) + random.normal(0, 3, shape)).clip(0, 255).astype(np.uint8)


CROPS = [scene(seed, [(20, 20, 60, 40)], (100, 80))[20:80, 20:60] for seed in range(30)]
BACKGROUND = [scene(100 + seed) for seed in range(15)]
SETTINGS = {
    "gradients": ({}, BACKGROUND),
    "gradients without scenes": ({}, None),
    "correlation": ({"features": "pixels"}, BACKGROUND),
    "equalised likelihood": (
        {"features": "pixels", "normalization": "equalize", "scoring": "likelihood", "n_components": 5},
        BACKGROUND,
    ),
}


@pytest.fixture(scope="module", params=SETTINGS)
def detector(request):
    options, background = SETTINGS[request.param]
    return sg.EigenpatchDetector(**options).fit(CROPS, background=background)


def found(detector, image, **options):
    return detector.detect([image], **options)[["row", "col", "height", "width"]].to_numpy()


@pytest.mark.parametrize(
    "box", [(40, 70, 60, 40), (10, 30, 126, 84), (70, 120, 39, 26), (0, 0, 54, 36), (93, 162, 57, 38)]
)
def test_one_object_gives_one_box(detector, box):
    boxes = found(detector, scene(200, [box]))
    assert len(boxes) == 1
    assert overlaps(boxes, np.array([box])) > 0.7


def test_scenes_without_the_object_usually_give_no_box(detector):
    empty = [scene(300 + seed) for seed in range(10)] + [np.zeros((80, 80)), np.ones((1, 1)), np.eye(2, 300)]
    assert detector.detect(empty)["image"].nunique() <= 2


def test_twelve_bits_in_sixteen_are_searched_as_well(detector):
    box = (40, 70, 60, 40)
    boxes = found(detector, scene(200, [box]) * np.uint16(16))
    assert len(boxes) == 1 and overlaps(boxes, np.array([box])) > 0.7


def test_a_higher_threshold_only_shortens_the_list(detector):
    image = scene(201, [(10, 10, 60, 40), (70, 120, 48, 32)])
    everything = detector.detect([image], -np.inf)
    assert everything["score"].is_monotonic_decreasing and len(everything) > 2
    pd.testing.assert_frame_equal(detector.detect([image]), everything[everything["score"] >= detector.threshold_])
    assert detector.score([image], [[(10, 10, 60, 40), (70, 120, 48, 32)]]) == 1


def test_new_crops_score_above_background_and_near_misses(detector):
    crops = [scene(400 + seed, [(20, 20, 60, 40)])[20:80, 20:60] for seed in range(8)]
    others = [image[:60, :40] for image in BACKGROUND] + [np.ones((9, 9))]
    assert detector.score_samples(crops).min() > detector.threshold_ > detector.score_samples(others).max()
    assert detector.score(crops) > 2


def test_the_score_is_the_likelihood_ratio_of_the_two_eigenmodels_plus_a_linear_term():
    detector = sg.EigenpatchDetector().fit(CROPS[:6])
    patches = sg.ImageResizer(detector.stages_["fine_shape"]).transform(CROPS[20:] + BACKGROUND[:10])
    rows = fine_features(detector.stages_, patches[..., np.newaxis])
    assert_allclose(detector.score_samples(patches), score_rows(detector.stages_["form"], rows), rtol=1e-3)

    def rest(rows):
        ratio = detector.object_model_.score_samples(rows) - detector.background_model_.score_samples(rows)
        return score_rows(detector.stages_["form"], rows) - ratio

    objects, others = rows[:10], rows[10:]
    assert rest(objects).min() > rest(others).max()
    assert_allclose(rest((objects + others) / 2), (rest(objects) + rest(others)) / 2, atol=0.05)


def test_sizes_outside_the_range_are_not_reported():
    detector = sg.EigenpatchDetector("pixels").fit(CROPS[:3])
    image = scene(202, [(5, 5, 120, 80), (60, 110, 54, 36), (20, 160, 27, 18)])
    for sizes, widths in {(16, None): [18, 36, 80], (30, None): [36, 80], (30, 50): [36]}.items():
        detector.set_params(min_size=sizes[0], max_size=sizes[1])
        assert_allclose(np.sort(found(detector, image)[:, 3]), widths, rtol=0.12)


def test_training_from_scenes_with_boxes():
    boxes = [[(10 + 3 * i, 12, 54, 36), (60, 100 + 4 * i, 72, 48)][: i % 3] for i in range(12)]
    X = [scene(500 + i, entry) for i, entry in enumerate(boxes)]
    assert cross_val_score(sg.EigenpatchDetector(), X, boxes, cv=2, error_score="raise").min() > 0.95
    table = pd.DataFrame(
        [(i, *box) for i, entry in enumerate(boxes) for box in entry],
        columns=["image", "row", "col", "height", "width"],
    )
    assert (
        sg.EigenpatchDetector("pixels").fit(X, table).threshold_
        == sg.EigenpatchDetector("pixels").fit(X, boxes).threshold_
    )


def test_unusable_training_data_names_its_cause():
    with pytest.warns(UserWarning, match="flat"):
        sg.EigenpatchDetector().fit(np.ones((3, 20, 20)))
    with pytest.raises(ValueError, match="no boxes"):
        sg.EigenpatchDetector().fit(BACKGROUND[:2], [[], []])
    with pytest.raises(ValueError, match=r"Image 1: .*positive size"):
        sg.EigenpatchDetector().fit(BACKGROUND[:2], [[], [(1, 1, 0, 5)]])
    with pytest.raises(ValueError, match=r"Image 0: .*outside"):
        sg.EigenpatchDetector().fit(BACKGROUND[:1], [[(400, 1, 30, 30)]])
    with pytest.raises(ValueError, match=r"pass \[image\]"):
        sg.EigenpatchDetector().fit(CROPS, background=BACKGROUND[0])


def test_a_few_dozen_real_crops_find_new_faces(data):
    crops = np.load(data / "face_crops.npz")["crops"][::170]
    scenes = sg.datasets.load_image_folder(data / "nonface_scenes").data[::14]
    photos = sg.datasets.load_image_folder(data / "group_photos").data[::4]
    table = pd.read_csv(data / "group_photos" / "boxes.csv")
    truth = [table[table["file"] == Path(path).name].iloc[:, 1:].to_numpy(float) for path in photos]
    assert sg.EigenpatchDetector().fit(crops, background=scenes).score(photos, truth) > 0.8


def test_blank_scenes_that_offer_nothing_to_mine_will_do():
    detector = sg.EigenpatchDetector().fit(CROPS[:8], background=[np.full((30, 20), 0.5)] * 12)
    box = (40, 70, 60, 40)
    assert overlaps(found(detector, scene(200, [box]), threshold=-np.inf)[:1], np.array([box])) > 0.5
