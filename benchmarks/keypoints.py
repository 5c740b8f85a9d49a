"""Corners, blobs, descriptors and visual words."""

from functools import cache

import cv2
import numpy as np
from PIL import Image
from skimage.feature import blob_dog, blob_log, corner_harris, corner_peaks
from sklearn.cluster import MiniBatchKMeans
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

import skimgfund as sg
from benchmarks.calls import opencv_corners
from benchmarks.harness import compare, data_folder, photo, wang


def opencv_points(gray, block_size=5, min_distance=1):
    return opencv_corners(gray, block_size, min_distance)[:, 0, ::-1]


def speed():
    """The topic `kernels` compares Harris and blobs with OpenCV."""
    gray, blobs = photo(480, 640, gray=True), sg.BlobDetector()
    sigmas = {"min_sigma": blobs.min_sigma, "max_sigma": blobs.max_sigma, "sigma_ratio": 2 ** (1 / 3)}
    yield compare("Blobs, 640 x 480", lambda: blobs.detect([gray]), "`blob_dog`", lambda: blob_dog(gray, **sigmas), 30)


@cache
def oxford_views(scene):
    return [sg.read_image(data_folder() / "oxford" / scene / f"img{n}.png") for n in range(1, 7)]


def oxford_pairs(extract):
    """Yield what `extract` finds in both images of each pair, the images' shapes, and the homography."""
    for scene in ("bikes", "boat", "graf", "leuven"):
        views = oxford_views(scene)
        found = [extract(view) for view in views]
        for n in range(1, 6):
            homography = np.loadtxt(data_folder() / "oxford" / scene / f"H1to{n + 1}p")
            yield found[0], found[n], (views[0].shape, views[n].shape), homography


def repeatability(find):
    return np.mean([sg.metrics.repeatability(a, b, matrix, *shapes) for a, b, shapes, matrix in oxford_pairs(find)])


def corner_errors(describe):
    """For each pair, the mean error at the image's corners of the homography estimated from matches."""
    for (points_a, rows_a), (points_b, rows_b), ((height, width), _), truth in oxford_pairs(describe):
        pairs = cv2.BFMatcher().knnMatch(rows_a, rows_b, k=2)
        a, b = np.array([(m.queryIdx, m.trainIdx) for m, n in pairs if m.distance < 0.8 * n.distance]).T
        estimate = cv2.findHomography(points_a[a], points_b[b], cv2.RANSAC, 3.0)[0] if len(a) >= 4 else None
        corners = np.array([[[0, 0], [width, 0], [width, height], [0, height]]], float)
        if estimate is None:
            yield np.inf
        else:
            gaps = cv2.perspectiveTransform(corners, estimate) - cv2.perspectiveTransform(corners, truth)
            yield np.linalg.norm(gaps[0], axis=1).mean()


def described_by(detector):
    def describe(image):
        table, rows = detector.describe([image])
        return table[["col", "row"]].to_numpy(), rows

    return describe


def described_by_sift(image):
    points, rows = cv2.SIFT.create(2000).detectAndCompute(image, None)
    return cv2.KeyPoint.convert(points), rows


def sift_words(paths, train, n_words):
    sift = cv2.SIFT.create()
    found = [sift.detectAndCompute(cv2.imread(path, cv2.IMREAD_GRAYSCALE), None)[1] for path in paths]
    means = MiniBatchKMeans(n_words, batch_size=2048, random_state=0).fit(np.concatenate([found[i] for i in train]))
    counts = np.array([np.bincount(means.predict(rows), minlength=n_words) for rows in found])
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True))


def counting_f1(points, labels):
    """A hit is the first point inside an object."""
    rows, cols = np.rint(points[:, :2]).astype(int).T
    n_hits = len(set(labels[rows, cols].tolist()) - {0})
    return 2 * n_hits / (len(points) + len(np.unique(labels[labels > 0])))


def nuclei():
    def found_by(**options):
        detector = sg.BlobDetector(polarity="bright", **options)
        return lambda image: detector.detect([image])[["row", "col"]].to_numpy()

    paths = sorted((data_folder() / "nuclei" / "images").iterdir())
    cases = [(sg.read_image(path), np.array(Image.open(path.parents[1] / "labels" / path.name))) for path in paths]
    for name, find in {
        '`BlobDetector(polarity="bright")`': found_by(),
        'the same with `keep="extrema"`': found_by(keep="extrema"),
        "`blob_log`, sigma 4 to 16, relative threshold 0.2": lambda image: blob_log(
            image, 4, 16, threshold=None, threshold_rel=0.2
        ),
    }.items():
        scores = np.array([counting_f1(find(image), labels) for image, labels in cases])
        yield {
            "`nuclei`, mean F1": name,
            "Half that chose the rules": f"{scores[::2].mean():.3f}",
            "Held-out half": f"{scores[1::2].mean():.3f}",
            "All": f"{scores.mean():.3f}",
        }


def quality():
    yield from nuclei()
    harris = sg.HarrisCornerDetector(max_keypoints=500)
    peers = [
        repeatability(opencv_points),
        repeatability(lambda image: opencv_points(image, 3, 3)),
        repeatability(lambda image: corner_peaks(corner_harris(image), 3, num_peaks=500)),
    ]
    yield {
        "Task": "`oxford`, repeatability of 500 corners",
        "Ours": f"{repeatability(lambda image: harris.detect([image])):.3f}",
        "Peer": f"{max(peers):.3f} (best of OpenCV and scikit-image)",
        "Target": "0.05 above",
    }
    theirs = sum(error < 5 for error in corner_errors(described_by_sift))
    for keep in ("extrema", "objects"):
        ours = sum(error < 5 for error in corner_errors(described_by(sg.BlobDetector(keep=keep, max_keypoints=2000))))
        task = f'`oxford`, pairs of 20 within 5 px at the corners by RANSAC on 2,000 blobs, `keep="{keep}"`'
        yield {"Task": task, "Ours": ours, "Peer": f"{theirs} (SIFT)", "Target": "as many"}

    paths, labels = wang()
    train, test = train_test_split(np.arange(len(paths)), test_size=0.5, stratify=labels, random_state=0)
    colour = sg.HSVHistogramTransformer(norm="hellinger").transform(paths)
    for name, features in {
        "`BagOfVisualWords()`": sg.BagOfVisualWords().fit(paths[train]).transform(paths),
        "OpenCV SIFT, 256 words": sift_words(paths, train, 256),
        "VLAD, 32 words": sg.BagOfVisualWords(n_words=32, encoding="vlad").fit(paths[train]).transform(paths),
    }.items():
        alone, joined = (
            LinearSVC().fit(rows[train], labels[train]).score(rows[test], labels[test])
            for rows in (features, np.hstack([features, colour]))
        )
        yield {
            "Features of `wang`": name,
            "Accuracy": f"{alone:.1%}",
            "With the HSV histogram": f"{joined:.1%}",
        }
