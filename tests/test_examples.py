import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image

from examples import _drawn

EXAMPLES = Path(__file__).parents[1] / "examples"
# What each prints without arguments, and the arguments that stand for a user's own images.
CASES = {
    "quickstart": (r"Accuracy on 449 held-out images: 9\d(.|\n)*png -> \d", ["people"]),
    "find_keypoints": (r"Corners repeat best", ["photo.png"]),
    "match_views": (r"turned by 2[456] degrees, scaled by 1.2[456]", ["photo.png", "photo.png"]),
    "show_colors": (r"#0[345]3[012]2[789]", ["photo.png"]),
    "search_photos": (r"0\.0+ +1\.0+\n", ["people", "photo.png"]),
    "segment_image": (r"segmentation\.png", ["photo.png", "--n-regions", "4"]),
    "explore_eigenfaces": (r"morph\.gif", ["people"]),
    "name_faces": (r"Named correctly: (100|9\d)", ["people"]),
    "classify_with_words": (r"Held-out accuracy (100|[89]\d)", ["people"]),
    "detect_object": (r"score\n0 .*\n1 .*\n2 .*\nWriting", ["people", "photo.png"]),
    "name_group_photo": (
        r"(?s)height(?=.*person A)(?=.*person D)(?=.*person F)(?=.*person I)",
        ["people", "photo.png"],
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    for number, (crop, name) in enumerate(zip(*_drawn.faces(), strict=True)):
        (folder / "people" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(folder / "people" / name / f"{number}.jpg")
    Image.fromarray(_drawn.scene(0, [(50, 80, 72, 60)], [2])).save(folder / "photo.png")
    return folder


def run(name, arguments, folder, monkeypatch, capfd):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    plt.close("all")
    return capfd.readouterr().out


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("[a-z]*.py")))
def test_an_example_runs_on_its_own_images_and_on_a_users(name, folder, monkeypatch, capfd):
    expected, arguments = CASES[name]
    printed = run(name, [], folder, monkeypatch, capfd)
    assert re.search(expected, printed), printed
    assert run(name, arguments, folder, monkeypatch, capfd) not in ("", printed)
