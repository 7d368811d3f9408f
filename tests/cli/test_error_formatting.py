"""Rendering of Python parameters as command-line options."""

import pytest

from lemdim.cli import main
from lemdim.cli.error_formatting import OPTION_BY_PARAMETER, format_option
from lemdim.core.exceptions import InputError, Parameter


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("metric", "precomputed"), "--metric precomputed"),
        (Parameter("n_neighbors", 200), "-k 200"),
        (Parameter("n_components"), "-d"),
        (Parameter("max_samples", None), "--max-samples all"),
        (Parameter("reg", 0.1), "--reg 0.1"),
        (Parameter("reg", None), "--reg"),
        (Parameter("standardise", True), "--scale standard"),
        (Parameter("standardise", False), "--scale none"),
        (Parameter("compare", True), "--compare"),
        (Parameter("coordinates", [1, 3]), "--coordinates 1,3"),
        (Parameter("cross_check", False), "cross_check=False"),
    ],
)
def test_format_option_spells_name_and_value(parameter, expected):
    assert format_option(parameter) == expected


def test_format_option_leaves_text_unchanged():
    error = InputError('This method needs a metric, not "reg". Lower ', Parameter("reg"), ".")
    expected = 'This method needs a metric, not "reg". Lower --reg.'
    assert error.render_message(format_option) == expected


def test_format_option_names_only_existing_options(capsys):
    assert main(["select", "--help"]) == 0
    assert main(["estimate", "--help"]) == 0
    help_words = set(capsys.readouterr().out.replace(",", " ").split())
    assert set(OPTION_BY_PARAMETER.values()) <= help_words
