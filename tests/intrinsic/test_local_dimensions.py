"""Per-sample estimates of the intrinsic dimension."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lemdim


def make_line_and_cube(noise=0.0):
    """Return 300 samples of a line segment, then 900 of the cube to which it is attached."""
    rng = np.random.default_rng(0)
    line = [1, 0.5, 0.5] + rng.random((300, 1)) * [3, 0, 0]
    X = np.pad(np.vstack([line, rng.random((900, 3))]), ((0, 0), (0, 17)))
    return X + noise * rng.normal(size=X.shape)


@pytest.mark.parametrize("noise", [0, 0.005])
def test_local_dimensions_separate_line_from_cube(noise):
    dimensions = lemdim.estimate_dimension(make_line_and_cube(noise)).local_dimensions
    assert np.mean(dimensions[:300].round() == 1) > 0.9
    assert np.mean(dimensions[300:] > 2) > 0.95
    assert round(np.median(dimensions[300:])) == 3


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_local_dimensions_extend_to_duplicates_and_unfitted_rows(metric):
    X = make_line_and_cube()
    X = np.vstack([X, X[:50], 500 * np.eye(20)[:1]])
    data = X if metric == "euclidean" else cdist(X, X)
    result = lemdim.estimate_dimension(data, metric=metric, max_samples=600)
    assert "local_dimensions" not in vars(result) | result.to_dict()
    dimensions = result.local_dimensions
    np.testing.assert_array_equal(dimensions[1200:1250], dimensions[:50])
    assert dimensions[-1] == dimensions[X[:300, 0].argmax()]
    assert np.mean(dimensions[:300] < 1.5) > 0.8
    assert np.mean(dimensions[300:1200] > 2) > 0.9


def test_local_dimensions_accept_three_rows():
    assert lemdim.estimate_dimension(np.eye(3)[:, :2]).local_dimensions.tolist() == [2, 2, 2]


def make_noisy_plane(noise_stds):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(300, 2)) @ rng.normal(size=(2, len(noise_stds)))
    return signal + noise_stds * rng.normal(size=signal.shape)


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (make_noisy_plane(np.full(40, 0.5)), 2),
        (make_noisy_plane(np.linspace(0.2, 0.6, 40)), 2),
        (lemdim.datasets.make_manifold("SR3", 300), 2),
        (lemdim.datasets.make_manifold("M2", 500), 4),
        (make_line_and_cube(0.005)[300:], 3),
    ],
)
def test_estimate_local_dimensions_matches_attribute(X, expected):
    dimensions = lemdim.estimate_local_dimensions(X, max_samples=500)
    estimate = lemdim.estimate_dimension(X, max_samples=500)
    np.testing.assert_allclose(dimensions, estimate.local_dimensions)
    assert round(np.median(dimensions)) == expected


def test_estimate_local_dimensions_skips_global_estimators(monkeypatch):
    monkeypatch.delattr("lemdim.api.local_estimation.estimate_intrinsic_dimension")
    assert lemdim.estimate_local_dimensions(make_noisy_plane(np.full(40, 0.5))).shape == (300,)


def test_local_dimensions_keep_variation_within_clusters():
    X = np.random.default_rng(0).normal(size=(400, 10))
    X[200:] += 30
    assert np.median(lemdim.estimate_local_dimensions(X)) > 6
