"""Finding the pairs of images that may be copies, and how one would lie on the other, without comparing all pairs.

Thumbnails find copies of the whole frame, even of images with no spots. Spots find those that were cropped,
bordered or turned by any angle. A look at the miniatures then drops most of the pairs before they are decoded again.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, sparse

from skimgfund._core.geometry import resizing_matrix
from skimgfund._core.neighbors import build_index
from skimgfund._core.threads import run_tasks
from skimgfund.registration import find_consensus
from skimgfund.retrieval._copies.fit import FLAT, blurred_planes, correlate, lay, shared_blocks
from skimgfund.retrieval._copies.matches import find_matches
from skimgfund.retrieval._copies.sketch import Sketch
from skimgfund.retrieval._neighbor_graph import find_neighbors
from skimgfund.retrieval._verification import matched_points

# These were chosen on edited copies of half of the BSDS photographs, as the least that lose none.
_CANDIDATES = 4  # for each image and each way of looking; further copies are reached through these
_LEAST_VOTES = 3.5
_LEAST_INLIERS = 6
_LEAST_CORRELATION = 0.9  # between thumbnails
# In the miniatures of a copy, half of the blocks agree well or, if a watermark covers more, a quarter almost exactly.
_MOST_ERRORS = ((0.5, 0.02), (0.25, 0.003))
_AMPLE_AREA = 128**2  # pixels
_FREQUENCIES = 8  # along each side of a thumbnail
_TOLERANCE = 1.5  # pixels
_MAX_TRIALS = 100


class Candidate(NamedTuple):
    """Two images in rising order, and a matrix from the first to the second, with each taken for a single pixel."""

    first: int
    second: int
    matrix: np.ndarray


def find_candidates(sketches: dict[int, Sketch], tolerance: float, n_threads: int) -> list[Candidate]:
    """List the possible copies among numbered images. A pair may come twice, with different matrices."""
    # Identical images would be each other's nearest, and hide the rest, so one of them stands for all.
    firsts: dict[tuple[int, bytes], int] = {}
    candidates = []
    for image, sketch in sketches.items():
        first = firsts.setdefault((sketch.checksum, sketch.miniature.tobytes()), image)
        if first != image:
            candidates.append(Candidate(first, image, np.eye(3)))
    images = list(firsts.values())
    if len(images) > 1:
        distinct = [sketches[image] for image in images]
        found = [*_by_thumbnails(distinct, n_threads), *_by_spots(distinct, n_threads)]

        def is_alike(number: int) -> bool:
            first, second, matrix = found[number]
            return _miniatures_agree(distinct[first], distinct[second], matrix, tolerance)

        alike = itertools.compress(found, run_tasks(is_alike, len(found), n_threads))
        candidates += [Candidate(images[first], images[second], matrix) for first, second, matrix in alike]
    return candidates


def _miniatures_agree(first: Sketch, second: Sketch, matrix: np.ndarray, tolerance: float) -> bool:
    """Tell whether their blocks with texture correlate as those of copies do. With no such block, they may."""
    if abs(np.linalg.det(matrix)) * second.miniature.size < first.miniature.size:
        return _miniatures_agree(second, first, np.linalg.inv(matrix), tolerance)
    shape = first.miniature.shape
    laid = lay(second.miniature.astype(np.float32), matrix, shape)
    ours, theirs = blurred_planes(np.concatenate([first.miniature, laid], axis=2))
    correlations, contrasts = correlate(shared_blocks(shape, matrix), ours, theirs)
    errors = 1 - correlations[contrasts.min(axis=0) > FLAT]
    # Each pixel of a miniature averages the damage in many of the image, unless that is small itself.
    tolerance *= max(_AMPLE_AREA / min(first.area, second.area), 1)
    return not len(errors) or any(np.quantile(errors, share) <= tolerance * most for share, most in _MOST_ERRORS)


def _unturnable(thumbnails: np.ndarray) -> np.ndarray:
    """Return rows that mirroring and quarter turns leave alone: those only negate and transpose cosine coefficients."""
    sizes = np.sqrt(np.abs(fft.dctn(thumbnails, axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES]))
    rows, cols = np.triu_indices(_FREQUENCIES)
    return np.hstack([sizes[:, rows, cols] + sizes[:, cols, rows], np.abs(sizes[:, rows, cols] - sizes[:, cols, rows])])


def _symmetries(thumbnails: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield thumbnails in their eight positions, each with the matrix that takes them there."""
    for down, across in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        flipped = thumbnails[:, ::down, ::across]
        matrix = np.diag([down, across, 1.0])
        yield flipped, matrix
        yield flipped.swapaxes(1, 2), matrix[[1, 0, 2]]


def _by_thumbnails(sketches: list[Sketch], n_threads: int) -> Iterator[Candidate]:
    thumbnails = np.array([sketch.thumbnail for sketch in sketches])
    neighbors = find_neighbors(build_index(_unturnable(thumbnails), "euclidean"), _CANDIDATES + 1, n_threads).positions
    positions, matrices = zip(*_symmetries(thumbnails), strict=True)
    theirs = thumbnails[neighbors]
    correlations = np.array([np.einsum("nij,nkij->nk", np.ascontiguousarray(each), theirs) for each in positions])
    for image, rank in np.argwhere(correlations.max(axis=0) >= _LEAST_CORRELATION).tolist():
        other = int(neighbors[image, rank])
        matrix = matrices[correlations[:, image, rank].argmax()]
        if image < other:
            yield Candidate(image, other, matrix)
        elif other < image and image not in neighbors[other]:  # A pair that chose each other is listed once.
            yield Candidate(other, image, matrix.T)


def _most_voted(sketches: list[Sketch], n_threads: int) -> list[tuple[int, int, bool]]:
    """List the pairs whose matched spots agree best on one turn, each with whether one image is mirrored."""
    images = np.repeat(np.arange(len(sketches)), [len(sketch.spots.frames) for sketch in sketches])
    frames, signatures, is_flipped = map(np.concatenate, zip(*(sketch.spots for sketch in sketches), strict=True))
    ours, theirs = find_matches(signatures, images, n_threads)
    is_mirrored = is_flipped[ours] != is_flipped[theirs]
    # A vote is a unit vector in the direction of its turn, so those that come by chance cancel.
    turns = frames[theirs, 3] - np.where(is_mirrored, -frames[ours, 3], frames[ours, 3])
    places = (images[ours], 2 * images[theirs] + is_mirrored)
    tally = sparse.csr_array((np.exp(2j * np.pi * turns), places), (len(sketches), 2 * len(sketches)))
    tally.sum_duplicates()  # SciPy 1.13.0 leaves them apart.
    pairs = set()
    for image, (start, stop) in enumerate(itertools.pairwise(tally.indptr)):
        votes = np.abs(tally.data[start:stop])
        best = np.argsort(-votes, kind="stable")[: 2 * _CANDIDATES]
        for column in tally.indices[start + best[votes[best] >= _LEAST_VOTES]].tolist():
            other, mirrored = divmod(column, 2)
            pairs.add((min(image, other), max(image, other), bool(mirrored)))
    return sorted(pairs)


def _by_spots(sketches: list[Sketch], n_threads: int) -> list[Candidate]:
    pairs = _most_voted(sketches, n_threads)

    def align(number: int) -> Candidate:
        first, second, is_mirrored = pairs[number]
        return Candidate(first, second, _alignment(sketches[first], sketches[second], is_mirrored))

    return [found for found in run_tasks(align, len(pairs), n_threads) if np.isfinite(found.matrix).all()]


def _alignment(first: Sketch, second: Sketch, is_mirrored: bool) -> np.ndarray:
    """Return the turn, scale and shift that most spots agree on, or NaN. An edit adds no perspective."""
    frames = first.spots.frames
    if is_mirrored:
        frames = frames * (1, -1, 1, -1) + (0, first.shape[1] - 1, 0, 0.5)
    source, target = matched_points(frames, first.spots.signatures, second.spots.frames, second.spots.signatures)
    source = source * (1, first.stretch)
    target = target * (1, second.stretch)
    consensus = find_consensus(
        source, target, "similarity", _TOLERANCE, max_trials=_MAX_TRIALS, min_inliers=_LEAST_INLIERS
    )
    flip = np.diag([1, -1 if is_mirrored else 1, 1])
    matrix = np.diag([1, 1 / second.stretch, 1]) @ consensus.matrix @ np.diag([1, first.stretch, 1])
    return resizing_matrix(second.shape, (1, 1)) @ matrix @ resizing_matrix((1, 1), first.shape) @ flip
