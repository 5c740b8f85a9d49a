"""Dividing scenes into regions, finding separate objects, and measuring either.

`QuadtreeSegmenter` runs `_scenes/steps.py`, which is built on `_split_merge`.
`ObjectSegmenter` runs `_objects/rules.py`, or `_objects/learnt.py` after a fit. Both measure with `_regions`.
"""

from skimgfund.segmentation._object_segmenter import ObjectSegmenter
from skimgfund.segmentation._quadtree_segmenter import QuadtreeSegmenter
from skimgfund.segmentation._regions.measuring import measure_regions

__all__ = ["ObjectSegmenter", "QuadtreeSegmenter", "measure_regions"]
