"""Detection of well-separated clusters, which are embedded separately as groups."""

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.geometry.graph import Graph, join_components
from lemdim.geometry.neighbors import Neighbors
from lemdim.geometry.points import BasePoints
from lemdim.preprocessing.outliers import MAX_OUTLIER_CLUSTER_SIZE

# The minimum distance between groups, in median k-distances.
MIN_SEPARATION_RATIO = 3.0
# The largest `n_neighbors` in ordinary use. Components that it leaves disconnected are groups.
MAX_CONNECTING_NEIGHBORS = 64
# Clusters of up to MAX_OUTLIER_CLUSTER_SIZE points are groups only if most points lie in one. The
# median k-distance then grows by this factor from one k to the next.
MIN_JUMP_RATIO = 2.0
# In points. Smaller clusters are more likely replicates.
MIN_CLUSTER_SIZE = 5
# The maximum number of small clusters, in multiples of sqrt(n_points).
MAX_CLUSTER_COUNT_FACTOR = 3


def find_groups(points: BasePoints) -> IndexArray:
    """Return each point's group ID, of shape (n_points,). IDs are consecutive from 0."""
    n_points = len(points)
    neighbors = points.find_neighbors(min(MAX_OUTLIER_CLUSTER_SIZE, n_points - 1))
    median_distances = np.median(neighbors.distances, axis=0)
    cluster_ids = _find_small_clusters(points, neighbors, median_distances)
    if cluster_ids is not None:
        return cluster_ids
    if n_points <= 2 * MAX_OUTLIER_CLUSTER_SIZE:
        return np.zeros(n_points, np.intp)

    graph = Graph.from_neighbors(neighbors)
    initial_ids = graph.find_components()
    if not initial_ids.any():
        return initial_ids
    min_separation = MIN_SEPARATION_RATIO * median_distances[-1]
    group_ids = join_components(graph, points, min_separation).find_components()
    if group_ids.max() < initial_ids.max():
        # Joined components cannot share an embedding if no ordinary k connects them.
        wide_neighbors = points.find_neighbors(min(MAX_CONNECTING_NEIGHBORS, n_points - 1))
        component_ids = Graph.from_neighbors(wide_neighbors).find_components()
        group_ids = np.unique(group_ids * n_points + component_ids, return_inverse=True)[1]
    return group_ids


def _find_small_clusters(
    points: BasePoints, neighbors: Neighbors, median_distances: FloatArray
) -> IndexArray | None:
    """Return cluster IDs if the median distance jumps at some neighbor rank, and else None."""
    # A point of the smallest cluster has its last neighbor within the cluster at this index.
    first_rank = MIN_CLUSTER_SIZE - 2
    is_jump = median_distances[first_rank + 1 :] > MIN_JUMP_RATIO * median_distances[first_rank:-1]
    if not is_jump.any():
        return None
    min_separation = MIN_SEPARATION_RATIO * median_distances[first_rank + is_jump.argmax()]
    graph = Graph.from_neighbors(neighbors, neighbors.distances <= min_separation)
    cluster_ids = join_components(graph, points, min_separation).find_components()
    if 0 < cluster_ids.max() < MAX_CLUSTER_COUNT_FACTOR * np.sqrt(len(points)):
        return cluster_ids
    return None
