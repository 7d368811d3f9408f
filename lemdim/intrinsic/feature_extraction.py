"""The signature: scale-invariant neighborhood statistics that jointly determine the dimension.

Each statistic has a different bias. Boundaries and small samples bias distance ratios downward,
curvature biases local spectra upward, and nonuniform density affects the angles and the neighbor
graph. Noise dominates all of them at small scales, so they are computed again on the denoised
points, and on a subsample of those, whose neighborhoods are larger.

The networks in `consensus.npz` are trained on this vector: changing a constant or the order of
the statistics requires recalibration.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import entr, softmax

from lemdim.core.arrays import FloatArray, IndexArray, select_evenly_spaced
from lemdim.core.parallel import run_parallel
from lemdim.geometry.denoising import SignalSubspace
from lemdim.geometry.neighbors import Neighbors
from lemdim.geometry.points import BasePoints, CoordinatePoints
from lemdim.intrinsic.base import PointsLike, as_points
from lemdim.intrinsic.graph_estimators import reach_statistic
from lemdim.intrinsic.multiscale import SIGNATURE_N_NEIGHBORS, DenoisedSample

# The signature starts with this many statistics of the original, not denoised, points.
N_RAW_STATISTICS = 50
# The neighbor counts at which each group of statistics is computed.
DISTANCE_RATIO_SCALES = (2, 5, 10, 20, SIGNATURE_N_NEIGHBORS)
REACH_SCALES = (4, 10)
DENSITY_SCALE = 10
GRAM_SCALES = (5, 14, SIGNATURE_N_NEIGHBORS)
# Angles and spectra are averaged over at most this many neighborhoods.
MAX_NEIGHBORHOODS = 80
# The subsample has one point in `SUBSAMPLING_FACTOR`, within these limits on its size.
SUBSAMPLING_FACTOR = 5
MIN_SUBSAMPLE_SIZE = 40
MAX_SUBSAMPLE_SIZE = 250
# The growth curve is evaluated at neighborhoods of these fractions of the sample.
GROWTH_CURVE_FRACTIONS = 0.5 ** np.arange(1, 8)
# The orders of the Rényi entropies of the local spectrum, each the log of an effective rank.
RENYI_ORDERS = (0.3, 0.6, 2)
# The inverse temperature of the soft argmax over the spectrum's log gaps.
EIGENGAP_SHARPNESS = 8

# Offsets that keep logarithms finite where distances tie or a neighborhood is exactly flat.
LOG_OFFSET = 1e-3
DENSITY_LOG_OFFSET = 10 * LOG_OFFSET
NOISE_LOG_OFFSET = 100 * LOG_OFFSET
# Eigenvalues below this fraction of the largest are zeroed: small powers amplify rounding error.
EIGENVALUE_TOLERANCE = 1e-14
# The floor on squared norms in a cosine, as a fraction of the neighborhood's largest.
MIN_SQUARED_NORM_FRACTION = 1e-12


def signature(data: PointsLike, denoised: DenoisedSample | None = None) -> FloatArray:
    """Compute the statistics from which the calibrated estimate is predicted.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    denoised : DenoisedSample, optional
        The denoised form of `data`, if it is already computed.

    Returns
    -------
    ndarray of shape (162,)
        50 neighborhood statistics for each of the original points, the denoised points and a
        subsample of those; then the log dimension at 7 scales, and 5 statistics of the noise.
    """
    points = as_points(data)
    if denoised is None:
        denoised = DenoisedSample.from_points(points)
    n_points = len(denoised.points)
    subsample_size = np.clip(n_points // SUBSAMPLING_FACTOR, MIN_SUBSAMPLE_SIZE, MAX_SUBSAMPLE_SIZE)
    subsample = denoised.points.take(select_evenly_spaced(n_points, int(subsample_size)))

    # Keyed by identity, so that points that denoising left unchanged are processed only once.
    samples = (points, denoised.points, subsample)
    tasks = {sample: partial(_compute_neighborhood_statistics, sample) for sample in samples}
    statistics = dict(zip(tasks, run_parallel(list(tasks.values())), strict=True))

    curve = denoised.growth_curve
    log_dimensions = np.interp(
        np.log(n_points * GROWTH_CURVE_FRACTIONS),
        np.log(curve.n_neighbors),
        np.log(curve.dimensions),
    )
    sample_statistics = [statistics[sample] for sample in samples]
    return np.hstack([*sample_statistics, log_dimensions, _compute_noise_statistics(denoised)])


def derive_denoised_signature(statistics: FloatArray, denoised: DenoisedSample) -> FloatArray:
    """Return the signature of `denoised.points` as noise-free data, from that of the original."""
    points = denoised.signal.points
    noise_free = replace(denoised, signal=SignalSubspace(points.values, points))
    noise_statistics = _compute_noise_statistics(noise_free)
    shared_statistics = statistics[N_RAW_STATISTICS : -len(noise_statistics)]
    return np.hstack([shared_statistics[:N_RAW_STATISTICS], shared_statistics, noise_statistics])


def _compute_noise_statistics(denoised: DenoisedSample) -> FloatArray:
    """Return the logs of the signal's size, and of the noise level over the points' spacing."""
    signal = denoised.signal
    n_retained = denoised.points.values.shape[1] if signal.noise_fraction else signal.rank
    log_sizes = np.log([n_retained, signal.rank, LOG_OFFSET + signal.noise_fraction])
    spacing = np.median(denoised.points.find_neighbors(1).distances)
    # Along one axis, and in total over the retained components.
    noise_stds = np.sqrt(signal.noise_variance * np.array([1, n_retained]))
    return np.hstack([log_sizes, np.log(NOISE_LOG_OFFSET + noise_stds / spacing)])


def _compute_neighborhood_statistics(points: BasePoints) -> FloatArray:
    """Return the statistics of one set of points, of shape (N_RAW_STATISTICS,)."""
    n_points = len(points)
    neighbors = points.find_neighbors(min(SIGNATURE_N_NEIGHBORS, n_points - 1))
    center_indices = select_evenly_spaced(n_points, MAX_NEIGHBORHOODS)
    # Column 0 is the center itself.
    neighborhoods = np.column_stack([center_indices, neighbors.indices[center_indices]])
    largest_grams = points.map_grams(np.asarray, center_indices, neighborhoods)
    grams_by_scale = [largest_grams[:, : k + 1, : k + 1] for k in GRAM_SCALES]
    centered_by_scale = [_center_grams(grams) for grams in grams_by_scale]

    statistics = [np.log(n_points)]
    for k in REACH_SCALES:
        statistics.append(np.log(reach_statistic(points, min(k, n_points - 1))))
    statistics.append(_compute_density_variation(neighbors.keep_nearest(DENSITY_SCALE)))
    for k in DISTANCE_RATIO_SCALES:
        statistics.append(_compute_distance_ratio_moments(neighbors.keep_nearest(k)))
    for grams in grams_by_scale:
        statistics.append(_compute_angle_statistics(grams[:, 1:, 1:]))
    for centered_grams in centered_by_scale:
        statistics.append(_compute_angle_moments(centered_grams))
    for centered_grams in centered_by_scale:
        eigenvalues = _compute_local_eigenvalues(points, neighborhoods, centered_grams)
        statistics.append(_summarize_spectrum(eigenvalues))
    return np.hstack(statistics)


def _compute_distance_ratio_moments(neighbors: Neighbors) -> FloatArray:
    """Return the log mean and log std of Levina and Bickel's ln(T_k / T_j), about 1 / d."""
    distances = neighbors.distances
    log_ratios = np.log(distances[:, -1:] / distances[:, :-1]).mean(axis=1)
    return np.asarray(np.log(LOG_OFFSET + np.array([log_ratios.mean(), log_ratios.std()])))


def _compute_density_variation(neighbors: Neighbors) -> FloatArray:
    """Return the log variation of density, globally and between neighbors, and of in-degrees."""
    log_radii = np.log(neighbors.distances[:, -1])
    differences = log_radii[:, None] - log_radii[neighbors.indices]
    in_degrees = np.bincount(neighbors.indices.ravel(), minlength=len(log_radii))
    variations = [log_radii.std(), differences.std(), abs(differences.mean()), in_degrees.std()]
    return np.asarray(np.log(DENSITY_LOG_OFFSET + np.array(variations)))


def _compute_angle_statistics(grams: FloatArray) -> FloatArray:
    """Summarize cosines between neighbors: the mean detects boundaries; the variance is ~1 / d."""
    cosines = _compute_pairwise_cosines(grams)
    means = cosines.mean(axis=1)
    return np.array([means.mean(), means.std(), np.log(LOG_OFFSET + cosines.var(axis=1).mean())])


def _compute_angle_moments(centered_grams: FloatArray) -> FloatArray:
    """Return the skewness and log kurtosis of cosines at the centroid, which detect curvature."""
    cosines = _compute_pairwise_cosines(centered_grams)
    z_scores = (cosines - cosines.mean()) / (LOG_OFFSET + cosines.std())
    squares = z_scores * z_scores
    return np.array([(squares * z_scores).mean(), np.log(LOG_OFFSET + (squares * squares).mean())])


def _compute_local_eigenvalues(
    points: BasePoints, neighborhoods: IndexArray, centered_grams: FloatArray
) -> FloatArray:
    """Return the descending eigenvalues of `centered_grams`, of shape (n_neighborhoods, size)."""
    n_neighborhoods, size, _ = centered_grams.shape
    matrices = centered_grams
    if isinstance(points, CoordinatePoints) and points.values.shape[1] < size:
        # The scatter matrices are smaller, and have the same nonzero eigenvalues.
        offsets = points.values[neighborhoods[:, :size]]
        offsets -= offsets.mean(axis=1, keepdims=True)
        matrices = offsets.mT @ offsets
    eigenvalues = np.zeros((n_neighborhoods, size))
    eigenvalues[:, : matrices.shape[1]] = np.linalg.eigvalsh(matrices)[:, ::-1]
    return np.where(eigenvalues > EIGENVALUE_TOLERANCE * eigenvalues[:, :1], eigenvalues, 0)


def _summarize_spectrum(eigenvalues: FloatArray) -> FloatArray:
    """Return four log effective ranks, and the log index and size of the largest eigengap."""
    fractions = (eigenvalues / eigenvalues.sum(axis=1, keepdims=True)).mean(axis=0)
    renyi_entropies = [np.log((fractions**order).sum()) / (1 - order) for order in RENYI_ORDERS]
    shannon_entropy = entr(fractions).sum()
    eigengaps = -np.diff(np.log(fractions + LOG_OFFSET))
    log_index = softmax(EIGENGAP_SHARPNESS * eigengaps) @ np.log(np.arange(1, len(fractions)))
    return np.array([*renyi_entropies, shannon_entropy, log_index, eigengaps.max()])


def _center_grams(grams: FloatArray) -> FloatArray:
    """Double-center each Gram matrix, which moves the origin to its neighborhood's centroid."""
    centered = grams - grams.mean(axis=1, keepdims=True)
    centered -= centered.mean(axis=2, keepdims=True)
    return np.asarray(centered)


def _compute_pairwise_cosines(grams: FloatArray) -> FloatArray:
    """Return cosines of shape (n_neighborhoods, n_pairs); zero for a point at the origin."""
    squared_norms = np.einsum("ijj->ij", grams)
    min_squared_norms = MIN_SQUARED_NORM_FRACTION * squared_norms.max(axis=1, keepdims=True)
    norms = np.sqrt(np.maximum(squared_norms, min_squared_norms))
    cosines = grams / norms[:, :, None] / norms[:, None]
    pair_indices = np.flatnonzero(np.tri(grams.shape[1], k=-1))
    return np.asarray(cosines.reshape(len(grams), -1).take(pair_indices, axis=1).clip(-1, 1))
