"""The default criterion, which measures how well an embedding preserves the data's manifold."""

from typing import Self

import numpy as np
from scipy.spatial.distance import squareform

from lemdim.core.arrays import FloatArray, IndexArray, compute_squared_norms
from lemdim.core.hyperparameters import clip_n_neighbors
from lemdim.core.parallel import map_batches
from lemdim.criteria.base import CandidateEmbedding, Criterion, ReferenceGeometry
from lemdim.criteria.local_metric import compute_edge_lengths, compute_neighborhood_grams
from lemdim.criteria.reconstruction import (
    N_RECONSTRUCTED_COMPONENTS,
    compute_residual_norms,
    quantize_coordinates,
)
from lemdim.criteria.residual_variance import normalize_for_correlation
from lemdim.criteria.selection_rules import (
    DIMENSION_PENALTY,
    CostCurve,
    DimensionBounds,
    DimensionChoice,
    select_penalized_dimension,
)
from lemdim.geometry.graph import find_geodesic_neighbors
from lemdim.geometry.log_euclidean import map_eigenvalues

# Added to the kernel's eigenvalues, so that the smallest, which are noise, do not dominate the
# logarithm. docs/method.md gives the reasons for this constant and the next two.
EIGENVALUE_OFFSET = 0.3
# The weight of the residual variance in the cost.
BENDING_WEIGHT = 2 / 3
# The number of geodesic neighbors on which each local metric is fitted. It must not exceed
# `local_metric.MAX_NEIGHBORHOOD_SIZE`.
NEIGHBORHOOD_SIZE = 32
# The memory that the shortest paths of one dimension need, in bytes per point.
SHORTEST_PATH_BYTES_PER_POINT = 256


class GeodesicCost(Criterion):
    """The default criterion: how well an embedding preserves geodesic distances and neighborhoods.

    It selects the dimension d with the lowest ``cost + 0.68 ln(1 + d)``.

    Notes
    -----
    ``cost = log_euclidean + rebuild_error + ⅔ bending``. Each term is a column of the results
    table, and detects one way to lose the manifold.

    ``log_euclidean``
        The Log-Euclidean distance [1]_ ‖L_X − L_Y‖ / ‖L_X − (trace L_X / m) I‖. Here
        L = Log(K₊ + 0.3 I), K₊ is the positive part of exp(−D / mean D), and D holds the geodesic
        distances between m landmarks on the data's neighbor graph. In the embedding, edges are
        measured in a local metric that undoes smooth stretching. A lost direction shortens them.
    ``rebuild_error``
        The mean distance between a sample and its reconstruction from its neighbors in the
        embedding, divided by the root mean square radius of the data. A self-overlap gives a sample
        the wrong neighbors.
    ``bending``
        The residual variance 1 − r² between the data's geodesic distances and the embedding's
        Euclidean distances, after the best linear map. A loop that is cut has distant ends.

    References
    ----------
    .. [1] Arsigny et al. (2006), for the Log-Euclidean distance.
    """

    name = "geodesic"
    label = "Cost"
    price = DIMENSION_PENALTY
    # Closer to the neighborhood size, the local linear maps would fit any embedding.
    max_dimension = NEIGHBORHOOD_SIZE * 3 // 4

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Precompute the data's side of each of the three terms.

        Parameters
        ----------
        reference : ReferenceGeometry
            The data that embeddings will be compared with.
        is_primary : bool
            Ignored, since this criterion is never approximated.

        Returns
        -------
        self : GeodesicCost
            The fitted criterion.
        """
        points = reference.data.points
        geodesics = reference.geodesics
        n_neighbors = clip_n_neighbors(NEIGHBORHOOD_SIZE, len(points))
        self._neighbors = find_geodesic_neighbors(reference.graph, n_neighbors)
        self._grams = compute_neighborhood_grams(points, self._neighbors, reference.unit)
        [self._log_kernel] = compute_log_kernels(geodesics[None])
        isotropic = np.mean(np.diag(self._log_kernel)) * np.eye(len(self._log_kernel))
        self._log_kernel_scale = np.linalg.norm(self._log_kernel - isotropic)

        self._pair_rows, self._pair_columns = np.triu_indices(len(geodesics), 1)
        self._normalized_geodesics = normalize_for_correlation(squareform(geodesics, checks=False))
        squares = np.square(geodesics, dtype=np.float64)
        squares -= squares.mean(axis=0)
        self._inner_products = (squares - squares.mean(axis=1, keepdims=True)) / -2

        # This comes last, since another thread may still be computing the principal components.
        components = reference.data.signal.components[:, :N_RECONSTRUCTED_COMPONENTS]
        radius = np.sqrt(compute_squared_norms(components).mean())
        self._components = np.ascontiguousarray(components / radius)
        return super().fit(reference, is_primary)

    def read(self, curve: CostCurve, evidence: DimensionBounds) -> DimensionChoice:
        """Select the dimension with the lowest penalized cost.

        Parameters
        ----------
        curve : CostCurve
            The lowest cost at each dimension.
        evidence : DimensionBounds
            The dimension is raised to ``evidence.layout``, and otherwise capped at
            ``evidence.rank``.

        Returns
        -------
        DimensionChoice
            Its range spans the selections at twice and at half the penalty. It is sharp if they
            agree.
        """
        return select_penalized_dimension(curve, evidence)

    def evaluate_candidate(self, candidate: CandidateEmbedding) -> dict[str, FloatArray]:
        """Compute the cost and its three terms at each dimension of one fit.

        Parameters
        ----------
        candidate : CandidateEmbedding
            The coordinates, and the dimensions to evaluate.

        Returns
        -------
        dict of str to ndarray of shape (n_dimensions,)
            The columns `column`, ``"log_euclidean"``, ``"rebuild_error"`` and ``"bending"``.
        """
        dimensions = np.array(candidate.dimensions)
        coordinates = quantize_coordinates(candidate.coordinates[:, : dimensions[-1]])
        distance = self._compute_log_euclidean_distance(coordinates, dimensions)
        reconstruction_error = self._compute_reconstruction_error(coordinates, dimensions)
        residual_variance = self._compute_residual_variance(coordinates, dimensions)
        return {
            self.column: distance + reconstruction_error + BENDING_WEIGHT * residual_variance,
            "log_euclidean": distance,
            "rebuild_error": reconstruction_error,
            "bending": residual_variance,
        }

    def _compute_log_euclidean_distance(
        self, coordinates: FloatArray, dimensions: IndexArray
    ) -> FloatArray:
        """Return the ``log_euclidean`` term at each of `dimensions`."""
        edges = self.reference.graph.edges
        lengths = compute_edge_lengths(coordinates, self._neighbors, self._grams, edges)

        def compute_batch(batch: slice) -> FloatArray:
            geodesics = self.reference.paths(lengths[dimensions[batch] - 1])
            differences = compute_log_kernels(geodesics) - self._log_kernel
            distances = np.linalg.norm(differences, axis=(1, 2)) / self._log_kernel_scale
            return np.asarray(distances, np.float64)

        bytes_per_dimension = SHORTEST_PATH_BYTES_PER_POINT * len(coordinates)
        return np.concatenate(map_batches(compute_batch, len(dimensions), bytes_per_dimension))

    def _compute_reconstruction_error(
        self, coordinates: FloatArray, dimensions: IndexArray
    ) -> FloatArray:
        """Return the leave-one-out ``rebuild_error`` term at each of `dimensions`."""
        norms = compute_residual_norms(self._components, coordinates, dimensions.tolist())
        return np.asarray(norms.mean(axis=1))

    def _compute_residual_variance(
        self, coordinates: FloatArray, dimensions: IndexArray
    ) -> FloatArray:
        """Return the ``bending`` term at each of `dimensions`.

        Distances are measured after the linear map that best fits the geodesics' inner products.
        """
        landmarks = coordinates[self.reference.landmarks]
        # QR orthonormalizes in order, so the quadratic form of fewer columns is a leading block.
        basis = np.linalg.qr(landmarks - landmarks.mean(axis=0)).Q.T
        quadratic_form = basis @ self._inner_products @ basis.T
        triangular_form = np.tril(quadratic_form) + np.tril(quadratic_form, -1)
        offsets = basis[:, self._pair_rows] - basis[:, self._pair_columns]
        squared_distances = np.cumsum(offsets * (triangular_form @ offsets), axis=0)
        distances = np.sqrt(squared_distances.take(dimensions - 1, axis=0, mode="clip").clip(0))
        correlations = normalize_for_correlation(distances) @ self._normalized_geodesics
        return np.asarray(1 - correlations**2)


def compute_log_kernels(distances: FloatArray) -> FloatArray:
    """Return Log(K₊ + `EIGENVALUE_OFFSET` I) for each D in a stack of shape (n_matrices, m, m).

    K₊ is exp(−D / mean D) with its negative eigenvalues set to zero. A distance matrix has no real
    logarithm, whereas this kernel is positive definite and does not depend on the unit of D.
    """
    means = distances.mean(axis=(1, 2), keepdims=True)
    kernels = np.exp(distances / -np.where(means > 0, means, 1))
    return map_eigenvalues(kernels, lambda values: np.log(values.clip(0) + EIGENVALUE_OFFSET))
