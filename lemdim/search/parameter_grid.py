"""The values of `n_neighbors`, `n_components` and `reg` that the user requested."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass
from itertools import islice
from math import prod
from numbers import Real
from typing import TypeAlias, TypeVar

import numpy as np

from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import MAX_COMPONENTS, MAX_GRID_SIZE, MAX_NEIGHBORS
from lemdim.core.parameter_checks import check_integer

IntegerValues: TypeAlias = int | Iterable[int] | None
FloatValues: TypeAlias = float | Iterable[float] | None
Value = TypeVar("Value")

# Outside this range, either `reg` or the local Gram matrix is lost in rounding.
MIN_REG = 1e-12
MAX_REG = 1e12
MAX_REG_VALUES = 1000


@dataclass(frozen=True)
class ParameterGrid:
    """The requested values, sorted and distinct. None stands for the default values."""

    n_neighbors: tuple[int, ...] | None
    n_components: tuple[int, ...] | None
    reg: tuple[float, ...] | None

    @classmethod
    def from_arguments(
        cls, n_neighbors: IntegerValues, n_components: IntegerValues, reg: FloatValues
    ) -> "ParameterGrid":
        """Validate the arguments, as far as that is possible without the data."""
        grid = cls(
            n_neighbors=_validate_integers("n_neighbors", n_neighbors, MAX_NEIGHBORS),
            n_components=_validate_integers("n_components", n_components, MAX_COMPONENTS),
            reg=_validate_reg(reg),
        )
        size = prod(len(axis) for axis in (grid.n_neighbors, grid.n_components, grid.reg) if axis)
        if size > MAX_GRID_SIZE:
            raise InputError(
                f"The grid has {size:,} combinations, and the limit is {MAX_GRID_SIZE:,}."
            )
        return grid

    @property
    def has_default_neighborhoods(self) -> bool:
        """Whether neither `n_neighbors` nor `reg` was given."""
        return not (self.n_neighbors or self.reg)


def _validate_integers(name: str, values: IntegerValues, maximum: int) -> tuple[int, ...] | None:
    if values is None:
        return None
    integers = _list_values(name, values, max_count=maximum)
    for value in integers:
        check_integer(name, value, 1, maximum)
    return tuple(sorted(set(map(int, integers))))


def _validate_reg(values: FloatValues) -> tuple[float, ...] | None:
    if values is None:
        return None
    numbers = _list_values("reg", values, max_count=MAX_REG_VALUES)
    for value in numbers:
        if not isinstance(value, Real) or not MIN_REG <= float(value) <= MAX_REG:
            raise InputError(
                Parameter("reg", value),
                f" must be a positive number, from {MIN_REG:g} to {MAX_REG:g}.",
            )
    return tuple(sorted(set(map(float, numbers))))


def _list_values(name: str, values: Value | Iterable[Value], max_count: int) -> list[Value]:
    """Return a scalar or an iterable as a list, without exhausting a huge iterable."""
    if isinstance(values, np.ndarray):
        values = values.ravel()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    items = list(islice(values, max_count + 1))
    if not items:
        raise InputError(
            Parameter(name), " is empty. Give at least one value, or None for the default."
        )
    if len(items) > max_count:
        count = f"{len(values):,}" if isinstance(values, Sized) else "too many"
        raise InputError(Parameter(name), f" has {count} values, and the limit is {max_count:,}.")
    return items
