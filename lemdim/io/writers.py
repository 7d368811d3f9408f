"""Write an embedding or reconstructed features, with one row per row of the input table."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike

from lemdim.core.arrays import FloatArray
from lemdim.core.exceptions import InputError
from lemdim.io.cell_parsing import NUMBER, ArrowArray, NativeArray, match_cells
from lemdim.io.input_table import InputTable
from lemdim.io.raw_table import RowUnit

ExtraColumns: TypeAlias = Mapping[str, ArrayLike | None]

_ROW_NUMBER_NAMES = {
    RowUnit.ROW: "input_row",
    RowUnit.LINE: "input_line",
    RowUnit.FILE_COLUMN: "input_column",
}


def write_embedding(
    path: Path, embedding: FloatArray, table: InputTable, extra: ExtraColumns | None = None
) -> None:
    """Write `embedding`, of shape (n_rows, d), as columns dim_1 to dim_d. See `write_rows`."""
    names = [f"dim_{index + 1}" for index in range(embedding.shape[1])]
    write_rows(path, embedding, names, table, extra)


def write_rows(
    path: Path, values: NativeArray, names: list[str], table: InputTable, extra: ExtraColumns | None
) -> None:
    """Write the passthrough columns of `table`, then `values`, then the `extra` columns.

    `values` has shape (n_rows, len(names)). The suffix of `path` selects .npy, .parquet, .tsv or
    else CSV. A .npy file contains only `values`. Each of `table.empty_rows` is an empty row.
    """
    suffix = path.suffix.lower()
    extra = extra or {}
    leading_columns = _get_leading_columns(table, reserved_names={*names, *extra})
    columns = [*leading_columns.values(), *map(pa.array, [*values.T, *extra.values()])]
    column_names = [*leading_columns, *names, *extra]
    if table.empty_rows:
        positions = np.searchsorted(table.row_numbers, table.empty_rows)
        indices = np.insert(np.arange(len(values)), positions, -1)
        columns = [column.take(pa.array(indices, mask=indices < 0)) for column in columns]
        values = np.where(indices[:, None] < 0, np.nan, values[indices])
    if suffix == ".npy" and values.dtype == object:
        raise InputError("A .npy file cannot hold categories. Write .csv or .parquet.")
    with path.open("wb") as file:
        if suffix == ".npy":
            np.save(file, values)
        elif suffix == ".parquet":
            import pyarrow.parquet as pq

            pq.write_table(pa.table(columns, column_names), file)
        else:
            _write_csv(file, columns, column_names, delimiter="\t" if suffix == ".tsv" else ",")


def _get_leading_columns(table: InputTable, reserved_names: set[str]) -> dict[str, ArrowArray]:
    """Return the passthrough columns by unique name, after the row numbers if rows were dropped."""
    columns = {}
    if len(table.dropped_rows):
        columns[_ROW_NUMBER_NAMES[table.unit]] = pa.array(table.row_numbers)
    for column, cells in table.passthrough_columns.items():
        name = table.columns.names[column]
        if not name or name.startswith("__index_level_"):
            name = "label" if column == table.columns.label else "sample"
        while name in columns or name in reserved_names:
            name += "_"
        columns[name] = cells
    return columns


def _write_csv(
    file: IO[bytes], columns: list[ArrowArray], names: list[str], delimiter: str
) -> None:
    escaped_names = _escape_formulas(pa.array(names)).to_pylist()
    table = pa.table([_escape_formulas(column) for column in columns], escaped_names)
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(delimiter=delimiter))


def _escape_formulas(cells: ArrowArray) -> ArrowArray:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if pa.types.is_primitive(cells.type):
        return cells
    cells = cells.cast(pa.string()).fill_null("")
    is_formula = match_cells(cells, r"(?s)\s*[-=+@].+|[\t\r].*") & ~match_cells(cells, NUMBER)
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
