"""The alignment matrix M, whose smallest eigenvectors are the embedding."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components

from lemdim.core.arrays import FloatArray, IndexArray, UInt32Array

# SciPy's (indptr, indices, data) of a CSR or CSC matrix, in the form that compiled kernels take.
CSRArrays: TypeAlias = tuple[UInt32Array, UInt32Array, FloatArray]


@dataclass(frozen=True)
class AlignmentMatrix:
    """A positive semidefinite matrix M that has the constant vector in its null space.

    Attributes
    ----------
    matrix : csr_array of shape (n_points, n_points)
        The matrix A.
    squared : bool
        If true, M = AᵀA. Otherwise, M = A.
    classes : ndarray of shape (n_points,)
        The index of each point's closed class, or -1 for a point in none. A closed class is a
        strongly connected component of the graph of A that has no outgoing edge. Each class has a
        null vector that is 1 on that class and 0 on the other classes.
    """

    matrix: csr_array
    squared: bool
    classes: IndexArray

    @classmethod
    def from_matrix(cls, matrix: csr_array, *, squared: bool) -> Self:
        """Build M from A, and label the closed classes."""
        _, components = connected_components(matrix, connection="strong")
        source_components = np.repeat(components, np.diff(matrix.indptr))
        is_outgoing = source_components != components[matrix.indices]
        is_closed = ~np.isin(components, source_components[is_outgoing])
        classes = np.full(len(components), -1)
        classes[is_closed] = np.unique(components[is_closed], return_inverse=True)[1]
        return cls(matrix, squared, classes)

    @property
    def n_points(self) -> int:
        """The number of rows of M."""
        return len(self.classes)

    @property
    def n_classes(self) -> int:
        """The number of closed classes, a lower bound on the dimension of the null space."""
        return int(self.classes.max()) + 1

    @property
    def n_entries(self) -> int:
        """The number of stored entries that a product with M reads, in both of its factors."""
        return int(self.matrix.nnz + (self.matrix.nnz if self.squared else self.n_points))

    def count_required_vectors(self, count: int) -> int:
        """Return `count`, raised to cover the null space, all of which `fix_null_basis` needs."""
        return max(count, self.n_classes - 1)

    def estimate_norm(self) -> float:
        """Return the largest diagonal entry of M, or 1. It is of the order of the norm of M."""
        matrix = self.matrix
        diagonal = (
            np.bincount(matrix.indices, matrix.data**2) if self.squared else matrix.diagonal()
        )
        return float(diagonal.max(initial=1))

    def build_left_factor(self) -> csr_array:
        """Return the matrix B with M = BA, which is Aᵀ or the identity."""
        return self.matrix.T.tocsr() if self.squared else eye_array(self.n_points, format="csr")

    def build_class_indicators(self, max_columns: int) -> FloatArray:
        """Return the first classes' indicator vectors, of shape (n_points, at most `max_columns`).

        The last class is always omitted, since the constant vector and the other classes imply it.
        """
        n_columns = min(self.n_classes - 1, max_columns)
        return np.equal.outer(self.classes, np.arange(n_columns)).astype(float)

    def fix_null_basis(self, vectors: FloatArray) -> FloatArray:
        """Rotate the null vectors to a basis that depends only on the classes, and return them.

        The first ``n_classes - 1`` columns of `vectors` must span the null space without the
        constant vector. They are overwritten.
        """
        n_null = self.n_classes - 1
        if n_null == 0:
            return vectors
        null_vectors = vectors[:, :n_null]
        # A null vector is constant on each class, so one member of each class determines it.
        representatives = np.unique(self.classes, return_index=True)[1][-self.n_classes :]
        contrasts = null_vectors[representatives[:-1]] - null_vectors[representatives[-1]]
        vectors[:, :n_null] = null_vectors @ np.linalg.qr(np.linalg.pinv(contrasts)).Q
        return vectors

    def refine_eigenvectors(self, vectors: FloatArray) -> FloatArray:
        """Return the eigenvectors in the span of the orthonormal `vectors`, in ascending order.

        They are the right singular vectors of A times `vectors`, whose condition number is not
        squared. The span must include the non-constant null vectors, which get their fixed basis.
        """
        triangle = np.linalg.qr(self.matrix @ vectors, mode="r")
        return self.fix_null_basis(vectors @ np.linalg.svd(triangle).Vh[::-1].T.copy())

    def compute_eigenvalues(self, vectors: FloatArray) -> FloatArray:
        """Return the Rayleigh quotient vᵀMv of each unit column v of `vectors`."""
        products = self.matrix @ vectors
        return np.asarray(np.einsum("ij,ij->j", products, products if self.squared else vectors))

    def compute_singular_values(self, vectors: FloatArray) -> FloatArray:
        """Return the singular value of A for each unit eigenvector of M, relative to its norm."""
        eigenvalues = self.compute_eigenvalues(vectors) / self.estimate_norm()
        return np.sqrt(eigenvalues) if self.squared else eigenvalues


def to_csr_arrays(matrix: csr_array) -> CSRArrays:
    """Return the arrays of a compressed sparse matrix. The data array is not copied."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


def orthonormalize_with_constant(columns: FloatArray) -> FloatArray:
    """Orthonormalize the constant vector and then `columns`, to shape (n_points, 1 + n_columns)."""
    return np.linalg.qr(np.column_stack([np.ones(len(columns)), columns])).Q
