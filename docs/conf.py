"""Sphinx settings."""

import skimgfund

project = "skimgfund"
release = skimgfund.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "code"
html_theme = "furo"
html_title = project
html_show_copyright = False
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
# Inherited docstrings link to labels in scikit-learn's own manual.
suppress_warnings = ["ref.ref"]
