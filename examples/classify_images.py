"""
Classify images from a few examples
===================================

``make_image_classifier`` learns which small patches occur in your images, and which of
them tell the classes apart. Here it learns six kinds of surface from five examples of
each.
"""

# %%
# The examples are squares from the left half of six photographs. The squares for
# testing come from the right half, so the classifier has seen none of their pixels.
# With files of your own, ``sg.datasets.load_image_folder`` gives the paths and the
# labels.
import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data

import skimgfund as sg

SIDE = 96
photographs = {
    "brick": color.gray2rgb(data.brick()),
    "grass": color.gray2rgb(data.grass()),
    "gravel": color.gray2rgb(data.gravel()),
    "cat": data.chelsea(),
    "tissue": data.immunohistochemistry(),
    "galaxies": data.hubble_deep_field(),
}
random = np.random.default_rng(0)


def squares(half, count):
    images = []
    for photograph in photographs.values():
        part = np.array_split(photograph, 2, axis=1)[half]
        room = np.subtract(part.shape[:2], SIDE)
        for top, left in random.integers(0, room, (count, 2)):
            images.append(part[top : top + SIDE, left : left + SIDE])
    return images, np.repeat(list(photographs), count)


train, train_labels = squares(half=0, count=5)
test, test_labels = squares(half=1, count=20)

model = sg.make_image_classifier().fit(train, train_labels)
accuracy = model.score(test, test_labels)
print(f"Accuracy on {len(test)} new images: {accuracy:.0%}")

# %%
# Each answer comes with a probability.
shown = test[::20]
probabilities = model.predict_proba(shown)
captions = [f"{model.classes_[row.argmax()]}, {row.max():.0%}" for row in probabilities]
sg.plot.image_grid(shown, captions, n_columns=3)

# %%
# These are the typical patches that it found in the training images: patterns of
# colour, and patterns of edges.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.8), layout="constrained")
sg.plot.words(model, "color", ax=left)
sg.plot.words(model, "gradient", ax=right)

# %%
# An image can be asked where it shows a class. This one is brick on the left and gravel
# on the right.
brick = test[list(test_labels).index("brick")]
gravel = test[list(test_labels).index("gravel")]
mixed = np.hstack([brick[:, : SIDE // 2], gravel[:, SIDE // 2 :]])

figure, panels = plt.subplots(1, 2, figsize=(9, 4.8), layout="constrained")
for label, panel in zip(["brick", "gravel"], panels, strict=True):
    sg.plot.evidence(model, mixed, label, ax=panel)
plt.show()
