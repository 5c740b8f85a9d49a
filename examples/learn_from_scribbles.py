"""
Measure objects from a few scribbles
====================================

The table under these coins is brighter in one corner than the coins are in another, so
no threshold separates them. A few strokes teach a classifier to, and its map becomes a
table of measurements.
"""

# %%
# Paint the strokes in any tool, with one value or colour a class and 0 elsewhere, and
# pass the file. Here they are drawn with Pillow.
import matplotlib.pyplot as plt
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

import skimgfund as sg

# sphinx_gallery_thumbnail_number = 2
TABLE, COIN = 1, 2
names = {TABLE: "table", COIN: "coin"}
photo = data.coins()

scribbles = Image.new("L", photo.shape[::-1])
pen = ImageDraw.Draw(scribbles)
pen.line([(130, 90), (230, 90), (238, 160), (312, 158)], TABLE, width=3)
pen.line([(29, 117), (60, 131)], COIN, width=3)
pen.line([(318, 28), (352, 60)], COIN, width=3)

classifier = sg.PixelClassifier(unlabeled=0).fit([photo], [scribbles])

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.1), layout="constrained")
sg.plot.pixel_classes(photo, scribbles, names=names, opacity=1, ax=left)
sg.plot.pixel_uncertainty(photo, classifier.predict_proba([photo])[0], ax=right)

# %%
# It has seen neither the bright corner, nor the gaps between the coins, nor the dull
# coins below. Add strokes where it is unsure, and fit again.
pen.line([(4, 60), (6, 4), (72, 20), (73, 85)], TABLE, width=3)
pen.line([(80, 225), (82, 285), (143, 296), (143, 235)], TABLE, width=3)
pen.line([(152, 250), (192, 272)], COIN, width=3)
pen.line([(326, 200), (368, 172)], COIN, width=3)

classes = classifier.fit([photo], [scribbles]).predict([photo])[0]
sg.plot.pixel_classes(photo, classes, names=names)

# %%
# Each connected piece of the class is one object. Holes are filled and specks removed
# first.
filled = ndimage.binary_fill_holes(classes == COIN)
is_coin = ndimage.binary_opening(filled, iterations=3)
objects, _ = ndimage.label(is_coin)
coins = sg.measure_regions([objects], [photo])
print(f"{len(coins)} coins. The largest:")
print(coins.nlargest(3, "area")[["row", "col", "area", "mean_0"]].round(1))
plt.show()
