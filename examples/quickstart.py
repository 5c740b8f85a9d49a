"""Tune a pipeline on a folder of images, save it, and predict in a new process.

The folder has one subfolder for each class. Without one, scikit-learn's digits are written out and used.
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
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import skimgfund as sg

PREDICT = """
import sys, joblib
for path, label in zip(sys.argv[2:], joblib.load(sys.argv[1]).predict(sys.argv[2:])):
    print(" ", path, "->", label)
"""


def write_digits(folder):
    digits = load_digits()
    for number, (image, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (folder / str(label)).mkdir(exist_ok=True)
        Image.fromarray((image * 255 / 16).astype(np.uint8)).save(folder / str(label) / f"{number}.png")
    return folder


def run(folder):
    paths, labels = sg.datasets.load_image_folder(folder, return_X_y=True)
    classes, counts = np.unique(labels, return_counts=True)
    print(f"{len(paths)} images in {len(classes)} classes")
    if len(classes) < 2 or counts.min() < 3:
        raise ValueError("Tuning and testing need two or more subfolders, each with at least 3 images.")
    train, test, train_labels, test_labels = train_test_split(
        paths, labels, test_size=max(len(paths) // 4, len(classes)), stratify=labels, random_state=0
    )

    pipeline = make_pipeline(
        sg.ImageResizer((48, 48), mode="gray", interpolation="bilinear"),
        sg.GradientHistogramTransformer(signed=True),
        sg.FisherLDA(),
    )
    choices = {"gradienthistogramtransformer__grid": [(3, 3), (5, 5), (8, 8)], "fisherlda__shrinkage": ["auto", 0.5]}
    print("Tuning (the first run also compiles the kernels) ...", flush=True)
    search = GridSearchCV(pipeline, choices, cv=3 if counts.min() > 4 else 2, error_score="raise").fit(
        train, train_labels
    )
    print("Best:", search.best_params_)
    print(f"Accuracy on {len(test)} held-out images: {search.score(test, test_labels):.1%}")

    saved = Path("output") / "quickstart.joblib"
    saved.parent.mkdir(exist_ok=True)
    joblib.dump(search.best_estimator_, saved)
    print(f"Saved {saved}. A new process loads it and predicts:", flush=True)
    subprocess.run([sys.executable, "-c", PREDICT, saved, *test[:5]], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run(parser.parse_args().folder or write_digits(Path(scratch)))
        except (OSError, ValueError) as error:
            sys.exit(f"error: {error}")
