"""Every estimator, with generated images that suit them all, for the suites that cover the whole package."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import skimgfund as sg
from tests.pretrained.models import TINY_MODEL

ESTIMATORS = {
    "ImageResizer": (sg.ImageResizer((12, 10)), ["transform"]),
    "IntensityNormalizer": (sg.IntensityNormalizer(), ["transform"]),
    "ImageFlattener": (sg.ImageFlattener(), ["transform"]),
    "HarrisCornerDetector": (sg.HarrisCornerDetector(), ["detect", "response", "predict", "transform", "describe"]),
    "MoravecCornerDetector": (sg.MoravecCornerDetector(), ["detect", "response"]),
    "BlobDetector": (sg.BlobDetector(), ["detect", "response", "describe"]),
    "BagOfVisualWords": (sg.BagOfVisualWords(n_words=4), ["transform"]),
    "HSVHistogramTransformer": (sg.HSVHistogramTransformer(), ["transform", "quantize", "bin_maps", "dominant_colors"]),
    "GradientHistogramTransformer": (sg.GradientHistogramTransformer(grid=(3, 3)), ["transform"]),
    "ColorTextureTransformer": (sg.ColorTextureTransformer(), ["transform"]),
    "HaarFeatureTransformer": (sg.HaarFeatureTransformer(tilted=True, n_features=50), ["transform"]),
    "ImageRetriever": (sg.ImageRetriever(), ["kneighbors", "similarity_matrix"]),
    "QuadtreeSegmenter": (sg.QuadtreeSegmenter(), ["predict", "transform", "blocks", "neighbors", "regions"]),
    "ObjectSegmenter": (sg.ObjectSegmenter(), ["predict", "count"]),
    "PixelClassifier": (sg.PixelClassifier(), ["predict_proba"]),
    "Eigenfaces": (sg.Eigenfaces(3), ["transform", "score_samples", "reconstruction_error"]),
    "FisherLDA": (sg.FisherLDA(), ["transform", "predict", "predict_proba"]),
    "CalibratedRidgeClassifier": (
        sg.CalibratedRidgeClassifier(group_weights=[(1, 1), (1, 0.5)]),
        ["predict_proba", "predict", "decision_function"],
    ),
    "FisherVectorTransformer": (
        sg.FisherVectorTransformer(n_components=12, n_words=4, flip_invariant=False),
        ["transform"],
    ),
    "PretrainedFeatureTransformer": (sg.PretrainedFeatureTransformer(TINY_MODEL, size=28), ["transform"]),
    "JoinedFeatureTransformer": (
        sg.JoinedFeatureTransformer(TINY_MODEL, n_components=12, n_words=4, size=32),
        ["transform"],
    ),
    "LocalBinaryPatternTransformer": (sg.LocalBinaryPatternTransformer(grid=(2, 2)), ["transform"]),
    "LandmarkRegressor": (sg.LandmarkRegressor(2), ["predict"]),
    # Only the scenes of the reference's class match it; the others give NaN.
    "ImageRegistration": (sg.ImageRegistration(model="translation", tilted_views=False), ["predict", "transform"]),
    "InstanceRetriever": (sg.InstanceRetriever(), ["kneighbors"]),
    "FaceAligner": (sg.FaceAligner(size=(24, 18)), ["transform", "detect"]),
    "FaceFeatureTransformer": (sg.FaceFeatureTransformer(), ["transform"]),
    "EigenfaceRecognizer": (
        sg.EigenfaceRecognizer(3, false_accept_rate=0.2),
        ["identify", "kneighbors", "predict_proba"],
    ),
    "FisherfaceRecognizer": (sg.FisherfaceRecognizer(), ["predict", "transform", "identify"]),
    "DefectDetector": (sg.DefectDetector(0.2), ["score_samples", "predict", "defect_maps", "detect"]),
    "EigenpatchDetector": (sg.EigenpatchDetector(n_components=3, threshold=-np.inf), ["score_samples", "detect"]),
}
# Pipelines are saved like estimators, but have no place in the other suites.
SAVED = ESTIMATORS | {"FacePipeline": (sg.make_face_pipeline(false_accept_rate=0.2), ["identify"])}


def scenes(count, seed=0, shape=(28, 32)):
    """uint8 colour images of four classes, each a rectangle and a spot on a noisy ground; and their classes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 4
    rows, cols = np.indices(shape)
    images = random.normal(70, 4, (count, *shape, 3))
    for image, label in zip(images, labels, strict=True):
        top, left = 4 + 2 * label + random.integers(2), 5 + random.integers(2)
        image[top : top + 9, left : left + 8 + label] += np.roll([130, 70, 20], label)
        image += 120 * np.exp(-((rows - 19 + 3 * label) ** 2 + (cols - 24) ** 2) / 14)[..., np.newaxis]
    return images.clip(0, 255).astype(np.uint8), labels


def training_set(name):
    """Twelve scenes, and the `y` that an estimator wants for them."""
    images, labels = scenes(12)
    if name == "LandmarkRegressor":
        return images, np.array([[[19.0 - 3 * label, 24.0]] for label in labels])  # the centres of the spots
    if name == "PixelClassifier":
        return images, (images.max(axis=3) > 150).astype(np.uint8)
    return images, labels


def outputs(estimator, methods, X):
    """All that the methods return, as a flat dict of arrays."""
    found = {}
    for method in methods:
        result = getattr(estimator, method)(X)
        for number, part in enumerate(result if isinstance(result, tuple) else [result]):
            if isinstance(part, pd.DataFrame):
                found |= {f"{method}.{name}": np.array(column.tolist()) for name, column in part.items()}
            else:
                found[f"{method}.{number}"] = np.array(list(part))
    return found


def assert_same(actual, expected, tolerance=0.0):
    """Compare two results of `outputs`: exactly, or to within a share of each array's largest value."""
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        if tolerance and values.dtype.kind == "f":
            assert_allclose(
                actual[name], values, atol=tolerance * np.nanmax(np.abs(values), initial=1e-3), rtol=0, err_msg=name
            )
        else:
            assert_array_equal(actual[name], values, err_msg=name)
