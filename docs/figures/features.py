import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo = data.astronaut()[:342]
fisher = sg.FisherVectorTransformer(n_words=16)
fisher.fit([photo, data.chelsea(), data.rocket(), data.coffee()])

figure, axes = plt.subplot_mosaic(
    [["photo", "color", "gradient"], ["histogram"] * 3],
    figsize=(8, 4.3),
    width_ratios=[1.5, 1, 1],
    height_ratios=[1.6, 1],
)
axes["photo"].imshow(photo)
axes["photo"].set_axis_off()
sg.plot.words(fisher, "color", ax=axes["color"]).set_title("Colour words")
sg.plot.words(fisher, "gradient", ax=axes["gradient"]).set_title("Gradient words")
sg.plot.histogram(photo, ax=axes["histogram"])
