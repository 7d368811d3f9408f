"""Tables that map a graph statistic to a dimension, simulated on uniform samples of unit cubes."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.geometry.points import BasePoints, CoordinatePoints
from lemdim.intrinsic.base import MAX_DIMENSION, Reading

CUBE_TABLE = Path(__file__).with_name("cubes.csv")
# The statistics change slowly in high dimensions, so the dimensions in between are interpolated.
SIMULATED_DIMENSIONS = (*range(1, 13), 14, 17, 20, 25, 32, 44, MAX_DIMENSION)
# A statistic this many standard deviations beyond every candidate's mean gives only a bound.
OUT_OF_RANGE_DEVIATIONS = 3


class CalibrationTable(NamedTuple):
    """A statistic's moments on samples from the unit cube of each dimension.

    Attributes
    ----------
    n_rows : int
        The size of each sample.
    dimensions : ndarray of shape (n_dimensions,)
        The candidate dimensions, in ascending order.
    means, variances : ndarray of shape (n_dimensions,)
        The statistic's mean and variance at each dimension.
    """

    n_rows: int
    dimensions: IndexArray
    means: FloatArray
    variances: FloatArray

    def interpolate_dimensions(self, candidates: Sequence[int]) -> "CalibrationTable":
        """Return the table for the dimensions `candidates`, interpolated linearly in ln d."""
        log_dimensions = np.log(self.dimensions)
        log_candidates = np.log(candidates)
        return CalibrationTable(
            n_rows=self.n_rows,
            dimensions=np.array(candidates),
            means=np.interp(log_candidates, log_dimensions, self.means),
            variances=np.interp(log_candidates, log_dimensions, self.variances),
        )

    def find_nearest_mean(self, statistic: float) -> Reading:
        """Return the dimension whose mean is closest to `statistic`.

        Unlike the posterior mean, this is not biased upward by the closely spaced means of high
        dimensions.
        """
        dimension = self.dimensions[np.abs(self.means - statistic).argmin()]
        return self._build_result(int(dimension), statistic, self._scale_variances(self.n_rows))

    def compute_posterior_mean(self, statistic: float, n_rows: int) -> Reading:
        """Return the rounded posterior mean, under normal likelihoods and a uniform prior."""
        variances = self._scale_variances(n_rows)
        # Far from every mean, the largest variance would dominate regardless of its dimension.
        clipped = np.clip(statistic, self.means.min(), self.means.max())
        weights = softmax(-(np.log(variances) + (clipped - self.means) ** 2 / variances) / 2)
        dimension = math.floor(weights @ self.dimensions + 0.5)
        return self._build_result(dimension, statistic, variances)

    def _scale_variances(self, n_rows: int) -> FloatArray:
        """Scale the variances to `n_rows` samples, with a floor since some are zero at d = 1."""
        return np.maximum(self.variances * self.n_rows / n_rows, 1 / n_rows**2)

    def _build_result(self, dimension: int, statistic: float, variances: FloatArray) -> Reading:
        """Return `dimension`, or a bound if `statistic` is far outside the candidates' range."""
        direction = np.sign(self.means[-1] - self.means[0])
        deviations = direction * (statistic - self.means) / np.sqrt(variances)
        if deviations.min() > OUT_OF_RANGE_DEVIATIONS:
            return Reading(float(self.dimensions[-1]), "lower")
        if deviations.max() < -OUT_OF_RANGE_DEVIATIONS and self.dimensions[0] > 1:
            return Reading(float(self.dimensions[0]), "upper")
        return Reading(float(dimension))


def calibrate(
    statistics: Sequence[Callable[[BasePoints], float]],
    n_rows: int,
    dimensions: Sequence[int] = SIMULATED_DIMENSIONS,
    n_repeats: int = 100,
    random_state: int = 0,
) -> list[CalibrationTable]:
    """Simulate statistics on uniform samples of unit cubes.

    Parameters
    ----------
    statistics : sequence of callable
        Functions such as `reach_statistic`. All are evaluated on the same samples.
    n_rows : int
        The size of each sample.
    dimensions : sequence of int, default=(1, ..., 12, 14, 17, 20, 25, 32, 44, 64)
        The dimensions of the cubes.
    n_repeats : int, default=100
        The number of samples from each cube.
    random_state : int, default=0
        The seed of the samples.

    Returns
    -------
    list of CalibrationTable
        For each statistic, its `means` and `variances` at each of the `dimensions`.
    """
    values = np.empty((len(statistics), len(dimensions), n_repeats))
    for dimension_index, dimension in enumerate(dimensions):
        rng = np.random.default_rng([random_state, n_rows, dimension])
        for repeat in range(n_repeats):
            cube = CoordinatePoints(rng.random((n_rows, dimension)))
            values[:, dimension_index, repeat] = [statistic(cube) for statistic in statistics]
    return [
        CalibrationTable(n_rows, np.array(dimensions), means, variances)
        for means, variances in zip(values.mean(axis=2), values.var(axis=2, ddof=1), strict=True)
    ]


def load_calibration(name: str, n_rows: int) -> CalibrationTable:
    """Load the precomputed calibration of a statistic with its default parameters.

    Parameters
    ----------
    name : {"reach", "degree", "diameter"}
        The statistic.
    n_rows : int
        The sample size to which the table is interpolated.

    Returns
    -------
    CalibrationTable
        The statistic's `means` and `variances` at each of the simulated `dimensions`.
    """
    table = _load_cube_table()
    sample_sizes = table["n_rows"][:, 0]
    # The diameter is a step function of the sample size, through the rounded size of its trees.
    get_abscissa = count_tree_neighbors if name == "diameter" else float
    simulated_abscissas = np.log([get_abscissa(size) for size in sample_sizes])
    abscissa = math.log(get_abscissa(n_rows))

    def interpolate_columns(values: FloatArray) -> FloatArray:
        return np.array([np.interp(abscissa, simulated_abscissas, column) for column in values.T])

    means = np.exp(interpolate_columns(np.log(table[f"{name}_mean"])))
    variances = interpolate_columns(table[f"{name}_variance"] * sample_sizes[:, None]) / n_rows
    return CalibrationTable(n_rows, np.array(SIMULATED_DIMENSIONS), means, variances)


def count_tree_neighbors(n_rows: int) -> int:
    """Return the default size of a local spanning tree, excluding its center: round(√n_rows)."""
    return round(math.sqrt(n_rows))


@cache
def _load_cube_table() -> NDArray[np.void]:
    """Load `CUBE_TABLE` as a structured array of shape (n_sample_sizes, n_dimensions)."""
    table = np.genfromtxt(CUBE_TABLE, delimiter=",", names=True)
    return table.reshape(-1, len(SIMULATED_DIMENSIONS))
