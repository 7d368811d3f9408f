"""Separate data rows from comments, footers and malformed rows, and build a table of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from lemdim.core.arrays import IndexArray
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_count, format_ranges
from lemdim.io.cell_parsing import ArrowArray, ArrowTable
from lemdim.io.header_detection import HeaderLayout
from lemdim.io.raw_table import RawTable, RowUnit, from_columns
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import is_majority
from lemdim.io.text_rows import TextRow, has_width, is_comment, is_missing, is_number_like


@dataclass(frozen=True)
class ParsedRows:
    """Data rows that Arrow parsed in bulk, and their ascending line numbers."""

    table: ArrowTable
    lines: IndexArray


@dataclass
class _ClassifiedRows:
    """Rows by line number: the cells of `data`, the defects of `malformed`, and the others."""

    data: dict[int, list[str]] = field(default_factory=dict)
    malformed: dict[int, str] = field(default_factory=dict)
    skipped: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)


def from_rows(
    rows: Iterable[TextRow],
    header: HeaderLayout,
    options: ReadOptions,
    unit: RowUnit,
    parsed_rows: ParsedRows | None = None,
) -> RawTable:
    """Build a table from the data among `rows`, merged in file order with `parsed_rows`.

    Raises `InputError` for a malformed row, unless `options.drop_incomplete` is set.
    """
    last_parsed_line = int(parsed_rows.lines.max(initial=0)) if parsed_rows else 0
    classified = _classify_rows(rows, header, options, last_parsed_line)
    lines, columns = _merge_rows(classified.data, parsed_rows)
    table = from_columns(header.names, columns, options, header.declared_columns)

    if classified.malformed and not options.drop_incomplete:
        line = min(classified.malformed)
        raise InputError(
            f"{unit.capitalize()} {line} {classified.malformed[line]}. "
            "--drop-incomplete excludes such rows."
        )
    notes = []
    if is_majority([bool(is_number_like(name)) for name in header.names if name]):
        notes.append(f"Read {unit} {header.line} as column names (see --no-header).")
    if classified.skipped:
        skipped_lines = format_ranges(unit, sorted(classified.skipped))
        notes.append(f"Skipped {skipped_lines}: titles, units or comments.")
    return replace(
        table,
        notes=notes,
        unit=unit,
        row_numbers=lines,
        malformed_rows=sorted(classified.malformed),
        empty_rows=_find_empty_rows(classified, header, int(lines[-1])),
    )


def _classify_rows(
    rows: Iterable[TextRow], header: HeaderLayout, options: ReadOptions, last_parsed_line: int
) -> _ClassifiedRows:
    """Classify each row other than blank lines and the column names."""
    width = len(header.names)
    classified = _ClassifiedRows()
    text_rows = []
    for row in rows:
        cells = row.cells
        if row.line == header.line or (len(cells) < width and not any(cells)):
            continue
        has_table_width = has_width(cells, width)
        # Titles and footers that are padded to the table's width have an empty second cell.
        is_filled = has_table_width and all(cells[1:2])
        if not any(cells):
            classified.empty.append(row.line)
        elif row.line < header.first_data_line or is_comment(cells, options, width):
            classified.skipped.append(row.line)
        elif not is_filled and not any(map(is_number_like, cells)):
            text_rows.append(row)
        elif has_table_width:
            classified.data[row.line] = cells[:width]
        else:
            classified.malformed[row.line] = (
                f"has {format_count(len(cells), 'cell')}, but the table has {width:,} columns"
            )

    last_data_line = max([last_parsed_line, *classified.data])
    is_numeric_column = [
        any(map(is_number_like, column)) for column in zip(*header.example_rows, strict=True)
    ]
    for row in text_rows:
        cells = row.cells[:width]
        are_numbers_missing = all(map(is_missing, compress(cells, is_numeric_column)))
        # The last row of a triangular matrix has only a name, which is also a column's.
        if row.line > last_data_line and cells[0] not in filter(None, header.names):  # A footer.
            classified.skipped.append(row.line)
        elif has_width(row.cells, width) and are_numbers_missing:
            classified.data[row.line] = cells
        else:
            classified.malformed[row.line] = "has no numbers"
    return classified


def _find_empty_rows(rows: _ClassifiedRows, header: HeaderLayout, last_data_line: int) -> list[int]:
    """Return the empty rows, except those that set off a title, the header or a footer."""
    has_preamble = header.line or any(line < header.first_data_line for line in rows.skipped)
    has_footer = any(line > last_data_line for line in rows.skipped)
    return [
        line
        for line in sorted(rows.empty)
        if not (has_preamble and line < header.first_data_line)
        and not (has_footer and line > last_data_line)
    ]


def _merge_rows(
    cells_by_line: dict[int, list[str]], parsed_rows: ParsedRows | None
) -> tuple[IndexArray, list[ArrowArray]]:
    """Return the line numbers and the columns of both sets of rows, in file order."""
    if parsed_rows and not cells_by_line:
        return parsed_rows.lines, parsed_rows.table.columns
    sorted_lines = sorted(cells_by_line)
    rows = [cells_by_line[line] for line in sorted_lines]
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
    lines = np.array(sorted_lines, dtype=np.intp)
    if parsed_rows is None:
        return lines, columns
    string_table = pa.table(columns, parsed_rows.table.column_names)
    merged_table = pa.concat_tables([string_table, parsed_rows.table.cast(string_table.schema)])
    lines = np.append(lines, parsed_rows.lines)
    return np.sort(lines), merged_table.take(lines.argsort()).columns
