"""Estimators that are closed-form functions of T_j, the distance to the j-th nearest neighbor."""

import math

import numpy as np
from scipy.special import digamma

from lemdim.core.arrays import FloatArray
from lemdim.core.exceptions import InputError, Parameter
from lemdim.geometry.points import BasePoints
from lemdim.intrinsic.base import (
    MAX_DIMENSION,
    PointsLike,
    Reading,
    as_points,
    get_feature_count,
    resolve_neighbor_count,
)

# Distances whose logarithms differ by at most this are equal up to rounding error.
LOG_DISTANCE_TOLERANCE = 1e-5
# Above this dimension, the estimators' negative bias is certain, so a result is a lower bound.
LOWER_BOUND_THRESHOLD = MAX_DIMENSION / 2
# The defaults of Osuna Barreto (2013): neighbor counts, and samples per Sricharan query.
DEFAULT_K = 10
PUBLISHED_FARAHMAND_K = 5
SAMPLES_PER_QUERY = 5
# Sricharan's estimator is defined for 2 < k1 < k2.
MIN_SRICHARAN_K1 = 3

# The local estimate compares T_k with T_{k/4}. Noise has little effect at the 8th to 32nd
# neighbors; small samples use k = n_samples / LOCAL_SAMPLES_PER_NEIGHBOR.
LOCAL_MAX_K = 32
LOCAL_SAMPLES_PER_NEIGHBOR = 4
# Added to distances before the logarithm, as a fraction of the largest distance.
DISTANCE_OFFSET = 1e-9


def levina_bickel(data: PointsLike, k: int | None = None) -> Reading:
    """Estimate the intrinsic dimension by Levina and Bickel's maximum likelihood.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    k : int, optional
        The number of neighbors, at least 4. The default is ``min(10, n_samples - 1)``.

    Returns
    -------
    Reading
        The dimension, and whether it is only a bound.

    Notes
    -----
    With T_j(x) the distance from x to its j-th nearest neighbor, the estimate is the mean of::

        m(x) = (k − 2) / Σ_{j<k} ln(T_k(x) / T_j(x))

    A sample whose k neighbors are equidistant has infinite m(x), and is excluded.

    References
    ----------
    Levina and Bickel (2005), as specified by Osuna Barreto (2013), "Estimación de dimensión
    intrínseca en variedades de datos", undergraduate thesis, Universidad de los Andes.

    Examples
    --------
    >>> from lemdim.datasets.manifolds import make_manifold
    >>> round(levina_bickel(make_manifold("S3")).dimension)
    3
    """
    points = as_points(data)
    k = resolve_neighbor_count("k", k, default=DEFAULT_K, minimum=4, maximum=len(points) - 1)
    distances = points.find_neighbors(k).distances
    # Three samples force k = 2, for which no numerator is unbiased.
    numerator = max(k - 2, 1)
    log_ratio_sums = np.log(distances[:, -1:] / distances).sum(axis=1)
    local_estimates = _divide_by_log_ratios(numerator, log_ratio_sums)
    finite_estimates = local_estimates[np.isfinite(local_estimates)]
    dimension = finite_estimates.mean() if len(finite_estimates) else math.inf
    return _build_result(dimension, points)


def farahmand(
    data: PointsLike,
    k: int | None = None,
    *,
    published: bool = False,
    n_features: int | None = None,
) -> Reading:
    """Estimate the intrinsic dimension from the ratio of two neighbor distances.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    k : int, optional
        The number of neighbors, at least 2. The default is 10, or 5 if `published`, capped at
        ``n_samples - 1``.
    published : bool, default=False
        Use the thesis's form, which is biased upward and depends on `n_features`.
    n_features : int, optional
        The value at which the published form clips local estimates. The default is the number
        of columns of `data`.

    Returns
    -------
    Reading
        The dimension, and whether it is only a bound.

    Notes
    -----
    With T_j(x) the distance from x to its j-th nearest neighbor and h = ⌈k / 2⌉::

        default:    median of ln(k / h) / ln(T_k(x) / T_h(x))
        published:  mean of min(ln 2 / ln(T_k(x) / T_h(x)), n_features)

    References
    ----------
    Farahmand, Szepesvári and Audibert (2007), as specified by Osuna Barreto (2013), "Estimación
    de dimensión intrínseca en variedades de datos", undergraduate thesis, Universidad de los Andes.
    """
    points = as_points(data)
    default_k = PUBLISHED_FARAHMAND_K if published else DEFAULT_K
    k = resolve_neighbor_count("k", k, default=default_k, minimum=2, maximum=len(points) - 1)
    half_k = math.ceil(k / 2)
    distances = points.find_neighbors(k).distances
    log_ratios = np.log(distances[:, -1] / distances[:, half_k - 1])
    if published:
        max_dimension = get_feature_count(points, n_features) or MAX_DIMENSION
        local_estimates = _divide_by_log_ratios(math.log(2), log_ratios)
        return _build_result(np.minimum(local_estimates, max_dimension).mean(), points)
    local_estimates = _divide_by_log_ratios(math.log(k / half_k), log_ratios)
    return _build_result(float(np.median(local_estimates)), points)


def sricharan(
    data: PointsLike,
    k1: int | None = None,
    k2: int | None = None,
    n_queries: int | None = None,
    *,
    published: bool = False,
    random_state: int = 0,
) -> Reading:
    """Estimate the intrinsic dimension from distances between query and reference samples.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    k1 : int, optional
        The smaller neighbor rank, from 3 to ``k2 - 1``. The default is ``ceil(k2 / 2)``.
    k2 : int, optional
        The larger neighbor rank, at least 4. The default is ``min(10, n_samples - n_queries)``.
    n_queries : int, optional
        The number of queries; all other samples are references. The default is
        ``n_samples // 5``.
    published : bool, default=False
        Use the thesis's form, whose queries are the first rows instead of random ones, and whose
        numerator is 8.8% too large at the default ranks.
    random_state : int, default=0
        The seed that selects the queries.

    Returns
    -------
    Reading
        The dimension, and whether it is only a bound.

    Notes
    -----
    With R_k(y) the distance from query y to its k-th nearest reference, and ψ the digamma
    function::

        default:    (ψ(k2) − ψ(k1)) / mean of ln(R_k2(y) / R_k1(y))
        published:  ln((k2 − 1) / (k1 − 1)) / mean of ln(R_k2(y) / R_k1(y))

    References
    ----------
    Sricharan, Raich and Hero (2010), as specified by Osuna Barreto (2013), "Estimación de
    dimensión intrínseca en variedades de datos", undergraduate thesis, Universidad de los Andes.
    """
    points = as_points(data)
    n_samples = len(points)
    if n_queries is None:
        n_queries = max(n_samples // SAMPLES_PER_QUERY, 1)
    if not 0 < n_queries <= n_samples - 2:
        raise InputError(
            Parameter("n_queries", n_queries), f" must be between 1 and {n_samples - 2}."
        )
    k2 = resolve_neighbor_count(
        "k2", k2, default=DEFAULT_K, minimum=MIN_SRICHARAN_K1 + 1, maximum=n_samples - n_queries
    )
    k1 = resolve_neighbor_count(
        "k1", k1, default=math.ceil(k2 / 2), minimum=MIN_SRICHARAN_K1, maximum=k2 - 1
    )
    if published and k1 < MIN_SRICHARAN_K1:
        raise InputError(
            "With ",
            Parameter("published", True),
            f", Sricharan's estimator requires k1 ≥ {MIN_SRICHARAN_K1}, but k1 is {k1} here.",
        )

    if published:
        ranks = np.arange(n_samples)
        numerator = math.log((k2 - 1) / (k1 - 1))
    else:
        ranks = np.random.default_rng(random_state).permutation(n_samples)
        numerator = digamma(k2) - digamma(k1)
    query_indices = np.flatnonzero(ranks < n_queries)
    reference_indices = np.flatnonzero(ranks >= n_queries)
    distances = points.find_nearest_among(query_indices, reference_indices, k2).distances
    mean_log_ratio = np.log(distances[:, -1] / distances[:, k1 - 1]).mean()
    return _build_result(float(_divide_by_log_ratios(numerator, mean_log_ratio)), points)


def compute_pointwise_dimensions(points: BasePoints) -> FloatArray:
    """Return the dimension around each point, of shape (n_points,).

    It is (ψ(k) − ψ(k / 4)) / ln(T_k / T_{k/4}), where each point's log ratio is averaged with
    those of its k / 2 nearest neighbors.
    """
    k = int(np.clip(len(points) // LOCAL_SAMPLES_PER_NEIGHBOR, 2, LOCAL_MAX_K))
    neighbors = points.find_neighbors(k)
    ranks = np.array([max(k // 4, 1), k])
    radii = neighbors.distances[:, ranks - 1] + DISTANCE_OFFSET * neighbors.distances.max()
    log_ratios = np.diff(np.log(radii)).ravel()
    n_pooled = k // 2
    neighbor_sums = log_ratios[neighbors.indices[:, :n_pooled]].sum(axis=1)
    pooled_log_ratios = (log_ratios + neighbor_sums) / (n_pooled + 1)
    numerator = np.diff(digamma(ranks))
    return np.asarray(numerator / np.maximum(pooled_log_ratios, numerator / MAX_DIMENSION))


def _divide_by_log_ratios(numerator: float, log_ratios: FloatArray) -> FloatArray:
    """Return ``numerator / log_ratios``, with infinity where the distances are tied."""
    quotients = numerator / np.maximum(log_ratios, LOG_DISTANCE_TOLERANCE)
    return np.where(log_ratios > LOG_DISTANCE_TOLERANCE, quotients, np.inf)


def _build_result(dimension: float, points: BasePoints) -> Reading:
    """Clip an infinite `dimension`, and flag a very high finite one as a lower bound."""
    if math.isinf(dimension):
        return Reading(dimension).clip_to_data(len(points), get_feature_count(points))
    return Reading(float(dimension), "lower" if dimension > LOWER_BOUND_THRESHOLD else None)
