"""Separation of the principal components into signal and noise."""

from dataclasses import dataclass

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.core.parallel import map_batches
from lemdim.geometry.points import MAX_PCA_SIZE, BasePoints, CoordinatePoints

# A component with less than this fraction of the largest variance is rounding error.
NEGLIGIBLE_VARIANCE = 1e-10
# The threshold on singular values is 1.43 m + 2.2 (m − q), where m is their median and q their
# lower quartile. For white noise it is close to the threshold of Gavish and Donoho, but it needs no
# feature count, and it rises if the noise is heteroscedastic.
THRESHOLD_MEDIAN_FACTOR = 1.43
THRESHOLD_DISPERSION_FACTOR = 2.2
# With fewer components, their median does not estimate the noise floor.
MIN_COMPONENTS = 8
# With a larger fraction of the variance in the noise floor, there is no manifold to recover.
MAX_NOISE_FRACTION = 0.6
# A floor of more components than this is too wide to be a manifold, so it may hold more variance.
WIDE_FLOOR_COMPONENTS = 64
MAX_WIDE_FLOOR_NOISE_FRACTION = 0.9


@dataclass(frozen=True)
class SignalSubspace:
    """The principal components of a point set, and those that exceed the noise floor.

    Attributes
    ----------
    components : ndarray of shape (n_points, rank)
        The scores on all principal components, including noise.
    points : CoordinatePoints
        The scores on the signal components, or on all if no noise floor was detected.
    noise_fraction : float
        The fraction of the total variance that is noise, or 0 if no floor was detected.
    noise_variance : float
        The variance of the noise in each direction, or 0 if no floor was detected.
    """

    components: FloatArray
    points: CoordinatePoints
    noise_fraction: float = 0.0
    noise_variance: float = 0.0

    @property
    def rank(self) -> int:
        """The number of components with non-negligible variance."""
        return int(self.components.shape[1])


def find_signal_subspace(points: BasePoints) -> SignalSubspace:
    """Compute the principal components, and retain those above the noise threshold."""
    variances, project = points.compute_principal_components()
    variances = variances[variances > NEGLIGIBLE_VARIANCE * variances[0]]
    rank = len(variances)
    score_batches = map_batches(
        lambda batch: project(points.values[batch], rank),
        n_rows=len(points),
        row_bytes=points.values[0].nbytes,
        min_rows=MAX_PCA_SIZE,
    )
    components = np.vstack(score_batches)

    n_signal = _count_signal_components(np.sqrt(variances))
    noise_variance = float(variances[n_signal:].mean())
    noise_fraction = float(noise_variance * rank / variances.sum())
    is_wide_floor = rank - n_signal > WIDE_FLOOR_COMPONENTS
    max_fraction = MAX_WIDE_FLOOR_NOISE_FRACTION if is_wide_floor else MAX_NOISE_FRACTION
    if rank < MIN_COMPONENTS or noise_fraction > max_fraction:
        return SignalSubspace(components, CoordinatePoints(components))
    signal_points = CoordinatePoints(components[:, :n_signal])
    return SignalSubspace(components, signal_points, noise_fraction, noise_variance)


def _count_signal_components(singular_values: FloatArray) -> int:
    quartile, median = np.quantile(singular_values, [0.25, 0.5])
    threshold = THRESHOLD_MEDIAN_FACTOR * median + THRESHOLD_DISPERSION_FACTOR * (median - quartile)
    return int(np.sum(singular_values > threshold))
