"""Corners and blobs, their descriptors, and features made of those."""

from skimgfund.keypoints._bag_of_words import BagOfVisualWords
from skimgfund.keypoints._blobs import BlobDetector
from skimgfund.keypoints._harris import HarrisCornerDetector
from skimgfund.keypoints._moravec import MoravecCornerDetector

__all__ = ["BagOfVisualWords", "BlobDetector", "HarrisCornerDetector", "MoravecCornerDetector"]
