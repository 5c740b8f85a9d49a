"""
Find corners and blobs
======================

Corners and blobs are places that can be found again in another picture. Each detector
returns a table with one row a keypoint, the strongest first.
"""

# %%
# The corners of a chessboard lie between pixels, and the detector places them there.
import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

# sphinx_gallery_thumbnail_number = 2
crossings = sg.HarrisCornerDetector(threshold=0.1).detect([data.checkerboard()])
print(f"{len(crossings)} crossings, among them:")
print(crossings[["row", "col"]].head(3).round(2))

# %%
# In a photograph, ask for a number of corners and keep them apart. Blobs come with a
# size, and are bright or dark.
photo = data.camera()
corners = sg.HarrisCornerDetector(max_keypoints=150, min_distance=8).detect([photo])
sky = data.hubble_deep_field()[:210, :300]
galaxies = sg.BlobDetector(polarity="bright", threshold=0.15).detect([sky])
print(f"{len(corners)} corners and {len(galaxies)} galaxies")

sg.plot.keypoints(photo, corners).set_title("Harris corners")
sg.plot.keypoints(sky, galaxies, linewidth=2).set_title("Bright blobs")
plt.show()
