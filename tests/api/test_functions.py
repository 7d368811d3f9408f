"""The exported graph and distance functions, compared with reference implementations."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import logm
from scipy.stats import ortho_group
from sklearn.neighbors import kneighbors_graph

import lemdim
from lemdim import log_euclidean_distance

X = np.random.default_rng(0).integers(0, 3, (40, 4)) + [0, 0, 0, 1] * np.linspace(0, 1, 40)[:, None]


def make_positive_definite(seed, count):
    factors = np.random.default_rng(seed).normal(size=(count, 6, 9))
    return factors @ factors.mT


def compute_dijkstra_distances(weight):
    paths = dict(nx.all_pairs_dijkstra_path_length(lemdim.neighbor_graph(X, 4), weight=weight))
    return [[paths[i][j] for j in range(len(X))] for i in range(len(X))]


def test_log_euclidean_distance_matches_scipy():
    A, B = make_positive_definite(0, 2)
    assert log_euclidean_distance(A, B) == pytest.approx(np.linalg.norm(logm(A) - logm(B)))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**31))
def test_log_euclidean_distance_is_invariant_metric(seed):
    A, B, C = make_positive_definite(seed, 3)
    Q = ortho_group.rvs(6, random_state=seed)
    assert log_euclidean_distance(A, A) == 0
    assert log_euclidean_distance(A, C) <= log_euclidean_distance(A, B) + log_euclidean_distance(
        B, C
    )
    for pair in [(B, A), (7 * A, 7 * B), (Q @ A @ Q.T, Q @ B @ Q.T), np.linalg.inv([A, B])]:
        assert log_euclidean_distance(*pair) == pytest.approx(log_euclidean_distance(A, B))


def test_neighbor_graph_matches_scikit_learn():
    points = np.random.default_rng(0).normal(size=(50, 3))
    directed_graph = kneighbors_graph(points, 5, mode="distance")
    actual = nx.to_numpy_array(lemdim.neighbor_graph(points, 5))
    np.testing.assert_allclose(actual, directed_graph.maximum(directed_graph.T).toarray())


def test_feature_geodesics_match_dijkstra_with_zero_length_edges():
    for feature, actual in zip(X.T, lemdim.feature_geodesics(X, 4), strict=True):
        np.testing.assert_allclose(
            actual, compute_dijkstra_distances(lambda i, j, _, f=feature: abs(f[i] - f[j]))
        )


def test_embedding_geodesics_match_dijkstra():
    Y = np.random.default_rng(1).normal(size=(40, 2))
    expected = compute_dijkstra_distances(lambda i, j, _: np.linalg.norm(Y[i] - Y[j]))
    np.testing.assert_allclose(lemdim.embedding_geodesics(X, Y, 4), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: log_euclidean_distance(np.eye(2), np.eye(3)), "one size"),
        (lambda: log_euclidean_distance(np.eye(2), [[1, 2], [0, 1]]), "B is not symmetric"),
        (lambda: lemdim.neighbor_graph(X, 40), "from 1 to 39"),
        (lambda: lemdim.embedding_geodesics(X, X[:5], 4), "Y has 5"),
    ],
)
def test_functions_reject_invalid_input(call, message):
    with pytest.raises(lemdim.InputError, match=message):
        call()
