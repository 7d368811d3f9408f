"""Formatting of lists, counts and values for messages.

This module imports no numerical library, so that invalid arguments are rejected immediately.
"""

from collections.abc import Iterable, Mapping, Sequence

# A longer list is abbreviated to this many leading items, an ellipsis and its last item.
MAX_LIST_ITEMS = 15
N_LEADING_ITEMS = 5
# In characters, including the ellipsis of a truncated text.
MAX_QUOTE_LENGTH = 40
ELLIPSIS = "..."


def format_list(items: Iterable[object], max_items: int = MAX_LIST_ITEMS) -> str:
    """Join `items` with commas, and omit the middle if there are more than `max_items`."""
    words = list(map(str, items))
    if len(words) > max_items:
        words = [*words[:N_LEADING_ITEMS], ELLIPSIS, words[-1]]
    return ", ".join(words)


def format_count(number: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {_inflect_noun(noun, number)}"


def _inflect_noun(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def join_words(items: Iterable[str]) -> str:
    """Join one or more `items` as in "a, b and c"."""
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item


def quote_text(text: str) -> str:
    """Return `text` in double quotes, truncated to `MAX_QUOTE_LENGTH` characters."""
    return f'"{truncate_text(text, MAX_QUOTE_LENGTH)}"'


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, or its start and an ellipsis if it has more than `max_length` characters."""
    return text if len(text) <= max_length else text[: max_length - len(ELLIPSIS)] + ELLIPSIS


def format_ranges(unit: str, numbers: Sequence[int]) -> str:
    """Format ascending `numbers` with consecutive ones as a range, as in "lines 1-3, 9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"{_inflect_noun(unit, len(numbers))} {format_list(ranges)}"


def format_hyperparameters(hyperparameters: Mapping[str, object]) -> str:
    """Return text such as "d = 2, k = 12, reg = 0.001", without the values that are None.

    `hyperparameters` must have the keys "n_components", "n_neighbors" and "reg".
    """
    values = {
        "d": hyperparameters["n_components"],
        "k": hyperparameters["n_neighbors"],
        "reg": hyperparameters["reg"],
    }
    return ", ".join(f"{name} = {value:g}" for name, value in values.items() if value is not None)
