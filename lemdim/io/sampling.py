"""The size of the leading sample from which a file's layout and types are inferred."""

import numpy as np
from numpy.typing import ArrayLike

# The sample has MAX_SAMPLE_ROWS rows, or fewer in a wide table, down to MIN_SAMPLE_ROWS.
MIN_SAMPLE_ROWS = 20
MAX_SAMPLE_ROWS = 2000
MAX_SAMPLE_CELLS = 50_000
# Rows that are needed before a pattern in the values counts as evidence.
MIN_PATTERN_ROWS = 6


def get_sample_size(n_columns: int) -> int:
    """Return the number of leading rows to sample from a table with `n_columns` columns."""
    return min(max(MAX_SAMPLE_CELLS // n_columns, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)


def is_majority(mask: ArrayLike) -> bool:
    """Return whether more than half of `mask` is true."""
    return bool(2 * np.count_nonzero(mask) > np.size(mask))
