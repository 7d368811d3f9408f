"""Rows of unparsed cells from a text file or a sheet, and predicates on them."""

import re
from dataclasses import dataclass
from itertools import pairwise

from lemdim.io.cell_parsing import MISSING_NUMBER, NUMBER_LIKE
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MIN_PATTERN_ROWS

is_number_like = re.compile(NUMBER_LIKE, re.IGNORECASE).fullmatch
is_missing = re.compile(MISSING_NUMBER, re.IGNORECASE).fullmatch


@dataclass(frozen=True, slots=True)
class TextRow:
    """A row's 1-based `line` number, and its `cells` without surrounding whitespace."""

    line: int
    cells: list[str]


def get_trimmed_length(cells: list[str]) -> int:
    """Return the number of cells, not counting empty ones at the end."""
    return next((length for length in range(len(cells), 0, -1) if cells[length - 1]), 0)


def is_triangular(lengths: list[int]) -> bool:
    """Return whether rows of these `lengths` each gain one cell, or each lose one."""
    steps = {second - first for first, second in pairwise(lengths)}
    return len(lengths) >= MIN_PATTERN_ROWS and steps in ({1}, {-1})


def has_width(cells: list[str], width: int) -> bool:
    """Return whether the row has `width` cells, followed by empty ones at most."""
    return get_trimmed_length(cells) <= width <= len(cells)


def is_comment(cells: list[str], options: ReadOptions, width: int | None = None) -> bool:
    """Return whether the row is a comment.

    A comment starts with "# ", "##", "#!" or Grace's "@", or starts with "#" and has no number.
    "#12" is a row name. So is a marker followed by `width - 1` numbers, as in word vectors.
    """
    first_cell = cells[0]
    if not (first_cell.startswith("#") or first_cell == "@") or is_missing(first_cell):
        return False
    is_named_row = len(cells) == width and len(cells) > 1 and " " not in first_cell
    if is_named_row and all(map(is_number_like, cells[1:])):
        return False
    if options.has_comments and re.match(r"#[#!\s]|.$", first_cell):
        return True
    return not any(map(is_number_like, cells))
