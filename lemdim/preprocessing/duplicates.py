"""Detection of exact duplicates and near-duplicates among the rows."""

from math import isqrt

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
from lemdim.core.parallel import map_batches
from lemdim.geometry.graph import Graph
from lemdim.geometry.points import BasePoints
from lemdim.preprocessing.scaling import CONSTANT_TOLERANCE, MAX_DOMINANT_COLUMNS

# The number of neighbors that are searched for near-duplicates. A larger set of rows is a cluster,
# unless its radius is below DUPLICATE_RADIUS_RATIO times the median pairwise distance.
N_DUPLICATE_NEIGHBORS = 12
DUPLICATE_RADIUS_RATIO = 1e-3
# Ratios of consecutive neighbor distances that may separate duplicates, in the order tested.
DISTANCE_RATIOS = (3e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-9)
# A count is significant above this multiple of its expectation plus this many standard deviations.
CHANCE_FACTOR = 2
CHANCE_STD_COUNT = 10
# Columns are compared on about this many values of near-duplicates.
N_COMPARED_VALUES = 1_000_000
# Near-duplicates agree in a column if random pairs differ this many times as much in it.
AGREEMENT_RATIO = 3


def find_exact_duplicates(matrix: Matrix) -> tuple[IndexArray, IndexArray]:
    """Return the indices of the distinct rows and their inverse, as `np.unique` does.

    The first array holds the first occurrence of each distinct row, sorted by the rows' bytes, so
    that the order is invariant to shuffling. The second holds each row's index in the first.
    """
    if issparse(matrix):
        row_indices = np.split(matrix.indices, matrix.indptr[1:-1])
        row_values = np.split(matrix.data, matrix.indptr[1:-1])
        rows = zip(row_indices, row_values, strict=True)
        keys = np.array([indices.tobytes() + values.tobytes() for indices, values in rows], object)
    else:
        keys = matrix.view(f"V{matrix[0].nbytes}").ravel()
    order = np.argsort(keys, kind="stable")

    def compare_with_previous(batch: slice) -> BoolArray:
        return np.asarray(keys[order[1:][batch]] != keys[order[:-1][batch]])

    # In batches, because sorting the rows themselves would copy the whole input.
    differs = map_batches(compare_with_previous, len(order) - 1, keys.itemsize)
    is_first = np.concatenate([[True], *differs])
    inverse = np.empty(len(keys), np.intp)
    inverse[order] = np.cumsum(is_first) - 1
    return order[is_first], inverse


def find_near_duplicates(points: BasePoints, matrix: Matrix | None, rows: IndexArray) -> IndexArray:
    """Return an ID for each point, which it shares with its near-duplicates.

    Even on a line, only a fraction r of the points have a neighbor at under r times the distance
    of the next one. If significantly more do, those neighbors are duplicates. The points are
    ``matrix[rows]``; `matrix` is None for precomputed distances.
    """
    neighbors = points.find_neighbors(_choose_neighbor_count(points))
    distances = neighbors.distances
    inner_distances = distances[:, :-1]
    outer_distances = np.minimum(distances[:, 1:], np.median(distances[:, -1]))
    is_duplicate = distances == 0
    for ratio in DISTANCE_RATIOS:
        is_jump = inner_distances < ratio * outer_distances
        expected_count = ratio * len(points)
        threshold = CHANCE_FACTOR * expected_count + CHANCE_STD_COUNT * np.sqrt(expected_count)
        if is_jump.any(axis=1).sum() > threshold:
            is_duplicate[:, :-1] |= np.logical_or.accumulate(is_jump[:, ::-1], axis=1)[:, ::-1]
            break
    duplicate_ids = Graph.from_neighbors(neighbors, is_duplicate).find_components()
    if (
        matrix is not None
        and distances[is_duplicate].any()
        and not _are_noisy_copies(matrix, rows, duplicate_ids)
    ):
        return Graph.from_neighbors(neighbors, distances == 0).find_components()
    return duplicate_ids


def _are_noisy_copies(matrix: Matrix, rows: IndexArray, duplicate_ids: IndexArray) -> bool:
    """Return whether the rows that share an ID agree in every column that is not just noise.

    Distinct rows can be close because they share large-scale columns, such as a site's position.
    """
    first_indices = np.unique(duplicate_ids, return_index=True)[1]
    duplicate_indices = np.setdiff1d(np.arange(len(duplicate_ids)), first_indices)
    n_pairs = 1 + N_COMPARED_VALUES // matrix.shape[1]
    duplicate_indices = duplicate_indices[select_evenly_spaced(len(duplicate_indices), n_pairs)]

    def compute_mean_differences(indices: IndexArray) -> FloatArray:
        # Halved and divided first, so that neither differences nor sums can overflow.
        half_differences = (
            to_dense(matrix[rows[duplicate_indices]]) / 2 - to_dense(matrix[rows[indices]]) / 2
        )
        return np.asarray(np.abs(half_differences / len(indices)).sum(axis=0))

    random_indices = np.random.default_rng(0).choice(first_indices, len(duplicate_indices))
    within = compute_mean_differences(first_indices[duplicate_ids[duplicate_indices]])
    between = compute_mean_differences(random_indices) / AGREEMENT_RATIO
    differs = within > between + CONSTANT_TOLERANCE * between.max()
    agrees = within < between
    if not differs.any():
        return True
    if agrees.sum() <= MAX_DOMINANT_COLUMNS:
        return False
    # A constant column of the originals holds only the noise, which the other columns hold too.
    smaller, larger = sorted([np.median(within[agrees]), np.median(within[differs])])
    return bool(larger < np.sqrt(AGREEMENT_RATIO) * smaller)


def _choose_neighbor_count(points: BasePoints) -> int:
    """Return the number of neighbors to search for near-duplicates.

    It is at most sqrt(n_points): clusters that have more members than there are clusters are
    groups, however tight they are.
    """
    max_neighbors = max(2, isqrt(len(points)))
    n_neighbors = min(N_DUPLICATE_NEIGHBORS, max_neighbors)
    k_distance = np.median(points.find_neighbors(n_neighbors).distances[:, -1])
    sampled_indices = np.arange(0, len(points), n_neighbors)
    median_distance = np.median(points.compute_distances(np.arange(1), sampled_indices))
    return max_neighbors if k_distance < DUPLICATE_RADIUS_RATIO * median_distance else n_neighbors
