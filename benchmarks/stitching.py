"""Joining photographs and tiles into a mosaic."""

import itertools
import warnings
from functools import partial

import cv2
import numpy as np
from scipy import ndimage

import skimgfund as sg
from benchmarks.harness import data_folder, duration, median_times, megabytes, one_thread, peak_bytes, photo, seconds

SIDE = 256
OVERLAP = 26
KINDS = ("photographs", "stained tissue", "sparse nuclei")


def opencv(X, mode):
    stitcher = cv2.Stitcher.create(mode)
    stitcher.stitch([cv2.imread(image) if isinstance(image, str) else image for image in X])
    return len(stitcher.component())


def speed():
    weir, scans = (sorted(map(str, (data_folder() / "series" / name).iterdir())) for name in ("weir", "map"))
    shots = [sg.read_image(path) for path in weir]
    enlarged = [cv2.resize(shot, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) for shot in shots]
    for name, X, mode in (
        ("`series/weir`, paths", weir, cv2.Stitcher_PANORAMA),
        ("`series/map`, paths", scans, cv2.Stitcher_SCANS),
        ("`series/weir`, an array", np.array(shots), cv2.Stitcher_PANORAMA),
        ("`series/weir` enlarged to 5 MP each, a list", enlarged, cv2.Stitcher_PANORAMA),
    ):
        calls = (partial(sg.stitch_images, X), partial(opencv, X, mode))
        ours, theirs = median_times(*calls, brief=True)
        with one_thread():
            theirs = min(theirs, seconds(calls[1]))
        n_placed = np.isfinite(calls[0]().matrices).all(axis=(1, 2)).sum()
        yield {
            "`stitch_images`": name,
            "Ours": duration(ours),
            "`cv2.Stitcher`": duration(theirs),
            "Speed-up": f"{theirs / ours:.2f}x",
            "Target": "2x" + ("" if theirs >= 2 * ours else " **missed**"),
            "Images used, ours; theirs": f"{n_placed}; {calls[1]()}",
            "Our peak memory": megabytes(peak_bytes(calls[0])),
        }


def gray_square(path):
    image = sg.read_image(path)[:SIDE, :SIDE]
    return np.atleast_3d(image)[..., :3].mean(axis=2) / 255


def nuclei_alone(path):
    """A field of nuclei on a ground of 0. The edges between different grounds would be landmarks in a quilt."""
    image = gray_square(path)
    is_nucleus = gray_square(path.parents[1] / "labels" / path.name) > 0
    image -= np.median(image[~is_nucleus])
    nearby = ndimage.gaussian_filter(np.float32(ndimage.binary_dilation(is_nucleus, iterations=3)), 1.5)
    return 0.7 * nearby * image / np.percentile(image[is_nucleus], 99)


def scene_of(kind, count, random):
    """A quilt of `count` x `count` squares. A picture that must serve again is turned or mirrored."""
    if kind == "photographs":
        return photo(count * SIDE, count * SIDE, gray=True, first=11)
    folder, read = ("nuclei", nuclei_alone) if kind == "sparse nuclei" else ("stained_nuclei", gray_square)
    pictures = list(map(read, random.permutation(sorted((data_folder() / folder / "images").iterdir()))))
    views = (np.rot90(each[::sign], turns) for sign in (1, -1) for turns in range(4) for each in pictures)
    return np.block([list(itertools.islice(views, count)) for _ in range(count)]).astype(np.float32)


def shuffled_tiles(kind, count, seed=100):
    """Tiles of a square grid with a tenth of overlap, each with its own gain and noise; and their true corners."""
    random = np.random.default_rng(seed)
    scene = scene_of(kind, count, random)
    corners = random.permutation(np.argwhere(np.ones((count, count)))) * (SIDE - OVERLAP)
    corners = corners + random.uniform(0, 4, corners.shape)
    matrices = [[[1, 0, top], [0, 1, left], [0, 0, 1]] for top, left in corners]
    tiles = [sg.warp_image(scene, matrix, (SIDE, SIDE), interpolation="bicubic") for matrix in matrices]
    return [np.float32(random.uniform(0.9, 1.1) * tile + random.normal(0, 0.01, tile.shape)) for tile in tiles], corners


def stitched(tiles):
    with warnings.catch_warnings(action="ignore"):  # of the tiles that are left out
        return sg.stitch_images(tiles)


def placing_errors(tiles, corners):
    """How far each tile's middle lies from where it should, or NaN."""
    found = np.linalg.inv(stitched(tiles).matrices) @ [SIDE / 2, SIDE / 2, 1]
    offsets = found[:, :2] / found[:, 2:] - corners
    return np.hypot(*(offsets - np.nanmedian(offsets, axis=0)).T)


def quality():
    for kind in KINDS:
        errors = np.array([placing_errors(*shuffled_tiles(kind, 10, seed)) for seed in (100, 101, 102)])
        yield {
            "100 shuffled tiles of": kind,
            "Placed, in three draws": ", ".join(map(str, np.isfinite(errors).sum(axis=1))),
            "Median error": f"{np.nanmedian(errors):.3f} px",
            "Largest": f"{np.nanmax(errors):.2f} px",
        }


def scaling():
    stitched(shuffled_tiles(KINDS[0], 2)[0])
    for kind in KINDS:
        row = {"Tiles of 256 x 256": kind}
        for count in (5, 10, 15):
            call = partial(stitched, shuffled_tiles(kind, count)[0])
            row[f"{count**2} tiles"] = f"{duration(seconds(call))}, {megabytes(peak_bytes(call))}"
        yield row
