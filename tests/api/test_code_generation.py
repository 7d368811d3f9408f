"""The generated code reproduces the embedding."""

from textwrap import dedent

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, load_wine, make_s_curve
from sklearn.decomposition import FactorAnalysis
from sklearn.preprocessing import scale

import lemdim

RNG = np.random.default_rng(0)
X = make_s_curve(250, random_state=0)[0]
ANGLES = np.linspace(0, 2 * np.pi, 240, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES])
GRID = np.indices((16, 16, 1)).reshape(3, -1).T
NAMES = ["soil type " * 9, 'it\'s a "name", too', "back\\slash\nnew-line\ttab", "{braces}"]
LEVELS = pd.DataFrame(np.random.default_rng(1).choice(["x", "y"], (250, 4)), columns=NAMES)
SCIKIT_LEARN_CASES = {
    "shape": (X, {}),
    "single precision": (np.float32(X), {}),
    "wine": (scale(load_wine().data), {}),
    "seed": (X, {"random_state": 5}),
}
SELECTOR_CASES = {
    "one duplicate": (np.vstack([X, X[:1]]), {}),
    "unusual names": (LEVELS.join(pd.DataFrame(X)), {"categories": NAMES[1:], "drop": NAMES[0]}),
    "mixed labels": (pd.DataFrame(X, columns=["a", 1, 2.5]), {}),
    "vector column": (pa.table({"vector": X.tolist()}), {}),
    "NaN as sentinel": (X, {"missing": [np.nan], "max_samples": 150}),
    "outlier": (np.vstack([X, [[500, 0, 0]]]), {}),
    "groups": (X + 100 * (np.arange(250) % 3)[:, None], {}),
    "sparse": (sparse.csr_array(X), {}),
    "wide": (X @ RNG.normal(size=(3, 600)), {}),
    "far from the origin": (X + 1e7, {}),
    "tiny": (X * 1e-200, {}),
    "tied distances": (load_iris().data, {}),
    "pixels": (load_digits().data[:300], {"n_neighbors": [9, 20]}),
    "grid": (GRID, {}),
    "large grid": (np.indices((64, 64)).reshape(2, -1).T, {"n_neighbors": [7, 10], "reg": 1e-3}),
    "circle": (CIRCLE, {"n_neighbors": [6, 8]}),
    "rotated circle": (CIRCLE[::2] @ np.linalg.qr(RNG.normal(size=(9, 3)))[0].T, {}),
    "disconnected graph": (X, {"n_neighbors": 2}),
    "subsample": (X, {"max_samples": 150, "random_state": 7}),
    "cosine": (X + 3, {"metric": "cosine"}),
    "distances": (cdist(X, X), {"metric": "precomputed"}),
    "isomap of a grid": (GRID, {"method": "isomap", "n_neighbors": [8, 12]}),
    "isomap of a circle": (
        CIRCLE @ np.linalg.qr(RNG.normal(size=(9, 3)))[0].T,
        {"method": "isomap"},
    ),
    **{
        method: (X[:120], {"method": method, "n_neighbors": [10, 14]})
        for method in ("modified", "hessian", "ltsa", "isomap", "pca", "mds")
    },
}


def run_generated_code(code, data):
    namespace = {}
    exec(code, namespace)
    return namespace["model"].fit_transform(data)


@pytest.mark.parametrize("case", SCIKIT_LEARN_CASES)
def test_to_code_uses_scikit_learn_when_equivalent(case):
    data, options = SCIKIT_LEARN_CASES[case]
    result = lemdim.select_dimension(data, **options, cross_check=False, n_jobs=1)
    assert "LocallyLinearEmbedding" in result.to_code()
    actual = run_generated_code(result.to_code(), data)
    signs = np.sign(np.sum(actual * result.embedding, axis=0))
    assert_allclose(actual * signs, result.embedding, rtol=0, atol=1e-4)


@pytest.mark.parametrize("case", SELECTOR_CASES)
def test_to_code_uses_dimension_selector_otherwise(case):
    data, options = SELECTOR_CASES[case]
    result = lemdim.select_dimension(data, **options, cross_check=False, n_jobs=1)
    assert "DimensionSelector" in result.to_code()
    assert_allclose(run_generated_code(result.to_code(), data), result.embedding, atol=1e-5)


def test_summary_prints_dimension_selector_code():
    result = lemdim.select_dimension(X, n_neighbors=9, n_components=2, n_jobs=1)
    code = dedent(result.summary(verbose=True).partition("In scikit-learn\n")[2])
    assert "DimensionSelector" in code
    assert_allclose(run_generated_code(code, X), result.embedding, atol=1e-5)
    assert "standardise=True" in result.summary(standardised=True, verbose=True)


def test_to_code_rejects_custom_transformer():
    result = lemdim.select_dimension(X, method=FactorAnalysis(), n_components=1, n_jobs=1)
    with pytest.raises(lemdim.InputError, match="own transformer"):
        result.to_code()
