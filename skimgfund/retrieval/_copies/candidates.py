"""Finding the pairs of images that may be copies, and how one would lie on the other, without comparing all pairs.

Thumbnails find copies of the whole frame, even of images with no keypoints. Keypoints find those that were cropped,
bordered or turned by any angle.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from skimgfund._core.filters import resize
from skimgfund._core.geometry import resizing_matrix
from skimgfund._core.neighbors import build_index
from skimgfund._core.threads import run_tasks
from skimgfund._kernels.peaks import COL, IMAGE, ROW, SIGMA
from skimgfund.keypoints import BlobDetector, describe_block
from skimgfund.registration import find_consensus
from skimgfund.retrieval._copies.files import Document, opaque
from skimgfund.retrieval._inverted_file import InvertedFile
from skimgfund.retrieval._local_features import Keypoints, encode, mirror, working_gray
from skimgfund.retrieval._neighbor_graph import find_neighbors
from skimgfund.retrieval._verification import matched_points
from skimgfund.retrieval._vocabulary import shipped_vocabulary

# These were chosen on edited copies of half of the BSDS photographs, as the least that lose none.
_SIZE = 176
_BLOBS: dict[str, Any] = {
    "keep": "extrema",
    "min_sigma": 1.2,
    "max_sigma": 6.0,
    "threshold": 0.01,
    "overlap": 1.0,
    "max_keypoints": 200,
}
_CANDIDATES = 4  # for each image and each way of looking; further copies are reached through these
_LEAST_VOTES = 0.004
_LEAST_INLIERS = 6
_LEAST_CORRELATION = 0.9  # between thumbnails

# An image of one tone may vary by this much: two levels of a JPEG file, or a share of a float.
_BYTE_ROUNDING = 2.5 / 255
_FLOAT_ROUNDING = 1e-5
_THUMBNAIL = (16, 16)
_FREQUENCIES = 8  # along each side of a thumbnail
_TOLERANCE = 2.0  # pixels
_MAX_TRIALS = 100


class Glance(NamedTuple):
    """An image as it is searched for keypoints."""

    checksum: int
    cover: int  # its first page that is not blank
    stretch: float  # of the columns of `gray` against its rows, which undoes the rounding of its sides
    gray: np.ndarray


class Sketch(NamedTuple):
    """What is kept of an image while candidates are looked for."""

    checksum: int
    cover: int
    stretch: float
    shape: tuple[int, int]  # of the frame that the keypoints are in
    thumbnail: np.ndarray  # with a mean of 0 and a length of 1
    keypoints: Keypoints
    mirrored: Keypoints


class Candidate(NamedTuple):
    """Two images in rising order, and a matrix from the first to the second, with each taken for a single pixel."""

    first: int
    second: int
    matrix: np.ndarray


def glance_at(document: Document) -> Glance | None:
    """Shrink an image, or return None if it is blank."""
    for cover, page in enumerate(document.pages):
        gray = working_gray(opaque(page), _SIZE, 1)
        rounding = _BYTE_ROUNDING if page.dtype == np.uint8 else _FLOAT_ROUNDING * np.abs(gray).max()
        if np.ptp(gray) > rounding:
            stretch = page.shape[1] / gray.shape[1] * gray.shape[0] / page.shape[0]
            return Glance(document.checksum(), cover, stretch, gray)
    return None


def sketch_all(items: list[Any], n_threads: int) -> list[Any]:
    """Turn each `Glance` among some items into a `Sketch`. Those of one shape share the cost of a call."""
    by_shape = defaultdict(list)
    for place, item in enumerate(items):
        if isinstance(item, Glance):
            by_shape[item.gray.shape].append(place)
    sketches: dict[int, Sketch] = {}
    for places in by_shape.values():
        sketches.update(zip(places, _sketches([items[place] for place in places], n_threads), strict=True))
    return [sketches.get(place, item) for place, item in enumerate(items)]


def _sketches(glances: list[Glance], n_threads: int) -> Iterator[Sketch]:
    block = np.array([glance.gray for glance in glances])
    _, height, width, _ = block.shape
    thumbnails = resize(block, _THUMBNAIL, "area")[..., 0]
    peaks, degrees, descriptors = describe_block(BlobDetector(**_BLOBS), block, n_threads)
    frames = np.column_stack([peaks[:, [ROW, COL, SIGMA]], degrees / 360])
    vocabulary = shipped_vocabulary()
    both = [encode(frames, descriptors, vocabulary), encode(*mirror(frames, descriptors, width), vocabulary)]
    for place, (glance, thumbnail) in enumerate(zip(glances, thumbnails, strict=True)):
        centered = thumbnail - thumbnail.mean()
        centered /= np.linalg.norm(centered) or 1
        plain, mirrored = (Keypoints(*(field[peaks[:, IMAGE] == place] for field in each)) for each in both)
        yield Sketch(glance.checksum, glance.cover, glance.stretch, (height, width), centered, plain, mirrored)


def find_candidates(sketches: dict[int, Sketch], n_threads: int) -> list[Candidate]:
    """List the possible copies among numbered images. A pair may come twice, with different matrices."""
    # Identical images would be each other's nearest, and hide the rest, so one of them stands for all.
    firsts: dict[tuple[int, bytes], int] = {}
    candidates = []
    for image, sketch in sketches.items():
        first = firsts.setdefault((sketch.checksum, sketch.thumbnail.tobytes()), image)
        if first != image:
            candidates.append(Candidate(first, image, np.eye(3)))
    images = list(firsts.values())
    if len(images) > 1:
        distinct = [sketches[image] for image in images]
        found = [*_by_thumbnails(distinct, n_threads), *_by_keypoints(distinct, n_threads)]
        candidates += [Candidate(images[first], images[second], matrix) for first, second, matrix in found]
    return candidates


def _unturnable(thumbnails: np.ndarray) -> np.ndarray:
    """Return rows that mirroring and quarter turns leave alone: those only negate and transpose cosine coefficients."""
    sizes = np.sqrt(np.abs(fft.dctn(thumbnails, axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES]))
    rows, cols = np.triu_indices(_FREQUENCIES)
    return np.hstack([sizes[:, rows, cols] + sizes[:, cols, rows], np.abs(sizes[:, rows, cols] - sizes[:, cols, rows])])


def _symmetries(thumbnail: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a thumbnail in its eight positions, each with the matrix that takes it there."""
    for down, across in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        flipped = thumbnail[::down, ::across]
        matrix = np.diag([down, across, 1.0])
        yield flipped, matrix
        yield flipped.T, matrix[[1, 0, 2]]


def _by_thumbnails(sketches: list[Sketch], n_threads: int) -> Iterator[Candidate]:
    thumbnails = np.array([sketch.thumbnail for sketch in sketches])
    neighbors = find_neighbors(build_index(_unturnable(thumbnails), "euclidean"), _CANDIDATES + 1, n_threads).positions
    for image, others in enumerate(neighbors.tolist()):
        # A pair that chose each other is looked at from its first image only.
        others = [other for other in others if other > image or image not in neighbors[other]]
        positions, matrices = zip(*_symmetries(thumbnails[image]), strict=True)
        correlations = np.einsum("oij,pij->op", thumbnails[others], np.array(positions))
        for other, by_position in zip(others, correlations, strict=True):
            if by_position.max() >= _LEAST_CORRELATION:
                matrix = matrices[by_position.argmax()]
                yield Candidate(image, other, matrix) if image < other else Candidate(other, image, matrix.T)


def _by_keypoints(sketches: list[Sketch], n_threads: int) -> list[Candidate]:
    inverted_file = InvertedFile.empty().extended([sketch.keypoints for sketch in sketches])

    def most_voted(image: int) -> list[tuple[int, int, bool]]:
        found = []
        for is_mirrored, keypoints in ((False, sketches[image].keypoints), (True, sketches[image].mirrored)):
            votes = inverted_file.votes(keypoints, excluded=image)
            voted = np.flatnonzero(votes >= _LEAST_VOTES)
            for other in voted[np.argsort(-votes[voted], kind="stable")[:_CANDIDATES]].tolist():
                found.append((min(image, other), max(image, other), is_mirrored))
        return found

    pairs = sorted({pair for found in run_tasks(most_voted, len(sketches), n_threads) for pair in found})

    def align(number: int) -> Candidate:
        first, second, is_mirrored = pairs[number]
        return Candidate(first, second, _alignment(sketches[first], sketches[second], is_mirrored))

    return [found for found in run_tasks(align, len(pairs), n_threads) if np.isfinite(found.matrix).all()]


def _alignment(first: Sketch, second: Sketch, is_mirrored: bool) -> np.ndarray:
    """Return the turn, scale and shift that most keypoints agree on, or NaN. An edit adds no perspective."""
    ours = first.mirrored if is_mirrored else first.keypoints
    source, target = matched_points(ours.frames, ours.signatures, second.keypoints.frames, second.keypoints.signatures)
    source = source * (1, first.stretch)
    target = target * (1, second.stretch)
    consensus = find_consensus(
        source, target, "similarity", _TOLERANCE, max_trials=_MAX_TRIALS, min_inliers=_LEAST_INLIERS
    )
    flip = np.diag([1, -1 if is_mirrored else 1, 1])
    matrix = np.diag([1, 1 / second.stretch, 1]) @ consensus.matrix @ np.diag([1, first.stretch, 1])
    return resizing_matrix(second.shape, (1, 1)) @ matrix @ resizing_matrix((1, 1), first.shape) @ flip
