"""Filling the kernel cache ahead of time, by running each job on tiny images."""

from collections.abc import Callable

import joblib
import numpy as np

from skimgfund import (
    classification,
    defects,
    detection,
    features,
    keypoints,
    landmarks,
    preprocessing,
    pretrained,
    recognition,
    registration,
    retrieval,
    segmentation,
    subspace,
    templates,
)
from skimgfund._core.parameters import check_parameters
from skimgfund._core.threads import thread_count
from skimgfund._kernels.notice import NOTICE

_LABELS = np.arange(8) % 4


def _images() -> np.ndarray:
    """Return eight colour images of coarse noise, which has corners, blobs and regions."""
    return np.random.default_rng(0).integers(0, 256, (8, 16, 16, 3), np.uint8).repeat(6, axis=1).repeat(6, axis=2)


def _in_each_dtype() -> list[np.ndarray]:
    images = _images()
    return [images, images * np.uint16(257), images / np.float32(255), images / 255]


def _segmentation() -> None:
    for images in _in_each_dtype():
        segmentation.QuadtreeSegmenter(split_touching=True).regions(images[:1])
        segmentation.QuadtreeSegmenter(0.05, 0.05).transform(images[:1])
    segmentation.QuadtreeSegmenter().score([np.tile(_images()[0], (6, 6, 1))])
    on_wall = np.arange(300) % 30 < 2
    segmentation.ObjectSegmenter("walls").regions([on_wall | on_wall[:, np.newaxis]])
    in_dot = np.arange(64) % 32 >= 20
    dots = in_dot & in_dot[:, np.newaxis]
    segmentation.ObjectSegmenter().fit([dots], [dots]).regions([dots])


def _keypoints() -> None:
    images = _images()[:1]
    for detector in (
        keypoints.HarrisCornerDetector(n_scales=2, min_distance=2),
        keypoints.MoravecCornerDetector(),
        keypoints.BlobDetector(),
        keypoints.BlobDetector("log"),
    ):
        detector.describe(images)
        detector.response(images)
    scene = np.hstack(list(_images()[:3]))
    registration.ImageRegistration().fit([scene]).matches([scene])
    registration.ImageRegistration().fit(images).score(images)
    registration.stitch_images([scene[:, :200], scene[:, 88:]])


def _faces() -> None:
    images = _images()
    recognition.make_face_pipeline(false_accept_rate=0.2).fit(images, _LABELS).identify(images)
    recognition.FaceAligner().transform(images[:2])
    eager = detection.load_face_detector().set_params(threshold=-np.inf)  # so that noise has a face to align
    recognition.FaceFeatureTransformer().transform(recognition.FaceAligner(eager, elastic=True).transform(images[:2]))
    landmarks.LandmarkRegressor(1).fit(images, np.full((len(images), 1, 2), 48.0)).predict(images)
    detection.EigenpatchDetector().fit(images[:2]).detect(images[:1])


def _search() -> None:
    images = _images()
    retrieval.ImageRetriever().fit(images).search(images)
    retrieval.InstanceRetriever().fit(images).search(images[:1])
    retrieval.find_duplicates([*images, images[0, 8:, 4:]])
    for dtype in (np.float32, np.float64):
        rows = np.random.default_rng(0).random((2100, 512)).astype(dtype)  # enough for the scans of large indexes
        retriever = retrieval.ImageRetriever("passthrough", rerank=None).fit(rows)
        retriever.kneighbors(rows[:1])
        retriever.kneighbors(rows[:5])
        retrieval.ImageRetriever("passthrough").fit(rows[:20]).kneighbors(rows[:1])


def _features() -> None:
    for images in _in_each_dtype():
        features.HSVHistogramTransformer().transform(images)
        features.HSVHistogramTransformer().dominant_colors(images)
        features.LocalBinaryPatternTransformer().transform(images)
        features.HaarFeatureTransformer(tilted=True, n_features=9).transform(images)
        for image in (images[0], images[0, ..., 0]):
            for tilted in (False, True):
                features.rectangle_sum(features.integral_image(image, tilted), [(1, 1, 1, 1)], tilted)
        subspace.Eigenfaces(2).fit(images).score(images)
        subspace.FisherLDA().fit(images[..., 0], _LABELS).predict(images)
    classification.make_image_classifier(n_words=4).fit(_images(), _LABELS).predict(_images())
    pretrained.compile_layers()


def _preprocessing() -> None:
    for images in _in_each_dtype():
        for size, interpolation in (((48, 48), "area"), ((9, 9), "area"), ((48, 48), "bilinear"), ((9, 9), "nearest")):
            preprocessing.ImageResizer(size, interpolation=interpolation).transform(images)
        preprocessing.ImageResizer((9, 9), mode="gray").transform(images)
        for method in ("standardize", "equalize", "tan_triggs"):
            preprocessing.IntensityNormalizer(method).transform([images[0], images[0, :9, :9]])
        for interpolation in ("nearest", "bilinear", "bicubic"):
            registration.warp_image(images[0], np.eye(3), interpolation=interpolation)
        detection.gaussian_pyramid(images[0])
        templates.find_template([images[0], images[0, ..., 0]], images[0, :8, :8])
        templates.match_template(images[0], images[0, :8, :8], mask=np.tri(8, dtype=bool))


def _defects() -> None:
    for images in (_images(), _images()[..., 0]):
        defects.DefectDetector(0.5, size=48).fit(images).defect_maps(images[:1])


# In an order that lets the later ones find the shared kernels in the cache.
JOBS = (_preprocessing, _segmentation, _keypoints, _features, _search, _faces, _defects)


def _run_quietly(job: Callable[[], None]) -> None:
    NOTICE.silence()
    job()


def precompile(n_jobs: int | None = -1) -> None:
    """Compile the kernels now, so that no later call has to wait for that.

    Call it once for an install, such as while building a container image, or before a class. The compiled code is
    cached on disk, where every later process finds it.

    Parameters
    ----------
    n_jobs : int, default=-1
        Number of processes that compile; -1 is one for every core.

    Notes
    -----
    The cache is beside the package, or else in the user's cache folder. Where neither can be written, set
    `NUMBA_CACHE_DIR` first. Compiled code is specific to the kind of processor.
    """
    check_parameters({"n_jobs": n_jobs}, {})
    # Numba compiles under one lock, so threads would take turns.
    parallel = joblib.Parallel(min(thread_count(n_jobs), len(JOBS)), backend="loky", batch_size=1)
    parallel(joblib.delayed(_run_quietly)(job) for job in JOBS)
