"""Find corners and blobs, and choose the corner detector's settings without labels."""

import argparse

import matplotlib.pyplot as plt
from _drawn import output
from sklearn.datasets import load_sample_image

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image", nargs="?")
image = parser.parse_args().image or load_sample_image("china.jpg")

candidates = [sg.HarrisCornerDetector(sigma, max_keypoints=300) for sigma in (1, 1.5, 2.5)]
harris = max(candidates, key=lambda detector: detector.score([image]))
corners, blobs = harris.detect([image]), sg.BlobDetector(max_keypoints=150).detect([image])
print(f"Corners repeat best at sigma {harris.sigma}. The strongest:\n{corners.head()}")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(16, 4), layout="constrained")
sg.plot.response(harris.response([image])[0], ax=left).set_title("Harris response")
sg.plot.keypoints(image, corners, ax=middle).set_title("Corners")
sg.plot.keypoints(image, blobs, ax=right).set_title("Blobs")
figure.savefig(output("keypoints.png"))
