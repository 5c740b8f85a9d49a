"""Naming faces."""

from skimgfund.recognition._pipeline import FacePipeline, make_face_pipeline
from skimgfund.recognition._recognizers import EigenfaceRecognizer, FisherfaceRecognizer

__all__ = ["EigenfaceRecognizer", "FacePipeline", "FisherfaceRecognizer", "make_face_pipeline"]
