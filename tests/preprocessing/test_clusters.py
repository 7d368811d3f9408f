"""Well-separated clusters, small groups and outliers."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs, make_swiss_roll

import lemdim

rng = np.random.default_rng(0)
ROLL, ANGLE = make_swiss_roll(1000, random_state=1)


@pytest.fixture(autouse=True)
def reset_rng():
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def rotate_points(points, n_columns):
    return points @ np.linalg.qr(rng.normal(size=(n_columns, points.shape[1])))[0].T


def is_outside_bounds(rows, inliers):
    return ((rows < inliers.min(axis=0)) | (rows > inliers.max(axis=0))).any(axis=1).all()


@pytest.mark.parametrize(
    ("n_samples", "n_clusters", "cluster_std"), [(600, 20, 0.3), (300, 15, 0.1), (200, 40, 0.3)]
)
def test_groups_preserve_centroid_distances(n_samples, n_clusters, cluster_std):
    X, y = make_blobs(n_samples, 10, centers=n_clusters, cluster_std=cluster_std, random_state=0)
    result = lemdim.select_dimension(X, y, n_neighbors=12)
    assert result.findings.n_groups == n_clusters
    assert result.accuracy.scores["chosen"].mean > 0.95
    input_distances, output_distances = (
        pdist([Z[y == label].mean(axis=0) for label in range(n_clusters)])
        for Z in (X, result.embedding)
    )
    assert np.corrcoef(input_distances, output_distances)[0, 1] > 0.6


def test_groups_add_layout_dimensions():
    lines = [np.outer(rng.uniform(size=60), np.ones(6)) + 50 * corner for corner in np.eye(6)[:5]]
    result = lemdim.select_dimension(np.vstack(lines))
    assert (result.n_components, result.group_dimensions) == (4, (1,) * 5)


def test_outliers_are_excluded_and_extrapolated():
    X = np.r_[ROLL, 200 + rng.normal(size=(15, 3))]
    selector = lemdim.DimensionSelector().fit(X)
    inlier_coordinates, outlier_coordinates = np.vsplit(selector.embedding_, [1000])
    assert selector.selection_.findings.outliers == tuple(range(1000, 1015))
    assert selector.n_components_ == 2
    assert abs(np.corrcoef(inlier_coordinates[:, 0], ANGLE)[0, 1]) > 0.95
    np.testing.assert_allclose(inlier_coordinates.std(axis=0), 1)
    assert is_outside_bounds(outlier_coordinates, inlier_coordinates)
    with pytest.warns(UserWarning, match="15 of 1,015 rows"):
        np.testing.assert_allclose(selector.transform(X), selector.embedding_)


def test_small_group_neither_sets_nor_caps_dimension():
    noise = 200 + rng.normal(size=(21, 20))
    assert lemdim.select_dimension(np.r_[rotate_points(ROLL, 20), noise]).n_components == 2
    cube = rotate_points(rng.uniform(size=(500, 20)), 40)
    result = lemdim.select_dimension(
        np.r_[cube, 20 + 0.1 * rng.normal(size=(21, 40))], n_neighbors=40
    )
    assert result.n_components == 20
    assert result.estimate.consensus == pytest.approx(20, abs=2)


def test_outliers_outside_subsample_are_reported_and_extrapolated():
    X = np.r_[make_swiss_roll(30_000, random_state=0)[0], 200 + rng.normal(size=(20, 3))]
    result = lemdim.select_dimension(X, max_samples=1000)
    assert result.findings.outliers == tuple(range(30_000, 30_020))
    assert is_outside_bounds(result.embedding[30_000:], result.embedding[:30_000])
