"""Detect a final row of totals or means."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from lemdim.core.text_formatting import quote_text
from lemdim.io.raw_table import RawTable
from lemdim.io.sampling import MIN_PATTERN_ROWS, is_majority

# The relative tolerance within which a row without a name equals the column sums.
EXACT_SUM_TOLERANCE = 1e-4
# A named summary may be rounded: by this fraction of the sum, or of the standard deviation.
ROUNDING_TOLERANCE = 0.05

_SUMMARY_NAME = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


def drop_summary_row(table: RawTable) -> RawTable:
    """Drop a last row that equals the column sums, or is named as a summary and is close to one."""
    row_numbers = table.row_numbers
    if row_numbers is None or len(row_numbers) < MIN_PATTERN_ROWS:
        return table
    last_row = table.values[-1]
    data = table.values[:-1]
    is_finite = np.isfinite(last_row)
    if not is_finite.any():
        return table
    with np.errstate(all="ignore"):
        sums = data.sum(axis=0, dtype=float, where=np.isfinite(data))
        equals_sums = np.isclose(last_row, sums, rtol=EXACT_SUM_TOLERANCE, atol=0)[is_finite].all()

    location = f"{table.unit} {row_numbers[-1]}"
    if not (equals_sums and np.count_nonzero(last_row[is_finite]) > 1):
        text_columns = [*table.non_numeric_columns, *table.numeric_columns[~is_finite]]
        name = _find_summary_name(table, text_columns)
        if name is None:
            return table
        finite_data = np.ma.masked_invalid(data)
        mean_errors = np.abs(last_row - finite_data.mean(axis=0))
        is_mean = (mean_errors <= ROUNDING_TOLERANCE * finite_data.std(axis=0)).filled(False)
        is_sum = np.isclose(last_row, sums, rtol=ROUNDING_TOLERANCE)
        if not is_majority((is_sum | is_mean)[is_finite]):
            return table.append_notes(
                f"Used {location} as data: {quote_text(name)} holds neither sums nor means."
            )
    return replace(
        table,
        values=data,
        get_cells=lambda column: table.get_cells(column)[:-1],
        row_numbers=row_numbers[:-1],
    ).append_notes(f"Skipped {location}, which summarizes the rows above it.")


def _find_summary_name(table: RawTable, columns: list[int]) -> str | None:
    """Return a cell such as "Total" that occurs in one of `columns` only in the last row."""
    for cells in map(table.get_cells, columns):
        name = str(cells[-1])
        if (
            _SUMMARY_NAME.fullmatch(name.strip())
            and pc.index(cells, name).as_py() == len(cells) - 1
        ):
            return name
    return None
