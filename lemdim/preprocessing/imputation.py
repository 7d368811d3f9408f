"""Imputation of missing values by locally linear reconstruction from nearest neighbors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import issparse

from lemdim.core.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    Matrix,
    select_evenly_spaced,
    to_dense,
)
from lemdim.core.exceptions import InputError
from lemdim.core.parallel import MIN_MATMUL_ROWS, make_batch_slices, map_batches
from lemdim.geometry.barycenter import get_interpolation_regularization, solve_weights_from_grams
from lemdim.preprocessing.duplicates import find_exact_duplicates
from lemdim.preprocessing.scaling import MIN_DIVISOR, TrimmedStandardScaler, mask_extreme_values

# Bounds the reference set, so that the time is linear in the number of rows.
MAX_REFERENCE_ROWS = 2000
# The number of neighbors that reconstruct a row.
N_NEIGHBORS = 20
# The reference rows' missing values start as the mean of this many neighbors, and are then
# imputed this many times.
N_INITIAL_NEIGHBORS = 8
N_REFINEMENTS = 2
# Smooth data needs a low `reg`, and noisy data a high one. It is selected by the error on a
# held-out fraction of the values in a number of validation rows.
REG_CANDIDATES = (1e-3, 1e-2, 1e-1, 1.0)
N_VALIDATION_ROWS = 100
HELD_OUT_FRACTION = 0.1
# The neighbor search rounds to this many steps per unit, so that its sums are exact. Ties then
# break consistently, and a row's imputation does not depend on the other rows in its batch.
QUANTIZATION_STEPS = 2.0**18
# Queries are clipped to this multiple of the reference rows' half range.
MAX_QUERY_MAGNITUDE = 2
# Added to the norms of normalized rows, against division by zero.
NORM_EPSILON = 1e-9
# A sparse matrix is converted to dense for imputation only up to this many values.
MAX_DENSIFIED_VALUES = 20_000_000


def densify_for_imputation(matrix: Matrix) -> FloatArray:
    """Return `matrix` as a dense array, or raise `InputError` if it is sparse and too large."""
    n_values = matrix.shape[0] * matrix.shape[1]
    if issparse(matrix) and n_values > MAX_DENSIFIED_VALUES:
        raise InputError(
            f"To impute missing values, a sparse matrix of {n_values:,} values would have to be "
            "made dense. Pass a dense matrix, or drop the rows with missing values."
        )
    return to_dense(matrix)


@dataclass(frozen=True)
class _NormalizedRows:
    """Rows as ``values = (rows / 2 - center) / scale``. Halving prevents overflow."""

    values: FloatArray
    center: FloatArray
    scale: float


@dataclass(frozen=True)
class NeighborImputer:
    """Imputes a row from the barycenter of the reference rows nearest in its observed columns.

    Attributes
    ----------
    reference_rows : ndarray of shape (n_references, n_features)
        Rows without missing values.
    is_angular : bool
        Whether rows are compared by direction only, ignoring their norms.
    reg : float
        The regularization of the barycenter weights.
    """

    reference_rows: FloatArray
    is_angular: bool
    reg: float = REG_CANDIDATES[1]

    @classmethod
    def from_matrix(cls, matrix: Matrix, is_angular: bool) -> Self:
        """Fit an imputer to `matrix`, which may itself contain NaN."""
        distinct_rows, _ = find_exact_duplicates(matrix)
        sampled_rows = distinct_rows[select_evenly_spaced(len(distinct_rows), MAX_REFERENCE_ROWS)]
        rows = densify_for_imputation(matrix[sampled_rows])
        if is_angular:
            rows /= np.fmax(np.fmax.reduce(np.abs(rows), axis=1, keepdims=True), MIN_DIVISOR)
        mask_extreme_values(rows)

        column_means = TrimmedStandardScaler.from_matrix(rows).mean
        imputer = cls(np.where(np.isnan(rows), column_means, rows), is_angular)
        imputer = replace(imputer, reference_rows=imputer._impute_neighbor_means(rows))
        imputer = replace(imputer, reg=imputer._select_reg(rows))
        for _ in range(N_REFINEMENTS):
            refined_rows = imputer.transform(rows, self_indices=np.arange(len(rows)))
            imputer = replace(imputer, reference_rows=refined_rows)
        return imputer

    def transform(self, rows: FloatArray, self_indices: IndexArray | None = None) -> FloatArray:
        """Return a copy of `rows`, of shape (n_rows, n_features), with each NaN imputed.

        If the rows are reference rows, `self_indices` excludes each from its own neighbors.
        """
        imputed = rows.copy()
        incomplete_rows = np.flatnonzero(np.isnan(rows).any(axis=1))
        references = self._normalize_references()
        quantized = np.round(QUANTIZATION_STEPS * references.values)
        quantized_squares = quantized**2
        n_neighbors = max(1, min(N_NEIGHBORS, len(quantized) - 1))

        def impute_batch(batch: slice) -> None:
            indices = incomplete_rows[batch]
            is_observed = ~np.isnan(rows[indices])
            queries = np.nan_to_num(rows[indices] / 2 - references.center)
            scales = (
                np.abs(queries).max(axis=1, keepdims=True) if self.is_angular else references.scale
            )
            bounds = MAX_QUERY_MAGNITUDE * scales
            queries = is_observed * queries.clip(-bounds, bounds) / np.maximum(scales, MIN_DIVISOR)

            squared_norms = is_observed @ quantized_squares.T
            products = np.round(QUANTIZATION_STEPS * queries) @ quantized.T
            if self.is_angular:
                dissimilarities = -products / np.sqrt(squared_norms + 1)
            else:
                dissimilarities = squared_norms - 2 * products
            if self_indices is not None:
                dissimilarities[np.arange(len(indices)), self_indices[indices]] = np.inf
            neighbors = np.argpartition(dissimilarities, n_neighbors - 1)[:, :n_neighbors]

            row_bytes = 32 * n_neighbors * (n_neighbors + rows.shape[1])
            reconstructions = [
                self._reconstruct_rows(
                    queries[block], is_observed[block], references.values[neighbors[block]]
                )
                for block in make_batch_slices(len(indices), row_bytes)
            ]
            estimates = 2 * (np.vstack(reconstructions) * scales + references.center)
            imputed[indices] = np.where(is_observed, rows[indices], estimates)

        search_bytes = 32 * sum(quantized.shape)
        map_batches(impute_batch, len(incomplete_rows), search_bytes, MIN_MATMUL_ROWS // 4)
        return imputed

    def _select_reg(self, rows: FloatArray) -> float:
        """Return the `reg` with the lowest absolute error on held-out values of `rows`."""
        indices = select_evenly_spaced(len(rows), N_VALIDATION_ROWS)
        expected = rows[indices]
        is_held_out = np.random.default_rng(0).random(expected.shape) < HELD_OUT_FRACTION
        masked = np.where(is_held_out, np.nan, expected)

        def compute_error(reg: float) -> float:
            imputed = replace(self, reg=reg).transform(masked, self_indices=indices)
            return float(np.nansum(np.abs(imputed - expected)))

        return min(REG_CANDIDATES, key=compute_error)

    def _reconstruct_rows(
        self, queries: FloatArray, is_observed: BoolArray, neighborhoods: FloatArray
    ) -> FloatArray:
        """Return the barycenters that best match `queries` in their observed columns.

        `neighborhoods`, of shape (n_queries, n_neighbors, n_features), may be modified in place.
        """
        if self.is_angular:
            neighbor_norms = np.linalg.norm(neighborhoods * is_observed[:, None], axis=2)
            query_norms = np.linalg.norm(queries, axis=1)[:, None]
            neighborhoods *= (query_norms / (neighbor_norms + NORM_EPSILON))[..., None]
        offsets = neighborhoods - queries[:, None]
        offsets *= is_observed[:, None]
        weights = solve_weights_from_grams(
            offsets @ offsets.mT,
            *get_interpolation_regularization(self.reg, neighborhoods.shape[1]),
        )
        return np.asarray((weights[:, None] @ neighborhoods)[:, 0])

    def _impute_neighbor_means(self, rows: FloatArray) -> FloatArray:
        """Return `rows` with each NaN replaced by the mean of the rows nearest in shared columns.

        `rows` are the reference rows before imputation.
        """
        observed = (~np.isnan(rows)).astype(np.float64)
        values = self._normalize_references().values * observed
        squared_norms = values**2 @ observed.T
        n_shared = observed @ observed.T
        squared_distances = squared_norms + squared_norms.T - 2 * values @ values.T
        squared_distances /= np.maximum(n_shared, 1)
        squared_distances[n_shared == 0] = np.inf

        n_neighbors = min(N_INITIAL_NEIGHBORS, len(rows) - 1)
        radii = np.partition(squared_distances, n_neighbors)[:, [n_neighbors]]
        adjacency = (squared_distances <= radii).astype(np.float64)
        counts = adjacency @ observed
        # Dividing by the number of rows first keeps the sums from overflowing.
        means = adjacency / len(rows) @ np.nan_to_num(rows) / np.maximum(counts, 1) * len(rows)
        return np.where((observed == 0) & (counts > 0), means, self.reference_rows)

    def _normalize_references(self) -> _NormalizedRows:
        """Return the reference rows scaled into [-1, 1], and centered unless `is_angular`."""
        low = self.reference_rows.min(axis=0) / 2
        high = self.reference_rows.max(axis=0) / 2
        center = np.zeros_like(low) if self.is_angular else (low + high) / 2
        scale = float(np.maximum(high - center, center - low).max()) or 1
        return _NormalizedRows((self.reference_rows / 2 - center) / scale, center, scale)
