"""The published criterion, against reference values and the public building blocks."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

import lemdim

EXPECTED_COSTS = """
175.4171 128.1230 117.4930 111.8255 107.8126 109.0272 107.4383 109.3629 111.0024 112.1870 113.4689
172.1116 139.6426 123.3534 117.6893 119.7019 122.8576 123.6076 123.7235 124.9569 126.6867 129.1847
"""


def test_per_feature_matches_reference_costs_on_wine():
    result = lemdim.select_dimension(
        load_wine().data[:15],
        n_neighbors=[4, 5],
        n_components=range(1, 12),
        reg=1e-3,
        criterion="per-feature",
    )
    expected = np.array(EXPECTED_COSTS.split(), float)
    np.testing.assert_allclose(result.table.cost, expected, atol=1e-4)
    assert (result.n_neighbors, result.n_components) == (4, 7)


def test_per_feature_is_exact_on_constant_repeated_and_sparse_columns():
    X = load_digits().data[:60]
    X = np.c_[X, X[:, 10] + 3, np.random.default_rng(0).uniform(size=60)]
    result = lemdim.select_dimension(
        X, n_neighbors=6, n_components=3, reg=1e-3, criterion="per-feature"
    )
    target = lemdim.embedding_geodesics(X, result.embedding / np.sqrt(60), 6)
    terms = [lemdim.log_euclidean_distance(D, target) for D in lemdim.feature_geodesics(X, 6)]
    np.testing.assert_allclose(result.feature_costs, terms, rtol=1e-7)
    assert result.table.cost.item() == pytest.approx(sum(terms))


def test_per_feature_samples_wide_data_when_only_compared():
    X = load_digits().data[:80]
    grid = {"n_neighbors": 8, "n_components": 3, "reg": 1e-3}
    sampled = lemdim.select_dimension(X, compare=True, **grid)
    exact = lemdim.select_dimension(X, criterion="per-feature", **grid)
    assert sampled.features_sampled
    assert "sample of 32 features" in sampled.summary()
    np.testing.assert_allclose(
        sampled.feature_costs, exact.feature_costs[sampled.feature_costs.index]
    )
    assert sampled.table.per_feature.item() == pytest.approx(exact.table.cost.item(), rel=0.1)
