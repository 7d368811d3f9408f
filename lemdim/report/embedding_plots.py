"""Scatter plots of embeddings, and the plot of explained variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray, sample_indices, to_dense
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import METHOD_NAMES
from lemdim.report.formatting import get_method_name
from lemdim.report.plot_utils import (
    BLUE,
    GRAY,
    MARKERS,
    PALETTE,
    Style,
    add_legend,
    create_figure,
    format_label,
    get_literal_text_style,
    mark_selection,
    prepare_axes,
    prepare_dimension_axes,
)
from lemdim.report.protocols import (
    LabelSeries,
    MethodComparisonLike,
    SelectionLike,
    SupportsEmbedding,
    is_selection,
)

# Larger embeddings are subsampled, and further classes are drawn in `UNLABELED_COLOR`.
MAX_POINTS = 10_000
MAX_CLASSES = 20
UNLABELED_COLOR = "#b8b8b8"
# Marker areas in square points: the total over all markers, each one's limits, and a legend's.
TOTAL_MARKER_AREA = 8_000
MIN_MARKER_AREA = 3
MAX_MARKER_AREA = 18
LEGEND_MARKER_AREA = 30
# A column is decoded from batches of about this many values, which bounds memory use.
DECODING_BATCH_SIZE = 10**7
LOCAL_DIMENSION_LABEL = "Local dimension"


@dataclass(frozen=True)
class _LabeledEmbedding:
    """The minimal implementation of `SupportsEmbedding`."""

    embedding: FloatArray
    labels: "LabelSeries | None"
    label_type: str | None


@dataclass(frozen=True)
class _Coloring:
    """One value per sample, shown by a color bar if `is_continuous` and else by a legend."""

    values: LabelSeries
    is_continuous: bool


@dataclass(frozen=True)
class _ScatterPlot:
    """Draws subsets of `points`, of shape (n_points, 2 or 3), with a common marker size."""

    ax: Axes
    points: FloatArray

    @property
    def is_3d(self) -> bool:
        return bool(self.points.shape[1] == 3)

    @property
    def marker_area(self) -> float:
        area = TOTAL_MARKER_AREA / len(self.points)
        return float(np.clip(area, MIN_MARKER_AREA, MAX_MARKER_AREA))

    def draw_points(self, selector: BoolArray | slice, **overrides: object) -> PathCollection:
        """Draw ``points[selector]``. `overrides` are passed to `Axes.scatter`."""
        style: Style = {"linewidths": 0, "s": self.marker_area, "rasterized": True, **overrides}
        if self.is_3d:
            style["depthshade"] = False
        return self.ax.scatter(*self.points[selector].T, **style)


def plot_embedding(
    result: SupportsEmbedding | ArrayLike,
    ax: Axes | None = None,
    labels: ArrayLike | None = None,
    coordinates: Sequence[int] | None = None,
    color: str | ArrayLike | None = None,
) -> Axes:
    """Plot two or three coordinates of an embedding, or one coordinate against the row index.

    At most 10,000 randomly chosen samples are drawn. The 20 most frequent classes each have a
    distinct marker, and continuous values have a color bar.

    Parameters
    ----------
    result : Selection or array-like of shape (n_samples, n_components)
        The result of `select_dimension`, or an embedding.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created. For three coordinates, 2D axes
        are replaced by 3D axes.
    labels : array-like of shape (n_samples,), optional
        The values to color by. The default is the selection's labels.
    coordinates : sequence of int, optional
        Up to three coordinates, numbered from 1. The default is the first two.
    color : str or array-like of shape (n_samples,), optional
        Overrides `labels`. A string requires a `Selection`, and is a column name, ``"error"`` for
        the reconstruction error, or ``"dimension"`` for the local intrinsic dimension.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If `coordinates` is out of range, or the colors do not match the samples.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_embedding([[0, 1], [1, 0], [2, 2]], Figure().add_subplot()).get_xlabel()
    'Coordinate 1'
    """
    embedding = np.asarray(getattr(result, "embedding", result))
    if embedding.ndim != 2:
        raise InputError(
            "plot_embedding requires a Selection, or an array of shape (n_samples, n_components)."
        )
    n_rows, n_components = embedding.shape
    coordinates = _resolve_coordinates(coordinates, n_components)
    coloring = _resolve_coloring(result, labels if color is None else color)
    if coloring is not None and len(coloring.values) != n_rows:
        raise InputError(
            f"There are {n_rows:,} rows and {len(coloring.values):,} labels. They must match."
        )

    row_indices = sample_indices(n_rows, MAX_POINTS, seed=0)
    scatter_plot = _prepare_scatter_plot(ax, embedding, row_indices, coordinates)
    if coloring is None:
        scatter_plot.draw_points(slice(None), color=BLUE, alpha=0.7)
    else:
        _draw_colored_points(
            scatter_plot, coloring.values.iloc[row_indices], is_continuous=coloring.is_continuous
        )
    return scatter_plot.ax


def plot_variance(result: SelectionLike, ax: Axes | None = None) -> Axes:
    """Plot the held-out explained variance against the dimension, for the method and for PCA.

    Parameters
    ----------
    result : Selection
        The result of `select_dimension`. Its `n_neighbors` and `reg` are used at every dimension.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table = result.variance_explained.clip(0)
    ax = prepare_dimension_axes(ax, "Held-out variance explained", table.index.tolist())
    method_name = get_method_name(result.record)
    ax.plot(table["explained"], "o-", color=BLUE, markersize=3.5, label=method_name)
    ax.plot(table["pca"], "^--", color=GRAY, markersize=3.5, label="PCA")
    d = result.record["n_components"]
    mark_selection(ax, d, table["explained"][d], label=f"selected: d = {d}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax)
    return ax


def plot_methods(table: MethodComparisonLike) -> Figure:
    """Return a figure with one panel for each embedding of a method comparison."""
    figure = create_figure()
    figure.set_size_inches(10, 6.5)
    color = None
    if table.labels is None:
        # The first method's first coordinate identifies the same samples across panels.
        first_embedding = next(iter(table.embeddings.values()))
        color = pd.Series(first_embedding[:, 0], name="Coordinate 1 in the first panel")
    for position, (method, embedding) in enumerate(table.embeddings.items(), start=1):
        labeled_embedding = _LabeledEmbedding(embedding, table.labels, table.label_type)
        ax = plot_embedding(labeled_embedding, figure.add_subplot(2, 3, position), color=color)
        d = table["n_components"][method]
        measure = "neighbors_kept" if table.labels is None or "score" not in table else "score"
        title = f"{METHOD_NAMES[method]}: d = {d:.0f}, {measure} {table[measure][method]:.3f}"
        ax.set_title(title, fontsize="medium")
    figure.suptitle(table.summary().splitlines()[0])
    return figure


def get_sample_diagnostic(result: SelectionLike, name: str) -> LabelSeries:
    """Return the per-sample ``"error"`` or ``"dimension"``, even if a column has that name."""
    if name == "error":
        return pd.Series(result.row_errors, name="Reconstruction error")
    if name == "dimension" and result.estimate:
        return pd.Series(result.estimate.local_dimensions, name=LOCAL_DIMENSION_LABEL)
    raise InputError(
        f"Cannot color by {name!r}. ",
        Parameter("color"),
        ' must be a column name, "error" or "dimension".',
    )


def check_image_shape(shape: Sequence[int], n_columns: int) -> None:
    """Raise `InputError` unless `shape` is that of a gray or RGB image of `n_columns` values."""
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] == 3)
    if not is_image or prod(shape) != n_columns:
        raise InputError(
            Parameter("image_shape"),
            f" is {' × '.join(map(str, shape))}. It must be height × width or height × width × 3, "
            f"and its product must match the {n_columns:,} columns.",
        )


def _resolve_coordinates(coordinates: Sequence[int] | None, n_components: int) -> list[int]:
    """Validate the 1-based `coordinates`, or default to the first two."""
    available = range(1, n_components + 1)
    coordinates = list(coordinates or available[:2])
    if len(coordinates) > 3 or not set(coordinates) <= set(available):
        raise InputError(
            "Cannot draw ",
            Parameter("coordinates"),
            f" {coordinates}. Specify up to three, from 1 to {n_components}.",
        )
    return coordinates


def _resolve_coloring(result: object, color: str | ArrayLike | None) -> _Coloring | None:
    """Return the values that `color` specifies, or by default the labels of `result`, if any."""
    if color is None:
        labels = getattr(result, "labels", None)
        if labels is None:
            return None
        is_continuous = getattr(result, "label_type", None) == "target"
        return _Coloring(pd.Series(labels), is_continuous=is_continuous)
    if isinstance(color, str):
        values = _get_named_values(result, color)
    else:
        values = pd.Series(cast(LabelSeries, color))
    if values.dtype.kind not in "iuf":
        return _Coloring(values, is_continuous=False)
    is_integral = (values.dropna() % 1 == 0).all()
    max_classes = MAX_CLASSES if is_integral else len(PALETTE)
    return _Coloring(values, is_continuous=values.nunique() > max_classes)


def _get_named_values(result: object, name: str) -> LabelSeries:
    """Return the input column `name` in its original units, or else the diagnostic `name`."""
    if not is_selection(result):
        raise InputError(f"Coloring by {name!r} requires a Selection, not an array.")
    data = result.explanation.data
    preprocessor = data.preprocessor
    if name in data.annotations.columns:
        return data.annotations.columns[name]
    column_names = preprocessor.names or [f"x{index}" for index in range(preprocessor.n_columns)]
    if name not in column_names or preprocessor.metric == "precomputed":
        return get_sample_diagnostic(result, name)

    n_rows = len(result.embedding)
    n_batches = min(n_rows, 1 + n_rows * len(column_names) // DECODING_BATCH_SIZE)
    column_index = column_names.index(name)
    batch_values = []
    for row_indices in np.array_split(np.arange(n_rows), n_batches):
        rows = preprocessor.inverse_transform(to_dense(data.get_rows(row_indices)))
        batch_values.append(pd.DataFrame(rows).iloc[:, column_index])
    return pd.Series(np.concatenate(batch_values), name=name)


def _prepare_scatter_plot(
    ax: Axes | None, embedding: FloatArray, row_indices: IndexArray, coordinates: list[int]
) -> _ScatterPlot:
    """Select the points to draw, and label 2D or 3D axes for them."""
    points = embedding[row_indices][:, np.subtract(coordinates, 1)]
    axis_labels = [f"Coordinate {coordinate}" for coordinate in coordinates]
    if len(coordinates) == 3:
        return _ScatterPlot(_prepare_3d_axes(prepare_axes(ax, ""), axis_labels), points)
    if len(coordinates) == 1:
        points = np.column_stack([points, row_indices])
        axis_labels.append("Row")
    xlabel, ylabel = axis_labels
    return _ScatterPlot(prepare_axes(ax, xlabel, ylabel), points)


def _prepare_3d_axes(ax: Axes, axis_labels: list[str]) -> Axes:
    """Return labeled 3D axes, which replace `ax` in its figure if it is 2D."""
    axes_3d: Any = ax  # `Axes3D` is untyped.
    if ax.name != "3d":
        axes_3d = axes_3d.figure.add_subplot(ax.get_subplotspec(), projection="3d")
        ax.remove()
    xlabel, ylabel, zlabel = axis_labels
    axes_3d.set(xlabel=xlabel, ylabel=ylabel, zlabel=zlabel)
    axes_3d.set_box_aspect(None, zoom=0.85)
    return cast(Axes, axes_3d)


def _draw_colored_points(plot: _ScatterPlot, values: LabelSeries, *, is_continuous: bool) -> None:
    """Color the points by `values`, and add a color bar or a legend. Missing values are gray."""
    title = "" if values.name is None else format_label(values.name)
    is_missing = values.isna().to_numpy()
    if is_continuous:
        _draw_continuous_values(plot, values, is_missing, title)
        legend_entries = []
        legend_title = ""
    else:
        legend_entries = _draw_classes(plot, values, is_missing)
        legend_title = title
    if is_missing.any():
        collection = plot.draw_points(is_missing, color=UNLABELED_COLOR, marker="*", zorder=0.5)
        legend_entries.append((collection, "no label"))
    if legend_entries:
        add_legend(
            plot.ax,
            legend_entries,
            markerscale=(LEGEND_MARKER_AREA / plot.marker_area) ** 0.5,
            handlelength=1,
            title=legend_title,
        )


def _draw_continuous_values(
    plot: _ScatterPlot, values: LabelSeries, is_missing: BoolArray, title: str
) -> None:
    """Draw the points that have a value, with a color bar labeled `title`."""
    colors = values[~is_missing].to_numpy(float)
    collection = plot.draw_points(~is_missing, c=colors, cmap="viridis")
    if values.name == LOCAL_DIMENSION_LABEL:
        # Starting from zero keeps sampling noise from spanning the whole color scale.
        collection.set_clim(0)
    colorbar = plot.ax.figure.colorbar(collection, ax=plot.ax, pad=0.15 if plot.is_3d else 0.05)
    colorbar.set_label(title or "Value", **get_literal_text_style())


def _draw_classes(
    plot: _ScatterPlot, labels: LabelSeries, is_missing: BoolArray
) -> list[tuple[Artist, str]]:
    """Draw the points that have a class, and return the (artist, label) legend entries."""
    class_ids, classes = labels.factorize()
    class_sizes = np.bincount(class_ids[~is_missing])
    frequent_ids = np.argsort(-class_sizes, kind="stable")[:MAX_CLASSES]
    sorted_ids = sorted(frequent_ids, key=lambda class_id: _get_sort_key(classes[class_id]))
    entries: list[tuple[Artist, str]] = []
    for index, class_id in enumerate(sorted_ids):
        collection = plot.draw_points(class_ids == class_id, **_get_class_style(index))
        entries.append((collection, _format_class(classes[class_id])))
    n_remaining = len(classes) - len(frequent_ids)
    if n_remaining:
        is_infrequent = ~is_missing & ~np.isin(class_ids, frequent_ids)
        collection = plot.draw_points(is_infrequent, color=UNLABELED_COLOR, zorder=0.5)
        entries.append((collection, f"{n_remaining:,} others"))
    return entries


def _get_class_style(index: int) -> Style:
    """Return a class's style. In the palette's second cycle, markers are hollow and shifted."""
    cycle, color_index = divmod(index, len(PALETTE))
    color = PALETTE[color_index]
    marker = MARKERS[(color_index + 2 * cycle) % len(MARKERS)]
    if cycle == 0:
        return {"marker": marker, "color": color}
    return {"marker": marker, "facecolors": "none", "edgecolors": color, "linewidths": 0.8}


def _get_sort_key(label: object) -> tuple[float, str]:
    """Return a key that sorts numbers by value, followed by other labels as text."""
    return (float(label), "") if isinstance(label, Real) else (np.inf, str(label))


def _format_class(label: object) -> str:
    """Format a label, omitting ".0" from integers that a missing value has converted to floats."""
    return f"{label:.12g}" if isinstance(label, float) else str(label)
