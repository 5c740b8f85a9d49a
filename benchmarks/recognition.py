"""Face recognition. The pipeline's settings were chosen on other random splits of the same two sets."""

import re
from functools import partial

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.harness import compare, faces


def choose(labels, each, seed):
    """A mask of `each` random pictures of every person."""
    random, mask = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for person in np.unique(labels):
        mask[random.choice(np.flatnonzero(labels == person), each, replace=False)] = True
    return mask


def light_angle(path):
    azimuth, elevation = np.deg2rad([int(part) for part in re.search(r"A([+-]\d+)E([+-]\d+)", path).groups()])
    return np.rad2deg(np.arccos(np.cos(azimuth) * np.cos(elevation)))


def opencv(create):
    def name(train, labels, test):
        model = create()
        model.train(list(train), labels)
        return np.array([model.predict(image)[0] for image in test])

    return name


def estimator(make, flat=False):
    def name(train, labels, test):
        train, test = (images.reshape(len(images), -1) / 255 if flat else images for images in (train, test))
        return make().fit(train, labels).predict(test)

    return name


METHODS = {
    "`make_face_pipeline()`": estimator(sg.make_face_pipeline),
    "`FisherfaceRecognizer()`": estimator(sg.FisherfaceRecognizer),
    "`EigenfaceRecognizer()`": estimator(sg.EigenfaceRecognizer),
    "OpenCV eigenfaces": opencv(cv2.face.EigenFaceRecognizer.create),
    "OpenCV fisherfaces": opencv(cv2.face.FisherFaceRecognizer.create),
    "OpenCV LBPH": opencv(cv2.face.LBPHFaceRecognizer.create),
    "scikit-learn `PCA(50)` + LDA": estimator(
        lambda: make_pipeline(PCA(50, random_state=0), LinearDiscriminantAnalysis()), True
    ),
    "scikit-learn LDA": estimator(LinearDiscriminantAnalysis, True),
}


def speed():
    _, images, labels = faces("orl")
    rows, counts, neighbors = sg.ImageFlattener().transform(images), [10, 25, 50, 100], [1, 3]
    ours = GridSearchCV(sg.EigenfaceRecognizer(), {"n_components": counts, "n_neighbors": neighbors})
    choices = {"pca__n_components": counts, "kneighborsclassifier__n_neighbors": neighbors}
    peer = GridSearchCV(make_pipeline(PCA(), KNeighborsClassifier()), choices)
    job = "`GridSearchCV` of the recogniser on ORL, 40 fits"
    yield compare(
        job, partial(ours.fit, rows, labels), "`PCA` + `KNeighborsClassifier`", partial(peer.fit, rows, labels), 3
    )

    train, pipeline, lbph = choose(labels, 5, 0), sg.make_face_pipeline(), cv2.face.LBPHFaceRecognizer.create()
    ours, peer = (
        partial(pipeline.fit, images[train], labels[train]),
        partial(lbph.train, list(images[train]), labels[train]),
    )
    yield compare("`make_face_pipeline().fit`, 200 faces", ours, "LBPH", peer, 1)
    query = images[~train][:1]
    yield compare("naming one face", partial(pipeline.predict, query), "LBPH", partial(lbph.predict, query[0]), 1)


def quality():
    (_, orl, orl_labels), (paths, yale, yale_labels) = faces("orl"), faces("yale_b")
    yale = np.array([cv2.resize(image, (42, 48), interpolation=cv2.INTER_AREA) for image in yale])
    protocols = {
        "Error on `orl`, 5 a person": (orl, orl_labels, [choose(orl_labels, 5, seed) for seed in range(10)]),
        "`yale_b`, 8 a person": (yale, yale_labels, [choose(yale_labels, 8, seed) for seed in range(3)]),
        "`yale_b`, frontal light to the rest": (yale, yale_labels, [np.array(list(map(light_angle, paths))) <= 12]),
    }
    for method, name in METHODS.items():
        row = {"Method": method}
        for protocol, (X, y, splits) in protocols.items():
            row[protocol] = f"{np.mean([name(X[train], y[train], X[~train]) != y[~train] for train in splits]):.2%}"
        yield row

    rates = []
    for seed in range(10):
        strangers = np.isin(orl_labels, np.random.default_rng(seed).permutation(40)[:10])
        train = choose(orl_labels, 5, seed) & ~strangers
        model, test = (
            sg.make_face_pipeline(false_accept_rate=0.05).fit(orl[train], orl_labels[train]),
            ~train & ~strangers,
        )
        rates.append((model.score(orl[test], orl_labels[test]), np.mean(model.predict(orl[strangers]) != -1)))
    named, accepted = np.mean(rates, axis=0)
    yield {
        "`orl`, 30 enrolled and 10 strangers, 10 splits": "`false_accept_rate=0.05`",
        "Named": f"{named:.1%}",
        "Strangers accepted": f"{accepted:.1%}",
    }
