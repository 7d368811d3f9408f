"""Read a Parquet file, or a directory of Parquet files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from lemdim.core.column_matching import match_name
from lemdim.core.exceptions import InputError
from lemdim.core.limits import check_size
from lemdim.core.text_formatting import quote_text
from lemdim.io.cell_parsing import ArrowArray, is_text
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.raw_table import RawTable, from_columns
from lemdim.io.read_options import ReadOptions

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

UUID_BYTES = 16


def read_parquet(source: IO[bytes] | Path, options: ReadOptions) -> RawTable:
    """Read an open file, or the path of a directory as Spark and Dask write it."""
    schema, stored_columns = (
        _open_directory(source) if isinstance(source, Path) else _open_file(source)
    )
    named_columns = [
        named_column
        for name, column in zip(schema.names, stored_columns, strict=False)
        for named_column in _flatten_column(name.strip(), column)
    ]
    names = [name for name, _ in named_columns]
    columns = [column for _, column in named_columns]

    pandas_metadata = schema.pandas_metadata or {}
    period_names = [
        column["name"]
        for column in pandas_metadata.get("columns", [])
        if "period[" in str(column["numpy_type"])
    ]
    # Parquet has no dictionary of numbers, so only the pandas metadata marks those categoricals.
    categorical_names = {field.name for field in schema if pa.types.is_dictionary(field.type)} | {
        column["name"]
        for column in pandas_metadata.get("columns", [])
        if column["pandas_type"] == "categorical"
    }
    declared_columns = {}
    for index, (name, column) in enumerate(named_columns):
        if name in period_names:
            declared_columns[index] = Exclusion(ExclusionKind.DATES)
        elif name in pandas_metadata.get("index_columns", []):
            declared_columns[index] = Exclusion(ExclusionKind.ROW_INDEX)
        elif name in categorical_names:
            declared_columns[index] = Exclusion(ExclusionKind.DECLARED, "as categorical")
        elif not (pa.types.is_primitive(column.type) or is_text(column)):
            _reject_irregular_vectors(name, column, options)
            declared_columns[index] = Exclusion(ExclusionKind.NESTED)
            columns[index] = pa.nulls(len(column))
    return from_columns(names, columns, options, declared_columns)


def _open_directory(directory: Path) -> tuple[pa.Schema, Iterable[ArrowArray]]:
    """Return the schema and the columns of all files in natural order: part 10 follows part 9."""
    import pyarrow.dataset as ds

    partitioning = ds.HivePartitioning.discover(infer_dictionary=True)
    dataset = ds.dataset(directory, format="parquet", partitioning=partitioning)
    fragments = sorted(dataset.get_fragments(), key=lambda part: _get_natural_key(part.path))
    if not fragments:
        raise InputError(f"{directory} is a directory, and holds no Parquet files. Name a file.")
    _check_declared_size([fragment.metadata for fragment in fragments])
    table = ds.FileSystemDataset(fragments, dataset.schema, dataset.format).to_table()
    return table.schema, table.columns


def _get_natural_key(path: str) -> list[tuple[str, int]]:
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", path)]


def _open_file(file: IO[bytes]) -> tuple[pa.Schema, Iterable[ArrowArray]]:
    """Return the schema, and an unbounded iterator that reads one column at a time."""
    import pyarrow.parquet as pq

    parquet_file = pq.ParquetFile(file, pre_buffer=False)
    _check_declared_size([parquet_file.metadata])
    # Reading all columns at once would allocate all their decoding buffers at once.
    return parquet_file.schema_arrow, map(parquet_file.reader.read_column, count())


def _check_declared_size(footers: list["FileMetaData"]) -> None:
    """Check the size limits against the metadata, before any value is read."""
    row_groups = [
        footer.row_group(index) for footer in footers for index in range(footer.num_row_groups)
    ]
    n_rows = sum(group.num_rows for group in row_groups)
    # A list column has many values per row.
    n_values = sum(
        group.column(index).num_values for group in row_groups for index in range(group.num_columns)
    )
    check_size((n_rows, n_values // max(n_rows, 1)))


def _reject_irregular_vectors(name: str, column: ArrowArray, options: ReadOptions) -> None:
    """Raise `InputError` if a nested column has lists of floats and --drop does not name it."""
    type_name = str(column.type)
    is_dropped = match_name(name, ",".join(options.drop).split(","))
    if re.search(r"list<\w+: (double|float)", type_name) and not is_dropped:
        contents = "Spark vectors" if "indices" in type_name else "vectors of unequal lengths"
        raise InputError(f"{quote_text(name)} holds {contents}. Save equal lists, or --drop it.")


def _flatten_column(name: str, column: ArrowArray) -> Iterator[tuple[str, ArrowArray]]:
    """Yield named columns of primitive or string type: one per component of a vector or tensor.

    A column that cannot be converted, such as images or records, is yielded unchanged.
    """
    column_type = column.type
    is_uuid = getattr(column_type, "extension_name", "") == "arrow.uuid"
    if is_uuid or column_type == pa.binary(UUID_BYTES):
        keys = column.cast(pa.binary(UUID_BYTES)).to_pylist()
        yield name, pa.chunked_array([[key and str(UUID(bytes=key)) for key in keys]], pa.string())
        return
    if hasattr(column_type, "storage_type"):
        yield from _flatten_column(name, pa.chunked_array([column.combine_chunks().storage]))
        return
    if hasattr(column_type, "value_field"):
        lengths = pc.list_value_length(column)
        distinct_lengths = set(lengths.unique().to_pylist()) - {0, None}
        if len(distinct_lengths) == 1:
            column = pc.if_else(pc.equal(lengths, 0), None, column)  # An empty list is missing.
            for index in range(distinct_lengths.pop()):
                yield from _flatten_column(f"{name}[{index}]", pc.list_element(column, index))
            return
    if not pa.types.is_primitive(column_type) or column_type == pa.null():
        # Succeeds for text stored as bytes, for dictionaries and for decimals.
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column = column.cast(pa.string())
    yield name, column
