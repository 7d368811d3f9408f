"""Template rendering, for the HTML report, the notebook view and the methods paragraph."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from io import BytesIO
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from matplotlib.figure import Figure

from lemdim.core.text_formatting import format_count, format_hyperparameters
from lemdim.report import (
    comparisons,
    conclusions,
    curves,
    embedding_plots,
    formatting,
    notes,
    result_plots,
    traversal_plots,
)

# The size of an embedded figure in inches, and the resolution of its rasterized artists.
FIGURE_SIZE = (5.2, 4.0)
RASTER_DPI = 200
# Text is not converted to paths, so the browser's fonts can draw any script. The fixed salt makes
# element ids, and thus pages, reproducible.
SVG_SETTINGS: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "lemdim"}


def render_template(template: str, **values: object) -> str:
    """Render the file named `template` in `lemdim/report/templates`, with `values` as variables."""
    return _build_environment().get_template(template).render(values)


def render_figure(plot: Callable[..., object], result: object, **options: object) -> str:
    """Return ``plot(result, figure, **options)`` as an SVG data URI.

    The figure has Matplotlib's default style, and is not registered with pyplot.
    """
    buffer = BytesIO()
    with matplotlib.style.context(["default", SVG_SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(FIGURE_SIZE, layout="constrained")
        plot(result, figure, **options)
        figure.savefig(buffer, format="svg", dpi=RASTER_DPI, metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()


def render_axes(plot: Callable[..., object], result: object, **options: object) -> str:
    """Return ``plot(result, ax, **options)`` as an SVG data URI, as `render_figure` does."""

    def plot_on_new_axes(result: object, figure: Figure) -> None:
        plot(result, figure.add_subplot(), **options)

    return render_figure(plot_on_new_axes, result)


@cache
def _build_environment() -> Environment:
    """Return the Jinja environment, with the modules and functions that templates may call."""
    environment = Environment(
        loader=PackageLoader("lemdim.report"),
        undefined=StrictUndefined,
        autoescape=select_autoescape(),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        comparisons=comparisons,
        conclusions=conclusions,
        curves=curves,
        notes=notes,
        formatting=formatting,
        embedding_plots=embedding_plots,
        result_plots=result_plots,
        traversal_plots=traversal_plots,
        format_count=format_count,
        format_hyperparameters=format_hyperparameters,
        render_axes=render_axes,
        render_figure=render_figure,
    )
    return environment
