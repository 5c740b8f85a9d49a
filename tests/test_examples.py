"""What the lessons say is what they find, and their exercises can be solved. Jobs are checked with their topics."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from skimage import data, draw
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skimgfund as sg

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


def test_every_example_is_run_by_a_test():
    scripts = {path.relative_to(EXAMPLES).with_suffix("").as_posix() for path in EXAMPLES.rglob("[a-z]*.py")}
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert scripts == set(re.findall(r'run_example\(\s*"([\w/]+)"', tests))


@pytest.mark.parametrize("lesson", sorted(EXAMPLES.glob("lessons/*.py")), ids=lambda path: path.stem)
def test_a_lesson_ends_with_exercises_and_has_its_place_in_the_course(lesson):
    _, exercises = lesson.read_text("utf-8").split("# Exercises\n")
    assert len(re.findall(r"^# \d\. ", exercises, re.MULTILINE)) in (2, 3)
    assert f"gallery/lessons/{lesson.stem}`" in (ROOT / "docs" / "course.md").read_text("utf-8")


@pytest.mark.parametrize("script", sorted(EXAMPLES.rglob("*.py")), ids=lambda path: path.stem)
def test_a_script_that_draws_shows_its_pictures(script):
    code = script.read_text("utf-8")
    assert ("sg.plot." in code) == ("plt.show()" in code)


def test_the_flower_stands_against_dark_green(run_example):
    colors = run_example("show_colors")["colors"]
    rgb = np.array([list(bytes.fromhex(color[1:])) for color in colors["color"]])
    assert rgb[0].argmax() == 1 and rgb[0].max() < 90
    assert any(red > 200 and red > green > blue for red, green, blue in rgb)


def test_corners(run_example):
    found = run_example("lessons/corners")
    least = found["least_energy"]
    assert least["corner"] > 10 * max(least["edge"], least["flat"])
    larger, smaller = found["eigenvalues"][found["places"]["edge"]]
    assert larger > 20 * smaller
    assert found["turned"]["Harris"].min() > 0.9 > 0.7 > found["turned"]["Moravec"][45]
    assert found["zoomed"]["Harris"][3] < 0.3
    full, half = found["counts"].to_dict("records")
    assert half["relative"] == full["relative"]
    assert half["absolute"] < full["absolute"] / 2
    assert found["search"].best_score_ > 0.6
    solve_corners(**found)


def solve_corners(image, harris, moravec, tensors, eigenvalues, **_):
    response = harris.response([image])[0]
    trace = np.trace(tensors, axis1=2, axis2=3)
    assert_allclose(np.linalg.det(tensors) - 0.04 * trace**2, response, atol=1e-7)
    assert_allclose(eigenvalues.prod(axis=2) - 0.04 * eigenvalues.sum(axis=2) ** 2, response, atol=1e-7)

    counts = [len(clone(harris).set_params(k=k).detect([image])) for k in (0.04, 0.15, 0.24)]
    assert counts[0] > counts[1] > counts[2]

    rows, cols = np.indices((64, 64))
    edge = ndimage.gaussian_filter(1.0 * (rows + 2.4 * cols > 105), 1)
    assert moravec.predict([edge])[0, 9:-9, 9:-9].sum() > 3
    assert not harris.predict([edge])[0, 9:-9, 9:-9].any()


def test_blobs(run_example):
    found = run_example("lessons/blobs")
    assert_allclose(list(found["radii"].values()), [19, 30], atol=3)
    assert len(found["found"]) == len(found["found_in_half"]) == 24
    assert found["found_in_half"]["sigma"].median() == pytest.approx(found["found"]["sigma"].median() / 2, rel=0.05)
    assert found["n_other_coins"] == 12
    solve_blobs(**found)


def solve_blobs(coins, counter, found, scale_space, sigmas, centres, radii, **_):
    discs = np.zeros((160, 400))
    for col, radius in {60: 6, 160: 12, 300: 24}.items():
        discs[draw.disk((80, col), radius)] = 1
    blobs = sg.BlobDetector("log", polarity="bright").detect([discs]).sort_values("col")
    assert_allclose(np.sqrt(2) * blobs["sigma"], [6, 12, 24], rtol=0.03)
    assert_allclose(blobs["response"], 2 / np.e, rtol=0.02)

    for name, (row, col) in centres.items():
        assert np.sqrt(2) * sigmas[np.argmax(scale_space[:, row, col] / sigmas**2)] < 0.85 * radii[name]

    in_negative = clone(counter).set_params(polarity="dark").detect([255 - coins])
    assert_allclose(np.sort(in_negative["sigma"]), np.sort(found["sigma"]), atol=0.01)


def test_integral_images(run_example):
    found = run_example("lessons/integral_images")
    assert found["by_hand"] == 6 + 7 + 10 + 11
    assert found["local_mean"](25)[5, 100] == pytest.approx(found["page"][:18, 88:113].mean())
    assert found["accuracy"] > 0.9
    solve_integral_images(**found)


def solve_integral_images(small, table, page, page_table, haar, test, **_):
    assert_array_equal(np.pad(small.cumsum(axis=0).cumsum(axis=1), (1, 0)), table)

    tables = page_table, sg.integral_image(page.astype(float) ** 2)
    mean, mean_square = (sg.rectangle_sum(each, (40, 100, 30, 80)) / (30 * 80) for each in tables)
    assert mean_square - mean**2 == pytest.approx(np.var(page[40:70, 100:180]))

    assert_allclose(haar.transform(test + 0.2), haar.transform(test), atol=1e-5)
    assert_allclose(haar.transform(test / 2), haar.transform(test) / 2, atol=1e-5)


def test_color_search(run_example):
    found = run_example("lessons/color_search")
    held_out = found["queries"], found["query_labels"]
    assert found["search"].score(*held_out) > found["retriever"].score(*held_out) > 0.6
    assert found["search"].best_params_["metric"] != "cosine"
    coarse, usual, fine = found["results"].groupby("features__bins")["score"].mean()
    assert usual > coarse + 0.1 and fine < usual + 0.02
    assert np.mean(found["steps"][..., 0] == 0) > 0.9
    solve_color_search(**found)


def solve_color_search(photo, textbook, bin_map, retriever, collection, labels, queries, query_labels, **_):
    counts = np.bincount(bin_map.ravel(), minlength=288)
    histogram = counts / np.linalg.norm(counts)
    assert_allclose(histogram, textbook.transform([photo])[0], atol=1e-6)

    shuffled = np.random.default_rng(0).permutation(photo.reshape(-1, 3)).reshape(photo.shape)
    assert_allclose(textbook.transform([photo[::-1], shuffled, photo // 2]) @ histogram, [1, 1, 0.2], atol=0.01)
    bright, dark = sg.HSVHistogramTransformer((12, 3, 1)).transform([photo, photo // 2])
    assert bright @ dark > 0.99

    for bins in [(12, 1, 1), (1, 12, 1), (1, 1, 12)]:
        alone = clone(retriever).set_params(features__bins=bins).fit(collection, labels)
        assert alone.score(queries, query_labels) < retriever.score(queries, query_labels) - 0.1


def test_split_and_merge(run_example):
    found = run_example("lessons/split_and_merge")
    assert np.all(np.diff(found["n_blocks"]) > 0)
    assert np.all(np.diff(found["n_regions"]) < 0)
    assert 2 < found["search"].best_params_["n_regions"] < 400
    assert found["supervised"].best_score_ > 0.9
    assert 0.08 < found["supervised"].best_params_["merge_threshold"] < 0.25
    solve_split_and_merge(**found)


def solve_split_and_merge(image, textbook, tree, **_):
    children = tree[tree["parent"] == 0]
    assert children["variance"].mean() + children["mean"].var(ddof=0) == pytest.approx(tree["variance"][0])

    aligned = np.pad(np.ones((32, 32)), (0, 32))
    squares = [aligned, np.roll(aligned, (1, 1), axis=(0, 1))]
    segmenter = sg.QuadtreeSegmenter(0.01, 0.01)
    n_blocks = segmenter.blocks(squares)["image"].value_counts()
    assert n_blocks[0] == 4 and n_blocks[1] > 100
    assert segmenter.predict(squares).max(axis=(1, 2)).tolist() == [2, 2]

    means = textbook.blocks([image])["mean"].to_numpy()
    ends = textbook.neighbors([image])[["block", "neighbor"]].to_numpy().T
    alike = ends[:, np.abs(means[ends[0]] - means[ends[1]]) < 0.05]
    graph = sparse.coo_array((np.ones(alike.shape[1]), tuple(alike)), (len(means), len(means)))
    _, regions = sparse.csgraph.connected_components(graph)
    assert np.ptp(means[regions == np.bincount(regions).argmax()]) > 0.25


def test_eigenfaces(run_example):
    found = run_example("lessons/eigenfaces")
    assert_allclose(found["model"].explained_variance_, found["eigenvalues"][:79], rtol=1e-3)
    assert np.quantile(found["face_errors"], 0.8) < np.quantile(found["other_errors"], 0.2)
    seen, new, other = found["model"].reconstruction_error(list(found["examples"].values()), metric="rmse")
    assert seen < 1e-6 and 0.05 < new < other / 2
    assert np.all(np.diff(found["unlabelled"].cv_results_["mean_test_score"]) > 0)
    assert found["accuracy"] > 0.85
    assert found["search"].best_params_["drop_first"] == 3
    assert (found["strangers"]["status"] == "known").mean() < 0.15 < 0.6 < (found["known"]["status"] == "known").mean()
    solve_eigenfaces(**found)


def solve_eigenfaces(model, faces, new_faces, eigenvalues, face_space, normalize, **_):
    centred = model.centered_faces(faces).reshape(80, -1)
    values, vectors = np.linalg.eigh(centred @ centred.T / 79)
    assert_allclose(values[::-1], eigenvalues[:80], atol=1e-6)
    axis = centred.T @ vectors[:, -1]
    assert abs(axis @ model.components_[0]) == pytest.approx(np.linalg.norm(axis))

    assert np.sum(model.reconstruction_error(faces, 10) ** 2) / 79 == pytest.approx(eigenvalues[10:].sum(), rel=1e-4)

    coin_and_face = [data.coins()[30:80:2, 20:70:2] / 255, new_faces[0]]
    assert model.reconstruction_error(coin_and_face).argmin() == 0
    assert face_space.reconstruction_error(normalize.transform(coin_and_face)).argmin() == 1


def test_fisher_lda(run_example):
    found = run_example("lessons/fisher_lda")
    assert_allclose(found["within"] + found["between"], found["total"], atol=1e-8)
    assert_allclose(found["textbook"].explained_variance_ratio_, found["ratios"] / found["ratios"].sum(), atol=1e-3)
    assert found["accuracies"][0.3] > found["accuracies"][0] + 0.15
    assert found["search"].best_params_["shrinkage"] >= 0.1
    first_axis = found["textbook"].components_[0]
    terms = (found["test"].reshape(-1, 64) - found["textbook"].mean_) * first_axis
    pixel = terms[terms.sum(axis=1).argmin()].argmin()  # what puts the leftmost digit there
    assert np.mean(found["train"].reshape(-1, 64)[:, pixel] > 0) < 0.01
    solve_fisher_lda(**found)


def solve_fisher_lda(textbook, within, between, ratios, train, y_train, test, y_test, few, y_few, **_):
    axes = textbook.components_[0], sg.Eigenfaces(1).fit(train).components_[0]
    fisher, principal = (axis @ between @ axis / (axis @ within @ axis) for axis in axes)
    assert fisher == pytest.approx(ratios[0]) and principal < fisher

    is_kept = np.isin(y_train, [3, 8])
    pair = sg.FisherLDA(shrinkage=1).fit(train[is_kept], y_train[is_kept])
    assert abs(np.corrcoef(pair.components_[0], pair.means_[1] - pair.means_[0])[0, 1]) == pytest.approx(1)

    models = [make_pipeline(sg.Eigenfaces(n), sg.FisherLDA(shrinkage=None)) for n in (5, 15, 50)]
    assert np.argmax([model.fit(few, y_few).score(test, y_test) for model in models]) == 1


def test_eigenpatches(run_example):
    found = run_example("lessons/eigenpatches")
    template, eigenpatches, gradients = (
        sg.metrics.match_detections(found["boxes"], model.detect(found["scenes"], -np.inf), iou=0.5)
        for model in found["detectors"].values()
    )
    assert gradients.sum() >= eigenpatches.sum() > template.sum()
    assert gradients.argmin() > template.argmin() + 5 > eigenpatches.argmin() + 5  # the ranks of the first mistakes
    assert found["n_boxes"][0] > found["n_boxes"][1] > found["n_boxes"][2]
    face = found["in_photo"].iloc[0]
    assert_allclose([face["row"] + face["height"] / 2, face["col"] + face["width"] / 2], [115, 225], atol=20)
    solve_eigenpatches(**found)


def solve_eigenpatches(faces, plain, scenes, template, default, **_):
    standardize = sg.IntensityNormalizer("standardize").transform
    assert np.corrcoef(standardize(faces).mean(axis=0).ravel(), plain[0].ravel())[0, 1] > 0.95

    by_hand = standardize([scenes[0][:19, :19], template]).prod(axis=0).mean()
    for scene in (scenes[0], scenes[0] / 2):
        assert sg.match_template(scene, template)[0, 0] == pytest.approx(by_hand, abs=1e-3)

    assert default.count([np.flipud(scene) for scene in scenes]).sum() < default.count(scenes).sum() / 2
