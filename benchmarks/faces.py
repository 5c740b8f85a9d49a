"""From photographs to names. The even-numbered people of `lfw` chose the settings, and trained `group_faces`."""

import tempfile
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import pair_confusion_matrix

import skimgfund as sg
from benchmarks.detection import boxes_of, cascade_boxes, gray
from benchmarks.harness import compare, data_folder, duration, megabytes, on_threads, peak_bytes, seconds
from benchmarks.recognition import choose
from skimgfund.metrics import BOX_COLUMNS, match_detections, pairwise_iou

N_SPLITS = 3
N_GALLERIES = 12
N_TURNED_GALLERIES = 4
TILE = 250  # the side of a photograph of `lfw`
CANDID_IOU = 0.25  # Its boxes are tight, and a detector's frame the head.
IDLE_CASCADES = []


@cache
def lfw():
    paths, names = sg.datasets.load_image_folder(data_folder() / "lfw", return_X_y=True)
    return paths, np.unique(names, return_inverse=True)[1].astype(np.int32)


@contextmanager
def cascade():
    """Lend a cascade that no other thread is using, as they cannot share one."""
    try:
        lent = IDLE_CASCADES.pop()
    except IndexError:
        lent = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    yield lent
    IDLE_CASCADES.append(lent)


def cascade_crop(photo, min_size=60):
    """The face nearest to the centre, or the middle of the photograph. Its search skips small faces, to be quick."""
    luma = cv2.imread(str(photo), 0) if isinstance(photo, str | Path) else cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    height, width = luma.shape
    with cascade() as detector:
        boxes = detector.detectMultiScale(luma, 1.1, 3, minSize=(min_size, min_size))
    middle = (width // 4, height // 4, width // 2, height // 2)
    x, y, w, h = min(boxes, key=lambda b: np.hypot(*(b[:2] + b[2:] / 2 - (width / 2, height / 2))), default=middle)
    return cv2.resize(luma[y : y + h, x : x + w], (100, 100), interpolation=cv2.INTER_AREA)


def lbph_names(crops, labels, queries):
    model = cv2.face.LBPHFaceRecognizer.create()
    model.train(list(crops), labels)
    return np.array(on_threads(lambda crop: model.predict(crop)[0], queries))


def peer_names(train, labels, test, min_size=60):
    crop = partial(cascade_crop, min_size=min_size)
    return lbph_names(on_threads(crop, train), labels, on_threads(crop, test))


def our_names(train, labels, test):
    return sg.make_face_pipeline(detect=True).fit(train, labels).predict(test)


def enlarged(paths, folder, side):
    copies = [Path(folder) / f"{number}.jpg" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        Image.open(path).resize((side, side), Image.Resampling.BICUBIC).save(copy, quality=90)
    return copies


def speed():
    paths, labels = lfw()

    def row(job, photos, target, min_size=60):
        arguments = photos[::2], labels[: len(photos) : 2], photos[1::2]
        peer = partial(peer_names, *arguments, min_size)
        return compare(job, partial(our_names, *arguments), f"cascade from {min_size} px + LBPH", peer, target)

    yield row("photographs to names, 160 of `lfw`: fit on half, name the rest", paths[:160], 5)
    yield row("the same, 40, with the peer searching as small faces as ours can", paths[:40], 5, 24)
    yield row("the same, 40 as one array", np.array(list(map(sg.read_image, paths[:40]))), 2)
    with tempfile.TemporaryDirectory() as folder:
        yield row("the same, 20 enlarged to 2,500 x 2,500", enlarged(paths[:20], folder, 2500), 1, 600)


def candid_counts(detect):
    """The faces of `candid` that count and are found, and the boxes that lie on no face at all."""
    folder = data_folder() / "candid"
    paths = sg.datasets.load_image_folder(folder).data
    table = pd.read_csv(folder / "boxes.csv")
    found = detect(paths)
    n_found = match_detections(boxes_of(paths, table[table["counts"] == 1]), found, CANDID_IOU).sum()
    faces = boxes_of(paths, table)
    overlaps = [pairwise_iou(rows[BOX_COLUMNS].to_numpy(), faces[image]) for image, rows in found.groupby("image")]
    return int(n_found), int(sum((each.max(axis=1, initial=0) < CANDID_IOU).sum() for each in overlaps))


def candid_rows():
    detectors = {
        "`load_face_detector()`": sg.load_face_detector().detect,
        "`frontalface_alt2`": lambda paths: cascade_boxes(map(gray, paths)),
    }
    for name, detect in detectors.items():
        n_found, n_false = candid_counts(detect)
        yield {f"`candid`, at an overlap of {CANDID_IOU}": name, "Found, of 251": n_found, "Boxes on no face": n_false}


def landmark_rows():
    folder = data_folder() / "landmarks"
    table = pd.read_csv(folder / "points.csv")
    paths = np.array([str(folder / name) for name in table["file"]])
    points = table.iloc[:, 1:].to_numpy().reshape(-1, 5, 2)
    is_held = table.index % 10 == 0

    def row(method, predicted, truth):
        errors = np.linalg.norm(predicted - truth, axis=2).mean(axis=1) / np.linalg.norm(
            truth[:, 0] - truth[:, 1], axis=1
        )
        return {
            "`landmarks`, 400 held out": method,
            "Faces": len(errors),
            "Mean error": f"{errors.mean():.2%}",
            "Median": f"{np.median(errors):.2%}",
            "Over 10%": f"{np.mean(errors > 0.1):.1%}",
        }

    truth = points[is_held]
    found = sg.FaceAligner().detect(paths[is_held])
    predicted = found.iloc[:, -10:].to_numpy().reshape(-1, 5, 2)
    # Some pictures show other people too. The marked face is the one whose box holds its nose.
    offsets = truth[found["image"], 2] - found[["row", "col"]].to_numpy()
    holds_nose = ((offsets > 0) & (offsets < found[["height", "width"]].to_numpy())).all(axis=1)
    chosen = found[holds_nose].drop_duplicates("image")
    yield row("`FaceAligner().detect`", predicted[chosen.index], truth[chosen["image"]])
    for count in (3600, 300, 30):
        model = sg.LandmarkRegressor().fit(paths[~is_held][:count], points[~is_held][:count])
        yield row(f"`LandmarkRegressor()` on {count:,} whole images", model.predict(paths[is_held]), truth)


def our_splits(features, labels, each, strangers=0.0, **settings):
    """The share of the enrolled people's other photographs that are named, and of strangers who are accepted."""
    has_face = features.any(axis=1)
    rates = []
    for seed in range(N_SPLITS):
        people = np.random.default_rng(seed).permutation(np.unique(labels))
        is_stranger = np.isin(labels, people[: round(strangers * len(people))])
        train = choose(labels, each, seed) & ~is_stranger
        recognizer = sg.make_face_pipeline(detect=True, **settings)[-1]
        recognizer.fit(features[train & has_face], labels[train & has_face])
        names = np.where(has_face, recognizer.predict(features), -1)
        accepted = np.sum(names[is_stranger] != -1) / max(is_stranger.sum(), 1)
        rates.append((np.mean((names == labels)[~train & ~is_stranger]), accepted))
    return np.mean(rates, axis=0)


def naming_rows():
    paths, labels = lfw()
    # The first two steps learn nothing, so their result serves every split.
    features = sg.make_face_pipeline(detect=True)[:-1].transform(paths)
    halves = {"the 48 that chose the settings": labels % 2 == 0, "the other 48": labels % 2 == 1}
    for title, part in {"all 96": labels >= 0, **halves}.items():
        splits = partial(our_splits, features[part], labels[part])
        named, accepted = splits(5, 0.25, false_accept_rate=0.05)
        yield {
            "People of `lfw`": title,
            "No face found": int(np.sum(~features[part].any(axis=1))),
            "Named, 5 a person": f"{splits(5)[0]:.1%}",
            "1 a person": f"{splits(1)[0]:.1%}",
            "A quarter strangers: named": f"{named:.1%}",
            "Strangers accepted": f"{accepted:.1%}",
        }

    crops = np.array(list(map(cascade_crop, paths)))
    row = {"Peer on all 96, one split": "Haar cascade + LBPH"}
    for each in (5, 1):
        train = choose(labels, each, 0)
        named = lbph_names(crops[train], labels[train], crops[~train]) == labels[~train]
        row[f"Named, {each} a person"] = f"{named.mean():.1%}"
    yield row


def default_threshold_rows():
    """Galleries of the held-out people, with no threshold given. The rest of those people are the strangers."""
    paths, labels = (each[lfw()[1] % 2 == 1] for each in lfw())
    aligner = sg.make_face_pipeline(detect=True)[0]
    faces = aligner.transform(paths)
    has_face = faces.any(axis=(1, 2))
    for n_people, each in ((10, 5), (10, 1), (1, 5), (1, 1)):
        rates = []
        named_sideways = []
        for seed in range(N_GALLERIES):
            is_friend = np.isin(labels, np.random.default_rng(seed).permutation(np.unique(labels))[:n_people])
            train = choose(labels, each, seed) & is_friend
            test = is_friend & ~train
            model = sg.make_face_pipeline(detect=True)[1:].fit(list(faces[train & has_face]), labels[train & has_face])
            table = model.identify(faces)
            is_known = has_face & (table["status"] == "known")
            is_named = is_known & (table["label"] == labels)
            rates.append((is_known[~is_friend].mean(), is_known[test].mean(), is_named[test].mean()))
            if (n_people, each) == (10, 5) and seed < N_TURNED_GALLERIES:
                turned = [np.rot90(sg.read_image(path), 1 + 2 * (i % 2)) for i, path in enumerate(paths[test])]
                found = aligner.transform(turned)
                named_sideways.append(np.mean(found.any(axis=(1, 2)) & (model.predict(found) == labels[test])))
        strangers, friends, named = np.mean(rates, axis=0)
        yield {
            "No threshold given": f"{n_people} enrolled, with {each} each",
            "Strangers known": f"{strangers:.1%}",
            "In the worst gallery": f"{max(rates)[0]:.1%}",
            "Friends known": f"{friends:.1%}",
            "and rightly named": f"{named:.1%}",
            "On their side, `predict`": f"{np.mean(named_sideways):.1%}" if named_sideways else "",
        }


def album_scores(paths, labels, seed):
    """Group pictures of three photographs side by side. Bystanders are not scored; a missed face is a group of one."""
    order = np.random.default_rng(seed).permutation(len(paths))
    trios = np.array_split(order, range(3, len(order), 3))
    album = [np.hstack([sg.read_image(path) for path in paths[trio]]) for trio in trios]
    table = sg.group_faces(album)
    centers = table[["row", "col"]].to_numpy() + table[["height", "width"]].to_numpy() / 2
    table["photo"] = order[3 * table["image"] + (centers[:, 1] // TILE).astype(int)]
    table["offset"] = np.linalg.norm(centers % TILE - TILE / 2, axis=1)
    named = table[table["offset"] < TILE / 5].sort_values("offset").drop_duplicates("photo")
    groups = -1 - np.arange(len(paths))
    groups[named["photo"]] = named["person"]
    (_, wrongly_joined), (wrongly_parted, joined) = pair_confusion_matrix(labels, groups)
    return (
        joined / (joined + wrongly_joined),
        joined / (joined + wrongly_parted),
        adjusted_rand_score(labels, groups),
        adjusted_rand_score(labels[named["photo"]], named["person"]),
        adjusted_rand_score(labels, clustered_by_hand(paths)),
    )


def clustered_by_hand(paths):
    """scikit-learn's average linkage on our features of each photograph's main face, cut at a fixed distance."""
    rows = sg.make_face_pipeline(detect=True)[:-1].transform(paths)
    has_face = rows.any(axis=1)
    groups = -1 - np.arange(len(paths))
    clustering = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=0.9)
    groups[has_face] = clustering.fit_predict(rows[has_face])
    return groups


def album_rows():
    paths, labels = lfw()
    for n_people in (30, 10):
        scores = []
        for seed in range(N_SPLITS):
            chosen = np.isin(labels, np.random.default_rng(seed).permutation(np.unique(labels)[1::2])[:n_people])
            scores.append(album_scores(paths[chosen], labels[chosen], seed))
        precision, recall, index, among_found, by_hand = np.mean(scores, axis=0)
        yield {
            "`group_faces`": f"{n_people} of the other 48",
            "Pairs in a group that are one person": f"{precision:.1%}",
            "Pairs of one person that share a group": f"{recall:.1%}",
            "Adjusted Rand index": f"{index:.2f}",
            "Among the faces found": f"{among_found:.2f}",
            "`AgglomerativeClustering`": f"{by_hand:.2f}",
        }


def quality():
    yield from candid_rows()
    yield from landmark_rows()
    yield from naming_rows()
    yield from default_threshold_rows()
    yield from album_rows()


def scaling():
    paths, labels = lfw()
    model = sg.make_face_pipeline(detect=True).fit(paths[::2], labels[::2])
    jobs = {
        f"naming {count:,} photographs from files, 480 enrolled": partial(model.predict, np.resize(paths[1::2], count))
        for count in (480, 1920)
    }
    jobs["`group_faces`, 480 photographs from files"] = partial(sg.group_faces, paths[:480])
    for job, call in jobs.items():
        yield {"Job": job, "Time": duration(seconds(call)), "Peak memory": megabytes(peak_bytes(call))}
