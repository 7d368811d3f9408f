"""Shift-invert Lanczos: the smallest eigenvectors of M are the largest of its inverse.

This is the fastest solver on manifolds of low dimension, where the LU factors are sparse.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import SuperLU, splu

from lemdim.core.arrays import FloatArray
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import load_vector, store_vector
from lemdim.eigensolvers.alignment_matrix import (
    AlignmentMatrix,
    CSRArrays,
    orthonormalize_with_constant,
    to_csr_arrays,
)
from lemdim.eigensolvers.lanczos import (
    BLOCK_WIDTH,
    compute_largest_eigenpairs,
    map_blocks,
    project_out_basis,
)

# Relative to the largest diagonal entry of A. It makes A invertible, and is far below any singular
# value that matters.
SHIFT = 1e-13
# Used if rounding cancels `SHIFT` exactly, which happens occasionally.
RETRY_SHIFT = 100 * SHIFT
# SuperLU accepts a diagonal pivot that is at least this fraction of its column's largest entry.
DIAGONAL_PIVOT_THRESHOLD = 1e-3
# The coefficients of `estimate_sparse_lu_cost`, for the factorization and for each eigenvector.
# Fitted to CPU times on 600 to 5,000 samples of manifolds and images.
FACTORIZATION_COST = 0.55
SOLVE_COST_PER_VECTOR = 0.005


def estimate_sparse_lu_cost(
    alignment: AlignmentMatrix, count: int, bandwidth: float, mean_vertex_degree: float
) -> float:
    """Return the cost of `solve_shift_invert`, from the bandwidth and degree of the graph of A."""
    fill_in = alignment.n_entries * bandwidth**1.5 / np.sqrt(mean_vertex_degree)
    return float(fill_in * (FACTORIZATION_COST + SOLVE_COST_PER_VECTOR * count))


def solve_shift_invert(alignment: AlignmentMatrix, count: int) -> FloatArray:
    """Return the smallest non-constant eigenvectors of M, of shape (n_points, count).

    If M = AᵀA, only A is factorized, which is far sparser and better conditioned than M.
    """
    solver = SparseLUSolver(alignment.matrix)
    null_vectors = alignment.build_class_indicators(count)
    if alignment.squared and null_vectors.size:
        # Inverse iteration converts each class's indicator to its null vector.
        null_vectors = solver.solve(solver.solve(null_vectors))
    converged = orthonormalize_with_constant(null_vectors)
    # An eigenvalue near zero dominates the inverse. Once it is deflated, the next pass finds more.
    while converged.shape[1] <= count:
        left_basis = None
        if alignment.squared:
            left_basis = np.linalg.qr(solver.solve(converged, transposed=True)).Q
        operator = partial(_apply_deflated_inverse, solver, converged, left_basis)
        n_missing = count + 1 - converged.shape[1]
        _, eigenvectors = compute_largest_eigenpairs(operator, converged, n_missing)
        if not eigenvectors.size:
            raise EmbeddingError("The neighborhoods are too degenerate to determine an embedding.")
        converged = np.hstack([converged, eigenvectors])
    return converged[:, 1:]


@dataclass(frozen=True)
class _TriangularFactor:
    """A triangular matrix in CSC format, and its diagonal."""

    arrays: CSRArrays
    diagonal: FloatArray

    @classmethod
    def from_matrix(cls, matrix: csc_array) -> Self:
        return cls(to_csr_arrays(matrix), matrix.diagonal())


class SparseLUSolver:
    """The sparse LU factorization of a slightly shifted A, which solves for blocks of vectors."""

    def __init__(self, matrix: csr_array) -> None:
        try:
            factors = _factorize_transpose(matrix, SHIFT)
        except RuntimeError:
            factors = _factorize_transpose(matrix, RETRY_SHIFT)
        self._row_order = factors.perm_r.copy()
        self._column_order = factors.perm_c.copy()
        self._inverse_row_order = np.argsort(factors.perm_r)
        self._inverse_column_order = np.argsort(factors.perm_c)
        self._lower = _TriangularFactor.from_matrix(factors.L)
        self._upper = _TriangularFactor.from_matrix(factors.U)

    def solve(self, columns: FloatArray, transposed: bool = False) -> FloatArray:
        """Return A⁻¹ or, if `transposed`, A⁻ᵀ times `columns`, of shape (n_points, n_vectors)."""
        # The factors are those of Aᵀ, so a system in A is solved with Uᵀ and then Lᵀ.
        if transposed:
            first, second = self._lower, self._upper
            input_order, output_order = self._inverse_row_order, self._column_order
        else:
            first, second = self._upper, self._lower
            input_order, output_order = self._inverse_column_order, self._row_order

        def solve_block(block: FloatArray) -> FloatArray:
            _solve_triangular(first.arrays, first.diagonal, block, is_lower=True, is_csc=transposed)
            _solve_triangular(
                second.arrays, second.diagonal, block, is_lower=False, is_csc=transposed
            )
            return block

        solution = map_blocks(solve_block, columns.take(input_order, axis=0))
        return np.asarray(solution.take(output_order, axis=0))


def _factorize_transpose(matrix: csr_array, shift: float) -> SuperLU:
    """Return the LU factors of the transpose of `matrix`, with its diagonal shifted."""
    # A round trip through CSC is the fastest way to a copy with sorted indices.
    shifted = matrix.tocsc().tocsr()
    diagonal = matrix.diagonal()
    shifted.setdiag(diagonal + shift * max(diagonal.max(), 1))
    return splu(
        shifted.T,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=DIAGONAL_PIVOT_THRESHOLD,
        options={"SymmetricMode": True},
    )


def _apply_deflated_inverse(
    solver: SparseLUSolver, converged: FloatArray, left_basis: FloatArray | None, block: FloatArray
) -> FloatArray:
    """Apply M⁻¹ to `block`, in the orthogonal complement of `converged`.

    If M = AᵀA, `left_basis` is an orthonormal basis of A⁻ᵀ · `converged`. If M = A, it is None.
    """
    if left_basis is not None:
        block = project_out_basis(left_basis, solver.solve(block, transposed=True))
    return project_out_basis(converged, solver.solve(block))


@compile_kernel
def _solve_triangular(
    matrix: CSRArrays, diagonal: FloatArray, block: FloatArray, is_lower: bool, is_csc: bool
) -> None:
    """Solve a triangular system by substitution, in place in `block` (n_points, BLOCK_WIDTH).

    `matrix` is read in CSC format if `is_csc`, and otherwise in CSR format.
    """
    indptr, indices, data = matrix
    n_points = len(diagonal)
    for step in range(n_points):
        i = step if is_lower else n_points - 1 - step
        row = load_vector(BLOCK_WIDTH, block, i)
        if is_csc:
            row *= 1 / diagonal[i]
            for entry in range(indptr[i], indptr[i + 1]):
                j = indices[entry]
                store_vector(load_vector(BLOCK_WIDTH, block, j) - data[entry] * row, block, j)
        else:
            # Zero the row, so that the diagonal entry contributes nothing to the sum.
            store_vector(0 * row, block, i)
            for entry in range(indptr[i], indptr[i + 1]):
                row -= data[entry] * load_vector(BLOCK_WIDTH, block, indices[entry])
            row *= 1 / diagonal[i]
        store_vector(row, block, i)
