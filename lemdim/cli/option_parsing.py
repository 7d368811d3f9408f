"""Parsing and validation of option values, before any data is read."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from lemdim.cli.terminal import raise_on_signal
from lemdim.core.atomic_write import make_staging_path
from lemdim.core.exceptions import InputError
from lemdim.core.limits import MetricName
from lemdim.core.parameter_checks import check_n_jobs
from lemdim.io.read_options import STANDARD_INPUT, ScaleName

if TYPE_CHECKING:
    from lemdim.search.parameter_grid import ParameterGrid

MissingValues: TypeAlias = Literal["auto", "none"] | list[float]

DELIMITER_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
SUFFIXES_BY_OPTION = {
    "--output": (".csv", ".tsv", ".parquet", ".npy"),
    "--save": (".npz",),
    "--plot": PLOT_SUFFIXES,
    "--report": (".html", ".htm"),
    "--plot-embedding": PLOT_SUFFIXES,
}

# The digit counts are bounded, because `int` raises on very long strings.
_INTEGER_RANGE = re.compile(r"\s*(?P<first>\d{1,99})\s*(?:(?:[-–]|\.\.)\s*(?P<last>\d{1,99})\s*)?")
_INTEGER_TUPLE = re.compile(r"[1-9]\d{0,8}([,x×][1-9]\d{0,8}){0,2}")
_POSITIVE_INT64 = re.compile(r"[1-9]\d{0,17}")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The parsed options that `select`, `estimate` and `compare-methods` share."""

    metric: MetricName
    scale: ScaleName
    missing: MissingValues
    max_samples: int | None
    seed: int
    n_jobs: int

    def __post_init__(self) -> None:
        check_n_jobs(self.n_jobs)


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The parsed options that determine the contents of the files that `select` writes."""

    coordinates: tuple[int, ...] | None  # Counted from 1.
    color: str | None
    image_shape: tuple[int, ...] | None
    include_row_errors: bool


def parse_grid(neighbors: str | None, dimensions: str | None, reg: str | None) -> "ParameterGrid":
    """Parse the values of ``-k``, ``-d`` and ``--reg``. None selects the default."""
    n_neighbors = None if neighbors is None else _parse_integer_ranges(neighbors, "-k")
    n_components = None if dimensions is None else _parse_integer_ranges(dimensions, "-d")
    reg_values = None
    if reg is not None:
        reg_values = _parse_floats(reg, "--reg takes positive numbers such as 0.001 or 1e-3,3e-2")

    from lemdim.search.parameter_grid import ParameterGrid

    return ParameterGrid.from_arguments(n_neighbors, n_components, reg_values)


def _parse_integer_ranges(text: str, option: str) -> Iterator[int]:
    """Parse a list such as ``4,6,8-10``. Ranges are expanded lazily, as they may be huge."""
    ranges = []
    for item in text.split(","):
        match = _INTEGER_RANGE.fullmatch(item)
        if match is None:
            raise InputError(f'{option} takes integers such as 5, 4-7 or 4,6,8-10, not "{text}".')
        first = int(match["first"])
        last = int(match["last"] or first)
        if first > last:
            raise InputError(f"{option} {item} is a descending range. Write {last}-{first}.")
        ranges.append(range(first, last + 1))
    return chain.from_iterable(ranges)


def _parse_floats(text: str, usage: str) -> list[float]:
    """Parse comma-separated numbers. `usage` starts the error message."""
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f'{usage}, not "{text}".') from None


def parse_missing(arguments: list[str] | None) -> MissingValues:
    """Parse every ``--missing``: "auto", "none", or lists of missing-value sentinels."""
    text = ",".join(arguments or ["auto"])
    if text.lower() == "auto":
        return "auto"
    if text.lower() == "none":
        return "none"
    sentinels = _parse_floats(text, "--missing takes either auto, none or numbers")
    return [
        value for value in sentinels if not math.isnan(value)
    ] or "none"  # NaN is always missing.


def parse_integer_tuple(text: str | None, option: str) -> tuple[int, ...] | None:
    """Parse up to three positive integers, such as ``1,3`` or ``28x28``."""
    if text is None:
        return None
    if not _INTEGER_TUPLE.fullmatch(text):
        raise InputError(f'{option} takes up to three positive integers, as in 2,3, not "{text}".')
    return tuple(int(item) for item in re.split("[,x×]", text))


def parse_max_samples(text: str) -> int | None:
    """Parse ``--max-samples``: a positive integer, or None for "all"."""
    if text.lower() == "all":
        return None
    if not _POSITIVE_INT64.fullmatch(text):
        raise InputError(f'--max-samples takes a positive integer or "all", not "{text}".')
    return int(text)


def parse_delimiter(text: str | None) -> str | None:
    """Parse ``--delimiter``: a character other than a quote or a newline, or its name."""
    if text is None:
        return None
    delimiter = DELIMITER_BY_NAME.get(text.lower(), text)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f'--delimiter takes one character, "tab" or "space", not "{text}".')
    return delimiter


def validate_output_paths(
    source: str, paths: Mapping[str, Path | None], model: Path | None = None
) -> dict[str, Path]:
    """Check that each output is writable, and overwrites no input and no other output.

    `source` is the DATA argument, and `paths` maps option names such as ``"output"`` to their
    values. The result maps the options that are set, such as ``"--output"``, to their paths.
    """
    protected_paths = {"the input": Path("/dev/stdin" if source == STANDARD_INPUT else source)}
    if model is not None:
        protected_paths["the model"] = model
    output_paths = {f"--{name}": path for name, path in paths.items() if path is not None}
    for option, path in output_paths.items():
        _check_output_path(option, path, protected_paths)
        protected_paths[f"the {option} file"] = path
    return output_paths


def _check_output_path(option: str, path: Path, protected_paths: Mapping[str, Path]) -> None:
    """Raise `InputError` if `path` has a wrong suffix, is protected, or is not writable."""
    suffixes = SUFFIXES_BY_OPTION[option]
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{option} {path} must end in one of {', '.join(suffixes)}.")
    # Creating the staging path tests that the directory is writable.
    with raise_on_signal(), make_staging_path(path):
        for role, protected_path in protected_paths.items():
            if _is_same_file(path, protected_path):
                raise InputError(f"{option} {path} would overwrite {role}. Choose another name.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only, or not a file.")


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
