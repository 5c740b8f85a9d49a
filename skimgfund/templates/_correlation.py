"""Normalised correlation of every window of an image with a pattern, in tiles that stay in cache.

A score is a cosine: the product of window and pattern, over their lengths. A window's squared length is its energy.
"""

import math

import numpy as np

from skimgfund._core.threads import run_tasks, useful_threads
from skimgfund._kernels.jit import exact_kernel, kernel, read_only
from skimgfund.templates._energies import EnergyTerms, box_energies, energies_from_sums
from skimgfund.templates._fourier import Fourier, fast_length
from skimgfund.templates._pattern import Pattern

_TILE_SIDE = 384  # Smaller tiles overlap more, and larger ones leave the second-level cache.
_TEMPLATES_PER_TILE = 3  # Tiles overlap by a template, so a large one needs larger tiles.
# Shares of a tile's energy. A window under the first is flat but for the rounding of float64 sums, and under the
# second, but for that of a float64 FFT. One under the third is too faint for a float32 FFT.
_FLAT = 4e-15
_FLAT_BY_FFT = 1e-13
_FAINT = 1e-9
_SAFE_ENERGIES = (1e-20, 1e20)  # A tile beyond these is rescaled, so that float32 holds its windows' energies.


@kernel
def _copy_tile(lines: np.ndarray, top: int, left: int, offsets: np.ndarray, tile: np.ndarray) -> float:
    """Copy a part of an image (H, W * C) to planes, less each channel's offset, and return its energy."""
    n_channels, height, width = tile.shape
    energy = 0.0
    for row in range(height):
        source = lines[top + row, left * n_channels :]
        for channel in range(n_channels):
            values = source[channel:]
            target = tile[channel, row]
            offset = offsets[channel]
            for x in range(width):
                # The branch gives each loop a constant stride, which vectorises.
                value = (values[x] if n_channels == 1 else values[3 * x]) - offset
                target[x] = value
                energy += value * value
    return energy


def _cut_tile(image: np.ndarray, top: int, left: int, center: bool, tile: np.ndarray) -> tuple[np.ndarray, float]:
    """Fill `tile` (C, H, W) from the image. Return what each channel lost over the first, and the energy left."""
    n_channels, height, width = tile.shape
    offsets = image[top + height // 2, left + width // 2].astype(float) if center else np.zeros(n_channels)
    energy = _copy_tile(image.reshape(len(image), -1), top, left, offsets, tile)
    offsets -= offsets[0]
    if not _SAFE_ENERGIES[0] < energy < _SAFE_ENERGIES[1]:
        peak = max(np.abs(tile).max(), np.ptp(offsets))
        if peak > 0:
            tile /= peak
            offsets /= peak
            energy = float(np.einsum("chw,chw->", tile, tile))
    return offsets, energy


@exact_kernel
def _write_cosines(
    products: np.ndarray, lost_product: float, energies: np.ndarray, out: np.ndarray, top: int, left: int
) -> None:
    """Write a tile's scores. `lost_product` is what the tile's offsets would have added to each product."""
    for row in range(len(energies)):
        source = products[row]
        energy = energies[row]
        target = out[top + row, left:]
        for x in range(energy.size):
            score = np.float32(source[x] + source.dtype.type(lost_product)) / np.sqrt(energy[x])
            score = score if score < 1 else np.float32(1)
            score = score if score > -1 else np.float32(-1)
            target[x] = score if energy[x] > 0 else np.float32(0)


def _tiling(n_scores: int, template_side: int) -> tuple[int, int]:
    """Return the length of the FFT along one axis, and how many scores each tile gives."""
    n_tiles = math.ceil(n_scores / max(_TILE_SIDE - template_side, _TEMPLATES_PER_TILE * template_side))
    length = fast_length(math.ceil(n_scores / n_tiles) + template_side - 1)
    return length, length - template_side + 1


class _TileScorer:
    """Scores the tiles of one image. It holds the pattern's spectra, each made when a tile first needs it."""

    def __init__(self, image: np.ndarray, pattern: Pattern, fft_shape: tuple[int, int], out: np.ndarray) -> None:
        self.image = image
        self.pattern = pattern
        self.fft_shape = fft_shape
        self.out = out
        self.per_pixel = 1 / pattern.total_weight if pattern.center else 0.0
        self.spectra: dict[tuple[str, np.dtype], np.ndarray] = {}

    def _spectra_of(self, name: str, fourier: Fourier) -> np.ndarray:
        key = (name, fourier.dtype)
        if key not in self.spectra:
            planes = getattr(self.pattern, name)
            self.spectra[key] = fourier.pattern_spectra(planes.reshape(-1, *planes.shape[-2:]))
        return self.spectra[key]

    def _terms(self, offsets: np.ndarray, energy: float) -> EnergyTerms:
        pattern = self.pattern
        flat = _FLAT if pattern.weights is None else _FLAT_BY_FFT
        return EnergyTerms(self.per_pixel, pattern.tint_energy, offsets, flat * energy, _FAINT * energy)

    def _unmasked(self, tile: np.ndarray, terms: EnergyTerms, energies: np.ndarray) -> np.ndarray:
        """Return the windows' products, and fill in their energies from running sums."""
        n_faint = box_energies(tile, terms, energies)
        fourier = Fourier(self.fft_shape, np.float64 if n_faint else np.float32)
        return fourier.correlate(fourier.spectra(tile), self._spectra_of("factors", fourier), *energies.shape)

    def _masked(self, tile: np.ndarray, terms: EnergyTerms, energies: np.ndarray) -> np.ndarray:
        """Do the same under a mask, where the sums are correlations with the weights."""
        fourier = Fourier(self.fft_shape, np.float64)
        weights = self._spectra_of("weights", fourier)
        spectra = fourier.spectra(tile)
        squared = np.einsum("chw,chw->hw", tile, tile)[np.newaxis]
        squares = fourier.correlate(fourier.spectra(squared), weights, *energies.shape)
        sums = np.zeros((len(squares), len(tile), squares.shape[1]))
        if self.pattern.center:
            for channel in range(len(tile)):
                sums[:, channel] = fourier.correlate(spectra[[channel]], weights, *energies.shape)
        energies_from_sums(sums, squares, terms, energies)
        return fourier.correlate(spectra, self._spectra_of("factors", fourier), *energies.shape)

    def score(self, top: int, left: int) -> None:
        """Write the scores of the tile whose corner is at (top, left)."""
        n_channels, height, width = self.pattern.detail.shape
        n_rows = min(self.fft_shape[0], self.image.shape[0] - top)
        n_cols = min(self.fft_shape[1], self.image.shape[1] - left)
        tile = np.empty((n_channels, n_rows, n_cols))
        offsets, energy = _cut_tile(self.image, top, left, self.pattern.center, tile)
        energies = np.empty((n_rows - height + 1, n_cols - width + 1), np.float32)
        multiply = self._unmasked if self.pattern.weights is None else self._masked
        products = multiply(tile, self._terms(offsets, energy), energies)
        lost_product = 0.0 if self.pattern.tint is None else float(self.pattern.tint @ offsets)
        _write_cosines(products, lost_product, energies, self.out, top, left)


def correlate(image: np.ndarray, pattern: Pattern, n_threads: int) -> np.ndarray:
    """Return the cosine between a pattern and each window of an image (H, W, C) with as many channels."""
    n_channels, height, width = pattern.detail.shape
    if image.shape[0] < height or image.shape[1] < width:
        raise ValueError(
            f"The template, of shape {(height, width)}, is larger than the image, of shape {image.shape[:2]}."
        )
    if image.shape[2] != n_channels or n_channels not in (1, 3):
        raise ValueError(f"The template has {n_channels} channels, and the image {image.shape[2]}; both need 1 or 3.")
    out = np.empty((image.shape[0] - height + 1, image.shape[1] - width + 1), np.float32)
    n_rows, row_step = _tiling(out.shape[0], height)
    n_cols, col_step = _tiling(out.shape[1], width)
    corners = [(top, left) for top in range(0, out.shape[0], row_step) for left in range(0, out.shape[1], col_step)]
    scorer = _TileScorer(read_only(image), pattern, (n_rows, n_cols), out)
    run_tasks(lambda number: scorer.score(*corners[number]), len(corners), useful_threads(n_threads, image.size))
    return out
