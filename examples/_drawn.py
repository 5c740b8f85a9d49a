"""Images for the examples to run on when they are given none, and a place for their pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.datasets import load_sample_image

NAMES = [f"person {letter}" for letter in "ABCDEFGHIJKL"]


def output(name):
    Path("output").mkdir(exist_ok=True)
    print("Writing", Path("output") / name)
    return Path("output") / name


def _finish(canvas, random):
    pixels = np.asarray(canvas.reduce(3), float)
    return (pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)


def _wall(random, shape, n_lines):
    clouds = ndimage.gaussian_filter(random.standard_normal(shape), 6)
    canvas = Image.fromarray((140 + 20 * clouds / clouds.std()).clip(0, 255).astype(np.uint8))
    canvas = canvas.resize((3 * shape[1], 3 * shape[0]))
    for _ in range(n_lines):
        ImageDraw.Draw(canvas).line((random.random(4) * np.tile(canvas.size, 2)).tolist(), int(random.integers(256)), 7)
    return canvas


def _draw_face(pen, box, person, random):
    """A cartoon whose proportions belong to the person, and change a little from one picture to the next."""
    a, b, c, d, e, f, g, h = np.random.default_rng(person).uniform(-1, 1, 8) + random.normal(0, 0.08, 8)

    def part(row, col, half_height, half_width, shade):
        top, left, size = 3 * box[0] + 3 * box[2] * row, 3 * box[1] + 3 * box[3] * col, 3 * np.array(box[2:])
        reach = size * (half_height, half_width)
        pen.ellipse([left - reach[1], top - reach[0], left + reach[1], top + reach[0]], int(shade))

    part(0.42, 0.5, 0.4, 0.45, 50 + 30 * a)
    part(0.57 + 0.03 * b, 0.5, 0.39 - 0.03 * b, 0.37 + 0.04 * c, 200 + 10 * random.standard_normal())
    for col in (0.34 - 0.04 * d, 0.66 + 0.04 * d):
        part(0.39 + 0.04 * e + 0.015 * f, col, 0.015, 0.08, 70)
        part(0.49 + 0.04 * e, col, 0.035, 0.055 + 0.02 * a, 40)
    part(0.63 + 0.02 * g, 0.5, 0.06, 0.04 + 0.02 * f, 150)
    part(0.8 + 0.04 * g, 0.5, 0.025 + 0.01 * random.random(), 0.13 + 0.06 * h, 90)


def _draw_sign(pen, box, _, random):
    top, left, height, width = 3 * np.array(box)
    corners = [
        left + 0.5 * width,
        top + 0.06 * height,
        left + 0.96 * width,
        top + 0.92 * height,
        left + 0.04 * width,
        top + 0.92 * height,
    ]
    pen.polygon(corners, int(random.integers(200, 256)), int(random.integers(70)), int(0.08 * width))
    pen.line([left + 0.5 * width, top + 0.4 * height, left + 0.5 * width, top + 0.75 * height], 20, int(0.08 * width))


def scene(seed, boxes=(), people=None, shape=(200, 300)):
    """A grey wall with a face of each of `people` in the boxes, or else with a warning sign in each."""
    random = np.random.default_rng(seed)
    canvas = _wall(random, shape, shape[0] * shape[1] // 5000)
    for number, box in enumerate(boxes):
        (_draw_sign if people is None else _draw_face)(ImageDraw.Draw(canvas), box, people and people[number], random)
    return _finish(canvas, random)


def faces(each=6):
    """Crops of 60 x 50 pixels, and who each is."""
    people = np.arange(len(NAMES)).repeat(each)
    return np.array(
        [scene(seed, [(0, 0, 60, 50)], [person], (60, 50)) for seed, person in enumerate(people)]
    ), np.array(NAMES)[people]


def photo_tiles():
    """Overlapping squares of scikit-learn's two sample photographs."""
    photos = load_sample_image("china.jpg"), load_sample_image("flower.jpg")
    return [
        photo[row : row + 128, col : col + 128]
        for photo in photos
        for row in range(0, 300, 58)
        for col in range(0, 512, 63)
    ]
