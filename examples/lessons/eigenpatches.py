"""
Detection by eigenpatches
=========================

To find an object in a photograph, learn what small patches of it look like, and then
ask of every window, at every size, how much it resembles them. This lesson builds such
a face detector from 70 faces.
"""

# sphinx_gallery_thumbnail_number = 6
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import color, data, transform
from sklearn.model_selection import GridSearchCV

import skimgfund as sg

faces = data.lfw_subset()[:70]
held_out_faces = data.lfw_subset()[70:100]

# %%
# To measure a detector we need scenes whose faces we know. We paste the 30 held-out
# faces, at several sizes, into parts of three photographs. Five other photographs,
# which have no faces, will serve as background in training.

rocket = color.rgb2gray(data.rocket())
coffee = color.rgb2gray(data.coffee())
cat = color.rgb2gray(data.chelsea())
background = [data.brick(), data.grass(), data.moon(), data.text(), rocket]
background = [picture[:256, :256] for picture in background]
grounds = [coffee, cat, data.gravel() / 255]

random = np.random.default_rng(0)
scenes = []
boxes = []
for number, three_faces in enumerate(np.split(held_out_faces, 10)):
    top, left = random.integers(0, 150, size=2)
    scene = grounds[number % 3][top : top + 120, left : left + 240].copy()
    boxes.append([])
    for place, face in enumerate(three_faces):
        size = random.integers(28, 60)
        row = random.integers(5, 115 - size)
        col = 80 * place + 10
        scene[row : row + size, col : col + size] = transform.resize(face, (size, size))
        boxes[-1].append((row, col, size, size))
    scenes.append(scene)

figure, ax = plt.subplots(figsize=(9, 1.7), layout="constrained")
sg.plot.image_grid(scenes[:3], ax=ax)

# %%
# A template
# ----------
# The simplest model of an object is one patch. The textbook *standardises* each face to
# mean 0 and deviation 1, so that its brightness and contrast do not count. It then
# takes the first eigenvector of the patches, without subtracting their mean. This first
# *eigenpatch* is the pattern that they share. The later ones are the ways in which
# faces differ.
#
# In the top row, the first eigenpatch is mostly a bright oval, which many things
# resemble. Subtracting a blurred copy from each face first removes the lighting, and
# brings out the eyes, the nose and the mouth, as in the bottom row.


def without_lighting(image):
    return image - ndimage.gaussian_filter(image, 3)


def first_eigenpatches(patches):
    standardized = sg.IntensityNormalizer("standardize").transform(patches)
    return sg.Eigenfaces(6, center=False).fit(standardized).eigenfaces_


plain = first_eigenpatches(faces)
detailed = first_eigenpatches([without_lighting(face) for face in faces])
tiles = (0.5 + 4 * np.concatenate([plain, detailed])).clip(0, 1)  # Zero is mid-grey.
sg.plot.image_grid(tiles, 2 * [1, 2, 3, 4, 5, 6], n_columns=6)

# %%
# Every place and every size
# --------------------------
# ``match_template`` correlates the template with every window of an image. The result
# runs from -1 to 1. The template has one size, so the image is reduced step by step
# instead, which makes a *pyramid*. A face answers most strongly at the level where it
# is about as large as the template. Each level's best window is marked. The middle face
# fits best at the second level. At the third, the best window is a mistake, on the
# upper edge of a head: one small template is easily fooled.

template = detailed[0][3:-3, 3:-3]  # The rim shows hair and background, which vary.
levels = sg.gaussian_pyramid(scenes[0], 1.25, n_levels=4)[1:]
figure, axes = plt.subplots(3, 2, figsize=(8, 6.2), layout="constrained")
for level, (left, right) in zip(levels, axes, strict=True):
    correlation = sg.match_template(without_lighting(level), template)
    row, col = np.unravel_index(correlation.argmax(), correlation.shape)
    best = pd.DataFrame({"row": [row], "col": col, "height": 19, "width": 19})
    sg.plot.boxes(level, best, [f"{correlation.max():.2f}"], ax=left)
    left.set_title(f"{level.shape[1]} pixels wide")
    sg.plot.response(correlation, ax=right)

# %%
# The whole detector
# ------------------
# ``EigenpatchDetector(features="pixels")`` is this method, with the mean patch as its
# template. Of boxes that overlap, it keeps only the best, which is called *non-maximum
# suppression*. It also learns a threshold from the background.

textbook = sg.EigenpatchDetector("pixels", scoring="correlation")
textbook.fit(faces, background=background)

# %%
# What ``threshold`` does
# -----------------------
# A lower threshold finds more of the faces, which is higher *recall*. It also lets in
# more false boxes, which is lower *precision*. The threshold applies to a box's
# ``score``, which here is its correlation.

figure, axes = plt.subplots(1, 3, figsize=(9, 1.9), layout="constrained")
n_boxes = []
for threshold, ax in zip((0.35, 0.45, 0.5), axes, strict=True):
    found = textbook.detect(scenes[:1], threshold=threshold)
    n_boxes.append(len(found))
    sg.plot.boxes(scenes[0], found, [""] * len(found), ax=ax)
    ax.set_title(f"threshold = {threshold}: {len(found)} found")
print(f"The learnt threshold is {textbook.threshold_:.2f}")

# %%
# Tuning
# ------
# One template ignores how faces vary. With ``scoring="likelihood"``, a window is scored
# by how much likelier it is under a model of ``n_components`` eigenpatches than under
# one of random windows, so it may differ from the mean in the ways that faces do.
#
# Given only crops, ``score`` measures how far held-out crops score above badly placed
# windows on them. So the search needs no marked scenes.

likelihood = sg.EigenpatchDetector("pixels", scoring="likelihood")
search = GridSearchCV(likelihood, {"n_components": [2, 20]}, cv=2)
search.fit(faces, background=background)
print(search.best_params_, search.cv_results_["mean_test_score"].round(2))

# %%
# Learning what is not a face
# ---------------------------
# The default detector looks at gradients, not pixels. It also searches the background
# for the windows that it mistakes for faces, the *hard negatives*, and fits the
# background's eigenmodel to those. A window's score is then how much likelier it is as
# a face than as a hard negative.
#
# The curve of precision against recall compares detectors at all thresholds at once.
# The area under it is the *average precision*. A box counts as a hit if it overlaps a
# face by 0.5, as intersection over union. On these scenes the eigenpatches find more of
# the faces than one template does, but make their first mistake sooner: a model that
# lets faces vary also lets more of the background pass for one. Gradients and hard
# negatives do much better than either.

default = sg.EigenpatchDetector().fit(faces, background=background)
detectors = {
    "one template": textbook,
    "eigenpatches": search.best_estimator_,
    "gradients": default,
}
figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
for name, detector in detectors.items():
    sg.plot.precision_recall(detector, scenes, boxes, label=name, ax=ax)

# %%
# Each box also has a ``probability`` of being a face, which is easier to read than its
# score.

figure, ax = plt.subplots(figsize=(4.4, 2.3), layout="constrained")
sg.plot.boxes(scenes[1], default.detect([scenes[1]]), ax=ax)

# %%
# Pasted faces from the same source as the training faces are an easy test, and seventy
# faces are too few for real photographs. ``load_face_detector()`` gives the same kind
# of detector, trained on thousands.

photo = data.astronaut()
in_photo = sg.load_face_detector().detect([photo])
sg.plot.boxes(photo, in_photo)
plt.show()

# %%
# Exercises
# ---------
# 1. Standardise the ``faces``, and correlate their mean with ``plain[0]``, using
#    ``np.corrcoef``. Why can the mean patch stand in for the first eigenpatch?
# 2. Take the top left 19 x 19 window of ``scenes[0]``. Standardise it and ``template``,
#    and average their product. Find that number in
#    ``sg.match_template(scenes[0], template)``. What happens to it if you halve the
#    scene's contrast?
# 3. Turn the scenes upside down with ``np.flipud``, and add up ``default.count`` over
#    them, before and after. What has the detector not learnt, and which crops would you
#    add to teach it?
