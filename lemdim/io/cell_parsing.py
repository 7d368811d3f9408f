"""Parse the text of table cells. Every function is vectorized over an Arrow array."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import quote_text

# PyArrow has no type annotations.
ArrowArray: TypeAlias = Any
ArrowTable: TypeAlias = Any
# A NumPy array that retains the file's dtype.
NativeArray: TypeAlias = NDArray[Any]

_STANDARD_FLOAT = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_THOUSANDS_SEPARATOR = "[.,' \u00a0\u202f]"
_BOOLEAN = "true|false"
_INFINITY = "[-+]?inf(inity)?"
NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([ed][-+−]?\d+)?"
GROUPED_NUMBER = rf"[-+]?[1-9]\d{{0,2}}({_THOUSANDS_SEPARATOR}\d{{3}})+([.,]\d+)?"
# A missing value in a text column, where a dash or "none" may be a class.
MISSING_TEXT = r"|\?|na|n/a|nan|<na>|#n/a|#[a-z/0]+[!?]|err:5\d\d"
MISSING_NUMBER = rf"{MISSING_TEXT}|[-–—.]|--+|[-+]nan|null|none"
# Intended as a number, parsable or not: a column of $5, 12% or <0.01 must not be taken for names.
NUMBER_LIKE = rf"[-(<>~$€£ ]*({NUMBER}|{GROUPED_NUMBER})[-)%€ ]*|{_BOOLEAN}|{_INFINITY}"
DECIMAL_REMEDY = 'Give the decimal mark with --decimal "," or --decimal ".".'

# A column is text if it has more than this many text cells per number-like cell.
TEXT_TO_NUMBER_RATIO = 4
# Non-integer labels are continuous if they have more distinct values than this count, and more
# than one per this many rows.
MAX_CLASS_COUNT = 100
MIN_ROWS_PER_CLASS = 10
# Integers below this magnitude are exact in float64.
MAX_EXACT_INTEGER = 2**53


def is_text(cells: ArrowArray) -> bool:
    """Return whether `cells` has the string type."""
    return bool(cells.type == pa.string())


def strip_cells(cells: ArrowArray) -> ArrowArray:
    """Return the cells as strings without surrounding whitespace. Null becomes empty."""
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def match_cells(cells: ArrowArray, pattern: str) -> BoolArray:
    """Return which cells match the whole regular expression `pattern`, ignoring letter case."""
    return np.asarray(pc.match_substring_regex(cells, f"^({pattern})$", ignore_case=True))


def find_blank_cells(cells: ArrowArray) -> BoolArray:
    """Return a writable mask of the cells that are null or only whitespace."""
    return np.array(pc.equal(strip_cells(cells), "") if is_text(cells) else cells.is_null())


def classify_string_columns(cells: ArrowArray, n_rows: int) -> tuple[BoolArray, BoolArray]:
    """Return masks of the mostly textual and the mostly boolean columns.

    `cells` is a concatenation of columns with `n_rows` cells each.
    """

    def count_matches(pattern: str) -> NativeArray:
        return np.asarray(match_cells(cells, pattern).reshape(-1, n_rows).sum(axis=1))

    n_numbers = count_matches(NUMBER_LIKE)
    n_texts = n_rows - n_numbers - count_matches(MISSING_NUMBER)
    is_textual = n_texts > TEXT_TO_NUMBER_RATIO * n_numbers
    is_boolean = 2 * count_matches(_BOOLEAN) > n_numbers
    return is_textual, is_boolean


def detect_decimal_mark(cells: ArrowArray) -> str:
    """Return the majority's decimal mark. Raises `InputError` if commas may separate thousands."""
    comma_cells = cells.filter(match_cells(cells, r"[-+−]?\d*,\d+(e.+)?"))
    if len(comma_cells) <= match_cells(cells, r"[-+−]?\d*\.\d+(e.+)?").sum():
        return "."
    if match_cells(comma_cells, GROUPED_NUMBER).all():
        example = quote_text(comma_cells[0].as_py())
        raise InputError(f"The comma in {example} may mark decimals or thousands. {DECIMAL_REMEDY}")
    return ","


def parse_numbers(
    cells: ArrowArray, decimal: str = ".", *, allow_thousands: bool = False
) -> FloatArray:
    """Return the nearest float64 to each cell: NaN if it is missing, infinity if it is invalid."""
    if allow_thousands:
        cells = _remove_thousands_separators(strip_cells(cells), decimal)
    if decimal == ",":
        # A point may then separate thousands, so it must not be parsed as a decimal mark.
        cells = pc.replace_substring(cells, ".", "?")
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        cells = pc.ascii_lower(strip_cells(cells))
    cells = pc.replace_substring(cells, "−", "-")  # The Unicode minus sign.
    cells = pc.replace_substring(cells, "d", "e")  # Fortran's exponent.
    numbers = pc.if_else(match_cells(cells, _STANDARD_FLOAT), cells, "inf").cast(pa.float64())
    return np.where(match_cells(cells, MISSING_NUMBER), np.nan, numbers)


def _remove_thousands_separators(cells: ArrowArray, decimal: str) -> ArrowArray:
    separator = _THOUSANDS_SEPARATOR.replace(decimal, "")
    is_grouped = match_cells(cells, GROUPED_NUMBER.replace(_THOUSANDS_SEPARATOR, separator))
    return pc.if_else(is_grouped, pc.replace_substring_regex(cells, separator, ""), cells)


def parse_booleans(cells: ArrowArray) -> FloatArray:
    """Return 1 for "true" and 0 for "false". Other cells are parsed by `parse_numbers`."""
    cells = strip_cells(cells)
    return np.where(match_cells(cells, _BOOLEAN), match_cells(cells, "true"), parse_numbers(cells))


def mask_missing_cells(
    cells: ArrowArray, missing_text_pattern: str, known_levels: Sequence[str] = ()
) -> ArrowArray:
    """Return labels or category levels with null for each missing value.

    `missing_text_pattern` defines the missing values of a column that is not all numbers.
    `known_levels` are never missing.
    """
    if not is_text(cells):
        return pc.if_else(pc.is_null(cells, nan_is_null=True), None, cells)
    cells = strip_cells(cells)
    levels = cells.unique()
    is_missing = match_cells(levels, f"{MISSING_NUMBER}|{_INFINITY}")
    present_levels = levels.filter(~is_missing)
    if not match_cells(present_levels, NUMBER).all():
        is_missing = match_cells(levels, missing_text_pattern)
        # Among two-letter codes such as EU or Cl, NA is a valid level.
        if match_cells(present_levels, "(?-i:[A-Z][A-Za-z])").any():
            is_missing = is_missing & ~match_cells(levels, "na")
    is_missing = is_missing & ~np.asarray(pc.is_in(levels, pa.array(known_levels, pa.string())))
    return pc.if_else(pc.is_in(cells, levels.filter(is_missing)), None, cells)


def to_labels(cells: ArrowArray, decimal: str) -> ArrowArray:
    """Convert text labels to numbers, unless that would merge classes such as 1.1 and 1.10."""
    if not is_text(cells):
        return cells
    present_cells = cells.drop_null()
    if not match_cells(present_cells, NUMBER).all():
        return pc.utf8_normalize(cells, "NFC")  # An accented letter has two encodings.
    numbers = parse_numbers(present_cells, decimal)
    n_levels = len(to_levels(present_cells).unique())
    n_values = len(np.unique(numbers))
    is_integer = not np.modf(numbers)[0].any()
    max_classes = max(MAX_CLASS_COUNT, len(cells) / MIN_ROWS_PER_CLASS)
    is_continuous = not is_integer and n_values > max_classes
    if not np.isfinite(numbers).all() or not (is_continuous or n_values == n_levels):
        return cells
    is_exact_integer = is_integer and (np.abs(numbers) < MAX_EXACT_INTEGER).all()
    labels = pa.array(parse_numbers(strip_cells(cells), decimal), from_pandas=True)
    return labels.cast(pa.int64() if is_exact_integer else pa.float64())


def to_levels(cells: ArrowArray) -> ArrowArray:
    """Convert to strings that depend on neither the other cells nor the format: 2.0 is "2"."""
    if cells.type == pa.bool_():
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_duration(cells.type):  # A cast would give a count without its unit.
        cells = pa.array(cells.to_pandas().map(str, na_action="ignore"), from_pandas=True)
    return pc.replace_substring_regex(cells.cast(pa.string()), r"^([-+]?\d+)[.,]0*$", r"\1")
