"""Statistics of the regions of a label map."""

import numpy as np

from skimgfund._kernels.jit import exact_kernel
from skimgfund._kernels.pixels import load_row

# A region's moments: its area, its sum of squared deviations averaged over the channels, then each mean.
AREA, SCATTER, MEANS = range(3)


@exact_kernel
def region_moments(raw: np.ndarray, labels: np.ndarray, n_regions: int) -> np.ndarray:
    """Return the moments of the regions 0, 1, ... of a raw image, on the scale 0..1."""
    height, width, n_channels, _ = raw.shape
    moments, line = np.zeros((n_regions, MEANS + n_channels)), np.empty(width * n_channels, np.float32)
    # Summing differences from a region's first pixel leaves a flat region with no scatter at all.
    firsts = np.empty((n_regions, n_channels), np.float32)
    for row in range(height):
        load_row(raw, row, line)
        start = 0
        for stop in range(1, width + 1):
            region = labels[row, start]
            if stop < width and labels[row, stop] == region:
                continue
            for channel in range(n_channels):
                if moments[region, AREA] == 0:
                    firsts[region, channel] = line[start * n_channels + channel]
                total, squares, first = 0.0, 0.0, np.float64(firsts[region, channel])
                for col in range(start, stop):
                    difference = line[np.uint64(col * n_channels + channel)] - first
                    total, squares = total + difference, squares + difference * difference
                moments[region, MEANS + channel] += total
                moments[region, SCATTER] += squares
            moments[region, AREA] += stop - start
            start = stop
    for region in range(n_regions):
        for channel in range(n_channels):
            offset = moments[region, MEANS + channel] / moments[region, AREA]
            moments[region, SCATTER] -= offset * moments[region, MEANS + channel]
            moments[region, MEANS + channel] = firsts[region, channel] + offset
        moments[region, SCATTER] = max(moments[region, SCATTER], 0.0) / n_channels
    return moments


@exact_kernel
def region_extents(labels: np.ndarray, n_regions: int) -> np.ndarray:
    """Return each region's sums of rows and of columns, and its first and last-plus-one row and column."""
    extents = np.zeros((n_regions, 6))
    extents[:, 2:4] = np.inf
    for row in range(labels.shape[0]):
        start = 0
        for stop in range(1, labels.shape[1] + 1):
            if stop == labels.shape[1] or labels[row, stop] != labels[row, start]:
                extent = extents[labels[row, start]]
                extent[0] += row * (stop - start)
                extent[1] += (start + stop - 1) * (stop - start) / 2
                extent[2], extent[3] = min(extent[2], row), min(extent[3], start)
                extent[4], extent[5] = row + 1, max(extent[5], stop)
                start = stop
    return extents


@exact_kernel
def renumber(labels: np.ndarray, owners: np.ndarray, first: int) -> int:
    """Replace each label by its owner, numbered from `first` in scan order, and return how many there are."""
    numbers, count = np.full(owners.size, -1, np.int32), 0
    flat, label, number = labels.reshape(-1), -1, 0
    for i in range(flat.size):
        if flat[i] != label:
            label = flat[i]
            if numbers[owners[label]] < 0:
                numbers[owners[label]], count = first + count, count + 1
            number = numbers[owners[label]]
        flat[i] = number
    return count


def description_length(moments: np.ndarray, labels: np.ndarray) -> float:
    """Return the bits per pixel that code an image as its boundaries, its regions' models and the residuals."""
    boundary = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    # A boundary goes on in one of three directions; a region needs a starting point, a mean and a variance.
    model = boundary * np.log2(3) + len(moments) * (np.log2(labels.size) + 16)
    variances = 255**2 * moments[:, SCATTER] / moments[:, AREA]
    return float(model + moments[:, AREA] @ np.log2(1 + 2 * np.pi * np.e * variances) / 2) / labels.size
