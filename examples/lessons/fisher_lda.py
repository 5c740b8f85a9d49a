"""
Fisher's linear discriminant
============================

Principal components are the directions in which the samples vary most, whatever the
cause. If the samples have labels, we can ask for something better: the directions in
which the classes lie far apart, while each class stays tight. On faces these directions
are called Fisherfaces. Here we use handwritten digits of 8 x 8 pixels.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np
from scipy import linalg
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

import skimgfund as sg

digits = load_digits()
train, test, y_train, y_test = train_test_split(
    digits.images / 16, digits.target, stratify=digits.target, random_state=0
)
sg.plot.image_grid(train[:16], y_train[:16])

# %%
# Two kinds of scatter
# --------------------
# The *within-class* matrix :math:`W` is the covariance of the samples about the mean of
# their own class. The *between-class* matrix :math:`B` is the covariance of the class
# means about the overall mean. Together they make up the total covariance.

within, between = sg.scatter_matrices(train, y_train)
total = np.cov(train.reshape(len(train), -1).T, bias=True)
print("within + between == total:", np.allclose(within + between, total))
share = np.trace(between) / np.trace(total)
print(f"{share:.0%} of the variance lies between the classes")

# %%
# Fisher's axes
# -------------
# Along a direction :math:`w`, the classes are well separated if this ratio is large:
#
# .. math::
#
#    J(w) = \frac{w^T B w}{w^T W w}
#
# The best directions are the leading eigenvectors of :math:`W^{-1} B`. Ten class means
# span nine directions, so there are nine axes.
#
# The textbook method is ``shrinkage=None``. We can check it with SciPy, once we leave
# out the pixels that are blank in every digit, since those make ``within`` singular.

textbook = sg.FisherLDA(shrinkage=None).fit(train, y_train)
varying = np.ix_(total.diagonal() > 0, total.diagonal() > 0)
ratios = linalg.eigvalsh(between[varying], within[varying])[::-1][:9]
print("SciPy:    ", (ratios / ratios.sum()).round(3))
print("FisherLDA:", textbook.explained_variance_ratio_.round(3))

# %%
# Here are the held-out digits on the first two principal components, and on the first
# two of Fisher's axes. Two axes cannot part ten classes. Fisher's set a few of them
# well apart and leave the others in a heap, and yet the nearest class mean is right
# more often on them. ``predict`` takes the nearest class mean along all nine axes, with
# an allowance for how common each class is.

planes = {
    "principal components": sg.Eigenfaces(2),
    "of Fisher's axes": sg.FisherLDA(2, shrinkage=None),
}
for name, plane in planes.items():
    nearest_mean = make_pipeline(plane, NearestCentroid()).fit(train, y_train)
    print(f"Two {name}: {nearest_mean.score(test, y_test):.1%}")
print(f"All nine of Fisher's axes: {textbook.score(test, y_test):.1%}")

components = planes["principal components"].transform(test)
figure, ax = plt.subplots(figsize=(4.6, 3.6), layout="constrained")
ax.scatter(*components.T, c=y_test, cmap="tab10", s=14)
ax.set(title="Principal components", xlabel="Component 1", ylabel="Component 2")

figure, ax = plt.subplots(figsize=(4.6, 3.6), layout="constrained")
sg.plot.lda_projection(textbook, test, y_test, ax=ax).set_title("Fisher's axes")

# %%
# What ``shrinkage`` does
# -----------------------
# One digit lies far out to the left above. It has ink in a pixel that is nearly always
# blank, to which the first axis gives a large weight.
#
# With few samples, some directions have almost no spread within the classes, by pure
# chance. Dividing by that spread makes them look ideal, and the axes seize on them:
# below, on a few pixels at the border. Images nearly always have this problem, since
# they have more pixels than there are samples.
#
# Shrinkage mixes ``within`` with a multiple of the identity matrix, so that no
# direction has a tiny spread. At 0 it is the textbook method, and at 1 it compares
# samples with the class means by plain distance. Here we train on only seven digits a
# class, and draw the first axes as images. The titles give the accuracy on the held-out
# digits.

few, _, y_few, _ = train_test_split(
    train, y_train, train_size=70, stratify=y_train, random_state=0
)
figure, axes = plt.subplots(3, 1, figsize=(8, 5.8), layout="constrained")
accuracies = {}
for shrinkage, ax in zip((0, 0.3, 1), axes, strict=True):
    model = sg.FisherLDA(shrinkage=shrinkage).fit(few, y_few)
    accuracies[shrinkage] = model.score(test, y_test)
    sg.plot.fisherfaces(model, 6, ax=ax)
    ax.set_title(f"shrinkage = {shrinkage}: {accuracies[shrinkage]:.0%} right")

# %%
# Tuning
# ------
# The accuracy on the training samples always favours little shrinkage, so the amount
# must be chosen on samples that were left out. The default, ``shrinkage="auto"``, does
# such a search by itself, inside ``fit``. With as few samples as here, strong shrinkage
# is best.

choices = {"shrinkage": [0, 0.01, 0.03, 0.1, 0.3, 0.6, 1]}
search = GridSearchCV(sg.FisherLDA(), choices, cv=7, return_train_score=True)
search.fit(few, y_few)

figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
for part, label in {"train": "training samples", "test": "left-out samples"}.items():
    curve = search.cv_results_[f"mean_{part}_score"]
    ax.plot(choices["shrinkage"], curve, marker="o", label=label)
ax.set(xlabel="shrinkage", ylabel="Accuracy")
ax.legend()

automatic = sg.FisherLDA().fit(few, y_few)
chosen = search.best_params_["shrinkage"]
print(f"The search chose {chosen}: {search.score(test, y_test):.1%} on held-out digits")
print(f'"auto" chose {automatic.shrinkage_:.2f}: {automatic.score(test, y_test):.1%}')
plt.show()

# %%
# Exercises
# ---------
# 1. Compute :math:`J` for ``textbook.components_[0]``, and for the first principal
#    component of ``train``. Which is larger, and which of the ``ratios`` does it equal?
# 2. Keep only the threes and the eights, and fit ``FisherLDA(shrinkage=1)``. There is
#    one axis. Draw it beside the difference of the two ``means_``, and explain what you
#    see from :math:`W^{-1} B`.
# 3. The original Fisherfaces mend :math:`W` in another way: they keep only some
#    principal components first. Fit
#    ``make_pipeline(sg.Eigenfaces(n), sg.FisherLDA(shrinkage=None))`` on ``few``, for
#    ``n`` of 5, 15 and 50. Why is the middle one best on the held-out digits?
