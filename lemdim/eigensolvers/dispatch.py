"""The choice of the fastest of four solvers for the smallest eigenvectors of M.

Costs are estimates of CPU time, in units of one stored entry of M's factors applied to a block of
vectors, which takes about a nanosecond. They do not depend on the machine or the number of threads,
so neither does the choice.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix, orthonormalize_with_constant
from lemdim.eigensolvers.chebyshev_filter import (
    compute_cutoff_rank,
    estimate_filter_cost,
    solve_chebyshev_filtered,
)
from lemdim.eigensolvers.dense_cholesky import estimate_cholesky_cost, solve_dense_cholesky
from lemdim.eigensolvers.shift_invert import estimate_sparse_lu_cost, solve_shift_invert

# The dense solver is fastest up to this many points, plus this many per requested eigenvector.
DENSE_POINTS = 180
DENSE_POINTS_PER_VECTOR = 4
# Below this fraction of the largest eigenvalue, rounding errors of a dense M affect eigenvectors.
MIN_DENSE_EIGENVALUE_RATIO = 1e-10
# This many non-constant null vectors double the cost of the filter, which has to iterate for them.
# The sparse factorization yields them directly.
NULL_VECTORS_PER_FILTER_COST = 4


def compute_smallest_eigenvectors(alignment: AlignmentMatrix, count: int) -> FloatArray:
    """Return the `count` smallest eigenvectors of M that are orthogonal to the constant vector.

    The result has shape (n_points, count), and orthonormal columns in ascending order of
    eigenvalue. The null vectors of the closed classes have the same basis with every solver.
    """
    if not alignment.squared and alignment.n_classes > count:
        # The classes of a symmetric matrix are its connected components, so their indicators are
        # null vectors.
        return orthonormalize_with_constant(alignment.build_class_indicators(count))[:, 1:]
    if alignment.n_points <= DENSE_POINTS + DENSE_POINTS_PER_VECTOR * count:
        vectors = _try_dense_solver(alignment, count)
    else:
        vectors = _try_filter_or_cholesky(alignment, count)
    return solve_shift_invert(alignment, count) if vectors is None else vectors


def _try_dense_solver(alignment: AlignmentMatrix, count: int) -> FloatArray | None:
    """Return the eigenvectors from LAPACK, or None if M is too ill-conditioned for it."""
    matrix = alignment.matrix.toarray()
    if alignment.squared:
        matrix = matrix.T @ matrix
    # Adding this to every entry moves the constant vector's eigenvalue above all the others.
    offset = (1 + np.abs(matrix).sum(axis=0).max()) / len(matrix)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix + offset)
    if eigenvalues[alignment.n_classes - 1] <= MIN_DENSE_EIGENVALUE_RATIO * eigenvalues[-1]:
        return None
    return alignment.fix_null_basis(eigenvectors)[:, :count]


def _try_filter_or_cholesky(alignment: AlignmentMatrix, count: int) -> FloatArray | None:
    """Return the eigenvectors from the cheaper of the two, or None if the sparse LU is cheapest.

    In the reverse Cuthill–McKee order, the bandwidth is the size of a separator of the graph, which
    determines the fill-in of the LU factors.
    """
    matrix = alignment.matrix
    adjacency = csr_array((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
    if alignment.squared:
        adjacency = adjacency + adjacency.T
    order = reverse_cuthill_mckee(adjacency, symmetric_mode=True)
    inverse_order = np.argsort(order)
    bandwidth = _compute_rms_bandwidth(adjacency, inverse_order)

    mean_vertex_degree = adjacency.nnz / alignment.n_points
    sparse_lu_cost = estimate_sparse_lu_cost(alignment, count, bandwidth, mean_vertex_degree)
    cholesky_cost = estimate_cholesky_cost(alignment, count)
    max_filter_cost = min(sparse_lu_cost, cholesky_cost)
    max_filter_cost /= 1 + (alignment.n_classes - 1) / NULL_VECTORS_PER_FILTER_COST
    # The polynomial's degree is at least the graph's diameter.
    diameter = alignment.n_points / bandwidth
    cutoff_rank = compute_cutoff_rank(alignment, count)

    vectors = None
    if estimate_filter_cost(alignment, diameter, cutoff_rank) < max_filter_cost:
        permuted = _permute_points(alignment, order, inverse_order)
        vectors = solve_chebyshev_filtered(permuted, count, max_filter_cost)
    if vectors is not None:
        return vectors[inverse_order]
    return solve_dense_cholesky(alignment, count) if cholesky_cost < sparse_lu_cost else None


def _permute_points(
    alignment: AlignmentMatrix, order: IndexArray, inverse_order: IndexArray
) -> AlignmentMatrix:
    """Return M with its points in `order`, so that a product reads nearby rows of a block."""
    matrix = alignment.matrix[order]
    matrix.indices[:] = inverse_order[matrix.indices]
    matrix.has_sorted_indices = False
    return replace(alignment, matrix=matrix, classes=alignment.classes[order])


def _compute_rms_bandwidth(adjacency: csr_array, inverse_order: IndexArray) -> float:
    """Return the root mean square row bandwidth, with vertex i moved to ``inverse_order[i]``."""
    # The appended zero keeps the offsets of empty trailing rows in range.
    columns = np.append(inverse_order[adjacency.indices], 0)
    first_columns = np.minimum.reduceat(columns, adjacency.indptr[:-1])
    return float(np.sqrt(np.mean(np.maximum(inverse_order - first_columns, 1.0) ** 2)))
