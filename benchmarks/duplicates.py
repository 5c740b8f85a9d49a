"""Finding copies, and choosing which to keep."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import fft

import skimgfund as sg
from benchmarks.copies import EDITS, RETOUCHES, captioned, edited_copies, empty_frame, lit_invoice, watermarked
from benchmarks.harness import data_folder, duration, megabytes, peak_bytes, seconds
from skimgfund._core.threads import run_tasks, thread_count

MOST_BITS = 10
TARGET = 0.35


def listed(*patterns):
    return [str(path) for pattern in patterns for path in sorted(data_folder().glob(pattern))]


def phash(image):
    """The signs of the 64 lowest cosine coefficients of a thumbnail, against their median (Zauner, 2010)."""
    thumbnail = image.convert("L").resize((32, 32), Image.Resampling.LANCZOS)
    lowest = fft.dctn(np.asarray(thumbnail, float))[:8, :8]
    return np.packbits(lowest > np.median(lowest)).view(np.uint64)[0]


def phash_pairs(images, n_threads, *, draft=False):
    def hash_one(number):
        if isinstance(images[number], np.ndarray):
            return phash(Image.fromarray(images[number]))
        with Image.open(images[number]) as image:
            if draft:
                image.draft("L", (32, 32))
            return phash(image)

    hashes = np.array(run_tasks(hash_one, len(images), n_threads))
    return np.argwhere(np.triu(np.bitwise_count(hashes[:, np.newaxis] ^ hashes) <= MOST_BITS, 1))


def timed(job, images, *, draft=False, target=None):
    calls = [
        lambda: sg.find_duplicates(images),
        lambda: phash_pairs(images, 1, draft=draft),
        lambda: phash_pairs(images, thread_count(-1), draft=draft),
    ]
    ours, *theirs = np.median([list(map(seconds, calls)) for _ in range(3)], axis=0)
    ratio = min(theirs) / ours
    return {
        "Job": f"`find_duplicates`, {job}",
        "Peer": "pHash" + (", decoding at an eighth" if draft else ""),
        "Ours": duration(ours),
        "Theirs": duration(min(theirs)),
        "Their threads": "one" if theirs[0] < theirs[1] else "all",
        "Speed-up": f"{ratio:.2f}x",
        "Target": "" if target is None else f"{target}x" + ("" if ratio >= target else " **missed**"),
        "Our peak memory": megabytes(peak_bytes(calls[0])),
    }


def halved(paths, folder):
    """Save a copy of each file at half its size."""
    copies = [f"{folder}/half of {Path(path).name}" for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        with Image.open(path) as image:
            image.reduce(2).save(copy)
    return copies


def mosaics(paths, folder):
    """Save large photographs with detail at every scale: 2,560 x 1,920, from 64 small ones each."""
    names = []
    for start in range(0, len(paths), 64):
        tiles = np.array([Image.open(path).convert("RGB").resize((320, 240)) for path in paths[start : start + 64]])
        names.append(f"{folder}/mosaic {start}.jpg")
        Image.fromarray(np.vstack([np.hstack(row) for row in np.split(tiles, 8)])).save(names[-1])
    return names


def speed():
    paths = listed("wang/*.jpg", "holidays/*.jpg", "nonface_scenes/*.jpg", "classes/flowers/*/*.jpg")[:2000]
    with tempfile.TemporaryDirectory() as folder:
        few = paths[:900:10] + halved(paths[:900:90], folder)
        large = mosaics(paths[:448], folder) + listed("phone/*.jpg")
        sg.find_duplicates(few)
        yield timed(f"{len(paths):,} photographs from files", paths, target=TARGET)
        yield timed("500 of them as arrays", [sg.read_image(path) for path in paths[::4]])
        yield timed("100 files, 10 of them copies", few)
        yield timed("the same as arrays", [sg.read_image(path) for path in few])
        yield timed(f"{len(large)} files of 5 MP", large, draft=True)
        yield timed("the same and a copy of one", large + halved(large[:1], folder), draft=True)


def copies_found():
    """Search all the copies of all the photographs together. Those in even positions guided the limits."""
    edits = EDITS | RETOUCHES
    per_photo = len(edits) + 1
    images = [image for seed, path in enumerate(listed("bsds/*.jpg")) for image in edited_copies(path, seed, edits)]
    table = sg.find_duplicates(images)
    groups = -1 - np.arange(len(images))
    groups[table["image"]] = table["group"]
    is_spare = np.isin(np.arange(len(images)), table["image"][~table["keep"]]).reshape(-1, per_photo)
    groups = groups.reshape(-1, per_photo)
    hashes = np.array([phash(Image.fromarray(image)) for image in images]).reshape(-1, per_photo)
    for column, edit in enumerate(edits, 1):
        is_found = groups[:, column] == groups[:, 0]
        yield {
            "Copies of `bsds`": edit,
            "Found, half that guided": f"{is_found[::2].mean():.0%}",
            "Found, other half": f"{is_found[1::2].mean():.0%}",
            "Found by pHash": f"{np.mean(np.bitwise_count(hashes[:, column] ^ hashes[:, 0]) <= MOST_BITS):.0%}",
            "Let go": f"{is_spare[:, column].mean():.0%}",
        }
    n_mixed = ((table["image"] // per_photo).groupby(table["group"]).nunique() > 1).sum()
    yield {"Those copies": len(images), "Wrong groups": n_mixed, "Originals let go": is_spare[:, 0].sum()}


def copies_of_other_kinds():
    """Search each picture with its copies. None of these sets guided anything."""
    edits = EDITS | RETOUCHES
    for name, pattern in {"classes/flowers": "*/*", "classes/steel": "*/*", "lfw": "*/*", "blood": "*.jpg"}.items():
        paths = listed(f"{name}/{pattern}")
        paths = paths[:: len(paths) // 8][:8]
        groups = np.array([sg.duplicate_groups(edited_copies(path, seed, edits)) for seed, path in enumerate(paths)])
        is_found = groups[:, 1:] == groups[:, :1]
        hardest = is_found.mean(axis=0).argmin()
        yield {
            "All kinds of copy of 8 pictures of": f"`{name}`",
            "Found": f"{is_found.mean():.0%}",
            "Least found": "" if is_found.all() else f"{list(edits)[hardest]}, {is_found[:, hardest].mean():.0%}",
        }


def wrong_groups():
    photos = [Image.fromarray(sg.read_image(path)) for path in listed("bsds/*.jpg")]
    random = np.random.default_rng(0)
    distinct = {
        "`holidays`": listed("holidays/*.jpg"),
        "`orl`": listed("orl/*/*"),
        "`defects`": listed(*(f"defects/*/{part}/*" for part in ("train", "good", "bad"))),
        "`bsds` with one watermark": list(map(watermarked, photos)),
        "`bsds` with one caption": [captioned(photo, np.random.default_rng(0)) for photo in photos],
        "invoices under a lamp": [lit_invoice(2040 + number, random) for number in range(10)],
        "frames of a bare wall": [empty_frame(random) for _ in range(20)],
        "`classes/steel`": listed("classes/steel/*/*"),
        "`blood`": listed("blood/*.jpg"),
    }
    for name, collection in distinct.items():
        table = sg.find_duplicates(collection)
        is_identical = (table["relation"] == "identical").groupby(table["group"]).all()
        yield {
            "`find_duplicates` on": name,
            "Images": len(collection),
            "Groups of identical files": is_identical.sum(),
            "Wrong groups": (~is_identical).sum(),
        }


def quality():
    yield from copies_found()
    yield from copies_of_other_kinds()
    yield from wrong_groups()
