"""The small calls that have no topic of their own, each against its nearest peer. Bold marks a missed target."""

from functools import partial

import cv2
import numpy as np
from skimage import feature, transform

import skimgfund as sg
from benchmarks.harness import faces, median_times, on_threads, one_thread, photo, tiles, wang

SIFT = cv2.SIFT.create()


def each(function):
    return lambda X: [function(image) for image in X]


def opencv_each(function):
    """One image is left to OpenCV's own threads, and several are shared out among a pool's."""
    return lambda X: on_threads(function, X) if len(X) > 1 else function(X[0])


def cell(ours, peer, target=1):
    """The peer's time over ours. The peer gets the better of every core and one."""
    our_time, peer_threaded = median_times(ours, peer, brief=True)
    with one_thread():
        (peer_single,) = median_times(peer, brief=True)
    ratio = min(peer_threaded, peer_single) / our_time
    return f"{ratio:.1f}x" if ratio >= target else f"**{ratio:.2f}x**"


def to_unit(image):
    """What an OpenCV user must do last to get our output, which is float32 on 0..1."""
    return cv2.addWeighted(image, 1 / 255, image, 0, 0, dtype=cv2.CV_32F) if image.dtype == np.uint8 else image


def opencv_corners(gray, block_size=5, min_distance=1):
    return cv2.goodFeaturesToTrack(gray, 500, 0.001, min_distance, blockSize=block_size, useHarrisDetector=True)


def opencv_hsv(image):
    return cv2.calcHist([cv2.cvtColor(image, cv2.COLOR_RGB2HSV)], [0, 1, 2], None, [12, 3, 8], [0, 180, 0, 256, 0, 256])


def opencv_hog(X):
    return opencv_each(cv2.HOGDescriptor(X.shape[2:0:-1], (16, 16), (8, 8), (8, 8), 9).compute)(X)


def opencv_segments(image):
    return cv2.ximgproc.segmentation.createGraphSegmentation().processImage(image)


# For each call on a batch: ours, the peer's name, the peer, and whether the images are grey.
CALLS = {
    "`HSVHistogramTransformer`": (
        sg.HSVHistogramTransformer().transform,
        "`cvtColor` + `calcHist`",
        opencv_each(opencv_hsv),
        False,
    ),
    "`GradientHistogramTransformer`": (
        sg.GradientHistogramTransformer(cell_size=8).transform,
        "`HOGDescriptor`",
        opencv_hog,
        True,
    ),
    "Harris `detect`": (
        sg.HarrisCornerDetector(1, max_keypoints=500).detect,
        "`goodFeaturesToTrack`",
        opencv_each(opencv_corners),
        True,
    ),
    "Harris `response`": (
        sg.HarrisCornerDetector(1).response,
        "`cornerHarris`",
        opencv_each(lambda image: cv2.cornerHarris(image, 5, 3, 0.04)),
        True,
    ),
    "Blobs `describe`": (
        sg.BlobDetector().describe,
        "`SIFT.detectAndCompute`",
        opencv_each(lambda image: SIFT.detectAndCompute(image, None)),
        True,
    ),
    "`QuadtreeSegmenter`": (sg.QuadtreeSegmenter().predict, "graph segmentation", opencv_each(opencv_segments), False),
    "`integral_image`": (
        each(sg.integral_image),
        "`integral`, 64-bit",
        opencv_each(partial(cv2.integral, sdepth=cv2.CV_64F)),
        True,
    ),
    "`integral_image`, tilted": (
        each(partial(sg.integral_image, tilted=True)),
        "`integral3`, 64-bit",
        opencv_each(partial(cv2.integral3, sdepth=cv2.CV_64F)),
        True,
    ),
    "`match_template`, 16 x 16": (
        each(partial(sg.match_template, template=np.eye(16, dtype=np.uint8))),
        "`matchTemplate`",
        opencv_each(partial(cv2.matchTemplate, templ=np.eye(16, dtype=np.uint8), method=cv2.TM_CCOEFF_NORMED)),
        True,
    ),
}


def by_size():
    batches = {
        gray: {"200 of 32 x 32": tiles(200, 32, gray), "512 x 512": photo(512, 512, gray)[None]}
        for gray in (True, False)
    }
    for name, (ours, peer_name, peer, gray) in CALLS.items():
        cells = {size: cell(partial(ours, X), partial(peer, X)) for size, X in batches[gray].items()}
        yield {"Call": name, "Peer": peer_name} | cells


def against_opencv():
    colour, gray, jpeg, (_, crops, people) = photo(1080, 1920), photo(512, 512, gray=True), wang()[0][0], faces("orl")
    eyes, goal = np.random.default_rng(0).normal([[50, 28], [50, 64]], 2, (len(crops), 2, 2)), [[24, 18], [24, 46]]
    pca, fisher, their_fisher = (
        sg.Eigenfaces(50).fit(crops),
        sg.FisherfaceRecognizer(),
        cv2.face.FisherFaceRecognizer.create(),
    )
    fisher.fit(crops[::2], people[::2])
    their_fisher.train(list(crops[::2]), people[::2])

    turn = np.array([[0.9, -0.2, 90], [0.2, 0.9, -25], [2e-5, 8e-5, 1]])
    turn_in_xy = turn[[1, 0, 2]][:, [1, 0, 2]].copy()
    disc = (np.hypot(*(np.indices((64, 64)) - 31.5)) < 32).astype(np.uint8)

    def align(crop_and_points):
        crop, points = crop_and_points
        matrix = cv2.estimateAffinePartial2D(np.float32(points)[:, ::-1], np.float32(goal)[:, ::-1])[0]
        return cv2.warpAffine(crop, matrix, (64, 64), borderMode=cv2.BORDER_REPLICATE)

    jobs = {
        "`read_image`, a JPEG of 384 x 256": (lambda: sg.read_image(jpeg), lambda: cv2.imread(jpeg)),
        "`ImageResizer`, 1080p to 224 x 224": (
            lambda: sg.ImageResizer((224, 224)).transform([colour]),
            lambda: cv2.resize(colour, (224, 224), interpolation=cv2.INTER_AREA),
        ),
        "the same, nearest": (
            lambda: sg.ImageResizer((224, 224), interpolation="nearest").transform([colour]),
            lambda: cv2.resize(colour, (224, 224), interpolation=cv2.INTER_NEAREST),
        ),
        "`warp_image`, 512 x 512 grey": (
            lambda: sg.warp_image(gray, turn),
            lambda: to_unit(
                cv2.warpPerspective(gray, turn_in_xy, (512, 512), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            ),
        ),
        "`match_template`, 512 x 512, a round mask of 64": (
            lambda: sg.match_template(gray, gray[:64, :64], mask=disc),
            lambda: cv2.matchTemplate(gray, gray[:64, :64], cv2.TM_CCOEFF_NORMED, mask=disc),
        ),
        "`align_images`, 400 faces": (
            lambda: sg.align_images(crops, eyes, goal, shape=(64, 64)),
            lambda: on_threads(align, zip(crops, eyes, strict=True)),
        ),
        "`integral_image`, 1080p colour": (
            lambda: sg.integral_image(colour),
            lambda: cv2.integral(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), sdepth=cv2.CV_64F),
        ),
        "Shi-Tomasi corners 10 pixels apart, 512 x 512": (
            lambda: sg.HarrisCornerDetector(1, measure="shi_tomasi", max_keypoints=500, min_distance=10).detect([gray]),
            lambda: cv2.goodFeaturesToTrack(gray, 500, 0.001, 10, blockSize=5),
        ),
        "Harris at 6 scales, 512 x 512": (
            lambda: sg.HarrisCornerDetector(n_scales=6).detect([gray]),
            lambda: cv2.xfeatures2d.HarrisLaplaceFeatureDetector.create().detect(gray),
        ),
        "`Eigenfaces.transform`, 400 faces": (
            lambda: pca.transform(crops),
            lambda: cv2.PCAProject(crops.reshape(400, -1) / np.float32(255), np.float32([pca.mean_]), pca.components_),
        ),
        "`FisherfaceRecognizer.predict`, 200 faces": (
            lambda: fisher.predict(crops[1::2]),
            lambda: on_threads(their_fisher.predict, crops[1::2]),
        ),
        "the same, one face": (lambda: fisher.predict(crops[1:2]), lambda: their_fisher.predict(crops[1])),
    }
    for name, (ours, peer) in jobs.items():
        yield {"Call": name, "Speed-up over OpenCV": cell(ours, peer)}


def against_scikit_image():
    gray, small = photo(512, 512, gray=True), tiles(4, 24, gray=True)
    table, boxes = sg.integral_image(gray), np.random.default_rng(0).integers(1, 250, (10_000, 4))
    haar = sg.HaarFeatureTransformer(n_features=None).fit(small)
    jobs = {
        "`rectangle_sum`, 10,000 rectangles": (
            lambda: sg.rectangle_sum(table, boxes),
            lambda: transform.integrate(table[1:, 1:], boxes[:, :2], boxes[:, :2] + boxes[:, 2:] - 1),
        ),
        "all Haar features of 4 images of 24 x 24": (
            lambda: haar.transform(small),
            lambda: [feature.haar_like_feature(transform.integral_image(image), 0, 0, 24, 24) for image in small],
        ),
        "Moravec `response`, 512 x 512": (
            lambda: sg.MoravecCornerDetector().response([gray]),
            lambda: feature.corner_moravec(gray),
        ),
    }
    for name, (ours, peer) in jobs.items():
        yield {"Call": name, "Speed-up over scikit-image": cell(ours, peer, 5)}


def speed():
    yield from by_size()
    yield from against_opencv()
    yield from against_scikit_image()
