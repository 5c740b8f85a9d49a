"""
Integral images and Haar features
=================================

Adding up the pixels of a rectangle takes longer the larger the rectangle is. After one
pass over the image, an integral image gives any such sum in four look-ups. That makes
box filters of any size cheap, and it is what made Viola and Jones's face detector fast.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skimage import data
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skimgfund as sg

# %%
# The table
# ---------
# ``table[r, c]`` is the sum of all pixels above row ``r`` and to the left of column
# ``c``. The table has one more row and column than the image, and those hold zeros, so
# that rectangles at the border need no special case.

small = np.arange(1, 13, dtype=np.uint8).reshape(3, 4)
table = sg.integral_image(small)
print(small, table, sep="\n\n")

# %%
# To sum a rectangle, take the entry at its bottom right. Subtract what lies above the
# rectangle and what lies to its left. The part that is both above and to the left has
# now been subtracted twice, so add it back. ``rectangle_sum`` does this for any number
# of rectangles, each given as (row, col, height, width).

by_hand = table[3, 3] - table[1, 3] - table[3, 1] + table[1, 1]
print(by_hand, sg.rectangle_sum(table, (1, 1, 2, 2)), small[1:3, 1:3].sum())

# %%
# A box filter of any size
# ------------------------
# This page is lit unevenly, so no single threshold separates ink from paper. Comparing
# each pixel with the mean of a window around it does. The window's size is the main
# parameter, and it has no effect on the time. A window that is hardly wider than a
# stroke loses parts of the letters. One that is too wide lets the shadow back in.

page = data.page()
page_table = sg.integral_image(page)


def local_mean(size):
    """Average a square window around each pixel, cut off at the page's border."""
    rows, cols = np.indices(page.shape)
    top = np.maximum(rows - size // 2, 0)
    left = np.maximum(cols - size // 2, 0)
    height = np.minimum(rows + size // 2 + 1, page.shape[0]) - top
    width = np.minimum(cols + size // 2 + 1, page.shape[1]) - left
    windows = np.stack([top, left, height, width], axis=-1)
    return sg.rectangle_sum(page_table, windows) / (height * width)


pictures = {"The page": page / 255}
for size in (3, 25, 301):
    pictures[f"Window of {size} pixels"] = page > 0.85 * local_mean(size)
figure, axes = plt.subplots(2, 2, figsize=(9, 5.1), layout="constrained")
for (title, picture), ax in zip(pictures.items(), axes.flat, strict=True):
    ax.imshow(picture, cmap="gray")
    ax.set(title=title, xticks=[], yticks=[])

# %%
# Haar features
# -------------
# A Haar feature is the difference between the mean brightness of rectangles that lie
# side by side. The textbook uses five upright shapes, of two, three or four rectangles,
# at every position and size in a window of 24 x 24 pixels. That makes 162,336 features,
# which is ``n_features=None``. By default a random 1,000 of them are used.
#
# Our samples are 100 faces and 100 other patches, of 25 x 25 pixels. We keep a part of
# them aside for a final test.

patches = data.lfw_subset()
is_face = np.arange(200) < 100
train, test, y_train, y_test = train_test_split(
    patches, is_face, stratify=is_face, test_size=0.3, random_state=0
)
sg.plot.image_grid(train[:16], np.where(y_train[:16], "face", "other"))

# %%
# Which single features tell faces from the rest? The pictures show the three best of
# each of two shapes, on the mean face. A feature is the mean under the yellow rectangle
# less the mean under the blue one. The best ones notice that the forehead is brighter
# than the hair beside it, and than the eyes below it.

haar = sg.HaarFeatureTransformer(("two_x", "two_y"), n_features=5000).fit(train)
separation, _ = f_classif(haar.transform(train), y_train)
ranked = haar.features_[np.argsort(-separation)]
kinds = ranked[:, 0]
best = [*ranked[kinds == 0][:3], *ranked[kinds == 1][:3]]

figure, axes = plt.subplots(2, 3, figsize=(5.4, 3.7), layout="constrained")
for (kind, _, row, col, height, width), ax in zip(best, axes.flat, strict=True):
    second = (row, col + width) if kind == 0 else (row + height, col)
    ax.imshow(train[y_train].mean(axis=0), cmap="gray")
    for (top, left), color in (((row, col), "deepskyblue"), (second, "yellow")):
        corner = left - 0.5, top - 0.5
        ax.add_patch(plt.Rectangle(corner, width, height, color=color, alpha=0.45))
    ax.set_axis_off()

# %%
# Tuning
# ------
# Viola and Jones pick a few features out of the many by boosting. Here a simple
# statistical test picks them, and a linear classifier weighs them. The search tries how
# many to draw and how many to keep. The choice of features is a step of the pipeline,
# so each fold makes it without seeing its own test samples.

model = make_pipeline(
    sg.HaarFeatureTransformer(), SelectKBest(), StandardScaler(), LinearSVC(C=0.1)
)
choices = {
    "haarfeaturetransformer__n_features": [100, 2000],
    "selectkbest__k": [1, 10, 100],
}
search = GridSearchCV(model, choices, cv=3).fit(train, y_train)

results = pd.DataFrame(search.cv_results_["params"])
results.columns = ["drawn", "kept"]
results["accuracy"] = search.cv_results_["mean_test_score"]
print(results.pivot(index="drawn", columns="kept", values="accuracy").round(2))
accuracy = search.score(test, y_test)
print(f"Accuracy of the best on the {len(test)} held-out patches: {accuracy:.0%}")
plt.show()

# %%
# Exercises
# ---------
# 1. Build ``table`` yourself from ``small``, with ``np.cumsum`` along each axis and
#    ``np.pad``.
# 2. A variance is the mean of the squares less the square of the mean. With a second
#    integral image, of ``page.astype(float) ** 2``, find the variance of the rectangle
#    ``(40, 100, 30, 80)`` in eight look-ups. Check it with ``np.var``.
# 3. Add 0.2 to the ``test`` patches, and then halve them instead. What does each change
#    do to ``haar.transform(test)``? Why do Viola and Jones divide each window's
#    features by its standard deviation, and not subtract its mean?
