"""The keys of the JSON results are a released format: they may be added, but never changed."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import lemdim

STORED = Path(__file__).parent / "stored" / "format_2"
WINE = lemdim.datasets.load("wine")
# Keys added since the fixtures were stored.
ADDED_KEYS = {
    "selection": {
        "accuracy.warnings",
        "accuracy.rmse",
        "detail_criterion",
        "detail_criterion.column",
        "detail_criterion.label",
        "detail_criterion.price",
        "settings.drop",
        "table.reconstruction_error",
        "table.validation_error",
    },
    "estimate": set(),
    "methods": {"n_splits", "methods.score_std"},
}


def list_keys(value, path=""):
    """Return the dotted path of every key. Those within `votes` and `bounds` are data."""
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, path)}
    if not isinstance(value, dict) or path.endswith(("votes.", "bounds.")):
        return set()
    nested = (list_keys(item, f"{path}{key}.") for key, item in value.items())
    return {path + key for key in value}.union(*nested)


def build_selection_record():
    return lemdim.select_dimension(
        pd.read_csv(STORED / "table.csv"),
        WINE.labels,
        categories=["soil", "batch", "oak"],
        standardise=True,
        n_neighbors=[8, 12],
        n_components=[2, 3, 4],
        compare=True,
        n_repeats=2,
        split_by=np.arange(178) // 2,
    ).record


def build_estimate_record():
    rng = np.random.default_rng(0)
    replicates = np.repeat(rng.normal(size=(60, 20)), 4, axis=0) + 0.1 * rng.normal(size=(240, 20))
    return lemdim.estimate_dimension(replicates).to_dict()


def build_methods_record():
    options = {"standardise": True, "n_neighbors": 12, "n_components": 2}
    return lemdim.compare_methods(WINE.data, WINE.labels, **options).record


@pytest.mark.parametrize(
    ("name", "build_record"),
    [
        ("selection", build_selection_record),
        ("estimate", build_estimate_record),
        ("methods", build_methods_record),
    ],
)
def test_record_has_exactly_the_stored_keys(name, build_record):
    record = build_record()
    stored = json.loads((STORED / f"{name}.json").read_text())
    assert list_keys(record) == list_keys(stored) | ADDED_KEYS[name]
    assert json.loads(json.dumps(record, allow_nan=False)) == record


@pytest.mark.parametrize(
    "plot",
    [
        "plot_accuracy",
        "plot_costs",
        "plot_estimators",
        "plot_feature_costs",
        "plot_heat_map",
        "plot_residual_variance",
        "plot_scales",
        "plot_selection",
        "plot_votes",
    ],
)
def test_stored_selection_can_be_plotted(plot):
    ax = getattr(lemdim.report, plot)(json.loads((STORED / "selection.json").read_text()))
    assert ax.has_data()
    plt.close(ax.figure)
