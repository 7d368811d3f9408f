"""Exactness and tie-breaking of the nearest-neighbor search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from lemdim.geometry.neighbors import find_nearest_in_leading_columns
from lemdim.geometry.points import CoordinatePoints, DistanceMatrixPoints


@pytest.mark.parametrize(
    ("n_points", "n_features", "k"), [(30, 3, 29), (900, 25, 40), (4500, 2, 8)]
)
def test_find_neighbors_matches_scikit_learn(n_points, n_features, k):
    X = np.random.default_rng(0).normal(size=(n_points, n_features))
    distances, indices = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
    actual = CoordinatePoints(X).find_neighbors(k)
    np.testing.assert_array_equal(actual.indices, indices)
    np.testing.assert_allclose(actual.distances, distances)


def test_find_neighbors_is_exact_beyond_float32_precision():
    X = np.random.default_rng(0).normal(size=(400, 20))
    X[200:] += 1e9
    expected = np.argsort(cdist(X, X), axis=1)[:, 1:10]
    np.testing.assert_array_equal(CoordinatePoints(X).find_neighbors(9).indices, expected)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(np.int8, (40, 3), elements=st.integers(0, 3)), st.integers(1, 39))
def test_find_neighbors_breaks_ties_by_index_and_excludes_self(X, k):
    distances = cdist(X, X)
    expected = np.argsort(distances + np.diag([np.inf] * 40), axis=1, kind="stable")[:, :k]
    for points in (CoordinatePoints(X), DistanceMatrixPoints(distances)):
        np.testing.assert_array_equal(points.find_neighbors(k).indices, expected)


def test_find_nearest_breaks_many_ties_by_index():
    X = np.random.default_rng(0).integers(3, size=(900, 2)).astype(float)
    expected = cdist(X, X).argsort(kind="stable")[:, :7]
    np.testing.assert_array_equal(CoordinatePoints(X).find_nearest(X, 7).indices, expected)


@pytest.mark.parametrize("n_points", [3, 64, 300])
def test_find_nearest_in_leading_columns_matches_brute_force(n_points):
    X = np.random.default_rng(n_points).normal(size=(n_points, 5))
    neighbor_counts = dict.fromkeys(range(1, 6), 2)
    searches = find_nearest_in_leading_columns(X, X, neighbor_counts, np.arange(n_points))
    for d, (columns, actual) in zip(neighbor_counts, searches, strict=True):
        np.testing.assert_array_equal(columns, X[:, :d])
        expected = cdist(X[:, :d], X[:, :d]).argsort(axis=1)[:, 1:3]
        np.testing.assert_array_equal(actual, expected)
