"""Template matching and face detection."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import skimgfund as sg
from benchmarks.harness import compare, data_folder, duration, megabytes, peak_bytes, photo, seconds
from skimgfund.metrics._boxes import match_detections


def training_set():
    return np.load(data_folder() / "face_crops.npz")["crops"], sg.datasets.load_image_folder(
        data_folder() / "nonface_scenes"
    ).data


@cache
def face_detector(features="gradients"):
    crops, scenes = training_set()
    return sg.EigenpatchDetector(features, min_size=24).fit(crops, background=scenes)


def group_photos():
    """The grey images and their boxes. All but every fourth guided the design; none is trained on."""
    paths, table = (
        sg.datasets.load_image_folder(data_folder() / "group_photos").data,
        pd.read_csv(data_folder() / "group_photos" / "boxes.csv"),
    )
    images = [
        image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in map(sg.read_image, paths)
    ]
    return images, [table[table["file"] == Path(path).name].iloc[:, 1:].to_numpy(float) for path in paths]


@cache
def cascade():
    return cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")


def cascade_boxes(images, min_neighbors=3):
    """The cascade's boxes, each scored by how many raw hits it stands for."""
    rows = []
    for position, image in enumerate(images):
        boxes, counts = cascade().detectMultiScale2(image, 1.1, min_neighbors, minSize=(24, 24))
        rows += [(position, y, x, h, w, count) for (x, y, w, h), count in zip(boxes, np.ravel(counts), strict=True)]
    return pd.DataFrame(rows, columns=["image", "row", "col", "height", "width", "score"])


def speed():
    gray = photo(1080, 1920, gray=True)
    template = gray[300:364, 500:564].copy()
    yield compare(
        "`match_template`, 1080p, 64 x 64",
        lambda: sg.match_template(gray, template),
        "`matchTemplate`",
        lambda: cv2.matchTemplate(gray, template, cv2.TM_CCOEFF_NORMED),
        2,
    )
    images, detector = group_photos()[0], face_detector()
    yield compare(
        "face `detect`, `group_photos`",
        lambda: detector.detect(images),
        "`frontalface_alt2`",
        lambda: cascade_boxes(images),
        5,
    )


def quality():
    images, truth = group_photos()
    results = {
        f"`features={name!r}`": (face_detector(name).detect(images, -np.inf), face_detector(name).detect(images))
        for name in ("gradients", "pixels")
    }
    crops, scenes = training_set()
    few = sg.EigenpatchDetector(min_size=24).fit(crops[::170], background=scenes[::5])
    results["gradients, from 40 crops and 55 scenes"] = few.detect(images, -np.inf), few.detect(images)
    results["OpenCV `frontalface_alt2`"] = cascade_boxes(images, 1), cascade_boxes(images)
    for name, (ranked, default) in results.items():
        hits, unseen = match_detections(truth, default, 0.3), [b if i % 4 == 3 else [] for i, b in enumerate(truth)]
        held_out = sg.metrics.detection_average_precision(unseen, ranked[ranked["image"] % 4 == 3])
        yield {
            "Detector": name,
            "Average precision": f"{sg.metrics.detection_average_precision(truth, ranked):.3f}",
            "On the 16 photographs that guided nothing": f"{held_out:.3f}",
            "Recall by default": f"{hits.sum() / sum(map(len, truth)):.1%}",
            "False boxes by default": int((~hits).sum()),
        }


def scaling():
    crops, scenes = training_set()
    face_detector()
    fit = lambda: sg.EigenpatchDetector().fit(crops, background=scenes)  # noqa: E731
    yield {
        "Job": "`fit` on 6,713 crops and 274 scenes",
        "Time": duration(seconds(fit)),
        "Peak memory": megabytes(peak_bytes(fit)),
    }
