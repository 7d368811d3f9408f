"""The dimension as a function of neighborhood size, and samples from which noise is removed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from lemdim.core.arrays import FloatArray, IndexArray, select_evenly_spaced
from lemdim.geometry.denoising import SignalSubspace, find_signal_subspace
from lemdim.geometry.points import BasePoints, CoordinatePoints
from lemdim.intrinsic.base import MAX_DIMENSION
from lemdim.intrinsic.distance_estimators import DISTANCE_OFFSET

# The largest neighborhood of the signature's statistics. The calibration depends on it.
SIGNATURE_N_NEIGHBORS = 40
# The growth curve averages over this many points, for neighborhoods up to this size.
N_GROWTH_CENTERS = 100
MAX_GROWTH_NEIGHBORS = 1024
# The plateau starts at the first dimension within this ratio of the curve's minimum.
PLATEAU_RATIO = 1.25
# Averaging neighborhoods leaves at least this many points.
MIN_AVERAGED_POINTS = 50
# Points coincide if their distance is at most this fraction of the coordinates' range.
DUPLICATE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class DistanceGrowthCurve:
    """For k = 2, 4, 8, ...: the median distance T_k, and the dimension between k / 2 and k."""

    n_neighbors: IndexArray
    radii: FloatArray
    dimensions: FloatArray


@dataclass(frozen=True)
class DenoisedSample:
    """The points projected on their signal subspace, and the growth curve of the projection.

    If no noise is detected, `points` is the original object.
    """

    signal: SignalSubspace
    points: BasePoints
    growth_curve: DistanceGrowthCurve

    @classmethod
    def from_points(
        cls, points: BasePoints, signal: SignalSubspace | None = None
    ) -> "DenoisedSample":
        """Denoise `points`, computing their `signal` subspace unless it is passed."""
        if signal is None:
            signal = find_signal_subspace(points)
        if signal.noise_fraction:
            # Later, smaller neighbor queries reuse this cached search.
            signal.points.find_neighbors(min(SIGNATURE_N_NEIGHBORS, len(points) - 1))
            points = _drop_coincident_points(signal.points)
        return cls(signal=signal, points=points, growth_curve=compute_distance_growth(points))


def compute_distance_growth(points: BasePoints) -> DistanceGrowthCurve:
    """Compute (ψ(k) − ψ(k / 2)) / mean ln(T_k / T_{k/2}), for k up to half of the points.

    Noise inflates the dimension at small k. Curvature and boundaries dominate at large k.
    """
    n_points = len(points)
    max_exponent = int(np.log2(np.clip(n_points / 2, 2, MAX_GROWTH_NEIGHBORS)))
    ranks = 2 ** np.arange(max_exponent + 1)
    center_indices = select_evenly_spaced(n_points, N_GROWTH_CENTERS)
    distances = points.compute_distances(center_indices, np.arange(n_points))
    radii = np.sort(distances, axis=1)[:, ranks]
    log_ratios = np.diff(np.log(radii + DISTANCE_OFFSET * radii.max()), axis=1).mean(axis=0)
    numerators = np.diff(digamma(ranks))
    return DistanceGrowthCurve(
        n_neighbors=ranks[1:],
        radii=np.median(radii[:, 1:], axis=0),
        dimensions=numerators / np.maximum(log_ratios, numerators / MAX_DIMENSION),
    )


def average_neighborhoods(points: BasePoints, curve: DistanceGrowthCurve) -> BasePoints:
    """Return fewer points, each a neighborhood mean, whose spacing is on the plateau of `curve`.

    Points that are too few to reduce, or that have no coordinates, are returned unchanged.
    """
    n_points = len(points)
    dimensions = curve.dimensions[curve.n_neighbors <= max(n_points / 4, 2)]
    plateau_start = curve.n_neighbors[np.argmax(dimensions <= PLATEAU_RATIO * dimensions.min())]
    neighborhood_size = min(plateau_start // 2, n_points // MIN_AVERAGED_POINTS)
    if neighborhood_size < 2 or not isinstance(points, CoordinatePoints):
        return points
    centers = points.values[select_evenly_spaced(n_points, n_points // neighborhood_size)]
    neighborhoods = points.find_nearest(centers, neighborhood_size).indices
    return _drop_coincident_points(CoordinatePoints(points.values[neighborhoods].mean(axis=1)))


def _drop_coincident_points(points: BasePoints) -> BasePoints:
    """Drop the points that projection or averaging has made equal to an earlier point."""
    nearest = points.find_neighbors(1)
    indices = np.arange(len(points))
    is_distinct = nearest.distances[:, 0] > DUPLICATE_TOLERANCE * np.ptp(points.values)
    retained_indices = indices[is_distinct | (nearest.indices[:, 0] > indices)]
    if len(retained_indices) == len(points):
        return points
    return _drop_coincident_points(points.take(retained_indices))
