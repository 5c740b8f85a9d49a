"""Loaders for images on disk."""

from skimgfund.datasets._annotations.load import load_annotations
from skimgfund.datasets._folder import find_unreadable, load_image_folder
from skimgfund.datasets._matlab import load_mat_images
from skimgfund.datasets._stack import load_image_stack

__all__ = ["find_unreadable", "load_annotations", "load_image_folder", "load_image_stack", "load_mat_images"]
