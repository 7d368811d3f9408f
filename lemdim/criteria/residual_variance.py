"""The standard baseline: the fraction of the distances' variance that an embedding leaves out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import squareform

from lemdim.core.arrays import FloatArray, IndexArray, sample_indices
from lemdim.core.jit import compile_kernel
from lemdim.criteria.base import SAMPLED_ROWS, CandidateEmbedding, Criterion, ReferenceGeometry
from lemdim.criteria.selection_rules import CostCurve, DimensionBounds, DimensionChoice

# Distances are constant, up to rounding, if their variance is below this fraction of their mean
# square.
MIN_VARIANCE_RATIO = 1e-12


class ResidualVariance(Criterion):
    """The residual variance of pairwise distances, with the dimension selected at the elbow.

    Notes
    -----
    ``cost = 1 − r²``, where r is the Pearson correlation between the Euclidean distances in the
    data and those in the embedding, over at most 200 landmarks. This is the baseline of the paper
    in docs/paper.md. Tenenbaum's form, which has geodesic distances in the data, is reported in the
    column ``geodesic_residual_variance``, and does not affect the selection.
    """

    name = "residual-variance"
    label = "Residual variance"

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Precompute the Euclidean and the geodesic distances between landmarks in the data.

        Parameters
        ----------
        reference : ReferenceGeometry
            The data that embeddings will be compared with.
        is_primary : bool
            Ignored, since this criterion is computed the same way in either case.

        Returns
        -------
        self : ResidualVariance
            The fitted criterion.
        """
        points = reference.data.points
        landmarks = sample_indices(len(points), SAMPLED_ROWS, reference.seed)
        distances = points.compute_distances(landmarks, landmarks)
        self._euclidean = _LandmarkDistances.from_matrix(landmarks, distances)
        self._geodesic = _LandmarkDistances.from_matrix(reference.landmarks, reference.geodesics)
        return super().fit(reference, is_primary)

    def evaluate_candidate(self, candidate: CandidateEmbedding) -> dict[str, FloatArray]:
        """Compute both forms of the residual variance at each dimension of one fit.

        Parameters
        ----------
        candidate : CandidateEmbedding
            The coordinates, and the dimensions to evaluate.

        Returns
        -------
        dict of str to ndarray of shape (n_dimensions,)
            The Euclidean form in `column`, and the geodesic form with the prefix ``geodesic_``.
        """
        return {
            self.column: _compute_residual_variances(candidate, self._euclidean),
            f"geodesic_{self.column}": _compute_residual_variances(candidate, self._geodesic),
        }

    def read(self, curve: CostCurve, evidence: DimensionBounds) -> DimensionChoice:
        """Select the dimension whose cost is farthest below the chord between the curve's ends.

        Parameters
        ----------
        curve : CostCurve
            The lowest cost at each dimension.
        evidence : DimensionBounds
            Ignored.

        Returns
        -------
        DimensionChoice
            The elbow, with no estimate of its uncertainty.
        """
        return DimensionChoice.from_dimension(find_elbow(curve))


def find_elbow(curve: CostCurve) -> int:
    """Return the dimension farthest below the curve's chord, or else that of the lowest cost."""
    chord = np.interp(curve.dimensions, curve.dimensions[[0, -1]], curve.costs[[0, -1]])
    depths = chord - curve.costs
    index = depths.argmax() if depths.max() > 0 else curve.costs.argmin()
    return int(curve.dimensions[index])


def normalize_for_correlation(values: FloatArray) -> FloatArray:
    """Center each row and scale it to unit norm, so that a dot product is a Pearson correlation."""
    centered = values - values.mean(axis=-1, dtype=np.float64, keepdims=True)
    norms = np.linalg.norm(centered, axis=-1, keepdims=True)
    return np.asarray(centered / np.where(norms > 0, norms, 1))


@dataclass(frozen=True)
class _LandmarkDistances:
    """The indices of landmarks, and their condensed distances, normalized for correlation."""

    landmarks: IndexArray
    normalized_distances: FloatArray

    @classmethod
    def from_matrix(cls, landmarks: IndexArray, distances: FloatArray) -> Self:
        return cls(landmarks, normalize_for_correlation(squareform(distances, checks=False)))


def _compute_residual_variances(
    candidate: CandidateEmbedding, reference: _LandmarkDistances
) -> FloatArray:
    """Return 1 − r² at each dimension of `candidate`. Constant distances give 1."""
    columns = candidate.coordinates[reference.landmarks, : candidate.dimensions[-1]].T
    columns = (columns - columns[:, :1]) / (np.ptp(columns) or 1)
    target = reference.normalized_distances
    sums, square_sums, product_sums = _sum_distances(np.ascontiguousarray(columns), target)
    centered_square_sums = square_sums - sums**2 / len(target)
    has_variance = centered_square_sums > MIN_VARIANCE_RATIO * square_sums
    explained = product_sums**2 / np.where(has_variance, centered_square_sums, np.inf)
    return np.asarray(np.clip(1 - explained, 0, 1)[np.subtract(candidate.dimensions, 1)])


@compile_kernel
def _sum_distances(
    columns: FloatArray, target: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Σr, Σr² and Σ r · target over the distances r of all pairs of points.

    `columns` has shape (n_components, n_points), and `target` is in SciPy's condensed order.
    Entry j of each result is for the distances in the first j + 1 components.
    """
    n_components, n_points = columns.shape
    sums = np.zeros(n_components)
    square_sums = np.zeros(n_components)
    product_sums = np.zeros(n_components)
    squared_distances = np.empty(n_points)
    start = 0
    for point in range(1, n_points):
        row_target = target[start : start + n_points - point]
        squared_distances[:] = 0
        for j in range(n_components):
            origin = columns[j, point - 1]
            endpoints = columns[j, point:]
            row_sum = row_square_sum = row_product_sum = 0.0
            for pair in range(len(row_target)):
                squared_distances[pair] += (endpoints[pair] - origin) ** 2
                distance = np.sqrt(squared_distances[pair])
                row_sum += distance
                row_square_sum += squared_distances[pair]
                row_product_sum += distance * row_target[pair]
            sums[j] += row_sum
            square_sums[j] += row_square_sum
            product_sums[j] += row_product_sum
        start += len(row_target)
    return sums, square_sums, product_sums
