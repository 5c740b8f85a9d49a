"""
Count coins
===========

A blob detector finds round objects of any size without a threshold on brightness, so
the uneven light on these coins does not trouble it. Tell it whether the objects are
bright or dark, and roughly how small the smallest is.
"""

# %%
# A disc of radius :math:`r` is found at :math:`\sigma = r / \sqrt{2}`. No coin here
# has a radius under 15 pixels, so ``min_sigma=10`` passes over the relief on them.
# ``threshold=0.3`` leaves out the faint glow of the table.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photo = data.coins()
coins = sg.BlobDetector(polarity="bright", min_sigma=10, threshold=0.3).detect([photo])
coins["diameter"] = 2 * np.sqrt(2) * coins["sigma"]
print(f"{len(coins)} coins. The largest:")
print(coins.nlargest(3, "diameter")[["row", "col", "diameter"]].round(1))

sg.plot.keypoints(photo, coins, linewidth=3).set_title(f"{len(coins)} coins")
plt.show()
