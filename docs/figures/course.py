"""Four topics of a first course, each with the textbook's settings."""

import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo = data.camera()
harris = sg.HarrisCornerDetector(2, gradient_sigma=0, threshold=0.03)
blocks = sg.QuadtreeSegmenter(0.08, min_size=16, merge=False).blocks([photo])
faces = sg.Eigenfaces().fit(data.lfw_subset()[:100])

_, axes = plt.subplots(1, 4, figsize=(8, 2.5))
sg.plot.keypoints(photo, harris.detect([photo]), ax=axes[0]).set_title("Corners")
sg.plot.blocks(photo, blocks, ax=axes[1]).set_title("A quadtree")
sg.plot.quantized(data.coffee()[:, 100:500], ax=axes[2]).set_title("Colour bins")
sg.plot.eigenfaces(faces, 3, n_columns=2, ax=axes[3]).set_title("Eigenfaces")
