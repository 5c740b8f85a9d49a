import matplotlib.pyplot as plt
import numpy as np
from matplotlib import cbook
from skimage import data

import skimgfund as sg

collins = data.astronaut()[:280, 85:365]
hopper = sg.read_image(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
model = sg.make_face_pipeline(detect=True).fit([collins], ["Collins"])
sideways = np.rot90(np.hstack([collins[:, ::-1], hopper[:560:2, ::2]]))
pair = np.hstack([hopper[:560:2, ::2], collins[:, ::-1]])

figure, axes = plt.subplots(1, 3, figsize=(8, 2.7), width_ratios=[1, 1.9, 0.52])
axes[0].imshow(collins)
for ax, photo in zip(axes[1:], [pair, sideways], strict=True):
    sg.plot.named_faces(photo, model.identify_all([photo]), ax=ax)
titles = ["Enrolled", "A stranger, and a mirrored copy", "On its side"]
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title)
    ax.set_axis_off()
