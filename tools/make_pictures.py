"""Draw the manual's pictures, from public-domain and drawn images. Run `python -m tools.make_pictures`."""

from pathlib import Path

import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg
from examples._drawn import faces, scene
from skimgfund import plot

FOLDER = Path(__file__).parents[1] / "docs" / "images"


def save(name, size, panels, widths=None):
    figure, axes = plt.subplots(1, len(panels), figsize=size, layout="constrained", squeeze=False, width_ratios=widths)
    for ax, (title, (draw, *arguments)) in zip(axes[0], panels.items(), strict=True):
        draw(*arguments, ax=ax).set_title(title)
    figure.savefig(FOLDER / f"{name}.jpg", dpi=110, pil_kwargs={"quality": 88, "subsampling": 0})


astronaut, coins, coffee = data.astronaut(), data.coins(), data.coffee()
harris, default = sg.HarrisCornerDetector(2, max_keypoints=150), sg.QuadtreeSegmenter()
blobs = sg.BlobDetector(min_sigma=9, polarity="bright", threshold=0.3).detect([coins])
textbook = sg.QuadtreeSegmenter(0.06, 0.1, min_size=6)
overview = {
    "Corners": (plot.keypoints, astronaut, harris.detect([astronaut])),
    "Blobs": (plot.keypoints, coins, blobs),
    "Quadtree": (plot.blocks, astronaut, textbook.blocks([astronaut])),
    "Regions": (plot.boundaries, coins, default.predict([coins])[0]),
}
save("overview", (12, 2.95), overview, [1, 1.27, 1, 1.27])
keypoints = {
    "Harris response": (plot.response, harris.response([coins])[0]),
    "Corners": (plot.keypoints, coins, harris.detect([coins])),
    "Blobs": (plot.keypoints, coins, blobs),
}
save("keypoints", (12, 3.2), keypoints)
segmentation = {
    "Split": (plot.blocks, coffee, textbook.blocks([coffee])),
    "Merged by variance": (plot.boundaries, coffee, textbook.predict([coffee])[0]),
    "The default": (plot.boundaries, coffee, default.predict([coffee])[0]),
}
save("segmentation", (12, 3), segmentation)
save(
    "colors",
    (12, 3),
    {
        "Quantised": (plot.quantized, coffee),
        "Histogram": (plot.histogram, coffee),
        "Dominant colours": (plot.dominant_colors, coffee),
    },
)

crops = faces()[0]
model = sg.Eigenfaces(0.95).fit(crops[1:])
save(
    "eigenfaces",
    (12, 2.1),
    {"Eigenfaces": (plot.eigenfaces, model, 5), "Reconstructions": (plot.reconstructions, model, crops[0])},
)

signs = [scene(seed, [(20, 20, 40, 44)], shape=(80, 84))[20:60, 20:64] for seed in range(36)]
wall = scene(0, [(60, 40, 30, 33), (50, 200, 80, 88), (30, 420, 50, 55)], shape=(150, 520))
detector = sg.EigenpatchDetector().fit(signs, background=[scene(100 + seed) for seed in range(20)])
save("detection", (9, 2.7), {"": (plot.boxes, wall, detector.detect([wall]))})
