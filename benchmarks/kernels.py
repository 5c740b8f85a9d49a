"""Five kernels on one photograph a call, at three sizes: Harris, blobs, the HSV histogram, templates and the warp."""

from functools import partial

import cv2
import numpy as np

import skimgfund as sg
from benchmarks.calls import opencv_corners, opencv_hsv, to_unit
from benchmarks.harness import compare, photo

SIZES = {"256 x 256": (256, 256), "640 x 480": (480, 640), "1080p": (1080, 1920)}
HARRIS_TARGETS = (1, 2, 3)


def harris():
    detector = sg.HarrisCornerDetector(1.0, max_keypoints=500)
    for (size, shape), target in zip(SIZES.items(), HARRIS_TARGETS, strict=True):
        gray = photo(*shape, gray=True)
        ours, peer = partial(detector.detect, [gray]), partial(opencv_corners, gray)
        yield compare(f"Harris `detect`, 500 corners, {size}", ours, "`goodFeaturesToTrack`", peer, target)


def blobs():
    detector, sift = sg.BlobDetector(), cv2.SIFT.create()
    for size, shape in SIZES.items():
        gray = photo(*shape, gray=True)
        ours, peer = partial(detector.detect, [gray]), partial(sift.detect, gray)
        yield compare(f"Blobs, {size}", ours, "`SIFT.detect`", peer, 2)


def histograms():
    transformer = sg.HSVHistogramTransformer()
    for size, shape in SIZES.items():
        image = photo(*shape)
        ours, peer = partial(transformer.transform, [image]), partial(opencv_hsv, image)
        yield compare(f"HSV histogram, {size}", ours, "`cvtColor` + `calcHist`", peer, 2)


def templates(side, gray):
    for size, (height, width) in SIZES.items():
        image = photo(height, width, gray)
        template = image[height // 2 :, width // 2 :][:side, :side].copy()
        ours = partial(sg.match_template, image, template)
        peer = partial(cv2.matchTemplate, image, template, cv2.TM_CCOEFF_NORMED)
        job = f"`match_template`, {side} x {side}, {'grey' if gray else 'colour'}, {size}"
        yield compare(job, ours, "`matchTemplate`", peer, 2)


def opencv_warp(image, matrix):
    return cv2.warpPerspective(image, matrix, image.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def warps(to_float):
    """A turn by 13 degrees, enlarged a little and in perspective. Ours gives float32, and OpenCV keeps uint8."""
    for size, (height, width) in SIZES.items():
        image = photo(height, width)
        matrix = np.array([[0.9, -0.2, 0.18 * height], [0.2, 0.9, -0.05 * height], [0.01 / height, 0.04 / width, 1]])
        warp = partial(opencv_warp, image, matrix[[1, 0, 2]][:, [1, 0, 2]].copy())
        peer_name = "`warpPerspective`, then to float32" if to_float else "`warpPerspective`, left as uint8"
        peer = (lambda warp=warp: to_unit(warp())) if to_float else warp
        yield compare(f"`warp_image`, colour, {size}", partial(sg.warp_image, image, matrix), peer_name, peer, 1)


def speed():
    yield from harris()
    yield from blobs()
    yield from histograms()
    yield from templates(32, gray=True)
    yield from templates(64, gray=True)
    yield from templates(64, gray=False)
    yield from warps(to_float=True)
    yield from warps(to_float=False)
