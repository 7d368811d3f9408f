"""Assign each column a role: feature, label, category, subject or excluded."""

from dataclasses import dataclass, field

import numpy as np

from lemdim.core.arrays import IndexArray
from lemdim.core.column_matching import match_columns, resolve_column_lists, resolve_index
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_count, format_list, quote_text
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.index_detection import find_index_columns, find_non_spectral_columns
from lemdim.io.raw_table import RawTable
from lemdim.io.read_options import ReadOptions


@dataclass
class ColumnRoles:
    """The role of each column of a table. Columns are identified by their 0-based index.

    Attributes
    ----------
    names : list of str
        The name of every column. It is empty for an unnamed column.
    features : ndarray of shape (n_features,)
        The numeric features, in the order of the data matrix.
    label : int or None
        The label or target.
    categories : list of int
        The categorical features.
    label_is_array : bool
        Whether the file stores the label as a separate array.
    n_numeric : int
        The number of non-empty numeric columns, whatever their role.
    first_index : int or None
        The first column index of a libsvm file, 0 or 1.
    split_by : int or None
        The column that identifies each row's subject.
    exclusions : dict
        Why each remaining column is not a feature.
    passthrough_columns : list of int
        The columns that are copied to the output file.
    auto_excluded_columns : list of int
        The numeric columns that a heuristic excluded, for which --keep is suggested.
    """

    names: list[str]
    features: IndexArray
    label: int | None
    categories: list[int]
    label_is_array: bool
    n_numeric: int
    first_index: int | None
    split_by: int | None = None
    exclusions: dict[int, Exclusion] = field(default_factory=dict)
    passthrough_columns: list[int] = field(default_factory=list)
    auto_excluded_columns: list[int] = field(default_factory=list)

    def name(self, column: int) -> str:
        """Return the column's name, or a default such as "column 3"."""
        return self.names[column] or f"column {column + 1}"

    def describe_column(self, column: int) -> str:
        """Return the column's position and name, for a message."""
        name = self.names[column]
        if self.label_is_array and column == self.label:
            return quote_text(name)
        return f"column {column + 1} ({quote_text(name)})" if name else f"column {column + 1}"

    def format_column_argument(self, column: int) -> str:
        """Return the column as an option's argument: its position, unless that is also a name."""
        position = str(column + 1)
        return quote_text(self.names[column]) if position in self.names else position


def assign_roles(table: RawTable, options: ReadOptions) -> ColumnRoles:
    """Combine the reader's column types with the options and the detection of index columns.

    Raises `InputError` if options conflict, or if a column's role is ambiguous.
    """
    empty_columns = set(table.find_empty_columns())
    roles = _resolve_named_roles(table, options, n_empty_columns=len(empty_columns))
    named_columns = {
        column for column in (roles.label, roles.split_by, *roles.categories) if column is not None
    }
    dropped_columns = set(resolve_column_lists(options.drop, table.names, "--drop")) - named_columns
    forced_columns = set(resolve_column_lists(options.keep, table.names, "--keep"))
    non_features = dropped_columns | named_columns
    conflicts = forced_columns & (non_features | table.non_numeric_columns.keys())
    conflicts |= {column for column in roles.categories if column == roles.label}
    if conflicts:
        description = roles.describe_column(min(conflicts))
        raise InputError(f"Cannot use {description}: it holds no numbers, or two options name it.")

    if options.features:
        roles.features = _match_model_features(table, roles, options, non_features)
        unused_columns = np.setdiff1d(table.numeric_columns, roles.features).tolist()
        kinds = dict.fromkeys(unused_columns, ExclusionKind.NOT_IN_MODEL)
    else:
        assigned_columns = non_features | forced_columns | empty_columns
        kinds = _detect_non_features(table, roles, options, assigned_columns)
        roles.auto_excluded_columns = sorted(
            column for column, kind in kinds.items() if kind is not ExclusionKind.ROW_INDEX
        )
        unused_columns = [*kinds, *non_features, *empty_columns]
        roles.features = np.setdiff1d(table.numeric_columns, unused_columns, assume_unique=True)
    kinds |= {
        column: ExclusionKind.EMPTY for column in empty_columns if column not in roles.features
    }
    kinds |= dict.fromkeys(dropped_columns, ExclusionKind.DROPPED)

    exclusions = table.non_numeric_columns | {
        column: Exclusion(kind) for column, kind in kinds.items()
    }
    roles.exclusions = {
        column: exclusions[column] for column in sorted(exclusions.keys() - named_columns)
    }
    roles.passthrough_columns = sorted(
        (exclusions.keys() - dropped_columns - empty_columns) | named_columns
    )
    return roles


def _resolve_named_roles(
    table: RawTable, options: ReadOptions, n_empty_columns: int
) -> ColumnRoles:
    """Resolve --label, --categories and --split-by. All numeric columns are still features."""
    label = table.label
    if label is None and options.label is not None:
        label = resolve_index(options.label, table.names, "--label")
    categories = resolve_column_lists(options.categories, table.names, "--categories")
    split_by = None
    if options.split_by is not None and options.split_by != "none":
        split_by = resolve_index(options.split_by, table.names, "--split-by")
    return ColumnRoles(
        names=table.names,
        features=table.numeric_columns,
        label=label,
        categories=sorted(set(categories)),
        label_is_array=table.label is not None,
        n_numeric=len(table.numeric_columns) - n_empty_columns,
        first_index=table.first_index,
        split_by=split_by,
    )


def _detect_non_features(
    table: RawTable, roles: ColumnRoles, options: ReadOptions, assigned_columns: set[int]
) -> dict[int, ExclusionKind]:
    """Run the heuristics on the unassigned columns. Raises `InputError` if one is ambiguous."""
    kinds = {}
    # A distance matrix can have an index column only if it has more columns than rows.
    is_wide = len(table.numeric_columns) - len(assigned_columns) > table.values.shape[0]
    if is_wide or not options.distances:
        kinds = find_index_columns(table, assigned_columns)
    ambiguous_columns = [column for column in kinds if kinds[column] is ExclusionKind.AMBIGUOUS]
    _reject_ambiguous_columns(roles, ambiguous_columns, "an index, such as a time or an identifier")
    if table.is_tabular and not options.distances:
        other_columns = find_non_spectral_columns(table, assigned_columns | kinds.keys())
        _reject_ambiguous_columns(roles, other_columns, "metadata or a --label of the spectra")
    return kinds


def _reject_ambiguous_columns(roles: ColumnRoles, columns: list[int], alternative: str) -> None:
    """Raise `InputError` for any `columns`, which are either features or the `alternative`."""
    if columns:
        descriptions = format_list(map(roles.describe_column, sorted(columns)))
        argument = ",".join(map(roles.format_column_argument, sorted(columns)))
        raise InputError(
            f"{descriptions[0].upper()}{descriptions[1:]} may be a feature or {alternative}. "
            f"Specify which with --keep {argument} or --drop {argument}."
        )


def _match_model_features(
    table: RawTable, roles: ColumnRoles, options: ReadOptions, non_features: set[int]
) -> IndexArray:
    """Return the column of each of `options.features`.

    They are matched by name if both files have names, and otherwise by position. A note is appended
    to `table.notes` if only the training file had names.
    """
    candidates = [column for column in table.numeric_columns.tolist() if column not in non_features]
    by_name = options.by_name and any(table.names[column] for column in candidates)
    names = [roles.name(column) if by_name else f"column {column + 1}" for column in candidates]
    matches = match_columns(options.features, names)
    missing_names = [
        quote_text(name)
        for name, index in zip(options.features, matches, strict=True)
        if index is None
    ]
    if by_name and missing_names:
        raise InputError(
            f"The file has no numbers for the stored features {format_list(missing_names)}."
        )
    # An empty column may or may not have been numeric in the training file.
    has_same_layout = options.n_numeric is None or (
        roles.n_numeric <= options.n_numeric <= len(table.numeric_columns)
    )
    if by_name or (not missing_names and has_same_layout):
        columns = [candidates[index] for index in matches if index is not None]
        return np.array(columns, dtype=np.intp)

    if len(candidates) != len(options.features):
        raise InputError(
            f"The model takes {format_count(len(options.features), 'column')}, and the file has "
            f"numbers in {len(candidates):,}. Without names on both sides they are matched in "
            "order, so exclude any others with --drop."
        )
    if options.by_name:
        table.notes.append("The file names no columns, so they were taken in the stored order.")
    return np.array(candidates, dtype=np.intp)
