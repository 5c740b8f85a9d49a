"""Train the face detector that comes with the package: `python -m tools.train_face_detector`.

It has the stages that `EigenpatchDetector.fit` gives, learnt from far more views and scenes than that would gather.
docs/face_detector.md describes the data.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import skimgfund as sg
from benchmarks.harness import data_folder
from skimgfund._core.network import Network, train_network
from skimgfund.detection._boxes import SCORE
from skimgfund.detection._calibration import Calibration, fit_logistic
from skimgfund.detection._examples import hard_negatives, near_misses, random_windows
from skimgfund.detection._face_model import FILE_NAME, save_stages
from skimgfund.detection._gradient_features import GradientFeatures
from skimgfund.detection._proposer import fit_proposer
from skimgfund.detection._scene import Reader
from skimgfund.detection._scorer import Scorer, fit_likelihood_ratio
from skimgfund.detection._search import find_objects
from skimgfund.detection._stages import Stages
from skimgfund.detection._training_set import Annotation
from tools.face_backgrounds import backgrounds, drawn_scenes
from tools.face_views import SIDE, Studio, cropped_faces, head_box, marked_face

# The fixed floor only has to lie above the rounding of float32, so a window's features depend on nothing around it.
FEATURES = GradientFeatures(shape=(SIDE, SIDE), color=False, floor=1e-6, window_floor=0.2)
READER = Reader(FEATURES, scale_step=1.2, sizes=(24.0, math.inf), aspect_range=(1.0, 1.0))
MEASURED = 10  # every tenth row of points.csv, from the first, is kept for measuring
CALIBRATING = 16  # one face and one scene in so many are kept for the probabilities

N_PLAIN_VIEWS = 70_000
N_CANDID_VIEWS = 150_000
N_VIEWS_FOR_SMALL_MODELS = 20_000  # the proposer, the eigenmodels and the placer
NEAR_MISSES_EACH = 4
RANDOM_WINDOWS_EACH = 20
PROPOSER_ROUNDS = 6  # each on its share of the scenes
PIXELS_PER_PROPOSAL = 4000
MINING_STEPS = (1000, 1500, 2000)  # of the network that picks the hard negatives of each round
PIXELS_PER_HARD_NEGATIVE = 4500
SIZE_BONUS = 0.22  # a fifth of the spread of the faces' scores; twice that proposed no more of them

N_UNITS = 192
N_STEPS = 7000
BATCH = (192, 320)  # faces, and others
LEARNING_RATE = 0.003
WEIGHT_DECAY = 0.3
N_COMPONENTS = 20
EIGENMODEL_SHARE = 0.2  # the spread of the faces' likelihood ratios, as a share of that of the network's outputs

FACES_PER_SCENE = 0.4  # gives about one false box in twenty other photographs
LEAST_PROBABILITY = 1 / 3
PROMISING_BELOW = 4.0  # in log-odds


def rows_of(patches):
    return np.concatenate([FEATURES.rows(part) for part in np.array_split(patches, len(patches) // 1000 + 1)])


def mirrored_order():
    """The order of the features that gives those of the mirror image."""
    cells = FEATURES.fine_channels(np.zeros((1, SIDE, SIDE, 1), np.float32))[0]
    n_orientations = cells.shape[2]
    directions = (n_orientations // 2 - np.arange(n_orientations)) % n_orientations
    return np.arange(cells.size).reshape(cells.shape)[:, ::-1, directions].ravel()


def fit_network(faces, others, n_steps, random):
    """Return a network whose output is the log-odds of a face."""
    mirrored = mirrored_order()
    mean = (faces[::20].mean(axis=0) + others[::20].mean(axis=0)) / 2
    spread = 2 * faces[::20].std()
    classes = np.repeat([1, 0], BATCH)

    def next_batch():
        rows = np.concatenate([random.choice(faces, BATCH[0]), random.choice(others, BATCH[1])])
        if random.random() < 0.5:
            rows = rows.take(mirrored, axis=1)
        rows -= mean
        rows /= spread
        return rows.T, classes

    network = train_network(next_batch, (len(mean), N_UNITS, 2), n_steps, random, LEARNING_RATE, WEIGHT_DECAY)
    weights = network.weights / spread
    return Network(weights, network.biases - weights @ mean, np.diff(network.output_weights, axis=0)[0])


def mined(scenes, proposer, scorer, pixels_each):
    """Return the patches of the windows that are most like faces, one for so many pixels."""
    models = {"reader": READER, "proposer": proposer, "scorer": scorer}
    found = (hard_negatives(scene, 1, Annotation(), count=scene.size // pixels_each + 1, **models) for scene in scenes)
    return np.concatenate([windows.patches for windows in found])


def proposer_for(faces, others):
    # So many of the views are weak that nearly every window would count as strong.
    return replace(fit_proposer(FEATURES, (1.0,), faces, others), strong_score=None)


def train_proposer(faces, others, scenes, portraits, random):
    """Return the proposer, and `others` with its mistakes. With few rounds it would swing between kinds."""
    for start in range(PROPOSER_ROUNDS):
        share = drawn_scenes(scenes[start::PROPOSER_ROUNDS], portraits[start::PROPOSER_ROUNDS], random)
        proposer = proposer_for(faces, others[:: start // 2 + 1])
        others = np.concatenate([others, mined(share, proposer, None, PIXELS_PER_PROPOSAL)])
    return proposer_for(faces, others[::2]), others


def with_eigenmodels(network, faces, others):
    """Return a scorer in the units of the eigenmodels' log-likelihood ratio, as `fit` gives."""
    scorer = fit_likelihood_ratio(faces, others, N_COMPONENTS, noise=0.0)
    weight = float(scorer.score(faces).std() / network.outputs(faces.T).std()) / EIGENMODEL_SHARE
    return replace(scorer, network=replace(network, output_weights=weight * network.output_weights))


def calibrated(proposer, scorer, plain_rows, held_views, held_scenes):
    """Assemble the stages, and learn what their scores mean from faces and scenes that they have not seen."""
    mean_face = plain_rows.mean(axis=0, dtype=float)
    face_scores = scorer.score(held_views)
    unsure = Calibration(math.inf, 1.0, math.inf, promising=float(np.quantile(face_scores, 0.02)))
    stages = Stages(FEATURES, proposer, scorer, Scorer(mean_face - mean_face.mean()), unsure, READER.aspect_range)
    false_boxes = [find_objects(stages, READER.scene(scene, 1), READER.sizes, -math.inf, 1) for scene in held_scenes]
    weight = FACES_PER_SCENE * len(false_boxes) / len(face_scores)
    fit = fit_logistic(face_scores, np.concatenate(false_boxes)[:, SCORE], weight)
    threshold = fit.midpoint + float(logit(LEAST_PROBABILITY)) / fit.slope
    promising = threshold - PROMISING_BELOW / fit.slope
    return replace(stages, calibration=Calibration(fit.midpoint, fit.slope, threshold, promising))


def held_out(items):
    """Split a list into the items to learn from, and those for the probabilities."""
    return [item for index, item in enumerate(items) if index % CALIBRATING], items[::CALIBRATING]


def easy_negatives(scenes, portraits, points, random):
    """Return patches of random windows, and of badly placed boxes on the faces."""
    windows = [
        random_windows(scene, 1, Annotation(seed=seed), reader=READER, count=RANDOM_WINDOWS_EACH).patches
        for seed, scene in enumerate(drawn_scenes(scenes[::3], portraits[::3], random))
    ]
    misses = [
        READER.scene(np.atleast_3d(portrait), 1).patches(near_misses(head_box(face), NEAR_MISSES_EACH, random))
        for portrait, face in zip(portraits, points, strict=True)
    ]
    return np.concatenate(windows), np.concatenate(misses)


def train():
    folder = data_folder()
    random = np.random.default_rng(0)
    table = pd.read_csv(folder / "landmarks" / "points.csv")
    points = table[table.index % MEASURED > 0].to_dict("records")
    faces, held_faces = held_out(cropped_faces(folder) + [marked_face(folder, face) for face in points])
    scenes, portraits = backgrounds(folder, [face["file"] for face in points])
    scenes, held_scenes = held_out(scenes)

    windows, misses = easy_negatives(scenes, portraits, points, random)
    studio = Studio(windows[..., 0], random)
    plain = studio.views(faces, N_PLAIN_VIEWS, studio.plain)
    candid = studio.views(faces, N_CANDID_VIEWS, studio.candid)
    few = np.concatenate([plain[: N_VIEWS_FOR_SMALL_MODELS // 2], candid[: N_VIEWS_FOR_SMALL_MODELS // 2]])
    proposer, others = train_proposer(few, np.concatenate([windows, misses]), scenes, portraits, random)

    face_rows = np.concatenate([rows_of(plain), rows_of(candid)])
    other_rows = rows_of(others)
    del plain, candid
    for n_steps in MINING_STEPS:
        scorer = Scorer(np.zeros(face_rows.shape[1]), network=fit_network(face_rows, other_rows, n_steps, random))
        hard = mined(drawn_scenes(scenes, portraits, random), proposer, scorer, PIXELS_PER_HARD_NEGATIVE)
        other_rows = np.concatenate([other_rows, rows_of(hard)])

    plain_rows = face_rows[:N_VIEWS_FOR_SMALL_MODELS]
    scorer = with_eigenmodels(fit_network(face_rows, other_rows, N_STEPS, random), plain_rows, other_rows[::10])
    held_views = rows_of(studio.views(held_faces, N_VIEWS_FOR_SMALL_MODELS // 4, studio.candid))
    proposer = replace(proposer, size_bonus=SIZE_BONUS)
    return calibrated(proposer, scorer, plain_rows, held_views, drawn_scenes(4 * held_scenes, [], random))


if __name__ == "__main__":
    save_stages(train(), Path(sg.detection.__file__).with_name(FILE_NAME))
