"""Detection of new samples that the training points reconstruct poorly.

In many dimensions, an out-of-distribution sample need not be farther from its neighbors than a
training point is. Its relative residual reveals it: the error of its locally linear
reconstruction, divided by the mean distance to its neighbors.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lemdim.core.arrays import BoolArray, FloatArray, select_evenly_spaced
from lemdim.core.hyperparameters import clip_n_neighbors
from lemdim.geometry.barycenter import (
    compute_reconstruction_weights,
    get_interpolation_regularization,
)
from lemdim.geometry.neighbors import BarycenterWeights, Neighbors
from lemdim.geometry.points import BasePoints

# The parameters of the reconstruction, which are independent of the embedding's.
N_NOVELTY_NEIGHBORS = 30
NOVELTY_REG = 1e-3
# A sample is novel if its relative residual exceeds this quantile of the training points'.
NOVELTY_QUANTILE = 0.99
# To save time, only samples whose residual under the embedding's parameters exceeds this quantile
# are tested.
SCREENING_QUANTILE = 0.8
# The number of training points from which the quantiles are estimated.
N_CALIBRATION_POINTS = 1000


@dataclass(frozen=True)
class NoveltyDetector:
    """Compares relative residuals with the training points' leave-one-out residuals.

    Attributes
    ----------
    points : BasePoints
        The training points.
    screening_threshold : float
        The `SCREENING_QUANTILE` of the residuals under the embedding's parameters.
    novelty_threshold : float
        The `NOVELTY_QUANTILE` of the residuals under `N_NOVELTY_NEIGHBORS` and `NOVELTY_REG`.
    """

    points: BasePoints
    screening_threshold: float
    novelty_threshold: float

    @classmethod
    def from_points(cls, points: BasePoints, n_neighbors: int, reg: float) -> Self:
        """Calibrate a detector for samples that are interpolated with `n_neighbors` and `reg`."""
        indices = select_evenly_spaced(len(points), N_CALIBRATION_POINTS)
        k = clip_n_neighbors(max(n_neighbors, N_NOVELTY_NEIGHBORS), len(points))
        queries = points.values[indices]
        neighbors = points.find_nearest(queries, k + 1).exclude_self(indices, k)
        screening_residuals = _compute_relative_residuals(
            points, queries, neighbors.keep_nearest(n_neighbors), reg
        )
        novelty_residuals = _compute_relative_residuals(
            points, queries, neighbors.keep_nearest(N_NOVELTY_NEIGHBORS), NOVELTY_REG
        )
        return cls(
            points,
            screening_threshold=float(np.quantile(screening_residuals, SCREENING_QUANTILE)),
            novelty_threshold=float(
                np.quantile(novelty_residuals, NOVELTY_QUANTILE, method="higher")
            ),
        )

    def detect_novelties(
        self, queries: FloatArray, weights: BarycenterWeights, distances: FloatArray
    ) -> BoolArray:
        """Return which `queries` are novel.

        `weights` and `distances`, of shape (n_queries, n_neighbors), are their interpolation's.
        """
        residual_norms = self.points.compute_residual_norms(queries, weights)
        is_novel = residual_norms > self.screening_threshold * distances.mean(axis=1)
        candidates = queries[is_novel]
        if len(candidates):
            k = clip_n_neighbors(N_NOVELTY_NEIGHBORS, len(self.points))
            neighbors = self.points.find_nearest(candidates, k)
            residuals = _compute_relative_residuals(self.points, candidates, neighbors, NOVELTY_REG)
            is_novel[is_novel] = residuals > self.novelty_threshold
        return np.asarray(is_novel)


def _compute_relative_residuals(
    points: BasePoints, queries: FloatArray, neighbors: Neighbors, reg: float
) -> FloatArray:
    """Return each query's reconstruction error, divided by its mean distance to `neighbors`."""
    regularization = get_interpolation_regularization(reg, neighbors.indices.shape[1])
    weights = compute_reconstruction_weights(points, queries, neighbors.indices, *regularization)
    norms = points.compute_residual_norms(queries, BarycenterWeights(neighbors.indices, weights))
    return np.asarray(norms / neighbors.distances.mean(axis=1))
