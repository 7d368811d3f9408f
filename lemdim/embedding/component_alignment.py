"""Embedding of a training set whose separated clusters are embedded one by one, then aligned."""

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray, fix_column_signs, scale_to_unit_variance
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.preprocessing.dataset import TrainingSet

# The weight of the identity in the Procrustes problem, relative to the squared norm of the
# reference loadings. It leaves coordinates that are uncorrelated with the data unrotated.
PROCRUSTES_REGULARIZATION = 1e-9


def fit_embedding(
    dataset: TrainingSet, reducer: Reducer, neighborhood: NeighborhoodParameters, n_components: int
) -> EmbeddingResult:
    """Embed all points of `dataset`, with `n_neighbors` clipped to the points of each fit.

    A local method embeds each separated cluster alone. On a disconnected graph, its first
    coordinates would only indicate the components, and each later one would vary on a single
    component and collapse the others.
    """
    if len(dataset.groups) > 1 and reducer.is_local:
        return _fit_group_embeddings(dataset, reducer, neighborhood, n_components)
    return reducer.fit(dataset, neighborhood.clip_to_samples(len(dataset)), n_components)


def _fit_group_embeddings(
    dataset: TrainingSet, reducer: Reducer, neighborhood: NeighborhoodParameters, n_components: int
) -> EmbeddingResult:
    """Embed each group in its own coordinate system. Columns that a group cannot fill are zero."""
    coordinates = np.zeros((len(dataset), n_components))
    is_unique = True
    n_stable_components = n_components
    for group_index, group in enumerate(dataset.groups):
        n_group_components = min(n_components, len(group) - 2)
        if n_group_components < 1:
            continue
        try:
            fit = reducer.fit(group, neighborhood.clip_to_samples(len(group)), n_group_components)
        except EmbeddingError:
            # A minor group collapses to a point, so that it excludes no candidate for the others.
            if group_index in dataset.major_groups:
                raise
            continue
        scale = fit.coordinates[:, 0].std() or 1
        members = dataset.group_members[group_index]
        coordinates[members, :n_group_components] += fit.coordinates / scale
        is_unique = is_unique and fit.unique
        n_stable_components = min(n_stable_components, fit.n_stable_components)
    return EmbeddingResult(
        coordinates, unique=is_unique, n_stable_components=n_stable_components, by_group=True
    )


def get_coordinates(dataset: TrainingSet, fit: EmbeddingResult, n_components: int) -> FloatArray:
    """Return the first `n_components` coordinates of `fit`, with its groups aligned."""
    coordinates = np.ascontiguousarray(fit.coordinates[:, :n_components])
    if not fit.by_group:
        return coordinates
    return align_group_embeddings(
        coordinates, dataset.signal.components, dataset.group_members, dataset.group_centroids
    )


def align_group_embeddings(
    coordinates: FloatArray, data: FloatArray, members: list[IndexArray], centroids: FloatArray
) -> FloatArray:
    """Map separately embedded groups to a common coordinate system.

    Each group is rotated by orthogonal Procrustes, so that its loadings (the covariances of its
    coordinates with `data`) match those of the largest group. The centroids are then added along
    the least informative coordinates, discounting the directions in which the groups' means differ.

    Parameters
    ----------
    coordinates : ndarray of shape (n_points, n_components)
        Each point's coordinates within its group.
    data : ndarray of shape (n_points, n_features)
        The points' principal components.
    members : list of ndarray
        The point indices of each group.
    centroids : ndarray of shape (n_groups, n_centroid_dimensions)
        The configuration of the groups' centroids.

    Returns
    -------
    ndarray of shape (n_points, n_components)
        The aligned coordinates, with unit variance in each column.
    """
    n_components = coordinates.shape[1]
    n_centroid_dimensions = min(n_components, centroids.shape[1])
    means = np.array([data[indices].mean(axis=0) for indices in members])
    loadings = [coordinates[indices].T @ data[indices] / len(indices) for indices in members]
    reference_loadings = loadings[int(np.argmax([len(indices) for indices in members]))]

    means /= np.linalg.norm(reference_loadings, 2) or 1
    between_group_scatter = np.eye(means.shape[1]) + means.T @ means
    discounted_loadings = np.linalg.solve(between_group_scatter, reference_loadings.T)
    # The least informative axes come first, for the centroids, and the rest in descending order.
    axes = np.linalg.eigh(reference_loadings @ discounted_loadings).eigenvectors
    axes[:, n_centroid_dimensions:] = np.fliplr(axes[:, n_centroid_dimensions:])
    axes = fix_column_signs(axes)

    ridge = PROCRUSTES_REGULARIZATION * np.sum(reference_loadings**2) * np.eye(n_components)
    aligned = np.empty_like(coordinates)
    for indices, group_loadings, centroid in zip(members, loadings, centroids, strict=True):
        left, _, right = np.linalg.svd(group_loadings @ reference_loadings.T + ridge)
        aligned[indices] = coordinates[indices] @ left @ right @ axes
        aligned[indices, :n_centroid_dimensions] += centroid[:n_centroid_dimensions]
    return scale_to_unit_variance(aligned)
