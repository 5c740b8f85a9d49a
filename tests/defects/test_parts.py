"""The kernels and the alignment, against naive references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from skimgfund._core.geometry import apply_matrix, center_of, similarity_transform, warp
from skimgfund._kernels.mahalanobis import N_COEFFICIENTS
from skimgfund.defects import _features
from skimgfund.defects._alignment import learn_alignment
from skimgfund.defects._gaussians import Eigenpatches, GroupGaussians, patch_places, windows
from tests.defects.drawn import board, shots, surfaces

sides = st.integers(16, 45)
seeds = st.integers(0, 1000)


def noise(shape, seed):
    return np.random.default_rng(seed).random(shape, np.float32)


@given(sides, sides, seeds)
def test_derivatives_are_rectified_and_pooled_under_a_tent(height, width, seed):
    plane = noise((height, width), seed)
    padded = np.pad(plane, 3, "symmetric")
    responses = []
    for step in ((0, 1), (1, 0), (1, 1), (1, -1)):
        before, after = np.roll(padded, step, (0, 1)), np.roll(padded, np.negative(step), (0, 1))
        slope, bend = after - before, after + before - 2 * padded
        responses += [slope, -slope, bend, -bend]
    rectified = np.dstack(responses).clip(0)[1:-1, 1:-1]
    tent = (4 - np.abs(np.arange(8) - 3.5)) / 16
    tops, lefts = (np.arange(side // 4) * side // (side // 4) for side in plane.shape)
    expected = [[np.einsum("i,j,ijk", tent, tent, rectified[r : r + 8, c : c + 8]) for c in lefts] for r in tops]
    assert_allclose(_features._derivatives(plane), expected, atol=1e-5)


@given(sides, sides, seeds)
def test_ridges_are_the_extremes_of_second_differences_summed_along_lines(height, width, seed):
    plane = noise((height, width), seed)
    tops, lefts = (np.arange(side // 8) * side // (side // 8) for side in plane.shape)
    expected = []
    for along, across in _features._LINES:
        weights = np.zeros((21, 21))
        for offset, weight in ((-across, 1), (0, -2), (across, 1)):
            np.add.at(weights, tuple((along + offset + 10).T), weight)
        bends = ndimage.correlate(plane.astype(float), weights, mode="reflect")
        for signed in (bends, -bends):
            peaks = np.maximum.reduceat(np.maximum.reduceat(signed.clip(0), tops), lefts, axis=1)
            expected.append(peaks / (np.abs(bends).mean() + 1e-3))
    assert_allclose(_features._ridges(plane), expected, atol=1e-4)


@given(st.integers(1, 5), seeds)
def test_each_row_is_measured_by_its_own_gaussian(n_groups, seed):
    rows = noise((30, N_COEFFICIENTS), seed)
    groups = np.random.default_rng(seed).integers(n_groups, size=30)
    means = noise((n_groups, N_COEFFICIENTS), seed + 1)
    whiteners = noise((n_groups, N_COEFFICIENTS, N_COEFFICIENTS), seed + 2)
    expected = np.linalg.norm(np.einsum("ni,nij->nj", rows - means[groups], whiteners[groups]), axis=1)
    assert_allclose(GroupGaussians(means, whiteners).distances(rows, groups), expected, rtol=1e-4)


def test_a_group_that_the_model_lacks_does_not_reach_the_kernel():
    gaussians = GroupGaussians.learn(noise((50, N_COEFFICIENTS), 0), np.arange(50) % 2, 2)
    with pytest.raises(ValueError, match="do not fit together"):
        gaussians.distances(noise((3, N_COEFFICIENTS), 1), np.arange(3))


def test_eigenpatches_keep_the_length_of_what_they_have_never_seen():
    patches = noise((300, 90), 0)
    patches[:, -1] = 0
    space = Eigenpatches.learn(patches)
    odd = patches[:5] + 3 * np.eye(90, dtype=np.float32)[-1]
    lengths = np.linalg.norm(odd - space.mean, axis=1)
    assert_allclose(np.linalg.norm(space.project(odd), axis=1), lengths, rtol=1e-4)


@pytest.mark.parametrize("angle", [-170, -88, 3, 47, 120])
def test_a_square_part_is_aligned_by_its_details(angle):
    alignment = learn_alignment(list(shots(board(1), 12, 0, turn=180, shift=3)[..., 0].astype(np.float32)))
    part = board(1).astype(np.float32)
    middle = center_of(part.shape)
    motion = similarity_transform(1, angle, middle, np.add(middle, (2.5, -3)))
    moved = warp(part, np.linalg.inv(motion), part.shape[:2])
    corners = np.array([[14.0, 14], [14, 49], [49, 49]])
    found = alignment.matrix(moved[..., 0]) @ np.linalg.inv(alignment.matrix(part[..., 0]))
    assert_allclose(apply_matrix(found, corners), apply_matrix(motion, corners), atol=0.3)


def test_surfaces_and_parts_that_stay_put_are_not_aligned():
    assert learn_alignment(list(surfaces(12, 0).astype(np.float32))) is None
    assert learn_alignment(list(shots(board(1), 12, 0)[..., 0].astype(np.float32))) is None


@given(st.integers(3, 40), st.integers(3, 40), st.integers(1, 2))
def test_the_patches_that_are_judged_cover_every_cell(n_rows, n_cols, stride):
    cells = np.arange(n_rows * n_cols).reshape(n_rows, n_cols, 1)
    patches = windows(cells)[patch_places(cells, stride)]
    assert patches.shape[:2] == (-(-n_rows // stride), -(-n_cols // stride))
    assert len(np.unique(patches)) == cells.size
