"""Annotations: the columns that describe the rows of X but are not features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd
from scipy.sparse import issparse

from lemdim.core.arrays import Matrix, to_dense
from lemdim.core.column_matching import match_name
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.text_formatting import format_list, quote_text
from lemdim.core.validation import as_table, is_anndata
from lemdim.preprocessing.categorical import Column


@dataclass(frozen=True, eq=False)
class Annotations:
    """The `obs` table of an AnnData object, and the columns of X that parameters name.

    Attributes
    ----------
    columns : dict of str to Series
        Each annotation by its name, with one value per input row.
    excluded_columns : list of str
        The names of those that are columns of X, and so must be removed from the features.
    """

    columns: dict[str, Column]
    excluded_columns: list[str]

    @classmethod
    def from_data(cls, X: Matrix, references: Sequence[tuple[str, str]]) -> Self:
        """Collect the annotations of `X`. `references` holds pairs of a parameter and a name.

        A name refers to a column of `obs` if there is one, and otherwise to a column of X.
        """
        observations = X.obs.reset_index(drop=True) if is_anndata(X) else {}
        columns = {str(name): column for name, column in observations.items()}
        references = [pair for pair in references if not match_name(pair[1], list(columns))]
        if not references:
            return cls(columns, [])
        table, names = as_table(X)
        names = names or []
        excluded_indices: set[int] = set()
        for parameter, name in references:
            indices = match_name(name, names) or _find_vector_components(name, names)
            if not indices or (len(indices) > 1 and parameter != "drop"):
                available = format_list(map(quote_text, [*columns, *names])) or "unnamed"
                raise InputError(
                    Parameter(parameter, name),
                    f" must name one column of X, but matches {len(indices)}. "
                    f"The columns are {available}.",
                )
            excluded_indices.update(indices)
        if len(excluded_indices) == len(names):
            raise InputError("X has no feature columns besides those in y, split_by and drop.")
        for index in excluded_indices:
            columns[names[index]] = _copy_column(table, index).rename(names[index])
        return cls(columns, [names[index] for index in sorted(excluded_indices)])

    def find_column(self, name: str) -> "Column | None":
        """Return the annotation that `name` matches, or None if there is none."""
        indices = match_name(name, list(self.columns))
        return list(self.columns.values())[indices[0]] if indices else None

    def resolve_values(self, argument: object) -> object:
        """Return the annotation that a string `argument` names, or else `argument` itself."""
        return self.find_column(argument) if isinstance(argument, str) else argument


def _find_vector_components(name: str, names: Sequence[str]) -> list[int]:
    """Return the indices of the columns into which `as_table` expanded the vector column `name`."""
    return [index for index, component in enumerate(names) if component.startswith(f"{name}[")]


def _copy_column(table: Matrix, index: int) -> Column:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, index].reset_index(drop=True)
    column = table[:, [index]]
    return pd.Series((to_dense(column) if issparse(column) else column)[:, 0])
