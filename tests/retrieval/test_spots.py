import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import data as samples

from skimgfund.retrieval._copies.matches import find_matches
from skimgfund.retrieval._copies.sketch import find_spots
from skimgfund.retrieval._copies.spots import strongest_spots

# Sides of 4 n + 1 pixels halve about their centre.
GRAY = (samples.camera()[:500:4, :500:4] / 255).astype(np.float32)


def differing_bits(first, second):
    return np.bitwise_count(first[:, np.newaxis] ^ second).sum(axis=2)


def test_a_gaussian_spot_is_found_where_it_lies_with_its_size():
    rows, cols = np.indices((90, 110))
    for sigma in (2, 3.5, 7):
        spot = np.exp(-((rows - 40.3) ** 2 + (cols - 61.6) ** 2) / (2 * sigma**2))
        ((row, col, found, _),), _ = strongest_spots(spot.astype(np.float32), 1)
        assert_allclose((row, col), (40.3, 61.6), atol=0.15)
        assert 0.75 < found / sigma < 1  # It is that of the finer of the two Gaussians.


def test_patches_equal_the_naive_reference():
    frames, patches = strongest_spots(GRAY, 100)
    finest = frames[:, 2] < 2**0.75
    assert finest.sum() > 10
    level = ndimage.gaussian_filter(ndimage.gaussian_filter(GRAY, 1, truncate=2.25), 1, truncate=2.25)
    down, across = 1.5 * (np.indices((8, 8)).reshape(2, -1) - 3.5)
    for (row, col, sigma, turn), patch in zip(frames[finest], patches[finest], strict=True):
        places = col + 1j * row + sigma * np.exp(-2j * np.pi * turn) * (across + 1j * down)
        values = ndimage.map_coordinates(level, [places.imag, places.real], order=1, mode="nearest")
        near = np.ptp(values) / 10
        assert_allclose(patch, np.subtract.outer(values, values).clip(-near, near).sum(axis=1), atol=near)


def test_a_turn_or_a_mirror_keeps_the_signatures():
    spots = find_spots(GRAY)
    rows, cols = spots.frames[:, :2].T
    last = len(GRAY) - 1
    for image, places, is_mirrored in ((np.rot90(GRAY), [last - cols, rows], False), (GRAY.T, [cols, rows], True)):
        other = find_spots(image)
        same = cdist(np.transpose(places), other.frames[:, :2]).argmin(axis=1)
        assert np.mean(differing_bits(spots.signatures, other.signatures[same]).diagonal() <= 2) > 0.95
        assert np.mean((spots.is_flipped != other.is_flipped[same]) == is_mirrored) > 0.95


@given(n_spots=st.integers(0, 9), seed=st.integers(0, 99))
def test_among_a_few_spots_each_gets_its_nearest_in_every_other_image(n_spots, seed):
    random = np.random.default_rng(seed)
    signatures = np.packbits(random.random((n_spots, 128)) < 0.1, axis=1).view("<u8")
    images = random.integers(4, size=n_spots)
    bits = differing_bits(signatures, signatures)
    nearest = [(spot, image, bits[spot, images == image].min()) for spot in range(n_spots) for image in set(images)]
    ours, theirs = find_matches(signatures, images, 1)
    assert sorted(zip(ours, images[theirs], bits[ours, theirs], strict=True)) == sorted(
        (spot, image, least) for spot, image, least in nearest if image != images[spot] and least <= 24
    )


def test_close_signatures_are_found_among_many():
    random = np.random.default_rng(0)
    bits = random.random((20_000, 128)) < 0.5
    bits[-200:] = bits[:200] ^ (random.random((200, 128)) < 0.08)
    ours, theirs = find_matches(np.packbits(bits, axis=1).view("<u8"), np.arange(len(bits)), 1)
    assert (np.abs(ours - theirs) == len(bits) - 200).all()
    assert len(ours) > 0.95 * 400
