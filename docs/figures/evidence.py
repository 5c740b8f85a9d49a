import matplotlib.pyplot as plt
import numpy as np
from skimage import data, util

import skimgfund as sg

textures = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
tiles = [util.view_as_blocks(top[:128], (128, 128))[0] for top in textures.values()]
labels = np.repeat(list(textures), 4)
model = sg.make_image_classifier().fit(np.concatenate(tiles), labels)
mixed = np.hstack([data.brick()[-128:, :64], data.gravel()[-128:, :64]])

_, axes = plt.subplots(1, 3, figsize=(8, 3))
sg.plot.words(model, "gradient", ax=axes[0]).set_title("Words")
for label, ax in zip(["brick", "gravel"], axes[1:], strict=True):
    sg.plot.evidence(model, mixed, label, ax=ax).set_title(f"Evidence for {label}")
