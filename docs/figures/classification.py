import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photos = {
    "brick": data.brick(),
    "grass": data.grass(),
    "gravel": data.gravel(),
    "cat": data.chelsea(),
    "tissue": data.immunohistochemistry(),
    "galaxies": data.hubble_deep_field(),
}
places = [(0, 0), (0, 100), (100, 50), (200, 0), (200, 100)]
train = [p[r : r + 96, c : c + 96] for p in photos.values() for r, c in places]
model = sg.make_image_classifier().fit(train, np.repeat(list(photos), len(places)))

test = [
    p[r : r + 96, c : c + 96]
    for r, c in [(70, 270), (190, 230)]
    for p in photos.values()
]
labels = [
    f"{model.classes_[row.argmax()]}, {row.max():.0%}"
    for row in model.predict_proba(test)
]
figure, ax = plt.subplots(figsize=(8, 3.3))
sg.plot.image_grid(test, labels, n_columns=6, ax=ax)
