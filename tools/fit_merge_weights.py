"""Fit the weights of the perceptual merge criterion, on the BSDS images at even positions and on drawn scenes.

Run `python -m tools.fit_merge_weights` and copy what it prints into `skimgfund/segmentation/_weights.py`.
An evolution strategy searches the logarithms of the weights, and is held near round starting values.
"""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from scipy import ndimage

from benchmarks.segmentation import bsds
from skimgfund.segmentation._criteria import PERCEPTUAL
from skimgfund.segmentation._finishing import to_full_size
from skimgfund.segmentation._graph import Graph
from skimgfund.segmentation._merging import merge
from skimgfund.segmentation._perceptual import Appearance
from skimgfund.segmentation._quadtree import split
from skimgfund.segmentation._weights import WEIGHTS

START = np.log([1, 2, 0.3, 0.3, 1, 1, 3, 6, 10, 0.02, 0.3, 1, 0.4, 0.7, 0.05, 0.7, 1, 0.02, 0.7, 0.2, 0.03, 0.5, 1])
STEPS = np.array([0.25 if name.endswith("power") else 0.6 for name in WEIGHTS])
GENERATIONS, POPULATION, PULL = 60, 30, 0.0003
STOPS = np.geomspace(1e-4, 10, 36)


def prepare(image, truths):
    """The superpixel graph, the function that adapts weights to it, and its overlaps with each annotator's regions."""
    seen = Appearance(np.ascontiguousarray(image), 1)
    labels, graph = seen.superpixel_graph(split(image.shape, seen.min_size, seen.must_split), 1, True)
    count = len(graph.moments)
    labels, _ = to_full_size(seen, labels, np.arange(count, dtype=np.int32), False)
    tables = [np.zeros((count, truth.max() + 1)) for truth in truths]
    for table, truth in zip(tables, truths, strict=True):
        np.add.at(table, (labels, truth), 1 / labels.size)
    starts = np.cumsum([0] + [table.shape[1] for table in tables])
    return graph, seen.weights, np.hstack(tables), starts


@numba.njit(nogil=True)
def agreement(owners, overlaps, starts):
    """Covering + Rand index - variation of information / 4, averaged over the annotators."""
    regions = np.unique(owners)
    joint = np.zeros((len(regions), overlaps.shape[1]))
    for superpixel, region in enumerate(np.searchsorted(regions, owners)):
        joint[region] += overlaps[superpixel]
    found, true, total = joint[:, : starts[1]].sum(axis=1), joint.sum(axis=0), 0.0
    for j in np.flatnonzero(true):
        best = 0.0
        for i in np.flatnonzero(joint[:, j]):
            shared = joint[i, j]
            best = max(best, shared / (found[i] + true[j] - shared))
            total += 2 * shared**2 + shared * np.log2(shared**2 / (found[i] * true[j])) / 4
        total += true[j] * best - true[j] ** 2
    return total / (len(starts) - 1) + 1 - (found**2).sum()


def scores_by_stop(logs, sample, stops):
    graph, weights_for, overlaps, starts = sample
    graph, weights = Graph(*map(np.copy, graph)), weights_for(np.exp(logs))
    return [agreement(merge(graph, PERCEPTUAL, 3, threshold=stop, weights=weights), overlaps, starts) for stop in stops]


def best_stop(logs, samples, stops):
    """The best threshold and its score, smoothed over neighbouring thresholds so that luck counts for less."""
    curve = np.convolve(
        np.mean([scores_by_stop(logs, sample, stops) for sample in samples], axis=0), [0.25, 0.5, 0.25], "valid"
    )
    return stops[1 + curve.argmax()], curve.max()


def views(image, truths):
    """Mirrored, cropped and grey copies, whose quadtrees differ from the original's."""
    for rows, cols in (np.s_[:, :], np.s_[::-1, ::-1], np.s_[9:, :14:-1], np.s_[:12:-1, 21:]):
        yield prepare(image[rows, cols], [truth[rows, cols] for truth in truths])
    yield prepare(np.rint(image @ [[0.299], [0.587], [0.114]]).astype(np.uint8), truths)


def drawn_scene(random):
    """Grey objects on a shaded, noisy ground, like much scientific imaging and unlike any photograph."""
    side = int(random.choice([96, 256, 320]))
    rows, cols = np.indices((side, side)) / side
    truth, radius = np.zeros((side, side), int), random.uniform(0.035, 0.11)
    for label in range(1, int(random.uniform(0.1, 1) / (6 * radius**2)) + 2):
        (row, col), (tall, wide) = random.random(2), radius * random.uniform(0.7, 1.4, 2)
        power = random.choice([1, 2, 2, 6])
        inside = np.abs((rows - row) / tall) ** power + np.abs((cols - col) / wide) ** power < 1
        if not truth[ndimage.binary_dilation(inside, iterations=3)].any():
            truth[inside] = label
    levels = random.uniform(0.2, 0.5) * random.uniform(0.8, 1.2, truth.max() + 1) * (np.arange(truth.max() + 1) > 0)
    grain = ndimage.gaussian_filter(random.standard_normal(truth.shape), 1.2) * random.uniform(0, 0.3)
    image = (
        ndimage.gaussian_filter(levels[truth] + grain * (truth > 0), random.uniform(0.3, 1))
        + 0.2
        + random.uniform(0, 0.15) * rows
    )
    image += random.normal(0, random.uniform(0, 0.05), image.shape)
    image = image if random.random() < 0.5 else 1 - image
    return prepare(image.clip(0, 1).astype(np.float32)[..., np.newaxis], [truth])


def main():
    by_image = [list(views(*pair)) for pair in list(bsds())[::2]]
    random, logs = np.random.default_rng(0), START.copy()
    by_image += [[drawn_scene(random) for _ in range(5)] for _ in range(5)]
    everything = [sample for samples in by_image for sample in samples]
    with ThreadPoolExecutor(2) as pool:
        for generation in range(GENERATIONS + 1):
            if generation % 10 == 0:
                stop, score = best_stop(logs, everything, STOPS if generation == 0 else np.geomspace(0.3, 3, 15))
                logs[-1] -= np.log(stop)
                print(f"generation {generation}: {score:.4f}", flush=True)
            if generation == GENERATIONS:
                break
            samples = [samples[random.integers(len(samples))] for samples in by_image]
            moves = random.standard_normal((POPULATION // 2, len(logs))) * STEPS * (1 - 0.5 * generation / GENERATIONS)
            trials = logs + np.concatenate([moves, -moves])
            stops = np.geomspace(1 / 12, 12, 13)
            found = np.array(list(pool.map(lambda trial, s=samples, t=stops: best_stop(trial, s, t), trials)))
            trials[:, -1] -= np.log(found[:, 0])
            fitness = found[:, 1] - PULL * (((trials - START) / STEPS)[:, :-1] ** 2).sum(axis=1)
            logs = trials[np.argsort(-fitness)[: POPULATION // 3]].mean(axis=0)
    for name, value in zip(WEIGHTS, np.exp(logs), strict=True):
        print(f'    "{name}": {value:.3g},')


if __name__ == "__main__":
    main()
