"""
Search by colour
================

A colour histogram counts how many pixels have each colour, and forgets where they are.
It hardly changes when the camera moves, so pictures of the same thing have similar
histograms. To search a collection, compute every histogram once, and sort the
collection by its distance from the query's.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skimage import data
from sklearn.datasets import load_sample_image
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

import skimgfund as sg

# %%
# The histogram
# -------------
# Colours are first converted to *hue* (which colour), *saturation* (how pure) and
# *value* (how bright). A shadow then changes mostly the value. The textbook cuts these
# into 12, 3 and 8 equal steps, which makes 288 bins, and scales the counts to a vector
# of length 1. Those are the defaults.
#
# ``bin_maps`` gives each pixel the number of its bin, and ``bin_indices_`` gives the
# three steps of each bin. The histogram counts those numbers.

photo = data.coffee()
textbook = sg.HSVHistogramTransformer(bins=(12, 3, 8), norm="l2")
bin_map = textbook.bin_maps([photo])[0]
steps = textbook.bin_indices_[bin_map]

figure, axes = plt.subplots(1, 3, figsize=(9, 2.9), layout="constrained")
for channel, name in enumerate(["Hue", "Saturation", "Value"]):
    n_steps = textbook.bins[channel]
    colors = plt.get_cmap("viridis", n_steps)
    shown = axes[channel].imshow(steps[..., channel], colors, vmin=0, vmax=n_steps)
    axes[channel].set(title=f"{name}: {n_steps} steps", xticks=[], yticks=[])
    figure.colorbar(shown, location="bottom", ticks=[0, n_steps])

# %%
# Nearly all of this photograph lies in the first step of hue, from red to orange.
# ``merge=False`` lists the fullest bins one by one.

print(textbook.dominant_colors([photo], 3, merge=False).round(2))
sg.plot.histogram(photo, textbook)

# %%
# What ``bins`` does
# ------------------
# Painting each pixel in the colour at the centre of its bin shows what the histogram
# can see. With few bins, different colours fall together: one hue then reaches from red
# to yellowish green. With very many, the picture is faithful, but two pictures of one
# thing share fewer bins.

figure, axes = plt.subplots(2, 2, figsize=(8, 5.8), layout="constrained")
axes[0, 0].imshow(photo)
axes[0, 0].set(title="The photograph", xticks=[], yticks=[])
all_bins = [(4, 2, 2), (12, 3, 8), (90, 32, 32)]
for bins, ax in zip(all_bins, axes.flat[1:], strict=True):
    sg.plot.quantized(photo, sg.HSVHistogramTransformer(bins), ax=ax)
    ax.set_title(f"bins = {bins}")

# %%
# A collection to search
# ----------------------
# We cut seven photographs into 16 tiles each, which do not overlap. A result is right
# if it comes from the same photograph as the query. A quarter of the tiles are kept
# aside as queries.

photos = {
    "astronaut": data.astronaut(),
    "cat": data.chelsea(),
    "coffee": data.coffee(),
    "flower": load_sample_image("flower.jpg"),
    "palace": load_sample_image("china.jpg"),
    "rocket": data.rocket(),
    "tissue": data.immunohistochemistry(),
}
tiles = []
names = []
for name, whole in photos.items():
    for band in np.array_split(whole, 4):
        tiles += np.array_split(band, 4, axis=1)
    names += [name] * 16
collection, queries, labels, query_labels = train_test_split(
    tiles, names, stratify=names, random_state=0
)

# %%
# The textbook compares two histograms by their dot product, which for vectors of length
# 1 is the cosine of the angle between them. ``rerank=None`` turns off a later step that
# this library adds by default. The first results for this piece of the table are right.
# Further down, other orange things come in.

retriever = sg.ImageRetriever(textbook, metric="cosine", rerank=None)
retriever.fit(collection, labels)
query = queries[query_labels.index("coffee")]
sg.plot.matches(query, retriever.search([query], n_neighbors=11), collection)

# %%
# The similarity of every pair shows which photographs get confused. The cat and the
# tissue are both light brown.

order = np.argsort(labels)
similarities = retriever.similarity_matrix(collection)[np.ix_(order, order)]
sg.plot.similarity_matrix(similarities, np.array(labels)[order])

# %%
# Tuning
# ------
# Go down the list of results. *Precision* is the share of the results so far that are
# right, and *recall* is the share of the right tiles that have been found. A query's
# *average precision* is the mean of the precision at each right result. The retriever's
# ``score`` is the mean of that over the queries.
#
# In the search, each fold is used as queries against the other folds.
# ``StratifiedKFold`` keeps every photograph in every fold. The cosine is ruled by the
# few fullest bins; the other two metrics give the rarer colours more say. Too few bins
# cost much, while more than the textbook's gain almost nothing.

choices = {
    "features__bins": all_bins,
    "metric": ["cosine", "intersection", "hellinger"],
}
search = GridSearchCV(retriever, choices, cv=StratifiedKFold(3))
search.fit(collection, labels)
results = pd.DataFrame(search.cv_results_["params"])
results["score"] = search.cv_results_["mean_test_score"]
print(results.pivot(index="features__bins", columns="metric", values="score").round(2))

# %%
# The queries took no part in the search, so they give a fair comparison.

ax = sg.plot.precision_recall(retriever, queries, query_labels, label="textbook")
tuned = search.best_estimator_
sg.plot.precision_recall(tuned, queries, query_labels, label="tuned", ax=ax)
plt.show()

# %%
# Colour alone often takes brown fur for brown tissue. For real collections, start from
# ``ImageRetriever()`` with its default features, which add texture and layout.
# :doc:`/retrieval` describes them.
#
# Exercises
# ---------
# 1. Build the histogram of ``photo`` yourself, from ``bin_map`` with ``np.bincount``,
#    and scale it to length 1. It should equal ``textbook.transform([photo])[0]``.
# 2. Take the dot product of that histogram with those of the photograph upside down,
#    with its pixels shuffled, and at half the brightness (``photo // 2``). Which change
#    does the histogram notice? Choose ``bins`` so that it hardly notices that one
#    either.
# 3. Score the retriever on the queries with hue alone, ``bins=(12, 1, 1)``, and then
#    with saturation alone and value alone, in 12 steps each. Does any of them match the
#    three together?
