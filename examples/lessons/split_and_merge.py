"""
Split and merge
===============

Segmentation divides an image into regions that are each about uniform. Split and merge
does it in two passes. First, any block that is not uniform is cut into four, again and
again. Then neighbouring blocks are joined for as long as their union stays uniform.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skimage import data
from sklearn.model_selection import GridSearchCV

import skimgfund as sg

image = data.camera()

# %%
# Splitting
# ---------
# The textbook calls a block uniform if the standard deviation of its pixels is at most
# ``split_threshold``. Thresholds are shares of the range from black to white, so 0.06
# is about 15 of 255 grey levels. ``min_size`` is the shortest side that a block may
# have. Giving both thresholds selects the textbook algorithm.
#
# The blocks form a *quadtree*. Its root is the whole image, each block that was cut has
# four children, and the blocks that were not cut are its leaves.

textbook = sg.QuadtreeSegmenter(split_threshold=0.06, merge_threshold=0.08, min_size=4)
tree = textbook.tree([image])
columns = ["node", "parent", "depth", "is_leaf", "row", "col", "height", "variance"]
print(tree[columns].head(9).round(4))

figure, axes = plt.subplots(1, 3, figsize=(9, 3.9), layout="constrained")
for depth, ax in zip((2, 4, 6), axes, strict=True):
    so_far = tree[tree["depth"] <= depth]
    sg.plot.blocks(image, so_far, ax=ax).set_title(f"Down to depth {depth}")

# %%
# What ``split_threshold`` does
# -----------------------------
# With ``merge=False`` each leaf is a region, and ``transform`` paints each region in
# its mean colour. A lower threshold gives more blocks and a more faithful picture. The
# small blocks gather along edges and in texture.

figure, axes = plt.subplots(1, 3, figsize=(9, 3.9), layout="constrained")
n_blocks = []
for threshold, ax in zip((0.2, 0.1, 0.03), axes, strict=True):
    splitter = sg.QuadtreeSegmenter(threshold, min_size=4, merge=False)
    n_blocks.append(len(splitter.blocks([image])))
    ax.imshow(splitter.transform([image])[0], cmap="gray")
    ax.set_title(f"split_threshold = {threshold}\n{n_blocks[-1]} blocks")
    ax.set_axis_off()

# %%
# Neighbours
# ----------
# Two blocks are neighbours if they share a stretch of border. A corner is not enough.
# ``neighbors`` lists each block's neighbours, by their rows in ``blocks``. These pairs
# are the edges of the *region adjacency graph*. Blocks that touch in the image may lie
# far apart in the tree. Here is the graph of a coarse split, with a line between the
# centres of each pair.

coarse = sg.QuadtreeSegmenter(0.08, min_size=64, merge=False)
leaves = coarse.blocks([image])
pairs = coarse.neighbors([image])
print(pairs.head(4))

rows = (leaves["row"] + leaves["height"] / 2).to_numpy()
cols = (leaves["col"] + leaves["width"] / 2).to_numpy()
ends = pairs[["block", "neighbor"]].to_numpy().T
ax = sg.plot.blocks(image, leaves, linewidth=1.5)
ax.plot(cols[ends], rows[ends], color="red", marker="o")

# %%
# Merging
# -------
# Splitting cuts the sky into many blocks, only because they share a parent with
# something else. Merging repairs that. It always joins the two neighbours whose union
# has the least standard deviation, and stops when that would be more than
# ``merge_threshold``. ``predict`` gives each pixel the number of its region, counted
# from 1.

figure, axes = plt.subplots(1, 3, figsize=(9, 3.9), layout="constrained")
n_regions = []
for threshold, ax in zip((0.04, 0.08, 0.16), axes, strict=True):
    labels = sg.QuadtreeSegmenter(0.06, threshold, min_size=4).predict([image])[0]
    n_regions.append(labels.max())
    sg.plot.boundaries(image, labels, linewidth=0.6, ax=ax)
    ax.set_title(f"merge_threshold = {threshold}\n{labels.max()} regions")

# %%
# The textbook's boundaries are staircases, and it leaves many slivers along the edges.
# Without thresholds, the segmenter sets the split from the image's noise, merges by
# colour, texture and edges together, and then moves the boundaries onto the edges,
# pixel by pixel.

coffee = data.coffee()
figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
segmenters = {"Textbook": textbook, "Default": sg.QuadtreeSegmenter()}
for (title, segmenter), ax in zip(segmenters.items(), axes, strict=True):
    labels = segmenter.predict([coffee])[0]
    sg.plot.boundaries(coffee, labels, linewidth=0.6, ax=ax)
    ax.set_title(f"{title}: {labels.max()} regions")

# %%
# Tuning without labels
# ---------------------
# More regions always copy the image more closely. So ``score`` takes the share of the
# image's variance that the regions explain, and subtracts a charge for the length of
# their boundaries. The segmenter learns nothing in ``fit``, so one image is enough:
# ``cv=[([0], [0])]`` is a single split that fits on image 0 and scores on image 0.

choices = {"n_regions": [2, 5, 10, 30, 100, 400]}
search = GridSearchCV(sg.QuadtreeSegmenter(), choices, cv=[([0], [0])]).fit([image])

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
axes[0].semilogx(choices["n_regions"], search.cv_results_["mean_test_score"], "o-")
axes[0].set(xlabel="n_regions", ylabel="Score")
sg.plot.boundaries(image, search.predict([image])[0], ax=axes[1])
axes[1].set_title(f"The best: {search.best_params_}")

# %%
# Tuning with labels
# ------------------
# If you know the true regions, pass their label maps as ``y``. The score is then the
# *covering*, which is 1 when every true region is matched exactly. Here the truth is a
# silhouette, and the image is that silhouette with noise of deviation 0.1. A merge
# threshold below the noise joins too little, and one far above it joins horse and
# ground.

truth = data.horse().astype(int)
noisy = np.random.default_rng(0).normal(0.3 + 0.4 * truth, 0.1).clip(0, 1)
choices = {"split_threshold": [0.11, 0.15], "merge_threshold": [0.08, 0.11, 0.14, 0.25]}
supervised = GridSearchCV(sg.QuadtreeSegmenter(min_size=2), choices, cv=[([0], [0])])
supervised.fit([noisy], [truth])

results = pd.DataFrame(supervised.cv_results_["params"])
results["covering"] = supervised.cv_results_["mean_test_score"]
print(results.set_index(list(choices))["covering"].unstack().round(2))
sg.plot.boundaries(noisy, supervised.predict([noisy])[0])
plt.show()

# %%
# Exercises
# ---------
# 1. Take node 0 of ``tree`` and its four children. Compute the parent's ``variance``
#    from the children's ``mean`` and ``variance`` alone. Why does this let the merge go
#    on without looking at any pixel again?
# 2. Draw a white square of 32 pixels in a black image of 64, first in the top left
#    corner and then one pixel down and to the right. Count the ``blocks`` of
#    ``sg.QuadtreeSegmenter(0.01, 0.01)`` for each, and then the regions. Which count
#    depends on where the square lies?
# 3. Write a merge of your own. Keep the pairs from ``textbook.neighbors`` whose blocks
#    differ by less than 0.05 in ``mean``, and join them with
#    ``scipy.sparse.csgraph.connected_components``. How far apart are the darkest and
#    the brightest block of the region with the most blocks, and how can that be?
