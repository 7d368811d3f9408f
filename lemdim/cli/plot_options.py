"""Resolution of ``--color`` and ``--coordinates``, and their validation before the search."""

from collections.abc import Sequence

import pandas as pd

from lemdim.core.column_matching import match_name
from lemdim.core.exceptions import InputError
from lemdim.core.limits import MetricName
from lemdim.core.text_formatting import quote_text
from lemdim.io.cell_parsing import to_labels
from lemdim.io.input_table import InputTable

# Per-sample values that `plot_embedding` computes from the selection.
COMPUTED_COLORS = ("error", "dimension")


def check_coordinates(
    coordinates: Sequence[int] | None, dimensions: Sequence[int] | None, table: InputTable
) -> None:
    """Raise `InputError` if a coordinate exceeds every dimension that the search can select.

    `dimensions` holds the values of ``-d``. The plot checks the selected dimension later.
    """
    if coordinates is None:
        return
    if dimensions is not None:
        max_dimension = max(dimensions)
        reason = "the largest value of -d"
    elif not table.categories:
        max_dimension = table.values.shape[1]
        reason = "the number of features"
    else:
        return  # The number of encoded features is known only after preprocessing.
    if max(coordinates) > max_dimension:
        raise InputError(f"--coordinates {max(coordinates)} exceeds {reason}, {max_dimension}.")


def check_color(name: str | None, table: InputTable, metric: MetricName) -> None:
    """Raise `InputError` unless `name` is None, a usable column, or in `COMPUTED_COLORS`."""
    color = resolve_color(name, table)
    if not isinstance(color, str) or color in COMPUTED_COLORS:
        return
    if metric == "precomputed" or color not in [*table.feature_names, *table.categories]:
        raise InputError(
            f'--color takes the name of a column, "error" or "dimension", not {quote_text(color)}.'
        )


def resolve_color(name: str | None, table: InputTable) -> "pd.Series | str | None":
    """Return the argument `color` of `plot_embedding`.

    The selection holds only features, so any other column is passed by value and not by name.
    """
    column_indices = match_name(name, table.columns.names) if name else []
    if not column_indices:
        return name
    column_index = column_indices[0]
    column_name = table.columns.name(column_index)
    if column_index not in table.passthrough_columns:
        return column_name
    values = to_labels(table.passthrough_columns[column_index], ".")
    return pd.Series(values.to_numpy(zero_copy_only=False), name=column_name)
