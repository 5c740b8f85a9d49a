import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo = data.coffee()
corners = sg.HarrisCornerDetector(max_keypoints=100).detect([photo])

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
sg.plot.keypoints(photo, corners, color="cyan", ax=left).set_title("Corners")
sg.plot.dominant_colors(photo, ax=right)
