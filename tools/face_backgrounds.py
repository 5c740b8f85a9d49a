"""Scenes without an upright face, in which the face detector looks for its mistakes. Each drawing of one differs."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import skimgfund as sg
from tools.face_views import GAMMA_SPREAD, SKETCHED_SHARE, blurred, sketched, with_grain

WITHOUT_FACES = ("nonface_scenes", "classes/scenes", "classes/flowers")
WITH_PEOPLE = ("holidays", "annotated/pedestrians")  # These are turned over, which leaves clothes, limbs and hair.
ZOOMS = (0.7, 1.4)
BADGED_SHARE = 0.25
INVERTED_SHARE = 0.15
DEGRADED_SHARE = 0.3  # so that poor quality is no sign of a face
PIXELS_PER_BADGE = 5000
BADGE_WIDTHS = (20, 64)  # pixels
MOSAIC_SIDE = 3  # photographs
TILE = 124  # pixels
PORTRAITS_PER_MOSAIC = 10


def gray(path):
    with Image.open(path) as image:
        return image.convert("L")


def badge(scene, size, random):
    """A part of a scene with any brightness and contrast, perhaps inside rims; and the mask of an oval or a square."""
    side = random.uniform(0.05, 0.6) * min(scene.size)
    left, top = random.random(2) * np.subtract(scene.size, side)
    large = (2 * size[0], 2 * size[1])  # drawn larger, for smooth edges
    picture = ImageOps.autocontrast(scene.resize(large, box=(left, top, left + side, top + side)))
    picture = Image.blend(picture, Image.new("L", large, int(random.integers(256))), random.uniform(0, 0.75))
    for share in sorted(random.uniform(0.02, 0.15, random.integers(3)), reverse=True):
        ImageDraw.Draw(picture).ellipse((0, 0, *large), outline=int(random.integers(256)), width=int(share * large[0]))
    mask = Image.new("L", large, 255 if random.random() < 0.15 else 0)
    ImageDraw.Draw(mask).ellipse((0, 0, *large), fill=255)
    return picture.reduce(2), mask.reduce(2)


def with_badges(scene, random):
    """A scene with discs and ovals pasted on. Scenery has few round things, so any would pass for a head."""
    canvas = scene.copy()
    widths = random.integers(*BADGE_WIDTHS, scene.width * scene.height // PIXELS_PER_BADGE)
    for width in sorted(widths.tolist(), reverse=True):
        picture, mask = badge(scene, (width, int(width * max(random.uniform(0.7, 1.35), 1))), random)
        canvas.paste(picture, tuple((random.integers(0, scene.size) - width // 2).tolist()), mask)
    return canvas


def no_whole_face(portrait, random):
    """A tile of hair, skin and clothes: a portrait on its side or upside down, or one corner of it."""
    if random.random() < 0.5:
        return np.rot90(portrait.resize((TILE, TILE)), random.integers(1, 4))
    top, left = TILE * random.integers(0, 2, 2)
    return np.asarray(portrait.resize((2 * TILE, 2 * TILE)))[top : top + TILE, left : left + TILE]


def mosaic(portraits, random):
    chosen = random.integers(len(portraits), size=(MOSAIC_SIDE, MOSAIC_SIDE))
    return Image.fromarray(np.block([[no_whole_face(portraits[index], random) for index in row] for row in chosen]))


def varied(scene, random):
    """Return a scene as float32 pixels, at another size and in another tone."""
    size = np.multiply(scene.size, random.uniform(*ZOOMS)).astype(int)
    scene = scene.resize(size.tolist(), Image.Resampling.BILINEAR)
    if random.random() < BADGED_SHARE:
        scene = with_badges(scene, random)
    if random.random() < INVERTED_SHARE:
        scene = ImageOps.invert(scene)
    pixels = np.asarray(scene) / np.float32(255)
    if random.random() < SKETCHED_SHARE:
        pixels = sketched(pixels)
    if random.random() < DEGRADED_SHARE:
        pixels = with_grain(blurred(pixels, random.uniform(0.3, 2)) ** random.lognormal(0, GAMMA_SPREAD), random)
    return np.atleast_3d(pixels[:, ::-1] if random.random() < 0.5 else pixels).copy()


def backgrounds(folder, portrait_files):
    """Return (picture, the quarter turns at which it shows no upright face) for each scene, and the portraits."""
    turns_of = dict.fromkeys(WITHOUT_FACES, (0, 0, 0, 1, 2, 3)) | dict.fromkeys(WITH_PEOPLE, (2,))
    scenes = [
        (gray(path), turns)
        for name, turns in turns_of.items()
        for path in sg.datasets.load_image_folder(folder / name).data
    ]
    return scenes, [gray(folder / "landmarks" / name) for name in portrait_files]


def drawn_scenes(scenes, portraits, random):
    """Yield each scene once, and then mosaics of the portraits."""
    for picture, turns in scenes:
        yield varied(picture.rotate(90 * random.choice(turns), expand=True), random)
    for _ in range(len(portraits) // PORTRAITS_PER_MOSAIC):
        yield varied(mosaic(portraits, random), random)
