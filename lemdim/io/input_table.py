"""The validated table that every file format is converted to, and its description."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc

from lemdim.core.arrays import BoolArray, IndexArray, Matrix
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import (
    MAX_LIST_ITEMS,
    format_count,
    format_list,
    format_ranges,
    quote_text,
)
from lemdim.io.cell_parsing import (
    GROUPED_NUMBER,
    NUMBER,
    ArrowArray,
    NativeArray,
    is_text,
    mask_missing_cells,
    strip_cells,
    to_labels,
    to_levels,
)
from lemdim.io.column_roles import ColumnRoles, assign_roles
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.index_detection import MAX_FACTOR_LEVELS
from lemdim.io.raw_table import RawTable, RowUnit
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MAX_SAMPLE_ROWS
from lemdim.io.subject_detection import find_subject_column, get_subject_ids
from lemdim.io.summary_rows import drop_summary_row
from lemdim.io.triangular_matrix import mirror_triangular_matrix

# --categories is suggested for a text column with at most this many levels.
MAX_CATEGORY_LEVELS = 30

_LABEL_NAME = re.compile(r"(?i)(class|label|target|group|category|cluster|species|outcome)s?")


@dataclass
class InputTable:
    """The rows and columns of a file that are used.

    Attributes
    ----------
    values : dense or sparse matrix of shape (n_rows, len(columns.features))
        The numeric features, with NaN for a missing value.
    columns : ColumnRoles
        The role of each column of the file.
    passthrough_columns : dict
        The original cells of the columns that are copied to the output, by column index.
    notes : list of str
        Sentences for the user on how the file was read.
    unit : RowUnit
        What `row_numbers`, `dropped_rows` and `empty_rows` count.
    row_numbers : ndarray of shape (n_rows,)
        The location of each row in the file.
    dropped_rows : ndarray
        The locations of the incomplete rows that were dropped.
    empty_rows : list of int
        The locations of the rows without any value, which are empty in the output too.
    labels : ndarray of shape (n_rows,) or None
        The labels, with NaN or None for a missing one.
    categories : dict
        The levels of each categorical feature by its name, as strings or None.
    split_by : ndarray of shape (n_rows,) or None
        Each row's subject, as a string or None.
    """

    values: Matrix
    columns: ColumnRoles
    passthrough_columns: dict[int, ArrowArray]
    notes: list[str]
    unit: RowUnit
    row_numbers: IndexArray
    dropped_rows: IndexArray
    empty_rows: list[int] = field(default_factory=list)
    labels: NativeArray | None = None
    categories: dict[str, NativeArray] = field(default_factory=dict)
    split_by: NativeArray | None = None

    @property
    def has_names(self) -> bool:
        """Whether the file names any numeric feature."""
        return any(self.columns.names[column] for column in self.columns.features)

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of `values`, with defaults such as "column 3"."""
        return [self.columns.name(column) for column in self.columns.features]

    def describe(self, hints: bool = True) -> list[str]:
        """Return sentences on the rows and columns used and excluded, and optionally `hints`."""
        sentences = [*self._describe_used_columns(), *self._describe_exclusions(), *self.notes]
        if hints:
            sentences += [*self._get_label_hints(), *self._get_category_hints()]
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """Return the description for the "input" entry of a JSON result. The keys are released."""
        columns = self.columns
        return {
            "n_rows": self.values.shape[0],
            "n_columns": self.values.shape[1],
            "columns": self.feature_names if self.has_names else None,
            "label": None if columns.label is None else columns.name(columns.label),
            "categories": list(self.categories),
            "split_by": None if columns.split_by is None else columns.name(columns.split_by),
            "columns_left_out": [
                {"name": columns.name(column), "position": column + 1, "reason": exclusion.reason}
                for column, exclusion in columns.exclusions.items()
            ],
            "rows_left_out": self.dropped_rows.tolist(),
        }

    def find_similar_labels(self) -> list[str]:
        """Return two labels that differ only in letter case or a final period, or else none."""
        if self.labels is None or self.labels.dtype != object:
            return []
        first_spellings: dict[str, str] = {}
        for label in map(str, filter(None, dict.fromkeys(self.labels))):
            key = normalize("NFKC", label).casefold().rstrip(".")
            if first_spellings.setdefault(key, label) != label:
                return [first_spellings[key], label]
        return []

    def _describe_used_columns(self) -> list[str]:
        columns = self.columns
        n_rows, n_columns = self.values.shape
        size = f"{format_count(n_rows, 'row')} and {format_count(n_columns, 'column')}"
        names = f": {format_list(self.feature_names)}" if self.has_names else ""
        sentences = [f"Used {size}{names}."]
        if self.categories:
            sentences.append(f"Categories: {format_list(list(self.categories))}.")
        if columns.label is not None:
            sentences.append(f"Labels: {columns.describe_column(columns.label)}.")
            if columns.split_by is not None:
                subjects = columns.describe_column(columns.split_by)
                sentences.append(f"The splits keep rows together by {subjects} (see --split-by).")
        return sentences

    def _describe_exclusions(self) -> list[str]:
        columns = self.columns
        descriptions_by_exclusion = defaultdict(list)
        for column, exclusion in columns.exclusions.items():
            descriptions_by_exclusion[exclusion].append(columns.describe_column(column))
        sentences = [
            f"Left out {format_list(descriptions)}: {exclusion.reason}."
            for exclusion, descriptions in descriptions_by_exclusion.items()
        ]
        if columns.auto_excluded_columns:
            argument = columns.format_column_argument(columns.auto_excluded_columns[0])
            sentences.append(f"To use such a column as a feature, give --keep {argument}.")
        if len(self.dropped_rows):
            row_count = format_count(len(self.dropped_rows), "incomplete row")
            locations = format_ranges(self.unit, self.dropped_rows.tolist())
            sentences.append(f"Left out {row_count}, at {locations}.")
        if self.empty_rows:
            locations = format_ranges(self.unit, self.empty_rows)
            sentences.append(f"No values at {locations}: such rows are empty in the output too.")
        return sentences

    def _get_label_hints(self) -> list[str]:
        """Report labels of similar spelling, or suggest --label for a first or last feature."""
        similar_labels = " and ".join(map(quote_text, self.find_similar_labels()))
        if similar_labels:
            return [f"The labels {similar_labels} count as two classes."]
        is_dense_table = isinstance(self.values, np.ndarray) and self.values.shape[1] > 1
        if self.columns.label is not None or not is_dense_table:
            return []
        sample = self.values[:: 1 + len(self.values) // MAX_SAMPLE_ROWS]
        for edge, adjacent in [(-1, -2), (0, 1)]:
            column = int(self.columns.features[edge])
            name = self.columns.names[column]
            is_discrete = 1 < len(np.unique(sample[:, edge])) <= MAX_FACTOR_LEVELS
            is_adjacent_continuous = len(np.unique(sample[:, adjacent])) > MAX_FACTOR_LEVELS
            if (is_discrete and is_adjacent_continuous) or _LABEL_NAME.fullmatch(name):
                argument = quote_text(name) if name else column + 1
                return [
                    f"Used {self.columns.describe_column(column)} as a feature. "
                    f"If it holds classes, give --label {argument}."
                ]
        return []

    def _get_category_hints(self) -> list[str]:
        """Suggest --categories for the excluded text columns with a small number of levels."""
        max_levels = min(MAX_CATEGORY_LEVELS, len(self.row_numbers) - 1)
        arguments = [
            self.columns.format_column_argument(column)
            for column, exclusion in self.columns.exclusions.items()
            if exclusion.may_be_categorical
            and column != self.columns.split_by
            and 1 < len(self.passthrough_columns[column].unique()) <= max_levels
        ]
        hint = f"To use categorical columns, give --categories {','.join(arguments)}."
        return [hint] if arguments else []


def build_input_table(raw_table: RawTable, options: ReadOptions) -> InputTable:
    """Drop a summary row, assign the column roles, and validate the rows.

    Raises `InputError` for an invalid value. With `options.drop_incomplete`, rows with invalid or
    missing values are dropped instead.
    """
    if raw_table.values.shape[0] == 0:
        raise InputError("There are no rows of numbers.")
    raw_table = drop_summary_row(raw_table)
    raw_table = mirror_triangular_matrix(raw_table, options)
    roles = assign_roles(raw_table, options)
    table = _select_columns(raw_table, roles)
    if options.drop_incomplete:
        table.dropped_rows = np.union1d(table.dropped_rows, raw_table.empty_rows).astype(np.intp)
    else:
        table.empty_rows = raw_table.empty_rows
    if table.values.shape[1] == 0 and not roles.categories:
        raise InputError(" ".join(["No column of numbers is left.", *table.describe()[1:]]))

    row_mask = _validate_values(table, raw_table, options)
    for column in table.passthrough_columns.keys() & {roles.label, *roles.categories}:
        cells = table.passthrough_columns[column]
        cells = mask_missing_cells(cells, raw_table.missing_text_pattern, options.known_levels)
        table.passthrough_columns[column] = cells
        if options.drop_incomplete:
            row_mask &= np.asarray(cells.is_valid())
    if not row_mask.any():
        raise InputError("No row is complete: each lacks a number, its label or a category.")
    if not row_mask.all():
        _filter_rows(table, row_mask, is_distance_matrix=options.distances)

    labels = _convert_labels(table, raw_table.decimal)
    table.categories = {
        roles.name(column): np.array(to_levels(table.passthrough_columns[column]))
        for column in roles.categories
    }
    if options.split_by is None and not options.features:
        roles.split_by = find_subject_column(raw_table, roles, row_mask, labels)
    if roles.split_by is not None:
        table.split_by = np.array(get_subject_ids(raw_table, roles.split_by).filter(row_mask))
    return table


def _select_columns(raw_table: RawTable, roles: ColumnRoles) -> InputTable:
    """Return a table with the features and the passthrough columns of all rows."""
    values = raw_table.values
    if not np.array_equal(roles.features, raw_table.numeric_columns):
        values = values[:, np.searchsorted(raw_table.numeric_columns, roles.features)]
    passthrough_columns = {}
    for column in roles.passthrough_columns:
        cells = raw_table.get_cells(column)
        passthrough_columns[column] = strip_cells(cells) if is_text(cells) else cells
    row_numbers = raw_table.row_numbers
    return InputTable(
        values=values,
        columns=roles,
        passthrough_columns=passthrough_columns,
        notes=raw_table.notes,
        unit=raw_table.unit,
        row_numbers=np.arange(1, values.shape[0] + 1) if row_numbers is None else row_numbers,
        dropped_rows=np.array(raw_table.malformed_rows, dtype=np.intp),
    )


def _validate_values(table: InputTable, raw_table: RawTable, options: ReadOptions) -> BoolArray:
    """Return a mask of the valid rows. Raises `InputError` unless the others may be dropped."""
    # Missing features are imputed later, but missing distances cannot be.
    include_missing = options.drop_incomplete or options.distances
    rows, features = _find_invalid_entries(table.values, include_missing=include_missing)
    row_mask = ~np.isin(np.arange(len(table.row_numbers)), rows)
    if len(rows) and not (options.drop_incomplete and row_mask.any()):
        columns = table.columns.features[features]
        cause = _describe_invalid_cell(table, raw_table, int(rows[0]), int(columns[0]))
        remedies = _list_remedies(table, np.unique(columns).tolist(), options)
        raise InputError(f"{cause} {'; '.join(remedies)}.")
    return row_mask


def _find_invalid_entries(values: Matrix, *, include_missing: bool) -> tuple[IndexArray, ...]:
    """Return the row and column indices of the infinite values, and optionally of the NaNs."""
    is_dense = isinstance(values, np.ndarray)
    stored_values = values if is_dense else values.data
    is_invalid = ~np.isfinite(stored_values) if include_missing else np.isinf(stored_values)
    offsets = np.flatnonzero(is_invalid)
    if is_dense:
        return np.divmod(offsets, values.shape[1])
    return np.searchsorted(values.indptr, offsets, side="right") - 1, values.indices[offsets]


def _describe_invalid_cell(table: InputTable, raw_table: RawTable, row: int, column: int) -> str:
    """Return the location and the text of an invalid cell, and its likely causes."""
    cell = strip_cells(raw_table.get_cells(column)[row : row + 1])[0].as_py()
    cause = f"{quote_text(cell)} is not a finite number." if cell else "the cell is empty."
    if re.fullmatch(f"{GROUPED_NUMBER}|{NUMBER}", cell) and "e" not in cell:
        cause += " If it is one, give the file's decimal mark with --decimal."
    if row == 0 and table.unit is RowUnit.LINE and not any(table.columns.names):
        cause += " If this line names the columns, give --header."
    row_location = f"{table.unit.capitalize()} {table.row_numbers[row]}"
    return f"{row_location}, {table.columns.describe_column(column)}: {cause}"


def _list_remedies(
    table: InputTable, invalid_columns: list[int], options: ReadOptions
) -> list[str]:
    """Return the options that remove the invalid values. The first discards the least data."""
    n_rows = len(table.row_numbers)
    incomplete_rows, _ = _find_invalid_entries(table.values, include_missing=True)
    n_incomplete = len(np.unique(incomplete_rows))
    drop_rows = f"--drop-incomplete excludes such rows ({n_incomplete:,} of {n_rows:,})"
    column_fraction = len(invalid_columns) / len(table.columns.features)
    if column_fraction == 1 or options.features:  # A model needs all its columns.
        return [drop_rows]

    listed_columns = invalid_columns[:MAX_LIST_ITEMS]
    arguments = ",".join(map(table.columns.format_column_argument, listed_columns))
    drop_columns = f"--drop {arguments} excludes {format_count(len(listed_columns), 'column')}"
    if column_fraction <= n_incomplete / n_rows:
        return [drop_columns, drop_rows]
    return [drop_rows, drop_columns]


def _filter_rows(table: InputTable, row_mask: BoolArray, *, is_distance_matrix: bool) -> None:
    """Retain the rows in `row_mask` in place, and the same columns of a square distance matrix."""
    table.dropped_rows = np.union1d(table.dropped_rows, table.row_numbers[~row_mask])
    table.values = table.values[row_mask]
    table.row_numbers = table.row_numbers[row_mask]
    table.passthrough_columns = {
        column: cells.filter(row_mask) for column, cells in table.passthrough_columns.items()
    }
    if is_distance_matrix and table.values.shape[1] == len(row_mask):
        roles = table.columns
        for column in roles.features[~row_mask].tolist():
            roles.exclusions[column] = Exclusion(ExclusionKind.INCOMPLETE_DISTANCES)
        roles.features = roles.features[row_mask]
        table.values = table.values[:, row_mask]


def _convert_labels(table: InputTable, decimal: str) -> ArrowArray | None:
    """Set `table.labels` from the label column, and return them as an Arrow array."""
    column = table.columns.label
    if column is None:
        return None
    cells = table.passthrough_columns[column]
    labels = to_labels(cells, decimal)
    table.labels = np.array(labels)
    # The output file gets numeric labels only if they are formatted exactly as in the input.
    if pc.all(pc.equal(labels.cast(cells.type), cells)).as_py():
        table.passthrough_columns[column] = labels
    return labels
