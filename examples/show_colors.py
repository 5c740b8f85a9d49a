"""
Find the main colours of a photograph
=====================================

``dominant_colors`` lists the colours that cover most of an image, with the share of the
pixels that each covers. An image can be an array, a PIL image or the path of a file.
The lesson :doc:`lessons/color_search` explains the histogram behind it.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_image

import skimgfund as sg

photo = load_sample_image("flower.jpg")
colors = sg.HSVHistogramTransformer().dominant_colors([photo], n_colors=5)
print(colors.to_string(index=False))

# %%
# The histogram sorts the pixels into 12 hues, 3 saturations and 8 values. The second
# picture paints each pixel in the colour of its bin. Bins that look alike are joined
# before the main colours are listed.

figure, axes = plt.subplots(2, 2, figsize=(8.4, 5.8), layout="constrained")
axes[0, 0].imshow(photo)
axes[0, 0].set(title="The photograph", xticks=[], yticks=[])
sg.plot.quantized(photo, ax=axes[0, 1]).set_title("In the colours of its bins")
sg.plot.histogram(photo, ax=axes[1, 0]).set_title("Its histogram")
sg.plot.dominant_colors(photo, ax=axes[1, 1]).set_title("Its main colours")
plt.show()
