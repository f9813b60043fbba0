"""Sphinx settings. Build with ``sphinx-build -W notebooks _build/html``; it needs no network."""

from docutils import nodes

import xforecast

project = "xforecast"
release = xforecast.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["**.ipynb_checkpoints"]

# The test suite runs the notebooks and compares their outputs, so the stored ones are current.
nb_execution_mode = "off"
nb_merge_streams = True
# Widgets are shown in their static form, since the live one loads scripts from other sites.
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]
nb_ipywidgets_js = {}
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_typehints = "none"  # docstrings give the types in a form that is easier to read
autodoc_member_order = "groupwise"
autosummary_generate = False
add_module_names = False
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = "xforecast"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["site.css"]


def describe_plots(app, doctree):
    """Name a plot's section in its alt text, in place of a file name, if its cell gives none."""
    for section in reversed(list(doctree.findall(nodes.section))):  # the innermost first
        for image in section.findall(nodes.image):
            image.setdefault("alt", f"A plot from the code above, in: {section[0].astext()}")


def setup(app):
    app.connect("doctree-read", describe_plots)
