"""Locate the column names and the first data row of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress, takewhile

import numpy as np
import pyarrow as pa

from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_list
from lemdim.io.cell_parsing import parse_numbers
from lemdim.io.exclusions import Exclusion, ExclusionKind
from lemdim.io.raw_table import RowUnit
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MIN_SAMPLE_ROWS, get_sample_size, is_majority
from lemdim.io.text_rows import (
    TextRow,
    get_trimmed_length,
    has_width,
    is_comment,
    is_missing,
    is_number_like,
    is_triangular,
)

# The search for rows with numbers ends after this many rows of any kind.
MAX_PREAMBLE_ROWS = 20_000
# An axis is a header row of monotonic numbers, such as wavelengths. Its minimum length in cells,
# unless it consists of integers:
MIN_AXIS_LENGTH = 3
# This many numbers are monotonic by chance with a probability of 2 / 8! = 0.00005.
LONG_AXIS_LENGTH = 8
# Data rows that are needed to decide that a row is unlike them.
MIN_REFERENCE_ROWS = 10
# Further axes below the first would mask it, so this many rows are ignored in the comparison.
MAX_SECONDARY_AXES = 2
# Orange and DeepLabCut write these below the name of a column that is not a measurement.
_NON_FEATURE_FLAGS = {"class", "meta", "ignore", "discrete", "string", "likelihood"}
# A row with one of these is data with missing values, and not a row of units.
_MISSING_MARKERS = {"na", "nan", "null", "?", "#n/a"}


@dataclass(frozen=True)
class HeaderLayout:
    """The column names of a file, and where its data starts.

    Attributes
    ----------
    names : list of str
        One name per column. It is empty for an unnamed column.
    line : int or None
        The line number of the names, or None if no row holds them.
    first_data_line : int
        The line number at which the data starts.
    example_rows : list of list of str
        Data rows of the most common length, including any trailing empty cells.
    declared_columns : dict
        The columns that the header excludes from the features, by index.
    """

    names: list[str]
    line: int | None
    first_data_line: int
    example_rows: list[list[str]]
    declared_columns: dict[int, Exclusion] = field(default_factory=dict)


@dataclass(frozen=True)
class _SampledRow:
    """A non-empty row, with masks of shape (len(cells),) for its number-like and text cells."""

    line: int
    cells: list[str]
    is_number: BoolArray
    is_text: BoolArray
    is_comment: bool

    @property
    def may_be_data(self) -> bool:
        """Whether the row has a number and is not a comment."""
        return bool(self.is_number.any()) and not self.is_comment


@dataclass(frozen=True)
class _TableProfile:
    """The structure of a table, inferred from its leading rows.

    Attributes
    ----------
    rows : list
        All sampled rows.
    numeric_rows : list
        Those that may be data.
    later_rows : list
        The second half of `numeric_rows`, which is assumed to be below the header.
    typical_rows : list
        The `later_rows` with `row_length` cells.
    row_length : int
        The most common number of cells in a row.
    width : int
        The number of columns, without trailing empty ones.
    is_numeric_column : ndarray of shape (row_length,)
        Whether a column has at least half as many numbers as the column with the most.
    """

    rows: list[_SampledRow]
    numeric_rows: list[_SampledRow]
    later_rows: list[_SampledRow]
    typical_rows: list[_SampledRow]
    row_length: int
    width: int
    is_numeric_column: BoolArray

    @property
    def example_rows(self) -> list[list[str]]:
        """The cells of the first typical rows."""
        return [row.cells for row in self.typical_rows[:MIN_SAMPLE_ROWS]]

    def is_numeric_majority(self, cell_mask: BoolArray) -> bool:
        """Return whether `cell_mask` is true in more than half of the numeric columns."""
        padded_mask = np.pad(cell_mask, (0, self.row_length))[: self.row_length]
        return is_majority(padded_mask[self.is_numeric_column])


def find_header(rows: Iterable[TextRow], options: ReadOptions, unit: RowUnit) -> HeaderLayout:
    """Distinguish titles, column names and units from data, by comparison with later rows.

    Only the leading `rows` are consumed. Raises `InputError` if there is no data, or if the first
    row is ambiguous and `options.header` is None.
    """
    sampled_rows = _sample_rows(rows, options)
    if not sampled_rows:
        raise InputError("The file is empty.")
    if not any(row.may_be_data for row in sampled_rows):
        if options.categories and len(sampled_rows) > 1:
            return _find_categorical_header(sampled_rows, options)
        raise InputError("There are no rows of numbers.")

    profile = _build_profile(sampled_rows)
    first_valid_line = _find_first_valid_line(profile)
    if options.header is not False:
        name_rows = _find_name_rows(profile, first_valid_line)
        if name_rows:
            return _select_text_header(name_rows, profile, options)
    return _find_numeric_header(profile, first_valid_line, options, unit)


def _sample_rows(rows: Iterable[TextRow], options: ReadOptions) -> list[_SampledRow]:
    """Classify the cells of the leading non-empty rows."""
    sampled_rows = []
    n_data_rows = 0
    for row in rows:
        if not any(row.cells):
            continue
        is_number = [bool(is_number_like(cell)) for cell in row.cells]
        is_text = [
            not (is_numeric or is_missing(cell))
            for cell, is_numeric in zip(row.cells, is_number, strict=True)
        ]
        sampled_row = _SampledRow(
            line=row.line,
            cells=row.cells,
            is_number=np.array(is_number),
            is_text=np.array(is_text),
            is_comment=is_comment(row.cells, options),
        )
        sampled_rows.append(sampled_row)
        n_data_rows += sampled_row.may_be_data
        if n_data_rows >= get_sample_size(len(row.cells)) or len(sampled_rows) > MAX_PREAMBLE_ROWS:
            break
    return sampled_rows


def _find_categorical_header(rows: list[_SampledRow], options: ReadOptions) -> HeaderLayout:
    """Find the header of a table without numbers: levels recur in a column, and names do not."""
    first_row, *remaining_rows = rows
    has_header = options.header
    if has_header is None:
        has_header = not any(
            name == cell
            for row in remaining_rows
            for name, cell in zip(first_row.cells, row.cells, strict=False)
        )
    return HeaderLayout(
        names=first_row.cells if has_header else [""] * len(first_row.cells),
        line=first_row.line if has_header else None,
        first_data_line=first_row.line + 1 if has_header else first_row.line,
        example_rows=[first_row.cells],
    )


def _build_profile(rows: list[_SampledRow]) -> _TableProfile:
    numeric_rows = [row for row in rows if row.may_be_data]
    later_rows = numeric_rows[len(numeric_rows) // 2 :]
    [(row_length, _)] = Counter(len(row.cells) for row in later_rows).most_common(1)
    typical_rows = [row for row in later_rows if len(row.cells) == row_length]
    number_fractions = np.mean([row.is_number for row in typical_rows], axis=0)
    lengths = [
        get_trimmed_length(row.cells) for row in numeric_rows if len(row.cells) == row_length
    ]
    # The sampled rows of a triangular matrix may not reach its last column.
    width = row_length if is_triangular(lengths) else max(lengths)
    return _TableProfile(
        rows=rows,
        numeric_rows=numeric_rows,
        later_rows=later_rows,
        typical_rows=typical_rows,
        row_length=row_length,
        width=width,
        is_numeric_column=number_fractions >= number_fractions.max() / 2,
    )


def _find_first_valid_line(profile: _TableProfile) -> int:
    """Return the line of the first full-width row with numbers in most numeric columns."""
    for row in profile.numeric_rows:
        if len(row.cells) >= profile.width and profile.is_numeric_majority(row.is_number):
            return row.line
    return profile.typical_rows[0].line


def _find_name_rows(profile: _TableProfile, end_line: int) -> list[_SampledRow]:
    """Return the mostly textual rows above `end_line` that name most numeric columns.

    Their `cells` are replaced by one name per column.
    """
    rows = takewhile(lambda row: row.line < end_line, profile.rows)
    return [
        replace(row, cells=names)
        for row in rows
        if row.is_text.sum() > row.is_number.sum()
        and (names := _extract_names(row, profile))
        and profile.is_numeric_majority(np.array([not is_missing(name) for name in names]))
    ]


def _select_text_header(
    rows: list[_SampledRow], profile: _TableProfile, options: ReadOptions
) -> HeaderLayout:
    """Select the row with the most distinct names, or join several rows if its names repeat."""
    # Group names above the column names, and units below them, repeat or have empty cells.
    best = max(rows, key=lambda row: (not row.is_comment, len({"", *row.cells})))
    names = [name for name in best.cells if name]
    levels = [row for row in rows if len(set(row.cells[1:])) > 1 and not row.is_comment]
    is_multilevel = len(levels) > 1
    if len(set(names)) == len(names) or not is_multilevel:
        return _build_layout(best.line, [best.cells], profile, options, is_multilevel=is_multilevel)
    level_names = [list(accumulate(level.cells, _continue_group)) for level in levels]
    return _build_layout(levels[-1].line, level_names, profile, options, is_multilevel=True)


def _continue_group(group_name: str, name: str) -> str:
    """Return `name`, or if it is empty the `group_name` of the preceding column."""
    return name or group_name


def _find_numeric_header(
    profile: _TableProfile, first_valid_line: int, options: ReadOptions, unit: RowUnit
) -> HeaderLayout:
    """Decide whether the first row of a table without textual names is a header or data."""
    first_row, *remaining_rows = _list_table_rows(profile, first_valid_line)
    remaining_rows = [row for row in remaining_rows if len(row.cells) == profile.row_length]
    names = _extract_names(first_row, profile)

    has_header = options.header
    first_cells = set(first_row.cells)
    if has_header is None and is_majority([name in first_cells for name in options.features]):
        has_header = True
    elif has_header is None and names and remaining_rows:
        n_ignored = MAX_SECONDARY_AXES if len(remaining_rows) > MIN_SAMPLE_ROWS else 0
        has_header = _is_numeric_header(names, remaining_rows[n_ignored:], options.distances)
        if has_header is None:
            raise InputError(
                f"{unit.capitalize()} {first_row.line} ({format_list(names)}) "
                "may be column names or data. Specify which with --header or --no-header."
            )

    empty_names = [""] * profile.width
    if has_header:
        return _build_layout(first_row.line, [names or empty_names], profile, options)
    return HeaderLayout(
        names=empty_names,
        line=None,
        first_data_line=first_row.line,
        example_rows=profile.example_rows,
    )


def _list_table_rows(profile: _TableProfile, first_valid_line: int) -> list[_SampledRow]:
    """Return the sampled rows of the table, including invalid data above the first valid row."""
    leading_rows = [
        row
        for row in profile.rows
        if row.line < first_valid_line and not (row.is_comment or _is_title(row, profile.width))
    ]
    has_row_names = not profile.is_numeric_column[0]
    if leading_rows and has_row_names and leading_rows[0].cells[1:] == [str(profile.width - 1)]:
        del leading_rows[0]  # A word2vec file starts with its row count and dimension.
    return leading_rows + [row for row in profile.numeric_rows if row.line >= first_valid_line]


def _is_title(row: _SampledRow, width: int) -> bool:
    """Return whether the row has text and does not span the table's `width`."""
    is_filled = row.is_number.any() or all(row.cells[:width])
    return bool(row.is_text.any()) and not (has_width(row.cells, width) and is_filled)


def _build_layout(
    line: int,
    name_levels: list[list[str]],
    profile: _TableProfile,
    options: ReadOptions,
    *,
    is_multilevel: bool = False,
) -> HeaderLayout:
    """Join the `name_levels` that end at `line`, and skip the subheaders below them."""
    rows_below = [row for row in profile.rows if row.line > line]
    subheaders = list(takewhile(lambda row: _is_subheader(row, profile, options), rows_below))
    # Below several levels, pandas writes a row that is empty except for the index name.
    if is_multilevel and rows_below and _has_only_row_name(rows_below[0], profile):
        subheaders = rows_below[:1]
    declared_columns = {
        index: Exclusion(ExclusionKind.DECLARED, f'as "{cell}"')
        for cells in name_levels[1:] + [row.cells for row in subheaders]
        for index, cell in enumerate(cells[: profile.width])
        if cell in _NON_FEATURE_FLAGS
    }
    last_line = subheaders[-1].line if subheaders else line
    if is_multilevel and all(row.line != last_line + 1 for row in rows_below):
        last_line += 1
    return HeaderLayout(
        names=[" ".join(filter(None, parts)) for parts in zip(*name_levels, strict=False)],
        line=line,
        first_data_line=last_line + 1,
        example_rows=profile.example_rows,
        declared_columns=declared_columns,
    )


def _has_only_row_name(row: _SampledRow, profile: _TableProfile) -> bool:
    """Return whether a row of the table's width has neither a flag nor a cell under a number."""
    has_flag = not _NON_FEATURE_FLAGS.isdisjoint(row.cells)
    has_values = row.is_number.any() or any(compress(row.cells, profile.is_numeric_column))
    return has_width(row.cells, profile.row_length) and not (has_flag or has_values)


def _is_subheader(row: _SampledRow, profile: _TableProfile, options: ReadOptions) -> bool:
    """Return whether a row below the names is a comment, units, flags or a second axis."""
    if options.transpose or row.is_comment:
        return row.is_comment
    if not row.is_number.any():
        has_marker = any(cell.lower() in _MISSING_MARKERS for cell in row.cells)
        return not (has_marker or _has_only_row_name(row, profile))
    reference_rows = [later for later in profile.later_rows if len(later.cells) == len(row.cells)]
    axis, data = _parse_axis_and_data(row.cells, reference_rows)
    if len(axis) < LONG_AXIS_LENGTH or len(data) < MIN_REFERENCE_ROWS or options.distances:
        return False
    is_data_unordered = is_majority(~_is_monotonic(data))
    return bool(_is_monotonic(axis) and is_data_unordered and _is_out_of_range(axis, data))


def _extract_names(row: _SampledRow, profile: _TableProfile) -> list[str] | None:
    """Return the row as one name per column, or None if its length does not allow that."""
    cells = row.cells
    width = profile.width
    if row.is_comment:
        cells = _strip_comment_marker(cells, width)
    elif len(cells) == width - 1 and _has_index_column(profile.typical_rows):
        cells = ["", *cells]  # R omits the name of the index column.
    elif len(cells) == width - 1 == profile.is_numeric_column[:width].sum():
        text_column = int(profile.is_numeric_column.argmin())
        cells = [*cells[:text_column], "", *cells[text_column:]]
    if len(cells) < width or get_trimmed_length(cells) > profile.row_length or cells[0] == "@":
        return None
    return cells[: max(width, get_trimmed_length(cells))]


def _strip_comment_marker(cells: list[str], width: int) -> list[str]:
    """Return the names in a comment: NumPy writes them after "#", and PLUMED after "#! FIELDS"."""
    first_name = cells[0].lstrip("#! ")
    names = [first_name, *cells[1:]] if first_name or len(cells) == width else cells[1:]
    if len(names) > width and re.fullmatch("FIELDS|.*:", names[0]):
        return names[1:]
    return names


def _has_index_column(rows: list[_SampledRow]) -> bool:
    """Return whether the first column consists of distinct strings or integers."""
    is_unique = len({row.cells[0] for row in rows}) == len(rows)
    return is_unique and all(row.is_text[0] or row.cells[0].isdecimal() for row in rows)


def _is_numeric_header(names: list[str], rows: list[_SampledRow], distances: bool) -> bool | None:
    """Return whether a first row of numbers names the columns, or None if that is ambiguous."""
    if not names[0] and len(names) > 1 and _has_index_column(rows):
        return True
    numbers, data = _parse_axis_and_data(names, rows)
    is_number = [bool(is_number_like(name)) for name in names]
    is_integer, *are_rows_integer = (
        all(map(str.isdecimal, compress(cells, is_number)))
        for cells in [names, *(row.cells for row in rows)]
    )
    differs_in_type = is_integer and not any(are_rows_integer)
    is_long = len(numbers) >= LONG_AXIS_LENGTH

    # Column numbers: 0, 1, 2, ... or 1, 2, 3, ...
    if is_integer and len(numbers) > 1 and numbers[0] <= 1 and (np.diff(numbers) == 1).all():
        if is_long or differs_in_type:
            return True
        if numbers[0] == 0:
            return None
    if names == ["0"] and differs_in_type:
        return None
    if len(data) < MIN_REFERENCE_ROWS:
        return False
    if not _is_monotonic(numbers):
        is_identifier_row = is_integer and len(set(numbers)) == len(numbers)
        if is_identifier_row and _is_corner_cell(names[0], rows):
            return True if differs_in_type else None
        return False
    # A row of distances can be monotonic by nature.
    return not distances and _is_axis(numbers, data, is_integer, differs_in_type)


def _is_corner_cell(cell: str, rows: list[_SampledRow]) -> bool:
    """Return whether `cell`, such as "Probe", is unlike the row names, which share one pattern."""
    patterns = {re.sub(r"\d+", "0", row.cells[0]) for row in rows}
    is_distinct = re.sub(r"\d+", "0", cell) not in patterns
    return len(patterns) == 1 and is_distinct and not is_number_like(cell)


def _is_axis(
    axis: FloatArray, data: FloatArray, is_integer: bool, differs_in_type: bool
) -> bool | None:
    """Return whether monotonic numbers above `data` are an axis, or None if that is ambiguous."""
    if len(axis) < MIN_AXIS_LENGTH:
        return None if is_integer and len(axis) > 1 and _is_out_of_range(axis, data) else False
    if _is_monotonic(data).all():  # Sorted or cumulative values.
        return False
    is_long = len(axis) >= LONG_AXIS_LENGTH
    if _is_out_of_range(axis, data):
        steps = np.diff(axis)
        return True if is_long or np.allclose(steps, steps[0], atol=0) else None
    differs_in_order = is_long and not _is_monotonic(data).any()
    return None if (differs_in_type or differs_in_order) and axis[0] != 0 else False


def _parse_axis_and_data(
    cells: list[str], rows: list[_SampledRow]
) -> tuple[FloatArray, FloatArray]:
    """Return the n numbers in `cells`, and those columns of `rows` with shape (len(rows), n).

    A cell of `rows` that is not a number becomes NaN.
    """
    table = [cells, *(row.cells[: len(cells)] for row in rows)]
    numbers = parse_numbers(pa.array([cell.replace(",", ".") for row in table for cell in row]))
    numbers = np.where(np.isinf(numbers), np.nan, numbers).reshape(len(table), -1)
    numbers = numbers[:, ~np.isnan(numbers[0])]
    return numbers[0], numbers[1:]


def _is_out_of_range(axis: FloatArray, data: FloatArray) -> bool:
    """Return whether most of `axis` is outside its column's range by more than that range."""
    minimum = np.fmin.reduce(data)
    maximum = np.fmax.reduce(data)
    is_outside = np.maximum(axis - maximum, minimum - axis) > maximum - minimum
    return is_majority(is_outside)


def _is_monotonic(rows: FloatArray) -> BoolArray:
    """Return whether the values are strictly monotonic along the last axis, ignoring NaN steps."""
    steps = np.diff(rows)
    return np.asarray(~(steps <= 0).any(axis=-1) | ~(steps >= 0).any(axis=-1))
