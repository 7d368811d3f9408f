"""Agreement between point sets given by coordinates and by distances."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from lemdim.geometry.points import BasePoints, CoordinatePoints, DistanceMatrixPoints


def test_base_points_is_abstract():
    with pytest.raises(TypeError, match="abstract"):
        BasePoints(np.zeros((3, 3)))


def test_compute_grams_agrees_between_distances_and_coordinates():
    X = np.random.default_rng(0).normal(size=(60, 5))
    distances = cdist(X, X)
    neighborhoods = CoordinatePoints(X).find_neighbors(7).indices
    from_coordinates = CoordinatePoints(X).compute_grams(X, neighborhoods)
    from_distances = DistanceMatrixPoints(distances).compute_grams(distances, neighborhoods)
    assert_allclose(from_coordinates, from_distances, atol=1e-12)


def test_compute_grams_is_semidefinite_for_non_euclidean_distances():
    X = np.random.default_rng(0).normal(size=(60, 5))
    points = DistanceMatrixPoints(cdist(X, X, "chebyshev"))
    grams = points.compute_grams(points.values, points.find_neighbors(20).indices)
    assert np.linalg.eigvalsh(grams).min() > -1e-10


@pytest.mark.parametrize("fraction", [0.1, 0.67])
@pytest.mark.parametrize("is_precomputed", [False, True])
def test_take_derives_same_neighbors_as_direct_search(fraction, is_precomputed):
    rng = np.random.default_rng(0)
    X = np.unique(rng.integers(8, size=(300, 3)), axis=0)  # With many ties.
    points = DistanceMatrixPoints(cdist(X, X)) if is_precomputed else CoordinatePoints(X)
    indices = np.flatnonzero(rng.uniform(size=len(X)) < fraction)
    subset = points.take(indices)
    assert_array_equal(points.take(indices, 6).find_neighbors(6), subset.find_neighbors(6))


@pytest.mark.parametrize("min_distance", [1, 1e-9])
def test_distance_cache_gives_exact_neighbors_and_grams(min_distance):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 120))
    X[1] = X[0] + min_distance * rng.normal(size=120)
    all_points = CoordinatePoints(X)
    rows = rng.permutation(np.arange(2, 600))[:400]
    for members in (np.arange(600), np.append([1, 0], rows)):
        points = all_points.take(members)
        neighbors = points.find_neighbors(20)
        distances = cdist(X[members], X[members])
        assert_array_equal(neighbors.indices, distances.argsort()[:, 1:21])
        assert_allclose(neighbors.distances, np.sort(distances)[:, 1:21], rtol=1e-9)
        offsets = X[members][neighbors.indices] - X[members, None]
        grams = points.compute_grams(np.arange(len(members)), neighbors.indices)
        assert_allclose(grams, offsets @ offsets.mT, atol=1e-9)
    assert len(pickle.dumps(all_points)) < 2 * X.nbytes
