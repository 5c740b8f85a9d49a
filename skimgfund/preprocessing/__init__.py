"""Steps that prepare images for other estimators."""

from skimgfund.preprocessing._resizer import ImageResizer

__all__ = ["ImageResizer"]
