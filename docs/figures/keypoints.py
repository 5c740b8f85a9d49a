import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo, coins = data.camera(), data.coins()
corners = sg.HarrisCornerDetector(max_keypoints=80, min_distance=10).detect([photo])
blobs = sg.BlobDetector(polarity="bright", min_sigma=10, threshold=0.3).detect([coins])

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.8), width_ratios=[1, 1.27])
sg.plot.keypoints(photo, corners, ax=left).set_title("Corners")
sg.plot.keypoints(coins, blobs, ax=right).set_title("Blobs")
