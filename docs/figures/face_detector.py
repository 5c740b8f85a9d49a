import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data

import skimgfund as sg

photo = color.rgb2gray(data.astronaut()[:260, 95:355])
hidden = photo.copy()
hidden[135:200, 60:125] = data.brick()[:65, :65] / 255
photos = {
    "As taken": photo,
    "Partly hidden": hidden,
    "Dark": photo / 6,
    "Black level raised": photo / 6 + 0.75,
}
detector = sg.load_face_detector()

figure, axes = plt.subplots(1, len(photos), figsize=(8, 2.3))
for ax, (title, image) in zip(axes, photos.items(), strict=True):
    sg.plot.boxes(np.dstack([image] * 3), detector.detect([image]), ax=ax)
    ax.set_title(title)
