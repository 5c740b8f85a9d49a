import matplotlib.pyplot as plt
from PIL import Image, ImageDraw
from skimage import data

import skimgfund as sg

photo = data.coins()
names = {1: "table", 2: "coin"}
scribbles = Image.new("L", photo.shape[::-1])
pen = ImageDraw.Draw(scribbles)
pen.line([(130, 90), (230, 90), (238, 160), (312, 158)], 1, width=3)
pen.line([(4, 60), (6, 4), (72, 20), (73, 85)], 1, width=3)
pen.line([(80, 225), (82, 285), (143, 296), (143, 235)], 1, width=3)
for stroke in [
    (29, 117, 60, 131),
    (318, 28, 352, 60),
    (152, 250, 192, 272),
    (326, 200, 368, 172),
]:
    pen.line(stroke, 2, width=3)
classes = sg.PixelClassifier(unlabeled=0).fit([photo], [scribbles]).predict([photo])[0]

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.4))
sg.plot.pixel_classes(photo, scribbles, names=names, opacity=1, ax=left)
sg.plot.pixel_classes(photo, classes, names=names, ax=right)
left.get_legend().remove()
left.set_title("Seven strokes")
right.set_title("The class of every pixel")
