"""Show an image's colour histogram and its dominant colours."""

import argparse

import matplotlib.pyplot as plt
from _drawn import output
from sklearn.datasets import load_sample_image

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image", nargs="?")
image = parser.parse_args().image or load_sample_image("flower.jpg")

print(sg.HSVHistogramTransformer().dominant_colors([image]))
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 3.5), layout="constrained")
sg.plot.quantized(image, ax=left)
sg.plot.histogram(image, ax=middle)
sg.plot.dominant_colors(image, ax=right)
figure.savefig(output("colors.png"))
