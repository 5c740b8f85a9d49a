"""Linear subspaces of images."""

from skimgfund.subspace._eigenfaces import Eigenfaces
from skimgfund.subspace._fisher import FisherLDA

__all__ = ["Eigenfaces", "FisherLDA"]
