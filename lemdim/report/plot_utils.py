"""Styles, axes and legends for all plots. Styles are set per artist, never in `rcParams`."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.transforms import Bbox, ScaledTranslation
from matplotlib.typing import ColorType

# Keyword arguments for a Matplotlib call.
Style: TypeAlias = dict[str, Any]

POINTS_PER_INCH = 72
# In inches. Scaled to a journal column of 3.4 inches, the smallest text is still 7 points.
SUBPLOT_WIDTH = 4.0
SUBPLOT_HEIGHT = 3.6

BLACK = "#1a1a1a"
GRAY = "#777777"
LIGHT_GRAY = "#d9d9d9"
BLUE = "#0072b2"
ORANGE = "#e69f00"
# Okabe and Ito's eight colorblind-safe colors, and two more. Markers encode classes redundantly.
PALETTE = (
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    BLACK,
    "#f0e442",
    "#5d3a9b",
    "#7f5a2a",
)
MARKERS = "os^Dv<>PXp"
# Sequences use this fraction of viridis, since its yellow end has little contrast on white.
COLORMAP_FRACTION = 0.85
SELECTION_MARKER_STYLE: Style = {
    "marker": "*",
    "markersize": 14,
    "markerfacecolor": ORANGE,
    "markeredgecolor": BLACK,
    "markeredgewidth": 0.8,
    "linestyle": "none",
    "clip_on": False,
    "zorder": 5,
}

LEGEND_TEXT_STYLE: Style = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
LEGEND_LAYOUT: Style = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, 0),
    "borderaxespad": 0,
    "borderpad": 0,
    "labelspacing": 0.35,
    "columnspacing": 0.9,
    "handletextpad": 0.4,
}
# The distance from the axes to the legend, in ems. It clears the ticks and the axis label.
LEGEND_OFFSET_EMS = 3.8
MAX_LEGEND_COLUMNS = 7
# Fractions of the axes' height: the existing margin for ticks and label, and the limit on the
# height that the axes yield to a legend.
BOTTOM_MARGIN_FRACTION = 0.08
MAX_LEGEND_FRACTION = 0.6

# Beyond this d, the candidates are spaced geometrically, so the axis is logarithmic.
MAX_LINEAR_DIMENSION = 24
# The factor by which a logarithmic axis extends beyond the data.
LOG_AXIS_MARGIN = 1.15

# Longer names, in characters, are truncated.
MAX_LABEL_LENGTH = 30
# Used, if installed, for scripts that Matplotlib's default font lacks.
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


class AutoClosingFigure(Figure):
    """A figure that closes when a notebook displays it, which would otherwise happen twice."""

    def _repr_mimebundle_(self, **_: object) -> None:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def create_figure(n_panels: int = 1) -> Figure:
    """Return a pyplot figure with the height of `n_panels` vertically stacked panels."""
    from matplotlib import pyplot

    return pyplot.figure(
        figsize=(SUBPLOT_WIDTH, SUBPLOT_HEIGHT * n_panels),
        layout="constrained",
        FigureClass=AutoClosingFigure,
    )


def prepare_axes(ax: Axes | None, xlabel: str, ylabel: str = "") -> Axes:
    """Return `ax` or new axes, labeled and without the top and right spines."""
    if ax is None:
        ax = create_figure().add_subplot()
    ax.set_xlabel(xlabel)
    ax.set_ylabel(ylabel, **get_literal_text_style())
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def prepare_dimension_axes(ax: Axes | None, ylabel: str, dimensions: Sequence[int]) -> Axes:
    """Return `ax` or new axes, whose x axis spans `dimensions` with integer ticks."""
    ax = prepare_axes(ax, "Dimension d", ylabel)
    lowest = min(dimensions)
    highest = max(dimensions)
    if highest > max(MAX_LINEAR_DIMENSION, 4 * lowest):
        ax.set_xscale("log", base=2)
        ax.set_xlim(lowest / LOG_AXIS_MARGIN, highest * LOG_AXIS_MARGIN)
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        margin = max(0.5, (highest - lowest) / 50)
        ax.set_xlim(lowest - margin, highest + margin)
        n_bins = count_fitting_labels(ax, "x", label_ems=2)
        ax.locator_params("x", nbins=n_bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    ax.grid(axis="y", color=LIGHT_GRAY, linewidth=0.5)
    ax.set_axisbelow(True)
    return ax


def make_color_sequence(n_colors: int) -> list[ColorType]:
    """Return colors for `n_colors` ordered curves."""
    if n_colors <= 1:
        return [BLUE]
    return list(matplotlib.colormaps["viridis"](np.linspace(0, COLORMAP_FRACTION, n_colors)))


def count_fitting_labels(ax: Axes, axis: Literal["x", "y"], label_ems: float) -> int:
    """Return how many labels of `label_ems` each fit along `axis`, but at least two."""
    length_in_pixels = ax.bbox.width if axis == "x" else ax.bbox.height
    length_in_points = POINTS_PER_INCH * length_in_pixels / ax.figure.dpi
    return max(2, int(length_in_points / (label_ems * matplotlib.rcParams["font.size"])))


def mark_selection(ax: Axes, x: float, y: float, **overrides: object) -> None:
    """Draw a star at a selected candidate. `overrides` are `Line2D` properties."""
    style: Style = SELECTION_MARKER_STYLE | overrides
    ax.plot(x, y, **style)


def add_legend(
    ax: Axes, entries: Sequence[tuple[Artist, str]] | None = None, **options: object
) -> None:
    """Add a legend below `ax`, where it covers nothing, in as many columns as fit.

    It lists the (artist, label) pairs in `entries`, whose labels may be user data, or by default
    the labeled artists. `options` are passed to `Axes.legend`.
    """
    artists, labels = zip(*entries, strict=True) if entries else ax.get_legend_handles_labels()
    if not artists:
        return
    offset_in_inches = LEGEND_OFFSET_EMS * matplotlib.rcParams["font.size"] / POINTS_PER_INCH
    transform = ax.transAxes + ScaledTranslation(0, -offset_in_inches, ax.figure.dpi_scale_trans)
    style: Style = {"bbox_transform": transform, "handlelength": 1.5, **options}
    style |= LEGEND_TEXT_STYLE | LEGEND_LAYOUT
    text_style = get_literal_text_style()
    for n_columns in range(min(len(artists), MAX_LEGEND_COLUMNS), 0, -1):
        # Labels are set afterward, since Matplotlib may drop those that start with an underscore.
        legend = ax.legend(artists, [" "] * len(artists), ncols=n_columns, **style)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=format_label(label), **text_style)
        legend.get_title().set(**text_style)
        legend_extent = legend.get_window_extent()
        if legend_extent.width <= ax.bbox.width:
            break
    # A layout engine reserves the space itself.
    if ax.figure.figure.get_layout_engine() is None:
        _reserve_legend_space(ax, legend_extent)


def format_label(name: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return `name` as one printable line, with its middle elided to fit `max_length`."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[: half_length - 1]}…{text[-half_length:]}"


def get_literal_text_style() -> Style:
    """Return text properties that draw user data verbatim: no math parsing, and any script."""
    installed_fonts = set(get_font_names())
    fallback_fonts = [font for font in FALLBACK_FONTS if font in installed_fonts]
    fonts = [*matplotlib.rcParams["font.family"], *fallback_fonts]
    return {"parse_math": False, "usetex": False, "fontfamily": fonts}


def _reserve_legend_space(ax: Axes, legend_extent: Bbox) -> None:
    """Raise the bottom of `ax`, so that the legend below it stays inside the figure."""
    left, bottom, width, height = ax.get_position().bounds
    legend_fraction = (ax.bbox.y0 - legend_extent.y0) / ax.bbox.height - BOTTOM_MARGIN_FRACTION
    reserved_height = height * min(legend_fraction, MAX_LEGEND_FRACTION)
    ax.set_position((left, bottom + reserved_height, width, height - reserved_height))
    ax.set_in_layout(True)
