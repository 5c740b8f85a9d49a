"""A scratch, found after seeing only good parts."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

random = np.random.default_rng(0)
coins = data.coins()[160:230, 15:125] / 255
*good, part = (coins + random.normal(0, 0.01, coins.shape) for _ in range(31))
part[30, 80:92] -= 0.3

_, ax = plt.subplots(figsize=(8, 2.1))
sg.plot.defects(sg.DefectDetector().fit(good), part, good, ax=ax)
