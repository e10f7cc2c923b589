"""Sphinx's settings. `make docs` builds the site, and any warning fails the build."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import gbdt_hist

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # The reference imports MLflow.

project = "gbdt_hist"
release = gbdt_hist.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "docs._site.examples",
    "docs._site.links",
]
exclude_patterns = ["_site"]
templates_path = ["_site"]
myst_heading_anchors = 4
smartquotes = False  # Quotes mostly stand around Python's strings.

nitpicky = True
# Inherited docstrings cite scikit-learn's manual, which a build without a network cannot read.
nitpick_ignore_regex = [("py:.*", r"sklearn\..*")]
default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"gbdt_hist {release}"
html_static_path = ["_site/style.css"]
html_css_files = ["style.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_domain_indices = False
