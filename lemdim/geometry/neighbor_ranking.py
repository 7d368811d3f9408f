"""Compiled kernels that select the exact k nearest points from approximate float32 scores."""

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import load_vector, select_where_less, store_vector

# The number of buckets is a multiple of this, the float32 values in a cache line.
BUCKET_MULTIPLE = 16
# The number of float64 distances that are ranked in one SIMD vector.
VECTOR_WIDTH = 8
# Added to the bound on scores, to cover values that underflow in float32.
UNDERFLOW_MARGIN = 1e-36
# Bisection for the k-th smallest value stops after this many steps, or with this few extra values.
MAX_BISECTION_STEPS = 30
MAX_EXTRA_VALUES = 2
# The rows of the work array that describes the candidates.
DISTANCE_ROW = 0
RANK_ROW = 1


@compile_kernel
def rank_candidates(  # noqa: C901
    scores: FloatArray,
    offsets: FloatArray,
    rounding_error: float,
    queries: FloatArray,
    points: FloatArray,
    k: int,
) -> tuple[IndexArray, FloatArray]:
    """Return the indices and distances, each (n_queries, k), of the exact k nearest points.

    Scores are assigned to buckets in rotation. The k-th smallest bucket minimum bounds the k-th
    smallest score, so only about k buckets are read again, and only the points within the bound get
    an exact distance. Ties go to the lower index.

    Parameters
    ----------
    scores : float32 ndarray of shape (n_queries, n_points)
        Approximate values that increase with the distance.
    offsets : float32 ndarray of shape (n_queries,)
        What must be added to a query's scores to give squared distances.
    rounding_error : float
        The relative error of the scores.
    queries : ndarray of shape (n_queries, n_columns)
        The coordinates of the queries or, if `points` is empty, their exact distances.
    points : ndarray of shape (n_points, n_columns or more), or (0, 0)
        The coordinates of the points.
    k : int
        The number of neighbors.
    """
    n_queries, n_points = scores.shape
    min_buckets = max(2 * k, int(np.sqrt(n_points * k)))
    n_buckets = min(n_points, BUCKET_MULTIPLE * (1 + min_buckets // BUCKET_MULTIPLE))
    indices = np.empty((n_queries, k), np.intp)
    distances = np.empty((n_queries, k))
    minima = np.empty(n_buckets, np.float32)
    shortlist = np.empty(n_buckets + n_points + 1, np.uint32)
    candidates = np.empty(2 * k + VECTOR_WIDTH, np.intp)
    work = np.zeros((2, 2 * k + 2 * VECTOR_WIDTH))
    for query in range(n_queries):
        row = scores[query]
        query_values = queries[query]
        for bucket in range(n_buckets):
            minima[bucket] = row[bucket]
        for start in range(n_buckets, n_points, n_buckets):
            block = row[start : start + n_buckets]
            for bucket in range(len(block)):
                minima[bucket] = min(minima[bucket], block[bucket])
        bound = _find_kth_upper_bound(minima, k)
        # The error of a score grows with the squared distance and the query's squared norm.
        error_scale = 5 * abs(bound + offsets[query]) + 7 * offsets[query]
        bound += rounding_error * error_scale + UNDERFLOW_MARGIN

        # `shortlist` receives the buckets within the bound, and then their points. Advancing the
        # counters by a comparison avoids unpredictable branches.
        n_selected_buckets = 0
        for bucket in range(n_buckets):
            shortlist[n_selected_buckets] = bucket
            n_selected_buckets += minima[bucket] <= bound
        end = n_selected_buckets
        for start in range(0, n_points, n_buckets):
            for index in range(n_selected_buckets):
                point = np.uint32(min(start + shortlist[index], n_points - 1))
                shortlist[end] = point
                end += (row[point] <= bound) & (start + shortlist[index] < n_points)

        n_candidates = 0
        max_distance = np.inf
        for index in range(n_selected_buckets, end):
            point = shortlist[index]
            square = 0.0
            for column in range(len(query_values) if len(points) else 0):
                square += (query_values[column] - points[point, column]) ** 2
            distance = np.sqrt(square) if len(points) else query_values[point]
            candidates[n_candidates] = point
            work[DISTANCE_ROW, n_candidates] = distance
            n_candidates += distance <= max_distance
            if n_candidates == len(candidates) or index == end - 1:
                _select_nearest(candidates, work, n_candidates, indices[query], distances[query])
                n_candidates = k
                max_distance = work[DISTANCE_ROW, k - 1]
    return indices, distances


@compile_kernel
def _select_nearest(
    candidates: IndexArray,
    work: FloatArray,
    n_candidates: int,
    indices: IndexArray,
    distances: FloatArray,
) -> None:
    """Sort the k nearest candidates into `indices` and `distances`, each of shape (k,).

    They are also moved to the front of `candidates` and `work`. A candidate's rank is the number of
    nearer ones.
    """
    for start in range(0, n_candidates, VECTOR_WIDTH):
        block = load_vector(VECTOR_WIDTH, work, DISTANCE_ROW, start)
        ranks = 0 * block
        for index in range(n_candidates):
            ranks += select_where_less(-1 * block, -work[DISTANCE_ROW, index], 1, 0)
        store_vector(ranks, work, RANK_ROW, start)
    indices[:] = -1
    for index in range(n_candidates):
        point = candidates[index]
        slot = int(work[RANK_ROW, index])
        # Tied candidates fill the following slots, in ascending order of their indices.
        while slot < len(indices) and point >= 0:
            if indices[slot] < 0 or point < indices[slot]:
                indices[slot], point = point, indices[slot]
                distances[slot] = work[DISTANCE_ROW, index]
            slot += 1
    for slot in range(len(indices)):
        candidates[slot] = indices[slot]
        work[DISTANCE_ROW, slot] = distances[slot]


@compile_kernel
def _find_kth_upper_bound(values: FloatArray, k: int) -> float:
    """Bisect for a bound with at least k of `values` at or below it, and rarely many more."""
    low = values[0]
    high = values[0]
    for index in range(len(values)):
        low = min(low, values[index])
        high = max(high, values[index])
    for _ in range(MAX_BISECTION_STEPS):
        middle = np.float32(0.5) * (low + high)
        count = 0
        for index in range(len(values)):
            count += values[index] <= middle
        if count < k:
            low = middle
        else:
            high = middle
        if 0 <= count - k <= MAX_EXTRA_VALUES:
            break
    return np.float64(high)
