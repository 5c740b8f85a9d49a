import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_images

import skimgfund as sg

horse = Image.new("RGBA", data.horse().shape[::-1], "sienna")
horse.putalpha(Image.fromarray(~data.horse()))
images = {
    "The path of a JPEG": load_sample_images().filenames[1],
    "uint8 RGB": data.chelsea(),
    "uint16 grey": data.camera().astype(np.uint16) * 257,
    "PIL, transparent": horse,
}
batch = sg.ImageResizer((160, 200), aspect="crop", mode="rgb").transform(
    list(images.values())
)

figure, axes = plt.subplots(1, 4, figsize=(8, 2.3), sharey=True)
for ax, title, image in zip(axes, images, batch, strict=True):
    ax.imshow(image)
    ax.set(title=title, xlabel="col")
axes[0].set_ylabel("row")
