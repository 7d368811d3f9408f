"""Reproduce the paper's tables and figures, and compare its criterion with the default one.

    python experiments/reproductions/paper.py

Writes experiments/reproductions/results/paper/. docs/paper.md discusses the results.
Each `reproduce_*` and `compare_*` function returns Markdown sections of the results page.
"""

import warnings
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from itertools import combinations
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from printing import LINE_STYLES, create_figure, save_figure
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

import lemdim

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
RESULTS_DIRECTORY = Path(__file__).parent / "results" / "paper"

WINE = pd.read_csv(DATA_DIRECTORY / "wine.csv")
CULTIVARS = WINE.pop("cultivar")
FIRST_WINES = WINE.to_numpy()[:15]
WINES = {"raw": WINE.to_numpy(), "standardised": scale(WINE)}
WINE_GRID = {"n_neighbors": range(3, 8), "n_components": range(1, 12), "reg": 1e-3}
MNIST_GRID = {"n_neighbors": range(4, 8), "n_components": range(2, 10), "reg": 1e-3}
PUBLISHED_MNIST_DIMENSIONS = {4: 2, 5: 3, 6: 3, 7: 2}
# Our copy of the paper gives no k for Figure 5: it selects 4 elsewhere, and 12 is common.
REDUCERS = {
    "PCA": ("pca", None),
    "MDS": ("mds", None),
    "Isomap, k = 4": ("isomap", 4),
    "LLE, k = 4": ("lle", 4),
    "Isomap, k = 12": ("isomap", 12),
    "LLE, k = 12": ("lle", 12),
}
N_DRAWS = 5
N_SPLIT_SEEDS = 6
RING_STYLE = {"marker": "o", "markersize": 8, "markerfacecolor": "none", "linestyle": "none"}


def reproduce_figure_1() -> list[str]:
    """Plot three substitute covariance matrices, of which the first two are similar."""
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    matrices = {"A": 0.8**lags, "B": 0.7**lags, "C": (-0.6) ** lags}
    figure = create_figure(1.85)
    axes = figure.subplots(1, 3, sharey=True)
    for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
        image = ax.pcolormesh(range(1, 7), range(1, 7), matrix, cmap="cividis", vmin=-1, vmax=1)
        ax.set(title=name, xlabel="Column", xticks=[1, 6], aspect="equal", frame_on=False)
    axes[0].set(ylabel="Row", yticks=[1, 6], ylim=(6.5, 0.5))
    figure.colorbar(
        image, cax=axes[2].inset_axes((1.1, 0, 0.08, 1)), label="Entry", ticks=[-1, 0, 1]
    )
    distances = ",  ".join(
        f"d({a}, {b}) = {lemdim.log_euclidean_distance(matrices[a], matrices[b]):.2f}"
        for a, b in combinations(matrices, 2)
    )
    figure.supxlabel(f"Log-Euclidean distances\n{distances}")
    return [
        "## Figure 1: Log-Euclidean distances",
        f"Published: the similar pair is closer. Ours: {' '.join(distances.split())}.",
        save_and_link_figure(figure, "figure_1"),
    ]


def reproduce_table_1() -> list[str]:
    """Compare the three nearest neighbors of the first 15 wines with the published ones."""
    published = pd.read_csv(
        DATA_DIRECTORY / "published" / "paper_table_1_neighbors.csv", index_col="row"
    )
    distances = cdist(FIRST_WINES, FIRST_WINES) + np.diag(np.full(15, np.inf))
    neighbor_tables = {
        "published": published.to_numpy(),
        "ours": distances.argsort()[:, :3],
        "ours, barring row 14": distances[:, :14].argsort()[:, :3],
    }
    agreement = []
    for name in ("ours", "ours, barring row 14"):
        neighbors = neighbor_tables[name]
        n_equal_entries = (neighbors == published.to_numpy()).sum()
        n_equal_sets = (np.sort(neighbors) == np.sort(published)).all(axis=1).sum()
        agreement.append(
            f"- {name.capitalize()}: {n_equal_entries} of 45 entries match, and "
            f"{n_equal_sets} of 15 sets."
        )
    table = {
        name: [", ".join(map(str, row)) for row in rows] for name, rows in neighbor_tables.items()
    }

    graph = lemdim.neighbor_graph(FIRST_WINES, 3)
    figure = create_figure(2.3)
    positions = networkx.kamada_kawai_layout(graph, weight=None)
    networkx.draw(
        graph,
        positions,
        figure.subplots(),
        with_labels=True,
        width=0.7,
        node_size=190,
        node_color="white",
        edgecolors="black",
        font_size=8,
    )
    return [
        "## Table 1: the three nearest neighbors of the first 15 wines",
        "\n".join(agreement),
        pd.DataFrame(table).rename_axis("row").to_markdown(),
        save_and_link_figure(figure, "table_1_graph"),
    ]


def reproduce_tables_2_and_3() -> list[str]:
    """Compare the per-feature costs on the first 15 wines with the published ones."""
    published = pd.read_csv(
        DATA_DIRECTORY / "published" / "paper_tables_2_3_costs.csv", index_col="k"
    )
    published.columns = published.columns.astype(int)
    result = select_per_feature(FIRST_WINES, **WINE_GRID)
    ours = pivot_by_k_and_d(result, "cost")
    costs = {"published": published, "ours": ours}
    table = pd.concat(costs, names=["source", "k"]).swaplevel().sort_index(level=0, kind="stable")
    table = table.rename(columns="d = {}".format).assign(best=table.idxmin(axis=1)).reset_index()
    ambiguous_k = result.table.query("not unique")["n_neighbors"].unique().tolist()
    k, d = ours.loc[4:].stack().idxmin()

    sections = []
    for name, neighbor_counts in {"figure_3": [3], "figure_4": [4, 5, 6, 7]}.items():
        figure = create_figure(4)
        axes = figure.subplots(2, sharex=True)
        for ax, letter, (source, values) in zip(axes, "ab", costs.items(), strict=True):
            draw_curves(
                ax, values.loc[neighbor_counts].rename("k = {}".format), find_best=pd.Series.idxmin
            )
            ax.set(title=f"({letter}) {source.capitalize()}", ylabel="Per-feature cost")
        add_legend(axes[0], "Lowest")
        sections.append(save_and_link_figure(figure, name))
    return [
        "## Tables 2 and 3, Figures 3 and 4: cost against d on the same rows",
        f"{np.isclose(ours, published, rtol=0.01).sum(axis=None)} of our {ours.size} values lie "
        f"within 1% of the published ones. Over k = 4 to 7 the published minimum is at k = 4, "
        f"d = 5. Ours is at k = {k}, d = {d}, and our cost at k = 4, d = 5 is "
        f"{ours.loc[4, 5] / ours.loc[k, d] - 1:.2%} above it. "
        f"The embedding is not unique at k = {', '.join(map(str, ambiguous_k))}.",
        table.to_markdown(index=False, floatfmt=".2f"),
        *sections,
    ]


def compare_unit_scales() -> list[str]:
    """Tabulate the d that each criterion selects when the data is rescaled."""
    grid = WINE_GRID | {"n_neighbors": 4, "cross_check": False}
    dimensions = {
        f"× {factor:g}": {
            name: lemdim.select_dimension(FIRST_WINES * factor, criterion=name, **grid).n_components
            for name in ("per-feature", "geodesic")
        }
        for factor in (0.01, 0.1, 1, 10, 100)
    }
    return [
        "## Sensitivity to units",
        "The d selected on the same rows at k = 4, when every value is multiplied by one factor.",
        pd.DataFrame(dimensions).to_markdown(),
    ]


def reproduce_figure_5() -> list[str]:
    """Plot the SVM accuracy against d for each of `REDUCERS`."""
    figure = create_figure(5.2)
    sections = []
    grid = figure.subplots(3, 2, sharex=True, sharey=True)
    for axes, (name, X) in zip(grid.T, WINES.items(), strict=True):
        curves = pd.DataFrame(
            {label: compute_accuracy_curve(X, method, k) for label, (method, k) in REDUCERS.items()}
        ).T
        for row, (ax, suffix) in enumerate(zip(axes, ("", ", k = 4", ", k = 12"), strict=True)):
            pair = curves.iloc[2 * row : 2 * row + 2].rename(lambda label: label.split(",")[0])
            styles = LINE_STYLES if row == 0 else LINE_STYLES[2:]
            draw_curves(ax, pair, find_best=pd.Series.idxmax, styles=styles)
            ax.set(title=name.capitalize() + suffix, xticks=curves.columns[::2], ylim=(0.4, 1.03))
        table = curves.rename(columns="d = {}".format).assign(peak=curves.idxmax(axis=1))
        sections += [f"Wine, {name}:", table.astype(object).to_markdown(floatfmt=".3f")]
    figure.supylabel("Accuracy of a linear SVM")
    add_legend(grid[0, 0], "Highest", *grid[1, 0].get_legend_handles_labels()[0])
    return [
        "## Figure 5: SVM accuracy on all of wine",
        "Published: all four methods peak at d = 5, and PCA is best overall. Ours is the mean of "
        f"five splits for each of {N_SPLIT_SEEDS} seeds, under the paper's protocol.",
        save_and_link_figure(figure, "figure_5"),
        *sections,
    ]


def compute_accuracy_curve(X: np.ndarray, method: str, k: int | None) -> pd.Series:
    """Return the mean accuracy for each d under the paper's protocol."""
    grid = WINE_GRID | {"n_neighbors": k, "method": method, "protocol": "paper"}
    results = [
        select_per_feature(X, CULTIVARS, **grid, random_state=seed) for seed in range(N_SPLIT_SEEDS)
    ]
    return (
        pd.concat(result.accuracy.table for result in results)
        .groupby("n_components")["mean"]
        .mean()
    )


def reproduce_figure_6() -> list[str]:
    """Plot the cost and the residual variance on the first MNIST draw."""
    results = select_on_mnist_draws()
    first_result = next(iter(results.values()))
    names = {"cost": "Per-feature cost", "residual_variance": "Residual variance"}
    figure = create_figure(4.4)
    axes = figure.subplots(2, sharex=True)
    for ax, letter, (column, name) in zip(axes, "ab", names.items(), strict=True):
        draw_curves(
            ax,
            pivot_by_k_and_d(first_result, column).rename("k = {}".format),
            find_best=pd.Series.idxmin,
        )
        ax.set(title=f"({letter})", ylabel=name)
    published_costs = [
        pivot_by_k_and_d(first_result, "cost").loc[k_and_d]
        for k_and_d in PUBLISHED_MNIST_DIMENSIONS.items()
    ]
    square_style = RING_STYLE | {"marker": "s", "color": "black", "label": "Published d"}
    axes[0].plot(PUBLISHED_MNIST_DIMENSIONS.values(), published_costs, **square_style)
    add_legend(axes[0], "Lowest")

    dimensions = {"published": PUBLISHED_MNIST_DIMENSIONS}
    dimensions |= {
        name: pivot_by_k_and_d(result, "cost").idxmin(axis=1) for name, result in results.items()
    }
    variances = {
        name: pivot_by_k_and_d(result, "residual_variance") for name, result in results.items()
    }
    lowest_variance = {name: table.idxmin(axis=1) for name, table in variances.items()}
    return [
        "## Figure 6: 100 MNIST fives and 100 sixes",
        "The figure shows the first draw, and the table the d of lowest per-feature cost. Pixels "
        "run from 0 to 255 unless stated.",
        save_and_link_figure(figure, "figure_6"),
        pd.DataFrame(dimensions).T.rename(columns="k = {}".format).to_markdown(),
        f"Residual variance never falls below {pd.concat(variances).min(axis=None):.2f}. "
        "It is lowest at these d:",
        pd.DataFrame(lowest_variance).T.rename(columns="k = {}".format).to_markdown(),
    ]


def compare_criteria_on_wine() -> list[str]:
    rows = {}
    for name, X in WINES.items():
        for draw in range(N_DRAWS + 1):
            indices = np.random.default_rng(draw).permutation(len(X))[: 150 if draw else None]
            result = lemdim.select_dimension(X[indices], CULTIVARS[indices], compare=True)
            scores = result.accuracy.scores
            subset_name = f"draw {draw}" if draw else "all rows"
            rows[f"{name}, {subset_name}"] = {
                **{f"geodesic's {goal}": format_score(scores[goal]) for goal in result.answers},
                **{
                    key: format_score(scores[key])
                    for key in ("per-feature", "best cell", "no reduction")
                },
            }
    return [
        "## `geodesic` beside `per-feature`",
        "Each entry is a selection and its held-out SVM accuracy (mean ± sd over the splits).",
        "Wine on the default grid: all 178 rows, and random draws of 150.",
        pd.DataFrame(rows).T.to_markdown(),
    ]


def compare_criteria_on_mnist() -> list[str]:
    per_feature_results = select_on_mnist_draws()
    rows = {}
    for draw in range(1, N_DRAWS + 1):
        X, y = sample_mnist(draw)
        paper_grid_result = lemdim.select_dimension(X, y, goal="shape", **MNIST_GRID)
        default_scores = lemdim.select_dimension(X, y, goal="shape").accuracy.scores
        scores = {
            "per-feature, paper's grid": per_feature_results[f"draw {draw}"].accuracy.scores,
            "geodesic, paper's grid": paper_grid_result.accuracy.scores,
            "geodesic, default grid": default_scores,
        }
        rows[f"draw {draw}"] = {
            name: format_score(method_scores["chosen"]) for name, method_scores in scores.items()
        }
        rows[f"draw {draw}"] |= {
            key: format_score(default_scores[key]) for key in ("detail", "no reduction")
        }
    return ["MNIST, on the draws of Figure 6.", pd.DataFrame(rows).T.to_markdown()]


def sample_mnist(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened images and the labels of 100 random fives and 100 random sixes."""
    rng = np.random.default_rng(seed)
    with np.load(DATA_DIRECTORY / "mnist_5_6.npz") as mnist:
        images = mnist["images"]
        labels = mnist["labels"]
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == digit))[:100] for digit in (5, 6)]
    )
    return images[rows].reshape(len(rows), -1), labels[rows]


def select_per_feature(*data: object, **options: object) -> lemdim.Selection:
    return lemdim.select_dimension(*data, criterion="per-feature", cross_check=False, **options)


def pivot_by_k_and_d(result: lemdim.Selection, column: str) -> pd.DataFrame:
    return result.table.pivot(index="n_neighbors", columns="n_components", values=column)


def format_score(score) -> str:
    """Format a score's mean and standard deviation, after its hyperparameters if it has any."""
    text = f"{score.mean:.3f} ± {score.std:.3f}"
    if not score.n_components:
        return text
    return f"d = {score.n_components}, k = {score.n_neighbors}, reg = {score.reg}: {text}"


def draw_curves(
    ax: Axes,
    curves: pd.DataFrame,
    find_best: Callable[[pd.Series], int],
    styles: tuple = LINE_STYLES,
) -> None:
    """Plot each row of `curves` against d, with a ring at the d that `find_best` returns."""
    for (name, curve), style in zip(curves.iterrows(), styles, strict=False):
        ax.plot(curve, label=name, **style)
        best_dimension = find_best(curve)
        ax.plot(best_dimension, curve[best_dimension], color=style["color"], **RING_STYLE)
    ax.set(xlabel="Dimension d", xticks=list(curves.columns), ymargin=0.08)
    ax.label_outer()


def add_legend(ax: Axes, ring_label: str, *extra_handles: Line2D) -> None:
    """Add the legend of `ax` below the figure, where it covers no data."""
    ring = Line2D([], [], color="black", label=ring_label, **RING_STYLE)
    handles = [*ax.get_legend_handles_labels()[0], *extra_handles, ring]
    ax.figure.legend(handles=handles, loc="outside lower center", ncols=3)


def save_and_link_figure(figure: Figure, name: str) -> str:
    """Save `figure` under `name`, and return the Markdown that shows and links to it."""
    save_figure(figure, RESULTS_DIRECTORY / name)
    return f"![{name.replace('_', ' ').capitalize()}]({name}.png) [PDF]({name}.pdf)"


@cache
def select_on_mnist_draws() -> dict[str, lemdim.Selection]:
    """Return the per-feature selection on each MNIST draw, and on the first draw rescaled."""
    mnist = {
        f"draw {n}": select_per_feature(*sample_mnist(n), **MNIST_GRID)
        for n in range(1, N_DRAWS + 1)
    }
    mnist["draw 1, pixels from 0 to 1"] = select_per_feature(sample_mnist(1)[0] / 255, **MNIST_GRID)
    return mnist


def main() -> None:
    RESULTS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    # At k = 4 the neighbor graph of wine is disconnected, and Isomap warns of it in every fit.
    warnings.filterwarnings("ignore", "The number of connected components|Changing the sparsity")
    versions = ", ".join(f"{name} {version(name)}" for name in ("lemdim", "numpy", "scikit-learn"))
    sections = [
        "# The paper's experiments, redone",
        "Written by `python experiments/reproductions/paper.py`"
        f" with {versions}. Rings mark each curve's best "
        "d. [docs/paper.md](../../../../docs/paper.md) says what the numbers mean.",
    ]
    steps = {
        "Figure 1: Log-Euclidean distances": reproduce_figure_1,
        "Table 1: nearest neighbors": reproduce_table_1,
        "Tables 2 and 3: costs on wine": reproduce_tables_2_and_3,
        "Sensitivity to units": compare_unit_scales,
        "Figure 5: SVM accuracy on wine": reproduce_figure_5,
        "Figure 6: MNIST": reproduce_figure_6,
        "Both criteria on wine": compare_criteria_on_wine,
        "Both criteria on MNIST": compare_criteria_on_mnist,
    }
    for number, (title, run_step) in enumerate(steps.items(), start=1):
        print(f"[{number}/{len(steps)}] {title}", flush=True)
        sections += run_step()
    (RESULTS_DIRECTORY / "README.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    print(f"Wrote {RESULTS_DIRECTORY / 'README.md'}")


if __name__ == "__main__":
    main()
