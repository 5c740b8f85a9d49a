"""Colour histograms and search."""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import faiss
import joblib
import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import skimgfund as sg
from benchmarks.harness import (
    compare,
    data_folder,
    duration,
    median_times,
    megabytes,
    on_threads,
    peak_bytes,
    seconds,
    tiles,
    wang,
)


def opencv_histogram(image, conversion=cv2.COLOR_RGB2HSV):
    return cv2.calcHist([cv2.cvtColor(image, conversion)], [0, 1, 2], None, [12, 3, 8], [0, 180, 0, 256, 0, 256])


def histogram_rows(count, first=0):
    """Real HSV histograms, of small tiles, with a little noise so that none repeats."""
    rows = sg.HSVHistogramTransformer().transform(tiles(min(count, 20_000), 64, first=first))
    rows = np.resize(rows, (count, rows.shape[1]))
    rows += 0.02 * np.random.default_rng(first).random(rows.shape, np.float32)
    faiss.normalize_L2(rows)
    return rows


def histogram_of_file(path):
    return opencv_histogram(cv2.imread(path), cv2.COLOR_BGR2HSV)


def speed():
    histogram, paths = sg.HSVHistogramTransformer(), wang()[0]
    ours, peer = partial(histogram.transform, paths), partial(on_threads, histogram_of_file, paths)
    yield compare("1,000 JPEG files to histograms", ours, "`imread`, `cvtColor` and `calcHist`", peer, 1)
    rows, queries = histogram_rows(200_000), histogram_rows(500, first=5)
    retriever, flat = sg.ImageRetriever("passthrough", rerank=None).fit(rows), faiss.IndexFlatIP(rows.shape[1])
    flat.add(rows)
    for count, target in ((1, 2), (500, 1)):
        job, asked = f"exact top 20 of 200,000 x 288, {count} at once", queries[:count]
        yield compare(
            job,
            lambda q=asked: retriever.kneighbors(q, 20),
            "`faiss.IndexFlatIP`",
            lambda q=asked: flat.search(q, 20),
            target,
        )


def opencv_precision(images, labels):
    rows = np.array(
        [opencv_histogram(np.dstack([image] * 3) if image.ndim == 2 else image).ravel() for image in images]
    )
    rows /= rows.sum(axis=1, keepdims=True)
    distances = [[cv2.compareHist(a, b, cv2.HISTCMP_CHISQR_ALT) for b in rows] for a in rows]
    return sg.metrics.mean_average_precision(labels, labels, np.argsort(distances), exclude_self=True)


def quality():
    digits, faces = load_digits(), sg.datasets.load_image_folder(data_folder() / "orl", return_X_y=True)
    sets = {"`wang`, which set the defaults": wang(), "`orl`": faces}
    sets = {name: ([sg.read_image(path) for path in paths], labels) for name, (paths, labels) in sets.items()}
    sets["1,000 digits"] = list((digits.images[:1000] * 15).astype(np.uint8)), digits.target[:1000]
    for name, (images, labels) in sets.items():
        retriever = sg.ImageRetriever().fit(images, labels)
        ours, peer = retriever.score(images, labels), opencv_precision(images, labels)
        yield {
            "Mean average precision on": name,
            "Default": f"{ours:.3f}",
            "Without re-ranking": f"{retriever.set_params(rerank=None).score(images, labels):.3f}",
            "OpenCV HSV, chi-squared": f"{peer:.3f}",
            "Ratio": f"{ours / peer:.2f}",
        }
    photos, classes = sets["`wang`, which set the defaults"]
    grays = [Image.fromarray(image).convert("L") for image in photos]
    found = sg.ImageRetriever().fit(photos).kneighbors(grays, 1, return_distance=False)[:, 0]
    yield {"Grey copies of `wang` whose original comes first": f"{np.mean(found == np.arange(len(grays))):.1%}"}
    yield from graph_quality(photos, classes)


def graph_quality(photos, classes, n_crops=30):
    """Rank crops of the photographs with the graph that goes through cells, and with the exact one."""
    random = np.random.default_rng(0)
    corners = random.random((len(photos), n_crops, 2))
    crops = [
        photo[row : row + 128, col : col + 128]
        for photo, places in zip(photos, corners, strict=True)
        for row, col in (places * np.subtract(photo.shape[:2], 128)).astype(int)
    ]
    rows = sg.ColorTextureTransformer().transform(crops)
    rough = sg.ImageRetriever("passthrough").fit(rows)
    with mock.patch("skimgfund.retrieval._neighbor_graph.MAX_EXACT", len(rows)):
        exact = sg.ImageRetriever("passthrough").fit(rows)
    queries = random.choice(len(rows), 200, replace=False)
    rankings = [each.kneighbors(rows[queries], 3000, return_distance=False) for each in (rough, exact)]
    for name, labels in {"its photograph": np.arange(len(photos)), "its class": classes}.items():
        labels = labels.repeat(n_crops)
        scores = [sg.metrics.mean_average_precision(labels[queries], labels, ranking) for ranking in rankings]
        yield {
            f"Mean average precision in the first 3,000 of {len(rows):,} crops of `wang`, for": name,
            "Through cells": f"{scores[0]:.3f}",
            "Exact graph": f"{scores[1]:.3f}",
        }


def measure(name, retriever, collection, queries):
    times = []
    peak = peak_bytes(lambda: times.append(seconds(lambda: retriever.fit(collection))))
    one, many = median_times(
        lambda: retriever.kneighbors(queries[:1], 20), lambda: retriever.kneighbors(queries, 20), brief=True
    )
    with tempfile.TemporaryDirectory() as folder:
        size = Path(joblib.dump(retriever, Path(folder) / "index.joblib")[0]).stat().st_size
    additions = [seconds(lambda: retriever.partial_fit(queries[:1])) for _ in range(3)]
    return {
        "Collection": name,
        "Build, with memory traced": duration(times[0]),
        "Peak memory of the build": megabytes(peak),
        "Saved": megabytes(size),
        "Adding 1": duration(np.median(additions)),
        "1 query": duration(one),
        "500 queries": duration(many),
        "Peak memory of those": megabytes(peak_bytes(lambda: retriever.kneighbors(queries, 20))),
    }


def scaling():
    sg.ImageRetriever().fit(tiles(100, 64)).kneighbors(tiles(1, 64))
    for count in (10_000, 100_000):
        yield measure(f"{count:,} images of 64 x 64", sg.ImageRetriever(), tiles(count, 64), tiles(500, 64, first=5))
    plain = sg.ImageRetriever("passthrough", rerank=None)
    yield measure(
        "1,000,000 rows of 288, `rerank=None`", plain, histogram_rows(1_000_000), histogram_rows(500, first=5)
    )
