"""Finding defects after seeing only good parts."""

from functools import cache, partial

import cv2
import numpy as np
from skimage import data
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.harness import compare, data_folder, duration, median_times, megabytes, peak_bytes, photo, seconds
from skimgfund._core.threads import thread_count
from skimgfund.pretrained import load_network

SETS = ("bottle", "commutator", "pill")
_PEER_CELL = 8
_PEER_RIDGE = 0.01  # of the mean variance
_NETWORK_SIZE = 224
_N_TRAINING = 80


def paths(name, folder):
    return sorted((data_folder() / "defects" / name / folder).iterdir())


@cache
def images(name, folder):
    return [sg.read_image(path) for path in paths(name, folder)]


def cell_features(image):
    """Colour, and rectified first and second derivatives in four directions, averaged over cells."""
    pixels = np.atleast_3d(image).astype(np.float32) / 255
    gray = cv2.GaussianBlur(pixels.mean(axis=2), (0, 0), 1)
    planes = list(np.moveaxis(pixels, 2, 0))
    for step in ((0, 1), (1, 0), (1, 1), (1, -1)):
        after, before = np.roll(gray, step, (0, 1)), np.roll(gray, np.negative(step), (0, 1))
        for derivative in (after - before, after + before - 2 * gray):
            planes += [np.sqrt(derivative.clip(0)), np.sqrt((-derivative).clip(0))]
    size = (gray.shape[1] // _PEER_CELL, gray.shape[0] // _PEER_CELL)
    return np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])


def gaussian_maps(train, queries):
    """The peer: each cell's Mahalanobis distance from that cell of the good images, blurred."""
    cells = np.array(list(map(cell_features, train)), float)
    mean = cells.mean(axis=0)
    covariances = np.einsum("nrci,nrcj->rcij", cells - mean, cells - mean) / len(cells)
    precisions = np.linalg.inv(covariances + _PEER_RIDGE * cells.var(axis=0).mean() * np.eye(mean.shape[2]))
    gaps = np.array(list(map(cell_features, queries))) - mean
    distances = np.sqrt(np.einsum("nrci,rcij,nrcj->nrc", gaps, precisions, gaps, optimize=True))
    return np.array([cv2.resize(cv2.GaussianBlur(each, (0, 0), 1), train[0].shape[1::-1]) for each in distances])


def area(good_scores, bad_scores):
    return roc_auc_score([0] * len(good_scores) + [1] * len(bad_scores), np.concatenate([good_scores, bad_scores]))


def pixel_area(name, maps):
    """The area under the ROC curve over every third row and column of the good and the defective images."""
    masks = np.array(images(name, "masks")) > 0
    truth = np.concatenate([np.zeros((len(maps) - len(masks), *masks.shape[1:]), bool), masks])
    return roc_auc_score(truth[:, ::3, ::3].ravel(), maps[:, ::3, ::3].ravel())


def relit(image, random):
    """The image with up to a fifth more or less light, a slope of up to a tenth across it, and another black level."""
    slope = 1 + random.uniform(-0.1, 0.1) * np.linspace(-1, 1, image.shape[1])[:, np.newaxis]
    lit = np.atleast_3d(image) * slope * random.uniform(0.8, 1.2) + random.uniform(-8, 8)
    return lit.round().clip(0, 255).astype(np.uint8)


def turned(image, random):
    """The image turned by up to 10 degrees, and shifted by up to 3% of its width."""
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-10, 10), 1)
    matrix[:, 2] += random.uniform(-0.03, 0.03, 2) * width
    return cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def our_maps(train, queries, **options):
    return sg.DefectDetector(**options).fit(train).defect_maps(queries)


def compared(method, find_maps, has_threshold=True):
    """A row for each set, and their mean. Every other test image, from the second on, guided no default."""
    areas = []
    for name in SETS:
        maps = find_maps(images(name, "train"), images(name, "good") + images(name, "bad"))
        good, bad = np.split(maps.max(axis=(1, 2)), [len(images(name, "good"))])
        areas.append([area(good, bad), area(good[1::2], bad[1::2])])
        row = {
            "Method": method,
            "Set": name,
            "Area under ROC": f"{areas[-1][0]:.3f}",
            "On the half that guided nothing": f"{areas[-1][1]:.3f}",
            "Good rejected": f"{np.mean(good > 0):.1%}" if has_threshold else "",
            "Defective rejected": f"{np.mean(bad > 0):.1%}" if has_threshold else "",
            "Area for pixels": f"{pixel_area(name, maps):.3f}" if name == "bottle" else "",
        }
        yield row
    means = [f"{value:.3f}" for value in np.mean(areas, axis=0)]
    yield dict(zip(row, [method, "mean", *means, "", "", ""], strict=True))


def hardships(name):
    """Yield what is changed, and the training, good and defective images after it."""
    train, good, bad = (images(name, folder) for folder in ("train", "good", "bad"))
    random = np.random.default_rng(0)
    yield "20 training images", train[::4], good, bad
    planted = range(0, len(bad), len(bad) // 4 + 1)
    others = [image for index, image in enumerate(bad) if index not in planted]
    yield "4 defective among the training images", train + [bad[index] for index in planted], good, others
    yield "Test images in other light", train, *([relit(image, random) for image in some] for some in (good, bad))
    yield "All images turned and shifted", *([turned(image, random) for image in some] for some in (train, good, bad))


def robustness():
    for name in SETS:
        for change, train, good, bad in hardships(name):
            detector = sg.DefectDetector().fit(train)
            good_scores, bad_scores = -detector.decision_function(good), -detector.decision_function(bad)
            n_planted = np.sum(detector.suspects_ >= _N_TRAINING)
            yield {
                "Set": name,
                "Change": change,
                "Area under ROC": f"{area(good_scores, bad_scores):.3f}",
                "Good rejected": f"{np.mean(good_scores > 0):.1%}",
                "Defective rejected": f"{np.mean(bad_scores > 0):.1%}",
                "Suspects: defective, good": f"{n_planted}, {len(detector.suspects_) - n_planted}",
            }


def spoiled(tile, kind, random):
    """The tile with a hairline, a dark patch, a blurred patch or a dark spot."""
    tile = tile.copy()
    row, col = random.integers(15, 45, 2)
    patch = np.s_[row : row + 22, col : col + 22]
    if kind == 0:
        level = int(tile[row, col]) + (70 if tile[row, col] < 110 else -70)
        cv2.line(tile, (col, row), (col + 25, row + random.integers(-12, 12)), level, 1, cv2.LINE_AA)
    elif kind == 1:
        tile[patch] = 0.55 * tile[patch]
    elif kind == 2:
        tile[patch] = cv2.GaussianBlur(tile, (0, 0), 4)[patch]
    else:
        cv2.circle(tile, (col + 8, row + 8), 5, 15, -1, cv2.LINE_AA)
    return tile


def surfaces():
    """scikit-image's textures, each cut into 49 tiles that do not overlap. 29 of them train."""
    random = np.random.default_rng(0)
    for name in ("brick", "grass", "gravel"):
        tiles = getattr(data, name)()[:511, :511].reshape(7, 73, 7, 73).swapaxes(1, 2).reshape(-1, 73, 73)
        train, good = np.split(random.permutation(tiles), [29])
        queries = [*good, *(spoiled(tile, kind, random) for kind in range(4) for tile in good)]
        ours, theirs = (
            np.split(find_maps(train, queries).max(axis=(1, 2)), [len(good)]) for find_maps in (our_maps, gaussian_maps)
        )
        yield {
            "Surface, with drawn defects": name,
            "Area under ROC": f"{area(*ours):.3f}",
            "The peer": f"{area(*theirs):.3f}",
            "Good rejected": f"{np.mean(ours[0] > 0):.1%}",
            "Defective rejected": f"{np.mean(ours[1] > 0):.1%}",
        }


def quality():
    yield from compared("`DefectDetector`", our_maps)
    yield from compared("A Gaussian for each cell", gaussian_maps, has_threshold=False)
    yield from compared("`pretrained=True`", partial(our_maps, pretrained=True))
    yield from robustness()
    yield from surfaces()


def nearest_patch(network, bank, image):
    """The peer for speed: the mean of the three largest cosine distances from a patch to the nearest good one.

    The network is this package's DINOv2.
    """
    features = network.patch_features(np.atleast_3d(image), network.grid(image.shape, _NETWORK_SIZE), thread_count(-1))
    features = features.reshape(-1, bank.shape[1])
    distances = 1 - (features @ bank.T).max(axis=1) / np.linalg.norm(features, axis=1)
    return np.sort(distances)[-3:].mean()


def speed():
    network = load_network()
    # The time of a search does not depend on what the good patches are.
    n_patches = _N_TRAINING * (_NETWORK_SIZE // network.patch_side) ** 2
    bank = np.random.default_rng(0).standard_normal((n_patches, network.width), np.float32)
    random = np.random.default_rng(0)
    jobs = {name: images(name, "train")[:21] for name in SETS}
    jobs["a part that turns"] = [turned(image, random) for image in [photo(480, 640)] * 21]
    for name, (image, *train) in jobs.items():
        yield compare(
            f"`predict`, one image: {name}, {image.shape[0]} x {image.shape[1]}",
            partial(sg.DefectDetector().fit(train).predict, [image]),
            f"Nearest patch of DINOv2 at {_NETWORK_SIZE} pixels",
            partial(nearest_patch, network, bank, image),
            10,
        )


def scaling():
    files, arrays = paths("bottle", "train"), images("bottle", "train")
    for count in (20, 80, 640):
        fit = partial(sg.DefectDetector().fit, (files * 8)[:count])
        yield {"`fit`, files of 384 x 384": count, "Time": duration(seconds(fit)), "Peak": megabytes(peak_bytes(fit))}
    detector = sg.DefectDetector().fit(arrays[:20])
    pipeline = make_pipeline(sg.ImageResizer((256, 256)), sg.DefectDetector()).fit(files[:20])
    batch = np.array(arrays)
    large = [cv2.resize(arrays[0], (2048, 2048))] * len(arrays)
    jobs = {
        "`predict`, an array": lambda n: detector.predict(batch[:n]),
        "the same, a list": lambda n: detector.predict(arrays[:n]),
        "the same, paths": lambda n: detector.predict(files[:n]),
        "the same, a list of 2,048 x 2,048": lambda n: detector.predict(large[:n]),
        "a Pipeline with `ImageResizer`, paths": lambda n: pipeline.predict(files[:n]),
        "`detect`, paths": lambda n: detector.detect(files[:n]),
        "`defect_maps`, paths": lambda n: detector.defect_maps(files[:n]),
    }
    for name, job in jobs.items():
        few, many = median_times(partial(job, 1), partial(job, 40), brief=True)
        yield {"Bottles of 384 x 384": name, "1 image": duration(few), "40 images": duration(many)}
