from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import io, linalg, ndimage, stats
from skimage.data import lfw_subset
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.model_selection import GridSearchCV

import skimgfund as sg
from skimgfund.subspace import _principal_fit
from skimgfund.subspace._eigen import leading_eigenpairs
from tests.catalog import scenes
from tests.test_image_suite import save_all


def decaying(n_rows, n_columns, power=1.0, seed=0):
    """Rows whose spread falls from one direction to the next, as that of images does."""
    random, rank = np.random.default_rng(seed), min(n_rows, n_columns)
    axes = np.linalg.qr(random.standard_normal((n_columns, rank)))[0].T
    return random.standard_normal((n_rows, rank)) / np.arange(1, rank + 1) ** power @ axes


@pytest.mark.parametrize(
    ("shape", "count"), [((40, 9), 5), ((12, 200), 8), ((400, 300), 10), ((700, 900), 12), ((900, 700), 12)]
)
@pytest.mark.parametrize("whiten", [False, True])
def test_agrees_with_scikit_learn(shape, count, whiten):
    X = decaying(*shape) + 3
    ours, theirs = sg.Eigenfaces(count, whiten=whiten).fit(X), PCA(count, whiten=whiten, svd_solver="full").fit(X)
    for name in ("mean_", "explained_variance_", "explained_variance_ratio_", "singular_values_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    signs = np.sign((ours.components_ * theirs.components_).sum(axis=1))
    assert_allclose(ours.transform(X) * signs, theirs.transform(X), atol=1e-5)
    assert_allclose(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)), atol=1e-6)


@pytest.mark.parametrize(
    "spectrum",
    [np.ones(300), np.repeat([5.0, 2, 0], [30, 30, 240]), np.r_[3.0, 1, np.zeros(298)], np.linspace(1, 0.9, 300)],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_iteration_bears_repeated_and_missing_eigenvalues(spectrum, dtype):
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((300, 300)))[0]
    matrix = (basis * spectrum @ basis.T).astype(dtype)
    values, vectors = leading_eigenpairs(matrix, 28)
    assert_allclose(values, spectrum[:28], atol=1e-3)
    assert_allclose(vectors @ vectors.T, np.eye(28), atol=1e-4)


@pytest.mark.parametrize("shape", [(300, 30), (30, 300)])
@pytest.mark.parametrize(("power", "offset"), [(1, 1e4), (3, 0)])
def test_float32_is_accurate_far_from_the_origin_and_in_weak_directions(shape, power, offset):
    X = (decaying(*shape, power) + offset).astype(np.float32)
    model = sg.Eigenfaces(20).fit(X)
    assert model.transform(X).dtype == np.float32
    assert_allclose(
        model.explained_variance_, PCA(20, svd_solver="full").fit(X.astype(float)).explained_variance_, rtol=1e-3
    )
    assert_allclose(model.components_ @ model.components_.T, np.eye(20), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e-7])
@pytest.mark.parametrize("count", [3, 7, 20])
def test_turned_copies_give_pairs_of_equal_eigenvalues_and_both_are_found(dtype, scale, count):
    images = ndimage.gaussian_filter(np.random.default_rng(0).random((230, 30, 30)), 2, axes=(1, 2))
    X = scale * np.concatenate([np.rot90(images, turns, (1, 2)) for turns in range(4)]).reshape(920, -1)
    expected = np.linalg.eigvalsh(np.cov(X.T))[::-1][:count]
    assert_allclose(sg.Eigenfaces(count).fit(X.astype(dtype)).explained_variance_, expected, rtol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("batch_size", [None, 1, 20])
def test_without_centring_the_first_axis_has_the_sign_of_the_mean(sign, batch_size):
    faces = sign * sg.IntensityNormalizer().transform(lfw_subset()[:70])
    model = sg.Eigenfaces(1, center=False, batch_size=batch_size).fit(faces)
    assert np.corrcoef(model.eigenfaces_.ravel(), faces.mean(axis=0).ravel())[0, 1] > 0.9


@pytest.mark.parametrize("n_bands", [2, 4, 7])
@pytest.mark.parametrize("container", [np.array, list])
def test_every_band_is_kept(n_bands, container):
    images = np.random.default_rng(0).integers(0, 60000, (12, 9, 8, n_bands), np.uint16)
    X = container(images)
    labels = np.arange(12) % 3
    model = sg.Eigenfaces().fit(X)
    assert model.eigenfaces_.shape == (11, 9, 8, n_bands)
    assert_allclose(model.reconstruct(X), images / 65535, atol=1e-4)
    assert_allclose(model.inverse_transform(model.transform(X)), images / 65535, atol=1e-4)
    assert_allclose(model.morph(X[0], X[1], 2), images[:2] / 65535, atol=1e-4)
    fisher = sg.FisherLDA().fit(X, labels)
    assert fisher.fisherfaces_.shape == (2, 9, 8, n_bands)
    assert_allclose(fisher.means_[0], images[::3].mean(axis=0).ravel() / 65535, atol=1e-5)
    assert sg.EigenfaceRecognizer().fit(X, labels).predict(X).tolist() == labels.tolist()
    with pytest.raises(ValueError, match=f"{n_bands} bands"):
        sg.plot.eigenfaces(model)


@pytest.mark.parametrize("n_bands", [2, 4, 7])
def test_flat_rows_keep_the_bands_of_image_shape(n_bands):
    images = np.random.default_rng(0).random((12, 9, 8, n_bands))
    rows = images.reshape(12, -1)
    assert_allclose(sg.Eigenfaces(image_shape=images.shape[1:]).fit(rows).reconstruct(rows), images, atol=1e-6)


def test_a_fraction_means_at_least():
    X = np.tile([(2, 0), (-2, 0), (0, 1), (0, -1)], (10, 1))
    assert [sg.Eigenfaces(share).fit(X).n_components_ for share in (0.8, 0.81, 1.0)] == [1, 2, 2]


def test_whitening_keeps_no_direction_without_variance():
    model = sg.Eigenfaces(whiten=True).fit([[1, 2, 3], [4, 6, 5], [9, 7, 8]])
    assert model.n_components_ == 2
    assert np.isfinite(model.transform([[1, 0, 0]])).all()
    assert np.isfinite(model.score_samples([[1, 0, 0]])).all()


@given(st.integers(2, 12), st.integers(1, 12), st.integers(0, 99))
def test_the_order_of_the_rows_changes_nothing(n_rows, n_columns, seed):
    X = decaying(n_rows, n_columns, seed=seed)
    assert_allclose(sg.Eigenfaces().fit(X[::-1]).components_, sg.Eigenfaces().fit(X).components_, atol=1e-6)


def test_impossible_requests_name_their_cause():
    with pytest.raises(ValueError, match="n_components=9 is more"):
        sg.Eigenfaces(9).fit(decaying(5, 20))
    with pytest.raises(ValueError, match="all the same"):
        sg.Eigenfaces().fit(np.full((5, 8, 8), 0.1))


def test_the_density_is_that_of_probabilistic_pca():
    X = decaying(200, 12)
    model = sg.Eigenfaces(4).fit(X)
    axes, noise = model.components_, model.noise_variance_
    covariance = axes.T * (model.explained_variance_ - noise) @ axes + noise * np.eye(12)
    assert_allclose(model.score_samples(X), stats.multivariate_normal(model.mean_, covariance).logpdf(X))
    assert_allclose(model.score(X), PCA(4).fit(X).score(X))
    assert_allclose(model.get_covariance(), PCA(4).fit(X).get_covariance(), atol=1e-12)


@pytest.mark.parametrize("shape", [(40, 9), (12, 80)])
@pytest.mark.parametrize("whiten", [False, True])
def test_all_components_give_the_covariance_of_the_samples(shape, whiten):
    X = decaying(*shape) + 3
    assert_allclose(sg.Eigenfaces(whiten=whiten).fit(X).get_covariance(), np.cov(X.T), atol=1e-12)
    assert_allclose(sg.Eigenfaces(center=False).fit(X).get_covariance(), X.T @ X / len(X), atol=1e-9)


@pytest.mark.parametrize("shape", [(40, 9), (12, 80)])
def test_the_covariance_of_a_few_components_evens_out_the_other_eigenvalues(shape):
    X = decaying(*shape)
    values, vectors = np.linalg.eigh(np.cov(X.T))
    values[:-4] = values[:-4].mean()
    assert_allclose(sg.Eigenfaces(4).fit(X).get_covariance(), vectors * values @ vectors.T, atol=1e-10)


def test_the_covariance_of_images_is_on_the_scale_of_the_mean_and_has_a_limit():
    images = np.random.default_rng(0).integers(0, 256, (5, 220, 220), np.uint8)
    small = images[:, :6, :7]
    assert_allclose(sg.Eigenfaces().fit(small).get_covariance(), np.cov(small.reshape(5, -1).T / 255), atol=1e-6)
    with pytest.raises(ValueError, match=r"covariance .* GiB.* ImageResizer"):
        sg.Eigenfaces().fit(images).get_covariance()


@pytest.mark.parametrize("count", [11, 12, 10**6])
def test_asking_for_more_components_than_there_are_uses_all(count):
    known, new = np.split(decaying(16, 50), [12])
    mean = known.mean(axis=0)
    weights = np.linalg.lstsq((known - mean).T, (new - mean).T)[0]
    nearest = mean + weights.T @ (known - mean)
    model = sg.Eigenfaces().fit(known)
    assert_allclose(model.reconstruct(new, count), nearest, atol=1e-10)
    assert_allclose(model.reconstruction_error(new, count), np.linalg.norm(new - nearest, axis=1))


def test_a_negative_count_and_spare_coefficients_are_refused():
    X = decaying(12, 50)
    model = sg.Eigenfaces(3).fit(X)
    with pytest.raises(ValueError, match="n_components"):
        model.reconstruct(X, -1)
    with pytest.raises(ValueError, match="4 coefficients a sample, for 3 components"):
        model.inverse_transform(np.ones((1, 4)))


def test_grid_search_finds_the_true_dimension_without_labels():
    random = np.random.default_rng(0)
    X = random.standard_normal((150, 5)) @ random.standard_normal((5, 60)) + 0.3 * random.standard_normal((150, 60))
    assert GridSearchCV(sg.Eigenfaces(), {"n_components": [2, 5, 10, 40]}).fit(X).best_params_ == {"n_components": 5}


def test_reconstructions_samples_and_morphs_are_images():
    X = scenes(12)[0]
    model = sg.Eigenfaces().fit(X)
    assert model.eigenfaces_.shape == (11, *X.shape[1:])
    assert_allclose(model.cumulative_variance_[-1], 1)
    assert_allclose(model.reconstruct(X), X / 255, atol=1e-5)
    assert_allclose(model.reconstruct(X, 0)[0], model.mean_face_, atol=1e-6)
    errors = np.linalg.norm((model.reconstruct(X, 3) - X / 255).reshape(12, -1), axis=1)
    assert_allclose(model.reconstruction_error(X, 3), errors, rtol=1e-4)
    assert_allclose(model.transform(model.sample(2000, 0)).var(axis=0), model.eigenvalues_, rtol=0.15)
    assert_allclose(model.morph(X[0], X[1], 3), np.array([X[0], X[0] / 2 + X[1] / 2, X[1]]) / 255, atol=1e-5)
    assert_allclose(model.morph(model.mean_face_, X[1], [2])[0], 2 * (X[1] / 255) - model.mean_face_, atol=1e-5)


@pytest.mark.parametrize("n_components", [8, 0.9])
@pytest.mark.parametrize("step", [1, 37])
def test_partial_fit_is_close_to_fit(n_components, step):
    X, model = decaying(200, 150) + np.linspace(0, 0.1, 200)[:, np.newaxis], sg.Eigenfaces(n_components)
    for start in range(0, 200, step):
        model.partial_fit(X[start : start + step])
    whole = sg.Eigenfaces(n_components).fit(X)
    assert_allclose(model.mean_, whole.mean_, atol=1e-12)
    assert_allclose(model.total_variance_, whole.total_variance_)
    assert_allclose(model.explained_variance_, whole.explained_variance_, rtol=0.005)
    assert np.rad2deg(linalg.subspace_angles(model.components_.T, whole.components_.T)).max() < 2


def test_a_failed_partial_fit_changes_nothing():
    X = scenes(12)[0]
    model = sg.Eigenfaces(3, batch_size=4).fit(X)
    before = model.transform(X)
    with pytest.raises(ValueError, match="Image 5"):
        model.partial_fit([*X[:5], X[5, :9]])
    assert model.n_samples_ == 12
    assert_allclose(model.transform(X), before, rtol=0)


def test_paths_that_do_not_fit_together_are_read_in_parts(tmp_path, monkeypatch):
    X = scenes(40)[0]
    monkeypatch.setattr(_principal_fit, "_BYTES_AT_ONCE", 10 * 4 * X[0].size)
    paths = save_all(X, tmp_path)
    assert len(sg.Eigenfaces(3, batch_size=40).fit(paths).spare_rows_) == 0
    with pytest.warns(UserWarning, match="approximate"):
        model = sg.Eigenfaces(3).fit(paths)
    assert len(model.spare_rows_) > 0
    assert_allclose(model.explained_variance_, sg.Eigenfaces(3).fit(X).explained_variance_, rtol=1e-3)


@pytest.mark.parametrize("shape", [(60, 9), (12, 80)])
@pytest.mark.parametrize("batch_size", [None, 5])
def test_without_centring_it_is_a_truncated_svd(shape, batch_size):
    X = decaying(*shape) + 1
    ours, theirs = (
        sg.Eigenfaces(4, center=False, batch_size=batch_size).fit(X),
        TruncatedSVD(4, algorithm="arpack").fit(X),
    )
    assert not ours.mean_.any()
    assert_allclose(ours.singular_values_, theirs.singular_values_)
    assert_allclose(ours.explained_variance_, (ours.transform(X) ** 2).mean(axis=0))
    assert_allclose(ours.reconstruct(X), theirs.inverse_transform(theirs.transform(X)), atol=1e-8)
    with pytest.raises(ValueError, match="center was changed"):
        ours.set_params(center=True).partial_fit(X)


def test_the_inverse_gives_what_fit_had():
    X = scenes(8)[0]
    rows = X.reshape(8, -1)
    for samples, image_shape in ((X, None), (rows, None), (rows, X.shape[1:])):
        model = sg.Eigenfaces(image_shape=image_shape).fit(samples)
        assert_allclose(model.inverse_transform(model.transform(samples)), samples / 255, atol=1e-5)


def test_centred_faces_and_errors_are_on_the_scale_of_the_mean():
    X = scenes(12)[0]
    model = sg.Eigenfaces(3).fit(X)
    assert_allclose(model.centered_faces(X), (X - X.mean(axis=0)) / 255, atol=1e-6)
    mean_squares = ((255 * model.reconstruct(X) - X) ** 2).mean(axis=(1, 2, 3))
    assert_allclose(255**2 * model.reconstruction_error(X, metric="mse"), mean_squares, rtol=1e-4)
    assert_allclose(255 * model.reconstruction_error(X, metric="rmse"), np.sqrt(mean_squares), rtol=1e-4)


def test_a_search_without_labels_keeps_enough_components_to_recognise_faces(data):
    faces = io.loadmat(data / "course" / "YaleFaces.mat")["X_train"].T
    search = GridSearchCV(sg.Eigenfaces(), {"n_components": [2, 5, 10, 20, 40]}).fit(faces)
    assert search.best_params_["n_components"] >= 20


def test_queries_beside_partial_fit_see_whole_models():
    X = decaying(120, 300)
    alone, shared = sg.Eigenfaces(0.9).partial_fit(X[:4]), sg.Eigenfaces(0.9).partial_fit(X[:4])
    parts = np.split(X[4:], 58)
    possible = [alone.score(X)] + [alone.partial_fit(part).score(X) for part in parts]
    seen = []
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(lambda: [shared.partial_fit(part) for part in parts])
        while not learning.done():
            seen.append(shared.score(X))
    seen.append(learning.result()[-1].score(X))
    assert np.isclose(np.c_[seen], possible, rtol=1e-9).any(axis=1).all()


def test_the_example_rebuilds_faces_and_tells_them_from_other_patches(run_example):
    found = run_example("explore_eigenfaces")
    assert found["errors"][40] < found["errors"][5] < found["errors"][0]
    assert found["separation"] > 0.85
