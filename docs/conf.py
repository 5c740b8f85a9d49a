"""Sphinx settings."""

import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import skimgfund
from skimgfund._kernels.notice import NOTICE

sys.path.append(str(Path(__file__).parent / "_extensions"))
NOTICE.silence()  # The gallery would show it as an example's output.

project = "skimgfund"
release = skimgfund.__version__
extensions = [
    "matplotlib.sphinxext.plot_directive",
    "link_names",
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
    "sphinxcontrib.katex",
]
# The gallery's first page includes that of the lessons.
exclude_patterns = ["_build", "_templates", "gallery/lessons/index.rst"]
templates_path = ["_templates"]
default_role = "code"
smartquotes = False  # They turn the wrong way in default="auto".
html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
# Inherited docstrings link to labels in scikit-learn's own manual, and `minigallery`
# warns that it takes only paths.
suppress_warnings = ["ref.ref", "sphinx_gallery.config"]

# As MathML, formulas need no network: KaTeX's own fonts and style sheet are not used.
# The macros keep Chromium from spacing the bars of a norm as it does operators.
katex_options = r'output: "mathml", macros: {"\\lVert": "\\|", "\\rVert": "\\|"}'
katex_css_path = "manual.css"

# The figure that opens a page is drawn by its script in docs/figures.
plot_formats = [("png", 160)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.constrained_layout.use": True, "savefig.bbox": "tight"}

LESSONS = [
    "corners",
    "blobs",
    "split_and_merge",
    "color_search",
    "eigenfaces",
    "fisher_lda",
    "integral_images",
    "eigenpatches",
]

# A script is run again only when it has changed. Delete docs/gallery and docs/_build
# to run them all.
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"quickstart\.py$",  # It is `make demo`, and draws nothing.
    "copyfile_regex": r"index\.rst",  # Our own first page puts the lessons first.
    "within_subsection_order": ExplicitOrder(
        [*(f"{name}.py" for name in LESSONS), "*"]
    ),
    "thumbnail_size": (480, 336),
    "capture_repr": (),  # A cell that ends in a plot would print its axes.
    "reference_url": {"skimgfund": None},  # Names in the code link to the reference.
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),  # A first run's time is mostly compilation.
    "remove_config_comments": True,
}
