"""Read delimited text and ARFF. The leading rows give the layout, and Arrow parses the rest."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lemdim.core.arrays import BoolArray
from lemdim.core.column_matching import resolve_index
from lemdim.core.exceptions import InputError
from lemdim.core.limits import MAX_LINE_LENGTH, check_count, check_size
from lemdim.io.cell_parsing import ArrowTable, find_blank_cells, is_text, match_cells, strip_cells
from lemdim.io.delimiter_detection import WHITESPACE, detect_delimiter
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.header_detection import HeaderLayout, find_header
from lemdim.io.raw_table import RawTable, RowUnit
from lemdim.io.read_options import ReadOptions
from lemdim.io.row_classification import ParsedRows, from_rows
from lemdim.io.sampling import MIN_SAMPLE_ROWS
from lemdim.io.text_rows import TextRow, is_triangular

# Integers may be codes such as 007 only within this many columns of either end of a row.
N_EDGE_COLUMNS = 20
# Arrow's block size in bytes: its default, or more for a wide table.
MIN_BLOCK_BYTES = 1 << 20
BLOCK_BYTES_PER_COLUMN = 2000

# Excludes 1.234, whose point may separate thousands.
_FRACTIONAL_NUMBER = re.compile(r"(?![-+]?[1-9]\d{0,2}\.\d{3}$)[-+]?\d*\.\d+([eE][-+]?\d+)?")
# In a file of word vectors, a quotation mark is a token or a part of one.
_QUOTE_AS_TOKEN = re.compile(rb'\n"[^" \n]*( [-+.\de]+)+ ?\n')
_ARFF_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_ARFF_ATTRIBUTE = re.compile(
    rf"(?im)^\s*@attribute\s+({_ARFF_STRING}|[^\s{{]+)\s*(\{{|string|date|rel)?"
)
# Syntax that differs from CSV: a string, a missing value, a brace, a comment and tabs.
_ARFF_TOKEN = re.compile(
    rf"(?<![^\s,])(?:(?P<string>{_ARFF_STRING})|\?(?![^\s,%])|(?P<brace>\{{))"
    r"|%.*|(?P<delimiter>(?<=[^\s,]) *\t[ \t]*(?=[^\s,%]))|\t"
)
_ARFF_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Swaps spaces and tabs with two bytes that never occur in UTF-8.
_WHITESPACE_MASK = bytes.maketrans(b" \t\xfe\xff", b"\xfe\xff \t")


@dataclass(frozen=True)
class _Dialect:
    """The CSV syntax. `quote` is empty if quotation marks are ordinary characters."""

    delimiter: str
    quote: str


def read_delimited(text: bytes, options: ReadOptions) -> RawTable:
    """Read delimited UTF-8 `text` in which every line ends with a line feed."""
    delimiter = options.delimiter or detect_delimiter(text, options.decimal)
    has_quoting = b'"' in text and not (delimiter == WHITESPACE and _QUOTE_AS_TOKEN.search(text))
    dialect = _Dialect(delimiter=delimiter, quote='"' if has_quoting else "")
    # If row names such as "# 3" are quoted, they are not comments.
    options = replace(options, has_comments=not (has_quoting and b'\n"#' in text))
    text = _remove_padding(text, dialect)
    leading_rows = islice(_iter_rows(text, dialect), 1, MIN_SAMPLE_ROWS)  # Below any header.
    if is_triangular([len(row.cells) for row in leading_rows]):
        raise InputError(
            "The rows form a triangular matrix. Save the full square matrix, or pad each row with "
            "empty cells, and give --metric precomputed."
        )
    header = find_header(_iter_rows(text, dialect), options, RowUnit.LINE)
    return _read_body(text, header, dialect, options)


def read_arff(text: bytes, options: ReadOptions) -> RawTable:
    """Read dense ARFF by translating its data section to CSV."""
    preamble, *data_sections = re.split(r"(?im)^[ \t]*@data\b.*", text.decode(), maxsplit=1)
    body = "".join(data_sections)
    if any(character in body for character in "'\"%?{\t"):
        body = _ARFF_TOKEN.sub(_translate_arff_token, body)

    names = []
    declared_columns = {}
    for index, (name, non_numeric_type) in enumerate(_ARFF_ATTRIBUTE.findall(preamble)):
        names.append(_decode_arff_string(name) if name[0] in "'\"" else name)
        if non_numeric_type:
            declared_columns[index] = Exclusion(ExclusionKind.DECLARED, "as non-numeric")
    n_preamble_lines = preamble.count("\n")
    header = HeaderLayout(
        names=names,
        line=None,
        first_data_line=n_preamble_lines + 2,  # After the @data line.
        example_rows=[["" if index in declared_columns else "0.0" for index in range(len(names))]],
        declared_columns=declared_columns,
    )
    dialect = _Dialect(delimiter=",", quote='"')
    # Blank lines replace the preamble, which preserves the line numbers.
    text = _remove_padding(b"\n" * n_preamble_lines + body.encode(), dialect)
    table = _read_body(text, header, dialect, replace(options, has_comments=False))
    return replace(table, missing_text_pattern="")


def _translate_arff_token(token: re.Match[str]) -> str:
    """Return the CSV equivalent of a match of `_ARFF_TOKEN`."""
    if token["brace"]:
        raise InputError("lemdim does not read ARFF's sparse rows or instance weights, in braces.")
    if token["string"]:
        escaped = _decode_arff_string(token["string"]).replace('"', '""')
        return f'"{escaped}"'
    return "," if token["delimiter"] else ""


def _decode_arff_string(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ARFF_ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _remove_padding(text: bytes, dialect: _Dialect) -> bytes:
    """Remove the spaces that Arrow would parse as cells, or that would hide a quoted cell."""
    is_whitespace_delimited = dialect.delimiter == WHITESPACE
    # Searching for one byte first is much faster than searching for the pairs.
    if dialect.quote and (
        is_whitespace_delimited
        or (b" " in text and any(pair in text for pair in (b' "', b'" ', b"# ")))
    ):
        text = _mask_quoted_cells(text, dialect.delimiter)
    if is_whitespace_delimited:
        codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
        is_redundant = np.append(False, (codes[1:] == ord(" ")) & (codes[:-1] <= ord(" ")))
        text = codes[~is_redundant].tobytes().replace(b" \n", b"\n").lstrip(b" ")
    return text.replace(b"\xfe", b" ").replace(b"\xff", b"\t")


def _mask_quoted_cells(text: bytes, delimiter: str) -> bytes:
    """Mask the whitespace within quoted cells, and remove the spaces around them.

    Quotation marks in comments are removed, so that they cannot open a quoted cell.
    """
    if delimiter == WHITESPACE:
        boundary = rb"\s"
        padding = b""
    else:
        boundary = re.escape(delimiter).encode() + b"\n"
        padding = b" *"
    cell_start = rb"(?<![^%b])%b" % (boundary, padding)
    cell_end = rb"%b(?![^%b])" % (padding, boundary)
    pattern = rb'(?m)^# .*".*|%b(?P<cell>"(?:[^"]++|"")*+")%b' % (cell_start, cell_end)

    def mask_match(match: re.Match[bytes]) -> bytes:
        cell = match["cell"]
        return cell.translate(_WHITESPACE_MASK) if cell else match[0].replace(b'"', b"")

    return re.sub(pattern, mask_match, text)


def _iter_rows(text: bytes, dialect: _Dialect, first_line: int = 1) -> Iterator[TextRow]:
    """Parse rows in Python, which is slow: for the leading rows and those that Arrow rejects."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    lines = enumerate(map(bytes.decode, io.BytesIO(text)), first_line)
    for line_number, line in lines:
        check_count(len(line), MAX_LINE_LENGTH, "characters in a line")
        check_size((1, line.count(dialect.delimiter)))
        if dialect.quote and dialect.quote in line and not line.startswith("# "):
            # A quoted cell may span lines, which the reader consumes from the same iterator.
            remaining_lines = chain([line], (next_line for _, next_line in lines))
            try:
                cells = next(csv.reader(remaining_lines, delimiter=dialect.delimiter, strict=True))
            except csv.Error:
                raise InputError(
                    f"Line {line_number} has a quotation mark that does not enclose a whole cell."
                ) from None
        else:
            cells = line.split(dialect.delimiter)
        yield TextRow(line_number, [cell.strip() for cell in cells])


def _read_body(
    text: bytes, header: HeaderLayout, dialect: _Dialect, options: ReadOptions
) -> RawTable:
    """Parse the data below `header` with Arrow, and pass irregular rows on for classification."""
    first_line = header.first_data_line
    width = len(header.names)
    offset = sum(map(len, islice(io.BytesIO(text), first_line - 1)))
    n_lines = text.count(b"\n", offset)
    check_size((n_lines, width))
    irregular_rows = list(takewhile(lambda row: row.line < first_line, _iter_rows(text, dialect)))
    if not n_lines:
        raise InputError("There are no rows of numbers.")
    table, rejected_rows = _parse_body(pa.py_buffer(text)[offset:], header, dialect, options)

    lines = first_line + np.arange(n_lines)
    if table.num_rows + len(rejected_rows) != n_lines:  # A multiline cell, or an unclosed quote.
        lines = np.array([row.line for row in _iter_rows(text[offset:], dialect, first_line)])
    for row_index, row_text in rejected_rows.items():
        irregular_rows += _iter_rows(row_text.encode(), dialect, int(lines[row_index]))
    lines = np.delete(lines, list(rejected_rows))

    is_irregular = _find_irregular_rows(table, width, text)
    if is_irregular.any():
        columns = [strip_cells(column).to_pylist() for column in table.filter(is_irregular)]
        line_ends = np.flatnonzero(np.frombuffer(b"\n" + text, np.uint8) == ord("\n"))
        is_blank_line = np.diff(line_ends) == 1
        for line, *cells in zip(lines[is_irregular].tolist(), *columns, strict=True):
            # Arrow pads a blank line to the table's width, like a row of empty cells.
            if any(cells) or not is_blank_line[line - 1]:
                irregular_rows.append(TextRow(line, cells))
        lines = lines[~is_irregular]
        table = table.filter(~is_irregular)
    parsed_rows = ParsedRows(table=table.select(range(width)), lines=lines)
    return from_rows(irregular_rows, header, options, RowUnit.LINE, parsed_rows)


def _find_irregular_rows(table: ArrowTable, width: int, text: bytes) -> BoolArray:
    """Mark rows of the right length that may be blank, comments or footers, or exceed `width`."""
    is_irregular = find_blank_cells(table[min(1, width - 1)])
    if is_irregular.any():
        for column in table.columns:
            if not is_text(column):
                is_irregular &= find_blank_cells(column)
    if is_text(table[0]) and (b"#" in text or b"@" in text):
        is_irregular |= match_cells(table[0], r"(?s)\s*(#.*|@)")
    for extra_column in table.columns[width:]:
        is_irregular |= ~find_blank_cells(extra_column)
    return is_irregular


def _find_float_columns(header: HeaderLayout, options: ReadOptions) -> list[int]:
    """Return the columns that are clearly measurements, whose text need not be preserved."""
    has_commas = any("," in "".join(row) for row in header.example_rows)
    if options.transpose or options.decimal or has_commas:
        return []
    label = resolve_index(options.label, header.names, "--label") if options.label else None
    inner_columns = range(N_EDGE_COLUMNS, len(header.names) - N_EDGE_COLUMNS)

    def is_measurement(column: int, cell: str) -> bool:
        is_inner_integer = column in inner_columns and cell.isdecimal()
        return is_inner_integer or bool(_FRACTIONAL_NUMBER.fullmatch(cell))

    return [
        column
        for column, cells in enumerate(zip(*header.example_rows, strict=True))
        if column != label and any(is_measurement(column, cell) for cell in cells)
    ]


def _parse_body(
    body: pa.Buffer, header: HeaderLayout, dialect: _Dialect, options: ReadOptions
) -> tuple[ArrowTable, dict[int, str]]:
    """Call `_parse_csv` with float64 measurement columns, and fall back to strings."""
    string_types = {str(column): "string" for column in range(len(header.example_rows[0]))}
    float_types = {str(column): "double" for column in _find_float_columns(header, options)}
    block_size = max(MIN_BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * len(header.names))
    block_size = min(block_size, MAX_LINE_LENGTH)
    try:
        return _parse_csv(body, string_types | float_types, block_size, dialect)
    except pa.ArrowInvalid:
        # Text among the numbers, which is reported later, or a cell longer than a block.
        return _parse_csv(body, string_types, MAX_LINE_LENGTH, dialect)


def _parse_csv(
    body: pa.Buffer, column_types: dict[str, str], block_size: int, dialect: _Dialect
) -> tuple[ArrowTable, dict[int, str]]:
    """Return a table of the rows with one cell per column, and the other rows' text by index."""
    rejected_rows = {}

    def reject_row(row: pyarrow.csv.InvalidRow) -> str:
        rejected_rows[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # With threads, Arrow does not report the number of an invalid row.
        read_options=pyarrow.csv.ReadOptions(
            column_names=list(column_types), use_threads=False, block_size=block_size
        ),
        parse_options=pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            newlines_in_values=bool(dialect.quote),
            ignore_empty_lines=False,
            invalid_row_handler=reject_row,
        ),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=column_types, null_values=[""], check_utf8=False
        ),
    )
    return table, rejected_rows
