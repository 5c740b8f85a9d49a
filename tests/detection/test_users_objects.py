"""Training on scenes with boxes: colour, shapes, sizes, the frame, and labels with gaps."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import coins

import skimgfund as sg
from benchmarks.detection import blood_smears, cards, detections, group_photos, hits_and_false_boxes, training_set
from skimgfund.metrics._boxes import pairwise_iou
from tests.detection.drawn import GREEN, RED, discs, found, scene

pytestmark = pytest.mark.filterwarnings("error:Some scenes seem")

SIGNS = [[(10 + 3 * i, 20 + 6 * i, 60, 28 if i % 2 else 60)] for i in range(18)]


@pytest.fixture(scope="module")
def sign_detector():
    return sg.EigenpatchDetector().fit([scene(800 + i, boxes) for i, boxes in enumerate(SIGNS)], SIGNS)


@pytest.mark.parametrize("first_seed", [800, 900], ids=["seen", "new"])
def test_objects_of_two_shapes_each_get_a_box_of_their_shape(sign_detector, first_seed):
    for i, boxes in enumerate(SIGNS):
        assert pairwise_iou(found(sign_detector, scene(first_seed + i, boxes)), np.array(boxes)).item() > 0.7


def test_a_shape_between_the_two_is_found_as_it_is(sign_detector):
    (box,) = found(sign_detector, scene(940, [(30, 50, 60, 42)]))
    assert box[2] / box[3] == pytest.approx(60 / 42, rel=0.15)


def test_the_sizes_come_from_the_boxes(sign_detector):
    assert sign_detector.size_range_ == pytest.approx((28 / 1.3, 60 * 1.3))
    large = scene(950, [(5, 30, 140, 140)])
    assert len(found(sign_detector, large)) == 0
    assert len(sign_detector.detect_image(large, max_size=200)) == 1
    assert len(sign_detector.detect_image(large, min_size=100)) == 1


@pytest.mark.parametrize("box", [(-18, 70, 60, 60), (110, 70, 60, 60), (40, -20, 60, 60), (40, 160, 60, 60)])
def test_an_object_that_the_frame_cuts_by_a_third_is_found(sign_detector, box):
    visible = sg.detection.cut_to_frame(np.array([box], float), (150, 200))
    assert pairwise_iou(found(sign_detector, scene(960, [box])), visible).item() > 0.6


@pytest.mark.parametrize("features", ["gradients", "pixels"])
def test_colour_tells_red_discs_from_green_ones_of_equal_luma(features):
    X, boxes = zip(*(discs(seed, [RED, RED, GREEN, GREEN]) for seed in range(14)), strict=True)
    detector = sg.EigenpatchDetector(features).fit(X[:10], [entry[:2] for entry in boxes[:10]])
    for image, entry in zip(X[10:], boxes[10:], strict=True):
        assert (pairwise_iou(found(detector, image), entry) > 0.6).sum(axis=0).tolist() == [1, 1, 0, 0]
    assert detector.count(X[10:]).tolist() == [2] * 4


def test_a_detector_trained_on_colour_still_searches_grey_images():
    def tinted(image):
        return (image[..., np.newaxis] * [1, 0.8, 0.4]).astype(np.uint8)

    boxes = [[(10 + 5 * i, 12 + 9 * i, 54, 36)] for i in range(10)]
    detector = sg.EigenpatchDetector("pixels").fit([tinted(scene(i, entry)) for i, entry in enumerate(boxes)], boxes)
    image = scene(99, [(40, 70, 54, 36)])
    assert detector.stages_.features.color
    assert detector.count([tinted(image), image, np.dstack([image] * 3)]).tolist() == [1, 1, 1]


def test_unmarked_objects_are_named_and_do_not_raise_the_threshold(tmp_path):
    boxes = [[(10 + 3 * i, 12, 54, 36), (60, 100 + 4 * i, 60, 40)] for i in range(12)]
    paths = [tmp_path / f"{i}.png" for i in range(12)]
    for i, path in enumerate(paths):
        Image.fromarray(scene(500 + i, boxes[i])).save(path)
    marked = [entry[:1] if i in (2, 7, 11) else entry for i, entry in enumerate(boxes)]
    with pytest.warns(UserWarning, match=r"image 7 \(.*7\.png\) at \((5[7-9]|6[0-3]), (12[5-9]|13[01]), ") as caught:
        detector = sg.EigenpatchDetector().fit(paths, marked)
    assert str(caught[0].message).count(".png") == 3 and caught[0].filename == __file__
    assert detector.count([scene(600 + i, entry) for i, entry in enumerate(boxes)]).tolist() == [2] * 12


def test_no_cap_on_candidates_changes_a_count():
    upper, lower = np.split(coins(), [90])
    boxes = [
        (28, 18, 52, 52),
        (33, 77, 46, 46),
        (24, 128, 54, 54),
        (25, 189, 52, 52),
        (29, 252, 46, 46),
        (12, 303, 64, 64),
    ]
    detector = sg.EigenpatchDetector().fit([upper], [boxes])
    assert detector.count([lower, np.tile(lower, (5, 5))]).tolist() == [18, 450]


def test_one_unmarked_face_in_real_photographs(data):
    images, truth, names = group_photos()
    smallest = np.argsort([image.size for image in images], kind="stable")[:44]
    marked = [truth[i][1:] if names[i] == "trek-trio.gif" else truth[i] for i in smallest[::2]]
    position = [names[i] for i in smallest[::2]].index("trek-trio.gif")
    with pytest.warns(UserWarning, match=f"image {position} at"):
        detector = sg.EigenpatchDetector().fit([images[i] for i in smallest[::2]], marked)
    odd_truth = [truth[i] for i in smallest[1::2]]
    n_hits, n_false = hits_and_false_boxes(odd_truth, detector.detect([images[i] for i in smallest[1::2]]))
    assert n_hits > 0.65 * sum(map(len, odd_truth)) and n_false < 15


@pytest.mark.filterwarnings("ignore:Some scenes seem")
def test_white_blood_cells_from_twenty_smears(data):
    paths, truth = blood_smears("WBC")
    detector = sg.EigenpatchDetector().fit(paths[:20], truth[:20])
    assert detector.score(paths[20:50], truth[20:50]) > 0.95
    assert hits_and_false_boxes(truth[20:50], detector.detect(paths[20:50]))[0] > 0.8 * sum(map(len, truth[20:50]))


@pytest.mark.filterwarnings("ignore:Some scenes seem")
@pytest.mark.parametrize(("features", "floor"), [("gradients", 0.85), ("pixels", 0.45)])
def test_a_few_dozen_real_crops_find_new_faces(data, features, floor):
    crops, scenes = training_set()
    images, truth, _ = group_photos()
    detector = sg.EigenpatchDetector(features).fit(crops[::170], background=scenes[::14])
    table = pd.concat(
        pd.DataFrame(boxes, columns=["row", "col", "height", "width"]).assign(image=i)
        for i, boxes in enumerate(truth[::4])
    )
    assert detector.score(images[::4], table) > floor


def test_the_likelihood_of_pixels_finds_faces_with_few_components_or_many(data):
    crops, scenes = training_set()
    images, truth, _ = group_photos()
    precisions = []
    for n_components in (10, 50):
        detector = sg.EigenpatchDetector("pixels", scoring="likelihood", n_components=n_components)
        detector.fit(crops[:6600:22], background=scenes[:270:27])
        ranked, default = detections(detector, images[::8])
        assert hits_and_false_boxes(truth[::8], default)[0] > 0.6 * sum(map(len, truth[::8]))
        precisions.append(sg.metrics.detection_average_precision(truth[::8], ranked, iou=0.3))
    assert precisions[1] > max(precisions[0] - 0.05, 0.6)


def test_six_kinds_of_card_from_their_annotation_files(data):
    detector = sg.EigenpatchDetector().fit(*cards("train"))
    paths, truth = cards("test")
    ranked = detector.detect(paths, -np.inf)
    assert detector.classes_.tolist() == ["ace", "jack", "king", "nine", "queen", "ten"]
    assert sg.metrics.detection_average_precision(truth, ranked, iou=0.5) > 0.7
    assert sg.metrics.detection_average_precision(truth, ranked, iou=0.75) > 0.55
