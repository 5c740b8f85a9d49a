"""Segmenting scenes, and finding objects."""

import warnings
from functools import partial

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.io import loadmat
from scipy.stats import skew
from skimage.feature import multiscale_basic_features, peak_local_max
from skimage.filters import threshold_otsu
from skimage.metrics import variation_of_information
from skimage.morphology import h_minima
from skimage.segmentation import felzenszwalb, find_boundaries, watershed
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import rand_score
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from benchmarks.course_cells import POINTS, cells_alone
from benchmarks.harness import compare, data_folder, duration, megabytes, on_threads, peak_bytes, photo, seconds, wang
from tools import drawn_scenes

CHOICES = (3, 10, 30, 100, 400)
# Mirrored and slightly cropped copies. Merges that nearly tie fall differently in each, which shows the figures' noise.
VIEWS = [
    np.s_[:, :], np.s_[:, ::-1], np.s_[::-1], np.s_[2:, 3:],
    np.s_[:-3, :1:-1], np.s_[1:-1, 5:], np.s_[4:, :-2], np.s_[:2:-1, 1:],
]  # fmt: skip


def bsds():
    """The images in natural order, each with its annotators' label maps. Those at even positions tuned the weights."""
    for path in sg.datasets.load_image_folder(data_folder() / "bsds").data:
        truths = loadmat(path.replace(".jpg", ".mat"))["groundTruth"][0]
        yield sg.read_image(path), [truth[0, 0]["Segmentation"] for truth in truths]


def labelled(name):
    """The images of a set in order, each with its label map."""
    for path in sorted((data_folder() / name / "images").iterdir()):
        yield sg.read_image(path), np.array(Image.open(path.parents[1] / "labels" / f"{path.stem}.png"))


def nuclei():
    """The fluorescence images. Those at even positions tuned the defaults."""
    return labelled("nuclei")


def sets_to_learn():
    """Each set's name, what separates its objects, and its images with their label maps. The first five train."""
    yield "nuclei", "ground", list(nuclei())[:50]
    yield "stained_nuclei", "ground", list(labelled("stained_nuclei"))
    yield "membranes", "walls", [(image, ndimage.label(mask == 0)[0]) for image, mask in labelled("masks/membranes")]


def otsu_and_watershed(image):
    """scikit-image's recipe for touching objects, with its settings tuned on the nuclei at even positions."""
    mask = ndimage.binary_fill_holes(ndimage.gaussian_filter(image, 1.0, output=float) > threshold_otsu(image))
    distances = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    markers = np.zeros(image.shape, int)
    peaks = peak_local_max(distances, min_distance=5, exclude_border=False)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return watershed(-distances, markers, mask=mask)


def opencv_watershed(image):
    """The same steps in OpenCV, whose watershed floods the image's own differences."""
    gray = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    mask = cv2.threshold(cv2.GaussianBlur(gray, (0, 0), 1), 0, 255, cv2.THRESH_OTSU)[1]
    distances = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 5), (0, 0), 1)
    is_peak = (distances == cv2.dilate(distances, np.ones((11, 11)))) & (mask > 0)
    cores = cv2.dilate(is_peak.view(np.uint8), np.ones((5, 5)))
    markers = (cv2.connectedComponents(cores)[1] + 1) * ((cores > 0) | (mask == 0))
    labels = cv2.watershed(cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB), markers).clip(1).astype(np.uint16) - 1
    return np.where(labels > 0, labels, cv2.dilate(labels, None) * (mask > 0))  # Its lines go back to the objects.


def minima_and_watershed(image):
    """scikit-image's recipe for cells between walls, with its settings tuned on other drawn tissues."""
    gray = np.atleast_3d(image).mean(axis=2)
    polarity = np.sign(skew(gray - ndimage.gaussian_filter(gray, 4), axis=None))
    relief = ndimage.gaussian_filter(polarity * gray, 1.5)
    return watershed(relief, ndimage.label(h_minima(relief, 0.07 * np.ptp(relief)))[0])


def forest_and_watershed(images, truths):
    """scikit-image's trainable segmentation, on ground, rim and interior, then a watershed from the interiors."""

    def features(image):
        colour = np.atleast_3d(image) * np.ones(max(np.atleast_3d(each).shape[2] for each in images)) / 255
        planes = multiscale_basic_features(colour.astype(np.float32), sigma_min=1, sigma_max=16, channel_axis=-1)
        return planes.reshape(-1, planes.shape[2])

    random = np.random.default_rng(0)
    rows, classes = [], []
    for image, truth in zip(images, truths, strict=True):
        chosen = random.choice(truth.size, 10_000, replace=False)
        rows.append(features(image)[chosen])
        classes.append(((truth > 0) * (2 - find_boundaries(truth))).ravel()[chosen])
    forest = RandomForestClassifier(50, max_depth=12, random_state=0).fit(np.vstack(rows), np.hstack(classes))

    def segment(image):
        ground, _, interior = forest.predict_proba(features(image)).T.reshape(3, *image.shape[:2])
        cores = ndimage.label(interior > 0.5)[0]
        cores[np.bincount(cores.ravel())[cores] < 20] = 0
        return watershed(-interior, cores, mask=ground < 0.5)

    return segment


def drawn_tissues(count):
    """Images and label maps, from a seed that no default was chosen on."""
    random = np.random.default_rng(2027)
    return map(list, zip(*(drawn_scenes.tissue(random, 256) for _ in range(count)), strict=True))


def speed():
    segmenter = sg.QuadtreeSegmenter()
    peer = cv2.ximgproc.segmentation.createGraphSegmentation()
    peer_name = "`ximgproc` graph segmentation"
    for height, width in ((256, 256), (480, 640), (1080, 1920)):
        image = photo(height, width)
        job = f"`QuadtreeSegmenter` `predict`, {height} x {width}, colour"
        yield compare(job, partial(segmenter.predict, [image]), peer_name, partial(peer.processImage, image), 2)

    def regions_of_file(path):
        small = cv2.resize(cv2.imread(path), (128, 128), interpolation=cv2.INTER_AREA)
        return cv2.ximgproc.segmentation.createGraphSegmentation().processImage(small)

    paths = wang()[0][::10]
    pipeline = make_pipeline(sg.ImageResizer((128, 128)), segmenter)
    yield compare(
        "a Pipeline from 30 JPEG files to regions at 128 x 128",
        lambda: pipeline.fit(paths[:1]).predict(paths[:30]),
        f"`imread`, `resize` and {peer_name}",
        partial(on_threads, regions_of_file, paths[:30]),
        1,
    )

    images = [image for image, _ in nuclei()][1:40:2]
    files = sorted((data_folder() / "nuclei" / "images").iterdir())[1:40:2]
    field = np.tile(images[0], (8, 8))[:2048, :2048]
    objects = sg.ObjectSegmenter()
    for name, recipe in {"scikit-image": otsu_and_watershed, "OpenCV": opencv_watershed}.items():
        jobs = {
            "`predict`, 20 images of nuclei": (objects.predict, images, recipe),
            "`count`, the same as PNG files": (objects.count, files, lambda path, f=recipe: f(sg.read_image(path))),
            "`predict`, 2,048 x 2,048 of nuclei": (objects.predict, [field], recipe),
        }
        for job, (ours, X, theirs) in jobs.items():
            peer_call = partial(on_threads, theirs, X)
            yield compare(f"`ObjectSegmenter` {job}", partial(ours, X), f"Otsu and a watershed, {name}", peer_call, 2)

    tissues, _ = drawn_tissues(20)
    yield compare(
        "`ObjectSegmenter` `predict`, 20 drawn tissues of 256 x 256",
        partial(sg.ObjectSegmenter("walls").predict, tissues),
        "`h_minima` and `watershed`",
        partial(on_threads, minima_and_watershed, tissues),
        1,
    )


def agreement(labels, truths):
    rand = np.mean([rand_score(truth.ravel(), labels.ravel()) for truth in truths])
    variation = np.mean([variation_of_information(truth, labels).sum() for truth in truths])
    return sg.metrics.segmentation_covering(truths, labels), rand, variation


def by_halves(name, headings, scores):
    """Rows of each method's mean scores, on the images that were held out and on all."""
    count = len(next(iter(scores.values())))
    parts = {f"the {count // 2} held out": slice(1, None, 2), f"all {count}, half of them tuned on": slice(None)}
    for images, part in parts.items():
        for method, table in scores.items():
            means = (f"{value:.3f}" for value in np.atleast_1d(np.mean(table[part], axis=0)))
            yield {f"`{name}` images": images, "Method": method, **dict(zip(headings, means, strict=True))}


def over_views(images, references):
    """The mean and the standard deviation, over the views, of the default's mean scores."""
    means = []
    for view in VIEWS:
        labels = sg.QuadtreeSegmenter().predict([image[view] for image in images])
        truths = [[truth[view] for truth in truths] for truths in references]
        means.append(np.mean(list(map(agreement, labels, truths)), axis=0))
    return [f"{values.mean():.3f} ± {values.std(ddof=1):.3f}" for values in np.transpose(means)]


def label_free_picks(name, images, truths, measure):
    """The number of regions that `score` picks without labels, beside the one that the labels pick."""
    segmenters = [sg.QuadtreeSegmenter(n_regions=count) for count in CHOICES]
    picked = np.argmax([segmenter.score(images) for segmenter in segmenters])
    ratings = [np.mean(list(map(measure, truths, segmenter.predict(images)))) for segmenter in segmenters]
    return {
        "Held-out images": f"`{name}`",
        "Regions picked without labels": CHOICES[picked],
        "Its covering or F1": f"{ratings[picked]:.3f}",
        "Best choice": CHOICES[np.argmax(ratings)],
        "The best's": f"{max(ratings):.3f}",
    }


def tissue_rows():
    images, truths = drawn_tissues(40)
    course = {name: sg.read_image(data_folder() / "course" / f"{name}.png") for name in POINTS}
    methods = {
        '`ObjectSegmenter("walls")`': lambda image: sg.ObjectSegmenter("walls").predict([image])[0],
        "`h_minima` and `watershed`": minima_and_watershed,
    }
    for method, segment in methods.items():
        f1 = sg.metrics.object_f1_score(truths, list(map(segment, images)))
        row = {"Method": method, "Object F1, 40 drawn tissues": f"{f1:.3f}"}
        for name, image in course.items():
            n_alone, n_empty = cells_alone(name, segment(image))
            row[f"`{name}`, {len(POINTS[name])} cells"] = f"{n_alone}, and {n_empty} extra"
        yield row


def learning_rows():
    for name, separated_by, pairs in sets_to_learn():
        train, test = (list(map(list, zip(*part, strict=True))) for part in (pairs[:5], pairs[5:]))
        fitted = sg.ObjectSegmenter(separated_by).fit(*train)
        with warnings.catch_warnings(action="ignore"):
            unfitted = sg.ObjectSegmenter(separated_by).score(*test)
        peer = sg.metrics.object_f1_score(test[1], list(map(forest_and_watershed(*train), test[0])))
        yield {
            "Object F1, 5 images to train": f"`{name}`, {len(test[0])} others",
            "Without `fit`": f"{unfitted:.3f}",
            "With `fit`": f"{fitted.score(*test):.3f}",
            "`method_`": fitted.method_,
            "A forest and `watershed`": f"{peer:.3f}",
        }


def quality():
    photographs, references = map(list, zip(*bsds(), strict=True))
    results = {
        "`QuadtreeSegmenter()`": sg.QuadtreeSegmenter().predict(photographs),
        "`felzenszwalb`": [felzenszwalb(image, scale=500, sigma=0.8, min_size=1500) for image in photographs],
    }
    scores = {name: list(map(agreement, labels, references)) for name, labels in results.items()}
    headings = ["Covering", "Rand index", "Variation of information"]
    yield from by_halves("bsds", headings, scores)
    spreads = dict(zip(headings, over_views(photographs[1::2], references[1::2]), strict=True))
    yield {"`bsds` images": f"the held out, in {len(VIEWS)} views", "Method": "`QuadtreeSegmenter()`", **spreads}

    images, truths = map(list, zip(*nuclei(), strict=True))
    results = {
        "`ObjectSegmenter()`": sg.ObjectSegmenter().predict(images),
        "with `split_touching=False`": sg.ObjectSegmenter(split_touching=False).predict(images),
        "`QuadtreeSegmenter(split_touching=True)`": sg.QuadtreeSegmenter(split_touching=True).predict(images),
        "Otsu and a watershed, scikit-image": map(otsu_and_watershed, images),
        "Otsu and a watershed, OpenCV": map(opencv_watershed, images),
    }
    scores = {name: list(map(sg.metrics.object_f1_score, truths, labels)) for name, labels in results.items()}
    yield from by_halves("nuclei", ["Object F1"], scores)

    yield label_free_picks("bsds", photographs[1::2], references[1::2], sg.metrics.segmentation_covering)
    yield label_free_picks("nuclei", images[1::2], truths[1::2], sg.metrics.object_f1_score)
    yield from tissue_rows()
    yield from learning_rows()


def scaling():
    default = sg.QuadtreeSegmenter()
    textbook = sg.QuadtreeSegmenter(0.05, 0.05, min_size=4)
    for megapixels in (1, 12, 50):
        side = int(1000 * megapixels**0.5)
        images = {
            "photographs": photo(side, side),
            "noise": np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8),
        }
        for name, image in images.items():
            row = {"Megapixels": megapixels, "Content": name}
            for setting, segmenter in {"Default": default, "Thresholds 0.05, `min_size=4`": textbook}.items():
                segmenter.predict([image[:500, :500]])
                call = lambda segmenter=segmenter, image=image: segmenter.predict([image])  # noqa: E731
                row[setting] = f"{duration(seconds(call))}, {megabytes(peak_bytes(call))}"
            yield row
