"""The four eigensolvers, against a dense singular value decomposition."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array, eye_array
from sklearn.datasets import load_digits

from lemdim.core.parallel import use_thread_pool
from lemdim.eigensolvers import chebyshev_filter, dense_cholesky, dispatch, shift_invert
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix
from lemdim.eigensolvers.chebyshev_filter import solve_chebyshev_filtered
from lemdim.eigensolvers.dense_cholesky import solve_dense_cholesky
from lemdim.eigensolvers.dispatch import compute_smallest_eigenvectors
from lemdim.eigensolvers.shift_invert import solve_shift_invert
from lemdim.geometry.barycenter import compute_reconstruction_weights
from lemdim.geometry.neighbors import build_neighbor_matrix
from lemdim.geometry.points import CoordinatePoints

rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    X: np.ndarray
    n_neighbors: int
    reg: float
    count: int


def build_lle_alignment(X, n_neighbors, reg):
    points = CoordinatePoints(X)
    neighbors = points.find_neighbors(n_neighbors).indices
    weights = compute_reconstruction_weights(points, points.values, neighbors, reg)
    residuals = eye_array(len(X), format="csr") - build_neighbor_matrix(neighbors, weights, len(X))
    return AlignmentMatrix.from_matrix(residuals, squared=True)


def make_torus(n_circles, n_steps):
    angles = np.array(list(product(range(n_steps), repeat=n_circles))) * 2 * np.pi / n_steps
    return np.hstack([np.cos(angles), np.sin(angles)])


def make_clusters(n_clusters):
    """Return Gaussian samples with tight clusters, each a closed class at n_neighbors=6."""
    background = rng.normal(size=(400, 6))
    clusters = [center + rng.normal(0, 0.05, (7, 6)) for center in background[:n_clusters]]
    return np.vstack([background, *clusters])


HYPERCUBE_VERTICES = np.array(list(product([0.0, 1], repeat=9)))
CASES = {
    "circle": Case(make_torus(1, 400), n_neighbors=2, reg=1e-3, count=20),
    "grid on a torus": Case(make_torus(2, 20), n_neighbors=4, reg=1e-3, count=22),
    "multiplicity 12": Case(make_torus(3, 8), n_neighbors=6, reg=1e-3, count=24),
    "smallest has multiplicity 9": Case(HYPERCUBE_VERTICES, n_neighbors=9, reg=1e-3, count=11),
    "flat cube": Case(rng.uniform(size=(500, 10)), n_neighbors=20, reg=1e-3, count=4),
    "three classes": Case(make_clusters(3), n_neighbors=6, reg=0.03, count=8),
    "more classes than a block": Case(make_clusters(14), n_neighbors=6, reg=0.03, count=20),
    "more classes than columns": Case(make_clusters(14), n_neighbors=6, reg=0.03, count=5),
    "nearly every column": Case(rng.normal(size=(60, 70)), n_neighbors=10, reg=1.0, count=48),
}


@pytest.fixture(params=["dense", "shift-invert", "chebyshev", "cholesky"])
def forced_solver(request, monkeypatch):
    def require_solver(alignment, count):
        if request.param == "chebyshev":
            vectors = solve_chebyshev_filtered(alignment, count, np.inf)
        else:
            vectors = solve_dense_cholesky(alignment, count)
        assert vectors is not None
        return vectors

    monkeypatch.setattr(dispatch, "DENSE_POINTS", 10**6 if request.param == "dense" else 0)
    monkeypatch.setattr(dispatch, "DENSE_POINTS_PER_VECTOR", 0)
    if request.param == "shift-invert":
        monkeypatch.setattr(dispatch, "_try_filter_or_cholesky", lambda *_: None)
    else:
        monkeypatch.setattr(dispatch, "_try_filter_or_cholesky", require_solver)


def assert_equal_to_singular_vectors(alignment, vectors):
    expected = np.linalg.svd(alignment.matrix.toarray()).Vh[::-1][1 : vectors.shape[1] + 1].T
    signs = np.sign(np.sum(vectors * expected, axis=0))
    np.testing.assert_allclose(vectors, expected * signs, atol=1e-6)


def assert_smallest_eigenvectors(alignment, vectors):
    """Assert that the vectors are orthonormal, and have the smallest singular values of A."""
    count = vectors.shape[1]
    matrix = alignment.matrix.toarray()
    expected = np.linalg.svd(matrix, compute_uv=False)[::-1][1 : count + 1]
    actual = np.linalg.norm(matrix @ vectors, axis=0)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-9)
    np.testing.assert_allclose(vectors.sum(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_solvers_find_every_eigenvalue(name, forced_solver):
    case = CASES[name]
    alignment = build_lle_alignment(case.X, case.n_neighbors, case.reg)
    assert_smallest_eigenvectors(alignment, compute_smallest_eigenvectors(alignment, case.count))


@pytest.mark.parametrize("name", [name for name in CASES if "classes" in name])
def test_solvers_return_same_null_basis(name, forced_solver):
    case = CASES[name]
    alignment = build_lle_alignment(case.X, case.n_neighbors, case.reg)
    assert alignment.n_classes > 2
    actual = compute_smallest_eigenvectors(alignment, case.count)
    expected = solve_shift_invert(alignment, case.count + 1)
    np.testing.assert_allclose(np.abs((actual.T @ expected).diagonal()), 1, atol=1e-8)


@pytest.mark.parametrize(("n_points", "n_neighbors"), [(100, 3), (700, 2), (700, 4), (700, 5)])
def test_dispatch_finds_eigenvalues_after_near_zero_ones(n_points, n_neighbors):
    digits = load_digits().data[:n_points] + rng.normal(0, 0.01, (n_points, 64))
    cube = np.random.default_rng(n_neighbors).uniform(size=(n_points, 3))
    for X in (digits, cube):
        alignment = build_lle_alignment(X, n_neighbors, 1e-4)
        assert_smallest_eigenvectors(alignment, compute_smallest_eigenvectors(alignment, 48))


@pytest.mark.parametrize("count", [1, 9])
def test_solvers_handle_disconnected_symmetric_matrix(count, forced_solver):
    factors = [build_lle_alignment(rng.normal(size=(n, 20)), 8, 0.03).matrix for n in (150, 200)]
    blocks = [(factor.T @ factor).toarray() for factor in factors]
    matrix = csr_array(block_diag([*blocks, [[0.0]]]))
    alignment = AlignmentMatrix.from_matrix(matrix, squared=False)
    assert alignment.n_classes == 3
    assert_smallest_eigenvectors(alignment, compute_smallest_eigenvectors(alignment, count))


def test_dispatch_filters_high_dimensions_and_factorizes_low_ones(monkeypatch):
    for dimension, unused_solver in [(20, shift_invert), (2, chebyshev_filter)]:
        alignment = build_lle_alignment(rng.uniform(size=(3000, dimension)), 10, 0.03)
        with monkeypatch.context() as patch:
            patch.delattr(unused_solver, "compute_largest_eigenpairs")
            assert compute_smallest_eigenvectors(alignment, 3).shape == (3000, 3)


def test_dispatch_factorizes_dense_matrix_where_sparse_factors_fill_in(monkeypatch):
    alignment = build_lle_alignment(np.random.default_rng(0).normal(size=(1200, 60)), 64, 1e-5)
    monkeypatch.delattr(shift_invert, "compute_largest_eigenpairs")
    monkeypatch.delattr(chebyshev_filter, "compute_largest_eigenpairs")
    assert compute_smallest_eigenvectors(alignment, 32).shape == (1200, 32)


@pytest.mark.parametrize("count", [3, 30])
def test_dense_cholesky_separates_eigenvalues_below_rounding_error(count):
    alignment = build_lle_alignment(np.random.default_rng(0).normal(size=(600, 12)), 30, 1e-8)
    vectors = solve_dense_cholesky(alignment, count)
    assert alignment.compute_eigenvalues(vectors)[2] < 1e-14
    assert_equal_to_singular_vectors(alignment, vectors)


def test_dense_cholesky_declines_too_many_unresolved_eigenvalues(monkeypatch):
    alignment = build_lle_alignment(np.random.default_rng(0).normal(size=(300, 12)), 30, 1e-8)
    monkeypatch.setattr(dense_cholesky, "MAX_EXTENSIONS", 0)
    assert solve_dense_cholesky(alignment, 3) is None


def test_dense_cholesky_does_not_depend_on_thread_count():
    alignment = build_lle_alignment(np.random.default_rng(0).normal(size=(800, 12)), 20, 1e-3)
    results = []
    for n_jobs in (1, 2):
        with use_thread_pool(n_jobs):
            results.append(solve_dense_cholesky(alignment, 20))
    np.testing.assert_array_equal(*results)


def test_chebyshev_filter_separates_tiny_eigenvalues_below_raised_cutoff():
    alignment = build_lle_alignment(np.random.default_rng(0).normal(size=(600, 25)), 40, 1e-5)
    # A cutoff among the 25 eigenvalues of the linear functions would cost far more than this.
    vectors = solve_chebyshev_filtered(alignment, 4, max_cost=1e8)
    assert_equal_to_singular_vectors(alignment, vectors)


def test_shift_invert_retries_singular_factorization(monkeypatch):
    alignment = build_lle_alignment(make_clusters(0), 10, 1e-3)
    factorize_transpose = shift_invert._factorize_transpose

    def raise_on_first_shift(matrix, shift):
        if shift == shift_invert.SHIFT:
            raise RuntimeError("Factor is exactly singular")
        return factorize_transpose(matrix, shift)

    monkeypatch.setattr(shift_invert, "_factorize_transpose", raise_on_first_shift)
    assert_smallest_eigenvectors(alignment, solve_shift_invert(alignment, 3))


@pytest.mark.parametrize("n", [40, 300])
def test_shift_invert_finds_null_vectors_without_closed_class(n):
    spectrum = np.r_[np.zeros(12), np.linspace(1, 9, n - 12)]
    axes = np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, n - 1))])).Q
    alignment = AlignmentMatrix.from_matrix(csr_array(axes * spectrum @ axes.T), squared=False)
    assert_smallest_eigenvectors(alignment, solve_shift_invert(alignment, 14))
