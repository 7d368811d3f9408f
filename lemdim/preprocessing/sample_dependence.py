"""Detection of samples that are neighbors because they are statistically dependent.

Dependent samples form groups: a subject's rows, replicates, a cluster, or a segment of time. One
partition into groups serves both the cross-validation splits, which keep a group in one fold, and
the dimension estimators, which use one sample of each group.

Samples are dependent if their neighbors come from their own group more than sampling from a smooth
manifold explains. The candidate groups are the given subjects, runs of consecutive rows, and the
components of the mutual nearest-neighbor graph.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray, select_evenly_spaced
from lemdim.core.limits import MIN_ROWS
from lemdim.geometry.graph import Graph
from lemdim.preprocessing.dataset import TrainingSet

# The number of neighbors examined.
N_NEIGHBORS = 12
# The values of k at which the mutual k-nearest-neighbor graph is split into components.
MUTUAL_NEIGHBOR_COUNTS = (1, 3, 6, N_NEIGHBORS)
# The number of points from which the distances to all others are measured.
N_ORIGINS = 64
# The number of other groups from which the local dimension is estimated.
N_GROWTH_NEIGHBORS = 6
# The number of groups that suffices to use one sample of each.
MIN_GROUP_COUNT = 12
# The fewest points that a cluster or a time series gives the estimators.
MIN_SAMPLE_SIZE = 24
# A component with a larger fraction of the points is the data's manifold, and not a group.
MAX_GROUP_FRACTION = 1 / 3
# The log ratio of the empty volume around a group to its own. Independent samples give about 1.
MIN_LOG_VOLUME_RATIO = 1.75
# The empty fraction of the distance between groups. Fragments of one manifold nearly touch.
MIN_SEPARATION_FRACTION = 0.6
# The cosine between a point's two nearest neighbors on a curve, which random gaps fragment.
COLLINEAR_COSINE = 0.9

# The fractions of points, above chance, whose nearest neighbor has the same subject, and that
# have the next row as a neighbor. Consecutive pairs give at most 0.5.
MIN_SUBJECT_EXCESS = 0.1
MIN_SUCCESSOR_EXCESS = 0.45
# The variogram grows as the lag to the power 1 in a random walk, and 2 along a curve.
MAX_VARIOGRAM_EXPONENT = 1.5
# At short lags, a path is as rough as a random walk if the exponent is this close to 1.
ROUGH_EXPONENT_TOLERANCE = 0.25
# Long lags span this factor below a quarter of the rows, and start at `MIN_LAG` or later.
LAG_RANGE = 8
MIN_LAG = 4
# The minimum ratio of the variogram's maximum to its value at lag 1.
MIN_VARIOGRAM_RATIO = 2
# A path is a closed loop if its last row is among this many nearest neighbors of its first.
N_LOOP_NEIGHBORS = 4

DependenceKind: TypeAlias = Literal["subjects", "drift", "replicates", "clusters"]


@dataclass(frozen=True, eq=False)
class SampleDependence:
    """A partition of the points into groups of dependent samples.

    Attributes
    ----------
    kind : {"subjects", "drift", "replicates", "clusters"}
        The source of the dependence.
    group_ids : ndarray of shape (n_points,)
        The group of each point, numbered from 0.
    one_of_each : bool
        Whether the groups are numerous enough to estimate the dimension from one point of each.
    is_serial : bool
        Whether consecutive rows are dependent, so that adjacent groups may be too.
    drifts : bool
        Whether the rows are one time series, even if the groups are given subjects.
    """

    kind: DependenceKind
    group_ids: IndexArray
    one_of_each: bool
    is_serial: bool = False
    drifts: bool = False

    @classmethod
    def from_groups(cls, group_ids: IndexArray, is_serial: bool = False) -> "SampleDependence":
        """Return replicates if the groups outnumber the points of a typical one, else clusters."""
        sizes = np.bincount(group_ids)
        one_of_each = bool(len(sizes) >= np.median(sizes[group_ids]))
        return cls("replicates" if one_of_each else "clusters", group_ids, one_of_each, is_serial)

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return int(self.group_ids.max()) + 1

    @property
    def group_size(self) -> float:
        """The size of the median point's group."""
        return float(np.median(np.bincount(self.group_ids)[self.group_ids]))

    def select_independent_points(self, dataset: TrainingSet, seed: int) -> IndexArray:
        """Return the indices of one point of each group, or of all points of one group."""
        group_ids = self.group_ids
        if self.one_of_each:
            # The first rows of time segments are equally far apart. Other groups give any row.
            random_keys = np.random.default_rng(seed).random(len(group_ids))
            order = np.argsort(dataset.first_rows if self.kind == "drift" else random_keys)
            return np.sort(order[np.unique(group_ids[order], return_index=True)[1]])
        # The group at the lower quartile of size, because the largest may be two that touch.
        by_size = np.argsort(np.bincount(group_ids)[group_ids], kind="stable")
        return np.flatnonzero(group_ids == group_ids[by_size[len(by_size) // 4]])


def detect_sample_dependence(
    dataset: TrainingSet, subjects: IndexArray | None
) -> SampleDependence | None:
    """Return the dependence among the points, if any. `subjects` has an ID for each input row."""
    serial = _find_serial_groups(dataset)
    by_subject = None if subjects is None else _find_subject_groups(dataset, subjects)
    if serial is None:
        return by_subject or _find_separated_groups(dataset)
    if by_subject or serial.drifts:
        return replace(by_subject or serial, drifts=serial.drifts)
    # The coarser partition is the safer one: the finer one may divide a group.
    separated = _find_separated_groups(dataset) or serial
    return replace(min(separated, serial, key=lambda found: found.n_groups), is_serial=True)


def _find_subject_groups(dataset: TrainingSet, subjects: IndexArray) -> SampleDependence | None:
    """Return the subjects as groups, if nearest neighbors share one more often than by chance."""
    group_ids = pd.factorize(subjects[dataset.first_rows])[0]
    sizes = np.bincount(group_ids)
    nearest = dataset.points.find_neighbors(1).indices[:, 0]
    excess = np.mean(group_ids[nearest] == group_ids) - np.mean(sizes[group_ids] - 1) / len(dataset)
    one_of_each = bool(len(sizes) >= min(MIN_GROUP_COUNT, np.median(sizes[group_ids])))
    dependence = SampleDependence("subjects", group_ids, one_of_each)
    n_independent = len(dependence.select_independent_points(dataset, 0))
    return dependence if excess > MIN_SUBJECT_EXCESS and n_independent >= MIN_ROWS else None


def _find_separated_groups(dataset: TrainingSet) -> SampleDependence | None:
    """Return the best-separated components of a mutual neighbor graph, preferring replicates."""
    points = dataset.points
    neighbors = points.find_neighbors(min(N_NEIGHBORS, len(points) - 1))
    origins = select_evenly_spaced(len(points), N_ORIGINS)
    products = points.map_grams(lambda grams: grams[:, 0, 1], origins, neighbors.indices[origins])
    if np.median(abs(products) / neighbors.distances[origins, :2].prod(axis=1)) > COLLINEAR_COSINE:
        return None
    distances = points.compute_distances(origins, np.arange(len(points)))
    candidates = {}
    for k in MUTUAL_NEIGHBOR_COUNTS:
        group_ids = Graph.from_mutual_neighbors(neighbors.keep_nearest(k)).find_components()
        if not _is_fragmented(group_ids):
            break
        separation = _measure_separation(group_ids, origins, distances)
        dependence = SampleDependence.from_groups(group_ids)
        # Clusters that the training set already separates are not reported again.
        is_new = dependence.n_groups > dataset.diagnostics.n_groups
        is_usable = dependence.one_of_each or (is_new and dependence.group_size >= MIN_SAMPLE_SIZE)
        if is_usable and separation > 0:
            candidates[dependence.one_of_each, separation] = dependence
    return candidates[max(candidates)] if candidates else None


def _is_fragmented(group_ids: IndexArray) -> bool:
    """Return whether there are many groups, of which none dominates."""
    sizes = np.bincount(group_ids)
    return bool(len(sizes) > N_GROWTH_NEIGHBORS and sizes.max() <= MAX_GROUP_FRACTION * sizes.sum())


def _measure_separation(group_ids: IndexArray, origins: IndexArray, distances: FloatArray) -> float:
    """Return the mean log ratio of between- to within-group distance, or 0 if chance explains it.

    `distances` has shape (n_origins, n_points). Every group has at least two points.
    """
    is_member = group_ids[origins, None] == group_ids
    inside = np.sort(np.where(is_member, distances, np.nan), axis=1)[:, 1 : N_NEIGHBORS + 1]
    outside = np.where(is_member, np.inf, distances)
    separations = outside.min(axis=1)
    representatives = np.unique(group_ids, return_index=True)[1]
    spacings = np.sort(outside[:, representatives], axis=1)[:, :N_GROWTH_NEIGHBORS]
    # The maximum-likelihood estimate of the dimension, from one point of each group.
    inverse_dimension = np.log(spacings[:, -1:] / spacings[:, :-1]).mean()
    log_ratios = np.log(separations / np.nanmean(inside, axis=1))
    is_compact = np.median(log_ratios) > MIN_LOG_VOLUME_RATIO * inverse_dimension
    is_isolated = np.quantile(separations / spacings[:, 0], 0.25) > MIN_SEPARATION_FRACTION
    return float(log_ratios.mean()) if is_compact and is_isolated else 0


def _find_serial_groups(dataset: TrainingSet) -> SampleDependence | None:
    """Return runs of consecutive rows, if those are neighbors on a path that is not a curve."""
    n_points = len(dataset)
    if n_points < LAG_RANGE * MIN_LAG:
        return None
    time_order = np.argsort(dataset.first_rows)
    times = np.argsort(time_order)
    k = min(N_NEIGHBORS, n_points // 8 + 1)
    lags = (times[dataset.points.find_neighbors(k).indices] - times[:, None])[time_order]
    is_linked = (lags[:-1] == 1).any(axis=1)
    is_loop = abs(lags[:, :N_LOOP_NEIGHBORS]).max() == n_points - 1
    if is_loop or is_linked.mean() - k / n_points <= MIN_SUCCESSOR_EXCESS:
        return None
    variogram = _find_stochastic_variogram(dataset, time_order)
    if variogram is None:
        return None
    # Rows are independent from half the variogram's maximum. A step that long ends a run.
    independent_square = variogram.max() / 2
    squared_steps = dataset.points.map_grams(np.ravel, time_order[:-1], time_order[1:, None])
    run_ids = np.cumsum(np.append(False, ~is_linked & (squared_steps > independent_square)))
    if _is_fragmented(run_ids):
        runs = SampleDependence.from_groups(run_ids[times], is_serial=True)
        # Smooth runs are the scan lines of a grid whose lines differ in length.
        return runs if _compute_short_lag_exponent(variogram) < MAX_VARIOGRAM_EXPONENT else None
    n_segments = max(n_points // int(np.argmax(variogram > independent_square)), MIN_SAMPLE_SIZE)
    segment_ids = times * n_segments // n_points
    return SampleDependence("drift", segment_ids, one_of_each=True, is_serial=True, drifts=True)


def _find_stochastic_variogram(dataset: TrainingSet, time_order: IndexArray) -> FloatArray | None:
    """Return the variogram of the rows in `time_order`, or None if they follow a curve."""
    origins = select_evenly_spaced(len(dataset), N_ORIGINS)
    lags = abs(origins[:, None] - np.arange(len(dataset)))
    squares = dataset.points.compute_distances(time_order[origins], time_order) ** 2
    variogram = _compute_variogram(lags, squares)
    if _is_stochastic(variogram):
        return variogram
    # A trend can hide a random walk, which remains once the end-to-end direction is removed.
    trend = (squares[0] - squares[-1]) / (2 * np.sqrt(squares[0, origins[-1]]))
    detrended = _compute_variogram(lags, squares - (trend[origins, None] - trend) ** 2)
    is_rough = abs(_compute_short_lag_exponent(detrended) - 1) < ROUGH_EXPONENT_TOLERANCE
    return variogram if is_rough and _is_stochastic(detrended) else None


def _compute_variogram(lags: IndexArray, squares: FloatArray) -> FloatArray:
    """Return the geometric mean of `squares` at each lag, up to a quarter of the rows."""
    log_squares = np.log(squares.ravel().clip(np.finfo(float).tiny))
    variogram = np.exp(np.bincount(lags.ravel(), log_squares) / np.bincount(lags.ravel()))
    return np.asarray(variogram[: lags.shape[1] // 4 + 1])


def _compute_short_lag_exponent(variogram: FloatArray) -> float:
    return float(np.log(variogram[MIN_LAG] / variogram[1]) / np.log(MIN_LAG))


def _is_stochastic(variogram: FloatArray) -> bool:
    """Return whether `variogram` rises above the noise, and at no long lag as fast as on a curve.

    Sorted rows, grids and periodic paths all have a long lag at which it grows quadratically.
    """
    max_lag = len(variogram) - 1
    lags = np.arange(max(max_lag // LAG_RANGE, MIN_LAG), max_lag // 2 + 1)
    above_noise = variogram - variogram[1]
    is_slow = above_noise[2 * lags] < 2**MAX_VARIOGRAM_EXPONENT * above_noise[lags]
    return bool(is_slow.all() and variogram.max() > MIN_VARIOGRAM_RATIO * variogram[1])
