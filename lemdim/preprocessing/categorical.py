"""One-hot encoding of categorical columns."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray
from lemdim.core.exceptions import InputError
from lemdim.preprocessing.level_matching import format_level, match_levels

# Each level becomes one dense column, so this bounds memory.
MAX_LEVELS = 1000

Column: TypeAlias = "pd.Series[Any]"
Level: TypeAlias = str | int | float


@dataclass(frozen=True)
class CategoricalEncoder:
    """A one-hot encoder whose output is centered and has a total variance of 1.

    A missing or unseen level is encoded as the training mean, which is zero.

    Attributes
    ----------
    column_index : int
        The index of the column in the input table.
    levels : list of str, int or float
        The levels, in the order of the output columns.
    frequencies : list of float
        The fraction of the non-missing training values at each level.
    """

    column_index: int
    levels: list[Level]
    frequencies: list[float]

    @classmethod
    def from_column(cls, column_index: int, column: Column, sentinels: Iterable[float]) -> Self:
        """Fit an encoder to `column`, treating blank text and `sentinels` as missing."""
        values = column.dropna().tolist()
        values_by_key = {format_level(value): value for value in values}
        keys = sorted(_remove_missing_keys(values_by_key, sentinels))
        if not 0 < len(keys) <= MAX_LEVELS:
            raise InputError(
                f"The column {column.name!r} has {len(keys):,} levels, and a categorical column "
                f"must have 1 to {MAX_LEVELS:,}. Drop the column."
            )
        counts = np.bincount(_find_level_indices(column, keys) + 1)[1:]
        # Levels are stored as JSON, so any that is not a number is represented by its key.
        levels = [
            values_by_key[key] if isinstance(values_by_key[key], int | float) else key
            for key in keys
        ]
        return cls(column_index, levels, (counts / counts.sum()).tolist())

    def transform(self, column: Column) -> FloatArray:
        """Encode `column` as an array of shape (n_samples, n_levels)."""
        level_indices = _find_level_indices(column, self.levels)[:, None]
        centered = (level_indices == range(len(self.levels))) - np.array(self.frequencies)
        return np.where(level_indices < 0, 0, centered / self._scale)

    def find_unencoded_values(
        self, column: Column, sentinels: Iterable[float]
    ) -> tuple[BoolArray, list[str]]:
        """Return a mask of the values that match no level, and the unseen levels among them."""
        is_unencoded = _find_level_indices(column, self.levels) < 0
        keys = dict.fromkeys(map(format_level, column[is_unencoded].dropna().tolist()))
        return is_unencoded, _remove_missing_keys(keys, sentinels)

    def inverse_transform(self, encoded: FloatArray) -> list[Level]:
        """Return the nearest level to each row of `encoded`, of shape (n_samples, n_levels)."""
        indicators = encoded * self._scale + self.frequencies
        return [self.levels[index] for index in np.argmax(indicators, axis=1)]

    @property
    def _scale(self) -> float:
        """The square root of the one-hot columns' total variance, or 1 for a single level."""
        return float(np.sqrt(1 - np.dot(self.frequencies, self.frequencies))) or 1


def _remove_missing_keys(keys: Collection[str], sentinels: Iterable[float]) -> list[str]:
    """Return `keys` without `sentinels`, and without blank text, which files treat as missing."""
    return list(compress(keys, match_levels(keys, ["", *sentinels]) < 0))


def _find_level_indices(column: Column, levels: Iterable[Level]) -> IndexArray:
    """Return each value's index in `levels`, or -1 if it is missing or unseen."""
    return np.where(column.isna(), -1, match_levels(column.tolist(), levels))
