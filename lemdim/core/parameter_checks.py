"""Checks of scalar parameters.

This module imports no numerical library, so that invalid arguments are rejected immediately.
"""

from collections.abc import Iterable
from math import inf
from numbers import Integral

from lemdim.core.exceptions import InputError, Parameter


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise `InputError` unless the parameter `name` is one of the strings in `choices`."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(Parameter(name, value), f" is not one of {', '.join(choices)}.")


def check_integer(name: str, value: object, min_value: int, max_value: float = inf) -> None:
    """Raise `InputError` unless the parameter `name` is an integer within the inclusive bounds."""
    if isinstance(value, Integral) and min_value <= int(value) <= max_value:
        return
    bounds = f"of at least {min_value}" if max_value == inf else f"from {min_value} to {max_value}"
    raise InputError(Parameter(name, value), f" must be an integer {bounds}.")


def check_n_jobs(n_jobs: object) -> None:
    """Raise `InputError` unless `n_jobs` is None or a nonzero integer."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            Parameter("n_jobs", n_jobs), " must be a number of threads, or -1 for all cores."
        )
