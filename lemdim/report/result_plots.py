"""Plots that need only the stored record: costs, scores, estimates, feature costs and votes.

Records of earlier versions lack keys such as `goal`, `answers`, `criteria` and `price`, and must
still be drawn.
"""

import math
from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.records import CriterionRecord, EstimateRecord, ScoreRecord, SelectionRecord
from lemdim.criteria.selection_rules import compute_dimension_penalty
from lemdim.report.conclusions import format_recommendation
from lemdim.report.curves import (
    build_selection_curve,
    get_held_out_criterion,
    is_selected_by_labels,
)
from lemdim.report.formatting import (
    ESTIMATOR_NAMES,
    get_displayed_scores,
    get_score_name,
    get_target_name,
)
from lemdim.report.plot_utils import (
    BLACK,
    BLUE,
    GRAY,
    LIGHT_GRAY,
    MARKERS,
    ORANGE,
    Style,
    add_legend,
    count_fitting_labels,
    create_figure,
    format_label,
    get_literal_text_style,
    make_color_sequence,
    mark_selection,
    prepare_axes,
    prepare_dimension_axes,
)
from lemdim.report.protocols import ResultLike

GEODESIC_VARIANCE = "geodesic-residual-variance"
# For criteria that are not in the record's `criteria`.
DEFAULT_COST_LABELS = {
    "geodesic": "Geodesic cost",
    "per-feature": "Per-feature cost",
    "residual-variance": "Residual variance",
    GEODESIC_VARIANCE: "Geodesic residual variance",
}
NEIGHBORHOOD_COLUMNS = ["n_neighbors", "reg"]
CANDIDATE_COLUMNS = [*NEIGHBORHOOD_COLUMNS, "n_components"]
NEIGHBORHOOD_LABELS = {"n_neighbors": "Neighbors k", "reg": "reg"}
SCORE_MARKERS = {"shape": "o", "detail": "s", "residual-variance": "D", "PCA": "^", "geodesic": "v"}
LEGEND_LABELS = {
    "chosen": "selected",
    "shape": 'goal="shape"',
    "detail": 'goal="detail"',
    "no reduction": "all features",
}
BOUND_MARKERS = {"lower": ">", "upper": "<"}

# Limits that keep a plot legible at the width of a journal column.
MAX_LABELED_CURVES = 8
MAX_MARKERS_PER_CURVE = 25
MAX_SCALE_TICKS = 6
MAX_FEATURE_BARS = 15
MAX_TITLE_LINE_LENGTH = 46
MAX_AXIS_LABEL_LENGTH = 27
# The feature plot has room for at least this many bars, so that a single bar is not oversized.
MIN_FEATURE_SLOTS = 5


def plot_selection(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot the curve that selected the dimension, with a star at the selected one.

    By default this is a held-out error: the validation error if labels were scored, and otherwise
    the reconstruction error. If a cost selected the dimension, the plot is that of `plot_costs`.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    record = _as_record(result)
    if not get_held_out_criterion(record):
        return plot_costs(record, ax)
    curve = build_selection_curve(record)
    ylabel = curve.label
    if is_selected_by_labels(record):
        target_name = get_target_name(result)
        ylabel += f" for {target_name}" if target_name else ""
        ylabel += "\n" + fill(f"({curve.definition})", MAX_AXIS_LABEL_LENGTH)
    shape_dimension = record["answers"]["shape"]["n_components"]
    ax = prepare_dimension_axes(ax, ylabel, [*curve.values, shape_dimension])
    ax.plot(list(curve.values), list(curve.values.values()), "o-", color=BLUE, markersize=4)
    d = record["n_components"]
    mark_selection(ax, d, curve.values[d], label=f"selected: d = {d}")
    if shape_dimension != d:
        label = f"minimal embedding: d = {shape_dimension}"
        ax.axvline(shape_dimension, color=GRAY, linestyle=":", zorder=1, label=label)
    ax.set_ylim(bottom=0, top=1.08 * max(curve.values.values()) or 1)
    add_legend(ax)
    return ax


def plot_costs(result: ResultLike, ax: Axes | None = None, criterion: str | None = None) -> Axes:
    """Plot a criterion's cost against the dimension, for each `n_neighbors` at its best `reg`.

    A dashed line adds the dimension penalty, and a star marks the criterion's selection.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.
    criterion : str, optional
        The name of a computed criterion. The default is the one that made the selection.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If `criterion` was not computed.
    """
    record = _as_record(result)
    ax = _draw_costs(record, ax, criterion or record["settings"]["criterion"])
    add_legend(ax)
    return ax


def plot_residual_variance(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot residual variance against the dimension, for each `n_neighbors` at its best `reg`.

    A dashed line shows the lowest residual variance of geodesic distances.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    record = _as_record(result)
    ax = _draw_costs(record, ax, "residual-variance")
    curve = _compute_lowest_costs(_build_cost_table(record, GEODESIC_VARIANCE))
    marker = "_" if len(curve) == 1 else ""
    ax.plot(curve, "--", color=BLACK, linewidth=1, marker=marker, label="of geodesic distances")
    _, top = ax.get_ylim()
    ax.set_ylim(top=max(top, 1.05 * curve.max()))
    add_legend(ax)
    return ax


def plot_heat_map(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot the primary criterion's cost for each candidate, with a star at its selection.

    Candidates without a cost are blank.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    record = _as_record(result)
    criterion = record["settings"]["criterion"]
    table = _build_cost_table(record, criterion)
    selected = record["picks"][criterion]
    selected_rows = table[_match_rows(table, selected, NEIGHBORHOOD_COLUMNS)]
    displayed_rows = pd.concat([_drop_single_dimension_rows(table, record), selected_rows])
    costs = displayed_rows.fillna(0).pivot_table("cost", NEIGHBORHOOD_COLUMNS, "n_components")
    label_columns = [name for name in NEIGHBORHOOD_COLUMNS if table[name].nunique() > 1]
    if not label_columns and record["n_neighbors"] is not None:
        label_columns = ["n_neighbors"]

    ylabel = ", ".join(NEIGHBORHOOD_LABELS[name] for name in label_columns)
    ax = prepare_axes(ax, "Dimension d", ylabel)
    # The square root gives more color resolution to the low costs, which decide the selection.
    mesh = ax.pcolormesh(costs, cmap="cividis", norm=PowerNorm(0.5), rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_get_criterion_record(record, criterion)["label"])
    _set_heat_map_ticks(ax, costs, label_columns)
    row = costs.index.tolist().index((selected["n_neighbors"] or 0, selected["reg"] or 0))
    column = [int(d) for d in costs.columns].index(selected["n_components"])
    mark_selection(ax, column + 0.5, row + 0.5, markeredgecolor="white")
    return ax


def plot_accuracy(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot accuracy or R² against the dimension, at the selected `n_neighbors` and `reg`.

    Error bars are standard deviations over the splits. Hollow markers are the baselines, each at
    its own dimension, and the selections by other criteria.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension` with labels, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the result has no scores.
    """
    record = _as_record(result)
    accuracy = record["accuracy"]
    if not accuracy:
        reason = record["accuracy_skipped"] or "Scoring requires labels."
        raise InputError(f"The result has no scores to plot. {reason}")
    table = _build_table(accuracy["table"])
    scores = get_displayed_scores(accuracy)
    marked_dimensions = filter(None, (score["n_components"] for score in scores.values()))
    ylabel = get_score_name(accuracy, get_target_name(result))
    ax = prepare_dimension_axes(ax, ylabel, [*table["n_components"], *marked_dimensions])

    is_selected = _match_rows(table, record, NEIGHBORHOOD_COLUMNS)
    unselected_rows = _drop_single_dimension_rows(table[~is_selected], record)
    for index, (_, rows) in enumerate(unselected_rows.fillna(0).groupby(NEIGHBORHOOD_COLUMNS)):
        label = "other k, reg" if index == 0 else None
        ax.plot(rows["n_components"], rows["mean"], color=LIGHT_GRAY, linewidth=0.9, label=label)
    dimensions, means, stds = table.loc[is_selected, ["n_components", "mean", "std"]].to_numpy().T
    ax.errorbar(
        dimensions, means, stds, color=BLUE, linewidth=1.5, elinewidth=0.8, label="mean ± sd"
    )
    for name, score in scores.items():
        # The embedded goal is already drawn, as "chosen".
        if name != record.get("goal"):
            _mark_score(ax, name, score)
    # No score exceeds 1, so only a small margin is left above it.
    bottom, top = ax.get_ylim()
    ax.set_ylim(top=min(top, 1 + (top - bottom) / 30))
    add_legend(ax)
    return ax


def plot_estimators(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot the six intrinsic-dimension estimates, and the calibrated one with its interval.

    An estimate that is only a bound is drawn as an arrowhead that points to the true dimension.

    Parameters
    ----------
    result : Selection, Estimate or dict
        The result of `select_dimension` or `estimate_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the selection was run with ``cross_check=False``.
    """
    record = _as_record(result)
    estimate = _get_estimate(record)
    if not estimate:
        raise InputError(
            "The result has no estimates to plot. Run again with ",
            Parameter("cross_check", True),
            ".",
        )
    ax = prepare_axes(ax, "Intrinsic dimension")
    for row, (name, dimension) in enumerate(estimate["estimates"].items(), start=1):
        bound = estimate["bounds"].get(name)
        ax.plot(dimension, row, BOUND_MARKERS[bound] if bound else "o", color=BLUE)
    interval_label = f"{estimate['confidence']:.0%} interval"
    ax.plot(estimate["interval"], [0, 0], "|-", color=BLACK, linewidth=1.2, label=interval_label)
    ax.plot(estimate["consensus"], 0, ">" if estimate["consensus_is_bound"] else "D", color=BLACK)
    d = record.get("n_components")
    if d:
        ax.axvline(d, color=ORANGE, linestyle="--", zorder=1, label=f"selected: d = {d}")

    labels = ["Calibrated estimate", *(ESTIMATOR_NAMES[name] for name in estimate["estimates"])]
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    _, right = ax.get_xlim()
    ax.set(xlim=(0, 1.05 * right + 0.5), ylim=(len(labels) - 0.5, -0.5))
    ax.locator_params("x", integer=True, steps=[1, 2, 5, 10])
    ax.grid(axis="y", color=LIGHT_GRAY, linewidth=0.5)
    add_legend(ax)
    return ax


def plot_scales(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot the intrinsic dimension against the neighborhood size, also denoised if applicable.

    Parameters
    ----------
    result : Selection, Estimate or dict
        The result of `select_dimension` or `estimate_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the result has no `by_scale` table.
    """
    estimate = _get_estimate(_as_record(result))
    if not estimate or "by_scale" not in estimate:
        raise InputError(
            "The result has no scales to plot. Run again with ", Parameter("cross_check", True), "."
        )
    ax = prepare_axes(ax, "Number of neighbors", "Intrinsic dimension")
    scales = estimate["by_scale"]
    sizes = [scale["n_neighbors"] for scale in scales]
    ax.plot(sizes, [scale["dimension"] for scale in scales], "o-", color=BLUE, label="as given")
    if estimate["noise_share"]:
        denoised = [scale["denoised"] for scale in scales]
        ax.plot(sizes, denoised, "s-", color=ORANGE, label="without noise")
    ax.axhline(
        estimate["consensus"], color=BLACK, linestyle="--", linewidth=1, label="calibrated estimate"
    )
    lower, upper = estimate["interval"]
    ax.axhspan(lower, upper, color=LIGHT_GRAY, alpha=0.6, linewidth=0, zorder=0)
    ax.set_xscale("log", base=2)
    ticks = sizes[::2] if len(sizes) > MAX_SCALE_TICKS else sizes
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_ylim(bottom=0)
    add_legend(ax)
    return ax


def plot_feature_costs(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot the 15 largest terms of the ``"per-feature"`` cost, at that criterion's selection.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the criterion was not computed; ``compare=True`` computes it.
    """
    terms = _as_record(result)["feature_costs"]
    if not terms:
        raise InputError(
            "The result has no per-feature costs to plot. ",
            Parameter("compare", True),
            " computes them.",
        )
    largest_terms = sorted(terms, key=lambda term: -term["cost"])[:MAX_FEATURE_BARS]
    n_bars = len(largest_terms)
    xlabel = f"Cost ({n_bars} largest of {len(terms):,})" if n_bars < len(terms) else "Cost"
    ax = prepare_axes(ax, xlabel)
    ax.barh(range(n_bars), [term["cost"] for term in largest_terms], height=0.65, color=BLUE)
    labels = [format_label(term["feature"]) for term in largest_terms]
    ax.set_yticks(range(n_bars), labels, fontsize="small", **get_literal_text_style())
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(max(n_bars, MIN_FEATURE_SLOTS) - 0.4, -0.6)
    return ax


def plot_votes(result: ResultLike, ax: Axes | None = None) -> Axes:
    """Plot how many of the repeats on subsamples selected each dimension.

    Parameters
    ----------
    result : Selection or dict
        The result of `select_dimension`, or its ``to_dict()``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the selection was run with ``n_repeats=0``.
    """
    record = _as_record(result)
    votes = {int(d): count for d, count in record["votes"].items()}
    if not votes:
        raise InputError(
            "The result has no votes to plot. Set ", Parameter("n_repeats"), " to compute them."
        )
    selected_dimension = record["n_components"]
    dimensions = [selected_dimension, *votes]
    limits = [max(1, min(dimensions) - 1), max(dimensions) + 1]
    ax = prepare_dimension_axes(ax, "Number of subsamples", limits)
    colors = [BLUE if d == selected_dimension else GRAY for d in votes]
    ax.bar(list(votes), list(votes.values()), width=0.65, color=colors)
    ax.locator_params("y", nbins=10, integer=True)
    return ax


def plot_overview(result: ResultLike) -> Figure:
    """Return a figure of `plot_selection` above the cost, or else above the residual variance."""
    record = _as_record(result)
    figure = create_figure(n_panels=2)
    plot_selection(result, figure.add_subplot(2, 1, 1))
    lower_axes = figure.add_subplot(2, 1, 2)
    if get_held_out_criterion(record):
        plot_costs(record, lower_axes, "geodesic")
    else:
        plot_baseline(record, lower_axes)
    title = fill(format_recommendation(record), MAX_TITLE_LINE_LENGTH)
    figure.suptitle(title, fontsize="medium", **get_literal_text_style())
    return figure


def plot_baseline(record: SelectionRecord, ax: Axes) -> Axes:
    """Plot residual variance, or its geodesic form if it is itself the selecting criterion."""
    if record["settings"]["criterion"] == "residual-variance":
        return plot_costs(record, ax, GEODESIC_VARIANCE)
    return plot_residual_variance(record, ax)


def _draw_costs(record: SelectionRecord, ax: Axes | None, criterion: str) -> Axes:
    """Draw everything in `plot_costs` except the legend."""
    table = _build_cost_table(record, criterion)
    criterion_record = _get_criterion_record(record, criterion)
    ax = prepare_dimension_axes(ax, criterion_record["label"], table["n_components"].tolist())
    _draw_cost_curves(ax, table, record)

    lower, upper = record["reasonable_range"]
    upper = min(upper, table["n_components"].max())
    if criterion == record["settings"]["criterion"] and lower < upper:
        ax.axvspan(
            lower, upper, color=LIGHT_GRAY, alpha=0.45, linewidth=0, zorder=0, label="plausible d"
        )
    penalty = criterion_record.get("price")
    if penalty:
        costs = _compute_lowest_costs(table)
        penalized_costs = costs + compute_dimension_penalty(costs.index.to_numpy(), penalty)
        ax.plot(penalized_costs, "--", color=BLACK, linewidth=1.2, label="lowest + penalty")
    if candidate := record["picks"].get(criterion):
        d = candidate["n_components"]
        cost = table["cost"][_match_rows(table, candidate, CANDIDATE_COLUMNS)].item()
        # The record's own top-level keys hold the embedded candidate.
        is_embedded = candidate.items() <= record.items()
        name = "minimal embedding" if criterion == "geodesic" else "its selection"
        label = f"{'selected' if is_embedded else name}: d = {d}"
        mark_selection(ax, d, cost, label=label, markerfacecolor=ORANGE if is_embedded else "white")
    # The axis starts at zero unless that would compress the curves into its upper half.
    if 0 <= table["cost"].min() <= table["cost"].max() / 2:
        ax.set_ylim(bottom=0)
    return ax


def _draw_cost_curves(ax: Axes, table: pd.DataFrame, record: SelectionRecord) -> None:
    """Draw the lowest cost in `table` against d, with one curve for each `n_neighbors`."""
    # Styles are assigned over the full table, so that each k looks the same for every criterion.
    full_table = _drop_single_dimension_rows(_build_table(record["table"]), record)
    neighbor_counts = np.unique(full_table["n_neighbors"].fillna(0)).tolist()
    colors = make_color_sequence(len(neighbor_counts))
    labeled_indices = _select_strided_indices(len(neighbor_counts), MAX_LABELED_CURVES)
    for k, rows in _drop_single_dimension_rows(table, record).fillna(0).groupby("n_neighbors"):
        index = neighbor_counts.index(k)
        curve = _compute_lowest_costs(rows)
        style: Style = {"color": colors[index], "linewidth": 0.5, "markersize": 3.5}
        if index in labeled_indices:
            style["linewidth"] = 1.2
            style["label"] = f"k = {neighbor_counts[index]:g}" if k else None
        if index in labeled_indices or len(curve) == 1:
            style["marker"] = MARKERS[np.searchsorted(labeled_indices, index)]
            style["markevery"] = 1 + len(curve) // MAX_MARKERS_PER_CURVE
        ax.plot(curve, **style)


def _set_heat_map_ticks(ax: Axes, costs: pd.DataFrame, label_columns: list[str]) -> None:
    """Label as many rows and columns of `costs` as fit; rows by the values of `label_columns`."""
    n_rows, n_columns = costs.shape
    columns = _select_strided_indices(n_columns, count_fitting_labels(ax, "x", label_ems=2.4))
    rows = _select_strided_indices(n_rows, count_fitting_labels(ax, "y", label_ems=1.3))
    row_values = costs.index.to_frame()[label_columns].to_numpy()[rows]
    row_labels = [", ".join(f"{value:.3g}" for value in values) for values in row_values]
    ax.set_xticks(np.add(columns, 0.5), costs.columns[columns])
    ax.set_yticks(np.add(rows, 0.5), row_labels)
    ax.tick_params(length=0)


def _mark_score(ax: Axes, name: str, score: ScoreRecord) -> None:
    """Draw a line for the unreduced data, a star for the selection, or else a hollow marker."""
    d = score["n_components"]
    label = LEGEND_LABELS.get(name, name)
    if d is None:
        ax.axhline(score["mean"], color=GRAY, linestyle="--", linewidth=1, label=label)
    elif name == "chosen":
        mark_selection(ax, d, score["mean"], label=label)
    else:
        mark_selection(
            ax,
            d,
            score["mean"],
            label=label,
            marker=SCORE_MARKERS.get(name, "P"),
            markersize=7,
            markerfacecolor="none",
            zorder=6,
        )


def _as_record(result: ResultLike) -> SelectionRecord:
    """Return the stored JSON of `result`. For an `Estimate`, pass it on to `_get_estimate`."""
    return cast(SelectionRecord, result if isinstance(result, Mapping) else result.to_dict())


def _get_estimate(record: SelectionRecord | EstimateRecord) -> EstimateRecord | None:
    """Return a selection's estimate, or `record` itself if it is an estimate."""
    return cast(EstimateRecord | None, record.get("estimate", record))


def _get_criterion_record(record: SelectionRecord, criterion: str) -> CriterionRecord:
    """Return the stored description of `criterion`, or defaults if there is none."""
    default: CriterionRecord = {
        "column": criterion.replace("-", "_"),
        "label": DEFAULT_COST_LABELS.get(criterion, "Cost"),
        "price": 0.0,
    }
    return record.get("criteria", {}).get(criterion, default)


def _build_table(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """Return `rows` as a DataFrame, with NaN for hyperparameters that the reducer lacks."""
    return pd.DataFrame(list(rows)).astype(dict.fromkeys(NEIGHBORHOOD_COLUMNS, float))


def _build_cost_table(record: SelectionRecord, criterion: str) -> pd.DataFrame:
    """Return the record's table, with the values of `criterion` in the column `cost`."""
    if criterion not in (*record["picks"], GEODESIC_VARIANCE):
        raise InputError(
            f"The result has no {criterion!r} costs, only {', '.join(record['picks'])}. ",
            Parameter("compare", True),
            " computes every criterion.",
        )
    table = _build_table(record["table"])
    if criterion == "geodesic":
        # Earlier versions stored a `scale`, and excluded lower values of reg from this criterion.
        legacy_scale = cast(Mapping[str, float], record.get("scale") or {})
        min_reg = legacy_scale.get("least_reg", 0)
        if table["reg"].max() >= min_reg:
            table = table[~(table["reg"] < min_reg)]
    table = table.assign(cost=table[_get_criterion_record(record, criterion)["column"]])
    return _drop_rows_beyond_grid(table.dropna(subset="cost"), record, criterion)


def _drop_rows_beyond_grid(
    table: pd.DataFrame, record: SelectionRecord, criterion: str
) -> pd.DataFrame:
    """Drop the detail if it has a cost only for the comparison with PCA, far from the others."""
    detail = record.get("answers", {}).get("detail")
    if not detail or detail == record["picks"].get(criterion):
        return table
    others = table[~_match_rows(table, detail, CANDIDATE_COLUMNS)]
    is_beyond_grid = detail["n_components"] > others["n_components"].max() + 1
    return others if is_beyond_grid and not record["settings"]["n_components"] else table


def _compute_lowest_costs(table: pd.DataFrame) -> "pd.Series[float]":
    """Return the minimum `cost`, indexed by dimension."""
    return table.groupby("n_components")["cost"].min()


def _drop_single_dimension_rows(table: pd.DataFrame, record: SelectionRecord) -> pd.DataFrame:
    """Drop the (n_neighbors, reg) pairs that were evaluated at only one d, unless all were."""
    attempted = _build_table([*record["table"], *record["skipped"]])
    dimension_counts = attempted.groupby(NEIGHBORHOOD_COLUMNS, dropna=False).size()
    retained = dimension_counts[dimension_counts >= min(2, dimension_counts.max())]
    return table.merge(retained.index.to_frame(index=False))


def _match_rows(
    table: pd.DataFrame, candidate: Mapping[str, object], columns: list[str]
) -> "pd.Series[bool]":
    """Return a mask of the rows that equal `candidate` in `columns`, where NaN equals None."""
    return (table[columns].fillna(0) == [candidate[name] or 0 for name in columns]).all(axis=1)


def _select_strided_indices(n_items: int, max_count: int) -> list[int]:
    """Return at most `max_count` indices from 0, with a constant stride."""
    return list(range(0, n_items, math.ceil(n_items / max_count)))
