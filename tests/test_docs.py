"""Every snippet in the README, the manual and the docstrings runs, and prints what is shown."""

import doctest
import re
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import skimgfund as sg
from tests.pretrained.models import need_real_weights

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in {"": sg, "datasets.": sg.datasets, "metrics.": sg.metrics, "plot.": sg.plot}.items()
    for name in module.__all__
    if callable(getattr(module, name))
}
REFERENCE = ("architecture", "benchmarks")
COLUMN = tomllib.loads((ROOT / "docs" / "ruff.toml").read_text("utf-8"))["line-length"]
NUMBER = re.compile(r"(-?\d+(?:\.\d*)?)")


def snippets(page):
    """Return the code of each snippet, with the output that is shown under it."""
    pattern = r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL)


def is_near(shown, printed):
    """Allow for other platforms and libraries: 3%, or one in the last decimal place."""
    decimals = len(shown.partition(".")[2])
    last_place = 1.01 * 10**-decimals if decimals else 0
    return float(printed) == pytest.approx(float(shown), rel=0.03, abs=last_place)


def agrees(shown, printed):
    """Return whether two outputs have the same words and nearly the same numbers, however they are spaced."""
    shown, printed = NUMBER.split(shown), NUMBER.split(printed)
    words = [["".join(text.split()) for text in parts[::2]] for parts in (shown, printed)]
    return words[0] == words[1] and all(map(is_near, shown[1::2], printed[1::2]))


def skip_without_weights(code):
    if re.search(r"pretrained=True|(Pretrained|Joined)FeatureTransformer\(", code):
        need_real_weights()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """A reader has none of our files, and has run no other page."""
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_the_snippets_of_a_page_print_what_it_shows(page, capsys):
    names = {"__name__": "__main__"}
    stale = []
    for code, shown in snippets(page):
        skip_without_weights(code)
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if not agrees(shown, printed):
            stale.append(f"{code}\nprints\n\n```text\n{printed}```\n")
    assert not stale, "\n".join(stale)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("coins [24] 0.20", True),
        ("coins  [ 24 ]\n0.21", True),
        ("coins [24] 0.2", True),
        ("coins [23] 0.20", False),
        ("coins [24] 0.22", False),
        ("coins [24] -0.20", False),
        ("cells [24] 0.20", False),
        ("coins [24] nan", False),
        ("", False),
    ],
)
def test_output_may_differ_only_in_spacing_and_rounding(printed, expected):
    assert agrees("coins [24] 0.20", printed) == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_of_a_page_fit_the_column(page):
    blocks = re.findall(r"^```(\S*).*?\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    lines = [line for kind, text in blocks if not kind.startswith("{") for line in text.splitlines()]
    assert [line for line in lines if len(line) > COLUMN] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem not in REFERENCE], ids=lambda page: page.name)
def test_a_page_shows_a_picture_before_its_first_section(page):
    opening = page.read_text("utf-8").partition("\n## ")[0]
    assert ".. plot::" in opening or "![" in opening


def test_the_readme_links_every_page_and_no_missing_file():
    links = set(re.findall(r"\]\(([\w./]+)[#)]", PAGES[0].read_text(encoding="utf-8")))
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= links
    assert all((ROOT / link).exists() for link in links)


@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if ">>>" in item.__doc__])
def test_the_example_in_a_docstring_holds(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    skip_without_weights("".join(line.source for line in example.examples))
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_reference_lists_the_whole_public_interface():
    assert set(re.findall(r"^   ([\w.]+)$", (ROOT / "docs" / "api.rst").read_text("utf-8"), re.MULTILINE)) == set(
        PUBLIC
    )
