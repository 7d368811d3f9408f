"""The out-of-sample extension: coordinates for rows that were not fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray, Matrix
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.core.parallel import make_batch_slices
from lemdim.embedding.base import EmbeddingResult
from lemdim.embedding.component_alignment import get_coordinates
from lemdim.geometry.barycenter import (
    compute_reconstruction_weights,
    get_interpolation_regularization,
)
from lemdim.geometry.neighbors import BarycenterWeights
from lemdim.geometry.points import BasePoints, Queries
from lemdim.model.novelty_detection import NoveltyDetector
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.preprocessing.encoders import FeaturePointEncoder, OutOfRangeError, PointEncoder
from lemdim.preprocessing.imputation_report import ImputationReport

# The memory for one batch of rows: enough that the setup of each neighbor search is negligible.
TRANSFORM_BATCH_BYTES = 64 << 20
# Duplicate radii are enlarged against rounding: by this factor, and by this fraction of the
# data's extent.
DUPLICATE_RADIUS_FACTOR = 1.001
ROUNDING_TOLERANCE = 1e-13
# In half-widths of the embedding's bounding box: how far outside it outliers start, and how much
# farther they lie for each tenfold distance.
OUTLIER_MARGIN = 0.25
# Three times the fraction of in-distribution samples that are novel by chance.
MAX_CHANCE_NOVELTY_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class TransformResult:
    """The coordinates of transformed rows, and which rows are out of distribution.

    Attributes
    ----------
    coordinates : ndarray of shape (n_rows, n_components)
        The embedding.
    groups : ndarray of shape (n_rows,)
        The group ID of each row's nearest training point.
    is_outlier : ndarray of shape (n_rows,)
        The rows that are far from every training point. Interpolation moves them outward.
    is_novel : ndarray of shape (n_rows,)
        The rows that their neighbors reconstruct poorly. Their coordinates are not affected.
    imputation : ImputationReport
        The cells that preprocessing imputed.
    """

    coordinates: FloatArray
    groups: IndexArray
    is_outlier: BoolArray
    is_novel: BoolArray
    imputation: ImputationReport = field(default_factory=ImputationReport)

    @property
    def is_far(self) -> BoolArray:
        """The rows that are outliers or novel."""
        return self.is_outlier | self.is_novel

    @property
    def exceeds_chance(self) -> bool:
        """Whether any row is an outlier, or more are novel than chance explains."""
        return bool(self.is_outlier.any() or self.is_novel.mean() > MAX_CHANCE_NOVELTY_FRACTION)


@dataclass(frozen=True, eq=False)
class NeighborInterpolation:
    """Queries expressed in terms of the training points, for any coordinates of those points.

    Attributes
    ----------
    nearest_indices : ndarray of shape (n_queries,)
        Each query's nearest training point.
    is_duplicate : ndarray of shape (n_queries,)
        Whether the query lies within that point's duplicate radius.
    outlier_scores : ndarray of shape (n_queries,)
        The distance to that point, divided by its outlier radius.
    distances : ndarray of shape (n_queries, n_neighbors)
        The distances to the neighbors.
    weights : BarycenterWeights
        The weights with which the neighbors reconstruct each query.
    reducer_coordinates : ndarray of shape (n_queries, n_components) or None
        The output of the reducer's own transform, if it has one.
    """

    nearest_indices: IndexArray
    is_duplicate: BoolArray
    outlier_scores: FloatArray
    distances: FloatArray
    weights: BarycenterWeights
    reducer_coordinates: FloatArray | None

    @property
    def is_outlier(self) -> BoolArray:
        """The queries that lie outside their nearest point's outlier radius."""
        return self.outlier_scores > 1

    def interpolate_coordinates(self, coordinates: FloatArray) -> FloatArray:
        """Return the queries' coordinates, given the points', of shape (n_points, d)."""
        if self.reducer_coordinates is not None:
            result = self.reducer_coordinates[:, : coordinates.shape[1]].copy()
        else:
            result = self.weights.interpolate_rows(coordinates)
            is_outlier = self.is_outlier
            if is_outlier.any():
                result[is_outlier] = _extrapolate_outliers(
                    coordinates, result[is_outlier], self.outlier_scores[is_outlier]
                )
        result[self.is_duplicate] = coordinates[self.nearest_indices[self.is_duplicate]]
        return result


@dataclass(frozen=True)
class OutOfSampleMapper:
    """Maps preprocessed rows into a fitted embedding. Of the data, it holds only the points.

    Attributes
    ----------
    encoder, retained_indices, points, group_ids, duplicate_radius, far_radius
        As in `TrainingSet`.
    coordinates : ndarray of shape (n_points, n_components)
        The embedding of the points.
    n_neighbors : int
        The number of neighbors from which a row is interpolated.
    reg : float
        The regularization of the interpolation weights.
    reducer_transform : callable or None
        The reducer's own map from rows to coordinates, which replaces the interpolation.
    """

    encoder: PointEncoder
    retained_indices: IndexArray
    points: BasePoints
    group_ids: IndexArray
    duplicate_radius: FloatArray
    far_radius: FloatArray
    coordinates: FloatArray
    n_neighbors: int
    reg: float
    reducer_transform: Callable[[FloatArray], FloatArray] | None

    @classmethod
    def from_embedding(
        cls,
        dataset: TrainingSet,
        neighborhood: NeighborhoodParameters,
        embedding: EmbeddingResult,
        n_components: int,
    ) -> Self:
        """Return a mapper into the first `n_components` coordinates of `embedding`."""
        duplicate_radius = dataset.duplicate_radius * DUPLICATE_RADIUS_FACTOR + ROUNDING_TOLERANCE
        return cls(
            encoder=dataset.encoder,
            retained_indices=dataset.retained_indices,
            points=dataset.points,
            group_ids=dataset.group_ids,
            duplicate_radius=duplicate_radius,
            far_radius=dataset.far_radius,
            coordinates=get_coordinates(dataset, embedding, n_components) * embedding.unit,
            n_neighbors=min(neighborhood.effective_n_neighbors, len(dataset)),
            reg=neighborhood.effective_reg,
            reducer_transform=embedding.transform,
        )

    def transform_training_samples(
        self, matrix: Matrix, point_indices: IndexArray
    ) -> TransformResult:
        """Embed every input row: as the point at its `point_indices`, or as a new row if -1.

        No row is tested for novelty.
        """
        result = TransformResult(
            coordinates=self.coordinates[point_indices],
            groups=self.group_ids[point_indices],
            is_outlier=np.zeros(len(point_indices), bool),
            is_novel=np.zeros(len(point_indices), bool),
        )
        unfitted_rows = np.flatnonzero(point_indices < 0)
        for batch in self._make_batches(len(unfitted_rows), matrix):
            rows = unfitted_rows[batch]
            batch_result = self._transform_batch(matrix[rows], detect_novelty=False)
            result.coordinates[rows] = batch_result.coordinates
            result.groups[rows] = batch_result.groups
            result.is_outlier[rows] = batch_result.is_outlier
        return result

    def transform_new_samples(self, matrix: Matrix) -> TransformResult:
        """Embed preprocessed rows. A duplicate of a training point gets its stored coordinates."""
        results = []
        for batch in self._make_batches(matrix.shape[0], matrix):
            try:
                results.append(self._transform_batch(matrix[batch], detect_novelty=True))
            except OutOfRangeError as error:
                raise OutOfRangeError(batch.start + error.row_index) from None
        return TransformResult(
            coordinates=np.concatenate([result.coordinates for result in results]),
            groups=np.concatenate([result.groups for result in results]),
            is_outlier=np.concatenate([result.is_outlier for result in results]),
            is_novel=np.concatenate([result.is_novel for result in results]),
        )

    def find_interpolation_weights(
        self,
        matrix: Matrix,
        queries: Queries,
        superset: tuple[BasePoints, IndexArray] | None = None,
    ) -> NeighborInterpolation:
        """Express `queries`, which encode the rows of `matrix`, in terms of the training points.

        `superset` is a larger set of points and the indices of the training points in it. If it
        is given, `queries` refer to that set, and may be indices of its points.
        """
        if superset is None:
            points = self.points
            point_ids = np.arange(len(points))
            neighbors = points.find_nearest(queries, self.n_neighbors)
        else:
            points, point_ids = superset
            neighbors = points.find_nearest_among(queries, point_ids, self.n_neighbors)
        nearest_indices = neighbors.indices[:, 0]
        nearest_distances = neighbors.distances[:, 0]
        # Groups are embedded separately, so the nearest neighbor replaces any from another group.
        group_ids = self.group_ids[neighbors.indices]
        indices = np.where(
            group_ids == group_ids[:, :1], neighbors.indices, neighbors.indices[:, :1]
        )
        regularization = get_interpolation_regularization(self.reg, self.n_neighbors)
        weights = compute_reconstruction_weights(
            points, queries, point_ids[indices], *regularization
        )
        reducer_coordinates = None
        if self.reducer_transform is not None:
            reducer_coordinates = np.asarray(self.reducer_transform(matrix))
        return NeighborInterpolation(
            nearest_indices=nearest_indices,
            is_duplicate=nearest_distances <= self.duplicate_radius[nearest_indices],
            outlier_scores=nearest_distances / self.far_radius[nearest_indices],
            distances=neighbors.distances,
            weights=BarycenterWeights(indices, weights),
            reducer_coordinates=reducer_coordinates,
        )

    def get_fitted_rows(self) -> Matrix:
        """Return the training points as rows of the preprocessed matrix."""
        if not isinstance(self.encoder, FeaturePointEncoder):
            raise InputError(
                Parameter("metric", "precomputed"), " gives only distances, and so has no columns."
            )
        scaled = self.encoder.get_scaled_rows(self.points, self.retained_indices)
        return self.encoder.decode_rows(scaled)

    @cached_property
    def _novelty_detector(self) -> NoveltyDetector:
        return NoveltyDetector.from_points(self.points, self.n_neighbors, self.reg)

    def _make_batches(self, n_rows: int, matrix: Matrix) -> list[slice]:
        """Split `n_rows` rows of `matrix` into batches of about `TRANSFORM_BATCH_BYTES`."""
        stays_sparse = (
            isinstance(self.encoder, FeaturePointEncoder)
            and self.encoder.is_sparse
            and self.reducer_transform is None
        )
        n_values = matrix.size // matrix.shape[0] if stays_sparse else matrix.shape[1]
        row_bytes = 8 * (self.points.values.shape[1] + n_values + 3 * self.n_neighbors)
        return make_batch_slices(n_rows, row_bytes, TRANSFORM_BATCH_BYTES // row_bytes + 1)

    def _transform_batch(self, matrix: Matrix, *, detect_novelty: bool) -> TransformResult:
        queries = self.encoder.encode_queries(matrix, self.retained_indices)
        interpolation = self.find_interpolation_weights(matrix, queries)
        is_novel = np.zeros(len(queries), bool)
        if detect_novelty and not interpolation.is_duplicate.all():
            is_novel = ~interpolation.is_duplicate & self._novelty_detector.detect_novelties(
                queries, interpolation.weights, interpolation.distances
            )
        return TransformResult(
            coordinates=interpolation.interpolate_coordinates(self.coordinates),
            groups=self.group_ids[interpolation.nearest_indices],
            is_outlier=interpolation.is_outlier,
            is_novel=is_novel,
        )


def _extrapolate_outliers(
    coordinates: FloatArray, interpolated: FloatArray, outlier_scores: FloatArray
) -> FloatArray:
    """Move `interpolated` outliers radially to outside the bounding box of `coordinates`.

    Interpolation alone would put an outlier among its nearest neighbors, like an inlier.
    """
    low = coordinates.min(axis=0)
    high = coordinates.max(axis=0)
    center = (high + low) / 2
    half_widths = np.maximum((high - low) / 2, ROUNDING_TOLERANCE)
    directions = (interpolated - center) / half_widths + ROUNDING_TOLERANCE
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    radii = 1 + OUTLIER_MARGIN * np.log10(10 * outlier_scores)
    return np.asarray(center + half_widths * directions * radii[:, None])
