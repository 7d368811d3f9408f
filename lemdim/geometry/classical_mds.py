"""Classical multidimensional scaling (MDS): coordinates from pairwise distances.

Double centering turns squared distances into a Gram matrix, whose eigenvectors, scaled by the roots
of their eigenvalues, are the coordinates. `center_squared_distances` and `GramDecomposition` are
these two steps for a small matrix, as in a point set's PCA and the layout of group centroids.
`compute_classical_mds` needs only the leading eigenpairs of a large matrix, so it uses Lanczos
iteration and never forms the Gram matrix.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.spatial.distance import pdist

from lemdim.core.arrays import FloatArray, IndexArray, fix_column_signs, select_evenly_spaced
from lemdim.eigensolvers.alignment_matrix import orthonormalize_with_constant
from lemdim.eigensolvers.lanczos import compute_largest_eigenpairs

if TYPE_CHECKING:
    from lemdim.geometry.points import BasePoints

# A coordinate with less than this fraction of the total (or largest) variance is rounding error.
MIN_MDS_VARIANCE_RATIO = 1e-13
# The same for the layout of centroids, as a fraction of the largest variance.
MIN_LAYOUT_VARIANCE_RATIO = 1e-9

# Layout distances are in standard deviations of a group's own embedding. The two closest centroids
# are set `CENTROID_SPACING` apart. Distances are capped, or the groups would shrink to dots.
CENTROID_SPACING = 10.0
MAX_CENTROID_DISTANCE = 300.0
# A layout's leading coordinates suffice if they retain this fraction of the sum of squared
# distances, and every pair of centroids is at least `MIN_CENTROID_DISTANCE` apart.
MIN_RETAINED_FRACTION = 0.9
MIN_CENTROID_DISTANCE = 6.0
# The floor of the smallest squared distance between centroids, as a fraction of the largest.
MIN_SQUARED_DISTANCE_RATIO = 1e-12
# The number of points, over all groups, from which the centroids are estimated.
CENTROID_SAMPLE_SIZE = 1000


def center_squared_distances(
    query_squares: FloatArray, reference_squares: FloatArray, weights: FloatArray | None = None
) -> FloatArray:
    """Return the inner products of queries with reference points, about the references' mean.

    `query_squares`, of shape (n_queries, n), holds the squared distances to the n references, and
    `reference_squares`, of shape (n, n), those among them. `weights`, of shape (n,), gives a
    weighted mean. The result has shape (n_queries, n); for equal inputs it is the Gram matrix.
    """
    column_means = (
        reference_squares.mean(axis=0) if weights is None else weights @ reference_squares
    )
    products = (column_means - query_squares) / 2
    row_means = products.mean(axis=1) if weights is None else products @ weights
    return np.asarray(products - row_means[:, None])


@dataclass(frozen=True)
class GramDecomposition:
    """The eigenvalues (n,), in descending order, and eigenvectors (n, n) of a Gram matrix."""

    eigenvalues: FloatArray
    eigenvectors: FloatArray

    @classmethod
    def from_gram(cls, gram: FloatArray) -> Self:
        """Decompose a symmetric matrix of shape (n, n)."""
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        return cls(eigenvalues[::-1], eigenvectors[:, ::-1])

    def find_significant(self, min_ratio: float) -> IndexArray:
        """Return the indices of the eigenvalues that exceed `min_ratio` times the largest."""
        return np.flatnonzero(self.eigenvalues > min_ratio * self.eigenvalues[0])

    def project_products(self, products: FloatArray, n_components: int) -> FloatArray:
        """Map centered inner products (n_queries, n) to coordinates (n_queries, n_components).

        Coordinates with negligible variance are zero.
        """
        significant = self.find_significant(MIN_MDS_VARIANCE_RATIO)
        scales = np.full(len(self.eigenvalues), np.inf)
        scales[significant] = np.sqrt(self.eigenvalues[significant])
        return np.asarray(products @ (self.eigenvectors[:, :n_components] / scales[:n_components]))


def compute_classical_mds(distances: FloatArray, n_components: int) -> FloatArray:
    """Embed an (n, n) distance matrix as coordinates of shape (n, n_components).

    Columns for which no positive eigenvalue remains are zero.
    """
    squares = np.square(distances)
    n_points = len(distances)
    min_eigenvalue = MIN_MDS_VARIANCE_RATIO * squares.sum() / (2 * n_points)
    # Orthogonality to the constant vector, the first column, is equivalent to double centering.
    basis = orthonormalize_with_constant(np.empty((n_points, 0)))
    eigenvalues = np.empty(0)
    while n_missing := n_components - len(eigenvalues):
        new_eigenvalues, new_eigenvectors = compute_largest_eigenpairs(
            lambda block: squares @ block / -2, basis, n_missing, (min_eigenvalue, np.inf)
        )
        if not len(new_eigenvalues):
            break
        basis = np.hstack([basis, new_eigenvectors])
        eigenvalues = np.append(eigenvalues, new_eigenvalues)
    coordinates = fix_column_signs(basis[:, 1:]) * np.sqrt(eigenvalues)
    return np.pad(coordinates, [(0, 0), (0, n_missing)])


def embed_group_centroids(points: "BasePoints", members: list[IndexArray]) -> FloatArray:
    """Lay out the centroids of groups by classical MDS, weighted by the groups' sizes.

    `members` holds the point indices of each group. The result has shape (n_groups, n_columns),
    with the columns in descending order of weighted variance.
    """
    if len(members) == 1:
        return np.zeros((1, 0))
    squares = _compute_squared_centroid_distances(points, members)
    min_square = squares[np.triu_indices(len(members), 1)].min()
    min_square = max(min_square, MIN_SQUARED_DISTANCE_RATIO * squares.max())
    squares = np.minimum(squares / min_square * CENTROID_SPACING**2, MAX_CENTROID_DISTANCE**2)

    weights = np.array([len(group) for group in members]) / len(points)
    gram = center_squared_distances(squares, squares, weights)
    decomposition = GramDecomposition.from_gram(gram * np.sqrt(np.outer(weights, weights)))
    significant = decomposition.find_significant(MIN_LAYOUT_VARIANCE_RATIO)
    scales = np.sqrt(decomposition.eigenvalues[significant] / weights[:, None])
    centroids = decomposition.eigenvectors[:, significant] * scales
    return np.asarray(centroids * np.where(centroids[0] < 0, -1, 1))


def _compute_squared_centroid_distances(
    points: "BasePoints", members: list[IndexArray]
) -> FloatArray:
    """Estimate the (n_groups, n_groups) squared distances from a subsample of each group."""
    max_size = max(2, CENTROID_SAMPLE_SIZE // len(members))
    subsamples = [group[select_evenly_spaced(len(group), max_size)] for group in members]
    indices = np.concatenate(subsamples)
    sizes = [len(subsample) for subsample in subsamples]
    averaging = np.repeat(np.eye(len(members)) / sizes, sizes, axis=1)
    mean_squares = averaging @ points.compute_distances(indices, indices) ** 2 @ averaging.T
    within_group = np.diag(mean_squares)
    return np.asarray(mean_squares - np.add.outer(within_group, within_group) / 2)


def count_layout_dimensions(centroids: FloatArray) -> int:
    """Return how many leading columns of `centroids` preserve the layout of the groups."""
    if len(centroids) == 1:
        return 1
    full_squares = pdist(centroids, "sqeuclidean")
    for n_columns in range(1, centroids.shape[1]):
        squares = pdist(centroids[:, :n_columns], "sqeuclidean")
        is_retained = squares.sum() >= MIN_RETAINED_FRACTION * full_squares.sum()
        if is_retained and squares.min() >= MIN_CENTROID_DISTANCE**2:
            return n_columns
    return int(centroids.shape[1])
