"""What the shapes, flags and names of each format become."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from skimgfund.datasets import load_annotations
from skimgfund.datasets._annotations.coco import _extent_of_runs
from tests.datasets.annotations.writers import BOX, YOLO_LINE, boxes_in, coco, labelme, picture, voc, voc_object, write


@pytest.fixture
def table_of(tmp_path):
    picture(tmp_path / "a.jpg")

    def load(name, text, written_in="utf-8", **options):
        write(tmp_path / name, text, written_in)
        (table,) = load_annotations(tmp_path, **options).target
        return table

    return load


def shape(kind, *points, **more):
    return {"shape_type": kind, "points": points, **more}


ROTATION = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
POLYGON = "<pt><x>20</x><y>10</y></pt><pt><x>60</x><y>15</y></pt><pt><x>30</x><y>40</y></pt>"
MIT_OBJECT = "<object><name>cat</name><deleted>{}</deleted><polygon>" + POLYGON + "</polygon></object>"
SAME_BOX = {
    "voc": ("a.xml", voc()),
    "voc with decimals": ("a.xml", voc(objects=voc_object(("21.0", " 11 ", "60.00", "4e1")))),
    "voc backwards": ("a.xml", voc(objects=voc_object((60, 40, 21, 11)))),
    "voc with parts": ("a.xml", voc(objects=voc_object(more=voc_object((1, 1, 5, 5)).replace("object", "part")))),
    "voc of no size": ("a.XML", voc(size=(0, 0))),
    "voc in a namespace": ("a.xml", voc().replace("<annotation>", "<annotation xmlns='urn:x'>")),
    "voc rotated": ("a.xml", voc(objects=voc_object((26, 6, 55, 45), more=ROTATION))),
    "labelme's xml": ("a.xml", voc(objects=MIT_OBJECT.format(0) + MIT_OBJECT.format(1))),
    "coco": ("all.json", coco()),
    "coco in text": ("all.json", coco(annotations=[{"bbox": ["20", "10", "40", "30"], "image_id": "0"}])),
    "coco polygons": ("all.json", coco(annotations=[{"segmentation": [[20, 10, 25, 10, 22, 15], [60, 40, 50, 30]]}])),
    "coco rotated": ("all.json", coco(annotations=[{"bbox": [25, 5, 30, 40], "attributes": {"rotation": 270}}])),
    "coco panoptic": (
        "all.json",
        coco(annotations=[{"segments_info": [{"category_id": 7, "bbox": [20, 10, 40, 30]}]}]),
    ),
    "labelme": ("a.json", labelme()),
    "labelme backwards": ("a.json", labelme(shapes=[shape("rectangle", (60, 10), (20, 40))])),
    "labelme of no type": ("a.json", labelme(shapes=[shape(None, (20, 10), (60, 15), (30, 40))])),
    "labelme mask": ("a.json", labelme(shapes=[shape("mask", (20, 10), (59, 39))])),
    "labelme group": (
        "a.json",
        labelme(
            shapes=[
                shape("rectangle", (20, 10), (25, 15), group_id=1),
                shape("point", (22, 12), group_id=1, label="eye"),
                shape("rectangle", (50, 30), (60, 40), group_id=1),
            ]
        ),
    ),
    "yolo": ("a.txt", YOLO_LINE),
    "yolo with a confidence": ("a.txt", "\r\n" + YOLO_LINE.replace("\n", " 0.9\r\n").replace(" ", "\t")),
    "yolo from notepad": ("a.txt", "\ufeff" + YOLO_LINE),
    "yolo segment": ("a.txt", f"0 0.25 {1 / 6} 0.75 0.3 0.4 {2 / 3}"),
    "yolo pose": ("a.txt", YOLO_LINE.replace("\n", " 0.1 0.1 2 0 0 0")),
}


@pytest.mark.parametrize("case", SAME_BOX)
def test_every_way_to_write_a_box_gives_one_table(case, table_of, tmp_path):
    write(tmp_path / "classes.txt", "cat\n")
    expected = pd.DataFrame([BOX], columns=["row", "col", "height", "width"], dtype=float)
    pd.testing.assert_frame_equal(table_of(*SAME_BOX[case]), expected.assign(label="cat", difficult=False, crowd=False))


@pytest.mark.parametrize("first", [0, 1])
def test_a_voc_box_of_the_whole_image_stays_inside(first, table_of):
    assert boxes_in(table_of("a.xml", voc(objects=voc_object((first, first, 80, 60))))) == [[0, 0, 60, 80]]


def test_a_circle_is_a_centre_and_a_point_on_the_rim(table_of):
    assert boxes_in(table_of("a.json", labelme(shapes=[shape("circle", (30, 20), (33, 24))]))) == [[15, 25, 10, 10]]


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("a.xml", voc(objects=voc_object(more="<difficult>1</difficult>")), [True, False]),
        ("a.xml", voc(objects=voc_object(more="<difficult>Unspecified</difficult>")), [False, False]),
        ("a.json", coco(annotations=[{"bbox": [1, 1, 5, 5], "iscrowd": 1}]), [False, True]),
        ("a.json", coco(annotations=[{"bbox": [1, 1, 5, 5], "ignore": 1}]), [True, False]),
        ("a.json", labelme(shapes=[{"flags": {"difficult": True, "iscrowd": True}}]), [True, True]),
    ],
)
def test_flags_are_kept(name, text, flags, table_of):
    assert table_of(name, text)[["difficult", "crowd"]].iloc[0].tolist() == flags


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xml", voc(objects="")), ("a.json", coco(annotations=[])), ("a.json", labelme(shapes=[])), ("a.txt", "")],
)
def test_an_image_without_objects_has_an_empty_table(name, text, table_of):
    table = table_of(name, text)
    assert table.shape == (0, 7)
    assert (table["row"].dtype, table["crowd"].dtype) == (float, bool)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)).filter(np.any))
def test_the_box_of_runs_is_that_of_their_mask(mask):
    runs = [0] * int(mask[0, 0]) + [len(list(run)) for _, run in itertools.groupby(mask.ravel("F"))]
    rows, cols = np.nonzero(mask)
    assert _extent_of_runs(runs, len(mask)) == (cols.min(), rows.min(), cols.max() + 1, rows.max() + 1)


def test_compressed_runs(table_of):
    counts = "fP21h16L2N2O000O20N10001N2N4JQm1"  # pycocotools' code for a disc of radius 6 about row 30, column 40
    table = table_of("a.json", coco(annotations=[{"segmentation": {"size": [60, 80], "counts": counts}}]))
    assert boxes_in(table) == [[24, 34, 13, 13]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "yes\r\nno\r\n\r\n"),
        ("obj.NAMES", "yes\nno"),
        ("_darknet.labels", "yes\nno"),
        ("data.yaml", "nc: 2\nnames: [yes, no]"),
        ("pets.yml", "names:\n  1: no  # not a Boolean\n  0: yes"),
    ],
)
def test_yolo_s_class_names(name, text, table_of, tmp_path):
    assert table_of("a.txt", "1 .5 .5 .1 .1")["label"].tolist() == ["1"]
    write(tmp_path / name, text)
    assert table_of("a.txt", "1 .5 .5 .1 .1")["label"].tolist() == ["no"]


def test_class_names_that_disagree_are_refused_unless_one_file_is_chosen(table_of, tmp_path):
    write(tmp_path / "classes.txt", "cat")
    description = write(tmp_path / "data.yaml", "names: [dog]")
    with pytest.raises(ValueError, match=r"data\.yaml and .*classes\.txt name the classes differently"):
        table_of("a.txt", YOLO_LINE)
    assert load_annotations(description).target_names.tolist() == ["dog"]


def test_an_accent_makes_one_class_however_it_is_spelt(table_of):
    objects = voc_object(name="caf\u00e9") + voc_object(name="cafe\u0301")
    assert table_of("a.xml", voc(objects=objects))["label"].nunique() == 1


def test_keypoints_are_not_taken_for_a_polygon(table_of, tmp_path):
    write(tmp_path / "data.yaml", "names: [cat]\nkpt_shape: [2, 2]")
    assert boxes_in(table_of("a.txt", YOLO_LINE.replace("\n", " 0.1 0.1 0.9 0.9"))) == [BOX]


ACCENTED = {
    "a.xml": voc(objects=voc_object(name="café")),
    "a.json": labelme(shapes=[{"label": "café"}]),
    "classes.txt": "café",
    "data.yaml": "names: [café]",
}


@pytest.mark.parametrize("name", ACCENTED)
def test_unicode_is_read_and_other_encodings_are_asked_for(name, table_of, tmp_path):
    if not name.startswith("a."):
        write(tmp_path / "a.txt", YOLO_LINE)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert table_of(name, ACCENTED[name], encoding)["label"].tolist() == ["café"]
    with pytest.raises(ValueError, match=f"{name}.*encoding"):
        table_of(name, ACCENTED[name], "cp1252")
    assert table_of(name, ACCENTED[name], "cp1252", encoding="cp1252")["label"].tolist() == ["café"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", voc()[:-9], "not valid XML"),
        ("a.xml", "<annotations><image/></annotations>", "CVAT's own format. Export"),
        ("a.xml", voc(objects="<object><name>cat</name></object>"), "object 1: it has neither"),
        ("a.xml", voc(objects=voc_object(("", 1, 5, 5))), "lacks 'xmin'"),
        ("a.xml", voc(objects=voc_object(("nan", 1, 5, 5))), "not finite"),
        ("a.xml", voc(objects=voc_object(name=" ")), "no class name"),
        ("a.xml", voc(objects=voc_object((90, 1, 99, 5))), "outside the 80 x 60 pixels of a.jpg"),
        ("a.json", coco()[:-9], "not valid JSON"),
        ("a.json", coco(annotations=[{"caption": "A cat."}]), "neither a bbox nor"),
        ("a.json", coco(annotations=[{"bbox": [5, 5, 0, 9]}]), "no area"),
        ("a.json", coco(annotations=[{"bbox": [5, 5, 9, 9], "image_id": 3}]), "image_id 3 is not among"),
        ("a.json", coco(annotations=[{"bbox": [5, 5, 9, 9], "category_id": 3}]), "category_id 3 is not among"),
        ("a.json", coco(images=[{"id": 0, "file_name": "a.jpg"}, {"id": 0, "file_name": "b.jpg"}]), "one id"),
        ("a.json", labelme(shapes=[shape("point", (5, 5))]), "shape 1: it is a point"),
        ("a.txt", "0 40 25 40 30", "not fractions"),
        ("a.txt", "0 0,5 0,5 0,1 0,1", "decimal points"),
        ("a.txt", "0 0.5 0.5 0.1", "line 1: its 3 coordinates"),
        ("a.txt", YOLO_LINE + "1 .5 .5 .1 .1", "line 2: .*classes.txt has no name for class 1"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(name, text, cause, table_of, tmp_path):
    write(tmp_path / "classes.txt", "cat")
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        table_of(name, text)


def test_the_cards(data):
    cards = load_annotations(data / "annotated" / "cards" / "train")
    assert len(cards.data) == 54
    assert cards.target_names.tolist() == ["ace", "jack", "king", "nine", "queen", "ten"]
