import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photo = data.chelsea()
shaded = photo.mean(axis=2) / 255 * np.geomspace(0.1, 1, photo.shape[1])
square = sg.ImageResizer((200, 200), aspect="crop").transform([shaded])

figure, (top, bottom) = plt.subplots(2, 4, figsize=(8, 4.4))
top[0].imshow(photo)
top[0].set_title("A photograph")
for ax, aspect in zip(top[1:], ["stretch", "crop", "pad"], strict=True):
    ax.imshow(sg.ImageResizer((200, 200), aspect=aspect).transform([photo])[0])
    ax.set_title(f'"{aspect}"')
bottom[0].imshow(square[0], cmap="gray", vmin=0, vmax=1)
bottom[0].set_title("Dim, uneven light")
for ax, method in zip(
    bottom[1:], ["standardize", "equalize", "tan_triggs"], strict=True
):
    ax.imshow(sg.IntensityNormalizer(method).transform(square)[0], cmap="gray")
    ax.set_title(f'"{method}"')
for ax in figure.axes:
    ax.set_axis_off()
