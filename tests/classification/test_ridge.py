import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss

import skimgfund as sg
from skimgfund.classification import _ridge
from skimgfund.classification._calibration import calibrate


def clouds(sizes, seed=0, n_features=200, spread=0.17):
    """Gaussian classes of these sizes, whose centres are the same for every seed."""
    centres = np.random.default_rng(99).normal(0, spread, (len(sizes), n_features))
    codes = np.repeat(np.arange(len(sizes)), sizes)
    return centres[codes] + np.random.default_rng(seed).normal(size=(len(codes), n_features)), codes


def ridge_scores(rows, codes, train, alpha):
    rows = np.column_stack([rows, np.ones(len(rows))])
    return Ridge(alpha, fit_intercept=False).fit(rows[train], np.eye(codes.max() + 1)[codes[train]]).predict(rows)


@given(st.lists(st.integers(1, 14), min_size=2, max_size=4))
def test_held_out_scores_equal_those_of_refitting(sizes):
    rows, codes = clouds(sizes, n_features=9)
    folds = _ridge.make_folds(codes, np.arange(len(codes)))
    solution = _ridge.solve_exactly(rows @ rows.T, codes, len(sizes), 0.7, folds)
    assert_array_equal(np.sort(solution.held_out), np.flatnonzero(np.array(sizes)[codes] > 1))
    expected = []
    for fold in folds:
        train = np.delete(np.arange(len(codes)), fold)
        assert len(set(codes[train])) == len(sizes)
        expected.append(ridge_scores(rows, codes, train, 0.7)[fold])
    assert_allclose(solution.scores, np.vstack(expected), atol=1e-9)


def test_the_iterative_solver_equals_ridge_regression():
    rows, codes = clouds([50, 80, 20])
    rows = (rows - rows.mean(axis=0)) / np.sqrt(200)
    solution = _ridge.solve_iteratively(rows, codes, 3, 0.2, 1)
    everything = np.arange(150)
    assert_allclose((rows @ rows.T + 1) @ solution.dual, ridge_scores(rows, codes, everything, 0.2), atol=0.02)
    without = ridge_scores(rows, codes, np.delete(everything, solution.held_out), 0.2)
    assert_allclose(solution.scores, without[solution.held_out], atol=0.02)


def test_scores_are_those_of_ridge_regression_on_the_weighted_columns():
    rows, codes = clouds([20] * 3, n_features=6, spread=1)
    found = sg.CalibratedRidgeClassifier(0.5, group_weights=[1, 3]).fit(rows, codes).decision_function(rows)
    weighted = (rows - rows.mean(axis=0)) * [1, 1, 1, 3, 3, 3]
    expected = ridge_scores(weighted / np.sqrt(weighted.var(axis=0).sum()), codes, np.arange(60), 0.5)
    assert_allclose(found / found.std(), expected / expected.std(), atol=1e-8)


def test_an_unfinished_solution_says_so(monkeypatch):
    monkeypatch.setattr(_ridge, "_MOST_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="Raise alpha"):
        sg.CalibratedRidgeClassifier().fit(*clouds([1100, 1100]))


def test_calibration_recovers_the_gains_that_made_the_labels():
    random = np.random.default_rng(0)
    sizes = np.array([10, 40, 250])
    gains = 6 * (sizes / 100) ** -0.6
    scores = random.normal(0, 0.15, (6000, 3))
    codes = (gains * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert_allclose(calibrate(scores, codes, sizes, 0.2).gains, gains, rtol=0.1)


@pytest.mark.parametrize("per_class", [40, 750])
def test_confidence_matches_accuracy(per_class):
    model = sg.CalibratedRidgeClassifier().fit(*clouds([per_class] * 3))
    rows, codes = clouds([1000] * 3, seed=1)
    assert 0.7 < model.score(rows, codes) == pytest.approx(model.predict_proba(rows).max(axis=1).mean(), abs=0.05)
    assert_allclose(model.predict_proba(rows), softmax(rows @ model.coef_.T + model.intercept_, axis=1))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_copies_do_not_vouch_for_each_other(noise):
    rows, codes = clouds([40] * 3)
    random = np.random.default_rng(0)
    order = random.permutation(np.tile(np.arange(120), 3))
    model = sg.CalibratedRidgeClassifier().fit(rows[order] + random.normal(0, noise, (360, 200)), codes[order])
    rows, codes = clouds([1000] * 3, seed=1)
    assert model.score(rows, codes) == pytest.approx(model.predict_proba(rows).max(axis=1).mean(), abs=0.08)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_copies_do_not_vouch_for_each_other_in_a_large_set(noise):
    shape = {"n_features": 1000, "spread": 0.05}
    rows, codes = clouds([360] * 2, **shape)
    random = np.random.default_rng(0)
    order = random.permutation(np.tile(np.arange(720), 3))
    model = sg.CalibratedRidgeClassifier(0.2).fit(rows[order] + random.normal(0, noise, (2160, 1000)), codes[order])
    rows, codes = clouds([1000] * 2, seed=1, **shape)
    assert model.score(rows, codes) == pytest.approx(model.predict_proba(rows).max(axis=1).mean(), abs=0.08)


def test_four_samples_do_not_justify_certainty():
    model = sg.CalibratedRidgeClassifier().fit(*clouds([2, 2], spread=5))
    rows, codes = clouds([50, 50], seed=1, spread=5)
    assert model.score(rows, codes) == 1
    assert 0.7 < model.predict_proba(rows).max() < 0.98


def test_one_sample_a_class_is_enough_to_predict():
    model = sg.CalibratedRidgeClassifier(group_weights=[(1, 1), (1, 0)]).fit(*clouds([1, 1, 1], spread=2))
    assert model.score(*clouds([9, 9, 9], seed=1, spread=2)) == 1


def test_uniform_priors_find_the_rare_class():
    train = clouds([200, 200, 12], spread=0.25)
    rows, codes = clouds([300] * 3, seed=1, spread=0.25)
    usual, uniform = (sg.CalibratedRidgeClassifier(priors=priors).fit(*train) for priors in ("training", "uniform"))
    assert balanced_accuracy_score(codes, uniform.predict(rows)) > balanced_accuracy_score(codes, usual.predict(rows))
    assert np.mean(uniform.predict(rows[codes == 2]) == 2) > 0.7


@pytest.mark.parametrize("sizes", [[2097, 3], [3, 2097], [2097, 1], [1100, 1100, 2], [500, 3], [3000, 10]])
@pytest.mark.parametrize("n_features", [5, 200])
def test_uniform_priors_recall_separable_classes_of_any_sizes(sizes, n_features):
    options = {"n_features": n_features, "spread": 20 / np.sqrt(n_features)}
    model = sg.CalibratedRidgeClassifier(priors="uniform").fit(*clouds(sizes, **options))
    least = 0.98 if 1 in sizes else 1  # A lone sample is never held out, so nothing shows how its class scores.
    assert model.score(*clouds([200] * len(sizes), seed=1, **options)) >= least


def test_the_priors_agree_on_balanced_classes():
    rows, codes = clouds([15] * 3)
    usual, uniform = (sg.CalibratedRidgeClassifier(priors=each).fit(rows, codes) for each in ("training", "uniform"))
    assert_allclose(uniform.predict_proba(rows), usual.predict_proba(rows))


def test_a_group_of_noise_is_weighted_down():
    def with_noise(seed):
        rows, codes = clouds([40] * 3, seed, n_features=100, spread=0.3)
        return np.hstack([np.random.default_rng(seed + 5).normal(0, 3, rows.shape), rows]), codes

    chosen = sg.CalibratedRidgeClassifier(group_weights=[(1, 1), (1, 0.1), (0.1, 1)]).fit(*with_noise(0))
    plain = sg.CalibratedRidgeClassifier().fit(*with_noise(0))
    rows, codes = with_noise(1)
    assert_array_equal(chosen.group_weights_, [0.1, 1])
    assert log_loss(codes, chosen.predict_proba(rows)) < 0.6 * log_loss(codes, plain.predict_proba(rows))


def test_a_handful_of_samples_does_not_move_the_setting():
    for seed in range(10):
        model = sg.CalibratedRidgeClassifier(group_weights=[(1, 1), (1, 0.5), (0.5, 1)])
        model.fit(*clouds([2, 2], seed, spread=0.5))
        assert (*model.group_weights_, model.alpha_) == (1, 1, 0.2)


def test_the_regularisation_follows_the_data():
    rows, codes = clouds([60, 60], n_features=100)
    assert sg.CalibratedRidgeClassifier().fit(rows, codes).alpha_ == 2
    shared_noise = np.random.default_rng(1).normal(0, 30, (120, 1))
    assert sg.CalibratedRidgeClassifier().fit(rows + shared_noise, codes).alpha_ == 0.02


def test_the_scale_and_origin_of_the_features_change_nothing():
    rows, codes = clouds([10, 20, 15])
    new_rows, _ = clouds([10, 20, 15], seed=1)
    plain = sg.CalibratedRidgeClassifier().fit(rows, codes).predict_proba(new_rows)
    moved = sg.CalibratedRidgeClassifier().fit(1e4 * rows + 1e6, codes).predict_proba(1e4 * new_rows + 1e6)
    assert_allclose(moved, plain, atol=1e-5)


@pytest.mark.parametrize("weights", [[], [0, 0], [[1, 2], [1]], [1, -1], [np.nan]])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match=r"^group_weights must be"):
        sg.CalibratedRidgeClassifier(group_weights=weights).fit(*clouds([3, 3]))
