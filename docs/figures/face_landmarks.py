import matplotlib.pyplot as plt
from PIL import Image
from skimage import data

import skimgfund as sg

tilted = Image.fromarray(data.astronaut()).rotate(
    -18, Image.Resampling.BICUBIC, center=(225, 130)
)
photo = tilted.crop((125, 30, 325, 230))
aligner = sg.FaceAligner(size=(192, 144), mode="rgb")
table, (turned,) = aligner.align_all([photo])
(bent,) = aligner.set_params(elastic=True).transform([photo])

figure, axes = plt.subplots(1, 3, figsize=(8, 3.4), width_ratios=[4, 3, 3])
sg.plot.landmarks(photo, table, size=7, ax=axes[0])
axes[1].imshow(turned)
axes[2].imshow(bent)
for ax, title in zip(axes, ["Landmarks", "Aligned", "With elastic=True"], strict=True):
    ax.set_title(title)
    ax.set_axis_off()
