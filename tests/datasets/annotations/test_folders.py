"""Which image each annotation belongs to, and what becomes of those that belong to none."""

import os

import pytest

from skimgfund.datasets import load_annotations
from tests.datasets.annotations.writers import BOX, YOLO_LINE, boxes_in, coco, labelme, picture, voc, write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# The annotation, its text, the image, and an image of the same name that is not meant.
LAYOUTS = {
    "stale": ("a.xml", voc(more=r"<path>C:\old\a.jpg</path>"), "a.jpg", "old2/a.jpg"),
    "other case": ("a.xml", voc(), "a.JPG", "masks/a.jpg"),
    "converted": ("a.xml", voc("a.png"), "a.jpg", "masks/a.bmp"),
    "renamed": ("b.xml", voc("a.jpg"), "b.jpg", "more/a.jpg"),
    "only the tag": ("b.xml", voc("a.jpg"), "a.jpg", "more/a.jpg"),
    "dots": ("a.rf.1.txt", YOLO_LINE, "a.rf.1.jpg", "more/a.rf.1.jpg"),
    "accents": ("x.json", coco(["caf\u00e9.jpg"]), "cafe\u0301.jpg", "more/cafe.jpg"),
    "devkit": ("Annotations/a.xml", voc(), "JPEGImages/a.jpg", "SegmentationClass/a.png"),
    "any sibling": ("xml/a.xml", voc(), "photos/a.jpg", "masks/a.png"),
    "one level up": ("xml/a.xml", voc(), "a.jpg", "masks/a.png"),
    "ultralytics": ("labels/train/a.txt", YOLO_LINE, "images/train/a.jpg", "images/val/a.jpg"),
    "roboflow": ("train/labels/a.txt", YOLO_LINE, "train/images/a.jpg", "valid/images/a.jpg"),
    "coco": ("annotations/instances_val2017.json", coco(), "val2017/a.jpg", "train2017/a.jpg"),
    "cvat": ("annotations/instances_default.json", coco(), "images/default/a.jpg", "images/other/a.jpg"),
    "label studio": ("result.json", coco(["/data/upload/1/a%20b.jpg"]), "images/a b.jpg", "more/a b.jpg"),
    "subfolders": ("all.json", coco([r"D:\set\day2\a.jpg"]), "day2/a.jpg", "day1/a.jpg"),
    "labelme": ("json/a.json", labelme(r"..\photos\a.jpg"), "photos/a.jpg", "others/a.jpg"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_image_is_found_from_the_top_the_folder_or_the_file(layout, tmp_path):
    name, text, image, other = LAYOUTS[layout]
    top = tmp_path / "set"
    file, image = write(top / name, text), picture(top / image)
    picture(top / other)
    for path in (top, file.parent, file):
        (found,), (table,) = load_annotations(path, return_X_y=True)
        assert os.path.samefile(found, image)  # noqa: PTH121
        assert boxes_in(table) == [BOX]


@pytest.fixture
def yolo_set(tmp_path):
    write(tmp_path / "data.yaml", "path: /home/else/pets\ntrain: images/train\nval: images/val\nnames: [cat]")
    write(tmp_path / "README.txt", "Exported on 3 May", "utf-16")
    write(tmp_path / "train.txt", "images/train/2.jpg")
    for name in ("train/10", "train/2", "val/2"):
        write(tmp_path / "labels" / f"{name}.txt", YOLO_LINE)
        picture(tmp_path / "images" / f"{name}.jpg")
    picture(tmp_path / "images/train/3.jpg")
    return tmp_path


@pytest.mark.parametrize(("path", "n_images"), [("", 4), ("data.yaml", 4), ("labels/train", 3), ("images/train", 3)])
def test_a_yolo_image_without_a_file_shows_no_object(path, n_images, yolo_set):
    found = load_annotations(yolo_set / path)
    names = ["train/2.jpg", "train/3.jpg", "train/10.jpg", "val/2.jpg"][:n_images]
    assert found.data.tolist() == [str(yolo_set / "images" / name) for name in names]
    assert [table["label"].tolist() for table in found.target] == [["cat"], [], ["cat"], ["cat"]][:n_images]


@pytest.mark.parametrize("text", ["0;0.5;0.5;0.1;0.1", "0 40 25 40 30", "\xff"])
def test_a_damaged_yolo_file_does_not_make_a_background(text, yolo_set):
    write(yolo_set / "labels/train/3.txt", text, "latin-1")
    with pytest.warns(UserWarning, match=r"3\.txt"):
        assert len(load_annotations(yolo_set, errors="skip").data) == 3


@pytest.mark.parametrize("train", ["pets/images/train", "../pets/images/train", r"[C:\old\pets\images\train]"])
def test_a_description_reads_only_the_folders_that_it_names(train, tmp_path):
    for name in ("cars", "pets"):
        write(tmp_path / name / "labels/train/a.txt", YOLO_LINE)
        image = picture(tmp_path / name / "images/train/a.jpg")
    found = load_annotations(write(tmp_path / "pets.yaml", f"train: {train}\nval: {train}\ntest:\nnames: [cat]"))
    assert (found.data.tolist(), found.target_names.tolist()) == ([image], ["cat"])


def test_a_yolo_set_that_is_mostly_unlabelled_says_so(yolo_set):
    for name in "45":
        picture(yolo_set / f"images/train/{name}.jpg")
    with pytest.warns(UserWarning, match="3 image.*most of them"):
        load_annotations(yolo_set / "labels/train")


def test_a_missing_image_is_not_taken_from_another_split(yolo_set):
    (yolo_set / "images/train/2.jpg").unlink()
    with pytest.raises(ValueError, match=r"2\.txt: found no image '2'.*`images`"):
        load_annotations(yolo_set)


def test_a_stale_folder_does_not_lead_to_the_image_of_another_split(tmp_path):
    for split in ("train", "test"):
        write(tmp_path / split / "a.xml", voc(more="<folder>test</folder>"))
    picture(tmp_path / "test/a.jpg")
    with pytest.raises(ValueError, match="found no image"):
        load_annotations(tmp_path / "train")


def test_an_image_that_waits_for_its_labels_is_left_out_and_named(tmp_path):
    write(tmp_path / "a.xml", voc())
    write(tmp_path / "a.txt", "A caption.")
    labelled, waiting = picture(tmp_path / "a.jpg"), picture(tmp_path / "b.jpg")
    with pytest.warns(UserWarning, match=r"1 image.*b\.jpg"):
        found = load_annotations(tmp_path)
    assert (found.data.tolist(), found.unannotated.tolist()) == ([labelled], [waiting])


def test_skipping_lists_all_that_it_leaves_out(tmp_path):
    write(tmp_path / "a.json", labelme(shapes=[{}, {"shape_type": "point", "points": [[5, 5]]}]))
    write(tmp_path / "b.json", labelme("b.jpg"))
    write(tmp_path / "c.json", labelme("c.jpg"))
    picture(tmp_path / "a.jpg")
    write(tmp_path / "c.jpg", "no picture")
    with pytest.raises(ValueError, match=r"(?s)3 fault.*errors='skip'"):
        load_annotations(tmp_path)
    with pytest.warns(UserWarning, match="3 fault"):
        found = load_annotations(tmp_path, errors="skip")
    assert list(map(boxes_in, found.target)) == [[BOX]]
    assert found.skipped["path"].tolist() == [str(tmp_path / f"{name}.json") for name in "abc"]


def test_two_images_of_one_stem_need_a_file_that_says_which(tmp_path):
    picture(tmp_path / "a.jpg")
    meant = picture(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"may be .*a\.jpg or .*a\.png"):
        load_annotations(write(tmp_path / "a.txt", YOLO_LINE))
    assert load_annotations(write(tmp_path / "a.xml", voc("a.png"))).data.tolist() == [meant]


def test_two_formats_are_joined_unless_they_describe_one_image(tmp_path):
    for name in "ab":
        picture(tmp_path / f"{name}.jpg")
    write(tmp_path / "a.xml", voc())
    write(tmp_path / "b.txt", YOLO_LINE)
    assert load_annotations(tmp_path).target_names.tolist() == ["0", "cat"]
    write(tmp_path / "a.txt", YOLO_LINE)
    with pytest.raises(ValueError, match=r"described twice.*a\.txt.*a\.xml.*`format`"):
        load_annotations(tmp_path)
    assert load_annotations(tmp_path, format="yolo").target_names.tolist() == ["0"]


def test_images_far_away(tmp_path):
    file = write(tmp_path / "here/deep/xml/a.xml", voc())
    image = picture(tmp_path / "there/day1/a.jpg")
    with pytest.raises(ValueError, match="found no image"):
        load_annotations(file)
    assert load_annotations(file, images=tmp_path / "there").data.tolist() == [image]
    assert load_annotations(write(file, voc(more=f"<path>{image}</path>"))).data.tolist() == [image]


def test_a_copied_set_uses_its_own_images(tmp_path):
    original, copy = picture(tmp_path / "original/a.jpg"), picture(tmp_path / "copy/a.jpg")
    write(tmp_path / "copy/a.json", labelme(original))
    assert load_annotations(tmp_path / "copy").data.tolist() == [copy]


def test_no_annotations_and_bad_arguments(tmp_path):
    write(tmp_path / "notes.json", "{}")
    with pytest.raises(ValueError, match=r"Found no annotations.*notes\.json"):
        load_annotations(tmp_path)
    with pytest.raises(FileNotFoundError):
        load_annotations(tmp_path / "missing")
    for name in ("format", "frame", "resized", "errors"):
        with pytest.raises(ValueError, match=f"{name} must be"):
            load_annotations(tmp_path, **{name: "other"})
