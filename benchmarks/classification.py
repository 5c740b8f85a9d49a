"""`make_image_classifier` against colour, texture and gradient histograms from OpenCV and scikit-image."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import joblib
import numpy as np
from PIL import Image
from skimage.feature import hog, local_binary_pattern
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import skimgfund as sg
from benchmarks.harness import (
    compare,
    data_folder,
    duration,
    median_times,
    megabytes,
    on_threads,
    photo,
    seconds,
    tiles,
    wang,
)

TRAINING_IMAGES_A_CLASS = {"scenes": 30, "flowers": 20, "objects": 100, "wang": 10, "steel": 5}
HELD_OUT = ("wang", "steel")  # These had no part in choosing the defaults.
N_SPLITS = 3


def load(name):
    if name == "wang":
        return wang()
    return sg.datasets.load_image_folder(data_folder() / "classes" / name, return_X_y=True)


def training_mask(labels, per_class, seed):
    random = np.random.default_rng(seed)
    mask = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        mask[random.permutation(np.flatnonzero(labels == label))[:per_class]] = True
    return mask


def pattern_histogram(gray, n_points, radius):
    codes = local_binary_pattern(gray, n_points, radius, "uniform").astype(np.intp)
    return np.bincount(codes.ravel(), minlength=n_points + 2) / codes.size


def hand_made_features(path):
    """Roots of an HSV histogram, roots of LBP histograms at two radii, and HOG, at 128 x 128."""
    image = cv2.resize(cv2.imread(str(path)), (128, 128), interpolation=cv2.INTER_AREA)
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    colors = cv2.calcHist([cv2.cvtColor(image, cv2.COLOR_BGR2HSV)], [0, 1, 2], None, [8, 4, 4], [0, 180] + [0, 256] * 2)
    patterns = np.concatenate([pattern_histogram(gray, 8, 1), pattern_histogram(gray, 16, 2)])
    return np.sqrt(colors.ravel() / gray.size), np.sqrt(patterns), hog(gray, 9, (16, 16), (2, 2))


def all_hand_made_features(paths):
    """Use every core that the harness allows. Processes beat threads here, as scikit-image holds the GIL."""
    rows = joblib.Parallel(cv2.getNumThreads())(map(joblib.delayed(hand_made_features), paths))
    return [np.array(part) for part in zip(*rows, strict=True)]


def peer_errors(parts, labels, train):
    """The error of each hand-made recipe. Each kind of feature is given the same total variance."""
    joined = np.hstack([part / (np.sqrt(part[train].var(axis=0).sum()) or 1) for part in parts])
    recipes = {
        "ridge": (RidgeClassifierCV(np.logspace(-2, 2, 9)), joined),
        "linear SVM": (SVC(kernel="precomputed"), joined @ joined[train].T),
        "RBF SVM": (SVC(C=10, kernel="precomputed"), rbf_kernel(joined, joined[train], gamma=1 / len(parts))),
        "LBP, shrunk LDA": (LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), parts[1]),
    }
    return {
        name: 1 - model.fit(rows[train], labels[train]).score(rows[~train], labels[~train])
        for name, (model, rows) in recipes.items()
    }


def calibration_error(probabilities, right, n_bins=10):
    """The mean gap between confidence and accuracy, over equally full bins of confidence."""
    confidence = probabilities.max(axis=1)
    bins = np.array_split(np.argsort(confidence), n_bins)
    return np.mean([abs(confidence[members].mean() - right[members].mean()) for members in bins])


def probability_scores(model, rows, labels):
    probabilities = model.predict_proba(rows)
    right = model.classes_[probabilities.argmax(axis=1)] == labels
    return f"{log_loss(labels, probabilities):.3f}, {calibration_error(probabilities, right):.1%}"


def logistic_scores(train_rows, train_labels, test_rows, test_labels):
    """Fit in the span of the training rows, which gives the same model much sooner."""
    axes = sg.Eigenfaces(len(train_rows) - 1).fit(train_rows)
    model = GridSearchCV(LogisticRegression(max_iter=500), {"C": [1e2, 1e3, 1e4]}, scoring="neg_log_loss", cv=3)
    model.fit(axes.transform(train_rows), train_labels)
    return probability_scores(model, axes.transform(test_rows), test_labels)


def quality():
    ratios = []
    calibrations = []
    for name, per_class in TRAINING_IMAGES_A_CLASS.items():
        paths, labels = load(name)
        parts = all_hand_made_features(paths)
        ours = []
        theirs = []
        for seed in range(N_SPLITS):
            train = training_mask(labels, per_class, seed)
            features, classifier = sg.make_image_classifier()
            train_rows = features.fit_transform(paths[train])
            test_rows = features.transform(paths[~train])
            ours.append(1 - classifier.fit(train_rows, labels[train]).score(test_rows, labels[~train]))
            theirs.append(peer_errors(parts, labels, train))
        means = {recipe: np.mean([errors[recipe] for errors in theirs]) for recipe in theirs[0]}
        best = min(means, key=means.get)
        ratios.append(np.mean(ours) / means[best])
        yield {
            "Set": f"`{name}`, {per_class} a class" + (", held out" if name in HELD_OUT else ""),
            "Our error": f"{np.mean(ours):.1%}",
            "Best hand-made": f"{means[best]:.1%} ({best})",
            "Ratio": f"{ratios[-1]:.2f}",
        }
        calibrations.append(
            {
                "Log loss and calibration error, last split": f"`{name}`",
                "Ours": probability_scores(classifier, test_rows, labels[~train]),
                "Logistic regression, C tuned": logistic_scores(train_rows, labels[train], test_rows, labels[~train]),
            }
        )
    yield {"Set": "mean", "Our error": "", "Best hand-made": "", "Ratio": f"{np.mean(ratios):.2f}"}
    yield from calibrations


def fit_and_predict(X, labels, train):
    return sg.make_image_classifier().fit(X[train], labels[train]).predict(X[~train])


def racers(name):
    """Our whole job on a set, and the peer's features alone."""
    paths, labels = load(name)
    train = training_mask(labels, TRAINING_IMAGES_A_CLASS[name], 0)
    return partial(fit_and_predict, paths, labels, train), partial(all_hand_made_features, paths)


def speed():
    ours, peer = racers("steel")
    job = "`make_image_classifier`, fit and predict, the 352 grey files of `steel`"
    yield compare(job, ours, "HSV, LBP and HOG features alone", peer, 2)

    patterns = sg.LocalBinaryPatternTransformer([1], rotation_invariant=True)
    for what, images in {"a 512 x 512 image": [photo(512, 512, True)], "100 of 64 x 64": tiles(100, 64, True)}.items():
        yield compare(
            f"Local binary patterns, {what}",
            partial(patterns.transform, images),
            "`local_binary_pattern` and `bincount`",
            partial(on_threads, lambda image: pattern_histogram(image, 8, 1), images),
            5,
        )

    # Colour is our slower case. This set takes too long for all the rounds of `compare`.
    our_time, peer_time = median_times(*racers("flowers"), brief=True)
    yield {
        "Job": "`make_image_classifier`, fit and predict, the 765 colour files of `flowers`",
        "Ours": duration(our_time),
        "HSV, LBP and HOG features alone": duration(peer_time),
        "Speed-up": f"{peer_time / our_time:.2f}x",
    }


def write_crops(folder, count, side=96):
    """Write crops from random places of the Wang photographs. Return their paths and classes."""
    sources, classes = wang()
    random = np.random.default_rng(0)
    per_source = count // len(sources)
    paths = []
    for source in sources:
        with Image.open(source) as image:
            for left, top in random.integers(0, np.array(image.size) - side, (per_source, 2)):
                paths.append(str(Path(folder, f"{len(paths)}.jpg")))
                image.crop((left, top, left + side, top + side)).save(paths[-1])
    return np.array(paths), classes.repeat(per_source)


def measure_fit(paths, labels, saved):
    """Runs in a process of its own, whose peak memory is then that of the fit."""
    sg.make_image_classifier().fit(paths[[0, -1]], labels[[0, -1]])
    model = sg.make_image_classifier()
    time = seconds(partial(model.fit, paths, labels))
    joblib.dump(model, saved)
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def scaling(counts=(1000, 20000)):
    with tempfile.TemporaryDirectory() as folder:
        paths, labels = write_crops(folder, max(counts))
        saved = Path(folder, "model.joblib")
        for count in counts:
            step = len(paths) // count
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                time, memory = pool.submit(measure_fit, paths[::step], labels[::step], saved).result()
            yield {
                "`make_image_classifier().fit`, files in 10 classes": f"{count:,}",
                "Time": duration(time),
                "Peak memory of the process": megabytes(memory),
                "Saved model": megabytes(saved.stat().st_size),
            }

    paths, labels = wang()
    model = sg.make_image_classifier().fit(paths[::10], labels[::10])
    for count in (100, 1000):
        arrays = [sg.read_image(path) for path in paths[:count]]
        batch = np.array([image if image.shape[0] == 256 else image.swapaxes(0, 1) for image in arrays])
        containers = {"From paths": paths[:count], "From a list": arrays, "From one array": batch}
        times = {name: duration(seconds(partial(model.predict, X))) for name, X in containers.items()}
        yield {"`predict`, photographs of `wang`": f"{count:,}", **times}
