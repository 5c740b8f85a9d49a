"""Pictures of what the estimators find. Each function draws on `ax`, or on a new figure, and returns the axes."""

from skimgfund.plot._classification import evidence, words
from skimgfund.plot._color import dominant_colors, histogram, quantized
from skimgfund.plot._defects import defects
from skimgfund.plot._duplicates import duplicates
from skimgfund.plot._evaluation import distances, precision_recall
from skimgfund.plot._faces import face_groups, landmarks, named_faces
from skimgfund.plot._overlays import blocks, boundaries, boxes, keypoints
from skimgfund.plot._pixels import pixel_classes, pixel_uncertainty
from skimgfund.plot._registration import match_lines
from skimgfund.plot._responses import corner_eigenvalues, response
from skimgfund.plot._search import image_grid, matches, similarity_matrix
from skimgfund.plot._subspace import (
    coefficients,
    cumulative_variance,
    eigenfaces,
    eigenvalue_spectrum,
    fisherfaces,
    lda_projection,
    morph,
    reconstructions,
)
from skimgfund.plot._suspects import suspects

__all__ = [
    "blocks",
    "boundaries",
    "boxes",
    "coefficients",
    "corner_eigenvalues",
    "cumulative_variance",
    "defects",
    "distances",
    "dominant_colors",
    "duplicates",
    "eigenfaces",
    "eigenvalue_spectrum",
    "evidence",
    "face_groups",
    "fisherfaces",
    "histogram",
    "image_grid",
    "keypoints",
    "landmarks",
    "lda_projection",
    "match_lines",
    "matches",
    "morph",
    "named_faces",
    "pixel_classes",
    "pixel_uncertainty",
    "precision_recall",
    "quantized",
    "reconstructions",
    "response",
    "similarity_matrix",
    "suspects",
    "words",
]
