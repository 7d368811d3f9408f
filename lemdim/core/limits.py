"""Parameter choices, defaults and size limits.

This module imports no numerical library, because the command line needs it to parse its options.
"""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from lemdim.core.exceptions import InputError

CriterionName: TypeAlias = Literal["geodesic", "per-feature", "residual-variance", "accuracy"]
MethodName: TypeAlias = Literal["lle", "modified", "hessian", "ltsa", "isomap", "pca", "mds"]
GoalName: TypeAlias = Literal["auto", "shape", "detail"]
LabelType: TypeAlias = Literal["classes", "target"]
MetricName: TypeAlias = Literal["euclidean", "cosine", "hellinger", "precomputed"]
ProtocolName: TypeAlias = Literal["held-out", "paper"]

# The display name of each value of `method`.
METHOD_NAMES = {
    "lle": "LLE",
    "modified": "modified LLE",
    "hessian": "Hessian LLE",
    "ltsa": "LTSA",
    "isomap": "Isomap",
    "pca": "PCA",
    "mds": "MDS",
}
# Metrics that scaling the features would distort.
UNSCALED_METRICS = ("hellinger", "precomputed")
# The default of `max_samples`, in rows.
DEFAULT_MAX_SAMPLES = 5000
# The version of the JSON result format.
FORMAT_VERSION = 1

# The smallest number of samples that can be embedded.
MIN_ROWS = 3
# The upper limits bound memory and time, and are well above practical use.
MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000_000
MAX_VALUES = 2_000_000_000  # Entries of a dense matrix.
MAX_NEIGHBORS = 1_000
MAX_COMPONENTS = 1_000
MAX_GRID_SIZE = 100_000  # Hyperparameter combinations.
MAX_LINE_LENGTH = 1 << 28  # Characters in a line of a text file.
MAX_EXPANSION = 200  # Ratio of a file's decompressed size to its compressed size.
EXPANSION_FLOOR = 1 << 24  # Decompressed bytes, below which any ratio is harmless.


def check_size(shape: Sequence[int], sparse: bool = False) -> None:
    """Raise `InputError` if an array of `shape` exceeds a size limit.

    All axes after the first count as columns. `MAX_VALUES` does not apply if `sparse` is true.
    """
    n_rows = math.prod(map(int, shape[:1]))
    n_columns = math.prod(map(int, shape[1:]))
    check_count(n_rows, MAX_ROWS, "rows")
    check_count(n_columns, MAX_COLUMNS, "columns")
    if not sparse:
        check_count(n_rows * n_columns, MAX_VALUES, "values")


def check_count(count: int, limit: int, unit: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `unit` is the plural of what is counted."""
    if count > limit:
        raise InputError(
            f"The data has at least {count:,} {unit}, and the limit is {limit:,}. Use a subset."
        )


def check_expansion(compressed_bytes: int, decompressed_bytes: int) -> None:
    """Raise `InputError` if the compression ratio is far above that of measured data."""
    if decompressed_bytes >= max(EXPANSION_FLOOR, MAX_EXPANSION * compressed_bytes):
        raise InputError(
            f"The file unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is real data, save it as uncompressed CSV."
        )
