"""Detection of a white noise floor, however much of the variance it holds.

`find_signal_subspace` accepts any trailing components as noise, provided that they hold little of
the variance. Leading principal components of noisy data violate that, because each further
component adds noise from the top of the noise spectrum. Here the floor is instead tested for being
white and Gaussian, which does not depend on the number of components.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr

from lemdim.core.arrays import FloatArray, compute_squared_norms
from lemdim.geometry.denoising import MIN_COMPONENTS, SignalSubspace
from lemdim.geometry.points import CoordinatePoints

# No noise spectrum has a gap of this ratio between consecutive standard deviations. The first
# component must exceed the floor by it too.
MIN_GAP_RATIO = 1.25
# The floor ends at 1.1 m + 4 (m − q), where m is the median and q the lower quartile of its
# standard deviations. The edge of white noise is 2.5 (m − q) above m, or 3.2 (m − q) if truncated.
EDGE_MEDIAN_FACTOR = 1.1
EDGE_DISPERSION_FACTOR = 4
# Fewer components have equal variances too often, by chance or by symmetry.
MIN_FLOOR_COMPONENTS = 3
# A floor with less of the variance than this is left to `find_signal_subspace`, with which the
# networks were trained. Symmetric manifolds have such floors without any noise.
MIN_NOISE_FRACTION = 0.01
# A floor is truncated if a complete white spectrum is as flat with at most this probability.
TRUNCATION_SIGNIFICANCE = 0.01
# A floor is white if its variances disperse at most this many times as much as white noise's.
MAX_RELATIVE_DISPERSION = 1.25
# Unless the floor is truncated, the signal's mean variance must be this multiple of its top.
MIN_SIGNAL_TO_NOISE = 4
# The limit on `_compute_relative_norm_variance`, which is 1 for a Gaussian and 0.4 for a cube.
MIN_NORM_VARIANCE = 0.7
# A simulated floor has as many components as a typical noisy sample of the calibration.
N_SIMULATED_COMPONENTS = 60
# The mean of a white spectrum over its top, 1 / (1 + √γ)², at γ = 1/3 features per sample.
SIMULATED_VARIANCE_RATIO = 0.4


@dataclass(frozen=True)
class WhiteNoiseFloor:
    """The `signal` above a white floor, and whether the floor is the top of a wider spectrum."""

    signal: SignalSubspace
    is_truncated: bool

    def simulate_complete_floor(self, random_state: int) -> SignalSubspace:
        """Return the signal components with a complete white floor of fixed width."""
        points = self.signal.points
        variance = SIMULATED_VARIANCE_RATIO * self.signal.noise_variance
        rng = np.random.default_rng(random_state)
        noise = rng.normal(0, math.sqrt(variance), (len(points), N_SIMULATED_COMPONENTS))
        components = np.hstack([points.values, noise])
        noise_fraction = float(variance / components.var(axis=0).mean())
        return SignalSubspace(components, points, noise_fraction, variance)


def find_white_noise_floor(components: FloatArray) -> WhiteNoiseFloor | None:
    """Find a white Gaussian floor in principal component scores of shape (n_points, rank)."""
    n_points, rank = components.shape
    if rank < MIN_COMPONENTS:
        return None
    variances = components.var(axis=0)
    n_signal = _count_components_above_floor(np.sqrt(variances))
    floor_variances = variances[n_signal:]
    n_floor = len(floor_variances)
    if n_floor < MIN_FLOOR_COMPONENTS or variances[0] < MIN_GAP_RATIO**2 * floor_variances[0]:
        return None
    noise_variance = float(floor_variances.mean())
    noise_fraction = noise_variance / float(variances.mean())
    if noise_fraction < MIN_NOISE_FRACTION:
        return None

    # John's sphericity statistic, which is chi-squared for a complete white spectrum.
    sphericity = n_points * n_floor * floor_variances.var() / (2 * noise_variance**2)
    degrees_of_freedom = (n_floor - 1) * (n_floor + 2) / 2
    is_truncated = bool(chdtr(degrees_of_freedom, sphericity) <= TRUNCATION_SIGNIFICANCE)
    is_white = sphericity <= MAX_RELATIVE_DISPERSION**2 * degrees_of_freedom
    is_signal_strong = variances[:n_signal].mean() >= MIN_SIGNAL_TO_NOISE * floor_variances[0]
    if not (is_truncated or (is_white and is_signal_strong)):
        return None
    whitened_floor = components[:, n_signal:] / np.sqrt(floor_variances)
    if _compute_relative_norm_variance(whitened_floor) < MIN_NORM_VARIANCE:
        return None
    signal = SignalSubspace(
        components=components,
        points=CoordinatePoints(components[:, :n_signal]),
        noise_fraction=noise_fraction,
        noise_variance=noise_variance,
    )
    return WhiteNoiseFloor(signal, is_truncated)


def _count_components_above_floor(stds: FloatArray) -> int:
    """Count the descending `stds` above the floor, by clipping those after the last gap."""
    gap_indices = np.flatnonzero(stds[:-1] > MIN_GAP_RATIO * stds[1:])
    floor = stds[gap_indices[-1] + 1 :] if len(gap_indices) else stds
    while True:
        median = floor[len(floor) // 2]
        quartile = floor[3 * len(floor) // 4]
        edge = EDGE_MEDIAN_FACTOR * median + EDGE_DISPERSION_FACTOR * (median - quartile)
        if floor[0] <= edge:
            return len(stds) - len(floor)
        floor = floor[floor <= edge]


def _compute_relative_norm_variance(whitened: FloatArray) -> float:
    """Return the variance of the squared row norms, over that of a whitened Gaussian sample."""
    n_points, n_components = whitened.shape
    expected = 2 * n_components * (1 - n_components / n_points)
    return float(compute_squared_norms(whitened).var() / expected)
