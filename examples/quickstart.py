"""Tune an image classifier on a folder, save it, and predict in a new process.

The folder has one subfolder for each class. Without one, scikit-learn's digits are
written out and used.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold

import skimgfund as sg

PREDICT = """
import sys, joblib
model = joblib.load(sys.argv[1])
paths = sys.argv[2:]
for path, probabilities in zip(paths, model.predict_proba(paths)):
    best = probabilities.argmax()
    print(f"  {path} -> {model.classes_[best]} ({probabilities[best]:.1%})")
"""


def write_digits(folder):
    digits = load_digits()
    images = (digits.images * 255 / 16).astype(np.uint8)
    for number, label in enumerate(digits.target):
        (folder / str(label)).mkdir(exist_ok=True)
        Image.fromarray(images[number]).save(folder / str(label) / f"{number}.png")
    return folder


def run(folder, value_range):
    paths, labels = sg.datasets.load_image_folder(folder, return_X_y=True)
    # Copies stay on one side of every split, or the scores would be too high.
    print("Looking for copies ...", flush=True)
    groups = sg.duplicate_groups(paths)
    counts = [len(set(groups[labels == label])) for label in np.unique(labels)]
    print(
        f"{len(paths)} images in {len(counts)} classes, "
        f"of which {len(paths) - len(set(groups))} repeat another"
    )
    if len(counts) < 2 or min(counts) < 3:
        raise ValueError(
            "Tuning and testing need two or more subfolders, "
            "each with at least 3 different images."
        )
    splitter = StratifiedGroupKFold(min(4, *counts), shuffle=True, random_state=0)
    in_train, in_test = next(splitter.split(paths, labels, groups))
    train, train_labels = paths[in_train], labels[in_train]
    test, test_labels = paths[in_test], labels[in_test]

    # The classifier needs no tuning, but as an ordinary Pipeline it can be tuned.
    choices = {"features__n_words": [16, 64]}
    model = sg.make_image_classifier(value_range=value_range)
    search = GridSearchCV(
        model,
        choices,
        cv=StratifiedGroupKFold(3 if min(counts) > 4 else 2),
        error_score="raise",
    )
    print("Tuning ...", flush=True)
    search.fit(train, train_labels, groups=groups[in_train])
    print("Best:", search.best_params_)
    accuracy = search.score(test, test_labels)
    print(f"Accuracy on {len(test)} held-out images: {accuracy:.1%}")

    saved = Path("output") / "quickstart.joblib"
    saved.parent.mkdir(exist_ok=True)
    joblib.dump(search.best_estimator_, saved)
    print(f"Saved {saved}. A new process loads it and predicts:", flush=True)
    subprocess.run([sys.executable, "-c", PREDICT, saved, *test[:5]], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument(
        "--value_range",
        nargs=2,
        type=float,
        help="the values of black and white, as 0 4095 for 12 bits",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run(arguments.folder or write_digits(Path(scratch)), arguments.value_range)
        except (OSError, ValueError) as error:
            sys.exit(f"error: {error}")
