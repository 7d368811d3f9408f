import numpy as np
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.datasets import load_digits, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

from lemdim.evaluation.linear_models import score_linear_svm, score_svm_path, standardize_columns
from lemdim.evaluation.splitting import TrainTestSplit
from lemdim.evaluation.svm import fit_svm_newton

SPLIT = TrainTestSplit(np.arange(400), np.arange(400, 600))


def make_classes(n_classes, n_features=8):
    return make_classification(
        600, n_features, n_informative=6, n_classes=n_classes, random_state=n_classes
    )


def score_all_columns(X, y):
    scaled = (
        MaxAbsScaler().fit(X[SPLIT.train]).transform(X)
        if issparse(X)
        else standardize_columns(X, SPLIT.train)
    )
    return score_svm_path(scaled, y, SPLIT, [1.0]).item()


def compute_reference_accuracy(X, y, scaler=StandardScaler):
    model = make_pipeline(scaler(), LinearSVC(dual=False, tol=1e-8))
    return model.fit(X[SPLIT.train], y[SPLIT.train]).score(X[SPLIT.test], y[SPLIT.test])


@pytest.mark.parametrize("start", [0.0, 30.0])
def test_newton_weights_match_scikit_learn_from_any_start(start):
    X, y = make_classes(4)
    model = LinearSVC(dual=False, tol=1e-10).fit(X, y)
    signs = np.where(y == np.arange(4)[:, None], 1.0, -1.0)
    weights = np.full((4, 9), start)
    fit_svm_newton(np.column_stack([X, np.ones(600)]), signs, weights, 1e-4)
    np.testing.assert_allclose(weights, np.column_stack([model.coef_, model.intercept_]), atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_svm_scores_match_linear_svc_at_each_dimension(n_classes):
    X, y = make_classes(n_classes)
    expected = [compute_reference_accuracy(X[:, :d], y) for d in (1, 2, 5, 8)]
    scaled = [standardize_columns(X[:, :d], SPLIT.train) for d in (1, 2, 5, 8)]
    np.testing.assert_allclose(score_linear_svm(scaled, y, SPLIT, False), expected, atol=0.006)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_svm_scores_do_not_depend_on_units(unit):
    X, y = (array[:600] for array in load_digits(return_X_y=True))
    expected = compute_reference_accuracy(X, y)
    assert score_all_columns(X * unit, y) == pytest.approx(expected, abs=0.006)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sparse", [False, True])
def test_lbfgs_scores_match_linear_svc(sparse):
    X, y = make_classes(3, n_features=150)
    X += y[:, None] * 0.1
    accuracy = score_all_columns(csr_array(X) if sparse else X, y)
    assert accuracy == pytest.approx(
        compute_reference_accuracy(X, y, MaxAbsScaler if sparse else StandardScaler), abs=0.02
    )


@pytest.mark.parametrize("n_features", [8, 150])
def test_svm_path_matches_linear_svc_at_each_c(n_features):
    X, y = make_classes(3, n_features)
    X = standardize_columns(X, SPLIT.train)
    c_values = [1e-4, 1e-3, 1e-2, 1e-1]
    models = [LinearSVC(C=c, dual=False).fit(X[SPLIT.train], y[SPLIT.train]) for c in c_values]
    expected = [model.score(X[SPLIT.test], y[SPLIT.test]) for model in models]
    np.testing.assert_allclose(score_svm_path(X, y, SPLIT, c_values), expected, atol=0.011)
