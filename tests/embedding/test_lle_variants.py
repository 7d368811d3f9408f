"""Modified LLE, Hessian LLE and LTSA, against scikit-learn and on degenerate data."""

import pickle
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding

from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix
from lemdim.embedding import iter_reducers, make_reducer
from lemdim.embedding.lle import solve_embedding
from lemdim.embedding.local_pca import LocalPCA
from lemdim.geometry.points import CoordinatePoints, DistanceMatrixPoints


@dataclass(frozen=True)
class Case:
    X: np.ndarray
    n_neighbors: int
    dimensions: list[int]


METHODS = ["modified", "hessian", "ltsa"]
rng = np.random.default_rng(0)
SWISS_ROLL = make_swiss_roll(400, random_state=0)[0]
CURVED_CUBE = np.sin(rng.uniform(-1, 1, (300, 4)) @ rng.normal(size=(4, 25)))
CASES = {
    "swiss roll": Case(SWISS_ROLL, n_neighbors=10, dimensions=[1, 2]),
    "curved cube": Case(CURVED_CUBE, n_neighbors=20, dimensions=[2, 4]),
    "more neighbors than columns": Case(rng.uniform(size=(100, 8)), n_neighbors=15, dimensions=[3]),
}


def fit_reducer(reducer, points, n_neighbors, n_components):
    neighborhood = NeighborhoodParameters(n_neighbors, reg=None)
    return reducer.fit(SimpleNamespace(points=points), neighborhood, n_components)


def assert_equal_up_to_signs(actual, expected):
    signs = np.sign(np.sum(actual * expected, axis=0))
    np.testing.assert_allclose(actual, expected * signs, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("method", METHODS)
def test_variant_matches_scikit_learn(method, name):
    case = CASES[name]
    reducer = make_reducer(method, seed=0)
    points = CoordinatePoints(case.X)
    # The cached local PCA of another `n_neighbors` must not be reused.
    fit_reducer(reducer, points, case.n_neighbors + 1, 1)
    for d in case.dimensions:
        model = LocallyLinearEmbedding(
            n_neighbors=case.n_neighbors, n_components=d, method=method, eigen_solver="dense"
        )
        expected = model.fit_transform(case.X) * np.sqrt(len(case.X))
        actual = fit_reducer(reducer, points, case.n_neighbors, d).coordinates
        assert_equal_up_to_signs(actual, expected)


@pytest.mark.parametrize("method", METHODS)
def test_unpickled_variant_embeds_distances_like_coordinates(method):
    reducer = make_reducer(method, seed=0)
    expected = fit_reducer(reducer, CoordinatePoints(SWISS_ROLL), 10, 2).coordinates
    unpickled = pickle.loads(pickle.dumps(reducer))
    points = DistanceMatrixPoints(cdist(SWISS_ROLL, SWISS_ROLL))
    assert_equal_up_to_signs(fit_reducer(unpickled, points, 10, 2).coordinates, expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_components", [2, 3])
def test_variant_recovers_plane_up_to_affine_map(method, n_components):
    plane = np.random.default_rng(1).uniform(size=(500, 2))
    # Rounding gives each neighborhood a third axis of very low variance.
    X = (plane @ np.random.default_rng(2).normal(size=(2, 7))).round(7)
    fit = fit_reducer(make_reducer(method, seed=0), CoordinatePoints(X), 12, n_components)
    coordinates = fit.coordinates[:, :2]
    expected = plane - plane.mean(axis=0)
    actual = coordinates @ np.linalg.lstsq(coordinates, expected)[0]
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize("n_points", [150, 400])
@pytest.mark.parametrize("n_components", [3, 4])
def test_ltsa_with_several_null_vectors_is_invariant_to_units(n_points, n_components):
    first, second = (
        fit_reducer(make_reducer("ltsa", seed=0), CoordinatePoints(X[:n_points]), 12, n_components)
        for X in (SWISS_ROLL, 3 * SWISS_ROLL + 1)
    )
    assert first.unique
    np.testing.assert_allclose(first.coordinates, second.coordinates, atol=1e-6)


def test_embedding_is_not_unique_with_more_null_vectors_than_components():
    local_pca = LocalPCA.from_points(CoordinatePoints(SWISS_ROLL), 12, centered=True)
    matrix = make_reducer("ltsa", seed=0).build_matrix(local_pca, 3)
    assert not solve_embedding(AlignmentMatrix.from_matrix(matrix, squared=False), 2).unique


def test_iter_reducers_shares_embeddings_of_hessian_lle_and_ltsa():
    hessian, ltsa = iter_reducers(["hessian", "ltsa"])
    points = CoordinatePoints(SWISS_ROLL)
    fit = fit_reducer(hessian, points, 10, 2)
    assert fit_reducer(ltsa, points, 10, 2) is fit
    assert fit_reducer(ltsa, points, 11, 2) is not fit
    assert fit_reducer(ltsa, CoordinatePoints(SWISS_ROLL[:300]), 10, 2) is not fit


def test_ltsa_is_not_unique_with_point_in_no_neighborhood():
    X = np.vstack([SWISS_ROLL, [[60, 0, 0]]])
    fit = fit_reducer(make_reducer("ltsa", seed=0), CoordinatePoints(X), 10, 2)
    assert not fit.unique
    assert np.abs(fit.coordinates[:, 0]).argmax() == len(X) - 1


@pytest.mark.parametrize(
    ("method", "min_neighbors"), [("modified", 6), ("ltsa", 6), ("hessian", 15)]
)
def test_variant_rejects_n_neighbors_below_minimum(method, min_neighbors):
    reducer = make_reducer(method, seed=0)
    points = CoordinatePoints(CURVED_CUBE)
    assert np.isfinite(fit_reducer(reducer, points, min_neighbors, 4).coordinates).all()
    message = f"{min_neighbors} at d = 4, and here it is {min_neighbors - 1}"
    with pytest.raises(EmbeddingError, match=message):
        fit_reducer(reducer, points, min_neighbors - 1, 4)


@pytest.mark.parametrize("method", ["modified", "ltsa"])
@pytest.mark.parametrize(
    ("X", "n_neighbors", "n_components"),
    [
        pytest.param(np.eye(15), 14, 12, id="simplex"),
        pytest.param(np.arange(4.0)[:, None], 3, 1, id="four points"),
    ],
)
def test_variant_returns_uncorrelated_columns_on_tiny_data(method, X, n_neighbors, n_components):
    reducer = make_reducer(method, seed=0)
    Y = fit_reducer(reducer, CoordinatePoints(X), n_neighbors, n_components).coordinates
    np.testing.assert_allclose(Y.T @ Y / len(X), np.eye(n_components), atol=1e-8)
