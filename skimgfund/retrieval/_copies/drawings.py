"""Telling pages and drawings, on which every mark counts, from photographs, which stay the same under a caption."""

import numpy as np

_TILE = 8  # samples a side; the light hardly changes within one
# These were chosen on drawn pages and charts, with and without uneven light, and on photographs of BSDS and Wang.
_N_TONES = 64
_FEW_TONES = 4
_GROUND_SHARE = 0.7
_QUIET_TILES = 0.1  # the share of the tiles that are taken to hold only noise
_BOLD_TILES = 0.02  # and the share that hold the strongest marks
_FAINTEST_MARK = 0.15  # of the way from the first to the second
_LEVEL_GROUND = 0.22  # of a mark's contrast; the ground around it varies by less,
_MOST_MARKS = 0.9  # for this share of the marks
_CLEAN = 15  # times the noise


def is_drawing(samples: np.ndarray) -> bool:
    """Tell whether a grid of an image's pixels (H, W) shows marks that were put on a plain ground.

    Such a ground takes few tones in all or, under uneven light, one tone around each mark. Ink darkens it, and a screen
    draws on it without noise. What shines out of a noisy dark, as stars and stained cells do, was photographed.
    """
    n_rows, n_cols = np.array(samples.shape) // _TILE
    if not n_rows * n_cols:
        return True
    tiles = samples[: n_rows * _TILE, : n_cols * _TILE].reshape(n_rows, _TILE, n_cols, _TILE).swapaxes(1, 2)
    tiles = np.sort(tiles.reshape(-1, _TILE**2))
    deviations = tiles - tiles[:, _TILE**2 // 2, np.newaxis]
    peaks = np.abs(deviations).max(axis=1)
    noise, boldest = np.quantile(peaks, (_QUIET_TILES, 1 - _BOLD_TILES))
    is_marked = peaks > noise + _FAINTEST_MARK * (boldest - noise)
    if deviations[is_marked].sum() > 0 and boldest < _CLEAN * noise:
        return False
    counts, _ = np.histogram(samples, _N_TONES)
    if np.sort(counts)[-_FEW_TONES:].sum() >= _GROUND_SHARE * samples.size:
        return True
    unevenness = np.median(np.abs(deviations[is_marked]), axis=1) / peaks[is_marked]
    return bool(is_marked.any() and np.quantile(unevenness, _MOST_MARKS) < _LEVEL_GROUND)
