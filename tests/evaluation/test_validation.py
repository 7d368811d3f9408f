"""Selection by validation error, and continuous targets."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import lemdim
from lemdim.core.hyperparameters import Hyperparameters
from lemdim.evaluation.linear_models import score_ridge, standardize_columns
from lemdim.evaluation.splitting import StratifiedGroupSplitter, TrainTestSplit
from lemdim.evaluation.validation import ValidationErrorCriterion

rng = np.random.default_rng(0)
SHEET = rng.uniform(-1, 1, (400, 2))
CURVED = np.sin(SHEET @ rng.normal(size=(2, 20)) + rng.uniform(0, 6, 20))


def test_accuracy_criterion_selects_smallest_predictive_dimension():
    result = lemdim.select_dimension(CURVED, SHEET[:, 0] > 0, criterion="accuracy")
    assert result.n_components <= 3
    assert result.accuracy.scores["chosen"].mean > 0.93
    assert (result.goal, result.answers["shape"].n_components) == ("accuracy", 2)
    assert (
        lemdim.report.plot_costs(result, Figure().add_subplot()).get_ylabel() == "Validation error"
    )


def test_nested_score_is_not_optimistically_biased():
    nested_scores = []
    selection_scores = []
    for seed in range(6):
        generator = np.random.default_rng(seed)
        noise = generator.normal(size=(90, 12))
        random_labels = generator.permutation(90) % 2
        result = lemdim.select_dimension(
            noise, random_labels, criterion="accuracy", n_neighbors=[5, 12], cross_check=False
        )
        nested_scores.append(result.accuracy.scores["chosen"].mean)
        selection_scores.append(1 - result.table["cost"].min())
    assert np.mean(nested_scores) < 0.55 < 0.58 < np.mean(selection_scores)


def test_accuracy_criterion_works_in_pipeline():
    X, y = load_digits(return_X_y=True)
    selector = lemdim.DimensionSelector(criterion="accuracy", n_neighbors=[7, 12])
    assert make_pipeline(selector, LinearSVC()).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.8
    assert 5 < selector.n_components_ < 40


@pytest.mark.parametrize(("y", "message"), [(None, "needs labels"), (np.zeros(400), "one class")])
def test_accuracy_criterion_requires_usable_labels(y, message):
    with pytest.raises(lemdim.InputError, match=message):
        lemdim.DimensionSelector(criterion="accuracy").fit(CURVED, y)


def test_integer_target_is_scored_by_r2():
    X, y = load_diabetes(return_X_y=True)
    result = lemdim.select_dimension(
        X, y.astype(int), criterion="accuracy", n_neighbors=40, n_repeats=1
    )
    assert result.accuracy.measure == "r2"
    assert result.accuracy.scores["no reduction"].mean == pytest.approx(0.48, abs=0.04)
    assert result.accuracy.scores["chosen"].mean > 0.4
    assert "Ridge regression R²" in result.summary()


def test_ridge_score_matches_scikit_learn():
    X, y = load_diabetes(return_X_y=True)
    model = make_pipeline(StandardScaler(), Ridge())
    expected = [model.fit(X[:300, :d], y[:300]).score(X[300:, :d], y[300:]) for d in (1, 4, 10)]
    split = TrainTestSplit(np.arange(300), np.arange(300, 442))
    actual = [score_ridge(standardize_columns(X[:, :d], split.train), y, split) for d in (1, 4, 10)]
    np.testing.assert_allclose(actual, expected)


def test_splits_test_each_row_once_and_stratify():
    classes = rng.integers(5, size=200)
    splits = StratifiedGroupSplitter(np.arange(200), classes).make_splits(np.arange(200), 3, seed=0)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    assert np.ptp([np.bincount(classes[split.test]) for split in splits], axis=0).max() <= 2


@pytest.mark.parametrize(
    ("errors", "expected_index"),
    [([0.101, 0.1, 0.1], 0), ([0.11, 0.1, 0.095], 1), ([0.11, 0.1, 0.08], 2)],
)
def test_validation_rule_prefers_small_dimension_and_default_reg(errors, expected_index):
    candidates = [
        Hyperparameters(64, 0.01, 4),
        Hyperparameters(64, 0.01, 24),
        Hyperparameters(64, 1e-5, 8),
    ]
    table = pd.DataFrame({"candidate": candidates, "validation_error": errors})
    actual, _ = ValidationErrorCriterion(None, None).select_candidate(table, None)
    assert actual == candidates[expected_index]
