"""Read a file with the reader that its suffix or its first lines indicate."""

import gzip
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from lemdim.core.exceptions import InputError
from lemdim.core.limits import EXPANSION_FLOOR, check_expansion
from lemdim.core.text_formatting import quote_text
from lemdim.io import array_readers
from lemdim.io.delimited_readers import read_arff, read_delimited
from lemdim.io.excel_reader import read_excel
from lemdim.io.input_table import InputTable, build_input_table
from lemdim.io.parquet_reader import read_parquet
from lemdim.io.raw_table import RawTable
from lemdim.io.read_options import FORMATS, STANDARD_INPUT, ReadOptions
from lemdim.io.transposition import get_transpose_hints, transpose_table


@dataclass(frozen=True)
class _TextFormat:
    """A text format, recognized by its `suffix` or by a `signature` that matches its start."""

    suffix: str
    signature: bytes
    reader: Callable[[bytes, ReadOptions], RawTable]


_TEXT_FORMATS = (
    _TextFormat(".mtx", rb"(?i)%%MatrixMarket", array_readers.read_matrix_market),
    _TextFormat(".arff", rb"(?i)(\s|%.*\n)*+@relation", read_arff),
    _TextFormat(
        ".libsvm",
        rb"(#.*\n|[-+.\deE]* *\n)*+[-+.,\deE]*([ \t]+\w+:[^\s:,;]+)+[ \t]*(#.*)?\n",
        array_readers.read_libsvm,
    ),
)
_BINARY_READERS: dict[str, Callable[[IO[bytes], ReadOptions], RawTable]] = {
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".npy": array_readers.read_npy,
    ".npz": array_readers.read_npz,
    ".mat": array_readers.read_mat,
    ".h5ad": array_readers.read_anndata,
}
# Any unknown suffix is read as text, so these would be misparsed or reported as encoding errors.
_UNSUPPORTED_SUFFIXES = """
    .7z .arrow .avro .bin .biom .bz2 .cif .db .doc .docx .dta .fasta .fastq .fcs .feather .fits
    .geojson .gml .graphml .gro .h5 .hdf .hdf5 .htm .html .ipynb .joblib .jpeg .jpg .json .jsonl
    .loom .nc .ndjson .nii .numbers .obj .ods .off .orc .pcd .pdb .pdf .pickle .pkl .ply .png .pt
    .pth .rar .rda .rdata .rds .safetensors .sas7bdat .sav .sdf .sqlite .stl .tar .tgz .tif .tiff
    .toml .vcf .vtk .wav .xls .xlsb .xml .xpt .xz .yaml .yml .zarr .zip .zst
"""
_MARKUP_SIGNATURE = re.compile(rb'(?i)\s*(?:(?P<json>\{\s*"|\[\s*[\[{])|<\?xml|<!doctype|<html)')


def read_table(source: str, options: ReadOptions) -> InputTable:
    """Read a file, a directory of Parquet files, or standard input if `source` is "-".

    Raises `InputError` if the source is unreadable, invalid or ambiguous.
    """
    is_compressed = source.lower().endswith(".gz")
    suffix = Path(source.lower().removesuffix(".gz")).suffix
    if suffix in _UNSUPPORTED_SUFFIXES.split() or (is_compressed and suffix == ".h5ad"):
        full_suffix = f"{suffix}.gz" if is_compressed else suffix
        raise InputError(f"lemdim does not read {full_suffix} files. Save the data as {FORMATS}.")
    try:
        table = _read_source(source, suffix, options, is_compressed=is_compressed)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The libraries raise many exception types for a corrupt file.
        default_cause = f"damaged, or not a {suffix or 'text'} file ({error})"
        cause = getattr(error, "strerror", None) or default_cause
        raise InputError(f"Cannot read {source}: {cause}.") from error
    if not options.transpose:
        table.notes += get_transpose_hints(table)
    elif table.is_tabular:  # An array is transposed by its reader.
        table, options = transpose_table(table, options)
    return build_input_table(table, options)


def _read_source(
    source: str, suffix: str, options: ReadOptions, *, is_compressed: bool
) -> RawTable:
    if source == STANDARD_INPUT:
        if sys.stdin is None:
            raise InputError("Standard input is closed. Name a file, or pipe one in.")
        return _read_stream(sys.stdin.buffer, suffix, options)
    path = Path(source)
    if path.is_dir():
        return read_parquet(path, options)
    with path.open("rb") as file:
        return _read_stream(_open_gzip(file) if is_compressed else file, suffix, options)


def _open_gzip(file: IO[bytes]) -> IO[bytes]:
    """Return the decompressed stream, after checking the compression ratio of its start."""
    stream = gzip.GzipFile(fileobj=file)
    n_decompressed_bytes = stream.seek(EXPANSION_FLOOR)
    check_expansion(file.tell(), n_decompressed_bytes)
    stream.seek(0)
    return cast(IO[bytes], stream)


def _read_stream(file: IO[bytes], suffix: str, options: ReadOptions) -> RawTable:
    """Dispatch on `suffix` and on the start of the text. The default is delimited text."""
    if suffix in _BINARY_READERS:
        return _BINARY_READERS[suffix](file, options)
    text = _read_text(file, options.encoding)
    markup = _MARKUP_SIGNATURE.match(text)
    if markup:
        format_name = "JSON" if markup["json"] else "XML or HTML"
        raise InputError(f"lemdim does not read {format_name}. Save the data as {FORMATS}.")
    for text_format in _TEXT_FORMATS:
        if suffix == text_format.suffix or re.match(text_format.signature, text):
            return text_format.reader(text, options)
    return read_delimited(text, options)


def _read_text(file: IO[bytes], encoding: str) -> bytes:
    """Return the file as UTF-8 without a byte-order mark, and with a line feed after every line."""
    text = file.read()
    try:
        if encoding != "utf-8" or not text.isascii():
            text = text.decode(encoding).replace("\ufeff", "").encode()
        if b"\0" in text:
            raise UnicodeError
    except LookupError:
        raise InputError(f"--encoding {quote_text(encoding)} is not a known one.") from None
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding} text. If it is text, name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"
