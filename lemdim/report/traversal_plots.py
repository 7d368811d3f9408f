"""Coordinate traversals: the mean sample at several quantiles of each embedding coordinate."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lemdim.core.arrays import FloatArray, to_dense
from lemdim.geometry.neighbors import BarycenterWeights
from lemdim.model.spectra import compute_feature_stds
from lemdim.report.embedding_plots import check_image_shape
from lemdim.report.plot_utils import (
    BLACK,
    LEGEND_TEXT_STYLE,
    create_figure,
    format_label,
    get_literal_text_style,
    make_color_sequence,
    prepare_axes,
)
from lemdim.report.protocols import SelectionLike

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# Each quantile is represented by the mean of one in this many samples.
WINDOWS_PER_COORDINATE = 10
# Limits that keep the figure legible.
MAX_COORDINATES = 4
MAX_FEATURES = 6
MAX_FEATURE_LABEL_LENGTH = 22
N_SPECTRUM_TICKS = 5
# In inches.
FIGURE_WIDTH = 5.6
FIGURE_MARGIN = 0.5
IMAGE_ROW_HEIGHT = 1.1
CHART_ROW_HEIGHT = 1.9
# The pixel quantiles that map to black and white, so that outliers do not reduce the contrast.
CONTRAST_QUANTILES = (0.002, 0.998)


def plot_walk(
    result: SelectionLike, figure: Figure | None = None, image_shape: Sequence[int] | None = None
) -> Figure:
    """Plot the mean sample at five quantiles of each of the first four coordinates.

    Samples are drawn as images if `image_shape` is set, as curves if the features form a spectrum,
    and otherwise as bars for the features that vary most along the coordinate.

    Parameters
    ----------
    result : Selection
        The result of `select_dimension` on features, not on precomputed distances.
    figure : matplotlib.figure.Figure, optional
        The figure to clear, resize and draw on. By default a new one is created.
    image_shape : sequence of int, optional
        ``(height, width)`` or ``(height, width, 3)``, whose product is the number of features.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn on.

    Raises
    ------
    InputError
        If `image_shape` does not match the number of features.
    """
    mapper = result.explanation.mapper
    rows = mapper.get_fitted_rows()
    traversals = [
        to_dense(_compute_quantile_weights(coordinate).interpolate_rows(rows))
        for coordinate in mapper.coordinates.T[:MAX_COORDINATES]
    ]

    if figure is None:
        figure = create_figure()
    figure.clear()
    row_height = IMAGE_ROW_HEIGHT if image_shape else CHART_ROW_HEIGHT
    figure.set_size_inches(FIGURE_WIDTH, FIGURE_MARGIN + row_height * len(traversals))
    if image_shape:
        check_image_shape(image_shape, rows.shape[1])
        preprocessor = result.explanation.data.preprocessor
        pixels = np.array([preprocessor.inverse_transform(traversal) for traversal in traversals])
        _draw_images(figure, pixels, image_shape)
    else:
        _draw_charts(figure, result, traversals)
    return figure


def _compute_quantile_weights(coordinate: FloatArray) -> BarycenterWeights:
    """Return weights that average the samples around each quantile, so never extrapolate."""
    n_samples = len(coordinate)
    order = np.argsort(coordinate, kind="stable")
    window_size = max(1, n_samples // WINDOWS_PER_COORDINATE)
    unclipped_starts = np.multiply(QUANTILES, n_samples) - window_size / 2
    starts = np.clip(unclipped_starts, 0, n_samples - window_size).astype(int)
    return BarycenterWeights.from_uniform_weights(order[starts[:, None] + np.arange(window_size)])


def _draw_images(figure: Figure, pixels: FloatArray, image_shape: Sequence[int]) -> None:
    """Draw `pixels`, of shape (n_coordinates, n_quantiles, n_features), as a grid of images."""
    n_coordinates, n_quantiles, _ = pixels.shape
    black_level, white_level = np.nanquantile(pixels, CONTRAST_QUANTILES)
    intensities = np.clip((pixels - black_level) / (white_level - black_level or 1), 0, 1)
    images = intensities.reshape(n_coordinates, n_quantiles, *image_shape)
    axes = figure.subplots(n_coordinates, n_quantiles, squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        ax.set(xticks=[], yticks=[])
        ax.imshow(images[row, column], cmap="gray", vmin=0, vmax=1)
        ax.set_ylabel(f"Coordinate {row + 1}" if column == 0 else "", fontsize="small")
        ax.set_title(f"{QUANTILES[column]:.0%}" if row == 0 else "", fontsize="small")


def _draw_charts(figure: Figure, result: SelectionLike, traversals: list[FloatArray]) -> None:
    """Draw each traversal, of shape (n_quantiles, n_features), as curves or bars."""
    preprocessor = result.explanation.data.preprocessor
    feature_names = result.drivers.index.tolist()
    reference_rows = result.explanation.sample_reference_rows()
    means = reference_rows.mean(axis=0)
    stds = compute_feature_stds(reference_rows)
    is_spectrum = result.explanation.has_spectrum
    for number, traversal in enumerate(traversals, start=1):
        ax = figure.add_subplot(len(traversals), 1, number)
        ax.set_prop_cycle(color=make_color_sequence(len(QUANTILES)))
        ax.set_title(f"Along coordinate {number}", loc="left", fontsize="medium")
        if is_spectrum:
            _draw_spectra(ax, preprocessor.inverse_transform(traversal), feature_names)
        else:
            _draw_bars(ax, (traversal - means) / stds, feature_names)
    # Matplotlib accepts bar containers as handles, though its type stubs do not.
    handles = cast(Sequence[Artist], ax.lines if is_spectrum else ax.containers)
    figure.legend(
        handles,
        [f"{quantile:.0%}" for quantile in QUANTILES],
        loc="outside lower center",
        ncols=len(QUANTILES),
        title="Percentile of the coordinate",
        **LEGEND_TEXT_STYLE,
    )


def _draw_spectra(ax: Axes, spectra: FloatArray, feature_names: Sequence[object]) -> None:
    """Draw a curve per quantile against the feature names, which are a scale if numeric."""
    prepare_axes(ax, "Feature", "Value")
    try:
        positions = np.array(feature_names, float)
    except ValueError:
        positions = np.arange(len(feature_names), dtype=float)
        ticks = np.linspace(0, len(feature_names) - 1, N_SPECTRUM_TICKS).round().astype(int)
        labels = [format_label(feature_names[index], MAX_FEATURE_LABEL_LENGTH) for index in ticks]
        ax.set_xticks(ticks, labels, fontsize="small", **get_literal_text_style())
    ax.plot(positions, spectra.T, linewidth=1)


def _draw_bars(ax: Axes, z_scores: FloatArray, feature_names: Sequence[object]) -> None:
    """Draw a group of bars, one per quantile, for each feature with the widest range."""
    feature_indices = np.argsort(-np.ptp(z_scores, axis=0), kind="stable")[:MAX_FEATURES]
    positions = np.arange(len(feature_indices))
    prepare_axes(ax, "", "Mean z-score")
    # One empty slot separates adjacent groups.
    n_slots = len(QUANTILES) + 1
    for index, values in enumerate(z_scores):
        offset = (index - len(QUANTILES) // 2) / n_slots
        ax.bar(positions + offset, values[feature_indices], width=1 / n_slots)
    ax.set_xticks(
        positions,
        [format_label(feature_names[index], MAX_FEATURE_LABEL_LENGTH) for index in feature_indices],
        fontsize="small",
        rotation=25,
        horizontalalignment="right",
        rotation_mode="anchor",
        **get_literal_text_style(),
    )
    ax.axhline(0, color=BLACK, linewidth=0.6)
