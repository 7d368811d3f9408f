"""Infer the delimiter of a text file from a sample of its lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice

from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import quote_text
from lemdim.io.cell_parsing import DECIMAL_REMEDY, NUMBER
from lemdim.io.sampling import MAX_SAMPLE_ROWS, MIN_SAMPLE_ROWS

WHITESPACE = " "  # As a delimiter, any run of spaces and tabs.
# Sampled lines are truncated to this many bytes.
MAX_SAMPLED_LINE_BYTES = 2000
# A delimiter must yield more cells per line than this, on average.
MIN_CELLS_PER_LINE = 1.5
# Rows are uniform if more than this fraction have the same length.
MIN_UNIFORM_FRACTION = 0.8

_is_number = re.compile(NUMBER, re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class _DelimiterScore:
    """How well a delimiter splits the sample. `n_digits` counts characters in numeric cells."""

    is_uniform: bool
    n_digits: int
    n_text_cells: int

    @property
    def sort_key(self) -> tuple[bool, bool, int]:
        """The criteria in order of priority. Greater is better."""
        return self.n_digits > 0, self.is_uniform, self.n_digits


def detect_delimiter(text: bytes, decimal: str | None) -> str:
    """Return the delimiter that gives uniform rows and the most digits in numeric cells.

    Raises `InputError` if `decimal` is None and a line such as 1,5 may be one number or two.
    """
    lines = _read_leading_lines(text)
    sample = lines[len(lines) // 2 :][:MIN_SAMPLE_ROWS]  # Below any header.

    example = next((line for line in sample if "," in line), None)
    if example and all(map(_is_number, sample)) and ("," not in lines[0] or decimal == ","):
        if decimal is None:
            raise InputError(f"{quote_text(example)} may be one number or two. {DECIMAL_REMEDY}")
        return ";" if decimal == "," else ","

    scores = {}
    for delimiter in ("\t", ";", ",", "|", WHITESPACE):
        score = _score_delimiter(sample, delimiter)
        if score is not None:
            scores[delimiter] = score
    whitespace_score = scores.pop(WHITESPACE, None)
    if not scores:
        return WHITESPACE if whitespace_score else "\t"
    best = max(scores, key=lambda delimiter: scores[delimiter].sort_key)
    if whitespace_score and _is_whitespace_better(whitespace_score, scores[best]):
        return WHITESPACE
    return best


def _read_leading_lines(text: bytes) -> list[str]:
    """Return the first lines that are neither blank nor comments, or else one empty line."""
    lines = (line for line in io.BytesIO(text) if line.strip() and not line.startswith(b"# "))
    return [
        line[:MAX_SAMPLED_LINE_BYTES].decode(errors="replace").strip("\n")
        for line in islice(lines, MAX_SAMPLE_ROWS)
    ] or [""]


def _score_delimiter(lines: list[str], delimiter: str) -> _DelimiterScore | None:
    """Split `lines` at `delimiter` and score the cells. Returns None if there are too few."""
    is_truncated = any(len(line.encode()) >= MAX_SAMPLED_LINE_BYTES for line in lines)
    if delimiter == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    cells = [cell.strip() for cell in chain.from_iterable(rows)]
    if len(cells) <= MIN_CELLS_PER_LINE * len(lines):
        return None
    # The separator of a list within a cell gives rows of many lengths, or leaves tabs in cells.
    n_modal_rows = max(Counter(map(len, rows)).values())
    has_equal_lengths = is_truncated or n_modal_rows > MIN_UNIFORM_FRACTION * len(rows)
    leaves_tabs = sum("\t" in cell for cell in cells) >= len(rows)
    return _DelimiterScore(
        is_uniform=has_equal_lengths and not leaves_tabs,
        n_digits=sum(len(cell) for cell in cells if _is_number(cell)),
        n_text_cells=sum(1 for cell in cells if cell and not _is_number(cell)),
    )


def _is_whitespace_better(whitespace: _DelimiterScore, alternative: _DelimiterScore) -> bool:
    """Return whether whitespace is strictly better, since names and dates contain spaces too."""
    if whitespace.n_digits and not alternative.n_digits:
        return True
    has_less_text = whitespace.n_text_cells < alternative.n_text_cells
    return whitespace.sort_key >= alternative.sort_key and has_less_text
