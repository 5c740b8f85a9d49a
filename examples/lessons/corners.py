"""
Corners and their invariances
=============================

To match two views of a scene, we need points that can be found again. Look at an image
through a small window, and move the window a little. On a flat area nothing changes. On
an edge nothing changes as long as you move along the edge. Only at a corner does every
move change what you see, so only a corner fixes a position.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skimage import data, transform
from sklearn.model_selection import GridSearchCV

import skimgfund as sg

image = data.camera()

# %%
# Moravec: try every shift
# ------------------------
# Moravec's detector does just that. The *energy* of a shift is the sum, over the
# window, of the squared differences between the image and the shifted image. The
# response is the least energy of the eight shifts by one pixel. Here are the eight
# energies at three places, each written in the direction of its shift.

moravec = sg.MoravecCornerDetector(window_size=5)
energies = moravec.shift_energies([image])[0]
places = {"flat": (40, 400), "edge": (380, 287), "corner": (332, 287)}

figure, axes = plt.subplots(2, 3, figsize=(8, 5.4), layout="constrained")
least_energy = {}
for name, (top, bottom) in zip(places, axes.T, strict=True):
    row, col = places[name]
    patch = image[row - 7 : row + 8, col - 7 : col + 8]
    eight = energies[:, row, col]
    least_energy[name] = eight.min()
    top.imshow(patch, cmap="gray", vmin=0, vmax=255)
    top.add_patch(plt.Rectangle((4.5, 4.5), 5, 5, fill=False, color="red"))
    top.set(title=name, xticks=[], yticks=[])
    for (down, across), energy in zip(moravec.SHIFTS, eight, strict=True):
        bottom.text(across, down, f"{energy:.2f}", ha="center", va="center", size=13)
    bottom.set(xlim=(-1.5, 1.5), ylim=(1.5, -1.5), xticks=[], yticks=[])
    bottom.set_xlabel(f"least: {least_energy[name]:.2f}")

# %%
# Harris: all directions at once
# ------------------------------
# Eight shifts miss an edge that runs between their directions. Harris and Stephens use
# the gradient instead. For a small shift :math:`d` in any direction, the energy is
# about :math:`d^T M d`. The *structure tensor* :math:`M` holds the products of the
# derivatives down the image and across it, averaged in a Gaussian window :math:`w` of
# width ``sigma``.
#
# .. math::
#
#    M = \sum w \begin{bmatrix} I_r^2 & I_r I_c \\ I_r I_c & I_c^2 \end{bmatrix}
#
# The eigenvalues of :math:`M` are the energies of the best and the worst direction.
# Both are small on a flat area, one is large on an edge, and both are large at a
# corner.
#
# The textbook settings are ``k=0.04``, a window of 1 to 2 pixels, no smoothing before
# the gradient, and a threshold of 1% of the strongest response. By default this library
# also smooths first, which makes corners repeat better. :doc:`/course` converts a
# window's width and an absolute threshold to these units.

harris = sg.HarrisCornerDetector(sigma=1.5, k=0.04, gradient_sigma=0, threshold=0.01)
tensors = harris.structure_tensor([image])[0]
eigenvalues = harris.eigenvalues([image])[0]
print("M at the corner:", tensors[places["corner"]].round(4), sep="\n")
for name, place in places.items():
    larger, smaller = eigenvalues[place]
    print(f"{name:>6}: eigenvalues {larger:.5f} and {smaller:.5f}")

# %%
# The response :math:`R = \det(M) - k \, \operatorname{trace}(M)^2` tells the three
# apart without computing the eigenvalues. It is positive at corners (red), negative on
# edges (blue) and near zero in the sky. The colours are on a logarithmic scale, so the
# faint corners of the grass show too.

figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
sg.plot.corner_eigenvalues(eigenvalues, k=0.04, ax=axes[0])
axes[0].set_title("Each pixel's eigenvalues")
sg.plot.response(harris.response([image])[0], ax=axes[1]).set_title("The response")

# %%
# The corners are the local maxima of the response that pass the threshold.

sg.plot.keypoints(image, harris.detect([image]), linewidth=2)

# %%
# What ``sigma`` does
# -------------------
# A small window finds fine detail, and places it precisely. A large window finds the
# corners of large shapes, and is less disturbed by noise.

figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
for sigma, ax in zip((1, 3, 8), axes, strict=True):
    corners = sg.HarrisCornerDetector(sigma, threshold=0.01).detect([image])
    sg.plot.keypoints(image, corners, ax=ax)
    ax.set_title(f"sigma = {sigma}: {len(corners)} corners")

# %%
# Turning and zooming
# -------------------
# A detector is *invariant* to a change if it finds the same points after it.
# *Repeatability* measures that: it is the share of the points that are found again,
# within two pixels of where the change has moved them.
#
# Eigenvalues do not depend on the direction of the axes, so Harris's corners survive a
# turn better than Moravec's. They do not survive a strong zoom, because the window
# keeps its size while the scene does not. The lesson on :doc:`blobs` solves that.


def repeatability(detector, degrees=0, zoom=1):
    """Change the image about its centre, and see how many keypoints come back."""
    centre = transform.SimilarityTransform(translation=(255.5, 255.5))
    turn = transform.SimilarityTransform(rotation=np.deg2rad(degrees), scale=zoom)
    change = centre.inverse + turn + centre
    view = transform.warp(image, change.inverse, order=3, mode="edge")
    before = detector.detect([image])
    after = detector.detect([view])
    shape = image.shape
    return sg.metrics.repeatability(before, after, change.params, shape, shape)


detectors = {
    "Moravec": sg.MoravecCornerDetector(max_keypoints=200),
    "Harris": sg.HarrisCornerDetector(max_keypoints=200),
}
turned = pd.DataFrame(index=pd.Index(range(0, 91, 15), name="Turn (degrees)"))
zoomed = pd.DataFrame(index=pd.Index([1, 1.25, 1.5, 2, 3], name="Zoom"))
for name, detector in detectors.items():
    turned[name] = [repeatability(detector, degrees) for degrees in turned.index]
zoomed["Harris"] = [repeatability(detectors["Harris"], 0, z) for z in zoomed.index]

figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained", sharey=True)
turned.plot(ax=axes[0], marker="o", ylabel="Repeatability", ylim=(0, 1.05))
zoomed.plot(ax=axes[1], marker="o", color="C1")

# %%
# Brightness and contrast
# -----------------------
# Adding a constant to the image leaves its gradients alone. Halving the contrast
# divides the Harris response by 16, since that is a fourth power of the gradients. So
# an absolute threshold, ``min_response``, loses corners in a dull image. The usual
# ``threshold`` is a share of the strongest response, and loses none.

bright = image / 255
dull = bright / 2 + 0.25
absolute = sg.HarrisCornerDetector(threshold=0, min_response=1e-6)
relative = sg.HarrisCornerDetector(threshold=0.01)
counts = pd.DataFrame(index=["full contrast", "half contrast"])
counts["absolute"] = [len(absolute.detect([view])) for view in (bright, dull)]
counts["relative"] = [len(relative.detect([view])) for view in (bright, dull)]
print(counts)

# %%
# Tuning
# ------
# A detector's ``score`` needs no labels. It turns, zooms and relights the image, adds
# noise, and measures how well the corners repeat. The detector learns nothing in
# ``fit``, so nothing has to be held out, and one image is enough: ``cv=[([0], [0])]``
# is a single split that fits on image 0 and scores on image 0.

choices = {"sigma": [1, 2, 4], "gradient_sigma": [0, None], "threshold": [0.001, 0.01]}
search = GridSearchCV(sg.HarrisCornerDetector(), choices, cv=[([0], [0])]).fit([image])
print(f"{search.best_params_}, score {search.best_score_:.2f}")

# %%
# Settings that should suit other photographs are better chosen on several, with an
# ordinary ``cv``.

photos = [data.coins(), data.chelsea(), data.coffee(), data.text()]
general = GridSearchCV(sg.HarrisCornerDetector(), {"sigma": [1, 2, 4]}, cv=2)
general.fit(photos)
print(f"On four images: {general.best_params_}, score {general.best_score_:.2f}")
plt.show()

# %%
# Exercises
# ---------
# 1. Compute :math:`R` yourself from ``tensors``, and again from ``eigenvalues``. Both
#    should equal ``harris.response([image])[0]``.
# 2. Count the corners of ``harris`` with ``k`` at 0.04, 0.15 and 0.24. Write :math:`R`
#    in terms of the eigenvalues, and explain why no corner could remain at 0.25.
# 3. Draw a straight edge, ``rows + 2.4 * cols > 105``, where
#    ``rows, cols = np.indices((64, 64))``, and blur it with
#    ``scipy.ndimage.gaussian_filter`` of sigma 1. It has no corner. How many do
#    ``moravec`` and ``harris`` find more than 8 pixels from the frame, and why?
