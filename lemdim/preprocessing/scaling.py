"""Standardization of columns, and detection of columns whose scales differ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import issparse

from lemdim.core.arrays import (
    FloatArray,
    IndexArray,
    Matrix,
    copy_to_dense,
    select_evenly_spaced,
    to_dense,
)
from lemdim.core.parallel import map_batches

# Near the smallest normal float64. Guards divisions and logarithms against zero.
MIN_DIVISOR = 1e-300
# A standard deviation below this fraction of the column's magnitude is rounding error.
CONSTANT_TOLERANCE = 1e-14
# Extreme values lie this many times as far from their column's median as any other value.
EXTREME_DEVIATION_RATIO = 6
# A column may hold this many extreme values, or one per VALUES_PER_EXTREME if that is more, but
# never over one per MIN_VALUES_PER_EXTREME. Any more are a part of the distribution.
BASE_EXTREME_COUNT = 5
VALUES_PER_EXTREME = 100
MIN_VALUES_PER_EXTREME = 20

# A column with at most this many distinct values is discrete, like a rating or a price tier.
MAX_DISCRETE_LEVELS = 10
# The scales of columns are compared on this many rows.
N_SAMPLE_ROWS = 500
# Each tail of a column is clipped at this quantile, so that data-entry errors have no effect.
CLIP_QUANTILE = 0.025
# A column dominates another if its standard deviation is this many times as large, and so its
# share of the squared distances a hundred times.
DOMINANCE_RATIO = 10
# Columns are alike if a statistic of theirs is within this factor.
SIMILARITY_RATIO = 1.25
# The variance is concentrated if its participation ratio is at most this many columns, and at
# least this fraction of the columns are dominated.
MAX_EFFECTIVE_COLUMNS = 10
MIN_DOMINATED_FRACTION = 0.25
# At most this many columns dominate the distances if they hold this fraction of the variance.
MAX_DOMINANT_COLUMNS = 2
DOMINANT_VARIANCE_FRACTION = 0.97


@dataclass(frozen=True, eq=False)
class TrimmedStandardScaler:
    """Computes ``(x - mean) / scale``, with statistics that ignore NaN and extreme values.

    Rounding is the same for every storage format, so that tied distances break consistently.

    Attributes
    ----------
    mean, scale : ndarray of shape (n_features,)
        Each column's mean and standard deviation. A constant column has a `scale` of 1.
    trimmed_columns : tuple of int
        The indices of the columns in which extreme values were ignored.
    """

    mean: FloatArray
    scale: FloatArray
    trimmed_columns: tuple[int, ...] = ()

    @classmethod
    def from_matrix(cls, matrix: Matrix, trim_extremes: bool = True) -> Self:
        """Fit a scaler to `matrix`. Extreme values are ignored only if `trim_extremes` is true."""
        values = copy_to_dense(matrix)
        trimmed_columns = mask_extreme_values(values) if trim_extremes else ()
        is_missing = np.isnan(values)
        values[is_missing] = 0
        n_observed = np.maximum(len(values) - is_missing.sum(axis=0), 1)
        # Each column is scaled by a power of two near its magnitude, so that squares stay finite.
        exponents = np.frexp(np.maximum(values.max(axis=0), -values.min(axis=0)))[1]
        np.ldexp(values, -exponents, out=values)

        mean = np.zeros(values.shape[1])
        for _ in range(2):  # The second pass removes the rounding error of the first.
            residual_mean = values.sum(axis=0) / n_observed
            values -= residual_mean
            values[is_missing] = 0
            mean += residual_mean
        std = np.sqrt(np.square(values, out=values).sum(axis=0) / n_observed)
        scale = np.where(std > CONSTANT_TOLERANCE, np.ldexp(std, exponents), 1)
        return cls(np.ldexp(mean, exponents), scale, trimmed_columns)

    def transform(self, matrix: Matrix) -> FloatArray:
        """Return a dense, standardized copy of `matrix`."""
        values = copy_to_dense(matrix)
        with np.errstate(over="ignore"):
            values -= self.mean
            values /= self.scale
        return values


def mask_extreme_values(values: FloatArray) -> tuple[int, ...]:
    """Set extreme values to NaN in place, and return the indices of their columns.

    They follow a jump in the sorted deviations from the median. A heavy tail has none, and stays.
    """

    def mask_batch(batch: slice) -> FloatArray:
        # Divided so that deviations cannot overflow.
        columns = np.divide(values[:, batch].T, 2 * EXTREME_DEVIATION_RATIO, order="C")
        n_observed = np.sum(~np.isnan(columns), axis=1, keepdims=True)
        medians = np.take_along_axis(np.sort(columns), n_observed // 2, 1)
        deviations = np.abs(columns - medians)
        sorted_deviations = np.sort(deviations)
        # Only values off the median count, or all of a column's rare events would be extreme.
        n_deviating = np.sum(deviations > 0, axis=1, keepdims=True)
        max_count = np.minimum(
            n_deviating // MIN_VALUES_PER_EXTREME,
            np.maximum(BASE_EXTREME_COUNT, n_deviating // VALUES_PER_EXTREME),
        )
        is_jump = sorted_deviations[:, 1:] / EXTREME_DEVIATION_RATIO > sorted_deviations[:, :-1]
        is_jump &= n_observed - max_count <= np.arange(1, len(values))
        thresholds = np.min(sorted_deviations[:, 1:], axis=1, where=is_jump, initial=np.inf)
        values[:, batch][thresholds <= deviations.T] = np.nan
        return np.asarray(thresholds)

    thresholds = np.concatenate(map_batches(mask_batch, values.shape[1], 32 * len(values)))
    return tuple(np.flatnonzero(thresholds < np.inf).tolist())


def has_mixed_units(values: Matrix) -> bool:
    """Return whether some columns of a dense matrix dominate others that hold information.

    Columns in one unit have a continuum of scales, as pixels and spectra do, apart from any noise
    that pads a manifold.
    """
    sample = _sample_varying_columns(values)
    if not sample.size:
        return False
    magnitude = float(np.nanmax(np.abs(sample)))
    sample /= magnitude
    stds = np.nanstd(sample, axis=0)
    sorted_stds = np.sort(stds)[::-1]
    is_dominated = DOMINANCE_RATIO * stds < sorted_stds[0]
    n_large = np.count_nonzero(~is_dominated)
    if n_large == len(stds):
        return False
    dominated = sample[:, is_dominated]
    are_many = is_dominated.mean() >= MIN_DOMINATED_FRACTION
    # A few small columns, such as a sensor that barely responds, need twice the gap in log scale.
    min_gap = DOMINANCE_RATIO if are_many else DOMINANCE_RATIO**2
    if sorted_stds[n_large - 1] > min_gap * sorted_stds[n_large]:
        # Z-scores beside large columns are distributed as padding is. Only their absolute scale
        # differs: the product exceeds DOMINANCE_RATIO once the smaller scale reaches 1.
        scale_product = float(sorted_stds[0] * sorted_stds[n_large]) * magnitude * magnitude
        is_low_variance = n_large > 1 and scale_product < DOMINANCE_RATIO
        return not (is_low_variance and _is_background(dominated) and _is_white_noise(dominated))
    variances = (stds / sorted_stds[0]) ** 2
    is_concentrated = variances.sum() ** 2 <= MAX_EFFECTIVE_COLUMNS * (variances**2).sum()
    return bool(are_many and is_concentrated and not _is_background(dominated))


def _sample_varying_columns(values: Matrix) -> FloatArray:
    """Return evenly spaced rows, clipped at `CLIP_QUANTILE`, without the constant columns."""
    sample = values[select_evenly_spaced(len(values), N_SAMPLE_ROWS)].astype(np.float64)
    # NaN is sorted last.
    last_ranks = np.count_nonzero(~np.isnan(sample), axis=0) - 1
    ranks = np.outer([CLIP_QUANTILE, 1 - CLIP_QUANTILE], last_ranks).round().astype(int)
    low, high = np.take_along_axis(np.sort(sample, axis=0), ranks, axis=0)
    return np.asarray(sample.clip(low, high, out=sample)[:, high > low])


def _is_white_noise(columns: FloatArray) -> bool:
    """Return whether `columns` are uncorrelated, with one mean and one variance.

    Their spectral norm is then a Gaussian matrix's. A single column must have a mean of zero.
    """
    columns = columns[:, :N_SAMPLE_ROWS]
    mean = np.nanmean(columns) if columns.shape[1] > 1 else 0
    expected_norm = np.nanstd(columns, axis=0).mean() * np.sqrt(columns.shape).sum()
    norm = np.linalg.norm(np.nan_to_num(columns - mean), 2)
    return bool(norm < SIMILARITY_RATIO * expected_norm)


def _is_background(columns: FloatArray) -> bool:
    """Return whether `columns` are continuous, and each has a scale similar to the next one's.

    That holds for noise, the tails of a spectrum and trailing principal components.
    """
    if columns.shape[1] == 1:
        return _is_white_noise(columns)
    n_increments = (np.diff(np.sort(columns, axis=0), axis=0) > 0).sum(axis=0)
    log_ratios = np.abs(np.diff(np.log(np.nanstd(columns, axis=0) + MIN_DIVISOR)))
    is_continuous = np.median(n_increments) >= MAX_DISCRETE_LEVELS
    return bool(is_continuous and np.median(log_ratios) < np.log(SIMILARITY_RATIO))


def find_dominant_columns(matrix: Matrix, rows: IndexArray) -> list[int]:
    """Return the one or two columns that hold nearly all the variance of ``matrix[rows]``.

    The list is empty if there are none, if no other column varies, or if `matrix` is sparse.
    """
    if issparse(matrix):
        return []
    rows = rows[select_evenly_spaced(len(rows), N_SAMPLE_ROWS)]

    def compute_stds(batch: slice) -> FloatArray:
        # Halved so that differences cannot overflow.
        values = to_dense(matrix[rows, batch]) / 2
        values -= values[0]
        magnitude = np.abs(values).max() or 1
        return np.asarray(np.std(values / magnitude, axis=0) * magnitude)

    stds = np.concatenate(map_batches(compute_stds, matrix.shape[1], 32 * len(rows)))
    variances = (stds / (stds.max() or 1)) ** 2
    order = np.argsort(-variances)
    required_variance = DOMINANT_VARIANCE_FRACTION * variances.sum()
    n_dominant = 1 + np.sum(np.cumsum(variances[order]) < required_variance)
    if n_dominant > MAX_DOMINANT_COLUMNS or np.count_nonzero(variances) <= n_dominant:
        return []
    return [int(index) for index in order[:n_dominant]]
