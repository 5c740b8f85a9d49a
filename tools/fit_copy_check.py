"""Fit the network with which `find_duplicates` tells an edit from a second photograph.

    python -m tools.fit_copy_check

Copies are made by editing photographs of `wang`, some of `orl`, `holidays` and `defects`, and drawn pages. Second
photographs are the closest pairs among the first 20 people of `orl`, the first 340 of `holidays` and 50 bottles, and
imitations with their own noise and a small movement. Nothing of `bsds` is used, nor the rest of those sets.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy import ndimage
from sklearn.neural_network import MLPClassifier

from benchmarks.copies import RETOUCHES, captioned, compressed, lit_invoice, with_noise
from benchmarks.harness import data_folder
from skimgfund._core.collection import single_image
from skimgfund._core.geometry import center_of, resizing_matrix, similarity_transform, warp
from skimgfund.retrieval._copies.candidates import find_candidates
from skimgfund.retrieval._copies.check import compare, make_picture
from skimgfund.retrieval._copies.files import Document
from skimgfund.retrieval._copies.sketch import make_sketch

OUTPUT = Path(__file__).parents[1] / "skimgfund" / "retrieval" / "copy_check.npz"
N_COPIES = 8  # of each photograph
N_PAGES = 14
N_IMITATIONS = 3
N_VARIANTS = 8  # of each close pair
CLOSE = 0.13  # the mismatch of a pair that is worth varying
LOOSELY = 5  # the tolerance with which close pairs are looked for
N_NETWORKS = 5
N_UNITS = 12
WEIGHT_DECAY = 0.3
LEAST_ODDS = 1.0  # as a logarithm; a wrong group costs more than a missed copy


def listed(pattern):
    return sorted(data_folder().glob(pattern))


def opened(path):
    with Image.open(path) as image:
        return image.convert("RGB")


def picture(image):
    return make_picture(single_image(image, "relative"))


def resized(image, scale, interpolation=Image.Resampling.BICUBIC):
    return image.resize((round(image.width * scale), round(image.height * scale)), interpolation)


def retouched(image, random):
    edits = [
        *RETOUCHES.values(),
        captioned,
        lambda image, _: image.convert("L").convert("RGB"),
        lambda image, random: with_noise(image, random.uniform(1, 6), random),
        lambda image, random: ImageEnhance.Brightness(image).enhance(random.uniform(0.6, 1.5)),
        lambda image, random: ImageEnhance.Sharpness(image).enhance(random.uniform(1.5, 4)),
        lambda image, random: image.filter(ImageFilter.UnsharpMask(random.uniform(1, 3))),
        lambda image, random: image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.2))),
    ]
    return edits[random.integers(len(edits))](image, random)


def saved(image, random):
    """As a JPEG or WebP file, of any size from that of a large thumbnail up."""
    if random.random() < 0.5:
        scale = min(80 / min(image.size), 1) ** random.random()
        image = resized(image, scale, random.choice([Image.Resampling.LANCZOS, Image.Resampling.BOX, 2, 3]))
    if random.random() < 0.1:
        file = io.BytesIO()
        image.save(file, "WEBP", quality=75, method=0)
        return opened(file)
    return compressed(image, int(random.choice([30, 40, 40, 60, 75, 90, 90, 95])))


def edited(image, random):
    """Return a copy, and the matrix that leads to it."""
    matrix = np.eye(3)
    if random.random() < 0.5:
        image = retouched(image, random)
    elif random.random() < 0.4:
        shape = image.size[::-1]
        part = tuple(round(side * 0.7) for side in shape)
        to_source = similarity_transform(1, random.uniform(-20, 20), center_of(part), center_of(shape))
        image = Image.fromarray(
            np.rint(255 * warp(np.array(image), to_source, part, "bicubic").clip(0, 1)).astype("u1")
        )
        matrix = resizing_matrix(part, (1, 1)) @ np.linalg.inv(to_source) @ resizing_matrix((1, 1), shape)
    return saved(image, random), matrix


def imitated(image, random):
    """Return two exposures, between which some parts of the scene have moved by a fraction of a pixel."""
    gray = np.asarray(image.convert("L"), float)
    coarse = random.normal(size=(2, *random.integers(3, 9, 2))) ** 3
    shifts = np.array([ndimage.zoom(each, np.divide(gray.shape, each.shape), order=1) for each in coarse])
    shifts *= random.uniform(0.08, 0.3) / shifts.std()
    moved = ndimage.map_coordinates(gray, np.indices(gray.shape) + shifts, mode="nearest")
    noise = random.uniform(0.7, 2.5)
    pair = [Image.fromarray(random.normal(each, noise).round().clip(0, 255).astype("u1")) for each in (gray, moved)]
    return pair if random.random() < 0.5 else [compressed(each, 88) for each in pair]


def examples(random):
    """Yield the comparisons of pairs, each with whether it is a copy."""
    faces = listed("orl/*/*")[:200]
    holidays = listed("holidays/*")[:340]
    bottles = listed("defects/bottle/train/*")[:50]
    for path in listed("wang/*.jpg")[::14] + faces[::8] + holidays[::25] + bottles[::17]:
        image = opened(path)
        original = picture(image)
        for _ in range(N_COPIES):
            copy, matrix = edited(image, random)
            yield compare(original, picture(copy), matrix), True
        small = resized(image, min(random.uniform(100, 220) / min(image.size), 1))
        for _ in range(N_IMITATIONS):
            yield compare(*map(picture, imitated(small, random)), np.eye(3)), False
    # Small print beats against the pixels when it is resized, which looks like a movement.
    for number in range(N_PAGES):
        page = lit_invoice(number, random, random.uniform(0, 0.8), random.uniform(0, 10), int(random.integers(12, 22)))
        for _ in range(N_COPIES // 2):
            copy = compressed(resized(page, random.uniform(0.3, 0.9), random.choice([2, 3, 4])), 90)
            yield compare(picture(page), picture(copy), np.eye(3)), True
    for paths in (faces, holidays, bottles):
        pages = ([single_image(path, "relative")] for path in paths)
        sketches = [make_sketch(Document(each, each)) for each in pages]
        for first, second, matrix in find_candidates(dict(enumerate(sketches)), LOOSELY, 1):
            original = picture(paths[first])
            found = compare(original, picture(paths[second]), matrix)
            yield found, False
            for number in range(N_VARIANTS if found and found.measures.residue.mismatch < CLOSE else 0):
                other = opened(paths[second])
                variant = compressed(retouched(other, random) if number % 2 else other, int(random.integers(80, 100)))
                yield compare(original, picture(variant), matrix), False
                yield found, False


def fit(residues, labels):
    features = np.array([residue.features() for residue in residues], float)
    mean = features.mean(axis=0)
    models = [
        MLPClassifier((N_UNITS,), solver="lbfgs", alpha=WEIGHT_DECAY, max_iter=3000, random_state=seed)
        for seed in range(N_NETWORKS)
    ]
    for model in models:
        model.fit(features - mean, labels)
    # Their mean is one wider network, and depends less on where each fit began.
    weights = np.hstack([model.coefs_[0] for model in models])
    biases = np.hstack([model.intercepts_[0] for model in models])
    output_weights = np.vstack([model.coefs_[1] for model in models]) / N_NETWORKS
    offset = np.mean([model.intercepts_[1] for model in models])
    # A last unit that is always 1 carries the output's offset.
    arrays = {
        "weights": np.vstack([weights.T, np.zeros(len(mean))]),
        "biases": np.append(biases - mean @ weights, 1),
        "output_weights": np.append(output_weights, offset - LEAST_ODDS),
    }
    np.savez(OUTPUT, **{name: values.astype(np.float32) for name, values in arrays.items()})


if __name__ == "__main__":
    pairs = [(found.measures.residue, label) for found, label in examples(np.random.default_rng(0)) if found]
    fit(*zip(*pairs, strict=True))
    print(f"Wrote {OUTPUT}, from {len(pairs)} pairs.")
