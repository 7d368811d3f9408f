"""Validation and conversion of input data: feature matrices, distance matrices and labels."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lemdim.core.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    Matrix,
    compute_squared_norms,
    get_stored_values,
    select_evenly_spaced,
    to_dense,
)
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import check_size
from lemdim.core.text_formatting import format_list

# A fraction of the largest distance. It allows for a matrix that was saved with a few decimals.
SYMMETRY_TOLERANCE = 1e-4
# The number of rows that are compared to tell a neighbor graph from a distance matrix.
GRAPH_CHECK_ROWS = 40
# Two rows differ if an entry does by more than this fraction of the largest distance.
MIN_ROW_DIFFERENCE = 0.1
# In a neighbor graph, more than this fraction of all pairs differ although their entry is zero.
MAX_ZERO_PAIR_FRACTION = 0.1
# The results of `pandas.api.types.infer_dtype` that can be converted to float.
NUMERIC_INFERRED_DTYPES = (
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "empty",
)


@dataclass(frozen=True)
class NamedMatrix:
    """A dense or sparse matrix with a name for each column. A sparse DataFrame is far slower."""

    values: Matrix
    feature_names: list[str]


def as_table(X: Matrix) -> tuple[Matrix, list[str] | None]:
    """Convert any supported container to a 2-D table, whose values need not be numeric.

    Returns a DataFrame, an array or a CSR matrix of shape (n_samples, n_features), and the feature
    names, or None if `X` has none.
    """
    feature_names = None
    if isinstance(X, NamedMatrix):
        return _as_2d_array(X.values), X.feature_names
    if is_anndata(X):
        feature_names = list(map(str, X.var_names))
        X = _read_anndata_matrix(X)
    shape = getattr(X, "shape", ())
    if len(shape) >= 2:
        check_size(shape, sparse.issparse(X) or _is_sparse_frame(X))
    if hasattr(X, "schema") and hasattr(X, "to_pandas"):  # Arrow and Polars.
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        frame = _expand_vector_columns(X)
        return frame, list(map(str, frame.columns))
    return _as_2d_array(X), feature_names


def is_anndata(X: object) -> bool:
    """Return whether `X` is an AnnData object, without importing that optional package."""
    return type(X).__module__.startswith("anndata") and hasattr(X, "obsm")


def is_categorical_dtype(dtype: object) -> bool:
    """Return whether `dtype` is pandas' categorical dtype, or an Arrow dictionary type."""
    return getattr(dtype, "type", None) is pd.CategoricalDtype.type


def _expand_vector_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace each column of equally long vectors by the columns name[0], name[1] and so on."""
    blocks = []
    start = 0
    for index, dtype in enumerate(frame.dtypes):
        components = _stack_vectors(frame.iloc[:, index]) if dtype.kind == "O" else None
        if components is not None:
            blocks += [frame.iloc[:, start:index].reset_index(drop=True), components]
            start = index + 1
    if not blocks:
        return frame
    return pd.concat([*blocks, frame.iloc[:, start:].reset_index(drop=True)], axis=1)


def _stack_vectors(column: "pd.Series[Any]") -> pd.DataFrame | None:
    """Return the components of `column`, or None unless it holds vectors of one length.

    A null or an empty vector is missing in every component.
    """
    cells = column.reset_index(drop=True).dropna()
    if not all(isinstance(cell, list | np.ndarray) and np.iterable(cell) for cell in cells):
        return None
    vectors = {index: cell for index, cell in cells.items() if len(cell)}
    if len(set(map(len, vectors.values()))) != 1:
        return None
    rows = list(vectors.values())
    is_flat = all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows)
    # pandas would convert a list of arrays one element at a time.
    components = pd.DataFrame(np.array(rows) if is_flat else map(list, rows), index=list(vectors))
    check_size((len(column), components.shape[1]))
    components = components.reindex(range(len(column)))
    return _expand_vector_columns(components.rename(columns=lambda i: f"{column.name}[{i}]"))


def _read_anndata_matrix(annotated_data: Matrix) -> Matrix:
    """Return the matrix `X` of an AnnData object, loaded into memory."""
    if annotated_data.X is None:
        raise InputError("The AnnData object has no X. Pass one of its layers or obsm entries.")
    check_size(annotated_data.shape, sparse=True)
    return annotated_data.X[:] if annotated_data.isbacked else annotated_data.X


def _as_2d_array(X: Matrix) -> Matrix:
    """Convert an array-like to a 2-D array or CSR matrix, with NaN for masked entries."""
    if np.ma.is_masked(X):
        X = X.astype(object if X.dtype.kind in "OU" else np.float64).filled(np.nan)
    if isinstance(X, list | tuple) and all(isinstance(row, list | tuple) for row in X):
        X = np.array(X, object)  # The rows may contain missing values and categories.
    if sparse.issparse(X) and X.ndim == 2:
        return X.tocsr()
    if isinstance(X, np.ndarray) and X.ndim >= 2 and X.size:
        return np.asarray(X).reshape(len(X), -1)  # Images are flattened.
    table, _ = as_table(_convert_to_numeric(X, allow_nd=True))
    return table


def as_matrix(X: object, *, allow_nan: bool = False) -> Matrix:
    """Convert `X` to a finite numeric matrix of shape (n_samples, n_features).

    Dense input becomes a C-contiguous array that keeps its numeric dtype, and sparse input a
    canonical float64 CSR array. NaN is allowed only if `allow_nan` is true.
    """
    matrix, feature_names = as_table(X)
    if isinstance(matrix, pd.DataFrame):
        matrix = _convert_frame(matrix)
    if matrix.dtype.kind in "mM":
        raise InputError("X contains dates or durations. Convert them to numbers.")
    if matrix.dtype.kind == "O":
        matrix = np.where(pd.isna(matrix), np.nan, matrix)
    if matrix.dtype.kind not in "iufb" or 0 in matrix.shape:
        matrix = _convert_to_numeric(matrix)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:
        matrix = np.ascontiguousarray(matrix)
    _check_finite(matrix, feature_names, allow_nan=allow_nan)
    return matrix


def _convert_to_numeric(X: object, allow_nd: bool = False) -> Matrix:
    """Apply scikit-learn's `check_array`, and raise its errors as `InputError`."""
    # Importing scikit-learn takes a second, and numeric arrays never need it.
    from sklearn.utils import check_array

    try:
        return check_array(X, "csr", order="C", ensure_all_finite=False, allow_nd=allow_nd)
    except ValueError as error:
        raise InputError(f"X must be a table of numbers, one row per sample. {error}") from None


def _convert_frame(frame: pd.DataFrame) -> Matrix:
    """Convert a DataFrame of numeric columns to a matrix, with NaN for missing values.

    The matrix is sparse if most columns are.
    """
    dtypes = frame.dtypes.tolist()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return frame.to_numpy()
    non_numeric_names = [
        frame.columns[index]
        for index, dtype in enumerate(dtypes)
        if dtype.kind not in "iufb"
        and pd.api.types.infer_dtype(frame.iloc[:, index]) not in NUMERIC_INFERRED_DTYPES
    ]
    if non_numeric_names:
        raise InputError(
            f"X has columns that are not numeric: {format_list(map(repr, non_numeric_names))}. "
            "Drop them, pass their names as categories, or pass labels as y."
        )
    if _is_sparse_frame(frame):
        return _convert_sparse_frame(frame)
    return _convert_dense_frame(frame)


def _convert_dense_frame(frame: pd.DataFrame) -> FloatArray:
    columns = [column.to_numpy(np.float64, na_value=np.nan) for _, column in frame.items()]
    return np.array(columns).T


def _convert_sparse_frame(frame: pd.DataFrame) -> Matrix:
    """Convert `frame` to a CSR array by dtype, since pandas has none for mixed sparse columns."""
    indices_by_dtype = defaultdict(list)
    for index, dtype in enumerate(frame.dtypes):
        indices_by_dtype[dtype].append(index)
    blocks = []
    for dtype, indices in indices_by_dtype.items():
        columns: Matrix = frame if len(indices) == frame.shape[1] else frame.iloc[:, indices]
        block = columns.sparse.to_coo() if _omits_zeros(dtype) else _convert_dense_frame(columns)
        blocks.append(sparse.csc_array(block, dtype=np.float64))
    column_order = np.argsort(np.concatenate(list(indices_by_dtype.values())))
    return sparse.hstack(blocks, format="csc")[:, column_order].tocsr()


def _is_sparse_frame(X: object) -> bool:
    """Return whether `X` is a DataFrame in which most columns do not store their zeros."""
    return isinstance(X, pd.DataFrame) and 2 * sum(map(_omits_zeros, X.dtypes)) > X.shape[1]


def _omits_zeros(dtype: object) -> bool:
    """Return whether `dtype` is a sparse dtype of pandas with the fill value 0."""
    if not isinstance(dtype, pd.SparseDtype):
        return False
    return bool(pd.notna(dtype.fill_value) and dtype.fill_value == 0)


def _check_finite(matrix: Matrix, feature_names: list[str] | None, allow_nan: bool) -> None:
    """Raise an `InputError` that lists the rows and columns with infinity or disallowed NaN."""
    values = get_stored_values(matrix)
    if np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        return
    predicates: dict[str, np.ufunc] = {"infinity": np.isinf}
    if not allow_nan:
        predicates["NaN"] = np.isnan
    for description, predicate in predicates.items():
        is_invalid = predicate(values)
        if is_invalid.any():
            rows, columns = _locate_entries(matrix, is_invalid)
            labels = [repr(feature_names[index]) for index in columns] if feature_names else columns
            raise InputError(
                f"X has {description} in rows {format_list(rows)} and columns "
                f"{format_list(labels)} (counting from 0). Drop those rows or impute the values."
            )


def _locate_entries(matrix: Matrix, mask: BoolArray) -> tuple[IndexArray, IndexArray]:
    """Return the distinct rows and columns of the stored values for which `mask` is true."""
    if sparse.issparse(matrix):
        rows, columns = matrix.tocoo().coords
        return np.unique(rows[mask]), np.unique(columns[mask])
    return np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))


def check_metric_matches_data(matrix: Matrix, metric: str) -> None:
    """Raise `InputError` unless `matrix` is a distance matrix exactly if `metric` says so."""
    precomputed = Parameter("metric", "precomputed")
    violation = _find_distance_matrix_violation(matrix)
    if metric == "precomputed":
        if violation is not None:
            raise InputError(precomputed, f" needs a matrix of distances, but {violation}.")
        if _is_neighbor_graph(matrix):
            raise InputError(
                precomputed,
                " needs every distance, but this looks like a neighbor graph: rows that differ "
                "have zeros between them. Pass the features, or all the distances.",
            )
    elif violation is None and len(matrix) > 2 and matrix.max() > 0:
        raise InputError(
            "The data is square and symmetric with a zero diagonal, like a matrix of distances. "
            "Use ",
            precomputed,
            "; if these are features, drop or reorder a column.",
        )


def _find_distance_matrix_violation(matrix: Matrix) -> str | None:
    """Describe the first property of a distance matrix that `matrix` lacks, or return None."""
    n_rows, n_columns = matrix.shape
    if sparse.issparse(matrix) or n_rows != n_columns:
        return f"it has {n_rows} rows and {n_columns} columns"
    tolerance = SYMMETRY_TOLERANCE * abs(float(matrix.max()))
    if np.abs(to_dense(matrix.diagonal())).max() > tolerance:
        return "its diagonal is not zero, as with similarities"
    if matrix.min() < -tolerance:
        return f"it contains the negative value {matrix.min():g}"
    if _compute_max_asymmetry(matrix) > tolerance:
        return "it is not symmetric"
    return None


def _compute_max_asymmetry(matrix: Matrix) -> float:
    """Return the largest entry of |A − Aᵀ| for a dense square matrix A."""
    # Imported late, because it loads Numba.
    from lemdim.core.parallel import map_batches

    def compute_half_asymmetry(batch: slice) -> float:
        # Halving first prevents overflow.
        return float(np.abs(to_dense(matrix[batch]) / 2 - matrix[:, batch].T / 2).max())

    return 2 * max(map_batches(compute_half_asymmetry, len(matrix), 8 * len(matrix)))


def _is_neighbor_graph(matrix: Matrix) -> bool:
    """Return whether the zeros of a square matrix stand for missing edges.

    In a distance matrix, samples at distance zero are duplicates, so their rows are equal.
    """
    indices = select_evenly_spaced(len(matrix), GRAPH_CHECK_ROWS)
    rows = to_dense(matrix[indices]) / (matrix.max() or 1)
    rows_differ = np.array([np.abs(rows - row).max(axis=1) > MIN_ROW_DIFFERENCE for row in rows])
    return bool(np.mean(rows_differ & (rows[:, indices] == 0)) > MAX_ZERO_PAIR_FRACTION)


def compute_count_sqrt(counts: Matrix) -> Matrix:
    """Return the elementwise square root of non-negative `counts`.

    Normalized to unit length, the rows are the roots of proportions, which the Hellinger distance
    compares.
    """
    is_negative = get_stored_values(counts) < 0
    if is_negative.any():
        rows, _ = _locate_entries(counts, is_negative)
        raise InputError(
            f"Rows {format_list(rows)} (counting from 0) hold negative values, but ",
            Parameter("metric", "hellinger"),
            " is for counts and proportions.",
        )
    return counts.sqrt() if sparse.issparse(counts) else np.sqrt(counts, dtype=np.float64)


def normalize_rows(matrix: Matrix, metric: str) -> Matrix:
    """Return a float64 copy with rows of unit length. `metric` is named in the error message.

    Between such rows, the Euclidean distance is √(2 · cosine distance).
    """
    matrix = matrix.astype(np.float64)
    max_magnitudes = to_dense(abs(matrix).max(axis=1)).ravel()
    if not max_magnitudes.all():
        zero_rows = np.flatnonzero(max_magnitudes == 0)
        raise InputError(
            f"Rows {format_list(zero_rows)} (counting from 0) are all zeros, so ",
            Parameter("metric", metric),
            " is undefined for them. Drop those rows.",
        )
    # Dividing by the largest magnitude first keeps the squares from overflowing or underflowing.
    _divide_rows(matrix, max_magnitudes)
    _divide_rows(matrix, np.sqrt(compute_squared_norms(matrix)))
    return matrix


def _divide_rows(matrix: Matrix, divisors: FloatArray) -> None:
    """Divide each row of a dense or CSR matrix by its divisor, in place."""
    if sparse.issparse(matrix):
        matrix.data /= np.repeat(divisors, np.diff(matrix.indptr))
    else:
        matrix /= divisors[:, None]


def has_multiple_outputs(y: Matrix) -> bool:
    """Return whether `y` has several columns or fields, or a collection of labels in a row."""
    array = y if sparse.issparse(y) else np.asarray(y, None if hasattr(y, "dtype") else object)
    if array.dtype.names or np.prod(array.shape[1:]) > 1:
        return True
    return array.dtype == object and not all(map(pd.api.types.is_hashable, array.flat))


def validate_row_values(name: str, y: Matrix, n_rows: int) -> "pd.Series[Any]":
    """Convert `y`, the parameter `name`, to a Series with one hashable value per row.

    Values are matched to rows by position, and any index of `y` is ignored.
    """
    parameter = Parameter(name)
    if hasattr(y, "to_pandas"):  # Arrow and Polars, whose categorical types NumPy would lose.
        y = y.to_pandas()
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()  # Masked entries become None.
    if not isinstance(y, pd.Series | pd.Categorical):
        # Without the object dtype, NumPy would convert a list's missing values to strings.
        y = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
        if y.ndim == 0 or y.size != len(y):
            raise InputError(
                parameter, f" must hold one label for each row, not have shape {y.shape}."
            )
        if y.dtype.names:
            raise InputError(
                parameter, f" has the fields {format_list(y.dtype.names)}. Pass one of them."
            )
        y = y.ravel().astype(y.dtype.newbyteorder("=") if y.dtype.kind in "iuf" else y.dtype)
    values: pd.Series[Any] = pd.Series(y).reset_index(drop=True).infer_objects()
    if len(values) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows and ", parameter, f" has {len(values):,}. They must match."
        )
    if values.dtype == object and not all(map(pd.api.types.is_hashable, values)):
        raise InputError(
            parameter, " must hold one label for each row, but it holds lists of them."
        )
    return values
