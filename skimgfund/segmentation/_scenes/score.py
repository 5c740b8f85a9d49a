"""Rating a segmentation without a reference, in the manner of Mumford and Shah: fit, less the length of boundary."""

import math

import numpy as np

from skimgfund.segmentation._regions.pieces import facing_pixels
from skimgfund.segmentation._regions.statistics import pooled, region_moments
from skimgfund.segmentation._scenes.steps import Segmentation

# The share of the variance that a boundary as long as the image's side must explain to be worth drawing. It is the
# middle of the range that picks people's number of regions on the photographs and nuclei that the cost is fitted on.
_BOUNDARY_CHARGE = 0.027


def label_free_score(image: np.ndarray, result: Segmentation) -> float:
    """Return the share of the image's variance that the regions' means explain, less a charge for the boundaries."""
    labels = result.labels
    regions = region_moments(image, labels, result.n_regions)
    total_scatter = pooled(regions, np.zeros(result.n_regions, int), 1).scatters[0]
    explained = 1 - regions.scatters.sum() / total_scatter if total_scatter > 0 else 0.0
    length = facing_pixels(labels).shape[1]
    return float(explained - _BOUNDARY_CHARGE * length / math.sqrt(labels.size))
