import inspect
import itertools
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from skimgfund import plot
from skimgfund.plot._canvas import format_score
from tests.catalog import scenes

IMAGES, CODES = scenes(12)
IMAGE = IMAGES[0]
AWKWARD = ["$\\frac{$", "_hidden", "a$b_c$d", "plain"]
LABELS = np.array(AWKWARD)[CODES]
BOXES = pd.DataFrame({"row": [2, 9, 1, 5], "col": [3, 8, 20, 5], "height": 6, "width": 4, "score": 0.5})
ROWS = np.random.default_rng(0).normal(CODES[:, np.newaxis], 1, (12, 3))


def pixel_search():
    return sg.ImageRetriever("passthrough", metric="euclidean", rerank=None)


def captions(ax):
    return [text.get_text() for text in ax.texts]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def eigenfaces():
    return sg.Eigenfaces(5).fit(IMAGES)


PICTURES = {
    "keypoints": lambda: (IMAGE, sg.BlobDetector().describe([IMAGE])[0]),
    "response": lambda: (sg.HarrisCornerDetector().response([IMAGE])[0],),
    "blocks": lambda: (IMAGE, sg.QuadtreeSegmenter().blocks([IMAGE])),
    "boundaries": lambda: (IMAGE, sg.QuadtreeSegmenter().predict([IMAGE])[0]),
    "boxes": lambda: (IMAGE, BOXES),
    "quantized": lambda: (IMAGE,),
    "histogram": lambda: (IMAGE,),
    "dominant_colors": lambda: (IMAGE,),
    "matches": lambda: (IMAGE, sg.ImageRetriever().fit(IMAGES).search([IMAGE]), IMAGES),
    "similarity_matrix": lambda: (np.eye(3),),
    "eigenfaces": lambda: (eigenfaces(),),
    "cumulative_variance": lambda: (sg.EigenfaceRecognizer().fit(IMAGES, CODES),),
    "coefficients": lambda: (eigenfaces(), IMAGE),
    "reconstructions": lambda: (make_pipeline(sg.ImageResizer((9, 9)), sg.Eigenfaces()).fit(IMAGES), IMAGE),
    "lda_projection": lambda: (sg.FisherLDA().fit(IMAGES, CODES % 2), IMAGES, CODES % 2),
    "fisherfaces": lambda: (sg.FisherLDA().fit(IMAGES, CODES),),
    "eigenvalue_spectrum": lambda: (eigenfaces(),),
    "image_grid": lambda: (IMAGES, LABELS),
    "corner_eigenvalues": lambda: (np.random.default_rng(0).random((9, 9, 2)),),
    "precision_recall": lambda: (pixel_search().fit(ROWS, CODES), ROWS, CODES),
    "distances": lambda: ([1, 2], [3, 4], 2.5),
    "morph": lambda: (eigenfaces().morph(IMAGES[0], IMAGES[1]),),
}


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - set(PICTURES)))
def test_the_other_pictures_take_axes_and_are_tested_with_their_topics(name):
    assert inspect.signature(getattr(plot, name)).parameters["ax"].default is None
    tests = Path(__file__).parents[1].rglob("test_*.py")
    assert any(f"plot.{name}(" in test.read_text(encoding="utf-8") for test in tests)


@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_draws_on_the_axes_given_or_on_its_own(name):
    function, arguments, ax = getattr(plot, name), PICTURES[name](), plt.subplots()[1]
    assert function(*arguments, ax=ax) is ax and ax.has_data()
    assert len(plt.get_fignums()) == 1
    own = function(*arguments)
    own.figure.canvas.draw()
    assert own is not ax and own.has_data()


def test_marks_are_where_the_table_says():
    corners = sg.HarrisCornerDetector().detect([IMAGE])
    assert_array_equal(
        [line.get_xydata()[0] for line in plot.keypoints(IMAGE, corners[:1]).lines], corners[["col", "row"]][:1]
    )
    assert_array_equal(plot.boxes(IMAGE, BOXES).lines[0].get_xydata()[[0, 2]], [[2.5, 1.5], [6.5, 7.5]])
    assert_array_equal(
        plot.boundaries(np.ones((1, 3)), [[1, 1, 2]]).lines[0].get_xydata()[:2], [[1.5, -0.5], [1.5, 0.5]]
    )
    assert not plot.keypoints(IMAGE, corners[:0]).lines
    with pytest.raises(ValueError, match="several images"):
        plot.keypoints(IMAGE, sg.HarrisCornerDetector().detect(IMAGES))


def test_labels_and_file_names_are_drawn_as_typed(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in AWKWARD]
    for image, path in zip(IMAGES, paths, strict=False):
        Image.fromarray(image).save(path)
    curves = plt.subplots()[1]
    for name in AWKWARD:
        plot.precision_recall(pixel_search().fit(ROWS, CODES), ROWS, CODES, label=name, ax=curves)
    pictures = [
        plot.boxes(IMAGE, BOXES, AWKWARD),
        plot.similarity_matrix(np.eye(4), AWKWARD),
        plot.image_grid(IMAGES[:4], AWKWARD),
        plot.lda_projection(sg.FisherLDA().fit(IMAGES, LABELS), IMAGES, LABELS),
        curves,
        plot.matches(paths[0], sg.ImageRetriever().fit(paths).search(paths[:1])),
    ]
    for ax in pictures:
        ax.figure.canvas.draw()
        for label in AWKWARD:
            texts = [
                text for text in ax.figure.findobj(Text) if text.get_text().startswith(label) and text.get_visible()
            ]
            assert texts and not any(text.get_parse_math() for text in texts)


def test_a_morph_is_saved_to_and_fro(tmp_path):
    frames = np.linspace(0, 1, 4)[:, np.newaxis, np.newaxis] * np.ones((6, 6))
    plot.morph(frames, tmp_path / "morph.gif")
    with Image.open(tmp_path / "morph.gif") as animation:
        levels = [animation.seek(i) or animation.convert("L").getpixel((0, 0)) for i in range(animation.n_frames)]
    assert_allclose(levels, [0, 85, 170, 255, 170, 85], atol=1)


def test_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="`plot` extra"):
        plot.quantized(IMAGE)


def test_twelve_bits_in_sixteen_are_not_drawn_black():
    image = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    assert sg.plot.keypoints(image, sg.HarrisCornerDetector().detect([image])).images[0].get_array().max() == 1


OVERLAYS = {
    "keypoints": pd.DataFrame({"row": [20.0], "col": 20.0, "sigma": 8.0, "polarity": -1}),
    "blocks": BOXES,
    "boundaries": np.arange(1600).reshape(40, 40) // 800,
    "boxes": BOXES.drop(columns="score"),
}


def rendered(ax):
    ax.figure.canvas.draw()
    return np.array(ax.figure.canvas.buffer_rgba())[..., :3] / 255


@pytest.mark.parametrize("name", OVERLAYS)
def test_an_overlay_takes_a_colour_and_a_line_width(name):
    (line,) = getattr(plot, name)(np.zeros((40, 40)), OVERLAYS[name], color="teal", linewidth=3).lines
    assert (line.get_color(), line.get_linewidth()) == ("teal", 3)


@pytest.mark.parametrize("name", OVERLAYS)
@pytest.mark.parametrize("ground", ["black", "white", "#ffe119", "#00e5ff"])
def test_default_marks_show_on_any_ground(name, ground):
    ax = getattr(plot, name)(Image.new("RGB", (40, 40), ground), OVERLAYS[name])
    marked = rendered(ax)
    ax.lines[0].remove()
    assert np.abs(marked - rendered(ax)).mean(axis=2).max() > 0.2


@pytest.mark.parametrize(
    ("value", "text"),
    [(1043.2, "1043"), (-25000.4, "-25000"), (12.34, "12.3"), (0.5, "0.500"), (0.0000123, "0.000012"), (0, "0")],
)
def test_scores_have_no_exponent(value, text):
    assert format_score(value) == text
    assert captions(plot.boxes(IMAGE, BOXES[:1].assign(score=value))) == [text]


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ({"score": 432.0, "probability": 0.974}, "97%"),
        ({"score": 432.0, "probability": 0.974, "label": "$king_"}, "$king_ 97%"),
        ({"score": 432.0, "probability": np.nan, "label": 0}, "0 432"),
        ({"probability": 0.5, "label": None}, "50%"),
        ({"label": "king"}, "king"),
    ],
)
def test_a_box_shows_its_class_and_its_probability(columns, text):
    assert captions(plot.boxes(IMAGE, BOXES[:1].drop(columns="score").assign(**columns))) == [text]


def test_eigenfaces_can_be_drawn_in_fewer_columns():
    lefts = {picture.get_extent()[0] for picture in plot.eigenfaces(eigenfaces(), 3, n_columns=2).images}
    assert len(lefts) == 2
    with pytest.raises(ValueError, match="n_columns"):
        plot.eigenfaces(eigenfaces(), n_columns=0)


def test_a_reconstruction_is_captioned_with_the_components_that_there_are():
    model = sg.Eigenfaces(3).fit(IMAGES)
    assert captions(plot.reconstructions(model, IMAGE, [100]))[1].startswith("3 components")


@pytest.mark.parametrize("size", [None, (5, 3), (12, 2), (4, 8)])
def test_nothing_covers_a_caption(size):
    ax = None if size is None else plt.subplots(figsize=size)[1]
    names = [f"a_very_long_name_of_a_photograph_{number}.jpg" for number in range(12)]
    ax = plot.matches(IMAGE, (np.arange(10.0), np.arange(10)), IMAGES, names, ax=ax)
    ax.figure.canvas.draw()
    extents = [artist.get_window_extent() for artist in (*ax.texts, *ax.images)]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(extents, 2))
    assert captions(ax)[-1].endswith("_9.jpg\ndistance 9.00")


def test_matches_takes_a_recognisers_results():
    names = np.array(list("abcd"))[CODES]
    model = sg.EigenfaceRecognizer().fit(IMAGES, names)
    ax = plot.matches(IMAGES[5], model.kneighbors([IMAGES[5]], 2), IMAGES, model.labels_)
    assert captions(ax)[:2] == ["query", f"{names[5]}\ndistance 0"]
    assert_array_equal(ax.images[0].get_array(), ax.images[1].get_array())
    verdict = model.identify([IMAGES[5]])
    ax = plot.matches(IMAGES[5], verdict, IMAGES, model.labels_)
    assert captions(ax) == [f"query: {names[5]}?\ndistance 0"] + [f"{names[5]}\nenrolled"] * sum(names == names[5])
    assert captions(plot.matches(IMAGE, verdict.assign(status="not_face"))) == ["query: not a face\ndistance 0"]
    with pytest.raises(ValueError, match="several queries"):
        plot.matches(IMAGE, model.kneighbors(IMAGES), IMAGES)


def test_a_grid_keeps_the_order_of_a_series_and_refuses_what_it_cannot_show():
    labels = pd.Series(["x", "y"], index=[1, 0])
    ax = plot.image_grid(pd.Series([np.zeros((4, 4)), np.ones((4, 4))], index=[1, 0]), labels)
    assert captions(ax) == ["x", "y"]
    assert [image.get_array().max() for image in ax.images] == [0, 255]
    for images, labels, message in [
        (IMAGES, ["one"], "a label for each"),
        (np.zeros((5, 64)), None, "flat rows"),
        (np.zeros((401, 8, 8)), None, "at most 400"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.image_grid(images, labels)


@pytest.mark.parametrize("draw", [plot.eigenvalue_spectrum, plot.cumulative_variance])
def test_the_mark_is_at_the_count_that_eigenfaces_keeps(draw):
    count = sg.Eigenfaces(0.95).fit(IMAGES).n_components_
    assert draw(sg.Eigenfaces().fit(IMAGES)).lines[1].get_xdata()[0] == count
    assert "explain only" in legend(draw(sg.Eigenfaces(2).fit(IMAGES)))[0]


def test_edges_show_beside_corners_in_a_response():
    square = np.zeros((80, 80))
    square[10:30, 10:30] = 1
    square[:, 70:] = 0.3  # a faint edge, whose response is a hundredth of the square's edges
    values = sg.HarrisCornerDetector().response([square])[0]
    picture = plot.response(values).images[0]
    assert picture.norm(values[:, 69].min()) < 0.4
    assert picture.norm(values.max()) == pytest.approx(1)
    assert picture.norm(0) == pytest.approx(0.5)


def test_the_plane_of_eigenvalues_is_cut_where_the_response_is_zero():
    ax = plot.corner_eigenvalues([(1, 0.9), (0.02, 1), (0.001, 0.001)], k=0.06)
    assert [points.get_offsets().tolist() for points in ax.collections] == [[[1, 0.9]], [[1, 0.02]], [[0.001, 0.001]]]
    larger, smaller = ax.lines[0].get_xydata()[1]
    assert larger * smaller == pytest.approx(0.06 * (larger + smaller) ** 2)


def test_the_curve_of_a_search_leaves_out_the_query_itself():
    model = pixel_search().fit([[0.0], [1.0], [2.0], [3.0], [4.0]], list("aabba"))
    ax = plot.precision_recall(model, [[0.0]], ["a"])
    assert_allclose(ax.lines[0].get_ydata()[[0, 50, 51, 100]], [1, 1, 0.5, 0.5])
    assert legend(ax) == ["average precision 0.75"]


def test_the_curve_of_a_detector_follows_its_scores(monkeypatch):
    found = BOXES.assign(image=0, score=[4, 3, 2, 1])
    monkeypatch.setattr(sg.EigenpatchDetector, "detect", lambda self, X, threshold: found)
    truth = [[(2, 3, 6, 4), (1, 20, 6, 4), (50, 50, 6, 4), (70, 70, 6, 4)]]
    ax = plot.precision_recall(sg.EigenpatchDetector(), [IMAGE], truth)
    assert_allclose(ax.lines[0].get_xydata(), [(0, 1), (0.25, 1), (0.25, 1 / 2), (0.5, 2 / 3), (0.5, 2 / 4)])
    assert legend(ax) == ["average precision 0.42"]


def test_distances_give_the_share_of_each_group_that_is_accepted():
    ax = plot.distances(pd.DataFrame({"distance": [1, 2, 3, 9, np.nan]}), [3, 7, 8, 9, 9], threshold=3)
    assert legend(ax) == ["known: 75% accepted", "strangers: 20% accepted", "threshold 3.00"]
    assert [steps.get_data().values.sum() for steps in ax.patches] == [100, 100]


@pytest.mark.parametrize(("low", "high"), [(-0.4, 0.4), (-3, 3), (0.6, 1.4), (0, 255)])
def test_a_ramp_on_any_scale_is_shown_whole(low, high):
    ramp = np.tile(np.linspace(low, high, 64), (16, 1))
    shown = sg.plot.image_grid([ramp]).images[0].get_array()[0, :, 0]
    assert len(np.unique(shown)) == 64
