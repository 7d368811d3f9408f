"""PCA of each point's neighborhood, and the assembly of per-neighborhood blocks into a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import csr_array

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.jit import compile_kernel
from lemdim.core.parallel import map_batches
from lemdim.eigensolvers.alignment_matrix import CSRArrays, to_csr_arrays
from lemdim.geometry.neighbors import build_neighbor_matrix
from lemdim.geometry.points import BasePoints, CoordinatePoints

# An eigenvalue below this fraction of its neighborhood's largest is rounding error.
MIN_LOCAL_EIGENVALUE_RATIO = 1e-13


@dataclass(frozen=True)
class LocalPCA:
    """The eigenpairs of each neighborhood's Gram matrix, in descending order of eigenvalue.

    Attributes
    ----------
    members : ndarray of shape (n_points, n_members)
        The point indices of each neighborhood.
    eigenvalues : ndarray of shape (n_points, n_axes)
        The eigenvalues, with negligible ones set to zero.
    axes : ndarray of shape (n_points, n_axes, n_neighbors)
        Unit eigenvectors, or zeros where the eigenvalue is zero.
    """

    members: IndexArray
    eigenvalues: FloatArray
    axes: FloatArray

    @classmethod
    def from_points(cls, points: BasePoints, n_neighbors: int, *, centered: bool) -> Self:
        """Decompose every neighborhood.

        If `centered`, offsets are from the neighbors' mean. Otherwise they are from the point
        itself, which then is the first of ``n_neighbors + 1`` members.
        """
        neighbors = points.find_neighbors(n_neighbors).indices
        n_columns = points.values.shape[1]
        # Centering by a change of basis keeps even low-variance axes orthogonal to the constant.
        basis = helmert(n_neighbors).T if centered else np.eye(n_neighbors)

        def decompose_batch(batch: slice) -> tuple[FloatArray, FloatArray]:
            indices = np.arange(batch.start, batch.stop)
            if isinstance(points, CoordinatePoints) and 2 * n_columns < n_neighbors:
                # The matrix of offsets is much smaller than its Gram matrix.
                offsets = basis.T @ (points.values[neighbors[batch]] - points.values[indices, None])
                vectors, singular_values, _ = np.linalg.svd(offsets, full_matrices=False)
                values = singular_values**2
            else:
                grams = points.compute_grams(indices, neighbors[batch])
                values, vectors = np.linalg.eigh(basis.T @ grams @ basis)
                values = values[..., ::-1][..., :n_columns]
                vectors = vectors[..., ::-1][..., :n_columns]
            is_nonzero = values > MIN_LOCAL_EIGENVALUE_RATIO * values[:, :1]
            return values * is_nonzero, vectors.mT @ basis.T * is_nonzero[:, :, None]

        bytes_per_point = 8 * n_neighbors * (n_neighbors + n_columns)
        batches = map_batches(decompose_batch, len(points), bytes_per_point)
        eigenvalues, axes = zip(*batches, strict=True)
        members = neighbors if centered else np.column_stack([np.arange(len(points)), neighbors])
        return cls(members.copy(), np.concatenate(eigenvalues), np.concatenate(axes))

    @property
    def n_neighbors(self) -> int:
        """The number of neighbors of each point."""
        return int(self.axes.shape[2])

    def assemble_blocks(self, vectors: FloatArray, scales: FloatArray) -> csr_array:
        """Return Σ_i (I + Σ_j s_ij v_ij v_ijᵀ), where block i is indexed by ``members[i]``.

        `vectors` has shape (n_points, n_terms, n_members), and `scales` (n_points, n_terms).
        """
        incidence, sparsity_pattern = self._sparsity_structure
        matrix = sparsity_pattern.copy()
        _accumulate_blocks(
            to_csr_arrays(matrix), to_csr_arrays(incidence), self.members, vectors, scales
        )
        return matrix

    @cached_property
    def _sparsity_structure(self) -> tuple[csr_array, csr_array]:
        """The incidence matrix, and the pattern of the pairs of points that share a neighborhood.

        Entry (i, j) of the incidence matrix is the one-based index of point i in neighborhood j.
        """
        n_points, n_members = self.members.shape
        member_numbers = np.tile(np.arange(1.0, n_members + 1), (n_points, 1))
        membership = build_neighbor_matrix(self.members, member_numbers, n_points)
        incidence = membership.T.tocsr()
        # Transposing the symmetric product sorts its indices.
        return incidence, (incidence @ membership).T.tocsr()


@compile_kernel
def _accumulate_blocks(
    matrix: CSRArrays,
    incidence: CSRArrays,
    members: IndexArray,
    vectors: FloatArray,
    scales: FloatArray,
) -> None:
    """Fill the data of `matrix`. Row i sums one row of each block that contains point i."""
    indptr, indices, data = matrix
    incidence_indptr, neighborhoods, member_numbers = incidence
    dense_row = np.zeros(len(members))
    block_row = np.zeros(members.shape[1])
    for point in range(len(members)):
        for entry in range(incidence_indptr[point], incidence_indptr[point + 1]):
            neighborhood = neighborhoods[entry]
            member_index = np.intp(member_numbers[entry]) - 1
            block_row[member_index] = 1
            for term in range(scales.shape[1]):
                factor = scales[neighborhood, term] * vectors[neighborhood, term, member_index]
                if factor != 0:
                    for j in range(len(block_row)):
                        block_row[j] += factor * vectors[neighborhood, term, j]
            for j in range(len(block_row)):
                dense_row[members[neighborhood, j]] += block_row[j]
                block_row[j] = 0
        for entry in range(indptr[point], indptr[point + 1]):
            data[entry] = dense_row[indices[entry]]
            dense_row[indices[entry]] = 0
