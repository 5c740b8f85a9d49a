"""Whether an image shows colour: the one answer that all estimators use."""

import numpy as np

from skimgfund._kernels.jit import kernel, read_only

# Channels that differ by less than this share of the largest value are grey with the noise of compression.
_LEAST_CHROMA = 0.03
_SAMPLED_ROWS = 16


@kernel
def _largest_chroma(rows: np.ndarray, step: int) -> np.float32:
    """Return the largest difference between channels in every `step`th row of RGB values."""
    largest = np.float32(0)
    for i in range(0, len(rows), step):
        row = rows[i]
        for j in range(len(row) // 3):
            green = np.float32(row[3 * j + 1])
            largest = max(largest, abs(np.float32(row[3 * j]) - green), abs(np.float32(row[3 * j + 2]) - green))
    return largest


def has_color(image: np.ndarray) -> bool:
    """Tell whether a canonical image (H, W, 1 or 3) shows colour anywhere. Three equal channels do not."""
    if image.shape[2] == 1:
        return False
    rows = read_only(image).reshape(len(image), -1)
    # A few rows nearly always settle it: for integers, even before the largest value is known.
    sampled = _largest_chroma(rows, len(rows) // _SAMPLED_ROWS + 1)
    if rows.dtype.kind == "u" and sampled > _LEAST_CHROMA * np.iinfo(rows.dtype).max:
        return True
    least = _LEAST_CHROMA * max(float(rows.max()), -float(rows.min()))
    return bool(sampled > least or _largest_chroma(rows, 1) > least)
