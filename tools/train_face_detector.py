"""Train the face detector that comes with the package: `python -m tools.train_face_detector`.

It reads `face_crops.npz`, `nonface_scenes` and `landmarks`, and nothing else. docs/face_detector.md describes them.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import skimgfund as sg
from benchmarks.harness import data_folder
from skimgfund._core.geometry import fit_matrix, similarity_transform, warp
from skimgfund.detection._face_model import FILE_NAME, save_stages

SIDE = 36
CENTRE = np.full(2, (SIDE - 1) / 2)
# Where the eyes and the corners of the mouth lie in the mean of `face_crops.npz`, as (row, col).
FRAMING = {"left_eye": (12.4, 12.1), "right_eye": (12.4, 22.9), "left_mouth": (23.3, 13.1), "right_mouth": (23.3, 21.9)}
MOST_TILT = 26  # degrees
HELD_OUT = 10  # every tenth row of points.csv, from the first, is kept for measuring
DEGRADED_SHARE = 0.35
MOST_BLUR = 0.9  # pixels
GAMMA_SPREAD = 0.35
LEAST_CONTRAST = 0.4
MOST_GRAIN = 0.04
DARKENED_SHARE = 0.25
DARKENING = (0.4, 0.85)  # the share of the light that the head loses
HEAD_RADII = (18, 13.5)  # pixels
SKETCHED_SHARE = 0.07
SKETCH_SIGMA = 2.0  # pixels
N_BADGES = 28
BADGE_WIDTHS = (20, 64)  # pixels
MOSAIC_SIDE = 3  # photographs
TILE = 124  # pixels
N_MOSAICS = 170


def gray(path):
    with Image.open(path) as image:
        return image.convert("L")


def tilted(image, matrix, degrees):
    """The crop that `matrix` lays over an image, turned about its centre."""
    turn = similarity_transform(1.0, degrees, CENTRE, CENTRE)
    return warp(np.asarray(image)[..., np.newaxis], matrix @ turn, (SIDE, SIDE))[..., 0]


def degraded(pixels, random):
    """Pixels on 0..1 as in a poor print or scan: blurred, with another tone curve, less contrast, and grain."""
    pixels = gaussian_filter(pixels, random.uniform(0, MOST_BLUR)) ** np.exp(random.normal(0, GAMMA_SPREAD))
    contrast = random.uniform(LEAST_CONTRAST, 1)
    grain = gaussian_filter(random.standard_normal(pixels.shape), 0.5) * random.uniform(0, MOST_GRAIN)
    return (contrast * pixels + (1 - contrast) * random.random() + grain).clip(0, 1).astype(np.float32)


def darkened(crop, random):
    """A crop whose head is darker than its surroundings. The data has few dark or backlit faces."""
    rows, cols = np.indices(crop.shape) - CENTRE[:, np.newaxis, np.newaxis]
    head = expit(8 * (1 - np.hypot(rows / HEAD_RADII[0], cols / HEAD_RADII[1])))
    return crop * (1 - head * random.uniform(*DARKENING))


def sketched(pixels):
    """Pixels on 0..1 as in a drawing: dark lines on even paper."""
    pixels = pixels + 0.02  # so that black has a ratio
    return (np.minimum(pixels / gaussian_filter(pixels, SKETCH_SIGMA), 1) ** 2).astype(np.float32)


def varied(crop, random):
    crop = crop.clip(0, 1)
    if random.random() < SKETCHED_SHARE:
        return sketched(crop)
    if random.random() < DARKENED_SHARE:
        crop = darkened(crop, random)
    return degraded(crop, random) if random.random() < DEGRADED_SHARE else crop


def face_crops(folder, points, random):
    """Each face as it is, and mirrored with a tilt. The two stay side by side, and so in one fold."""
    pairs = []
    for crop in np.load(folder / "face_crops.npz")["crops"]:
        tilt = random.uniform(-MOST_TILT, MOST_TILT) / 2  # They show nothing beyond their corners.
        pairs.append((crop / np.float32(255), tilted(crop, np.eye(3), tilt)[:, ::-1]))
    for _, face in points.iterrows():
        image = gray(folder / "landmarks" / face["file"])
        found = np.array([(face[f"{name}_row"], face[f"{name}_col"]) for name in FRAMING])
        matrix = fit_matrix(np.array(list(FRAMING.values())), found, "similarity")
        first, second = random.uniform(MOST_TILT / 3, MOST_TILT, 2) * random.choice([-1, 1], 2)
        pairs.append((tilted(image, matrix, first), tilted(image, matrix, second)[:, ::-1]))
    crops = random.permutation(np.array(pairs)).reshape(-1, SIDE, SIDE)
    return np.array([varied(crop, random) for crop in crops], np.float32)


def badge(scene, size, random):
    """A part of a scene with any brightness and contrast, perhaps inside rims; and the mask of an oval."""
    side = random.uniform(0.05, 0.6) * min(scene.size)
    left, top = random.random(2) * np.subtract(scene.size, side)
    large = (2 * size[0], 2 * size[1])  # drawn larger, for smooth edges
    picture = ImageOps.autocontrast(scene.resize(large, box=(left, top, left + side, top + side)))
    picture = Image.blend(picture, Image.new("L", large, int(random.integers(256))), random.uniform(0, 0.75))
    for share in sorted(random.uniform(0.02, 0.15, random.integers(3)), reverse=True):
        ImageDraw.Draw(picture).ellipse((0, 0, *large), outline=int(random.integers(256)), width=int(share * large[0]))
    mask = Image.new("L", large)
    ImageDraw.Draw(mask).ellipse((0, 0, *large), fill=255)
    return picture.reduce(2), mask.reduce(2)


def with_badges(scene, random):
    """A scene with discs and ovals pasted on. Scenery has few round things, so any would pass for a head."""
    canvas = scene.copy()
    for width in sorted(random.integers(*BADGE_WIDTHS, N_BADGES).tolist(), reverse=True):
        picture, mask = badge(scene, (width, int(width * max(random.uniform(0.7, 1.35), 1))), random)
        canvas.paste(picture, tuple((random.integers(0, scene.size) - width // 2).tolist()), mask)
    return canvas


def scene_variants(path, random):
    """A scene in three forms, which a detector of upright faces sees as different."""
    scene = gray(path)
    negative = np.asarray(ImageOps.invert(ImageOps.mirror(with_badges(scene, random))))
    if random.random() < 3 * SKETCHED_SHARE:  # It is one form of the three.
        negative = sketched(negative / 255)
    turned = degraded(np.rot90(with_badges(scene, random)) / 255, random)  # so that poor quality is no sign of a face
    return [np.asarray(scene), negative, turned]


def no_whole_face(portrait, random):
    """A tile of hair, skin and clothes: a portrait on its side or upside down, or one corner of it."""
    if random.random() < 0.5:
        return np.rot90(portrait.resize((TILE, TILE)), random.integers(1, 4))
    enlarged = np.asarray(portrait.resize((2 * TILE, 2 * TILE)))
    top, left = TILE * random.integers(0, 2, 2)
    return enlarged[top : top + TILE, left : left + TILE]


def mosaic(folder, files, random):
    names = random.choice(files, (MOSAIC_SIDE, MOSAIC_SIDE))
    return np.block([[no_whole_face(gray(folder / "landmarks" / name), random) for name in row] for row in names])


def background_scenes(folder, points, random):
    groups = [scene_variants(path, random) for path in sg.datasets.load_image_folder(folder / "nonface_scenes").data]
    groups += [[mosaic(folder, points["file"], random)] for _ in range(N_MOSAICS)]
    return [scene for index in random.permutation(len(groups)) for scene in groups[index]]


def train():
    folder = data_folder()
    random = np.random.default_rng(0)
    points = pd.read_csv(folder / "landmarks" / "points.csv")
    points = points[points.index % HELD_OUT > 0]
    detector = sg.EigenpatchDetector(n_hidden=96, verbose=True)
    return detector.fit(face_crops(folder, points, random), background=background_scenes(folder, points, random))


if __name__ == "__main__":
    save_stages(train().stages_, Path(sg.detection.__file__).with_name(FILE_NAME))
