import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

import skimgfund as sg

IRIS = load_iris(return_X_y=True)


def test_the_scatter_of_iris():
    model = sg.FisherLDA(shrinkage=None).fit(*IRIS)
    assert_allclose(model.eigenvalues_, [0.96987, 0.22203], atol=1e-5)
    assert_allclose(model.explained_variance_ratio_, LinearDiscriminantAnalysis().fit(*IRIS).explained_variance_ratio_)
    assert_allclose(model.total_variance_, IRIS[0].var(axis=0).sum())
    assert_allclose(model.within_variance_, IRIS[0].reshape(3, 50, 4).var(axis=1).mean(axis=0).sum())
    assert_allclose(model.between_variance_, model.means_.var(axis=0).sum())


@pytest.mark.parametrize(("shape", "shrinkage"), [((90, 6), None), ((90, 6), 0.3), ((20, 80), 0.3), ((20, 80), 1.0)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_agree_with_scikit_learn(shape, shrinkage, n_classes):
    random = np.random.default_rng(0)
    y = np.r_[np.arange(2 * n_classes) % n_classes, random.integers(n_classes, size=shape[0] - 2 * n_classes)]
    X, queries = random.standard_normal(shape) + y[:, np.newaxis] / 4, random.standard_normal(shape)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage).fit(X, y)
    assert_allclose(
        sg.FisherLDA(shrinkage=shrinkage).fit(X, y).predict_proba(queries), theirs.predict_proba(queries), atol=1e-7
    )


@pytest.mark.parametrize("shrinkage", ["auto", None])
def test_a_direction_without_spread_within_classes_is_used(shrinkage):
    X = [[0, 0], [0, 2], [1, 0], [1, 2]]
    assert_array_equal(sg.FisherLDA(shrinkage=shrinkage).fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


@pytest.mark.parametrize("shrinkage", ["auto", None, 0.5])
@pytest.mark.parametrize("n_features", [3, 40])
def test_one_sample_a_class_gives_the_nearest_mean(shrinkage, n_features):
    X, queries = np.split(np.random.default_rng(0).random((106, n_features)) * np.arange(1, n_features + 1), [6])
    model = sg.FisherLDA(shrinkage=shrinkage).fit(X, np.arange(6))
    assert_array_equal(model.predict(queries), cdist(queries, X).argmin(axis=1))


def test_units_do_not_matter_by_default():
    X, y = load_wine(return_X_y=True)
    rescaled = X * np.geomspace(1e-6, 1e6, 13) + 100
    assert cross_val_score(sg.FisherLDA(), X, y).mean() > 0.95
    assert_allclose(
        sg.FisherLDA().fit(rescaled, y).predict_proba(rescaled), sg.FisherLDA().fit(X, y).predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("make", [sg.FisherLDA, sg.EigenfaceRecognizer, sg.FisherfaceRecognizer])
@pytest.mark.parametrize("labels", [["b", "a", "$c_1$"], [2**32 + 5, 5, -7], np.array([2**63 + 1, 1, 2], np.uint64)])
def test_labels_come_back_unchanged(make, labels):
    y = np.asarray(labels)[IRIS[1]]
    assert_array_equal(make().fit(IRIS[0], y).predict(IRIS[0][::50]), labels, strict=True)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([0, 0, 0, 0], "1 class"),
        ([0, 1, 0], "inconsistent"),
        (["a", None, "b", "b"], "mix"),
        ([0, 0, 1, 1], "same mean"),
    ],
)
def test_unusable_labels_name_their_cause(y, cause):
    with pytest.raises(ValueError, match=cause):
        sg.FisherLDA().fit([[0.0, 1], [1, 0], [0, 1], [1, 0]], y)
