import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

import skimgfund as sg
from skimgfund.subspace import _discriminant
from skimgfund.subspace._classes import ClassScatter
from skimgfund.subspace._left_out import LeftOut
from tests.catalog import scenes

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


def classes(n_rows, n_features, n_classes, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return random.standard_normal((n_rows, n_features)) + random.standard_normal((n_classes, n_features))[y] / 2, y


def naive_covariances(X, y, weights):
    means = np.array([np.average(X[y == code], axis=0, weights=weights[y == code]) for code in np.unique(y)])
    residuals = X - means[y]
    return means, residuals.T * weights @ residuals


@pytest.mark.parametrize("shape", [(24, 5), (12, 30)])
def test_left_out_margins_equal_those_of_refitting(shape):
    X, y = classes(*shape, 3)
    weights = np.random.default_rng(1).dirichlet(np.full(len(X), 5))
    expected = []
    for i in range(len(X)):
        means, within = naive_covariances(np.delete(X, i, 0), np.delete(y, i), np.delete(weights, i))
        distances = cdist(X[[i]], means, "mahalanobis", VI=np.linalg.inv(within + 0.3 * np.eye(shape[1])))[0] ** 2
        discount = 1 - (weights[i] / weights[y == y[i]].sum()) ** 2
        expected.append(np.delete(distances, y[i]).min() - discount * distances[y[i]])
    own, others = LeftOut(ClassScatter.of(X.copy(), y, weights), np.arange(len(X)), weights).distances(0.3)
    assert_allclose(others.min(axis=1) - own, expected, atol=1e-8)


def test_automatic_shrinkage_follows_the_data():
    X, y = classes(100, 200, 5)
    lighting = 30 * np.random.default_rng(1).standard_normal((100, 10)) @ classes(10, 200, 1, seed=2)[0]
    assert sg.FisherLDA().fit(X, y).shrinkage_ > 0.7
    assert sg.FisherLDA().fit(X + lighting, y).shrinkage_ < 0.05


@pytest.mark.parametrize("n_classes", [2, 8])
def test_probabilities_are_honest_with_few_samples(n_classes):
    X, y = classes(2000, 30, n_classes)
    X = X.repeat(20, axis=1) + 3 * classes(2000, 600, 1, seed=1)[0]
    model = sg.FisherLDA().fit(X[:80], y[:80])
    assert abs(model.predict_proba(X[80:]).max(axis=1).mean() - model.score(X[80:], y[80:])) < 0.12
    assert model.confidence_ < 0.5


def test_copies_do_not_pass_for_left_out_samples():
    X, y = classes(40, 100, 4)
    once, thrice = sg.FisherLDA().fit(X, y), sg.FisherLDA().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert_allclose(thrice.shrinkage_, once.shrinkage_)


def test_a_small_table_in_mixed_units_is_standardised():
    X, y = load_wine(return_X_y=True)
    X = X * np.geomspace(1e-6, 1e6, 13)
    assert sg.FisherLDA().fit(X[::5], y[::5]).score(X, y) > 0.93


def shortfall(X, y, train):
    scores = [sg.FisherLDA(shrinkage=s).fit(X[train], y[train]).score(X[~train], y[~train]) for s in AMOUNTS]
    return max(scores[1:]) - scores[0], scores[0]


AMOUNTS = ["auto", 0.01, 0.1, 0.5, 0.9]


def test_automatic_shrinkage_on_features_of_gray_photographs(data):
    photographs = [Image.open(data / "wang" / f"{i}.jpg").convert("L") for i in range(1000)]
    X, numbers = sg.ColorTextureTransformer().fit_transform(photographs), np.arange(1000)
    missed_by, accuracy = shortfall(X, numbers // 100, numbers % 5 == 0)
    assert missed_by < 0.02
    assert accuracy >= 0.76


def test_automatic_shrinkage_on_pixels_under_changing_light(data):
    paths, y = sg.datasets.load_image_folder(data / "yale_b", return_X_y=True)
    X = sg.ImageResizer((32, 28)).transform(paths)
    assert shortfall(X, y, np.random.default_rng(0).random(len(y)) < 0.3)[0] < 0.02


@pytest.mark.parametrize("shrinkage", ["auto", None, 0.3])
@pytest.mark.parametrize("shape", [(60, 5), (30, 50)])
def test_weights_count_as_copies(shrinkage, shape):
    X, y = classes(*shape, 3)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    copied = sg.FisherLDA(shrinkage=shrinkage).fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = sg.FisherLDA(shrinkage=shrinkage).fit(X, y, sample_weight=counts / 7)
    for name in ("mean_", "means_", "priors_", "eigenvalues_", "within_variance_", "shrinkage_"):
        assert_allclose(getattr(weighted, name), getattr(copied, name), atol=1e-7)
    assert_allclose(weighted.predict_proba(X), copied.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("weights", [[1, 1, 1], [1, -1, 1, 1], [0, 0, 0, 0], [1, np.nan, 1, 1]])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        sg.FisherLDA().fit([[0.0], [1], [2], [3]], [0, 0, 1, 1], sample_weight=weights)


def test_many_classes_need_no_matrix_of_classes_by_classes(monkeypatch):
    sides = []
    solve = _discriminant.leading_eigenpairs
    monkeypatch.setattr(_discriminant, "leading_eigenpairs", lambda matrix: sides.append(len(matrix)) or solve(matrix))
    X, y = classes(4500, 12, 1500)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2).fit(X, y)
    assert_array_equal(sg.FisherLDA(shrinkage=0.2).fit(X, y).predict(X), theirs.predict(X))
    assert 0 < sg.FisherLDA().fit(X, y).shrinkage_ < 1
    assert sides == [12, 12]


@pytest.mark.parametrize("shrinkage", ["auto", 1e-6, 0.1])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e14])
def test_float32_is_accurate_where_strong_directions_hide_weak_ones(shrinkage, scale):
    X, y = classes(60, 300, 3)
    X = (scale * (X / 1000 + classes(60, 4, 1, seed=1)[0] @ classes(4, 300, 1, seed=2)[0])).astype(np.float32)
    single, double = (sg.FisherLDA(shrinkage=shrinkage).fit(rows, y).transform(rows) for rows in (X, X.astype(float)))
    assert_allclose(single, double, atol=0.02 * np.abs(double).max())


def test_scatter_matrices_give_the_axes():
    X, y = scenes(40, shape=(6, 5))
    rows = X.reshape(40, -1) / 255
    within, between = sg.scatter_matrices(X, y)
    assert_allclose(within, naive_covariances(rows, y, np.full(40, 1 / 40))[1], atol=1e-8)
    assert_allclose(within + between, np.cov(rows.T, bias=True), atol=1e-8)
    model = sg.FisherLDA(shrinkage=0.5).fit(X, y)
    assert model.fisherfaces_.shape == (3, 6, 5, 3)
    shrunk = (within + within.diagonal().mean() * np.eye(90)) / 2
    axes = model.fisherfaces_.reshape(3, -1)
    assert_allclose(axes @ shrunk @ axes.T, np.eye(3), atol=1e-3)
    assert_allclose(axes @ between @ axes.T, np.diag(model.eigenvalues_ / (1 - model.eigenvalues_)), atol=1e-2)
    with pytest.raises(ValueError, match="past the limit"):
        sg.scatter_matrices(np.zeros((2, 200, 200)), [0, 1])


@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("is_balanced", [False, True])
def test_separable_classes_of_2097_and_3_are_both_recalled(n_features, is_balanced):
    random = np.random.default_rng(0)
    y = np.repeat([0, 1], [2097, 3])
    truth = np.arange(400) % 2
    X, queries = (random.standard_normal((len(each), n_features)) for each in (y, truth))
    X[:, 0] += 10 * y
    queries[:, 0] += 10 * truth
    weights = 1 / np.bincount(y)[y] if is_balanced else None
    assert sg.FisherLDA().fit(X, y, weights).score(queries, truth) > 0.98


@pytest.mark.parametrize("sizes", [(100, 3), (3, 40, 8), (1, 3, 40)])
@pytest.mark.parametrize("is_balanced", [False, True])
def test_a_class_of_3_is_recalled_among_3000_noisy_features(sizes, is_balanced):
    random = np.random.default_rng(0)
    # The means lie 20 apart, and noise alone puts the mean of three samples 32 from where it belongs.
    means = 20 / np.sqrt(2) * np.eye(len(sizes), 3000)
    y = np.repeat(np.arange(len(sizes)), sizes)
    truth = np.repeat(np.flatnonzero(np.array(sizes) > 1), 100)
    X, queries = (means[each] + random.standard_normal((len(each), 3000)) for each in (y, truth))
    weights = 1 / np.bincount(y)[y] if is_balanced else None
    assert sg.FisherLDA().fit(X, y, weights).score(queries, truth) > 0.95


def test_only_automatic_shrinkage_on_unequal_classes_makes_allowances():
    X, y = classes(60, 200, 3)
    assert not sg.FisherLDA().fit(X, y).allowances_.any()
    is_kept = (y > 0) | (np.arange(60) < 9)
    assert not sg.FisherLDA(shrinkage=0.5).fit(X[is_kept], y[is_kept]).allowances_.any()
    allowances = sg.FisherLDA().fit(X[is_kept], y[is_kept]).allowances_
    assert_allclose(allowances / allowances[0], [1, 3 / 20, 3 / 20])
