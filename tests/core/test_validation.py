"""Containers and dtypes are converted as their types say."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from lemdim import InputError
from lemdim.core.validation import as_matrix, as_table

COUNTS = np.random.default_rng(0).poisson(0.3, (40, 6))
SPARSE_FRAME = pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(COUNTS), columns=list("abcdef"))


def test_as_matrix_keeps_sparse_frame_sparse():
    matrix = as_matrix(SPARSE_FRAME)
    assert matrix.nnz == np.count_nonzero(COUNTS)
    assert_array_equal(matrix.toarray(), COUNTS)
    assert as_table(SPARSE_FRAME)[1] == list("abcdef")


@pytest.mark.parametrize(
    "column",
    [
        np.linspace(0, 1, 40),
        pd.arrays.SparseArray(COUNTS[:, 0] > 0),
        pd.arrays.SparseArray(COUNTS[:, 0] + 1, fill_value=1),
        pd.arrays.SparseArray(np.where(COUNTS[:, 0], 2.5, np.nan)),
    ],
    ids=["dense", "boolean", "fill value 1", "fill value NaN"],
)
def test_as_matrix_keeps_values_of_mixed_sparse_frame(column):
    expected = COUNTS.astype(float)
    expected[:, 2] = np.asarray(column)
    assert_array_equal(as_matrix(SPARSE_FRAME.assign(c=column), allow_nan=True).toarray(), expected)


@pytest.mark.parametrize(
    "vectors",
    [
        pa.array(COUNTS.tolist()),
        pa.array(COUNTS.tolist(), pa.list_(pa.float32(), 6)),
        pa.array(COUNTS.reshape(40, 2, 3).tolist()),
        pa.FixedShapeTensorArray.from_numpy_ndarray(COUNTS.reshape(40, 2, 3)),
    ],
    ids=["list", "fixed-size list", "nested list", "tensor"],
)
def test_as_matrix_expands_arrow_vectors(vectors):
    table = pa.table({"first": COUNTS[:, 0], "vector": vectors, "last": COUNTS[:, 1]})
    assert_array_equal(as_matrix(table), np.column_stack([COUNTS[:, 0], COUNTS, COUNTS[:, 1]]))


def test_as_table_names_components_and_keeps_missing_vectors():
    frame = pd.DataFrame({"v": [[1, 2], None, [], [3, None]]}, index=[7, 7, 5, 1])
    assert as_table(frame)[1] == ["v[0]", "v[1]"]
    expected = [[1, 2], [np.nan, np.nan], [np.nan, np.nan], [3, np.nan]]
    assert_array_equal(as_matrix(frame, allow_nan=True), expected)


def test_as_matrix_rejects_vectors_of_unequal_lengths():
    with pytest.raises(InputError, match="not numeric: 'v'"):
        as_matrix(pa.table({"v": [[1, 2], [3]]}))
