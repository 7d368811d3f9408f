"""Barycentric reconstruction weights: the first step of LLE, and the inverse of an embedding.

Each query is approximated by a weighted mean of its k neighbors. With Z the offsets to them and
G = ZZᵀ, the weights solve (G + reg · trace G · I + diagonal_reg · diag G) w = 1, and are scaled to
sum to one.

The kernels solve `SOLVER_BATCH_SIZE` systems at once, one in each SIMD lane. Their work arrays are
*interleaved*: entry (i, j) of the system in a lane is ``array[i, j * SOLVER_BATCH_SIZE + lane]``.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.jit import compile_kernel
from lemdim.core.parallel import map_batches
from lemdim.core.simd import (
    Vector,
    compute_vector_sqrt,
    load_vector,
    select_where_less,
    store_vector,
)
from lemdim.geometry.neighbors import BarycenterWeights, find_nearest_in_leading_columns
from lemdim.geometry.points import BasePoints, CoordinatePoints, Queries

# The number of systems that are solved together. LAPACK's call overhead dominates at these sizes.
SOLVER_BATCH_SIZE = 16
# A fraction of the trace. It keeps the system regular if a query coincides with a neighbor.
MIN_REGULARIZATION = 1e-14
# `reg` for the inverse transform, which applies weights from the embedding to the features.
RECONSTRUCTION_REG = 0.01
# A Gram matrix with a smaller trace is treated as zero, and regularized by `reg` itself.
MIN_TRACE = 1e-200
# Queries are clipped to this multiple of the largest coordinate. From much farther away, all points
# would be equidistant in float32.
MAX_QUERY_RATIO = 1e3
# The smallest number of queries in a batch of `compute_barycenter_weights`.
MIN_BATCH_QUERIES = 64


def get_interpolation_regularization(reg: float, k: int) -> tuple[float, float]:
    """Return the `reg` and `diagonal_reg` for interpolation from k neighbors.

    The total equals LLE's regularization, but is divided in proportion to the squared distances.
    As a query approaches a neighbor, that neighbor's weight therefore tends to one.
    """
    return MIN_REGULARIZATION, reg * k


def compute_reconstruction_weights(
    points: BasePoints,
    queries: Queries,
    neighbors: IndexArray,
    reg: float,
    diagonal_reg: float = 0.0,
) -> FloatArray:
    """Return the weights that reconstruct each query from `neighbors`, both (n_queries, k)."""
    k = neighbors.shape[1]

    def solve_batch(batch: slice) -> FloatArray:
        if isinstance(points, CoordinatePoints) and points.values.shape[1] < k:
            query_values = points.get_query_values(queries[batch])
            return solve_weights_from_offsets(
                points.values, query_values, neighbors[batch].copy(), reg, diagonal_reg
            )
        grams = points.compute_grams(queries[batch], neighbors[batch])
        return solve_weights_from_grams(grams, reg, diagonal_reg)

    return np.concatenate(map_batches(solve_batch, len(queries), points.estimate_gram_bytes(k)))


@compile_kernel
def solve_weights_from_grams(grams: FloatArray, reg: float, diagonal_reg: float) -> FloatArray:
    """Return weights of shape (n_queries, k) from Gram matrices of shape (n_queries, k, k)."""
    k = grams.shape[1]
    weights = np.empty((len(grams), k))
    # An odd number of columns keeps the rows from mapping to the same cache sets.
    system = np.empty((k + 1, (k | 1) * SOLVER_BATCH_SIZE))
    for first_query in range(0, len(grams), SOLVER_BATCH_SIZE):
        for lane in range(SOLVER_BATCH_SIZE):
            gram = grams[min(first_query + lane, len(grams) - 1)]
            for i in range(k):
                # The last row holds the diagonal until it becomes the right-hand side.
                system[k, i * SOLVER_BATCH_SIZE + lane] = gram[i, i]
                for j in range(i):
                    system[i, j * SOLVER_BATCH_SIZE + lane] = gram[i, j]
        ridge = _compute_trace_ridge(system, k, reg)
        for i in range(k):
            start = i * SOLVER_BATCH_SIZE
            diagonal = load_vector(SOLVER_BATCH_SIZE, system, k, start)
            store_vector((1 + diagonal_reg) * diagonal + ridge, system, i, start)
            store_vector(0 * diagonal + 1, system, k, start)
        _solve_cholesky(system, ridge)
        _store_normalized_weights(system, weights[first_query : first_query + SOLVER_BATCH_SIZE])
    return weights


@compile_kernel
def solve_weights_from_offsets(  # noqa: C901
    points: FloatArray, queries: FloatArray, neighbors: IndexArray, reg: float, diagonal_reg: float
) -> FloatArray:
    """Return weights of shape (n_queries, k) from a d × d system, which is faster if d < k.

    `queries` has shape (n_queries, d), and only the first d columns of `points` are used. With the
    regularization written as S⁻² and U = SZ, w = S(S1 − Uβ), where (UᵀU + I)β = UᵀS1.
    """
    n_queries, k = neighbors.shape
    d = queries.shape[1]
    weights = np.empty((n_queries, k))
    system = np.empty((d + 1, (d | 1) * SOLVER_BATCH_SIZE))
    # The first d rows hold Zᵀ and then Uᵀ. The last holds diag G, then S1, and finally w.
    offsets = np.empty((d + 1, (k | 1) * SOLVER_BATCH_SIZE))
    for first_query in range(0, n_queries, SOLVER_BATCH_SIZE):
        for lane in range(SOLVER_BATCH_SIZE):
            query = min(first_query + lane, n_queries - 1)
            for j in range(k):
                point = np.uint32(neighbors[query, j])
                column = np.uint32(j * SOLVER_BATCH_SIZE + lane)
                square = 0.0
                for a in range(d):
                    offset = points[point, a] - queries[query, a]
                    offsets[a, column] = offset
                    square += offset**2
                offsets[d, column] = square

        ridge = _compute_trace_ridge(offsets, k, reg)
        for start in range(0, k * SOLVER_BATCH_SIZE, SOLVER_BATCH_SIZE):
            diagonal = load_vector(SOLVER_BATCH_SIZE, offsets, d, start)
            scale = 1 / compute_vector_sqrt(ridge + diagonal_reg * diagonal)
            store_vector(scale, offsets, d, start)
            for a in range(d):
                scaled_offset = scale * load_vector(SOLVER_BATCH_SIZE, offsets, a, start)
                store_vector(scaled_offset, offsets, a, start)

        for a in range(d):
            for b in range(a, d + 1):
                entry = _multiply_rows(offsets, a, b, k) + 1.0 * (a == b)
                store_vector(entry, system, b, a * SOLVER_BATCH_SIZE)
        _solve_cholesky(system, 0 * ridge + 1)

        for start in range(0, k * SOLVER_BATCH_SIZE, SOLVER_BATCH_SIZE):
            scale = load_vector(SOLVER_BATCH_SIZE, offsets, d, start)
            residual = scale
            for a in range(d):
                beta = load_vector(SOLVER_BATCH_SIZE, system, d, a * SOLVER_BATCH_SIZE)
                residual -= beta * load_vector(SOLVER_BATCH_SIZE, offsets, a, start)
            store_vector(scale * residual, offsets, d, start)
        _store_normalized_weights(offsets, weights[first_query : first_query + SOLVER_BATCH_SIZE])
    return weights


@compile_kernel
def _compute_trace_ridge(interleaved: FloatArray, k: int, reg: float) -> Vector:
    """Return reg · trace G for each lane, from the k diagonal entries in the last row."""
    last_row = len(interleaved) - 1
    trace = 0 * load_vector(SOLVER_BATCH_SIZE, interleaved, last_row)
    for start in range(0, k * SOLVER_BATCH_SIZE, SOLVER_BATCH_SIZE):
        trace += load_vector(SOLVER_BATCH_SIZE, interleaved, last_row, start)
    return select_where_less(-1 * trace, -MIN_TRACE, reg * trace, reg)


@compile_kernel
def _solve_cholesky(system: FloatArray, min_pivot: Vector) -> None:
    """Solve interleaved n × n systems in place, given the lower triangles in the first n rows.

    The last row is the right-hand side, and becomes the solution. Pivots are clipped to
    `min_pivot`, which only rounding errors can make necessary.
    """
    n = len(system) - 1
    for j in range(n):
        start = j * SOLVER_BATCH_SIZE
        pivot = load_vector(SOLVER_BATCH_SIZE, system, j, start) - _multiply_rows(system, j, j, j)
        inverse = 1 / compute_vector_sqrt(select_where_less(pivot, min_pivot, min_pivot, pivot))
        store_vector(inverse, system, j, start)
        for i in range(j + 1, n + 1):
            entry = load_vector(SOLVER_BATCH_SIZE, system, i, start)
            store_vector((entry - _multiply_rows(system, i, j, j)) * inverse, system, i, start)
    # Back substitution. The diagonal holds the reciprocals of the factor's diagonal.
    for j in range(n - 1, -1, -1):
        diagonal_start = j * SOLVER_BATCH_SIZE
        right_side = load_vector(SOLVER_BATCH_SIZE, system, n, diagonal_start)
        solution = right_side * load_vector(SOLVER_BATCH_SIZE, system, j, diagonal_start)
        store_vector(solution, system, n, diagonal_start)
        for start in range(0, diagonal_start, SOLVER_BATCH_SIZE):
            right_side = load_vector(SOLVER_BATCH_SIZE, system, n, start)
            coefficient = load_vector(SOLVER_BATCH_SIZE, system, j, start)
            store_vector(right_side - coefficient * solution, system, n, start)


@compile_kernel
def _multiply_rows(interleaved: FloatArray, i: int, j: int, n_entries: int) -> Vector:
    """Return each lane's dot product of the first `n_entries` entries of rows i and j."""
    product = 0 * load_vector(SOLVER_BATCH_SIZE, interleaved, i)
    for start in range(0, n_entries * SOLVER_BATCH_SIZE, SOLVER_BATCH_SIZE):
        entry = load_vector(SOLVER_BATCH_SIZE, interleaved, i, start)
        product += entry * load_vector(SOLVER_BATCH_SIZE, interleaved, j, start)
    return product


@compile_kernel
def _store_normalized_weights(interleaved: FloatArray, weights: FloatArray) -> None:
    """Copy each lane of the last row to a row of `weights`, scaled to sum to one."""
    for lane in range(len(weights)):
        total = 0.0
        for j in range(weights.shape[1]):
            total += interleaved[-1, j * SOLVER_BATCH_SIZE + lane]
        for j in range(weights.shape[1]):
            weights[lane, j] = interleaved[-1, j * SOLVER_BATCH_SIZE + lane] * (1 / total)


def count_reconstruction_neighbors(n_components: int) -> int:
    """Return twice the number of points that determine a linear map, so that it cannot overfit."""
    return 2 * (n_components + 2)


def iter_barycenter_weights(
    coordinates: FloatArray,
    queries: FloatArray,
    dimensions: Sequence[int],
    self_indices: IndexArray | None = None,
) -> Iterator[BarycenterWeights]:
    """Yield the queries' weights in the first d columns, for each d of ascending `dimensions`.

    If the queries are the points `self_indices`, each is reconstructed from the other points only.
    """
    max_neighbors = len(coordinates) if self_indices is None else len(coordinates) - 1
    neighbor_counts = {d: min(count_reconstruction_neighbors(d), max_neighbors) for d in dimensions}
    searches = find_nearest_in_leading_columns(coordinates, queries, neighbor_counts, self_indices)
    for leading_columns, neighbors in searches:
        reg, diagonal_reg = get_interpolation_regularization(RECONSTRUCTION_REG, neighbors.shape[1])
        weights = solve_weights_from_offsets(
            coordinates, leading_columns, neighbors, reg, diagonal_reg
        )
        yield BarycenterWeights(neighbors, weights)


def compute_barycenter_weights(
    coordinates: FloatArray, queries: FloatArray, self_indices: IndexArray | None = None
) -> BarycenterWeights:
    """Return `iter_barycenter_weights` for all columns, in batches and for data of any scale."""
    n_points, n_components = coordinates.shape
    scale = np.abs(coordinates).max() or 1
    coordinates = np.divide(coordinates, scale, order="C")

    def solve_batch(batch: slice) -> BarycenterWeights:
        bound = MAX_QUERY_RATIO * scale
        batch_queries = np.clip(queries[batch], -bound, bound) / scale
        batch_indices = None if self_indices is None else self_indices[batch]
        return next(
            iter_barycenter_weights(coordinates, batch_queries, [n_components], batch_indices)
        )

    row_bytes = 4 * n_points + 16 * count_reconstruction_neighbors(n_components) ** 2
    batches = map_batches(solve_batch, len(queries), row_bytes, min_rows=MIN_BATCH_QUERIES)
    return BarycenterWeights(
        np.concatenate([batch.points for batch in batches]),
        np.concatenate([batch.weights for batch in batches]),
    )
