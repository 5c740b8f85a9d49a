import sys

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
from tests.catalog import scenes

IMAGES, CODES = scenes(12)
IMAGE = IMAGES[0]
AWKWARD = ["$\\frac{$", "_hidden", "a$b_c$d", "plain"]
LABELS = np.array(AWKWARD)[CODES]
BOXES = pd.DataFrame({"row": [2, 9, 1, 5], "col": [3, 8, 20, 5], "height": 6, "width": 4, "score": 0.5})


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
    "morph": lambda: (eigenfaces().morph(IMAGES[0], IMAGES[1]),),
}


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


@pytest.mark.parametrize("name", plot.__all__)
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
        plot.boundaries(np.ones((1, 3)), [[1, 1, 2]]).lines[1].get_xydata()[:2], [[1.5, -0.5], [1.5, 0.5]]
    )
    assert not plot.keypoints(IMAGE, corners[:0]).lines
    with pytest.raises(ValueError, match="several images"):
        plot.keypoints(IMAGE, sg.HarrisCornerDetector().detect(IMAGES))


def test_labels_and_file_names_are_drawn_as_typed(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in AWKWARD]
    for image, path in zip(IMAGES, paths, strict=False):
        Image.fromarray(image).save(path)
    pictures = [
        plot.boxes(IMAGE, BOXES, AWKWARD),
        plot.similarity_matrix(np.eye(4), AWKWARD),
        plot.lda_projection(sg.FisherLDA().fit(IMAGES, LABELS), IMAGES, LABELS),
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
