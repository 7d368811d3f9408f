"""Detect numeric columns that index the rows instead of describing them.

A column is excluded only if it counts the rows, or if its name and its values agree. A pattern that
a measurement can also have makes the column `AMBIGUOUS`, and the user must assign its role.
"""

import re

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.io.cell_parsing import NativeArray
from lemdim.io.exclusions import ExclusionKind
from lemdim.io.raw_table import RawTable
from lemdim.io.sampling import MAX_SAMPLE_ROWS, MIN_PATTERN_ROWS, is_majority

# A column with at most this many distinct values may be a class, a rating or a design factor.
MAX_FACTOR_LEVELS = 10
# The relative tolerance of a constant step. Thirds rounded to two decimals differ by 3%.
STEP_TOLERANCE = 0.05
# A column dominates if its standard deviation is this many times that of every other column.
DOMINANCE_RATIO = 10
# Measured integers have about one tie per two pairs of consecutive values, so this many pairs
# without a tie have a probability of about exp(-10).
MIN_CONSECUTIVE_PAIRS = 20
# Record numbers and dates (serial days since 1927, YYYYMMDD, Unix times) have five digits or more.
MIN_CODE_VALUE = 10_000
# Columns named by wavelength that make a table a spectrum.
MIN_CHANNELS = 20

# The names that pandas, R and readr give to an unnamed index column.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|row\.?names")
_SUBJECT_NOUN = (
    "subj(ect)?|patient|participant|person|individual|speaker|donor|animal|mouse|rat|user"
)
_IDENTIFIER_SUFFIX = r"[-_. ]?(id|no\.?|nr|num(ber)?|code|name|#)"
SUBJECT_NAME = re.compile(rf"(?i)({_SUBJECT_NOUN})s?({_IDENTIFIER_SUFFIX})?")
IDENTIFIER_NAME = re.compile(
    rf"(?i:(.*[ _.])?id|subj(ect)?|({_SUBJECT_NOUN}){_IDENTIFIER_SUFFIX})|.*[a-z]I[Dd]"
)
_TIME_NAME = re.compile(r"(?i:time|frame|step)([ _.(\[A-Z].*)?")
_DATE_NAME = re.compile(r"(?i)(.*(?<!to)[ _.])?(?P<keyword>date|datetime|timestamp)([ _.].*)?")
_CHANNEL_NAME = re.compile(
    r"(?i)(?:x|nm|w[a-z]*|mz)?[ _.]?0*(?P<wavelength>[-+]?\d[-+.,e\d]*) ?(nm|cm-1|ppm)?"
)


def find_index_columns(table: RawTable, assigned_columns: set[int]) -> dict[int, ExclusionKind]:
    """Return the kind of each index column that is not in `assigned_columns`, by column index."""
    values = table.values
    if not isinstance(values, np.ndarray):
        return {}
    columns = table.numeric_columns.tolist()
    first_named_column = next((column for column in columns if table.names[column]), 0)
    # `kinds` and `candidates` hold indices into `values`.
    kinds = {}
    candidates = []
    for index, column in enumerate(columns):
        if column in assigned_columns:
            continue
        name = table.names[column]
        if column < first_named_column or _INDEX_NAME.fullmatch(name):
            kinds[index] = ExclusionKind.ROW_INDEX
        elif name and (kind := _classify_by_name(name, values[:, index])):
            kinds[index] = kind
        else:
            candidates.append(index)
    if len(values) >= MIN_PATTERN_ROWS:
        with np.errstate(all="ignore"):
            kinds |= _classify_by_values(table, candidates)
    return {columns[index]: kind for index, kind in kinds.items()}


def find_non_spectral_columns(table: RawTable, assigned_columns: set[int]) -> list[int]:
    """Return the remaining columns of a table whose columns are mostly named by wavelength."""
    columns = sorted(set(table.numeric_columns.tolist()) - assigned_columns)
    matches = [_CHANNEL_NAME.fullmatch(table.names[column]) for column in columns]
    wavelengths = {match["wavelength"] for match in matches if match}
    are_column_numbers = {"0", "1", "2"} & wavelengths
    other_columns = [column for column, match in zip(columns, matches, strict=True) if not match]
    if len(wavelengths) < max(MIN_CHANNELS, len(other_columns)) or are_column_numbers:
        return []
    return other_columns


def _classify_by_name(name: str, column: NativeArray) -> ExclusionKind | None:
    """Return the kind that `name` suggests, if the values are consistent with it."""
    if IDENTIFIER_NAME.fullmatch(name) and _is_integer(_select_finite(column)):
        return ExclusionKind.IDENTIFIERS
    if re.fullmatch(f"(?i){_SUBJECT_NOUN}", name):
        levels, counts = np.unique(_select_finite(column), return_counts=True)
        is_flag = np.isin(levels, (0, 1)).all()
        if is_flag or not _is_integer(levels):
            return None
        # "mouse" may also count mice, but counts are not all equally frequent.
        return ExclusionKind.AMBIGUOUS if np.ptp(counts) else ExclusionKind.IDENTIFIERS
    if _TIME_NAME.fullmatch(name):
        times = _select_finite(column)
        is_time_axis = _has_constant_step(times) and (np.diff(times) > 0).all()
        return ExclusionKind.CONSTANT_STEP if is_time_axis else None
    match = _DATE_NAME.fullmatch(name)
    if match and (match["keyword"] == name or (_select_finite(column) >= MIN_CODE_VALUE).all()):
        return ExclusionKind.DATES
    return None


def _classify_by_values(table: RawTable, candidates: list[int]) -> dict[int, ExclusionKind]:
    """Classify the `candidates`, which are indices into `table.values`, by their values alone."""
    # The leading rows rule out nearly all measurements: an index has no ties there, and is either
    # an integer or monotonic.
    head = table.values[:MIN_PATTERN_ROWS, candidates].astype(float)
    has_ties = (np.diff(np.sort(head, axis=0), axis=0) == 0).any(axis=0)
    steps = np.diff(head, axis=0)
    is_unordered = (steps > 0).any(axis=0) & (steps < 0).any(axis=0)
    is_measurement = has_ties | (is_unordered & (head % 1 > 0).any(axis=0))
    suspects = [
        index
        for index in np.compress(~is_measurement, candidates).tolist()
        if _has_index_pattern(_select_finite(table.values[:, index]), index == candidates[0])
    ]
    # A table has one time axis, so several fractional sequences are the coordinates of a line.
    fractional = {i for i in suspects if not _is_integer(_select_finite(table.values[:, i]))}
    if len(fractional) > 1:
        suspects = [index for index in suspects if index not in fractional]
    # If most columns have such a pattern, they are the data, such as ranks or a grid.
    if not suspects or is_majority(np.isin(candidates, suspects)):
        return {}

    # A wide table is compared by evenly spaced columns, and a long one by evenly spaced rows.
    references = np.setdiff1d(candidates, suspects)
    references = references[:: 1 + len(references) // MAX_SAMPLE_ROWS]
    rows = np.arange(1, len(table.values), 1 + len(table.values) // MAX_SAMPLE_ROWS)
    sample = table.values[np.ix_(rows, references)].astype(float)
    variances = _compute_variances(sample)
    if not variances.any():
        return {}
    # Differences between independent rows have twice the variance of the rows.
    step_variances = _compute_variances(sample - table.values[np.ix_(rows - 1, references)])
    is_smooth = bool(step_variances.sum() < variances.sum())

    kinds = {}
    for index in suspects:
        column = _select_finite(table.values[:, index])
        kind = _classify_suspect(
            column,
            is_first=index == candidates[0],
            is_named=bool(table.names[table.numeric_columns[index]]),
            is_dominant=bool(column.std() > DOMINANCE_RATIO * np.sqrt(variances.max())),
            is_table_smooth=is_smooth,
        )
        if kind:
            kinds[index] = kind
    return kinds


def _has_index_pattern(column: FloatArray, is_first: bool) -> bool:
    """Return whether `column` has a constant step, or may hold record numbers."""
    is_code = is_first and _is_integer(column) and is_majority(column >= MIN_CODE_VALUE)
    return len(column) >= MIN_PATTERN_ROWS and (
        _is_row_counter(column)
        or _has_constant_step(column)
        or _lacks_expected_ties(column)
        or (is_code and is_majority(np.diff(np.sort(column)) > 0))
    )


def _classify_suspect(
    column: FloatArray, *, is_first: bool, is_named: bool, is_dominant: bool, is_table_smooth: bool
) -> ExclusionKind | None:
    """Classify a column for which `_has_index_pattern` holds. Returns None for a feature."""
    # The axis of a helix or a mesh: the other columns vary smoothly along it.
    is_coordinate = (
        is_table_smooth
        and not (is_dominant and _is_integer(column))
        and not (is_first and (np.diff(column) > 0).all())
    )
    if _is_row_counter(column):
        return ExclusionKind.AMBIGUOUS if is_coordinate else ExclusionKind.COUNTER
    if _has_constant_step(column):
        return None if is_coordinate else ExclusionKind.AMBIGUOUS
    has_fixed_length = len(f"{column.min():.0f}") == len(f"{column.max():.0f}")
    may_be_record_number = is_dominant and (has_fixed_length or not is_named)
    return ExclusionKind.AMBIGUOUS if may_be_record_number or _lacks_expected_ties(column) else None


def _is_row_counter(column: FloatArray) -> bool:
    """Return whether `column` is 0, 1, 2, ... or 1, 2, 3, ..."""
    return bool(column[0] in (0, 1) and (np.diff(column) == 1).all())


def _has_constant_step(column: FloatArray) -> bool:
    """Return whether most steps are equal and nonzero, over more values than a factor has."""
    if len(column) <= MAX_FACTOR_LEVELS:
        return False
    steps = np.diff(column)
    is_regular = np.abs(steps - np.median(steps)) < STEP_TOLERANCE * np.abs(np.median(steps))
    return is_majority(is_regular) and bool(steps.all()) and len(set(column)) > MAX_FACTOR_LEVELS


def _lacks_expected_ties(column: FloatArray) -> bool:
    """Return whether `column` holds distinct integers that are too dense to be measurements."""
    differences = np.diff(np.sort(column))
    n_pairs = np.count_nonzero(differences == 1)
    return bool(differences.all() and n_pairs >= min(MIN_CONSECUTIVE_PAIRS, len(differences)))


def _compute_variances(values: FloatArray) -> FloatArray:
    """Return the variance of each column's finite values, or 0 if it has none."""
    return np.asarray(np.ma.masked_invalid(values).var(axis=0).filled(0))


def _select_finite(column: NativeArray) -> FloatArray:
    return np.asarray(column[np.isfinite(column)], dtype=float)


def _is_integer(column: NativeArray) -> bool:
    return bool((column == np.floor(column)).all())
