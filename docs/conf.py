"""Sphinx configuration. From the repository's root:

    sphinx-build -W -c docs . build/site

The source directory is the repository's root, so that a relative link or image path resolves to
the same file in the repository and in the site.
"""

from pathlib import Path

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util import logging

import lemdim

project = "lemdim"
release = lemdim.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
root_doc = "docs/index"
include_patterns = ["*.md", "data/*.md", "docs/**", "experiments/**.md"]
exclude_patterns = [".*", "build", "docs/_templates"]
# The path is absolute because autosummary would resolve it against the source directory.
templates_path = [str(Path(__file__).parent / "_templates")]
# A name in single backticks links to the API reference if it is there, and is code otherwise.
default_role = "py:obj"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

autosummary_generate = ["docs/api.md"]
autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "docs/gallery",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "remove_config_comments": True,
    "capture_repr": (),
}

html_theme = "pydata_sphinx_theme"
html_title = f"lemdim {release}"
html_math_renderer = "mathml"
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"**": ["site-navigation"]}
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}


def render_math(translator, node):
    """Write a formula as MathML, which browsers display without a script from a CDN."""
    is_block = isinstance(node, nodes.math_block)
    try:
        mathml = tex2mathml(node.astext(), as_block=is_block)
    except MathError as error:
        logging.getLogger(__name__).warning("Invalid formula: %s", error, location=node)
    else:
        translator.body.append(f"<p>{mathml}</p>" if is_block else mathml)
    raise nodes.SkipNode


def mark_orphan(app, _doctree):
    """Exempt a page outside docs/ from the toctree check, since links alone lead to it."""
    if not app.env.docname.startswith("docs/"):
        app.env.metadata[app.env.docname]["orphan"] = True


def skip_generated_member(_app, _kind, name, member, _skip, _options):
    """Skip the fields of a NamedTuple and scikit-learn's metadata-routing methods."""
    is_tuple_field = str(member.__doc__).startswith("Alias for field number")
    is_routing_method = name.startswith("set_") and name.endswith("_request")
    return True if is_tuple_field or is_routing_method else None


def write_root_redirect(app, exception):
    """Redirect the site's index.html to `root_doc`."""
    if exception is None:
        redirect = f'<!doctype html><meta http-equiv="refresh" content="0; url={root_doc}.html">\n'
        Path(app.outdir, "index.html").write_text(redirect, encoding="utf-8")


def setup(app):
    app.add_html_math_renderer("mathml", (render_math, None), (render_math, None))
    app.connect("doctree-read", mark_orphan)
    app.connect("autodoc-skip-member", skip_generated_member)
    app.connect("build-finished", write_root_redirect)
