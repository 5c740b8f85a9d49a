"""Classify images by their visual words and their colours, tuning the keypoint detector against accuracy."""

import argparse

from _drawn import faces
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="one subfolder of images for each class")
folder = parser.parse_args().folder
images, labels = sg.datasets.load_image_folder(folder, return_X_y=True) if folder else faces(10)
train, test, train_labels, test_labels = train_test_split(images, labels, stratify=labels, random_state=0)

words = sg.BagOfVisualWords(sg.HarrisCornerDetector(max_keypoints=300), n_words=64)
pipeline = make_pipeline(make_union(words, sg.HSVHistogramTransformer(norm="hellinger")), LinearSVC())
search = GridSearchCV(pipeline, {"featureunion__bagofvisualwords__detector__sigma": [1, 2]}, cv=3)
print(f"Held-out accuracy {search.fit(train, train_labels).score(test, test_labels):.1%} with {search.best_params_}")
