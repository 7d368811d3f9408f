"""One LLE embedding without a search, and the building blocks of the published criterion."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lemdim.api.argument_types import DataLike, MissingOption
from lemdim.core.arrays import FloatArray, to_dense
from lemdim.core.exceptions import InputError
from lemdim.core.hyperparameters import DEFAULT_REG
from lemdim.core.limits import MetricName
from lemdim.core.parallel import use_thread_pool
from lemdim.core.parameter_checks import check_integer, check_n_jobs
from lemdim.core.validation import as_matrix
from lemdim.criteria.per_feature import NeighborGraphShortestPaths
from lemdim.embedding.component_alignment import fit_embedding
from lemdim.embedding.lle import LLE
from lemdim.geometry.graph import build_connected_neighbor_graph
from lemdim.geometry.log_euclidean import compute_matrix_log
from lemdim.geometry.points import CoordinatePoints
from lemdim.model.out_of_sample import OutOfSampleMapper
from lemdim.preprocessing.pipeline import PreprocessingConfig, preprocess_data
from lemdim.search.parameter_grid import ParameterGrid
from lemdim.search.search_space import check_grid, get_max_neighbors, list_neighborhoods

if TYPE_CHECKING:
    import networkx

# The largest |A − Aᵀ| that counts as symmetric, relative to the largest entry.
MAX_ASYMMETRY = 1e-6


def embed(
    X: DataLike,
    *,
    n_neighbors: int,
    n_components: int,
    reg: float = DEFAULT_REG,
    metric: MetricName = "euclidean",
    standardise: bool = False,
    missing: MissingOption = "auto",
    categories: ArrayLike | None = None,
    n_jobs: int | None = -1,
) -> FloatArray:
    """Compute one Locally Linear Embedding, without subsampling.

    It equals scikit-learn's `LocallyLinearEmbedding` up to the signs and scale of the columns,
    unless X has duplicates, outliers or separated clusters.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
        The data. With ``metric="precomputed"``, distances of shape (n_samples, n_samples).
    n_neighbors : int
        The number of neighbors, k.
    n_components : int
        The dimension of the embedding, d.
    reg : float, default=0.001
        The regularization, as a multiple of the trace of each local Gram matrix.
    metric, standardise, missing, categories
        The preprocessing, as in `select_dimension`.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    ndarray of shape (n_samples, n_components)
        The embedding, whose columns have unit variance.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import lemdim
    >>> X = lemdim.datasets.load("swiss-roll").data
    >>> lemdim.embed(X, n_neighbors=12, n_components=2).shape
    (1000, 2)
    """
    grid = ParameterGrid.from_arguments(n_neighbors, n_components, reg)
    if any(len(axis or ()) != 1 for axis in (grid.n_neighbors, grid.n_components, grid.reg)):
        raise InputError(
            "embed takes one number each for n_neighbors, n_components and reg. "
            "To choose among several, use select_dimension."
        )
    check_n_jobs(n_jobs)
    [neighborhood] = list_neighborhoods(grid)
    [dimension] = grid.n_components or ()
    config = PreprocessingConfig(
        metric=metric, standardise=standardise, missing=missing, categories=categories
    )
    with use_thread_pool(n_jobs):
        data = preprocess_data(X, config, lambda _: get_max_neighbors(grid))
        dataset = data.dataset
        check_grid(grid, dataset)
        embedding = fit_embedding(dataset, LLE(), neighborhood, dimension)
        mapper = OutOfSampleMapper.from_embedding(dataset, neighborhood, embedding, dimension)
        return mapper.transform_training_samples(data.matrix, dataset.point_indices).coordinates


def log_euclidean_distance(A: ArrayLike, B: ArrayLike) -> float:
    """Compute the Log-Euclidean distance ‖Log A − Log B‖_F between two symmetric matrices.

    A distance matrix is never positive definite, so Log takes the logarithm of each eigenvalue's
    magnitude, and 0 for negligible eigenvalues.

    Parameters
    ----------
    A, B : array-like of shape (n, n)
        Symmetric matrices.

    Returns
    -------
    float
        The distance. For positive definite matrices it is that of Arsigny et al. (2006).
    """
    first = to_dense(as_matrix(A))
    second = to_dense(as_matrix(B))
    if first.shape != second.shape or first.shape != first.T.shape:
        raise InputError(
            f"A and B must be square and of one size, not {first.shape} and {second.shape}."
        )
    for name, matrix in [("A", first), ("B", second)]:
        if np.abs(matrix - matrix.T).max() > MAX_ASYMMETRY * np.abs(matrix).max():
            raise InputError(f"{name} is not symmetric.")
    return float(np.linalg.norm(compute_matrix_log(first) - compute_matrix_log(second)))


def neighbor_graph(X: DataLike, n_neighbors: int) -> "networkx.Graph":
    """Build the undirected k-nearest-neighbor graph, made connected by the shortest edges.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The data, which is not preprocessed.
    n_neighbors : int
        The number of neighbors, k.

    Returns
    -------
    networkx.Graph
        Nodes are row indices, and each edge has its Euclidean length as `weight`.
    """
    import networkx

    graph = build_connected_neighbor_graph(_validate_points(X, n_neighbors), n_neighbors)
    result = networkx.empty_graph(graph.n_nodes)
    edges = zip(*graph.edges.T.tolist(), graph.lengths.tolist(), strict=True)
    result.add_weighted_edges_from(edges)
    return result


def feature_geodesics(X: DataLike, n_neighbors: int) -> FloatArray:
    """Compute each feature's shortest paths on the neighbor graph of X.

    For feature f, the edge between samples i and j has length ``abs(X[i, f] - X[j, f])``.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The data, which is not preprocessed.
    n_neighbors : int
        The number of neighbors, k.

    Returns
    -------
    ndarray of shape (n_features, n_samples, n_samples)
        A matrix of geodesic distances for each feature.
    """
    points = _validate_points(X, n_neighbors)
    paths = NeighborGraphShortestPaths(points, n_neighbors, np.arange(len(points)))
    return np.array([paths.compute_geodesics(feature[:, None]) for feature in points.values.T])


def embedding_geodesics(X: DataLike, Y: ArrayLike, n_neighbors: int) -> FloatArray:
    """Compute the shortest paths on the neighbor graph of X, with edge lengths measured in Y.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The data, which is not preprocessed.
    Y : array-like of shape (n_samples, n_components)
        An embedding of X.
    n_neighbors : int
        The number of neighbors, k.

    Returns
    -------
    ndarray of shape (n_samples, n_samples)
        The geodesic distances.
    """
    points = _validate_points(X, n_neighbors)
    embedding = to_dense(as_matrix(Y))
    if len(embedding) != len(points):
        raise InputError(f"X has {len(points)} rows and Y has {len(embedding)}. They must match.")
    paths = NeighborGraphShortestPaths(points, n_neighbors, np.arange(len(points)))
    return paths.compute_geodesics(embedding)


def _validate_points(X: DataLike, n_neighbors: int) -> CoordinatePoints:
    points = CoordinatePoints(to_dense(as_matrix(X)))
    check_integer("n_neighbors", n_neighbors, 1, len(points) - 1)
    return points
