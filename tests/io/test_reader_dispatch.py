"""Tests of reading each file format."""

import gzip
import io
import struct
import subprocess
import sys
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from lemdim import InputError
from lemdim.core import limits

# Excel writers preserve about 15 significant digits.
X = np.random.default_rng(0).normal(size=(12, 4)).round(10)
FRAME = pd.DataFrame(X, columns=list("abcd"), index=[f"s{i}" for i in range(12)])
CLASSES = np.arange(12) % 3
TENSORS = pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(12, 2, 2))


def write_matrix_market(path):
    with gzip.open(path, "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(X))


WRITERS = {
    "x.csv.gz": FRAME.to_csv,
    "x.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "x.parquet": FRAME.to_parquet,
    "integer index.parquet": FRAME.set_axis(np.arange(12) ** 2).to_parquet,
    "vectors.parquet": lambda path: pq.write_table(pa.table({"v": X.tolist()}), path),
    "pictures.parquet": FRAME.assign(picture=b"\xff", taken=pd.Timestamp(0)).to_parquet,
    "periods.parquet": FRAME.assign(m=pd.PeriodIndex.from_ordinals(CLASSES, freq="M")).to_parquet,
    "text.parquet": FRAME.astype(str).to_parquet,
    "tensors.parquet": lambda path: pq.write_table(pa.table({"t": TENSORS}), path),
    "nested.parquet": lambda path: pq.write_table(
        pa.table({"t": X.reshape(12, 2, 2).tolist()}), path
    ),
    "x.h5ad": lambda path: pytest.importorskip("anndata").AnnData(FRAME).write_h5ad(path),
    "x.mtx.gz": write_matrix_market,
    "x.npy": lambda path: np.save(path, X),
    "big-endian.npy": lambda path: np.save(path, np.asfortranarray(X.astype(">f8"))),
    "images.npy": lambda path: np.save(path, X.reshape(12, 2, 2)),
    "x.npz": lambda path: np.savez_compressed(path, data=X, classes=CLASSES),
    "x.MAT": lambda path: scipy.io.savemat(path, {"X": X, "y": CLASSES, "n": 12}, appendmat=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_read_table_returns_same_values_for_every_format(tmp_path, read_file, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(read_file(tmp_path / name).values, X)


@pytest.mark.parametrize("name", WRITERS)
def test_read_table_rejects_truncated_file(tmp_path, read_file, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="Cannot read"):
        read_file(path)


def test_read_table_reads_standard_input(monkeypatch, read_file):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FRAME.to_csv().encode())))
    assert_array_equal(read_file("-").values, X)


@pytest.mark.parametrize("name", ["x.npz", "x.mat"])
def test_read_table_preserves_sparse_binary_matrices(tmp_path, read_file, name):
    matrix = scipy.sparse.csc_array(X * (X > 0))
    scipy.sparse.save_npz(tmp_path / "x.npz", matrix)
    scipy.io.savemat(tmp_path / "x.mat", {"X": matrix})
    assert_array_equal(
        read_file(tmp_path / name, drop=["1"]).values.toarray(), (X * (X > 0))[:, 1:]
    )


def test_read_mat_takes_labels_from_another_array(tmp_path, read_file):
    words = np.array(["one", "three"] * 6, dtype=object)
    scipy.io.savemat(tmp_path / "x.mat", {"X": X, "y": CLASSES, "words": words})
    assert_array_equal(read_file(tmp_path / "x.mat", label="Y").labels, CLASSES)
    assert_array_equal(read_file(tmp_path / "x.mat", label="words").labels, words)
    with pytest.raises(InputError, match="48 values, but the data has 12 rows"):
        read_file(tmp_path / "x.mat", label="X", array="X")


def test_read_npz_requires_option_for_several_matrices(tmp_path, read_file):
    np.savez(tmp_path / "x.npz", train=X, test=2 * X)
    with pytest.raises(InputError, match=r'"train", "test".*--array'):
        read_file(tmp_path / "x.npz")
    assert_array_equal(read_file(tmp_path / "x.npz", array="TEST").values, 2 * X)


def test_read_excel_requires_option_for_several_data_sheets(tmp_path, read_file):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as workbook:
        pd.DataFrame({"About": ["Some words"]}).to_excel(workbook, sheet_name="Notes", index=False)
        FRAME.to_excel(workbook, sheet_name="Raw")
        (2 * FRAME).to_excel(workbook, sheet_name="Doubled")
    with pytest.raises(InputError, match=r'2 sheets: "Raw", "Doubled".*--sheet'):
        read_file(tmp_path / "x.xlsx")
    assert_array_equal(read_file(tmp_path / "x.xlsx", sheet="doubled").values, 2 * X)


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet"])
def test_read_table_preserves_missing_values(tmp_path, read_file, name):
    frame = FRAME.copy()
    frame.iloc[2, 3] = np.nan
    (frame.to_excel if name == "x.xlsx" else frame.to_parquet)(tmp_path / name)
    assert_array_equal(read_file(tmp_path / name).values, frame)
    assert_array_equal(
        read_file(tmp_path / name, drop_incomplete=True).values, np.delete(X, 2, axis=0)
    )


def test_read_table_preserves_uint8(tmp_path, read_file):
    pixels = np.arange(48, dtype=np.uint8).reshape(12, 4)[::-1]
    np.save(tmp_path / "x.npy", pixels)
    pd.DataFrame(pixels, columns=list("abcd")).to_parquet(tmp_path / "x.parquet")
    assert read_file(tmp_path / "x.npy").values.dtype == np.uint8
    assert read_file(tmp_path / "x.parquet").values.dtype == np.uint8


def test_read_npy_rejects_pickled_objects(tmp_path, read_file):
    np.save(tmp_path / "x.npy", X.astype(object))
    with pytest.raises(InputError, match="never unpickles"):
        read_file(tmp_path / "x.npy")


def test_read_table_rejects_oversized_header(tmp_path, read_file):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**6)}
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.write(tmp_path / "x.npy", "x.npy")
    scipy.io.savemat(tmp_path / "x.mat", {"X": X})
    shape = np.int32(X.shape).tobytes()
    claim = np.int32([10**7, 10**6]).tobytes()
    (tmp_path / "x.mat").write_bytes((tmp_path / "x.mat").read_bytes().replace(shape, claim))
    for name in ("x.npy", "x.npz", "x.mat"):
        with pytest.raises(InputError, match="10,000,000,000,000 values"):
            read_file(tmp_path / name)


@pytest.mark.parametrize("name", ["x.csv.gz", "x.xlsx", "x.parquet", "vectors.parquet"])
def test_read_table_rejects_table_over_size_limit(tmp_path, read_file, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_VALUES", 40)
    with pytest.raises(InputError, match="the limit is 40"):
        read_file(tmp_path / name)


def test_read_table_rejects_excessive_compression_ratio(tmp_path, read_file):
    filler = b"0,0\n" * (limits.EXPANSION_FLOOR // 4)
    (tmp_path / "x.gz").write_bytes(gzip.compress(filler))
    openpyxl.Workbook().save(tmp_path / "x.xlsx")
    with zipfile.ZipFile(tmp_path / "x.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", filler)
    for name in ("x.gz", "x.xlsx"):
        with pytest.raises(InputError, match="unpacks to over"):
            read_file(tmp_path / name)


@pytest.mark.parametrize("name", ["x.libsvm", "x.txt", "a9a"])
def test_read_libsvm_is_detected_by_content_and_returns_target(tmp_path, read_file, name):
    dump_svmlight_file(X, CLASSES, str(tmp_path / name), zero_based=False, comment="Made up")
    table = read_file(tmp_path / name)
    assert_array_equal(table.values, X)
    assert_array_equal(table.labels, CLASSES)
    assert read_file(tmp_path / name, drop=["target"]).labels is None


def test_read_table_preserves_sparse_text_matrices(tmp_path, read_file):
    matrix = scipy.sparse.eye_array(30, format="csr")
    scipy.io.mmwrite(tmp_path / "x.mtx", matrix)
    dump_svmlight_file(matrix, np.ones(30), str(tmp_path / "x.svm"))
    for name in ("x.mtx", "x.svm"):
        assert_array_equal(read_file(tmp_path / name).values.toarray(), np.eye(30))


ARFF = """% A comment
@RELATION made_up
@attribute 'petal width' REAL
@attribute b numeric
@attribute kind {0,1}
@attribute note string

@data
1.5, 2, 0, 'it\\'s, here'
% Another
2.5, 7, 1, plain
"""


def test_read_arff_applies_attribute_declarations(read_text):
    table = read_text(ARFF)
    assert_array_equal(table.values, [[1.5, 2], [2.5, 7]])
    assert table.feature_names == ["petal width", "b"]
    assert table.passthrough_columns[3].to_pylist() == ["it's, here", "plain"]
    assert read_text(ARFF, label="kind").labels.tolist() == [0, 1]
    assert_array_equal(read_text(ARFF, keep=["kind"]).values[:, 2], [0, 1])
    assert_array_equal(read_text(ARFF + "1,?,0,x").values[-1], [1, np.nan])
    with pytest.raises(InputError, match=r'Line 12, column 2 \("b"\): "oops"'):
        read_text(ARFF + "1,oops,0,x")


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("1,2,0,x % don't, {really}", "x"),
        ("1\t2 \t0,\t'x\ty'\t", "x\ty"),
        ('1,2,0,"it\'s \\"5\\%\\""', 'it\'s "5%"'),
        ("1,2,0,'?'", "?"),
        ("1,2,0,? % unknown", None),
    ],
)
def test_read_arff_parses_strings_and_comments(read_text, row, note):
    table = read_text(ARFF.replace("kind", r"'Jo\'s kind'") + row, label="note")
    assert (table.values[-1].tolist(), table.labels[-1]) == ([1, 2], note)
    assert table.columns.names[2] == "Jo's kind"


MTX = "%%MatrixMarket matrix coordinate integer general\n% a, b\n2 1 2\n1 1 2\n2 1 "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "{0 1.5, 1 2}", "sparse rows"),
        (ARFF + "1,2,0,x, {5}", "instance weights"),
        ("1 1:0.5 2:1\n1,2 1:0.7\n", "multilabel"),
        (MTX + "1,5", "Line 5 has a decimal comma"),
        (MTX + "1.5D+02", "Fortran exponent"),
        (MTX + "1.5+02", "Fortran exponent"),
        (MTX + "1.5 µm", "Line 5 has .* an invalid character"),
        (MTX.replace("2 1 2", "4000000 9 2") + "1", "4,000,000 rows are empty"),
    ],
)
def test_read_table_names_unsupported_syntax(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_read_matrix_market_preserves_fractions_declared_as_integers(read_text):
    assert_array_equal(read_text(MTX + "1.5").values, [[2], [1.5]])


def test_read_libsvm_parses_exponents_and_comments(read_text):
    table = read_text("1.5E+00 1:2 2:3\t# first\n2.5E+00 1:4 2:5\n")
    assert (table.values.tolist(), table.labels.tolist()) == ([[2, 3], [4, 5]], [1.5, 2.5])


def test_read_excel_ignores_comment_markers(tmp_path, read_file):
    FRAME.set_axis([f"# {i}" for i in range(12)]).to_excel(tmp_path / "x.xlsx")
    assert_array_equal(read_file(tmp_path / "x.xlsx").values, X)


def test_read_parquet_sorts_parts_numerically(tmp_path, read_file):
    (tmp_path / "_SUCCESS").touch()
    for i in range(12):
        FRAME[i : i + 1].to_parquet(tmp_path / f"part.{i}.parquet")
    assert_array_equal(read_file(tmp_path).values, X)


def test_read_parquet_discovers_dataset_like_pyarrow(tmp_path, read_file):
    root = tmp_path / "run=7" / "data"
    for directory in ("site=1", "site=2", "_temporary"):
        (root / directory).mkdir(parents=True)
        FRAME.to_parquet(root / directory / "part.pq", index=False)
    table = read_file(root, label="site")
    assert_array_equal(table.values, np.vstack([X, X]))
    assert table.columns.names == [*"abcd", "site"]
    assert table.labels.tolist() == [1] * 12 + [2] * 12


@pytest.mark.parametrize("levels", [["01234", "56789"], [3, 8]])
def test_read_parquet_treats_typed_categorical_as_levels(tmp_path, read_file, levels):
    FRAME.assign(code=pd.Categorical(levels * 6)).to_parquet(tmp_path / "x.parquet")
    table = read_file(tmp_path / "x.parquet")
    assert_array_equal(table.values, X)
    assert "--categories 5" in table.describe()[-1]


def test_read_excel_joins_header_levels_like_csv(tmp_path, read_file, read_text):
    header = pd.MultiIndex.from_product([["left", "right"], ["x", "y"]])
    frame = FRAME.set_axis(header, axis=1)
    frame.to_excel(tmp_path / "x.xlsx")
    for table in (read_file(tmp_path / "x.xlsx"), read_text(frame.to_csv())):
        assert table.feature_names == ["left x", "left y", "right x", "right y"]
        assert_array_equal(table.values, X)
        assert table.empty_rows == []


def test_read_mat_reads_struct_fields(tmp_path, read_file):
    scipy.io.savemat(tmp_path / "x.mat", {"data": {"X": X, "about": {"y": CLASSES, "by": "me"}}})
    table = read_file(tmp_path / "x.mat", label="data.about.y")
    assert_array_equal(table.values, X)
    assert_array_equal(table.labels, CLASSES)


def test_read_parquet_accepts_empty_vectors_and_rejects_irregular_ones(tmp_path, read_file):
    path = tmp_path / "x.parquet"
    rows = X.tolist()
    pq.write_table(pa.table({"v": [*rows, []]}), path)
    assert_array_equal(read_file(path).values, [*rows, [np.nan] * 4])
    spark = [{"type": 1, "size": 4, "indices": [0], "values": row} for row in rows]
    for message, column in {"Spark": spark, "unequal": [*rows[1:], [1.0]]}.items():
        pq.write_table(pa.table({"a": X[:, 0], "v": column}), path)
        with pytest.raises(InputError, match=message):
            read_file(path)
        assert_array_equal(read_file(path, drop=["v"]).values, X[:, :1])


@pytest.mark.parametrize("sizes", ["12 4\n", ""], ids=["word2vec", "GloVe"])
def test_read_delimited_preserves_every_word_vector(read_text, sizes):
    words = ["the", ",", '"', "#", "##", "@", '"so', "nan", "of", "to", "in", "total"]
    rows = (f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, X, strict=True))
    table = read_text(sizes + "".join(rows))
    assert_array_equal(table.values, X)
    assert table.passthrough_columns[0].to_pylist() == words


def test_read_anndata_reads_layers_embeddings_and_labels(tmp_path, read_file):
    path = tmp_path / "x.h5ad"
    cell_types = ["T", "B"] * 6
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(FRAME, layers={"doubled": 2 * X}, obsm={"X_pca": X[:, :2]})
    data.X = scipy.sparse.csr_matrix(X)
    data.obs["cell type"] = pd.Categorical(cell_types)
    data.obs["donor_id"] = np.arange(12) // 2
    data.raw = anndata.AnnData(FRAME.assign(e=1.0))
    data.write_h5ad(path)
    assert read_file(path, array="raw").feature_names == list("abcde")
    assert read_file(path).to_dict()["split_by"] == "donor_id"
    assert read_file(path, split_by="cell type").split_by.tolist() == cell_types
    table = read_file(path, label="Cell type")
    assert_array_equal(table.values.toarray(), X)
    assert (table.labels.tolist(), table.feature_names) == (cell_types, list("abcd"))
    assert table.passthrough_columns[4].to_pylist() == list(FRAME.index)
    assert_array_equal(read_file(path, array="doubled").values, 2 * X)
    assert_array_equal(read_file(path, array="X_pca").values, X[:, :2])
    assert_array_equal(read_file(path, transpose=True).values.toarray(), X.T)
    with pytest.raises(InputError, match=r'no obs column "kind".*"cell type"'):
        read_file(path, label="kind")


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("x.ply", "1 2 3", ".ply"),
        ("x.json.gz", "", ".json.gz"),
        ("x.txt", "[[1, 2],\n[3, 4]]", "JSON"),
    ],
)
def test_read_table_names_unsupported_format(tmp_path, read_file, name, text, kind):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"does not read {kind}"):
        read_file(tmp_path / name)


def test_read_excel_fills_merged_cells(tmp_path, read_file):
    index = pd.MultiIndex.from_product([["x", "y"], list("pqrstu")], names=["kind", "run"])
    FRAME.set_axis(index).to_excel(tmp_path / "x.xlsx")
    table = read_file(tmp_path / "x.xlsx", label="kind")
    assert_array_equal(table.values, X)
    assert table.labels.tolist() == ["x"] * 6 + ["y"] * 6


def encode_matlab_object(name, kind):
    """A string or a table as MATLAB stores it: an opaque variable, which SciPy cannot write."""

    def encode_element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def encode_matrix(class_code, *parts):
        return encode_element(
            14, encode_element(6, struct.pack("<II", class_code, 0)) + b"".join(parts)
        )

    handle = encode_matrix(
        13,
        encode_element(5, struct.pack("<ii", 1, 1)),
        encode_element(1, b""),
        encode_element(6, bytes(4)),
    )
    return encode_matrix(
        17, encode_element(1, name), encode_element(1, b"MCOS"), encode_element(1, kind), handle
    )


@pytest.mark.parametrize("kind", [b"string", b"table"])
def test_read_mat_skips_opaque_objects(tmp_path, read_file, kind):
    path = tmp_path / "x.mat"
    scipy.io.savemat(path, {"X": X, "notes": np.full((2, 2), "a", dtype=object)})
    saved = path.read_bytes()
    path.write_bytes(saved[:128] + encode_matlab_object(b"about", kind) + saved[128:])
    assert_array_equal(read_file(path).values, X)


def test_read_mat_reads_large_sparse_logical(tmp_path, read_file):
    scipy.io.savemat(tmp_path / "x.mat", {"X": scipy.sparse.eye_array(60_000, dtype=bool).tocsc()})
    values = read_file(tmp_path / "x.mat").values
    assert (values.shape, values.sum()) == ((60_000, 60_000), 60_000)


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="PyArrow 17 cannot write UUIDs")
def test_read_parquet_decodes_binary_labels_and_uuids(tmp_path, read_file):
    ids = [uuid.UUID(int=i << 120) for i in range(12)]
    columns = {"key": pa.array([i.bytes for i in ids], pa.uuid()), "kind": [b"x", b"y"] * 6}
    pq.write_table(pa.table(columns | {"v": X.tolist()}), tmp_path / "x.parquet")
    table = read_file(tmp_path / "x.parquet", label="kind")
    assert_array_equal(table.values, X)
    assert table.labels.tolist() == ["x", "y"] * 6
    assert table.passthrough_columns[0].to_pylist() == list(map(str, ids))


def test_read_table_imports_no_other_format_for_csv(tmp_path):
    FRAME.to_csv(tmp_path / "x.csv")
    script = """if True:
        import sys
        from lemdim.io.read_options import ReadOptions
        from lemdim.cli.data_loading import load_data_source
        from lemdim.io import writers
        load_data_source("x.csv", ReadOptions(), "auto", 0, "euclidean")
        lazy_modules = {"openpyxl", "scipy.io", "anndata", "pyarrow.parquet", "sklearn.datasets"}
        assert not lazy_modules & set(sys.modules), lazy_modules & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_read_npy_excludes_empty_column(tmp_path, read_file):
    np.save(tmp_path / "x.npy", np.insert(X, 1, np.nan, axis=1))
    assert_array_equal(read_file(tmp_path / "x.npy").values, X)
