"""Split and merge, written the obvious way."""

import numpy as np


def deviation(pixels):
    return np.sqrt(pixels.reshape(-1, pixels.shape[-1]).var(axis=0).mean())


SPLIT_MEASURES = {
    "std": deviation,
    "range": lambda block: np.ptp(block, axis=(0, 1)).max(),
    "edge": lambda block: max(np.abs(np.diff(block, axis=axis)).max(initial=0) for axis in (0, 1)),
}


def leaves(image, measure, threshold, min_size, row=0, col=0, depth=0):
    height, width = image.shape[:2]
    cuts = [[0, side // 2, side] if side >= 2 * min_size else [0, side] for side in (height, width)]
    if max(map(len, cuts)) == 2 or measure(image) <= threshold:
        return [(row, col, height, width, depth)]
    found = []
    for top, bottom in zip(cuts[0], cuts[0][1:], strict=False):
        for left, right in zip(cuts[1], cuts[1][1:], strict=False):
            found += leaves(
                image[top:bottom, left:right], measure, threshold, min_size, row + top, col + left, depth + 1
            )
    return found


def merged(image, labels, criterion, order, threshold):
    """Join the first pair in `order` that costs at most `threshold`, looking at every pair afresh each time."""
    labels = labels.copy()
    steps = np.concatenate([np.sqrt((np.diff(image, axis=axis) ** 2).mean(axis=2)).ravel() for axis in (0, 1)])
    while True:
        sides = np.sort(
            [np.r_[labels[:-1].ravel(), labels[:, :-1].ravel()], np.r_[labels[1:].ravel(), labels[:, 1:].ravel()]],
            axis=0,
        )
        options = []
        for a, b in {(a, b) for a, b in sides.T.tolist() if a != b}:
            first, second = image[labels == a], image[labels == b]
            cost = {
                "variance": deviation(np.concatenate([first, second])),
                "mean": np.sqrt(((first.mean(axis=0) - second.mean(axis=0)) ** 2).mean()),
                "boundary": steps[(sides[0] == a) & (sides[1] == b)].mean(),
            }[criterion]
            areas = len(first), len(second)
            rank = {
                "best": 0,
                "largest": -max(areas),
                "smallest": min(areas),
                "scan": np.isin(labels, (a, b)).argmax(),
            }[order]
            if cost <= threshold:
                options.append((rank, cost, a, b))
        if not options:
            return labels
        *_, a, b = min(options)
        labels[labels == b] = a
