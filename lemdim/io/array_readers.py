"""Read NumPy, MATLAB, Matrix Market, libsvm and AnnData files.

Where a format declares its sizes, they are checked before any value is read.
"""

import io
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, TYPE_CHECKING, TypeAlias
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy_format

from lemdim.core.arrays import Matrix
from lemdim.core.column_matching import match_name, resolve_index
from lemdim.core.exceptions import InputError
from lemdim.core.limits import MAX_VALUES, check_count, check_size
from lemdim.core.text_formatting import format_count, quote_text
from lemdim.io.exclusions import ExclusionKind
from lemdim.io.index_detection import SUBJECT_NAME
from lemdim.io.raw_table import RawTable, from_array, to_native_dense
from lemdim.io.read_options import ReadOptions, select_member

if TYPE_CHECKING:
    import h5py

Shape: TypeAlias = tuple[int, ...]
ArrayLoader: TypeAlias = Callable[[str], Matrix]

# The size of MAX_VALUES float64 values. A header can also declare a huge item size.
MAX_BYTES = 8 * MAX_VALUES
# A matrix from a sparse text format becomes dense if it stores at least this fraction of values.
MIN_DENSE_FRACTION = 0.25
# The major version that SciPy reports for MATLAB 7.3 files, which are HDF5.
_MATLAB_HDF5_VERSION = 2
_MATLAB_CLASS_BY_KIND = {"V": "struct", "O": "cell", "U": "char"}
# SciPy would parse 1,5 or 1.5D+02 up to the invalid character, and skip the rest.
_INVALID_NUMBER = r"(?i)[^-+.\de\snaifty]|\d[-+]"
_TRANSPOSE_HINT = (
    "{} files often have their samples in columns. If this one does, give --transpose."
)


@dataclass(frozen=True)
class _NpyHeader:
    """The shape and the size in bytes that a .npy file declares, and whether it is pickled."""

    shape: Shape
    n_bytes: int
    has_objects: bool


@dataclass(frozen=True)
class _MatlabVariable:
    """The shape and class of a variable or a struct's field, and a function that loads it."""

    shape: Shape
    class_name: str
    load: Callable[[], Matrix]

    @property
    def data_shape(self) -> Shape:
        """The shape, flattened for classes that cannot be the data matrix."""
        if self.class_name in ("cell", "struct", "char"):
            return (math.prod(self.shape),)
        return self.shape


def read_npy(file: IO[bytes], options: ReadOptions) -> RawTable:
    """Read a .npy file."""
    return from_array(_load_npy(file), options)


def _read_npy_header(file: IO[bytes]) -> _NpyHeader:
    if npy_format.read_magic(file) == (1, 0):
        shape, _, dtype = npy_format.read_array_header_1_0(file)
    else:
        shape, _, dtype = npy_format.read_array_header_2_0(file)
    n_bytes = math.prod(shape) * dtype.itemsize
    return _NpyHeader(shape=shape, n_bytes=n_bytes, has_objects=dtype.hasobject)


def _load_npy(file: IO[bytes]) -> Matrix:
    """Load an array after checking its header against the size limits."""
    header = _read_npy_header(file)
    if header.has_objects:
        raise InputError("The array holds Python objects: lemdim never unpickles. Save numbers.")
    check_size(header.shape)
    check_count(header.n_bytes, MAX_BYTES, "bytes")
    file.seek(0)
    return npy_format.read_array(file, allow_pickle=False)


def read_npz(file: IO[bytes], options: ReadOptions) -> RawTable:
    """Read an archive of NumPy arrays, or a sparse matrix from `scipy.sparse.save_npz`."""
    archive = ZipFile(file)
    headers = {
        member.removesuffix(".npy"): _read_npy_header(archive.open(member))
        for member in archive.namelist()
        if member.endswith(".npy")
    }

    def load_array(name: str) -> Matrix:
        return _load_npy(archive.open(f"{name}.npy"))

    if {"format", "shape", "data"} <= headers.keys():
        import scipy.sparse

        check_count(max(header.n_bytes for header in headers.values()), MAX_BYTES, "bytes")
        check_size(load_array("shape"), sparse=True)
        file.seek(0)
        return from_array(scipy.sparse.load_npz(file), options)
    shapes = {name: header.shape for name, header in headers.items()}
    return _read_named_arrays(shapes, load_array, options)


def read_mat(file: IO[bytes], options: ReadOptions) -> RawTable:
    """Read a MATLAB file of version 7 or earlier."""
    from scipy.io import matlab

    major_version, _ = matlab.matfile_version(file)
    if major_version == _MATLAB_HDF5_VERSION:
        raise InputError("This is a version 7.3 file. In MATLAB, save it with the flag -v7.")
    # SciPy cannot list a file that contains a string or a table, so each variable is listed alone.
    streams = [stream for _, stream in matlab.varmats_from_mat(file)] if major_version else [file]

    def load_array(stream: IO[bytes], name: str) -> Matrix:
        return matlab.loadmat(stream, variable_names=[name], spmatrix=False)[name]

    variables = {}
    for stream in streams:
        with suppress(TypeError):
            for name, shape, class_name in matlab.whosmat(stream):
                if not name.startswith("__"):
                    load = partial(load_array, stream, name)
                    variables[name] = _MatlabVariable(shape, class_name, load)
    has_matrix = any(_is_matrix(variable.data_shape) for variable in variables.values())
    if not has_matrix or "." in f"{options.array}{options.label}":
        variables = _expand_structs(variables)
    return _read_named_arrays(
        {name: variable.data_shape for name, variable in variables.items()},
        lambda name: _load_matlab_variable(name, variables[name]),
        options,
        wide_matrix_hint=_TRANSPOSE_HINT.format("MATLAB"),
    )


def _expand_structs(variables: dict[str, _MatlabVariable]) -> dict[str, _MatlabVariable]:
    """Replace each scalar struct by its fields, recursively, with names such as "data.X"."""
    expanded = {}
    for name, variable in variables.items():
        if variable.class_name != "struct" or variable.shape != (1, 1):
            expanded[name] = variable
            continue
        struct = variable.load()
        for field in struct.dtype.names or ():
            array = struct[field].item()
            class_name = _MATLAB_CLASS_BY_KIND.get(array.dtype.kind, "numeric")
            member = _MatlabVariable(array.shape, class_name, struct[field].item)
            expanded |= _expand_structs({f"{name}.{field}": member})
    return expanded


def _load_matlab_variable(name: str, variable: _MatlabVariable) -> Matrix:
    """Load a variable. Cell arrays become strings, and row vectors become one-dimensional."""
    if variable.class_name == "struct":
        raise InputError(
            f"{quote_text(name)} is a struct. Name a field of a scalar struct, as in {name}.X."
        )
    shape = variable.shape
    may_be_sparse = variable.class_name in ("sparse", "logical", "numeric")  # A field is in memory.
    check_size(sorted(shape, reverse=True) if 1 in shape else shape, sparse=may_be_sparse)
    array = variable.load()
    if variable.class_name == "cell":
        return np.array([" ".join(map(str, np.ravel(cell))) for cell in array.ravel()])
    # MATLAB has no one-dimensional arrays.
    return to_native_dense(array).ravel() if shape[:-1] == (1,) else array


def read_matrix_market(text: bytes, options: ReadOptions) -> RawTable:
    """Read a Matrix Market file in coordinate or array format."""
    import scipy.io

    n_rows, n_columns, n_entries, layout, _, _ = scipy.io.mminfo(io.BytesIO(text))
    check_size((n_rows, n_columns), sparse=layout == "coordinate")
    check_count(n_entries, MAX_VALUES, "values")
    preamble = re.findall(rb"\A(?:\s|%.*)*+", text)[0]
    offset = len(preamble)
    # Arrow's regular expressions are 20 times faster here than Python's.
    body = pa.scalar(text[offset:], pa.large_binary())
    invalid_offset = pc.find_substring_regex(body, _INVALID_NUMBER).as_py()
    if invalid_offset >= 0:
        line = text.count(b"\n", 0, offset + invalid_offset) + 1
        raise InputError(
            f"Line {line} has a decimal comma, a Fortran exponent or an invalid character."
        )
    # SciPy would truncate fractions in a file that declares integers.
    text = re.sub(rb"(?i)\S*integer", b"real", preamble, count=1) + text[offset:]
    matrix = scipy.io.mmread(io.BytesIO(text), spmatrix=False)
    notes = [] if options.transpose else [_TRANSPOSE_HINT.format("Matrix Market")]
    return from_array(_convert_if_dense(matrix), options).append_notes(*notes)


def read_libsvm(text: bytes, options: ReadOptions) -> RawTable:
    """Read a libsvm file. Its target is appended as a column, which is the default label."""
    from sklearn.datasets import load_svmlight_file

    if b"," in text and re.search(rb"(?m)^[ \t]*[^\s#]*,", text):
        raise InputError("This libsvm file is multilabel. lemdim takes one target for each row.")
    matrix, target = load_svmlight_file(io.BytesIO(text), zero_based=True)
    first_index = _detect_first_index(matrix, options)
    if options.n_numeric and not options.transpose:
        # The format omits trailing columns of zeros, which are likely in a small batch of new rows.
        n_columns = first_index + options.n_numeric
    else:
        n_columns = max(matrix.shape[1], first_index + 1)
    n_entries = matrix.nnz
    matrix.resize(matrix.shape[0], n_columns)
    check_size(matrix.shape, sparse=True)
    matrix = matrix[:, first_index:]

    table = replace(from_array(_convert_if_dense(matrix), options), first_index=first_index)
    n_discarded = n_entries - matrix.nnz
    if n_discarded:
        table = table.append_notes(
            f"Left out {format_count(n_discarded, 'value')} at indices new to the model."
        )
    if options.transpose:
        return table
    is_label = not options.label and "target" not in options.drop
    kind = ExclusionKind.LABELS if is_label else ExclusionKind.TARGET
    return table.append_column("target", pa.array(target).cast(pa.string()), kind)


def _detect_first_index(matrix: Matrix, options: ReadOptions) -> int:
    """Return whether column indices start at 0 or 1, which a libsvm file does not declare."""
    if options.first_index is not None:
        return options.first_index
    if 0 in matrix.indices:
        return 0
    if options.n_numeric and matrix.shape[1] <= options.n_numeric:
        raise InputError(
            "The file's indices may count from 0 or from 1, and the model was not fitted on a "
            f"libsvm file. Add the pair 0:0 or {options.n_numeric}:0 to a row to specify which."
        )
    return 1


def _convert_if_dense(matrix: Matrix) -> Matrix:
    """Densify an ordinary table in a sparse format, so it is processed as in any other format."""
    is_dense = matrix.size >= MIN_DENSE_FRACTION * math.prod(matrix.shape)
    return to_native_dense(matrix) if is_dense else matrix


def read_anndata(file: IO[bytes], options: ReadOptions) -> RawTable:
    """Read X, raw, a layer or an obsm entry of an .h5ad file, with the annotations in use."""
    try:
        import anndata
        import h5py
    except ImportError:
        raise InputError(
            '.h5ad files need anndata. In the lemdim directory, run: pip install ".[anndata]"'
        ) from None
    read_element = anndata.io.read_elem  # read_h5ad would load every layer.
    # anndata warns about old layouts and duplicate names.
    with warnings.catch_warnings(action="ignore"):
        store = h5py.File(file)
        if isinstance(store["obs"], h5py.Dataset):  # The layout before anndata 0.7.
            store = h5py.File(io.BytesIO(), "w")
            anndata.io.write_elem(store, "/", anndata.read_h5ad(file.name))
        paths = _list_anndata_arrays(store)
        preferred = ["X"] if "X" in paths else []
        name, notes = select_member(options.array, list(paths), preferred=preferred, noun="array")
        path = paths[name]
        element = store[path]
        is_sparse = "shape" in element.attrs
        shape = element.attrs["shape"] if is_sparse else getattr(element, "shape", ())
        check_size(shape, sparse=is_sparse)
        array = read_element(element) if is_sparse else np.asarray(read_element(element))
        obs = read_element(store["obs"])
        var = read_element(store["raw/var" if path == "raw/X" else "var"])

    table = from_array(array, options).append_notes(*notes)
    row_annotations = var if options.transpose else obs
    column_annotations = obs if options.transpose else var
    if not path.startswith("obsm"):
        table.names = list(map(str, column_annotations.index))
    if len(row_annotations) == table.values.shape[0]:
        row_names = pa.array(list(map(str, row_annotations.index)))
        table = table.append_column("", row_names, ExclusionKind.SAMPLE_NAMES)
    annotation_names = list(row_annotations.columns)
    label = None
    if options.label:
        label_index = resolve_index(options.label, annotation_names, "--label", "obs column")
        label = annotation_names[label_index]
    return _append_annotations(
        table,
        lengths=dict.fromkeys(annotation_names, len(row_annotations)),
        load_array=lambda name: row_annotations[name].astype(object),
        label=label,
        options=options,
    )


def _list_anndata_arrays(store: "h5py.File") -> dict[str, str]:
    """Return the HDF5 path of each array, by the name that --array accepts."""
    paths = {name: path for name, path in [("X", "X"), ("raw", "raw/X")] if path in store}
    for group in ("layers", "obsm"):
        paths.update({name: f"{group}/{name}" for name in store.get(group, ())})
    return paths


def _is_matrix(shape: Shape) -> bool:
    return sum(size > 1 for size in shape) > 1


def _read_named_arrays(
    shapes: dict[str, Shape],
    load_array: ArrayLoader,
    options: ReadOptions,
    wide_matrix_hint: str = "",
) -> RawTable:
    """Read the data matrix among several arrays. `options.label` may name another array.

    `wide_matrix_hint` is added to the notes if the matrix has more columns than rows, and no other
    array indicates its orientation.
    """
    names = list(shapes)
    label = next((names[index] for index in match_name(options.label or "", names)), None)
    matrices = [name for name in names if name != label and _is_matrix(shapes[name])]
    selected, notes = select_member(options.array, names, preferred=matrices, noun="array")
    if options.label and not label and not options.label.removeprefix("-").isdecimal():
        raise InputError(
            f"--label: there is no array {quote_text(options.label)}. {''.join(notes)}"
        )
    table = from_array(load_array(selected), options)

    lengths = {name: math.prod(shapes[name]) for name in names if name != selected or label}
    n_rows = table.values.shape[0]
    n_columns = shapes[selected][-1]
    if not options.transpose and not label and n_rows not in lengths.values():
        column_arrays = [name for name, length in lengths.items() if length == n_columns > 1]
        if column_arrays:
            notes.append(
                f"Array {quote_text(column_arrays[0])} has one value for each column. "
                "If the columns are the samples, give --transpose."
            )
        elif wide_matrix_hint and n_columns > n_rows:
            notes.append(wide_matrix_hint)
    return _append_annotations(
        table.append_notes(*notes),
        lengths=lengths,
        load_array=lambda name: to_native_dense(load_array(name)),
        label=label,
        options=options,
    )


def _append_annotations(
    table: RawTable,
    *,
    lengths: dict[str, int],
    load_array: ArrayLoader,
    label: str | None,
    options: ReadOptions,
) -> RawTable:
    """Append those arrays in `lengths` that an option names, or that identify subjects."""
    requested = [options.split_by or "", *",".join(options.categories).split(",")]
    for name, length in lengths.items():
        is_subject = SUBJECT_NAME.fullmatch(name) and length == table.values.shape[0]
        if name == label or is_subject or match_name(name, requested):
            cells = pa.array(np.ravel(load_array(name)).tolist(), from_pandas=True)
            kind = ExclusionKind.LABELS if name == label else ExclusionKind.IDENTIFIERS
            table = table.append_column(name, cells, kind)
    return table
