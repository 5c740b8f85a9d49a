"""
Count and measure cells
=======================

From a folder of microscope images to a table with one row for each cell, and a picture
of the outlines. The slides are drawn here, so that the true counts are known. The last
steps run the same recipe on coins, and on cells between walls.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import skimgfund as sg

# %%
# Three slides
# ------------
# Each has grainy oval nuclei of varying brightness on a shaded, noisy ground. Some of
# them touch.


def draw_slide(n_cells, random):
    rows, cols = np.indices((300, 400))
    centres = []
    while len(centres) < n_cells:
        centre = random.uniform((15, 15), (285, 385))
        if all(np.hypot(*(centre - other)) > 19 for other in centres):
            centres.append(centre)
    light = np.zeros(rows.shape)
    for row, col in centres:
        angle = random.uniform(0, np.pi)
        turned = (rows - row + 1j * (cols - col)) * np.exp(1j * angle)
        length, breadth = random.uniform(10, 12), random.uniform(8, 10)
        inside = np.hypot(turned.real / length, turned.imag / breadth) < 1
        light[inside] = random.uniform(90, 180)
    light = ndimage.gaussian_filter(light * random.normal(1, 0.25, light.shape), 1.2)
    light += 15 + cols / 20 + random.normal(0, 3, light.shape)
    return light.clip(0, 255).astype(np.uint8)


true_counts = [20, 45, 70]
random = np.random.default_rng(0)
folder = tempfile.TemporaryDirectory()
for number, n_cells in enumerate(true_counts):
    slide = Image.fromarray(draw_slide(n_cells, random))
    slide.save(Path(folder.name) / f"slide_{number}.png")

# %%
# From files to a table
# ---------------------
# The segmenter finds the ground by itself, and cuts objects apart where they touch.
# ``touches_border`` marks the cells that are only partly in view. Pixel values are in
# the image's own units.

paths = sg.datasets.load_image_folder(folder.name).data
segmenter = sg.ObjectSegmenter()
regions = segmenter.regions(paths)
cells = regions[~regions["touches_border"]]
print(cells[["image", "area", "perimeter", "eccentricity", "mean"]].head().round(2))

summary = cells.groupby("image").agg(
    found=("region", "size"), median_area=("area", "median")
)
print(summary.assign(drawn=true_counts))

figure, ax = plt.subplots(figsize=(4.4, 3.5), layout="constrained")
sg.plot.boundaries(paths[2], segmenter.predict([paths[2]])[0], ax=ax)
ax.set_title("The most crowded slide")

figure, ax = plt.subplots(figsize=(4.4, 3.5), layout="constrained")
ax.hist(cells["area"], bins=20)
ax.set(title="Cells of all slides", xlabel="Area in pixels", ylabel="Cells")
folder.cleanup()

# %%
# The same recipe on coins
# ------------------------

photograph = skimage.data.coins()
coins = segmenter.regions([photograph])
areas = coins["area"]
print(f"{len(coins)} coins, from {areas.min()} to {areas.max()} pixels in area")
sg.plot.boundaries(photograph, segmenter.predict([photograph])[0])

# %%
# Cells between walls
# -------------------
# In a tissue there is no background, and the cells are as bright as their neighbours.
# Told so, the segmenter finds the walls and closes their gaps. This tissue has 144
# cells, and its walls fade in places.

grid = np.indices((12, 12)).reshape(2, -1).T
centres = 33.3 * (grid + random.uniform(0.15, 0.85, (144, 2)))
distances, _ = KDTree(centres).query(np.moveaxis(np.indices((400, 400)), 0, 2), k=2)
walls = np.exp(-(((distances[..., 1] - distances[..., 0]) / 2.5) ** 2))
patchiness = ndimage.gaussian_filter(random.normal(size=walls.shape), 7)
staining = (0.6 + 6 * patchiness).clip(0, 1)
tissue = (0.2 + 0.5 * walls * staining + random.normal(0, 0.03, walls.shape)).clip(0, 1)
tissue_labels = sg.ObjectSegmenter(separated_by="walls").predict([tissue])[0]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.8), layout="constrained")
left.imshow(tissue, cmap="gray")
left.set(title="A drawn tissue", xticks=[], yticks=[])
sg.plot.boundaries(tissue, tissue_labels, linewidth=0.6, ax=right)
right.set_title(f"{tissue_labels.max()} cells")
plt.show()
