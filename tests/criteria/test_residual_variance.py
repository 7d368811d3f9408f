"""The residual variance criterion."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr
from sklearn.datasets import make_swiss_roll

import lemdim


def test_residual_variance_is_one_minus_squared_correlation():
    X = np.random.default_rng(0).normal(size=(150, 5))
    result = lemdim.select_dimension(
        X, n_neighbors=10, n_components=3, reg=1e-3, criterion="residual-variance"
    )
    expected = 1 - pearsonr(pdist(X), pdist(result.embedding)).statistic ** 2
    assert result.table.cost.item() == pytest.approx(expected)


def test_elbow_finds_dimension_of_linear_subspace():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) @ np.linalg.qr(rng.normal(size=(15, 4)))[0].T
    assert lemdim.select_dimension(X, criterion="residual-variance").n_components == 4


def test_residual_variance_of_unrolled_swiss_roll_is_low_only_in_geodesic_form():
    X = make_swiss_roll(800, random_state=0)[0]
    [row] = lemdim.select_dimension(
        X, method="isomap", n_neighbors=7, n_components=2
    ).table.itertuples()
    assert row.geodesic_residual_variance < 0.02
    assert row.residual_variance > 0.5
