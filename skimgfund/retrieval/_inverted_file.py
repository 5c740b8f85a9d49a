"""The keypoints of a collection, listed by visual word, so that a query reads only those that may match.

Each keypoint of a query votes for the images that hold a close signature under one of its nearest words. Votes count
only as far as they agree on one rotation (Jégou, Douze and Schmid, 2008), and a keypoint that matches in many images
says little about each (the same authors, 2009).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skimgfund._core.growing import appended
from skimgfund._core.saving import storable
from skimgfund._kernels.jit import exact_kernel, read_only
from skimgfund.retrieval._local_features import Keypoints
from skimgfund.retrieval._vocabulary import N_BITS, N_CENTRES, N_CHOICES, N_WORDS, count_bits

# The ranks of the two centres in each word that a query looks under, likeliest first.
_RANKS = np.array(sorted(np.ndindex(N_CHOICES, N_CHOICES), key=sum))
_ENTRIES_TO_READ = 1000  # A keypoint opens no further list after this many, so a larger collection takes no longer.
_STOP_WORD = 32  # A list this many times the mean length, on top of that, is of a word too common to be read.
_ROTATION_BINS = 8
# A vote falls off as a Gaussian of the bits that differ. The width was chosen on half of the Holidays photographs.
_VOTE_WIDTH = 22
_FARTHEST_VOTE = 2 * _VOTE_WIDTH
_VOTES = np.exp(-((np.arange(N_BITS + 1) / _VOTE_WIDTH) ** 2)).astype(np.float32)


class _Entries(NamedTuple):
    signatures: np.ndarray
    images: np.ndarray
    turns: np.ndarray  # the orientation, in 256ths of a turn


@storable
@dataclass(frozen=True)
class InvertedFile:
    """The entries of word w are at `starts[w] : starts[w + 1]`, in the order of their images."""

    starts: np.ndarray
    signatures: np.ndarray
    images: np.ndarray
    turns: np.ndarray
    counts: np.ndarray  # of keypoints in each image

    @classmethod
    def empty(cls) -> "InvertedFile":
        """Return the file of no images."""
        return cls(np.zeros(N_WORDS + 1, np.int64), *_room_for(0), np.empty(0, np.int64))

    def extended(self, images: Sequence[Keypoints]) -> "InvertedFile":
        """Return a file that also lists the keypoints of these images."""
        counts = np.array([len(keypoints.frames) for keypoints in images])
        words = np.concatenate([_words(keypoints.choices, _RANKS[:1]) for keypoints in images]).ravel()
        new = _Entries(
            np.concatenate([keypoints.signatures for keypoints in images]),
            np.arange(len(self.counts), len(self.counts) + len(images), dtype=np.int32).repeat(counts),
            np.concatenate([_turns(keypoints) for keypoints in images]),
        )
        starts = self.starts.copy()
        starts[1:] += np.bincount(words, minlength=N_WORDS).cumsum()
        joined = _room_for(starts[-1])
        _merge(self._entries(), read_only(self.starts), new, words, joined, starts[:-1].copy())
        return InvertedFile(starts, *joined, appended(self.counts, counts))

    def votes(self, query: Keypoints) -> np.ndarray:
        """Return each image's votes from a query, as a share of what an exact copy could get."""
        n_images = len(self.counts)
        tallies = np.zeros((n_images, _ROTATION_BINS), np.float32)
        work = _Workspace(np.zeros(n_images, np.float32), np.empty(n_images, np.uint8), np.empty(n_images, np.int32))
        words = _words(query.choices, _RANKS)
        starts = read_only(self.starts)
        _vote(words, read_only(query.signatures), _turns(query), self._entries(), starts, work, tallies)
        most = np.maximum.reduce(list(tallies.T))  # Several times quicker than a maximum along so short an axis.
        return most / np.sqrt(np.maximum(self.counts * len(words), 1))

    def _entries(self) -> _Entries:
        sizes = {len(self.signatures), len(self.images), len(self.turns), self.starts[-1], self.counts.sum()}
        if len(sizes) > 1 or len(self.starts) != N_WORDS + 1:
            raise ValueError("The arrays of this index do not fit each other. Fit the model again.")
        return _Entries(read_only(self.signatures), read_only(self.images), read_only(self.turns))


def _room_for(count: int) -> _Entries:
    return _Entries(np.empty((count, 2), np.uint64), np.empty(count, np.int32), np.empty(count, np.uint8))


def _words(choices: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    words = choices[:, 0, ranks[:, 0]].astype(np.int32) * N_CENTRES + choices[:, 1, ranks[:, 1]]
    return np.ascontiguousarray(words)


def _turns(keypoints: Keypoints) -> np.ndarray:
    return (keypoints.frames[:, 3] * np.float32(256)).astype(np.int32).astype(np.uint8)


@exact_kernel
def _merge(
    old: _Entries, old_starts: np.ndarray, new: _Entries, words: np.ndarray, out: _Entries, ends: np.ndarray
) -> None:
    """Write each word's old entries and then its new ones. `ends` comes in as the start of each list."""
    for word in range(len(ends)):
        for i in range(old_starts[word], old_starts[word + 1]):
            at = ends[word] + i - old_starts[word]
            out.signatures[at, 0] = old.signatures[i, 0]
            out.signatures[at, 1] = old.signatures[i, 1]
            out.images[at] = old.images[i]
            out.turns[at] = old.turns[i]
        ends[word] += old_starts[word + 1] - old_starts[word]
    for i in range(len(words)):
        at = ends[words[i]]
        out.signatures[at, 0] = new.signatures[i, 0]
        out.signatures[at, 1] = new.signatures[i, 1]
        out.images[at] = new.images[i]
        out.turns[at] = new.turns[i]
        ends[words[i]] += 1


class _Workspace(NamedTuple):
    best: np.ndarray  # one keypoint's best vote for each image; zeros between keypoints
    rotations: np.ndarray  # that go with those votes
    voted: np.ndarray  # the images that have one


@exact_kernel
def _vote(
    words: np.ndarray,
    signatures: np.ndarray,
    turns: np.ndarray,
    entries: _Entries,
    starts: np.ndarray,
    work: _Workspace,
    tallies: np.ndarray,
) -> None:
    longest_list = _ENTRIES_TO_READ + _STOP_WORD * len(entries.images) // N_WORDS
    for i in range(len(words)):
        first_half = signatures[i, 0]
        second_half = signatures[i, 1]
        n_voted = 0
        n_read = 0
        total = 0.0
        for word in words[i]:
            if n_read >= _ENTRIES_TO_READ:
                break
            length = starts[word + 1] - starts[word]
            if length > longest_list:
                continue
            n_read += length
            for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
                bits = count_bits(first_half ^ entries.signatures[entry, 0])
                bits += count_bits(second_half ^ entries.signatures[entry, 1])
                if bits > _FARTHEST_VOTE:
                    continue
                image = entries.images[entry]
                if _VOTES[bits] <= work.best[image]:
                    continue
                if work.best[image] == 0:
                    work.voted[n_voted] = image
                    n_voted += 1
                total += _VOTES[bits] - work.best[image]
                work.best[image] = _VOTES[bits]
                work.rotations[image] = (np.int64(entries.turns[entry]) - np.int64(turns[i])) & 255
        for image in work.voted[:n_voted]:
            vote = work.best[image] * np.sqrt(work.best[image] / total)
            position = work.rotations[image] * (_ROTATION_BINS / 256)
            below = int(position)
            tallies[image, below] += vote * (below + 1 - position)
            tallies[image, (below + 1) % _ROTATION_BINS] += vote * (position - below)
            work.best[image] = 0
