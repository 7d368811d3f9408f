"""The tuned baselines, against scikit-learn's models."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

import lemdim
from lemdim.evaluation.baselines import _score_pls_path
from lemdim.evaluation.linear_models import score_ridge_path
from lemdim.evaluation.splitting import TrainTestSplit

RNG = np.random.default_rng(0)
LATENT = RNG.normal(size=(150, 4))
X = LATENT @ RNG.normal(size=(4, 120)) + 3 * RNG.normal(size=(150, 120))
TARGET = 50 + 10 * LATENT[:, 0] + 3 * RNG.normal(size=150)
SPLIT = TrainTestSplit(np.arange(100), np.arange(100, 150))


def score_model(model):
    return model.fit(X[:100], TARGET[:100]).score(X[100:], TARGET[100:])


def compute_accuracy(y, **options):
    grid = {"n_neighbors": 20, "reg": 0.03, "n_components": 1}
    return lemdim.select_dimension(X, y, cross_check=False, **grid, **options).accuracy


def test_pls_path_matches_scikit_learn():
    expected = [score_model(PLSRegression(count, scale=False)) for count in range(1, 9)]
    np.testing.assert_allclose(_score_pls_path(X, TARGET, SPLIT, 8), expected, atol=1e-8)


def test_pls_path_is_constant_beyond_the_rank():
    scores = _score_pls_path(np.tile(LATENT[:, :2], 3), TARGET, SPLIT, 6)
    np.testing.assert_allclose(scores[1:], scores[1])


def test_ridge_path_matches_scikit_learn():
    alphas = [1e3, 1.0, 1e-2]
    expected = [score_model(Ridge(alpha)) for alpha in alphas]
    np.testing.assert_allclose(score_ridge_path(X, TARGET, SPLIT, alphas), expected)


def test_unreduced_model_is_tuned_except_under_paper_protocol():
    tuned = compute_accuracy(TARGET).scores["no reduction"]
    fixed = compute_accuracy(TARGET, protocol="paper").scores["no reduction"]
    assert tuned.mean > fixed.mean + 0.1


def test_pca_baseline_selects_its_own_dimension():
    scores = compute_accuracy(TARGET).scores
    assert scores["PCA"].n_components > scores["chosen"].n_components
    assert scores["PCA"].mean > 0.7


def test_rmse_is_in_the_units_of_the_target():
    accuracy = compute_accuracy(TARGET)
    for name in "chosen", "PCA", "PLS", "no reduction":
        expected = TARGET.std() * np.sqrt(1 - accuracy.scores[name].mean)
        assert accuracy.rmse[name] == pytest.approx(expected, rel=0.05)


def test_classes_have_no_rmse_and_no_pls():
    accuracy = compute_accuracy(TARGET > 50)
    assert accuracy.rmse == {}
    assert "PLS" not in accuracy.scores
