"""Build with: sphinx-build -W --keep-going docs site"""

import re

import widemargin

project = "widemargin"
release = widemargin.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
myst_heading_anchors = 3
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False

autodoc_typehints = "none"  # the docstrings give the types, in words
autodoc_default_options = {"members": True, "inherited-members": True}
numpydoc_show_class_members = False  # autodoc lists them
numpydoc_class_members_toctree = False

FOREIGN_LINK = re.compile(r":(?:term|ref):`([^`<]*?) ?(?:<[^`]*>)?`")
TRAILING_UNDERSCORE = re.compile(r"(?<=\w)_(?=,\))")  # (n_features_in_,) is no link


def hide_plumbing(app, what, name, member, skip, options):
    """scikit-learn adds these to every estimator, and they link to its own site's labels."""
    return name in ("get_metadata_routing", "set_callbacks") or name.endswith("_request") or skip


def drop_false_links(app, what, name, member, options, lines):
    """Docstrings inherited from scikit-learn refer to its glossary and guide: keep their words."""
    lines[:] = [TRAILING_UNDERSCORE.sub(r"\\_", FOREIGN_LINK.sub(r"*\1*", line)) for line in lines]


def setup(app):
    app.connect("autodoc-skip-member", hide_plumbing)
    app.connect("autodoc-process-docstring", drop_false_links)
