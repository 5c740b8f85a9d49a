import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photo = data.astronaut()
turned = sg.sample_region(photo, (240, 260), (400, 400), angle=25, scale=0.8)
matches = sg.ImageRegistration().fit([photo]).matches([turned])

scene = data.immunohistochemistry()
corners = [(220, 0), (10, 232), (0, 15), (232, 225)]
tiles = [scene[top : top + 280, left : left + 280] for top, left in corners]
mosaic = sg.stitch_images(tiles, fill_value=1)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), width_ratios=[2.04, 1])
sg.plot.match_lines(photo, turned, matches, max_lines=20, ax=left)
left.set_title("Matched keypoints")
right.imshow(mosaic.image)
for top, start in -mosaic.matrices[:, :2, 2]:
    right.add_patch(plt.Rectangle((start, top), 279, 279, fill=False))
right.set_title("Stitched tiles")
right.set_axis_off()
