"""Fit the weights of the perceptual merge cost, on photographs, nuclei and drawn scenes together.

Run `python -m tools.fit_merge_weights`; it takes a few minutes, and rewrites the numbers in
`skimgfund/segmentation/_weights.py`. Of the real sets it sees only the images at even positions, so the others can
measure the result. An evolution strategy searches the logarithms of the weights, starting from the present ones.
"""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from PIL import Image

from benchmarks.segmentation import bsds, nuclei
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.segmentation import _weights
from skimgfund.segmentation._criteria import CLEANUP, PERCEPTUAL
from skimgfund.segmentation._evidence import Evidence, gather_evidence, weigh_boundaries
from skimgfund.segmentation._finishing import enlarged
from skimgfund.segmentation._merging import merge
from skimgfund.segmentation._superpixels import adaptive_split, superpixels
from skimgfund.segmentation._weights import WEIGHTS, Weights
from skimgfund.segmentation._working_copy import working_copy
from tools import drawn_scenes

N_GENERATIONS = 60
POPULATION = 40
STEP = 0.2  # the spread of the trials: in a power itself, or in the logarithm of a small power or any other weight
FIRST_RATE = 0.5  # how far a generation moves, in steps; it falls to 0, since the objective is noisy
PULL = 0.00003  # towards the starting weights, for each squared step away from them
THRESHOLD_JITTER = 0.15  # A result should not hang on where exactly merging stops.
# Each kind of image: its weight in the objective, and how many a generation sees.
KINDS = {
    "photographs": (1.0, 25),
    "nuclei": (0.12, 5),
    "objects": (0.14, 6),
    "textures": (0.1, 6),
    "compartments": (0.06, 3),
    "tissue": (0.08, 3),
}

# The value of each term, or of its inverse if it divides, near the threshold. Changing a power by itself would change
# the cost by orders of magnitude, so the search holds the cost at these values and lets the gain follow.
TYPICAL = {
    "scene": {
        "contrast": 0.2, "difference": 0.8, "size": 0.02, "thickness": 0.75,
        "clutter": 1 / 0.25, "contact": 1 / 3, "colorfulness": 1 / 8,
    },
    "object": {
        "contrast": 0.12, "color_gap": 0.1, "prominence": 1, "enclosure": 0.8, "thickness": 0.55, "larger_size": 0.6,
        "ground_clutter": 1 / 0.02, "ground_spread": 1 / 0.04, "colorfulness": 1 / 1.3,
    },
    "wall": {
        "wall_height": 0.1, "cell_size": 0.5, "thickness": 0.7,
        "cell_clutter": 1 / 0.1, "enclosure": 1 / 0.25, "colorfulness": 1 / 1.1,
    },
}  # fmt: skip


class Sample(NamedTuple):
    """An image's superpixel graph, and the share of the image that each superpixel has in each true region."""

    evidence: Evidence
    overlaps: np.ndarray  # The columns of all references stand side by side.
    starts: np.ndarray  # the first column of each reference, and the end


def prepare(image, truths):
    copy = working_copy(np.ascontiguousarray(np.atleast_3d(image)))
    labels, count = superpixels(copy, adaptive_split(copy, image.shape[:2], None), image.shape[:2], 1, True)
    evidence = gather_evidence(copy, labels, count)
    labels = enlarged(labels, image.shape)
    tables = []
    for truth in truths:
        width = int(truth.max()) + 1
        tables.append(np.bincount((labels * width + truth).ravel(), minlength=count * width).reshape(count, width))
    starts = np.cumsum([0] + [table.shape[1] for table in tables])
    return Sample(evidence, np.hstack(tables) / labels.size, starts)


def views(image, truths):
    """Mirrored, cropped, grey and small copies of a photograph, whose quadtrees differ from the original's."""
    for part in (np.s_[:, :], np.s_[::-1, ::-1], np.s_[9:, :14:-1], np.s_[:12:-1, 21:]):
        yield prepare(image[part], [truth[part] for truth in truths])
    picture = Image.fromarray(image[:320, :320])
    yield prepare(np.array(Image.fromarray(image).convert("L")), truths)
    for part in (np.s_[:270, :270], np.s_[-270:, -270:]):
        yield prepare(image[part], [truth[part] for truth in truths])
    yield prepare(np.array(picture.reduce(4)), [truth[2:320:4, 2:320:4] for truth in truths])


def training_set(random):
    """For each kind of image, a list with the views of each image."""
    sides = [48, 96, 256, 256, 256, 320] * 8
    drawn = {
        "objects": [drawn_scenes.objects(random, side) for side in sides],
        "textures": [drawn_scenes.textures(random, max(side, 128)) for side in sides * 2],
        "compartments": [drawn_scenes.compartments(random, side) for side in sides],
        "tissue": [drawn_scenes.tissue(random, side, (26, 52)) for side in sides],
    }
    drawn["objects"] += [drawn_scenes.blank(random, side) for side in sides[:12]]
    return {
        "photographs": [list(views(image, truths)) for image, truths in list(bsds())[::2]],
        "nuclei": [[prepare(image, [truth])] for image, truth in list(nuclei())[::2]],
        **{kind: [[prepare(image, [truth])] for image, truth in pairs] for kind, pairs in drawn.items()},
    }


@numba.njit
def contingency(owners, overlaps):
    """The share of the image that each region has in each true region."""
    regions = np.unique(owners)
    table = np.zeros((len(regions), overlaps.shape[1]))
    for superpixel, region in enumerate(np.searchsorted(regions, owners)):
        table[region] += overlaps[superpixel]
    return table


def scene_agreement(table, starts):
    """Covering + Rand index - variation of information / 4, averaged over the references."""
    n_references = len(starts) - 1
    found = table.sum(axis=1) / n_references
    true = table.sum(axis=0)
    covering = true @ (table / (found[:, np.newaxis] + true - table)).max(axis=0) / n_references
    rand = 1 - found @ found + (2 * np.square(table).sum() - true @ true) / n_references
    region, true_region = np.nonzero(table)
    shared = table[region, true_region]
    variation = -shared @ np.log2(shared**2 / (found[region] * true[true_region])) / n_references
    return covering + rand - variation / 4


def object_agreement(table):
    """Object F1, softened around an IoU of 0.5, plus the background's own IoU."""
    true = table.sum(axis=0)
    best = (table / (table.sum(axis=1, keepdims=True) + true - table)).max(axis=0)
    n_matches = np.clip((best[1:] - 0.35) / 0.3, 0, 1).sum()
    n_found = len(table) - (true[0] > 0)
    n_objects = np.count_nonzero(true[1:]) + n_found
    return (2 * n_matches / n_objects if n_objects else 1) + best[0]


def agreement(kind, sample, weights, threshold=1.0):
    graph = sample.evidence.graph.copy()
    traits = sample.evidence.traits
    weigh_boundaries(sample.evidence._replace(graph=graph), weights)
    merge(graph, PERCEPTUAL, threshold=threshold, traits=traits, weights=weights)
    table = contingency(merge(graph, CLEANUP, traits=traits), sample.overlaps)
    if kind == "photographs":
        return scene_agreement(table, sample.starts)
    return object_agreement(table)


def typical_product(group, powers):
    return np.prod([value ** getattr(powers, term) for term, value in TYPICAL[group].items()])


def to_vector(weights):
    values = []
    for group, numbers in weights._asdict().items():
        if group in TYPICAL:
            numbers = numbers._replace(gain=numbers.gain * typical_product(group, numbers))
        values.extend(numbers)
    return np.log(values)


def to_weights(vector):
    values = iter(np.exp(vector).tolist())
    groups = {}
    for group, template in WEIGHTS._asdict().items():
        numbers = template._make(next(values) for _ in template)
        if group in TYPICAL:
            numbers = numbers._replace(gain=float(numbers.gain / typical_product(group, numbers)))
        groups[group] = numbers
    return Weights(**groups)


def report(images, weights):
    means = {
        kind: np.mean([agreement(kind, view, weights) for views in images[kind] for view in views]) for kind in KINDS
    }
    print(", ".join(f"{kind} {mean:.3f}" for kind, mean in means.items()), flush=True)


def draw_batch(images, random):
    """The kind, the sample, the threshold and the weight in the objective of each image that a generation sees."""
    for kind, (weight, count) in KINDS.items():
        for number in random.choice(len(images[kind]), count, replace=False):
            sample = images[kind][number][random.integers(len(images[kind][number]))]
            yield kind, sample, np.exp(random.normal(0, THRESHOLD_JITTER)), weight / count


def trial_fitness(batch, trials, number):
    weights = to_weights(trials[number])
    return sum(share * agreement(kind, sample, weights, stop) for kind, sample, stop, share in batch)


def fit(images, weights, random):
    start = to_vector(weights)
    groups = weights._asdict().items()
    is_power = [group in TYPICAL and name != "gain" for group, numbers in groups for name in numbers._fields]
    steps = STEP / np.where(is_power, np.maximum(np.exp(start), 1), 1)
    vector = start
    for generation in range(N_GENERATIONS):
        if generation % 10 == 0:
            report(images, to_weights(vector))
        batch = list(draw_batch(images, random))
        moves = random.standard_normal((POPULATION // 2, len(start))) * steps
        trials = vector + np.concatenate([moves, -moves])
        fitness = -PULL * np.square((trials - start) / steps).sum(axis=1)
        fitness += run_tasks(partial(trial_fitness, batch, trials), len(trials), thread_count(-1))
        # Each move counts by how much better it did than its opposite.
        gains = np.subtract(*fitness.reshape(2, -1))
        rate = FIRST_RATE * (1 - generation / N_GENERATIONS)
        vector = vector + rate * (gains / gains.std()) @ moves / len(moves)
    return to_weights(vector)


def write(weights):
    """Put the numbers into `_weights.py`, where they stand in the same order."""
    path = Path(_weights.__file__)
    values = (float(f"{value:.3g}") for numbers in weights for value in numbers)
    path.write_text(re.sub(r"(?<=: float = )\S+", lambda _: repr(next(values)), path.read_text()))


def main():
    random = np.random.default_rng(0)
    images = training_set(random)
    weights = fit(images, WEIGHTS, random)
    report(images, weights)
    write(weights)


if __name__ == "__main__":
    main()
