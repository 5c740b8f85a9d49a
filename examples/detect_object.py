"""
Find faces, and train a detector of your own
============================================

The package comes with a detector of faces. For any other object that looks much the
same from one picture to the next, a few marked examples train one.
"""

# %%
# Faces need no training. This group photograph is one portrait at three sizes, two of
# them tilted.
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from skimage import data

import skimgfund as sg

portrait = Image.fromarray(data.astronaut()[:300, 90:360])
group = Image.fromarray(data.coffee())
poses = [(240, 0, (10, 110)), (150, 20, (270, 20)), (90, -20, (480, 270))]
for width, degrees, corner in poses:
    person = portrait.rotate(degrees, Image.Resampling.BICUBIC)
    group.paste(person.resize((width, width * 10 // 9)), corner)

faces = sg.load_face_detector().detect([group])
print(faces.round(2))
sg.plot.boxes(group, faces)

# %%
# ``crop_boxes`` cuts them out at one size, ready for a recogniser.
crops = sg.crop_boxes([group], faces, size=96)
plt.figure(figsize=(6, 2.2))
plt.imshow(np.hstack(crops))
plt.axis("off")

# %%
# Now train a detector of coins on the upper half of a photograph. Each box is
# (row, col, height, width).
upper, lower = data.coins()[:160], data.coins()[160:]
centres_and_radii = [
    (54, 44, 23), (56, 100, 20), (51, 155, 24), (51, 215, 23),
    (52, 275, 20), (44, 335, 29), (124, 45, 21), (125, 103, 19),
    (127, 153, 18), (124, 205, 19), (119, 271, 25), (125, 336, 20),
]  # fmt: skip
boxes = [
    (row - radius - 3, col - radius - 3, 2 * radius + 6, 2 * radius + 6)
    for row, col, radius in centres_and_radii
]
detector = sg.EigenpatchDetector().fit([upper], [boxes])

# %%
# It finds the coins of the lower half, which it has not seen. ``count`` also lists the
# images that have none.
coins = detector.detect([lower])
counts = detector.count([lower, data.brick()])
print(coins.round(2).head())
print("Coins in the lower half, and on a brick wall:", counts)
sg.plot.boxes(lower, coins)
plt.show()
