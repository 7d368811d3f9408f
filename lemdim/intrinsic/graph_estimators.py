"""Estimators that compare a statistic of a neighbor graph or spanning tree with a calibration.

By default the calibration has the data's sample size, and the candidate dimensions are 1 to 64.
In the published forms they are 2 to 12.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.sparse.linalg import matrix_power

from lemdim.core.arrays import FloatArray, select_evenly_spaced
from lemdim.core.exceptions import InputError, Parameter
from lemdim.geometry.graph import compute_spanning_tree
from lemdim.geometry.neighbors import build_neighbor_matrix
from lemdim.intrinsic.base import (
    MAX_DIMENSION,
    PointsLike,
    Reading,
    as_points,
    resolve_neighbor_count,
    subsample_points,
)
from lemdim.intrinsic.calibration import (
    CalibrationTable,
    calibrate,
    count_tree_neighbors,
    load_calibration,
)

# `mst_diameter` averages at most this many local trees, which bounds its running time.
MAX_TREES = 1000
# A calibration for non-default parameters simulates about this many points per dimension, within
# these limits on the number of samples.
SIMULATED_POINT_COUNT = 10_000
MIN_SIMULATION_REPEATS = 5
MAX_SIMULATION_REPEATS = 100

# The parameters of Osuna Barreto (2013).
DEFAULT_REACH_NEIGHBORS = 4
DEFAULT_REACH_STEPS = 2
PUBLISHED_CALIBRATION_ROWS = 5000
PUBLISHED_CANDIDATES = range(2, 13)
# Its Table 5.6: ln(diameter) = offset + slope · ln √n, for each of `PUBLISHED_CANDIDATES`.
OFFSETS = (0.4536, 0.5469, 0.5997, 0.6061, 0.6273, 0.6431, 0.6553, 0.6683, 0.6979, 0.7007, 0.6981)
SLOPES = (0.7247, 0.6572, 0.6215, 0.6058, 0.5896, 0.5786, 0.5682, 0.5599, 0.5479, 0.5437, 0.5409)


def reach(
    data: PointsLike,
    k: int | None = None,
    steps: int = DEFAULT_REACH_STEPS,
    *,
    published: bool = False,
    random_state: int = 0,
) -> Reading:
    """Estimate the intrinsic dimension from reachability in the nearest-neighbor graph.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped, and at most 5,000 samples are used.
    k : int, optional
        The number of neighbors. The default is ``min(4, n_samples - 1)``.
    steps : int, default=2
        The maximum path length. A non-default `k` or `steps` requires a simulation on first use,
        which takes seconds.
    published : bool, default=False
        Use the thesis's decision rule.
    random_state : int, default=0
        The seed of the subsample.

    Returns
    -------
    Reading
        An integer-valued dimension, and whether it is only a bound.

    Notes
    -----
    Let S be `reach_statistic`, and μ_d and σ_d² its moments on the d-dimensional unit cube::

        default:    the d in 1..64 that minimizes |S − μ_d|, at the data's sample size
        published:  round(Σ d w_d / Σ w_d) over 2..12, with w_d the N(μ_d, σ_d²) density at S,
                    calibrated on 5,000 points

    References
    ----------
    Brito, Quiroz and Yukich (2002, 2013), as specified by Osuna Barreto (2013), "Estimación de
    dimensión intrínseca en variedades de datos", undergraduate thesis, Universidad de los Andes.
    """
    points = subsample_points(data, random_state)
    statistic = reach_statistic(points, k, steps)
    n_calibration_rows = PUBLISHED_CALIBRATION_ROWS if published else len(points)
    if k in (None, DEFAULT_REACH_NEIGHBORS) and steps == DEFAULT_REACH_STEPS:
        calibration = load_calibration("reach", n_calibration_rows)
    else:
        calibration = _simulate_calibration(reach_statistic, n_calibration_rows, k=k, steps=steps)
    return _infer_dimension(statistic, calibration, len(points), published=published)


def mst_degree(data: PointsLike, *, published: bool = False, random_state: int = 0) -> Reading:
    """Estimate the intrinsic dimension from the degrees of the minimum spanning tree.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped, and at most 5,000 samples are used.
    published : bool, default=False
        Use the thesis's decision rule.
    random_state : int, default=0
        The seed of the subsample.

    Returns
    -------
    Reading
        An integer-valued dimension, and whether it is only a bound.

    Notes
    -----
    Let S be `degree_statistic`, and μ_d and σ_d² its moments on the d-dimensional unit cube::

        default:    the d in 1..64 that minimizes |S − μ_d|, at the data's sample size
        published:  round(Σ d w_d / Σ w_d) over 2..12, with w_d the N(μ_d, σ_d²) density at S,
                    calibrated on 5,000 points

    References
    ----------
    Brito, Quiroz and Yukich (2002, 2013), as specified by Osuna Barreto (2013), "Estimación de
    dimensión intrínseca en variedades de datos", undergraduate thesis, Universidad de los Andes.
    """
    points = subsample_points(data, random_state)
    n_calibration_rows = PUBLISHED_CALIBRATION_ROWS if published else len(points)
    calibration = load_calibration("degree", n_calibration_rows)
    return _infer_dimension(degree_statistic(points), calibration, len(points), published=published)


def mst_diameter(
    data: PointsLike, k: int | None = None, *, published: bool = False, random_state: int = 0
) -> Reading:
    """Estimate the intrinsic dimension from the diameters of local minimum spanning trees.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped, and at most 5,000 samples and 1,000 trees are used.
    k : int, optional
        The number of neighbors in each tree. The default is ``round(sqrt(n_samples))``. Another
        value requires a simulation on first use, which takes seconds.
    published : bool, default=False
        Use the thesis's decision rule, which holds only for the default `k`.
    random_state : int, default=0
        The seed of the subsample.

    Returns
    -------
    Reading
        An integer-valued dimension, and whether it is only a bound.

    Notes
    -----
    Let S be `diameter_statistic`, μ_d its mean on the d-dimensional unit cube, and a_d and b_d
    the coefficients in Table 5.6 of the thesis::

        default:    the d in 1..64 that minimizes |S − μ_d|, at the data's sample size
        published:  the d in 2..12 that minimizes |ln S − a_d − b_d ln √n_samples|

    References
    ----------
    Osuna Barreto (2013), "Estimación de dimensión intrínseca en variedades de datos",
    undergraduate thesis, Universidad de los Andes.
    """
    points = subsample_points(data, random_state)
    n_rows = len(points)
    statistic = diameter_statistic(points, k, max_trees=MAX_TREES)
    default_k = count_tree_neighbors(n_rows)
    if k in (None, default_k):
        calibration = load_calibration("diameter", n_rows)
    elif published:
        raise InputError(
            Parameter("published", True), " requires ", Parameter("k"), f" = {default_k}, not {k}."
        )
    else:
        calibration = _simulate_calibration(diameter_statistic, n_rows, k=k, max_trees=MAX_TREES)
    if published:
        return _build_log_diameter_table(calibration).find_nearest_mean(math.log(statistic))
    return _infer_dimension(statistic, calibration, n_rows, published=False)


def reach_statistic(
    data: PointsLike, k: int | None = None, steps: int = DEFAULT_REACH_STEPS
) -> float:
    """Compute the mean number of samples reachable in the directed nearest-neighbor graph.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    k : int, optional
        The number of arcs from each sample. The default is ``min(4, n_samples - 1)``.
    steps : int, default=2
        The maximum path length, in arcs.

    Returns
    -------
    float
        The mean over samples x of the number of distinct samples other than x within `steps`
        arcs of x. It increases with the dimension.

    References
    ----------
    Brito, Quiroz and Yukich (2002, 2013).
    """
    points = as_points(data)
    n_samples = len(points)
    k = resolve_neighbor_count(
        "k", k, default=DEFAULT_REACH_NEIGHBORS, minimum=1, maximum=n_samples - 1
    )
    if steps < 1:
        raise InputError(Parameter("steps", steps), " is too small; it must be at least 1.")
    # With self-loops, a power of the adjacency matrix also includes all shorter paths.
    successors = np.column_stack([np.arange(n_samples), points.find_neighbors(k).indices])
    adjacency = build_neighbor_matrix(successors, np.ones_like(successors, bool), n_samples)
    return float(matrix_power(adjacency, min(steps, n_samples)).nnz / n_samples - 1)


def degree_statistic(data: PointsLike) -> float:
    """Compute the mean squared degree of the Euclidean minimum spanning tree.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.

    Returns
    -------
    float
        The mean of deg(x)² over the tree of all samples. It increases with the dimension.

    References
    ----------
    Brito, Quiroz and Yukich (2002, 2013).
    """
    edges = compute_spanning_tree(as_points(data))
    degrees = np.bincount(edges.ravel())
    return float(np.mean(degrees**2))


def diameter_statistic(
    data: PointsLike, k: int | None = None, *, max_trees: int | None = None
) -> float:
    """Compute the mean diameter of the minimum spanning trees of neighborhoods.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    k : int, optional
        Each tree spans a sample and its `k` nearest neighbors. The default is
        ``round(sqrt(n_samples))``.
    max_trees : int, optional
        Average over at most this many evenly spaced samples. The default is all samples.

    Returns
    -------
    float
        The mean number of vertices on a tree's longest path. It decreases with the dimension.

    References
    ----------
    Osuna Barreto (2013), "Estimación de dimensión intrínseca en variedades de datos",
    undergraduate thesis, Universidad de los Andes.
    """
    points = as_points(data)
    n_samples = len(points)
    k = resolve_neighbor_count(
        "k", k, default=count_tree_neighbors(n_samples), minimum=2, maximum=n_samples - 1
    )
    center_indices = select_evenly_spaced(n_samples, max_trees or n_samples)
    neighborhoods = points.find_neighbors(k).indices[center_indices]
    return float(points.map_grams(_compute_tree_diameters, center_indices, neighborhoods).mean())


def _infer_dimension(
    statistic: float, calibration: CalibrationTable, n_rows: int, *, published: bool
) -> Reading:
    """Apply the published or the default decision rule to a statistic of `n_rows` samples."""
    if published:
        table = calibration.interpolate_dimensions(PUBLISHED_CANDIDATES)
        return table.compute_posterior_mean(statistic, n_rows)
    table = calibration.interpolate_dimensions(range(1, MAX_DIMENSION + 1))
    return table.find_nearest_mean(statistic)


def _build_log_diameter_table(calibration: CalibrationTable) -> CalibrationTable:
    """Tabulate the published ln(diameter). The simulated variances serve only to flag bounds."""
    simulated = calibration.interpolate_dimensions(PUBLISHED_CANDIDATES)
    return CalibrationTable(
        n_rows=simulated.n_rows,
        dimensions=simulated.dimensions,
        means=np.multiply(SLOPES, math.log(math.sqrt(simulated.n_rows))) + OFFSETS,
        variances=simulated.variances / simulated.means**2,
    )


@cache
def _simulate_calibration(
    statistic: Callable[..., float], n_rows: int, **options: int | None
) -> CalibrationTable:
    """Calibrate ``statistic(points, **options)``, for which there is no precomputed table."""
    n_repeats = SIMULATED_POINT_COUNT // n_rows
    n_repeats = min(max(n_repeats, MIN_SIMULATION_REPEATS), MAX_SIMULATION_REPEATS)
    return calibrate([partial(statistic, **options)], n_rows, n_repeats=n_repeats)[0]


def _compute_tree_diameters(grams: FloatArray) -> FloatArray:
    """Return each neighborhood's tree diameter in vertices, of shape (n_trees,).

    `grams`, of shape (n_trees, k, k), holds the inner products of the neighbors' offsets from
    their center. Prim's algorithm grows all trees at once from the center, which is vertex k.
    """
    n_trees, k, _ = grams.shape
    trees = np.arange(n_trees)
    squared_norms = np.einsum("ijj->ij", grams).copy()
    # Both are infinite for vertices already in the tree, which are thus never updated or selected.
    squared_distances_to_tree = squared_norms.copy()
    masked_squared_norms = squared_norms.copy()
    parents = np.full(squared_norms.shape, k)
    insertion_order = []
    for _ in range(k):
        vertex = squared_distances_to_tree.argmin(axis=1)
        insertion_order.append(vertex)
        squared_distances_to_tree[trees, vertex] = np.inf
        masked_squared_norms[trees, vertex] = np.inf
        squared_distances = (
            squared_norms[trees, vertex, None] + masked_squared_norms - 2 * grams[trees, vertex]
        )
        parents = np.where(squared_distances < squared_distances_to_tree, vertex[:, None], parents)
        squared_distances_to_tree = np.minimum(squared_distances_to_tree, squared_distances)

    # Children were inserted after their parents, so in reverse order each subtree is complete.
    heights = np.ones((n_trees, k + 1))
    diameters = np.zeros(n_trees)
    for child in reversed(insertion_order):
        parent = parents[trees, child]
        child_heights = heights[trees, child]
        parent_heights = heights[trees, parent]
        diameters = np.maximum(diameters, parent_heights + child_heights)
        heights[trees, parent] = np.maximum(parent_heights, child_heights + 1)
    return diameters
