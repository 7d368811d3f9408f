"""Regenerate Tables 5.2 and 5.4 to 5.7 of Osuna Barreto's thesis (2013), and its figures.

python experiments/reproductions/thesis.py
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib import colormaps
from printing import PAGE_WIDTH, create_figure, save_figure

from lemdim import intrinsic
from lemdim.datasets.manifolds import MANIFOLDS, make_manifold
from lemdim.intrinsic.graph_estimators import MAX_TREES

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "data" / "published"
RESULTS_DIRECTORY = Path(__file__).parent / "results" / "thesis"
DIMENSIONS = range(2, 13)
N_REPEATS = 50
# The thesis does not give the sizes that it fitted its lines on.
LINE_SIZES = np.array([100, 200, 400, 700, 1000, 1500, 2000, 3000, 5000])


@dataclass(frozen=True)
class PublishedColumn:
    """Where the thesis reports an estimator, and the allowed difference from its means."""

    table: str
    column: str
    tolerance: float


PUBLISHED_COLUMNS = {
    "levina_bickel": PublishedColumn("5_2_knn_estimators", "levina_bickel", tolerance=0.10),
    "farahmand": PublishedColumn("5_2_knn_estimators", "farahmand", tolerance=0.10),
    "sricharan": PublishedColumn("5_2_knn_estimators", "sricharan", tolerance=0.20),
    "reach": PublishedColumn("5_5_reach_degree", "reach", tolerance=0.35),
    "mst_degree": PublishedColumn("5_5_reach_degree", "degree", tolerance=0.45),
    "mst_diameter": PublishedColumn("5_7_diameter", "diameter", tolerance=0.45),
}
WIDER_TOLERANCES = {("farahmand", "M2"): 0.20}
# docs/thesis.md gives the reason for each.
IRREPRODUCIBLE = {
    "levina_bickel": ["P9"],
    "farahmand": ["SR2", "SR3"],
    "sricharan": ["P9"],
    "reach": ["P9", "M1", "M2"],
    "mst_degree": ["P9", "M2"],
}


def read_published_table(table: str) -> pd.DataFrame:
    return pd.read_csv(PUBLISHED_DIRECTORY / f"thesis_table_{table}.csv", index_col=0)


def reproduce_estimate_tables() -> list[str]:
    """Return Tables 5.2, 5.5 and 5.7: each estimator's mean and squared error by manifold."""
    estimates = pd.concat(
        {
            name: pd.DataFrame(
                intrinsic.run_estimators(make_manifold(name, 1000, seed), published=True).estimates
                for seed in range(N_REPEATS)
            )
            for name in MANIFOLDS
        },
        names=["manifold", "seed"],
    )
    true_dimensions = pd.Series({name: manifold.dimension for name, manifold in MANIFOLDS.items()})
    means = estimates.groupby("manifold", sort=False).mean()
    errors = (
        estimates.sub(true_dimensions, axis=0, level="manifold").pow(2).groupby("manifold").mean()
    )

    sections = []
    outcomes = []
    for estimator, source in PUBLISHED_COLUMNS.items():
        published = read_published_table(source.table)
        table = pd.DataFrame({"d": true_dimensions, "mean": means[estimator]})
        table["printed mean"] = published[f"{source.column}_mean"]
        table["MSE"] = errors[estimator]
        table["printed MSE"] = published[f"{source.column}_mse"]
        tolerances = [
            WIDER_TOLERANCES.get((estimator, name), source.tolerance) for name in table.index
        ]
        agrees = (table["mean"] - table["printed mean"]).abs() <= tolerances
        table["agrees"] = agrees.map({True: "yes", False: "NO"})
        table.loc[IRREPRODUCIBLE.get(estimator, []), "agrees"] = "erratum"
        outcomes += list(table["agrees"])
        table_number = source.table[:3].replace("_", ".")
        heading = f"## Table {table_number}: {estimator} (tolerance {source.tolerance})"
        sections += [heading, table.round(3).to_markdown()]
    n_reproducible = len(outcomes) - outcomes.count("erratum")
    return [f"{outcomes.count('yes')} of the {n_reproducible} reproducible means agree.", *sections]


def reproduce_calibration_table() -> list[str]:
    """Return Table 5.4, from cubes that are independent of those in the shipped table."""
    statistics = {"degree": intrinsic.degree_statistic, "reach": intrinsic.reach_statistic}
    results = intrinsic.calibrate(list(statistics.values()), 5000, DIMENSIONS, 100, random_state=1)
    published = read_published_table("5_4_calibration")
    sections = []
    for name, result in zip(statistics, results, strict=True):
        table = pd.DataFrame({"mean": result.means}, index=published.index)
        published_means = published[f"{name}_mean"]
        table["printed mean"] = published_means
        if name == "degree":
            published_means = published_means.rename(lambda d: d - 1 if d <= 8 else d)
            table["printed, relabelled"] = published_means
        table["n · variance"] = 5000 * result.variances
        table["printed n · variance"] = published[f"{name}_n_var"]
        max_difference = (table["mean"] - published_means).abs().max()
        printable_table = table.round(4).astype(object).where(table.notna(), "")
        sections += [f"## Table 5.4: {name}", printable_table.to_markdown()]
        sections.append(f"The means differ by at most {max_difference:.3f}.")
    return sections


def measure_mean_diameters() -> pd.DataFrame:
    """Return the diameter statistic on cubes, with a row for each size and a column for each d."""
    statistic = partial(intrinsic.diameter_statistic, max_trees=MAX_TREES)
    means = [
        intrinsic.calibrate([statistic], n, DIMENSIONS, max(10_000 // n, 4), 1)[0].means
        for n in LINE_SIZES
    ]
    return pd.DataFrame(means, index=LINE_SIZES, columns=DIMENSIONS)


def compute_published_diameters() -> pd.DataFrame:
    """Evaluate the lines of Table 5.6, in the layout of `measure_mean_diameters`."""
    lines = read_published_table("5_6_diameter_lines")
    logs = lines["alpha0"].to_numpy() + np.outer(np.log(LINE_SIZES) / 2, lines["alpha1"])
    return pd.DataFrame(np.exp(logs), index=LINE_SIZES, columns=DIMENSIONS)


def reproduce_line_table(diameters: pd.DataFrame) -> list[str]:
    """Return Table 5.6: ln(diameter) = alpha0 + alpha1 · ln √n."""
    slopes, intercepts = np.polyfit(np.log(LINE_SIZES) / 2, np.log(diameters), 1)
    table = read_published_table("5_6_diameter_lines").add_prefix("printed ")
    table.insert(0, "alpha0", intercepts)
    table.insert(2, "alpha1", slopes)
    relative_errors = (diameters / compute_published_diameters() - 1).abs()
    table["largest gap from the printed line (%)"] = (100 * relative_errors.max()).round(1)
    return ["## Table 5.6: diameter lines", table.round(4).to_markdown()]


def draw_diameters(diameters: pd.DataFrame) -> None:
    """Save the plot of the measured diameters and the published lines."""
    figure = create_figure(3, PAGE_WIDTH)
    linear_axes, log_axes = figure.subplots(1, 2)
    colors = colormaps["viridis"](np.linspace(0, 0.85, len(DIMENSIONS)))
    published_diameters = compute_published_diameters()
    neighbor_counts = np.sqrt(LINE_SIZES)
    for d, color in zip(DIMENSIONS, colors, strict=True):
        linear_axes.plot(LINE_SIZES, diameters[d], ".-", color=color, label=f"d = {d}", linewidth=1)
        log_axes.plot(np.log(neighbor_counts), np.log(diameters[d]), ".", color=color)
        log_axes.plot(
            np.log(neighbor_counts), np.log(published_diameters[d]), color=color, linewidth=0.8
        )
    linear_axes.set(
        xlabel="Points n", ylabel="Mean diameter (vertices)", title="(a) Measured on unit cubes"
    )
    log_axes.set(xlabel="ln k, with k = √n", ylabel="ln mean diameter")
    log_axes.set_title("(b) Measured (dots) and printed (lines)")
    figure.legend(loc="outside right center")
    save_figure(figure, RESULTS_DIRECTORY / "diameters")


def draw_manifolds() -> None:
    """Save the plot of the manifolds that are visible in their first three features."""
    names = ["S2", "SR1", "T", "P2", "M1"]
    figure = create_figure(1.85, PAGE_WIDTH)
    all_axes = figure.subplots(1, len(names), subplot_kw={"projection": "3d"})
    for axes, name in zip(all_axes, names, strict=True):
        x, y, z = make_manifold(name, 1000)[:, :3].T
        axes.scatter(
            x,
            y,
            z,
            c=z,
            s=1.5,
            linewidths=0,
            cmap="viridis",
            vmax=z.max() + np.ptp(z) / 4,
            depthshade=False,
        )
        axes.set_aspect("equal")
        axes.set_axis_off()
        axes.set_title(fill(f"{name}: {MANIFOLDS[name].description}", 22), loc="center")
    save_figure(figure, RESULTS_DIRECTORY / "manifolds")


def main() -> None:
    RESULTS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    diameters = measure_mean_diameters()
    draw_diameters(diameters)
    draw_manifolds()
    sections = [
        "# The thesis's tables, measured and as printed",
        *reproduce_estimate_tables(),
        *reproduce_calibration_table(),
        *reproduce_line_table(diameters),
    ]
    (RESULTS_DIRECTORY / "tables.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
