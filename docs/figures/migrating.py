import matplotlib.pyplot as plt
from skimage import data, feature

import skimgfund as sg

photo = data.camera()[60:290, 140:400]
response = feature.corner_harris(photo, sigma=1.5)
theirs = feature.corner_peaks(response, min_distance=8, num_peaks=30)
detector = sg.HarrisCornerDetector(
    sigma=1.5, gradient_sigma=0, min_distance=8, max_keypoints=30
)
ours = detector.detect([photo])

figure, axes = plt.subplots(1, 2, figsize=(8, 3.7))
for ax in axes:
    ax.imshow(photo, cmap="gray")
    ax.set(xlabel="col, or OpenCV's x", ylabel="row, or OpenCV's y")
axes[0].plot(theirs[:, 1], theirs[:, 0], "o", color="yellow", mec="black")
axes[0].set_title("corner_harris and corner_peaks")
axes[1].plot(ours["col"], ours["row"], "o", color="yellow", mec="black")
axes[1].set_title("HarrisCornerDetector")
