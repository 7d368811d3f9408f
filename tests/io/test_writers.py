"""Tests of writing output files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lemdim import InputError
from lemdim.cli.option_parsing import validate_output_paths
from lemdim.core.atomic_write import write_atomically
from lemdim.io.writers import write_embedding, write_rows

TEXT = "id,a,b,@kind\n007,1.5,2,=1+1\n008,,3,x\n009,3.5,5,-2\n010,4.5,1,-x\n"
EMBEDDING = np.random.default_rng(0).normal(size=(3, 2))


@pytest.fixture
def table(read_text):
    return read_text(TEXT, label="@kind", drop_incomplete=True)


def check_output_paths(source, paths):
    return validate_output_paths(source, {option[2:]: path for option, path in paths.items()})


def test_write_embedding_csv_preserves_names_and_escapes_formulas(tmp_path, table):
    write_embedding(tmp_path / "e.csv", EMBEDDING, table)
    actual = pd.read_csv(tmp_path / "e.csv", dtype=str)
    assert actual.iloc[:, :3].to_dict("list") == {
        "input_line": ["2", "4", "5"],
        "id": ["007", "009", "010"],
        "'@kind": ["'=1+1", "-2", "'-x"],
    }
    assert_array_equal(actual[["dim_1", "dim_2"]].map(float), EMBEDDING)


def test_write_embedding_parquet_preserves_labels(tmp_path, table):
    write_embedding(tmp_path / "e.parquet", EMBEDDING, table)
    actual = pd.read_parquet(tmp_path / "e.parquet")
    assert actual["@kind"].tolist() == ["=1+1", "-2", "-x"]
    assert_array_equal(actual[["dim_1", "dim_2"]], EMBEDDING)


def test_write_rows_orders_and_deduplicates_column_names(tmp_path, table):
    write_rows(tmp_path / "e.csv", EMBEDDING, ["id", "=b"], table, {"far": EMBEDDING[:, 0] > 0})
    actual = pd.read_csv(tmp_path / "e.csv", float_precision="round_trip")
    assert list(actual) == ["input_line", "id_", "'@kind", "id", "'=b", "far"]
    assert_array_equal(actual[["id", "'=b"]], EMBEDDING)
    assert_array_equal(actual["far"], EMBEDDING[:, 0] > 0)


def test_write_embedding_npy_contains_only_values(tmp_path, table):
    write_embedding(tmp_path / "e.NPY", EMBEDDING, table)
    assert_array_equal(np.load(tmp_path / "e.NPY"), EMBEDDING)


def test_write_embedding_aligns_with_empty_input_rows(tmp_path, read_text):
    table = read_text("id,a,b\n,,\np,1.5,2\n\nq,2.5,3\n,,\nr,3.5,9\n")
    expected = np.insert(EMBEDDING, [0, 2], np.nan, axis=0)
    for name in ("e.csv", "e.npy"):
        write_embedding(tmp_path / name, EMBEDDING, table)
    actual = pd.read_csv(tmp_path / "e.csv", float_precision="round_trip")
    assert actual["id"].fillna("").tolist() == ["", "p", "q", "", "r"]
    assert_array_equal(actual[["dim_1", "dim_2"]], expected)
    assert_array_equal(np.load(tmp_path / "e.npy"), expected)


def test_write_atomically_preserves_old_file_on_interrupt(tmp_path):
    path = tmp_path / "e.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ({"--output": "in.csv"}, "overwrite the input"),
        ({"--output": "soft.csv"}, "overwrite the input"),
        ({"--output": "hard.csv"}, "overwrite the input"),
        ({"--output": "new.csv", "--plot": "to-new.png"}, "overwrite the --output file"),
        ({"--output": "nowhere/e.csv"}, "Cannot write"),
        ({"--output": "directory.csv"}, "not a file"),
        ({"--plot": "e.jpg"}, r"\.png, \.svg, \.pdf"),
    ],
)
def test_validate_output_paths_rejects_invalid_paths(tmp_path, paths, message):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    (tmp_path / "to-new.png").symlink_to("new.csv")
    (tmp_path / "directory.csv").mkdir()
    with pytest.raises(InputError, match=message):
        check_output_paths(str(source), {key: tmp_path / name for key, name in paths.items()})
