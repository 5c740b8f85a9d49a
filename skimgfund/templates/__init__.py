"""Finding one exact picture in a larger image, by normalised correlation.

The names that `__all__` leaves out work on canonical images, and are for the packages that build on this one.
"""

from skimgfund.templates._correlation import correlate
from skimgfund.templates._matching import find_template, match_template
from skimgfund.templates._pattern import Pattern, make_pattern

__all__ = ["find_template", "match_template"]
