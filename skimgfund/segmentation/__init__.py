"""Split-and-merge segmentation."""

from skimgfund.segmentation._segmenter import QuadtreeSegmenter

__all__ = ["QuadtreeSegmenter"]
