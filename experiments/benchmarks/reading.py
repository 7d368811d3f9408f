"""Time the reading of a 300,000-row file of each format, against its library's parser alone.

    python experiments/benchmarks/reading.py [ROWS]

writes results/reading.md. Run it on an idle machine.
"""

import gzip
import os
import platform
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from lemdim.io.read_options import ReadOptions
from lemdim.io.reader_dispatch import read_table

N_ROWS = int(sys.argv[1]) if sys.argv[1:] else 300_000
N_COLUMNS = 10
X = np.random.default_rng(0).normal(size=(N_ROWS, N_COLUMNS))
FRAME = pd.DataFrame(X).add_prefix("x")
NAMED_FRAME = FRAME.rename(index="row{}".format)


@dataclass(frozen=True)
class FileFormat:
    """Functions of a path: a writer, the parser that lemdim calls, and for text files pandas."""

    write: Callable[[Path], object]
    parse: Callable[[Path], object]
    parse_with_pandas: Callable[[Path], object] | None = None


def make_arrow_parser(delimiter=",", decimal=".", skip_rows=0):
    read_options = pyarrow.csv.ReadOptions(use_threads=False, skip_rows=skip_rows)
    parse_options = pyarrow.csv.ParseOptions(delimiter=delimiter)
    convert_options = pyarrow.csv.ConvertOptions(decimal_point=decimal)
    return lambda path: pyarrow.csv.read_csv(path, read_options, parse_options, convert_options)


def make_pandas_parser(**options):
    return lambda path: pd.read_csv(path, **options)


def write_gzipped(path):
    path.write_bytes(gzip.compress(FRAME.to_csv(index=False).encode(), compresslevel=1))


def write_arff(path):
    attributes = "".join(f"@attribute {name} numeric\n" for name in FRAME)
    path.write_text(f"@relation x\n{attributes}@data\n{FRAME.to_csv(index=False, header=False)}")


def write_vectors(path):
    path.write_text(f"{N_ROWS} {N_COLUMNS}\n{NAMED_FRAME.to_csv(sep=' ', header=False)}")


def write_sheet(path):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [list(FRAME), *X.tolist()]:
        sheet.append(row)
    workbook.save(path)


def read_sheet(path):
    return list(openpyxl.load_workbook(path, read_only=True).active.values)


FILE_FORMATS = {
    "plain.csv": FileFormat(
        lambda path: FRAME.to_csv(path, index=False), make_arrow_parser(), make_pandas_parser()
    ),
    "quoted_names.csv": FileFormat(
        lambda path: NAMED_FRAME.to_csv(path, quoting=2), make_arrow_parser(), make_pandas_parser()
    ),
    "decimal_commas.csv": FileFormat(
        lambda path: FRAME.to_csv(path, index=False, sep=";", decimal=","),
        make_arrow_parser(";", ","),
        make_pandas_parser(sep=";", decimal=","),
    ),
    "spaces.txt": FileFormat(
        lambda path: np.savetxt(path, X), make_arrow_parser(" "), make_pandas_parser(sep=r"\s+")
    ),
    "plain.csv.gz": FileFormat(write_gzipped, make_arrow_parser(), make_pandas_parser()),
    "words.vec": FileFormat(
        write_vectors, make_arrow_parser(" ", skip_rows=1), make_pandas_parser(sep=" ", skiprows=1)
    ),
    "x.arff": FileFormat(
        write_arff,
        make_arrow_parser(skip_rows=N_COLUMNS + 2),
        make_pandas_parser(skiprows=N_COLUMNS + 2),
    ),
    "x.mtx": FileFormat(
        lambda path: scipy.io.mmwrite(path, scipy.sparse.coo_array(X)),
        lambda path: scipy.io.mmread(path, spmatrix=False),
    ),
    "x.libsvm": FileFormat(
        lambda path: dump_svmlight_file(X, X[:, 0] > 0, str(path)), load_svmlight_file
    ),
    "x.xlsx": FileFormat(write_sheet, read_sheet),
    "x.parquet": FileFormat(FRAME.to_parquet, pyarrow.parquet.read_table),
    "x.npy": FileFormat(lambda path: np.save(path, X), np.load),
    "x.npz": FileFormat(
        lambda path: np.savez_compressed(path, X=X), lambda path: np.load(path)["X"]
    ),
    "x.mat": FileFormat(
        lambda path: scipy.io.savemat(path, {"X": X}, do_compression=True), scipy.io.loadmat
    ),
    "x.h5ad": FileFormat(
        lambda path: anndata.AnnData(NAMED_FRAME).write_h5ad(path), anndata.read_h5ad
    ),
}


def measure_read_seconds(read, path):
    """Return the shortest time of three calls of `read(path)`, or of one for a workbook."""
    n_repeats = 1 if path.suffix == ".xlsx" else 3
    return min(timeit.repeat(lambda: read(path), number=1, repeat=n_repeats))


def read_with_lemdim(path):
    assert read_table(str(path), ReadOptions()).values.shape == X.shape


def measure_format(file_format, path):
    """Write a file to `path`, and return the table row of the times to read it."""
    file_format.write(path)
    lemdim_seconds = measure_read_seconds(read_with_lemdim, path)
    parser_seconds = measure_read_seconds(file_format.parse, path)
    row = {
        "File": path.name,
        "lemdim (s)": f"{lemdim_seconds:.3f}",
        "Parser (s)": f"{parser_seconds:.3f}",
        "Ratio": f"{lemdim_seconds / parser_seconds:.1f}",
    }
    if file_format.parse_with_pandas is not None:
        pandas_seconds = measure_read_seconds(file_format.parse_with_pandas, path)
        row["pandas (s)"] = f"{pandas_seconds:.3f}"
        row["Ratio to pandas"] = f"{lemdim_seconds / pandas_seconds:.1f}"
    path.unlink()
    return row


def main():
    pa.set_cpu_count(1)
    with TemporaryDirectory() as directory:
        rows = [
            measure_format(file_format, Path(directory, name))
            for name, file_format in FILE_FORMATS.items()
        ]
    table = pd.DataFrame(rows).fillna("").to_markdown(index=False, disable_numparse=True)
    libraries = ("numpy", "pyarrow", "pandas", "scipy", "scikit-learn", "openpyxl", "anndata")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    text = (
        f"# Reading files\n\n{N_ROWS:,} rows of {N_COLUMNS} doubles; the best of three runs, or "
        f"one for the workbook. {platform.machine()}, {os.cpu_count()} cores, Arrow on one thread; "
        f"{versions}.\n\n{table}\n"
    )
    (Path(__file__).parent / "results/reading.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
