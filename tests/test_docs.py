"""Every snippet in the README, the manual and the docstrings runs."""

import doctest
import re
from pathlib import Path

import pytest
from PIL import Image

import skimgfund as sg
from examples import _drawn

ROOT = Path(__file__).parents[1]
PUBLIC = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in {"": sg, "datasets.": sg.datasets, "metrics.": sg.metrics, "plot.": sg.plot}.items()
    for name in module.__all__
    if callable(getattr(module, name))
}


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the snippets speak of."""
    folder = tmp_path_factory.mktemp("user")
    tiles = _drawn.photo_tiles()[::4]
    sets = {
        "faces": zip(*_drawn.faces(), strict=True),
        "photos": ((tile, "ab"[i >= 14]) for i, tile in enumerate(tiles)),
    }
    for name, images in sets.items():
        for number, (image, label) in enumerate(images):
            (folder / name / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name / label / f"{number}.jpg")
    Image.fromarray(_drawn.scene(0, [(50, 80, 72, 60)], [2])).save(folder / "photo.jpg")
    return folder


@pytest.mark.parametrize(
    "page", list(filter(snippets, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])), ids=lambda page: page.name
)
def test_the_snippets_of_a_page_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    exec(compile("\n".join(snippets(page)), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if ">>>" in item.__doc__])
def test_the_example_in_a_docstring_holds(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_reference_lists_the_whole_public_interface():
    assert set(re.findall(r"^   ([\w.]+)$", (ROOT / "docs" / "api.rst").read_text(), re.MULTILINE)) == set(PUBLIC)
