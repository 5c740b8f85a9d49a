"""Boxes land on their objects in the image that `read_image` gives."""

import numpy as np
import pytest
from PIL import Image

import skimgfund as sg
from skimgfund._core.reading import read_header
from skimgfund.datasets import load_annotations
from tests.datasets.annotations.writers import BOX, YOLO_LINE, boxes_in, coco, picture, voc, voc_object, write


def photo(path, orientation):
    """Store a bright patch that is off centre both ways, and return the box in which it is seen."""
    pixels = np.zeros((60, 80), np.uint8)
    pixels[10:40, 20:55] = 255
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path, exif=exif, quality=95)
    rows, cols = np.nonzero(sg.read_image(path) > 127)
    return [rows.min(), cols.min(), np.ptp(rows) + 1, np.ptp(cols) + 1]


AS_STORED = voc_object((21, 11, 55, 40))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_both_frames_in_every_orientation(orientation, suffix, tmp_path):
    row, col, height, width = seen = photo(tmp_path / f"a{suffix}", orientation)
    size = sg.read_image(tmp_path / f"a{suffix}").shape[::-1]
    write(tmp_path / "a.xml", voc(objects=voc_object((col + 1, row + 1, col + width, row + height)), size=size))
    assert boxes_in(load_annotations(tmp_path).target[0]) == [seen]

    write(tmp_path / "a.xml", voc(objects=AS_STORED))
    frame = "stored" if orientation < 5 else None  # Only a quarter turn shows in the size.
    assert boxes_in(load_annotations(tmp_path, frame=frame).target[0]) == [seen]


def test_a_half_turn_follows_the_quarter_turns_of_its_set(tmp_path):
    seen = [[photo(tmp_path / "a.jpg", 3)], [photo(tmp_path / "b.jpg", 6)]]
    for name in "ab":
        write(tmp_path / f"{name}.xml", voc(f"{name}.jpg", AS_STORED))
    assert list(map(boxes_in, load_annotations(tmp_path).target)) == seen


def test_yolo_s_fractions_are_of_the_upright_image(tmp_path):
    picture(tmp_path / "a.jpg", (60, 80), orientation=8)
    assert boxes_in(load_annotations(write(tmp_path / "a.txt", YOLO_LINE)).target[0]) == [BOX]


def test_label_studio_states_the_stored_size_of_an_upright_image(tmp_path):
    picture(tmp_path / "a.jpg", (60, 80), orientation=6)
    polygon = {"bbox": [15, 40 / 3, 30, 40], "segmentation": [[15, 40 / 3, 45, 40 / 3, 45, 160 / 3]]}
    shapes = [{"bbox": [20, 10, 40, 30], "segmentation": []}, polygon]
    write(tmp_path / "result.json", coco(annotations=shapes, size=(60, 80), info={"contributor": "Label Studio"}))
    assert boxes_in(load_annotations(tmp_path).target[0]) == [BOX, BOX]


def test_boxes_that_fit_only_the_upright_image_overrule_the_size(tmp_path):
    picture(tmp_path / "a.jpg", (60, 80), orientation=6)
    write(tmp_path / "a.json", coco(annotations=[{"bbox": [50, 10, 25, 30]}], size=(60, 80)))
    assert boxes_in(load_annotations(tmp_path).target[0]) == [[10, 50, 30, 25]]


def test_boxes_follow_a_resized_image(tmp_path):
    picture(tmp_path / "a.jpg", (40, 30))
    assert boxes_in(load_annotations(write(tmp_path / "a.xml", voc())).target[0]) == [[5, 10, 15, 20]]


@pytest.mark.parametrize("size", [(60, 80), (80, 50), (40, 30)])
def test_a_size_that_is_not_of_a_plain_copy_is_asked_about(size, tmp_path):
    picture(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match=f"states {size[0]} x {size[1]} pixels, but the image has 80 x 60.*resized"):
        load_annotations(write(tmp_path / "a.xml", voc(size=size)))
    assert boxes_in(load_annotations(tmp_path, resized=False).target[0]) == [BOX]
    stretched = np.multiply(BOX, [60 / size[1], 80 / size[0]] * 2)
    assert boxes_in(load_annotations(tmp_path, resized=True).target[0])[0] == pytest.approx(stretched)


def test_one_overhanging_box_does_not_turn_a_set(tmp_path):
    seen = photo(tmp_path / "a.jpg", 6)
    photo(tmp_path / "b.jpg", 6)
    write(tmp_path / "a.xml", voc(objects=AS_STORED + voc_object((70, 1, 80, 9))))
    write(tmp_path / "b.xml", voc("b.jpg", voc_object((1, 50, 9, 70))))
    assert boxes_in(load_annotations(tmp_path).target[0])[0] == seen


def test_headers_agree_with_the_pixels(data):
    paths = [path for path in sg.datasets.load_image_folder(data / "formats").data if "multipage" not in path]
    assert [read_header(path).shape for path in paths] == [sg.read_image(path).shape[:2] for path in paths]
