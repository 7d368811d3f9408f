"""Transpose a table whose samples are columns, and detect when to suggest that."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lemdim.core.column_matching import match_name, split_column_lists
from lemdim.core.text_formatting import format_list, format_ranges, quote_text
from lemdim.io.cell_parsing import ArrowArray, strip_cells
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.index_detection import find_index_columns
from lemdim.io.raw_table import RawTable, RowUnit
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MAX_SAMPLE_ROWS, is_majority

# These patterns only trigger a hint, so a false positive loses no data.
_SAMPLE_NAME = re.compile(
    r"(?i)(sample|subject|patient|donor|cell|gsm|[sed]rr)[-_. ]?\d.*|tcga.*|.*[acgt]{12}.*"
)
# Matches the first two column names. Those of a GCT file are Name and Description.
_FEATURE_HEADER = re.compile(
    r"(?i)(gene|probe|feature|protein|transcript|otu|id_ref)s?(id)?[-_. ].*|name description"
)


def get_transpose_hints(table: RawTable) -> list[str]:
    """Return a note that suggests --transpose if the column names look like those of samples."""
    names = [table.names[column] for column in table.numeric_columns[:MAX_SAMPLE_ROWS]]
    is_sample = [bool(_SAMPLE_NAME.fullmatch(name)) for name in names]
    if is_majority(is_sample):
        observation = f"The columns have names such as {quote_text(names[is_sample.index(True)])}"
    elif 0 in table.non_numeric_columns and _FEATURE_HEADER.fullmatch(" ".join(table.names[:2])):
        observation = f"The rows are named under {quote_text(table.names[0])}"
    else:
        return []
    return [f"{observation}. If the columns are the samples, give --transpose."]


def transpose_table(table: RawTable, options: ReadOptions) -> tuple[RawTable, ReadOptions]:
    """Return the transposed table, and the options that still apply to it.

    The first column that is not a sample supplies the new names, and the old names become the
    first column. Names in `options.drop` that match columns of the file are consumed here.
    """
    empty_columns = set(table.find_empty_columns())
    # An ambiguous column before the samples holds gene numbers or wavelengths.
    annotation_columns = set(table.non_numeric_columns) | {
        column
        for column, kind in find_index_columns(table, set()).items()
        if kind is not ExclusionKind.AMBIGUOUS or column == table.numeric_columns[0]
    }
    annotation_columns -= empty_columns
    dropped_columns = set()
    unmatched_names = []
    for name in split_column_lists(options.drop, table.names):
        matches = match_name(name, table.names)
        dropped_columns.update(matches)
        if not matches:
            unmatched_names.append(name)
    unused_columns = sorted(annotation_columns | dropped_columns)
    is_sample = ~np.isin(table.numeric_columns, [*unused_columns, *empty_columns])
    sample_columns = table.numeric_columns[is_sample].tolist()

    names = [""] * len(table.values)
    if annotation_columns:
        names = strip_cells(table.get_cells(min(annotation_columns))).to_pylist()
    sample_names = [table.names[column] for column in sample_columns]
    n_name_columns = 1 if any(sample_names) else 0

    def get_cells(column: int) -> ArrowArray:
        if column < n_name_columns:
            return pa.array(sample_names)
        row = column - n_name_columns
        cells = (table.get_cells(sample)[row].as_py() for sample in sample_columns)
        return pa.array(["" if cell is None else str(cell) for cell in cells])

    values = table.values[:, is_sample].T
    is_text = np.isinf(values).any(axis=0) & ~np.isfinite(values).any(axis=0)
    text_columns = (np.flatnonzero(is_text) + n_name_columns).tolist()
    exclusions = dict.fromkeys(text_columns, Exclusion(ExclusionKind.TEXT))
    if n_name_columns:
        names.insert(0, "")
        exclusions[0] = Exclusion(ExclusionKind.SAMPLE_NAMES)
    transposed = RawTable(
        values=values[:, ~is_text],
        names=names,
        get_cells=get_cells,
        non_numeric_columns=exclusions,
        notes=table.notes + _describe_transposition(table, unused_columns),
        decimal=table.decimal,
        unit=RowUnit.FILE_COLUMN,
        row_numbers=np.array(sample_columns) + 1,
        empty_rows=sorted(
            column + 1 for column in empty_columns - dropped_columns if table.names[column]
        ),
    )
    return transposed, replace(options, drop=unmatched_names)


def _describe_transposition(table: RawTable, unused_columns: list[int]) -> list[str]:
    """Return notes on the columns and rows of the file that the transposed table omits."""
    unused_names = [
        quote_text(table.names[column]) if table.names[column] else f"column {column + 1}"
        for column in unused_columns
    ]
    exceptions = f", except {format_list(unused_names)}" if unused_names else ""
    notes = [f"Read the file's columns as rows{exceptions}."]
    if table.malformed_rows:
        notes.append(f"Left out the incomplete {format_ranges(table.unit, table.malformed_rows)}.")
    return notes
