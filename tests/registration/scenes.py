"""Pictures with a known geometry."""

import numpy as np
from scipy import ndimage
from skimage import data as samples
from skimage import draw

from skimgfund._core.geometry import apply_matrix, corners_of, similarity_transform


def shift(down, across):
    return similarity_transform(target=(down, across))


def corner_error(matrix, truth, shape):
    return np.abs(apply_matrix(matrix, corners_of(shape)) - apply_matrix(truth, corners_of(shape))).max()


def star_field(matrix, sky=0, exposure=0, count=100, side=400):
    """A uint16 exposure of the stars of one `sky`, moved by a matrix."""
    random = np.random.default_rng(sky)
    places = apply_matrix(matrix, random.uniform(0, side, (count, 2)))
    rows, cols = np.exp(-((np.arange(side) - places.T[..., np.newaxis]) ** 2) / 4)
    light = (rows.T * random.uniform(150, 2000, count)) @ cols
    return np.random.default_rng(exposure).poisson(light + 100).astype(np.uint16)


def sparse_nuclei(side, count, seed=0):
    """A noisy field of small bright ovals on a dark ground."""
    random = np.random.default_rng(seed)
    field = np.zeros((side, side))
    for center in random.uniform(0, side, (count, 2)):
        oval = draw.ellipse(*center, *random.uniform(4, 8, 2), shape=field.shape, rotation=random.uniform(0, np.pi))
        field[oval] = random.uniform(0.3, 1)
    return ndimage.gaussian_filter(field, 1) + random.normal(0.1, 0.01, field.shape)


def with_logo(photo):
    """The photograph with a crisp and detailed square in its lower right corner."""
    marked = photo.copy()
    marked[-105:-5, -105:-5] = samples.coins()[90:290:2, 20:220:2, np.newaxis]
    return marked
