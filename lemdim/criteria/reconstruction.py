"""The leave-one-out reconstruction error, which selects the detail when there are no labels."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from lemdim.core.arrays import FloatArray, scale_to_unit_variance, select_evenly_spaced
from lemdim.criteria.base import (
    GRAPH_NEIGHBORS,
    SAMPLED_ROWS,
    CandidateEmbedding,
    Criterion,
    ReferenceGeometry,
)
from lemdim.criteria.selection_rules import CostCurve, DimensionBounds, DimensionChoice
from lemdim.geometry.barycenter import iter_barycenter_weights

# An error within this fraction of the lowest one is no longer an improvement.
ERROR_TOLERANCE = 0.2
# The shape needs no further coordinate if its error is below this fraction of the distance between
# neighbors, which is the resolution of the sample.
SUFFICIENT_ERROR = 0.25
# Bounds the work: samples are reconstructed in at most this many principal components.
N_RECONSTRUCTED_COMPONENTS = 64
COORDINATE_DECIMALS = 6


class ReconstructionError(Criterion):
    """The error of reconstructing each sample from its neighbors in the embedding.

    A sample is left out, and predicted as the barycenter of its 2(d + 2) nearest others in the
    embedding. With r_i the norm of its residual in the principal components above the noise, and h
    the mean distance to a sample's 10th neighbor in the data, the error is (mean √r_i)² / h. The
    square root keeps a few poorly reconstructed samples from deciding d.
    """

    name = "reconstruction"
    column = "reconstruction_error"
    label = "Reconstruction error"

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Store the denoised data in units of the distance between neighbors."""
        points = reference.data.points
        signal = reference.data.signal
        n_components = np.clip(signal.points.values.shape[1], 1, N_RECONSTRUCTED_COMPONENTS)
        neighbors = points.find_neighbors(min(GRAPH_NEIGHBORS, len(points) - 1))
        unit = neighbors.distances[:, -1].mean()
        self._values = np.ascontiguousarray(signal.components[:, :n_components] / unit)
        return super().fit(reference, is_primary)

    def evaluate_candidate(self, candidate: CandidateEmbedding) -> dict[str, FloatArray]:
        """Return the error at each of the candidate's dimensions."""
        dimensions = candidate.dimensions
        coordinates = quantize_coordinates(candidate.coordinates[:, : dimensions[-1]])
        residuals = compute_residual_norms(self._values, coordinates, dimensions)
        return {self.column: np.sqrt(residuals).mean(axis=1) ** 2}

    def read(self, curve: CostCurve, evidence: DimensionBounds) -> DimensionChoice:
        """Select the curve's first d if it suffices, else where the error stops improving."""
        threshold = (1 + ERROR_TOLERANCE) * curve.costs.min()
        index = 0 if curve.costs[0] <= SUFFICIENT_ERROR else np.argmax(curve.costs <= threshold)
        return DimensionChoice.from_dimension(int(curve.dimensions[index]))


def quantize_coordinates(coordinates: FloatArray) -> FloatArray:
    """Standardize and round, so that the solver's noise does not separate collapsed points."""
    return scale_to_unit_variance(coordinates).round(COORDINATE_DECIMALS)


def compute_residual_norms(
    values: FloatArray, coordinates: FloatArray, dimensions: Sequence[int]
) -> FloatArray:
    """Return the leave-one-out residual norms of a sample of the rows of `values`.

    Each is predicted from its neighbors in the first d `coordinates`, for each of the ascending
    `dimensions`. The result has shape (n_dimensions, n_sampled).
    """
    indices = select_evenly_spaced(len(coordinates), SAMPLED_ROWS)
    weights = iter_barycenter_weights(coordinates, coordinates[indices], dimensions, indices)
    residuals = np.array([w.interpolate_rows(values) for w in weights]) - values[indices]
    return np.asarray(np.sqrt(np.vecdot(residuals, residuals)))
