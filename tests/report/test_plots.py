"""Plots of stored results, and scatter plots of embeddings."""

import json
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

import lemdim
from lemdim import report
from lemdim.report.result_plots import LEGEND_LABELS

X, Y = load_iris(return_X_y=True)
SPECIAL_NAMES = ["<b>", "$x_{$", "_hidden", "Ωμέγα $1$"]


@pytest.fixture(scope="module")
def iris():
    table = pd.DataFrame(X[50:], columns=SPECIAL_NAMES)
    grid = {"n_neighbors": [8, 12], "reg": [0.001, 0.03]}
    return lemdim.select_dimension(table, Y[50:], **grid, n_repeats=2, compare=True, n_jobs=1)


def draw_plot(plot, result, **options):
    ax = Figure().add_subplot()
    assert plot(result, ax, **options) is ax
    ax.figure.savefig(BytesIO(), format="png", dpi=30)
    return ax


def get_line_data(ax):
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_summary_does_not_import_matplotlib():
    code = """if True:
        import sys, lemdim
        wine = lemdim.datasets.load("wine")
        result = lemdim.select_dimension(wine.data, wine.labels, n_neighbors=12, n_components=2)
        assert "accuracy" in result.summary()
        assert "Intrinsic" in lemdim.estimate_dimension(wine.data).summary()
        sys.exit("matplotlib" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)


PLOTS_REQUIRING_MORE_DATA = {"plot_embedding", "plot_scales", "plot_variance", "plot_walk"}


@pytest.mark.parametrize("name", sorted(set(report.__all__) - PLOTS_REQUIRING_MORE_DATA))
def test_plots_accept_result_stored_by_first_release(name):
    stored = Path(__file__).parents[1] / "stored" / "result_format_1.json"
    assert draw_plot(getattr(report, name), json.loads(stored.read_text())).has_data()


@pytest.mark.parametrize("criterion", ["geodesic", "per-feature", "residual-variance"])
def test_plot_costs_draws_best_reg_per_k_and_marks_selection(iris, criterion):
    lines = get_line_data(draw_plot(report.plot_costs, iris, criterion=criterion))
    costs = iris.table.set_index(["n_neighbors", "reg", "n_components"])[
        criterion.replace("-", "_")
    ].dropna()
    assert lines["k = 12"] == [list(item) for item in costs[12].groupby(level=1).min().items()]
    pick = iris.picks[criterion]
    [star] = [points for label, points in lines.items() if ": d = " in label]
    assert star == [[pick.n_components, costs[pick]]]


def test_plot_selection_draws_validation_error_and_marks_selection(iris):
    ax = draw_plot(report.plot_selection, iris)
    errors = iris.table.groupby("n_components")["validation_error"].min().dropna()
    assert ax.lines[0].get_xydata().tolist() == [list(item) for item in errors.items()]
    d = iris.n_components
    assert get_line_data(ax)[f"selected: d = {d}"] == [[d, errors[d]]]


def test_plots_skip_values_that_were_not_computed():
    cloud = np.random.default_rng(0).normal(size=(120, 40))
    target = pd.Series(cloud[:, :30].sum(axis=1), name="$yield$")
    result = lemdim.select_dimension(cloud, target, cross_check=False, n_jobs=1)
    assert result.table["cost"].isna().any()
    for plot in report.plot_selection, report.plot_accuracy:
        label = draw_plot(plot, result).yaxis.label
        assert "$yield$" in label.get_text() and not label.get_parse_math()
    for plot in report.plot_costs, report.plot_residual_variance, report.plot_heat_map:
        lines = draw_plot(plot, result).lines
        assert all(np.isfinite(line.get_xydata()).all() for line in lines)


def test_plot_costs_draws_penalty_and_marks_minimal_embedding(iris):
    lines = get_line_data(draw_plot(report.plot_costs, iris))
    costs_by_dimension = iris.table.groupby("n_components").cost
    d, penalized_costs = np.transpose(lines["lowest + penalty"])
    penalty = iris.criteria["geodesic"]["price"]
    np.testing.assert_allclose(
        penalized_costs, costs_by_dimension.min() + penalty * np.log((1 + d) / 2)
    )
    assert d[penalized_costs.argmin()] == iris.answers["shape"].n_components


def test_plots_omit_unselected_single_dimension_candidates(iris):
    record = json.loads(json.dumps(iris.to_dict()))
    refined = {"n_components": 2, "reg": 0.01, "geodesic": 0.0}
    record["table"] += [record["table"][0] | refined | {"n_neighbors": k} for k in range(13, 50)]
    record["picks"]["geodesic"] = {"n_neighbors": 20, "reg": 0.01, "n_components": 2}
    record |= record["picks"]["geodesic"]
    # Mimic an earlier release, since only those evaluated (n_neighbors, reg) at a single d.
    del record["answers"], record["criteria"]["geodesic"]["price"]
    assert list(get_line_data(draw_plot(report.plot_costs, record))) == [
        "k = 8",
        "k = 12",
        "selected: d = 2",
    ]
    ax = draw_plot(report.plot_heat_map, record)
    assert ax.collections[0].get_array().count() == len(iris.table) + 1
    assert ax.get_yticklabels()[-1].get_text() == "20, 0.01"
    assert ax.lines[0].get_xydata().tolist() == [[1.5, 4.5]]


def test_plots_accept_single_candidate_without_hyperparameters():
    result = lemdim.select_dimension(X[50:], Y[50:], method="pca", n_components=1, n_jobs=1)
    assert draw_plot(report.plot_heat_map, result).collections[0].get_array().shape == (1, 1)
    assert "selected: d = 1" in get_legend_labels(draw_plot(report.plot_residual_variance, result))
    assert "all features" in get_legend_labels(draw_plot(report.plot_accuracy, result))
    assert draw_plot(report.plot_embedding, result).get_ylabel() == "Row"


def test_plot_accuracy_marks_every_score(iris):
    lines = get_line_data(draw_plot(report.plot_accuracy, iris))
    for name, score in iris.accuracy.scores.items():
        assert name in ("best cell", iris.goal) or lines[LEGEND_LABELS.get(name, name)][0] == [
            score.n_components or 0,
            score.mean,
        ]


def test_plot_estimators_accepts_estimate():
    estimate = lemdim.estimate_dimension(X)
    values = [line.get_xdata()[0] for line in draw_plot(report.plot_estimators, estimate).lines]
    assert values[:6] == list(estimate.to_dict()["estimates"].values())


def test_plot_scales_matches_by_scale(iris):
    lines = get_line_data(draw_plot(report.plot_scales, iris))
    assert lines["as given"] == iris.estimate.by_scale[["n_neighbors", "dimension"]].values.tolist()


def test_plot_votes_matches_votes(iris):
    bars = draw_plot(report.plot_votes, iris).patches
    assert {round(bar.get_center()[0]): bar.get_height() for bar in bars} == iris.votes


def test_plots_draw_user_text_literally(iris):
    names = draw_plot(report.plot_feature_costs, iris).get_yticklabels()
    assert {name.get_text() for name in names} == set(SPECIAL_NAMES)
    assert not any(name.get_parse_math() for name in names)
    labels = pd.Series(SPECIAL_NAMES * 25, name="$\\no$")
    assert get_legend_labels(draw_plot(report.plot_embedding, iris, labels=labels)) == sorted(
        SPECIAL_NAMES
    )


def test_plot_feature_costs_draws_only_largest_terms():
    record = {"feature_costs": [{"feature": f"x{i}", "cost": i} for i in range(20_000)]}
    ax = draw_plot(report.plot_feature_costs, record)
    assert [bar.get_width() for bar in ax.patches] == list(range(19_999, 19_984, -1))
    assert "15 largest of 20,000" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("labels", "last_entry", "has_colorbar"),
    [
        ([f"class {i % 100}" for i in range(200)], "80 others", False),
        ([10, 9, None, 10] * 50, "no label", False),
        ([10.0, 9.0] * 100, "10", False),
        (list(range(20)) * 10, "19", False),
        ([np.nan, *np.arange(199) % 15 / 4], "no label", True),
        ([np.nan, *range(199)], "no label", True),
    ],
)
def test_plot_embedding_draws_every_row_for_any_labels(labels, last_entry, has_colorbar):
    ax = draw_plot(report.plot_embedding, np.arange(400).reshape(200, 2), labels=labels)
    assert sum(len(collection.get_offsets()) for collection in ax.collections) == 200
    assert get_legend_labels(ax)[-1] == last_entry
    assert len(ax.figure.axes) == 1 + has_colorbar


def test_plot_embedding_gives_twenty_classes_distinct_markers():
    ax = draw_plot(report.plot_embedding, np.arange(80).reshape(40, 2), labels=np.arange(40) % 20)
    markers = {
        (d.get_paths()[0].vertices.tobytes(), len(d.get_facecolor())) for d in ax.collections
    }
    assert len(markers) == 20


@pytest.mark.parametrize("layout", ["constrained", None])
@pytest.mark.parametrize(
    "name",
    ["selection", "costs", "residual_variance", "accuracy", "estimators", "scales", "embedding"],
)
def test_legend_fits_column_width_without_overlap(iris, name, layout):
    figure = Figure((3.4, 3), layout=layout)
    ax = getattr(report, f"plot_{name}")(iris, figure.add_subplot())
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert box.y1 <= ax.xaxis.label.get_window_extent().y0
    assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())


def test_plot_embedding_subsamples_large_input():
    ax = draw_plot(report.plot_embedding, np.zeros((1_000_000, 2)))
    assert len(ax.collections[0].get_offsets()) == 10_000


def test_plots_name_remedy_for_missing_results():
    result = lemdim.select_dimension(X, method="pca", cross_check=False, n_jobs=1)
    remedies = {
        report.plot_accuracy: "labels",
        report.plot_estimators: "cross_check",
        report.plot_feature_costs: "compare=True",
        report.plot_votes: "n_repeats",
    }
    for plot, remedy in remedies.items():
        with pytest.raises(lemdim.InputError, match=remedy):
            plot(result)


def test_plot_overview_closes_when_notebook_displays_it(iris, monkeypatch):
    figure = iris.plot()
    assert [ax.get_ylabel().splitlines()[0] for ax in figure.axes] == ["Validation error", "Cost"]
    figure._repr_mimebundle_()
    assert pyplot.fignum_exists(figure.number)
    monkeypatch.setattr("matplotlib.get_backend", lambda: "inline")
    figure._repr_mimebundle_()
    assert not pyplot.fignum_exists(figure.number)
