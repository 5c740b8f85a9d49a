"""
Segment a photograph
====================

Split and merge cuts an image into uniform blocks, and then joins neighbours that look
alike. This example shows the textbook algorithm, which compares pixel values, beside
the default, which also weighs texture and edges.
"""

# sphinx_gallery_thumbnail_number = 2
import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_image
from sklearn.model_selection import GridSearchCV

import skimgfund as sg

image = load_sample_image("flower.jpg")

# %%
# The textbook algorithm
# ----------------------
# A block is split while its standard deviation is above 6% of the full scale. Two
# neighbours are joined if that of their union is at most 10%. The tree has one row for
# each block, at every depth.

textbook = sg.QuadtreeSegmenter(split_threshold=0.06, merge_threshold=0.1, min_size=4)
tree = textbook.tree([image])
print(tree.groupby("depth").agg(blocks=("node", "size"), leaves=("is_leaf", "sum")))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
sg.plot.blocks(image, textbook.blocks([image]), ax=left).set_title("Split")
sg.plot.boundaries(image, textbook.predict([image])[0], ax=right).set_title("Merged")

# %%
# The default
# -----------
# It needs no thresholds, and its boundaries follow the edges of the petals.

default = sg.QuadtreeSegmenter()
regions = default.regions([image])
columns = ["region", "area", "red", "green", "blue", "centroid_row", "centroid_col"]
print(regions[columns].round(2))
sg.plot.boundaries(image, default.predict([image])[0], linewidth=2.5)

# %%
# How many regions?
# -----------------
# Without label maps, the score rewards regions that explain the image's colours with
# little boundary. The segmenter learns nothing, so the one image can serve as both
# halves of the split.

search = GridSearchCV(default, {"n_regions": [1, 3, 10, 30, 100]}, cv=[([0], [0])])
search.fit([image])
print(search.best_params_)
plt.show()
