"""Timing, memory and data for the benchmarks.

A topic module defines any of `speed`, `quality` and `scaling`. Each yields rows: dicts from heading to cell.
"""

import os
import statistics
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import skimgfund as sg

_ROUNDS = 5
_SLOW_SECONDS = 1  # Calls that take longer together get three rounds.
_SECONDS_PER_TURN = 0.12
_PAUSE = 0.12  # Idle BLAS and OpenMP threads spin for about this long, which would slow whoever runs next.


def data_folder():
    folder = Path(os.environ.get("SKIMGFUND_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        raise SystemExit(f"The benchmarks need real data, and {folder} is missing. Set SKIMGFUND_DATA.")
    return folder


def wang():
    """The paths of the Wang photographs, and their classes."""
    return sg.datasets.load_image_folder(data_folder() / "wang", lambda path: int(path.stem) // 100, return_X_y=True)


def faces(name):
    """The paths of a set of faces, their pixels, and who each is as a number."""
    paths, labels = sg.datasets.load_image_folder(data_folder() / name, return_X_y=True)
    return paths, np.array(list(map(sg.read_image, paths))), np.unique(labels, return_inverse=True)[1].astype(np.int32)


def photo(height, width, gray=False, first=0):
    """A uint8 mosaic of real photographs at their own resolution, so that detail is natural at any size."""
    canvas = Image.new("RGB", (width, height))
    corners = [(x, y) for y in range(0, height, 256) for x in range(0, width, 384)]
    for number, corner in enumerate(corners):
        with Image.open(data_folder() / "wang" / f"{(first + 37 * number) % 1000}.jpg") as tile:
            canvas.paste(tile if tile.width > tile.height else tile.transpose(Image.Transpose.ROTATE_90), corner)
    return np.array(canvas.convert("L") if gray else canvas)


def tiles(count, side, gray=False, first=0):
    """A uint8 batch of squares cut at random places from real photographs."""
    source = photo(4096, 4608, gray, first)
    corners = np.random.default_rng(first).integers(0, 4096 - side, (count, 2))
    return np.array([source[row : row + side, col : col + side] for row, col in corners])


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_times(*calls, brief=False):
    """Median seconds of each warm call. They take turns, so that drift in the machine's speed hits all."""
    is_slow = sum(map(seconds, calls)) > _SLOW_SECONDS
    samples = [[] for _ in calls]
    for _ in range(3 if brief or is_slow else _ROUNDS):
        for call, times in zip(calls, samples, strict=True):
            time.sleep(0 if brief else _PAUSE)
            deadline = time.perf_counter() + _SECONDS_PER_TURN / (3 if brief else 1)
            times.append(seconds(call))
            while time.perf_counter() < deadline:
                times.append(seconds(call))
    return [statistics.median(times) for times in samples]


@contextmanager
def one_thread():
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), mock.patch("skimgfund._core.threads._AUTOMATIC_CAP", 1):
            yield
    finally:
        cv2.setNumThreads(before)


def on_threads(peer, items):
    """Run a peer on each item, with a pool of as many threads as it may use. `one_thread` makes that a plain loop."""
    if cv2.getNumThreads() == 1:
        return list(map(peer, items))
    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        return list(pool.map(peer, items))


def peak_bytes(call):
    """The most memory that a call holds at once in Python, NumPy and Numba allocations."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def megabytes(value):
    return f"{value / 1e6:,.1f} MB"


def compare(job, ours, peer_name, peer, target):
    """A row of a speed table: our call against the peer's, which gets the better of every core and one."""
    our_time, peer_threaded = median_times(ours, peer)
    with one_thread():
        our_single, peer_single = median_times(ours, peer)
    peer_time = min(peer_threaded, peer_single)
    ratio = peer_time / our_time
    return {
        "Job": job,
        "Peer": peer_name,
        "Ours": duration(our_time),
        "Theirs": duration(peer_time),
        "Their threads": "one" if peer_single < peer_threaded else "all",
        "Speed-up": f"{ratio:.2f}x",
        "Target": f"{target:g}x" + ("" if ratio >= target else " **missed**"),
        "One thread each": f"{peer_single / our_single:.2f}x",
        "Our peak memory": megabytes(peak_bytes(ours)),
    }


def print_rows(rows):
    headings = None
    for row in rows:
        if list(row) != headings:
            print(("\n" if headings else "") + "| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
            headings = list(row)
        print("| " + " | ".join(map(str, row.values())) + " |", flush=True)
