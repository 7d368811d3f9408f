"""Array type aliases, and small operations on dense and sparse matrices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from lemdim.core.limits import check_size
from lemdim.core.parameter_checks import check_integer

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IndexArray: TypeAlias = NDArray[np.intp]
# Unsigned indices save a compiled kernel the test for negative indices at each access.
UInt32Array: TypeAlias = NDArray[np.uint32]
BoolArray: TypeAlias = NDArray[np.bool_]
# A NumPy array of any numeric dtype or a SciPy CSR array; before validation, any array-like.
Matrix: TypeAlias = Any

# The largest seed that `numpy.random.RandomState` accepts.
MAX_SEED = 2**32 - 1
# The exclusive bound of a seed that is drawn from a generator, so that it fits in an int32.
DRAWN_SEED_BOUND = 2**31
# Magnitudes that agree to this many decimals are tied when a column's sign is chosen.
SIGN_TIE_DECIMALS = 6


def to_dense(matrix: Matrix) -> FloatArray:
    """Return `matrix` as a float64 array, in which differences of integers cannot wrap around."""
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, dtype=np.float64)


def copy_to_dense(matrix: Matrix) -> FloatArray:
    """Return a C-contiguous float64 copy, or raise `InputError` if it would exceed the limits."""
    check_size(matrix.shape)
    return np.array(matrix.toarray() if issparse(matrix) else matrix, np.float64, order="C")


def get_stored_values(matrix: Matrix) -> Matrix:
    """Return a dense matrix itself, or the 1-D array of a sparse matrix's stored values."""
    return matrix.data if issparse(matrix) else matrix


def sample_indices(n_rows: int, count: int, seed: int) -> IndexArray:
    """Draw up to `count` indices below `n_rows` without replacement, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:count])


def select_evenly_spaced(n_rows: int, max_count: int) -> IndexArray:
    """Return up to `max_count` evenly spaced indices below `n_rows`, as a deterministic sample."""
    count = min(n_rows, max_count)
    return (2 * np.arange(count) + 1) * n_rows // (2 * count)


def compute_squared_norms(rows: Matrix) -> FloatArray:
    """Return the squared Euclidean norm of each row of a dense or sparse matrix."""
    if rows.dtype == np.float32:  # Accumulated in float64, without a copy.
        return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return np.ravel(rows.multiply(rows).sum(axis=1) if issparse(rows) else np.vecdot(rows, rows))


def resolve_seed(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """Return an integer seed. None draws it from NumPy's global state, as scikit-learn does."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(DRAWN_SEED_BOUND))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(DRAWN_SEED_BOUND))
    check_integer("random_state", random_state, 0, MAX_SEED)
    return int(random_state)


def scale_to_unit_variance(coordinates: FloatArray) -> FloatArray:
    """Center each column and scale it to unit variance. Constant columns become zero."""
    centered = coordinates - coordinates.mean(axis=0)
    std = centered.std(axis=0)
    return np.asarray(centered / np.where(std > 0, std, 1), order="C")


def fix_column_signs(coordinates: FloatArray) -> FloatArray:
    """Flip each column so that its entry of largest magnitude is positive."""
    # The first of two opposite entries decides, and not their rounding errors.
    extreme_rows = np.abs(coordinates).round(SIGN_TIE_DECIMALS).argmax(axis=0)
    extreme_values = np.take_along_axis(coordinates, extreme_rows[None], axis=0)
    return np.where(extreme_values < 0, -coordinates, coordinates)
