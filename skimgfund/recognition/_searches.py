"""Searching a photograph for faces with an `EigenpatchDetector`, and again on its side if none is upright."""

import numpy as np

from skimgfund._core.geometry import apply_matrix, center_of, similarity_transform
from skimgfund.detection import SCORE, EigenpatchDetector
from skimgfund.landmarks import crop_matrices
from skimgfund.recognition._heads import Found, Search

# A face this probable tells which way is up. An upside-down face in a news photograph seldom reaches it.
_CONVINCING_PROBABILITY = 0.7


def from_detections(detector: EigenpatchDetector, detections: np.ndarray) -> Found:
    """Return the faces in the result of `detect_image`."""
    return Found(detections, crop_matrices(detections), detector.probability(detections[:, SCORE]))


def search_with_detector(detector: EigenpatchDetector, image: np.ndarray, min_size: float | None = None) -> Found:
    """Find every face of a canonical image, whichever of its sides is at the top."""

    def search(pixels: np.ndarray) -> Found:
        return from_detections(detector, detector.detect_image(pixels, min_size=min_size))

    upright = search(image)
    if (upright.evidence >= _CONVINCING_PROBABILITY).any():
        return upright
    turned = search_quarter_turns(search, image)
    return turned if (turned.evidence >= _CONVINCING_PROBABILITY).any() else upright


def search_quarter_turns(search: Search, image: np.ndarray) -> Found:
    """Search the image on either side and upside down. Return the faces of the turn that shows the clearest one."""
    turns = [_search_turned(search, image, quarters) for quarters in (1, 2, 3)]
    return max(turns, key=lambda found: found.evidence.max(initial=-np.inf))


def _search_turned(search: Search, image: np.ndarray, quarters: int) -> Found:
    """Search a turned copy, and give the result in the coordinates of the image itself."""
    turned = np.ascontiguousarray(np.rot90(image, quarters))
    found = search(turned)
    back = similarity_transform(1, -90 * quarters, center_of(turned.shape), center_of(image.shape))
    # The edges of a box lie half a pixel before the centres of its first pixels.
    centers = apply_matrix(back, found.boxes[:, :2] + found.boxes[:, 2:4] / 2 - 0.5) + 0.5
    sides = found.boxes[:, 2:4] @ np.abs(back[:2, :2])
    boxes = np.column_stack([centers - sides / 2, sides, found.boxes[:, SCORE]])
    return Found(boxes, back @ found.crop_matrices, found.evidence)
