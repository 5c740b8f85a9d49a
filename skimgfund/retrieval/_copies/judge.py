"""Putting the two questions to pairs of images, which are decoded when they are needed."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from skimgfund.retrieval._copies.check import compare, make_picture, plainly_differ
from skimgfund.retrieval._copies.exposures import flips_of, have_own_noise, is_nudged
from skimgfund.retrieval._copies.files import Document, opaque
from skimgfund.retrieval._copies.loss import Loss, weigh
from skimgfund.retrieval._copies.marks import is_touched_up, split_layers
from skimgfund.retrieval._copies.notes import read_notes

RELATIONS = ("identical", "resaved", "edited")
# How many images stay decoded, for each thread at their full size, and in all at the size for comparison.
_DOCUMENTS_KEPT = 3
_PICTURES_KEPT = 128
_OTHER_GROUND = 0.12  # Drawings whose tones differ by more are on other paper, or in other ink.
_NO_LOSS = Loss(has_marks=False, retoning=0.0, is_resaved=True, first_replaces=True, second_replaces=True)
_MARKED = Loss(has_marks=True, retoning=0.0, is_resaved=False, first_replaces=False, second_replaces=False)


class Link(NamedTuple):
    """That two images come from one picture."""

    matrix: np.ndarray  # from the first to the second
    mismatch: float
    is_overlaid: bool  # whether one has something on top
    enlargement: float  # how many pixels of the second, as it was decoded, show one of the first

    def reversed(self) -> "Link":
        """Return the same from the second image to the first."""
        return self._replace(matrix=np.linalg.inv(self.matrix), enlargement=1 / self.enlargement)


class Judge:
    """Compares images by their numbers. `read(image, whole)` decodes one, and `covers` names the page of its sketch."""

    def __init__(
        self,
        read: Callable[[int, bool], Document],
        paths: list[str | None],
        covers: dict[int, int],
        tolerance: float,
        n_threads: int,
    ) -> None:
        self._tolerance = tolerance
        self._covers = covers
        self._document = lru_cache(_DOCUMENTS_KEPT * n_threads)(lambda image: read(image, True))
        self._picture = lru_cache(_PICTURES_KEPT)(
            lambda image: make_picture(opaque(read(image, False).pages[covers[image]]))
        )
        self._notes = cache(lambda image: read_notes(paths[image]))
        self._losses: dict[tuple[int, int], tuple[str, Loss]] = {}

    def shape(self, image: int) -> tuple[int, int]:
        """Return an image's height and width."""
        height, width, _ = self._cover(image).shape
        return height, width

    def link(self, first: int, second: int, matrices: list[np.ndarray]) -> Link | None:
        """Tell whether two images come from one picture, under any of the matrices."""
        ours, theirs = self._picture(first), self._picture(second)
        link = Link(np.eye(3), 0.0, False, 1.0) if np.array_equal(ours.channels, theirs.channels) else None
        for matrix in matrices if link is None else []:
            found = compare(ours, theirs, matrix)
            fits = found and found.measures.fit_an_edit(self._tolerance)
            if found and fits and not self._are_two_shots(first, second, matrix, found.matrix):
                residue, changes, _ = found.measures
                enlargement = abs(np.linalg.det(found.matrix)) * np.prod(theirs.shape) / np.prod(ours.shape)
                link = Link(found.matrix, residue.mismatch, changes.is_overlaid(), enlargement)
                break
        return None if link is None or self._differ_as_pages(first, second, link.matrix) else link

    def is_vague(self, image: int) -> bool:
        """Tell whether an image might match two that differ in colour, in noise, or in marks too small for it."""
        return self._picture(image).is_drawing or not self._picture(image).has_color

    def contradict(self, first: int, second: int, matrix: np.ndarray) -> bool:
        """Tell whether two images that each match a third cannot come from one picture."""
        ours, theirs = self._picture(first), self._picture(second)
        found = compare(ours, theirs, matrix) if ours.has_color and theirs.has_color else None
        has_other_hue = found is not None and not found.measures.have_one_hue()
        are_two_shots = self._are_two_shots(first, second, matrix, matrix)
        return has_other_hue or are_two_shots or self._differ_as_pages(first, second, matrix)

    def replaces(self, first: int, second: int, matrix: np.ndarray) -> tuple[str, bool]:
        """Return the relation of two images, and whether the second may be deleted if the first is kept."""
        if plainly_differ(self._picture(first), self._picture(second), matrix):
            return "edited", False
        relation, loss = self._loss(first, second, matrix)
        return relation, loss.first_replaces and self._notes(first) >= self._notes(second)

    def _are_two_shots(self, first: int, second: int, proposed: np.ndarray, fitted: np.ndarray) -> bool:
        """Frames of one size may come from a fixed camera, and then differ in nothing but a nudge or their noise."""
        picture = self._picture(first)
        if picture.shape != self._picture(second).shape:
            return False
        if is_nudged(picture, fitted):
            return True
        # Smooth shading hardly fixes a matrix, so the fit may have drifted from a proposal that was right.
        flips = flips_of(picture, fitted) or flips_of(picture, proposed)
        return flips is not None and have_own_noise(opaque(self._cover(first)), opaque(self._cover(second))[flips])

    def _cover(self, image: int) -> np.ndarray:
        return self._document(image).pages[self._covers[image]]

    def _differ_as_pages(self, first: int, second: int, matrix: np.ndarray) -> bool:
        """On a page or a drawing every mark counts, however small."""
        if not (self._picture(first).is_drawing and self._picture(second).is_drawing):
            return False
        _, loss = self._loss(first, second, matrix)
        return loss.has_marks or loss.retoning > _OTHER_GROUND

    def _loss(self, first: int, second: int, matrix: np.ndarray) -> tuple[str, Loss]:
        if first > second:
            relation, loss = self._loss(second, first, np.linalg.inv(matrix))
            return relation, loss.swapped()
        if (first, second) not in self._losses:
            self._losses[first, second] = _weigh_documents(self._document(first), self._document(second), matrix)
        return self._losses[first, second]


def _weigh_documents(first: Document, second: Document, matrix: np.ndarray) -> tuple[str, Loss]:
    """Return the relation of two images, and what holds for all of their pages."""
    if first.equals(second):
        return "identical", _NO_LOSS
    n_more = len(first.pages) - len(second.pages)
    total = Loss(False, 0.0, n_more == 0, n_more >= 0, n_more <= 0)
    for ours, theirs, *stored in zip(first.pages, second.pages, first.stored, second.stored, strict=False):
        if is_touched_up(ours, theirs):
            total = total.joined(_MARKED)
        elif ours.dtype != theirs.dtype or not np.array_equal(stored[0], stored[1]):
            total = total.joined(weigh(split_layers(ours), split_layers(theirs), matrix))
        if total.has_marks:
            break
    return "resaved" if total.is_resaved else "edited", total
