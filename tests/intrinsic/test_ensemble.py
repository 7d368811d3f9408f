"""`run_estimators` on manifolds of known dimension and on degenerate data."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group, special_ortho_group

from lemdim.core.parallel import use_thread_pool
from lemdim.datasets.manifolds import MANIFOLDS, make_manifold
from lemdim.geometry import points as geometry
from lemdim.intrinsic import run_estimators


def rotate_randomly(X, n_columns=25):
    """Embed X isometrically in `n_columns`, so that the feature count does not cap estimates."""
    return X @ ortho_group.rvs(n_columns, random_state=0)[: X.shape[1]]


def sample_gaussian(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def list_estimates(result):
    return [*result.estimates.values(), result.consensus, *result.interval]


@pytest.mark.parametrize("name", MANIFOLDS)
def test_consensus_matches_thesis_manifolds(name):
    result = run_estimators(make_manifold(name))
    expected = MANIFOLDS[name].dimension
    assert result.consensus == pytest.approx(expected, abs=1 if name == "M2" else 0.5)


def test_consensus_is_accurate_on_uncalibrated_distributions():
    rng = np.random.default_rng(0)
    datasets = [(3, special_ortho_group.rvs(3, 600, rng).reshape(600, 9))]
    for d in range(1, 21):
        datasets += [(d, rng.dirichlet(np.ones(d + 1), 600)), (d, rng.laplace(size=(600, d)))]
    results = [(d, run_estimators(rotate_randomly(X))) for d, X in datasets]
    assert np.mean([(result.consensus - d) ** 2 for d, result in results]) < 0.5
    assert np.mean([result.interval[0] <= d <= result.interval[1] for d, result in results]) > 0.8
    assert np.mean([np.ptp(result.interval) / d for d, result in results]) < 0.3


@pytest.mark.parametrize("sides", [(300,), (20, 20), (40, 12), (8, 8, 8), (5,) * 4, (2,) * 9])
def test_consensus_matches_grid_dimension(sides):
    grid = np.indices(sides).reshape(len(sides), -1).T
    for X in (np.pad(grid, ((0, 0), (0, 10))), rotate_randomly(grid)):
        result = run_estimators(X)
        assert round(result.consensus) == len(sides)
        assert max(result.estimates.values()) <= X.shape[1]


def test_consensus_ignores_cluster_separation():
    X = rotate_randomly(sample_gaussian(400, 3))
    assert round(run_estimators(np.vstack([X, X + 1000])).consensus) == 3


def test_consensus_is_exact_for_one_feature():
    result = run_estimators(sample_gaussian(200, 1))
    assert (result.consensus, result.interval, result.bounds) == (1, (1, 1), {})


def test_interval_widens_for_small_samples():
    small_sample_interval, large_sample_interval = (
        run_estimators(rotate_randomly(sample_gaussian(n, 8))).interval for n in (12, 1000)
    )
    assert small_sample_interval[0] <= 8 <= small_sample_interval[1]
    assert np.ptp(small_sample_interval) > 2 * np.ptp(large_sample_interval)


def test_estimates_are_capped_at_feature_count():
    result = run_estimators(sample_gaussian(400, 30))
    assert result.consensus == pytest.approx(30, abs=2)
    capped_names = [name for name, value in result.estimates.items() if value == 30]
    assert capped_names
    assert result.bounds == dict.fromkeys(capped_names, "upper")


def test_consensus_is_lower_bound_above_calibrated_range():
    result = run_estimators(sample_gaussian(1000, 100))
    assert (result.consensus, result.consensus_is_bound) == (64, True)
    assert result.interval[1] == 100
    assert result.bounds["levina_bickel"] == result.bounds["mst_degree"] == "lower"


@pytest.mark.parametrize("published", [False, True])
def test_run_estimators_agrees_on_distances_and_coordinates(published):
    X = make_manifold("M2", 300)
    distances = geometry.DistanceMatrixPoints(cdist(X, X))
    result = run_estimators(distances, published=published, n_features=X.shape[1])
    assert list_estimates(result) == pytest.approx(
        list_estimates(run_estimators(X, published=published)), rel=1e-4
    )


def test_run_estimators_reuses_one_neighbor_search(monkeypatch):
    searches = []
    search = geometry.find_nearest_rows
    monkeypatch.setattr(
        geometry, "find_nearest_rows", lambda *args: searches.append(args) or search(*args)
    )
    run_estimators(make_manifold("S3", 2000))
    assert sum(len(queries) for _, queries, _ in searches) < 2300  # Includes the subsample.


def test_run_estimators_subsamples_independently_of_thread_count():
    X = rotate_randomly(make_manifold("S3", 8000))
    with use_thread_pool(2):
        result = run_estimators(X)
    assert result == run_estimators(X)
    assert [round(value) for value in list_estimates(result)] == [3] * 9


@hypothesis.settings(max_examples=20, derandomize=True, deadline=None)
@hypothesis.given(st.integers(20, 200), st.integers(1, 10), st.integers(-30, 30))
def test_run_estimators_is_invariant_to_similarity_transforms(n, d, exponent):
    X = np.pad(sample_gaussian(n, d, seed=n), ((0, 0), (0, 25 - d)))
    transformed = (rotate_randomly(X) + 5) * 10.0**exponent
    assert list_estimates(run_estimators(transformed)) == pytest.approx(
        list_estimates(run_estimators(X)), rel=1e-3
    )


@hypothesis.settings(max_examples=80, derandomize=True, deadline=None)
@hypothesis.given(st.integers(0, 60), st.integers(3, 12), st.sampled_from([1, 2, 3, 1000]))
def test_run_estimators_is_finite_on_small_tied_samples(n, n_columns, n_levels):
    draws = np.random.default_rng(n).integers(0, n_levels, (n, n_columns))
    result = run_estimators(np.vstack([np.eye(n_columns), draws]))
    assert all(0 < value <= n_columns for value in list_estimates(result))
    assert 1 <= result.interval[0] <= result.consensus <= result.interval[1]


def test_consensus_recovers_surface_under_dominant_noise():
    rng = np.random.default_rng(3)
    rates = np.exp(np.sin(rng.uniform(-1, 1, (600, 2)) @ rng.normal(size=(2, 250))))
    result = run_estimators(np.log1p(rng.poisson(rates)))
    assert result.noise_share > 0.6
    assert 1.5 < result.consensus < 4
