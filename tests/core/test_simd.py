"""SIMD vector operations, compared with NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lemdim.core.simd import (
    allocate_aligned,
    compute_vector_sqrt,
    is_any_less,
    load_vector,
    select_where_less,
    store_vector,
    sum_vector,
)


@numba.njit
def apply_all_operations(rows, output):
    a = load_vector(32, rows, 0)
    b = load_vector(32, rows, 1, 3)
    store_vector((a + b) * 2 - a / b, output, 0)
    store_vector(min(compute_vector_sqrt(a), b), output, 1)
    store_vector(select_where_less(a, b, a, 7), output, 2)
    return sum_vector(a), is_any_less(a, 1), is_any_less(a, 0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_operations_match_numpy(dtype):
    rows = np.random.default_rng(0).uniform(1, 2, (2, 35)).astype(dtype)
    rows[0, 31] = 0.75
    a = rows[0, :32]
    b = rows[1, 3:]
    output = allocate_aligned((3, 32), dtype)
    assert apply_all_operations(rows, output) == (pytest.approx(a.sum(), rel=1e-6), True, False)
    expected = [(a + b) * 2 - a / b, np.minimum(np.sqrt(a), b), np.where(a < b, a, 7)]
    assert_allclose(output, expected, rtol=1e-6)
    assert output.ctypes.data % 64 == 0


def test_load_vector_rejects_partial_cache_line():
    with pytest.raises((TypeError, numba.TypingError), match="24 lanes of float32"):
        numba.njit(lambda rows: sum_vector(load_vector(24, rows, 0)))(np.ones((1, 24), np.float32))
