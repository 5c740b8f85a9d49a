import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo = data.camera()[::2, ::2]
segmenter = sg.QuadtreeSegmenter(split_threshold=0.06, merge_threshold=0.06, min_size=4)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(8, 3))
sg.plot.blocks(photo, segmenter.blocks([photo]), ax=left).set_title("Split")
labels = segmenter.predict([photo])[0]
sg.plot.boundaries(photo, labels, linewidth=0.5, ax=middle).set_title("Merged")
right.imshow(segmenter.transform([photo])[0], cmap="gray", vmin=0, vmax=1)
right.set_title("Each region's mean")
right.set_axis_off()
