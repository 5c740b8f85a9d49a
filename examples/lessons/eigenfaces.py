"""
Eigenfaces
==========

An image of 25 x 25 pixels is a point in a space of 625 dimensions. Faces resemble each
other, so they fill only a thin slice of that space. Principal component analysis finds
the slice. Its axes are images themselves, the *eigenfaces*, and a few coordinates along
them describe a face well enough to rebuild it and to recognise it.
"""

# sphinx_gallery_thumbnail_number = 2
import matplotlib.pyplot as plt
import numpy as np
from skimage import data
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import skimgfund as sg

patches = data.lfw_subset()
faces = patches[:80]
new_faces = patches[80:100]
non_faces = patches[100:]
sg.plot.image_grid(faces[:16])

# %%
# The mean and the eigenfaces
# ---------------------------
# Subtract the mean face from every face. The first eigenface is the direction in which
# these *centred* faces vary most. The second is the direction of most variance at right
# angles to the first, and so on. They are the eigenvectors of the covariance matrix,
# and each eigenvalue is the variance along its eigenface.
#
# The first few are broad patches of light and shade, which say more about the lighting
# and the background than about the person. In the picture, mid-grey is zero.

model = sg.Eigenfaces().fit(faces)
sg.plot.eigenfaces(model, 7, n_columns=4)

# %%
# With the :math:`n` centred faces as the rows of :math:`A`, the covariance matrix is
#
# .. math::
#
#    C = \frac{1}{n - 1} A^T A
#
# and NumPy finds the same eigenvalues in it. Eighty centred faces span only 79
# directions, so there are no more components than that.

covariance = np.cov(faces.reshape(80, -1), rowvar=False)
eigenvalues = np.linalg.eigvalsh(covariance)[::-1]
print("The same covariance:", np.allclose(model.get_covariance(), covariance))
print(model.n_components_, "components")
print("NumPy:     ", eigenvalues[:4].round(3))
print("Eigenfaces:", model.explained_variance_[:4].round(3))

# %%
# The textbook keeps the fewest components that explain 95% of the variance, which is
# ``Eigenfaces(0.95)``.

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
sg.plot.eigenvalue_spectrum(model, ax=axes[0])
sg.plot.cumulative_variance(model, ax=axes[1])

# %%
# What ``n_components`` does
# --------------------------
# A face's *coefficients* are its dot products with the eigenfaces, once it is centred.
# The mean plus the eigenfaces, each times its coefficient, rebuilds the face. A
# training face comes back exactly from all the components. A new face does not. A
# chessboard comes back far worse, and from a few components it comes back as a face.
# The errors are on a scale where white is 1.

examples = {
    "A training face": faces[0],
    "A new face": new_faces[0],
    "Not a face": data.checkerboard()[:125:5, :125:5] / 255,
}
figure, axes = plt.subplots(3, 1, figsize=(8, 6.4), layout="constrained")
for (title, example), ax in zip(examples.items(), axes, strict=True):
    sg.plot.reconstructions(model, example, [1, 5, 20, 79], ax=ax).set_title(title)

# %%
# Is it a face?
# -------------
# The error of the reconstruction is the image's *distance from face space*, and it
# should be small only for faces. But anything smooth or faint, such as a blank wall, is
# easy to rebuild too. So give every patch the same mean and contrast first, and use few
# components, since many can rebuild almost anything. Most of the other patches then lie
# farther away than most of the faces.

normalize = sg.IntensityNormalizer("standardize")
face_space = sg.Eigenfaces(5).fit(normalize.transform(faces))
face_errors, other_errors = (
    face_space.reconstruction_error(normalize.transform(group), metric="rmse")
    for group in (new_faces, non_faces)
)
sg.plot.distances(face_errors, other_errors, labels=("new faces", "not faces"))

# %%
# Whose face is it?
# -----------------
# A recogniser gives a face the name of the training face whose coefficients are
# nearest. The sample has no names, so we treat each face as one person and simulate six
# pictures of it. Each is moved by up to a pixel, lit from a random side, and given
# noise. Real pictures of a person differ far more than these do.

random = np.random.default_rng(0)
ramp = np.linspace(-1, 1, 23)


def another_picture(face):
    top, left = random.integers(0, 2, size=2)
    down, across = random.normal(0, 0.2, size=2)
    light = 1 + down * ramp[:, np.newaxis] + across * ramp
    noise = random.normal(0, 0.03, (23, 23))
    return (light * face[top : top + 23, left : left + 23] + noise).clip(0, 1)


pictures = np.array([another_picture(face) for face in faces[:40] for _ in range(6)])
people = np.repeat(np.arange(40), 6)
is_enrolled = (people < 30) & (np.arange(240) % 6 < 4)
is_known = (people < 30) & ~is_enrolled
is_stranger = people >= 30
enrolled = pictures[is_enrolled]

# %%
# Tuning
# ------
# With names, the search measures how many held-out pictures are named rightly.
# ``drop_first`` leaves out the first components, which helps when they hold the
# lighting and not the person.

choices = {"n_components": [5, 10, 20, 40], "drop_first": [0, 3]}
search = GridSearchCV(sg.EigenfaceRecognizer(), choices, cv=StratifiedKFold(4))
search.fit(enrolled, people[is_enrolled])
accuracy = search.score(pictures[is_known], people[is_known])
print(f"{search.best_params_} names {accuracy:.0%} of the held-out pictures")

query = pictures[is_known][0]
recognizer = search.best_estimator_
names = [f"person {number}" for number in recognizer.labels_]
sg.plot.matches(query, recognizer.kneighbors([query], 5), enrolled, names)

# %%
# A stranger also has a nearest neighbour, but it is usually farther away.
# ``false_accept_rate`` learns a threshold on that distance from the training pictures.
# A lower threshold lets fewer strangers in, and turns more known people away.

careful = sg.EigenfaceRecognizer(**search.best_params_, false_accept_rate=0.05)
careful.fit(enrolled, people[is_enrolled])
known = careful.identify(pictures[is_known])
strangers = careful.identify(pictures[is_stranger])
sg.plot.distances(known, strangers, careful.threshold_)

# %%
# Without names, ``Eigenfaces.score`` says how likely the held-out faces are under the
# model, so it can be tuned too. Here the score is still rising at 40 components, but
# slowly: faces have detail at every scale.

unlabelled = GridSearchCV(sg.Eigenfaces(), {"n_components": [2, 5, 10, 20, 40]}, cv=4)
unlabelled.fit(faces)
print(unlabelled.best_params_, unlabelled.cv_results_["mean_test_score"].round())
plt.show()

# %%
# Exercises
# ---------
# 1. :math:`C` has 625 rows, but :math:`A A^T / (n - 1)` has only 80. Take :math:`A`
#    from ``model.centered_faces(faces)``, and show that the two have the same leading
#    eigenvalues. If :math:`v` is the first eigenvector of the small matrix, what is
#    :math:`A^T v`?
# 2. Add up the squares of ``model.reconstruction_error(faces, 10)``, and divide by 79.
#    Which of the ``eigenvalues`` add up to the same number?
# 3. Rebuild a coin, ``data.coins()[30:80:2, 20:70:2] / 255``, from all the components.
#    Its error is smaller than that of the new face above. Why? Compare the two again
#    with ``face_space``, after ``normalize``.
