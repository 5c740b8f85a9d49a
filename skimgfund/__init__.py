"""Classical computer vision as scikit-learn estimators."""

# ruff: noqa: F403
from skimgfund import (
    datasets,
    detection,
    features,
    keypoints,
    metrics,
    plot,
    preprocessing,
    recognition,
    retrieval,
    segmentation,
    subspace,
)
from skimgfund._core.reading import read_image
from skimgfund.detection import *
from skimgfund.features import *
from skimgfund.keypoints import *
from skimgfund.preprocessing import *
from skimgfund.recognition import *
from skimgfund.retrieval import *
from skimgfund.segmentation import *
from skimgfund.subspace import *

__version__ = "0.1.0"

__all__ = ["datasets", "metrics", "plot", "read_image"]
for _topic in (preprocessing, keypoints, features, segmentation, subspace, recognition, retrieval, detection):
    __all__ += _topic.__all__

# Saved models then name no private module, so the layout stays free to change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
