"""Parsing of option values."""

import pytest

from lemdim import InputError
from lemdim.cli.error_formatting import format_option
from lemdim.cli.option_parsing import parse_grid, parse_missing


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(None, "auto"), (["-500", "-600,nan"], [-500, -600]), (["nan"], "none")],
)
def test_parse_missing_joins_repeated_options(arguments, expected):
    assert parse_missing(arguments) == expected


def test_parse_grid_sorts_and_deduplicates():
    grid = parse_grid("8-10, 4,6,9", None, "3e-2,1e-3")
    assert grid.n_neighbors == (4, 6, 8, 9, 10)
    assert grid.n_components is None
    assert grid.reg == (1e-3, 3e-2)


@pytest.mark.parametrize(
    ("neighbors", "dimensions", "reg", "expected"),
    [
        ("7-4", None, None, "Write 4-7"),
        ("", None, None, "-k takes integers"),
        (None, "2.5", None, "-d takes integers"),
        (None, "0-3", None, "-d 0 must be an integer from 1"),
        (None, "1-1000000000", None, "the limit is 1,000"),
        ("1-1000", "1-1000", None, "1,000,000 combinations"),
        (None, None, "nan", "--reg nan must be a positive number"),
    ],
)
def test_parse_grid_rejects_invalid_values(neighbors, dimensions, reg, expected):
    with pytest.raises(InputError) as error_info:
        parse_grid(neighbors, dimensions, reg)
    assert expected in error_info.value.render_message(format_option)
