"""The result of every reader: a file's contents, before roles are assigned to its columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa

from lemdim.core.arrays import IndexArray, Matrix
from lemdim.core.column_matching import resolve_column_lists, resolve_index
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import quote_text
from lemdim.io.cell_parsing import (
    MISSING_TEXT,
    ArrowArray,
    NativeArray,
    classify_string_columns,
    detect_decimal_mark,
    is_text,
    parse_booleans,
    parse_numbers,
    strip_cells,
)
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MAX_SAMPLE_CELLS, MIN_SAMPLE_ROWS, get_sample_size

# Empty rows take no space in a sparse file, but memory in a run. A matrix is rejected if it has
# more rows than this count, and more than this many rows per stored value.
MAX_EMPTY_ROWS = 100_000
MAX_ROWS_PER_STORED_VALUE = 10


class RowUnit(StrEnum):
    """The term by which messages locate a row in the file."""

    ROW = "row"
    LINE = "line"
    FILE_COLUMN = "file column"  # In a transposed table.


@dataclass
class RawTable:
    """The contents of a file.

    Attributes
    ----------
    values : dense or sparse matrix of shape (n_rows, len(numeric_columns))
        NaN marks a missing value, and infinity an invalid one.
    names : list of str
        The name of every column, numeric or not. It is empty for an unnamed column.
    get_cells : callable
        Maps a column index to its unparsed cells.
    non_numeric_columns : dict
        Maps the index of each column that is not in `values` to the reason.
    label : int or None
        The label's column index, if the file stores the labels as a separate array.
    notes : list of str
        Sentences for the user on how the file was read.
    is_tabular : bool
        Whether the file is a table, as opposed to an array.
    decimal : str
        The decimal mark.
    missing_text_pattern : str
        The regular expression for a missing value in a text column.
    unit : RowUnit
        What `row_numbers`, `malformed_rows` and `empty_rows` count.
    row_numbers : ndarray of shape (n_rows,) or None
        Each row's location in the file. None means consecutive numbers from 1.
    first_index : int or None
        The first column index of a libsvm file, 0 or 1.
    malformed_rows : list of int
        The locations of the rows that were dropped because they do not fit the table.
    empty_rows : list of int
        The locations of the rows in which every cell is empty. They are not in `values`.
    """

    values: Matrix
    names: list[str]
    get_cells: Callable[[int], ArrowArray]
    non_numeric_columns: dict[int, Exclusion] = field(default_factory=dict)
    label: int | None = None
    notes: list[str] = field(default_factory=list)
    is_tabular: bool = False
    decimal: str = "."
    missing_text_pattern: str = MISSING_TEXT
    unit: RowUnit = RowUnit.ROW
    row_numbers: IndexArray | None = None
    first_index: int | None = None
    malformed_rows: list[int] = field(default_factory=list)
    empty_rows: list[int] = field(default_factory=list)

    @cached_property
    def numeric_columns(self) -> IndexArray:
        """The table's column index for each column of `values`."""
        return np.delete(np.arange(len(self.names)), list(self.non_numeric_columns))

    def find_empty_columns(self) -> list[int]:
        """Return the indices of the numeric columns in which every value is missing."""
        if not isinstance(self.values, np.ndarray):
            return []
        return [
            int(self.numeric_columns[index])
            for index in np.flatnonzero(np.isnan(self.values[0]))
            if np.isnan(self.values[:, index]).all()
        ]

    def append_notes(self, *notes: str) -> "RawTable":
        """Return a copy with additional `notes`."""
        return replace(self, notes=[*self.notes, *notes])

    def append_column(self, name: str, cells: ArrowArray, kind: ExclusionKind) -> "RawTable":
        """Return a copy with an additional column that is not a feature.

        A column of kind `LABELS` becomes the label.
        """
        new_column = len(self.names)
        n_rows = self.values.shape[0]
        if len(cells) != n_rows:
            raise InputError(
                f"{quote_text(name)} has {len(cells):,} values, but the data has {n_rows:,} rows. "
                "lemdim takes one target at a time. If the samples are columns, give --transpose."
            )
        return replace(
            self,
            names=[*self.names, name],
            get_cells=lambda column: cells if column == new_column else self.get_cells(column),
            non_numeric_columns=self.non_numeric_columns | {new_column: Exclusion(kind)},
            label=new_column if kind is ExclusionKind.LABELS else self.label,
        )


def to_native_dense(matrix: Matrix) -> NativeArray:
    """Return `matrix` as a dense array of the same dtype."""
    dense: NativeArray = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return dense


def from_array(array: Matrix, options: ReadOptions) -> RawTable:
    """Build a table from a dense or sparse array.

    The first axis indexes the samples, or the last with `options.transpose`. Others are flattened.
    """
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        contents = f"values of type {array.dtype}" if array.ndim else "a single value"
        raise InputError(f"The array holds {contents}, not rows of real numbers.")
    if hasattr(array, "check_format"):  # Out-of-range indices would crash SciPy's compiled code.
        array.check_format(full_check=True)
    if options.transpose:
        array = np.moveaxis(array, -1, 0) if isinstance(array, np.ndarray) else array.T

    notes = []
    if array.ndim > 2:
        shape_text = " × ".join(map(str, array.shape))
        hint = ""
        if options.pixels:
            array = array.reshape(-1, array.shape[-1])
        else:
            hint = " If it is one image, with bands on the last axis, give --pixels."
        notes.append(f"Flattened an array of {shape_text} into {len(array):,} rows.{hint}")
    values = array.reshape(array.shape[0], np.prod(array.shape[1:], dtype=int))
    if not isinstance(values, np.ndarray):
        if values.shape[0] > max(MAX_EMPTY_ROWS, MAX_ROWS_PER_STORED_VALUE * values.nnz):
            raise InputError(f"Nearly all of the matrix's {values.shape[0]:,} rows are empty.")
        values = values.tocsr()
    native_dtype = np.uint8 if values.dtype == bool else values.dtype.newbyteorder("=")
    values = values.astype(native_dtype, copy=False)
    return RawTable(
        values=values,
        names=[""] * values.shape[1],
        get_cells=lambda column: pa.array(to_native_dense(values[:, [column]])[:, 0]),
        notes=notes,
    )


def from_columns(
    names: list[str],
    columns: list[ArrowArray],
    options: ReadOptions,
    declared_columns: dict[int, Exclusion],
) -> RawTable:
    """Build a table from Arrow columns of primitive or string type.

    `declared_columns` are those that the file's metadata excludes from the features.
    """
    if not columns or not len(columns[0]):
        raise InputError("There are no rows of numbers.")
    # With --transpose, the options that name columns refer to the file's rows.
    column_options = ReadOptions() if options.transpose else options
    n_rows = len(columns[0])
    # The types of the string columns are inferred from their leading rows.
    n_sampled = min(n_rows, get_sample_size(len(columns)))
    string_columns = [index for index, column in enumerate(columns) if is_text(column)]
    sample = strip_cells(_concatenate_columns([columns[i][:n_sampled] for i in string_columns]))
    is_textual, is_boolean = classify_string_columns(sample, n_sampled)

    text_columns = list(compress(string_columns, is_textual))
    exclusions = _describe_non_numeric_columns(columns, text_columns, n_sampled) | declared_columns
    forced_columns = resolve_column_lists(column_options.keep, names, "--keep")
    model_features = set(column_options.features)
    exclusions = {
        index: exclusion
        for index, exclusion in exclusions.items()
        if index not in forced_columns and names[index] not in model_features
    }

    unused_columns = [*exclusions, *resolve_column_lists(column_options.drop, names, "--drop")]
    if column_options.label:
        unused_columns.append(resolve_index(column_options.label, names, "--label"))
    is_feature_cell = np.repeat(~np.isin(string_columns, unused_columns), n_sampled)
    decimal = options.decimal or detect_decimal_mark(sample.filter(is_feature_cell))

    parsed: dict[int, NativeArray] = {
        index: parse_booleans(columns[index])
        for index in compress(string_columns, is_boolean)
        if index not in exclusions
    }
    unparsed = [index for index in string_columns if not (index in exclusions or index in parsed)]
    # Batches amortize the overhead of a call to Arrow over short columns.
    batch_size = 1 + MAX_SAMPLE_CELLS // n_rows
    for start in range(0, len(unparsed), batch_size):
        batch = unparsed[start : start + batch_size]
        cells = _concatenate_columns([columns[index] for index in batch])
        numbers = _compress_to_uint8(
            parse_numbers(cells, decimal, allow_thousands=options.decimal is not None)
        )
        parsed.update(zip(batch, numbers.reshape(-1, n_rows), strict=True))

    column_values = [
        parsed[index] if index in parsed else _convert_typed_column(column)
        for index, column in enumerate(columns)
        if index not in exclusions
    ]
    return RawTable(
        values=np.array(column_values).reshape(len(column_values), n_rows).T,
        names=names,
        get_cells=columns.__getitem__,
        non_numeric_columns=exclusions,
        is_tabular=True,
        decimal=decimal,
    )


def _describe_non_numeric_columns(
    columns: list[ArrowArray], text_columns: list[int], n_sampled: int
) -> dict[int, Exclusion]:
    """Return the exclusions of the date columns and of `text_columns`, by column index."""
    exclusions = {
        index: Exclusion(ExclusionKind.DATES)
        for index, column in enumerate(columns)
        if pa.types.is_temporal(column.type)
    }
    for index in text_columns:
        example = next(filter(None, strip_cells(columns[index][:n_sampled]).to_pylist()), "")
        exclusions[index] = Exclusion(ExclusionKind.TEXT, f"such as {quote_text(example)}")
    return exclusions


def _concatenate_columns(columns: list[ArrowArray]) -> ArrowArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())


def _convert_typed_column(cells: ArrowArray) -> NativeArray:
    """Convert a numeric or boolean Arrow column to NumPy."""
    if pa.types.is_temporal(cells.type):
        raise InputError("A column of dates cannot be a feature. Convert it to numbers first.")
    if cells.type == pa.bool_():
        cells = cells.cast(pa.uint8())
    return _compress_to_uint8(np.asarray(cells))


def _compress_to_uint8(numbers: NativeArray) -> NativeArray:
    """Cast to uint8 if that is lossless, so pixels and small counts use 1/8 of the memory."""
    for subset in (numbers[:MIN_SAMPLE_ROWS], numbers):  # The first test rules out most columns.
        if not np.array_equal(subset, subset.clip(0, 255).round()):
            return numbers
    return numbers.astype(np.uint8)
