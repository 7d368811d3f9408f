"""The cost's three terms against direct implementations, with every sample a landmark."""

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import logm
from scipy.spatial.distance import cdist, squareform
from scipy.stats import pearsonr

import lemdim

rng = np.random.default_rng(0)
X = np.sin(rng.uniform(-1, 1, (48, 3)) @ rng.normal(size=(3, 8)) / 3 + rng.uniform(0, 6, 8))
DIMENSIONS = range(1, 6)
LLE_PARAMETERS = {"n_neighbors": 12, "reg": 0.03}


def find_neighbors(distances, k):
    return np.argsort(distances, axis=1)[:, 1 : k + 1]


def build_adjacency(k):
    adjacency = np.zeros((len(X), len(X)), bool)
    np.put_along_axis(adjacency, find_neighbors(cdist(X, X), k), True, axis=1)
    return adjacency


def compute_geodesics(lengths):
    is_neighbor = build_adjacency(10)
    is_nearest = build_adjacency(1)
    is_edge = (is_neighbor & is_neighbor.T) | is_nearest | is_nearest.T
    return nx.floyd_warshall_numpy(nx.from_numpy_array(is_edge * lengths))


def compute_log_kernel(D):
    values, vectors = np.linalg.eigh(np.exp(-D / D.mean()))
    return logm(vectors * values.clip(0) @ vectors.T + 0.3 * np.eye(len(D)))


def compute_log_euclidean_distance(Y):
    D_X = compute_geodesics(cdist(X, X))
    squares = np.empty_like(D_X)
    for i, neighbors in enumerate(find_neighbors(D_X, 32)):
        local_map = np.linalg.lstsq(Y[neighbors] - Y[i], X[neighbors] - X[i])[0]
        squares[i] = np.sum(((Y - Y[i]) @ local_map) ** 2, axis=1)
    L_X = compute_log_kernel(D_X)
    L_Y = compute_log_kernel(compute_geodesics(np.sqrt((squares + squares.T) / 2)))
    return np.linalg.norm(L_X - L_Y) / np.linalg.norm(L_X - L_X.trace() / len(X) * np.eye(len(X)))


def compute_reconstruction_error(Y):
    k = 2 * (Y.shape[1] + 2)
    errors = []
    for i, neighbors in enumerate(find_neighbors(cdist(Y, Y), k)):
        gram = (Y[neighbors] - Y[i]) @ (Y[neighbors] - Y[i]).T
        weights = np.linalg.solve(gram + 0.01 * k * np.diag(gram.diagonal()), np.ones(k))
        errors.append(np.linalg.norm(weights @ X[neighbors] / weights.sum() - X[i]))
    return np.mean(errors) / np.sqrt(X.var(axis=0).sum())


def compute_residual_variance(Y):
    D = compute_geodesics(cdist(X, X))
    centering = np.eye(len(X)) - 1 / len(X)
    projection = Y @ np.linalg.pinv(Y)
    products = projection @ centering @ (D**2 / -2) @ centering @ projection
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    distances = np.sqrt(squareform(squares, checks=False).clip(0))
    return 1 - pearsonr(distances, squareform(D, checks=False)).statistic ** 2


@pytest.fixture(scope="module")
def table():
    return lemdim.select_dimension(
        X, n_components=DIMENSIONS, cross_check=False, **LLE_PARAMETERS
    ).table


@pytest.mark.parametrize(
    ("column", "compute_term"),
    [
        ("log_euclidean", compute_log_euclidean_distance),
        ("rebuild_error", compute_reconstruction_error),
        ("bending", compute_residual_variance),
    ],
)
def test_term_matches_documented_formula(table, column, compute_term):
    Y = lemdim.embed(X, n_components=5, **LLE_PARAMETERS)
    expected = [compute_term(Y[:, :d]) for d in DIMENSIONS]
    assert list(table[column]) == pytest.approx(expected, abs=1e-3)
    assert expected[0] > 1.4 * expected[2]


def test_cost_is_weighted_sum_of_terms_without_penalty(table):
    expected = table["log_euclidean"] + table["rebuild_error"] + 2 / 3 * table["bending"]
    np.testing.assert_allclose(table["cost"], expected)
