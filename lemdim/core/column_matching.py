"""Look up columns, sheets and arrays by name or position.

One rule applies everywhere: an exact match takes precedence, and otherwise letter case is ignored.
This module imports no numerical library, so that invalid arguments are rejected immediately.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence

from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_list, quote_text

# In characters. A longer integer exceeds every column count, and is not converted.
MAX_POSITION_LENGTH = 9
_POSITION_RANGE = re.compile(r"\s*(\d+)-(\d+)\s*")


def _find_matches(
    requested: Sequence[str], names: Sequence[str], *, ignore_case: bool
) -> list[deque[int]]:
    """Return the matching indices into `names` for each requested name, in linear time.

    Requested names that are equivalent share one queue, so an index can be consumed only once.
    """
    normalize = str.casefold if ignore_case else str
    keys = [normalize(name) for name in requested]
    matches: dict[str, deque[int]] = {key: deque() for key in keys}
    for index, key in enumerate(map(normalize, names)):
        if key in matches:
            matches[key].append(index)
    return [matches[key] for key in keys]


def match_name(name: str, names: Sequence[str]) -> list[int]:
    """Return all indices into `names` that match `name`.

    If there is no exact match, letter case and whitespace around `name` are ignored.
    """
    [indices] = _find_matches([name], names, ignore_case=False)
    if not indices:
        [indices] = _find_matches([name.strip()], names, ignore_case=True)
    return list(indices)


def match_columns(requested: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return a distinct index into `names` for each requested name, or None if there is none.

    Duplicate names are paired in order. If two requested names differ only in letter case, all
    names must match exactly.
    """
    indices: list[int | None] = [None] * len(requested)
    used_indices = set()
    is_case_sensitive = len({name.casefold() for name in requested}) < len(set(requested))
    for ignore_case in (False,) if is_case_sensitive else (False, True):
        matches = _find_matches(requested, names, ignore_case=ignore_case)
        for request_index, candidates in enumerate(matches):
            while candidates and indices[request_index] is None:
                candidate = candidates.popleft()
                if candidate not in used_indices:
                    used_indices.add(candidate)
                    indices[request_index] = candidate
        if None not in indices:
            break
    return indices


def find_required_columns(
    requested: Iterable[object], names: Iterable[object], description: str
) -> list[int]:
    """Return the index of each requested column of X, comparing labels as strings.

    Raises `InputError` if any is missing, with `description` (such as "the categories") before
    their names.
    """
    requested_names = [str(name) for name in requested]
    if not requested_names:
        return []
    indices = match_columns(requested_names, [str(name) for name in names])
    missing_names = [
        repr(name) for name, index in zip(requested_names, indices, strict=True) if index is None
    ]
    if missing_names:
        raise InputError(f"X lacks {description} {format_list(missing_names)}.")
    return [index for index in indices if index is not None]


def resolve_index(argument: str, names: Sequence[str], option: str, noun: str = "column") -> int:
    """Return the index that a command-line `argument` refers to.

    The argument is a name or, if no name matches, a position: 1 is the first and -1 the last.
    `option` and `noun` appear in the `InputError` for an unknown or ambiguous argument.
    """
    indices = match_name(argument, names) if argument.strip() else []
    if len(indices) == 1:
        return indices[0]
    if indices:
        positions = format_list([index + 1 for index in indices])
        raise InputError(
            f"{option} {quote_text(argument)} fits {noun}s {positions}. Give the position."
        )

    argument = argument.removeprefix("column ")  # Messages call an unnamed column "column 3".
    if argument.removeprefix("-").isdecimal() and len(argument) <= MAX_POSITION_LENGTH:
        position = int(argument)
        if 1 <= abs(position) <= len(names):
            return position - 1 if position > 0 else len(names) + position
    if "," in argument and option == "--label":
        raise InputError("--label takes one column. lemdim does not score several targets at once.")
    remedy = f"Give a position from 1 to {len(names)}"
    quoted_names = [quote_text(name) for name in names if name]
    if quoted_names:
        remedy += f" or a name: {format_list(quoted_names)}"
    raise InputError(f"{option}: there is no {noun} {quote_text(argument)}. {remedy}.")


def split_column_lists(arguments: Iterable[str], names: Sequence[str]) -> list[str]:
    """Split each argument at its commas, unless the whole argument matches one of `names`."""
    items = []
    for argument in arguments:
        items += [argument] if match_name(argument, names) else argument.split(",")
    return items


def resolve_column_lists(arguments: Iterable[str], names: Sequence[str], option: str) -> list[int]:
    """Return the column indices in arguments such as ``id,3,7-9``.

    A column's name takes precedence, so it may contain commas or dashes.
    """
    indices: list[int] = []
    for item in split_column_lists(arguments, names):
        position_range = _POSITION_RANGE.fullmatch(item)
        if position_range and not match_name(item, names):
            empty_names = [""] * len(names)
            bounds = [resolve_index(end, empty_names, option) for end in position_range.groups()]
            indices.extend(range(min(bounds), max(bounds) + 1))
        else:
            indices.append(resolve_index(item, names, option))
    return indices
