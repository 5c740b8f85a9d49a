"""The eigenface and fisherface recognisers."""

import numpy as np

from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import NONE, integer, is_integer, number, one_of
from skimgfund.recognition._rejection import RECOGNIZER_RULES, GalleryRecognizer
from skimgfund.subspace import Eigenfaces, FisherLDA

_NO_VARIANCE = 1e-24  # as a share of the total: what rounding leaves


class EigenfaceRecognizer(GalleryRecognizer):
    """Name a face after its nearest neighbours among the principal components.

    This is the textbook method; `make_face_pipeline` is far more accurate. Neither is fit for access control.

    Parameters
    ----------
    n_components : int, float or None, default=None
        A count, a fraction of the variance, or None for all, as in `Eigenfaces`.
    metric : {"euclidean", "cosine", "mahalanobis"}, default="euclidean"
        "mahalanobis" first divides each coordinate by its standard deviation over the training faces.
    n_neighbors : int, default=1
        How many of the nearest faces vote. A tie goes to the nearer.
    drop_first : int, default=0
        How many of the `n_components` to leave out from the start. The first three often hold the lighting.
    threshold : float, optional
        Reject a face whose best match is farther than this.
    false_accept_rate : float, optional
        Learn the threshold, so that about this share of strangers is accepted. It needs four people or more.
        With neither this nor `threshold`, `predict` names every face, and `identify` uses a rate of 0.05.
    face_threshold : float, optional
        An image farther than this from face space is not a face. With four people or more, it is learnt by default.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads that read images and search. BLAS has threads of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    subspace_ : Eigenfaces
        The fitted components.
    classes_, labels_ : ndarray
        The people, and the label of each image given to `fit` and then to `enroll`.
    n_components_ : int
        The number of coordinates that are compared.
    threshold_, face_threshold_ : float or None
        The limits that `identify` uses.
    distance_unit_ : float
        `similarity` is `1 / (1 + distance / distance_unit_)`.
    suspects_ : ndarray of int
        Positions in `X` of the samples that looked wrongly labelled, and had no part in learning the threshold.
        It is empty unless `false_accept_rate` is given.

    See Also
    --------
    FisherfaceRecognizer : The same along discriminant axes.
    make_face_pipeline : The recommended method, also for whole photographs.

    Notes
    -----
    The thresholds and `n_neighbors` may be changed after `fit`. A change of any other setting is refused at the
    next query. `enroll` is safe beside queries and beside other calls of `enroll`.

    References
    ----------
    M. Turk and A. Pentland, "Eigenfaces for recognition", Journal of Cognitive Neuroscience 3(1), 71-86, 1991.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import skimgfund as sg
    >>> digits = load_digits()
    >>> model = sg.EigenfaceRecognizer(20).fit(digits.images[100:], digits.target[100:])
    >>> model.predict(digits.images[:2])
    array([0, 1])
    """

    _rules = RECOGNIZER_RULES | {"n_components": NONE | integer(1) | number(0, 1, exclude=(0,))}

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        metric: str = "euclidean",
        n_neighbors: int = 1,
        drop_first: int = 0,
        threshold: float | None = None,
        false_accept_rate: float | None = None,
        face_threshold: float | None = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.drop_first = drop_first
        self.threshold = threshold
        self.false_accept_rate = false_accept_rate
        self.face_threshold = face_threshold
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_subspace(self, rows: np.ndarray, labels: np.ndarray, *, is_fold: bool) -> Eigenfaces:
        count = self.n_components
        if is_fold and count is not None and is_integer(count):
            count = min(count, len(rows))
        return Eigenfaces(count, n_jobs=self.n_jobs).fit(rows)

    def _learn_distance_unit(self) -> float:
        if self.metric != "euclidean":
            return 1.0
        # These distances are in the pixels' own unit, as is the root mean square distance between two training faces.
        return float(np.sqrt(2 * self.gallery_["squares"].mean())) or 1.0


class FisherfaceRecognizer(GalleryRecognizer):
    """Name a face after its nearest neighbours along Fisher's discriminant axes.

    Shrinkage takes the place of the original's preliminary PCA. It is not fit for access control.

    Parameters
    ----------
    n_components : int, optional
        At most one fewer than there are people, which is the default.
    shrinkage : "auto", float or None, default="auto"
        As in `FisherLDA`.
    residual_weight : float, default=0
        How much the whole difference between two faces counts beside that along the axes, as the number of
        axes' worth of within-person variance that it brings. A few people give only a few axes, which know
        nothing of strangers or of people enrolled later; this makes up for that. With the cosine, it also lets
        one person be enough.
    metric : {"euclidean", "cosine", "mahalanobis"}, default="euclidean"
        "mahalanobis" first divides each coordinate by its standard deviation over the training faces.
    n_neighbors : int, default=1
        How many of the nearest faces vote. A tie goes to the nearer.
    drop_first : int, default=0
        How many of the `n_components` to leave out from the start.
    threshold : float, optional
        Reject a face whose best match is farther than this.
    false_accept_rate : float, optional
        Learn the threshold, so that about this share of strangers is accepted. It needs four people or more.
        With neither this nor `threshold`, `predict` names every face, and `identify` uses a rate of 0.05.
    face_threshold : float, optional
        An image farther than this from face space is not a face. With four people or more, it is learnt by default.
    image_shape : tuple, optional
        Shape of the images when `X` holds flat rows.
    n_jobs : int, default=-1
        Number of threads that read images and search. BLAS has threads of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    subspace_ : FisherLDA or None
        The fitted axes; None after a fit on one person.
    classes_, labels_ : ndarray
        The people, and the label of each image given to `fit` and then to `enroll`.
    n_components_ : int
        The number of coordinates that are compared.
    threshold_, face_threshold_ : float or None
        The limits that `identify` uses.
    distance_unit_ : float
        `similarity` is `1 / (1 + distance / distance_unit_)`.
    suspects_ : ndarray of int
        Positions in `X` of the samples that looked wrongly labelled, and had no part in learning the threshold.
        It is empty unless `false_accept_rate` is given.

    See Also
    --------
    EigenfaceRecognizer : The same among principal components.
    make_face_pipeline : This recogniser on features that bear changes of lighting and pose.

    Notes
    -----
    The thresholds and `n_neighbors` may be changed after `fit`. A change of any other setting is refused at the
    next query. `enroll` is safe beside queries and beside other calls of `enroll`.

    References
    ----------
    P. N. Belhumeur, J. P. Hespanha and D. J. Kriegman, "Eigenfaces vs. Fisherfaces: recognition using class specific
    linear projection", IEEE Transactions on Pattern Analysis and Machine Intelligence 19(7), 711-720, 1997.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import skimgfund as sg
    >>> digits = load_digits()
    >>> model = sg.FisherfaceRecognizer().fit(digits.images[100:], digits.target[100:])
    >>> model.identify(digits.images[:2])["label"].tolist()
    [0, 1]
    """

    _rules = RECOGNIZER_RULES | {
        "n_components": NONE | integer(1),
        "shrinkage": one_of("auto") | NONE | number(0, 1),
        "residual_weight": number(0, 1e12),
    }
    _space_parameters = (*GalleryRecognizer._space_parameters, "shrinkage", "residual_weight")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = "auto",
        residual_weight: float = 0.0,
        metric: str = "euclidean",
        n_neighbors: int = 1,
        drop_first: int = 0,
        threshold: float | None = None,
        false_accept_rate: float | None = None,
        face_threshold: float | None = None,
        image_shape: ImageShape = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.residual_weight = residual_weight
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.drop_first = drop_first
        self.threshold = threshold
        self.false_accept_rate = false_accept_rate
        self.face_threshold = face_threshold
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _residual_scale(self, subspace: FisherLDA) -> float:
        variance = subspace.within_variance_
        if variance <= _NO_VARIANCE * subspace.total_variance_:
            # With one picture a person there is no variance within, and the axes are scaled to the total.
            variance = subspace.total_variance_
        return (self.residual_weight / variance) ** 0.5

    def _fit_subspace(self, rows: np.ndarray, labels: np.ndarray, *, is_fold: bool) -> FisherLDA | None:
        if self.residual_weight > 0 and self.metric == "cosine" and len(np.unique(labels)) == 1:
            return None  # One person gives no axis, but the whole difference is still there to compare.
        count = self.n_components
        if is_fold and count is not None:
            count = min(count, len(np.unique(labels)) - 1)
        return FisherLDA(count, shrinkage=self.shrinkage, n_jobs=self.n_jobs).fit(rows, labels)
