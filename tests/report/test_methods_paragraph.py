"""The paragraph that `Selection.methods` renders."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_s_curve

import lemdim

X, POSITION = make_s_curve(300, random_state=0)


@pytest.fixture(scope="module")
def result():
    return lemdim.select_dimension(np.vstack([X, X[:2], [[0, 0, 900]]]), n_jobs=1, random_state=4)


def test_methods_reports_hyperparameters_and_excluded_samples(result):
    paragraph = result.methods(standardised=True)
    hyperparameters = (
        f"d = {result.n_components}, k = {result.n_neighbors}, regularization = {result.reg:g}"
    )
    for phrase in [
        "303 samples of 3 standardized",
        "seed 4",
        "merged 2",
        "1 outlier",
        hyperparameters,
    ]:
        assert phrase in paragraph
    assert result.to_html().partition("For a methods section")[2].count("<li>") == 6


@pytest.mark.parametrize("columns", [X * [1, 100, 1e4], np.vstack([X, X[:1]]) * [1, 100, 1e4]])
@pytest.mark.parametrize("standardise", [True, "auto"])
def test_methods_and_code_include_standardization(columns, standardise):
    options = {"n_neighbors": 10, "n_components": 2, "reg": 1e-3, "cross_check": False}
    result = lemdim.select_dimension(columns, standardise=standardise, **options)
    assert "3 standardized features" in result.methods()
    namespace = {}
    exec(result.to_code(), namespace)
    actual = namespace["model"].fit_transform(columns)
    np.testing.assert_allclose(abs(actual), abs(result.embedding), atol=1e-4)


def test_methods_omits_steps_that_did_not_run():
    options = {"n_neighbors": 9, "n_components": 2, "reg": 1e-3, "cross_check": False, "n_jobs": 1}
    paragraph = lemdim.select_dimension(
        cdist(X, X), POSITION, metric="precomputed", **options
    ).methods()
    assert all(phrase in paragraph for phrase in ["their distances", "fixed in advance", "R²"])
    assert "Arsigny" not in paragraph
