"""The commands `select` and `estimate`, and the reporting of failures."""

import json
import shlex
import signal
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lemdim

WINE_PATH = shlex.quote(str(Path(__file__).parents[2] / "data/wine.csv"))
RNG = np.random.default_rng(0)
PLANE = RNG.random((200, 2)) @ RNG.normal(size=(2, 5))
SMALL_GRID = "-k 10 -d 1-4"


@pytest.fixture(autouse=True)
def input_files(working_directory):
    pd.DataFrame(PLANE, columns=list("abcde")).add_prefix("s", axis=0).to_csv("plane.csv")
    np.save("distances.npy", np.linalg.norm(PLANE[:, None] - PLANE, axis=2))


@pytest.fixture
def run_estimate(check_output):
    return lambda arguments: json.loads(check_output(f"estimate {arguments} --json"))


def test_select_matches_python_api(check_output):
    record = json.loads(check_output(f"select plane.csv {SMALL_GRID} --json --output e.csv"))
    assert record["n_components"] == 2
    assert record["n_neighbors"] == 10
    assert record["input"]["columns"] == list("abcde")
    actual = pd.read_csv("e.csv", index_col="sample")
    assert actual.index[7] == "s7"
    expected = lemdim.select_dimension(PLANE, n_neighbors=10, n_components=[1, 2, 3, 4])
    assert_allclose(actual, expected.embedding, atol=1e-9)


def test_select_summary_describes_input(check_output):
    summary = check_output(f"select {WINE_PATH} --label Cultivar {SMALL_GRID} --verbose")
    for expected in (
        "178 rows and 13 columns",
        "accuracy for cultivar",
        "standardized",
        "standardise=True",
    ):
        assert expected in " ".join(summary.split())


@pytest.mark.parametrize("arguments", ["plane.csv", "distances.npy --metric precomputed"])
def test_estimate_matches_python_api(run_estimate, arguments):
    expected = lemdim.estimate_dimension(PLANE).consensus
    assert run_estimate(arguments)["consensus"] == pytest.approx(expected)


def test_select_writes_plot_and_report(check_output):
    check_output(f"select plane.csv {SMALL_GRID} --plot p.PDF --report r.html")
    assert Path("p.PDF").read_bytes().startswith(b"%PDF")
    assert "200 rows and 5 columns" in Path("r.html").read_text(encoding="utf-8")


def test_data_argument_prefers_file_to_builtin_dataset(run_estimate):
    assert run_estimate("WINE")["input"]["n_rows"] == 178
    Path("plane.csv").rename("WINE")
    assert run_estimate("WINE")["input"]["n_rows"] == 200


def test_scale_auto_skips_synthetic_dataset(run_estimate):
    assert not run_estimate("sr3")["input"]["standardised"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("select", "Missing argument"),
        ("select wine --criterion best", "per-feature"),
        ("select wine --max-samples lots", "--max-samples"),
        ("select wine --jobs 0", "--jobs 0"),
        ("select absent.csv", "No such file"),
        ("select wien", "wine, digits"),
        ("select plane.csv -k 200", "-k"),
        ("select plane.csv --output plane.csv", "overwrite the input"),
        ("select distances.npy", "--metric precomputed"),
        ("estimate distances.npy --metric precomputed --scale standard", "distort"),
    ],
)
def test_main_reports_failure_in_one_line(run_command, command, expected):
    result = run_command(command)
    assert result.status != 0
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert expected in result.stderr


def test_main_reports_memory_error_in_one_line(run_command, monkeypatch):
    monkeypatch.setattr(lemdim, "estimate_dimension", lambda *_, **__: bytearray(1 << 60))
    result = run_command("estimate plane.csv")
    assert result.status == 1
    assert result.stderr.count("\n") == 1
    assert "Out of memory" in result.stderr


def test_select_reports_unreachable_scheduler(run_command, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("lemdim.core.task_runner.DASK_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        port = unused_socket.getsockname()[1]
        result = run_command(f"select plane.csv --scheduler 127.0.0.1:{port}")
    assert "No Dask scheduler answers" in result.stderr


def test_main_prints_version(run_command):
    result = run_command("--version")
    assert result.status == 0
    assert result.stdout == f"lemdim {version('lemdim')}\n"
    assert result.stderr == ""


def test_main_imports_no_numerical_library_for_help_or_invalid_options():
    with Path("oversized.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    script = """if True:
        import sys
        from lemdim.cli import main
        assert main(["select", "--help"]) == 0
        assert main(["select", "wine", "--criterion", "best"]) == 2
        assert main(["select", "wine", "--max-samples", "lots"]) == 1
        assert main(["select", "wine", "--output", "e.txt"]) == 1
        assert main(["select", "wine", "-k", "7-4"]) == 1
        assert not {"numpy", "pandas", "scipy", "sklearn", "numba"} & set(sys.modules)
        assert main(["select", "oversized.npy"]) == 1
        assert not {"sklearn", "numba"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_sigint_terminates_native_call_without_writing_files(tmp_path):
    script = """if True:
        import hashlib, lemdim
        from lemdim.cli import main
        def block_in_native_call(*_, **__):
            print(flush=True)
            hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
        lemdim.select_dimension = block_in_native_call
        main(["select", "S2", "--output", "e.csv"])
    """
    output_directory = tmp_path / "output"
    output_directory.mkdir()
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=output_directory, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == -signal.SIGINT
        finally:
            process.kill()
    assert not list(output_directory.iterdir())


def test_estimate_ignores_index_column_and_orientation(run_estimate):
    frame = pd.DataFrame(PLANE, index=pd.RangeIndex(200, name="frame")).add_prefix("x")
    frame.to_csv("indexed.csv")
    frame.T.add_prefix("sample").to_csv("transposed.csv")
    expected = run_estimate("plane.csv")["consensus"]
    assert run_estimate("indexed.csv")["consensus"] == pytest.approx(expected)
    assert run_estimate("transposed.csv --transpose")["consensus"] == pytest.approx(expected)
    assert run_estimate("indexed.csv --keep frame")["input"]["columns"][0] == "frame"
