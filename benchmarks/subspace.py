"""Eigenfaces and Fisher LDA."""

from functools import partial

import numpy as np
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import skimgfund as sg
from benchmarks.harness import compare, data_folder, faces, seconds


def as_table(images):
    return sg.ImageFlattener().transform(images)


def fastest_pca(rows, count):
    solvers = ["randomized", "arpack", "full", *(["covariance_eigh"] if rows.shape[1] < 4000 else [])]
    times = {
        solver: min(seconds(partial(PCA(count, svd_solver=solver).fit, rows)) for _ in range(2)) for solver in solvers
    }
    return PCA(count, svd_solver=min(times, key=times.get))


def speed():
    images, labels = faces("orl")[1:]
    orl = as_table(images)
    crops = as_table(sg.ImageResizer((48, 42)).transform(np.load(data_folder() / "face_crops.npz")["crops"][:2400]))
    for name, rows, count, target in (("ORL", orl, 50, 3), ("2,400 x 2,016", crops, 100, 2)):
        peer = fastest_pca(rows, count)
        ours = partial(sg.Eigenfaces(count).fit, rows)
        yield compare(
            f"`Eigenfaces({count}).fit`, {name}", ours, f"`PCA`, {peer.svd_solver}", partial(peer.fit, rows), target
        )
    ours, peer = (partial(model.fit, orl, labels) for model in (sg.FisherLDA(), LinearDiscriminantAnalysis()))
    yield compare("`FisherLDA.fit`, ORL", ours, "`LinearDiscriminantAnalysis`", peer, 4)


def quality():
    images = faces("orl")[1]
    whole = sg.Eigenfaces(50).fit(images)
    for size in (10, 50):
        parts = sg.Eigenfaces(50, batch_size=size).fit(images)
        errors = np.abs(parts.explained_variance_ / whole.explained_variance_ - 1)
        angle = subspace_angles(parts.components_[:25].T.astype(float), whole.components_[:25].T.astype(float)).max()
        excess = (parts.reconstruction_error(images) ** 2).sum() / (whole.reconstruction_error(images) ** 2).sum() - 1
        yield {
            "`Eigenfaces(50)` on ORL, images at a time": size,
            "Largest error of an eigenvalue": f"{errors.max():.2%}",
            "Largest angle, first 25": f"{np.rad2deg(angle):.2f} degrees",
            "Extra squared reconstruction error": f"{excess:.3%}",
        }
