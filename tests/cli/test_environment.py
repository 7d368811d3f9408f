"""The command line in notebooks, pipes and batch jobs."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pytest

from lemdim.cli import main

SELECT_ARGUMENTS = ["select", "data.csv", "-k", "8", "-d", "2", "--jobs", "1", "-o", "out.npy"]
COMMAND = [sys.executable, "-m", "lemdim", *SELECT_ARGUMENTS]


@pytest.fixture(autouse=True)
def input_file(working_directory):
    np.savetxt("data.csv", np.random.default_rng(0).random((40, 3)) * [1, 40, 900], delimiter=",")


def test_main_tolerates_closed_streams():
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *COMMAND]).returncode == 0
    assert np.load("out.npy").shape == (40, 2)


def test_main_tolerates_broken_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor) as pipe:
        assert subprocess.run(COMMAND, stdout=pipe, stderr=pipe).returncode == 0
    assert np.load("out.npy").shape == (40, 2)


def test_main_writes_to_in_memory_streams():
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()):
        assert main(SELECT_ARGUMENTS) == 0
    assert stdout.getvalue().startswith("Selected d = 2")


def test_main_ignores_inherited_matplotlib_backend(tmp_path):
    environment = os.environ | {"MPLBACKEND": "module://not_installed.backend_inline"}
    subprocess.run([*COMMAND, "--plot", "p.png"], env=environment, check=True)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_main_imports_only_required_libraries():
    script = f"""if True:
        import sys
        from lemdim.cli import main
        assert main({[*SELECT_ARGUMENTS, "--scale", "standard", "--save", "m.npz"]}) == 0
        assert main(["transform", "m.npz", "data.csv", "-o", "new.csv"]) == 0
        unused = set("sklearn matplotlib jinja2 networkx openpyxl rich scipy.stats".split())
        sys.exit(", ".join(unused & set(sys.modules)) or 0)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
