"""Detection of outliers by their k-nearest-neighbor distance."""

import numpy as np

from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.geometry.points import BasePoints

# An isolated cluster of up to this many points consists of outliers; a larger one is a group.
MAX_OUTLIER_CLUSTER_SIZE = 20
# The outlier radius, in k-distances.
OUTLIER_RATIO = 4.0
# More points than this fraction, and than one cluster of outliers, are a part of the distribution.
MAX_OUTLIER_FRACTION = 0.05


def find_outliers(points: BasePoints) -> tuple[BoolArray, FloatArray]:
    """Return the outlier mask and each point's outlier radius, both of shape (n_points,).

    A point's radius is `OUTLIER_RATIO` times the larger of its k-distance and the reference, which
    is the largest k-distance apart from those that could be outliers'. A diffuse subpopulation
    therefore sets the scale. An outlier lies outside the radius of both its k-th neighbor and its
    nearest inlier.
    """
    n_neighbors = min(MAX_OUTLIER_CLUSTER_SIZE, max(2, (len(points) - 1) // 2))
    neighbors = points.find_neighbors(n_neighbors)
    k_distances = neighbors.distances[:, -1]
    max_outliers = max(n_neighbors, int(MAX_OUTLIER_FRACTION * len(points)))
    reference = np.sort(k_distances)[-max_outliers - 1]
    radii = OUTLIER_RATIO * np.maximum(k_distances, reference)
    is_outlier = k_distances > radii[neighbors.indices[:, -1]]

    point_indices = np.arange(len(points))
    inlier_ranks = (~is_outlier[neighbors.indices]).argmax(axis=1)
    nearest_inliers = neighbors.indices[point_indices, inlier_ranks]
    is_outlier &= neighbors.distances[point_indices, inlier_ranks] > radii[nearest_inliers]
    return is_outlier, radii
