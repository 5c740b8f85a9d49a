"""Two classes of coin, learnt from one half of a photograph and found in the other."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skimage import data

import skimgfund as sg

upper, lower = data.coins()[:152], data.coins()[152:]
rows = np.array([54, 56, 51, 51, 52, 44, 124, 125, 127, 124, 119, 125])
cols = np.array([44, 100, 155, 215, 275, 335, 45, 103, 153, 205, 271, 336])
radii = np.array([23, 20, 24, 23, 20, 29, 21, 19, 18, 19, 25, 20])
boxes = pd.DataFrame({"row": rows - radii, "col": cols - radii})
boxes["height"] = boxes["width"] = 2 * radii
boxes["label"] = np.where(radii > 22, "large", "small")
found = sg.EigenpatchDetector().fit([upper], [boxes]).detect([lower])

_, (left, right) = plt.subplots(1, 2, figsize=(8, 2.4), width_ratios=[3, 5])
sg.plot.boxes(upper, boxes, color="cyan", ax=left).set_title("Marked")
sg.plot.boxes(lower, found, ax=right).set_title("Found")
