"""Fixtures that run the command line in the test's process."""

import shlex
from dataclasses import dataclass

import pytest

from lemdim.cli import main


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_command(capsys):
    """A function that runs a command line, without the program name, and returns its result."""

    def run_command(command):
        status = main(shlex.split(command))
        captured = capsys.readouterr()
        return CommandResult(status, captured.out, captured.err)

    return run_command


@pytest.fixture
def check_output(run_command):
    """A function that runs a command line, asserts success, and returns standard output."""

    def check_output(command):
        result = run_command(command)
        assert result.status == 0, result.stderr
        return result.stdout

    return check_output
