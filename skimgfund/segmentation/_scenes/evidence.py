"""What the perceptual merge cost is told: the look of each superpixel, and the step across each boundary."""

import math
from typing import NamedTuple

import numpy as np

from skimgfund._kernels.jit import exact_kernel
from skimgfund.segmentation._regions.statistics import region_moments
from skimgfund.segmentation._scenes.working_copy import WorkingCopy, lightness_steps
from skimgfund.segmentation._split_merge.graph import Graph, build_graph, find_edge
from skimgfund.segmentation._split_merge.perceptual_cost import GRADIENTS, GREEN_RED, ROUGHNESS, ImageTraits
from skimgfund.segmentation._split_merge.perceptual_weights import Weights

# A profile is the mean cross-section of a boundary in L, a and b. Averaging along the boundary cancels noise and
# texture, and leaves the step.
_REACH = 5  # pixels on each side
_STEP_SIGMAS = (0.7, 1.7)  # pixels, for a fine step and a coarse one
_BANDING_MARGIN = 1.5  # grey levels; a lower step is rounding, however far a faint image is stretched


def _step_filter(sigma: float) -> np.ndarray:
    """Return the derivative of a Gaussian, scaled so that a sharp step of 1 gives 1."""
    places = np.arange(-_REACH, _REACH) + 0.5
    taps = places * np.exp(-(places**2) / (2 * sigma**2))
    return taps / taps[_REACH:].sum()


_STEP_FILTERS = np.array([_step_filter(sigma) for sigma in _STEP_SIGMAS], np.float32)


class Evidence(NamedTuple):
    """The graph of the superpixels, the steps (sigmas, edges) summed along each boundary, and the image's traits."""

    graph: Graph
    steps: np.ndarray
    traits: ImageTraits


@exact_kernel
def _sum_textures(lab: np.ndarray, roughness: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """Add each pixel's gradients and roughness to its region's sums."""
    height, width = labels.shape
    for row in range(height):
        for col in range(width):
            region = np.uint32(labels[row, col])
            down, across = lightness_steps(lab, row, col)
            sums[region, GRADIENTS] += abs(down)
            sums[region, GRADIENTS + 1] += abs(across)
            sums[region, GRADIENTS + 2] += abs(down + across) * math.sqrt(0.5)
            sums[region, GRADIENTS + 3] += abs(down - across) * math.sqrt(0.5)
            sums[region, ROUGHNESS] += roughness[row, col]


@exact_kernel
def _sum_profiles(lab: np.ndarray, labels: np.ndarray, graph: Graph, profiles: np.ndarray) -> None:
    """Add up the cross-sections of each boundary, each running from its first region to its second."""
    height, width = labels.shape
    for row in range(height):
        for col in range(width):
            a = np.int64(labels[row, col])
            for down in range(2):
                across = 1 - down
                b = np.int64(labels[min(row + down, height - 1), min(col + across, width - 1)])
                if a == b:
                    continue
                edge = find_edge(graph.edges, graph.halves, graph.buckets, a, b)
                runs_forward = graph.halves[2 * edge].region == a
                for place in range(2 * _REACH):
                    offset = place + 1 - _REACH if runs_forward else _REACH - place
                    r = np.uint32(min(max(row + down * offset, 0), height - 1))
                    c = np.uint32(min(max(col + across * offset, 0), width - 1))
                    for channel in range(3):
                        profiles[channel, np.uint32(edge), place] += lab[r, c, channel]


def gather_evidence(working: WorkingCopy, labels: np.ndarray, n_regions: int) -> Evidence:
    """Measure the superpixels of a working copy, and the boundaries between them."""
    sums = np.zeros((n_regions, ROUGHNESS + 1))
    _sum_textures(working.lab, working.roughness, labels, sums)
    moments = region_moments(working.lab, labels, n_regions)
    graph = build_graph(labels, moments, sums[:, GRADIENTS:] / moments.areas[:, np.newaxis])

    profiles = np.zeros((3, len(graph.edges), 2 * _REACH), np.float32)
    _sum_profiles(working.lab, labels, graph, profiles)
    steps = np.linalg.norm(profiles @ _STEP_FILTERS.T, axis=0).T
    steps *= steps[0] > _BANDING_MARGIN * working.banding * graph.edges["length"]

    shares = moments.areas / labels.size
    chroma = moments.means[:, GREEN_RED:]
    colorfulness = math.sqrt((shares @ np.square(chroma - shares @ chroma)).sum())
    return Evidence(graph, steps, ImageTraits(float(labels.size), colorfulness))


def weigh_boundaries(evidence: Evidence, weights: Weights) -> None:
    """Give the edges their contrast. This is a step of its own, so that a fit can try many weights on one graph."""
    evidence.graph.edges["contrast"] = np.array(weights.contrast) @ evidence.steps
