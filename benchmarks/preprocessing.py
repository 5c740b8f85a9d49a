"""Resizing, normalising, pyramids and sampling. OpenCV's time includes making its result float32, as ours is."""

from functools import partial

import cv2
import numpy as np

import skimgfund as sg
from benchmarks.calls import cell, each, opencv_each, to_unit
from benchmarks.harness import compare, data_folder, on_threads, photo, tiles

SIZES = {
    "200 of 32 x 32": lambda gray: tiles(200, 32, gray),
    "512 x 512": lambda gray: photo(512, 512, gray)[None],
    "12 MP": lambda gray: photo(3000, 4000, gray)[None],
}


def standardized(image):
    mean, deviation = (value.item() for value in cv2.meanStdDev(image))
    return cv2.addWeighted(image, 1 / (deviation or 1), image, 0, -mean / (deviation or 1), dtype=cv2.CV_32F)


def equalized(image):
    as_uint8 = image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=255)
    return to_unit(cv2.equalizeHist(as_uint8))


def pyramid(image):
    levels = [image]
    while max(levels[-1].shape) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    return list(map(to_unit, levels))


def turned(image):
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), 20, 1)
    return to_unit(cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE))


def resizing(divisor):
    def ours(X):
        return sg.ImageResizer((X.shape[1] // divisor, X.shape[2] // divisor)).transform(X)

    def opencv(image):
        size = (image.shape[1] // divisor, image.shape[0] // divisor)
        return to_unit(cv2.resize(image, size, interpolation=cv2.INTER_AREA))

    return ours, "`resize`, area", opencv, False


# For each call: ours on a batch, the peer's name, the peer on one image, and whether the images are grey.
CALLS = {
    "`ImageResizer`, to a half": resizing(2),
    "`ImageResizer`, to a third": resizing(3),
    "`IntensityNormalizer()`": (sg.IntensityNormalizer().transform, "`meanStdDev` + `addWeighted`", standardized, True),
    '`IntensityNormalizer("equalize")`': (
        sg.IntensityNormalizer("equalize").transform,
        "`equalizeHist`",
        equalized,
        True,
    ),
    "`gaussian_pyramid`": (each(sg.gaussian_pyramid), "`pyrDown`", pyramid, True),
    "`sample_region`, turned": (
        each(lambda image: sg.sample_region(image, np.divide(image.shape, 2), image.shape, angle=20)),
        "`warpAffine`",
        turned,
        True,
    ),
}


def by_size_and_dtype():
    batches = {(size, gray): make(gray) for size, make in SIZES.items() for gray in (True, False)}
    for name, (ours, peer_name, peer, gray) in CALLS.items():
        row = {"Call": name, "Peer": peer_name}
        for size in SIZES:
            forms = (batches[size, gray], batches[size, gray] / np.float32(255))
            cells = [cell(partial(ours, X), partial(opencv_each(peer), X)) for X in forms]
            row[f"{size}: uint8, float32"] = ", ".join(cells)
        yield row


def phone_photographs():
    paths = 2 * sorted(map(str, (data_folder() / "phone").glob("*.jpg")))

    def shrunk(path):
        # A quarter is the smallest size that is still twice the output's, as ours is.
        reduced = cv2.imread(path, cv2.IMREAD_REDUCED_COLOR_4)
        return to_unit(cv2.resize(reduced, (224, 224), interpolation=cv2.INTER_AREA))

    ours, peer = partial(sg.ImageResizer((224, 224)).transform, paths), partial(on_threads, shrunk, paths)
    return compare(f"{len(paths)} JPEGs of 5 MP to 224 x 224", ours, "reduced `imread` + `resize`", peer, 1)


def speed():
    yield phone_photographs()
    yield from by_size_and_dtype()
