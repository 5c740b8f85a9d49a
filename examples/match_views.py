"""Match the blobs of two views of a scene, and tell how one is turned and scaled from the other."""

import argparse

import numpy as np
from sklearn.datasets import load_sample_image

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", nargs="*", help="two images; a second is made from the first if it is missing")
views = parser.parse_args().images or [load_sample_image("china.jpg")]
if len(views) == 1:
    print("The second view is the first, turned by 25 degrees and enlarged 1.25 times.")
    views.append(sg.sample_region(views[0], (200, 300), (400, 500), angle=-25, scale=0.8))

detector = sg.BlobDetector(max_keypoints=2000)
(first, first_rows), (second, second_rows) = (detector.describe([view]) for view in views[:2])
if min(len(first), len(second)) < 2:
    raise SystemExit("One of the images has too few blobs to match.")
distances, nearest = (
    sg.ImageRetriever("passthrough", metric="euclidean", rerank=None).fit(first_rows).kneighbors(second_rows, 2)
)
sure = distances[:, 0] < 0.8 * distances[:, 1]
first, second = first.iloc[nearest[sure, 0]].reset_index(), second[sure].reset_index()

turn = np.median((second["orientation"] - first["orientation"] + 180) % 360 - 180)
print(
    f"{sure.sum()} matches: turned by {turn:.0f} degrees, scaled by {np.median(second['sigma'] / first['sigma']):.2f}"
)
