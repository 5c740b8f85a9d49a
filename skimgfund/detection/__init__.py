"""Finding a template, or a trained object, in a larger image."""

from skimgfund.detection._detector import EigenpatchDetector
from skimgfund.detection._pyramid import gaussian_pyramid
from skimgfund.detection._template import match_template

__all__ = ["EigenpatchDetector", "gaussian_pyramid", "match_template"]
