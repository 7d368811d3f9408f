"""Conversion of preprocessed rows, of any magnitude and storage, to points and queries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, issparse

from lemdim.core.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    Matrix,
    compute_squared_norms,
    get_stored_values,
    select_evenly_spaced,
    to_dense,
)
from lemdim.core.exceptions import InputError
from lemdim.core.parallel import make_batch_slices, map_batches
from lemdim.geometry.neighbors import compute_distance_matrix
from lemdim.geometry.points import BasePoints, CoordinatePoints, DistanceMatrixPoints
from lemdim.preprocessing.outliers import MAX_OUTLIER_CLUSTER_SIZE

# With more columns than this, and than rows, the distance matrix costs less than local offsets.
WIDE_COLUMN_COUNT = 500
# The largest value of a query, in units of the data's extent. Squares overflow not far above it.
MAX_QUERY_VALUE = 1e100
# The largest exponent for which the unit, 2 ** (exponent + 1), is finite in float64.
MAX_EXPONENT = 1022
# The origin and the typical magnitude are estimated from at most this many rows.
N_ORIGIN_ROWS = 25
# A row is extreme if its largest value exceeds this multiple of the median over the rows.
EXTREME_VALUE_RATIO = 1e9
# Distances are taken for squares if more than this fraction of the pairs among this many rows
# violate the triangle inequality.
MAX_VIOLATION_FRACTION = 0.25
N_TRIANGLE_ROWS = 40
# A violation exceeds this multiple of the two-edge path plus this fraction of the largest distance.
TRIANGLE_FACTOR = 1.2
TRIANGLE_TOLERANCE = 1e-3


class OutOfRangeError(InputError):
    """A new sample is too extreme to transform. `row_index` is zero-based."""

    def __init__(self, row_index: int) -> None:
        self.row_index = row_index
        super().__init__(self.format_for_row(f"row {row_index} (counting from 0)"))

    def __reduce__(self) -> tuple[type[Self], tuple[int]]:
        return type(self), (self.row_index,)

    def format_for_row(self, row: str) -> str:
        """Return the message, with the sample identified by `row`, such as ``"line 3"``."""
        return (
            f"A value in {row} is too extreme to transform, relative to the training data. "
            "If it is a sentinel for a missing value, leave the cell empty."
        )


@dataclass(eq=False, kw_only=True)
class PointEncoder(ABC):
    """Scales rows to about unit magnitude by a power of two, which introduces no rounding.

    `from_matrix` and `fit` build an encoder from training data. One that is constructed from a
    model file's values can only encode queries.

    Attributes
    ----------
    exponent : int
        The base-2 exponent of half the largest column range.
    n_varying_features : int or None
        The number of non-constant feature columns, if known.
    takes_roots : bool
        Whether the input holds squared distances, whose square roots are used.
    """

    exponent: int
    n_varying_features: int | None = None
    takes_roots: bool = False

    @abstractmethod
    def compute_centroid_scores(self, matrix: Matrix, rows: IndexArray) -> FloatArray:
        """Return a score for each of ``matrix[rows]`` that rises with its centroid distance."""

    @abstractmethod
    def fit(self, matrix: Matrix, rows: IndexArray) -> BasePoints:
        """Return ``matrix[rows]`` as the points to which later queries refer."""

    @abstractmethod
    def encode_queries(self, matrix: Matrix, retained_indices: IndexArray) -> FloatArray:
        """Return the rows of `matrix` as queries to the fitted points at `retained_indices`."""


@dataclass(eq=False, kw_only=True)
class DistancePointEncoder(PointEncoder):
    """An encoder for rows that hold the distances, or squared distances, to every training row.

    Attributes
    ----------
    point_columns : ndarray of shape (n_points,)
        The column that holds the distances to each fitted point.
    """

    point_columns: IndexArray

    @classmethod
    def from_matrix(cls, matrix: Matrix) -> Self:
        """Determine the scale of a square distance matrix, and whether it holds squares."""
        exponent = _compute_exponent(_compute_half_ranges(matrix))
        encoder = cls(exponent=exponent, point_columns=np.arange(len(matrix)))
        sampled_rows = select_evenly_spaced(len(matrix), N_TRIANGLE_ROWS)
        sample = encoder._scale_distances(matrix[np.ix_(sampled_rows, sampled_rows)])
        # Squares, such as 1 - cosine, violate the triangle inequality, and their roots do not.
        if _compute_violation_fraction(sample) > MAX_VIOLATION_FRACTION:
            encoder.takes_roots = _compute_violation_fraction(np.sqrt(sample)) == 0
        return encoder

    def compute_centroid_scores(self, matrix: Matrix, rows: IndexArray) -> FloatArray:
        """Return each row's sum of squared distances to all `rows`."""
        scores = [
            compute_squared_norms(self._scale_distances(matrix[np.ix_(rows[batch], rows)]))
            for batch in make_batch_slices(len(rows), 8 * len(rows))
        ]
        return np.concatenate(scores)

    def fit(self, matrix: Matrix, rows: IndexArray) -> BasePoints:
        """Return the symmetrized distances among `rows` as points."""
        self.point_columns = rows
        distances = self._scale_distances(matrix[np.ix_(rows, rows)])
        np.maximum(distances, distances.T, out=distances)
        np.fill_diagonal(distances, 0)
        unit_exponent = self.exponent / 2 if self.takes_roots else self.exponent
        return DistanceMatrixPoints(distances, 2.0**unit_exponent)

    def encode_queries(self, matrix: Matrix, retained_indices: IndexArray) -> FloatArray:
        """Return scaled distances of shape (n_queries, len(retained_indices))."""
        with np.errstate(over="ignore"):
            scaled = self._scale_distances(matrix[:, self.point_columns[retained_indices]])
            check_in_range(scaled, MAX_QUERY_VALUE)
        return scaled

    def _scale_distances(self, distances: Matrix) -> FloatArray:
        scaled = np.ldexp(to_dense(distances).clip(0), -self.exponent)
        return np.asarray(np.sqrt(scaled) if self.takes_roots else scaled)


@dataclass(eq=False, kw_only=True)
class FeaturePointEncoder(PointEncoder):
    """An encoder for rows of features. It also centers them, to avoid cancellation.

    Attributes
    ----------
    half_origin : ndarray of shape (n_features,)
        Half of the origin. Rows are halved before it is subtracted, so that they cannot overflow.
    is_sparse : bool
        Whether the training matrix is sparse.
    max_query_value : float
        The largest scaled value that a query may hold. Infinite if training rows were extreme.
    wide_rows : matrix of shape (n_points, n_features) or None
        The scaled rows, if the points are represented by their distance matrix.
    """

    half_origin: FloatArray
    is_sparse: bool
    max_query_value: float = MAX_QUERY_VALUE
    wide_rows: Matrix | None = None

    @classmethod
    def from_matrix(cls, matrix: Matrix, distinct_rows: IndexArray) -> tuple[Self, BoolArray]:
        """Return an encoder for `matrix`, and a mask of the `distinct_rows` that are extreme.

        Extreme rows do not affect the scale, and must not be fitted.
        """
        sampled_rows = distinct_rows[:: 1 + len(distinct_rows) // N_ORIGIN_ROWS]
        sample = matrix[sampled_rows]
        # Only columns that are mostly nonzero are shifted, so that a sparse matrix stays sparse.
        dense_columns = np.flatnonzero(2 * (sample != 0).sum(axis=0) >= len(sampled_rows))
        half_origin = np.zeros(matrix.shape[1])
        half_origin[dense_columns] = np.median(to_dense(sample[:, dense_columns]) / 2, axis=0)

        half_ranges = _compute_half_ranges(matrix)
        encoder = cls(
            exponent=_compute_exponent(half_ranges),
            half_origin=half_origin,
            is_sparse=issparse(matrix),
        )
        is_extreme = encoder._find_extreme_rows(matrix, distinct_rows, sampled_rows)
        if is_extreme.any():
            half_ranges = _compute_half_ranges(matrix[distinct_rows[~is_extreme]])
            encoder.exponent = _compute_exponent(half_ranges)
            encoder.max_query_value = np.inf
        encoder.n_varying_features = int(np.count_nonzero(half_ranges))
        return encoder, is_extreme

    def compute_centroid_scores(self, matrix: Matrix, rows: IndexArray) -> FloatArray:
        """Return each row's squared distance from the centroid of `rows`, minus a constant."""
        centroid = np.zeros(matrix.shape[1])
        for batch in make_batch_slices(len(rows), _estimate_row_bytes(matrix)):
            centroid += self._scale_rows(matrix[rows[batch]]).sum(axis=0) / len(rows)
        return self._map_scaled_rows(
            lambda scaled: compute_squared_norms(scaled) - 2 * scaled @ centroid, matrix, rows
        )

    def fit(self, matrix: Matrix, rows: IndexArray) -> BasePoints:
        """Return ``matrix[rows]`` as coordinates, or as a distance matrix if they are wide."""
        if matrix.shape[1] <= max(WIDE_COLUMN_COUNT, len(rows)):
            return CoordinatePoints(to_dense(self._scale_rows(matrix[rows])), self._unit)
        if issparse(matrix):
            return self.fit_wide_rows(self._scale_rows(matrix[rows]))
        # Single precision is retained: `compute_distance_matrix` allows for its rounding.
        dtype = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
        scaled = np.empty((len(rows), matrix.shape[1]), dtype)
        for batch in make_batch_slices(len(rows), _estimate_row_bytes(matrix)):
            scaled[batch] = self._scale_rows(matrix[rows[batch]])
        return self.fit_wide_rows(scaled)

    def fit_wide_rows(self, scaled: Matrix) -> BasePoints:
        """Store the `scaled` rows, and return points that hold only the distances among them."""
        self.wide_rows = scaled
        return DistanceMatrixPoints(compute_distance_matrix(scaled, scaled), self._unit)

    def get_scaled_rows(self, points: BasePoints, retained_indices: IndexArray) -> Matrix:
        """Return the scaled features of `points`, even if they hold only distances."""
        return points.values if self.wide_rows is None else self.wide_rows[retained_indices]

    def decode_rows(self, scaled: Matrix) -> Matrix:
        """Return `scaled` rows in the units of the preprocessed matrix."""
        return self._shift_rows(scaled.astype(np.float64) * (self._unit / 2), sign=1) * 2

    def encode_queries(self, matrix: Matrix, retained_indices: IndexArray) -> FloatArray:
        """Return the scaled rows, or their distances to the retained points if these are wide."""
        with np.errstate(over="ignore"):
            scaled = self._scale_rows(matrix.copy())
            check_in_range(scaled, self.max_query_value)
        values = get_stored_values(scaled)
        np.clip(values, -MAX_QUERY_VALUE, MAX_QUERY_VALUE, out=values)
        if self.wide_rows is None:
            return to_dense(scaled)
        return compute_distance_matrix(scaled, self.wide_rows)[:, retained_indices]

    @property
    def _unit(self) -> float:
        """The length, in the units of the preprocessed matrix, that is scaled to 1."""
        return 2 * 2.0**self.exponent

    def _find_extreme_rows(
        self, matrix: Matrix, rows: IndexArray, sampled_rows: IndexArray
    ) -> BoolArray:
        """Return which of `rows` are so large that, at their scale, the rest would coincide."""

        def compute_max_norms(scaled: Matrix) -> FloatArray:
            return to_dense(abs(scaled).max(axis=1)).ravel()

        sampled_norms = self._map_scaled_rows(compute_max_norms, matrix, sampled_rows)
        threshold = EXTREME_VALUE_RATIO * np.median(sampled_norms)
        if threshold >= 2:  # No scaled value is that large.
            return np.zeros(len(rows), bool)
        is_extreme = self._map_scaled_rows(compute_max_norms, matrix, rows) > threshold
        # Over a tenth of the rows, or a quarter of a small set, are a part of the distribution.
        max_count = min(max(MAX_OUTLIER_CLUSTER_SIZE, len(rows) // 10), len(rows) // 4)
        return np.asarray(is_extreme & (is_extreme.sum() <= max_count))

    def _map_scaled_rows(
        self, function: Callable[[Matrix], FloatArray], matrix: Matrix, rows: IndexArray
    ) -> FloatArray:
        """Apply `function` to the scaled ``matrix[rows]`` in batches, and join the results."""

        def process_batch(batch: slice) -> FloatArray:
            return function(self._scale_rows(matrix[rows[batch]]))

        return np.concatenate(map_batches(process_batch, len(rows), _estimate_row_bytes(matrix)))

    def _scale_rows(self, rows: Matrix) -> Matrix:
        """Center and scale `rows`, which may be modified in place and so must be a copy."""
        if not (issparse(rows) and self.is_sparse):
            rows = to_dense(rows)
        rows /= 2
        rows = self._shift_rows(rows, sign=-1)
        values = get_stored_values(rows)
        # In two steps, because 2 ** -exponent may overflow.
        values *= 2.0 ** -(self.exponent // 2)
        values *= 2.0 ** (self.exponent // 2 - self.exponent)
        return rows

    def _shift_rows(self, halved_rows: Matrix, sign: int) -> Matrix:
        """Add ``sign * half_origin`` to each row, in place if the rows are dense."""
        if issparse(halved_rows):
            signs = csr_array(np.full((halved_rows.shape[0], 1), sign))
            return halved_rows + signs @ csr_array(self.half_origin[None])
        return np.add(halved_rows, sign * self.half_origin, out=halved_rows)


def check_in_range(scaled: Matrix, max_value: float) -> None:
    """Raise `OutOfRangeError` if a value of `scaled` exceeds `max_value` in magnitude."""
    is_out_of_range = abs(scaled) > max_value
    if is_out_of_range.sum():
        raise OutOfRangeError(int(is_out_of_range.sum(axis=1).argmax()))


def _compute_half_ranges(matrix: Matrix) -> FloatArray:
    """Return half of each column's range, which cannot overflow as the range can."""
    return to_dense(matrix.max(axis=0)) / 2 - to_dense(matrix.min(axis=0)) / 2


def _compute_exponent(half_ranges: FloatArray) -> int:
    return min(int(np.frexp(half_ranges.max())[1]), MAX_EXPONENT)


def _compute_violation_fraction(distances: FloatArray) -> float:
    """Return the fraction of pairs that violate the triangle inequality by over the tolerance."""
    path_lengths = (distances[:, :, None] + distances[None]).min(axis=1)
    bounds = TRIANGLE_FACTOR * path_lengths + TRIANGLE_TOLERANCE * distances.max()
    return float(np.mean(distances > bounds))


def _estimate_row_bytes(matrix: Matrix) -> int:
    """Return the working memory per row: two float64 copies of its stored values."""
    return 16 * max(1, int(matrix.size // matrix.shape[0]))
