"""Exact nearest-neighbor search, pairwise distances, and weighted means of neighbors.

Ties go to the lower index, except in a k-d tree search, which keeps the tree's order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from lemdim.core.arrays import FloatArray, IndexArray, Matrix, compute_squared_norms, to_dense
from lemdim.core.jit import compile_kernel
from lemdim.core.parallel import MIN_MATMUL_ROWS, make_batch_slices, map_batches
from lemdim.geometry.neighbor_ranking import rank_candidates

# A k-d tree is faster than a matrix product only for many points with few features.
TREE_MIN_POINTS = 4000
TREE_MAX_COLUMNS = 4
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
# A score that ranks last and is finite in float32, and the coordinate whose square it is.
MAX_SCORE = 1e30
MAX_COORDINATE = 1e15
# A squared distance below this fraction of the two squared norms is cancellation error.
CANCELLATION_TOLERANCE = 1e-13


class Neighbors(NamedTuple):
    """Each query's neighbors, nearest first: two arrays of shape (n_queries, k)."""

    indices: IndexArray
    distances: FloatArray

    def keep_nearest(self, k: int) -> "Neighbors":
        """Return views of the first k columns."""
        return Neighbors(self.indices[:, :k], self.distances[:, :k])

    def exclude_self(self, self_indices: IndexArray, k: int) -> "Neighbors":
        """Return the k nearest, out of at most k + 1, other than `self_indices[i]` in row i."""
        is_retained = self.indices != self_indices[:, None]
        is_retained[:, k:] &= ~is_retained[:, :k].all(axis=1, keepdims=True)
        shape = (len(self_indices), k)
        return Neighbors(
            self.indices[is_retained].reshape(shape), self.distances[is_retained].reshape(shape)
        )


class BarycenterWeights(NamedTuple):
    """Each query as a weighted mean of k points: indices and weights of shape (n_queries, k)."""

    points: IndexArray
    weights: FloatArray

    @classmethod
    def from_uniform_weights(cls, points: IndexArray) -> "BarycenterWeights":
        """Return the unweighted means of the point indices `points`, of shape (n_queries, k)."""
        return cls(points, np.full(points.shape, 1 / points.shape[1]))

    def interpolate_rows(self, rows: Matrix) -> Matrix:
        """Apply the weights to dense or sparse `rows`: (n_points, m) gives (n_queries, m)."""
        if isinstance(rows, np.ndarray):
            return _interpolate_dense_rows(
                np.ascontiguousarray(self.points),
                np.ascontiguousarray(self.weights),
                np.require(rows, float, ["C", "W"]),
            )
        return build_neighbor_matrix(self.points, self.weights, rows.shape[0]) @ rows


@compile_kernel
def _interpolate_dense_rows(
    indices: IndexArray, weights: FloatArray, rows: FloatArray
) -> FloatArray:
    """Return the weighted means. For a few hundred queries, a sparse product is 10 times slower."""
    means = np.zeros((len(indices), rows.shape[1]))
    for query in range(len(indices)):
        for j in range(indices.shape[1]):
            point = np.uint32(indices[query, j])
            weight = weights[query, j]
            for column in range(rows.shape[1]):
                means[query, column] += weight * rows[point, column]
    return means


def build_neighbor_matrix(neighbors: IndexArray, values: FloatArray, n_points: int) -> csr_array:
    """Return the (n_rows, n_points) matrix with `values[i]` in the columns `neighbors[i]`."""
    n_rows, k = neighbors.shape
    row_starts = np.arange(0, n_rows * k + 1, k)
    return csr_array((values.flatten(), neighbors.flatten(), row_starts), shape=(n_rows, n_points))


def find_nearest_rows(points: FloatArray, queries: FloatArray, k: int) -> Neighbors:
    """Find the k rows of `points` that are nearest to each row of `queries`."""
    n_points, n_columns = points.shape
    if n_points >= TREE_MIN_POINTS and n_columns <= TREE_MAX_COLUMNS:
        return _search_tree(points, queries, k)
    return _search_brute_force(points, queries, k)


def _search_tree(points: FloatArray, queries: FloatArray, k: int) -> Neighbors:
    tree = KDTree(points)

    def search_batch(batch: slice) -> Neighbors:
        distances, indices = tree.query(queries[batch], range(1, k + 1))
        return Neighbors(indices, distances)

    return _concatenate_neighbors(map_batches(search_batch, len(queries), row_bytes=64 * k))


def _search_brute_force(points: FloatArray, queries: FloatArray, k: int) -> Neighbors:
    """Shortlist by a float32 matrix product, with a margin for rounding, and rank in float64.

    The result equals that of a float64 search, at twice the speed.
    """
    n_points, n_columns = points.shape
    center = points.mean(axis=0)
    scale = max(points.max() - center.min(), center.max() - points.min()) or 1.0
    rounding_error = (4 + np.sqrt(n_columns)) * FLOAT32_EPSILON

    def to_homogeneous(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the scaled rows in float32 with a last column of ones, and their squared norms."""
        homogeneous = np.ones((len(rows), n_columns + 1), dtype=np.float32)
        offsets = homogeneous[:, :-1]
        np.clip((rows - center) / scale, -MAX_COORDINATE, MAX_COORDINATE, out=offsets)
        return homogeneous, np.einsum("ij,ij->i", offsets, offsets)

    references, point_squares = to_homogeneous(points)
    references *= -2
    references[:, -1] = point_squares

    def search_batch(batch: slice) -> Neighbors:
        batch_queries = np.ascontiguousarray(queries[batch])
        homogeneous, query_squares = to_homogeneous(batch_queries)
        scores = homogeneous @ references.T  # Squared distances minus `query_squares`.
        return Neighbors(
            *rank_candidates(scores, query_squares, rounding_error, batch_queries, points, k)
        )

    batches = map_batches(
        search_batch, len(queries), row_bytes=8 * n_points, min_rows=min(n_columns, MIN_MATMUL_ROWS)
    )
    return _concatenate_neighbors(batches)


def find_smallest_entries(
    distances: FloatArray, k: int, subset: IndexArray | None = None
) -> Neighbors:
    """Find the k smallest entries in each row of `distances`, or of its `subset` × `subset`."""

    def search_batch(batch: slice) -> Neighbors:
        rows = distances[batch] if subset is None else distances[subset[batch]].take(subset, axis=1)
        rows = np.require(rows, float, ["C", "W"])
        scores = np.minimum(rows, MAX_SCORE, out=np.empty(rows.shape, np.float32))
        offsets = np.zeros(len(rows), np.float32)
        no_coordinates = np.empty((0, 0))
        return Neighbors(*rank_candidates(scores, offsets, 0.0, rows, no_coordinates, k))

    n_rows = len(distances if subset is None else subset)
    batches = map_batches(search_batch, n_rows, row_bytes=12 * distances.shape[1])
    return _concatenate_neighbors(batches)


def _concatenate_neighbors(batches: Sequence[Neighbors]) -> Neighbors:
    return Neighbors(
        np.concatenate([batch.indices for batch in batches]),
        np.concatenate([batch.distances for batch in batches]),
    )


def find_nearest_in_leading_columns(
    points: FloatArray,
    queries: FloatArray,
    neighbor_counts: dict[int, int],
    self_indices: IndexArray | None,
) -> Iterator[tuple[FloatArray, IndexArray]]:
    """Search the first d columns, for each d and k in `neighbor_counts`, in ascending order of d.

    Yields the queries' first d columns, (n_queries, d), and their neighbors, (n_queries, k).
    Query i never finds the point `self_indices[i]`. Squared distances accumulate across d.
    """
    squares = np.zeros((len(queries), len(points)), np.float32)
    if self_indices is not None:
        squares[np.arange(len(self_indices)), self_indices] = MAX_SCORE
    columns = np.ascontiguousarray(points.T, np.float32)
    offsets = np.zeros(len(queries), np.float32)
    n_accumulated = 0
    for n_columns, k in neighbor_counts.items():
        leading_columns = queries[:, :n_columns].copy()
        _accumulate_squares(squares, leading_columns, columns, n_accumulated)
        indices, _ = rank_candidates(squares, offsets, FLOAT32_EPSILON, leading_columns, points, k)
        yield leading_columns, indices
        n_accumulated = n_columns


@compile_kernel
def _accumulate_squares(
    squares: FloatArray, queries: FloatArray, columns: FloatArray, first_column: int
) -> None:
    """Add the squared differences from `first_column` on to `squares`, (n_queries, n_points)."""
    for query in range(len(queries)):
        for j in range(first_column, queries.shape[1]):
            row = squares[query]
            column = columns[j]
            value = np.float32(queries[query, j])
            for point in range(len(row)):
                row[point] += (column[point] - value) ** 2


def compute_distance_matrix(X: Matrix, Y: Matrix) -> FloatArray:
    """Return the float64 Euclidean distances between the rows of X and Y, of shape (n_X, n_Y).

    They come from matrix products, which are faster than differences for many columns. If X is Y,
    only the upper triangle is computed.
    """
    is_symmetric = X is Y
    distances = np.empty((X.shape[0], Y.shape[0]))
    y_squares = compute_squared_norms(Y)

    def fill_batch(batch: slice) -> None:
        first_column = batch.start if is_symmetric else 0
        x_rows = X[batch]
        y_rows = Y[first_column:] if first_column else Y
        products = _compute_inner_products(x_rows, y_rows)
        x_squares = compute_squared_norms(x_rows)
        _fill_distances(
            distances, batch.start, products, x_squares, y_squares[first_column:], is_symmetric
        )

    map_batches(
        fill_batch, len(distances), row_bytes=32 * distances.shape[1], min_rows=MIN_MATMUL_ROWS
    )
    return distances


def _compute_inner_products(X: Matrix, Y: Matrix) -> FloatArray:
    """Return X Yᵀ in float64. Float32 input is converted one block of columns at a time."""
    if Y.dtype != np.float32:
        return np.ascontiguousarray(to_dense(X @ Y.T))
    blocks = make_batch_slices(Y.shape[1], row_bytes=8 * len(Y), min_rows=2 * MIN_MATMUL_ROWS)
    return to_dense(sum(to_dense(X[:, block]) @ to_dense(Y[:, block]).T for block in blocks))


@compile_kernel
def _fill_distances(
    distances: FloatArray,
    first_row: int,
    products: FloatArray,
    row_squares: FloatArray,
    column_squares: FloatArray,
    is_symmetric: bool,
) -> None:
    """Convert `products`, (b, m), to the last m columns of b rows of `distances`.

    The squared norms have shapes (b,) and (m,). If `is_symmetric`, the block is also mirrored.
    """
    for i in range(len(products)):
        row_products = products[i]
        row = distances[first_row + i, distances.shape[1] - len(column_squares) :]
        for j in range(len(column_squares)):
            square = row_squares[i] + column_squares[j] - 2 * row_products[j]
            tolerance = CANCELLATION_TOLERANCE * (row_squares[i] + column_squares[j])
            row[j] = np.sqrt(square if square > tolerance else 0)
    for j in range(first_row, len(distances) if is_symmetric else 0):
        for i in range(first_row, min(j, first_row + len(products))):
            distances[j, i] = distances[i, j]


@compile_kernel
def compute_grams_from_distances(
    distances: FloatArray, radii: FloatArray, neighborhoods: IndexArray
) -> FloatArray:
    """Return local Gram matrices, of shape (n_queries, k, k), by the law of cosines.

    `neighborhoods`, (n_queries, k), indexes the square matrix `distances`. `radii`, of the same
    shape, holds the distances from each query to its neighbors.
    """
    n_queries, k = neighborhoods.shape
    grams = np.empty((n_queries, k, k))
    for query in range(n_queries):
        gram = grams[query]
        members = neighborhoods[query]
        query_radii = radii[query]
        for a in range(k):
            for b in range(a + 1):
                distance = distances[np.uint32(members[a]), np.uint32(members[b])]
                product = (query_radii[a] ** 2 + query_radii[b] ** 2 - distance**2) / 2
                gram[a, b] = product
                gram[b, a] = product
    return grams
