"""
Explore a set of faces
======================

``Eigenfaces`` describes aligned faces by a mean and a few components. It can then
rebuild a face from a handful of numbers, move from one face to another, and tell how
much an image looks like a face.
"""

# %%
# Learn from 80 small faces, and keep 20 back. Each image is first given a mean of 0 and
# a variance of 1, so that the components describe the faces and not their brightness.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data
from sklearn.metrics import roc_auc_score

import skimgfund as sg

# sphinx_gallery_thumbnail_number = 4
patches = sg.IntensityNormalizer().transform(data.lfw_subset())
known_faces = patches[:80]
new_faces = patches[80:100]
other_patches = patches[100:]

model = sg.Eigenfaces(0.95).fit(known_faces)
print(f"{model.n_components_} components explain 95% of the variance.")

sg.plot.eigenfaces(model, n_columns=4)
sg.plot.cumulative_variance(model)

# %%
# A face that was left out of the fit comes back better with every further component.
errors = {}
for count in (0, 5, 20, 40):
    errors[count] = model.reconstruction_error(new_faces, count, metric="mse").mean()
    print(f"{count:2} components: mean squared error {errors[count]:.2f}")
sg.plot.reconstructions(model, new_faces[0])

# %%
# A straight line between the coefficients of two faces is a morph.
sg.plot.image_grid(model.morph(known_faces[0], known_faces[1], steps=6), n_columns=3)

# %%
# The components also define a density, under which new faces are more likely than other
# patches. A few components suit this job best: many of them can also rebuild any smooth
# patch.
coarse_model = sg.Eigenfaces(5).fit(known_faces)
face_scores = coarse_model.score_samples(new_faces)
other_scores = coarse_model.score_samples(other_patches)
is_face = np.repeat([True, False], [len(face_scores), len(other_scores)])
separation = roc_auc_score(is_face, np.concatenate([face_scores, other_scores]))
print(f"A new face scores above another patch in {separation:.0%} of pairs.")

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.hist([face_scores, other_scores], bins=20, label=["new faces", "other patches"])
ax.set(xlabel="log-density", ylabel="images")
ax.legend()
plt.show()
