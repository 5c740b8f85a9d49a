"""
Stitch photographs
==================

Photographs that are taken from one spot, turning the camera in between, are related by
homographies. One call finds which of them overlap, places them on one plane, evens out
their exposure and blends them.
"""

# %%
# Three overlapping shots are cut from one photograph, two of them with a turned camera
# and less light. Put the paths of your own photographs in their place, in any order.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import skimgfund as sg

# sphinx_gallery_thumbnail_number = 2
scene = load_sample_image("china.jpg")
to_the_right = [[0.98, -0.1, 70], [0.03, 0.85, 370], [0, -0.0003, 1]]
to_the_left = [[1.1, 0.1, 20], [-0.02, 1.1, 10], [0, 0.0003, 1]]
shots = [
    0.8 * sg.warp_image(scene, to_the_right, (310, 240)),
    0.9 * sg.warp_image(scene, to_the_left, (340, 260)),
    sg.warp_image(scene, [[1, 0, 50], [0, 1, 170], [0, 0, 1]], (340, 300)),
]
sg.plot.image_grid(shots)

# %%
mosaic = sg.stitch_images(shots, fill_value=1)

_, ax = plt.subplots(figsize=(7.5, 5), layout="constrained")
ax.imshow(mosaic.image.clip(0, 1))
ax.set_axis_off()

# %%
# Each matrix takes the mosaic to one shot, so its inverse cuts that shot out again.
# Apart from a gain, it is the same.
seen = sg.warp_image(mosaic.image, np.linalg.inv(mosaic.matrices[0]), shots[0].shape)
difference = np.abs(seen * shots[0].mean() / seen.mean() - shots[0]).mean()
print(f"The mosaic differs from the first shot by {difference:.1%} on average.")
plt.show()
