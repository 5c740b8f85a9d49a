"""Loaders for images on disk."""

from skimgfund.datasets._folder import find_unreadable, load_image_folder
from skimgfund.datasets._matlab import load_mat_images

__all__ = ["find_unreadable", "load_image_folder", "load_mat_images"]
