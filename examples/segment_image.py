"""Segment an image, by the textbook algorithm and by the default."""

import argparse

import matplotlib.pyplot as plt
from _drawn import output
from sklearn.datasets import load_sample_image

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image", nargs="?")
parser.add_argument("--n-regions", type=int)
arguments = parser.parse_args()
image = arguments.image or load_sample_image("flower.jpg")

textbook = sg.QuadtreeSegmenter(split_threshold=0.06, merge_threshold=0.1, min_size=4)
default = sg.QuadtreeSegmenter(n_regions=arguments.n_regions)
print(default.regions([image]).round(3))

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(16, 4), layout="constrained")
sg.plot.blocks(image, textbook.blocks([image]), ax=left).set_title("Split by standard deviation")
sg.plot.boundaries(image, textbook.predict([image])[0], ax=middle).set_title("Merged by variance")
sg.plot.boundaries(image, default.predict([image])[0], ax=right).set_title("The default")
figure.savefig(output("segmentation.png"))
