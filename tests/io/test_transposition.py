"""Tests of --transpose, --pixels and the hints that suggest them."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from lemdim import InputError

X = np.random.default_rng(0).normal(size=(30, 4)).round(10)
SAMPLES = [f"GSM{i}" for i in range(30)]
GENES = pd.DataFrame(X.T, index=list("abcd"), columns=SAMPLES)


def has_transpose_hint(table):
    return any("--transpose" in sentence for sentence in table.describe())


@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_transpose_reads_gene_table(tmp_path, read_file, writer):
    path = tmp_path / f"x.{writer[3:].replace('excel', 'xlsx')}"
    getattr(GENES, writer)(path)
    table = read_file(path, transpose=True)
    assert_array_equal(table.values, X)
    assert (table.feature_names, table.passthrough_columns[0].to_pylist()) == (
        list("abcd"),
        SAMPLES,
    )
    assert has_transpose_hint(read_file(path))
    assert not has_transpose_hint(table)


def test_transpose_hint_appears_for_column_oriented_formats(tmp_path, read_file, read_text):
    genes = GENES.set_axis([f"{'ab'[i % 2]}x{i}L" for i in range(30)], axis=1)
    gct = genes.assign(Description="na").set_index("Description", append=True)
    text = "#1.2\n4\t30\n" + gct.rename_axis(["Name", "Description"]).to_csv(sep="\t")
    assert has_transpose_hint(read_text(text))
    assert_array_equal(read_text(text, transpose=True).values, X)
    scipy.io.mmwrite(tmp_path / "x.mtx", X.T)
    scipy.io.savemat(tmp_path / "wide.mat", {"X": X.T})
    scipy.io.savemat(tmp_path / "tall.mat", {"X": X})
    has_hint = [
        has_transpose_hint(read_file(tmp_path / name)) for name in ("x.mtx", "wide.mat", "tall.mat")
    ]
    assert has_hint == [True, True, False]


def test_pixels_option_uses_pixels_as_samples(tmp_path, read_file):
    classes = np.arange(30) % 4
    np.savez(tmp_path / "x.npz", cube=X.reshape(5, 6, 4), map=classes.reshape(5, 6))
    assert "--pixels" in " ".join(read_file(tmp_path / "x.npz", array="cube").describe())
    table = read_file(tmp_path / "x.npz", pixels=True, label="map")
    assert_array_equal(table.values, X)
    assert_array_equal(table.labels, classes)


def test_transpose_hint_is_absent_for_ordinary_names(read_text):
    assert not has_transpose_hint(read_text(pd.DataFrame(X.T).add_prefix("pixel").to_csv()))


def test_transpose_handles_label_row_and_annotation_columns(read_text):
    kinds = pd.DataFrame([["ill", "well"] * 15], index=["kind"], columns=SAMPLES)
    text = pd.concat([kinds, GENES.assign(Length=[9, 70, 8, 31], About="x")]).to_csv()
    table = read_text(text, transpose=True, label="kind", drop=["length,d"])
    assert_array_equal(table.values, X[:, :3])
    assert table.labels.tolist() == ["ill", "well"] * 15


def test_transpose_uses_wavelengths_as_feature_names(read_text):
    text = pd.DataFrame(X, index=pd.RangeIndex(400, 460, 2, name="nm")).add_prefix("s").to_csv()
    table = read_text(text, transpose=True)
    assert_array_equal(table.values, X.T)
    assert table.feature_names[:2] == ["400", "402"]


def test_transpose_reports_invalid_cell_by_file_position(read_text):
    genes = GENES.copy()
    genes.iloc[2, 6] = np.nan
    assert_array_equal(read_text(genes.to_csv(), transpose=True).values, genes.T)
    with pytest.raises(InputError, match=r'File column 8, column 4 \("c"\): "oops"'):
        read_text(genes.to_csv(na_rep="oops"), transpose=True)
    table = read_text(genes.to_csv(), transpose=True, drop_incomplete=True)
    assert_array_equal(table.values, np.delete(X, 6, axis=0))


@pytest.mark.parametrize("stored", [X.T, X.T.reshape(2, 2, 30)], ids=["matrix", "images"])
def test_transpose_hint_uses_length_of_another_array(tmp_path, read_file, stored):
    path = tmp_path / "x.mat"
    classes = np.arange(30) % 2
    scipy.io.savemat(path, {"X": stored, "y": classes})
    assert has_transpose_hint(read_file(path))
    with pytest.raises(InputError, match="--transpose"):
        read_file(path, label="y")
    table = read_file(path, label="y", transpose=True)
    assert_array_equal(table.values, X)
    assert_array_equal(table.labels, classes)
