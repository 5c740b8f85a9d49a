"""Small images of one shape are worked on together, which must change nothing."""

import numpy as np
import pytest
from scipy import ndimage

import skimgfund as sg
from tests.catalog import assert_same, outputs

METHODS = ["response", "predict", "transform", "describe"]


@pytest.mark.parametrize("limits", [{}, {"max_keypoints": 3}, {"min_distance": 6, "max_keypoints": 5}])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (sg.HarrisCornerDetector, {}),
        (sg.HarrisCornerDetector, {"n_scales": 3}),
        (sg.MoravecCornerDetector, {}),
        (sg.BlobDetector, {}),
        (sg.BlobDetector, {"method": "log", "overlap": 1}),
    ],
)
@pytest.mark.parametrize("shape", [(30, 37), (150, 140)])
def test_a_batch_gives_what_its_images_give_alone(kind, options, limits, shape):
    random, detector = np.random.default_rng(0), kind(**options, **limits, n_jobs=1)
    blurs, contrasts = (1, 4, 1, 2, 0.7), (1, 0.01, 0, 30, 0.5)
    X = np.array([c * ndimage.gaussian_filter(random.random(shape), s) for s, c in zip(blurs, contrasts, strict=True)])
    alone = [outputs(detector, METHODS, [image]) for image in X]
    for position, found in enumerate(alone):
        found["describe.image"] = found["describe.image"] + position
    expected = {name: np.concatenate([found[name] for found in alone if found[name].size]) for name in alone[0]}
    assert_same(outputs(detector, METHODS, X), expected)
