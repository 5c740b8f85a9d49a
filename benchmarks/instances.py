"""Search for the same object or place, and for copies."""

import collections
import io
import tempfile
from pathlib import Path

import cv2
import joblib
import numpy as np
from PIL import Image

import skimgfund as sg
from benchmarks.harness import data_folder, duration, median_times, megabytes, on_threads, seconds

RATIO = 0.8


def listed(folder, pattern="*.jpg"):
    return [str(path) for path in sorted((data_folder() / folder).glob(pattern))]


def covers():
    """The reference covers, their photographs, and the position of each photograph's reference."""
    references = listed("covers/reference")
    return references, listed("covers/droid") + listed("covers/e63"), np.tile(np.arange(len(references)), 2)


def opencv_search(references, queries):
    """Each SIFT descriptor that passes the ratio test votes for the image of its nearest neighbour."""
    matcher = cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {"checks": 32})

    def describe(path):
        return cv2.SIFT.create().detectAndCompute(cv2.imread(path, cv2.IMREAD_GRAYSCALE), None)[1]

    matcher.add(on_threads(describe, references))
    matcher.train()
    found = []
    for descriptors in on_threads(describe, queries):
        pairs = matcher.knnMatch(descriptors, k=2)
        votes = [best.imgIdx for best, second in pairs if best.distance < RATIO * second.distance]
        found.append(np.bincount(votes, minlength=1).argmax())
    return np.array(found)


def speed():
    references, queries, truth = covers()
    sg.InstanceRetriever().fit(references[:5]).search(queries[:5])
    found = {}

    def ours():
        found["ours"] = sg.InstanceRetriever().fit(references).kneighbors(queries, 1, return_distance=False)[:, 0]

    def theirs():
        found["theirs"] = opencv_search(references, queries)

    # The peer takes too long for the harness's many rounds, so each side runs three times, in turns.
    our_time, their_time = np.median([(seconds(ours), seconds(theirs)) for _ in range(3)], axis=0)
    yield {
        "Job": "index 50 `covers` and search 100 photographs, from files",
        "Peer": f"SIFT, FLANN and votes, {cv2.getNumThreads()} threads",
        "Ours": duration(our_time),
        "Theirs": duration(their_time),
        "Speed-up": f"{their_time / our_time:.2f}x",
        "Right first, ours": f"{np.mean(found['ours'] == truth):.0%}",
        "Right first, theirs": f"{np.mean(found['theirs'] == truth):.0%}",
    }


def by_halves(name, values, form):
    """The items in even positions chose the defaults."""
    halves = {"Half that chose the defaults": values[::2], "Other half": values[1::2], "All": values}
    return {"Measure": name} | {heading: f"{np.mean(part):{form}}" for heading, part in halves.items()}


def place_precisions(retriever, paths):
    """The average precision of each place's first photograph, searched for among all the others."""
    places = np.array([int(Path(path).stem) // 100 for path in paths])
    _, firsts, counts = np.unique(places, return_index=True, return_counts=True)
    firsts = firsts[counts > 1]
    others = len(paths) - 1
    rankings = retriever.fit(paths).kneighbors([paths[first] for first in firsts], len(paths), return_distance=False)
    return [
        sg.metrics.mean_average_precision([places[first]], places[ranking[ranking != first]], [np.arange(others)])
        for first, ranking in zip(firsts, rankings, strict=True)
    ]


def quality():
    references, queries, truth = covers()
    best = sg.InstanceRetriever().fit(references).search(queries, 1)
    yield by_halves("`covers`: right reference first", (best["match"] == truth).to_numpy(), ".0%")
    yield by_halves("`covers`: confirmed by geometry", (best["inliers"] > 0).to_numpy(), ".0%")
    holidays = listed("holidays")
    for retriever in (sg.InstanceRetriever(), sg.ImageRetriever()):
        name = f"`holidays`: mean average precision, `{type(retriever).__name__}`"
        yield by_halves(name, place_precisions(retriever, holidays), ".3f")


def generated(number):
    """A picture of 180 x 180 with blobs of several sizes, unlike that of any other number."""
    random = np.random.default_rng(number)
    layers = [
        cv2.resize(random.random((side, side, 3), np.float32), (180, 180), interpolation=2) for side in (5, 14, 40)
    ]
    return Image.fromarray((85 * sum(layers)).clip(0, 255).astype(np.uint8))


def scaling(n_files=10_000):
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}.jpg" for number in range(n_files)]
        for number, path in enumerate(paths):
            # Every fiftieth file is a crop of the one before.
            image = generated(number - 1).crop((20, 10, 170, 160)) if number % 50 == 49 else generated(number)
            image.save(path, quality=85)
        sg.find_duplicates(paths[40:50])
        for count in (n_files // 10, n_files):
            yield search_row(paths[:count])
        result = {}
        time = seconds(lambda: result.update(table=sg.find_duplicates(paths)))
    groups = collections.Counter(np.diff(rows).tolist() == [1] for _, rows in result["table"].groupby("group")["image"])
    yield {
        "`find_duplicates`, JPEG files of 180 x 180": f"{n_files:,}",
        "Time": duration(time),
        "Copies found": f"{groups[True]} of {n_files // 50}",
        "Wrong groups": groups[False],
    }


def search_row(paths):
    queries = [generated(number).rotate(20, Image.Resampling.BICUBIC) for number in range(20)]
    sg.InstanceRetriever().fit(paths[:20]).search(queries[:1])
    retriever = sg.InstanceRetriever()
    build = seconds(lambda: retriever.fit(paths))
    (query,) = median_times(lambda: retriever.search(queries[:1]))
    saved = io.BytesIO()
    joblib.dump(retriever, saved)
    n_right = np.sum(retriever.kneighbors(queries, 1, return_distance=False)[:, 0] == np.arange(len(queries)))
    return {
        "`InstanceRetriever`, JPEG files of 180 x 180": f"{len(paths):,}",
        "Build": duration(build),
        "1 query": duration(query),
        "Right first": f"{n_right} of {len(queries)}",
        "Adding 1": duration(seconds(lambda: retriever.partial_fit(paths[:1]))),
        "Saved": megabytes(saved.tell()),
        "Bytes an image": f"{saved.tell() // len(paths):,}",
    }
