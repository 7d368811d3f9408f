"""Validation of --color and --coordinates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import lemdim

X = np.random.default_rng(0).random((60, 3))


@pytest.fixture(autouse=True)
def input_files(working_directory):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(site=["north", "south"] * 30)
    frame.to_csv("table.csv", index=False)
    np.save("array.npy", X)
    np.save("distances.npy", cdist(X, X))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("table.csv --color absent", '--color takes the name of a column, "error" or "dimension"'),
        ("array.npy --color x3", 'not "x3"'),
        ("distances.npy --metric precomputed --color x0", 'not "x0"'),
        ("table.csv -d 1-2 --coordinates 1,3", "--coordinates 3 exceeds the largest value of -d"),
        ("table.csv --coordinates 1,4", "--coordinates 4 exceeds the number of features, 3"),
    ],
)
def test_select_rejects_plot_options_before_search(run_command, monkeypatch, arguments, expected):
    monkeypatch.setattr(lemdim, "select_dimension", lambda *_, **__: pytest.fail("Search ran."))
    result = run_command(f"select {arguments} --plot-embedding embedding.png")
    assert result.status == 1
    assert expected in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "table.csv --color B",
        "table.csv --color error",
        "table.csv --color dimension",
        "table.csv --categories site --color site",
        "array.npy --color 'column 3'",
    ],
)
def test_select_accepts_valid_color(check_output, arguments):
    check_output(f"select {arguments} -k 8 -d 2 --plot-embedding embedding.svg")
    assert Path("embedding.svg").exists()


def test_select_writes_nothing_if_coordinate_exceeds_selected_dimension(run_command):
    np.save("plane.npy", X[:, :2] @ np.ones((2, 3)) + X[:, :1] * [1, 0, 0])
    result = run_command("select plane.npy -k 8 --coordinates 1,3 -o embedding.csv")
    assert result.status == 1
    assert "coordinates" in result.stderr
    assert not Path("embedding.csv").exists()
