"""
Blobs and their size
====================

A blob is a spot that is brighter or darker than its surroundings. Unlike a corner, it
has a size. A detector that measures that size can count objects, and can find the same
points again in a zoomed picture.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data, transform
from sklearn.model_selection import GridSearchCV

import skimgfund as sg

coins = data.coins()

# %%
# The Laplacian at many scales
# ----------------------------
# Blur the image with a Gaussian of width ``sigma``, and take the Laplacian, which is
# the sum of the two second derivatives. That compares a disc with the ring around it.
# More blur gives smaller derivatives, so the result is multiplied by :math:`\sigma^2`
# to make the scales comparable, and by -1 to make bright spots positive.
#
# .. math::
#
#    L_\sigma = -\sigma^2 \, \nabla^2 (G_\sigma * I)
#
# A small ``sigma`` answers to the rims of the coins. At the right ``sigma``, each coin
# becomes one peak.


def laplacian(sigma):
    return -(sigma**2) * ndimage.gaussian_laplace(coins / 255, sigma)


figure, axes = plt.subplots(2, 2, figsize=(8.4, 5.8), layout="constrained")
for sigma, ax in zip((2, 4, 8, 16), axes.flat, strict=True):
    sg.plot.response(laplacian(sigma), ax=ax).set_title(f"sigma = {sigma}")

# %%
# Follow the centre of one coin through the scales. The response is greatest when the
# filter's disc just covers the coin, which for a radius :math:`r` is at
# :math:`\sigma = r / \sqrt{2}`. So the place of the peak measures the coin.

centres = {"a small coin": (124, 102), "a large coin": (186, 347)}
sigmas = np.geomspace(4, 40, 21)
scale_space = np.array([laplacian(sigma) for sigma in sigmas])

figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
radii = {}
for name, (row, col) in centres.items():
    curve = scale_space[:, row, col]
    radii[name] = np.sqrt(2) * sigmas[curve.argmax()]
    ax.plot(sigmas, curve, marker=".", label=f"{name}: radius {radii[name]:.0f}")
ax.set(xlabel="sigma", ylabel="Response")
ax.legend()

# %%
# The textbook detector
# ---------------------
# A blob is a point whose response is greater, or less, than that of its 26 neighbours
# in row, column and scale. That is ``keep="extrema"``, and ``overlap=1`` keeps blobs
# that cover each other. ``method="log"`` is the Laplacian of Gaussian as above. The
# default, ``"dog"``, subtracts two blurred images, which gives nearly the same, as in
# SIFT.
#
# Bright blobs are drawn yellow, and dark ones blue. The gaps between the coins are dark
# blobs, and the details on the coins are blobs too. To count the coins, ask for bright
# blobs of about their size.

textbook = sg.BlobDetector("log", keep="extrema", overlap=1, threshold=0.4)
counter = sg.BlobDetector(min_sigma=9, polarity="bright", threshold=0.3)
found = counter.detect([coins])

figure, axes = plt.subplots(1, 2, figsize=(9, 3.9), layout="constrained")
sg.plot.keypoints(coins, textbook.detect([coins]), ax=axes[0])
axes[0].set_title("All extrema")
sg.plot.keypoints(coins, found, ax=axes[1])
axes[1].set_title(f"Bright and large: {len(found)} blobs")
print(found.head().round(2))

# %%
# What ``threshold`` does
# -----------------------
# ``threshold`` is the weakest response that is kept, as a share of the strongest. In
# this picture from the Hubble telescope, lowering it brings in fainter and fainter
# galaxies.

sky = data.hubble_deep_field()[:250, :250]
figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
for threshold, ax in zip((0.6, 0.3, 0.1), axes, strict=True):
    galaxies = sg.BlobDetector(polarity="bright", threshold=threshold).detect([sky])
    sg.plot.keypoints(sky, galaxies, linewidth=0.7, ax=ax)
    ax.set_title(f"threshold = {threshold}: {len(galaxies)} blobs")

# %%
# Zooming
# -------
# In a picture of half the size, the same coins are found at half the ``sigma``. A patch
# that is cut out in proportion to ``sigma`` therefore shows the same thing in both
# pictures, which is what lets ``describe`` match them.

half = transform.rescale(coins, 0.5, anti_aliasing=True)
half_counter = sg.BlobDetector(min_sigma=4.5, polarity="bright", threshold=0.3)
found_in_half = half_counter.detect([half])
for size, blobs in {"Full": found, "Half": found_in_half}.items():
    print(f"{size}: {len(blobs)} blobs, median sigma {blobs['sigma'].median():.1f}")

# %%
# Tuning
# ------
# For counting, count one image yourself and let the search find settings that agree. A
# scoring function takes the detector, the images and the true values, and returns a
# number that is higher for a better result. The detector learns nothing in ``fit``, so
# ``cv=[([0], [0])]`` fits and scores on the same single image.
#
# We tune on the top two rows of coins, and then count the bottom two, which the search
# has not seen.


def count_score(detector, images, counts):
    counted = [len(detector.detect([image])) for image in images]
    return -np.abs(np.subtract(counted, counts)).mean()


choices = {"min_sigma": [2, 6, 10], "threshold": [0.1, 0.3, 0.5]}
bright = sg.BlobDetector(polarity="bright")
search = GridSearchCV(bright, choices, scoring=count_score, cv=[([0], [0])])
search.fit([coins[:160]], [12])
n_other_coins = len(search.best_estimator_.detect([coins[160:]]))
print(f"{search.best_params_} counts {n_other_coins} of the 12 other coins")

# %%
# For matching there is nothing to count. Without ``scoring``, the search uses the
# detector's own ``score``, which measures how well the blobs repeat when the image is
# turned, zoomed and relit.

extrema = sg.BlobDetector(keep="extrema")
matching = GridSearchCV(extrema, {"threshold": [0.03, 0.1, 0.3]}, cv=[([0], [0])])
matching.fit([sky])
print(f"{matching.best_params_}, score {matching.best_score_:.2f}")
plt.show()

# %%
# Exercises
# ---------
# 1. Draw white discs of radius 6, 12 and 24 on black, well apart, with
#    ``skimage.draw.disk``. Predict the ``sigma`` and the ``response`` of each, and
#    check with ``sg.BlobDetector("log", polarity="bright")``. Does the response depend
#    on the size?
# 2. Leave out the factor :math:`\sigma^2`, by dividing each curve above by
#    ``sigmas ** 2``. Where are the peaks now, and what radii would you report for the
#    two coins?
# 3. Count the coins in the negative, ``255 - coins``. Which one parameter of
#    ``counter`` must change, and do the sizes change with it?
