import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist
from skimage import data as samples

import skimgfund as sg
from skimgfund.retrieval import _inverted_file, _local_features, _verification
from skimgfund.retrieval._local_features import Keypoints
from skimgfund.retrieval._vocabulary import shipped_vocabulary
from tests.registration.scenes import with_logo

PHOTOS = [samples.astronaut(), samples.coffee(), samples.chelsea(), samples.camera(), samples.rocket()]


def tilted(photo):
    """A darker view from one side, turned, on a background of gravel."""
    image = Image.fromarray(photo).convert("RGB").point(lambda value: 0.7 * value)
    width, height = image.size
    view = image.transform((300, 260), Image.Transform.QUAD, (0, 40, 30, height, width, height - 60, width - 20, 0), 2)
    scene = Image.fromarray(samples.gravel()[:400, :400] // 3).convert("RGB")
    scene.paste(view, (50, 70))
    return scene.rotate(30, Image.Resampling.BICUBIC)


def differing_bits(first, second):
    return np.bitwise_count(first[:, np.newaxis] ^ second).sum(axis=2)


def random_keypoints(random, count):
    """Keypoints that share few words, with signatures near enough to vote for each other."""
    frames = random.random((count, 4)).astype(np.float16)
    signatures = np.packbits(random.random((count, 128)) < 0.18, axis=1).view(np.uint64)
    choices = np.array([random.permutation(6)[:4] for _ in range(2 * count)], np.uint8).reshape(count, 2, 4)
    return Keypoints(frames, signatures, choices)


@pytest.fixture(scope="module")
def retriever():
    return sg.InstanceRetriever().fit(PHOTOS[:4], list("abcd"))


def test_a_view_finds_its_photograph_and_a_stranger_finds_nothing(retriever):
    table = retriever.search([*map(tilted, PHOTOS), np.zeros((50, 50)), np.ones((1, 1))])
    confirmed = table[table["inliers"] > 0]
    assert confirmed[["image", "rank", "match"]].values.tolist() == [[number, 1, number] for number in range(4)]
    assert confirmed["score"].min() > 0.9
    assert table.drop(confirmed.index)["score"].max() < 0.5


def test_shuffled_pieces_of_a_photograph_are_voted_for_but_not_confirmed():
    photo = samples.gravel()[:320, :320]
    pieces = photo.reshape(16, 20, 16, 20).swapaxes(1, 2).reshape(-1, 20, 20)
    shuffled = np.random.default_rng(0).permutation(pieces).reshape(16, 16, 20, 20).swapaxes(1, 2).reshape(320, 320)
    table = sg.InstanceRetriever().fit([PHOTOS[3], photo]).search([shuffled])
    assert table["match"][0] == 1
    assert not table["inliers"].any()


def test_a_logo_confirms_no_match_and_hides_none():
    first, second, view = (with_logo(photo) for photo in (PHOTOS[0][:300, :400], PHOTOS[2], PHOTOS[0][40:340, 60:460]))
    results = sg.InstanceRetriever().fit([first]).search([second, view, first])
    assert (results["inliers"] > 0).tolist() == [False, True, True]


def test_an_index_is_the_same_however_it_grew(retriever, tmp_path):
    joblib.dump(sg.InstanceRetriever().partial_fit(PHOTOS[:1], ["a"]), tmp_path / "index.joblib")
    grown = joblib.load(tmp_path / "index.joblib", mmap_mode="r").partial_fit(PHOTOS[1:3], ["b", "c"])
    joblib.dump(grown.partial_fit(PHOTOS[3:4], ["d"]), tmp_path / "index.joblib")
    queries = [tilted(PHOTOS[2]), PHOTOS[4]]
    assert joblib.load(tmp_path / "index.joblib").search(queries).equals(retriever.search(queries))


def test_score_leaves_out_the_query_itself():
    images = [*PHOTOS[:3], *(np.rot90(photo[50:, 80:]) for photo in PHOTOS[:3])]
    assert sg.InstanceRetriever().fit(images).score(images, [0, 1, 2, 0, 1, 2]) == 1
    assert sg.InstanceRetriever().fit(images).score(images, [0, 1, 2, 1, 2, 0]) <= 0.5


def test_encoding_equals_the_naive_reference():
    vocabulary = shipped_vocabulary()
    descriptors = _local_features.describe_gray(_local_features.working_gray(PHOTOS[0], 200, 1), 100, 1)[1]
    choices, signatures = vocabulary.encode(descriptors)
    projections = (descriptors.astype(float) - vocabulary.mean) @ vocabulary.axes
    for half, centres in enumerate(vocabulary.centres):
        expected = cdist(projections[:, 24 * half :][:, :24], centres.T).argsort()[:, :4]
        assert_array_equal(choices[:, half], expected)
    assert_array_equal(np.unpackbits(signatures.view(np.uint8), axis=1), projections[:, 48:] > 0)


@given(counts=st.lists(st.integers(0, 12), min_size=2, max_size=6), n_query=st.integers(0, 12))
def test_votes_equal_the_naive_reference(counts, n_query):
    random = np.random.default_rng(sum(counts))
    images = [random_keypoints(random, count) for count in counts]
    query = random_keypoints(random, n_query)
    tallies = np.zeros((len(images), 8))
    for frame, signature, choices in zip(*query, strict=True):
        votes = {}
        for number, image in enumerate(images):
            bits = differing_bits(signature[np.newaxis], image.signatures)[0]
            is_listed = np.isin(image.choices[:, 0, 0], choices[0]) & np.isin(image.choices[:, 1, 0], choices[1])
            weights = np.exp(-((bits / 22) ** 2)) * (is_listed & (bits <= 44))
            if weights.any():
                if (weights == weights.max()).sum() > 1:
                    return  # Either of two tied keypoints may give the rotation.
                turns = int(256 * float(image.frames[weights.argmax(), 3])) - int(256 * float(frame[3]))
                votes[number] = weights.max(), turns / 32
        for number, (vote, rotation) in votes.items():
            nearness = (1 - np.abs((np.arange(8) - rotation + 4) % 8 - 4)).clip(0)
            tallies[number] += nearness * vote * np.sqrt(vote / sum(each for each, _ in votes.values()))
    file = _inverted_file.InvertedFile.empty().extended(images[:1]).extended(images[1:])
    expected = tallies.max(axis=1) / np.sqrt(np.maximum(np.multiply(counts, n_query), 1))
    assert_allclose(file.votes(query), expected, atol=1e-6)


@pytest.mark.parametrize(("n_entries", "voted"), [(999, [1, 1]), (1000, [1, 0]), (3000, [0, 1])])
def test_a_keypoint_reads_a_bounded_number_of_entries(n_entries, voted):
    query = random_keypoints(np.random.default_rng(0), 1)
    under_first_word = Keypoints(*(part.repeat(n_entries, axis=0) for part in query))
    under_last_word = query._replace(choices=query.choices[..., ::-1])
    votes = _inverted_file.InvertedFile.empty().extended([under_first_word, under_last_word]).votes(query)
    assert_array_equal(votes > 0, voted)


@given(n_ours=st.integers(0, 40), n_theirs=st.sampled_from([0, 2, 9, 70]))
def test_matching_signatures_equals_the_naive_reference(n_ours, n_theirs):
    random = np.random.default_rng(n_ours)
    ours, theirs = (random_keypoints(random, count).signatures for count in (n_ours, n_theirs))
    passed = []
    for number, bits in enumerate(differing_bits(ours, theirs) if n_theirs else []):
        best, second = np.sort(bits)[:2]
        if best < 0.85 * second and best <= 40:
            passed.append((best / second, number, bits.argmin()))
    expected = {}
    for _, number, partner in sorted(passed):
        expected.setdefault(partner, number)
    found, partners = _verification.match_signatures(ours, theirs)
    assert (found.tolist(), partners.tolist()) == (list(expected.values()), list(expected))


def test_matches_that_disagree_on_rotation_or_scale_are_dropped():
    signatures = np.random.default_rng(0).integers(0, 2**64, (8, 2), np.uint64)
    frames = np.column_stack([np.arange(8), np.zeros(8), np.full(8, 2), np.arange(8) / 8])
    seen = frames * [1, 1, 3, 1]
    seen[:, 3] = (seen[:, 3] + 0.4) % 1
    seen[0, 3] += 0.2
    seen[5, 2] *= 2
    source, _ = _verification.matched_points(frames, signatures, seen, signatures)
    assert source[:, 0].tolist() == [1, 2, 3, 4, 6, 7]


def test_photographed_covers_are_found_and_others_are_not(data):
    references, photos = (sorted((data / "covers" / name).iterdir())[1:40:2] for name in ("reference", "droid"))
    table = sg.InstanceRetriever().fit(references[:15]).search(photos)
    assert table.loc[table["inliers"] > 0, ["image", "match"]].values.tolist() == [[n, n] for n in range(15)]


def test_quality_on_places(data):
    paths = sorted((data / "holidays").iterdir())[:120]
    places = [int(path.stem) // 100 for path in paths]
    assert sg.InstanceRetriever(n_candidates=3).fit(paths, places).score(paths[::2], places[::2]) > 0.9
