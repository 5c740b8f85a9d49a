"""Steps that prepare images for other estimators."""

from skimgfund.preprocessing._flattener import ImageFlattener
from skimgfund.preprocessing._geometry import align_images, sample_region
from skimgfund.preprocessing._normalizer import IntensityNormalizer
from skimgfund.preprocessing._resizer import ImageResizer

__all__ = ["ImageFlattener", "ImageResizer", "IntensityNormalizer", "align_images", "sample_region"]
