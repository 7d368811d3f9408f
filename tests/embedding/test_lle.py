"""Standard LLE and its out-of-sample extension, against scikit-learn and direct formulas."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits, load_wine, make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding

import lemdim
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.eigensolvers import dispatch
from lemdim.embedding.lle import LLE
from lemdim.geometry.barycenter import compute_reconstruction_weights
from lemdim.geometry.points import CoordinatePoints

rng = np.random.default_rng(0)
SWISS_ROLL = make_swiss_roll(700, random_state=0)[0]
DATASETS = {
    "swiss roll": SWISS_ROLL,
    "raw wine": load_wine().data,
    "digits": load_digits().data[:400] + rng.normal(0, 0.01, (400, 64)),
    "wide": rng.normal(size=(150, 4)) @ rng.normal(size=(4, 900)),
    "high dimension": rng.normal(size=(1200, 30)),
    "complete graph": rng.normal(size=(12, 20)),
}
PARAMETERS = {
    "swiss roll": {"n_neighbors": 12, "n_components": 2, "reg": 1e-3},
    "raw wine": {"n_neighbors": 12, "n_components": 5, "reg": 1e-3},
    "digits": {"n_neighbors": 20, "n_components": 12, "reg": 3e-2},
    "wide": {"n_neighbors": 10, "n_components": 4, "reg": 1e-3},
    "high dimension": {"n_neighbors": 10, "n_components": 6, "reg": 3e-2},
    "complete graph": {"n_neighbors": 11, "n_components": 10, "reg": 1e-3},
}


def embed_with_scikit_learn(X, **parameters):
    return LocallyLinearEmbedding(eigen_solver="dense", **parameters).fit(X).embedding_


@pytest.mark.parametrize("name", DATASETS)
def test_embed_matches_scikit_learn(name):
    X = DATASETS[name]
    actual = lemdim.embed(X, **PARAMETERS[name])
    expected = embed_with_scikit_learn(X, **PARAMETERS[name]) * np.sqrt(len(X))
    signs = np.sign(np.sum(actual * expected, axis=0))
    np.testing.assert_allclose(actual, expected * signs, atol=2e-3)
    np.testing.assert_allclose(actual.std(axis=0), 1)


def test_embed_with_dense_cholesky_matches_scikit_learn(monkeypatch):
    monkeypatch.delattr(dispatch, "solve_shift_invert")
    monkeypatch.setattr(dispatch, "solve_chebyshev_filtered", lambda *_: None)
    X = np.random.default_rng(0).normal(size=(900, 60))
    parameters = {"n_neighbors": 64, "n_components": 48, "reg": 1e-4}
    actual = lemdim.embed(X, **parameters)
    expected = embed_with_scikit_learn(X, **parameters) * np.sqrt(len(X))
    signs = np.sign(np.sum(actual * expected, axis=0))
    np.testing.assert_allclose(actual, expected * signs, atol=2e-3)


def test_lle_stable_components_equal_narrower_fit():
    data = SimpleNamespace(points=CoordinatePoints(DATASETS["high dimension"]))
    neighborhood = NeighborhoodParameters(n_neighbors=64, reg=0.01)
    wide = LLE().fit(data, neighborhood, 128)
    assert wide.n_stable_components == 127
    for d in (24, 96):
        narrow = LLE().fit(data, neighborhood, d)
        np.testing.assert_allclose(narrow.coordinates, wide.coordinates[:, :d], atol=1e-5)


def test_lle_with_double_eigenvalues_is_invariant_to_units_and_not_stable():
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    neighborhood = NeighborhoodParameters(n_neighbors=4, reg=0.01)
    first, second = (
        LLE().fit(SimpleNamespace(points=CoordinatePoints(X)), neighborhood, 4)
        for X in (circle, 3 * circle + 1)
    )
    assert first.n_stable_components == 0
    np.testing.assert_allclose(first.coordinates, second.coordinates, atol=1e-5)


@pytest.mark.parametrize("name", ["swiss roll", "digits", "wide"])
@pytest.mark.filterwarnings("ignore:Out of distribution")
def test_transform_regularizes_each_neighbor_by_its_distance(name):
    X_new, X_train = np.split(DATASETS[name], [30])
    k = PARAMETERS[name]["n_neighbors"]
    reg = PARAMETERS[name]["reg"]
    selector = lemdim.DimensionSelector(**PARAMETERS[name]).fit(X_train)
    for row, actual in zip(X_new, selector.transform(X_new), strict=True):
        neighbors = np.linalg.norm(X_train - row, axis=1).argsort()[:k]
        gram = (X_train[neighbors] - row) @ (X_train[neighbors] - row).T
        weights = np.linalg.solve(gram + reg * k * np.diag(gram.diagonal()), np.ones(k))
        expected = weights @ selector.embedding_[neighbors] / weights.sum()
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["swiss roll", "digits", "wide"])
def test_transform_is_continuous_at_training_samples(name):
    X = DATASETS[name]
    selector = lemdim.DimensionSelector(**PARAMETERS[name] | {"reg": 0.03}).fit(X)
    for step in (1e-2, 1e-4, 1e-6, 1e-9):
        perturbed = X[:50] + step * (X[50:100] - X[:50])
        assert np.abs(selector.transform(perturbed) - selector.embedding_[:50]).max() < 30 * step


def test_embed_is_nested_in_n_components():
    narrow = lemdim.embed(SWISS_ROLL, n_neighbors=10, n_components=1)
    wide = lemdim.embed(SWISS_ROLL, n_neighbors=10, n_components=3)
    np.testing.assert_allclose(narrow, wide[:, :1], atol=1e-6)


def test_lle_with_several_closed_classes_returns_null_space_and_is_not_unique():
    X = load_wine().data[:15]
    result = lemdim.select_dimension(X, n_neighbors=3, n_components=5, reg=1e-3)
    expected = embed_with_scikit_learn(X, n_neighbors=3, n_components=5, reg=1e-3)
    assert not result.unique
    assert "not unique" in result.summary().replace("\n", " ")
    np.testing.assert_allclose(result.embedding.T @ result.embedding / 15, np.eye(5), atol=1e-8)
    # Only the columns after the two non-constant null vectors are determined.
    assert subspace_angles(result.embedding[:, 2:], expected[:, 2:]).max() < 1e-4


def test_embed_does_not_depend_on_n_jobs():
    X = DATASETS["high dimension"]
    serial = lemdim.embed(X, n_jobs=1, **PARAMETERS["high dimension"])
    parallel = lemdim.embed(X, n_jobs=2, **PARAMETERS["high dimension"])
    np.testing.assert_array_equal(serial, parallel)


def test_lle_does_not_import_scikit_learn():
    code = "import sys, lemdim.embedding as e; e.make_reducer('lle', 0); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "lemdim.embedding.lle" in modules
    assert "sklearn" not in modules


@pytest.mark.parametrize("n_columns", [1, 3, 11])
@pytest.mark.parametrize(("trace_reg", "diagonal_reg"), [(1e-3, 0.0), (1e-8, 0.0), (1e-14, 0.12)])
def test_reconstruction_weights_of_narrow_data_match_full_system(
    n_columns, trace_reg, diagonal_reg
):
    points = CoordinatePoints(np.random.default_rng(0).normal(size=(37, n_columns)))
    neighbors = points.find_neighbors(12).indices
    grams = points.compute_grams(points.values, neighbors)
    diagonals = np.einsum("ijj->ij", grams)
    ridge = trace_reg * diagonals.sum(axis=1, keepdims=True) + diagonal_reg * diagonals
    solution = np.linalg.solve(grams + ridge[:, None] * np.eye(12), np.ones(12))
    expected = solution / solution.sum(axis=1, keepdims=True)
    actual = compute_reconstruction_weights(
        points, points.values, neighbors, trace_reg, diagonal_reg
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)
