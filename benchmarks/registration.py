"""Registering photographs and microscope frames."""

import itertools
import tempfile
from functools import cache, partial

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.harness import (
    compare,
    data_folder,
    duration,
    median_times,
    megabytes,
    on_threads,
    peak_bytes,
    photo,
    seconds,
    wang,
)

SCENES = ("bikes", "boat", "graf", "leuven")
PHOTONS = (1000, 50, 5)
SWAP = np.ix_([1, 0, 2], [1, 0, 2])  # between matrices on (x, y, 1) and on (row, col, 1)


@cache
def view(scene, number):
    return sg.read_image(data_folder() / "oxford" / scene / f"img{number}.png")


def pairs():
    """Yield the name of each pair, its two images, and the true matrix on (row, col, 1)."""
    for scene in SCENES:
        for number in range(2, 7):
            truth = np.loadtxt(data_folder() / "oxford" / scene / f"H1to{number}p")[SWAP]
            yield f"{scene} {number}", view(scene, 1), view(scene, number), truth


def mapped(matrix, points):
    result = points @ matrix[:, :2].T + matrix[:, 2]
    return result[:, :2] / result[:, 2:]


def overlap_error(matrix, truth, reference_shape, shape):
    """The mean distance between where two matrices put the reference's points, over those that the image shows."""
    points = np.argwhere(np.ones((40, 40))) / 39 * np.subtract(reference_shape[:2], 1)
    expected = mapped(truth, points)
    seen = ((expected >= 0) & (expected <= np.subtract(shape[:2], 1))).all(axis=1)
    return np.linalg.norm(mapped(matrix, points[seen]) - expected[seen], axis=1).mean()


def ours(reference, image):
    return sg.ImageRegistration().fit([reference]).predict([image])[0]


def opencv(reference, image):
    (points_a, rows_a), (points_b, rows_b) = (cv2.SIFT.create().detectAndCompute(x, None) for x in (reference, image))
    nearest = cv2.BFMatcher().knnMatch(rows_a, rows_b, k=2)
    good = [first for first, second in nearest if first.distance < 0.8 * second.distance]
    a = np.float32([points_a[match.queryIdx].pt for match in good])
    b = np.float32([points_b[match.trainIdx].pt for match in good])
    matrix = cv2.findHomography(a, b, cv2.USAC_MAGSAC, 3.0)[0] if len(good) >= 4 else None
    return np.full((3, 3), np.nan) if matrix is None else matrix[SWAP]


def micrographs(first=0):
    """Yield 32 micrographs on 0..1. Those that begin at 1 chose the defaults, and share only `pc12` with these."""
    folder = data_folder()
    nuclei = sorted((folder / "nuclei").glob("images/*"))[first::5][:22]
    membranes = sorted((folder / "masks" / "membranes").glob("images/*"))[first::2][:5]
    for image in [*map(sg.read_image, nuclei + membranes), *sg.datasets.load_image_stack(folder / "series/pc12.tif")]:
        yield np.minimum(image / np.percentile(image, 99.9), 1)


def frames(first=0):
    """Yield the photons at the bright end, two exposures as float32, and the shift between them."""
    random = np.random.default_rng(first)
    for scene in micrographs(first):
        for photons in PHOTONS:
            shift = random.uniform(-6, 6, 2)
            pair = (scene, ndimage.shift(scene, shift, order=3).clip(0))
            counts = [random.poisson(photons * each[8:-8, 8:-8]) for each in pair]
            yield photons, *(np.float32(each / photons) for each in counts), shift


def our_shift(reference, image):
    return sg.ImageRegistration(model="translation").fit([reference]).predict([image])[0, :2, 2]


def ecc_shift(reference, image):
    (across, down), _ = cv2.phaseCorrelate(reference, image)
    start = np.float32([[1, 0, across], [0, 1, down]])
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5)
    try:
        return cv2.findTransformECC(reference, image, start, cv2.MOTION_TRANSLATION, criteria, None, 5)[1][::-1, 2]
    except cv2.error:
        return np.full(2, np.nan)


def frame_rows():
    for name, method in (
        ('`ImageRegistration(model="translation")`', our_shift),
        ("phase correlation, then ECC", ecc_shift),
    ):
        photons, errors = np.transpose([(count, np.hypot(*(method(a, b) - shift))) for count, a, b, shift in frames()])
        errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
        yield {
            "96 frames": name,
            "Median error": f"{np.median(errors):.3f} px",
            **{f"{count:,} photons": f"{np.median(errors[photons == count]):.3f} px" for count in PHOTONS},
            "Unmatched": np.isinf(errors).sum(),
            "Over 1 px off": np.sum(np.isfinite(errors) & (errors > 1)),
        }


def with_logo(path):
    image = sg.read_image(path).copy()
    image[8:88, 8:88] = view("graf", 1)[200:520:4, 240:560:4, np.newaxis]
    return image


def quality():
    yield from frame_rows()
    errors = {
        method: {name: overlap_error(method(a, b), truth, a.shape, b.shape) for name, a, b, truth in pairs()}
        for method in (ours, opencv)
    }
    for name, method in (("`ImageRegistration()`", ours), ("SIFT, brute force, MAGSAC", opencv)):
        missed = [f"{pair} ({error:.1f} px)" for pair, error in errors[method].items() if not error < 3]
        yield {
            "`oxford`": name,
            "Pairs within 3 px": f"{20 - len(missed)} of 20",
            "Median error": f"{np.median(np.nan_to_num(list(errors[method].values()), nan=np.inf)):.2f} px",
            "Missed": ", ".join(missed),
        }
    scenes = [(view(a, 1), view(b, 1)) for a in SCENES for b in SCENES if a < b]
    paths, _ = wang()
    photographs = [(paths[first], paths[first + 7]) for first in range(3, 1000, 100)]
    nuclei = sorted((data_folder() / "nuclei" / "images").iterdir())
    logos = [[with_logo(path) for path in pair] for pair in photographs]
    for name, unrelated in (
        ("`oxford`, different scenes", scenes),
        ("`wang`, the same class", photographs),
        ("the same, with one logo", logos),
        ("`nuclei`", list(zip(nuclei[1::4], nuclei[2::4], strict=True))),
    ):
        count = sum(np.isfinite(ours(*pair)).all() for pair in unrelated)
        yield {"Unrelated pairs": name, "Given a matrix": f"{count} of {len(unrelated)}"}


def series_rows():
    """Time a series against its first frame. The peer works on several frames at once."""
    for side, count in ((128, 48), (1024, 6)):
        random = np.random.default_rng(side)
        scene = photo(side + 12, side + 12, gray=True)
        moved = [scene[row : row + side, col : col + side] for row, col in random.integers(0, 12, (count, 2))]
        series = random.poisson(0.7 * np.array(moved)).clip(0, 255).astype(np.uint8)

        def peer(X):
            def read(frame):
                return np.float32(cv2.imread(frame, cv2.IMREAD_GRAYSCALE) if isinstance(frame, str) else frame)

            reference = read(X[0])
            return on_threads(lambda frame: ecc_shift(reference, read(frame)), X)

        with tempfile.TemporaryDirectory() as folder:
            for form, X in (("an array", series), ("a list", list(series)), ("paths", saved(series, folder))):
                calls = (lambda X=X: sg.ImageRegistration(model="translation").fit(X).predict(X), partial(peer, X))
                our_time, their_time = median_times(*calls, brief=True)
                yield {
                    "Translation of a series": f"{count} frames of {side} x {side}, {form}",
                    "Ours": duration(our_time),
                    "Phase correlation, then ECC": duration(their_time),
                    "Speed-up": f"{their_time / our_time:.1f}x",
                    "Our peak memory": megabytes(peak_bytes(calls[0])),
                }


def saved(series, folder):
    paths = [f"{folder}/{number}.png" for number in range(len(series))]
    for frame, path in zip(series, paths, strict=True):
        Image.fromarray(frame).save(path, compress_level=1)
    return paths


def speed():
    series = [(reference, image) for _, reference, image, _ in itertools.islice(frames(), 0, None, 4)]
    yield compare(
        f"translation of {len(series)} of the frames, each with its own reference",
        lambda: [our_shift(*pair) for pair in series],
        "phase correlation, then ECC",
        lambda: [ecc_shift(*pair) for pair in series],
        2,
    )
    yield from series_rows()
    ours(view("graf", 1), view("graf", 2))
    timed = [(seconds(lambda a=a, b=b: ours(a, b)), seconds(lambda a=a, b=b: opencv(a, b))) for _, a, b, _ in pairs()]
    our_times, their_times = np.transpose(timed)
    yield {
        "Registering a pair of `oxford`, both images described": "median of 20",
        "Ours": duration(np.median(our_times)),
        "SIFT, brute force, MAGSAC": duration(np.median(their_times)),
        "Speed-up": f"{np.median(their_times) / np.median(our_times):.1f}x",
        "Our slowest": duration(our_times.max()),
    }


def scaling():
    scene = photo(400, 500, gray=True)
    shifts = np.random.default_rng(0).integers(0, 100, (100, 2))
    series = np.array([scene[row : row + 300, col : col + 400] for row, col in shifts])
    registration = sg.ImageRegistration(model="similarity").fit(series)
    pipeline = make_pipeline(sg.ImageRegistration(model="similarity"), sg.Eigenfaces(5)).fit(series[:10])
    template = scene[150:190, 200:240]
    with tempfile.TemporaryDirectory() as folder:
        paths = saved(series, folder)
        jobs = {
            "`ImageRegistration.transform`, an array": lambda n: registration.transform(series[:n]),
            "the same, a list": lambda n: registration.transform(list(series[:n])),
            "the same, paths": lambda n: registration.transform(paths[:n]),
            "a Pipeline with `Eigenfaces`, paths": lambda n: pipeline.transform(paths[:n]),
            "`find_template`, paths": lambda n: sg.find_template(paths[:n], template),
        }
        for name, job in jobs.items():
            few, many = median_times(lambda job=job: job(10), lambda job=job: job(100), brief=True)
            yield {"Frames of 300 x 400": name, "10 frames": duration(few), "100 frames": duration(many)}
