"""Sentinels: numbers that stand for missing values, such as -9999.

They are stored in an array of shape (n_sentinels, n_columns). Each row holds one sentinel's value
in the columns where it applies, and NaN elsewhere.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray, Matrix, to_dense
from lemdim.core.exceptions import InputError, Parameter
from lemdim.preprocessing.scaling import MAX_DISCRETE_LEVELS

MissingValues: TypeAlias = Literal["auto", "none"] | ArrayLike | None

# Two to seven nines, with either sign and any number of decimals: 99, -9.99, 999.9 and so on.
# Positive values with one integer digit, such as 9.99, are ordinary prices and scores.
_NINES = [
    sign * (10**n_digits - 1) / 10**n_decimals
    for sign in (1, -1)
    for n_digits in range(2, 8)
    for n_decimals in range(n_digits - (sign > 0))
]
COMMON_SENTINELS = [
    *_NINES,
    *np.array(_NINES, np.float32),
    *(-9, 99_999_999, 999_999_999),
    *(-32768, 32767, 65535),  # The limits of 16-bit integers.
]
# Any integer outside this range is a candidate if it is repeated, in and among columns.
ORDINARY_RANGE = (-99, 1e19)
# In the unit of `_measure_separation`: the separation that a sentinel needs in at least one
# column, and in each column where it applies.
MIN_DETECTION_SEPARATION = 2
MIN_COLUMN_SEPARATION = 0.5
# A value that occurs fewer times in a column needs a proportionally larger separation.
MIN_SENTINEL_COUNT = 10


def resolve_sentinels(numeric: Matrix, missing: MissingValues) -> FloatArray:
    """Return the sentinels that `missing` declares, or for "auto" those detected in `numeric`."""
    if missing is None or (isinstance(missing, str) and missing in ("auto", "none")):
        if missing == "auto" and not issparse(numeric) and numeric.dtype.kind != "b":
            return _detect_sentinels(numeric)
        return np.empty((0, numeric.shape[1]))
    declared = np.ravel(missing)
    if declared.dtype.kind not in "iuf" or np.isinf(declared).any():
        raise InputError(
            Parameter("missing", missing), ' must be "auto", "none", or one or more numbers.'
        )
    return np.outer(np.unique(declared[~np.isnan(declared)]), np.ones(numeric.shape[1]))


def check_sentinels_unambiguous(numeric: Matrix, names: Sequence[str]) -> None:
    """Raise `InputError` if a column holds a value that may be either a sentinel or a level."""
    if issparse(numeric) or numeric.dtype.kind == "b" or not numeric.size:
        return
    extrema = _find_isolated_extrema(numeric)
    ambiguous = [pair for pair in extrema if _may_be_top_level(numeric[:, pair[0]], pair[1])]
    detected = {value for _, value in set(extrema) - set(ambiguous)}
    for index, value in ambiguous:
        if value not in detected:
            raise InputError(
                f"In the column {names[index]!r}, {value:.9g} lies far above the few other values. "
                "If it marks a missing value, give ",
                Parameter("missing", float(f"{value:.7g}")),
                ". If it is a real value, give ",
                Parameter("missing", "none"),
                ".",
            )


def match_sentinel(numeric: Matrix, sentinel: FloatArray) -> BoolArray:
    """Return where `numeric` equals `sentinel`, which has shape (n_columns,).

    The comparison is in the data's precision, since -99.9 rounds differently in each.
    """
    dtype = numeric.dtype if numeric.dtype.kind == "f" else float
    with np.errstate(over="ignore"):
        return np.asarray(numeric == sentinel.astype(dtype))


def _detect_sentinels(numeric: Matrix) -> FloatArray:
    """Return the candidates that lie outside the range of the other values."""
    candidates = {
        value
        for index, value in _find_isolated_extrema(numeric)
        if not _may_be_top_level(numeric[:, index], value)
    }
    for value in sorted(candidates, key=abs, reverse=True):
        separations, counts = _measure_separation(numeric, value)
        is_only_negative = (value < 0) & ~np.any((numeric < 0) & (numeric > value), axis=0)
        applies = separations > np.where(is_only_negative, 0, MIN_COLUMN_SEPARATION)
        # An ordinary value also occurs within the range of other columns, and a background value
        # fills most of the matrix.
        max_count = numeric.size if value in COMMON_SENTINELS else numeric.size / 2
        if counts[~applies].sum() < counts[applies].sum() < max_count:
            # The string restores the decimal value, which single precision may have rounded.
            sentinel = np.where(applies, float(str(numeric.dtype.type(value))), np.nan)
            masked = np.where(match_sentinel(numeric, sentinel), np.nan, numeric)
            return np.vstack([sentinel, _detect_sentinels(masked)])
    return np.empty((0, numeric.shape[1]))


def _find_isolated_extrema(numeric: Matrix) -> list[tuple[int, float]]:
    """Return the column index and value of each well-separated extremum that is like a sentinel."""
    extrema = to_dense([np.fmin.reduce(numeric), np.fmax.reduce(numeric)])
    values, n_occurrences = np.unique(extrema, return_counts=True)
    is_common = np.isin(extrema, COMMON_SENTINELS)
    is_repeated_integer = np.isin(extrema, values[(values % 1 == 0) & (n_occurrences > 1)])
    is_eligible = is_common | (is_repeated_integer & (extrema != extrema.clip(*ORDINARY_RANGE)))
    indices = np.nonzero(is_eligible)[1]
    separations, counts = _measure_separation(numeric[:, indices], extrema[is_eligible])
    required = MIN_DETECTION_SEPARATION * np.maximum(1, MIN_SENTINEL_COUNT / counts)
    is_isolated = (separations < np.inf) & (separations > required)
    is_isolated &= is_common[is_eligible] | (counts > 1)
    return list(zip(indices[is_isolated].tolist(), extrema[is_eligible][is_isolated], strict=True))


def _may_be_top_level(column: FloatArray, value: float) -> bool:
    """Return whether `value` may be the highest of a few levels, as in the prices 9, 19 and 99.

    The distance between such levels is arbitrary, so a separation is no evidence. It is evidence
    beside a continuum, or beside consecutive integers such as ratings.
    """
    if value < 0:
        return False
    levels = np.unique(column[column < value])
    is_consecutive = np.array_equal(levels, np.round(levels[:1]) + np.arange(len(levels)))
    return 0 < len(levels) <= MAX_DISCRETE_LEVELS and not is_consecutive


def _measure_separation(
    columns: Matrix, value: float | FloatArray
) -> tuple[FloatArray, IndexArray]:
    """Return how far `value` lies outside each column's other values, and its count in each.

    The unit is the distance from the mean of the other values to their extremum on that side.
    """
    is_value = columns == value
    is_other = ~is_value & (columns == columns)  # NaN is unequal to itself.
    low = np.minimum.reduce(columns, dtype=float, where=is_other, initial=np.inf)
    high = np.maximum.reduce(columns, dtype=float, where=is_other, initial=-np.inf)
    with np.errstate(all="ignore"):
        mean = columns.sum(axis=0, dtype=float, where=is_other) / is_other.sum(axis=0)
        below = (low - value) / (mean - low)
        above = (value - high) / (high - mean)
        separations = np.where(value < low, below, above)
    return np.where(low < high, separations, np.inf), is_value.sum(axis=0)
