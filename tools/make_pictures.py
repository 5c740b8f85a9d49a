"""Draw the pictures that are kept as files. Run `python -m tools.make_pictures`.

The overview also opens the README, and the picture of pretrained features needs a download, so the manual's build
draws neither. Every result in them is computed here, from samples whose credits are in docs/pictures.md.
"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import color, data, draw, util
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

import skimgfund as sg
from skimgfund.pretrained import load_network

FOLDER = Path(__file__).parents[1] / "docs" / "images"
JPEG = {"quality": 82, "subsampling": 0, "optimize": True}
TILE = 64
STROKES = {  # (x, y) of both ends, for the glands and for the tissue between them
    1: [(15, 140, 50, 230), (60, 20, 160, 80), (270, 20, 350, 100), (215, 185, 280, 250)],
    2: [(70, 130, 200, 125), (125, 250, 170, 175), (250, 125, 350, 185)],
}


def tiles_of(image):
    rows, cols = TILE * (np.array(image.shape[:2]) // TILE)
    return util.view_as_blocks(image[:rows, :cols], (TILE, TILE, 3)).reshape(-1, TILE, TILE, 3)


def classify(ax):
    """Train on the left of each picture, and name a tile from its right."""
    pictures = {
        "brick": color.gray2rgb(data.brick()),
        "cat": data.chelsea(),
        "grass": color.gray2rgb(data.grass()),
        "tissue": data.immunohistochemistry(),
        "gravel": color.gray2rgb(data.gravel()),
        "galaxies": data.hubble_deep_field(),
    }
    train = np.concatenate([tiles_of(picture[:256, :256]) for picture in pictures.values()])
    model = sg.make_image_classifier().fit(train, np.repeat(list(pictures), len(train) // len(pictures)))
    test = [picture[90 : 90 + TILE, 290 : 290 + TILE] for picture in pictures.values()]
    sg.plot.image_grid(test, model.predict(test), n_columns=3, ax=ax)


def find_faces(ax):
    photo = data.astronaut()[10:280, 60:440]
    faces = sg.FaceAligner().detect([photo])
    sg.plot.boxes(photo, faces, ["face"] * len(faces), ax=ax)
    sg.plot.landmarks(photo, faces, ax=ax)


def count(ax):
    coins = data.coins()[15:290]
    sg.plot.boundaries(coins, sg.ObjectSegmenter().predict([coins])[0], ax=ax)


def learn_from_scribbles(ax):
    photo = data.immunohistochemistry()[150:420, 60:440]
    scribbles = Image.new("L", photo.shape[1::-1])
    pen = ImageDraw.Draw(scribbles)
    for value, tint in {1: "red", 2: "blue"}.items():
        for stroke in STROKES[value]:
            pen.line(stroke, value, width=9)
            ax.plot(stroke[::2], stroke[1::2], color=tint, linewidth=3)
    classes = sg.PixelClassifier(unlabeled=0).fit([photo], [scribbles]).predict([photo])[0]
    sg.plot.boundaries(photo, classes, ax=ax)


def find_defects(ax):
    random = np.random.default_rng(0)
    tile = data.brick()[:120, :168] / 255
    parts = [tile * random.uniform(0.9, 1) + random.normal(0, 0.01, tile.shape) for _ in range(31)]
    stained = parts.pop()
    stained[draw.ellipse(62, 95, 5, 9, rotation=0.5)] *= 0.5
    found = sg.DefectDetector().fit(parts).detect([stained])
    sg.plot.boxes(stained, found, ["defect"] * len(found), ax=ax)


def stitch(ax):
    views = [
        [[0.98, -0.12, 75], [0.12, 0.98, 5], [0, 0, 1]],
        [[1, 0, 20], [0, 1, 170], [0, 0, 1]],
        [[0.98, 0.12, 45], [-0.12, 0.98, 350], [0, 0, 1]],
    ]
    shots = [sg.warp_image(data.coffee(), view, (310, 245)) for view in views]
    ax.imshow(sg.stitch_images(shots, fill_value=1).image.clip(0, 1))


def match(ax):
    reference = data.chelsea()[:, 120:335]
    slanted = np.array([[0.85, 0.3, -20], [-0.3, 0.85, 175], [0.0003, -0.0004, 1]])
    view = sg.warp_image(data.chelsea(), slanted, reference.shape, fill_value=None)
    matches = sg.ImageRegistration().fit([reference]).matches([view])
    sg.plot.match_lines(reference, view, matches, max_lines=14, ax=ax)


def find_copies(ax):
    photo = Image.fromarray(data.rocket()[:, 80:560])
    compressed = io.BytesIO()
    photo.resize((180, 160)).save(compressed, "JPEG", quality=20)
    files = {
        "original": photo,
        "grey": photo.convert("L"),
        "mirrored": ImageOps.mirror(photo),
        "cropped": photo.crop((70, 90, 430, 410)),
        "turned": photo.rotate(180),
        "compressed": Image.open(compressed),
        "another": Image.fromarray(data.coffee()),
        "a third": Image.fromarray(data.chelsea()),
    }
    images = list(files.values())
    copies = sg.find_duplicates(images)["image"]
    sg.plot.image_grid([images[i] for i in copies], np.array(list(files))[copies], n_columns=3, ax=ax)


def draw_overview():
    panels = {
        "Classify": classify,
        "Find faces": find_faces,
        "Count and measure": count,
        "Learn from scribbles": learn_from_scribbles,
        "Find defects": find_defects,
        "Align": match,
        "Stitch": stitch,
        "Find copies": find_copies,
    }
    figure, axes = plt.subplots(2, 4, figsize=(12, 5))
    figure.subplots_adjust(left=0.005, right=0.995, bottom=0.005, top=0.93, wspace=0.04, hspace=0.18)
    for (title, draw_panel), ax in zip(panels.items(), axes.flat, strict=True):
        draw_panel(ax)
        ax.set_title(title, size=15, weight="bold")
        ax.set_anchor("N")
        ax.set_axis_off()
    figure.savefig(FOLDER / "overview.jpg", dpi=125, pil_kwargs=JPEG)


def draw_pretrained():
    """Show the three principal components of each photograph's patches as red, green and blue."""
    photos = [data.astronaut()[:342], data.coffee(), data.rocket()]
    figure, axes = plt.subplots(2, 3, figsize=(8, 3.6), layout="constrained")
    for photo, (top, bottom) in zip(photos, axes.T, strict=True):
        patches = load_network().patch_features(photo, grid=(24, 36))
        components = PCA(3, random_state=0).fit_transform(patches.reshape(-1, patches.shape[2]))
        top.imshow(photo)
        bottom.imshow(minmax_scale(components).clip(0, 1).reshape(*patches.shape[:2], 3))
    for ax in axes.flat:
        ax.set_axis_off()
    figure.savefig(FOLDER / "pretrained.jpg", dpi=150, pil_kwargs=JPEG)


if __name__ == "__main__":
    draw_overview()
    draw_pretrained()
