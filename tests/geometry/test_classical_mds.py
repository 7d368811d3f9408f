"""Each use of classical MDS reproduces Euclidean geometry."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from lemdim.geometry.classical_mds import (
    CENTROID_SPACING,
    compute_classical_mds,
    embed_group_centroids,
)
from lemdim.geometry.points import CoordinatePoints, DistanceMatrixPoints

X = np.random.default_rng(0).normal(size=(60, 3)) * [3, 2, 1]


def test_classical_mds_matches_principal_components_up_to_sign():
    distances = cdist(X, X)
    expected = np.abs(compute_classical_mds(distances, 3))
    for points in (CoordinatePoints(X), DistanceMatrixPoints(distances)):
        _, project = points.compute_principal_components()
        assert_allclose(np.abs(project(points.values, 3)), expected, atol=1e-6)


def test_embed_group_centroids_preserves_distance_ratios():
    members = np.split(np.argsort(X[:, 0]), [5, 20, 45])
    distances = pdist([X[group].mean(axis=0) for group in members])
    actual = pdist(embed_group_centroids(CoordinatePoints(X), members))
    assert_allclose(actual, CENTROID_SPACING * distances / distances.min())
