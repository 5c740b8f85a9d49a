import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

coins, wall, cup = data.coins(), data.brick()[:303, :384], data.coffee()[:, 50:557]
panels = [
    ("Objects on a ground", coins, sg.ObjectSegmenter()),
    ("Cells between walls", wall, sg.ObjectSegmenter(separated_by="walls")),
    ("The parts of a scene", cup, sg.QuadtreeSegmenter()),
]
figure, axes = plt.subplots(1, 3, figsize=(8, 2.6))
for ax, (title, photo, segmenter) in zip(axes, panels, strict=True):
    sg.plot.boundaries(photo, segmenter.predict([photo])[0], ax=ax).set_title(title)
