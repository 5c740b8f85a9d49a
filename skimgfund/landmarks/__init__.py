"""Placing the landmarks of an object, such as the eyes of a face or the corners of a card."""

from skimgfund.landmarks._cascade import LandmarkCascade
from skimgfund.landmarks._crops import BOX_SIDE, CROP_SIDE, IMAGES_AT_ONCE, crop_matrices, cut_crops
from skimgfund.landmarks._regressor import LandmarkRegressor

__all__ = ["LandmarkRegressor"]
