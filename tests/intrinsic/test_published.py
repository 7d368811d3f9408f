"""The thesis's forms against its tables and against fixed reference values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from lemdim import intrinsic
from lemdim.datasets.manifolds import make_manifold

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "data" / "published"


def load_thesis_table(table):
    return pd.read_csv(PUBLISHED_DIRECTORY / f"thesis_table_{table}.csv", index_col=0)


def compute_statistics(X):
    estimates = intrinsic.run_estimators(X, published=True).estimates
    return [
        *(estimates[name] for name in ("levina_bickel", "farahmand", "sricharan")),
        intrinsic.reach_statistic(X),
        intrinsic.degree_statistic(X),
        intrinsic.diameter_statistic(X),
    ]


def test_published_forms_match_exact_test_vector():
    modulus = 2**31 - 1
    X = np.reshape([pow(16807, step, modulus) / modulus for step in range(1, 301)], (100, 3))
    expected = [2.8574829937, 2.7169757901, 2.6738021198, 9.83, 4.66, 7.73]
    assert compute_statistics(X) == pytest.approx(expected, abs=1e-10)


def test_published_forms_match_wine_reference_values():
    X = scale(load_wine().data)
    expected = [6.6705, 9.1283, 5.8026, 11.8596, 5.3708, 8.3146]
    assert compute_statistics(X) == pytest.approx(expected, abs=1e-4)
    assert intrinsic.farahmand(X).dimension == pytest.approx(6.4543, abs=1e-4)
    for published, dimensions in [(True, [4, 11, 10]), (False, [6, 11, 8])]:
        estimates = list(intrinsic.run_estimators(X, published=published).estimates.values())
        assert estimates[3:] == pytest.approx(dimensions, abs=1)


@pytest.mark.parametrize("name", ["S3", "S8", "SR1", "T", "P5"])
def test_published_forms_match_thesis_means(name):
    tables = ["5_2_knn_estimators", "5_5_reach_degree", "5_7_diameter"]
    expected = pd.concat([load_thesis_table(table).loc[name] for table in tables]).filter(
        like="_mean"
    )
    means = pd.DataFrame(
        intrinsic.run_estimators(make_manifold(name, 1000, seed), published=True).estimates
        for seed in range(25)
    ).mean()
    errors = np.abs(means.to_numpy() - expected.to_numpy())
    np.testing.assert_array_less(errors, [0.1, 0.1, 0.2, 0.35, 0.45, 0.45])


def test_shipped_calibration_matches_table_5_4():
    table = load_thesis_table("5_4_calibration")
    reach = intrinsic.load_calibration("reach", 5000).interpolate_dimensions(table.index)
    np.testing.assert_allclose(reach.means, table["reach_mean"], atol=0.03)
    # The printed rows 2 to 8 hold dimensions 1 to 7.
    degree = intrinsic.load_calibration("degree", 5000).interpolate_dimensions(
        [*range(1, 8), *range(9, 13)]
    )
    np.testing.assert_allclose(degree.means, table["degree_mean"], atol=0.02)


@pytest.mark.parametrize("n", [100, 700, 5000])
def test_shipped_calibration_matches_table_5_6(n):
    lines = load_thesis_table("5_6_diameter_lines")
    expected = np.exp(lines["alpha0"] + lines["alpha1"] * np.log(n) / 2)
    diameters = intrinsic.load_calibration("diameter", n).interpolate_dimensions(lines.index)
    np.testing.assert_allclose(diameters.means, expected, rtol=0.03)


@pytest.mark.parametrize(("d", "limit", "bound"), [(1, 2, "upper"), (30, 12, "lower")])
def test_published_forms_flag_out_of_range_dimensions(d, limit, bound):
    result = intrinsic.run_estimators(np.random.default_rng(0).random((1000, d)), published=True)
    for name in ("reach", "mst_degree", "mst_diameter"):
        assert (result.estimates[name], result.bounds[name]) == (limit, bound)
