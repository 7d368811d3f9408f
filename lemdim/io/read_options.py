"""The options that control how a file is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lemdim.core.column_matching import resolve_index
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_count, format_list, quote_text

ScaleName: TypeAlias = Literal["auto", "standard", "none"]
STANDARD_INPUT = "-"
FORMATS = (
    "CSV, TSV or other text (also .gz), .xlsx, .parquet, .npy, .npz, .mat, .h5ad, "
    "Matrix Market, libsvm or ARFF"
)


@dataclass(frozen=True)
class ReadOptions:
    """The command-line options for reading a file. None means automatic detection.

    Fields that are not listed here have the meaning of the option with the same name.

    Attributes
    ----------
    split_by : str or None
        The subject column. "none" disables its detection.
    features : sequence of str
        The `feature_names` of a model's training table. Only these are read, in this order.
    known_levels : sequence of str
        A model's category levels. They are not missing values, even if spelled like "n/a".
    by_name : bool
        False if `features` are only positions, because the training file had no column names.
    n_numeric : int or None
        The total number of numeric columns in the training file.
    first_index : int or None
        The training file's first column index, 0 or 1, if it was a libsvm file.
    pixels : bool
        Whether all axes of an array but the last index the samples.
    distances : bool
        Whether the values are precomputed distances.
    has_comments : bool
        False if a row of numbers is data even when it starts with a comment marker.
    """

    label: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categories: Sequence[str] = ()
    split_by: str | None = None
    features: Sequence[str] = ()
    known_levels: Sequence[str] = ()
    by_name: bool = True
    n_numeric: int | None = None
    first_index: int | None = None
    drop_incomplete: bool = False
    transpose: bool = False
    pixels: bool = False
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    array: str | None = None
    distances: bool = False
    has_comments: bool = True


def select_member(
    requested: str | None, names: Sequence[str], *, preferred: Sequence[str], noun: str
) -> tuple[str, list[str]]:
    """Return the name of the sheet or array to read, and a note if the file has several.

    If `requested` is None, there must be exactly one candidate: among `preferred`, or among all
    `names` if none is preferred. `noun` is "sheet" or "array", which is also the option's name.
    """
    if not names:
        raise InputError(f"The file holds no {noun}.")
    candidates = preferred or names
    if requested is not None:
        selected = names[resolve_index(requested, names, f"--{noun}", noun)]
    elif len(candidates) == 1:
        selected = candidates[0]
    else:
        raise InputError(
            f"The file holds {format_count(len(candidates), noun)}: "
            f"{format_list(map(quote_text, candidates))}. Choose one with --{noun}."
        )
    notes = []
    if len(names) > 1:
        all_names = format_list(map(quote_text, names))
        notes.append(f"Read {noun} {quote_text(selected)}, of {all_names}.")
    return selected, notes
