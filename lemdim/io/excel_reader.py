"""Read one sheet of an Excel workbook."""

import re
import warnings
from dataclasses import replace
from itertools import chain
from typing import IO, TYPE_CHECKING
from zipfile import ZipFile

from lemdim.core.exceptions import InputError
from lemdim.core.limits import check_expansion, check_size
from lemdim.io.header_detection import find_header
from lemdim.io.raw_table import RawTable, RowUnit
from lemdim.io.read_options import ReadOptions, select_member
from lemdim.io.row_classification import from_rows
from lemdim.io.text_rows import TextRow, is_number_like

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# The limit of the .xlsx format.
MAX_EXCEL_ROWS = 1 << 20
# Rows and columns that are searched for a number, to decide whether a sheet has data.
SHEET_PROBE_SIZE = 200


def read_excel(file: IO[bytes], options: ReadOptions) -> RawTable:
    """Read the sheet `options.sheet`, or else the only visible sheet with numbers."""
    import openpyxl

    for member in ZipFile(file).infolist():
        check_expansion(member.compress_size, member.file_size)
    # openpyxl warns about styles and extensions, which do not affect the values.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # The size that a sheet declares is often wrong.
        data_sheets = [name for name, sheet in sheets.items() if _has_data(sheet)]
        name, notes = select_member(
            options.sheet, list(sheets), preferred=data_sheets, noun="sheet"
        )
        rows = _read_rows(sheets[name])
    options = replace(options, has_comments=False)
    header = find_header(rows, options, RowUnit.ROW)
    return from_rows(rows, header, options, RowUnit.ROW).append_notes(*notes)


def _has_data(sheet: "ReadOnlyWorksheet") -> bool:
    """Return whether the sheet is visible and has a number, unlike an empty sheet or notes."""
    rows = sheet.iter_rows(max_row=SHEET_PROBE_SIZE, max_col=SHEET_PROBE_SIZE, values_only=True)
    cells = chain.from_iterable(rows)
    return sheet.sheet_state == "visible" and any(is_number_like(str(cell)) for cell in cells)


def _read_rows(sheet: "ReadOnlyWorksheet") -> list[TextRow]:
    """Return the rows up to the last non-empty one as text, padded to equal length."""
    cells_by_row = {}
    width = 0
    for row_number, row in enumerate(sheet.values, start=1):
        if row_number > MAX_EXCEL_ROWS:
            raise InputError(f"The sheet has more than Excel's {MAX_EXCEL_ROWS:,} rows.")
        if any(cell is not None for cell in row):
            # str() writes a float with enough digits for an exact round trip.
            cells_by_row[row_number] = ["" if cell is None else str(cell).strip() for cell in row]
            width = max(width, len(row))
            check_size((row_number, width))
    for cells in cells_by_row.values():
        cells += [""] * (width - len(cells))
    _fill_merged_cells(sheet, cells_by_row)
    empty_cells = [""] * width
    return [
        TextRow(row_number, cells_by_row.get(row_number, empty_cells))
        for row_number in range(1, max(cells_by_row, default=0) + 1)
    ]


def _fill_merged_cells(sheet: "ReadOnlyWorksheet", cells_by_row: dict[int, list[str]]) -> None:
    """Copy the value of each merged cell to all its rows, and a group name to its columns."""
    from openpyxl.utils import range_boundaries

    # In read-only mode, merged ranges are available only from the XML.
    with sheet._get_source() as source:
        merged_ranges = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', source.read())
    for merged_range in merged_ranges:
        left, top, right, bottom = range_boundaries(merged_range.decode())
        if top not in cells_by_row:
            continue
        cells = cells_by_row[top]
        column = slice(left - 1, left)  # Selects nothing if the range is beyond the last column.
        # A merged cell that is alone in its row is a title, and one beside numbers is a remark.
        if any(cells[: left - 1] + cells[right:]) and not any(map(is_number_like, cells)):
            cells[left - 1 : right] = cells[column] * len(cells[left - 1 : right])
        for row_number in range(top + 1, min(bottom, MAX_EXCEL_ROWS) + 1):
            if row_number in cells_by_row:
                cells_by_row[row_number][column] = cells[column]
