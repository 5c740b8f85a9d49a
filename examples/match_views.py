"""
Match two views
===============

Two pictures of one scene are matched by their keypoints, and the transformation between
them is fitted to the matches that agree and refined on the pixels. Here the second view
is made from the first, so that the result can be checked.
"""

# %%
# The second view is turned, seen at a slant, darker and noisy.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photo = data.astronaut()
truth = np.array([[0.75, -0.35, 150], [0.3, 0.8, -20], [0.0003, 0.0002, 1]])
view = sg.warp_image(photo, np.linalg.inv(truth), (480, 480))
view = (0.7 * view + np.random.default_rng(0).normal(0, 0.02, view.shape)).clip(0, 1)

# %%
# Step by step: describe both pictures, and pair the descriptors. A few of the pairs are
# wrong.
detector = sg.BlobDetector(keep="extrema", max_keypoints=500)
first_points, first_descriptors = detector.describe([photo])
second_points, second_descriptors = detector.describe([view])
pairs = sg.match_descriptors(first_descriptors, second_descriptors)
print(pairs.head().round(2))

# %%
# ``ImageRegistration`` finds the matrix that most matches agree with, and then refines
# it on the pixels.
registration = sg.ImageRegistration().fit([photo])
matrix = registration.predict([view])[0]
found, expected = matrix @ [256, 256, 1], truth @ [256, 256, 1]
error = np.linalg.norm(found / found[2] - expected / expected[2])
print(f"The middle of the photograph is placed within {error:.3f} pixels.")

sg.plot.match_lines(
    photo, view, registration.matches([view]), max_lines=25, linewidth=1.5
)

# %%
# ``transform`` brings the view back into the frame of the photograph. An unrelated
# picture gets NaN for a matrix.
print("Does the cat match?", np.isfinite(registration.predict([data.chelsea()])).all())

_, ax = plt.subplots(figsize=(4, 4), layout="constrained")
ax.imshow(registration.transform([view])[0].clip(0, 1))
ax.set(title="The view, warped back", xticks=[], yticks=[])
plt.show()
