"""The calibrated estimate on leading principal components, and on data of full rank."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

import lemdim
from lemdim.intrinsic import run_estimators


def compute_noisy_scores(latent, amplitude):
    """Return 50 principal components of 300 linear features of `latent`, in unit noise."""
    rng = np.random.default_rng(1)
    signal = amplitude * latent @ rng.normal(size=(latent.shape[1], 300))
    return PCA(50, svd_solver="full").fit_transform(signal + rng.normal(size=signal.shape))


def sample_gaussian(n, d):
    return np.random.default_rng(0).normal(size=(n, d))


@pytest.mark.parametrize(
    ("d", "n", "amplitude"), [(1, 300, 0.3), (3, 800, 0.15), (6, 400, 0.5), (7, 800, 0.25)]
)
def test_consensus_is_independent_of_component_count(d, n, amplitude):
    scores = compute_noisy_scores(sample_gaussian(n, d), amplitude)
    for n_components in (10, 30, 50):
        result = lemdim.estimate_dimension(scores[:, :n_components])
        assert round(result.consensus) == d
        assert result.interval[0] <= d <= result.interval[1]
        assert not result.consensus_is_bound


def test_consensus_recovers_curve_from_leading_components():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (600, 1)) * [1, 2]
    scores = compute_noisy_scores(np.hstack([np.cos(angles), np.sin(angles)]), 0.4)
    assert [round(run_estimators(scores[:, :count]).consensus) for count in (10, 50)] == [1, 1]


def test_consensus_holds_on_subsample_of_leading_components():
    scores = compute_noisy_scores(sample_gaussian(4000, 3), 0.25)
    assert round(lemdim.estimate_dimension(scores, max_samples=500).consensus) == 3


def test_consensus_is_bound_if_every_component_is_signal():
    scores = compute_noisy_scores(sample_gaussian(500, 15), 0.5)
    result = lemdim.estimate_dimension(scores[:, :10])
    assert (round(result.consensus), result.consensus_is_bound) == (10, True)
    assert "or more" in result.summary()


def test_consensus_is_not_bound_below_feature_count():
    assert not run_estimators(lemdim.datasets.make_manifold("S9", 500)).consensus_is_bound


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("n_features", [10, 30])
@pytest.mark.parametrize("max_scale", [1, 3])
def test_consensus_keeps_full_rank(distribution, n_features, max_scale):
    X = getattr(np.random.default_rng(0), distribution)(size=(500, n_features))
    scores = PCA().fit_transform(X * np.linspace(1, max_scale, n_features))
    assert run_estimators(scores).consensus > 0.8 * n_features


def test_consensus_keeps_short_sides_of_box():
    X = np.random.default_rng(0).random((500, 10)) * np.repeat([3, 1], [2, 8])
    assert run_estimators(X).consensus > 8
