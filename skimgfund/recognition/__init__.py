"""Naming faces, in aligned crops or in whole photographs."""

from skimgfund.recognition._aligner import FaceAligner
from skimgfund.recognition._features import FaceFeatureTransformer
from skimgfund.recognition._grouping import group_faces
from skimgfund.recognition._pipeline import FacePipeline
from skimgfund.recognition._recipes import make_face_pipeline
from skimgfund.recognition._recognizers import EigenfaceRecognizer, FisherfaceRecognizer

__all__ = [
    "EigenfaceRecognizer",
    "FaceAligner",
    "FaceFeatureTransformer",
    "FacePipeline",
    "FisherfaceRecognizer",
    "group_faces",
    "make_face_pipeline",
]
