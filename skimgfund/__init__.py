"""Classical computer vision as scikit-learn estimators."""

from skimgfund import datasets, metrics, plot
from skimgfund._core.reading import read_image
from skimgfund.detection import EigenpatchDetector, gaussian_pyramid, match_template
from skimgfund.features import (
    ColorTextureTransformer,
    GradientHistogramTransformer,
    HaarFeatureTransformer,
    HSVHistogramTransformer,
    integral_image,
    rectangle_sum,
)
from skimgfund.keypoints import BagOfVisualWords, BlobDetector, HarrisCornerDetector, MoravecCornerDetector
from skimgfund.preprocessing import ImageFlattener, ImageResizer, IntensityNormalizer, align_images, sample_region
from skimgfund.recognition import EigenfaceRecognizer, FacePipeline, FisherfaceRecognizer, make_face_pipeline
from skimgfund.retrieval import ImageRetriever
from skimgfund.segmentation import QuadtreeSegmenter
from skimgfund.subspace import Eigenfaces, FisherLDA

__version__ = "0.1.0"

__all__ = [
    "BagOfVisualWords",
    "BlobDetector",
    "ColorTextureTransformer",
    "EigenfaceRecognizer",
    "Eigenfaces",
    "EigenpatchDetector",
    "FacePipeline",
    "FisherLDA",
    "FisherfaceRecognizer",
    "GradientHistogramTransformer",
    "HSVHistogramTransformer",
    "HaarFeatureTransformer",
    "HarrisCornerDetector",
    "ImageFlattener",
    "ImageResizer",
    "ImageRetriever",
    "IntensityNormalizer",
    "MoravecCornerDetector",
    "QuadtreeSegmenter",
    "align_images",
    "datasets",
    "gaussian_pyramid",
    "integral_image",
    "make_face_pipeline",
    "match_template",
    "metrics",
    "plot",
    "read_image",
    "rectangle_sum",
    "sample_region",
]

# Saved models then name no private module, so the layout stays free to change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
