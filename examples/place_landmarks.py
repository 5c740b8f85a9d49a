"""
Place landmarks on your own objects
===================================

``LandmarkRegressor`` learns to place the same points on every example of an object.
Here it learns the eyes, the nose and an ear of a cat from 40 views, each turned, scaled
and shifted at random, and each with noise of its own.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from skimage import data, transform

import skimgfund as sg

cat = data.chelsea()[::2, ::2]
points = np.array([[57.0, 86], [67, 158], [121, 132], [22, 180]])  # (row, col)
random = np.random.default_rng(0)


def random_view():
    move = transform.AffineTransform(
        scale=random.uniform(0.8, 1.0, 2),
        rotation=random.normal(0, 0.08),
        translation=random.normal(10, 5, 2),
    )
    view = transform.warp(cat, move.inverse) + random.normal(0, 0.04, cat.shape)
    # scikit-image's transforms take (x, y).
    return view.clip(0, 1), move(points[:, ::-1])[:, ::-1]


views, landmarks = map(np.array, zip(*(random_view() for _ in range(50)), strict=True))

# %%
# Train on 40 views, and measure on the other 10. The score is minus the mean error in
# pixels.
model = sg.LandmarkRegressor(n_stages=3).fit(views[:40], landmarks[:40])
error = -model.score(views[40:], landmarks[40:])
guess = np.linalg.norm(landmarks[40:] - landmarks[:40].mean(axis=0), axis=2).mean()
print(f"Mean error: {error:.2f} pixels. The mean shape would give {guess:.1f}.")

_, axes = plt.subplots(2, 2, figsize=(6, 4.2), layout="constrained")
shown = views[40:44]
for ax, view, found in zip(axes.flat, shown, model.predict(shown), strict=True):
    sg.plot.landmarks(view, found, size=9, ax=ax)
plt.show()
