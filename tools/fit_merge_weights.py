"""Fit the weights of the perceptual merge cost, on photographs, nuclei and drawn scenes together.

Run `python -m tools.fit_merge_weights`; it takes a few minutes, and rewrites the numbers in
`skimgfund/segmentation/_split_merge/perceptual_weights.py`. Of the real sets it sees only the images at even positions,
so the others can measure the result. The search starts from the present weights, and tries a step up and down in each.
"""

import re
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from PIL import Image

from benchmarks.segmentation import bsds, nuclei
from skimgfund._core.threads import run_tasks, thread_count
from skimgfund.segmentation._scenes.evidence import Evidence, gather_evidence, weigh_boundaries
from skimgfund.segmentation._scenes.steps import enlarged
from skimgfund.segmentation._scenes.superpixels import adaptive_split, superpixels
from skimgfund.segmentation._scenes.working_copy import working_copy
from skimgfund.segmentation._split_merge import perceptual_weights as _weights
from skimgfund.segmentation._split_merge.criteria import PERCEPTUAL, SLIVERS
from skimgfund.segmentation._split_merge.merging import merge
from skimgfund.segmentation._split_merge.perceptual_weights import WEIGHTS, Weights
from tools import drawn_scenes

STEPS = (0.45, 0.25)  # of each sweep: in the logarithm of a weight, or in a large power itself
LEAST_GAIN = 0.001  # A smaller one is chance.
THRESHOLD_JITTER = 0.15  # A result should not hang on where exactly merging stops.
# What each kind of image counts for in the objective.
KINDS = {"photographs": 1.2, "nuclei": 0.1, "objects": 0.14, "textures": 0.1}

CROPS = [
    np.s_[:, :], np.s_[::-1, ::-1], np.s_[9:, :14:-1], np.s_[:12:-1, 21:], np.s_[3:, ::-1],
    np.s_[::-1, 4:], np.s_[2:-2, :-5], np.s_[:-6, 2:], np.s_[:270, :270], np.s_[-270:, -270:],
]  # fmt: skip

# The value of each term, or of its inverse if it divides, near the threshold. Changing a power by itself would change
# the cost by orders of magnitude, so the search holds the cost at these values and lets the gain follow.
TYPICAL = {
    "scene": {
        "contrast": 0.2, "difference": 0.8, "size": 0.02, "larger_size": 0.17, "thickness": 0.75,
        "clutter": 1 / 0.25, "contact": 1 / 3, "colorfulness": 1 / 8,
    },
    "object": {
        "contrast": 0.12, "color_gap": 0.1, "thickness": 0.55, "larger_size": 0.6,
        "ground_clutter": 1 / 0.02, "colorfulness": 1 / 1.3,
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
    for part in CROPS:
        yield prepare(image[part], [truth[part] for truth in truths])
    picture = Image.fromarray(image[:320, :320])
    yield prepare(np.array(Image.fromarray(image).convert("L")), truths)
    yield prepare(np.array(picture.reduce(4)), [truth[2:320:4, 2:320:4] for truth in truths])


def training_set(random):
    """For each kind of image, a list of samples. Those of photographs stand twice, to get two thresholds."""
    sides = [48, 96, 256, 256, 256, 320] * 8
    drawn = {
        "objects": [drawn_scenes.objects(random, side) for side in sides],
        "textures": [drawn_scenes.textures(random, max(side, 128)) for side in sides * 2],
    }
    drawn["objects"] += [drawn_scenes.blank(random, side) for side in sides[:12]]
    return {
        "photographs": 2 * [view for image, truths in list(bsds())[::2] for view in views(image, truths)],
        "nuclei": [prepare(image[part], [truth[part]]) for image, truth in list(nuclei())[::2] for part in CROPS[:3]],
        **{kind: [prepare(image, [truth]) for image, truth in pairs] for kind, pairs in drawn.items()},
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
    """Covering + Rand index - variation of information / 3, averaged over the references."""
    n_references = len(starts) - 1
    found = table.sum(axis=1) / n_references
    true = table.sum(axis=0)
    covering = true @ (table / (found[:, np.newaxis] + true - table)).max(axis=0) / n_references
    rand = 1 - found @ found + (2 * np.square(table).sum() - true @ true) / n_references
    region, true_region = np.nonzero(table)
    shared = table[region, true_region]
    variation = -shared @ np.log2(shared**2 / (found[region] * true[true_region])) / n_references
    return covering + rand - variation / 3


def object_agreement(table):
    """Object F1, softened around an IoU of 0.5, plus the background's own IoU."""
    true = table.sum(axis=0)
    best = (table / (table.sum(axis=1, keepdims=True) + true - table)).max(axis=0)
    n_matches = np.clip((best[1:] - 0.35) / 0.3, 0, 1).sum()
    n_found = len(table) - (true[0] > 0)
    n_objects = np.count_nonzero(true[1:]) + n_found
    return (2 * n_matches / n_objects if n_objects else 1) + best[0]


def agreement(kind, sample, weights, threshold):
    graph = deepcopy(sample.evidence.graph)
    traits = sample.evidence.traits
    weigh_boundaries(sample.evidence._replace(graph=graph), weights)
    merge(graph, PERCEPTUAL, threshold=threshold, traits=traits, weights=weights)
    table = contingency(merge(graph, SLIVERS, traits=traits), sample.overlaps)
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


def mean_agreements(trials, weights):
    """The mean agreement on each kind of image. A trial is a kind, a sample and a threshold."""

    def run(number):
        kind, sample, threshold = trials[number]
        return agreement(kind, sample, weights, threshold)

    agreements = np.array(run_tasks(run, len(trials), thread_count(-1)))
    kinds = np.array([kind for kind, _, _ in trials])
    return {kind: agreements[kinds == kind].mean() for kind in KINDS}


def objective(trials, vector):
    return sum(KINDS[kind] * mean for kind, mean in mean_agreements(trials, to_weights(vector)).items())


def sweep(trials, vector, step):
    """Move each weight in turn, if that clearly helps."""
    groups = WEIGHTS._asdict().items()
    is_power = [group in TYPICAL and name != "gain" for group, numbers in groups for name in numbers._fields]
    best = objective(trials, vector)
    for move in np.diag(step / np.where(is_power, np.maximum(np.exp(vector), 1), 1)):
        for moved in (vector + move, vector - move):
            value = objective(trials, moved)
            if value > best + LEAST_GAIN:
                vector = moved
                best = value
                break
    return vector


def write(weights):
    """Put the numbers into `perceptual_weights.py`, where they stand in the same order."""
    path = Path(_weights.__file__)
    values = (float(f"{value:.3g}") for numbers in weights for value in numbers)
    path.write_text(re.sub(r"(?<=: float = )\S+", lambda _: repr(next(values)), path.read_text()))


def main():
    random = np.random.default_rng(0)
    trials = [
        (kind, sample, np.exp(random.normal(0, THRESHOLD_JITTER)))
        for kind, samples in training_set(random).items()
        for sample in samples
    ]
    vector = to_vector(WEIGHTS)
    for step in STEPS:
        vector = sweep(trials, vector, step)
        means = mean_agreements(trials, to_weights(vector))
        print(", ".join(f"{kind} {mean:.3f}" for kind, mean in means.items()), flush=True)
    write(to_weights(vector))


if __name__ == "__main__":
    main()
