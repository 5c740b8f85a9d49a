"""The recommended ways from face crops, and from whole photographs, to names."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

from skimgfund._core.collection import ImageShape
from skimgfund._core.parameters import BOOLEAN
from skimgfund.features import GradientHistogramTransformer
from skimgfund.preprocessing import ImageResizer, IntensityNormalizer
from skimgfund.recognition._aligner import FaceAligner
from skimgfund.recognition._features import FACE_SIZE, FaceFeatureTransformer
from skimgfund.recognition._pipeline import FacePipeline
from skimgfund.recognition._recognizers import FisherfaceRecognizer

# Chosen on ORL and Yale B.
_CROP_SIZE = (96, 84)
_POSE_WEIGHT = 0.7
_CROP_RECOGNIZER: dict[str, Any] = {"shrinkage": 0.4, "residual_weight": 100.0, "metric": "cosine"}
# Chosen on half of the people of LFW. A smaller residual weight names as many, until people are enrolled later.
_PHOTOGRAPH_RECOGNIZER: dict[str, Any] = {"shrinkage": 0.8, "residual_weight": 300.0, "metric": "cosine"}


def _crop_steps(reading: dict[str, Any], n_jobs: int | None) -> list[tuple[str, Any]]:
    resize = ImageResizer(_CROP_SIZE, mode="gray", interpolation="bilinear", **reading)
    fine = GradientHistogramTransformer(12, grid=(10, 10), signed=True, floor=1.0, n_jobs=n_jobs)
    lighting = Pipeline([("normalize", IntensityNormalizer("tan_triggs", n_jobs=n_jobs)), ("gradients", fine)])
    pose = GradientHistogramTransformer(12, grid=(5, 5), signed=True, n_jobs=n_jobs)
    features = FeatureUnion(
        [("lighting", lighting), ("pose", pose)], n_jobs=1, transformer_weights={"pose": _POSE_WEIGHT}
    )
    return [("resize", resize), ("features", features)]


def _photograph_steps(detector: Any, reading: dict[str, Any], n_jobs: int | None) -> list[tuple[str, Any]]:
    align = FaceAligner(detector, size=FACE_SIZE, elastic=True, **reading)
    return [("align", align), ("features", FaceFeatureTransformer(n_jobs=n_jobs))]


def make_face_pipeline(
    image_shape: ImageShape = None, *, detect: bool = False, detector: Any = None, **recognizer_params: Any
) -> FacePipeline:
    """Build the recommended pipeline from faces to names.

    This is a classical method, and is not fit for access control.

    Parameters
    ----------
    image_shape : tuple, optional
        Shape of the images when they come as flat rows.
    detect : bool, default=False
        With False, the images are crops of faces that are all framed alike. With True they are whole photographs,
        and the large, central face of each is found and aligned. One enrolled person is then enough for `identify`.
    detector : EigenpatchDetector or callable, optional
        With `detect`, another face detector than the shipped one, as in `FaceAligner`.
    **recognizer_params
        Passed to `FisherfaceRecognizer`, such as `false_accept_rate=0.05`.

    Returns
    -------
    FacePipeline
        With the steps "resize" (or "align", with `detect`), "features" and "recognizer". It takes images of any
        size, or their paths.

    See Also
    --------
    FaceAligner, FaceFeatureTransformer : The first two steps, with `detect`.
    FisherfaceRecognizer : The last step.

    Notes
    -----
    For crops, two kinds of gradient histogram are joined. Fine cells after Tan-Triggs normalisation bear changes of
    lighting, and coarse cells on the plain image bear changes of pose. In both pipelines, shrunk Fisher axes and the
    nearest neighbour by cosine follow.

    References
    ----------
    X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under difficult lighting
    conditions", IEEE Transactions on Image Processing 19(6), 1635-1650, 2010.

    Examples
    --------
    >>> import skimgfund as sg
    >>> from skimage import data
    >>> faces = list(data.lfw_subset()[:3])
    >>> model = sg.make_face_pipeline().fit(faces, ["first", "second", "third"])
    >>> model.predict([faces[1] ** 2]).tolist()
    ['second']
    """
    BOOLEAN.check("detect", detect)
    if detector is not None and not detect:
        raise ValueError("A detector is only used on whole photographs. Pass detect=True too.")
    n_jobs = recognizer_params.get("n_jobs", -1)
    reading = {"image_shape": image_shape, "n_jobs": n_jobs, "verbose": recognizer_params.get("verbose", False)}
    if detect:
        steps = _photograph_steps(detector, reading, n_jobs)
        settings = _PHOTOGRAPH_RECOGNIZER | recognizer_params
    else:
        steps = _crop_steps(reading, n_jobs)
        settings = _CROP_RECOGNIZER | recognizer_params
    return FacePipeline([*steps, ("recognizer", FisherfaceRecognizer(**settings))])
