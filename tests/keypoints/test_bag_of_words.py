import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import skimgfund as sg
from tests.keypoints.test_detectors import boxes, texture

IMAGES = [boxes(seed, 0.01) if seed % 2 else texture((96, 96), seed) / 255 for seed in range(12)]


def test_both_encodings_follow_their_definitions():
    histogram, vlad = (sg.BagOfVisualWords(n_words=5, encoding=name).fit(IMAGES) for name in ("histogram", "vlad"))
    rows = vlad.detector_.describe(IMAGES[:1])[1]
    words = cdist(rows, vlad.vocabulary_).argmin(axis=1)
    assert_allclose(histogram.transform(IMAGES)[0] ** 2, np.bincount(words, minlength=5) / len(words), atol=1e-6)
    sums = normalize([(rows[words == word] - vlad.vocabulary_[word]).sum(axis=0) for word in range(5)])
    assert_allclose(vlad.transform(IMAGES)[:1], normalize(sums.reshape(1, -1)), atol=1e-5)
    assert not vlad.transform([np.ones((30, 30)), IMAGES[0]])[0].any()
    assert not histogram.transform([np.ones((30, 30))]).any()


def test_too_few_keypoints_leave_words_unused():
    with pytest.warns(UserWarning, match="n_words=5000"):
        words = sg.BagOfVisualWords(n_words=5000).fit(IMAGES[:1])
    assert words.transform(IMAGES).shape == (12, 5000)


def test_the_detector_is_tuned_against_a_classifier():
    pipeline = make_pipeline(sg.BagOfVisualWords(sg.HarrisCornerDetector(), n_words=6), LinearSVC())
    search = GridSearchCV(pipeline, {"bagofvisualwords__detector__sigma": [1, 2]}, cv=2).fit(IMAGES, np.arange(12) % 2)
    assert search.best_score_ == 1
    assert search.best_estimator_[0].detector_.sigma == search.best_params_["bagofvisualwords__detector__sigma"]
