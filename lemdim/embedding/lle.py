"""Standard locally linear embedding, equal to scikit-learn's up to column signs and scales."""

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray, fix_column_signs, scale_to_unit_variance
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix
from lemdim.eigensolvers.dispatch import compute_smallest_eigenvectors
from lemdim.eigensolvers.multiplicity import (
    count_stable_vectors,
    fix_eigenspace_bases,
    is_null_space_larger,
)
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.geometry.barycenter import compute_reconstruction_weights
from lemdim.geometry.neighbors import build_neighbor_matrix
from lemdim.geometry.sample_set import SampleSet


class LLE(Reducer):
    """Minimize Σ_i ‖y_i − Σ_j w_ij y_j‖² over uncorrelated columns of unit variance."""

    name = "lle"
    has_neighbors = True
    has_reg = True
    is_nested = True
    is_local = True

    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Compute the reconstruction weights W, and embed by the eigenvectors of their M."""
        points = data.points
        neighbors = points.find_neighbors(neighborhood.effective_n_neighbors).indices
        weights = compute_reconstruction_weights(
            points, np.arange(len(points)), neighbors, neighborhood.effective_reg
        )
        return solve_embedding(build_alignment_matrix(neighbors, weights), n_components)


def build_alignment_matrix(neighbors: IndexArray, weights: FloatArray) -> AlignmentMatrix:
    """Return M = (I − W)ᵀ(I − W), from arrays of shape (n_points, n_neighbors)."""
    n_points = len(neighbors)
    # The order within rows determines the numbering of the closed classes, and so the null basis.
    columns = np.column_stack([neighbors[:, ::-1], np.arange(n_points)])
    entries = np.column_stack([-weights[:, ::-1], np.ones(n_points)])
    residual_operator = build_neighbor_matrix(columns, entries, n_points)
    return AlignmentMatrix.from_matrix(residual_operator, squared=True)


def solve_embedding(alignment: AlignmentMatrix, n_components: int) -> EmbeddingResult:
    """Return the smallest non-constant eigenvectors of M, with unit variance and fixed signs."""
    eigenvectors = compute_smallest_eigenvectors(alignment, n_components)
    singular_values = alignment.compute_singular_values(eigenvectors)
    eigenvectors = fix_eigenspace_bases(alignment, eigenvectors, singular_values)
    return EmbeddingResult(
        fix_column_signs(scale_to_unit_variance(eigenvectors)),
        unique=alignment.n_classes == 1 and not is_null_space_larger(alignment, singular_values),
        n_stable_components=count_stable_vectors(singular_values),
    )
