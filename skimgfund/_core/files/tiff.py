"""TIFF, which tifffile decodes: which planes a file holds, and which of its samples belong together."""

import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from skimgfund._core.files.page import Decoding, Header, Page, check_file_pixels
from skimgfund._core.files.tiff_extent import refuse_cut_off
from skimgfund._core.files.tiff_samples import page_of_samples
from skimgfund._core.limits import check_output_size

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # TIFF and BigTIFF, in each byte order

_MASK = 4  # the PhotometricInterpretation of a page that is another page's transparency


class TiffFile:
    """An open file, and its pages."""

    is_animation = False

    def __init__(self, file: IO[bytes]) -> None:
        import tifffile  # slow to import

        self._tiff = tifffile.TiffFile(file, name="image.tif", _multifile=False)
        refuse_cut_off(self._tiff)
        all_series = list(self._tiff.series)
        if not self._keeps_every_page_in_order(all_series):
            all_series = [tifffile.TiffPageSeries([page.aspage()]) for page in self._tiff.pages]
        pictures = [series for series in all_series if series.keyframe.photometric != _MASK]
        self._series = [series for series in pictures if not series.keyframe.is_reduced] or pictures[:1]
        if not self._series:
            raise ValueError("it holds no picture.")

    def _keeps_every_page_in_order(self, all_series: list[Any]) -> bool:
        """Tell whether tifffile's grouping will do. It trusts stale descriptions, and sorts other pages by shape."""
        previews = [level for series in all_series for level in series.levels[1:] if level.keyframe.is_reduced]
        if sum(map(len, [*all_series, *previews])) < len(self._tiff.pages):
            return False
        return len(all_series) == 1 or all(series.kind != "generic" for series in all_series)

    def count_pictures(self) -> int:
        """Return how many planes there are, each with all of its channels."""
        return sum(math.prod(_plane_counts(series)[::2]) for series in self._series)

    def header(self) -> Header:
        """Describe the first plane."""
        tags = self._series[0].keyframe
        return Header((tags.imagelength, tags.imagewidth), tags.tags.valueof("Orientation", 1))

    def pages(self, decoding: Decoding) -> Iterator[Page]:
        """Yield every plane, without the previews."""
        for series in self._series:
            tags = series.keyframe
            _check_size(series)
            if series.kind == "ome" and any(page is None for page in series):
                raise ValueError("some of the planes that it lists are missing.")
            n_before, n_channels, _ = _plane_counts(series)
            # A page has the axes: separate samples, depth, rows, columns, interleaved samples.
            pages = series.asarray(maxworkers=1).reshape(-1, *tags.shaped)
            planes = np.moveaxis(pages, 1, -1).reshape(
                n_before, n_channels, -1, *tags.shaped[2:4], tags.samplesperpixel
            )
            for channels in (plane for run in planes for plane in run.swapaxes(0, 1)):
                if n_channels == 1:
                    yield page_of_samples(channels[0], tags, decoding)
                else:
                    yield self._page_of_channels(np.dstack(list(channels)), tags, decoding)

    def _page_of_channels(self, channels: np.ndarray, tags: Any, decoding: Decoding) -> Page:
        """Return colour if the file shows each channel in a primary of its own, so that none is mixed; else bands."""
        orientation = tags.tags.valueof("Orientation", 1)
        imagej = self._tiff.imagej_metadata or {}
        n_channels = channels.shape[2]
        if imagej.get("mode") == "composite" and n_channels <= 3 and not decoding.labels:
            tables = imagej.get("LUTs")
            colors = np.eye(3, dtype=int) * 255 if tables is None else np.array([table[:, -1] for table in tables])
            is_lit = colors[:n_channels] > 0
            if is_lit.sum() == is_lit.any(axis=0).sum() == is_lit.any(axis=1).sum() == n_channels:
                rgb = np.zeros((*channels.shape[:2], 3), channels.dtype)
                rgb[..., is_lit.argmax(axis=1)] = channels
                return Page(rgb, "rgb", None, orientation)
        return Page(channels, "bands", None, orientation)


def _plane_counts(series: Any) -> tuple[int, int, int]:
    """Return the lengths of the axes before the channels that have pages of their own, of those, and of the rest."""
    tags = series.keyframe
    n_planes = series.size // (tags.imagelength * tags.imagewidth * tags.samplesperpixel)
    axis = series.axes.find("C")
    if axis < 0 or math.prod(series.shape[axis + 1 :]) < tags.size:
        return n_planes, 1, 1
    n_before = math.prod(series.shape[:axis])
    return n_before, series.shape[axis], n_planes // (n_before * series.shape[axis])


def _check_size(series: Any) -> None:
    check_file_pixels(series.keyframe.imagelength * series.keyframe.imagewidth)
    check_output_size(series.shape, series.dtype.itemsize, "The stack", "Read it in parts with tifffile.")
