"""Classical computer vision as scikit-learn estimators."""

from skimgfund import datasets, metrics, plot
from skimgfund._core.pipeline import AtomicPipeline
from skimgfund._core.reading import read_image
from skimgfund._core.transformer import BaseImageTransformer
from skimgfund._precompile import precompile
from skimgfund.classification import CalibratedRidgeClassifier, JoinedFeatureTransformer, make_image_classifier
from skimgfund.defects import DefectDetector
from skimgfund.detection import (
    EigenpatchDetector,
    crop_boxes,
    gaussian_pyramid,
    load_face_detector,
)
from skimgfund.features import (
    ColorTextureTransformer,
    FisherVectorTransformer,
    GradientHistogramTransformer,
    HaarFeatureTransformer,
    HSVHistogramTransformer,
    LocalBinaryPatternTransformer,
    integral_image,
    rectangle_sum,
)
from skimgfund.keypoints import BagOfVisualWords, BlobDetector, HarrisCornerDetector, MoravecCornerDetector
from skimgfund.landmarks import LandmarkRegressor
from skimgfund.pixels import PixelClassifier
from skimgfund.preprocessing import ImageFlattener, ImageResizer, IntensityNormalizer, align_images, sample_region
from skimgfund.pretrained import PretrainedFeatureTransformer
from skimgfund.recognition import (
    EigenfaceRecognizer,
    FaceAligner,
    FaceFeatureTransformer,
    FacePipeline,
    FisherfaceRecognizer,
    group_faces,
    make_face_pipeline,
)
from skimgfund.registration import ImageRegistration, match_descriptors, stitch_images, warp_image
from skimgfund.retrieval import ImageRetriever, InstanceRetriever, duplicate_groups, find_duplicates
from skimgfund.segmentation import ObjectSegmenter, QuadtreeSegmenter, measure_regions
from skimgfund.subspace import Eigenfaces, FisherLDA, scatter_matrices
from skimgfund.templates import find_template, match_template

__version__ = "0.3.0"

__all__ = [
    "AtomicPipeline",
    "BagOfVisualWords",
    "BaseImageTransformer",
    "BlobDetector",
    "CalibratedRidgeClassifier",
    "ColorTextureTransformer",
    "DefectDetector",
    "EigenfaceRecognizer",
    "Eigenfaces",
    "EigenpatchDetector",
    "FaceAligner",
    "FaceFeatureTransformer",
    "FacePipeline",
    "FisherLDA",
    "FisherVectorTransformer",
    "FisherfaceRecognizer",
    "GradientHistogramTransformer",
    "HSVHistogramTransformer",
    "HaarFeatureTransformer",
    "HarrisCornerDetector",
    "ImageFlattener",
    "ImageRegistration",
    "ImageResizer",
    "ImageRetriever",
    "InstanceRetriever",
    "IntensityNormalizer",
    "JoinedFeatureTransformer",
    "LandmarkRegressor",
    "LocalBinaryPatternTransformer",
    "MoravecCornerDetector",
    "ObjectSegmenter",
    "PixelClassifier",
    "PretrainedFeatureTransformer",
    "QuadtreeSegmenter",
    "align_images",
    "crop_boxes",
    "datasets",
    "duplicate_groups",
    "find_duplicates",
    "find_template",
    "gaussian_pyramid",
    "group_faces",
    "integral_image",
    "load_face_detector",
    "make_face_pipeline",
    "make_image_classifier",
    "match_descriptors",
    "match_template",
    "measure_regions",
    "metrics",
    "plot",
    "precompile",
    "read_image",
    "rectangle_sum",
    "sample_region",
    "scatter_matrices",
    "stitch_images",
    "warp_image",
]

# Saved models then name no private module, so the layout stays free to change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
