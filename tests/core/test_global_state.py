"""Selection under the global settings of joblib, NumPy and scikit-learn."""

import joblib
import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.datasets import make_s_curve

import lemdim

X, POSITION = make_s_curve(150, random_state=0)
LABELS = POSITION > 0
GRID = {"n_neighbors": [8, 12], "n_components": [1, 2], "cross_check": False}


def test_multiprocessing_backend_gives_same_table():
    expected = lemdim.select_dimension(X, LABELS, **GRID, n_repeats=2, n_jobs=1)
    with joblib.parallel_config(backend="multiprocessing"):
        actual = lemdim.select_dimension(X, LABELS, **GRID, n_repeats=2, n_jobs=2)
    pd.testing.assert_frame_equal(actual.table, expected.table)


def test_isomap_preserves_global_random_state():
    expected = np.random.get_state()[1:3]  # noqa: NPY002
    lemdim.select_dimension(X, method="isomap", **GRID, n_jobs=1)
    np.testing.assert_equal(np.random.get_state()[1:3], expected)  # noqa: NPY002


def test_select_dimension_scores_wide_sparse_matrix_under_pandas_output():
    matrix = sparse.hstack([X, sparse.random(150, 40_000, 1e-4, random_state=0)], format="csr")
    with sklearn.config_context(transform_output="pandas"):
        result = lemdim.select_dimension(matrix, LABELS, **GRID, n_jobs=1)
    assert result.accuracy.scores["no reduction"].mean > 0.8
