"""Matching of category levels by value, whichever type or format represents them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import pandas as pd

from lemdim.core.arrays import IndexArray

_BOOLEAN_VALUES = {"false": 0, "true": 1}
_INTEGER = re.compile(r"[-+]?\d+")
_REAL_NUMBER = re.compile(r"(?i)[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_DATE_PREFIX = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_PREFIX = re.compile(r"\d\d:\d\d:\d\d")
_DURATION_PREFIX = re.compile(r"-?\d+ days")


def format_level(level: object) -> str:
    """Return the text that identifies `level` within its column: "1" for 1, 1.0 and "1".

    One missing value converts an integer column to floats, and a file converts it to text.
    """
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def match_levels(values: Iterable[object], levels: Iterable[object]) -> IndexArray:
    """Return the index in `levels` of each of `values`, or -1 if it matches none.

    Equal text takes precedence, so "1.1" and "1.10" can be two levels. Otherwise a value matches
    the only level that denotes the same number, truth value, date, time or duration.
    """
    level_texts = [format_level(level) for level in levels]
    level_values = [_parse_level(text) for text in level_texts]
    level_counts = Counter(level_values)
    index_by_text = {text: index for index, text in enumerate(level_texts)}
    index_by_value = {
        value: index for index, value in enumerate(level_values) if level_counts[value] == 1
    }
    texts = [format_level(value) for value in values]
    for text in set(texts) - index_by_text.keys():
        index_by_text[text] = index_by_value.get(_parse_level(text), -1)
    return np.array([index_by_text[text] for text in texts], np.intp)


def _parse_level(text: str) -> Hashable:
    """Return the value that `text` denotes, or else the text in a canonical encoding."""
    text = normalize("NFC", text.strip())
    with suppress(ValueError, OverflowError):
        if _INTEGER.fullmatch(text):
            return Decimal(text)  # An identifier may have more digits than a float.
        if _REAL_NUMBER.fullmatch(text):
            return _round_to_decimal(float(text.replace(",", ".")))
        if _DATE_PREFIX.match(text):
            return datetime.fromisoformat(text)
        if _TIME_PREFIX.match(text):
            return time.fromisoformat(text)
        if _DURATION_PREFIX.match(text):
            return pd.Timedelta(text)
    return _BOOLEAN_VALUES.get(text.lower(), text)


def _round_to_decimal(number: float) -> Decimal:
    """Return `number` without the rounding error of single precision or of a CSV parser."""
    if number.is_integer():
        return Decimal(number)
    single_precision = np.float32(number)
    if float(single_precision) == number:
        return Decimal(str(single_precision))
    return Decimal(f"{number:.{np.finfo(float).precision}g}")
