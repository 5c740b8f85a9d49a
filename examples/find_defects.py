"""
Find defects
============

Defects are rare and never twice the same, so there is nothing to train a classifier on.
``DefectDetector`` learns from good parts alone, and says where a new one differs.
"""

# %%
# The part is a printed label. Each one lies a little differently under the camera, and
# the light varies.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data, draw, transform, util

import skimgfund as sg

random = np.random.default_rng(0)
label = transform.resize(data.astronaut(), (150, 150))


def photograph(part):
    scene = np.pad(part, ((35, 35), (35, 35), (0, 0)), constant_values=0.2)
    scene = transform.rotate(scene, random.uniform(-15, 15), mode="edge")
    scene = np.roll(scene, random.integers(-8, 9, 2), axis=(0, 1))
    scene = scene * random.uniform(0.85, 1.1) + random.normal(0, 0.01, scene.shape)
    return scene.clip(0, 1)


good = [photograph(label) for _ in range(30)]
detector = sg.DefectDetector().fit(good)
print("It aligns the parts:", detector.aligns_)

# %%
# A new good label passes. One with a scratch, one with a wrong colour and one with a
# missing badge do not.
scratched, discoloured, incomplete = label.copy(), label.copy(), label.copy()
scratched[draw.line(20, 105, 38, 120)] = 0.2
discoloured[110:130, 20:45] *= (0.7, 1.2, 1)
incomplete[draw.disk((102, 49), 13)] = label[125, 40]

parts = [photograph(part) for part in (label, scratched, discoloured, incomplete)]
verdicts = detector.predict(parts)
print(verdicts)
print(detector.detect(parts).round(1))
sg.plot.defects(detector, parts[3])

# %%
# Given the good parts, the picture adds the one that is most alike, to compare with.
sg.plot.defects(detector, parts[1], good)

# %%
# A texture has no places to compare, and takes the same call. The cracked piece comes
# from another part of the photograph.
gravel = data.gravel() / 255
pieces = util.view_as_blocks(gravel[:384, :480], (96, 96)).reshape(-1, 96, 96)
texture_detector = sg.DefectDetector().fit(pieces)

cracked = gravel[416:, 200:296].copy()
cracked[draw.line(30, 20, 55, 75)] = 0
sg.plot.defects(texture_detector, cracked, pieces)
plt.show()
