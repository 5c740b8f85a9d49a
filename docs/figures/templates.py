import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photo = data.coins()
coin = photo[170:220, 77:127]
scales = np.geomspace(0.75, 1.45, 8)
found = sg.find_template([photo], coin, threshold=0.7, scales=scales)

figure, axes = plt.subplots(1, 3, figsize=(8, 2.9), width_ratios=[1, 4, 4])
axes[0].imshow(coin, cmap="gray")
axes[1].imshow(sg.match_template(photo, coin), cmap="magma")
sg.plot.boxes(photo, found, ax=axes[2])
for ax, title in zip(axes, ["Template", "Scores", f"{len(found)} found"], strict=True):
    ax.set_title(title)
    ax.set_axis_off()
