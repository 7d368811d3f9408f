"""Point sets, given either by coordinates or by a distance matrix.

Higher layers request only neighbors, distances and local Gram matrices, so they work with both. A
*query* has the form of a row of `values`: its coordinates, or its distances to every point of the
set. Where the type is `Queries`, points of the set may be given by their indices instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from lemdim.core.arrays import FloatArray, IndexArray, compute_squared_norms, select_evenly_spaced
from lemdim.core.parallel import MAX_CACHE_BYTES, map_batches
from lemdim.geometry.classical_mds import GramDecomposition, center_squared_distances
from lemdim.geometry.log_euclidean import map_eigenvalues
from lemdim.geometry.neighbors import (
    BarycenterWeights,
    Neighbors,
    compute_distance_matrix,
    compute_grams_from_distances,
    find_nearest_rows,
    find_smallest_entries,
)

# The largest matrix that PCA decomposes: this many features, or else this many landmark points.
MAX_PCA_SIZE = 1000
# The number of points from which the centroid of a set is estimated.
CENTROID_SAMPLE_SIZE = 1000
# A search for this many times k neighbors nearly always includes the k nearest in a large subset.
SUBSET_SEARCH_FACTOR = 2
# From this many features on, caching all pairwise distances can save more time than it costs.
MIN_FEATURES_FOR_CACHE = 50
# Distances from matrix products are precise enough if all exceed this fraction of the largest norm.
MIN_CACHED_DISTANCE_RATIO = 1e-3
# A negative eigenvalue within this fraction of a Gram matrix's trace is rounding error.
SEMIDEFINITE_TOLERANCE = 1e-10

# Rows of values, of shape (n_queries, n_columns), or point indices, of shape (n_queries,).
Queries: TypeAlias = NDArray[Any]
# Maps queries and a dimension d to principal component scores of shape (n_queries, d).
Projection: TypeAlias = Callable[[FloatArray, int], FloatArray]


class BasePoints(ABC):
    """A point set. It caches its widest neighbor search, so that all callers share it.

    Attributes
    ----------
    values : ndarray of shape (n_points, n_columns)
        The coordinates or the distance matrix, as C-contiguous float64.
    unit : float
        The length, in the units of the input data, of a distance of 1 between the points.
    """

    def __init__(self, values: FloatArray, unit: float = 1.0) -> None:
        self.unit = unit
        self.values: FloatArray = np.require(values, np.float64, ["C", "W"])
        self._neighbors: Neighbors | None = None

    def __len__(self) -> int:
        return len(self.values)

    @abstractmethod
    def find_nearest(self, queries: FloatArray, k: int) -> Neighbors:
        """Find the k nearest points of each query."""

    @abstractmethod
    def compute_distances(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return the distances between two subsets, of shape (len(rows), len(columns))."""

    @abstractmethod
    def compute_grams(self, queries: Queries, neighborhoods: IndexArray) -> FloatArray:
        """Return the local Gram matrices, of shape (n_queries, k, k).

        G[i, a, b] = (x_a − q_i) · (x_b − q_i), where a and b index the points `neighborhoods[i]`.
        """

    @abstractmethod
    def estimate_gram_bytes(self, k: int) -> int:
        """Return the working memory that `compute_grams` needs for one query with k neighbors."""

    @abstractmethod
    def _take_values(self, indices: IndexArray) -> FloatArray:
        """Return the `values` of the point set that consists of the points `indices`."""

    @abstractmethod
    def _compute_centered_products(self, queries: FloatArray, landmarks: IndexArray) -> FloatArray:
        """Return the (n_queries, n_landmarks) inner products, about the landmarks' mean."""

    @abstractmethod
    def _compute_squared_residuals(
        self, queries: FloatArray, barycenters: BarycenterWeights
    ) -> FloatArray:
        """Return each query's squared distance to its barycenter, or to a single shared one."""

    def get_query_values(self, queries: Queries) -> FloatArray:
        """Return `queries` as C-contiguous rows of values, looking up any point indices."""
        return np.ascontiguousarray(self.values[queries] if queries.ndim == 1 else queries, float)

    def find_neighbors(self, k: int) -> Neighbors:
        """Find the k nearest other points of each point."""
        neighbors = self._neighbors  # Read once: another thread may replace it.
        if neighbors is None or neighbors.indices.shape[1] < k:
            neighbors = self._search_all_points(k + 1).exclude_self(np.arange(len(self)), k)
            self._neighbors = neighbors
        return neighbors.keep_nearest(k)

    def _search_all_points(self, k: int) -> Neighbors:
        """Find the k nearest points of each point, including itself."""
        return self.find_nearest(self.values, k)

    def find_nearest_among(self, rows: IndexArray, subset: IndexArray, k: int) -> Neighbors:
        """Find the k nearest other points in `subset` for the points `rows`.

        The returned indices refer to `subset`. They are filtered from a wider search of all points,
        and only rows with fewer than k matches are searched again.
        """
        candidates = self.find_neighbors(min(SUBSET_SEARCH_FACTOR * k, len(self) - 1))
        index_in_subset = np.full(len(self), -1)
        index_in_subset[subset] = np.arange(len(subset))
        candidate_indices = index_in_subset[candidates.indices[rows]]
        ranks = np.argsort(candidate_indices < 0, axis=1, kind="stable")[:, :k]
        indices = np.take_along_axis(candidate_indices, ranks, axis=1)
        distances = np.take_along_axis(candidates.distances[rows], ranks, axis=1)

        incomplete = np.flatnonzero(indices[:, -1] < 0)
        if incomplete.size:
            neighbors = self.search(rows[incomplete], subset, min(k + 1, len(subset)))
            neighbors = neighbors.exclude_self(index_in_subset[rows[incomplete]], k)
            indices[incomplete] = neighbors.indices
            distances[incomplete] = neighbors.distances
        return Neighbors(indices, distances)

    def search(self, rows: IndexArray, subset: IndexArray, k: int) -> Neighbors:
        """Search `subset` directly for the k nearest points of `rows`, which may include the row.

        The returned indices refer to `subset`.
        """
        return find_smallest_entries(self.compute_distances(rows, subset), k)

    def take(self, rows: IndexArray, k: int = 0) -> Self:
        """Return the points `rows` as a point set.

        If `k` is positive, their k neighbors are derived from this set's, which is fast if `rows`
        is a large subset.
        """
        if np.array_equal(rows, np.arange(len(self))):
            return self
        subset = type(self)(self._take_values(rows), self.unit)
        if k:
            subset._neighbors = self.find_nearest_among(rows, rows, min(k, len(rows) - 1))
        return subset

    def map_grams(
        self,
        function: Callable[[FloatArray], FloatArray],
        centers: IndexArray,
        neighborhoods: IndexArray,
    ) -> FloatArray:
        """Apply `function` to batches of local Gram matrices, and concatenate its results.

        `centers` has shape (n_queries,) and `neighborhoods` has shape (n_queries, k).
        """

        def process_batch(batch: slice) -> FloatArray:
            return function(self.compute_grams(centers[batch], neighborhoods[batch]))

        row_bytes = self.estimate_gram_bytes(neighborhoods.shape[1])
        return np.concatenate(map_batches(process_batch, len(centers), row_bytes))

    def compute_principal_components(self) -> tuple[FloatArray, Projection]:
        """Return the variances in descending order, and the projection onto the components.

        This is classical MDS of up to `MAX_PCA_SIZE` landmark points.
        """
        landmarks = select_evenly_spaced(len(self), MAX_PCA_SIZE)
        gram = self._compute_centered_products(self.values[landmarks], landmarks)
        decomposition = GramDecomposition.from_gram(gram)

        def project_queries(queries: FloatArray, n_components: int) -> FloatArray:
            products = self._compute_centered_products(queries, landmarks)
            return decomposition.project_products(products, n_components)

        return decomposition.eigenvalues / len(landmarks), project_queries

    def compute_residual_norms(
        self, queries: FloatArray, barycenters: BarycenterWeights
    ) -> FloatArray:
        """Return the distance from each query to its barycenter, of shape (n_queries,)."""

        def process_batch(batch: slice) -> FloatArray:
            batch_barycenters = BarycenterWeights(
                barycenters.points[batch], barycenters.weights[batch]
            )
            return self._compute_squared_residuals(queries[batch], batch_barycenters)

        row_bytes = 24 * (barycenters.points.shape[1] ** 2 + queries.shape[1])
        squares = np.concatenate(map_batches(process_batch, len(queries), row_bytes))
        return np.asarray(np.sqrt(squares.clip(0)))

    def compute_radius(self, rows: IndexArray) -> float:
        """Return the root mean square distance of the points `rows` from the set's centroid."""
        subsample = select_evenly_spaced(len(self), CENTROID_SAMPLE_SIZE)
        centroid = BarycenterWeights.from_uniform_weights(subsample[None])
        return float(np.sqrt(np.mean(self._compute_squared_residuals(self.values[rows], centroid))))


class DistanceMatrixPoints(BasePoints):
    """Points given by a distance matrix of shape (n_points, n_points)."""

    def find_nearest(self, queries: FloatArray, k: int) -> Neighbors:
        """Find the k smallest of each query's distances."""
        return find_smallest_entries(queries, k)

    def compute_distances(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return a submatrix of the distance matrix."""
        return self.values[np.ix_(rows, columns)]

    def compute_grams(self, queries: Queries, neighborhoods: IndexArray) -> FloatArray:
        """Return the local Gram matrices by the law of cosines, made positive semidefinite."""
        radii = np.take_along_axis(self.get_query_values(queries), neighborhoods, axis=1)
        grams = compute_grams_from_distances(self.values, radii, neighborhoods.copy())
        return _clip_negative_eigenvalues(grams)

    def estimate_gram_bytes(self, k: int) -> int:
        """Return the size of three float64 matrices of shape (k, k)."""
        return 24 * k * k

    def _take_values(self, indices: IndexArray) -> FloatArray:
        return self.compute_distances(indices, indices)

    def _compute_centered_products(self, queries: FloatArray, landmarks: IndexArray) -> FloatArray:
        landmark_squares = self.compute_distances(landmarks, landmarks) ** 2
        return center_squared_distances(queries[:, landmarks] ** 2, landmark_squares)

    def _compute_squared_residuals(
        self, queries: FloatArray, barycenters: BarycenterWeights
    ) -> FloatArray:
        # ‖q − Σ w_a x_a‖² = Σ w_a ‖q − x_a‖² − ½ Σ w_a w_b ‖x_a − x_b‖².
        indices = barycenters.points
        weights = barycenters.weights
        pairwise_squares = self.values[indices[:, :, None], indices[:, None, :]] ** 2
        variances = np.einsum("ia,iab,ib->i", weights, pairwise_squares, weights) / 2
        query_squares = np.take_along_axis(queries, indices, axis=1) ** 2
        return np.asarray(np.vecdot(query_squares, weights) - variances)


@dataclass(frozen=True)
class _DistanceCache:
    """The distance matrix of a superset of some points, and each point's index in it."""

    distances: FloatArray
    indices: IndexArray


class CoordinatePoints(BasePoints):
    """Points given by coordinates of shape (n_points, n_features), with Euclidean distances.

    With many features, a neighbor search caches all pairwise distances. Subsets share that cache,
    and it is not pickled.
    """

    _distance_cache: _DistanceCache | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_distance_cache": None}

    def take(self, rows: IndexArray, k: int = 0) -> Self:
        """Return the points `rows` as a point set that shares the cached distances."""
        subset = super().take(rows, k)
        cache = self._distance_cache
        if cache is not None:
            subset._distance_cache = _DistanceCache(cache.distances, cache.indices[rows])
        return subset

    def find_nearest(self, queries: FloatArray, k: int) -> Neighbors:
        """Find the k nearest points of each row of coordinates."""
        return find_nearest_rows(self.values, queries, k)

    def _search_all_points(self, k: int) -> Neighbors:
        cache = self._distance_cache
        if cache is not None:
            return find_smallest_entries(cache.distances, k, cache.indices)
        if self._should_cache_distances(k):
            varying_features = self.values.compress(np.ptp(self.values, axis=0) > 0, axis=1)
            distances = compute_distance_matrix(varying_features, varying_features)
            neighbors = find_smallest_entries(distances, k)
            max_norm = np.sqrt(compute_squared_norms(self.values).max())
            if neighbors.distances[:, 1].min() > MIN_CACHED_DISTANCE_RATIO * max_norm:
                self._distance_cache = _DistanceCache(distances, np.arange(len(self)))
                return neighbors
        return self.find_nearest(self.values, k)

    def _should_cache_distances(self, k: int) -> bool:
        """Return whether a distance matrix fits in the cache and saves time for k neighbors."""
        n_points, n_features = self.values.shape
        saves_time = n_features >= max(MIN_FEATURES_FOR_CACHE, 2 * n_points / k)
        return bool(saves_time and 8 * n_points * n_points <= MAX_CACHE_BYTES)

    def search(self, rows: IndexArray, subset: IndexArray, k: int) -> Neighbors:
        """Search `subset` for the k nearest points of `rows`, in the cached distances if any."""
        if self._distance_cache is not None:
            return super().search(rows, subset, k)
        return self.take(subset).find_nearest(self.values[rows], k)

    def compute_distances(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return the Euclidean distances between two subsets, from the cache if there is one."""
        cache = self._distance_cache
        if cache is not None:
            return cache.distances[np.ix_(cache.indices[rows], cache.indices[columns])]
        row_values = self.values[rows]
        blocks = map_batches(
            lambda batch: cdist(row_values, self.values[columns[batch]]),
            n_rows=len(columns),
            # In proportion to the arithmetic and not the memory, so that threads divide the work.
            row_bytes=row_values.nbytes // 16,
        )
        return np.hstack(blocks)

    def compute_grams(self, queries: Queries, neighborhoods: IndexArray) -> FloatArray:
        """Return the local Gram matrices, from cached distances or else from offsets."""
        cache = self._distance_cache
        if cache is not None and queries.ndim == 1:
            members = cache.indices[neighborhoods]
            radii = cache.distances[cache.indices[queries, None], members]
            return compute_grams_from_distances(cache.distances, radii, members)
        offsets = self.values[neighborhoods]
        offsets -= self.get_query_values(queries)[:, None, :]
        return offsets @ offsets.mT

    def estimate_gram_bytes(self, k: int) -> int:
        """Return the size of a Gram matrix and its offsets, which count less with a cache."""
        n_features = int(self.values.shape[1])
        offset_columns = n_features if self._distance_cache is None else n_features // 8
        return 8 * k * (k + offset_columns)

    def compute_principal_components(self) -> tuple[FloatArray, Projection]:
        """Return the variances and the projection, from the covariance matrix if it is smaller."""
        if self.values.shape[1] > min(MAX_PCA_SIZE, len(self)):
            return super().compute_principal_components()
        mean = self.values.mean(axis=0)
        varying_columns = np.flatnonzero(np.ptp(self.values, axis=0))
        centered = self.values.take(varying_columns, axis=1) - mean[varying_columns]
        decomposition = GramDecomposition.from_gram(centered.T @ centered)

        def project_queries(queries: FloatArray, n_components: int) -> FloatArray:
            axes = decomposition.eigenvectors[:, :n_components]
            return np.asarray((queries - mean).take(varying_columns, axis=1) @ axes)

        return decomposition.eigenvalues / len(self), project_queries

    def _take_values(self, indices: IndexArray) -> FloatArray:
        return self.values[indices]

    def _compute_centered_products(self, queries: FloatArray, landmarks: IndexArray) -> FloatArray:
        mean = self.values[landmarks].mean(axis=0)
        return np.asarray((queries - mean) @ (self.values[landmarks] - mean).T)

    def _compute_squared_residuals(
        self, queries: FloatArray, barycenters: BarycenterWeights
    ) -> FloatArray:
        return compute_squared_norms(barycenters.interpolate_rows(self.values) - queries)


def _clip_negative_eigenvalues(grams: FloatArray) -> FloatArray:
    """Zero the negative eigenvalues that non-Euclidean distances cause in `grams`, (n, k, k)."""
    tolerances = SEMIDEFINITE_TOLERANCE * np.trace(grams, axis1=1, axis2=2) + np.finfo(float).tiny
    try:
        np.linalg.cholesky(grams + tolerances[:, None, None] * np.eye(grams.shape[1]))
    except np.linalg.LinAlgError:
        return map_eigenvalues(grams, lambda eigenvalues: np.maximum(eigenvalues, 0))
    return grams
