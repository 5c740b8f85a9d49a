"""
Find a template
===============

A template is a small picture of what to look for. It needs no training, and suits
things that always look the same: icons on a screen, symbols on a plan, parts on a tray.
"""

# %%
# One coin is the template for all. They differ in size and in relief, so several scales
# are tried, with a low threshold.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photo = data.coins()
coin = photo[170:220, 77:127]
scales = np.geomspace(0.75, 1.45, 8)
coins_found = sg.find_template([photo], coin, threshold=0.7, scales=scales)
print(f"{len(coins_found)} coins. The best:")
print(coins_found.head(3).round(2))
sg.plot.boxes(photo, coins_found)

# %%
# Colour counts, and transparent pixels do not. This round red sign is found on any
# ground, and its green twins are not.
rows, cols = np.indices((31, 31)) - 15
is_inside = np.hypot(rows, cols) <= 15
is_bar = (np.abs(rows) <= 3) & (np.abs(cols) <= 10)
red_sign = np.full((31, 31, 3), (210, 30, 30), np.uint8)
red_sign[is_bar] = 255
icon = np.dstack([red_sign, 255 * is_inside]).astype(np.uint8)

street = data.rocket().copy()
red_places = [(60, 90), (330, 500), (200, 310)]
green_places = [(250, 120), (90, 460)]
for sign, places in ((red_sign, red_places), (red_sign[..., [1, 0, 2]], green_places)):
    for row, col in places:
        street[row : row + 31, col : col + 31][is_inside] = sign[is_inside]

icons_found = sg.find_template([street], icon)
print(icons_found.round(2))
sg.plot.boxes(street, icons_found)
plt.show()
