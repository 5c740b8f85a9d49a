"""The last step of training on several classes: a classifier, and a calibration for each class."""

import math
from dataclasses import replace

import numpy as np

from skimgfund.detection._classifier import BoxClassifier, fit_classifier
from skimgfund.detection._scene import Reader
from skimgfund.detection._stages import Stages
from skimgfund.detection._training_set import AnnotatedImages, Annotation, TrainingSet
from skimgfund.detection._validation import FalseBox, Validation

_LOOKALIKES_PER_OBJECT = 1 / 3  # that the classifier learns as background
_FALSE_BOXES_PER_OBJECT = 2  # that the calibration counts; weaker ones hardly move it
_MOST_FALSE_BOXES = 2000


def with_classes(stages: Stages, data: TrainingSet, reader: Reader, validation: Validation, seed: int) -> Stages:
    """Return stages that also tell each box's class."""
    n_classes = data.objects.classes.max() + 1
    # Every second false box teaches the classifier, and the others test it.
    lookalikes = validation.lookalikes[::2][: math.ceil(_LOOKALIKES_PER_OBJECT * data.objects.n_boxes)]
    examples = AnnotatedImages(data.objects.parts + _as_class(data.scenes, lookalikes, n_classes).parts)
    classifier = fit_classifier(examples, reader, n_classes + 1, seed)

    # The search goes as deep as the weakest class needs, and the others' scores are lowered to match.
    offsets = _class_offsets(classifier, data, reader, validation)
    calibration = stages.calibration.shifted(-float(offsets.max()))
    return replace(stages, classifier=classifier, calibration=calibration, class_offsets=offsets - offsets.max())


def _class_offsets(classifier: BoxClassifier, data: TrainingSet, reader: Reader, validation: Validation) -> np.ndarray:
    """Return what each class's scores lack. The shared scorer underrates a class that is rare or unlike the others."""
    classes = data.objects.classes
    n_classes = classes.max() + 1
    false_boxes = validation.lookalikes[1::2][: min(_FALSE_BOXES_PER_OBJECT * len(classes), _MOST_FALSE_BOXES)]
    false_boxes.sort(key=lambda each: each.scene)
    found = _as_class(data.scenes, false_boxes, n_classes).map(_class_shares, reader=reader, classifier=classifier)
    shares = np.concatenate([np.empty((0, n_classes)), *found])
    false_scores = np.array([each.score for each in false_boxes])
    scores = validation.object_scores
    return np.array(
        [
            validation.curve.offset_of(scores[(classes == number) & np.isfinite(scores)], false_scores, 2 * share)
            for number, share in enumerate(shares.T)
        ]
    )


def _as_class(scenes: AnnotatedImages, false_boxes: list[FalseBox], number: int) -> AnnotatedImages:
    """Return the scenes that hold any of these boxes, with those marked as objects of one class."""
    boxes = [np.empty((0, 4)) for _ in scenes.annotations]
    for each in false_boxes:
        boxes[each.scene] = np.vstack([boxes[each.scene], each.box])
    return scenes.marked(boxes, [np.full(len(each), number) for each in boxes])


def _class_shares(
    image: np.ndarray, n_threads: int, annotation: Annotation, *, reader: Reader, classifier: BoxClassifier
) -> np.ndarray:
    """Return the probability of each class for each box."""
    return np.exp(classifier.log_probabilities(reader.scene(image, n_threads), annotation.boxes))
