"""Exceptions, whose messages carry parameter names as data.

This module imports no numerical library, so that invalid arguments are rejected immediately.
"""

from collections.abc import Callable
from dataclasses import dataclass

_NO_VALUE = ...


@dataclass(frozen=True)
class Parameter:
    """A reference, in an error message, to a parameter of the Python API.

    Attributes
    ----------
    name : str
        The parameter's name, such as ``"n_neighbors"``.
    value : object, optional
        Its value. If omitted, the message shows only the name.
    """

    name: str
    value: object = _NO_VALUE

    @property
    def has_value(self) -> bool:
        """Whether the message shows a value after the name."""
        return self.value is not _NO_VALUE

    def __str__(self) -> str:
        if not self.has_value:
            return self.name
        value = f'"{self.value}"' if isinstance(self.value, str) else repr(self.value)
        return f"{self.name}={value}"


class LemdimError(Exception):
    """An exception whose message is a concatenation of text and parameter references.

    Parameters
    ----------
    *parts : str or Parameter
        The parts of the message, in order.
    """

    def __init__(self, *parts: str | Parameter) -> None:
        self.parts = parts
        super().__init__("".join(map(str, parts)))

    def render_message(self, format_parameter: Callable[[Parameter], str]) -> str:
        """Return the message with each parameter spelled by `format_parameter`.

        The command line uses this to name its options. Text, which may quote the user's data, is
        never changed.
        """
        return "".join(
            format_parameter(part) if isinstance(part, Parameter) else part for part in self.parts
        )


class InputError(LemdimError, ValueError):
    """The data or an argument is invalid. The message names the cause and a remedy.

    Parameters
    ----------
    *parts : str or Parameter
        The parts of the message, in order.
    """


class EmbeddingError(LemdimError):
    """A reducer cannot embed the data with the given hyperparameters."""


class ScoringError(LemdimError):
    """The target or the reducer allows no cross-validated score."""


class DominantColumnWarning(UserWarning):
    """One or two unscaled columns account for nearly all the distance between samples."""
