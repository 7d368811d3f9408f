"""Detect the column that identifies subjects, whose rows must share a cross-validation fold."""

import re

import pyarrow as pa

from lemdim.core.arrays import BoolArray
from lemdim.io.cell_parsing import ArrowArray, mask_missing_cells, to_levels
from lemdim.io.column_roles import ColumnRoles
from lemdim.io.index_detection import IDENTIFIER_NAME, SUBJECT_NAME
from lemdim.io.raw_table import RawTable

# A subject column has at least this many subjects, and this many rows per subject on average.
MIN_SUBJECTS = 4
MIN_ROWS_PER_SUBJECT = 1.5
# Identifiers of times and categories, such as "visit_id", do not identify subjects.
_NON_SUBJECT_NAME = re.compile(
    r"(?i)(.*[-_. ])?(date|day|week|month|quarter|year|time|visit|type|class|category|level|grade"
    r"|stage|dose)[-_. ]?id"
)


def get_subject_ids(table: RawTable, column: int) -> ArrowArray:
    """Return the column as strings, with null for each missing value."""
    return to_levels(mask_missing_cells(table.get_cells(column), table.missing_text_pattern))


def find_subject_column(
    table: RawTable, roles: ColumnRoles, row_mask: BoolArray, labels: ArrowArray | None
) -> int | None:
    """Return the excluded column that identifies subjects with several rows each, if any.

    A name such as "patient" takes precedence, and then the smallest number of subjects.
    `labels` has one entry per row that `row_mask` selects.
    """
    priorities = {}
    for column in roles.exclusions:
        name = roles.names[column]
        has_subject_name = bool(SUBJECT_NAME.fullmatch(name))
        is_identifier = IDENTIFIER_NAME.fullmatch(name) and not _NON_SUBJECT_NAME.fullmatch(name)
        is_count = name.lower().endswith("s") and column not in table.non_numeric_columns
        if is_count or not (has_subject_name or is_identifier):
            continue
        cells = get_subject_ids(table, column).filter(row_mask)
        n_subjects = len(cells.unique().drop_null())
        max_subjects = (len(cells) - cells.null_count) / MIN_ROWS_PER_SUBJECT
        if MIN_SUBJECTS <= n_subjects <= max_subjects and not _is_label_alias(
            cells, labels, has_subject_name
        ):
            priorities[column] = (not has_subject_name, n_subjects, column)
    return min(priorities, key=priorities.__getitem__, default=None)


def _is_label_alias(cells: ArrowArray, labels: ArrowArray | None, has_subject_name: bool) -> bool:
    """Return whether each class has one value, so that holding it out would hold out the class."""
    if labels is None or pa.types.is_floating(labels.type):
        return False
    # Integer labels that differ for each patient are more likely ages than identifiers.
    if has_subject_name and pa.types.is_integer(labels.type):
        return False
    pairs = pa.table([cells, labels], ["value", "label"]).drop_null()
    return len(pairs.group_by(["value", "label"]).aggregate([])) == len(pairs["label"].unique())
