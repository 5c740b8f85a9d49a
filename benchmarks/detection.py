"""The face detector, and detectors trained on a user's own objects."""

import warnings
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.harness import compare, data_folder, duration, megabytes, peak_bytes, photo, seconds
from skimgfund.metrics import BOX_COLUMNS, match_detections, pairwise_iou

IOU = 0.3  # at which default boxes are counted as hits
OVERLAPS = (IOU, 0.5, 0.75)


def training_set():
    crops = np.load(data_folder() / "face_crops.npz")["crops"]
    return crops, sg.datasets.load_image_folder(data_folder() / "nonface_scenes").data


def boxes_of(paths, table):
    return [table.loc[table["file"] == Path(path).name, BOX_COLUMNS].to_numpy(float) for path in paths]


def gray(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


@cache
def group_photos():
    """The grey images, their boxes and their names. They guided the design, and none is trained on."""
    paths = sg.datasets.load_image_folder(data_folder() / "group_photos").data
    table = pd.read_csv(data_folder() / "group_photos" / "boxes.csv")
    return list(map(gray, paths)), boxes_of(paths, table), [Path(path).name for path in paths]


def blood_smears(kind):
    """The paths and the boxes of one kind of cell. The first 20 are for training; the next 30 guided the design."""
    paths = sg.datasets.load_image_folder(data_folder() / "blood").data
    table = pd.read_csv(data_folder() / "blood" / "boxes.csv")
    return paths, boxes_of(paths, table[table["kind"] == kind])


def cards(split):
    """The paths and the labelled boxes of six kinds of playing card."""
    return sg.datasets.load_annotations(data_folder() / "annotated" / "cards" / split, return_X_y=True)


def pedestrians(split):
    folder = data_folder() / "annotated" / "pedestrians"
    table = pd.read_csv(folder / "boxes.csv")
    paths = [folder / name for name in sorted(set(table.loc[table["split"] == split, "file"]))]
    return paths, boxes_of(paths, table)


def hits_and_false_boxes(truth, detections):
    hits = match_detections(truth, detections, IOU)
    return int(hits.sum()), int((~hits).sum())


@cache
def cascade():
    return cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")


def cascade_boxes(images, min_neighbors=3):
    """The cascade's boxes, each scored by how many raw hits it stands for."""
    rows = []
    for position, image in enumerate(images):
        boxes, counts = cascade().detectMultiScale2(image, 1.1, min_neighbors, minSize=(24, 24))
        rows += [(position, y, x, h, w, count) for (x, y, w, h), count in zip(boxes, np.ravel(counts), strict=True)]
    return pd.DataFrame(rows, columns=["image", *BOX_COLUMNS, "score"])


def speed():
    images = group_photos()[0]
    detector = sg.load_face_detector()
    yield compare(
        "face `detect`, `group_photos`",
        lambda: detector.detect(images),
        "`frontalface_alt2`",
        lambda: cascade_boxes(images),
        5,
    )


def quality_row(name, truth, ranked, default):
    n_hits, n_false = hits_and_false_boxes(truth, default)
    precisions = {iou: sg.metrics.detection_average_precision(truth, ranked, iou=iou) for iou in OVERLAPS}
    return {
        "Detector": name,
        **{f"Average precision at {iou}": f"{precision:.3f}" for iou, precision in precisions.items()},
        f"Recall by default, at {IOU}": f"{n_hits / sum(map(len, truth)):.1%}",
        "False boxes by default": n_false,
    }


def detections(detector, images):
    ranked = detector.detect(images, -np.inf)
    return ranked, ranked[ranked["score"] >= detector.threshold_]


def face_rows():
    images, truth, _ = group_photos()
    crops, scenes = training_set()
    detectors = {
        "`load_face_detector()`": sg.load_face_detector(),
        "gradients, from 40 crops and 55 scenes": sg.EigenpatchDetector().fit(crops[::170], background=scenes[::5]),
        "`features='pixels'`, from all crops and scenes": sg.EigenpatchDetector("pixels").fit(crops, background=scenes),
    }
    for name, detector in detectors.items():
        yield quality_row(name, truth, *detections(detector, images))
    yield quality_row("OpenCV `frontalface_alt2`", truth, cascade_boxes(images, 1), cascade_boxes(images))


def blood_rows():
    for kind in ("WBC", "Platelets"):
        paths, truth = blood_smears(kind)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Some platelets are unmarked.
            detector = sg.EigenpatchDetector().fit(paths[:20], truth[:20])
        tables = detections(detector, paths[20:])
        yield quality_row(f"`blood`, {kind}", truth[20:], *tables)
        last_tables = [table[table["image"] >= 30] for table in tables]
        yield quality_row(f"`blood`, {kind}, the last 30 smears", [[]] * 30 + truth[50:], *last_tables)


def annotated_rows():
    """Defaults were chosen by cross-validation within the training halves."""
    for name, load in {"`annotated/cards`, six classes": cards, "`annotated/pedestrians`": pedestrians}.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Some people are unmarked.
            detector = sg.EigenpatchDetector().fit(*load("train"))
        paths, truth = load("test")
        yield quality_row(name, truth, *detections(detector, paths))


def unseen_rows():
    """Photographs that guided nothing: news portraits, and scenes with few people or none."""
    portraits = list(map(gray, sg.datasets.load_image_folder(data_folder() / "lfw").data[::8]))
    scenes = [gray(data_folder() / "wang" / f"{number}.jpg") for number in range(301, 1000, 10)]
    named_heads = [np.array([(55.0, 55, 140, 140)])] * len(portraits)
    for name, detect in {
        "`load_face_detector()`": sg.load_face_detector().detect,
        "`frontalface_alt2`": cascade_boxes,
    }.items():
        n_found, _ = hits_and_false_boxes(named_heads, detect(portraits))
        yield {
            "Detector": name,
            f"Central faces found in {len(portraits)} of `lfw`": n_found,
            f"Boxes in {len(scenes)} of `wang`'s buses, animals, flowers, mountains and food": len(detect(scenes)),
        }


def tilt_rows():
    """Faces that the shipped detector was not trained on, turned until the line of the eyes has a given tilt."""
    faces = pd.read_csv(data_folder() / "landmarks" / "points.csv")[::10]
    detector = sg.load_face_detector()
    row = {"Tilt, degrees": "Faces found"}
    for tilt in (0, 10, 20, 30):
        images, heads = [], []
        for number, face in enumerate(faces.itertuples()):
            points = np.reshape(face[2:], (5, 2))
            down, across = points[1] - points[0]
            degrees = np.degrees(np.arctan2(down, across)) + tilt * (-1) ** number
            centre = points.mean(axis=0)
            picture = Image.fromarray(gray(data_folder() / "landmarks" / face.file))
            images.append(np.asarray(picture.rotate(degrees, Image.Resampling.BILINEAR, center=tuple(centre[::-1]))))
            side = 3.3 * np.linalg.norm(points[:2].mean(axis=0) - points[3:].mean(axis=0))
            heads.append([*(centre - side / 2), side, side])
        found = detector.detect(images)
        overlaps = pairwise_iou(found[BOX_COLUMNS].to_numpy(), np.array(heads))[np.arange(len(found)), found["image"]]
        row[str(tilt)] = f"{found['image'][overlaps >= IOU].nunique() / len(faces):.1%}"
    yield row


def quality():
    yield from face_rows()
    yield from blood_rows()
    yield from annotated_rows()
    yield from unseen_rows()
    yield from tilt_rows()


def scaling():
    crops, scenes = training_set()
    paths = sg.datasets.load_image_folder(data_folder() / "lfw").data
    arrays = np.array(list(map(sg.read_image, paths[:200])))
    detector = sg.load_face_detector()
    large = photo(3000, 4000)
    pipeline = make_pipeline(sg.ImageResizer((36, 36)), detector)
    card_paths = cards("test")[0]
    card_arrays = list(map(sg.read_image, card_paths))
    card_detector = sg.EigenpatchDetector()
    tilted = sg.load_face_detector().set_params(angles=(-30, 0, 30))
    jobs = {
        "`fit` on 54 scenes with six kinds of card": lambda: card_detector.fit(*cards("train")),
        "`detect`, 54 scenes of cards as a list": lambda: card_detector.detect(card_arrays),
        "`detect`, 54 scenes of cards as paths": lambda: card_detector.detect(card_paths),
        "`fit` on 6,713 crops and 274 scenes": lambda: sg.EigenpatchDetector().fit(crops, background=scenes),
        "`detect`, 20 of 250 x 250 as an array": lambda: detector.detect(arrays[:20]),
        "`detect`, 200 as an array": lambda: detector.detect(arrays),
        "`detect`, 200 as an array, at three angles": lambda: tilted.detect(arrays),
        "`detect`, 200 as a list": lambda: detector.detect(list(arrays)),
        "`detect`, 200 as paths": lambda: detector.detect(paths[:200]),
        "`score_samples`, 200 paths through a Pipeline": lambda: pipeline.score_samples(paths[:200]),
        "`detect`, 12 MP": lambda: detector.detect([large]),
        "`detect_image`, 12 MP, `min_size=200`": lambda: detector.detect_image(large, min_size=200),
    }
    detector.detect(arrays[:1])
    for name, job in jobs.items():
        yield {"Job": name, "Time": duration(seconds(job)), "Peak memory": megabytes(peak_bytes(job))}
