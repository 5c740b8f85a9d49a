"""The closest signatures of every spot in a collection, found by sorting and not by comparing all pairs.

Close signatures often begin with the same bits, and then lie near each other once sorted. Sorting several times, each
time from another bit on, gives every pair several chances (Charikar, 2002).
"""

import numpy as np

from skimgfund._core.threads import run_tasks
from skimgfund._kernels.jit import exact_helper, exact_kernel
from skimgfund.retrieval._vocabulary import count_bits

# These were chosen on edited copies of half of the BSDS photographs, among 2,000 others.
_MOST_BITS = 24
_REACH = 8  # places in a sorted list
_N_KEPT = 4  # matches of a spot, each in another image


def find_matches(signatures: np.ndarray, images: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of spots, and those of their matches in other images. `images` says whose each spot is."""
    matches = np.full((len(images), _N_KEPT), -1, np.int32)
    distances = np.full(matches.shape, _MOST_BITS + 1, np.uint8)
    parts = np.ascontiguousarray(signatures).view("<u2")
    positions = np.arange(len(images), dtype=np.uint64)

    def sort_from(part: int) -> np.ndarray:
        # Sorting keys that end in their position is several times quicker than `argsort`.
        keys = parts[:, part].astype(np.uint64) << 48 | parts[:, part - 1].astype(np.uint64) << 32 | positions
        return np.sort(keys).astype(np.uint32)

    for order in run_tasks(sort_from, parts.shape[1], n_threads):
        _compare_neighbors(signatures.take(order, axis=0), order, images, matches, distances)
    ours, slots = np.nonzero(matches >= 0)
    return ours, matches[ours, slots]


@exact_helper
def _offer(match: np.uint32, bits: np.int64, images: np.ndarray, matches: np.ndarray, distances: np.ndarray) -> None:
    """Let a match replace a spot's farther one in the same image or, if it has none there, its farthest."""
    slot = 0
    for i in range(len(matches)):
        if matches[i] >= 0 and images[matches[i]] == images[match]:
            slot = i
            break
        if distances[i] > distances[slot]:
            slot = i
    if bits < distances[slot]:
        matches[slot] = match
        distances[slot] = bits


@exact_kernel
def _compare_neighbors(
    ordered: np.ndarray, order: np.ndarray, images: np.ndarray, matches: np.ndarray, distances: np.ndarray
) -> None:
    for i in range(len(order)):
        for j in range(i + 1, min(i + 1 + _REACH, len(order))):
            bits = count_bits(ordered[i, 0] ^ ordered[j, 0]) + count_bits(ordered[i, 1] ^ ordered[j, 1])
            if bits <= _MOST_BITS and images[order[i]] != images[order[j]]:
                _offer(order[j], bits, images, matches[order[i]], distances[order[i]])
                _offer(order[i], bits, images, matches[order[j]], distances[order[j]])
