"""What a call costs in each container, and how time and memory grow with the image."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.harness import duration, median_times, megabytes, peak_bytes, photo, seconds, tiles


def methods(X, y):
    """Each estimator, fitted, with the methods that take images."""
    transformers = [
        sg.ImageResizer((32, 32)),
        sg.ImageFlattener(),
        sg.IntensityNormalizer("tan_triggs"),
        sg.GradientHistogramTransformer(),
        sg.ColorTextureTransformer(),
        sg.HaarFeatureTransformer(),
        sg.BagOfVisualWords(n_words=16),
    ]
    yield from ((estimator.fit(X, y), ["transform"]) for estimator in transformers)
    yield sg.HSVHistogramTransformer(), ["transform", "dominant_colors"]
    yield sg.HarrisCornerDetector(), ["detect", "describe"]
    yield sg.MoravecCornerDetector(), ["detect"]
    yield sg.BlobDetector(), ["detect"]
    yield sg.QuadtreeSegmenter(), ["predict", "regions"]
    yield sg.ObjectSegmenter(), ["predict"]
    yield sg.PixelClassifier().fit(X[:5], X[:5, ..., 0] > 128), ["predict"]
    yield sg.DefectDetector().fit(X[:20]), ["predict"]
    yield sg.Eigenfaces(20).fit(X), ["transform", "score_samples"]
    yield sg.FisherLDA().fit(X, y), ["predict"]
    yield sg.EigenfaceRecognizer(20).fit(X, y), ["predict"]
    yield sg.ImageRetriever().fit(X), ["search"]


def by_container():
    X = tiles(100, 64)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{i}.bmp" for i in range(len(X))]
        for image, path in zip(X, paths, strict=True):
            Image.fromarray(image).save(path)
        for estimator, names in methods(X, np.arange(len(X)) % 10):
            for name in names:
                method, piped = getattr(estimator, name), getattr(make_pipeline(estimator), name, None)
                calls = [partial(method, form) for form in (X, list(X), paths)] + ([partial(piped, X)] if piped else [])
                alone, *times = median_times(partial(method, X[:1]), *calls, brief=True)
                cells = [f"{1e6 * time / len(X):,.0f}" for time in times] + [""]
                yield {
                    "Microseconds an image of 64 x 64": f"`{type(estimator).__name__}.{name}`",
                    "Alone": f"{1e6 * alone:,.0f}",
                    **dict(zip(("100 in an array", "in a list", "as BMP files", "in a Pipeline"), cells, strict=False)),
                }


def by_size():
    images = {"3 MP": photo(1500, 2000), "30 MP": np.tile(photo(1500, 2000), (5, 2, 1))}
    estimators = [
        sg.ImageResizer(),
        sg.IntensityNormalizer(),
        sg.HSVHistogramTransformer(),
        sg.GradientHistogramTransformer(),
        sg.HarrisCornerDetector(),
        sg.BlobDetector(),
        sg.QuadtreeSegmenter(),
    ]
    for estimator in estimators:
        row = {"`transform` of one colour image": f"`{type(estimator).__name__}`"}
        estimator.transform([images["3 MP"][:600, :600]])
        for size, image in images.items():
            call = partial(estimator.transform, [image])
            row[size] = f"{duration(seconds(call))}, {megabytes(peak_bytes(call))}"
        yield row


def scaling():
    yield from by_container()
    yield from by_size()
